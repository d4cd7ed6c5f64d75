// What the entries of calls.h do in a kernel.
#pragma once

#include "isomem/c/arguments.h"
#include "isomem/c/queue_pairs.h"
#include "isomem/core/collective.h"
#include "isomem/core/group.h"
#include "isomem/core/route.h"
#include "isomem/core/wait.h"

namespace isomem::c {

namespace route = core::route;

/// One of a team's channels, each of which runs one collective at a time. A bare team is its first.
struct Channel {
  ISOMEM_FN Channel(nvshmem_team_t team, int index = 0) : team(team), index(index) {}
  nvshmem_team_t team;
  int index;
};

template <class Group>
struct QueuePairCall;

template <class Group>
class DeviceCall : public Identity {
 public:
  ISOMEM_FN explicit DeviceCall(const core::State& state) : state_(state) {}

  ISOMEM_FN int my_pe() const { return state_.my_pe; }
  ISOMEM_FN int n_pes() const { return state_.n_pes; }
  ISOMEM_FN int team_my_pe(int handle) const {
    const core::Roster team(state_, handle);
    return team.size == 0 ? -1 : team.rank;
  }
  ISOMEM_FN int team_n_pes(int handle) const {
    const core::Roster team(state_, handle);
    return team.size == 0 ? -1 : team.size;
  }
  ISOMEM_FN int translate_pe(int from, int member, int to) const {
    const core::Roster team(state_, from);
    return member < 0 || member >= team.size ? -1
                                             : core::Roster(state_, to).member(team.pe(member));
  }
  ISOMEM_FN void* multicast_ptr(int handle, const void* address) const {
    const core::Team team = core::find_team(state_, handle);
    return team.size == 0 ? nullptr : core::multicast_pointer(state_, team, address, 1);
  }
  ISOMEM_FN void* ptr(const void* address, int pe) const {
    return core::peer_pointer(state_, address, pe);
  }
  ISOMEM_FN void global_exit(int status) const { or_exit(core::request_exit(state_, status)); }

  template <class T>
  ISOMEM_FN void p(T* dest, T value, int pe) const {
    route::p(state_, dest, value, pe);
  }
  template <class T>
  ISOMEM_FN T g(const T* source, int pe) const {
    return route::g(state_, source, pe);
  }

  ISOMEM_FN void put(void* dest, const void* source, size_t count, size_t width, int pe,
                     bool blocking) const {
    route::transfer(Group{}, state_, route::to_pe(dest, source, count * width, pe), blocking);
  }
  ISOMEM_FN void get(void* dest, const void* source, size_t count, size_t width, int pe,
                     bool blocking) const {
    route::transfer(Group{}, state_, route::from_pe(dest, source, count * width, pe), blocking);
  }
  ISOMEM_FN void put_signal(void* dest, const void* source, size_t count, size_t width,
                            uint64_t* address, uint64_t value, int op, int pe,
                            bool blocking) const {
    const core::Signal then = to_signal(address, value, op);
    route::transfer(Group{}, state_, route::to_pe(dest, source, count * width, pe), blocking,
                    &then);
  }
  ISOMEM_FN void flush() const {
    Group::sync();
    if (!state_.is_networked()) return;
    if (Group::rank() == 0) fence();
    Group::sync();
  }

  template <size_t width>
  ISOMEM_FN void iput(void* dest, const void* source, ptrdiff_t dst, ptrdiff_t sst, size_t count,
                      int pe) const {
    route::strided<width>(Group{}, state_, route::to_pe(dest, source, width, pe), dst, sst, count);
  }
  template <size_t width>
  ISOMEM_FN void iget(void* dest, const void* source, ptrdiff_t dst, ptrdiff_t sst, size_t count,
                      int pe) const {
    route::strided<width>(Group{}, state_, route::from_pe(dest, source, width, pe), sst, dst,
                          count);
  }

