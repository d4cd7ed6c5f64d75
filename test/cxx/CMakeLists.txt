# The C++ API and the tile calls: their logic with PEs as threads, and then as real jobs.
target_sources(core-tests PRIVATE core_test.cpp)

add_executable(cxx-tests calls_test.cu owners_test.cu tile_test.cu)
target_link_libraries(cxx-tests PRIVATE isomem api_support ${CMAKE_DL_LIBS})
if(NOT CMAKE_CUDA_ARCHITECTURES MATCHES "^[0-9]+-virtual$")
  target_compile_definitions(cxx-tests PRIVATE EVERY_SCOPE)
endif()

# The samples of docs/cpp.md, in checked mode.
add_executable(cxx-manual manual.cu)
target_link_libraries(cxx-manual PRIVATE isomem)
target_compile_definitions(cxx-manual PRIVATE ISOMEM_CHECKED)
add_timed_test(cxx-manual isomem-run -n 3 --cpu $<TARGET_FILE:cxx-manual>)
add_timed_test(cxx ${CMAKE_CURRENT_SOURCE_DIR}/jobs.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --cpu)

add_nvshmem_program(release-3-5 release_3_5.cu LIBRARIES api_support)
add_timed_test(release-3-5 isomem-run -n 2 --cpu $<TARGET_FILE:release-3-5>)
