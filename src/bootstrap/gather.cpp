#include "bootstrap/gather.h"

namespace isomem::bootstrap {
namespace {

/// A message is a run of these, each followed by its text.
struct Entry {
  uint32_t member;
  uint32_t length;
};

std::pair<uint32_t, std::string_view> take_entry(std::string_view& message) {
  const auto [member, length] = from_bytes<Entry>(message);
  const std::string_view text = message.substr(sizeof(Entry), length);
  message.remove_prefix(sizeof(Entry) + text.size());
  return {member, text};
}

}  // namespace

Gathered::Gathered(std::string message, size_t members)
    : message_(std::make_unique<std::string>(std::move(message))), texts_(members) {
  for (std::string_view rest = *message_; !rest.empty();) {
    const auto [member, text] = take_entry(rest);
    if (member >= members) fail("a peer's message is garbled; run one version of Isomem");
    texts_[member] = text;
  }
  for (int member = 1; member < std::ssize(texts_); ++member) {
    if (texts_[member].data() == nullptr) texts_[member] = texts_[parent_of(member)];
  }
}

Gathered allgather(Tree& tree, Members members, std::string_view mine,
                   const std::function<void(int)>& on_late) {
  const int me = index_in(members, tree.rank());
  const std::string team(bytes_of(hash_of(members)));
  const auto send = [&](int member, const std::string& message) {
    tree.post(members[member], Topic::gather, team + message);
  };
  const auto receive = [&](int member) {
    std::optional<Letter> taken;
    while (!(taken = tree.take(Topic::gather, members[member],
                               Clock::now() + std::chrono::milliseconds(100))))
      on_late(members[member]);
    std::string letter = std::move(taken->text);
    if (!letter.starts_with(team)) {
      fail(
          "PE {} is in a call on another team; all must make the same collective calls in the "
          "same order",
          members[member]);
    }
    return letter.erase(0, team.size());
  };

  std::string all(bytes_of(Entry{static_cast<uint32_t>(me), static_cast<uint32_t>(mine.size())}));
  all += mine;
  const auto children = children_of(me, static_cast<int>(members.size()));
  for (const int child : children) {
    const std::string theirs = receive(child);
    std::string_view below = theirs;
    const bool agrees = take_entry(below).second == mine;
    all += agrees ? below : theirs;
  }
  if (me != 0) {
    send(parent_of(me), all);
    all = receive(parent_of(me));
  }
  for (const int child : children) send(child, all);
  return {std::move(all), members.size()};
}

}  // namespace isomem::bootstrap
