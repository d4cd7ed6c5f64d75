#include "host/process.h"

#include <cstdlib>

#include "common/log.h"
#include "host/collectives.h"
#include "host/ending.h"
#include "host/threads.h"

namespace isomem::host {
namespace {

// Nothing here has a destructor: kernels and other threads may outlive `main`.
std::mutex lifecycle;
std::atomic<Runtime*> running = nullptr;
int users = 0;
pid_t owner = 0;  ///< A forked child inherits the exit handler, but is no PE.
std::atomic<bool> exiting = false;
bool from_launcher = false;
auto& retired = *new std::vector<std::unique_ptr<Runtime>>;  ///< For their heaps.

std::optional<std::array<core::Membership, NVSHMEMX_TEAM_SAME_MYPE_NODE + 1>> place;

void on_process_exit(int status, void* /*unused*/) try {
  Runtime* const left_running = running;
  if (left_running == nullptr || exiting || getpid() != owner) return;
  exiting = true;
  left_running->leave_at_exit(status & 0xff);
} catch (...) {
  fail_call("exit");
}

/// Exit handlers run last first, and this one must run before CUDA's. So it is registered after
/// each of the stages of init, which are what start CUDA.
void register_exit_handler(int stage) {
  static int last_stage = 0;
  if (stage <= last_stage) return;
  last_stage = stage;
  if (on_exit(on_process_exit, nullptr) != 0) fail("cannot register an exit handler");
}

void start(const bootstrap::Origin& origin, int gpu = -1) {
  const StartingHelpers helpers;
  auto started = std::make_unique<Runtime>(origin, gpu, register_exit_handler);
  const bootstrap::Control& control = started->control();
  const auto among = [&](bootstrap::Members members) {
    return membership_of(members, control.rank());
  };
  place = {among(control.everyone()),
           {},
           among(control.nodes().here()),
           among(control.nodes().counterparts())};
  from_launcher = origin.launcher != bootstrap::Launcher::unique_id;
  owner = getpid();
  running = started.release();
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return {NVSHMEMX_ERROR_INTERNAL, error.what()};
  }
}

}  // namespace

Runtime& runtime() {
  Runtime* const current = running;
  if (current == nullptr) fail("no job is running; call nvshmem_init first");
  return *current;
}

void init(const bootstrap::Origin& origin, int gpu) {
  const std::scoped_lock lock(lifecycle);
  if (users == 0) {
    start(origin, gpu);
  } else if (!runtime().admission().answers(origin)) {
    fail(
        "this process is PE {} of a running job of {} and cannot join another; finalize that one "
        "first",
        my_pe(), n_pes());
  } else {
    runtime().choose_gpu(gpu);
    runtime().set_up_device();
  }
  ++users;
}

void finalize() {
  const std::scoped_lock lock(lifecycle);
  // A static destructor may call this after the exit handler has left the job.
  if (users == 0 || exiting || getpid() != owner) return;
  if (--users > 0) return;
  flush_batch();
  runtime().finalize();
  delete running.exchange(nullptr);
  retired.clear();
  if (!from_launcher) place.reset();
}

void shrink(int* new_numbers) {
  const Pending pending("isomem_shrink");
  const std::scoped_lock lock(lifecycle);
  flush_batch();
  const bootstrap::Invitation invitation = runtime().retire(new_numbers);
  retired.emplace_back(running.exchange(nullptr));
  start({bootstrap::Launcher::unique_id, invitation});
  runtime().outlive_peers();
}

void free_old_heaps() {
  const std::scoped_lock lock(lifecycle);
  if (retired.empty()) return;
  runtime().device().backend->synchronize();  // A kernel may still be reading them.
  retired.clear();
}

nvshmemx_init_status_t init_status() {
  if (const Runtime* const current = running) return current->status();
  return place ? NVSHMEM_STATUS_IS_BOOTSTRAPPED : NVSHMEM_STATUS_NOT_INITIALIZED;
}

bool is_exiting() { return exiting; }

CollectiveCall::CollectiveCall()
    : lock(runtime().lock_collectives()),
      control(runtime().control()),
      device(runtime().set_up_device()) {
  if (exiting)
    fail("the process is exiting, and has left its job; make this call before main returns");
  flush_batch();
}

core::Membership place_in(int team) {
  if (!place) fail("no job is running; call nvshmem_init first");
  return place->at(team);
}

int my_pe() { return place_in(NVSHMEM_TEAM_WORLD).rank; }
int n_pes() { return place_in(NVSHMEM_TEAM_WORLD).size; }

void fail_call(const char* call) {
  if (throws_errors) throw;
  const std::string cause = fmt::format("{}: {}", call, current_error().what());
  if (Runtime* const current = running) current->fail_job(cause);
  end_process(EXIT_FAILURE, cause);
}

int report_call(const char* call) {
  if (throws_errors) throw;
  const Error error = current_error();
  say("{}: {}", call, error.what());
  return error.code;
}

}  // namespace isomem::host
