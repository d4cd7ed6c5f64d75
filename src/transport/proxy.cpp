#include "transport/proxy.h"

#include "common/owned.h"

namespace isomem::transport {
namespace {

using namespace std::chrono_literals;
using core::queue::Verb;
namespace arch = core::arch;

/// From one ring, before the others have their turn.
constexpr int most_requests_a_pass = 1024;
constexpr size_t most_unfinished = 64;

/// It gives its core away at once, but sleeps only when traffic has stopped for a while.
void rest(std::chrono::nanoseconds idle) {
  if (idle < 50ms) return std::this_thread::yield();
  std::this_thread::sleep_for(idle < 1s ? 50us : 1ms);
}

}  // namespace

Proxy::Proxy(Remote& remote, Wire& wire, Mover& mover, const std::vector<core::Queues>& queues,
             Hooks hooks)
    : remote_(remote), wire_(wire), mover_(mover), hooks_(std::move(hooks)) {
  rings_.reserve(queues.size() * core::queue::rings);
  for (const core::Queues& set : queues) {
    Ring* const first = rings_.data() + rings_.size();
    for (int i = 0; i < core::queue::rings; ++i)
      rings_.push_back({{set, i}, first_index, {}, first});
  }
  thread_ = helper_thread([this](const std::stop_token& stop) { run(stop); });
}

std::unique_lock<std::mutex> Proxy::pause() {
  ++pausers_;
  std::unique_lock lock(passing_);
  --pausers_;
  return lock;
}

void Proxy::run(const std::stop_token& stop) try {
  mover_.bind_thread();
  auto last_work = Clock::now();
  while (!stop.stop_requested()) {
    const auto now = Clock::now();
    has_moved_.store(true, std::memory_order_relaxed);
    if (pausers_ == 0 && pass()) {
      last_work = now;
    } else {
      rest(now - last_work);
    }
  }
} catch (const std::exception& error) {
  hooks_.fail(error.what());
}

/// A poll of the network may be a system call, so the rings are looked at on both sides of it. A
/// message often brings on a request, which is worth a short wait if polls are slow.
bool Proxy::pass() {
  const std::scoped_lock lock(passing_);
  bool worked = take_requests();
  while (!worked && Clock::now() < request_due_) worked = take_requests();
  if (worked) advance();

  const auto polled = Clock::now();
  bool has_message = false;
  worked |= wire_.receive([&](int from, const Parcel& message) {
    has_message = true;
    remote_.serve(from, message);
  });
  if (has_message) {
    const auto now = Clock::now();
    request_due_ = now + std::min<Clock::duration>((now - polled) / 2, 1us);
  }
  worked |= take_requests();
  advance();
  return std::erase_if(replies_, [&](const Reply& reply) { return deliver(reply); }) != 0 || worked;
}

void Proxy::advance() {
  tasks_.remove_if([](Task& task) { return task(); });
  remote_.send();
}

/// Replaces `request` with the next, for which it waits a moment if that is announced.
bool Proxy::peek_next(const Ring& ring, Request& request) {
  const bool is_announced = request.header.is_followed != 0;
  if (peek(ring, ring.next, request)) return true;
  if (!is_announced) return false;
  const auto end = Clock::now() + 3us;
  while (Clock::now() < end) {
    if (peek(ring, ring.next, request)) return true;
  }
  return false;
}

bool Proxy::take_requests() {
  bool took = false;
  for (Ring& ring : rings_) took |= take_from(ring);
  if (took) request_due_ = {};
  return took;
}

bool Proxy::take_from(Ring& ring) {
  const uint64_t first = ring.next;
  Request request{};
  for (; ring.next < first + most_requests_a_pass && peek_next(ring, request); ++ring.next) {
    arch::acquire_polled();  // Pairs with the requester's release.
    if (!start(ring, request)) break;
  }
  if (ring.next == first) return false;
  arch::store_release(ring.tail(), ring.next);  // The slots are read before they are offered again.
  return true;
}

bool Proxy::start(Ring& ring, const Request& request) {
  const uint64_t index = ring.next;
  const auto verb = static_cast<Verb>(request.header.verb);
  const bool must_follow =
      request.header.is_signal != 0 && ring.writes_before(index, request.header.pe);
  if (verb == Verb::drain) {
    spawn(drain(ring, index, request));
  } else if (verb == Verb::collective) {
    spawn(collective(ring, index, request));
  } else if (verb == Verb::put || verb == Verb::get || must_follow) {
    if (ring.unfinished.size() == most_unfinished) return false;
    ring.unfinished[index] = verb == Verb::get ? -1 : request.header.pe;
    spawn(must_follow ? signal_later(ring, index, request) : transfer(ring, index, request));
  } else {
    return issue_word(ring, index, request);
  }
  return true;
}

bool Proxy::issue_word(Ring& ring, uint64_t index, const Request& request) {
  const auto& [header, offset, value, expected] = request;
  const auto verb = static_cast<Verb>(header.verb);
  if (verb == Verb::store)
    return remote_.store(header.pe, offset, value, header.bytes, header.is_signal != 0);
  Remote::Reply then;
  if (header.replies != 0) then = [this, &ring, index](uint64_t word) { reply(ring, index, word); };
  if (verb == Verb::load) return remote_.load(header.pe, offset, header.bytes, then);
  const Record atomic{Record::Kind::atomic,
                      static_cast<uint8_t>(header.op),
                      static_cast<uint8_t>(header.type),
                      static_cast<uint8_t>(header.bytes),
                      0,
                      offset};
  return remote_.atomic(header.pe, atomic, {0, value, expected}, then);
}

void Proxy::spawn(Task task) {
  if (!task()) tasks_.push_back(std::move(task));
}

Task Proxy::transfer(Ring& ring, uint64_t index, Request request) {
  const bool is_put = static_cast<Verb>(request.header.verb) == Verb::put;
  co_await remote_.transfer(is_put, request.header.pe, request.a,
                            reinterpret_cast<char*>(request.b), request.c);
  ring.unfinished.erase(index);
  if (request.header.replies != 0) reply(ring, index);
}

Task Proxy::signal_later(Ring& ring, uint64_t index, Request request) {
  co_await [&] {
    return !ring.writes_before(index, request.header.pe) && issue_word(ring, index, request);
  };
  ring.unfinished.erase(index);
}

Task Proxy::drain(Ring& ring, uint64_t index, Request request) {
  Ring* const set = request.header.of_kernels != 0 ? rings_.data() : ring.first_of_its_set;
  const auto heads =
      core::bit_cast<std::array<uint32_t, core::queue::rings>>(std::array{request.a, request.b});
  for (int i = 0; i < core::queue::rings; ++i) {
    const uint64_t head = set[i].next + static_cast<int32_t>(heads[i] - set[i].next);
    co_await [&] { return set[i].has_finished_before(head); };
  }
  Wire::Tally tally = wire_.unsettled();
  co_await [&] { return wire_.has_settled(tally); };
  reply(ring, index);
}

Task Proxy::collective(Ring& ring, uint64_t index, Request request) {
  co_await hooks_.collective(request);
  reply(ring, index);
}

void Proxy::reply(Ring& ring, uint64_t index, uint64_t value) {
  replies_.push_back({&ring, static_cast<uint32_t>(index), value, mover_.mark()});
}

bool Proxy::deliver(const Reply& reply) {
  char* const cell = reply.ring->cell(reply.index);
  // The requester of another lap may not have read its own reply yet.
  if (!mover_.has_done(reply.mark) ||
      (arch::poll<uint64_t>(cell) | arch::poll<uint64_t>(cell + 8)) != 0)
    return false;
  const uint64_t tag = uint64_t{Ring::tag(reply.index)} << 32;
  arch::fence_release();  // Pairs with the requester's acquire.
  arch::store_pair(cell, tag | static_cast<uint32_t>(reply.value), tag | reply.value >> 32);
  return true;
}

}  // namespace isomem::transport
