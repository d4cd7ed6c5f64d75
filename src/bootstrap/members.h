// Lists of PEs.
#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <span>
#include <string>

namespace isomem::bootstrap {

/// Some of the job's PEs, in an order that they all share.
using Members = std::span<const int>;

inline int index_in(Members members, int pe) {
  return static_cast<int>(std::ranges::find(members, pe) - members.begin());
}

inline size_t hash_of(Members members) {
  return std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(members.data()), members.size_bytes()});
}

/// `PE 1, 2`, cut short if they are many.
inline std::string named(Members pes) {
  const Members first = pes.first(std::min<size_t>(pes.size(), 16));
  const size_t more = pes.size() - first.size();
  return fmt::format("PE {}{}", fmt::join(first, ", "),
                     more == 0 ? "" : fmt::format(" and {} more", more));
}

}  // namespace isomem::bootstrap
