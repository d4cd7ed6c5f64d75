#include "bootstrap/board.h"

#include <algorithm>

#include "isomem/core/arch.h"

namespace isomem::bootstrap {

Board::Board(Links& links, Members everyone, int rank) : rank_(rank), sequences_(everyone.size()) {
  const size_t count = everyone.size();
  const size_t bytes = count * sizeof(Notice) + 2 * count * count * sizeof(Slot);
  Fd file;
  if (rank == everyone.front()) {
    file = Fd(checked(memfd_create("isomem-board", MFD_CLOEXEC), "create shared memory"));
    checked(ftruncate(file.get(), static_cast<off_t>(bytes)), "size shared memory");
  }
  memory_ = map_pages<char>(bytes, links.broadcast(everyone, everyone.front(), std::move(file)));
  notices_ = reinterpret_cast<Notice*>(memory_.get());
  slots_ = reinterpret_cast<Slot*>(notices_ + count);
}

std::vector<int> Board::seek(uint64_t key, int index, int count, Deadline deadline) {
  notices_[rank_].index = index;
  notices_[rank_].key = key;
  std::vector<std::pair<int, int>> found;  // Index and PE.
  for (uint32_t polls = 1; std::ssize(found) < count && Clock::now() < deadline; ++polls) {
    core::arch::relax(polls);
    found.clear();
    for (int pe = 0; pe < std::ssize(sequences_); ++pe) {
      if (notices_[pe].key == key) found.emplace_back(notices_[pe].index, pe);
    }
  }
  std::ranges::sort(found);
  std::vector<int> pes;
  for (const auto& entry : found) pes.push_back(entry.second);
  return pes;
}

std::span<const Record> Board::exchange(Members members, const Record& mine) {
  for (const int pe : members) {
    const uint64_t sequence = ++sequences_[pe];
    Slot& out = slot(rank_, pe, sequence);
    out.record = mine;
    out.sequence.store(sequence, std::memory_order_release);  // Pairs with the acquire below.
  }
  received_.clear();
  for (const int pe : members) {
    const Slot& in = slot(pe, rank_, sequences_[pe]);
    // If the partner dies, the tree ends this process.
    for (uint32_t polls = 1; in.sequence.load(std::memory_order_acquire) != sequences_[pe];
         ++polls) {
      core::arch::relax(polls);
    }
    received_.push_back(in.record);
  }
  return received_;
}

}  // namespace isomem::bootstrap
