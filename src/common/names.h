// Lists of device names, as users give them in settings.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <vector>

namespace isomem {

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return lower;
}

/// An entry is a prefix, but `eth1` does not mean `eth10`. After `=` entries are whole names, and
/// after `^` they are excluded. A name may end in `:PORT`.
class NameFilter {
 public:
  /// `entries` are in lower case.
  explicit NameFilter(std::vector<std::string> entries = {}) : entries_(std::move(entries)) {}

  bool empty() const { return entries_.empty(); }
  const std::vector<std::string>& entries() const { return entries_; }

  bool admits(std::string_view typed) const {
    const std::string name = lower_case(typed);
    bool excluding = false;
    bool whole = false;
    bool admitted = empty() || entries_.front().starts_with('^');
    for (std::string_view entry : entries_) {
      for (; entry.starts_with('^') || entry.starts_with('='); entry.remove_prefix(1)) {
        (entry.front() == '^' ? excluding : whole) = true;
      }
      if (entry.empty() || !name.starts_with(entry)) continue;
      const char next = name[entry.size()];
      const bool splits_number = std::isdigit(entry.back()) != 0 && std::isdigit(next) != 0;
      if (whole ? next == '\0' || next == ':' : !splits_number) admitted = !excluding;
    }
    return admitted;
  }

 private:
  std::vector<std::string> entries_;
};

}  // namespace isomem
