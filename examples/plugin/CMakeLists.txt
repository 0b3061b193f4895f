cmake_minimum_required(VERSION 3.22)
project(my_hardtanh LANGUAGES CXX)

find_package(fusebench REQUIRED)

add_library(my_hardtanh MODULE my_hardtanh.cu)
target_link_libraries(my_hardtanh PRIVATE fusebench::harness)

if(FUSEBENCH_HAS_CUDA)
  enable_language(CUDA)
  set_target_properties(my_hardtanh PROPERTIES CUDA_ARCHITECTURES "80;90" CUDA_RUNTIME_LIBRARY Shared)
  target_compile_options(my_hardtanh PRIVATE -std=c++20)
else()
  # The same file, with its CPU loop alone.
  set_source_files_properties(my_hardtanh.cu PROPERTIES LANGUAGE CXX)
endif()
