// What only a network could get wrong. These hold between mapped PEs too.
#include <unistd.h>

#include <numeric>

#include "api/support.h"

#ifdef ISOMEM_VERSION

namespace {

/// More than a ring takes before its indices wrap.
constexpr int flood_words = 140000;

__global__ void flood_by_words(int* inbox, int value) {
  for (int i = static_cast<int>(threadIdx.x); i < flood_words; i += static_cast<int>(blockDim.x))
    nvshmem_int_p(inbox + i, value + i, 0);
}

constexpr size_t flood_bytes = 32 << 20;
constexpr int flood_puts = 16;

/// Block 1 asks whether the flood that block 0 has posted is over.
__global__ void flood_and_ping(char* data, uint64_t* over, int* posted, int pe) {
  if (blockIdx.x == 0) {
    for (int i = 0; i < flood_puts; ++i)
      nvshmem_putmem_signal_nbi(data, data + flood_bytes, flood_bytes, over, 1, NVSHMEM_SIGNAL_ADD,
                                pe);
    atomicExch(posted, 1);
  } else {
    while (atomicAdd(posted, 0) == 0) {
    }
    over[1] = nvshmem_uint64_g(over, pe);
  }
}

__global__ void keep_getting(uint8_t* dest, const uint8_t* source, size_t bytes, int pe) {
  for (int i = 0; i < 200; ++i) nvshmemx_getmem_block(dest, source, bytes, pe);
}

__global__ void never_loaded() {}

}  // namespace

// Each of these holds up the whole context until the running kernel has ended.
TEST_CASE("a kernel's gets go on while CUDA loads another, and frees memory", "[gpu]") {
  constexpr size_t bytes = 100000;
  const Symmetric<uint8_t> source(bytes);
  const Symmetric<uint8_t> dest(bytes);
  copy_bytes(source, pattern(me(), bytes).data(), bytes);
  void* spare = nullptr;
  REQUIRE(cudaMalloc(&spare, 32 << 20) == cudaSuccess);
  settle();
  keep_getting<<<1, 256>>>(dest, source, bytes, next_pe());
  never_loaded<<<1, 1>>>();
  CHECK(cudaFree(spare) == cudaSuccess);
  settle();
  CHECK(first_difference(dest.read(), pattern(next_pe(), bytes)) == bytes);
}

TEST_CASE("so does a stream's alltoall from cudaMalloc memory", "[gpu]") {
  constexpr size_t each = 1000003;
  const Symmetric<uint8_t> dest(each * n_pes());
  uint8_t* source = nullptr;
  void* spare = nullptr;
  require(cudaMalloc(&source, each * n_pes()));
  require(cudaMalloc(&spare, 32 << 20));
  copy_bytes(source, pattern(me(), each * n_pes()).data(), each * n_pes());
  settle();
  for (int i = 0; i < 10; ++i)
    CHECK(nvshmemx_alltoallmem_on_stream(NVSHMEM_TEAM_WORLD, dest, source, each, test_stream()) ==
          0);
  CHECK(cudaFree(spare) == cudaSuccess);
  settle();
  std::vector<uint8_t> wanted;
  for (int pe = 0; pe < n_pes(); ++pe) {
    const auto all = pattern(pe, each * n_pes());
    wanted.insert(wanted.end(), &all[each * me()], &all[each * me()] + each);
  }
  CHECK(first_difference(dest.read(), wanted) == wanted.size());
  require(cudaFree(source));
}

TEST_CASE("a stream's calls on one word take effect in order") {
  const Symmetric<uint64_t> word(1);
  for (uint64_t round = 1; round <= 20; ++round) {
    nvshmemx_signal_op_on_stream(word, 1000, NVSHMEM_SIGNAL_ADD, next_pe(), test_stream());
    nvshmemx_signal_op_on_stream(word, round, NVSHMEM_SIGNAL_SET, next_pe(), test_stream());
    CHECK(nvshmemx_uint64_g_on_stream(word, next_pe(), test_stream()) == round);
  }
}

TEST_CASE("a PE that is late for a large collective still gets answers", "[late]") {
  constexpr size_t part = 768 << 10;
  const Symmetric<char> parts(2 * part * n_pes());
  const Symmetric<int> word(1);
  nvshmem_int_p(word, 7, me());
  nvshmem_barrier_all();
  int sum = 0;
  if (me() == 0) {
    usleep(200000);  // The others' parts fill its buffers meanwhile.
    for (int i = 0; i < 40; ++i) sum += nvshmem_int_g(word, n_pes() - 1);
  }
  nvshmemx_alltoallmem_on_stream(NVSHMEM_TEAM_WORLD, parts, parts + part * n_pes(), part, nullptr);
  if (on_gpu()) cudaDeviceSynchronize();
  CHECK(sum == (me() == 0 ? 40 * 7 : 0));
}

TEST_CASE("when everyone floods one PE, nothing is lost", "[flood]") {
  const Symmetric<int> inbox(size_t{flood_words} * n_pes());
  int* const mine = inbox + me() * flood_words;
  if (on_gpu()) {
    flood_by_words<<<1, 1024>>>(mine, me() * flood_words);
  } else {
    for (int i = 0; i < flood_words; ++i) nvshmem_int_p(mine + i, me() * flood_words + i, 0);
  }
  settle();
  std::vector<int> expected(size_t{flood_words} * n_pes());
  if (me() == 0) std::iota(expected.begin(), expected.end(), 0);
  CHECK(first_difference(inbox.read(), expected) == expected.size());
}

TEST_CASE("a ping is not queued behind a flood") {
  const Symmetric<char> data(2 * flood_bytes);
  const Symmetric<uint64_t> over(2);
  const Symmetric<int> posted(1);
  const int pe = n_pes() - 1;
  const bool floods = me() == 0 && nvshmem_ptr(data, pe) == nullptr;
  if (floods && on_gpu()) {
    flood_and_ping<<<2, 1>>>(data, over, posted, pe);
  } else if (floods) {
    for (int i = 0; i < flood_puts; ++i)
      nvshmem_putmem_signal_nbi(data, data + flood_bytes, flood_bytes, over, 1, NVSHMEM_SIGNAL_ADD,
                                pe);
    over[1] = nvshmem_uint64_g(over, pe);
  }
  settle();
  if (!floods) return;
  CHECK(over.read()[1] < flood_puts / 2);
  CHECK(nvshmem_uint64_g(over, pe) == flood_puts);
}

TEST_CASE("a registered buffer serves as the local side, and bad registrations are refused") {
  constexpr size_t bytes = 3 << 20;
  const Symmetric<uint8_t> inbox(bytes);
  std::vector<uint8_t> local = pattern(me(), bytes);
  REQUIRE(nvshmemx_buffer_register(local.data(), bytes) == 0);
  CHECK(nvshmemx_buffer_register(local.data() + bytes - 1, 1) != 0);
  CHECK(nvshmemx_buffer_register(inbox, 1) != 0);
  nvshmem_putmem(inbox, local.data(), bytes, next_pe());
  settle();
  nvshmem_getmem(local.data(), inbox, bytes, previous_pe());
  CHECK(first_difference(local, pattern((previous_pe() + n_pes() - 1) % n_pes(), bytes)) == bytes);
  CHECK(nvshmemx_buffer_unregister(local.data()) == 0);
  CHECK(nvshmemx_buffer_register(local.data(), 8) == 0);
  nvshmemx_buffer_unregister_all();
  CHECK(nvshmemx_buffer_unregister(local.data()) != 0);
}

#endif
