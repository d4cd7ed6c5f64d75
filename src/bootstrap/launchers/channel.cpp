#include "bootstrap/launchers/channel.h"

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
    if (!nap(stop, patience)) return;
    say("init: {}", cause);
    std::fflush(stdout);
    _exit(EXIT_FAILURE);
  });
}

}  // namespace isomem::bootstrap
