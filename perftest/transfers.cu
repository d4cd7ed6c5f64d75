// Puts, gets and atomics, from PE 0 to the last PE. One message per iteration gives latency, a few
// large ones bandwidth, and many small ones the message rate.
#include "measure.h"

namespace perftest {
namespace {

DEFINE_RMA(uint8, uint8_t)
DEFINE_RMA(float, float)
DEFINE_RMA(uint64, uint64_t)

/// The groups take the messages in turn. `Derived::send` makes the call for one.
template <class Derived, class T>
struct OneWay : Operation {
  static constexpr size_t element_bytes = sizeof(T);
  static bool takes_part(int pe) { return pe == 0; }

  template <class Where>
  ANYWHERE static void step(Where at, const Buffers& b, int i) {
    for (size_t offset = at.group() * b.message; offset < b.bytes;
         offset += at.groups() * b.message) {
      Derived::send(at, b, reinterpret_cast<T*>(b.dest + offset),
                    reinterpret_cast<T*>(b.source + offset), i);
    }
    if (b.quiet && at.leads()) untyped::quiet(at);
  }
};

enum class Move { put, put_nbi, put_signal, iput, p, get, get_nbi, iget, g };

template <class Api, Move move, class T = typename Api::T>
struct Transfer : OneWay<Transfer<Api, move>, T> {
  static constexpr bool one_element_per_call = move == Move::p || move == Move::g;
  static constexpr size_t stride = move == Move::iput || move == Move::iget ? 2 : 1;

  static constexpr bool has(Scope scope) {
    if (one_element_per_call) return scope != Scope::warp && scope != Scope::block;
    return is_isomem || move != Move::put_signal || scope != Scope::host;
  }

  template <class Where>
  ANYWHERE static void send(Where at, const Buffers& b, T* dest, const T* source, int i) {
    const size_t count = (b.message / sizeof(T) + stride - 1) / stride;
    const int pe = b.n_pes - 1;
    if constexpr (move == Move::put) Api::put(at, dest, source, count, pe);
    if constexpr (move == Move::put_nbi) Api::put_nbi(at, dest, source, count, pe);
    if constexpr (move == Move::put_signal)
      Api::put_signal(at, dest, source, count, b.signal, 1, NVSHMEM_SIGNAL_ADD, pe);
    if constexpr (move == Move::iput) Api::iput(at, dest, source, stride, stride, count, pe);
    if constexpr (move == Move::p) Api::p(at, dest, static_cast<T>(i % 100), pe);
    if constexpr (move == Move::get) Api::get(at, dest, source, count, pe);
    if constexpr (move == Move::get_nbi) Api::get_nbi(at, dest, source, count, pe);
    if constexpr (move == Move::iget) Api::iget(at, dest, source, stride, stride, count, pe);
    if constexpr (move == Move::g) keep(dest, Api::g(at, source, pe), i);
  }

  /// The host cannot store to the heap, so it compares the value instead.
  ANYWHERE static void keep([[maybe_unused]] T* dest, T value, [[maybe_unused]] int i) {
#ifdef __CUDA_ARCH__
    *dest = value;
#else
    if (i == 1) copy_bytes(dest, &value, sizeof(T));
#endif
  }

