// The heap in a memfd, and commands as plain calls. A stream is no more than program order.
#include <fcntl.h>
#include <sys/resource.h>

#include <cstring>

#include "host/backend.h"
#include "isomem/core/group.h"

namespace isomem::host {
namespace {

class FilePiece final : public Piece {
 public:
  /// `own_file` is null for a peer's piece.
  FilePiece(char* address, size_t bytes, size_t offset, const Fd& file, const Fd* own_file)
      : address_(address), bytes_(bytes), own_file_(own_file) {
    if (mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(),
             static_cast<off_t>(offset)) == MAP_FAILED) {
      fail_system(fmt::format("map {} bytes", bytes));
    }
  }

  ~FilePiece() override {
    // The addresses stay reserved.
    mmap(address_, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1,
         0);
  }

  Fd share() const override {
    return Fd(checked(fcntl(own_file_->get(), F_DUPFD_CLOEXEC, 0), "share the heap"));
  }

 private:
  char* address_;
  size_t bytes_;
  const Fd* own_file_;
};

/// One sparse file holds all of a PE's pieces, each at its symmetric offset.
class FileMemory final : public Memory {
 public:
  size_t physical_bytes() const override { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

  char* reserve(size_t bytes) override {
    range_ = map_pages<char>(bytes, {}, PROT_NONE);
    return range_.get();
  }

  std::unique_ptr<Piece> create(char* address, size_t bytes, size_t offset) override {
    if (const size_t end = offset + bytes; end > file_bytes_) {
      rlimit limit{};
      getrlimit(RLIMIT_FSIZE, &limit);  // Passing it would raise a fatal signal.
      if (end > limit.rlim_cur) fail("cannot grow the heap's file; raise the limit with ulimit -f");
      checked(ftruncate(file_.get(), static_cast<off_t>(end)), "grow the heap's file");
      file_bytes_ = end;
    }
    return std::make_unique<FilePiece>(address, bytes, offset, file_, &file_);
  }

  std::unique_ptr<Piece> attach(char* address, size_t bytes, size_t offset,
                                const Fd& shared) override {
    return std::make_unique<FilePiece>(address, bytes, offset, shared, nullptr);
  }

 private:
  Fd file_{checked(memfd_create("isomem-heap", MFD_CLOEXEC), "create the heap's file")};
  size_t file_bytes_ = 0;
  Mapping<char> range_;
};

class CpuBackend final : public Backend {
 public:
  Memory& memory() override { return memory_; }
  std::optional<DeviceId> device() const override { return {}; }
  bool has_mps() const override { return false; }
  void require_link_to(const DeviceId& /*peer*/) const override {}
  core::Mailbox& mailbox() override { return mailbox_; }
  core::Mailbox* core_mailbox() override { return &mailbox_; }
  bool reaches(const void* /*address*/) const override { return true; }
  bool upload(void* (* /*locate*/)(), const core::State& /*state*/) override { return true; }

  void run(const device::Command& command, const core::State& state, Stream /*stream*/) override {
    std::visit([&](const auto& chosen) { chosen(core::Thread{}, state); }, command);
  }
  void copy(void* dest, const void* source, size_t bytes, Stream /*stream*/) override {
    core::copy(core::Thread{}, dest, source, bytes);
  }
  void copy(const device::StridedCopy& copy, Stream stream) override { run(copy, {}, stream); }
  bool store(void* /*dest*/, uint64_t /*bits*/, size_t /*width*/, bool /*is_signal*/,
             Stream /*stream*/) override {
    return false;
  }
  void zero(void* address, size_t bytes) override { std::memset(address, 0, bytes); }

  uint64_t fetch(device::Atomic atomic, const core::State& state) override {
    uint64_t old = 0;
    atomic.result = &old;
    atomic(core::Thread{}, state);
    return old;
  }
  const void* view(const void* source, size_t /*bytes*/, void* /*buffer*/,
                   Stream /*stream*/) override {
    return source;
  }
  void quiet() override { core::quiet(); }
  void synchronize() override { core::quiet(); }

 private:
  FileMemory memory_;
  core::Mailbox mailbox_{};
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace isomem::host
