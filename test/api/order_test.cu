// Litmus tests. Readers use plain loads of lines that they have read before, so a missing acquire
// shows as a stale line in the L1 cache.
#include <unistd.h>

#include "api/support.h"

namespace {

constexpr int words = 1024;

enum Await {
  signal_wait,
  signal_fetch,
  wait_one,
  wait_all,
  wait_any,
  wait_some,
  test,
  test_all,
  test_any,
  test_some,
  awaits
};
enum Publish { signal_set, signal_add, fence_then_p, quiet_then_atomic, publishes };

__device__ bool arrived(int how, uint64_t* flag, uint64_t round) {
  constexpr int ge = NVSHMEM_CMP_GE;
  size_t index = 0;
  switch (how) {
    case signal_wait:
      return nvshmem_signal_wait_until(flag, ge, round) >= round;
    case signal_fetch:
      return nvshmem_signal_fetch(flag) >= round;
    case wait_one:
      nvshmem_uint64_wait_until(flag, ge, round);
      return true;
    case wait_all:
      nvshmem_uint64_wait_until_all(flag, 1, nullptr, ge, round);
      return true;
    case wait_any:
      return nvshmem_uint64_wait_until_any(flag, 1, nullptr, ge, round) == 0;
    case wait_some:
      return nvshmem_uint64_wait_until_some(flag, 1, &index, nullptr, ge, round) == 1;
    case test:
      return nvshmem_uint64_test(flag, ge, round) != 0;
    case test_all:
      return nvshmem_uint64_test_all(flag, 1, nullptr, ge, round) != 0;
    case test_any:
      return nvshmem_uint64_test_any(flag, 1, nullptr, ge, round) == 0;
    default:
      return nvshmem_uint64_test_some(flag, 1, &index, nullptr, ge, round) == 1;
  }
}

/// PEs pair off and take turns. Each reads its inbox once more after it has sent, since sending
/// may empty the cache.
__global__ void pass_messages(int* inbox, uint64_t* flag, int await, int publish, int rounds,
                              int* stale) {
  __shared__ int outbox[words];
  const int peer = nvshmem_my_pe() ^ 1;
  if (peer >= nvshmem_n_pes()) return;
  int misses = 0;
  for (int turn = 0; turn < 2 * rounds; ++turn) {
    const int round = 1 + turn / 2;
    if (turn % 2 == peer % 2) {
      for (unsigned i = threadIdx.x; i < words; i += blockDim.x) misses += inbox[i] < 0 ? 1 : 0;
      __syncthreads();
      while (threadIdx.x == 0 && !arrived(await, flag, round)) {
      }
      __syncthreads();
      for (unsigned i = threadIdx.x; i < words; i += blockDim.x)
        misses += inbox[i] != round ? 1 : 0;
      continue;
    }
    for (unsigned i = threadIdx.x; i < words; i += blockDim.x) outbox[words - 1 - i] = round;
    if (publish == signal_set) {
      nvshmemx_int_put_signal_block(inbox, outbox, words, flag, round, NVSHMEM_SIGNAL_SET, peer);
    } else if (publish == signal_add) {
      nvshmemx_int_put_signal_nbi_block(inbox, outbox, words, flag, 1, NVSHMEM_SIGNAL_ADD, peer);
    } else {
      nvshmemx_int_put_block(inbox, outbox, words, peer);
      if (threadIdx.x != 0) continue;
      publish == fence_then_p ? nvshmem_fence() : nvshmem_quiet();
      publish == fence_then_p ? nvshmem_uint64_p(flag, round, peer)
                              : nvshmem_uint64_atomic_inc(flag, peer);
    }
  }
  if (misses != 0) *stale = 1;
}

/// Store buffering: each of a pair writes, completes the write and reads the other's.
__global__ void write_then_read(int* written, int* seen, int rounds) {
  const int me = nvshmem_my_pe();
  for (int round = 0; round < rounds; ++round) {
    nvshmem_sync_all();
    if ((me ^ 1) >= nvshmem_n_pes()) continue;
    nvshmem_int_p(written + round, 1, me ^ 1);
    nvshmem_quiet();
    seen[round] = nvshmem_int_g(written + round, me);
  }
}

/// Each PE in turn dawdles. A barrier that let another leave early would show it an old number.
struct SkewedBarriers : Body {
  uint64_t* slots;
  uint64_t* seen;
  int rounds;
  int me;
  int n_pes;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
    for (int round = 1; round <= rounds; ++round) {
#ifdef __CUDA_ARCH__
      if (round % (4 * n_pes) == me) __nanosleep(2000);
#else
      if (round % (64 * n_pes) == me) usleep(100);
#endif
      if (at.leads()) untyped::p(at.single(), slots + round % 2, round, (me + 1) % n_pes);
      untyped::barrier_all(at);
#ifdef __CUDA_ARCH__
      if (slots[round % 2] == static_cast<uint64_t>(round) && threadIdx.x == blockDim.x - 1)
        seen[round - 1] = round;
#else
      untyped::get(at, seen + round - 1, slots + round % 2, sizeof(uint64_t), me);
#endif
      if (round % 16 == 0) untyped::sync_all(at);
    }
  }
};

