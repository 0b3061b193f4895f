set(same_tools "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}")
if(FUSEBENCH_HAS_CUDA)
  list(APPEND same_tools "-DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER}")
endif()

add_test(NAME archive_test COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/archive_test.sh" "${PROJECT_BINARY_DIR}" ${same_tools})

add_test(NAME fetch_content_test
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/fetch_content_test.sh" configure "-DLibTorch_ROOT_DIR=${LibTorch_ROOT_DIR}" ${same_tools})
set_tests_properties(fetch_content_test PROPERTIES SKIP_RETURN_CODE 77)

if(TARGET fusebench_python)
  add_test(NAME python_ops_test
    COMMAND "${Python3_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/python_ops_test.py" $<TARGET_FILE:fusebench_ops> -v)
  fusebench_schedule_test(python_ops_test)

  # It builds everything again and needs PyPI, so it runs only with `ctest -C wheel`, as in .ci/run.
  add_test(NAME wheel_test CONFIGURATIONS wheel
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/wheel_test.sh" "${Python3_EXECUTABLE}")

  add_test(NAME import_test COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/import_test.sh" "${Python3_EXECUTABLE}"
    "${PROJECT_BINARY_DIR}")
endif()

add_test(NAME nvcc_test COMMAND "${CMAKE_COMMAND}" -P "${CMAKE_CURRENT_SOURCE_DIR}/nvcc_test.cmake")
