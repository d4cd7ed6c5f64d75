// What host and on-stream calls ask of a backend. A GPU runs each command as a small kernel; the
// CPU backend calls it.
#pragma once

#include <variant>

#include "isomem/core/barrier.h"
#include "isomem/core/rma.h"
#include "isomem/core/wait.h"

namespace isomem::device {

using core::Amo;
using core::State;

/// A C type reduced to what matters to the hardware, so that commands need not be templates.
struct Type {
  enum class Kind : uint8_t { unsigned_integer, signed_integer, floating };
  uint8_t width;
  Kind kind;

  template <class T>
  static constexpr Type of() {
    return {sizeof(T), !std::is_integral_v<T> ? Kind::floating
                       : std::is_signed_v<T>  ? Kind::signed_integer
                                              : Kind::unsigned_integer};
  }
};

/// Calls `visit` with a word of `width` bytes.
template <size_t least, size_t most, class Visit>
ISOMEM_FN void with_word(size_t width, Visit visit) {
  if (width == least) {
    visit(core::Word<least>{});
  } else if constexpr (least < most) {
    with_word<2 * least, most>(width, visit);
  }
}

/// Needs no sync, so its group may be a whole grid. Addresses are already translated.
struct StridedCopy {
  void* dest;
  const void* source;
  ptrdiff_t dest_stride;
  ptrdiff_t source_stride;
  size_t count;
  size_t width;

  template <class Group>
  ISOMEM_FN void operator()(const Group& group, const State& /*state*/) const {
    with_word<1, 16>(width, [&](auto word) {
      core::copy_strided<sizeof(word)>(group, dest, source, dest_stride, source_stride, count);
    });
  }
};

/// With no bytes, a signal that follows everything earlier in its stream.
struct PutSignal {
  void* dest;
  const void* source;
  size_t bytes;
  core::Signal signal;
  int pe;

  template <class Group>
  ISOMEM_FN void operator()(const Group& group, const State& state) const {
    core::put_signal(group, state, dest, source, bytes, signal, pe);
  }
};

/// For one thread. A swap with no `result` is a store, and may have any width.
struct Atomic {
  Amo op;
  Type type;
  int pe;
  void* dest;
  uint64_t value;
  uint64_t expected = 0;
  uint64_t* result = nullptr;

  template <class Group>
  ISOMEM_FN void operator()(const Group& /*group*/, const State& state) const {
    // A host or stream `fence` is just stream order. This carries that order to a peer's wait.
    core::fence();
    if (op == Amo::swap && result == nullptr) {
      with_word<1, 8>(type.width, [&](auto word) {
        using W = decltype(word);
        core::p(state, static_cast<W*>(dest), static_cast<W>(value), pe);
      });
    } else if (op == Amo::add && type.kind == Type::Kind::floating) {
      if (type.width == 2) apply<Amo::add, core::Half>(state);
      if (type.width == 4) apply<Amo::add, float>(state);
      if (type.width == 8) apply<Amo::add, double>(state);
    } else {
      with_word<4, 8>(type.width, [&](auto word) {
        using W = decltype(word);
        if (op == Amo::add) apply<Amo::add, W>(state);
        if (op == Amo::bit_and) apply<Amo::bit_and, W>(state);
        if (op == Amo::bit_or) apply<Amo::bit_or, W>(state);
        if (op == Amo::bit_xor) apply<Amo::bit_xor, W>(state);
        if (op == Amo::swap) apply<Amo::swap, W>(state);
        if (op == Amo::compare_swap) apply<Amo::compare_swap, W>(state);
      });
    }
  }

  template <Amo amo, class T>
  ISOMEM_FN void apply(const State& state) const {
    using W = core::Word<sizeof(T)>;
    const T old =
        core::atomic<amo>(state, static_cast<T*>(dest), core::bit_cast<T>(static_cast<W>(value)),
                          core::bit_cast<T>(static_cast<W>(expected)), pe);
    if (result != nullptr) *result = core::bit_cast<W>(old);
  }
};

// A wait is aborted only when the process is ending, so the last two have nobody to tell.

struct WaitAll {
  Type type;
  core::Compare compare;
  const void* variables;
  size_t count;
  const int* excluded;
  uint64_t wanted;
  const void* wanted_each;

  template <class Group>
  ISOMEM_FN void operator()(const Group& group, const State& state) const {
    with_word<2, 8>(type.width, [&](auto word) {
      using W = decltype(word);
      if (type.kind == Type::Kind::signed_integer) {
        wait<std::make_signed_t<W>>(group, state);
      } else {
        wait<W>(group, state);
      }
    });
  }

  template <class T, class Group>
  ISOMEM_FN void wait(const Group& group, const State& state) const {
    const core::Watch<T> watch{
        static_cast<const T*>(variables),  count, excluded, compare, static_cast<T>(wanted),
        static_cast<const T*>(wanted_each)};
    static_cast<void>(core::wait_until_all(group, state, watch));
  }
};

struct Barrier {
  template <class Group>
  ISOMEM_FN void operator()(const Group& group, const State& state) const {
    static_cast<void>(core::barrier(group, state, core::world(state)));
  }
};

using Command = std::variant<StridedCopy, PutSignal, Atomic, WaitAll, Barrier>;

}  // namespace isomem::device
