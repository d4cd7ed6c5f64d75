#include "host/threads.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <mutex>

namespace isomem::host {
namespace {

std::mutex helpers_lock;
auto& helpers = *new std::vector<pid_t>;  ///< The watchdog outlives static destructors.

std::string name_in(const std::filesystem::path& task) {
  std::string name;
  std::ifstream(task / "comm") >> name;
  return name;
}

bool is_running(pid_t thread) {
  std::string line;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), line);
  return line.substr(line.rfind(')') + 1).starts_with(" R");
}

std::array<void*, 32> callers;
std::atomic<int> depth = 0;

void note_callers(int /*signal*/) { depth = backtrace(callers.data(), callers.size()); }

}  // namespace

/// The driver's names start with "cuda". So may the program's, which its threads inherit.
std::vector<pid_t> threads_beside_cuda() {
  const std::string program = name_in("/proc/self");
  std::vector<pid_t> threads;
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    if (const std::string name = name_in(task); name == program || !name.starts_with("cuda"))
      threads.push_back(std::stoi(task.path().filename()));
  }
  return threads;
}

std::vector<pid_t> program_threads() {
  const std::scoped_lock lock(helpers_lock);
  auto threads = threads_beside_cuda();
  // The number of a helper that has ended may go to another thread.
  std::erase_if(helpers, [&](pid_t helper) { return std::erase(threads, helper) == 0; });
  return threads;
}

bool is_running_in(pid_t thread, std::string_view library) {
  if (!is_running(thread)) return false;  // A signal would cut its sleep short.
  struct sigaction action{};
  sigaction(SIGURG, nullptr, &action);
  if (action.sa_handler == SIG_DFL) {
    note_callers(0);  // The first trace loads the unwinder, which a handler must not.
    std::signal(SIGURG, note_callers);
  } else if (action.sa_handler != note_callers) {
    return false;
  }
  depth = 0;
  tgkill(getpid(), thread, SIGURG);
  for (int naps = 0; naps < 100 && depth == 0; ++naps) usleep(500);
  return std::any_of(callers.begin(), callers.begin() + depth, [&](const void* caller) {
    Dl_info place{};
    return dladdr(caller, &place) != 0 &&
           std::string_view(place.dli_fname).find(library) != std::string_view::npos;
  });
}

StartingHelpers::~StartingHelpers() {
  if (!is_alone_) return;
  const std::scoped_lock lock(helpers_lock);
  helpers = threads_beside_cuda();
  std::erase(helpers, gettid());
}

}  // namespace isomem::host
