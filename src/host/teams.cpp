#include "host/teams.h"

#include <algorithm>

#include "common/log.h"
#include "host/device.h"

namespace isomem::host {
namespace {

/// The scratch of the predefined teams, and the table of teams after it, are one piece.
constexpr size_t first_piece_bytes = core::TeamTable::offset + core::team_bytes;
static_assert(bootstrap::most_pes <= core::most_pes &&
              sizeof(core::TeamTable) <= core::team_bytes &&
              first_piece_bytes <= NVSHMEM_TEAMS_MIN * core::team_bytes);

void warn_of_multicast(const std::vector<int>& members, int pe, const SharedError& error) {
  static bool has_warned = false;
  if (pe == members.front() && !std::exchange(has_warned, true))
    say("going on without multicast, which failed {}", error.what());
}

}  // namespace

core::Membership membership_of(bootstrap::Members members, int pe) {
  const int stride = members.size() > 1 ? members[1] - members[0] : 1;
  const auto breaks_stride = [&](int a, int b) { return b - a != stride; };
  return {static_cast<int>(members.size()), bootstrap::index_in(members, pe), members[0],
          std::ranges::adjacent_find(members, breaks_stride) == members.end() ? stride : 0};
}

Teams::Teams(bootstrap::Control& control, Device& device, bool copy_engines, bool multicast)
    : control_(control),
      backend_(*device.backend),
      space_(*device.space),
      heap_(*device.heap),
      reach_(*device.reach),
      network_(device.network.get()),
      state_(device.state),
      copy_engines_(copy_engines),
      multicast_(multicast && reach_.island.size() > 1) {
  const std::vector<int> everyone(control.everyone().begin(), control.everyone().end());
  space_.provide(everyone, 0, first_piece_bytes);
  try {
    if (multicast_)
      check_multicast(control, backend_, space_, state_, reach_.island, first_piece_bytes);
  } catch (const SharedError& error) {
    warn_of_multicast(reach_.island, state_.my_pe, error);
    multicast_ = false;
  }
  control.all_or_none(everyone, [&] {
    backend_.zero(core::team_table(state_), core::team_bytes);
    backend_.copy(core::team_table(state_)->slots, reach_.slots.data(),
                  reach_.slots.size() * sizeof(int), {});
    const nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
    install(NVSHMEM_TEAM_WORLD, everyone, config);
    install(NVSHMEM_TEAM_SHARED, reach_.island, config);
    install(NVSHMEMX_TEAM_NODE, control.nodes().here(), config);
    install(NVSHMEMX_TEAM_SAME_MYPE_NODE, control.nodes().counterparts(), config);
  });
}

Team* Teams::find(int handle) const {
  return handle < 0 || handle >= core::most_teams ? nullptr : teams_[handle].get();
}

Team& Teams::at(int handle) const {
  if (Team* const team = find(handle)) return *team;
  fail(
      "this PE has no team {}; a split gives NVSHMEM_TEAM_INVALID to those it leaves out, and they "
      "must not use it",
      handle);
}

std::vector<int> Teams::members_of(int handle) const {
  const std::scoped_lock lock(changing_);
  return find(handle) == nullptr ? std::vector<int>{} : find(handle)->members;
}

int Teams::create(std::vector<int> members, const nvshmem_team_config_t& config) {
  const int handle = agree_on_handle(members);
  space_.provide(members, handle * core::team_bytes, core::team_bytes);
  // Nobody may use the team until everybody's scratch is clean.
  try {
    control_.all_or_none(members, [&] { install(handle, members, config); });
  } catch (const SharedError&) {
    forget(handle);
    throw;
  }
  extend_multicast(handle);
  log(Level::info, "team {} has {} members, from PE {}", handle, members.size(), members.front());
  return handle;
}

/// The lowest that is free on every member.
int Teams::agree_on_handle(const std::vector<int>& members) {
  for (uint64_t handle = NVSHMEM_TEAMS_MIN;;) {
    while (find(static_cast<int>(handle)) != nullptr) ++handle;
    const auto offers = control_.gather(members, "making a team", {handle});
    const auto [lowest, highest] =
        std::ranges::minmax(offers, {}, [](const auto& offer) { return offer.values[0]; });
    handle = highest.values[0];
    if (handle == core::most_teams) {
      throw SharedError(NVSHMEMX_ERROR_OUT_OF_MEMORY,
                        fmt::format("there can be only {} teams; destroy some", core::most_teams));
    }
    if (lowest.values[0] == handle) return static_cast<int>(handle);
  }
}

void Teams::install(int handle, std::vector<int> members, const nvshmem_team_config_t& config) {
  std::vector<int> slots;
  for (const int pe : members) {
    if (reach_.maps(pe)) slots.push_back(reach_.slots[pe]);
  }
  int workers = 0;
  if (slots.size() != members.size()) {
    // To add in rank order, no island may add up its own first.
    const bool is_flat = state_.tuning.in_rank_order;
    const auto layout = std::make_shared<Layout>(members, state_.my_pe,
                                                 is_flat ? std::vector<int>{} : reach_.island_of);
    if (is_flat) slots = {state_.my_slot};
    workers = layout->workers;
    network_->set_team(handle, layout);
  }
  const core::Membership whole = membership_of(members, state_.my_pe);
  const core::Team view =
      core::make_team(state_, handle, membership_of(slots, state_.my_slot), workers);
  const std::vector<uint16_t> pes(members.begin(), members.end());
  backend_.zero(view.memory, core::team_bytes);
  if (view.stride == 0)
    backend_.copy(view.memory->slots, slots.data(), slots.size() * sizeof(int), {});
  if (whole.stride == 0)
    backend_.copy(view.memory->pes, pes.data(), pes.size() * sizeof(uint16_t), {});
  core::TeamTable* const table = core::team_table(state_);
  if (workers != 0) write(table->workers + handle, workers);
  write(table->mapped + handle,
        {workers == 0 ? view.size : -view.size, view.rank, view.start, view.stride});
  write(table->membership + handle, whole);

  if (multicast_ && members.size() > 1 && workers == 0) {
    const auto twin = std::ranges::find_if(
        aliased_, [&](const auto& entry) { return at(entry.first).members == members; });
    aliased_[handle] = twin != aliased_.end() ? twin->second : std::make_shared<Aliased>();
  }
  const std::scoped_lock lock(changing_);
  teams_[handle] =
      std::make_unique<Team>(Team{std::move(members), whole, view, config, copy_engines_});
}

void Teams::destroy(int handle) {
  if (handle < NVSHMEM_TEAMS_MIN)
    fail("team {} is predefined; destroy only teams that were made by a split or an init", handle);
  const Team& team = at(handle);
  // Its scratch goes to the next team, so no member may still be running a collective in it.
  backend_.synchronize();
  control_.agree(team.members, "nvshmem_team_destroy",
                 {{"the team", static_cast<uint64_t>(handle)}});
  forget(handle);
}

void Teams::forget(int handle) {
  if (find(handle) == nullptr) return;
  {
    const std::scoped_lock lock(changing_);
    teams_[handle].reset();
  }
  if (aliased_.erase(handle) != 0) write(core::team_table(state_)->multicast + handle, {});
  write(core::team_table(state_)->mapped + handle, {});
  write(core::team_table(state_)->membership + handle, {});
}

void Teams::follow_heap() {
  if (std::exchange(heap_pieces_, heap_.pieces().size()) == heap_.pieces().size()) return;
  // In the order of their handles, which all PEs share, so that none waits for another in a circle.
  for (const auto& [handle, aliased] : aliased_) extend_multicast(handle);
}

void Teams::extend_multicast(int handle) {
  if (!aliased_.contains(handle)) return;
  auto& [alias, stopped] = *aliased_.at(handle);
  const std::vector<int>& members = at(handle).members;
  try {
    if (!alias && !stopped) alias.emplace(control_, backend_.memory(), space_, members);
    for (const auto& [offset, bytes] : heap_.pieces()) {
      if (!stopped && offset >= alias->end()) alias->cover(offset, bytes);
    }
  } catch (const SharedError& error) {
    // Kernels may be using what is covered already, so that stays.
    warn_of_multicast(members, state_.my_pe, error);
    stopped = true;
  }
  if (alias) write(core::team_table(state_)->multicast + handle, {alias->distance(), alias->end()});
}

template <class T>
void Teams::write(T* on_device, const T& value) {
  backend_.copy(on_device, &value, sizeof(T), {});
  backend_.quiet();
}

}  // namespace isomem::host
