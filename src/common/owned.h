// Owners of what the operating system hands out.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "common/error.h"

namespace isomem {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

struct Unmap {
  size_t bytes;
  void operator()(void* address) const { munmap(address, bytes); }
};

template <class T>
using Mapping = std::unique_ptr<T, Unmap>;

/// Zeroed pages of this process's own, or the contents of `file` if there is one.
template <class T>
Mapping<T> map_pages(size_t bytes, const Fd& file = {}, int protection = PROT_READ | PROT_WRITE) {
  const int flags = file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* const address = mmap(nullptr, bytes, protection, flags, file.get(), 0);
  if (address == MAP_FAILED) fail_system(fmt::format("map {} bytes", bytes));
  return Mapping<T>(static_cast<T*>(address), Unmap{bytes});
}

/// A helper thread, which takes none of the signals that are meant for the program.
template <class Body>
std::jthread helper_thread(Body body) {
  struct Masked {
    sigset_t all{};
    sigset_t before{};
    Masked() {
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~Masked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const masked;
  return std::jthread(std::move(body));
}

/// For a helper thread. False, and at once, if it is to stop.
inline bool nap(const std::stop_token& stop, std::chrono::milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time,
                                                 [&] { return stop.stop_requested(); });
}

}  // namespace isomem
