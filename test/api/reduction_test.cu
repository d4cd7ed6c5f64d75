// Reductions, against a serial reference.
#include "api/teams.h"

namespace {

#define DEFINE_STANDARD(TN, T)  \
  DEFINE_REDUCTION(TN, T, _sum) \
  DEFINE_REDUCTION(TN, T, _prod) DEFINE_REDUCTION(TN, T, _min) DEFINE_REDUCTION(TN, T, _max)
#define DEFINE_BITWISE(TN, T) \
  DEFINE_REDUCTION(TN, T, _and) DEFINE_REDUCTION(TN, T, _or) DEFINE_REDUCTION(TN, T, _xor)
ISOMEM_REDUCE_STANDARD_TYPES(DEFINE_STANDARD)
ISOMEM_REDUCE_BITWISE_TYPES(DEFINE_BITWISE)

enum Op { sum, prod, least, greatest, bit_and, bit_or, bit_xor };

/// Kernels take long to compile, so most types and operations get only some of them.
enum Kernels { none, one_block_reduce, all_kernels };

/// From -2 to 2, so that sums and products over 8 PEs are exact in every type, or wrap.
template <class T>
T element(int pe, size_t i) {
  const int value =
      static_cast<int>(((i * 2654435761 >> 7) + size_t{3} * pe * (i % 4 + 1)) % 5) - 2;
  return static_cast<T>(static_cast<std::conditional_t<std::is_integral_v<T>, int, float>>(value));
}

template <class T>
T serial(Op op, const std::vector<int>& members, size_t i) {
  using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;
  using Ring = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  auto total = static_cast<Wide>(element<T>(members[0], i));
  for (size_t m = 1; m < members.size(); ++m) {
    const auto x = static_cast<Wide>(element<T>(members[m], i));
    if (op == sum) total = static_cast<Wide>(static_cast<Ring>(total) + static_cast<Ring>(x));
    if (op == prod) total = static_cast<Wide>(static_cast<Ring>(total) * static_cast<Ring>(x));
    if (op == least) total = std::min(total, x);
    if (op == greatest) total = std::max(total, x);
    if constexpr (std::is_integral_v<T>) {
      if (op >= bit_and) total = op == bit_and ? total & x : op == bit_or ? total | x : total ^ x;
    }
  }
  return static_cast<T>(total);
}

struct Call {
  bool scatters;
  size_t dest;
  size_t source;  ///< The same as `dest` for a call in place.
  size_t count;
};

/// Makes the calls back to back, with no barrier between them.
template <class Api, Kernels kernels, class T = typename Api::T>
struct Calls : Body {
  static constexpr bool has(Scope scope) {
    return !in_kernel(scope) || kernels == all_kernels ||
           (kernels == one_block_reduce && scope == Scope::block);
  }
  nvshmem_team_t team;
  T* memory;
  const Call* calls;
  size_t count;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
    for (size_t i = 0; i < count; ++i) {
      const auto [scatters, dest, source, n] = calls[i];
      if (!scatters) Api::reduce(at, team, memory + dest, memory + source, n);
      if constexpr (kernels == all_kernels || Where::value >= Scope::host) {
        if (scatters) Api::reduce_scatter(at, team, memory + dest, memory + source, n);
      }
    }
  }
};

template <class Api, Kernels kernels, class T = typename Api::T>
void check_reductions(const char* name, Op op, const TestTeam& team, Scope scope,
                      const std::vector<size_t>& counts, dim3 block = 96) {
  if (!Calls<Api, kernels>::has(scope)) return;
  const auto calls = visible<Call>(4 * counts.size());
  size_t made = 0;
  size_t end = 0;
  const auto take = [&](size_t count) {
    return std::exchange(end, end + (count / 16 + 2) * 16) + (made % 3 == 0 ? 0 : end / 16 % 7);
  };
  for (const size_t count : counts) {
    for (int variant = 0; variant < 4; ++variant) {
      const bool scatters = variant % 2 != 0;
      const bool in_place = variant >= 2;
      if (scatters && ((kernels != all_kernels && in_kernel(scope)) || (in_place && !is_isomem)))
        continue;
      const size_t source = take(scatters ? count * n_pes() : count);
      calls[made] = {scatters, in_place ? source : take(count), source, count};
      ++made;
    }
  }
  std::vector<T> expected(end);
  for (size_t i = 0; i < end; ++i) expected[i] = element<T>(me(), i);
  const Symmetric<T> memory(expected);
  run(scope, Calls<Api, kernels>{{}, team.handle, memory, calls.get(), made}, block);

  const auto found = memory.read();
  for (size_t c = 0; c < made; ++c) {
    const auto [scatters, dest, source, count] = calls[c];
    const size_t mine = source + (scatters ? team.rank() * count : 0);
    // In place, a member's own part of the source is scratch.
    if (dest == source) std::copy_n(&found[mine], count, &expected[mine]);
    for (size_t i = 0; i < count; ++i) expected[dest + i] = serial<T>(op, team.members, mine + i);
  }
  CAPTURE(name, op, team.handle, name_of(scope));
  CHECK(first_difference(found, expected) == end);
}

