// What host and on-stream calls ask of a backend. A GPU runs each command as a small kernel; the
// CPU backend calls it.
#pragma once

#include <variant>

#include "device/nic_probe.h"
#include "device/types.h"
#include "isomem/c/inspection.h"
#include "isomem/core/collective.h"
#include "isomem/core/route.h"
#include "isomem/core/wait.h"

namespace isomem::device {

using core::Amo;
using core::State;
namespace route = core::route;

/// For a command on plain addresses, as PE 0.
inline constexpr State alone{0, 1, 0, nullptr, nullptr, {}, 0, 0, 1, nullptr, {}};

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
  core::network::Transfer put;
  core::Signal signal;
  bool blocking;

  template <class Group>
  ISOMEM_FN void operator()(const Group& group, const State& state) const {
    route::transfer(group, state, put, blocking, &signal);
  }
};

/// `count` elements to or from a PE that is not mapped. The steps are in bytes.
struct RemoteCopy {
  core::network::Transfer first;
  bool blocking;
  size_t count = 1;
  ptrdiff_t remote_step = 0;
  ptrdiff_t local_step = 0;

  template <class Group>
  ISOMEM_FN void operator()(const Group& group, const State& state) const {
    if (count == 1) return core::network::transfer(group, state, first, blocking);
    core::network::transfer_strided(group, state, first, remote_step, local_step, count);
  }
};

/// For one thread.
struct Drain {
  template <class Group>
  ISOMEM_FN void operator()(const Group& /*group*/, const State& state) const {
    route::drain(state);
    core::fence();
  }
};

/// For one thread. A plain store is a swap of any width that is not `is_atomic`.
struct Atomic {
  Amo op;
  Type type;
  int pe;
  void* dest;
  uint64_t value;
  uint64_t expected = 0;
  uint64_t* result = nullptr;
  bool is_atomic = true;

  template <class Group>
  ISOMEM_FN void operator()(const Group& /*group*/, const State& state) const {
    // A host or stream `fence` is just stream order. This carries that order to a peer's wait.
    core::fence();
    if (!is_atomic) {
      with_word<1, 8>(type.width, [&](auto word) {
        using W = decltype(word);
        route::p(state, static_cast<W*>(dest), static_cast<W>(value), pe);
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
    const auto as_t = [](uint64_t bits) { return core::bit_cast<T>(static_cast<W>(bits)); };
    if constexpr (amo != Amo::compare_swap) {
      if (result == nullptr)
        return route::update<amo>(state, static_cast<T*>(dest), as_t(value), pe);
    }
    const T old = route::atomic<amo>(state, static_cast<T*>(dest), as_t(value), as_t(expected), pe);
    if (result != nullptr) *result = core::bit_cast<W>(old);
  }
};

// A wait is aborted only when the process is ending, so the rest have nobody to tell.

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
  core::Team team;

  template <class Group>
  ISOMEM_FN void operator()(const Group& group, const State& state) const {
    static_cast<void>(core::complete_and_meet(group, state, team));
  }
};

/// For one thread, ahead of a checked PE's collective.
struct Compare {
  core::Team team;
  c::Signature signature;
  char call[sizeof(c::Report::call)];

  template <class Group>
  ISOMEM_FN void operator()(const Group& /*group*/, const State& state) const {
    c::compare_with_members(state, team, signature, call, true);
  }
};

/// A collective, and how it is to be run: each of `blocks` takes one slice, on its own channel.
struct Plan {
  core::Collective collective;
  core::Team team;
  Type type;
  core::Algorithm algorithm;
  int blocks;
  size_t slice_bytes;
};

/// T is as for `core::run_collective`.
template <class T>
struct Collect : Plan {
  template <class Group>
  ISOMEM_FN void operator()(const Group& group, const State& state, int block) const {
    core::Team channel = team.on_channel(block);
    channel.workers = 0;  // So the way across islands, which costs registers, compiles away.
    static_cast<void>(core::run_collective<T>(group, state, channel,
                                              collective.slice(block, slice_bytes), algorithm));
  }
};

/// The same for a team that spans islands.
struct CollectAcross : Plan {
  template <class Group>
  ISOMEM_FN void operator()(const Group& group, const State& state, int block) const {
    const core::Team channel = team.on_channel(block);
    const core::Collective mine = collective.slice(block, slice_bytes);
    if (!channel.spans_islands()) __builtin_unreachable();
    if (!mine.reduces())
      return static_cast<void>(core::move_directly(group, state, channel, mine, false));
    with_type(type, [&](auto element) {
      static_cast<void>(
          core::reduce_directly<decltype(element)>(group, state, channel, mine, false, false));
    });
  }
};

/// Small collectives that one block runs in order, by packets.
struct Batch {
  static constexpr int capacity = 16;
  int count;
  Plan plans[capacity];

  template <class Group>
  ISOMEM_FN void operator()(const Group& group, const State& state) const {
    bool ok = true;
    for (int i = 0; ok && i < count; ++i) {
      const Plan& plan = plans[i];
      const bool two_shots = plan.algorithm == core::Algorithm::two_shot_packets;
      if (plan.collective.reduces()) {
        with_type(plan.type, [&](auto element) {
          ok = core::reduce_by_packets<decltype(element), false>(group, state, plan.team,
                                                                 plan.collective, two_shots);
        });
      } else {
        ok = core::move_by_packets<false>(group, state, plan.team, plan.collective, two_shots);
      }
    }
  }
};

/// Sums a vector of floats through one multicast address, and stores the result through another.
struct MulticastProbe {
  char* dest;
  const char* source;

  template <class Group>
  ISOMEM_FN void operator()(const Group& group, const State& /*state*/) const {
    core::detail::through_aliases([&] {
      core::detail::reduce_in_switch<float>(group, dest, source, 1, core::Op::sum, true);
    });
  }
};

#define ISOMEM_REDUCTION_OF(T) , Collect<T>
using Command = std::variant<StridedCopy, PutSignal, RemoteCopy, Drain, Atomic, WaitAll, Barrier,
                             Compare, Batch, MulticastProbe, NicProbe, CollectAcross,
                             Collect<void> ISOMEM_ARITHMETIC_TYPES(ISOMEM_REDUCTION_OF)>;
#undef ISOMEM_REDUCTION_OF

template <class C>
inline constexpr bool is_planned = std::is_base_of_v<Plan, C>;

}  // namespace isomem::device
