# libFuzzer needs clang, whatever builds the rest. CTest runs each target briefly.
function(add_fuzzer name)
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fuzz-${name})
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/bootstrap/ OUTPUT_VARIABLE sources)
  list(APPEND sources ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp)
  add_custom_command(OUTPUT ${program} DEPENDS ${sources} isomem_base
    COMMAND ${ISOMEM_CLANG} -std=c++20 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
            -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src ${sources} -lfmt -o ${program})
  add_custom_target(fuzzer-${name} ALL DEPENDS ${program})
  add_timed_test(fuzz-${name} setarch -R ${program} -seed=1 -runs=20000 -dict=${CMAKE_CURRENT_SOURCE_DIR}/${name}.dict)
endfunction()

add_fuzzer(pmi2 socket.cpp door.cpp rendezvous.cpp launchers/channel.cpp launchers/mpi.cpp launchers/pmi2.cpp)
add_fuzzer(rendezvous socket.cpp door.cpp rendezvous.cpp tree.cpp gather.cpp)
