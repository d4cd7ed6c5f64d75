// Collectives. The size is that of the larger buffer, and the root is the last PE.
#include "measure.h"

namespace perftest {
namespace {

DEFINE_MOVES(float, float)
DEFINE_MOVES(bfloat16, __nv_bfloat16)
DEFINE_REDUCTION(float, float, _sum)
DEFINE_REDUCTION(bfloat16, __nv_bfloat16, _sum)

enum class Kind { broadcast, fcollect, alltoall, scatter, gather, allreduce, reducescatter };

/// Small enough that a sum over 32 PEs is exact in bfloat16.
int element(int pe, size_t i) { return static_cast<int>((i + i / 61 + size_t{3} * pe) % 8); }

template <class Api, Kind kind, class T = typename Api::T>
struct Collective : Operation {
  static constexpr size_t element_bytes = sizeof(T);
  static constexpr bool has_parts = kind != Kind::broadcast && kind != Kind::allreduce;
  static constexpr bool has(Scope /*scope*/) {
    return is_isomem || (kind != Kind::scatter && kind != Kind::gather);
  }

  ANYWHERE static size_t count(const Buffers& b) {
    return has_parts ? b.part_bytes / sizeof(T) : b.bytes / sizeof(T);
  }

  static void prepare(const Buffers& b) {
    const std::array<T, 8> values{0.F, 1.F, 2.F, 3.F, 4.F, 5.F, 6.F, 7.F};
    std::vector<T> source(count(b) * (has_parts ? b.n_pes : 1));
    for (size_t i = 0; i < source.size(); ++i) source[i] = values[element(b.me, i)];
    copy_bytes(b.source, source.data(), source.size() * sizeof(T));
  }

  template <class Where>
  ANYWHERE static void step(Where at, const Buffers& b, int /*i*/) {
    T* const dest = reinterpret_cast<T*>(b.dest);
    const T* const source = reinterpret_cast<const T*>(b.source);
    if constexpr (kind == Kind::broadcast)
      Api::broadcast(at, b.team, dest, source, count(b), b.n_pes - 1);
    if constexpr (kind == Kind::scatter)
      Api::scatter(at, b.team, dest, source, count(b), b.n_pes - 1);
    if constexpr (kind == Kind::gather)
      Api::gather(at, b.team, dest, source, count(b), b.n_pes - 1);
    if constexpr (kind == Kind::fcollect) Api::fcollect(at, b.team, dest, source, count(b));
    if constexpr (kind == Kind::alltoall) Api::alltoall(at, b.team, dest, source, count(b));
    if constexpr (kind == Kind::allreduce) Api::reduce(at, b.team, dest, source, count(b));
    if constexpr (kind == Kind::reducescatter)
      Api::reduce_scatter(at, b.team, dest, source, count(b));
  }

  static int expected(const Buffers& b, size_t n, size_t i) {
    const size_t mine =
        kind == Kind::alltoall || kind == Kind::scatter || kind == Kind::reducescatter ? b.me * n
                                                                                       : 0;
    if (kind == Kind::broadcast || kind == Kind::scatter) return element(b.n_pes - 1, mine + i);
    if (kind < Kind::allreduce) return element(static_cast<int>(i / n), mine + i % n);
    int sum = 0;
    for (int pe = 0; pe < b.n_pes; ++pe) sum += element(pe, mine + i);
    return sum;
  }

  static bool check(const Buffers& b, int /*iterations*/) {
    if (kind == Kind::gather && b.me != b.n_pes - 1) return true;
    const bool collects = kind == Kind::fcollect || kind == Kind::alltoall || kind == Kind::gather;
    std::vector<T> found(count(b) * (collects ? b.n_pes : 1));
    copy_bytes(found.data(), b.dest, found.size() * sizeof(T));
    // Past the first million elements, a sample keeps the check quicker than the timing.
    for (size_t i = 0; i < found.size(); i += i < 1 << 20 ? 1 : 97) {
      if (static_cast<float>(found[i]) != static_cast<float>(expected(b, count(b), i)))
        return false;
    }
    return true;
  }
};

template <class Moves, class Sum>
void add_type(const char* type) {
  add<Collective<Moves, Kind::broadcast>>("broadcast", type);
  add<Collective<Moves, Kind::fcollect>>("fcollect", type);
  add<Collective<Moves, Kind::alltoall>>("alltoall", type);
  add<Collective<Moves, Kind::scatter>>("scatter", type);
  add<Collective<Moves, Kind::gather>>("gather", type);
  add<Collective<Sum, Kind::allreduce>>("allreduce", type);
  add<Collective<Sum, Kind::reducescatter>>("reducescatter", type);
}

}  // namespace

void add_collectives() {
  add_type<moves_float, float_sum_reduction>("float");
  add_type<moves_bfloat16, bfloat16_sum_reduction>("bfloat16");
}

}  // namespace perftest
