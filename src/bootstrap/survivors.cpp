#include "bootstrap/survivors.h"

#include <algorithm>

namespace isomem::bootstrap {
namespace {

using namespace std::chrono_literals;

[[noreturn]] void fail_late(int pe, std::chrono::milliseconds patience) {
  fail("PE {} lives, but has not come within {:g} s (ISOMEM_INIT_TIMEOUT allows more time)", pe,
       patience.count() / 1e3);
}

}  // namespace

Survivors::Survivors(Control& control, const Address& where, const Secret& secret,
                     std::chrono::milliseconds silence, std::chrono::milliseconds patience)
    : rank_(control.rank()),
      pes_(control.everyone().begin(), control.everyone().end()),
      where_(where),
      secret_(secret),
      silence_(silence),
      patience_(patience),
      door_(where, secret),
      doors_(control.share(pes_, bytes_of(door_.address()))) {}

Invitation Survivors::gather() {
  const Deadline deadline = Clock::now() + patience_;
  std::optional<std::string> verdict;
  int silent = 0;
  for (auto pe = pes_.begin(); !verdict; ++pe) {
    if (*pe == rank_) {
      verdict = lead(silent, deadline);
    } else if (Vigil leader = watch(*pe); leader.sign() == Vigil::alive) {
      const Fd socket = enter(from_bytes<Address>(doors_[*pe]), secret_, {.rank = rank_}, deadline);
      if (socket) verdict = receive_text(socket, deadline + 1s);
      if (!verdict && Clock::now() >= deadline) fail_late(*pe, patience_);
    } else if (leader.sign() == Vigil::silent) {
      ++silent;
    }
  }
  if (verdict->front() == '!') fail("{}", verdict->substr(1));
  const auto id = from_bytes<UniqueId>(verdict->substr(1));
  pes_.resize((verdict->size() - 1 - sizeof(id)) / sizeof(int));
  verdict->copy(reinterpret_cast<char*>(pes_.data()), std::string::npos, 1 + sizeof(id));
  return {id, index_in(pes_, rank_), static_cast<int>(pes_.size())};
}

/// The verdict is '!' and why there is no job, or '=', its ID and its PEs.
std::string Survivors::lead(int silent_below, Deadline deadline) {
  allow_descriptors(pes_.size());
  std::map<int, Fd> guests;
  std::map<int, Vigil> missed;
  std::string verdict;
  try {
    for (auto pe = std::ranges::upper_bound(pes_, rank_); pe != pes_.end();) {
      if (guests.contains(*pe)) {
        missed.erase(*pe++);
      } else if (auto guest = door_.admit(Clock::now() + 10ms)) {
        guests[guest->hello.rank] = std::move(guest->socket);
      } else if (!missed.contains(*pe)) {
        missed.emplace(*pe, watch(*pe));
      } else if (missed.at(*pe).sign() != Vigil::alive) {
        ++pe;
      } else if (Clock::now() >= deadline) {
        fail_late(*pe, patience_);
      }
    }
    // Beyond a cut link the others may be doing the same, so only the greater part goes on.
    const auto silent = silent_below + std::ranges::count_if(missed, [](auto& entry) {
                          return entry.second.sign() == Vigil::silent;
                        });
    if (std::ssize(guests) + 1 < silent + (silent_below != 0 ? 1 : 0))
      fail("{} PEs cannot be reached and only {} can", silent, guests.size() + 1);
    verdict = fmt::format("={}{}", bytes_of(own_rendezvous(where_).new_id()), bytes_of(rank_));
    for (const auto& [pe, socket] : guests) verdict += bytes_of(pe);
  } catch (const Error& error) {
    verdict = fmt::format("!{}", error.what());
  }
  for (const auto& [pe, socket] : guests) std::ignore = send_text(socket, verdict);
  return verdict;
}

}  // namespace isomem::bootstrap
