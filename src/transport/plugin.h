// What the network plugins share: the way from a C++ class to the C interface, and containers.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/error.h"
#include "isomem/transport.h"

namespace isomem::transport {

/// Completions that wait for the next `poll`.
class Completions {
 public:
  void succeed(void* context, size_t bytes = 0) { waiting_.push_back({context, bytes, -1}); }

  void fail(void* context, int peer, std::string cause) {
    causes_.push_back(std::move(cause));
    waiting_.push_back({context, 0, peer, causes_.back().c_str()});
  }

  int take(isomem_completion* completions, int room) {
    for (; causes_told_ > 0; --causes_told_) causes_.pop_front();
    int count = 0;
    for (; count < room && !waiting_.empty(); ++count) {
      completions[count] = waiting_.front();
      causes_told_ += completions[count].error != nullptr;
      waiting_.pop_front();
    }
    return count;
  }

 private:
  std::deque<isomem_completion> waiting_;
  std::deque<std::string> causes_;
  int causes_told_ = 0;
};

/// Records of operations in flight. They never move, and are reused so that a post allocates none.
template <class T>
class Pool {
 public:
  T& take() {
    if (free_.empty()) return all_.emplace_back();
    T& item = *free_.back();
    free_.pop_back();
    return item;
  }
  void give_back(T& item) { free_.push_back(&item); }

  /// Those that were given back too.
  std::deque<T>& all() { return all_; }

 private:
  std::deque<T> all_;
  std::vector<T*> free_;
};

/// Owns what the caller holds by pointer, so that `close` releases whatever is left.
template <class T>
class Handles {
 public:
  T* add(T item) {
    auto owner = std::make_unique<T>(std::move(item));
    T* const handle = owner.get();
    items_.emplace(handle, std::move(owner));
    return handle;
  }
  void remove(void* handle) { items_.erase(handle); }
  void clear() { items_.clear(); }

 private:
  std::unordered_map<void*, std::unique_ptr<T>> items_;
};

/// What a plugin's constructor fills in.
struct Identity {
  std::string description;
  std::string address;
  bool reaches_gpu = false;
};

inline std::string_view text_of(const char* text) { return text == nullptr ? "" : text; }
inline isomem_blob blob_of(const std::string& bytes) { return {bytes.data(), bytes.size()}; }

/// For `close`: long enough for a peer that is running, and no hang if it has gone.
void repeat_briefly_until(auto is_done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
  while (!is_done() && std::chrono::steady_clock::now() < deadline) continue;
}

template <class Body>
const char* cause_of_failure(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    thread_local std::string cause;
    cause = error.what();
    return cause.c_str();
  }
}

/// `Plugin` is an Identity with a method for each function. Those that return text here throw
/// there, and `add_region` returns a pointer to something with a `key`.
template <class Plugin>
constexpr isomem_transport functions_of() {
  return {
      .open =
          [](const isomem_transport_config* config, isomem_endpoint* endpoint) {
            return cause_of_failure([&] {
              auto* const self = new Plugin(*config);
              *endpoint = {self, self->description.c_str(), blob_of(self->address),
                           self->reaches_gpu};
            });
          },
      .close = [](void* self) { delete static_cast<Plugin*>(self); },
      .add_peer =
          [](void* self, int peer, isomem_blob address) {
            return cause_of_failure([&] { static_cast<Plugin*>(self)->add_peer(peer, address); });
          },
      .add_region =
          [](void* self, const isomem_region* memory, void** region, isomem_blob* key) {
            return cause_of_failure([&] {
              auto* const added = static_cast<Plugin*>(self)->add_region(*memory);
              *region = added;
              *key = blob_of(added->key);
            });
          },
      .remove_region = [](void* self,
                          void* region) { static_cast<Plugin*>(self)->remove_region(region); },
      .add_key =
          [](void* self, int peer, isomem_blob packed, void** key) {
            return cause_of_failure(
                [&] { *key = static_cast<Plugin*>(self)->add_key(peer, packed); });
          },
      .remove_key = [](void* self, void* key) { static_cast<Plugin*>(self)->remove_key(key); },
      .post = [](void* self, const isomem_operation* operation) noexcept -> int {
        return static_cast<Plugin*>(self)->post(*operation);
      },
      .poll = [](void* self, isomem_completion* completions, int room) noexcept -> int {
        return static_cast<Plugin*>(self)->poll(completions, room);
      }};
}

}  // namespace isomem::transport
