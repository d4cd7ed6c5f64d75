// The collectives that move data, against a serial reference.
#include "api/teams.h"

namespace {

ISOMEM_RMA_TYPES(DEFINE_MOVES)

enum Kind { broadcast, fcollect, alltoall, scatter, gather };
constexpr int kinds = is_isomem ? 5 : 3;

/// Offsets and counts are in elements.
struct Call {
  int kind;
  int root;
  size_t dest;
  size_t source;
  size_t count;
};

/// Makes the calls back to back, with no barrier between them.
template <class Api, bool in_kernels, class T = typename Api::T>
struct Calls : Body {
  static constexpr bool has(Scope scope) { return in_kernels || !in_kernel(scope); }
  nvshmem_team_t team;
  T* dests;
  const T* sources;
  const Call* calls;
  size_t count;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
    for (size_t i = 0; i < count; ++i) {
      const auto [kind, root, dest, source, n] = calls[i];
      if (kind == broadcast) Api::broadcast(at, team, dests + dest, sources + source, n, root);
      if (kind == fcollect) Api::fcollect(at, team, dests + dest, sources + source, n);
      if (kind == alltoall) Api::alltoall(at, team, dests + dest, sources + source, n);
      if (kind == scatter) Api::scatter(at, team, dests + dest, sources + source, n, root);
      if (kind == gather) Api::gather(at, team, dests + dest, sources + source, n, root);
    }
  }
};

template <class Api, bool in_kernels, class T = typename Api::T>
void check_moves(const TestTeam& team, Scope scope, const std::vector<size_t>& counts) {
  const auto calls = visible<Call>(kinds * counts.size());
  size_t made = 0;
  size_t end = 0;
  for (const size_t count : counts) {
    for (int kind = 0; kind < kinds; ++kind, ++made) {
      // Every third call has its buffers aligned.
      const size_t skew = made % 3 == 0 ? 0 : made;
      calls[made] = {kind, static_cast<int>(made) % team.size(), end + skew % 13, skew % 7, count};
      end += (count * n_pes() / 16 + 2) * 16;
    }
  }
  const size_t source_bytes = (counts.back() * n_pes() + 7) * sizeof(T);
  const Symmetric<uint8_t> sources(pattern(me(), source_bytes));
  const Symmetric<uint8_t> dests(end * sizeof(T));
  run(scope, Calls<Api, in_kernels>{{},
                                    team.handle,
                                    reinterpret_cast<T*>(+dests),
                                    reinterpret_cast<T*>(+sources),
                                    calls.get(),
                                    made});

  std::vector<uint8_t> expected(end * sizeof(T));
  for (int sender = 0; sender < team.size(); ++sender) {
    const auto theirs = pattern(team.members[sender], source_bytes);
    for (size_t i = 0; i < made; ++i) {
      const auto [kind, root, dest, source, count] = calls[i];
      const bool from_root = kind == broadcast || kind == scatter;
      if ((from_root && sender != root) || (kind == gather && team.rank() != root)) continue;
      const size_t from = source + (kind == alltoall || kind == scatter ? team.rank() * count : 0);
      std::copy_n(&theirs[from * sizeof(T)], count * sizeof(T),
                  &expected[(dest + (from_root ? 0 : sender * count)) * sizeof(T)]);
    }
  }
  CAPTURE(team.handle, name_of(scope), sizeof(T));
  CHECK(first_difference(dests.read(), expected) == expected.size());
}

struct InPlace : Body {
  nvshmem_team_t team;
  uint8_t* broadcast_buffer;
  uint8_t* collect_buffer;
  size_t bytes;
  int rank;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
    moves_uint8::broadcast(at, team, broadcast_buffer, broadcast_buffer, bytes, 0);
    moves_uint8::fcollect(at, team, collect_buffer, collect_buffer + rank * bytes, bytes);
  }
};

