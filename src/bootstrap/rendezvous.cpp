#include "bootstrap/rendezvous.h"

#include <algorithm>
#include <charconv>
#include <mutex>
#include <vector>

#include "bootstrap/members.h"

namespace isomem::bootstrap {
namespace {

using namespace std::chrono_literals;

// A reply is one of these bytes, then the `Kin` or the reason for refusal.
constexpr char welcome = 'w';
constexpr char refusal = 'r';

/// A guest that has gone is missed by its neighbours in the tree.
void reply(const Guest& guest, char kind, std::string_view rest) {
  std::ignore = send_text(guest.socket, kind + std::string(rest));
}

/// PE 0 comes last, since this may be its process, which it will then end.
void refuse_all(const std::map<int, Guest>& guests, std::string_view why) {
  for (auto guest = guests.rbegin(); guest != guests.rend(); ++guest)
    reply(guest->second, refusal, why);
}

std::string list_absent(const std::map<int, Guest>& guests, int size) {
  std::vector<int> absent;
  for (int rank = 0; rank < size; ++rank) {
    if (!guests.contains(rank)) absent.push_back(rank);
  }
  return named(absent);
}

}  // namespace

std::string did_not_call_init(std::string_view who, std::chrono::milliseconds patience) {
  return fmt::format("{} did not call init within {:g} s (ISOMEM_INIT_TIMEOUT allows more time)",
                     who, patience.count() / 1e3);
}

std::string UniqueId::to_hex() const {
  std::string hex;
  for (const char byte : bytes_of(*this)) hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return hex;
}

UniqueId UniqueId::from_hex(std::string_view hex) {
  UniqueId id;
  bool valid = hex.size() == 2 * sizeof(id);
  for (size_t i = 0; valid && i < sizeof(id); ++i) {
    const char* const digits = hex.data() + 2 * i;
    valid = std::from_chars(digits, digits + 2, reinterpret_cast<uint8_t*>(&id)[i], 16).ptr ==
            digits + 2;
  }
  if (!valid)
    fail("the job's ID is garbled; run one version of Isomem, and of isomem-run, everywhere");
  return id;
}

void Rendezvous::start() {
  thread_ = helper_thread([this](const std::stop_token& stop) { serve(stop); });
}

void Rendezvous::serve(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { door_.close(); });
  while (!stop.stop_requested()) {
    Deadline deadline = never;
    for (const auto& [job, gathering] : gatherings_)
      deadline = std::min(deadline, gathering.deadline);
    try {
      if (auto guest = door_.admit(deadline)) seat(std::move(*guest));
    } catch (const Error& error) {
      // Out of descriptors. Turning the guests away frees some, and tells them why.
      for (const auto& [job, gathering] : gatherings_) {
        refuse_all(gathering.guests, fmt::format("the process that made the ID {}", error.what()));
      }
      gatherings_.clear();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    expire();
  }
}

void Rendezvous::seat(Guest guest) {
  const Hello hello = guest.hello;
  if (hello.size == 0) deaths_.try_emplace(hello.job, hello.rank);
  if (const auto death = deaths_.find(hello.job); death != deaths_.end()) {
    auto& guests = gatherings_[hello.job].guests;
    guests.emplace(most_pes, std::move(guest));
    refuse_all(guests, fmt::format("PE {} died", death->second));
    return static_cast<void>(gatherings_.erase(hello.job));
  }
  if (hello.size > most_pes || hello.rank < 0 || hello.rank >= hello.size) return;
  const std::chrono::milliseconds patience(hello.patience_ms);
  auto& [size, _, deadline, guests] =
      gatherings_
          .try_emplace(hello.job, Gathering{hello.size, patience, Clock::now() + patience, {}})
          .first->second;

  std::string conflict;
  if (hello.size != size) {
    conflict = fmt::format("PE {} expects {} PEs but PE {} expects {}; give all the same count",
                           hello.rank, hello.size, guests.begin()->first, size);
  } else if (guests.contains(hello.rank)) {
    conflict = fmt::format("two processes claim to be PE {}; give each its own rank", hello.rank);
  }
  if (conflict.empty()) {
    if (guests.empty()) allow_descriptors(size);
    guests.emplace(hello.rank, std::move(guest));
    if (std::ssize(guests) < size) return;
    for (const auto& [rank, seated] : guests) {
      Kin kin{guests.at(parent_of(rank)).hello.address, {}};
      for (const int child : children_of(rank, size))
        kin.children[(child - 1) % tree_fan_out] = guests.at(child).hello.address;
      reply(seated, welcome, bytes_of(kin));
    }
  } else {
    guests.emplace(hello.rank == 0 ? -1 : most_pes, std::move(guest));
    refuse_all(guests, conflict);
  }
  gatherings_.erase(hello.job);
}

void Rendezvous::expire() {
  std::erase_if(gatherings_, [](const auto& entry) {
    const auto& [size, patience, deadline, guests] = entry.second;
    if (Clock::now() < deadline) return false;
    refuse_all(guests, did_not_call_init(list_absent(guests, size), patience));
    return true;
  });
}

const Rendezvous& own_rendezvous(const Address& where) {
  static std::mutex mutex;
  // A forked child has the objects, but not their threads.
  static auto& serving = *new std::map<std::pair<pid_t, std::string>, Rendezvous>;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = serving.try_emplace({getpid(), std::string(bytes_of(where))}, where);
  if (is_new) entry->second.start();
  return entry->second;
}

void report_death(const UniqueId& id, int rank) {
  enter(id.rendezvous, id.rendezvous_secret, {.job = id.job, .rank = rank}, Clock::now() + 1s);
}

Kin check_in(const Invitation& invitation, const Address& own_door,
             std::chrono::milliseconds patience) {
  const auto& [id, rank, size, may_be_early] = invitation;
  if (id.format != UniqueId::current_format) {
    fail(
        "the unique ID is not one of this version's; pass all 128 bytes from "
        "nvshmemx_get_uniqueid");
  }
  const Hello hello{{}, id.job, rank, size, static_cast<uint32_t>(patience.count()), own_door};
  const Deadline deadline = Clock::now() + patience;
  Fd socket;
  for (auto nap = 1ms;; nap = std::min(2 * nap, 250ms)) {
    socket = enter(id.rendezvous, id.rendezvous_secret, hello, deadline);
    if (socket || !may_be_early) break;
    if (Clock::now() >= deadline) {
      fail("{}, or its node does not let this one reach {}", did_not_call_init("PE 0", patience),
           id.rendezvous.to_string());
    }
    std::this_thread::sleep_for(nap);
  }
  // The rendezvous keeps the time. This deadline only guards against its being stopped.
  const auto answer = socket ? receive_text(socket, Clock::now() + patience + 5s) : std::nullopt;
  if (!answer || answer->empty()) {
    fail(
        "nobody answers to the unique ID at {}; the process that made it must be alive, and "
        "NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME there can name an interface that this node reaches",
        id.rendezvous.to_string());
  }
  if (answer->front() != welcome) fail("{}", answer->substr(1));
  return from_bytes<Kin>(answer->substr(1));
}

}  // namespace isomem::bootstrap
