// The network interface through which a job's nodes find each other.
#pragma once

#include "bootstrap/socket.h"
#include "common/names.h"

namespace isomem::bootstrap {

struct InterfaceWish {
  NameFilter names{};
  int family = AF_UNSPEC;
};

struct Interface {
  std::string name;
  Address address;
};

/// Every address of an interface that is up and running, the likeliest to reach other nodes first.
std::vector<Interface> usable_interfaces();

/// The name of the one with this address.
std::string interface_at(const Address& address);

/// The first that the wish admits. If there is none, the error lists the usable ones.
Interface choose_interface(const InterfaceWish& wish);

}  // namespace isomem::bootstrap
