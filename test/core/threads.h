// PEs as threads over one mapping, and groups of real threads, so that ThreadSanitizer sees every
// access that the core makes.
#pragma once

#include <atomic>
#include <barrier>
#include <deque>
#include <future>
#include <optional>
#include <thread>
#include <vector>

#include "common/owned.h"
#include "isomem/core/team.h"

using namespace isomem::core;

inline Team world(const State& state) { return plain_world(state); }

/// What the members of one group share.
struct Crew {
  explicit Crew(int size) : size(size), gate(size) {}
  int size;
  std::barrier<> gate;
  std::atomic<int> dissent = 0;
};

struct ThreadGroup {
  static constexpr int lanes = 4;
  static constexpr int typical_size = 32;
  Crew& crew;
  int index;

  int rank() const { return index; }
  int size() const { return crew.size; }
  void sync() const { crew.gate.arrive_and_wait(); }
  bool all(bool holds) const {
    if (!holds) ++crew.dissent;  // Only an abort dissents, and an abort is final.
    sync();
    return crew.dissent == 0;
  }
};

class ThreadJob {
 public:
  static constexpr ptrdiff_t stride = 16 << 20;

  explicit ThreadJob(int pes) : pes_(pes), memory_(isomem::map_pages<char>(pes * stride)) {}

  State state(int pe) {
    return {pe, pes_, stride, memory_.get() + pe * stride, &mailbox,
            {}, pe,   0,      static_cast<uint32_t>(pes_)};
  }

  /// A symmetric address in a PE's heap.
  template <class T>
  static T* heap(const State& state, size_t offset = 0) {
    return reinterpret_cast<T*>(state.base + TeamTable::offset + team_bytes + offset);
  }

  /// Runs `body(group, state)` in every thread of every PE. True if all returned true.
  template <class Body>
  bool run(int threads, Body body) {
    std::atomic<bool> ok = true;
    std::deque<Crew> crews;
    std::vector<std::jthread> running;
    for (int pe = 0; pe < pes_; ++pe) {
      Crew& crew = crews.emplace_back(threads);
      for (int rank = 0; rank < threads; ++rank) {
        running.emplace_back([&, group = ThreadGroup{crew, rank}, pe] {
          if (!body(group, state(pe))) ok = false;
        });
      }
    }
    running.clear();
    return ok;
  }

  /// Aborts once a report names `member`, and says whether one did. Earlier ones may name a member
  /// that is only slow to start.
  std::future<bool> abort_when_late(uint64_t member) {
    mailbox.pulse = Pulse::tick;
    return std::async(std::launch::async, [=, this] {
      bool is_named = false;
      for (int naps = 0; naps < 20000 && !is_named; ++naps, usleep(1000))
        is_named = (std::atomic_ref(mailbox.collective) >> 32 & 1023) == member;
      std::atomic_ref(mailbox.pulse) |= Pulse::abort;
      return is_named;
    });
  }

  Mailbox mailbox{};

 private:
  int pes_;
  isomem::Mapping<char> memory_;
};

/// Gives the job's heap a multicast alias, at addresses that are reserved but not readable.
struct Switch {
  Switch(ThreadJob& job, int pes) {
    for (int pe = 0; pe < pes; ++pe) {
      const State state = job.state(pe);
      copies.push_back(state.base);
      team_table(state)->multicast[0] = {alias.get() - state.base, ThreadJob::stride};
    }
    window.emplace(alias.get(), ThreadJob::stride, copies);
  }
  std::vector<char*> copies;
  isomem::Mapping<char> alias = isomem::map_pages<char>(ThreadJob::stride, {}, PROT_NONE);
  std::optional<arch::MulticastWindow> window;
};
