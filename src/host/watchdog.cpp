#include "host/watchdog.h"

#include <algorithm>
#include <bit>

#include "common/log.h"
#include "host/checks.h"
#include "host/collectives.h"
#include "host/engines.h"

namespace isomem::host {

using namespace std::chrono_literals;
using bootstrap::Clock;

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

Watchdog::Watchdog(Waits& waits, const Settings& settings, Actions actions)
    : waits_(waits),
      stalls_(waits, settings),
      actions_(std::move(actions)),
      thread_(helper_thread([this](const std::stop_token& stop) { run(stop); })) {}

Watchdog::~Watchdog() {
  thread_ = {};
  if (const Device* const device = device_) report_refusal(device->backend->mailbox());
  replace_handlers(note_signal, SIG_DFL);
  if (const int signal = caught_signal.exchange(0)) kill(getpid(), signal);
}

void Watchdog::watch(bootstrap::Control& control) {
  waits_.watch(control);
  control_ = &control;
}

void Watchdog::watch(const Device& device) {
  waits_.watch(device);
  device_ = &device;
  catcher = getpid();
  // A process that a signal kills in mid-kernel takes the MPS server down with it.
  if (device.backend->has_mps()) replace_handlers(SIG_DFL, note_signal);
}

void Watchdog::run(const std::stop_token& stop) {
  Clock::duration awake{};
  for (auto last = Clock::now(); nap(stop, Ticks(1));) {
    const auto now = Clock::now();
    awake += std::min<Clock::duration>(now - std::exchange(last, now), 500ms);
    if (const Device* const device = device_) look_at(*device);
    const auto cause = stalls_.judge(std::chrono::floor<Ticks>(awake), control_);
    if (cause && has_joined_) actions_.fail(*cause, EXIT_FAILURE);
  }
}

void Watchdog::look_at(const Device& device) {
  core::Mailbox& mailbox = device.backend->mailbox();
  if (const int signal = caught_signal)
    actions_.fail(fmt::format("got signal {}", signal), 128 + signal);
  if (const uint32_t request = std::atomic_ref(mailbox.exit_request).load()) {
    if (const auto cause = misuse_in(mailbox)) actions_.fail(*cause, EXIT_FAILURE);
    actions_.global_exit(static_cast<uint8_t>(request));
  }
  report_refusal(mailbox);
  const uint32_t pulse = std::atomic_ref(mailbox.pulse).load();
  if ((pulse & core::Pulse::go_on) != 0) release_engines(device);
  if ((pulse & core::Pulse::lost) == 0 && device.network && !device.network->has_failed())
    look_at_proxy(device.network->proxy());
}

/// It counts its own ticks, so that a process that was stopped does not blame its proxy.
void Watchdog::look_at_proxy(transport::Proxy& proxy) {
  ticks_without_proxy_ = proxy.has_moved() ? 0 : ticks_without_proxy_ + 1;
  if (ticks_without_proxy_ != 3s / Ticks(1)) return;
  say("the network's proxy has been held up in one call of the network library or of CUDA for 3 s");
}

void Watchdog::report_refusal(core::Mailbox& mailbox) {
  const uint64_t word = std::atomic_ref(mailbox.refusal).exchange(0);
  if (word == 0) return;
  constexpr std::array<std::pair<const char*, const char*>, 5> causes{
      {{"team", "one that this PE is a member of"},
       {"channel", "one below isomem::channels"},
       {"root", "a rank in the team"},
       {"operation", "one that the type has"},
       {"team", "one whose members all map each other, or compile without ISOMEM_NO_NETWORK"}}};
  const auto [cause, kind, value] = std::bit_cast<core::Refusal>(word);
  if (cause == core::Refusal::Cause::tile) {
    return say(
        "a kernel's tile call did nothing; give tensors of one shape with extents below 2^31 (but "
        "for one axis of an all-gather's dest), and a flag of 0");
  }
  const auto& [argument, remedy] = causes.at(static_cast<size_t>(cause) - 1);
  say("a kernel's {} did nothing, because its {} is {}; give {}",
      name_of(static_cast<core::Kind>(kind)), argument, value, remedy);
}

}  // namespace isomem::host
