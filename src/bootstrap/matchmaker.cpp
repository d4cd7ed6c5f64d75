#include "bootstrap/matchmaker.h"

#include "bootstrap/members.h"

namespace isomem::bootstrap {
namespace {

struct Wish {
  uint64_t key;
  int64_t count;
  int32_t index;
  int32_t gives_up;
};

}  // namespace

Matchmaker::Matchmaker(Tree& tree) : tree_(tree) {
  tree.serve(Topic::seek, [this](const Letter& letter) { match(letter); });
}

void Matchmaker::match(const Letter& letter) {
  const auto [key, count, index, gives_up] = from_bytes<Wish>(letter.text);
  auto& seekers = seekers_[{key, count}];
  const std::pair seeker{index, letter.from};
  const auto send_roster = [&](int to) {
    std::string roster;
    for (const auto& [_, pe] : seekers) roster += bytes_of(pe);
    tree_.post(to, Topic::roster, roster);
  };
  if (gives_up == 0) {
    seekers.insert(seeker);
    if (std::ssize(seekers) < count) return;
    send_roster(seekers.begin()->second);
    seekers.clear();
  } else if (seekers.contains(seeker)) {  // Otherwise the whole roster is on its way to it.
    send_roster(letter.from);
    seekers.erase(seeker);
  }
  if (seekers.empty()) seekers_.erase({key, count});
}

std::vector<int> Matchmaker::seek(uint64_t key, int index, int count, Deadline deadline) {
  const auto ask = [&](int gives_up, Deadline until) {
    tree_.post(static_cast<int>(key % tree_.size()), Topic::seek,
               bytes_of(Wish{key, count, index, gives_up}));
    return tree_.take(Topic::roster, Tree::anyone, until);
  };
  auto roster = ask(0, deadline);
  if (!roster) roster = ask(1, never);

  std::vector<int> pes(roster->text.size() / sizeof(int));
  std::memcpy(pes.data(), roster->text.data(), pes.size() * sizeof(int));
  if (std::ssize(pes) == count) {
    for (const int child : children_of(index_in(pes, tree_.rank()), count))
      tree_.post(pes[child], Topic::roster, roster->text);
  }
  return pes;
}

}  // namespace isomem::bootstrap
