# The Python worker, built for the interpreter whose torch we link. Everything else works without it.
find_program(Python3_EXECUTABLE python3 HINTS "${LibTorch_ROOT_DIR}/../../../../bin")
find_package(Python3 QUIET COMPONENTS Interpreter Development.Module)
set(torch_python "${LibTorch_ROOT_DIR}/lib/libtorch_python.so")
if(NOT Python3_Development.Module_FOUND OR NOT EXISTS "${torch_python}" OR NOT EXISTS "${LibTorch_ROOT_DIR}/__init__.py")
  message(STATUS "fusebench: no Python worker, which takes Python's headers and a torch from pip")
  return()
endif()
set(FUSEBENCH_PYTHON "${Python3_EXECUTABLE}" PARENT_SCOPE)

set(folder "${PROJECT_BINARY_DIR}/python")
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.py fusebench_host/*.py)
foreach(script IN LISTS scripts)
  configure_file("${script}" "${folder}/${script}" COPYONLY)
endforeach()

Python3_add_library(fusebench_python MODULE WITH_SOABI native.cpp)
fusebench_target(fusebench_python)
target_compile_options(fusebench_python PRIVATE -O0)
target_link_libraries(fusebench_python PRIVATE fusebench_harness "${torch_python}")
set_target_properties(fusebench_python PROPERTIES
  OUTPUT_NAME native LIBRARY_OUTPUT_DIRECTORY "${folder}/fusebench_host" CXX_VISIBILITY_PRESET hidden
  BUILD_RPATH "$ORIGIN/../.." INSTALL_RPATH "$ORIGIN/../../..")

install(TARGETS fusebench_python DESTINATION lib/fusebench/python/fusebench_host)
install(FILES fusebench_worker.py DESTINATION lib/fusebench/python)
install(DIRECTORY fusebench_host DESTINATION lib/fusebench/python FILES_MATCHING PATTERN "*.py" PATTERN __pycache__ EXCLUDE)
