#include "bootstrap/control.h"

#include <algorithm>
#include <numeric>

#include "isomem/core/arch.h"

namespace isomem::bootstrap {
namespace {

std::string describe(int pe, Presence presence, std::string_view call) {
  return fmt::format("PE {} {} {}", pe,
                     presence == Presence::exited ? "has exited without" : "is in", call);
}

[[noreturn]] void fail_mismatch(const std::string& one, const std::string& other) {
  fail("{} but {}; all must make the same collective calls in the same order", one, other);
}

std::vector<int> ranks_below(int size) {
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

}  // namespace

Control::Control(Tree& tree, const Secret& secret, std::chrono::milliseconds patience)
    : tree_(tree),
      rank_(tree.rank()),
      everyone_(ranks_below(tree.size())),
      nodes_(allgather(tree, everyone_, Nodes::identity()), rank_),
      links_(tree, nodes_.here(), secret, patience),
      board_(links_, nodes_.here(), rank_),
      roll_call_(tree, board_, nodes_.here()),
      matchmaker_(tree) {}

/// Shows a collective to the watchdog, from when it is first found to be late until its end.
class Control::Lateness {
 public:
  Lateness(Control& control, Members members) : control_(control), members_(members) {
    if (control.tree_.is_abandoned()) throw PeLost();
  }
  Lateness(const Lateness&) = delete;
  Lateness& operator=(const Lateness&) = delete;
  ~Lateness() {
    if (is_shown_) show({});
  }

  void note() {
    if (control_.tree_.is_abandoned()) throw PeLost();
    if (!std::exchange(is_shown_, true))
      show(Meeting{core::arch::waiter(), {members_.begin(), members_.end()}});
  }

 private:
  void show(std::optional<Meeting> meeting) {
    const std::scoped_lock lock(control_.meeting_lock_);
    control_.meeting_ = std::move(meeting);
  }

  Control& control_;
  Members members_;
  bool is_shown_ = false;
};

std::optional<Meeting> Control::lasting_meeting() {
  const std::scoped_lock lock(meeting_lock_);
  return meeting_;
}

void Control::abandon() {
  tree_.abandon();
  links_.abandon();
}

Gathered Control::share(Members members, std::string_view mine) {
  Lateness lateness(*this, members);
  return allgather(tree_, members, mine, [&](int /*pe*/) { lateness.note(); });
}

std::span<const Record> Control::meet(Members members, std::string_view call, Record mine) {
  Lateness lateness(*this, members);
  call.copy(mine.call.data(), mine.call.size() - 1);
  mine.presence = board_.presence(rank_);
  received_.clear();
  const auto check_call = [&](int pe, const Record& theirs) {
    if (theirs.call == mine.call) return;
    fail_mismatch(describe(rank_, mine.presence, call),
                  describe(pe, theirs.presence, theirs.call.data()));
  };
  const auto check_calls = [&](Members pes) {
    for (size_t i = 0; i < received_.size(); ++i) check_call(pes[i], received_[i]);
  };
  // The members on this node meet on the board in any case, so that a mismatch among them shows.
  neighbours_.clear();
  std::ranges::copy_if(members, std::back_inserter(neighbours_),
                       [&](int pe) { return board_.seats(pe); });
  board_.exchange(neighbours_, mine, received_, [&] {
    lateness.note();
    // A PE that has left ends the job, so that need not wait for one that is slow.
    for (const int pe : neighbours_) {
      const Record* const theirs = board_.posted_by(pe);
      if (theirs != nullptr && theirs->presence != mine.presence) check_call(pe, *theirs);
    }
  });
  check_calls(neighbours_);
  if (neighbours_.size() == members.size()) return received_;

  std::map<int, int> suspicions;  // The first few do not count, since its letter may be on the way.
  const auto on_late = [&](int pe) {
    lateness.note();
    if (mine.presence != Presence::present || roll_call_.leaver().pe < 0) return;
    if (const Presence theirs = roll_call_.ask(pe).presence;
        theirs != Presence::present && ++suspicions[pe] == 8)
      fail_mismatch(describe(rank_, mine.presence, call), describe(pe, theirs, "nvshmem_finalize"));
  };
  received_.clear();
  for (const std::string_view record : allgather(tree_, members, bytes_of(mine), on_late))
    received_.push_back(from_bytes<Record>(record));
  check_calls(members);
  return received_;
}

std::span<const Record> Control::gather(Members members, std::string_view call,
                                        std::initializer_list<uint64_t> values) {
  Record mine;
  std::ranges::copy(values, mine.values.begin());
  return meet(members, call, mine);
}

bool Control::agree(Members members, std::string_view call, std::initializer_list<Agreed> arguments,
                    bool vote) try {
  Record mine;
  mine.values.back() = static_cast<uint64_t>(vote);  // Only where the arguments leave room.
  std::ranges::transform(arguments, mine.values.begin(), &Agreed::value);
  const auto records = meet(members, call, mine);
  for (size_t i = 0; i < records.size(); ++i) {
    for (size_t k = 0; k < arguments.size(); ++k) {
      if (records[i].values[k] == mine.values[k]) continue;
      throw SharedError(NVSHMEMX_ERROR_SYMMETRY,
                        fmt::format("{} is {} on PE {} but {} on PE {}; it must be the same on all",
                                    arguments.begin()[k].name, mine.values[k], rank_,
                                    records[i].values[k], members[i]));
    }
  }
  return std::ranges::any_of(records,
                             [](const Record& record) { return record.values.back() != 0; });
} catch (const PeLost&) {
  return false;
}

std::vector<int> Control::convene(uint64_t key, int index, int count,
                                  std::chrono::milliseconds patience) {
  auto members = matchmaker_.seek(key, index, count, Clock::now() + patience);
  if (std::ssize(members) < count) {
    fail(
        "only {} of the {} members came within {:g} s; all must call it with one uniqueid and "
        "size",
        named(members), count, patience.count() / 1e3);
  }
  const auto records = gather(members, "forming a team",
                              {static_cast<uint64_t>(index), static_cast<uint64_t>(count)});
  for (size_t i = 0; i < records.size(); ++i) {
    if (records[i].values[0] == i && records[i].values[1] == records.size()) continue;
    fail("PE {} has index {} of {}; give the {} members one index each, from 0", members[i],
         records[i].values[0], records[i].values[1], records.size());
  }
  return members;
}

void Control::all_or_none(Members members, const std::function<void()>& step) {
  nvshmemx_status code = NVSHMEMX_SUCCESS;
  std::string cause;
  try {
    step();
  } catch (const Error& error) {
    code = error.code;
    cause = error.what();
  } catch (const std::exception& error) {
    code = NVSHMEMX_ERROR_INTERNAL;
    cause = error.what();
  }
  const auto records = gather(members, "a step of set-up", {code});
  const auto failed = std::ranges::find_if(records, [](auto& r) { return r.values[0] != 0; });
  if (failed == records.end()) return;
  const size_t first = failed - records.begin();
  throw SharedError(static_cast<nvshmemx_status>(failed->values[0]),
                    fmt::format("on PE {}: {}", members[first],
                                share(members, members[first] == rank_ ? cause : "")[first]));
}

}  // namespace isomem::bootstrap
