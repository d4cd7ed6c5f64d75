// Stream sockets, over TCP or within the node.
#pragma once

#include <sys/socket.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/owned.h"

namespace isomem::bootstrap {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
inline constexpr Deadline never = Deadline::max();

/// A socket address that is small enough for a unique ID.
struct Address {
  socklen_t length = 0;
  alignas(sockaddr) std::array<char, 28> bytes{};

  /// Places to listen at. The system picks the port, and the name if there is none.
  static Address loopback();
  static Address on_this_node(std::string_view name = {});
  static Address everywhere(int family);
  /// Of either IP version.
  static Address of(const sockaddr& raw);
  static Address of_host(const std::string& host, int family);

  const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(bytes.data()); }
  int family() const { return raw()->sa_family; }
  /// Whether no other node can reach it.
  bool is_local() const;
  Address with_port(uint16_t port) const;
  std::string to_string() const;

  /// Where to listen, so that whoever is at this address can call back.
  Address way_back() const;
};

/// Never blocks in `accept`. Replaces `address` with the one that the system picked.
Fd listen_at(Address& address);
// Within the node, both ends must belong to one user.

/// Empty if nobody is waiting.
Fd accept_from(const Fd& listener);
/// Empty if nobody listens there.
Fd connect_to(const Address& address, Deadline deadline);

/// These return false if the other end has gone or the deadline passes.
[[nodiscard]] bool send_bytes(const Fd& socket, std::string_view bytes);
[[nodiscard]] bool receive_bytes(const Fd& socket, std::span<char> bytes,
                                 Deadline deadline = never);

/// Text of any length, between PEs that have already proved who they are.
[[nodiscard]] bool send_text(const Fd& socket, std::string_view text);
std::optional<std::string> receive_text(const Fd& socket, Deadline deadline = never);

[[nodiscard]] bool send_descriptor(const Fd& socket, const Fd& descriptor);
/// Nothing if the other end has gone.
std::optional<Fd> receive_descriptor(const Fd& socket);

/// Makes a TCP connection fail once the other node has been silent that long. One that vanishes
/// closes nothing.
void limit_silence(const Fd& socket, std::chrono::milliseconds limit);

/// Raises the soft limit, if that many sockets would crowd the program out.
void allow_descriptors(size_t more);

/// The timeout argument of `poll`.
int milliseconds_until(Deadline deadline);

template <class T>
std::string_view bytes_of(const T& value) {
  static_assert(std::has_unique_object_representations_v<T>, "padding would leak memory");
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

template <class T>
std::span<char> writable_bytes_of(T& value) {
  return {reinterpret_cast<char*>(&value), sizeof(T)};
}

template <class T>
T from_bytes(std::string_view bytes) {
  if (bytes.size() < sizeof(T)) fail("a peer's message is cut short; run one version of Isomem");
  T value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

}  // namespace isomem::bootstrap
