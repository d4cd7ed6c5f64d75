#include "host/waits.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "host/collectives.h"
#include "host/pending.h"

namespace isomem::host {
namespace {

using namespace std::chrono_literals;
using core::Pulse;
using For = Wait::For;

constexpr uint32_t clock_period = Pulse::clock / Pulse::tick;

template <class T>
T take(T& word) {
  return std::atomic_ref(word).load() == 0 ? 0 : std::atomic_ref(word).exchange(0);
}

std::string value_of(uint64_t bits, uint64_t head) {
  const int unused = 64 - 8 * static_cast<int>(head >> 4 & 15);
  return (head & 8) != 0 ? std::to_string(static_cast<int64_t>(bits << unused) >> unused)
                         : std::to_string(bits);
}

}  // namespace

std::vector<Wait*> Waits::look(Ticks now) {
  const std::scoped_lock lock(mutex_);
  now_ = now;
  look_at_threads();
  if (const Device* const device = device_) look_at_mailbox(device->backend->mailbox());
  // A kernel may take long between two reports, and must not be reported anew for that.
  std::erase_if(waits_, [&](const auto& entry) {
    return now - entry.second.seen > (entry.second.reported_age == 0s ? 1s : 60s);
  });
  std::vector<Wait*> lasting;
  for (auto& [place, wait] : waits_) {
    if (now - wait.seen <= (wait.on_host ? 0ms : 500ms) && wait.age() > 0s)
      lasting.push_back(&wait);
  }
  std::ranges::sort(lasting, {}, &Wait::start);
  return lasting;
}

Wait& Waits::note(Place place, uint64_t which, uint32_t stamp, Ticks start) {
  const auto [entry, is_new] = waits_.try_emplace({place, which});
  Wait& wait = entry->second;
  if (is_new || wait.stamp != stamp) wait = {.stamp = stamp, .start = start};
  wait.seen = now_;
  return wait;
}

void Waits::look_at_threads() {
  for (size_t i = 0; i < Pending::slots.size(); ++i) {
    const char* const call = Pending::slots[i].call;
    if (call == nullptr) continue;
    Wait& wait = note(Place::thread, i, Pending::slots[i].calls, now_);
    wait.subject = call;
    wait.on_host = true;
    wait.late_pe = -1;
    if (wait.what == For::members && wait.team < 0) wait.what = For::unknown;
  }
  bootstrap::Control* const control = control_;
  auto meeting = control != nullptr ? control->lasting_meeting() : std::nullopt;
  if (!meeting) return;
  Wait& wait = waits_[{Place::thread, meeting->waiter % Pending::slots.size()}];
  wait.members = std::move(meeting->members);
  wait.what = For::members;
  wait.meeting = static_cast<uint32_t>(bootstrap::hash_of(wait.members)) | 1U << 31;
  wait.team = -1;
}

/// Null if an older wait in that place has been reported, and so stands for this one.
Wait* Waits::note_spin(Place place, uint64_t which, uint32_t since, uint32_t waiter,
                       const char* call) {
  if (place == Place::team ? !device_.load()->backend->device()
                           : waiter >= core::arch::first_host_waiter) {
    const auto thread = waits_.find({Place::thread, waiter % Pending::slots.size()});
    // The report may be from the thread's last call, unless this one was seen before.
    const bool is_same_call =
        thread != waits_.end() && thread->second.seen == now_ && thread->second.age() > 0s;
    return is_same_call ? &thread->second : nullptr;
  }
  since &= Pulse::clock;
  if (const auto older = waits_.find({place, which});
      older != waits_.end() && older->second.stamp != since && older->second.reported_age != 0s &&
      now_ - older->second.seen < 5s)
    return nullptr;
  const Ticks age((clock_ / Pulse::tick + clock_period - since / Pulse::tick) % clock_period);
  Wait& wait = note(place, which, since, now_ - age);
  wait.subject = fmt::format("{} in block {} of a kernel", call, waiter);
  return &wait;
}

void Waits::await_team(Wait& wait, int team) const {
  if (wait.team != team) wait.members = device_.load()->teams->members_of(team);
  wait.what = For::members;
  wait.team = team;
  wait.meeting = team + 1;
}

void Waits::look_at_mailbox(core::Mailbox& mailbox) {
  const Device& device = *device_.load();
  const uint32_t clock = (1 + now_.count() % clock_period) * Pulse::tick;
  std::atomic_ref(mailbox.pulse).fetch_xor(std::exchange(clock_, clock) ^ clock);

  for (core::Stall& shared : mailbox.stalls) {
    const auto read = [](uint64_t& word) { return std::atomic_ref(word).load(); };
    core::Stall stall{take(shared.head), read(shared.place), read(shared.wanted),
                      read(shared.seen)};
    stall.place ^= core::Stall::seal(stall.head, stall.wanted);
    if (stall.head == 0 || stall.place >> core::Stall::offset_bits != 0) continue;
    constexpr std::array calls{"wait_until", "wait_until_all", "wait_until_any", "wait_until_some"};
    if (Wait* const wait = note_spin(Place::variable, stall.place, stall.head, stall.head >> 32,
                                     calls[stall.head >> 8 & 3])) {
      wait->what = For::variable;
      wait->variable = stall;
    }
  }

  if (const uint64_t word = take(mailbox.collective)) {
    const uintptr_t first_scratch =
        reinterpret_cast<uintptr_t>(device.state.base) / core::team_bytes;
    const auto team = static_cast<int>((word - first_scratch) % core::most_teams);
    const std::string call =
        fmt::format("the {}", name_of(static_cast<core::Kind>(word >> 42 & 7)));
    if (Wait* const wait = note_spin(Place::team, team, word, word >> 46, call.c_str())) {
      await_team(*wait, team);
      size_t place = word >> 32 & 1023;  // Among the members on this island.
      const auto late = std::ranges::find_if(
          wait->members, [&](int pe) { return device.reach->maps(pe) && place-- == 0; });
      wait->late_pe = late == wait->members.end() ? -1 : *late;
    }
  }

  const uint32_t late = take(mailbox.late_pe);
  if (const uint32_t since = take(mailbox.network)) {
    if (Wait* const wait = note_spin(Place::network, 0, since, 0, "")) {
      if (late != 0) await_team(*wait, static_cast<int>(late >> 16));
      if (wait->team < 0) wait->what = For::network;
      wait->subject = wait->team < 0 ? "a request" : "a collective";
      wait->late_pe = static_cast<int>(late & 0xffff) - 1;
    }
  }

  // A stream raises its word to 1 for each wait, and this marks the ones that it has seen.
  for (int team = 0; team < core::most_teams; ++team) {
    const std::atomic_ref word(mailbox.engines[team]);
    uint32_t raised = word.load(std::memory_order_relaxed);
    if (raised == 0) continue;
    if (raised == 1 && word.compare_exchange_strong(raised, 2))
      waits_.erase({Place::engines, team});
    Wait& wait = note(Place::engines, team, 0, now_);
    wait.subject = "a collective by copy engines";
    wait.needs_all = true;
    await_team(wait, team);
  }
}

std::string Waits::object_of(const Wait& wait) const {
  if (wait.what == For::network) return "the network";
  if (wait.what == For::members)
    return wait.team < 0 ? "the other PEs" : fmt::format("team {}", wait.team);
  if (wait.what == For::unknown) return {};
  const Device& device = *device_.load();
  const auto& [head, offset, wanted, seen] = wait.variable;
  constexpr int spare_bits = 64 - core::Stall::offset_bits;
  const char* const address =
      device.state.base + (static_cast<int64_t>(offset << spare_bits) >> spare_bits);
  const auto allocation = device.ledger->below(address);
  constexpr std::array compares{"==", "!=", ">", "<=", "<", ">=", "?", "?"};
  return fmt::format(
      "{} to be {} {}, and it is {}",
      allocation && address < allocation->start + allocation->bytes
          ? fmt::format("offset {} of the {}allocation of {} bytes at {}",
                        address - allocation->start, allocation->is_live ? "" : "freed ",
                        allocation->bytes, fmt::ptr(allocation->start))
          : fmt::format("{}, which is in no allocation,", fmt::ptr(address)),
      compares[head & 7], value_of(wanted, head), value_of(seen, head));
}

std::string Waits::pending() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> parts;
  const auto add = [&](const std::string& subject, const std::string& object) {
    if (parts.size() < 4) parts.push_back(object.empty() ? subject : subject + ", for " + object);
  };
  for (size_t i = 0; i < Pending::slots.size(); ++i) {
    const char* const call = Pending::slots[i].call;
    const auto known = waits_.find({Place::thread, i});
    const bool is_known = known != waits_.end() && known->second.stamp == Pending::slots[i].calls;
    if (call != nullptr) add(call, is_known ? object_of(known->second) : "");
  }
  for (const auto& [place, wait] : waits_) {
    if (place.first != Place::thread && now_ - wait.seen < 200ms)
      add(wait.subject, object_of(wait));
  }
  return parts.empty() ? "" : fmt::format(" (pending: {})", fmt::join(parts, "; "));
}

}  // namespace isomem::host
