function(add_tool name)
  add_executable(${name} ${ARGN})
  fusebench_target(${name})
  target_link_libraries(${name} PRIVATE fusebench_analysis CLI11::CLI11)
endfunction()

# Running the two builds that the gate compares.
add_library(fusebench_builds STATIC builds.cpp process.cpp)
fusebench_target(fusebench_builds)
target_link_libraries(fusebench_builds PUBLIC fusebench_analysis)

add_tool(bench_gate bench_gate.cpp)
target_link_libraries(bench_gate PRIVATE fusebench_builds)
add_tool(bench_table bench_table.cpp)

# For work on fusebench itself; not installed.
if(FUSEBENCH_TESTS)
  add_tool(publish publish.cpp)
  if(FUSEBENCH_HAS_CUDA)
    add_executable(fit_costs fit_costs.cpp time_engines.cpp)
    fusebench_target(fit_costs)
    target_link_libraries(fit_costs PRIVATE fusebench_ops Threads::Threads fmt::fmt-header-only)
  endif()
  if(TARGET fusebench_harness)
    add_library(extra_work MODULE extra_work.cpp)
    fusebench_target(extra_work)
    target_link_libraries(extra_work PRIVATE fusebench_harness)
  endif()
endif()
