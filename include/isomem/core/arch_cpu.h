// The CPU twin of arch_gpu.h. Include arch.h, not this file.
#pragma once

#include <sched.h>
#include <time.h>
#include <unistd.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace isomem::core::arch {

#ifdef __aarch64__
using NativeHalf = __fp16;  // There, g++ has _Float16 only from release 13.
#else
using NativeHalf = _Float16;
#endif

// ThreadSanitizer does not model fences, so they all meet at one token. That
// orders more than the hardware would, but an access that no fence follows is still a race.
#ifdef __SANITIZE_THREAD__
inline char sanitizer_token;
inline void note_release() { __tsan_release(&sanitizer_token); }
inline void note_acquire() { __tsan_acquire(&sanitizer_token); }
#else
inline void note_release() {}
inline void note_acquire() {}
#endif

template <class W>
W load(const void* from) {
  W value;
  __builtin_memcpy(&value, __builtin_assume_aligned(from, sizeof(W)), sizeof(W));
  return value;
}

template <class W>
void store(void* to, W value) {
  __builtin_memcpy(__builtin_assume_aligned(to, sizeof(W)), &value, sizeof(W));
}

template <class W>
W load_relaxed(const void* from) {
  // As in PTX, a vector access is so many scalar ones.
  if constexpr (sizeof(W) == 16) {
    W vector;
    for (int i = 0; i < 4; ++i) {
      vector.word[i] = load_relaxed<uint32_t>(static_cast<const uint32_t*>(from) + i);
    }
    return vector;
  } else {
    return __atomic_load_n(static_cast<const W*>(from), __ATOMIC_RELAXED);
  }
}

template <class W>
W poll(const void* from) {
  return load_relaxed<W>(from);
}

template <class W>
void store_relaxed(void* to, W value) {
  __atomic_store_n(static_cast<W*>(to), value, __ATOMIC_RELAXED);
}

template <int order>
void fence() {
  if (order != __ATOMIC_ACQUIRE) note_release();
  __atomic_thread_fence(order);
  if (order != __ATOMIC_RELEASE) note_acquire();
}
inline void acquire_polled() { fence<__ATOMIC_ACQUIRE>(); }
inline void fence_release() { fence<__ATOMIC_RELEASE>(); }
inline void fence_acq_rel() { fence<__ATOMIC_ACQ_REL>(); }
inline void fence_seq_cst() { fence<__ATOMIC_SEQ_CST>(); }

template <class W>
void store_release(void* to, W value) {
  fence_release();
  store_relaxed(to, value);
}

inline void store_pair(void* to, uint64_t first, uint64_t second) {
  store_relaxed(to, first);
  store_relaxed(static_cast<uint64_t*>(to) + 1, second);
}

inline void add_release(void* at, uint64_t value) {
  fence_release();
  __atomic_fetch_add(static_cast<uint64_t*>(at), value, __ATOMIC_RELAXED);
}

template <Amo op, class T, bool fetching, class W = Word<sizeof(T)>>
W atomic(void* at, W value, W expected = 0) {
  W* word = static_cast<W*>(at);
  constexpr int order = __ATOMIC_RELAXED;
  if constexpr (op == Amo::bit_and) return __atomic_fetch_and(word, value, order);
  if constexpr (op == Amo::bit_or) return __atomic_fetch_or(word, value, order);
  if constexpr (op == Amo::bit_xor) return __atomic_fetch_xor(word, value, order);
  if constexpr (op == Amo::swap) return __atomic_exchange_n(word, value, order);
  if constexpr (op == Amo::compare_swap) {
    __atomic_compare_exchange_n(word, &expected, value, false, order, order);
    return expected;
  } else if constexpr (is_same<T, Half>) {
    return atomic<op, NativeHalf, fetching>(at, value);
  } else if constexpr (is_same<T, NativeHalf> || is_same<T, float> || is_same<T, double>) {
    const auto plus_value = [&](W bits) {
      return bit_cast<W, T>(bit_cast<T>(bits) + bit_cast<T>(value));
    };
    W old = load_relaxed<W>(word);
    while (!__atomic_compare_exchange_n(word, &old, plus_value(old), true, order, order)) {
    }
    return old;
  } else {
    return __atomic_fetch_add(word, value, order);
  }
}

inline float widen(Half value) { return bit_cast<NativeHalf>(value); }

template <class T>
T narrow(decltype(widen(T{})) value) {
  if constexpr (is_same<T, Half>) {
    return bit_cast<Half>(static_cast<NativeHalf>(value));
  } else if constexpr (is_same<T, Bfloat16>) {
    return round_to_bfloat16(value);
  } else {
    return value;
  }
}

inline int bits_for(uint32_t count) { return count <= 1 ? 0 : 32 - __builtin_clz(count - 1); }

inline uint32_t funnel_shift(uint32_t low, uint32_t high, uint32_t shift) {
  return static_cast<uint32_t>(((uint64_t{high} << 32) | low) >> shift % 32);
}

template <class... T>
void pin(T&... /*values*/) {}

inline ptrdiff_t strides(int count, ptrdiff_t stride) { return count * stride; }

inline bool all_lanes(bool holds) { return holds; }

inline uint64_t take_turn(uint64_t* counter) {
  return atomic<Amo::add, uint64_t, true>(counter, uint64_t{1});
}

struct Lanes {
  uint32_t rank = 0;
  uint32_t size = 1;

  Lanes(uint32_t /*key*/, uint32_t /*most*/) {}
  static void sync() {}
  static uint32_t from_first(uint32_t value) { return value; }
};

inline void fence_for_nic() {
#ifdef __aarch64__
  asm volatile("dsb sy" ::: "memory");  // The usual barrier stops short of devices.
#endif
  fence_seq_cst();
}

inline void store_register(void* to, uint64_t value) { store_relaxed(to, value); }

inline uint32_t reverse_bytes(uint32_t value) { return __builtin_bswap32(value); }

inline uint32_t requester() {
  static uint64_t threads = 0;
  static thread_local const uint32_t number = take_turn(&threads);
  return number;
}

/// Host threads are numbered from here on, and blocks from 0.
inline constexpr uint32_t first_host_waiter = 1U << 31;
inline uint32_t waiter() { return first_host_waiter | requester(); }

inline bool is_global(const void* /*address*/) { return true; }

/// For a wait that is aborted, while another thread ends the process.
[[noreturn]] inline void exit_thread() {
  while (true) pause();
}

inline uint32_t ticks() {
  static thread_local uint32_t calls = 0;
  return ++calls;
}

inline uint64_t nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

inline void nap(uint32_t /*nanoseconds*/) {}

inline constexpr uint32_t polls_per_report = 256;

/// PEs may outnumber cores, so a wait that lasts gives its core away.
inline void relax(uint32_t polls) {
  if (polls > 20000) {
    const timespec nap{0, 20000};
    nanosleep(&nap, nullptr);
  } else if (polls > 200) {
    sched_yield();
  }
}

}  // namespace isomem::core::arch

#include "isomem/core/arch_cpu_multicast.h"
