# Finds every dependency. Sets FUSEBENCH_HAS_CUDA and defines fusebench_torch, which code that uses libtorch links.

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")
find_package(LibTorch REQUIRED)
find_package(Threads REQUIRED)
find_package(benchmark REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)

set(FUSEBENCH_HAS_CUDA OFF)
if(FUSEBENCH_CUDA AND TARGET LibTorch::cuda)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(CMAKE_CUDA_COMPILER)
    # Each CUDA target names its own architectures: older CMake cannot spell sm_90a.
    set(CMAKE_CUDA_ARCHITECTURES OFF)
    set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
    enable_language(CUDA)
    find_package(CUDAToolkit 12.1 REQUIRED)
    set(FUSEBENCH_HAS_CUDA ON)
  endif()
endif()
# Cached, so that a project which fetches us sees it as it would after find_package.
set(FUSEBENCH_HAS_CUDA ${FUSEBENCH_HAS_CUDA} CACHE INTERNAL "")
message(STATUS "fusebench: CUDA code is ${FUSEBENCH_HAS_CUDA}")

add_library(fusebench_torch INTERFACE)
target_compile_features(fusebench_torch INTERFACE cxx_std_20)
target_link_libraries(fusebench_torch INTERFACE LibTorch::cpu)
target_compile_definitions(fusebench_torch INTERFACE FUSEBENCH_HAS_CUDA=$<BOOL:${FUSEBENCH_HAS_CUDA}>)
if(FUSEBENCH_HAS_CUDA)
  target_link_libraries(fusebench_torch INTERFACE LibTorch::cuda CUDA::cudart)
endif()
