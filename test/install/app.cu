// A user's program, in several units, which loads the shared libraries named on its command line
// after init. Every unit must see the same PE and heap.
#include <dlfcn.h>
#include <nvshmem.h>
#include <nvshmemx.h>

extern "C" int pes_seen_from_c(void);
extern "C" void send_from_linked_unit(int* inbox);

// Bindings take the addresses of calls.
static const auto barrier = &nvshmem_barrier_all;

int main(int argc, char** argv) {
  nvshmem_init();
  const int previous = (nvshmem_my_pe() + pes_seen_from_c() - 1) % nvshmem_n_pes();
  int* const inboxes = static_cast<int*>(nvshmem_calloc(argc, sizeof(int)));
  send_from_linked_unit(inboxes);
  for (int i = 1; i < argc; ++i) {
    void* const library = dlopen(argv[i], RTLD_NOW);
    if (library == nullptr) return puts(dlerror()), 1;
    reinterpret_cast<void (*)(int*)>(dlsym(library, "send_from_plugin"))(inboxes + i);
    dlclose(library);
  }
  barrier();
  int wrong = 0;
  for (int i = 0; i < argc; ++i)
    wrong += nvshmem_int_g(inboxes + i, nvshmem_my_pe()) != 100 + previous ? 1 : 0;
  nvshmem_finalize();
  return wrong;
}
