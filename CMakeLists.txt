cmake_minimum_required(VERSION 3.25)

file(STRINGS include/isomem/c/constants.h version_line REGEX "^#define ISOMEM_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80 90)
endif()
project(Isomem VERSION ${version} LANGUAGES C CXX CUDA)

option(BUILD_TESTING "Build the tests, which need Catch2" ${PROJECT_IS_TOP_LEVEL})
option(ISOMEM_BUILD_PROGRAMS "Build the examples and perftest" ${PROJECT_IS_TOP_LEVEL})
set(ISOMEM_COMPARE_WITH "" CACHE PATH "An install of NVIDIA's NVSHMEM, to build perftest and the GPU tests against too")

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")

# The build folder is laid out like an install, and can be moved like one.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_package(CUDAToolkit 11.8 REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)

add_subdirectory(src)
include(cmake/install.cmake)
include(cmake/programs.cmake)

if(ISOMEM_BUILD_PROGRAMS)
  add_subdirectory(examples)
  add_subdirectory(perftest)
endif()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(test)
endif()
