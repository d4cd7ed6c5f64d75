// Buffers through which a kernel passes a local side that the proxy must not touch.
//
// Shared and stack memory are out of its reach. Memory from `cudaMalloc` belongs to the program's
// CUDA context, which a first launch or a `cudaFree` holds up until the waiting kernel has ended.
#pragma once

#include "isomem/core/copy.h"
#include "isomem/core/queue.h"

namespace isomem::core {

struct alignas(128) Relay {
  static constexpr uint32_t count = 15;
  static constexpr uint32_t capacity = 128 << 10;

  char memory[capacity + 16];
  uint32_t is_taken;

  template <class Group>
  ISOMEM_FN static bool is_needed(const Group& group, const State& state, const char* local) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(local) - reinterpret_cast<uintptr_t>(state.base);
    if (offset < static_cast<uintptr_t>(state.stride) || state.queues.relays == nullptr)
      return false;
    // The members vote, since the host may register a buffer while they look.
    return group.all(!arch::is_global(local) ||
                     arch::load_relaxed<uint32_t>(&state.queues.cursors->proxy_takes_buffers) == 0);
  }

  /// A group's members all come to the same one.
  ISOMEM_FN static Relay& serving(const State& state, const char* remote, int pe) {
    return state.queues
        .relays[uint64_t{(detail::low_bits(remote) + pe) * 2654435769U} * count >> 32];
  }

  ISOMEM_FN void take(const State& state) {
    queue::wait_for_network(state, [&] {
      return arch::load_relaxed<uint32_t>(&is_taken) == 0 &&
             arch::atomic<Amo::swap, uint32_t, true>(&is_taken, uint32_t{1}) == 0;
    });
    arch::fence_acq_rel();  // Pairs with the last holder's release.
  }
  ISOMEM_FN void release() { arch::store_release(&is_taken, uint32_t{0}); }

  /// It is aligned as `local` is, so copies between them need not be `core::copy`, which is large.
  ISOMEM_FN char* in_place_of(const char* local) { return memory + detail::low_bits(local) % 16; }

  template <class Group>
  ISOMEM_FN static void copy(const Group& group, char* to, const char* from, uint32_t bytes) {
    const uint32_t head = (0 - detail::low_bits(to)) % 16;
    const uint32_t body = bytes < head ? 0 : (bytes - head) & ~15U;
    ISOMEM_NO_UNROLL
    for (uint32_t i = group.rank(); i < bytes - body; i += group.size()) {
      const uint32_t at = i < head ? i : i + body;
      arch::store(to + at, arch::load<uint8_t>(from + at));
    }
    const uint32_t first = head + 16 * group.rank();
    constexpr uint32_t batch = 3;  // One more would cost every kernel registers.
    detail::copy_words<Vector, batch>(to, from, first, group.size(), head + body);
    group.sync();
  }
};

}  // namespace isomem::core
