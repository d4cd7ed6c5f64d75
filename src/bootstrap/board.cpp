#include "bootstrap/board.h"

#include <algorithm>
#include <bit>

#include "isomem/core/arch.h"

namespace isomem::bootstrap {

Board::Board(Links& links, Members node, int rank)
    : seats_(node.back() + 1, -1), sequences_(node.size()) {
  const size_t count = node.size();
  for (size_t seat = 0; seat < count; ++seat) seats_[node[seat]] = static_cast<int>(seat);
  seat_ = seats_[rank];
  const size_t bytes = count * sizeof(Notice) + 2 * count * count * sizeof(Slot);
  Fd file;
  if (seat_ == 0) {
    file = Fd(checked(memfd_create("isomem-board", MFD_CLOEXEC), "create shared memory"));
    checked(ftruncate(file.get(), static_cast<off_t>(bytes)), "size shared memory");
  }
  memory_ = map_pages<char>(bytes, links.broadcast(node, node.front(), std::move(file)));
  notices_ = reinterpret_cast<Notice*>(memory_.get());
  slots_ = reinterpret_cast<Slot*>(notices_ + count);
}

void Board::exchange(Members members, const Record& mine, std::vector<Record>& received,
                     const std::function<void()>& on_late) {
  for (const int pe : members) {
    const uint64_t sequence = ++sequences_[seats_[pe]];
    Slot& out = slot(seat_, seats_[pe], sequence);
    out.record = mine;
    out.sequence.store(sequence, std::memory_order_release);  // Pairs with the acquire below.
  }
  for (const int pe : members) {
    const Record* theirs = nullptr;
    for (uint32_t polls = 1; (theirs = posted_by(pe)) == nullptr; ++polls) {
      core::arch::relax(polls);
      if (polls % core::arch::polls_per_report == 0) on_late();
    }
    received.push_back(*theirs);
  }
}

const Record* Board::posted_by(int pe) {
  const uint64_t sequence = sequences_[seats_[pe]];
  const Slot& in = slot(seats_[pe], seat_, sequence);
  return in.sequence.load(std::memory_order_acquire) == sequence ? &in.record : nullptr;
}

void Board::show(const Activity& activity) {
  std::ranges::copy(std::bit_cast<Words>(activity), notices_[seat_].activity.begin());
}

Activity Board::activity(int pe) const {
  Words words{};
  std::ranges::copy(notices_[seats_[pe]].activity, words.begin());
  return std::bit_cast<Activity>(words);
}

}  // namespace isomem::bootstrap
