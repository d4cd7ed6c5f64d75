# A user's project, as it would be written for NVSHMEM.
cmake_minimum_required(VERSION 3.25)
project(App LANGUAGES C CXX CUDA)

find_package(NVSHMEM 3.0 REQUIRED)
find_package(Isomem 0.1 REQUIRED)

add_executable(app app.cu unit.cu from_c.c)
set_target_properties(app PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
target_link_libraries(app PRIVATE nvshmem::nvshmem_host nvshmem::nvshmem_device ${CMAKE_DL_LIBS})

add_library(plugin MODULE plugin.cu)
target_link_libraries(plugin PRIVATE isomem::isomem)
