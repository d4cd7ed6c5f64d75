// Multicast addresses on the CPU, emulated so that the algorithms which use them can run anywhere.
// Include arch.h, not this file.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <stdexcept>
#include <vector>

namespace isomem::core::arch {

inline constexpr bool has_multimem = true;

/// While this lives, the `bytes` at `address` stand for those at each of `copies`. Nothing need be
/// mapped at `address`, so any other access to it faults, as it should.
class MulticastWindow {
 public:
  MulticastWindow(const char* address, size_t bytes, std::vector<char*> copies)
      : address_(address), bytes_(bytes), copies_(std::move(copies)) {
    const std::scoped_lock lock(mutex());
    all()[address + bytes] = this;
  }
  MulticastWindow(const MulticastWindow&) = delete;
  MulticastWindow& operator=(const MulticastWindow&) = delete;
  ~MulticastWindow() {
    const std::scoped_lock lock(mutex());
    all().erase(address_ + bytes_);
  }

  /// Goes from the last copy to the first, since a switch promises no order.
  template <class Visit>
  static void for_each_copy(const void* address, Visit visit) {
    std::unique_lock lock(mutex());
    const auto found = all().upper_bound(static_cast<const char*>(address));
    if (found == all().end() || address < found->second->address_)
      throw std::out_of_range("not a multicast address");
    const MulticastWindow& window = *found->second;
    lock.unlock();
    const ptrdiff_t offset = static_cast<const char*>(address) - window.address_;
    std::for_each(window.copies_.rbegin(), window.copies_.rend(),
                  [&](char* copy) { visit(copy + offset); });
  }

 private:
  static std::mutex& mutex() {
    static std::mutex mutex;
    return mutex;
  }
  /// By their ends.
  static std::map<const char*, const MulticastWindow*>& all() {
    static auto& windows = *new std::map<const char*, const MulticastWindow*>;
    return windows;
  }

  const char* address_;
  size_t bytes_;
  std::vector<char*> copies_;
};

template <class T>
Vector multimem_reduce(const void* from, Op op) {
  using Elements = std::array<T, 16 / sizeof(T)>;
  std::array<float, 16 / sizeof(T)> totals{};
  bool first = true;
  MulticastWindow::for_each_copy(from, [&](const char* copy) {
    const auto elements = bit_cast<Elements>(load<Vector>(copy));
    for (size_t i = 0; i < totals.size(); ++i) {
      const float x = widen(elements[i]);
      float& total = totals[i];
      total = first           ? x
              : op == Op::sum ? total + x
              : op == Op::min ? std::min(total, x)
                              : std::max(total, x);
    }
    first = false;
  });
  Elements result;
  std::transform(totals.begin(), totals.end(), result.begin(), narrow<T>);
  return bit_cast<Vector>(result);
}

template <class W>
void multimem_store(void* to, W word) {
  MulticastWindow::for_each_copy(to, [&](char* copy) { store(copy, word); });
}

inline void fence_alias() {}

}  // namespace isomem::core::arch
