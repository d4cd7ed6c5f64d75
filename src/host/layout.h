// How a team's members lie on the islands.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

namespace isomem::host {

struct Layout {
  /// `island_of` is by PE. If it is empty, every member counts as an island.
  Layout(std::vector<int> pes, int pe, const std::vector<int>& island_of)
      : members(std::move(pes)) {
    std::map<int, int> numbers;
    for (int member = 0; member < std::ssize(members); ++member) {
      const int first = island_of.empty() ? members[member] : island_of[members[member]];
      const auto [entry, is_new] = numbers.try_emplace(first, islands.size());
      if (is_new) islands.emplace_back();
      places.push_back({entry->second, static_cast<int>(islands[entry->second].size())});
      islands[entry->second].push_back(member);
      if (members[member] == pe) rank = member;
    }
    workers = static_cast<int>(std::ranges::min(islands, {}, &std::vector<int>::size).size());
  }

  struct Place {
    int island;
    int seat;
  };

  const Place& own() const { return places[rank]; }
  const std::vector<int>& neighbours() const { return islands[own().island]; }

  std::vector<int> members;               ///< Their PEs.
  std::vector<std::vector<int>> islands;  ///< Of members.
  std::vector<Place> places;              ///< By member.
  int rank = 0;
  int workers = 0;  ///< The seats that every island has.
};

}  // namespace isomem::host
