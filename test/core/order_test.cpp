// Payloads here are plain memory, so ThreadSanitizer reports any release or acquire that is
// missing.
#include <algorithm>

#include "core/threads.h"
#include "isomem/core/barrier.h"
#include "isomem/core/route.h"
#include "isomem/core/wait.h"
#include "support/catch.h"

namespace {

constexpr uint64_t rounds = 50;
constexpr size_t words = 300;

enum class Await {
  wait_until,
  test,
  observe,
  wait_all,
  wait_any,
  wait_some,
  test_all,
  test_any,
  test_some,
  get_and_fence
};
enum class Publish { signal_set, signal_add, fence, quiet };

bool await(Await how, const ThreadGroup& group, const State& state, const uint64_t* flag,
           uint64_t round) {
  const Watch<uint64_t> watch{flag, 1, nullptr, Compare::ge, round, nullptr};
  if (how == Await::wait_all) return wait_until_all(group, state, watch);
  uint64_t seen = 0;
  size_t index = 0;
  size_t found = 0;
  const auto ready = [&] {
    switch (how) {
      case Await::wait_until:
        return wait_until(state, flag, Compare::ge, round, seen);
      case Await::wait_any:
        return wait_until_any(state, watch, index);
      case Await::wait_some:
        return wait_until_some(state, watch, &index, found);
      case Await::test:
        return test(flag, Compare::ge, round);
      case Await::observe:
        return observe(flag) >= round;
      case Await::test_all:
        return watch.test_all();
      case Await::test_any:
        return watch.test_any() == 0;
      case Await::test_some:
        return watch.test_some(&index) == 1;
      default:
        return g(state, flag, state.my_pe) >= round && (fence(), true);
    }
  };
  return group.all(group.rank() != 0 || spin(state, ready, [](uint32_t /*since*/) {}));
}

void publish(Publish how, const ThreadGroup& group, const State& state, uint64_t* inbox,
             const uint64_t* outbox, uint64_t* flag, uint64_t round) {
  const int peer = 1 - state.my_pe;
  const auto put = route::to_pe(inbox, outbox, 8 * words, peer);
  if (how == Publish::signal_set || how == Publish::signal_add) {
    const bool add = how == Publish::signal_add;
    const Signal then{flag, add ? 1 : round, add};
    return route::transfer(group, state, put, true, &then);
  }
  route::transfer(group, state, put, true);
  if (group.rank() != 0) return;
  how == Publish::fence ? fence() : quiet();
  p(state, flag, round, peer);
}

}  // namespace

TEST_CASE("a changing payload is never stale, however it is published and awaited") {
  const auto awaited = static_cast<Await>(GENERATE(range(0, 10)));
  const auto published = static_cast<Publish>(GENERATE(range(0, 4)));
  CAPTURE(awaited, published);
  CHECK(ThreadJob(2).run(3, [&](const ThreadGroup& group, const State& state) {
    auto* const flag = ThreadJob::heap<uint64_t>(state);
    auto* const inbox = flag + 2;
    auto* const outbox = inbox + words;
    bool ok = true;
    for (uint64_t round = 1; round <= rounds; ++round) {
      const auto receive = [&] {
        ok &= await(awaited, group, state, flag, round);
        ok &= std::count(inbox, inbox + words, round) == words;
      };
      if (state.my_pe == 1) receive();
      // Members fill other words than they will copy, so the put's first sync matters.
      for (size_t i = group.rank(); i < words; i += group.size()) outbox[i] = round;
      publish(published, group, state, inbox, outbox, flag, round);
      if (state.my_pe == 0) receive();
    }
    return ok;
  }));
}

TEST_CASE("a barrier publishes every member's writes, also where its count wraps") {
  const int pes = GENERATE(1, 2, 3, 5, 9);
  const int threads = GENERATE(1, 3);
  CAPTURE(pes, threads);
  ThreadJob job(pes);
  for (int pe = 0; pe < pes; ++pe) {
    std::fill_n(world(job.state(pe)).channel->flags, pes, UINT32_MAX - rounds);
  }
  CHECK(job.run(threads, [&](const ThreadGroup& group, const State& state) {
    auto* const slots = ThreadJob::heap<uint64_t>(state);
    bool ok = true;
    for (uint64_t round = 1; round <= rounds; ++round) {
      *reinterpret_cast<uint64_t*>(in_slot(state, slots + group.rank(), (state.my_pe + 1) % pes)) =
          round;
      ok &= barrier(group, state, world(state));
      ok &= std::count(slots, slots + threads, round) == threads;
      ok &= barrier(group, state, world(state));
    }
    return ok;
  }));
}

TEST_CASE("an abort ends a barrier for the whole group, which has said whom it waits for") {
  ThreadJob job(3);
  auto is_named = job.abort_when_late(2);
  CHECK(job.run(2, [&](const ThreadGroup& group, const State& state) {
    return state.my_pe == 2 || !barrier(group, state, world(state));
  }));
  CHECK(is_named.get());
}

TEST_CASE("the report of a variable outside the heap keeps its seal, and says where that is") {
  ThreadJob job(2);
  const State state = job.state(1);
  report_variable(state, Pulse::tick, Stall::until, reinterpret_cast<int*>(state.base - 8),
                  Compare::eq, 1, 0);
  const Stall& stall = job.mailbox.stalls[arch::waiter() % Mailbox::most_stalls];
  CHECK((stall.place ^ Stall::seal(stall.head, stall.wanted)) == (1ULL << Stall::offset_bits) - 8);
}

TEST_CASE("atomics from every thread of every PE add up") {
  ThreadJob job(3);
  job.run(2, [](const ThreadGroup& /*group*/, const State& state) {
    for (int i = 0; i < 1000; ++i) {
      atomic<Amo::add, uint32_t>(state, ThreadJob::heap<uint32_t>(state), 1, 0, 0);
      atomic<Amo::add, double>(state, ThreadJob::heap<double>(state, 8), 0.5, 0, 0);
    }
    return true;
  });
  CHECK(*ThreadJob::heap<uint32_t>(job.state(0)) == 6000);
  CHECK(*ThreadJob::heap<double>(job.state(0), 8) == 3000);
}
