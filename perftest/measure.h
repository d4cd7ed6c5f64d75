// Timing an operation in any scope.
//
// An operation is a struct with:
//   has(scope)               whether the library has that form
//   takes_part(pe)           which PEs run it
//   step(at, buffers, i)     iteration i, counted from 1
//   check(buffers, n)        whether this PE's memory is right after n iterations
// It may also have its own `prepare(buffers)`, to fill the source, and a `begin(at, buffers)`.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "modules.h"
#include "options.h"
#include "scoped_calls.h"

namespace perftest {

using namespace harness;

struct Buffers {
  char* dest;
  char* source;
  uint64_t* signal;
  size_t bytes;
  size_t message;
  size_t part_bytes;  ///< A PE's share of `bytes`: whole elements, and at least one.
  int me;
  int n_pes;
  bool quiet;
  nvshmem_team_t team;
};

struct Result {
  double microseconds;  ///< Per iteration.
  size_t bytes;
  size_t calls;  ///< Per iteration.
  bool correct;
};

/// Nothing if the library has no such call.
using Benchmark = std::function<std::optional<Result>(const Case&)>;

/// By operation, then type.
std::map<std::string, std::map<std::string, Benchmark>>& benchmarks();

/// Collective.
double slowest(double mine);

/// Byte `i` of the source of `pe`.
inline char pattern(int pe, size_t i) {
  return static_cast<char>((i * 2654435761 >> 16) + size_t{37} * (pe + 1));
}

std::vector<char> fetch(const void* address, size_t bytes);

struct Operation {
  static constexpr size_t element_bytes = 1;
  static constexpr bool one_element_per_call = false;
  /// Then its time is half as much again if the word lies in the far half of L2.
  static constexpr bool waits_on_one_word = false;
  static constexpr bool has(Scope /*scope*/) { return true; }
  static bool takes_part(int /*pe*/) { return true; }
  static void prepare(const Buffers& buffers);
  template <class Where>
  ANYWHERE static void begin(Where /*at*/, const Buffers& /*buffers*/) {}
};

/// The memory, stream and clocks of one case.
class Bench {
 public:
  /// Each `place` has other addresses.
  Bench(const Case& spec, size_t element_bytes, bool one_element_per_call, int place);
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench();

  /// The median of five runs, each the slowest PE's. `issue(n)` makes or queues n iterations.
  Result run(const std::function<void(int)>& issue, const std::function<bool(int)>& check);

  Buffers buffers{};
  cudaStream_t stream = nullptr;
  int threads;

 private:
  double time_once(const std::function<void(int)>& issue, int iterations);

  const Case& spec_;
  char* memory_;
};

template <class Op, class Where>
ANYWHERE void iterate(Where at, const Buffers& buffers, int iterations) {
  Op::begin(at, buffers);
  for (int i = 1; i <= iterations; ++i) Op::step(at, buffers, i);
  if (at.leads()) untyped::quiet(at);
}

template <class Op, class Where>
__global__ void iterate_in_kernel(const Buffers buffers, int iterations) {
  iterate<Op>(Where{}, buffers, iterations);
}

template <class Op>
Result measure_at(const Case& spec, int place) {
  Bench bench(spec, Op::element_bytes, Op::one_element_per_call, place);
  Op::prepare(bench.buffers);
  const bool sits_out = bench.buffers.me >= bench.buffers.n_pes;
  const auto issue = [&](int iterations) {
    if (sits_out || !Op::takes_part(bench.buffers.me)) return;
    with_scope(spec.scope, bench.stream, [&](auto at) {
      using Where = decltype(at);
      if constexpr (!Op::has(Where::value)) {
        return;
      } else if constexpr (in_kernel(Where::value)) {
        iterate_in_kernel<Op, Where>
            <<<spec.blocks, bench.threads, 0, bench.stream>>>(bench.buffers, iterations);
        require(cudaGetLastError());
      } else {
        iterate<Op>(at, bench.buffers, iterations);
      }
    });
  };
  return bench.run(
      issue, [&](int iterations) { return sits_out || Op::check(bench.buffers, iterations); });
}

template <class Op>
std::optional<Result> measure(const Case& spec) {
  if (!Op::has(spec.scope) || (!on_gpu() && spec.scope != Scope::host)) return {};
  const bool place_matters = Op::waits_on_one_word && in_kernel(spec.scope) && spec.bytes <= 8;
  const int places = place_matters ? 16 : 1;
  Result mean = measure_at<Op>(spec, 0);
  for (int place = 1; place < places; ++place) {
    const Result next = measure_at<Op>(spec, place);
    mean.microseconds += next.microseconds;
    mean.correct &= next.correct;
  }
  mean.microseconds /= places;
  return mean;
}

/// With no type, the operation ignores --type.
template <class Op>
void add(const std::string& operation, const std::string& type = "") {
  benchmarks()[operation][type] = measure<Op>;
}

void add_transfers();
void add_collectives();
void add_synchronisation();

}  // namespace perftest
