// The heap on a GPU, and commands as kernels and copies.
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <mutex>

#include "device/kernels.h"
#include "host/backend.h"
#include "host/cuda_memory.h"
#include "host/cuda_mover.h"

namespace isomem::host {
namespace {

CUcontext bound_context() {
  if (!cuda_device_is_current()) check(cudaFree(nullptr), "start the default GPU");
  return current_context();
}

CUdevice current_device() {
  CUdevice device = 0;
  check(driver().cuCtxGetDevice(&device), "ask for the current GPU");
  return device;
}

/// Host memory that the GPU can write. The pages are our own, not CUDA's, so the watchdog can still
/// read them while CUDA shuts down.
struct Pinned {
  static constexpr size_t slots = 16;
  static constexpr size_t slot_bytes = 1024;

  alignas(128) core::Mailbox mailbox;
  alignas(128) std::array<std::array<uint64_t, slot_bytes / 8>, slots> results;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend() {
    check(device::load_kernels(),
          "load Isomem's kernels (CMAKE_CUDA_ARCHITECTURES must include this GPU)");
    stream_.reset(make_urgent_stream(1));
    check(cudaHostRegister(pinned_.get(), sizeof(Pinned), cudaHostRegisterMapped),
          "pin host memory");
    registration_.reset(pinned_.get());
    check(cudaHostGetDevicePointer(reinterpret_cast<void**>(&pinned_on_gpu_), pinned_.get(), 0),
          "map host memory");
  }

  ~CudaBackend() override {
    const InContext in(context_);
    registration_.reset();
    stream_.reset();
  }

  Memory& memory() override { return memory_; }
  std::optional<DeviceId> device() const override { return id_; }

  bool has_mps() const override {
    constexpr int mps_enabled = 133;  // Named from CUDA 12.3 on.
    return attribute_of(device_, mps_enabled) != 0;
  }

  unsigned sms() const override {
    return attribute_of(device_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  }
  int ordinal() const override { return device_; }
  std::unique_ptr<transport::Mover> make_mover() override {
    if (!movers_context_) movers_context_ = context_apart_from(context_, device_);
    return make_cuda_mover(movers_context_, device_);
  }
  bool orders_nic_writes() const override {
    return attribute_of(device_, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) >=
           CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
  }
  std::shared_ptr<char> map_register(void* address) override {
    const InContext in(context_);
    const size_t page_bytes = sysconf(_SC_PAGESIZE);
    char* const page = static_cast<char*>(address) - on_gpu(address) % page_bytes;
    check(cudaHostRegister(page, page_bytes, cudaHostRegisterMapped | cudaHostRegisterIoMemory),
          "map the NIC's doorbell into the GPU (load the driver with PeerMappingOverride=1)");
    std::shared_ptr<char> registration(page, [context = context_](char* mapped) {
      const InContext in(context);
      cudaHostUnregister(mapped);
    });
    void* mapped = nullptr;
    check(cudaHostGetDevicePointer(&mapped, page, 0), "find the NIC's doorbell");
    return {std::move(registration), static_cast<char*>(mapped) + on_gpu(address) % page_bytes};
  }
  bool is_on_gpu(const void* address) const override {
    const InContext in(context_);
    return memory_type(address) == CU_MEMORYTYPE_DEVICE;
  }
  bool holds_up_proxy(const void* address) const override {
    CUcontext owner = nullptr;  // VMM and stream-ordered memory have none.
    return is_on_gpu(address) &&
           driver().cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, on_gpu(address)) ==
               CUDA_SUCCESS &&
           owner != nullptr;
  }
  std::shared_ptr<void> make_reachable(void* address, size_t bytes) override {
    const InContext in(context_);
    if (memory_type(address) != 0) return {};
    check(cudaHostRegister(address, bytes, cudaHostRegisterMapped), "pin the buffer");
    return {address, [context = context_](void* pinned) {
              const InContext in(context);
              cudaHostUnregister(pinned);
            }};
  }
  std::string pci_address() const override { return pci_address_of(device_); }
  Link link_to(const DeviceId& peer) const override { return link_between(device_, peer); }
  std::string clique() const override { return clique_of(device_); }

  core::Mailbox& mailbox() override { return pinned_->mailbox; }
  core::Mailbox* core_mailbox() override { return &pinned_on_gpu_->mailbox; }

