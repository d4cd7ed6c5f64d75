// Buffers here are plain memory that changes between calls, with no barrier. So ThreadSanitizer
// reports any collective that touches one before its owner has entered or after it has returned.
#include "isomem/core/collective.h"

#include "core/threads.h"
#include "support/catch.h"

namespace {

constexpr size_t room = 1 << 20;

float input(int pe, int round, size_t i) {
  return static_cast<float>((i + size_t{5} * pe + round) % 11) - 5;
}

float expected(const Collective& c, int pes, int me, int round, size_t i) {
  const size_t count = c.bytes / sizeof(float);
  const size_t part = c.source_has_parts() ? me * count : 0;
  if (!c.reduces())
    return input(c.is_from_root() ? c.root : static_cast<int>(i / count), round, part + i % count);
  float sum = 0;
  for (int pe = 0; pe < pes; ++pe) sum += input(pe, round, part + i);
  return sum;
}

/// One thread of `sharers` fills its share of the source, has `run` run the collective, and checks
/// its share of the result.
template <class Run>
bool checked(const State& state, Kind kind, size_t count, int round, int thread, int sharers,
             Run run) {
  float* const source = ThreadJob::heap<float>(state) + round % 3;
  float* const dest = ThreadJob::heap<float>(state, room) + round % 2;
  const size_t bytes = count * sizeof(float);
  const Collective c{kind,
                     Op::sum,
                     round % state.n_pes,
                     reinterpret_cast<char*>(dest),
                     reinterpret_cast<char*>(source),
                     bytes,
                     bytes};
  for (size_t i = thread; i < count * state.n_pes; i += sharers)
    source[i] = input(state.my_pe, round, i);
  bool ok = run(c);
  const size_t results = kind == Kind::gather && state.my_pe != c.root
                             ? 0
                             : count * (c.dest_has_parts() ? state.n_pes : 1);
  for (size_t i = thread; i < results; i += sharers)
    ok &= dest[i] == expected(c, state.n_pes, state.my_pe, round, i);
  return ok;
}

bool every_kind(const ThreadGroup& group, const State& state, Algorithm algorithm,
                std::initializer_list<size_t> counts) {
  bool ok = true;
  int round = 0;
  for (const size_t count : counts) {
    for (int kind = 0; kind < static_cast<int>(Kind::barrier); ++kind) {
      ok &= checked(state, static_cast<Kind>(kind), count, ++round, group.rank(), group.size(),
                    [&](const Collective& c) {
                      return c.reduces()
                                 ? run_collective<float>(group, state, world(state), c, algorithm)
                                 : run_collective<void>(group, state, world(state), c, algorithm);
                    });
    }
  }
  return ok;
}

}  // namespace

TEST_CASE("every collective, by every algorithm, needs no barrier around it") {
  const auto algorithm = static_cast<Algorithm>(GENERATE(range(1, 6)));
  const auto [pes, threads] = GENERATE(table<int, int>({{1, 2}, {2, 9}, {3, 1}, {5, 3}, {8, 2}}));
  CAPTURE(algorithm, pes, threads);
  ThreadJob job(pes);
  const Switch multicast(job, pes);
  CHECK(job.run(threads, [&](const ThreadGroup& group, const State& state) {
    return every_kind(group, state, algorithm, {1, 2, 12, 2001});
  }));
}

TEST_CASE("when the packets' flag wraps, those of the last lap are not believed") {
  ThreadJob job(3);
  for (int pe = 0; pe < 3; ++pe) {
    ChannelMemory& channel = *world(job.state(pe)).channel;
    channel.rounds = UINT32_MAX - 7;
    // Seven short calls come before the wrap and seven after, so the first long one has flag 8.
    for (uint64_t& packet : channel.inbox[0]) packet = uint64_t{8} << 32;
  }
  CHECK(job.run(2, [](const ThreadGroup& group, const State& state) {
    return every_kind(group, state, Algorithm::packets, {1, 1, 500});
  }));
}

TEST_CASE("blocks share a collective, however many they are") {
  constexpr int pes = 2;
  ThreadJob job(pes);
  for (const int blocks : {3, 1, channels + 2}) {
    CAPTURE(blocks);
    CHECK(job.run(blocks, [&](const ThreadGroup& grid, const State& state) {
      bool ok = true;
      for (const size_t count : {5, 9000}) {
        ok &= checked(state, Kind::reduce, count, 0, grid.rank(), blocks, [&](const Collective& c) {
          return run_across_blocks<float>(Thread{}, state, world(state), c, grid.rank(), blocks);
        });
      }
      return ok;
    }));
  }
}

TEST_CASE("an abort ends a round of packets, which has said whom it waits for") {
  ThreadJob job(3);
  auto is_named = job.abort_when_late(1);
  CHECK(job.run(1, [](const ThreadGroup& group, const State& state) {
    char* const data = ThreadJob::heap<char>(state);
    return state.my_pe == 1 ||
           !run_collective<uint32_t>(group, state, world(state),
                                     {Kind::reduce, Op::max, 0, data, data, 4, 4},
                                     Algorithm::packets);
  }));
  CHECK(is_named.get());
}

TEST_CASE("slices cover any size, also past 32 bits") {
  for (const size_t bytes : {size_t{0}, size_t{1}, size_t{1000}, size_t{100} << 30}) {
    for (const uint32_t ways : {1, 3, 1024}) {
      const size_t length = slice_length(bytes, ways);
      CHECK(length % 16 == 0);
      CHECK(length * ways >= bytes);
      CHECK(length <= bytes / ways + (bytes >> 32 == 0 ? 16 : 1 << 16));
    }
  }
}
