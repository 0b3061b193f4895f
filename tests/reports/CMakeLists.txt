fusebench_test(reports_test
  SOURCES alternate_test.cpp gate_test.cpp json_test.cpp summary_test.cpp tables_test.cpp
  LIBRARIES fusebench_analysis)
set_target_properties(reports_test PROPERTIES UNITY_BUILD ON)
