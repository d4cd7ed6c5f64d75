set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

add_library(isomem_headers INTERFACE)
target_include_directories(isomem_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_libraries(isomem_headers INTERFACE CUDA::toolkit)

# Everything below the runtime, which the launcher shares with it.
add_library(isomem_base STATIC
  common/cuda_driver.cpp
  bootstrap/board.cpp
  bootstrap/control.cpp
  bootstrap/door.cpp
  bootstrap/launcher.cpp
  bootstrap/links.cpp
  bootstrap/rendezvous.cpp
  bootstrap/socket.cpp
  bootstrap/tree.cpp)
target_include_directories(isomem_base PUBLIC .)
target_link_libraries(isomem_base PUBLIC isomem_headers fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})

add_library(isomem_runtime STATIC
  device/kernels.cu
  host/allocator.cpp
  host/buffers.cpp
  host/call.cpp
  host/call_teams.cpp
  host/checks.cpp
  host/collectives.cpp
  host/cpu_backend.cpp
  host/cuda_backend.cpp
  host/cuda_memory.cpp
  host/device.cpp
  host/ending.cpp
  host/engines.cpp
  host/heap.cpp
  host/multicast.cpp
  host/process.cpp
  host/runtime.cpp
  host/settings.cpp
  host/space.cpp
  host/teams.cpp
  host/units.cpp
  host/watchdog.cpp)
target_link_libraries(isomem_runtime PUBLIC isomem_base CUDA::cudart_static)

add_library(isomem SHARED host/api_calls.cpp host/api_job.cpp host/api_memory.cpp host/api_teams.cpp)
add_library(isomem::isomem ALIAS isomem)
target_link_libraries(isomem PUBLIC isomem_headers PRIVATE isomem_runtime)
target_compile_features(isomem INTERFACE cuda_std_17)
# Its threads and exit handler outlive a dlclose.
target_link_options(isomem PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/host/exports.map LINKER:-z,nodelete)
set_target_properties(isomem PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/host/exports.map)

add_executable(isomem-run tools/isomem_run.cpp tools/job.cpp tools/mps.cpp)
target_link_libraries(isomem-run PRIVATE isomem_base CLI11::CLI11)
