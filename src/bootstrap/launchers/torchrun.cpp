#include "bootstrap/launchers/torchrun.h"

#include <random>

#include "bootstrap/launchers/environment.h"

namespace isomem::bootstrap {
namespace {

/// Below the ports that Linux hands out, and away from PyTorch's own 29400 and 29500.
uint16_t port_beside(int master_port) {
  constexpr int first = 10000;
  constexpr int count = 19000;
  return first + (master_port - first + count + count / 2) % count;
}

}  // namespace

bool has_torchrun_variables() {
  return std::ranges::all_of(
      std::array{"RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"}, is_set);
}

Invitation invitation_from_torchrun(const InterfaceWish& wish, uint16_t port) {
  Invitation invitation{{}, number_in("RANK", -1), number_in("WORLD_SIZE", 0), true};
  if (invitation.size <= 1) return invitation;

  const int master_port = number_in("MASTER_PORT", 0);
  const std::string job =
      fmt::format("{} {} {}", text_in(torchrun_variable), master_port, invitation.size);
  std::seed_seq seed(job.begin(), job.end());
  std::mt19937 random(seed);
  UniqueId& id = invitation.id;
  for (Token* token : {&id.rendezvous_secret.knock, &id.rendezvous_secret.answer, &id.job,
                       &id.job_secret.knock, &id.job_secret.answer}) {
    std::ranges::generate(*token, [&] { return static_cast<char>(random()); });
  }

  Address listening;
  if (number_in("LOCAL_WORLD_SIZE", 0) == invitation.size) {
    // The run's ID may be no secret, but a Unix socket admits only this user.
    listening = id.rendezvous =
        Address::on_this_node(fmt::format("isomem-{:x}-{:x}", geteuid(), random()));
  } else {
    if (port == 0) port = port_beside(master_port);
    const std::string host = text_in("MASTER_ADDR");
    Address master = Address::of_host(host, wish.family);
    // Many a node takes its own name for a loopback address, at which the others could not call
    // back.
    const bool means_loopback = host == "localhost" || host == master.to_string();
    if (master.is_local() && !means_loopback)
      master = choose_interface({wish.names, master.family()}).address;
    id.rendezvous = master.with_port(port);
    listening =
        master.is_local() ? id.rendezvous : Address::everywhere(master.family()).with_port(port);
  }
  try {
    if (invitation.rank == 0) own_rendezvous(listening, id.rendezvous_secret);
  } catch (const Error& error) {
    fail("{}; give torchrun another port, or name a free one in ISOMEM_PORT", error.what());
  }
  return invitation;
}

}  // namespace isomem::bootstrap
