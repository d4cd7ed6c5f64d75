#include <sys/utsname.h>

#include <map>

#include "api/teams.h"

namespace {

DEFINE_REDUCTION(int, int, _sum)

struct Queries : Body {
  static constexpr bool has(Scope scope) { return scope == Scope::thread || scope == Scope::host; }
  nvshmem_team_t team;
  int* answers;  ///< The rank, the size, then each PE's rank in the team and each rank's PE.

  template <class Where>
  ANYWHERE void operator()(Where /*at*/) const {
    answers[0] = nvshmem_team_my_pe(team);
    answers[1] = nvshmem_team_n_pes(team);
    for (int i = 0; i < nvshmem_n_pes(); ++i) {
      answers[2 + 2 * i] = nvshmem_team_translate_pe(NVSHMEM_TEAM_WORLD, i, team);
      answers[3 + 2 * i] =
          i < answers[1] ? nvshmem_team_translate_pe(team, i, NVSHMEM_TEAM_WORLD) : -1;
    }
  }
};

/// Collective over the world. A PE that is left out expects -1 to every question.
void check_team(nvshmem_team_t handle, const std::vector<int>& members) {
  std::vector<int> expected(2 + 2 * n_pes(), -1);
  const TestTeam team{handle, members};
  for (int rank = 0; team.rank() < team.size() && rank < team.size(); ++rank) {
    expected[0] = team.rank();
    expected[1] = team.size();
    expected[2 + 2 * members[rank]] = rank;
    expected[3 + 2 * rank] = members[rank];
  }
  CHECK((handle == NVSHMEM_TEAM_INVALID) == (team.rank() == team.size()));
  for (const Scope scope : scopes({Scope::thread, Scope::host})) {
    const auto answers = visible<int>(expected.size());
    run(scope, Queries{{}, handle, answers.get()});
    CHECK(std::vector<int>(answers.get(), answers.get() + expected.size()) == expected);
  }
}

std::vector<int> pes(int first, int stride, int end) {
  std::vector<int> list;
  for (int pe = first; pe < std::min(end, n_pes()); pe += stride) list.push_back(pe);
  return list;
}

nvshmem_team_t split(nvshmem_team_t parent, int start, int stride, size_t size) {
  nvshmem_team_t team = 12345;
  REQUIRE(nvshmem_team_split_strided(parent, start, stride, static_cast<int>(size), nullptr, 0,
                                     &team) == 0);
  return team;
}

/// How many members the team has, by a sum.
int census(nvshmem_team_t team, int* one_and_sum) {
  nvshmem_int_sum_reduce(team, one_and_sum + 1, one_and_sum, 1);
  return nvshmem_int_g(one_and_sum + 1, me());
}

#ifdef ISOMEM_VERSION  // NVIDIA's does not link.
__global__ void warpgroups_meet(nvshmem_team_t first, nvshmem_team_t second, int* inbox, int next) {
  const unsigned group = threadIdx.x / 128;
  if (threadIdx.x % 128 == 100) nvshmem_int_p(inbox + group, 1, next);
  nvshmemx_barrier_warpgroup(group == 0 ? first : second);
  if (threadIdx.x % 128 == 50) inbox[2 + group] = inbox[group];
}
#endif

}  // namespace

TEST_CASE("the predefined teams") {
  utsname system{};
  uname(&system);
  const Symmetric<size_t> host(std::vector<size_t>{std::hash<std::string>{}(system.nodename)});
  std::vector<int> mapped;
  std::map<size_t, std::vector<int>> nodes;
  for (int pe = 0; pe < n_pes(); ++pe) {
    if (nvshmem_ptr(host, pe) != nullptr) mapped.push_back(pe);
    nodes[nvshmem_size_g(host, pe)].push_back(pe);
  }
  const TestTeam node{NVSHMEMX_TEAM_NODE, nodes[host.read()[0]]};
  std::vector<int> counterparts;
  for (const auto& [_, members] : nodes) {
    if (node.rank() < static_cast<int>(members.size()))
      counterparts.push_back(members[node.rank()]);
  }
  std::sort(counterparts.begin(), counterparts.end());

  check_team(NVSHMEM_TEAM_WORLD, pes(0, 1, n_pes()));
  check_team(NVSHMEM_TEAM_SHARED, mapped);
  check_team(NVSHMEMX_TEAM_NODE, node.members);
  check_team(NVSHMEMX_TEAM_SAME_MYPE_NODE, counterparts);
  check_team(NVSHMEM_TEAM_INVALID, {});
  nvshmem_team_destroy(NVSHMEM_TEAM_INVALID);
}