  ISOMEM_FN void signal(uint64_t* address, uint64_t value, int op, int pe) const {
    route::signal(state_, to_signal(address, value, op), pe);
  }
  ISOMEM_FN static uint64_t signal_fetch(const uint64_t* address) { return core::observe(address); }

  template <class T>
  ISOMEM_FN T atomic_fetch(const T* source, int pe) const {
    return route::atomic_fetch(state_, source, pe);
  }
  template <core::Amo op, class T>
  ISOMEM_FN T fetch(T* dest, T value, int pe, T expected = T{}) const {
    using C = CoreType<T>;
    return core::bit_cast<T>(route::atomic<op>(state_, reinterpret_cast<C*>(dest),
                                               core::bit_cast<C>(value),
                                               core::bit_cast<C>(expected), pe));
  }
  template <core::Amo op, class T>
  ISOMEM_FN void update(T* dest, T value, int pe) const {
    using C = CoreType<T>;
    route::update<op>(state_, reinterpret_cast<C*>(dest), core::bit_cast<C>(value), pe);
  }

  template <class T>
  ISOMEM_FN T wait_until(const T* variable, int cmp, T value) const {
    T seen;
    or_exit(core::wait_until(state_, variable, static_cast<core::Compare>(cmp), value, seen));
    return seen;
  }
  template <class T>
  ISOMEM_FN void wait_until_all(const core::Watch<T>& watch) const {
    or_exit(core::wait_until_all(Group{}, state_, watch));
  }
  template <class T>
  ISOMEM_FN size_t wait_until_any(const core::Watch<T>& watch) const {
    size_t index;
    or_exit(core::wait_until_any(state_, watch, index));
    return index;
  }
  template <class T>
  ISOMEM_FN size_t wait_until_some(const core::Watch<T>& watch, size_t* indices) const {
    size_t found;
    or_exit(core::wait_until_some(state_, watch, indices, found));
    return found;
  }

  template <class T>
  ISOMEM_FN static bool test(const T* variable, int cmp, T value) {
    return core::test(variable, static_cast<core::Compare>(cmp), value);
  }
  template <class T>
  ISOMEM_FN static bool test_all(const core::Watch<T>& watch) {
    return watch.test_all();
  }
  template <class T>
  ISOMEM_FN static size_t test_any(const core::Watch<T>& watch) {
    return watch.test_any();
  }
  template <class T>
  ISOMEM_FN static size_t test_some(const core::Watch<T>& watch, size_t* indices) {
    return watch.test_some(indices);
  }

  ISOMEM_FN void fence() const {
    route::drain(state_);
    core::fence();
  }
  ISOMEM_FN void quiet() const {
    route::drain(state_);
    core::quiet();
  }
  ISOMEM_FN QueuePairCall<Group> on(nvshmemx_qp_handle_t handle, int pe) const {
    return {on_queue_pair(state_, handle, pe)};
  }
  ISOMEM_FN void order(int pe, const nvshmemx_qp_handle_t* handles, int count,
                       bool is_fence) const {
    Group::sync();
    order_queue_pairs(Group{}, state_, pe, handles, count, is_fence);
    Group::sync();
    if (Group::rank() == 0) is_fence ? core::fence() : core::quiet();
    Group::sync();
  }
  ISOMEM_FN void barrier_all() const {
    if (ISOMEM_RARELY(state_.queues.depth != 0))
      return static_cast<void>(barrier(NVSHMEM_TEAM_WORLD));
    or_exit(core::barrier(Group{}, state_, core::plain_world(state_)));
  }
  ISOMEM_FN int barrier(Channel channel) const {
    return collect<void>(channel, {core::Kind::barrier});
  }
  ISOMEM_FN int move(core::Kind kind, Channel channel, void* dest, const void* source, size_t count,
                     size_t width, int root) const {
    return collect<void>(channel,
                         collective(kind, core::Op::sum, root, dest, source, count * width));
  }
  template <class T>
  ISOMEM_FN int reduce(core::Kind kind, core::Op op, Channel channel, T* dest, const T* source,
                       size_t count) const {
    if (!core::is_defined_for<CoreType<T>>(op))
      return refuse(Cause::operation, kind, static_cast<int>(op));
    return collect<CoreType<T>>(
        channel, collective(kind, core_op<T>(op), 0, dest, source, count * sizeof(T)));
  }
  ISOMEM_FN int maxloc(int handle, double2* dest, const double2* source, size_t count) const {
    const core::Team team = core::find_team(state_, handle);
    if (team.size == 0) return refuse(Cause::team, core::Kind::reduce, handle);
    if (!core::has_network && team.size < 0)
      return refuse(Cause::network, core::Kind::reduce, handle);
    or_exit(core::reduce_maxloc(Group{}, state_, team,
                                reinterpret_cast<core::ValueAndLocation*>(dest),
                                reinterpret_cast<const core::ValueAndLocation*>(source), count));
    return NVSHMEMX_SUCCESS;
  }

