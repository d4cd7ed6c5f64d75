#include "host/stalls.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "common/log.h"
#include "host/threads.h"

namespace isomem::host {
namespace {

using namespace std::chrono_literals;
using bootstrap::Presence;
using For = Wait::For;

/// How long before a report the PEs of other nodes are asked.
constexpr Ticks notice(30);
/// A PE that has left may still have a kernel running, so only a wait that outlasts it so long
/// counts.
constexpr Ticks grace = 1s;

const char* deed_of(Presence presence) {
  return presence == Presence::exited ? "exited" : "called nvshmem_finalize";
}

/// Whether it is a host call that writes nothing. On a GPU the waiting is done by a kernel.
bool only_waits(const Wait& wait) {
  const std::string_view call = wait.subject;
  return wait.on_host && (wait.what == For::variable || call.find("wait_until") != call.npos ||
                          call == "nvshmem_finalize");
}

/// A lone thread that spins in the driver is waiting too, for its kernels. One that is in the
/// program's own code may be about to write, for all that can be told.
bool are_all_threads(size_t waiting) {
  const auto threads = program_threads();
  return threads.size() == waiting ||
         (threads.size() == 1 && is_running_in(threads[0], "libcuda.so"));
}

bootstrap::Activity activity_in(const std::vector<Wait*>& waits, bool is_stuck) {
  bootstrap::Activity activity{.is_stuck = is_stuck ? 1U : 0U};
  size_t meetings = 0;
  for (const Wait* const wait : waits) {
    if (activity.call[0] == 0) wait->subject.copy(activity.call.data(), activity.call.size() - 1);
    if (wait->what == For::members && meetings < activity.meetings.size())
      activity.meetings[meetings++] = wait->meeting;
  }
  return activity;
}

/// Whether another PE waits in the same collective.
bool shares(const std::optional<bootstrap::Activity>& theirs, const Wait& wait) {
  return theirs && std::ranges::count(theirs->meetings, wait.meeting) != 0;
}

Ticks or_never(std::chrono::milliseconds time) {
  return time == 0s ? Ticks::max() : std::chrono::ceil<Ticks>(time);
}

}  // namespace

Stalls::Stalls(Waits& waits, const Settings& settings)
    : waits_(waits),
      first_report_(or_never(settings.stall_report)),
      timeout_(or_never(settings.timeout)) {}

std::optional<std::string> Stalls::judge(Ticks now, bootstrap::Control* control) {
  now_ = now;
  control_ = control;
  auto all = waits_.look(now);
  const bootstrap::Leaver leaver = note_leaver();
  is_stuck_ = is_stuck(all, leaver.presence);
  if (control != nullptr) control->roll_call().show(activity_in(all, is_stuck_));
  // A host call that waits for a kernel or the proxy has less to tell than they do.
  std::ranges::sort(
      all, {}, [](const Wait* wait) { return std::pair(wait->what == For::unknown, wait->start); });
  const bool any_tells = !all.empty() && all.front()->what != For::unknown;

  for (Wait* const wait : all) {
    if (wait->seen == now && leaver.pe >= 0) {
      auto cause =
          wait->what == For::variable ? judge_variable(*wait, leaver) : judge_members(*wait);
      if (cause) return cause;
    }
    const Ticks age = wait->age() - (wait->what == For::unknown && any_tells ? grace : 0s);
    const Ticks due = std::max(first_report_, 2 * wait->reported_age);
    if (age + notice < std::min(due, timeout_)) continue;
    const std::string report = describe(*wait, all);
    if (age >= timeout_) return report + "; ISOMEM_TIMEOUT ends the job";
    if (age < due) continue;
    wait->reported_age = due;
    if (now - last_report_ > 5s) reports_in_a_row_ = 0;
    if (wait->what == For::unknown && any_tells && reports_in_a_row_ != 0) continue;
    last_report_ = now;
    if (++reports_in_a_row_ <= 8) say("{}", report);
  }
  return {};
}

/// A PE that has left while this one has not.
bootstrap::Leaver Stalls::note_leaver() {
  if (control_ == nullptr ||
      control_->roll_call().ask(control_->rank()).presence != Presence::present)
    return {};
  const bootstrap::Leaver leaver = control_->roll_call().leaver();
  if (leaver.pe >= 0) left_since_.try_emplace(leaver.pe, now_);
  return leaver;
}

Ticks Stalls::outlasts(const Wait& wait, int leaver) {
  return std::min(wait.age(), now_ - left_since_.try_emplace(leaver, now_).first->second);
}

/// Whether a PE has exited, and since then every thread of the program has only waited for a while.
bool Stalls::is_stuck(const std::vector<Wait*>& waits, Presence leaver) {
  size_t waiting = 0;
  for (const Wait* const wait : waits) {
    if (!only_waits(*wait)) continue;
    ++waiting;
    last_able_ = std::max(last_able_, wait->start);
  }
  if (leaver != Presence::exited || std::ranges::count(waits, For::variable, &Wait::what) == 0 ||
      !are_all_threads(waiting))
    last_able_ = now_;
  return now_ - last_able_ >= grace;
}

std::string Stalls::describe(const Wait& wait, const std::vector<Wait*>& all) {
  const std::string object = waits_.object_of(wait);
  const auto host = std::ranges::find(all, For::unknown, &Wait::what);
  const double seconds = std::chrono::duration<double>(wait.age()).count();
  return fmt::format(
      "{} has waited {:.{}f} s{}{}{}{}", wait.subject, seconds, seconds < 10 ? 1 : 0,
      object.empty() ? "" : " for ", object,
      control_ == nullptr ? " for the other PEs to start" : absences(wait),
      wait.on_host || host == all.end() ? "" : "; the host is in " + (*host)->subject);
}

/// In a large job only some PEs ask those of other nodes, or the letters would swamp the tree.
bool Stalls::asks(int pe) const {
  const auto size = std::ssize(control_->everyone());
  return pe != control_->rank() &&
         (control_->roll_call().is_near(pe) || control_->rank() % (1 + size * size / 65536) == 0);
}

/// The members that are not in a collective. For another wait, the PEs that are sure to be of no
/// help.
std::string Stalls::absences(const Wait& wait) {
  const bool is_collective = wait.what == For::members;
  std::map<std::string, std::vector<int>> by_state;
  bool asked_all = true;
  for (const int pe : is_collective ? bootstrap::Members(wait.members) : control_->everyone()) {
    asked_all &= asks(pe) || pe == control_->rank();
    if (!asks(pe)) continue;
    const auto [presence, activity] = control_->roll_call().ask(pe);
    if (is_collective && shares(activity, wait)) continue;
    if (presence != Presence::present) {
      by_state[fmt::format("has {}", deed_of(presence))].push_back(pe);
    } else if (!activity) {
      by_state["does not answer"].push_back(pe);
    } else if (is_collective) {
      const std::string call(activity->call.data(),
                             strnlen(activity->call.data(), activity->call.size()));
      by_state[call.empty() ? "is in no call" : "is in " + call].push_back(pe);
    }
  }
  std::vector<std::string> parts;
  parts.reserve(by_state.size());
  for (const auto& [state, pes] : by_state) parts.push_back(bootstrap::named(pes) + " " + state);
  if (!parts.empty())
    return fmt::format("; {}{}", is_collective ? "not arrived: " : "", fmt::join(parts, "; "));
  return is_collective && asked_all ? "; all members have arrived, so their calls may differ "
                                      "(compile with -DISOMEM_CHECKED)"
                                    : "";
}

std::optional<std::string> Stalls::judge_members(const Wait& wait) {
  if (wait.what != For::members) return {};
  for (const int pe : wait.members) {
    if (pe != wait.late_pe && !(wait.needs_all && asks(pe))) continue;
    const auto [presence, activity] = control_->roll_call().ask(pe);
    if (presence == Presence::present || (wait.needs_all && shares(activity, wait))) continue;
    if (outlasts(wait, pe) < grace) continue;
    return fmt::format(
        "{} waits for PE {}, which has {}; all PEs must make the same collective calls",
        wait.subject, pe, deed_of(presence));
  }
  return {};
}

/// Nobody knows who is to write a variable. It is hopeless only if every PE is stuck or has left.
std::optional<std::string> Stalls::judge_variable(const Wait& wait, bootstrap::Leaver leaver) {
  bool is_hopeless = is_stuck_;
  for (const int pe : is_stuck_ ? control_->everyone() : bootstrap::Members()) {
    if (pe == control_->rank()) continue;
    const auto [presence, activity] =
        asks(pe) ? control_->roll_call().ask(pe) : bootstrap::Answer{};
    is_hopeless &= presence != Presence::present || (activity && activity->is_stuck != 0);
  }
  const Ticks time = outlasts(wait, leaver.pe);
  if (time < grace) return {};
  const std::string state =
      fmt::format("{} waits for {}; PE {} has {}", wait.subject, waits_.object_of(wait), leaver.pe,
                  deed_of(leaver.presence));
  if (is_hopeless)
    return state + " without nvshmem_finalize, and no PE is left that could write there";
  if (time >= 2 * grace && !std::exchange(has_warned_, true))
    say("{}, and if it was to write there, this job will not end", state);
  return {};
}

}  // namespace isomem::host
