// Allgather among any of a job's PEs, by letters that go up and down a tree of their own.
//
// A member's text is sent only if it differs from its parent's. So PEs that agree, as they do in
// nearly every host collective, send a few bytes however many they are.
#pragma once

#include <vector>

#include "bootstrap/members.h"
#include "bootstrap/tree.h"

namespace isomem::bootstrap {

/// The members' texts, in their order.
class Gathered {
 public:
  /// Throws if the message is garbled.
  Gathered(std::string message, size_t members);

  std::string_view operator[](size_t member) const { return texts_[member]; }
  auto begin() const { return texts_.begin(); }
  auto end() const { return texts_.end(); }

 private:
  std::unique_ptr<std::string> message_;
  std::vector<std::string_view> texts_;
};

/// This PE is one of the members. Calls `on_late` ten times a second while it waits for a PE.
Gathered allgather(
    Tree& tree, Members members, std::string_view mine,
    const std::function<void(int pe)>& on_late = [](int) {});

}  // namespace isomem::bootstrap