void check_barriers(Scope scope, int rounds) {
  CAPTURE(name_of(scope));
  const Symmetric<uint64_t> slots(2);
  const Symmetric<uint64_t> seen(rounds);
  run(scope, SkewedBarriers{{}, slots, seen, rounds, me(), n_pes()});
  const auto found = seen.read();
  int round = 0;
  while (round < rounds && found[round] == round + 1U) ++round;
  CHECK(round == rounds);
}

__global__ void last_block_calls_barrier(int* inbox, unsigned* finished, int* complete) {
  __shared__ bool last;
  if (blockIdx.x == nvshmem_my_pe() % gridDim.x) __nanosleep(100000);
  if (threadIdx.x == 0) {
    nvshmem_int_p(inbox + blockIdx.x, 1, (nvshmem_my_pe() + 1) % nvshmem_n_pes());
    __threadfence();
    last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (!last) return;
  nvshmemx_barrier_all_block();
  const int arrivals = __syncthreads_count(threadIdx.x < gridDim.x && inbox[threadIdx.x] == 1);
  if (threadIdx.x == 0) *complete += arrivals == static_cast<int>(gridDim.x) ? 1 : 0;
}

}  // namespace

TEST_CASE("a changing payload is never stale, however it is published and awaited", "[gpu]") {
  // NVIDIA's signal waits do not order later reads.
  const int await = GENERATE(range<int>(is_isomem ? signal_wait : wait_one, awaits));
  const int publish = GENERATE(range<int>(0, publishes));
  CAPTURE(await, publish);
  const Symmetric<int> inbox(words);
  const Symmetric<uint64_t> flag(1);
  const Symmetric<int> stale(1);
  pass_messages<<<1, 128>>>(inbox, flag, await, publish, rounds_of(2000), stale);
  settle();
  CHECK(stale.read()[0] == 0);
}

TEST_CASE("after quiet, two PEs cannot both miss the other's write", "[gpu]") {
  const int rounds = rounds_of(20000);
  const Symmetric<int> written(rounds);
  const Symmetric<int> seen(std::vector<int>(rounds, 1));
  write_then_read<<<1, 1>>>(written, seen, rounds);
  settle();
  const auto mine = seen.read();
  std::vector<int> theirs(rounds);
  nvshmem_int_get(theirs.data(), seen, rounds, std::min(me() ^ 1, n_pes() - 1));
  int both_missed = 0;
  for (int i = 0; i < rounds; ++i) both_missed += mine[i] + theirs[i] == 0 ? 1 : 0;
  CHECK(both_missed == 0);
}

TEST_CASE("barriers between skewed PEs neither hang nor end early") {
  for (const Scope scope : scopes())
    check_barriers(scope, in_kernel(scope) ? rounds_of(100000) : 2000);
}

TEST_CASE("nor do 100,000 on a stream", "[.marathon][slow]") {
  check_barriers(Scope::stream, 100000);
}

TEST_CASE("the last block to finish calls the barrier, a different one on each PE", "[gpu]") {
  const Symmetric<unsigned> finished(1);
  const Symmetric<int> complete(1);
  const Symmetric<int> inboxes(20 * 8);
  for (int i = 0; i < 20; ++i)
    last_block_calls_barrier<<<8, 64>>>(inboxes + 8 * i, finished, complete);
  settle();
  CHECK(complete.read()[0] == 20);
}