TEST_CASE("strided splits, of the world and of each other") {
  const auto evens = pes(0, 2, n_pes());
  const nvshmem_team_t outer = split(NVSHMEM_TEAM_WORLD, 0, 2, evens.size());
  check_team(outer, evens);
  const auto fourths = pes(0, 4, n_pes());
  const nvshmem_team_t inner =
      me() % 2 == 0 ? split(outer, 0, 2, fourths.size()) : NVSHMEM_TEAM_INVALID;
  check_team(inner, fourths);
  nvshmem_team_destroy(outer);
  nvshmem_team_destroy(inner);
  for (const TestTeam& team : test_teams()) check_team(team.handle, team.members);
}

TEST_CASE("a 2-D split gives rows and columns") {
  const int width = GENERATE(1, 2, 3, 100);
  nvshmem_team_t row = NVSHMEM_TEAM_INVALID;
  nvshmem_team_t column = NVSHMEM_TEAM_INVALID;
  nvshmem_team_config_t config;
  config.num_contexts = 7;
  REQUIRE(nvshmem_team_split_2d(NVSHMEM_TEAM_WORLD, width, &config,
                                NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS, &row, nullptr, 0,
                                &column) == 0);
  check_team(row, pes(me() / width * width, 1, (me() / width + 1) * width));
  check_team(column, pes(me() % width, width, n_pes()));
  config.num_contexts = 0;
  nvshmem_team_get_config(row, &config);
  CHECK(config.num_contexts == 7);
  nvshmem_team_destroy(row);
  nvshmem_team_destroy(column);
}

TEST_CASE("a team of any PEs is made by its members alone", "[isomem]") {
  std::vector<int> members{n_pes() - 1};
  for (const int pe : {0, 3, 1}) {
    if (pe < n_pes() - 2) members.push_back(pe);
  }
  const nvshmem_team_t team = team_of(members);
  check_team(team, members);
  const Symmetric<int> counts(std::vector<int>{1, 0});
  if (team != NVSHMEM_TEAM_INVALID) CHECK(census(team, counts) == static_cast<int>(members.size()));
  nvshmem_team_destroy(team);
}

TEST_CASE("a bad split gives an error and no team", "[isomem]") {
  const auto [parent, start, stride, size] =
      GENERATE(table<int, int, int, int>({{NVSHMEM_TEAM_INVALID, 0, 1, 1},
                                          {0, -1, 1, 1},
                                          {0, 0, 0, 1},
                                          {0, 0, 1, 0},
                                          {0, 0, INT_MAX, 3}}));
  nvshmem_team_t team = NVSHMEM_TEAM_WORLD;
  CHECK(nvshmem_team_split_strided(parent, start, stride, size, nullptr, 0, &team) != 0);
  CHECK(team == NVSHMEM_TEAM_INVALID);
}

TEST_CASE("a thousand teams need no setting", "[isomem][slow]") {
  const Symmetric<int> counts(std::vector<int>{1, 0});
  // The first two PEs have a thousand, and the last has others, so their free handles differ.
  std::vector<nvshmem_team_t> teams;
  for (int i = 0; i < 1010; ++i) {
    const int first = i % 101 != 0 ? 0 : n_pes() - 1;
    teams.push_back(split(NVSHMEM_TEAM_WORLD, first, 1, first == 0 ? std::min(2, n_pes()) : 1));
  }
  teams.push_back(split(NVSHMEM_TEAM_WORLD, 0, 1, n_pes()));
  int wrong = 0;
  for (const nvshmem_team_t team : teams) {
    if (team != NVSHMEM_TEAM_INVALID && census(team, counts) != nvshmem_team_n_pes(team)) ++wrong;
    nvshmem_team_destroy(team);
  }
  CHECK(wrong == 0);
}

TEST_CASE("a split follows an on-stream barrier at once, and its scratch is reused, many times",
          "[isomem]") {
  const Symmetric<int> counts(std::vector<int>{1, 0});
  int wrong = 0;
  for (int i = 0; i < 100; ++i) {
    nvshmemx_barrier_all_on_stream(test_stream());
    const int size = 1 + i % n_pes();
    const nvshmem_team_t team = split(NVSHMEM_TEAM_WORLD, 0, 1, size);
    if (team != NVSHMEM_TEAM_INVALID)
      int_sum_reduction::reduce(At<Scope::stream>{test_stream()}, team, counts + 1, +counts, 1);
    nvshmem_team_destroy(team);  // This waits for the sum.
    if (me() < size && nvshmem_int_g(counts + 1, me()) != size) ++wrong;
  }
  CHECK(wrong == 0);
  settle();
}

#ifdef ISOMEM_VERSION
TEST_CASE("two warpgroups of a block each have a barrier of their own", "[gpu][isomem]") {
  const Symmetric<int> inbox(4);
  warpgroups_meet<<<1, 256>>>(NVSHMEM_TEAM_WORLD, second_world(), inbox, next_pe());
  settle();
  CHECK(inbox.read() == std::vector<int>(4, 1));
}
#endif
