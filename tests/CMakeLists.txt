find_package(GTest REQUIRED)

# fusebench_test(NAME SOURCES file... LIBRARIES target... [TORCH]) builds one GoogleTest program as one CTest test.
# TORCH marks a program that links libtorch, whose C++ ABI GoogleTest must then share.
function(fusebench_test name)
  cmake_parse_arguments(arg "TORCH" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  fusebench_target(${name})
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_subdirectory(reports)
add_subdirectory(kernels)
add_subdirectory(candidates)
add_subdirectory(check)
add_subdirectory(bench)
