add_library(fusebench_verdicts OBJECT verdicts.cpp)
fusebench_target(fusebench_verdicts)
target_compile_options(fusebench_verdicts PRIVATE -O0)
target_link_libraries(fusebench_verdicts PUBLIC fusebench_specimens)

fusebench_test(check_test TORCH SHARDS 7
  SOURCES builtins_test.cpp checker_test.cpp domain_test.cpp grades_test.cpp models_test.cpp specimens_test.cpp
  LIBRARIES fusebench_verdicts fmt::fmt-header-only)
set_target_properties(check_test PROPERTIES UNITY_BUILD ON)
target_compile_definitions(check_test PRIVATE FUSEBENCH_DOCS="${PROJECT_SOURCE_DIR}/docs")

add_executable(verdict_table verdict_table.cpp)
fusebench_target(verdict_table)
target_compile_options(verdict_table PRIVATE -O0)
target_link_libraries(verdict_table PRIVATE fusebench_verdicts fmt::fmt-header-only)
set_target_properties(verdict_table PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
