#include "host/call.h"

#include "host/checks.h"
#include "host/collectives.h"

namespace isomem::host {
namespace {

/// Up to here one block copies as fast as a copy engine starts.
constexpr size_t most_bytes_for_one_block = 64 << 10;

bool maps(const Device& device, int pe) { return device.reach->maps(pe); }

bool atomics_go_by_proxy(const Device& device, int pe) {
  return route::is_remote(device.reach->slots[pe]) || route::owner_mask(device.state, true) != 0;
}

void check_handle(const Device& device, nvshmemx_qp_handle_t handle) {
  if (handle < 0 || (handle >= device.next_handle && handle != NVSHMEMX_QP_ALL))
    fail("the queue pair is {}; give one from nvshmemx_qp_create, or NVSHMEMX_QP_DEFAULT", handle);
}

}  // namespace

const Device& Call::in_order() {
  flush_batch();
  return runtime().device();
}

void* Call::ptr(const void* address, int pe) {
  if (runtime().status() == NVSHMEM_STATUS_IS_BOOTSTRAPPED) return nullptr;
  const Device& device = runtime().device();
  return device.is_symmetric(address, 1) ? core::peer_pointer(device.host_state, address, pe)
                                         : nullptr;
}

/// The host posts to the proxy itself, and so needs no SM. A stream needs a kernel to post for it,
/// which touches the `local` side only if the proxy must not.
void Call::run(const auto& command, bool by_proxy, const void* local) const {
  const Device& device = in_order();
  if (!by_proxy) return device.backend->run(command, device.state, stream_);
  if (stream_) {
    core::State state = device.state;
    state.queues.most_bytes_by_words = device.host_state.queues.most_bytes_by_words;
    if (local == nullptr || device.is_symmetric(local, 1) ||
        !device.backend->holds_up_proxy(local) || !device.reaches(local))
      state.queues.relays = device.host_state.queues.relays;
    return device.backend->run(command, state, stream_);
  }
  device.backend->quiet();
  if (!c::was_created(handle_)) return command(core::Thread{}, device.host_state);
  command(core::Thread{}, c::on_queue_pair(device.host_state, handle_, 0));
}

void Call::finish_mapped(bool blocking) const {
  if (blocking && !stream_) runtime().device().backend->quiet();
}

void Call::store(void* dest, uint64_t bits, size_t width, int pe) const {
  const Device& device = in_order();
  const Span span(name_, {Peer::pe, pe}, width);
  Check(device).word(Argument::dest, dest, width, pe);
  if (maps(device, pe) &&
      device.backend->store(on_pe(device, dest, pe), bits, width, false, stream_))
    return;
  const device::Type type{static_cast<uint8_t>(width), device::Type::Kind::unsigned_integer};
  run(device::Atomic{.op = core::Amo::swap,
                     .type = type,
                     .pe = pe,
                     .dest = dest,
                     .value = bits,
                     .is_atomic = false},
      !maps(device, pe));
}

uint64_t Call::load(const void* source, size_t width, int pe) const {
  const Device& device = in_order();
  const Span span(name_, {Peer::pe, pe}, width);
  Check(device).word(Argument::source, source, width, pe);
  uint64_t bits = 0;
  if (!maps(device, pe)) {
    if (stream_) quiet();  // The host has other rings than the stream.
    device.backend->wait_for(stream_);
    return core::network::round_trip(
        device.host_state,
        core::network::on_word(device.state, core::queue::Verb::load, source, width, pe));
  }
  const void* const now = device.backend->view(on_pe(device, source, pe), width, &bits, stream_);
  device::with_word<1, 8>(
      width, [&](auto word) { bits = core::observe(static_cast<const decltype(word)*>(now)); });
  return bits;
}

// Contiguous copies are left to the copy engines, so a kernel that fills the GPU can wait for one.
void Call::copy_mapped(const Transfer& t) const {
  if (t.bytes == 0) return;
  const Device& device = in_order();
  char* const theirs = on_pe(device, t.remote, t.pe);
  device.backend->copy(t.is_put ? theirs : t.local, t.is_put ? t.local : theirs, t.bytes, stream_);
}

void Call::transfer(const Transfer& element, size_t count, bool blocking) const {
  const Device& device = runtime().device();
  Transfer t = element;
  t.bytes = Check(device).product(count, element.bytes);
  const Span span(name_, {Peer::pe, t.pe}, t.bytes);
  Check(device).transfer(t);
  if (!maps(device, t.pe)) return run(device::RemoteCopy{t, blocking}, true, t.local);
  copy_mapped(t);
  finish_mapped(blocking);
}

void Call::put_signal(void* dest, const void* source, size_t count, size_t width, uint64_t* address,
                      uint64_t value, int op, int pe, bool blocking) const {
  const Device& device = in_order();
  Transfer put = route::to_pe(dest, source, Check(device).product(count, width), pe);
  const Span span(name_, {Peer::pe, pe}, put.bytes);
  Check(device).transfer(put);
  Check(device).signal(address, op, pe);
  const core::Signal then = c::to_signal(address, value, op);
  if (put.bytes == 0) put.remote = reinterpret_cast<char*>(address);  // Null cannot be translated.
  if (!maps(device, pe)) return run(device::PutSignal{put, then, blocking}, true, source);

  const bool by_proxy = then.add && atomics_go_by_proxy(device, pe);
  if (by_proxy || put.bytes > most_bytes_for_one_block ||
      (put.bytes != 0 && !device.reaches(source))) {
    copy_mapped(put);
    put.bytes = 0;
  }
  if (put.bytes != 0 || then.add ||
      !device.backend->store(on_pe(device, address, pe), value, sizeof(value), true, stream_))
    run(device::PutSignal{put, then, blocking}, by_proxy);
  if (by_proxy && stream_) quiet();  // Or the stream's next store to that PE would pass it.
  finish_mapped(blocking);
}

void Call::strided(const Transfer& t, ptrdiff_t remote_stride, ptrdiff_t local_stride,
                   size_t count) const {
  const Device& device = in_order();
  const size_t width = t.bytes;
  const Span span(name_, {Peer::pe, t.pe}, count * width);
  Check(device).strided(t, remote_stride, local_stride, count);
  if (count == 0) return;
  if (!maps(device, t.pe)) {
    const auto bytes = static_cast<ptrdiff_t>(width);
    return run(device::RemoteCopy{t, true, count, remote_stride * bytes, local_stride * bytes},
               true, t.local);
  }
  char* const theirs = on_pe(device, t.remote, t.pe);
  const auto copy =
      t.is_put ? device::StridedCopy{theirs, t.local, remote_stride, local_stride, count, width}
               : device::StridedCopy{t.local, theirs, local_stride, remote_stride, count, width};
  if (device.reaches(t.local)) {
    device.backend->run(copy, device.state, stream_);
  } else {
    device.backend->copy(copy, stream_);
  }
  finish_mapped(true);
}

uint64_t Call::atomic(device::Atomic atomic, bool fetching) const {
  const Device& device = in_order();
  const Span span(name_, {Peer::pe, atomic.pe}, atomic.type.width);
  Check(device).word(Argument::dest, atomic.dest, atomic.type.width, atomic.pe);
  const bool by_proxy = atomics_go_by_proxy(device, atomic.pe);
  if (fetching && !by_proxy) return device.backend->fetch(atomic, device.state);
  uint64_t old = 0;
  if (fetching) atomic.result = &old;
  run(atomic, by_proxy);
  if (by_proxy && stream_ && maps(device, atomic.pe)) quiet();  // As for a signal.
  return old;
}

void Call::queue_wait(const device::WaitAll& wait) const {
  const Device& device = in_order();
  const Span span(name_);
  Check(device).wait(wait.variables, wait.count, wait.type.width, wait.compare);
  if (wait.count == 0) return;
  check_reachable(device, "status", wait.excluded);
  check_reachable(device, "the array of values", wait.wanted_each);
  device.backend->run(wait, device.state, stream_);
}

// A GPU runs host calls in order on one stream. The CPU backend runs them in this thread.
void Call::fence() const {
  const Span span(name_);
  if (has_heap() && runtime().device().network) in_order().quiet();
  core::fence();
}

Call Call::on(nvshmemx_qp_handle_t handle, int /*pe*/) const {
  check_handle(runtime().device(), handle);
  Call chosen = *this;
  chosen.handle_ = handle;
  return chosen;
}

void Call::order(int pe, const nvshmemx_qp_handle_t* handles, int count, bool is_fence) const {
  const Device& device = in_order();
  const Span span(name_);
  Check(device).order(pe, handles, count);
  for (int i = 0; i < count; ++i) check_handle(device, handles[i]);
  device.backend->quiet();
  c::order_queue_pairs(core::Thread{}, device.host_state, pe, handles, count, is_fence);
  core::quiet();
}

// A stream's own work completes in order, but for what it has handed to the proxy.
void Call::quiet() const {
  const Device& device = in_order();
  const Span span(name_);
  if (!stream_) return device.quiet();
  if (device.network) run(device::Drain{}, true);
}

}  // namespace isomem::host
