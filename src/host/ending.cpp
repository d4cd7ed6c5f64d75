#include "host/ending.h"

#include <sys/syscall.h>
#include <sys/time.h>

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <future>

#include "bootstrap/launchers/admission.h"
#include "common/log.h"

namespace isomem::host {
namespace {

using namespace std::chrono_literals;

std::atomic<int> exit_status = 0;
std::atomic<int> parked_threads = 0;

[[noreturn]] void park(int /*signal*/ = 0) {
  ++parked_threads;
  while (true) pause();
}

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  sigfillset(&action.sa_mask);
  sigaction(signal, &action, nullptr);
}

/// Whatever lock a stopped thread holds, the process ends in time.
void exit_within(std::chrono::microseconds limit) {
  handle(SIGALRM, [](int) { _exit(exit_status); });
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  pthread_sigmask(SIG_UNBLOCK, &alarm, nullptr);
  const itimerval timer{{}, {limit / 1s, (limit % 1s).count()}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

/// A kernel that gives up returns with its work undone, and its program must not go on to use it.
/// The driver's own threads, whose names start with "cuda", are needed to drain the GPU.
void park_other_threads() {
  std::vector<pid_t> threads;
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    const pid_t thread = std::stoi(task.path().filename());
    const bool is_drivers = name.starts_with("cuda") && thread != getpid();
    if (thread != gettid() && !is_drivers) threads.push_back(thread);
  }
  handle(SIGRTMAX, park);
  for (const pid_t thread : threads) tgkill(getpid(), thread, SIGRTMAX);
  // Helper threads block the signal, so the count may never be reached.
  for (int naps = 0; naps < 20 && parked_threads < std::ssize(threads); ++naps) {
    std::this_thread::sleep_for(1ms);
  }
}

void set_abort(Backend& backend, uint32_t value) {
  std::atomic_ref(backend.mailbox().abort).store(value);
}

}  // namespace

void drain(Backend& backend) {
  if (!backend.device()) return;
  set_abort(backend, 1);
  std::packaged_task<void()> synchronize([&backend] { backend.synchronize(); });
  const auto idle = synchronize.get_future();
  helper_thread([task = std::move(synchronize)]() mutable { task(); }).detach();
  if (idle.wait_for(1s) == std::future_status::ready) set_abort(backend, 0);
}

void end_process(int status, std::string_view why, Backend* backend,
                 const std::function<void()>& tell_peers) {
  static std::atomic_flag ending;
  if (ending.test_and_set()) park();
  exit_status = status;
  exit_within(1500ms);
  if (!why.empty()) say("{}", why);
  tell_peers();
  if (status == 0) bootstrap::leave_launcher();
  std::fflush(stdout);
  if (backend != nullptr && backend->device()) {
    park_other_threads();
    drain(*backend);  // This also delivers what kernels have printed.
  }
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace isomem::host
