#include "bootstrap/nodes.h"

#include <sys/utsname.h>

#include <filesystem>
#include <fstream>

namespace isomem::bootstrap {

std::string Nodes::identity() {
  utsname system{};
  uname(&system);
  std::string place;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> place;
  std::error_code ignored;
  place += std::filesystem::read_symlink("/proc/self/ns/net", ignored);
  return fmt::format("{}{}{:x}", system.nodename, '\0', std::hash<std::string>{}(place));
}

Nodes::Nodes(const Gathered& identities, int rank) {
  std::map<std::string_view, int> numbers;
  std::vector<int> filled;
  std::vector<int> ranks_on_node;
  for (const std::string_view identity : identities) {
    const auto [entry, is_new] = numbers.try_emplace(identity, count());
    if (is_new) {
      names_.emplace_back(identity.substr(0, identity.find('\0')));
      filled.push_back(0);
    }
    node_of_.push_back(entry->second);
    ranks_on_node.push_back(filled[entry->second]++);
    if (ranks_on_node.back() == most_pes_on_node) {
      throw SharedError(NVSHMEMX_ERROR_NOT_SUPPORTED,
                        fmt::format("{} has more than {} PEs; spread them over more nodes",
                                    names_[entry->second], most_pes_on_node));
    }
  }
  for (int pe = 0; pe < std::ssize(node_of_); ++pe) {
    if (of(pe) == of(rank)) here_.push_back(pe);
    if (ranks_on_node[pe] == ranks_on_node[rank]) counterparts_.push_back(pe);
  }
}

}  // namespace isomem::bootstrap
