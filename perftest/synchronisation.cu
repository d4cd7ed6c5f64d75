// Round trips between PEs 0 and 1, barriers, and the host's other collective calls.
#include "measure.h"

namespace perftest {
namespace {

enum class Ping { p, signal, put_signal };

template <Ping ping>
struct RoundTrip : Operation {
  static constexpr bool waits_on_one_word = true;
  static constexpr bool has(Scope scope) {
    if (scope == Scope::host) return is_isomem;
    return ping == Ping::put_signal || (scope != Scope::warp && scope != Scope::block);
  }
  static bool takes_part(int pe) { return pe < 2 && nvshmem_n_pes() > 1; }

  template <class Where>
  ANYWHERE static void step(Where at, const Buffers& b, int i) {
    if (b.me == 1) await(at, b, i);
    const int peer = 1 - b.me;
    if constexpr (ping == Ping::p) untyped::p(at, b.signal, i, peer);
    if constexpr (ping == Ping::signal)
      untyped::signal_op(at, b.signal, 1, NVSHMEM_SIGNAL_ADD, peer);
    if constexpr (ping == Ping::put_signal) {
      untyped::put_signal(at, b.dest, b.source, b.bytes, b.signal, i, NVSHMEM_SIGNAL_SET, peer);
    }
    if (b.me == 0) await(at, b, i);
  }

  /// The other threads wait for the leader at the start of the next put.
  template <class Where>
  ANYWHERE static void await(Where at, const Buffers& b, int i) {
    if constexpr (ping == Ping::p) {
      untyped::wait_until(at, b.signal, NVSHMEM_CMP_EQ, i);
    } else if (at.leads()) {
      untyped::signal_wait_until(at, b.signal, NVSHMEM_CMP_EQ, i);
    }
  }

  static bool check(const Buffers& b, int iterations) {
    if (b.me > 1) return true;
    uint64_t signal = 0;
    copy_bytes(&signal, b.signal, sizeof(signal));
    const auto found = fetch(b.dest, b.bytes);
    for (size_t i = 0; ping == Ping::put_signal && i < b.bytes; ++i) {
      if (found[i] != pattern(1 - b.me, i)) return false;
    }
    return signal == static_cast<uint64_t>(iterations);
  }
};

enum class Meeting { barrier_all, sync_all, team_barrier };

template <Meeting meeting>
struct Barrier : Operation {
  /// Only this first barrier carries data, so that the rest are timed alone.
  template <class Where>
  ANYWHERE static void begin(Where at, const Buffers& b) {
    char* const landing = reinterpret_cast<char*>(b.signal);
    untyped::put(at, landing, b.source, 1, b.me + 1 == b.n_pes ? 0 : b.me + 1);
    untyped::barrier(at, b.team);
    untyped::get(at, b.dest, landing, 1, b.me);
  }

  template <class Where>
  ANYWHERE static void step(Where at, [[maybe_unused]] const Buffers& b, int /*i*/) {
    if constexpr (meeting == Meeting::barrier_all) untyped::barrier_all(at);
    if constexpr (meeting == Meeting::sync_all) untyped::sync_all(at);
    if constexpr (meeting == Meeting::team_barrier) untyped::barrier(at, b.team);
  }

  static bool check(const Buffers& b, int /*iterations*/) {
    return fetch(b.dest, 1)[0] == pattern((b.me + b.n_pes - 1) % b.n_pes, 0);
  }
};

struct MallocAndFree : Operation {
  static constexpr bool has(Scope scope) { return scope == Scope::host; }
  static inline bool failed = false;

  template <class Where>
  ANYWHERE static void step(Where /*at*/, [[maybe_unused]] const Buffers& b, int /*i*/) {
#ifndef __CUDA_ARCH__
    void* const memory = nvshmem_malloc(b.bytes);
    failed |= memory == nullptr;
    nvshmem_free(memory);
#endif
  }
  static bool check(const Buffers& /*buffers*/, int /*iterations*/) { return !failed; }
};

struct SplitAndDestroy : MallocAndFree {
  template <class Where>
  ANYWHERE static void step(Where /*at*/, [[maybe_unused]] const Buffers& b, int /*i*/) {
#ifndef __CUDA_ARCH__
    nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
    nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, b.n_pes, nullptr, 0, &team);
    failed |= nvshmem_team_n_pes(team) != b.n_pes;
    nvshmem_team_destroy(team);
#endif
  }
};

}  // namespace

void add_synchronisation() {
  add<SplitAndDestroy>("split_destroy");
  add<RoundTrip<Ping::p>>("p_round_trip");
  add<RoundTrip<Ping::signal>>("signal_round_trip");
  add<RoundTrip<Ping::put_signal>>("put_signal_round_trip");
  add<Barrier<Meeting::barrier_all>>("barrier_all");
  add<Barrier<Meeting::sync_all>>("sync_all");
  add<Barrier<Meeting::team_barrier>>("barrier");
  add<MallocAndFree>("malloc_free");
}

}  // namespace perftest
