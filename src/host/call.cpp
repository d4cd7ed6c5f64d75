#include "host/call.h"

#include "host/checks.h"
#include "host/collectives.h"

namespace isomem::host {
namespace {

/// Up to here one block copies as fast as a copy engine starts.
constexpr size_t most_bytes_for_one_block = 64 << 10;

/// Where a checked symmetric range lies on a checked PE.
char* remote(const Device& device, const char* name, const void* address, size_t bytes, int pe) {
  check_pe(device, pe);
  check_symmetric(device, name, address, bytes);
  return core::on_pe(device.state, address, pe);
}

size_t strided_extent(size_t count, ptrdiff_t stride, size_t width) {
  if (stride < 1) fail("a stride is {}; give at least 1", stride);
  return count == 0 ? 0 : checked_bytes(checked_bytes(count - 1, stride) + 1, width);
}

}  // namespace

const Device& Call::in_order() {
  flush_batch();
  return runtime().device();
}

void* Call::ptr(const void* address, int pe) {
  if (runtime().status() == NVSHMEM_STATUS_IS_BOOTSTRAPPED) return nullptr;
  const Device& device = runtime().device();
  return device.is_symmetric(address, 1) ? core::peer_pointer(device.state, address, pe) : nullptr;
}

void Call::store(void* dest, uint64_t bits, size_t width, int pe) const {
  const Device& device = in_order();
  char* const target = remote(device, "dest", dest, width, pe);
  check_aligned("dest", dest, width);
  if (device.backend->store(target, bits, width, false, stream_)) return;
  const device::Type type{static_cast<uint8_t>(width), device::Type::Kind::unsigned_integer};
  device.backend->run(device::Atomic{core::Amo::swap, type, pe, dest, bits}, device.state, stream_);
}

uint64_t Call::load(const void* source, size_t width, int pe) const {
  const Device& device = in_order();
  const char* const from = remote(device, "source", source, width, pe);
  check_aligned("source", source, width);
  uint64_t bits = 0;
  const void* const now = device.backend->view(from, width, &bits, stream_);
  device::with_word<1, 8>(
      width, [&](auto word) { bits = core::observe(static_cast<const decltype(word)*>(now)); });
  return bits;
}

// Contiguous copies are left to the copy engines, so a kernel that fills the GPU can wait for one.
void Call::transfer(void* dest, const void* source, size_t bytes) const {
  if (bytes != 0) in_order().backend->copy(dest, source, bytes, stream_);
}

void Call::put_nbi(void* dest, const void* source, size_t count, size_t width, int pe) const {
  const size_t bytes = checked_bytes(count, width);
  check_local("source", source, bytes);
  transfer(remote(runtime().device(), "dest", dest, bytes, pe), source, bytes);
}

void Call::get_nbi(void* dest, const void* source, size_t count, size_t width, int pe) const {
  const size_t bytes = checked_bytes(count, width);
  check_local("dest", dest, bytes);
  transfer(dest, remote(runtime().device(), "source", source, bytes, pe), bytes);
}

void Call::put_signal_nbi(void* dest, const void* source, size_t count, size_t width,
                          uint64_t* address, uint64_t value, int op, int pe) const {
  const Device& device = in_order();
  size_t bytes = checked_bytes(count, width);
  check_local("source", source, bytes);
  check_words(device, "sig_addr", address, 1, sizeof(*address));
  check_signal_op(op);
  char* const target = remote(device, "dest", dest, bytes, pe);
  if (bytes > most_bytes_for_one_block || (bytes != 0 && !device.reaches(source))) {
    transfer(target, source, std::exchange(bytes, 0));
  }
  const core::Signal then = c::to_signal(address, value, op);
  void* const flag = core::on_pe(device.state, address, pe);
  if (bytes == 0 && !then.add && device.backend->store(flag, value, sizeof(value), true, stream_))
    return;
  device.backend->run(device::PutSignal{dest, source, bytes, then, pe}, device.state, stream_);
}

void Call::strided(device::StridedCopy copy, Remote side, int pe) const {
  const Device& device = in_order();
  const size_t dest_bytes = strided_extent(copy.count, copy.dest_stride, copy.width);
  const size_t source_bytes = strided_extent(copy.count, copy.source_stride, copy.width);
  check_aligned("dest", copy.dest, copy.width);
  check_aligned("source", copy.source, copy.width);
  const void* local = nullptr;
  if (side == Remote::dest) {
    check_local("source", local = copy.source, source_bytes);
    copy.dest = remote(device, "dest", copy.dest, dest_bytes, pe);
  } else {
    check_local("dest", local = copy.dest, dest_bytes);
    copy.source = remote(device, "source", copy.source, source_bytes, pe);
  }
  if (copy.count == 0) return;
  if (device.reaches(local)) {
    device.backend->run(copy, device.state, stream_);
  } else {
    device.backend->copy(copy, stream_);
  }
  quiet();
}

uint64_t Call::atomic(const device::Atomic& atomic, bool fetching) {
  const Device& device = in_order();
  check_pe(device, atomic.pe);
  check_words(device, "dest", atomic.dest, 1, atomic.type.width);
  if (fetching) return device.backend->fetch(atomic, device.state);
  device.backend->run(atomic, device.state, {});
  return 0;
}

void Call::queue_wait(const device::WaitAll& wait) const {
  const Device& device = in_order();
  check_words(device, "the variable", wait.variables, wait.count, wait.type.width);
  check_compare(wait.compare);
  if (wait.count == 0) return;
  check_reachable(device, "status", wait.excluded);
  check_reachable(device, "the array of values", wait.wanted_each);
  device.backend->run(wait, device.state, stream_);
}

// A GPU runs host calls in order on one stream. The CPU backend runs them in this thread.
void Call::fence() { core::fence(); }

void Call::quiet() const {
  const Device& device = in_order();
  if (!stream_) device.backend->quiet();
}

}  // namespace isomem::host
