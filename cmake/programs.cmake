# add_nvshmem_program(NAME SOURCES... [LIBRARIES ...]) builds a program that uses only the NVSHMEM
# API. With ISOMEM_COMPARE_WITH, it also builds NAME-nvidia from the same sources and NVIDIA's library.
function(add_nvshmem_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBRARIES")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE isomem ${arg_LIBRARIES})
  if(NOT ISOMEM_COMPARE_WITH)
    return()
  endif()
  add_executable(${name}-nvidia ${arg_UNPARSED_ARGUMENTS})
  set_target_properties(${name}-nvidia PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
  target_include_directories(${name}-nvidia SYSTEM PRIVATE ${ISOMEM_COMPARE_WITH}/include
    ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_INCLUDE_DIRS}/cccl)
  target_link_directories(${name}-nvidia PRIVATE ${ISOMEM_COMPARE_WITH}/lib)
  target_link_libraries(${name}-nvidia PRIVATE ${arg_LIBRARIES}
    ${ISOMEM_COMPARE_WITH}/lib/libnvshmem_device.a ${ISOMEM_COMPARE_WITH}/lib/libnvshmem_host.so.3)
endfunction()
