#include "bootstrap/board.h"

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

void Board::exchange(Members members, const Record& mine, std::vector<Record>& received) {
  for (const int pe : members) {
    const uint64_t sequence = ++sequences_[seats_[pe]];
    Slot& out = slot(seat_, seats_[pe], sequence);
    out.record = mine;
    out.sequence.store(sequence, std::memory_order_release);  // Pairs with the acquire below.
  }
  for (const int pe : members) {
    const uint64_t sequence = sequences_[seats_[pe]];
    const Slot& in = slot(seats_[pe], seat_, sequence);
    // If the partner dies, the tree ends this process.
    for (uint32_t polls = 1; in.sequence.load(std::memory_order_acquire) != sequence; ++polls) {
      core::arch::relax(polls);
    }
    received.push_back(in.record);
  }
}

}  // namespace isomem::bootstrap
