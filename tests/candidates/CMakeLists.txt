# Linked by the checker's tests, and a plug-in: bench_all --plugin=build/libfusebench_specimens.so
add_library(fusebench_specimens SHARED
  right_arithmetic.cpp right_conduct.cpp specimen.cpp wrong_conduct.cpp wrong_gradients.cpp wrong_shapes.cpp
  wrong_state.cpp wrong_values.cpp)
fusebench_target(fusebench_specimens)
target_compile_options(fusebench_specimens PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
target_link_libraries(fusebench_specimens PUBLIC fusebench_harness)
# Parsing libtorch's headers is most of the cost of each file.
set_target_properties(fusebench_specimens PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(FUSEBENCH_HAS_CUDA)
  target_sources(fusebench_specimens PRIVATE cuda_specimens.cpp kernels.cu)
  set_source_files_properties(kernels.cu PROPERTIES COMPILE_OPTIONS "${FUSEBENCH_PORTABLE_CUDA}")
endif()
