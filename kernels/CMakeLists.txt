find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(fusebench_cpu OBJECT cpu/batch.cpp cpu/pointwise.cpp cpu/streaming.cpp cpu/tail_pass.cpp)
fusebench_target(fusebench_cpu HOT)
target_link_libraries(fusebench_cpu PRIVATE fusebench_torch)
# Lets the compiler turn the stages' choices into vector selects. NaN and infinities keep their meaning.
target_compile_options(fusebench_cpu PRIVATE ${OpenMP_CXX_FLAGS} -fno-trapping-math -fno-math-errno)

# Plain arithmetic, so that it is built and tested without CUDA too.
add_library(fusebench_plans OBJECT cuda/bound_formula.cpp cuda/kernel_names.cpp cuda/sm90_box_plan.cpp
  cuda/sm90_conv_plan.cpp cuda/sm90_product_layout.cpp epilogue/expression.cpp epilogue/idioms.cpp plan/box_costs.cpp
  plan/box_sinks.cpp plan/cluster.cpp plan/engines.cpp plan/factors.cpp plan/formulas.cpp plan/matrix_sinks.cpp
  plan/product_costs.cpp plan/region.cpp plan/schedule.cpp plan/sinks.cpp plan/sweep_tiling.cpp plan/sweeps.cpp)
fusebench_target(fusebench_plans HOT)
target_link_libraries(fusebench_plans PRIVATE fmt::fmt-header-only)
target_compile_definitions(fusebench_plans PRIVATE _GLIBCXX_USE_CXX11_ABI=${LibTorch_CXX11_ABI})

add_library(fusebench_ops SHARED $<TARGET_OBJECTS:fusebench_cpu> $<TARGET_OBJECTS:fusebench_plans>)
fusebench_target(fusebench_ops)
# Without it, at::RecordFunction has another layout than in libtorch's releases.
target_compile_definitions(fusebench_ops PRIVATE NDEBUG)
target_link_libraries(fusebench_ops PUBLIC fusebench_torch PRIVATE fmt::fmt-header-only)
# By flag rather than by path, so that a libgomp that comes with libtorch is the one used.
target_link_options(fusebench_ops PRIVATE ${OpenMP_CXX_FLAGS})
# Parsing libtorch's headers is most of the work of compiling each file.
set_target_properties(fusebench_ops PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
function(add_to_ops group)
  target_sources(fusebench_ops PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${group})
endfunction()
add_to_ops(planning graph/classify.cpp graph/graph.cpp graph/maps.cpp graph/record.cpp plan/clustering.cpp
  plan/lowering.cpp plan/plan.cpp plan/reductions.cpp)
add_to_ops(computing ops/arguments.cpp ops/box_product.cpp ops/chains.cpp ops/compute.cpp ops/cudnn.cpp
  ops/layout.cpp)
add_to_ops(dispatching ops/autograd.cpp ops/call.cpp ops/clusters.cpp ops/fused.cpp ops/primitives.cpp)
add_to_ops(fusing ops/fuse.cpp ops/model_op.cpp ops/program.cpp ops/schemas.cpp)

if(FUSEBENCH_HAS_CUDA)
  add_library(fusebench_cuda OBJECT cuda/backward_pass.cu cuda/forward_pass.cu cuda/tail_pass.cu
    cuda/transpose.cu)
  fusebench_target(fusebench_cuda HOT)
  target_compile_options(fusebench_cuda PRIVATE ${FUSEBENCH_PORTABLE_CUDA})

  add_library(fusebench_sm90 OBJECT cuda/sm90_box.cu cuda/sm90_conv.cu cuda/sm90_gemm_split.cu cuda/sm90_pack.cu
    cuda/sm90_product.cu cuda/sm90_tensor_map.cpp)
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

  # The headers that NVRTC compiles from at run time.
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" cuda/*.cuh cuda/*_arguments.h cuda/divisor.h
    cuda/direct_thread.h cuda/sm90_conv_plan.h cuda/sm90_product_plan.h cuda/sm90_products.h epilogue/*.h)
  list(JOIN headers "," names)
  list(TRANSFORM headers PREPEND "${PROJECT_SOURCE_DIR}/")
  add_custom_command(OUTPUT embedded_headers.cpp DEPENDS ${headers} cuda/embed_headers.cmake VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DHEADERS=${names}" -DOUTPUT=embedded_headers.cpp
            -P "${CMAKE_CURRENT_SOURCE_DIR}/cuda/embed_headers.cmake")
  target_sources(fusebench_sm90 PRIVATE cuda/compiler.cpp cuda/specialise.cpp embedded_headers.cpp)
  target_link_libraries(fusebench_sm90 PRIVATE fmt::fmt-header-only)
  target_compile_definitions(fusebench_sm90 PRIVATE FUSEBENCH_CUDA_MAJOR="${CUDAToolkit_VERSION_MAJOR}")

  add_to_ops(computing ops/cuda_engines.cpp ops/layer_shapes.cpp)
  target_sources(fusebench_ops PRIVATE $<TARGET_OBJECTS:fusebench_cuda> $<TARGET_OBJECTS:fusebench_sm90>)
  target_link_libraries(fusebench_ops PRIVATE ${CMAKE_DL_LIBS})
else()
  add_to_ops(computing ops/no_cuda_engines.cpp)
endif()
