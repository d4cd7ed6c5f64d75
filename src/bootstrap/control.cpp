#include "bootstrap/control.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace isomem::bootstrap {
namespace {

std::vector<int> ranks_below(int size) {
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

}  // namespace

Control::Control(Tree& tree, const Secret& secret, std::chrono::milliseconds patience)
    : rank_(tree.rank()),
      everyone_(ranks_below(tree.size())),
      links_(tree, secret, patience),
      board_(links_, everyone_, rank_) {}

std::span<const Record> Control::meet(Members members, std::string_view call, Record mine) {
  call.copy(mine.call.data(), mine.call.size() - 1);
  const auto records = board_.exchange(members, mine);
  for (size_t i = 0; i < records.size(); ++i) {
    if (records[i].call == mine.call) continue;
    const auto describe = [&](int pe, const Record& record) {
      const bool exited = board_.presence(pe) == Presence::exited;
      return fmt::format("PE {} {} {}", pe, exited ? "has exited without" : "is in",
                         record.call.data());
    };
    fail("{} but {}; all must make the same collective calls in the same order",
         describe(rank_, mine), describe(members[i], records[i]));
  }
  return records;
}

std::span<const Record> Control::gather(Members members, std::string_view call,
                                        std::initializer_list<uint64_t> values) {
  Record mine;
  std::ranges::copy(values, mine.values.begin());
  return meet(members, call, mine);
}

void Control::agree(Members members, std::string_view call,
                    std::initializer_list<Agreed> arguments) {
  Record mine;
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
}

std::vector<int> Control::convene(uint64_t key, int index, int count,
                                  std::chrono::milliseconds patience) {
  auto members = board_.seek(key, index, count, Clock::now() + patience);
  // All have found each other by the first meeting, and have stopped seeking by the second, after
  // which the key may be used again.
  const bool complete = std::ssize(members) >= count;
  if (complete) gather(members, "forming a team", {});
  board_.stop_seeking();
  if (!complete) {
    fail(
        "only PE {} of the {} members came within {:g} s; all must call it with one uniqueid and "
        "size",
        fmt::join(members, ", "), count, patience.count() / 1e3);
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
  const int pe = members[failed - records.begin()];
  throw SharedError(static_cast<nvshmemx_status>(failed->values[0]),
                    fmt::format("on PE {}: {}", pe, links_.broadcast(members, pe, cause)));
}

}  // namespace isomem::bootstrap
