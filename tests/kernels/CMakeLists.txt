fusebench_test(conv_plan_test SOURCES conv_plan_test.cpp $<TARGET_OBJECTS:fusebench_plans>)

set(sources arguments_test.cpp ops_test.cpp stages_test.cpp)
if(FUSEBENCH_HAS_CUDA)
  list(APPEND sources cuda_runtime_test.cpp engines_test.cpp)
endif()
fusebench_test(ops_test TORCH SOURCES ${sources} LIBRARIES fusebench_ops)
set_target_properties(ops_test PROPERTIES UNITY_BUILD ON)
