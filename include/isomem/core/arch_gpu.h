// Isomem's inline PTX, but for that of arch_bulk.h. Include arch.h, not this file.
#pragma once

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "Isomem needs sm_70 or later: lanes of one warp wait for each other. Pass -arch=sm_70 or up."
#endif

namespace isomem::core::arch {

// Addresses are generic, since the local side of a transfer may be shared or stack memory.
#define ISOMEM_DEFINE_LOAD(name, opcode)                                                          \
  template <class W>                                                                              \
  ISOMEM_FN W name(const void* from) {                                                            \
    if constexpr (sizeof(W) == 16) {                                                              \
      W v;                                                                                        \
      asm volatile(opcode ".v4.b32 {%0, %1, %2, %3}, [%4];"                                       \
                   : "=r"(v.word[0]), "=r"(v.word[1]), "=r"(v.word[2]), "=r"(v.word[3])           \
                   : "l"(from)                                                                    \
                   : "memory");                                                                   \
      return v;                                                                                   \
    } else if constexpr (sizeof(W) == 8) {                                                        \
      uint64_t v;                                                                                 \
      asm volatile(opcode ".b64 %0, [%1];" : "=l"(v) : "l"(from) : "memory");                     \
      return v;                                                                                   \
    } else {                                                                                      \
      uint32_t v;                                                                                 \
      asm volatile(opcode ".u%2 %0, [%1];" : "=r"(v) : "l"(from), "n"(8 * sizeof(W)) : "memory"); \
      return static_cast<W>(v);                                                                   \
    }                                                                                             \
  }

#define ISOMEM_DEFINE_STORE(name, opcode)                                                  \
  template <class W>                                                                       \
  ISOMEM_FN void name(void* to, W v) {                                                     \
    if constexpr (sizeof(W) == 16) {                                                       \
      asm volatile(opcode ".v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(v.word[0]),     \
                   "r"(v.word[1]), "r"(v.word[2]), "r"(v.word[3])                          \
                   : "memory");                                                            \
    } else if constexpr (sizeof(W) == 8) {                                                 \
      asm volatile(opcode ".b64 [%0], %1;" ::"l"(to), "l"(v) : "memory");                  \
    } else {                                                                               \
      asm volatile(opcode ".u%2 [%0], %1;" ::"l"(to), "r"(uint32_t{v}), "n"(8 * sizeof(W)) \
                   : "memory");                                                            \
    }                                                                                      \
  }

ISOMEM_DEFINE_LOAD(load, "ld")
ISOMEM_DEFINE_LOAD(load_relaxed, "ld.relaxed.sys")

ISOMEM_DEFINE_STORE(store, "st")
ISOMEM_DEFINE_STORE(store_relaxed, "st.relaxed.sys")
ISOMEM_DEFINE_STORE(store_release, "st.release.sys")

// Any number of `poll`s and then one `acquire_polled` acquire what the last poll saw. Where there
// are one-way fences, that spares each poll from invalidating the L1 cache.
#if __CUDA_ARCH__ >= 900 && ISOMEM_PTXAS_VERSION >= 1208
ISOMEM_DEFINE_LOAD(poll, "ld.relaxed.sys")
ISOMEM_FN void acquire_polled() { asm volatile("fence.acquire.sys;" ::: "memory"); }
ISOMEM_FN void fence_release() { asm volatile("fence.release.sys;" ::: "memory"); }
#else
ISOMEM_DEFINE_LOAD(poll, "ld.acquire.sys")
ISOMEM_FN void acquire_polled() {}
ISOMEM_FN void fence_release() { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
#endif
#undef ISOMEM_DEFINE_LOAD
#undef ISOMEM_DEFINE_STORE

ISOMEM_FN void fence_acq_rel() { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
ISOMEM_FN void fence_seq_cst() { asm volatile("fence.sc.sys;" ::: "memory"); }

/// Two relaxed stores to neighbouring words, in one instruction.
ISOMEM_FN void store_pair(void* to, uint64_t first, uint64_t second) {
  asm volatile("st.relaxed.sys.v2.b64 [%0], {%1, %2};" ::"l"(to), "l"(first), "l"(second)
               : "memory");
}

ISOMEM_FN void add_release(void* at, uint64_t value) {
  asm volatile("red.release.sys.global.add.u64 [%0], %1;" ::"l"(at), "l"(value) : "memory");
}

// An `atom` returns the old value. A `red` does not, and so does not wait for it.
#define ISOMEM_ATOM(opcode, reg)                                  \
  asm volatile("atom.relaxed.sys.global." opcode " %0, [%1], %2;" \
               : "=" reg(old)                                     \
               : "l"(at), reg(value)                              \
               : "memory")
#define ISOMEM_ATOM_OR_RED(opcode, reg) \
  if constexpr (fetching)               \
    ISOMEM_ATOM(opcode, reg);           \
  else                                  \
    asm volatile("red.relaxed.sys.global." opcode " [%0], %1;" ::"l"(at), reg(value) : "memory")
#define ISOMEM_INTEGER_ATOM(bits, reg)                                   \
  if constexpr (op == Amo::add) {                                        \
    ISOMEM_ATOM_OR_RED("add.u" bits, reg);                               \
  }                                                                      \
  if constexpr (op == Amo::bit_and) {                                    \
    ISOMEM_ATOM_OR_RED("and.b" bits, reg);                               \
  }                                                                      \
  if constexpr (op == Amo::bit_or) {                                     \
    ISOMEM_ATOM_OR_RED("or.b" bits, reg);                                \
  }                                                                      \
  if constexpr (op == Amo::bit_xor) {                                    \
    ISOMEM_ATOM_OR_RED("xor.b" bits, reg);                               \
  }                                                                      \
  if constexpr (op == Amo::swap) ISOMEM_ATOM("exch.b" bits, reg);        \
  if constexpr (op == Amo::compare_swap)                                 \
  asm volatile("atom.relaxed.sys.global.cas.b" bits " %0, [%1], %2, %3;" \
               : "=" reg(old)                                            \
               : "l"(at), reg(expected), reg(value)                      \
               : "memory")

/// A relaxed read-modify-write of a T, whose bits travel as a word. Returns the old bits if
/// `fetching`.
template <Amo op, class T, bool fetching, class W = Word<sizeof(T)>>
ISOMEM_FN W atomic(void* at, W value, [[maybe_unused]] W expected = 0) {
  W old = 0;
  if constexpr (op == Amo::add && is_same<T, Half>) {
    ISOMEM_ATOM_OR_RED("add.noftz.f16", "h");
  } else if constexpr (op == Amo::add && is_same<T, float>) {
    ISOMEM_ATOM_OR_RED("add.f32", "r");
  } else if constexpr (op == Amo::add && is_same<T, double>) {
    ISOMEM_ATOM_OR_RED("add.f64", "l");
  } else if constexpr (sizeof(T) == 4) {
    ISOMEM_INTEGER_ATOM("32", "r");
  } else {
    ISOMEM_INTEGER_ATOM("64", "l");
  }
  return old;
}
#undef ISOMEM_INTEGER_ATOM
#undef ISOMEM_ATOM_OR_RED
#undef ISOMEM_ATOM

// Multicast addresses, which only these instructions may touch.
#if __CUDA_ARCH__ >= 900 && ISOMEM_PTXAS_VERSION >= 1202
inline constexpr bool has_multimem = true;
#define ISOMEM_MULTIMEM(...) asm volatile(__VA_ARGS__)
#else
inline constexpr bool has_multimem = false;
#define ISOMEM_MULTIMEM(...) static_cast<void>(0)
#endif
#define ISOMEM_LOAD_REDUCE(opcode)                                \
  ISOMEM_MULTIMEM("multimem.ld_reduce.relaxed.sys.global." opcode \
                  " {%0, %1, %2, %3}, [%4];" : "=r"(v.word[0]),   \
                  "=r"(v.word[1]), "=r"(v.word[2]), "=r"(v.word[3]) : "l"(from) : "memory")
#define ISOMEM_SHORT_FLOAT_REDUCE(type)                           \
  if (op == Op::sum) ISOMEM_LOAD_REDUCE("add.acc::f32.v4." type); \
  if (op == Op::min) ISOMEM_LOAD_REDUCE("min.v4." type);          \
  if (op == Op::max) ISOMEM_LOAD_REDUCE("max.v4." type)

template <class T>
ISOMEM_FN Vector multimem_reduce([[maybe_unused]] const void* from, [[maybe_unused]] Op op) {
  Vector v{};
  if constexpr (is_same<T, Half>) {
    ISOMEM_SHORT_FLOAT_REDUCE("f16x2");
  } else if constexpr (is_same<T, Bfloat16>) {
    ISOMEM_SHORT_FLOAT_REDUCE("bf16x2");
  } else {
    ISOMEM_LOAD_REDUCE("add.v4.f32");
  }
  return v;
}

template <class W>
ISOMEM_FN void multimem_store([[maybe_unused]] void* to, [[maybe_unused]] W v) {
  if constexpr (sizeof(W) == 16) {
    ISOMEM_MULTIMEM("multimem.st.relaxed.sys.global.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(to),
                    "r"(v.word[0]), "r"(v.word[1]), "r"(v.word[2]), "r"(v.word[3]) : "memory");
  } else if constexpr (sizeof(W) == 8) {
    ISOMEM_MULTIMEM("multimem.st.relaxed.sys.global.b64 [%0], %1;" ::"l"(to), "l"(v) : "memory");
  } else {
    ISOMEM_MULTIMEM("multimem.st.relaxed.sys.global.b32 [%0], %1;" ::"l"(to), "r"(v) : "memory");
  }
}

/// Orders accesses to one place through its multicast and its ordinary address.
ISOMEM_FN void fence_alias() { ISOMEM_MULTIMEM("fence.proxy.alias;" :: : "memory"); }
#undef ISOMEM_SHORT_FLOAT_REDUCE
#undef ISOMEM_LOAD_REDUCE
#undef ISOMEM_MULTIMEM

ISOMEM_FN float widen(Half value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

template <class T>
ISOMEM_FN T narrow(decltype(widen(T{})) value) {
  T narrowed;
  if constexpr (is_same<T, Half>) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrowed.bits) : "f"(value));
  } else if constexpr (!is_same<T, Bfloat16>) {
    narrowed = value;
  } else {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrowed.bits) : "f"(value));
#else
    narrowed = round_to_bfloat16(value);
#endif
  }
  return narrowed;
}

/// The least b for which `count` is at most 2^b.
ISOMEM_FN int bits_for(uint32_t count) {
  int highest;
  asm("bfind.u32 %0, %1;" : "=r"(highest) : "r"(count - 1));
  return highest + 1;
}

/// A barrier among `threads` threads of whole warps, which tells whether it held for them all.
ISOMEM_FN bool named_barrier(int name, int threads, bool holds) {
  int all;
  asm volatile(
      "{ .reg .pred p; setp.ne.s32 p, %3, 0; bar.red.and.pred p, %1, %2, p; selp.s32 %0, 1, 0, p; }"
      : "=r"(all)
      : "r"(name), "r"(threads), "r"(static_cast<int>(holds))
      : "memory");
  return all != 0;
}

/// Bits `shift` to `shift + 31` of the 64-bit number `high:low`. The shift is taken modulo 32.
ISOMEM_FN uint32_t funnel_shift(uint32_t low, uint32_t high, uint32_t shift) {
  uint32_t bits;
  asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(bits) : "r"(low), "r"(high), "r"(shift));
  return bits;
}

/// `count * stride` in one instruction, since a job's stride is a multiple of 2^32.
ISOMEM_FN ptrdiff_t strides(int count, ptrdiff_t stride) {
  ptrdiff_t product;
  asm("mov.b64 %0, {0, %1};" : "=l"(product) : "r"(count * static_cast<int>(stride >> 32)));
  return product;
}

/// Keeps here whatever is computed from the values. Otherwise the compiler hoists it out of the
/// caller's loops, and holds it in registers that the caller needs.
template <class T, class... Others>
ISOMEM_FN void pin(T& value, Others&... others) {
  if constexpr (sizeof(T) == 8) {
    asm volatile("" : "+l"(value));
  } else {
    asm volatile("" : "+r"(value));
  }
  (pin(others), ...);
}

/// Whether it holds for this lane and those that happen to run in step with it.
ISOMEM_FN bool all_lanes(bool holds) { return __all_sync(__activemask(), holds) != 0; }

/// Draws the next number from a counter. Lanes that come together, for the same one, share an
/// atomic.
ISOMEM_FN uint64_t take_turn(uint64_t* counter) {
  const uint32_t lanes = __activemask();
  uint32_t lower;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lower));
  uint64_t first = 0;
  if ((lanes & lower) == 0)
    first = atomic<Amo::add, uint64_t, true>(counter, static_cast<uint64_t>(__popc(lanes)));
  return __shfl_sync(lanes, first, __ffs(static_cast<int>(lanes)) - 1) + __popc(lanes & lower);
}

