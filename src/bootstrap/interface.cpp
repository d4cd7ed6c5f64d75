#include "bootstrap/interface.h"

#include <fmt/ranges.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <map>

namespace isomem::bootstrap {
namespace {

/// Asks the kernel, because /sys may show another network namespace.
bool is_bridge(const std::string& name) {
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = reinterpret_cast<char*>(&driver);
  const Fd any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return ioctl(any.get(), SIOCETHTOOL, &request) == 0 &&
         std::string_view(driver.driver) == "bridge";
}

/// Lower is better.
std::pair<int, bool> rank_of(const Interface& interface) {
  // These lead to a node's own containers, virtual machines or management controller.
  const NameFilter inward(
      {"docker", "virbr", "br-", "podman", "lxc", "lxd", "cni", "flannel", "cali", "kube"});
  const bool is_inward =
      inward.admits(interface.name) || interface.address.to_string().starts_with("169.254.");
  return {interface.address.is_local() ? 3
          : is_inward                  ? 2
          : is_bridge(interface.name)  ? 1
                                       : 0,
          interface.address.family() == AF_INET6};
}

}  // namespace

std::vector<Interface> usable_interfaces() {
  ifaddrs* first = nullptr;
  checked(getifaddrs(&first), "list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::multimap<std::pair<int, bool>, Interface> ranked;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    constexpr unsigned working = IFF_UP | IFF_RUNNING;
    if (each->ifa_addr == nullptr || (each->ifa_flags & working) != working) continue;
    if (each->ifa_addr->sa_family != AF_INET && each->ifa_addr->sa_family != AF_INET6) continue;
    const Interface interface{each->ifa_name, Address::of(*each->ifa_addr)};
    // A link-local IPv6 address comes with an interface's number, which is no use to another node.
    if (!interface.address.to_string().starts_with("fe80:"))
      ranked.emplace(rank_of(interface), interface);
  }
  std::vector<Interface> usable;
  for (const auto& [rank, interface] : ranked) usable.push_back(interface);
  return usable;
}

std::string interface_at(const Address& address) {
  for (const auto& [name, own] : usable_interfaces()) {
    if (address.is_local() ? own.is_local() : own.to_string() == address.with_port(0).to_string())
      return name;
  }
  return choose_interface({}).name;
}

Interface choose_interface(const InterfaceWish& wish) {
  std::vector<std::string> others;
  for (const auto& [name, address] : usable_interfaces()) {
    if (wish.names.admits(name) && (wish.family == AF_UNSPEC || wish.family == address.family()))
      return {name, address};
    others.push_back(fmt::format("{} ({})", name, address.to_string()));
  }
  fail(
      "no interface{} is up with an {} address; set NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME and _FAMILY "
      "to suit one of these: {}",
      wish.names.empty()
          ? ""
          : fmt::format(" that matches \"{}\"", fmt::join(wish.names.entries(), ",")),
      wish.family == AF_INET    ? "IPv4"
      : wish.family == AF_INET6 ? "IPv6"
                                : "IP",
      others.empty() ? "none, not even lo" : fmt::format("{}", fmt::join(others, ", ")));
}

}  // namespace isomem::bootstrap
