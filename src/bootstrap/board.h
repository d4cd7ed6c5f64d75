// Shared memory in which the PEs of a node meet for every host collective.
//
// Each ordered pair of PEs has its own numbered sequence of records. So any set of PEs can meet
// with no preparation, and two that make different calls find out at once.
#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "bootstrap/links.h"

namespace isomem::bootstrap {

struct Record {
  std::array<uint64_t, 5> values{};
  std::array<char, 48> call{};
};

enum class Presence : uint32_t { present, finalizing, exited };

class Board {
 public:
  Board(Links& links, Members everyone, int rank);

  /// Posts `mine`, waits for every member's, and returns them in the members' order. The result
  /// holds until the next call.
  std::span<const Record> exchange(Members members, const Record& mine);

  /// Waits until `count` PEs, this one among them, are seeking `key`, or until the deadline.
  /// Returns them in the order of their `index`. Each goes on seeking until it calls
  /// `stop_seeking`.
  std::vector<int> seek(uint64_t key, int index, int count, Deadline deadline);
  void stop_seeking() { notices_[rank_].key = no_key; }
  static constexpr uint64_t no_key = 0;

  void set_presence(Presence presence) { notices_[rank_].presence = presence; }
  Presence presence(int pe) const { return notices_[pe].presence; }

 private:
  struct alignas(64) Slot {
    std::atomic<uint64_t> sequence;
    Record record;
  };
  struct alignas(64) Notice {
    std::atomic<Presence> presence;
    std::atomic<int> index;
    std::atomic<uint64_t> key;
  };

  /// A PE can be at most one record ahead of its partner, so two slots suffice.
  Slot& slot(int from, int to, uint64_t sequence) {
    return slots_[2 * (to * sequences_.size() + from) + sequence % 2];
  }

  int rank_;
  std::vector<uint64_t> sequences_;  ///< Of the last record exchanged with each PE.
  std::vector<Record> received_;
  Mapping<char> memory_;
  Notice* notices_;
  Slot* slots_;
};

}  // namespace isomem::bootstrap
