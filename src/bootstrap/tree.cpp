#include "bootstrap/tree.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <set>

namespace isomem::bootstrap {
namespace {

/// A gather message is a run of these, each followed by its bytes.
struct Entry {
  int32_t rank;
  uint32_t length;
};

}  // namespace

Tree::Tree(const Invitation& invitation, std::chrono::milliseconds patience,
           std::function<void(const Ending&)> on_ending)
    : rank_(invitation.rank), size_(invitation.size), on_ending_(std::move(on_ending)) {
  if (size_ == 1) return;
  const Secret& secret = invitation.id.job_secret;
  Door door(Address::loopback(), secret);
  const Address parent = check_in(invitation, door.address(), patience);
  const Deadline deadline = Clock::now() + patience;

  if (rank_ != 0) {
    Fd socket = enter(parent, secret, {.rank = rank_}, deadline);
    if (!socket) fail("PE {} went away during init; see its own output", parent_of(rank_));
    neighbours_.push_back({parent_of(rank_), std::move(socket)});
  }
  std::set<int> children;
  for (int i = 1; i <= tree_fan_out && rank_ * tree_fan_out + i < size_; ++i) {
    children.insert(rank_ * tree_fan_out + i);
  }
  while (!children.empty()) {
    auto child = door.admit(deadline);
    if (!child) fail("PE {} went away during init; see its own output", *children.begin());
    if (children.erase(child->hello.rank) != 0) {
      neighbours_.push_front({child->hello.rank, std::move(child->socket)});
    }
  }
  wake_ = Fd(checked(eventfd(0, EFD_CLOEXEC), "open an eventfd"));
  listener_ = helper_thread([this](const std::stop_token& stop) { listen(stop); });
}

Tree::~Tree() { say_goodbye(); }

void Tree::say_goodbye() {
  stop_listening();
  for (const Neighbour& neighbour : neighbours_) send(neighbour, Kind::goodbye, {});
}

void Tree::announce(const Ending& ending, int except) {
  const std::string payload = std::string(bytes_of(ending.status)) + ending.cause;
  for (const Neighbour& neighbour : neighbours_) {
    if (neighbour.rank != except) send(neighbour, Kind::ending, payload);
  }
}

std::vector<std::string> Tree::allgather(std::string_view mine) {
  std::string all(bytes_of(Entry{rank_, static_cast<uint32_t>(mine.size())}));
  all += mine;
  const size_t children = neighbours_.size() - (rank_ == 0 ? 0 : 1);
  for (size_t i = 0; i < children; ++i) all += receive(neighbours_[i]);
  if (rank_ != 0) {
    send(neighbours_.back(), Kind::gather, all);
    all = receive(neighbours_.back());
  }
  for (size_t i = 0; i < children; ++i) send(neighbours_[i], Kind::gather, all);

  std::vector<std::string> by_rank(size_);
  for (std::string_view rest = all; !rest.empty();) {
    const auto [rank, length] = from_bytes<Entry>(rest);
    by_rank.at(rank) = rest.substr(sizeof(Entry), length);
    rest = rest.substr(sizeof(Entry) + length);
  }
  return by_rank;
}

void Tree::send(const Neighbour& to, Kind kind, std::string_view payload) {
  const std::scoped_lock lock(sending_);
  // If the neighbour has gone, the listener finds out.
  std::ignore = send_text(to.socket, static_cast<char>(kind) + std::string(payload));
}

std::string Tree::receive(Neighbour& from) {
  std::unique_lock lock(inboxes_);
  arrived_.wait(lock, [&] { return !from.inbox.empty(); });
  std::string message = std::move(from.inbox.front());
  from.inbox.pop_front();
  return message;
}

void Tree::listen(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { eventfd_write(wake_.get(), 1); });
  while (!stop.stop_requested()) {
    std::vector<pollfd> watched;
    for (const Neighbour& neighbour : neighbours_) {
      watched.push_back({neighbour.left ? -1 : neighbour.socket.get(), POLLIN, 0});
    }
    watched.push_back({wake_.get(), POLLIN, 0});
    if (poll(watched.data(), watched.size(), -1) <= 0) continue;
    for (size_t i = 0; i < neighbours_.size(); ++i) {
      if (watched[i].revents == 0) continue;
      if (const auto ending = hear(neighbours_[i])) {
        announce(*ending, neighbours_[i].rank);
        on_ending_(*ending);
        return;
      }
    }
  }
}

std::optional<Ending> Tree::hear(Neighbour& from) {
  const auto message = receive_text(from.socket);
  if (!message || message->empty()) {
    return Ending{peer_failed_status, fmt::format("PE {} died", from.rank)};
  }
  const std::string payload = message->substr(1);
  const auto kind = static_cast<Kind>(message->front());
  if (kind == Kind::ending) return Ending{from_bytes<int>(payload), payload.substr(sizeof(int))};
  if (kind == Kind::goodbye) {
    from.left = true;
  } else {
    const std::scoped_lock lock(inboxes_);
    from.inbox.push_back(payload);
    arrived_.notify_all();
  }
  return {};
}

}  // namespace isomem::bootstrap