/// The root changes its source after each call, and the others keep each result.
struct RootRunsAhead : Body {
  static constexpr bool has(Scope scope) { return scope != Scope::stream; }
  uint64_t* value;
  uint64_t* results;
  int rounds;
  int me;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
    for (int round = 0; round < rounds; ++round) {
      if (at.leads()) untyped::p(at.single(), value, round + 1, me);
      untyped::quiet(at.single());
      at.sync();
#ifdef __CUDA_ARCH__
      if (me == 1 && round % 8 == 0) __nanosleep(5000);
#endif
      moves_uint64::broadcast(at, NVSHMEM_TEAM_WORLD, results + round, value, 1, 0);
    }
  }
};

struct TeamBarriers : Body {
  nvshmem_team_t team;
  uint8_t* inbox;
  const uint8_t* source;
  int next;
  int me;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
    untyped::put(at, inbox, source, 1, next);
    untyped::barrier(at, team);
    untyped::get(at, inbox + 1, inbox, 1, me);
    untyped::team_sync(at, team);
  }
};

}  // namespace

TEST_CASE("collectives that move data equal a serial reference", "[algorithm]") {
  for (const TestTeam& team : test_teams()) {
    for (const Scope scope : scopes()) {
      const size_t large = scope == Scope::thread || scope == Scope::warp ? 9001 : 150001;
      std::vector<size_t> counts{1, 7, 8, 64, 1000, 4096, large};
      if (is_isomem) counts.insert(counts.begin(), 0);
      check_moves<moves_uint8, true>(team, scope, counts);
    }
  }
}

TEST_CASE("they count elements of every type") {
  for (const Scope scope : {Scope::host, Scope::stream}) {
#define CHECK_TYPE(TN, T) check_moves<moves_##TN, false>(test_teams()[0], scope, {5});
    ISOMEM_RMA_TYPES(CHECK_TYPE)
  }
  for (const Scope scope : scopes())
    check_moves<moves_double, true>(test_teams()[0], scope, {5, 3000});
}

TEST_CASE("broadcast and fcollect work in place", "[algorithm]") {
  const TestTeam& team = test_teams().back();
  for (const size_t bytes : {100, 40000}) {
    std::vector<uint8_t> collected;
    for (const int pe : team.members) {
      const auto part = pattern(pe, bytes);
      collected.insert(collected.end(), part.begin(), part.end());
    }
    collected.resize(bytes * n_pes());
    std::vector<uint8_t> only_mine(collected.size());
    std::copy_n(&collected[team.rank() * bytes], bytes, &only_mine[team.rank() * bytes]);
    for (const Scope scope : scopes()) {
      CAPTURE(bytes, name_of(scope));
      const Symmetric<uint8_t> broadcast_buffer(pattern(me(), bytes));
      const Symmetric<uint8_t> collect_buffer(only_mine);
      run(scope, InPlace{{}, team.handle, broadcast_buffer, collect_buffer, bytes, team.rank()});
      CHECK(broadcast_buffer.read() == pattern(team.members[0], bytes));
      CHECK(collect_buffer.read() == collected);
    }
  }
}

TEST_CASE("a root that runs ahead overwrites nothing", "[algorithm]") {
  std::vector<uint64_t> expected(300);
  std::iota(expected.begin(), expected.end(), 1);
  for (const Scope scope : scopes()) {
    const Symmetric<uint64_t> value(1);
    const Symmetric<uint64_t> results(expected.size());
    if (run(scope, RootRunsAhead{{}, value, results, static_cast<int>(expected.size()), me()}))
      CHECK(results.read() == expected);
  }
}

TEST_CASE("a team's barrier delivers its members' puts") {
  const Symmetric<uint8_t> source(pattern(me(), 1));
  for (const TestTeam& team : test_teams()) {
    for (const Scope scope : scopes()) {
      const Symmetric<uint8_t> inbox(2);
      run(scope,
          TeamBarriers{
              {}, team.handle, inbox, source, team.members[(team.rank() + 1) % team.size()], me()});
      CHECK(inbox.read()[1] ==
            pattern(team.members[(team.rank() + team.size() - 1) % team.size()], 1)[0]);
    }
  }
}
