// A PE between init and finalize.
#pragma once

#include <mutex>

#include "bootstrap/survivors.h"
#include "host/device.h"
#include "host/settings.h"
#include "host/watchdog.h"

namespace isomem::host {

class Runtime {
 public:
  /// Joins the job, which is the first stage of init, and goes on to the second if a GPU is chosen.
  Runtime(const bootstrap::Origin& origin, int gpu, void (*after_stage)(int stage));

  const bootstrap::Admission& admission() const { return admission_; }
  const Settings& settings() const { return settings_; }
  bootstrap::Control& control() { return *control_; }
  nvshmemx_init_status_t status() const;

  /// Makes it current, unless it is negative or the backend has no GPUs.
  void choose_gpu(int gpu) const;

  /// The second stage, unless it has run. Collective.
  Device& set_up_device();

  /// Throws if the second stage has not run.
  Device& device();

  /// Held throughout each host collective, since the PEs pair them by their order.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock_collectives() {
    return std::unique_lock(collectives_);
  }

  /// Waits until every PE is leaving too, after which none touches another's memory.
  void finalize();
  /// The same for a program that exits without finalize, unless its status is a failure: that ends
  /// the others. The memory stays mapped, since the program's other threads may still use it.
  void leave_at_exit(int status);

  /// Collective. From now on the loss of a PE does not end this one.
  void outlive_peers();
  /// After a loss. Only the memory is then left, and the result is a place in the survivors' job.
  bootstrap::Invitation retire(int* new_numbers);

  /// These end every PE, this one included.
  [[noreturn]] void global_exit(int status);
  [[noreturn]] void fail_job(const std::string& cause, int status = EXIT_FAILURE);

 private:
  void join(const bootstrap::Origin& origin, int gpu);
  void meet_to_leave(bootstrap::Presence presence);
  bool device_is_chosen() const;
  void sharing_failures(const std::function<void()>& step);
  bootstrap::Ending news_of_failure(const std::string& cause, bool is_loss = false) const;
  void on_ending(const bootstrap::Ending& ending);
  void outlive(const std::string& cause);

  bootstrap::Admission admission_;
  void (*after_stage_)(int stage);
  Settings settings_ = Settings::defaults();
  std::recursive_mutex collectives_;
  std::unique_ptr<Device> owned_device_;
  std::atomic<Device*> device_ = nullptr;
  Waits waits_;
  std::optional<bootstrap::Survivors> survivors_;
  std::atomic<bool> outlives_ = false;
  std::optional<bootstrap::Tree> tree_;
  std::optional<bootstrap::Control> control_;
  std::optional<Watchdog> watchdog_;
};

}  // namespace isomem::host
