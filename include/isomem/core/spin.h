// The one place where the core waits.
#pragma once

#include "isomem/core/arch.h"
#include "isomem/core/state.h"

namespace isomem::core {

/// Polls until `ready()`, and returns false if the job is aborted first.
///
/// `address` is what is polled and `writer()` the slot of the PE that is to write it, for the
/// host's reports. There is no call in here, since even a cold one serialises a kernel's `wgmma`,
/// and no trap, since that ruins the context and, under MPS, every other client's.
template <class Ready, class Writer>
[[nodiscard]] ISOMEM_FN bool spin(const State& state, const void* address, Ready ready,
                                  Writer writer) {
  constexpr uint32_t polls_per_report = 4096;  // The mailbox is across PCIe.
  uint32_t polls = 0;
  while (true) {
    ISOMEM_NO_UNROLL
    do {
      if (ready()) return true;
      arch::relax(++polls);
    } while (polls % polls_per_report != 0);
    const Stall stall{static_cast<uint64_t>(static_cast<const char*>(address) - state.base),
                      writer()};
    if (stall.slot != Stall::nobody) arch::store_relaxed(&state.mailbox->stall, stall.pack());
    if (arch::load_relaxed<uint32_t>(&state.mailbox->abort) != 0) return false;
  }
}

template <class Ready>
[[nodiscard]] ISOMEM_FN bool spin(const State& state, const void* address, Ready ready) {
  return spin(state, address, ready, [] { return Stall::any_pe; });
}

/// Asks the host to end the job, and waits until it does.
[[nodiscard]] ISOMEM_FN bool request_exit(const State& state, int status) {
  arch::store_relaxed(&state.mailbox->exit_request,
                      Mailbox::exit_requested | static_cast<uint8_t>(status));
  return spin(state, state.base, [] { return false; });
}

}  // namespace isomem::core
