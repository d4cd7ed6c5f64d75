// What the entries of isomem/c/calls.h do on the host: check their arguments, and hand the work to
// the backend, on the caller's stream if there is one.
#pragma once

#include "host/observer.h"
#include "host/process.h"
#include "isomem/c/arguments.h"
#include "isomem/c/queue_pairs.h"

namespace isomem::host {

namespace route = core::route;

class Call : public c::Identity {
 public:
  explicit Call(const char* name) : name_(name) {}
  Call(const char* name, cudaStream_t stream) : name_(name), stream_(stream) {}

  static int my_pe() { return host::my_pe(); }
  static int n_pes() { return host::n_pes(); }
  static int team_my_pe(int team);
  static int team_n_pes(int team);
  static int translate_pe(int from, int member, int to);
  static void* multicast_ptr(int team, const void* address);
  static void* ptr(const void* address, int pe);
  [[noreturn]] static void global_exit(int status) { runtime().global_exit(status); }

  template <class T>
  void p(T* dest, T value, int pe) const {
    store(dest, bits_of(value), sizeof(T), pe);
  }
  template <class T>
  T g(const T* source, int pe) const {
    return from_bits<T>(load(source, sizeof(T), pe));
  }

  void put(void* dest, const void* source, size_t count, size_t width, int pe,
           bool blocking) const {
    transfer(route::to_pe(dest, source, width, pe), count, blocking);
  }
  void get(void* dest, const void* source, size_t count, size_t width, int pe,
           bool blocking) const {
    transfer(route::from_pe(dest, source, width, pe), count, blocking);
  }
  void put_signal(void* dest, const void* source, size_t count, size_t width, uint64_t* address,
                  uint64_t value, int op, int pe, bool blocking) const;

  template <size_t width>
  void iput(void* dest, const void* source, ptrdiff_t dst, ptrdiff_t sst, size_t count,
            int pe) const {
    strided(route::to_pe(dest, source, width, pe), dst, sst, count);
  }
  template <size_t width>
  void iget(void* dest, const void* source, ptrdiff_t dst, ptrdiff_t sst, size_t count,
            int pe) const {
    strided(route::from_pe(dest, source, width, pe), sst, dst, count);
  }

  void signal(uint64_t* address, uint64_t value, int op, int pe) const {
    put_signal(nullptr, nullptr, 0, 1, address, value, op, pe, false);
  }
  uint64_t signal_fetch(const uint64_t* address) const { return g(address, my_pe()); }

  template <class T>
  T atomic_fetch(const T* source, int pe) const {
    using W = core::Word<sizeof(T)>;
    if (!runtime().device().network) return g(source, pe);
    return from_bits<T>(
        fetch<core::Amo::bit_or>(reinterpret_cast<W*>(const_cast<T*>(source)), W{0}, pe));
  }
  template <core::Amo op, class T>
  void update(T* dest, T value, int pe) const {
    atomic({op, device::Type::of<T>(), pe, dest, bits_of(value)}, false);
  }
  template <core::Amo op, class T>
  T fetch(T* dest, T value, int pe, T expected = T{}) const {
    return from_bits<T>(
        atomic({op, device::Type::of<T>(), pe, dest, bits_of(value), bits_of(expected)}, true));
  }

  template <class T>
  bool test_all(const core::Watch<T>& watch) const {
    return Observer(name_, watch).look().test_all();
  }
  template <class T>
  size_t test_any(const core::Watch<T>& watch) const {
    return Observer(name_, watch).look().test_any();
  }
  template <class T>
  size_t test_some(const core::Watch<T>& watch, size_t* indices) const {
    return Observer(name_, watch).look().test_some(indices);
  }
  template <class T>
  bool test(T* variable, int cmp, T value) const {
    return test_all(c::watch(variable, 1, nullptr, cmp, value));
  }

  template <class T>
  T wait_until(T* variable, int cmp, T value) const {
    const auto watch = c::watch(variable, 1, nullptr, cmp, value);
    T seen{};
    if (stream_) {
      wait_until_all(watch);
    } else {
      Observer(name_, watch).until([&](const core::Watch<T>& now) {
        seen = core::observe(now.variables);
        return core::holds(seen, watch.compare, value);
      });
    }
    return seen;
  }
  template <class T>
  void wait_until_all(const core::Watch<T>& watch) const {
    if (stream_) {
      return queue_wait({device::Type::of<T>(), watch.compare, watch.variables, watch.count,
                         watch.excluded, static_cast<uint64_t>(watch.wanted), watch.wanted_each});
    }
    size_t next = 0;
    Observer(name_, watch).until([&](const core::Watch<T>& now) {
      while (next < now.count && (!now.includes(next) || now.met(next))) ++next;
      return core::acquire_if(next == now.count);
    });
  }
  template <class T>
  size_t wait_until_any(const core::Watch<T>& watch) const {
    size_t index = core::no_index;
    Observer(name_, watch).until([&](const core::Watch<T>& now) { return now.find_any(index); });
    return index;
  }
  template <class T>
  size_t wait_until_some(const core::Watch<T>& watch, size_t* indices) const {
    size_t found = 0;
    Observer(name_, watch).until([&](const core::Watch<T>& now) {
      return now.find_some(indices, found);
    });
    return found;
  }

  void fence() const;

  void quiet() const;
  void flush() const { quiet(); }
  Call on(nvshmemx_qp_handle_t handle, int pe) const;
  const Call& call() const { return *this; }
  void order(int pe, const nvshmemx_qp_handle_t* handles, int count, bool is_fence) const;
  void barrier_all() const;
  int barrier(int team) const { return collect(team, {core::Kind::barrier}, 0, {1, {}}); }
  int move(core::Kind kind, int team, void* dest, const void* source, size_t count, uint8_t width,
           int root) const {
    return collect(team, c::collective(kind, core::Op::sum, root, dest, source, 0), count,
                   {width, {}});
  }
  template <class T>
  int reduce(core::Kind kind, core::Op op, int team, T* dest, const T* source, size_t count) const {
    return collect(team, c::collective(kind, c::core_op<T>(op), 0, dest, source, 0), count,
                   device::Type::of<c::CoreType<T>>());
  }

  // The same for a type that is known only at run time.
  uint64_t atomic(device::Atomic atomic, bool fetching) const;
  int collect(int handle, core::Collective c, size_t count, device::Type type) const;

 private:
  using Transfer = core::network::Transfer;

  template <class T>
  static uint64_t bits_of(T value) {
    return core::bit_cast<core::Word<sizeof(T)>>(value);
  }
  template <class T>
  static T from_bits(uint64_t bits) {
    return core::bit_cast<T>(static_cast<core::Word<sizeof(T)>>(bits));
  }

  void store(void* dest, uint64_t bits, size_t width, int pe) const;
  uint64_t load(const void* source, size_t width, int pe) const;
  void transfer(const Transfer& element, size_t count, bool blocking) const;
  void copy_mapped(const Transfer& transfer) const;
  void strided(const Transfer& element, ptrdiff_t remote_stride, ptrdiff_t local_stride,
               size_t count) const;
  void run(const auto& command, bool by_proxy, const void* local = nullptr) const;
  void finish_mapped(bool blocking) const;
  /// The device, once this thread's batch is out of the way of a call that is not part of it.
  static const Device& in_order();
  void meet(const Team& team) const;
  void queue_wait(const device::WaitAll& wait) const;

  const char* name_;
  Stream stream_;
  nvshmemx_qp_handle_t handle_ = NVSHMEMX_QP_DEFAULT;
};

}  // namespace isomem::host
