// The seam between the runtime and the processor that holds the heap.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "device/commands.h"
#include "host/gpu_links.h"
#include "host/memory.h"
#include "transport/mover.h"

namespace isomem::host {

/// A user's stream, or nothing for the backend's own, on which host calls run in order.
using Stream = std::optional<cudaStream_t>;

class Backend {
 public:
  virtual ~Backend() = default;

  virtual Memory& memory() = 0;

  /// Nothing if the heap is not on a GPU.
  virtual std::optional<DeviceId> device() const = 0;
  /// Whether kernels of PEs that share the GPU run side by side.
  virtual bool has_mps() const = 0;
  /// That this PE may use.
  virtual unsigned sms() const = 0;
  /// Empty without a GPU.
  virtual std::string pci_address() const = 0;
  /// -1 without a GPU.
  virtual int ordinal() const = 0;
  virtual Link link_to(const DeviceId& peer) const = 0;
  virtual std::string clique() const = 0;

  /// The same memory, as the host and as the core address it.
  virtual core::Mailbox& mailbox() = 0;
  virtual core::Mailbox* core_mailbox() = 0;

  /// Host memory that copy engines can reach.
  virtual std::shared_ptr<char> pin(size_t bytes) = 0;

  /// Whether a command may be given this address of the caller's.
  virtual bool reaches(const void* address) const = 0;
  /// Makes that so, for as long as the result lives.
  virtual std::shared_ptr<void> make_reachable(void* address, size_t bytes) = 0;
  virtual bool is_on_gpu(const void* address) const = 0;
  /// Whether the proxy's copies of it would wait for the program's CUDA context.
  virtual bool holds_up_proxy(const void* /*address*/) const { return false; }

  virtual std::unique_ptr<transport::Mover> make_mover() = 0;
  /// Whether a kernel that sees a NIC's write also sees its earlier ones.
  virtual bool orders_nic_writes() const = 0;
  /// Where commands can write a device's register, for as long as the result lives.
  virtual std::shared_ptr<char> map_register(void* address) = 0;

  /// Asks a translation unit or a module where its copy of the state is, and queues a write of it.
  /// False if it has none on this device.
  virtual bool upload(const std::function<void*()>& locate, const core::State& state) = 0;

  // These only queue their work.
  virtual void run(const device::Command& command, const core::State& state, Stream stream) = 0;
  /// Either side may be any kind of memory. Needs no free SM if one is the host's.
  virtual void copy(void* dest, const void* source, size_t bytes, Stream stream) = 0;
  virtual void copy(const device::StridedCopy& copy, Stream stream) = 0;
  /// Stores a word after all earlier work, without an SM. False if there is no such way.
  virtual bool store(void* dest, uint64_t bits, size_t width, bool is_signal, Stream stream) = 0;
  /// Sets each flag to `value` after all earlier work, or holds up later work until each has it.
  virtual void set_flags(const std::vector<uint32_t*>& flags, uint32_t value, Stream stream) = 0;
  virtual void await_flags(const std::vector<uint32_t*>& flags, uint32_t value, Stream stream) = 0;
  virtual void zero(void* address, size_t bytes) = 0;

  // These wait.
  virtual uint64_t fetch(device::Atomic atomic, const core::State& state) = 0;
  /// Runs a command apart from all other work. False if it has not finished in time.
  virtual bool try_run(const device::Command& command, const core::State& state,
                       std::chrono::milliseconds patience) = 0;
  /// Where the host can read what is now at `source`: there, or in `buffer`.
  virtual const void* view(const void* source, size_t bytes, void* buffer, Stream stream) = 0;
  virtual void wait_for(Stream stream) = 0;
  /// Completes the work on the backend's own stream. Waits for no kernel of the user's.
  virtual void quiet() = 0;
  /// Completes all work, the user's too.
  virtual void synchronize() = 0;
};

std::unique_ptr<Backend> make_cpu_backend();

/// Binds to the calling thread's context, or else to its default device.
std::unique_ptr<Backend> make_cuda_backend();

/// Whether this thread has chosen its GPU. Throws if there is none to choose.
bool cuda_device_is_current();
void use_cuda_device(int gpu);

}  // namespace isomem::host
