// How the tile calls' callers describe a tile: a pointer, a shape and strides.
#pragma once

#include "isomem/c/host.h"

#define ISOMEM_TENSOR_FN __host__ __device__ constexpr

template <int constant>
struct ConstInt {
  static constexpr int value = constant;
  ISOMEM_TENSOR_FN operator int() const { return constant; }  // NOLINT(google-explicit-constructor)
};

namespace isomem::tile {

// NVSHMEM's tuples are libcu++'s, whose header would double a small program's build time. So they
// are that only in a unit that has already included it. The calls take either kind.
#ifdef _CUDA_STD_TUPLE

template <class... Numbers>
using Tuple = cuda::std::tuple<Numbers...>;

#else

/// Public members give it structured bindings with no help from a library.
template <class... Numbers>
struct Tuple {
  static_assert(sizeof...(Numbers) == 0, "A tile has at most five dimensions.");
};
#define ISOMEM_TUPLE_BODY(members, parameters, ...) \
  members;                                          \
  Tuple() = default;                                \
  ISOMEM_TENSOR_FN Tuple parameters : __VA_ARGS__ {}
// clang-format off
template <class A>
struct Tuple<A> { ISOMEM_TUPLE_BODY(A a{}, (A a), a(a)) };
template <class A, class B>
struct Tuple<A, B> { ISOMEM_TUPLE_BODY(A a{}; B b{}, (A a, B b), a(a), b(b)) };
template <class A, class B, class C>
struct Tuple<A, B, C> { ISOMEM_TUPLE_BODY(A a{}; B b{}; C c{}, (A a, B b, C c), a(a), b(b), c(c)) };
template <class A, class B, class C, class D>
struct Tuple<A, B, C, D> {
  ISOMEM_TUPLE_BODY(A a{}; B b{}; C c{}; D d{}, (A a, B b, C c, D d), a(a), b(b), c(c), d(d))
};
template <class A, class B, class C, class D, class E>
struct Tuple<A, B, C, D, E> {
  ISOMEM_TUPLE_BODY(A a{}; B b{}; C c{}; D d{}; E e{}, (A a, B b, C c, D d, E e), a(a), b(b), c(c), d(d), e(e))
};
// clang-format on
#undef ISOMEM_TUPLE_BODY

#endif

}  // namespace isomem::tile

namespace nvshmemx {

enum tile_coll_algo_t {
  NVLS_ONE_SHOT_PUSH_NBI,
  NVLS_ONE_SHOT_PULL_NBI,
  NVLS_TWO_SHOT_PUSH_NBI,
  NVLS_TWO_SHOT_PULL_NBI
};
enum tile_algo_t { PEER_PUSH_NBI = 0, PEER_PULL_NBI = 0, REMOTE_PUSH_NBI = 1, REMOTE_PULL_NBI = 1 };

template <class... Numbers>
using shape = isomem::tile::Tuple<Numbers...>;
template <class... Numbers>
using stride = isomem::tile::Tuple<Numbers...>;

template <class... Numbers>
ISOMEM_TENSOR_FN shape<Numbers...> make_shape(const Numbers&... extents) {
  return shape<Numbers...>(extents...);
}
template <class... Numbers>
ISOMEM_TENSOR_FN stride<Numbers...> make_stride(const Numbers&... steps) {
  return stride<Numbers...>(steps...);
}

template <class Shape, class Stride>
class Layout {
 public:
  ISOMEM_TENSOR_FN Layout(const Shape& shape = {}, const Stride& stride = {})
      : shape_(shape), stride_(stride) {}
  ISOMEM_TENSOR_FN Shape shape() const { return shape_; }
  ISOMEM_TENSOR_FN Stride stride() const { return stride_; }

 private:
  Shape shape_;
  Stride stride_;
};

template <class Shape, class Stride>
ISOMEM_TENSOR_FN Layout<Shape, Stride> make_layout(const Shape& shape, const Stride& stride) {
  return {shape, stride};
}

template <class T, class Layout>
struct Tensor {
  using value_type = T;
  using layout_type = Layout;

  T* _data = nullptr;  // These two are part of NVSHMEM's interface.
  Layout _layout;

  ISOMEM_TENSOR_FN Tensor(T* data, const Layout& layout) : _data(data), _layout(layout) {}
  ISOMEM_TENSOR_FN Tensor(const Layout& layout) : _layout(layout) {}
  ISOMEM_TENSOR_FN T* data() const { return _data; }
  ISOMEM_TENSOR_FN Layout layout() const { return _layout; }
  ISOMEM_TENSOR_FN auto shape() const { return _layout.shape(); }
  ISOMEM_TENSOR_FN auto stride() const { return _layout.stride(); }
};

}  // namespace nvshmemx

#undef ISOMEM_TENSOR_FN
