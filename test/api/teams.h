// The teams that collectives are tested on.
#pragma once

#include <algorithm>
#include <numeric>

#include "api/support.h"

struct TestTeam {
  nvshmem_team_t handle;
  std::vector<int> members;  ///< Of the team that this PE is in.

  int size() const { return static_cast<int>(members.size()); }
  int rank() const {
    return static_cast<int>(std::find(members.begin(), members.end(), me()) - members.begin());
  }
};

/// Collective over the world. Only the members get a team.
inline nvshmem_team_t team_of(const std::vector<int>& members) {
  const Symmetric<nvshmemx_team_uniqueid_t> ids(1);
  nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
  nvshmemx_team_get_uniqueid(&config.uniqueid);
  copy_bytes(ids, &config.uniqueid, sizeof(config.uniqueid));
  nvshmem_barrier_all();
  config.uniqueid = nvshmem_uint64_g(ids, members[0]);
  TestTeam team{NVSHMEM_TEAM_INVALID, members};
  if (team.rank() < team.size()) {
    REQUIRE(nvshmemx_team_init(&team.handle, &config, NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID,
                               team.size(), team.rank()) == 0);
  }
  return team.handle;
}

/// The PEs of the world in their own order, but not the world.
inline nvshmem_team_t second_world() {
  static nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
  if (team == NVSHMEM_TEAM_INVALID)
    REQUIRE(nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, 0, 1, n_pes(), nullptr, 0, &team) == 0);
  return team;
}

/// The world; the even and the odd PEs, side by side; and all PEs in an irregular order.
inline const std::vector<TestTeam>& test_teams() {
  static const auto teams = [] {
    std::vector<TestTeam> made(1, {NVSHMEM_TEAM_WORLD, std::vector<int>(n_pes())});
    std::iota(made[0].members.begin(), made[0].members.end(), 0);

    TestTeam& half = made.emplace_back();
    for (int pe = me() % 2; pe < n_pes(); pe += 2) half.members.push_back(pe);
    REQUIRE(nvshmem_team_split_strided(NVSHMEM_TEAM_WORLD, me() % 2, 2, half.size(), nullptr, 0,
                                       &half.handle) == 0);

    auto shuffled = made[0].members;
    std::swap(shuffled.front(), shuffled[shuffled.size() / 2]);
    if (is_isomem) made.push_back({team_of(shuffled), shuffled});
    return made;
  }();
  return teams;
}
