#include "bootstrap/launchers/channel.h"

#include <condition_variable>

#include "common/log.h"

namespace isomem::bootstrap {

void at_clean_exit(void (*finalize)()) {
  static const pid_t owner = getpid();
  const auto handler = [](int status, void* function) {
    if (status == 0 && getpid() == owner) reinterpret_cast<void (*)()>(function)();
  };
  on_exit(handler, reinterpret_cast<void*>(finalize));
}

std::jthread give_up_after(std::chrono::milliseconds patience, std::string_view who) {
  return helper_thread([=, cause = did_not_call_init(who, patience)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleeper;
    if (sleeper.wait_for(lock, stop, patience, [&] { return stop.stop_requested(); })) return;
    say("init: {}", cause);
    std::fflush(stdout);
    _exit(EXIT_FAILURE);
  });
}

}  // namespace isomem::bootstrap