__global__ void find_maxloc(double2* dest, const double2* source) {
  nvshmemx_double2_maxloc_reduce_block(NVSHMEM_TEAM_WORLD, dest, source, 1);
}

/// The last element of a sum in which each PE gives `count` times `mine`.
template <class Api, class T = typename Api::T>
T last_of_sum(Scope scope, T mine, size_t count) {
  const Symmetric<T> memory(std::vector<T>(2 * count, mine));
  const auto call = visible<Call>(1);
  call[0] = {false, count, 0, count};
  run(scope, Calls<Api, all_kernels>{{}, NVSHMEM_TEAM_WORLD, memory, call.get(), 1});
  return memory.read().back();
}

}  // namespace

#define CHECK_OP(TN, suffix, op, kernels) \
  check_reductions<TN##suffix##_reduction, kernels>(#TN, op, test_teams()[0], scope, {3, 1100});

TEST_CASE("every reduction of every type equals a serial reference", "[algorithm]") {
  for (const Scope scope : scopes()) {
#define CHECK_STANDARD(TN, T)     \
  CHECK_OP(TN, _sum, sum, none)   \
  CHECK_OP(TN, _prod, prod, none) \
  CHECK_OP(TN, _min, least, none) CHECK_OP(TN, _max, greatest, one_block_reduce)
#define CHECK_BITWISE(TN, T)        \
  CHECK_OP(TN, _and, bit_and, none) \
  CHECK_OP(TN, _or, bit_or, none) CHECK_OP(TN, _xor, bit_xor, none)
    ISOMEM_REDUCE_STANDARD_TYPES(CHECK_STANDARD)
    ISOMEM_REDUCE_BITWISE_TYPES(CHECK_BITWISE)
    if (!in_kernel(scope)) continue;
    CHECK_OP(half, _min, least, one_block_reduce)
    CHECK_OP(int, _prod, prod, one_block_reduce)
    CHECK_OP(uint16, _and, bit_and, one_block_reduce)
    CHECK_OP(uint64, _or, bit_or, one_block_reduce)
    CHECK_OP(uint8, _xor, bit_xor, one_block_reduce)
  }
}

TEST_CASE("sums of any size, on any team and from any scope, equal a serial reference",
          "[algorithm]") {
  for (const TestTeam& team : test_teams()) {
    for (const Scope scope : scopes()) {
      const size_t large = scope == Scope::thread || scope == Scope::warp ? 2501
                           : is_isomem                                    ? 30001
                                                                          : 9001;
      check_reductions<float_sum_reduction, all_kernels>("float", sum, team, scope,
                                                         {1, 2, 16, 255, 1024, large});
      check_reductions<bfloat16_sum_reduction, all_kernels>("bfloat16", sum, team, scope,
                                                            {1, 7, 1001, large});
    }
  }
}

TEST_CASE("a reduce-scatter far larger than any scratch works", "[isomem]") {
  check_reductions<float_sum_reduction, all_kernels>("float", sum, test_teams()[0], Scope::stream,
                                                     {size_t{1500001} / n_pes()});
}

TEST_CASE("blocks of any shape reduce", "[gpu][isomem]") {
  for (const dim3 block : {dim3(1), dim3(5), dim3(33), dim3(5, 7, 3), dim3(1024)}) {
    check_reductions<float_max_reduction, one_block_reduce>("float", greatest, test_teams()[0],
                                                            Scope::block, {9, 1000, 20001}, block);
  }
}

TEST_CASE("sums are taken in rank order, and in float for 16-bit types", "[isomem]") {
  const bool may_regroup =
      !all_are_mapped() || nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, +Symmetric<int>(1)) != nullptr;
  if (may_regroup && std::getenv("ISOMEM_RANK_ORDER") == nullptr) {
    WARN("Skipped: a switch or an island adds in its own order.");
    return;
  }
  for (const Scope scope : scopes()) {
    for (const size_t count : {1, 2000, 50000}) {
      CAPTURE(name_of(scope), count);
      // Added to 2^24 one at a time, each 1 is lost.
      CHECK(last_of_sum<float_sum_reduction>(scope, me() == 0 ? 0x1p24F : 1.F, count) == 0x1p24F);
      // So would it be added to 256, in bfloat16.
      const auto total =
          last_of_sum<bfloat16_sum_reduction>(scope, __nv_bfloat16(me() == 0 ? 256.F : 1.F), count);
      CHECK(static_cast<float>(total) == static_cast<float>(__nv_bfloat16(255.F + n_pes())));
    }
  }
}

TEST_CASE("maxloc gives the greatest value, at its least location", "[gpu]") {
  // The last two PEs tie, but not for NVIDIA's library, whose PEs then disagree.
  const int top = std::max(n_pes() - (is_isomem ? 2 : 1), 0);
  const Symmetric<double2> memory(
      std::vector<double2>{{std::min(me(), top) - 10.0, 100.0 + me()}, {}});
  find_maxloc<<<1, 64>>>(memory + 1, memory);
  settle();
  CHECK(memory.read()[1].x == top - 10.0);
  CHECK(memory.read()[1].y == 100.0 + top);
}
