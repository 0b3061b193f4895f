find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(fusebench_cpu OBJECT cpu/batch.cpp cpu/pointwise.cpp cpu/streaming.cpp)
fusebench_target(fusebench_cpu HOT)
target_link_libraries(fusebench_cpu PRIVATE fusebench_torch)
# Lets the compiler turn the stages' choices into vector selects. NaN and infinities keep their meaning.
target_compile_options(fusebench_cpu PRIVATE ${OpenMP_CXX_FLAGS} -fno-trapping-math -fno-math-errno)

# Plain arithmetic, so that it is built and tested without CUDA too.
add_library(fusebench_plans OBJECT cuda/sm90_conv_plan.cpp cuda/sm90_gemm_choice.cpp)
fusebench_target(fusebench_plans HOT)

add_library(fusebench_ops SHARED
  ops/arguments.cpp ops/call.cpp ops/catalogue.cpp ops/compute.cpp ops/fused.cpp ops/lowering.cpp
  ops/primitives.cpp ops/register.cpp $<TARGET_OBJECTS:fusebench_cpu>)
fusebench_target(fusebench_ops)
target_link_libraries(fusebench_ops PUBLIC fusebench_torch PRIVATE fmt::fmt-header-only)
# By flag rather than by path, so that a libgomp that comes with libtorch is the one used.
target_link_options(fusebench_ops PRIVATE ${OpenMP_CXX_FLAGS})
# Parsing libtorch's headers is most of the work of compiling each file.
set_target_properties(fusebench_ops PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 5)

if(FUSEBENCH_HAS_CUDA)
  add_library(fusebench_cuda OBJECT cuda/backward_pass.cu cuda/forward_pass.cu cuda/transpose.cu)
  fusebench_target(fusebench_cuda HOT)
  target_compile_options(fusebench_cuda PRIVATE ${FUSEBENCH_PORTABLE_CUDA})

  add_library(fusebench_sm90 OBJECT cuda/sm90_conv.cu cuda/sm90_gemm_direct.cu cuda/sm90_gemm_split.cu
    cuda/sm90_tensor_map.cpp)
  fusebench_target(fusebench_sm90 HOT)
  target_link_libraries(fusebench_sm90 PRIVATE CUDA::cudart)
  target_compile_definitions(fusebench_sm90 PRIVATE _GLIBCXX_USE_CXX11_ABI=${LibTorch_CXX11_ABI})
  target_compile_options(fusebench_sm90 PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=compute_90a,code=sm_90a>")
  target_compile_definitions(fusebench_cuda PRIVATE _GLIBCXX_USE_CXX11_ABI=${LibTorch_CXX11_ABI})

  # Picks a chain's next stage with one jump rather than a tree of branches.
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.4)
    foreach(target fusebench_cuda fusebench_sm90)
      target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--jump-table-density=50>")
    endforeach()
  endif()

  target_sources(fusebench_ops PRIVATE ops/cuda_engines.cpp $<TARGET_OBJECTS:fusebench_cuda>
    $<TARGET_OBJECTS:fusebench_sm90> $<TARGET_OBJECTS:fusebench_plans>)
endif()
