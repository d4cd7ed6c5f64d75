// What every wait and test returns, for every type. order_test.cu has them wait for a peer.
#include "api/support.h"

namespace {

struct Scratch {
  int odd_excluded[4];
  int all_excluded[4];
  size_t indices[4];
};

/// The variables are {-1, 5, 7, 5}, and the values {-1, 6, 7, 4}.
template <class T>
struct Waits : Body {
  static constexpr bool has(Scope scope) {
    return scope == Scope::thread || (is_isomem && scope == Scope::host);
  }
  T* variables;
  T* values;
  Scratch* scratch;
  Verdict* verdict;
};

#define DEFINE_WAITS(TN, T)                                                                        \
  struct waits_##TN : Waits<T> {                                                                   \
    template <class Where>                                                                         \
    ANYWHERE_IN_ISOMEM void operator()(Where /*at*/) const {                                       \
      T* const v = variables;                                                                      \
      const int* const even = scratch->odd_excluded;                                               \
      const int* const none = scratch->all_excluded;                                               \
      size_t* const at = scratch->indices;                                                         \
      constexpr int eq = NVSHMEM_CMP_EQ;                                                           \
      for (T value = 4; value <= 6; ++value) {                                                     \
        EXPECT(verdict, nvshmem_##TN##_test(v + 1, NVSHMEM_CMP_EQ, value) == (5 == value));        \
        EXPECT(verdict, nvshmem_##TN##_test(v + 1, NVSHMEM_CMP_NE, value) == (5 != value));        \
        EXPECT(verdict, nvshmem_##TN##_test(v + 1, NVSHMEM_CMP_GT, value) == (5 > value));         \
        EXPECT(verdict, nvshmem_##TN##_test(v + 1, NVSHMEM_CMP_GE, value) == (5 >= value));        \
        EXPECT(verdict, nvshmem_##TN##_test(v + 1, NVSHMEM_CMP_LT, value) == (5 < value));         \
        EXPECT(verdict, nvshmem_##TN##_test(v + 1, NVSHMEM_CMP_LE, value) == (5 <= value));        \
      }                                                                                            \
      EXPECT(verdict, nvshmem_##TN##_test(v, NVSHMEM_CMP_LT, 1) == std::is_signed_v<T>);           \
      nvshmem_##TN##_wait_until(v + 2, NVSHMEM_CMP_GT, 6);                                         \
                                                                                                   \
      EXPECT(verdict, nvshmem_##TN##_test_all(v, 4, nullptr, NVSHMEM_CMP_NE, 5) == 0);             \
      EXPECT(verdict, nvshmem_##TN##_test_all(v, 4, even, NVSHMEM_CMP_NE, 5) == 1);                \
      EXPECT(verdict, nvshmem_##TN##_test_all_vector(v, 4, nullptr, eq, values) == 0);             \
      EXPECT(verdict, nvshmem_##TN##_test_all_vector(v, 4, even, eq, values) == 1);                \
      nvshmem_##TN##_wait_until_all(v, 4, even, NVSHMEM_CMP_NE, 5);                                \
      nvshmem_##TN##_wait_until_all_vector(v, 4, even, eq, values);                                \
                                                                                                   \
      EXPECT(verdict, nvshmem_##TN##_test_any(v, 4, nullptr, eq, 7) == 2);                         \
      EXPECT(verdict, nvshmem_##TN##_test_any(v, 4, even, eq, 5) == SIZE_MAX);                     \
      EXPECT(verdict, nvshmem_##TN##_test_any_vector(v, 4, nullptr, NVSHMEM_CMP_GT, values) == 3); \
      EXPECT(verdict, nvshmem_##TN##_wait_until_any(v, 4, even, eq, 7) == 2);                      \
      EXPECT(verdict,                                                                              \
             nvshmem_##TN##_wait_until_any_vector(v, 4, nullptr, NVSHMEM_CMP_LT, values) == 1);    \
                                                                                                   \
      EXPECT(verdict, nvshmem_##TN##_test_some(v, 4, at, even, eq, 5) == 0);                       \
      EXPECT(verdict,                                                                              \
             nvshmem_##TN##_test_some(v, 4, at, nullptr, eq, 5) == 2 && at[0] * at[1] == 3);       \
      EXPECT(verdict, nvshmem_##TN##_test_some_vector(v, 4, at, nullptr, eq, values) == 2 &&       \
                          at[0] + at[1] == 2);                                                     \
      EXPECT(verdict,                                                                              \
             nvshmem_##TN##_wait_until_some(v, 4, at, nullptr, eq, 7) == 1 && at[0] == 2);         \
      EXPECT(verdict, nvshmem_##TN##_wait_until_some_vector(v, 4, at, nullptr, NVSHMEM_CMP_GT,     \
                                                            values) == 1 &&                        \
                          at[0] == 3);                                                             \
                                                                                                   \
      for (size_t n = 0; n <= 4; n += 4) {                                                         \
        nvshmem_##TN##_wait_until_all(v, n, none, eq, 99);                                         \
        EXPECT(verdict, nvshmem_##TN##_test_all(v, n, none, eq, 99) == 1);                         \
        EXPECT(verdict, nvshmem_##TN##_wait_until_any(v, n, none, eq, 5) == SIZE_MAX);             \
        EXPECT(verdict, nvshmem_##TN##_wait_until_some(v, n, at, none, eq, 5) == 0);               \
      }                                                                                            \
    }                                                                                              \
    void on_stream() const {                                                                       \
      nvshmemx_##TN##_wait_until_on_stream(                                                        \
          variables, std::is_signed_v<T> ? NVSHMEM_CMP_LT : NVSHMEM_CMP_GT, 1, test_stream());     \
      nvshmemx_##TN##_wait_until_all_on_stream(variables, 4, scratch->odd_excluded,                \
                                               NVSHMEM_CMP_NE, 5, test_stream());                  \
      nvshmemx_##TN##_wait_until_all_vector_on_stream(variables, 4, scratch->odd_excluded,         \
                                                      NVSHMEM_CMP_EQ, values, test_stream());      \
    }                                                                                              \
  };
ISOMEM_WAIT_TYPES(DEFINE_WAITS)

template <class W, class T>
void check_waits(const char* name) {
  const Symmetric<T> variables(std::vector<T>{static_cast<T>(-1), 5, 7, 5});
  const auto values = visible<T>(4);
  std::copy_n(std::array<T, 4>{static_cast<T>(-1), 6, 7, 4}.begin(), 4, values.get());
  const auto scratch = visible<Scratch>(1);
  scratch[0] = {{0, 1, 0, -3}, {1, 1, 1, 1}, {}};
  const auto verdict = visible<Verdict>(1);
  const W waits{{{}, variables, values.get(), scratch.get(), verdict.get()}};
  for (const Scope scope : scopes({Scope::thread, Scope::host})) {
    CAPTURE(name, name_of(scope));
    if (run(scope, waits)) CHECK_VERDICT(verdict);
  }
  waits.on_stream();  // These would hang if they misread the variables.
  settle();
}

struct Fairness : Waits<int> {
  template <class Where>
  ANYWHERE_IN_ISOMEM void operator()(Where /*at*/) const {
    unsigned seen = 0;
    for (int i = 0; i < 500; ++i)
      seen |= 1U << nvshmem_int_wait_until_any(variables, 5, nullptr, NVSHMEM_CMP_EQ, 0);
    EXPECT(verdict, seen == 31);
  }
};

struct Signals : Waits<uint64_t> {
  int pe;

  template <class Where>
  ANYWHERE_IN_ISOMEM void operator()(Where at) const {
    // PyTorch passes 0 for set and 5 for add.
    const int ops[] = {NVSHMEM_SIGNAL_SET, NVSHMEM_SIGNAL_ADD, is_isomem ? 0 : NVSHMEM_SIGNAL_SET,
                       5};
    for (int i = 0; i < 4; ++i) untyped::signal_op(at, variables + i, 7, ops[i], pe);
    for (int i = 0; i < 4; ++i) {
      const uint64_t expected = i % 2 == 0 ? 7 : 107;
      EXPECT(verdict,
             untyped::signal_wait_until(at, variables + i, NVSHMEM_CMP_NE, 100) == expected);
      EXPECT(verdict, nvshmem_signal_fetch(variables + i) == expected);
    }
  }
};

}  // namespace

TEST_CASE("waits and tests of every type"){
#define CHECK_WAITS(TN, T) check_waits<waits_##TN, T>(#TN);
    ISOMEM_WAIT_TYPES(CHECK_WAITS)}

TEST_CASE("repeated waits for any element starve none", "[isomem]") {
  const Symmetric<int> variables(5);
  for (const Scope scope : scopes({Scope::thread, Scope::host})) {
    const auto verdict = visible<Verdict>(1);
    if (run(scope, Fairness{{{}, variables, nullptr, nullptr, verdict.get()}}))
      CHECK_VERDICT(verdict);
  }
}

TEST_CASE("signals set and add, and a wait returns what it saw") {
  for (const Scope scope : scopes({Scope::thread, Scope::host})) {
    const Symmetric<uint64_t> signals(std::vector<uint64_t>(4, 100));
    const auto verdict = visible<Verdict>(1);
    if (run(scope, Signals{{{}, signals, nullptr, nullptr, verdict.get()}, next_pe()}))
      CHECK_VERDICT(verdict);
  }
}
