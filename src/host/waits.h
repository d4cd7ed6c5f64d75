// The waits of this PE that have lasted, gathered from its kernels, streams, proxy and host
// threads.
#pragma once

#include <map>

#include "host/device.h"

namespace isomem::host {

/// The watchdog's time, which stands still while the process is stopped.
using Ticks = std::chrono::duration<int64_t, std::ratio<1, 50>>;

struct Wait {
  enum class For { unknown, variable, members, network };

  For what = For::unknown;
  std::string subject;  ///< Who waits, and in which call.
  bool on_host = false;
  uint32_t stamp = 0;  ///< Tells it from the last wait in the same place.
  Ticks start{};
  Ticks seen{};
  Ticks reported_age{};

  core::Stall variable{};
  std::vector<int> members{};
  uint32_t meeting = 0;    ///< The same on all members.
  int team = -1;           ///< Unless it is a meeting of hosts.
  int late_pe = -1;        ///< A member that it is known to wait for.
  bool needs_all = false;  ///< It cannot last if any member has been through it.

  Ticks age() const { return seen - start; }
};

class Waits {
 public:
  /// What there is to look at so far.
  void watch(bootstrap::Control& control) { control_ = &control; }
  void watch(const Device& device) { device_ = &device; }

  /// Advances the clock that kernels read, and takes in what has been reported since the last call.
  /// Returns those that go on, oldest first, which are valid until the next call.
  std::vector<Wait*> look(Ticks now);

  /// What it waits for, without asking other PEs.
  std::string object_of(const Wait& wait) const;
  /// For last words: " (pending: ...)", or nothing if no call is pending. Any thread may ask.
  std::string pending();

 private:
  enum class Place { thread, variable, team, network, engines };

  Wait& note(Place place, uint64_t which, uint32_t stamp, Ticks start);
  Wait* note_spin(Place place, uint64_t which, uint32_t since, uint32_t waiter, const char* call);
  void look_at_threads();
  void look_at_mailbox(core::Mailbox& mailbox);
  void await_team(Wait& wait, int team) const;

  std::atomic<bootstrap::Control*> control_ = nullptr;
  std::atomic<const Device*> device_ = nullptr;
  std::mutex mutex_;
  Ticks now_{};
  uint32_t clock_ = 0;
  std::map<std::pair<Place, uint64_t>, Wait> waits_;
};

}  // namespace isomem::host
