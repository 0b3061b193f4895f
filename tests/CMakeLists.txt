find_package(GTest REQUIRED)
add_library(fusebench_gtest INTERFACE)
target_link_libraries(fusebench_gtest INTERFACE GTest::gmock GTest::gtest_main)

# A system GoogleTest links cleanly against the pre-C++11 ABI and then corrupts the heap, so build one to match.
if(LibTorch_CXX11_ABI)
  add_library(fusebench_gtest_for_torch ALIAS fusebench_gtest)
else()
  find_path(GTEST_SOURCES googletest/src/gtest-all.cc PATHS /usr/src/googletest REQUIRED
    DOC "GoogleTest's sources (Debian's googletest package)")
  set(gtest "${GTEST_SOURCES}/googletest")
  set(gmock "${GTEST_SOURCES}/googlemock")
  add_library(fusebench_gtest_for_torch STATIC
    "${gtest}/src/gtest-all.cc" "${gtest}/src/gtest_main.cc" "${gmock}/src/gmock-all.cc")
  target_include_directories(fusebench_gtest_for_torch SYSTEM
    PUBLIC "${gtest}/include" "${gmock}/include" PRIVATE "${gtest}" "${gmock}")
  target_compile_definitions(fusebench_gtest_for_torch PUBLIC _GLIBCXX_USE_CXX11_ABI=0)
  target_compile_options(fusebench_gtest_for_torch PRIVATE -O0)
  target_link_libraries(fusebench_gtest_for_torch PUBLIC Threads::Threads)
endif()

# Tests that time things or have deadlines need a quiet machine. These do neither, and run side by side.
set(tests_that_share backend_test builds_test check_test clusters_test conv_plan_test inductor_test
  load_inline_test networks_test ops_test python_ops_test reports_test results_test)
set(tests_that_use_a_gpu backend_test bench_all_gpu_test check_test clusters_test fused_candidate_test
  inductor_test load_inline_test ops_test python_ops_test timing_test triton_test verdicts_test)
function(fusebench_schedule_test test)
  cmake_path(GET test STEM name)
  if(NOT name IN_LIST tests_that_share)
    set_tests_properties(${test} PROPERTIES RUN_SERIAL ON)
  endif()
  if(name IN_LIST tests_that_use_a_gpu)
    set_tests_properties(${test} PROPERTIES LABELS gpu)
  endif()
endfunction()

# fusebench_test(NAME SOURCES file... LIBRARIES target... [TORCH] [SHARDS n] [FILTER flag]) builds one GoogleTest
# program as one CTest test, or as NAME.1 to NAME.n.
# TORCH marks a program that links libtorch, whose C++ ABI GoogleTest must then share.
function(fusebench_test name)
  cmake_parse_arguments(arg "TORCH" "SHARDS;FILTER" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  fusebench_target(${name})
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  if(arg_TORCH)
    target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} fusebench_gtest_for_torch)
  else()
    target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} fusebench_gtest)
  endif()
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  if(NOT arg_SHARDS)
    add_test(NAME ${name} COMMAND ${name} ${arg_FILTER})
    fusebench_schedule_test(${name})
    return()
  endif()
  foreach(shard RANGE 1 ${arg_SHARDS})
    math(EXPR index "${shard} - 1")
    add_test(NAME ${name}.${shard} COMMAND ${name})
    set_tests_properties(${name}.${shard} PROPERTIES ENVIRONMENT
      "GTEST_TOTAL_SHARDS=${arg_SHARDS};GTEST_SHARD_INDEX=${index};OMP_NUM_THREADS=2;OMP_WAIT_POLICY=passive")
    fusebench_schedule_test(${name}.${shard})
  endforeach()
endfunction()

# fusebench_python_test(NAME) runs NAME.py with the interpreter whose torch we link.
function(fusebench_python_test name)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B "${CMAKE_CURRENT_SOURCE_DIR}/${name}.py")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "FUSEBENCH_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/bench:${PROJECT_BINARY_DIR}/python")
  fusebench_schedule_test(${name})
endfunction()

add_subdirectory(reports)
add_subdirectory(kernels)
add_subdirectory(candidates)
add_subdirectory(check)
add_subdirectory(bench)
add_subdirectory(verdicts)
add_subdirectory(python)
add_subdirectory(package)
