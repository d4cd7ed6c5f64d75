// A coroutine that the proxy polls. It awaits conditions, and other tasks:
//
//     co_await [&] { return mover.has_done(mark); };
#pragma once

#include <coroutine>
#include <utility>

namespace isomem::transport {

class Task {
 public:
  struct promise_type {
    bool (*is_ready)(void*) = [](void*) { return true; };
    void* condition = nullptr;

    template <class Condition>
    struct Awaiter {
      Condition condition;

      bool await_ready() { return static_cast<bool>(condition()); }
      void await_suspend(std::coroutine_handle<promise_type> task) {
        task.promise().is_ready = [](void* self) {
          return static_cast<Awaiter*>(self)->await_ready();
        };
        task.promise().condition = this;
      }
      void await_resume() {}
    };

    template <class Condition>
    Awaiter<Condition&> await_transform(Condition&& awaited) {
      return {awaited};
    }

    Task get_return_object() {
      return Task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { throw; }
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  /// Goes as far as it can. True once it has finished.
  bool operator()() {
    if (handle_.promise().is_ready(handle_.promise().condition)) handle_.resume();
    return handle_.done();
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

}  // namespace isomem::transport
