// The arithmetic of reductions.
#pragma once

#include "isomem/core/arch.h"

namespace isomem::core {

template <class T>
inline constexpr bool is_short_float = is_same<T, Half> || is_same<T, Bfloat16>;
template <class T>
inline constexpr bool is_floating = is_short_float<T> || is_same<T, float> || is_same<T, double>;

template <class T>
ISOMEM_FN bool is_defined_for(Op op) {
  return op <= (is_floating<T> ? Op::max : Op::bit_xor);
}

/// NVSwitch has no product, and no minimum or maximum of 32-bit floats.
template <class T>
ISOMEM_FN bool switch_can_combine(Op op) {
  return op == Op::sum || (is_short_float<T> && op != Op::prod);
}

/// Calls `visit` with the operation as a function of two elements. A caller whose `op` is not a
/// constant then branches once for all its elements.
template <class T, class Visit>
ISOMEM_FN void with_op(Op op, Visit visit) {
  using Wide = decltype(arch::widen(T{}));
  using Ring = Choose<is_floating<T>, Wide,
                      Word<sizeof(T) == 8 ? 8 : 4>>;  // Short integers would be promoted to int.
  if (op == Op::sum) {
    visit([](Wide a, Wide b) { return static_cast<Ring>(a) + static_cast<Ring>(b); });
  } else if (op == Op::prod) {
    visit([](Wide a, Wide b) { return static_cast<Ring>(a) * static_cast<Ring>(b); });
  } else if constexpr (is_floating<T>) {
    visit([op](Wide a, Wide b) { return (op == Op::max ? b > a : b < a) ? b : a; });
  } else if (op < Op::bit_and || op > Op::bit_xor) {
    // Flipping the top bit turns the signed order into the unsigned one.
    const T flip = op >= Op::signed_min ? T{1} << (8 * sizeof(T) - 1) : 0;
    const bool greatest = op == Op::max || op == Op::signed_max;
    visit([=](T a, T b) {
      return (greatest ? (b ^ flip) > (a ^ flip) : (b ^ flip) < (a ^ flip)) ? b : a;
    });
  } else {
    visit([op](T a, T b) { return op == Op::bit_and ? a & b : op == Op::bit_or ? a | b : a ^ b; });
  }
}

/// The running results for the elements in one word. 16-bit floats are held as float until the end.
template <class T, class W>
class Totals {
 public:
  /// With `first`, starts again from `word`.
  template <class Apply>
  ISOMEM_FN void take(const W& word, Apply apply, bool first) {
    const auto elements = bit_cast<Array<T>>(word);
    auto totals = bit_cast<Array<Total>>(totals_);
    ISOMEM_UNROLL
    for (size_t i = 0; i < count; ++i) {
      const Total element = arch::widen(elements.at[i]);
      totals.at[i] = first ? element : static_cast<Total>(apply(totals.at[i], element));
    }
    totals_ = bit_cast<Packed>(totals);
  }

  ISOMEM_FN W result() const {
    const auto totals = bit_cast<Array<Total>>(totals_);
    Array<T> elements;
    ISOMEM_UNROLL
    for (size_t i = 0; i < count; ++i) elements.at[i] = arch::narrow<T>(totals.at[i]);
    return bit_cast<W>(elements);
  }

 private:
  static constexpr size_t count = sizeof(W) / sizeof(T);
  using Total = decltype(arch::widen(T{}));
  template <class Element>
  struct Array {
    Element at[count];
  };
  using Packed = Choose<(sizeof(Total) < 4), W, Array<Total>>;  // Small integers share registers.

  Packed totals_{};
};

}  // namespace isomem::core
