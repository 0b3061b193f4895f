cmake_minimum_required(VERSION 3.22)
project(fusebench VERSION 0.1.0 LANGUAGES CXX)

option(FUSEBENCH_WERROR "Treat warnings in our own targets as errors" OFF)
option(FUSEBENCH_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FUSEBENCH_CUDA "Build the CUDA code when nvcc and a CUDA libtorch exist" ON)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(reports)
add_subdirectory(kernels)
add_subdirectory(bench)
add_subdirectory(tools)
include(cmake/install.cmake)
if(FUSEBENCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