/// The lanes that come together with the same `key`, in sets of at most `most`, a power of two.
struct Lanes {
  uint32_t mask;
  uint32_t rank;
  uint32_t size;

  ISOMEM_FN Lanes(uint32_t key, uint32_t most) {
    uint32_t lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    mask = __match_any_sync(__activemask(), key << 5 | (lane & (0 - most)));
    rank = __popc(mask & ~(~0U << lane));
    size = __popc(mask);
  }
  ISOMEM_FN void sync() const { __syncwarp(mask); }
  ISOMEM_FN uint32_t from_first(uint32_t value) const {
    return __shfl_sync(mask, value, __ffs(static_cast<int>(mask)) - 1);
  }
};

/// A release to other threads of this GPU and to a NIC, of what lies in this GPU's memory. A NIC
/// reads that where all the SMs do, so the GPU's scope is enough.
ISOMEM_FN void fence_for_nic() {
#if __CUDA_ARCH__ >= 900 && ISOMEM_PTXAS_VERSION >= 1208
  asm volatile("fence.release.gpu;" ::: "memory");
#else
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
#endif
}

/// To a device's register: exactly once, and merged with no other.
ISOMEM_FN void store_register(void* to, uint64_t value) {
#if ISOMEM_PTXAS_VERSION >= 1202
  asm volatile("st.mmio.relaxed.sys.global.b64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
#else
  asm volatile("st.volatile.global.b64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
#endif
}

ISOMEM_FN uint32_t reverse_bytes(uint32_t value) { return __byte_perm(value, 0, 0x0123); }

/// The same for all threads of a block.
ISOMEM_FN uint32_t requester() { return blockIdx.x + blockIdx.y + blockIdx.z; }

/// `blockIdx.x`. It is read here, and not kept in a register of the caller's.
ISOMEM_FN uint32_t waiter() {
  uint32_t block;
  asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(block));
  return block;
}

/// False for what only this thread or block can address.
ISOMEM_FN bool is_global(const void* address) { return __isGlobal(address) != 0; }

/// A number that differs from call to call.
ISOMEM_FN uint32_t ticks() {
  uint32_t now;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
  return now;
}

/// For kernels that are launched before their predecessor in the stream has ended: waits for that.
ISOMEM_FN void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Lets such a successor be launched.
ISOMEM_FN void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

inline constexpr uint32_t polls_per_report = 4096;  ///< The mailbox is across PCIe.

/// A poll already takes a trip to memory, during which other warps run.
ISOMEM_FN void relax(uint32_t /*polls*/) {}

ISOMEM_FN uint64_t nanoseconds() {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)::"memory");
  return now;
}

ISOMEM_FN void nap(uint32_t nanoseconds) { asm volatile("nanosleep.u32 %0;" ::"r"(nanoseconds)); }

/// Ends the calling thread. Unlike a trap, this leaves the context usable.
ISOMEM_FN void exit_thread() { asm volatile("exit;" ::: "memory"); }

}  // namespace isomem::core::arch
