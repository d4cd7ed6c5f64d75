// Waiting for, and testing, variables in this PE's own symmetric memory.
#pragma once

#include "isomem/core/arch.h"
#include "isomem/core/spin.h"

namespace isomem::core {

/// The values are NVSHMEM's.
enum class Compare : int { eq, ne, gt, le, lt, ge };

template <class T>
ISOMEM_FN bool holds(T seen, Compare compare, T wanted) {
  // Three bits for each comparison say whether it accepts less, equal and greater: no branch.
  constexpr uint32_t accepts = 02 | 05 << 3 | 04 << 6 | 03 << 9 | 01 << 12 | 06 << 15;
  const uint32_t mask = accepts >> (3 * static_cast<int>(compare));
  return ((mask & 1) != 0 && seen < wanted) || ((mask & 2) != 0 && seen == wanted) ||
         ((mask & 4) != 0 && seen > wanted);
}

/// Follows the polls of a wait, or of a test that succeeds, to order the caller's later reads.
/// Pairs with the writer's `fence`, `quiet` or put-with-signal.
ISOMEM_FN bool acquire_if(bool succeeded) {
  if (succeeded) arch::acquire_polled();
  return succeeded;
}

template <class T>
ISOMEM_FN T poll(const T* variable) {
  return static_cast<T>(arch::poll<Word<sizeof(T)>>(variable));
}

template <class T>
ISOMEM_FN T observe(const T* variable) {
  const T seen = poll(variable);
  acquire_if(true);
  return seen;
}

template <class T>
ISOMEM_FN bool test(const T* variable, Compare compare, T wanted) {
  return acquire_if(holds(poll(variable), compare, wanted));
}

template <class T>
ISOMEM_FN void report_variable(const State& state, uint32_t since, Stall::Call call,
                               const T* variable, Compare compare, T wanted, T seen) {
  using W = Word<sizeof(T)>;
  const uint32_t waiter = arch::waiter();
  const uint32_t how =
      call << 8 | sizeof(T) << 4 | (T(-1) < T(1)) << 3 | (static_cast<int>(compare) & 7);
  const uint64_t head = uint64_t{waiter} << 32 | (since | how);
  Stall* const stall = mailbox_of(state)->stalls + waiter % Mailbox::most_stalls;
  arch::store_pair(&stall->wanted, static_cast<W>(wanted), static_cast<W>(seen));
  arch::pin(variable);
  arch::store_pair(
      &stall->head, head,
      Stall::seal(head, static_cast<W>(wanted)) |
          ((reinterpret_cast<const char*>(variable) - state.base) & Stall::offset_mask));
}

template <class T>
[[nodiscard]] ISOMEM_FN bool wait_until(const State& state, const T* variable, Compare compare,
                                        T wanted, T& seen) {
  return acquire_if(spin<4>(
      state, [&] { return holds(seen = poll(variable), compare, wanted); },
      [&](uint32_t since) {
        report_variable(state, since, Stall::until, variable, compare, wanted, seen);
      }));
}

inline constexpr size_t no_index = ~size_t{0};

/// A condition on each element of an array.
template <class T>
struct Watch {
  const T* variables;
  size_t count;
  const int* excluded;  ///< Null, or non-zero for the elements to leave out.
  Compare compare;
  T wanted;
  const T* wanted_each;  ///< Null, or one value per element in place of `wanted`.

  ISOMEM_FN bool includes(size_t i) const { return excluded == nullptr || excluded[i] == 0; }
  ISOMEM_FN T wanted_of(size_t i) const { return wanted_each ? wanted_each[i] : wanted; }
  ISOMEM_FN bool met(size_t i) const { return holds(poll(variables + i), compare, wanted_of(i)); }
  ISOMEM_FN void report(const State& state, uint32_t since, Stall::Call call, size_t i) const {
    report_variable(state, since, call, variables + i, compare, wanted_of(i), poll(variables + i));
  }

  ISOMEM_FN size_t first() const {
    size_t i = 0;
    ISOMEM_NO_UNROLL
    while (i < count && !includes(i)) ++i;
    return i;
  }
  ISOMEM_FN bool empty() const { return first() == count; }

  ISOMEM_FN bool test_all() const {
    for (size_t i = 0; i < count; ++i) {
      if (includes(i) && !met(i)) return false;
    }
    return acquire_if(true);
  }

  /// Starts at a random element, so that repeated calls starve none.
  ISOMEM_FN size_t test_any() const {
    constexpr uint32_t golden_ratio = 2654435769;
    const uint32_t fraction = arch::ticks() * golden_ratio;
    size_t i = (uint64_t{fraction} * static_cast<uint32_t>(count)) >> 32;
    for (size_t left = count; left != 0; --left) {
      if (acquire_if(includes(i) && met(i))) return i;
      if (++i == count) i = 0;
    }
    return no_index;
  }

  ISOMEM_FN size_t test_some(size_t* indices) const {
    size_t found = 0;
    for (size_t i = 0; i < count; ++i) {
      if (includes(i) && met(i)) indices[found++] = i;
    }
    acquire_if(found != 0);
    return found;
  }

  // One poll of a wait. Even if it fails it names an element, since a wait that the loss of a PE
  // ends has callers who index by it, or loop until they have had them all.
  ISOMEM_FN bool find_any(size_t& index) const {
    index = test_any();
    if (index != no_index) return true;
    index = first();
    return false;
  }
  ISOMEM_FN bool find_some(size_t* indices, size_t& found) const {
    found = test_some(indices);
    if (found != 0) return true;
    indices[found++] = first();
    return false;
  }
};

/// A group shares the elements out. An element need only have met its condition at some time.
template <class Group, class T>
[[nodiscard]] ISOMEM_FN bool wait_until_all(const Group& group, const State& state,
                                            const Watch<T>& watch) {
  bool ok = true;
  for (size_t i = group.rank(); ok && i < watch.count; i += group.size()) {
    if (watch.includes(i))
      ok = spin(
          state, [&] { return watch.met(i); },
          [&](uint32_t since) { watch.report(state, since, Stall::all, i); });
  }
  return group.all(acquire_if(ok));
}

template <class T>
[[nodiscard]] ISOMEM_FN bool wait_until_any(const State& state, const Watch<T>& watch,
                                            size_t& index) {
  index = no_index;
  return watch.empty() ||
         spin(
             state, [&] { return watch.find_any(index); },
             [&](uint32_t since) { watch.report(state, since, Stall::any, watch.first()); });
}

template <class T>
[[nodiscard]] ISOMEM_FN bool wait_until_some(const State& state, const Watch<T>& watch,
                                             size_t* indices, size_t& found) {
  found = 0;
  return watch.empty() ||
         spin(
             state, [&] { return watch.find_some(indices, found); },
             [&](uint32_t since) { watch.report(state, since, Stall::some, watch.first()); });
}

}  // namespace isomem::core
