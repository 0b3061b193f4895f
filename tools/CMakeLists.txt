function(add_tool name)
  add_executable(${name} ${ARGN})
  fusebench_target(${name})
  target_link_libraries(${name} PRIVATE fusebench_analysis CLI11::CLI11)
endfunction()

add_tool(bench_gate bench_gate.cpp)
add_tool(bench_table bench_table.cpp)

# For work on fusebench itself; not installed.
if(FUSEBENCH_TESTS)
  add_tool(publish publish.cpp)
  if(TARGET fusebench_harness)
    add_library(extra_work MODULE extra_work.cpp)
    fusebench_target(extra_work)
    target_link_libraries(extra_work PRIVATE fusebench_harness)
  endif()
endif()
