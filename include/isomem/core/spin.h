// The one place where the core waits.
#pragma once

#include "isomem/core/arch.h"
#include "isomem/core/state.h"

namespace isomem::core {

/// Keeps what is worked out from the address off the fast path.
ISOMEM_FN Mailbox* mailbox_of(const State& state) {
  Mailbox* mailbox = state.mailbox;
  arch::pin(mailbox);
  return mailbox;
}

/// Polls until `ready()`, and returns false if the job is aborted first. In a job that outlives a
/// lost PE it returns true instead, so that the caller goes on, with void data.
///
/// A wait that lasts calls `report(since)` now and then, with the host's clock at the first time.
/// There is no call in here, since even a cold one serialises a kernel's `wgmma`, and no trap,
/// since that ruins the context and, under MPS, every other client's.
///
/// ptxas makes each turn of the loop yield to the warp's other lanes, which takes a fifth as long
/// as a poll. So a wait whose `ready` is small polls several times `in_a_row`.
template <int in_a_row = 1, class Ready, class Report>
[[nodiscard]] ISOMEM_FN bool spin(const State& state, Ready ready, Report report) {
  // The low bits count the polls, and overflow when a report is due. The rest hold `since`.
  uint32_t word = 0;
  uint32_t polls = 0;
  constexpr uint32_t step = in_a_row * Pulse::tick / arch::polls_per_report;
  static_assert(Pulse::tick % step == 0);
  while (true) {
    ISOMEM_NO_UNROLL
    do {
      ISOMEM_UNROLL
      for (int i = 0; i < in_a_row; ++i) {
        if (ready()) return true;
        arch::relax(++polls);
      }
    } while ((word += step) % Pulse::tick != 0);
    if (word == 0) return true;
    arch::pin(word);
    word -= Pulse::tick;
    if (word != 0) report(word);
    const auto pulse = arch::load_relaxed<uint32_t>(&state.mailbox->pulse);
    if ((pulse & Pulse::abort) != 0) return false;
    if (word == 0) word = pulse & Pulse::clock;
    // It goes on by way of one more turn, or what that reads would hold registers until here.
    word |= static_cast<int32_t>(pulse & Pulse::go_on) >> 31 & (0 - step);
  }
}

/// A survivor sends void data only once every host has set this, so it covers all that was read
/// before.
ISOMEM_FN bool has_lost_pe(const State& state) {
  arch::fence_acq_rel();  // Pairs with the release that came with the data.
  return (arch::load_relaxed<uint32_t>(&state.mailbox->pulse) & Pulse::lost) != 0;
}

/// Asks the host to end the job, and waits until it does.
[[nodiscard]] ISOMEM_FN bool request_exit(const State& state, int status) {
  arch::store_relaxed(&state.mailbox->exit_request,
                      Mailbox::exit_requested | static_cast<uint8_t>(status));
  while (spin(state, [] { return false; }, [](uint32_t /*since*/) {})) {
  }
  return false;
}

}  // namespace isomem::core
