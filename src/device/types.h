// C types reduced to what matters to the hardware, so that commands need not be templates.
#pragma once

#include <type_traits>

#include "isomem/core/combine.h"

namespace isomem::device {

struct Type {
  enum class Kind : uint8_t { unsigned_integer, signed_integer, floating, brain_floating };
  uint8_t width;
  Kind kind;

  template <class T>
  static constexpr Type of() {
    if (std::is_integral_v<T>)
      return {sizeof(T), std::is_signed_v<T> ? Kind::signed_integer : Kind::unsigned_integer};
    return {sizeof(T), std::is_same_v<T, core::Bfloat16> ? Kind::brain_floating : Kind::floating};
  }
};

/// The reverse of `core::queue::type_code`.
constexpr Type type_from_code(unsigned code) {
  if (code < 4) return {static_cast<uint8_t>(1 << code), Type::Kind::unsigned_integer};
  return code == 4   ? Type::of<core::Half>()
         : code == 5 ? Type::of<core::Bfloat16>()
         : code == 6 ? Type::of<float>()
                     : Type::of<double>();
}

/// Calls `visit` with a word of `width` bytes.
template <size_t least, size_t most, class Visit>
ISOMEM_FN void with_word(size_t width, Visit visit) {
  if (width == least) {
    visit(core::Word<least>{});
  } else if constexpr (least < most) {
    with_word<2 * least, most>(width, visit);
  }
}

/// Every type that a reduction can have, as X(type).
// clang-format off
#define ISOMEM_ARITHMETIC_TYPES(X) \
  X(float) X(core::Bfloat16) X(core::Half) X(double) \
  X(uint8_t) X(uint16_t) X(uint32_t) X(uint64_t)
// clang-format on

template <class T>
inline constexpr Type type_of = Type::of<T>();

#ifdef __CUDACC__
#define ISOMEM_EITHER_SIDE __host__ __device__ __forceinline__
#pragma nv_exec_check_disable
#else
#define ISOMEM_EITHER_SIDE inline
#endif

/// Calls `visit` with a value of the type.
template <class Visit>
ISOMEM_EITHER_SIDE void with_type(Type type, Visit visit) {
#define ISOMEM_TRY_TYPE(T)                                          \
  if (constexpr Type candidate = type_of<T>;                        \
      type.width == candidate.width && type.kind == candidate.kind) \
    return visit(T{});
  ISOMEM_ARITHMETIC_TYPES(ISOMEM_TRY_TYPE)
#undef ISOMEM_TRY_TYPE
}

}  // namespace isomem::device
