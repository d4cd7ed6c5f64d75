add_library(perftest_options STATIC options.cpp)
target_link_libraries(perftest_options PRIVATE CLI11::CLI11 fmt::fmt-header-only)

add_nvshmem_program(perftest main.cu collectives.cu measure.cu synchronisation.cu transfers.cu LIBRARIES perftest_options)
add_nvshmem_program(footprint footprint.cu)
