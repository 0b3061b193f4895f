add_library(fusebench_test_faults MODULE ../candidates/faults_plugin.cpp)
fusebench_target(fusebench_test_faults)
target_compile_options(fusebench_test_faults PRIVATE -O0)
target_link_libraries(fusebench_test_faults PRIVATE fusebench_harness)

fusebench_test(timing_test TORCH SOURCES machines_test.cpp timing_test.cpp
  LIBRARIES fusebench_harness fusebench_reports_for_torch)

# These run the programs as a user would.
fusebench_test(bench_all_test FILTER --gtest_filter=-*OnGpu.*
  SOURCES call.cpp cases_test.cpp faults_test.cpp flags_test.cpp gpu_test.cpp grading_test.cpp rows_test.cpp
  LIBRARIES fusebench_protocol fusebench_reports nlohmann_json::nlohmann_json)
set_target_properties(bench_all_test PROPERTIES UNITY_BUILD ON)
add_dependencies(bench_all_test bench_all fusebench_test_faults)
add_test(NAME bench_all_gpu_test COMMAND bench_all_test --gtest_filter=*OnGpu.*)
set_tests_properties(bench_all_gpu_test PROPERTIES SKIP_REGULAR_EXPRESSION "no usable GPU")
fusebench_schedule_test(bench_all_gpu_test)

if(TARGET fusebench_python)
  foreach(name python_host_test python_files_test python_rivals_test load_inline_test python_control_test
      python_machines_test)
    fusebench_python_test(${name})
  endforeach()
endif()
