// Every atomic, for every type, from a thread and from the host.
#include <atomic>

#include "api/support.h"

namespace {

/// Each PE works alone on the middle one of three words of the next PE.
template <class T>
struct Sequence : Body {
  static constexpr bool has(Scope scope) {
    return scope == Scope::thread || (is_isomem && scope == Scope::host);
  }
  T* word;
  Verdict* verdict;
  int pe;
};

/// Above 32 bits where the type has them, so that a narrow atomic shows.
#define BIG(T) static_cast<T>(sizeof(T) == 8 ? 0x12ffffffffULL : 0xfffff)

#define DEFINE_EXTENDED(TN, T)                                            \
  struct extended_##TN : Sequence<T> {                                    \
    template <class Where>                                                \
    ANYWHERE void operator()(Where /*at*/) const {                        \
      nvshmem_##TN##_atomic_set(word, BIG(T), pe);                        \
      EXPECT(verdict, nvshmem_##TN##_atomic_fetch(word, pe) == BIG(T));   \
      EXPECT(verdict, nvshmem_##TN##_atomic_swap(word, 5, pe) == BIG(T)); \
      EXPECT(verdict, nvshmem_##TN##_atomic_fetch(word, pe) == 5);        \
    }                                                                     \
  };

#define DEFINE_STANDARD(TN, T)                                                                    \
  struct standard_##TN : Sequence<T> {                                                            \
    template <class Where>                                                                        \
    ANYWHERE void operator()(Where /*at*/) const {                                                \
      nvshmem_##TN##_atomic_add(word, BIG(T), pe);                                                \
      nvshmem_##TN##_atomic_inc(word, pe);                                                        \
      EXPECT(verdict, nvshmem_##TN##_atomic_fetch_inc(word, pe) == BIG(T) + 1);                   \
      EXPECT(verdict, nvshmem_##TN##_atomic_fetch_add(word, (T) - 3, pe) == BIG(T) + 2);          \
      EXPECT(verdict, nvshmem_##TN##_atomic_compare_swap(word, BIG(T), 9, pe) == BIG(T) - 1);     \
      EXPECT(verdict, nvshmem_##TN##_atomic_compare_swap(word, BIG(T) - 1, 5, pe) == BIG(T) - 1); \
    }                                                                                             \
  };

#define DEFINE_BITWISE(TN, T)                                                        \
  struct bitwise_##TN : Sequence<T> {                                                \
    template <class Where>                                                           \
    ANYWHERE void operator()(Where /*at*/) const {                                   \
      nvshmem_##TN##_atomic_or(word, BIG(T), pe);                                    \
      nvshmem_##TN##_atomic_xor(word, 3, pe);                                        \
      nvshmem_##TN##_atomic_and(word, (T) ~(T)17, pe);                               \
      EXPECT(verdict, nvshmem_##TN##_atomic_fetch_and(word, 31, pe) == BIG(T) - 19); \
      EXPECT(verdict, nvshmem_##TN##_atomic_fetch_or(word, 6, pe) == 12);            \
      EXPECT(verdict, nvshmem_##TN##_atomic_fetch_xor(word, 11, pe) == 14);          \
    }                                                                                \
  };

#define DEFINE_FLOAT(TN, T)                                                                     \
  struct floating_##TN : Body {                                                                 \
    static constexpr bool has(Scope scope) { return Sequence<int>::has(scope); }                \
    T* word;                                                                                    \
    Verdict* verdict;                                                                           \
    int pe;                                                                                     \
    template <class Where>                                                                      \
    ANYWHERE void operator()(Where /*at*/) const {                                              \
      nvshmemx_##TN##_atomic_add(word, (T)7.25F, pe);                                           \
      EXPECT(verdict, (float)nvshmemx_##TN##_atomic_fetch_add(word, (T) - 2.25F, pe) == 7.25F); \
    }                                                                                           \
  };

ISOMEM_AMO_EXTENDED_TYPES(DEFINE_EXTENDED)
ISOMEM_AMO_STANDARD_TYPES(DEFINE_STANDARD)
ISOMEM_AMO_BITWISE_TYPES(DEFINE_BITWISE)

/// Every sequence leaves 5 in its word.
template <class S, class T, bool wanted = true>
void check_sequence(const char* name) {
  if constexpr (wanted) {
    for (const Scope scope : scopes({Scope::thread, Scope::host})) {
      CAPTURE(name, name_of(scope));
      const Symmetric<T> words(3);
      const auto verdict = visible<Verdict>(1);
      S sequence{};
      sequence.word = words + 1;
      sequence.verdict = verdict.get();
      sequence.pe = next_pe();
      if (!run(scope, sequence)) continue;
      CHECK_VERDICT(verdict);
      const auto found = words.read();
      CHECK(std::vector<double>(found.begin(), found.end()) == std::vector<double>{0, 5, 0});
    }
  }
}

/// NVIDIA's library lacks, or gets wrong, some atomics of these 64-bit types.
constexpr bool is_sound(std::string_view name) {
  return is_isomem || !(name == "int64" || name == "longlong" || name == "ptrdiff" ||
                        name == "ulong" || name == "long" || name == "double");
}

__global__ void count_together(uint64_t* counter, uint32_t* tickets) {
  nvshmem_uint64_atomic_add(counter, 3, 0);
  nvshmem_uint32_atomic_inc(tickets + 1 + nvshmem_uint32_atomic_fetch_inc(tickets, 0), 0);
}

}  // namespace

TEST_CASE("atomics of every type"){
#define CHECK_EXTENDED(TN, T) check_sequence<extended_##TN, T, is_sound(#TN)>("extended " #TN);
#define CHECK_STANDARD(TN, T) check_sequence<standard_##TN, T, is_sound(#TN)>("standard " #TN);
#define CHECK_BITWISE(TN, T) check_sequence<bitwise_##TN, T>("bitwise " #TN);
    ISOMEM_AMO_EXTENDED_TYPES(CHECK_EXTENDED) ISOMEM_AMO_STANDARD_TYPES(CHECK_STANDARD)
        ISOMEM_AMO_BITWISE_TYPES(CHECK_BITWISE)}

TEST_CASE("every thread of every PE draws a different ticket", "[gpu]") {
  const size_t threads = size_t{4} * 128 * n_pes();
  const Symmetric<uint64_t> counter(1);
  const Symmetric<uint32_t> tickets(1 + threads);
  count_together<<<4, 128>>>(counter, tickets);
  settle();
  std::vector<uint32_t> expected(1 + threads, me() == 0 ? 1 : 0);
  expected[0] *= threads;
  CHECK(tickets.read() == expected);
  CHECK(counter.read()[0] == 3 * expected[0]);
}

#ifdef ISOMEM_VERSION

namespace {
ISOMEM_AMO_FLOAT_TYPES(DEFINE_FLOAT)
}

TEST_CASE("floating-point adds"){
#define CHECK_FLOAT(TN, T) check_sequence<floating_##TN, T>(#TN);
    ISOMEM_AMO_FLOAT_TYPES(CHECK_FLOAT)}

TEST_CASE("eight host threads on every PE count together") {
  int provided = 0;
  nvshmem_query_thread(&provided);
  CHECK(provided == NVSHMEM_THREAD_MULTIPLE);
  const Symmetric<int> counters(8 + 1);
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads;
  for (int t = 0; t < 8; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < 100; ++i) {
        nvshmem_int_atomic_inc(counters + 8, 0);
        wrong += nvshmem_int_atomic_fetch_inc(counters + t, next_pe()) != i ? 1 : 0;
        wrong += nvshmem_int_g(counters + t, next_pe()) != i + 1 ? 1 : 0;
      }
    });
  }
  for (auto& thread : threads) thread.join();
  nvshmem_barrier_all();
  CHECK(wrong == 0);
  CHECK(nvshmem_int_g(counters + 8, 0) == 800 * n_pes());
}

#endif
