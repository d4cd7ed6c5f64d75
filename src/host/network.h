// All that a job adds when some of its PEs cannot map each other: a transport, queues and a proxy.
#pragma once

#include "host/ibgda.h"
#include "host/layout.h"
#include "host/reach.h"
#include "transport/proxy.h"

namespace isomem::host {

class Network {
 public:
  /// Ends the job.
  using Fail = std::function<void(const std::string& cause)>;

  /// Collective. It opens the transport. `interface` is the one through which the PEs met.
  Network(bootstrap::Control& control, Backend& backend, const Reach& reach,
          const Settings& settings, const std::string& interface);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  /// Collective. Gives both states their queues, and starts the proxy.
  void start(core::State& state, core::State& host_state, const Settings& settings, Fail fail);

  /// For users: the transport, and whether it is staged.
  std::string description() const;
  bool is_direct() const { return is_direct_; }
  /// Null unless kernels drive the NIC.
  Ibgda* ibgda() { return ibgda_.get(); }
  transport::Proxy& proxy() { return *proxy_; }

  /// Collective. Lets the other PEs at a piece of symmetric memory.
  void expose(char* start, size_t bytes);
  /// A buffer that is only ever the local side. It is staged if the NIC cannot take it.
  void add_local(void* start, size_t bytes);
  void remove(const void* start);

  void set_team(int handle, std::shared_ptr<const Layout> layout);
  /// Where the team's next collective may keep a copy of its source. It lasts as long as the team,
  /// since a graph may replay the call.
  char* room_for_source(int handle, size_t bytes);

  /// Completes what kernels have posted, without waiting for any.
  void drain_kernels();
  /// A transport may give up on a dead node long before the control plane does. From now on its
  /// errors wait this long for news of a loss.
  void delay_failure(std::chrono::milliseconds delay) { failure_delay_ = delay; }
  bool has_failed() const { return has_failed_; }
  /// From now on peers may close their connections.
  void expect_leaving() { leaving_ = true; }
  void stop();

 private:
  /// GPU memory that belongs to no CUDA context.
  struct Room {
    Reservation range;
    std::unique_ptr<Piece> piece;
    size_t bytes = 0;
  };

  Room make_room(size_t bytes);
  void check_source(const core::queue::Request& request);
  void open(const Settings& settings, const std::string& interface);
  std::string pin(void* start, size_t bytes, bool on_gpu);
  std::unique_lock<std::mutex> pause();
  void share_region(char* start, size_t bytes);
  void check_nic();
  void open_ibgda(const Settings& settings, const core::State& state);
  void give_up_nic(const SharedError& error);
  core::Queues make_queues(core::queue::Cursors* cursors);
  core::Relay* make_relays();

  bootstrap::Control& control_;
  Backend& backend_;
  const Reach& reach_;
  uint32_t depth_;
  std::string port_;        ///< Empty if there is no RDMA port.
  bool is_direct_ = false;  ///< The NIC reads and writes the heap itself.

  std::atomic<bool> leaving_ = false;
  std::atomic<bool> has_failed_ = false;
  std::atomic<std::chrono::milliseconds> failure_delay_{};
  core::State state_{};  ///< The host's.
  core::queue::Cursors* kernels_cursors_ = nullptr;

  std::unique_ptr<core::queue::Cursors> host_cursors_ = std::make_unique<core::queue::Cursors>();
  std::vector<std::shared_ptr<char>> pinned_;
  Room relays_;
  std::mutex sources_mutex_;
  std::map<int, std::list<Room>> sources_;  ///< By team, each twice as large as the last, or more.
  std::unique_ptr<Ibgda> ibgda_;
  std::unique_ptr<transport::Mover> mover_;
  std::optional<transport::Endpoint> endpoint_;
  std::optional<transport::Wire> wire_;
  std::optional<transport::Mail> mail_;
  std::optional<transport::Remote> remote_;
  std::map<int, std::shared_ptr<const Layout>> layouts_;
  std::optional<transport::Proxy> proxy_;
};

}  // namespace isomem::host
