fusebench_test(conv_plan_test SOURCES conv_plan_test.cpp "${PROJECT_SOURCE_DIR}/kernels/cuda/sm90_conv_plan.cpp")

set(sources arguments_test.cpp fuse_test.cpp ops_test.cpp product_plan_test.cpp random_graphs_test.cpp
  schedule_test.cpp stages_test.cpp)
if(FUSEBENCH_HAS_CUDA)
  list(APPEND sources compiler_test.cpp cuda_runtime_test.cpp cudnn_test.cpp direct_test.cpp
    engines_test.cpp engine_tails_test.cpp sinks_test.cpp streaming_test.cpp)
endif()
fusebench_test(ops_test TORCH SHARDS 5 SOURCES ${sources} LIBRARIES fusebench_ops)
set_target_properties(ops_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 7)