  bool reaches(const void* address) const override {
    const InContext in(context_);
    void* alias = nullptr;
    return driver().cuPointerGetAttribute(&alias, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                          on_gpu(address)) == CUDA_SUCCESS &&
           alias == address;
  }

  bool upload(const std::function<void*()>& locate, const core::State& state) override {
    const InContext in(context_);
    void* const address = locate();
    if (address == nullptr) return false;
    // The direction must be given: the driver does not recognise every constant's address.
    queue({}, "give a module its state", [&](cudaStream_t on) {
      return cudaMemcpyAsync(address, &state, sizeof(state), cudaMemcpyHostToDevice, on);
    });
    return true;
  }

  void run(const device::Command& command, const core::State& state, Stream stream) override {
    queue(stream, "launch a kernel",
          [&](cudaStream_t on) { return device::launch(command, state, on); });
  }

  void copy(void* dest, const void* source, size_t bytes, Stream stream) override {
    queue(stream, "queue a copy", [&](cudaStream_t on) {
      return driver().cuMemcpyAsync(on_gpu(dest), on_gpu(source), bytes, on);
    });
  }

  void copy(const device::StridedCopy& copy, Stream stream) override {
    queue(stream, "queue a strided copy", [&](cudaStream_t on) {
      return cudaMemcpy2DAsync(copy.dest, copy.dest_stride * copy.width, copy.source,
                               copy.source_stride * copy.width, copy.width, copy.count,
                               cudaMemcpyDefault, on);
    });
  }

  bool store(void* dest, uint64_t bits, size_t width, bool is_signal, Stream stream) override {
    // CUDA takes pageable bytes before it returns. It may wait for the stream to do so, and a graph
    // would come back for them, so that is no way for a user's stream.
    if (!is_signal && !stream) return copy(dest, &bits, width, {}), true;
    if (width < 4) return false;
    queue(stream, "queue a store",
          [&](cudaStream_t on) { return write_value(on, dest, bits, width); });
    return true;
  }

  void set_flags(const std::vector<uint32_t*>& flags, uint32_t value, Stream stream) override {
    queue_for_each(flags, stream, [&](CUstreamBatchMemOpParams& step, CUdeviceptr flag) {
      step.writeValue = {
          CU_STREAM_MEM_OP_WRITE_VALUE_32, flag, {value}, CU_STREAM_WRITE_VALUE_DEFAULT, 0};
    });
  }

  void await_flags(const std::vector<uint32_t*>& flags, uint32_t value, Stream stream) override {
    queue_for_each(flags, stream, [&](CUstreamBatchMemOpParams& step, CUdeviceptr flag) {
      step.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, flag, {value}, CU_STREAM_WAIT_VALUE_EQ, 0};
    });
  }

  std::shared_ptr<char> pin(size_t bytes) override {
    return pin_in({std::shared_ptr<void>(), context_}, bytes);
  }

