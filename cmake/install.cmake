# The installed tree, its CMake package and the CPack archive. bench/ installs its own programs.

# Everything that a user runs, without the tests.
if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(programs)
  foreach(target bench_all bench_gate bench_table fusebench_ops fusebench_worker fusebench_python)
    if(TARGET ${target})
      add_dependencies(programs ${target})
    endif()
  endforeach()
endif()

# The same names serve find_package and FetchContent.
foreach(name torch ops)
  set_target_properties(fusebench_${name} PROPERTIES EXPORT_NAME ${name})
  add_library(fusebench::${name} ALIAS fusebench_${name})
  install(TARGETS fusebench_${name} EXPORT fusebench DESTINATION lib)
endforeach()
foreach(program bench_gate bench_table)
  add_executable(fusebench::${program} ALIAS ${program})
  install(TARGETS ${program} EXPORT fusebench DESTINATION bin)
endforeach()

foreach(folder bench kernels reference reports)
  file(GLOB_RECURSE headers RELATIVE "${PROJECT_SOURCE_DIR}" ${folder}/*.h ${folder}/*.cuh)
  foreach(header ${headers})
    cmake_path(GET header PARENT_PATH parent)
    install(FILES ${header} DESTINATION include/fusebench/${parent})
  endforeach()
endforeach()
install(FILES reports/report.schema.json DESTINATION share/fusebench)

include(CMakePackageConfigHelpers)
set(package lib/cmake/fusebench)
configure_file(cmake/fusebenchConfig.cmake.in fusebenchConfig.cmake @ONLY)
write_basic_package_version_file(fusebenchConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT fusebench NAMESPACE fusebench:: FILE fusebenchTargets.cmake DESTINATION ${package})
install(FILES cmake/FindLibTorch.cmake "${PROJECT_BINARY_DIR}/fusebenchConfig.cmake"
  "${PROJECT_BINARY_DIR}/fusebenchConfigVersion.cmake" DESTINATION ${package})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
  include(CPack)
endif()
