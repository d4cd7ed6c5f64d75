#include "host/runtime.h"

#include "common/log.h"
#include "common/machine.h"
#include "host/ending.h"
#include "host/profile.h"
#include "host/threads.h"
#include "host/units.h"

namespace isomem::host {

using bootstrap::Clock;
using bootstrap::Ending;
using bootstrap::Presence;

Runtime::Runtime(const bootstrap::Origin& origin, int gpu, void (*after_stage)(int))
    : after_stage_(after_stage) {
  join(origin, gpu);
  const Span span("nvshmem_init");
  watchdog_->on_joined();
  sharing_failures([&] {
    control_.emplace(*tree_, admission_.invitation.id.job_secret, settings_.start.patience);
    watchdog_->watch(*control_);
    control_->all_or_none(control_->everyone(), [&] {
      if (admission_.failure) std::rethrow_exception(admission_.failure);
    });

    const auto number = [](auto setting) { return static_cast<uint64_t>(setting); };
    control_->agree(control_->everyone(), "init",
                    {{"ISOMEM_BACKEND (0 for cuda, 1 for cpu)", number(settings_.backend)},
                     {"ISOMEM_COLLECTIVES (100 times the algorithm's number, plus the blocks)",
                      100 * number(settings_.forced.algorithm) + settings_.forced.blocks},
                     {"ISOMEM_RANK_ORDER", number(settings_.in_rank_order)},
                     {"ISOMEM_COPY_ENGINES", number(settings_.copy_engines)},
                     {"the library's layout version", core::layout_version}});
    log(Level::info, "one of {} PEs, as process {} on {}", tree_->size(), getpid(),
        control_->nodes().host_of(tree_->rank()));
    after_stage_(1);
    if (device_is_chosen()) set_up_device();
  });

  if (tree_->rank() != 0) return;
  for (const std::string& slip : misspelt_settings()) say("{}", slip);
  settings_.print_version ? say("{}", NVSHMEM_VENDOR_STRING)
                          : log(Level::version, "{}", NVSHMEM_VENDOR_STRING);
  if (settings_.disable_vmm)
    say("NVSHMEM_DISABLE_CUDA_VMM has no effect: the heap always uses VMM");
}

void Runtime::choose_gpu(int gpu) const {
  if (gpu >= 0 && settings_.backend == BackendKind::cuda) use_cuda_device(gpu);
}

/// A PE that cannot go on joins all the same, to tell the others why.
void Runtime::join(const bootstrap::Origin& origin, int gpu) {
  std::exception_ptr failure;
  const auto noting_failure = [&](auto step) {
    try {
      step();
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
    }
  };
  noting_failure([&] { settings_.read_environment(); });
  noting_failure([&] { start_watching(settings_); });
  if (settings_.timeout.count() != 0)
    settings_.start.patience = std::min(settings_.start.patience, settings_.timeout);
  const Pending pending("nvshmem_init");
  watchdog_.emplace(
      waits_, settings_,
      Watchdog::Actions{[this](int status) { global_exit(status); },
                        [this](const std::string& cause, int status) { fail_job(cause, status); }});
  noting_failure([&] {
    admission_ = bootstrap::admit(origin, settings_.start);
    speaking_pe = admission_.invitation.rank;
    if (!failure) failure = admission_.failure;
    tree_.emplace(admission_.invitation, admission_.door, settings_.start.patience,
                  [this](const Ending& ending) { on_ending(ending); });
    tree_->limit_silence(settings_.link_timeout);
  });
  admission_.rendezvous.reset();
  if (!tree_) std::rethrow_exception(failure);
  noting_failure([&] {
    units().check_versions();
    choose_gpu(gpu);
    if (settings_.backend == BackendKind::cuda) cuda_device_is_current();
  });
  admission_.failure = failure;
}

/// A PE that fails alone in init says goodbye as it unwinds, so it must first end the others.
void Runtime::sharing_failures(const std::function<void()>& step) try {
  step();
} catch (const SharedError&) {
  throw;
} catch (const std::exception& error) {
  tree_->stop_listening();
  tree_->announce(news_of_failure(fmt::format("init: {}", error.what())));
  throw;
}

nvshmemx_init_status_t Runtime::status() const {
  const Device* const device = device_;
  return device == nullptr ? NVSHMEM_STATUS_IS_BOOTSTRAPPED : device->status;
}

bool Runtime::device_is_chosen() const {
  return !settings_.two_stage &&
         (settings_.backend == BackendKind::cpu || cuda_device_is_current());
}

Device& Runtime::set_up_device() {
  if (device_ == nullptr) {
    const Pending pending("the second stage of init");
    const auto lock = lock_collectives();
    if (device_ == nullptr) {
      const StartingHelpers helpers;
      owned_device_ =
          std::make_unique<Device>(*control_, settings_, admission_.door,
                                   [this](const std::string& cause) { fail_job(cause); });
      device_ = owned_device_.get();
      watchdog_->watch(*owned_device_);
      const cpu_set_t near = allowed_cores_near(owned_device_->backend->pci_address());
      const auto bind = [&](std::jthread& helper) {
        if (helper.joinable()) pthread_setaffinity_np(helper.native_handle(), sizeof(near), &near);
      };
      bind(tree_->listener());
      bind(watchdog_->thread());
      if (owned_device_->network) bind(owned_device_->network->proxy().thread());
      after_stage_(2);
    }
  }
  return device();
}

Device& Runtime::device() {
  Device* const device = device_;
  if (device == nullptr) {
    throw Error(
        NVSHMEMX_ERROR_GPU_NOT_SELECTED,
        "this PE has no heap yet; call cudaSetDevice before init, or nvshmem_malloc after it");
  }
  units().retry();
  return *device;
}

void Runtime::finalize() {
  const Span span("nvshmem_finalize");
  const auto lock = lock_collectives();
  if (owned_device_) owned_device_->backend->synchronize();
  meet_to_leave(Presence::finalizing);
  tree_->say_goodbye();
}

void Runtime::meet_to_leave(Presence presence) try {
  Network* const network = owned_device_ ? owned_device_->network.get() : nullptr;
  if (network != nullptr) owned_device_->complete_all();
  control_->roll_call().leave(presence);
  if (control_->agree(control_->everyone(), "nvshmem_finalize", {}, !settings_.profile.empty()))
    report_profile(*control_, owned_device_.get(), settings_.profile);
  if (network != nullptr) network->expect_leaving();
} catch (const PeLost&) {
  say("the profile is not written, because the job has lost a PE");
}

void Runtime::leave_at_exit(int status) {
  const Pending pending("exit");
  std::fflush(stdout);
  if (status == 0) {
    const auto lock = lock_collectives();
    meet_to_leave(Presence::exited);
  }
  tree_->stop_listening();  // The others are about to go, and this PE keeps its own status.
  if (status != 0) {
    tree_->announce({peer_failed_status,
                     fmt::format("PE {} exited with status {}", tree_->rank(), status), true});
    tree_->await_all_warned(Clock::now() + longest_warning);
  }
  watchdog_.reset();
  if (owned_device_ && owned_device_->network) owned_device_->network->stop();
  tree_->say_goodbye();
  if (owned_device_) drain_at_exit(*owned_device_, status);
}

void Runtime::global_exit(int status) {
  const std::string cause =
      fmt::format("PE {} called nvshmem_global_exit({})", tree_->rank(), status);
  end_process(status, {}, device_, &*tree_, Ending{status, status == 0 ? "" : cause});
}

void Runtime::fail_job(const std::string& cause, int status) {
  // A signal is no fault of the program's, so the others may outlive it.
  end_process(status, cause, device_, &*tree_, news_of_failure(cause, status > 128));
}

Ending Runtime::news_of_failure(const std::string& cause, bool is_loss) const {
  return {peer_failed_status, fmt::format("PE {} failed: {}", tree_->rank(), cause), is_loss};
}

void Runtime::on_ending(const Ending& ending) {
  std::string cause = ending.cause.empty() ? "" : "ending because " + ending.cause;
  try {
    if (ending.is_loss && outlives_) return outlive(ending.cause);
  } catch (const Error& error) {
    cause += fmt::format(", and the survivors cannot go on: {}", error.what());
  }
  end_process(ending.status, cause.empty() ? "" : cause + waits_.pending(), device_, &*tree_);
}

void Runtime::outlive_peers() {
  const auto lock = lock_collectives();
  const Device& device = set_up_device();
  if (outlives_) return;
  if (device.network && device.network->ibgda() != nullptr) {
    throw Error(
        NVSHMEMX_ERROR_NOT_SUPPORTED,
        "a job cannot outlive a PE while kernels drive the NIC; unset NVSHMEM_IB_ENABLE_IBGDA");
  }
  control_->agree(control_->everyone(), "isomem_outlive_peers");
  sharing_failures([&] {
    survivors_.emplace(*control_, admission_.door, admission_.invitation.id.job_secret,
                       settings_.link_timeout, settings_.start.patience);
  });
  outlives_ = true;
  // A letter that is sent into the silence starts the link's clock again.
  if (device.network)
    device.network->delay_failure(2 * settings_.link_timeout + std::chrono::seconds(2));
  control_->agree(control_->everyone(), "isomem_outlive_peers");
}

/// No wait returns until every survivor knows, or one could take another's void data for good.
void Runtime::outlive(const std::string& cause) {
  const Device& device = *device_;
  const std::atomic_ref pulse(device.backend->mailbox().pulse);
  pulse |= core::Pulse::lost;
  if (device.network) device.network->expect_leaving();
  tree_->await_all_warned(Clock::now() + longest_warning);
  const int survivors = survivors_->gather().size;
  if (survivors_->pes().front() == tree_->rank())
    say("{}; {} of {} PEs go on", cause, survivors, tree_->size());
  if (device.network) device.network->stop();
  control_->abandon();
  pulse |= core::Pulse::go_on;
}

bootstrap::Invitation Runtime::retire(int* new_numbers) {
  if (!outlives_ || !core::has_lost_pe(device().host_state))
    fail("the job has lost no PE; call this only once isomem_has_lost_pe says that it has");
  const auto lock = lock_collectives();
  tree_->stop_listening();
  owned_device_->backend->synchronize();
  const bootstrap::Invitation invitation = survivors_->gather();  // More may have gone by now.
  watchdog_.reset();
  units().detach(*owned_device_->backend);
  if (new_numbers != nullptr) {
    std::fill_n(new_numbers, tree_->size(), -1);
    for (int number = 0; const int pe : survivors_->pes()) new_numbers[pe] = number++;
  }
  return invitation;
}

}  // namespace isomem::host
