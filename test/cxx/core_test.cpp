// What the tile calls and the C++ API do in a kernel, with PEs as threads under ThreadSanitizer.
// Buffers change between calls with no barrier but the calls' own.
#include "isomem/core/group.h"

namespace isomem::core {
struct Block : Thread {};  // Only a GPU has these.
struct Grid;
}  // namespace isomem::core

#include "core/threads.h"
#include "cxx/matrix.h"
#include "cxx/tiles.h"
#include "isomem/c/inspected_call.h"
#include "isomem/cxx/device_call.h"
#include "isomem/tile/device_call.h"
#include "support/catch.h"

namespace {

constexpr size_t room = 1 << 20;
constexpr int whole = NVSHMEM_TEAM_WORLD;

/// The calls make their group from nothing, as a kernel's threads can.
struct Own {
  static constexpr int lanes = ThreadGroup::lanes;
  static constexpr int typical_size = ThreadGroup::typical_size;
  static inline thread_local const ThreadGroup* group;
  static int rank() { return group->rank(); }
  static int size() { return group->size(); }
  static void sync() { group->sync(); }
  static bool all(bool holds) { return group->all(holds); }
};

template <class Body>
bool run(ThreadJob& job, int threads, Body body) {
  return job.run(threads, [&](const ThreadGroup& group, const State& state) {
    Own::group = &group;
    const isomem::c::DeviceCall<Own> plain(state);
    return body(state, isomem::cxx::over<Own>(state, plain), isomem::tile::over<Own>(state, plain));
  });
}

template <class Tiles, class Operands>
int make(Call call, const Tiles& tiles, const Operands& operands, const State& state, int root) {
  using namespace nvshmemx;
  constexpr auto push = NVLS_ONE_SHOT_PUSH_NBI;
  const int next = (state.my_pe + 1) % state.n_pes;
  if (call <= Call::broadcast) tiles.call.barrier(whole);  // These are one-sided.
  int status = 0;
  switch (call) {
    case Call::put:
    case Call::get:
      status = tiles.transfer(operands, call == Call::put, next);
      break;
    case Call::broadcast:
      if (state.my_pe == root) status = tiles.template push<push>(Kind::broadcast, whole, operands);
      break;
    case Call::allgather:
      status = tiles.template push<push>(Kind::fcollect, whole, operands);
      break;
    case Call::reduce_by_root:
      return tiles.template reduce<NVLS_TWO_SHOT_PUSH_NBI>(Op::sum, whole, operands, root);
    case Call::rooted_reduce:
      return tiles.reduce_on_root(Op::sum, Role::for_itself, whole, operands, root);
    default:
      return tiles.template reduce<NVLS_ONE_SHOT_PULL_NBI>(Op::sum, whole, operands);
  }
  return status | tiles.template wait<push>(whole);
}

bool tiles_are_right(ThreadJob& job, unsigned seeds) {
  return run(job, 3, [&](const State& state, const auto& /*cxx*/, const auto& tiles) {
    float* const sources = ThreadJob::heap<float>(state);
    float* const dests = ThreadJob::heap<float>(state, room);
    bool ok = true;
    for (unsigned seed = 0; seed < seeds; ++seed) {
      const Geometry g(seed, state.n_pes);
      for (Call call{}; call != Call::count; call = Call(int(call) + 1)) {
        for (int i = Own::rank(); i < g.elements; i += Own::size()) {
          sources[i] = tile_input(state.my_pe, i);
          dests[i] = untouched;
        }
        ok &= 0 == g.with_tensors(call, sources, dests, [&](auto... arguments) {
          return make(call, tiles, isomem::tile::operands(arguments..., 0), state, g.root);
        });
        if (Own::rank() == 0) {
          const auto expected = tile_result(g, call, state.my_pe, state.n_pes, std::plus{});
          ok &= std::equal(expected.begin(), expected.end(),
                           call == Call::reduce_in_place ? sources : dests);
        }
        Own::sync();
      }
    }
    return ok;
  });
}

}  // namespace

TEST_CASE("every tile call is right for odd shapes, strides and bounds") {
  const int pes = GENERATE(1, 2, 3, 8);
  ThreadJob job(pes);
  CHECK(tiles_are_right(job, pes == 8 ? 6 : 24));
}

TEST_CASE("tiles of whole vectors go through a multicast address") {
  constexpr int pes = 3;
  ThreadJob job(pes);
  Switch in(job, pes);
  CHECK(tiles_are_right(job, 16));

  // A switch that leaves a member out shows that it was used.
  in.copies.pop_back();
  in.window.emplace(in.alias.get(), ThreadJob::stride, in.copies);
  CHECK_FALSE(tiles_are_right(job, 16));
}

