#include "bootstrap/links.h"

#include <exception>

namespace isomem::bootstrap {

/// The tree knows who died first, and is about to end this process for it. Blaming the neighbour at
/// hand could name a PE that was only ending too.
void Links::lost(int pe) {
  tree_.take(Topic::ending, pe, Clock::now() + std::chrono::seconds(2));  // It only waits.
  fail("PE {} went away; see its own output", pe);
}

template <class T>
T Links::or_lost(std::optional<T> received, int pe) {
  if (!received) lost(pe);
  return std::move(*received);
}

void Links::abandon() {
  for (const auto& [pe, socket] : sockets_) shutdown(socket.get(), SHUT_RDWR);
}

Links::Links(Tree& tree, Members node, const Secret& secret, std::chrono::milliseconds patience)
    : tree_(tree), rank_(tree.rank()) {
  if (node.size() == 1) return;
  allow_descriptors(node.size());
  Door door(Address::on_this_node(), secret);
  const Gathered doors = allgather(tree, node, bytes_of(door.address()));
  const Deadline deadline = Clock::now() + patience;

  for (size_t i = 0; i < node.size(); ++i) {
    const int pe = node[i];
    if (pe < rank_) {
      sockets_[pe] = enter(from_bytes<Address>(doors[i]), secret, {.rank = rank_}, deadline);
      if (!sockets_[pe]) lost(pe);
    }
    while (pe > rank_ && !sockets_[pe]) {
      Guest guest = or_lost(door.admit(deadline), pe);
      sockets_[guest.hello.rank] = std::move(guest.socket);
    }
  }
}

void Links::swap_descriptors(Members members, const Fd& mine,
                             const std::function<void(int, Fd)>& take) {
  const size_t count = members.size();
  const size_t me = index_in(members, rank_);
  std::exception_ptr failure;
  // One peer at a time, because Linux limits how many descriptors a user has in flight.
  for (size_t distance = 1; distance < count; ++distance) {
    const int to = members[(me + distance) % count];
    const int from = members[(me + count - distance) % count];
    if (!send_descriptor(sockets_[to], mine)) lost(to);
    try {
      take(from, or_lost(receive_descriptor(sockets_[from]), from));
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

Fd Links::broadcast(Members members, int root, Fd descriptor) {
  if (rank_ != root) return or_lost(receive_descriptor(sockets_[root]), root);
  for (const int pe : members) {
    if (pe != root && !send_descriptor(sockets_[pe], descriptor)) lost(pe);
  }
  return descriptor;
}

}  // namespace isomem::bootstrap
