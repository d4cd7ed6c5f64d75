// The control plane: a tree of TCP connections that spans the job. It gathers, and it carries the
// news that the job must end. A connection that closes without a goodbye is a PE that has died.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "bootstrap/rendezvous.h"

namespace isomem::bootstrap {

/// Why the job must end, and the exit status for those who hear of it.
struct Ending {
  int status;
  std::string cause;
};

class Tree {
 public:
  /// Joins the job. `on_ending` is called at most once, from the tree's own thread.
  Tree(const Invitation& invitation, std::chrono::milliseconds patience,
       std::function<void(const Ending&)> on_ending);
  ~Tree();

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Every PE's contribution, by rank.
  std::vector<std::string> allgather(std::string_view mine);

  /// Tells every other PE, but for those behind the neighbour `except`.
  void announce(const Ending& ending, int except = -1);

  void stop_listening() { listener_ = {}; }

  /// From now on this PE may vanish without alarming anyone.
  void say_goodbye();

 private:
  enum class Kind : char { gather = 'g', ending = 'e', goodbye = 'b' };

  struct Neighbour {
    int rank;
    Fd socket;
    std::deque<std::string> inbox{};
    bool left = false;
  };

  void send(const Neighbour& to, Kind kind, std::string_view payload);
  std::string receive(Neighbour& from);
  void listen(const std::stop_token& stop);
  std::optional<Ending> hear(Neighbour& from);

  int rank_;
  int size_;
  std::function<void(const Ending&)> on_ending_;
  std::deque<Neighbour> neighbours_;  ///< The children, then the parent.
  std::mutex sending_;
  std::mutex inboxes_;
  std::condition_variable arrived_;
  Fd wake_;
  std::jthread listener_;
};

}  // namespace isomem::bootstrap
