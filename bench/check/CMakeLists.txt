# Parsing libtorch's headers is most of the cost of each file, so they are compiled in three groups.
set(calling batch.cpp footprint.cpp guards.cpp inputs.cpp invoke.cpp precision_guard.cpp probes.cpp reference.cpp)
set(judging accuracy.cpp allowance.cpp conduct.cpp judge.cpp oracle.cpp resemblance.cpp upstream.cpp)
set(checking checker.cpp examiner.cpp families.cpp logbook.cpp sequences.cpp shapes.cpp stream.cpp timed.cpp)
add_library(fusebench_check OBJECT ${calling} ${judging} ${checking} passes.cpp)
fusebench_target(fusebench_check)
target_link_libraries(fusebench_check PUBLIC fusebench_torch PRIVATE fmt::fmt-header-only)
set_target_properties(fusebench_check PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(group calling judging checking)
  set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
endforeach()

# The loops over elements, which at::parallel_for spreads over threads only when compiled for OpenMP.
set_source_files_properties(passes.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fopenmp")
target_link_options(fusebench_check INTERFACE -fopenmp)

if(FUSEBENCH_HAS_CUDA)
  target_sources(fusebench_check PRIVATE cuda_passes.cu)
  set_source_files_properties(cuda_passes.cu PROPERTIES COMPILE_OPTIONS "${FUSEBENCH_PORTABLE_CUDA}")
endif()