  // For the calls that other headers add. Each `work` does what the other arguments describe.

  template <class Work>
  ISOMEM_FN static void on_transfer(const core::network::Transfer& /*t*/, Work work) {
    work();
  }
  /// `work(team)` is false if it was aborted.
  template <class Work>
  ISOMEM_FN int on_team(Channel channel, const core::Collective& c, Work work) const {
    const core::Team team = core::find_team(state_, channel.team).running(c.kind);
    if (const int refused = vet(channel, team, c)) return refused;
    or_exit(work(team.on_channel(channel.index)));
    return NVSHMEMX_SUCCESS;
  }

  using Cause = core::Refusal::Cause;
  /// The host prints the message, since a `printf` here would be a call in every kernel.
  ISOMEM_FN int refuse(Cause cause, core::Kind kind, int value) const {
    const core::Refusal refusal{cause, static_cast<uint16_t>(kind), value};
    core::arch::store_relaxed(&state_.mailbox->refusal, core::bit_cast<uint64_t>(refusal));
    return NVSHMEMX_ERROR_INVALID_VALUE;
  }

 private:
  /// The C API cannot say that a wait was aborted, so the thread ends rather than go on with data
  /// that never came. By then the host has stopped the program's own threads.
  ISOMEM_FN static void or_exit(bool ok) {
    if (!ok) core::arch::exit_thread();
  }
  ISOMEM_FN int vet(Channel channel, const core::Team& team, const core::Collective& c) const {
    if (team.size == 0) return refuse(Cause::team, c.kind, channel.team);
    if (channel.index < 0 || channel.index >= core::channels)
      return refuse(Cause::channel, c.kind, channel.index);
    if (!core::has_network && team.size < 0) return refuse(Cause::network, c.kind, channel.team);
    if (c.has_root() &&
        (c.root < 0 || c.root >= (team.spans_islands() ? team_n_pes(channel.team) : team.size)))
      return refuse(Cause::root, c.kind, c.root);
    return NVSHMEMX_SUCCESS;
  }
  template <class T>
  ISOMEM_FN int collect(Channel channel, const core::Collective& c) const {
    const core::Team team = core::find_team(state_, channel.team).running(c.kind);
    if (const int refused = vet(channel, team, c)) return refused;
    if constexpr (core::is_same<Group, core::Grid>) {
      or_exit(core::run_across_blocks<T>(core::Block{}, state_, team, c, Group::block(),
                                         Group::blocks()));
    } else {
      or_exit(core::run_collective<T>(Group{}, state_, team.on_channel(channel.index), c,
                                      core::choose_algorithm<Group>(state_, team, c)));
    }
    return NVSHMEMX_SUCCESS;
  }

  const core::State& state_;
};

/// A state for one call, which lasts to the end of the caller's expression.
template <class Group>
struct QueuePairCall {
  core::State state;

  ISOMEM_FN DeviceCall<Group> call() const { return DeviceCall<Group>(state); }
};

}  // namespace isomem::c
