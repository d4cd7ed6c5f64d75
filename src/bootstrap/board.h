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

enum class Presence : uint32_t { present, finalizing, exited };

struct Record {
  std::array<uint64_t, 5> values{};
  std::array<char, 44> call{};
  Presence presence{};
};

/// What a PE's watchdog last saw it do.
struct Activity {
  int64_t time;                      ///< In milliseconds.
  std::array<uint32_t, 5> meetings;  ///< A key for each collective that it waits in, or 0.
  uint32_t is_stuck;                 ///< Only another PE can make it go on.
  std::array<char, 96> call;
};

class Board {
 public:
  Board(Links& links, Members node, int rank);

  bool seats(int pe) const { return pe < std::ssize(seats_) && seats_[pe] >= 0; }

  /// Posts `mine`, waits for every member's, and appends them in the members' order. It calls
  /// `on_late` now and then while it waits.
  void exchange(Members members, const Record& mine, std::vector<Record>& received,
                const std::function<void()>& on_late);
  /// During an exchange, a member's record. Null until it is there.
  const Record* posted_by(int pe);

  std::atomic<Presence>& presence(int pe) { return notices_[seats_[pe]].presence; }
  void show(const Activity& activity);
  /// It may mix two that were shown one after the other.
  Activity activity(int pe) const;

 private:
  using Words = std::array<uint64_t, sizeof(Activity) / 8>;

  struct alignas(64) Slot {
    std::atomic<uint64_t> sequence;
    Record record;
  };
  struct alignas(64) Notice {
    std::atomic<Presence> presence;
    alignas(64) std::array<std::atomic<uint64_t>, Words{}.size()> activity;
  };

  /// A PE can be at most one record ahead of its partner, so two slots suffice.
  Slot& slot(int from, int to, uint64_t sequence) {
    return slots_[2 * (to * sequences_.size() + from) + sequence % 2];
  }

  std::vector<int> seats_;  ///< By PE: its rank in the node, or -1.
  int seat_;
  std::vector<uint64_t> sequences_;  ///< By seat: of the last record exchanged.
  Mapping<char> memory_;
  Notice* notices_;
  Slot* slots_;
};

}  // namespace isomem::bootstrap