TEST_CASE("tiles of different shapes, a flag or a bad root are refused") {
  ThreadJob job(1);
  CHECK(run(job, 1, [](const State& state, const auto& /*cxx*/, const auto& tiles) {
    using namespace nvshmemx;
    float* const data = ThreadJob::heap<float>(state);
    const auto row = [&](int64_t count, int offset) {
      return Tensor(data + offset, make_layout(make_shape(count), make_stride(ConstInt<1>{})));
    };
    const auto of = [&](int64_t from, int64_t to, uint64_t flag) {
      return isomem::tile::operands(row(from, 0), row(to, 8), make_shape(), make_shape(), flag);
    };
    constexpr int refused = NVSHMEMX_ERROR_INVALID_VALUE;
    data[0] = 1;
    return tiles.transfer(of(2, 3, 0), true, 0) == refused &&
           tiles.transfer(of(2, 2, 1), true, 0) == refused &&
           tiles.transfer(of(1L << 31, 1L << 31, 0), true, 0) == refused &&
           tiles.reduce_on_root(Op::sum, Role::for_itself, whole, of(2, 2, 0), 2) == refused &&
           tiles.reduce_on_root(Op::sum, Role::for_itself, whole, of(2, 2, 0), 1) == 0 &&
           tiles.transfer(of(-2, -2, 0), true, 0) == 0 && data[8] == 0;
  }));
  CHECK(job.mailbox.refusal != 0);
}

TEST_CASE("a reduction by a function goes in the order of the ranks, also in place") {
  const int pes = GENERATE(1, 2, 3, 8);
  ThreadJob job(pes);
  CHECK(run(job, 3, [&](const State& state, const auto& cxx, const auto& /*tiles*/) {
    Matrix* const source = ThreadJob::heap<Matrix>(state, 4);
    bool ok = true;
    for (const size_t count : {0, 1, 5, 131}) {
      for (const Kind kind : {Kind::reduce, Kind::reduce_scatter}) {
        for (Matrix* const dest : {ThreadJob::heap<Matrix>(state, room), source}) {
          for (size_t i = Own::rank(); i < count * pes; i += Own::size())
            source[i] = Matrix::of(state.my_pe, i);
          ok &= cxx.reduce_by(kind, Multiply{}, whole, dest, source, count) == 0;
          const size_t first = kind == Kind::reduce ? 0 : count * state.my_pe;
          for (size_t i = Own::rank(); i < count; i += Own::size())
            ok &= dest[i] == product_over(pes, first + i);
        }
      }
    }
    return ok;
  }));
}

TEST_CASE("arrive publishes and does not wait, and wait sees what all published") {
  const int pes = GENERATE(2, 3, 8);
  ThreadJob job(pes);
  std::atomic<int> arrivals = 0;
  CHECK(run(job, 2, [&](const State& state, const auto& cxx, const auto& /*tiles*/) {
    bool ok = true;
    for (int round = 0; round < 20; ++round) {
      int* const words = ThreadJob::heap<int>(state) + round % 2 * Own::size();
      words[Own::rank()] = round;
      // Each comes only once the one before it is back from `arrive`.
      while (arrivals.load(std::memory_order_relaxed) < round * pes + state.my_pe)
        std::this_thread::yield();
      cxx.arrive(whole);
      if (Own::rank() == 0) arrivals.fetch_add(1, std::memory_order_relaxed);
      cxx.wait(whole);
      for (int pe = 0; pe < pes; ++pe)
        ok &= reinterpret_cast<int*>(in_slot(state, words, pe))[1 - Own::rank()] == round;
    }
    return ok;
  }));
}

// A checked call that was posted here would be compared with a peer's next collective.
TEST_CASE("across islands, arrive leaves no trace, even if it is checked") {
  const bool spans = GENERATE(false, true);
  ThreadJob job(2);
  State state = job.state(0);
  state.queues.depth = 8;
  team_table(state)->mapped[whole] = {spans ? -2 : 2, 0, 0, 1};
  team_table(state)->workers[whole] = 2;
  isomem::core::queue::Cursors cursors{};
  state.queues.cursors = &cursors;
  const isomem::c::InspectedCall<Thread, true> checked(state, "arrive");
  CHECK(isomem::cxx::over<Thread>(state, checked).arrive(whole) == 0);
  CHECK(std::all_of(state.base, state.base + team_bytes, [](char c) { return c == 0; }) == spans);
}

TEST_CASE("a bulk copy moves exactly its bytes, and keeps within its staging") {
  const size_t lent = GENERATE(639, 767, 5000);
  const size_t bytes = GENERATE(720, 721, 1024, 4099, 70001);
  const auto [to, from] = GENERATE(table<size_t, size_t>({{0, 0}, {5, 21}, {15, 15}, {4, 8}}));
  ThreadJob job(1);
  const State state = job.state(0);
  char* const source = ThreadJob::heap<char>(state, from);
  char* const dest = ThreadJob::heap<char>(state, room + to);
  char* const staging = ThreadJob::heap<char>(state, 2 * room + 1);
  for (size_t i = 0; i < bytes + 16; ++i) source[i] = static_cast<char>(1 + i % 251);

  const bool suits = lent >= 767 && bytes > 720 && to % 16 == from % 16;
  CHECK(suits == run(job, 3, [&, to = dest](const State&, const auto& cxx, const auto& /*tiles*/) {
          return cxx.try_in_bulk(route::to_pe(to, source, bytes, 0), {staging, lent});
        }));
  CHECK(std::equal(source, source + bytes, dest) == suits);
  CHECK((dest[-1] | dest[bytes] | staging[-1] | staging[lent]) == 0);
}