  bool try_run(const device::Command& command, const core::State& state,
               std::chrono::milliseconds patience) override {
    const InContext in(context_);
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    const Owner<CUstream_st, cudaStreamDestroy> owner(stream);
    run(command, state, stream);
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (cudaStreamQuery(stream) == cudaErrorNotReady &&
           std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    return cudaStreamQuery(stream) == cudaSuccess;
  }

  void zero(void* address, size_t bytes) override {
    queue({}, "clear memory",
          [&](cudaStream_t on) { return cudaMemsetAsync(address, 0, bytes, on); });
  }

  uint64_t fetch(device::Atomic atomic, const core::State& state) override {
    const auto [slot, lock] = take_slot();
    atomic.result = pinned_on_gpu_->results[slot].data();
    await_bytes(slot, sizeof(uint64_t), [&] { run(atomic, state, {}); });
    return pinned_->results[slot][0];
  }

  const void* view(const void* source, size_t bytes, void* buffer, Stream stream) override {
    const auto [slot, lock] = take_slot();
    void* const landing = bytes <= Pinned::slot_bytes ? pinned_->results[slot].data() : buffer;
    if (!stream && bytes <= sizeof(uint64_t)) {
      await_bytes(slot, bytes, [&] { copy(landing, source, bytes, {}); });
    } else {
      copy(landing, source, bytes, stream);
      wait_for(stream);
    }
    return landing == buffer ? buffer : std::memcpy(buffer, landing, bytes);
  }

  void wait_for(Stream stream) override {
    if (!stream) return quiet();
    const InContext in(context_);
    check(cudaStreamSynchronize(*stream), "wait for the stream");
  }

  void quiet() override {
    const uint64_t queued = queued_;
    if (completed_ >= queued) return;
    const InContext in(context_);
    check(cudaStreamSynchronize(stream_.get()), "complete earlier calls");
    completed_ = queued;  // A racing thread may lower it again, which costs only a sync.
  }

  void synchronize() override {
    const InContext in(context_);
    // The program may have reset the device, or be exiting. Then nothing is left to wait for.
    const CUresult error = driver().cuCtxSynchronize();
    if (error == CUDA_ERROR_DEINITIALIZED || error == CUDA_ERROR_CONTEXT_IS_DESTROYED ||
        error == CUDA_ERROR_INVALID_CONTEXT)
      return;
    check(error, "complete the GPU's work");
  }

 private:
  template <class Work>
  void queue(Stream stream, std::string_view action, Work work) {
    const InContext in(context_);
    check(work(stream.value_or(stream_.get())), action);
    if (!stream) ++queued_;
  }

  template <class Fill>
  void queue_for_each(const std::vector<uint32_t*>& flags, Stream stream, Fill fill) {
    constexpr size_t most_steps = 255;
    for (size_t first = 0; first < flags.size(); first += most_steps) {
      std::vector<CUstreamBatchMemOpParams> steps(std::min(most_steps, flags.size() - first));
      for (size_t i = 0; i < steps.size(); ++i) fill(steps[i], on_gpu(flags[first + i]));
      queue(stream, "queue memory operations", [&](cudaStream_t on) {
        return driver().cuStreamBatchMemOp(on, steps.size(), steps.data(), 0);
      });
    }
  }

  /// A place for a result, so that threads need not wait for each other's streams.
  std::pair<size_t, std::unique_lock<std::mutex>> take_slot() {
    for (size_t slot = 0;; slot = (slot + 1) % Pinned::slots) {
      if (std::unique_lock lock(slot_locks_[slot], std::try_to_lock); lock)
        return {slot, std::move(lock)};
    }
  }

  /// Waits for the few bytes that `request` has the GPU write to a slot. They arrive 2 us before
  /// the stream is known to be idle, and have all arrived once none is the filler any more.
  template <class Request>
  void await_bytes(size_t slot, size_t bytes, Request request) {
    constexpr uint8_t filler = 0xa5;
    uint64_t& word = pinned_->results[slot][0];
    std::memset(&word, filler, sizeof(word));
    request();
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(8);
    while (std::chrono::steady_clock::now() < patience) {
      const uint64_t seen = std::atomic_ref(word).load(std::memory_order_acquire);
      if (std::memchr(&seen, filler, bytes) == nullptr) return;
    }
    quiet();
  }

  template <class T, auto release>
  using Owner = std::unique_ptr<T, decltype([](T* owned) { release(owned); })>;

  CUcontext context_ = bound_context();
  CUdevice device_ = current_device();
  std::shared_ptr<CUctx_st> movers_context_;
  DeviceId id_ = id_of(device_);
  CudaMemory memory_{context_, device_};
  Owner<CUstream_st, cudaStreamDestroy> stream_;
  std::atomic<uint64_t> queued_ = 0;
  std::atomic<uint64_t> completed_ = 0;
  Mapping<Pinned> pinned_ = map_pages<Pinned>(sizeof(Pinned));
  Owner<void, cudaHostUnregister> registration_;
  Pinned* pinned_on_gpu_ = nullptr;
  std::array<std::mutex, Pinned::slots> slot_locks_;
};

}  // namespace

bool cuda_device_is_current() { return current_context() != nullptr; }

void use_cuda_device(int gpu) {
  current_context();  // It says why, if there is no GPU at all.
  if (cudaSetDevice(gpu) != cudaSuccess || cudaFree(nullptr) != cudaSuccess)
    fail("cuda_device_id is {}, which cannot be used; give a visible GPU's number, or -1", gpu);
}

std::unique_ptr<Backend> make_cuda_backend() { return std::make_unique<CudaBackend>(); }

}  // namespace isomem::host
