# Lets find_package(NVSHMEM) find Isomem. All three of NVSHMEM's targets are the one library.
include(${CMAKE_CURRENT_LIST_DIR}/../isomem/IsomemConfig.cmake)

foreach(_isomem_name nvshmem nvshmem_host nvshmem_device)
  if(NOT TARGET nvshmem::${_isomem_name})
    add_library(nvshmem::${_isomem_name} INTERFACE IMPORTED)
    set_property(TARGET nvshmem::${_isomem_name} PROPERTY INTERFACE_LINK_LIBRARIES isomem::isomem)
  endif()
endforeach()

get_filename_component(_isomem_prefix ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
set(NVSHMEM_INCLUDE_DIR ${_isomem_prefix}/include)
set(NVSHMEM_LIB_DIR ${_isomem_prefix}/lib)
set(NVSHMEM_BIN_DIR ${_isomem_prefix}/bin)
