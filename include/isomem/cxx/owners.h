// Owners of the job, of teams and of memory. Making one and destroying it are both collective.
#pragma once

#include <atomic>
#include <exception>
#include <stdexcept>
#include <utility>

#include "isomem/bindings.h"
#include "isomem/cxx/host_call.h"

namespace isomem {

/// What a constructor throws, on every PE that called it. The text gives the cause and the remedy.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const char* text) : runtime_error(text) { ++alive; }
  Failure(const Failure& other) : runtime_error(other) { ++alive; }
  ~Failure() override { --alive; }

  /// Whether the stack unwinds for an exception that other PEs may not have. They would then not be
  /// in the collective call that gives something back. Within a handler, a failure that is alive
  /// may be the one that was caught.
  static bool unwinds_alone() {
    return std::uncaught_exceptions() > (std::current_exception() ? 0 : alive.load());
  }

 private:
  static inline std::atomic<int> alive = 0;
};

namespace cxx {

template <class Call>
auto or_throw(Call call) {
  struct Throwing {
    int before = isomem_throw_errors(1);
    ~Throwing() { isomem_throw_errors(before); }
  };
  try {
    const Throwing throwing;
    return call();
  } catch (const std::exception& error) {
    throw Failure(error.what());
  }
}

/// A handle that moves, and is given back by `give_back` unless it is `none`.
template <class Handle, Handle none, void (*give_back)(Handle)>
class Owned {
 public:
  explicit Owned(Handle handle = none) : handle_(handle) {}
  Owned(Owned&& other) noexcept : handle_(other.release()) {}
  Owned& operator=(Owned other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() {
    if (handle_ != none && !Failure::unwinds_alone()) give_back(handle_);
  }
  Handle get() const { return handle_; }
  Handle release() { return std::exchange(handle_, none); }

 private:
  Handle handle_;
};

inline void leave_job(bool /*is_joined*/) { nvshmem_finalize(); }

}  // namespace cxx

/// Joins the job that the launcher started, as `nvshmem_init` does, or the one that `attributes`
/// name.
class Job {
 public:
  Job() : Job(0, nullptr) {}
  Job(unsigned flags, nvshmemx_init_attr_t* attributes)
      : joined_(cxx::or_throw([&] { return nvshmemx_hostlib_init_attr(flags, attributes) == 0; })) {
  }

  static int my_pe() { return nvshmem_my_pe(); }
  static int n_pes() { return nvshmem_n_pes(); }

 private:
  cxx::Owned<bool, false, cxx::leave_job> joined_;
};

/// The members `start`, `start + stride` and so on of a parent, all of whose members make one. On
/// the others it is empty.
class Team {
 public:
  Team() = default;
  Team(nvshmem_team_t parent, int start, int stride, int size)
      : team_(cxx::or_throw([&] {
          nvshmem_team_t team = NVSHMEM_TEAM_INVALID;
          nvshmem_team_split_strided(parent, start, stride, size, nullptr, 0, &team);
          return team;
        })) {}
  /// Takes over a team that a C call has made.
  explicit Team(nvshmem_team_t team) : team_(team) {}

  nvshmem_team_t handle() const { return team_.get(); }
  nvshmem_team_t release() { return team_.release(); }
  explicit operator bool() const { return handle() != NVSHMEM_TEAM_INVALID; }
  int rank() const { return nvshmem_team_my_pe(handle()); }
  int size() const { return nvshmem_team_n_pes(handle()); }
  /// A member's number in the job.
  int pe(int rank) const { return nvshmem_team_translate_pe(handle(), rank, NVSHMEM_TEAM_WORLD); }

 private:
  cxx::Owned<nvshmem_team_t, NVSHMEM_TEAM_INVALID, nvshmem_team_destroy> team_;
};

/// `count` elements on every PE, at a symmetric address. They start as zero bytes.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t count)
      : data_(cxx::or_throw([&] { return nvshmem_calloc(count, sizeof(T)); })), count_(count) {}

  T* data() const { return static_cast<T*>(data_.get()); }
  T* release() { return static_cast<T*>(data_.release()); }
  size_t size() const { return data() == nullptr ? 0 : count_; }
  /// That PE's elements, or null if it is not mapped.
  T* on(int pe) const { return static_cast<T*>(nvshmem_ptr(data(), pe)); }

 private:
  static_assert(alignof(T) <= 512, "The heap aligns to 512 bytes.");
  cxx::Owned<void*, nullptr, nvshmem_free> data_;
  size_t count_ = 0;
};

/// `count` elements in all, spread over the memory of a team's members but side by side in each
/// member's addresses. They start with no value.
template <class T>
class SpreadArray {
 public:
  struct Range {
    size_t first;
    size_t count;
  };

  SpreadArray() = default;
  explicit SpreadArray(size_t count, nvshmem_team_t team = NVSHMEM_TEAM_SHARED) : count_(count) {
    void* address = nullptr;
    cxx::or_throw([&] {
      return isomem_spread_create(team, cxx::bytes(count, sizeof(T)), &address, &part_bytes_);
    });
    data_ = decltype(data_)(address);
  }

  T* data() const { return static_cast<T*>(data_.get()); }
  T* release() { return static_cast<T*>(data_.release()); }
  size_t size() const { return data() == nullptr ? 0 : count_; }
  /// The elements that start in that member's memory.
  Range part(int rank) const { return {first_of(rank), first_of(rank + 1) - first_of(rank)}; }

 private:
  size_t first_of(int rank) const {
    const size_t first = (rank * part_bytes_ + sizeof(T) - 1) / sizeof(T);
    return first < size() ? first : size();
  }

  cxx::Owned<void*, nullptr, isomem_spread_destroy> data_;
  size_t count_ = 0;
  size_t part_bytes_ = 0;
};

}  // namespace isomem
