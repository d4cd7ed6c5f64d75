// The thread that takes requests from the queues to the network, and serves those of other PEs.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include "isomem/core/queue.h"
#include "transport/remote.h"

namespace isomem::transport {

class Proxy {
 public:
  /// Rings count from here, so that every job crosses the wrap of their indices.
  static constexpr uint64_t first_index = (uint64_t{1} << 32) - (1 << 17);

  struct Hooks {
    std::function<Task(const core::queue::Request&)> collective;
    /// Does not return, unless the job is already ending.
    std::function<void(const std::string& cause)> fail;
  };

  /// `queues` are the kernels', and then the host's if it has its own.
  Proxy(Remote& remote, Wire& wire, Mover& mover, const std::vector<core::Queues>& queues,
        Hooks hooks);

  std::jthread& thread() { return thread_; }
  /// Whether the thread has come round its loop since the last call.
  bool has_moved() { return has_moved_.exchange(false, std::memory_order_relaxed); }

  /// Holds the thread between two passes, so that the caller may use what it does.
  [[nodiscard]] std::unique_lock<std::mutex> pause();

 private:
  using Clock = std::chrono::steady_clock;
  using Request = core::queue::Request;

  struct Ring : core::queue::Ring {
    uint64_t next = first_index;
    /// The transfers and signals before `next`, and the PE that each writes to.
    std::map<uint64_t, int> unfinished{};
    Ring* first_of_its_set = nullptr;

    bool has_finished_before(uint64_t index) const {
      return next >= index && (unfinished.empty() || unfinished.begin()->first >= index);
    }
    bool writes_before(uint64_t index, int pe) const {
      return std::any_of(unfinished.begin(), unfinished.lower_bound(index),
                         [&](const auto& entry) { return entry.second == pe; });
    }
  };

  struct Reply {
    Ring* ring;
    uint32_t index;
    uint64_t value;
    uint64_t mark;
  };

  void run(const std::stop_token& stop);
  bool pass();
  void advance();
  static bool peek_next(const Ring& ring, Request& request);
  bool take_requests();
  bool take_from(Ring& ring);
  /// False if it must wait.
  bool start(Ring& ring, const Request& request);
  bool issue_word(Ring& ring, uint64_t index, const Request& request);
  void spawn(Task task);
  void reply(Ring& ring, uint64_t index, uint64_t value = 0);
  bool deliver(const Reply& reply);

  Task transfer(Ring& ring, uint64_t index, Request request);
  Task signal_later(Ring& ring, uint64_t index, Request request);
  Task drain(Ring& ring, uint64_t index, Request request);
  Task collective(Ring& ring, uint64_t index, Request request);

  Remote& remote_;
  Wire& wire_;
  Mover& mover_;
  Hooks hooks_;
  std::vector<Ring> rings_;
  std::list<Task> tasks_;
  std::vector<Reply> replies_;
  Clock::time_point request_due_;
  std::mutex passing_;
  std::atomic<int> pausers_ = 0;
  std::atomic<bool> has_moved_ = false;
  std::jthread thread_;
};

}  // namespace isomem::transport
