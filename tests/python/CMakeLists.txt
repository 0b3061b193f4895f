if(TARGET fusebench_python)
  foreach(name backend_test builds_test clusters_test fused_candidate_test inductor_test judge_parameters_test
      judge_test networks_test pool_test ray_test results_test run_parts_test run_test session_test triton_test
      turns_test)
    fusebench_python_test(${name})
  endforeach()
endif()

if(TARGET fusebench_python)
  # It needs timm and the network, so it runs only with `ctest -C pretrained`, as in .ci/run.
  add_test(NAME pretrained_test CONFIGURATIONS pretrained
    COMMAND ${Python3_EXECUTABLE} -B "${CMAKE_CURRENT_SOURCE_DIR}/pretrained_test.py" -k resnet)
  set_tests_properties(pretrained_test PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()
