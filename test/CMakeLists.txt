find_package(Catch2 REQUIRED)
if(NOT TARGET bitcode)
  message(FATAL_ERROR "The tests need clang and LLVM: run scripts/install-deps, or pass -DBUILD_TESTING=OFF")
endif()

add_library(test_support STATIC support/catch.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC Catch2::Catch2)
target_compile_options(test_support PRIVATE -O0)

function(add_catch_program name)
  add_executable(${name} support/main.cpp ${ARGN})
  target_link_libraries(${name} PRIVATE test_support isomem_base)
  target_compile_options(${name} PRIVATE -O1)
endfunction()

function(add_timed_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
endfunction()

# The core, with PEs as threads. Address randomisation can collide with the sanitizer's layout.
add_catch_program(core-tests core/copy_test.cpp core/order_test.cpp core/collective_test.cpp core/queue_test.cpp)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_compile_options(core-tests PRIVATE -g -fsanitize=thread $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  target_link_options(core-tests PRIVATE -fsanitize=thread)
endif()
add_timed_test(core setarch -R $<TARGET_FILE:core-tests>)

# The parts of the runtime, in one process.
add_catch_program(unit-tests bootstrap/control_test.cpp host/allocator_test.cpp host/placement_test.cpp
  host/platform_test.cpp host/reach_test.cpp host/settings_test.cpp host/threads_test.cpp network/remote_test.cpp
  ../src/tools/platform.cpp)
target_link_libraries(unit-tests PRIVATE isomem_runtime nlohmann_json::nlohmann_json)
target_compile_definitions(unit-tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_timed_test(unit unit-tests)

# The API, as real jobs.
add_library(api_support INTERFACE)
target_include_directories(api_support INTERFACE ${PROJECT_SOURCE_DIR}/perftest)
target_link_libraries(api_support INTERFACE test_support)
add_nvshmem_program(api-tests
  api/main.cu api/atomics_test.cu api/copy_test.cu api/heap_test.cu api/order_test.cu
  api/collective_test.cu api/reduction_test.cu api/team_test.cu api/extension_test.cu
  api/network_test.cu api/queue_pair_test.cu api/rma_test.cu api/stream_test.cu api/wait_test.cu
  LIBRARIES api_support)
add_bitcode_twin(api-tests HEADERS_ONLY api/extension_test.cu)  # The C++ API is not in the bitcode.
foreach(pes 1 2 3 5 8)
  add_timed_test(api-on-${pes}-cpu-pes isomem-run -n ${pes} --cpu $<TARGET_FILE:api-tests> --abort ~[gpu])
endforeach()
add_timed_test(every-algorithm ${CMAKE_CURRENT_SOURCE_DIR}/api/every_algorithm.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --cpu)

# Jobs that start, end and fail, seen from outside.
add_executable(scenario job/scenario.cu)
add_executable(faulty job/faulty.cpp)
foreach(program scenario faulty)
  target_link_libraries(${program} PRIVATE isomem)
  target_include_directories(${program} PRIVATE .)
endforeach()
add_library(one_gpu_driver MODULE job/one_gpu_driver.cpp)
target_link_libraries(one_gpu_driver PRIVATE isomem_headers)
target_include_directories(one_gpu_driver PRIVATE ../src)
set_target_properties(one_gpu_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/doubles)
configure_file(job/nvidia-cuda-mps-control ${PROJECT_BINARY_DIR}/doubles/nvidia-cuda-mps-control COPYONLY)
add_catch_program(job-tests job/failure_test.cpp job/fault_test.cpp job/info_test.cpp job/launcher_test.cpp job/lifecycle_test.cpp
  job/network_test.cpp)
target_link_libraries(job-tests PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(job-tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(job-tests unruly scenario faulty recovery isomem-run isomem-info one_gpu_driver)
add_timed_test(job job-tests ~[gpu]~[slow])

# The network: the plugins alone, and the API over them.
add_library(unruly MODULE network/unruly.cpp)
target_link_libraries(unruly PRIVATE isomem_headers fmt::fmt-header-only)
target_include_directories(unruly PRIVATE ../src)
set_target_properties(unruly PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/isomem)
add_catch_program(transport-tests network/transport_test.cpp)
add_dependencies(transport-tests isomem unruly)
add_timed_test(transport transport-tests)
add_timed_test(api-over-the-network ${CMAKE_CURRENT_SOURCE_DIR}/network/every_reach.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --cpu)

# Real launchers, on a cluster of two nodes that is made of namespaces.
add_catch_program(launch-tests launch/launchers_test.cpp launch/nodes_test.cpp)
add_dependencies(launch-tests with-ompi with-mpich with-shmem scenario api-tests isomem-run isomem-info)
foreach(mpi ompi mpich)
  pkg_check_modules(${mpi} REQUIRED IMPORTED_TARGET ${mpi})
  add_executable(with-${mpi} launch/with_mpi.c)
  target_link_libraries(with-${mpi} PRIVATE isomem PkgConfig::${mpi})
endforeach()
add_executable(with-shmem launch/with_shmem.c)
target_link_libraries(with-shmem PRIVATE isomem PkgConfig::ompi oshmem)
add_timed_test(launch ${CMAKE_CURRENT_SOURCE_DIR}/launch/cluster.sh $<TARGET_FILE:launch-tests>)

add_subdirectory(checked)
add_subdirectory(cxx)
add_subdirectory(fuzz)
add_subdirectory(bitcode)
if(ibgda_FOUND)
  add_subdirectory(ibgda)
endif()
if(Python_FOUND)
  add_subdirectory(python)
endif()

# What the compilers emit.
function(add_ptx name source)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
  add_custom_command(OUTPUT ${ptx} DEPENDS ${source} DEPFILE ${ptx}.d
    COMMAND ${ARGN} -std=c++17 -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src
            -MD -MF ${ptx}.d -MT ${ptx} ${source} -o ${ptx})
  target_sources(ptx-tests PRIVATE ${ptx})
endfunction()
add_catch_program(ptx-tests ptx/ptx_test.cpp)
target_compile_definitions(ptx-tests PRIVATE
  PTX_DIR="${CMAKE_CURRENT_BINARY_DIR}" PTXAS="${CUDAToolkit_BIN_DIR}/ptxas")
set(probes ${CMAKE_CURRENT_SOURCE_DIR}/ptx/probes.cu)
# The plain names leave the network out, so that the fences of the two paths can be told apart.
add_ptx(network-sm_90 ${probes} ${CMAKE_CUDA_COMPILER} -ptx -arch=sm_90)
add_ptx(ibgda-sm_90 ${probes} ${CMAKE_CUDA_COMPILER} -ptx -arch=sm_90 -DISOMEM_IBGDA)
add_ptx(nvcc-sm_90 ${probes} ${CMAKE_CUDA_COMPILER} -ptx -arch=sm_90 -DISOMEM_NO_NETWORK)
add_ptx(nvcc-sm_100 ${probes} ${CMAKE_CUDA_COMPILER} -ptx -arch=sm_100 -DISOMEM_NO_NETWORK)
add_ptx(nvcc-sm_80 ${probes} ${CMAKE_CUDA_COMPILER} -ptx -arch=sm_80 -DISOMEM_NO_NETWORK)
add_ptx(kernels ${PROJECT_SOURCE_DIR}/src/device/kernels.cu ${CMAKE_CUDA_COMPILER} -ptx -arch=sm_90)
set(clang ${ISOMEM_CLANG_CUDA} -S --cuda-device-only --cuda-gpu-arch=sm_90)
add_ptx(clang-sm_90 ${probes} ${clang} -DISOMEM_NO_NETWORK)
add_ptx(clang-network-sm_90 ${probes} ${clang})
set(library ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libnvshmem_device_sm_90.bc)
add_ptx(bitcode-sm_90 ${probes} ${clang} -DNVSHMEM_HOSTLIB_ONLY -Xclang -mlink-builtin-bitcode -Xclang ${library})
add_custom_command(OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/bitcode-sm_90.ptx APPEND DEPENDS bitcode ${library})
add_timed_test(ptx ptx-tests)

# A user's program, built from an installed prefix.
set(consumer ${PROJECT_BINARY_DIR}/consumer)
add_timed_test(install-and-link ${CMAKE_CURRENT_SOURCE_DIR}/install/build.sh ${PROJECT_BINARY_DIR} ${consumer})
add_timed_test(installed-programs ${CMAKE_CURRENT_SOURCE_DIR}/install/run.sh ${consumer} --cpu)
set_tests_properties(install-and-link PROPERTIES FIXTURES_SETUP consumer)
set_tests_properties(installed-programs PROPERTIES FIXTURES_REQUIRED consumer)
add_timed_test(configure-as-subproject ${CMAKE_COMMAND} --fresh -S ${CMAKE_CURRENT_SOURCE_DIR}/install/fetched -B fetched
  -DISOMEM_URL=unused -DISOMEM_COMMIT=unused -DFETCHCONTENT_SOURCE_DIR_ISOMEM=${PROJECT_SOURCE_DIR})

if(ISOMEM_BUILD_PROGRAMS)
  add_timed_test(perftest-checks-pass isomem-run -n 2 --cpu $<TARGET_FILE:perftest> --scope host --type uint64
    --bytes 8,1000 --iterations 20 put get_nbi iput p g put_signal fetch_add put_signal_round_trip barrier_all)
  add_timed_test(perftest-collectives isomem-run -n 3 --cpu $<TARGET_FILE:perftest> --scope host --split
    --bytes 4,1000 --iterations 5 allreduce reducescatter fcollect alltoall broadcast scatter gather barrier)
  add_timed_test(gpu ${PROJECT_SOURCE_DIR}/scripts/gpu-check ${PROJECT_BINARY_DIR} tests)
  set_tests_properties(gpu PROPERTIES TIMEOUT 1200 RUN_SERIAL ON FIXTURES_REQUIRED "consumer;modules")
endif()