  static bool check(const Buffers& b, int iterations) {
    const bool gets = move >= Move::get;
    if (b.me != (gets ? 0 : b.n_pes - 1)) return true;
    const T last = static_cast<T>(iterations % 100);
    const auto found = fetch(b.dest, b.bytes);
    for (size_t i = 0; i < b.bytes; ++i) {
      const bool skipped = stride != 1 && i % b.message / sizeof(T) % stride != 0;
      const char expected = move == Move::p ? reinterpret_cast<const char*>(&last)[i % sizeof(T)]
                            : skipped       ? char{}
                                            : pattern(gets ? b.n_pes - 1 : 0, i);
      if (found[i] != expected) return false;
    }
    return true;
  }
};

/// Each leaves the word at the number of the iteration.
enum class Update { add, fetch_add, fetch_inc, set, swap, compare_swap, fetch_xor };

#define DEFINE_AMO(TN, Type)                                                                     \
  template <Update update>                                                                       \
  ANYWHERE Type amo(Type* dest, Type i, int pe) {                                                \
    if constexpr (update == Update::fetch_add)                                                   \
      return nvshmem_##TN##_atomic_fetch_add(dest, 1, pe);                                       \
    if constexpr (update == Update::fetch_inc) return nvshmem_##TN##_atomic_fetch_inc(dest, pe); \
    if constexpr (update == Update::swap) return nvshmem_##TN##_atomic_swap(dest, i, pe);        \
    if constexpr (update == Update::compare_swap)                                                \
      return nvshmem_##TN##_atomic_compare_swap(dest, i - 1, i, pe);                             \
    if constexpr (update == Update::fetch_xor)                                                   \
      return nvshmem_##TN##_atomic_fetch_xor(dest, i ^ (i - 1), pe);                             \
    if constexpr (update == Update::add) nvshmem_##TN##_atomic_add(dest, 1, pe);                 \
    if constexpr (update == Update::set) nvshmem_##TN##_atomic_set(dest, i, pe);                 \
    return i - 1;                                                                                \
  }
#pragma nv_diag_suppress code_is_unreachable, loop_not_reachable
DEFINE_AMO(uint32, uint32_t)
DEFINE_AMO(uint64, uint64_t)

template <class T, Update update>
struct Atomic : OneWay<Atomic<T, update>, T> {
  static constexpr bool one_element_per_call = true;
  static constexpr bool waits_on_one_word = update != Update::add && update != Update::set;
  static constexpr bool has(Scope scope) {
    return scope == Scope::thread || (is_isomem && scope == Scope::host);
  }

  template <class Where>
  ANYWHERE static void send(Where at, const Buffers& b, T* dest, const T* /*source*/, int i) {
    const T old = amo<update>(dest, static_cast<T>(i), b.n_pes - 1);
    if (old != static_cast<T>(i - 1)) untyped::p(at, b.signal, 1, b.n_pes - 1);
  }

  static bool check(const Buffers& b, int iterations) {
    if (b.me != b.n_pes - 1) return true;
    const std::vector<T> expected(b.bytes / sizeof(T), iterations);
    return fetch(b.signal, 1)[0] == 0 &&
           std::memcmp(fetch(b.dest, b.bytes).data(), expected.data(), b.bytes) == 0;
  }
};

template <class Api>
void add_moves() {
  add<Transfer<Api, Move::put>>("put", Api::name);
  add<Transfer<Api, Move::put_nbi>>("put_nbi", Api::name);
  add<Transfer<Api, Move::put_signal>>("put_signal", Api::name);
  add<Transfer<Api, Move::iput>>("iput", Api::name);
  add<Transfer<Api, Move::p>>("p", Api::name);
  add<Transfer<Api, Move::get>>("get", Api::name);
  add<Transfer<Api, Move::get_nbi>>("get_nbi", Api::name);
  add<Transfer<Api, Move::iget>>("iget", Api::name);
  add<Transfer<Api, Move::g>>("g", Api::name);
}

template <class T>
void add_atomics(const char* type) {
  add<Atomic<T, Update::add>>("add", type);
  add<Atomic<T, Update::fetch_add>>("fetch_add", type);
  add<Atomic<T, Update::fetch_inc>>("fetch_inc", type);
  add<Atomic<T, Update::set>>("set", type);
  add<Atomic<T, Update::swap>>("swap", type);
  add<Atomic<T, Update::compare_swap>>("compare_swap", type);
  add<Atomic<T, Update::fetch_xor>>("fetch_xor", type);
}

}  // namespace

void add_transfers() {
  add_moves<rma_uint8>();
  add_moves<rma_float>();
  add_moves<rma_uint64>();
  add_atomics<uint32_t>("uint32");
  add_atomics<uint64_t>("uint64");
}

}  // namespace perftest
