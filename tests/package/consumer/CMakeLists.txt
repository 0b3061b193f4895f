# A user's project: it finds an installed fusebench, or fetches the repository at FUSEBENCH_URL.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(FUSEBENCH_URL)
  include(FetchContent)
  FetchContent_Declare(fusebench GIT_REPOSITORY "${FUSEBENCH_URL}" GIT_TAG "${FUSEBENCH_COMMIT}")
  FetchContent_MakeAvailable(fusebench)
else()
  find_package(fusebench 0.1 REQUIRED)
endif()

add_executable(ops_alone ops_alone.cpp)
target_link_libraries(ops_alone PRIVATE fusebench::ops)

add_custom_target(main_job VERBATIM
  COMMAND ops_alone
  COMMAND fusebench::bench_all "--benchmark_filter=^(hardtanh|linear_relu_divide)/.*/fused" --shapes=ragged
          --benchmark_min_time=0.05 --report=report.json
  COMMAND fusebench::bench_table report.json
  COMMAND fusebench::bench_gate --min-speedup=.=0.001 report.json)
