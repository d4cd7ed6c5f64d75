#include "host/watchdog.h"

#include <algorithm>
#include <condition_variable>

#include "host/space.h"

namespace isomem::host {

using namespace std::chrono_literals;
using bootstrap::Clock;
using bootstrap::Presence;

namespace {

std::atomic<int> caught_signal = 0;
std::atomic<pid_t> catcher = 0;

void note_signal(int signal) {
  if (getpid() == catcher) {
    caught_signal = signal;
  } else {  // A forked child has no watchdog.
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

void replace_handlers(void (*from)(int), void (*to)(int)) {
  for (const int signal : {SIGINT, SIGTERM}) {
    struct sigaction now{};
    sigaction(signal, nullptr, &now);
    if (now.sa_handler == from) std::signal(signal, to);
  }
}

}  // namespace

Watchdog::Watchdog(core::Mailbox& mailbox, bootstrap::Control& control, bool catch_signals,
                   Actions actions)
    : mailbox_(mailbox),
      control_(control),
      actions_(std::move(actions)),
      thread_(helper_thread([this](const std::stop_token& stop) { watch(stop); })) {
  catcher = getpid();
  if (catch_signals) replace_handlers(SIG_DFL, note_signal);
}

Watchdog::~Watchdog() {
  thread_ = {};
  replace_handlers(note_signal, SIG_DFL);
  if (const int signal = caught_signal.exchange(0)) kill(getpid(), signal);
}

void Watchdog::watch(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  while (!sleeper.wait_for(lock, stop, 20ms, [&] { return stop.stop_requested(); })) {
    if (const int signal = caught_signal)
      actions_.fail(fmt::format("got signal {}", signal), 128 + signal);
    if (const uint32_t request = std::atomic_ref(mailbox_.exit_request).load()) {
      actions_.global_exit(static_cast<uint8_t>(request));
    }
    if (const uint64_t stall = std::atomic_ref(mailbox_.stall).exchange(0)) {
      judge(core::Stall::unpack(stall));
    }
  }
}

void Watchdog::judge(core::Stall stall) {
  const auto why = why_hopeless(stall);
  if (!why) return;
  // A PE that has left may still have a kernel running, and the report may be an old one. So only a
  // wait that goes on for a second more is lost.
  const auto now = Clock::now();
  if (now - std::exchange(last_hopeless_, now) > 1s) hopeless_since_ = now;
  if (now - hopeless_since_ > 1s) actions_.fail(*why, EXIT_FAILURE);
}

std::optional<std::string> Watchdog::why_hopeless(core::Stall stall) const {
  const auto presence = [&](int pe) { return control_.board().presence(pe); };
  if (stall.pe != core::Stall::any_pe) {
    if (presence(stall.pe) == Presence::present) return {};
    return fmt::format(
        "a collective waits for PE {}, which has {}; all PEs must make the same collective calls",
        stall.pe, presence(stall.pe) == Presence::exited ? "exited" : "called nvshmem_finalize");
  }
  const auto everyone = control_.everyone();
  const auto gone = [&](int pe) {
    return pe == control_.rank() || presence(pe) == Presence::exited;
  };
  if (everyone.size() == 1 || !std::ranges::all_of(everyone, gone)) return {};
  return fmt::format(
      "a wait on heap offset {} goes on, but every other PE has exited; see their output",
      stall.offset - Space::heap_offset);
}

}  // namespace isomem::host
