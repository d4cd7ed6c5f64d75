#include "bootstrap/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <climits>

namespace isomem::bootstrap {
namespace {

constexpr uint32_t longest_text = 64 << 20;

template <class Raw>
Address make_address(const Raw& raw) {
  Address address{.length = sizeof(Raw)};
  std::memcpy(address.bytes.data(), &raw, sizeof(Raw));
  return address;
}

Fd open_socket(const Address& address, int flags) {
  Fd socket(checked(::socket(address.raw()->sa_family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0),
                    "open a socket"));
  if (address.raw()->sa_family != AF_UNIX) {
    const int on = 1;  // Accepted sockets inherit it.
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  }
  return socket;
}

template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

/// One byte, and room for one descriptor beside it.
struct Envelope {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

}  // namespace

Address Address::loopback() {
  return make_address(sockaddr_in{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}});
}

// With only the family given, Linux picks an abstract name, which leaves no file behind.
Address Address::on_this_node() { return make_address(sa_family_t{AF_UNIX}); }

Fd listen_at(Address& address) {
  Fd socket = open_socket(address, SOCK_NONBLOCK);
  checked(bind(socket.get(), address.raw(), address.length), "bind a socket");
  checked(listen(socket.get(), SOMAXCONN), "listen on a socket");
  address.length = address.bytes.size();
  checked(getsockname(socket.get(), const_cast<sockaddr*>(address.raw()), &address.length),
          "name a socket");
  return socket;
}

Fd accept_from(const Fd& listener) {
  const int fd = accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC);
  if (fd < 0 && (errno == EMFILE || errno == ENFILE)) fail_system("accept a connection");
  return Fd(fd);
}

Fd connect_to(const Address& address, Deadline deadline) {
  if (address.length > address.bytes.size()) return {};
  while (Clock::now() < deadline) {
    Fd socket = open_socket(address, 0);
    // The send timeout bounds a connect to a listener whose queue is full.
    timeval timeout{1, 0};
    setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    if (connect(socket.get(), address.raw(), address.length) == 0) {
      timeout = {};
      setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
      return socket;
    }
    if (errno != EINTR && errno != EAGAIN && errno != EINPROGRESS) break;
  }
  return {};
}

int milliseconds_until(Deadline deadline) {
  if (deadline == never) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT_MAX));
}

bool send_bytes(const Fd& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto sent =
        uninterrupted([&] { return send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); });
    if (sent < 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

bool receive_bytes(const Fd& socket, std::span<char> bytes, Deadline deadline) {
  while (!bytes.empty()) {
    pollfd readable{socket.get(), POLLIN, 0};
    if (uninterrupted([&] { return poll(&readable, 1, milliseconds_until(deadline)); }) <= 0) {
      return false;
    }
    const auto got =
        uninterrupted([&] { return recv(socket.get(), bytes.data(), bytes.size(), 0); });
    if (got <= 0) return false;
    bytes = bytes.subspan(got);
  }
  return true;
}

bool send_text(const Fd& socket, std::string_view text) {
  const auto length = static_cast<uint32_t>(text.size());
  return send_bytes(socket, std::string(bytes_of(length)).append(text));
}

std::optional<std::string> receive_text(const Fd& socket, Deadline deadline) {
  uint32_t length = 0;
  if (!receive_bytes(socket, writable_bytes_of(length), deadline) || length > longest_text)
    return {};
  std::string text(length, '\0');
  if (!receive_bytes(socket, text, deadline)) return {};
  return text;
}

bool send_descriptor(const Fd& socket, const Fd& descriptor) {
  Envelope envelope;
  cmsghdr* const header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  const int fd = descriptor.get();
  std::memcpy(CMSG_DATA(header), &fd, sizeof(fd));
  if (uninterrupted([&] { return sendmsg(socket.get(), &envelope.message, MSG_NOSIGNAL); }) == 1) {
    return true;
  }
  // Without a descriptor, the byte still tells the receiver why there is none.
  const auto error = static_cast<char>(errno);
  return send_bytes(socket, {&error, 1});
}

std::optional<Fd> receive_descriptor(const Fd& socket) {
  Envelope envelope;
  if (uninterrupted([&] { return recvmsg(socket.get(), &envelope.message, MSG_CMSG_CLOEXEC); }) !=
      1) {
    return {};
  }
  const cmsghdr* const header = CMSG_FIRSTHDR(&envelope.message);
  if (header == nullptr)
    fail_system("receive a descriptor", envelope.byte != 0 ? envelope.byte : EMFILE);
  int fd = -1;
  std::memcpy(&fd, CMSG_DATA(header), sizeof(fd));
  return Fd(fd);
}

}  // namespace isomem::bootstrap
