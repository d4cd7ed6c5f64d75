#include "bootstrap/launchers/torchrun.h"

#include <random>

#include "bootstrap/launchers/environment.h"
#include "common/log.h"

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
  return std::ranges::all_of(std::array{"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"},
                             is_set);
}

Admission admit_by_torchrun(const Options& options) {
  Admission admission{{{}, number_in("RANK", -1), number_in("WORLD_SIZE", 0), true}};
  Invitation& invitation = admission.invitation;
  if (invitation.size <= 1) return admission;

  const InterfaceWish& wish = options.interface;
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
    const uint16_t port = options.port != 0 ? options.port : port_beside(master_port);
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
  if (invitation.rank != 0) return admission;
  if (const std::string run = text_in(torchrun_variable);
      !listening.is_local() && (run.empty() || run == "none")) {
    say("while this job starts, whoever reaches {} can join it, as they can PyTorch's store; give "
        "torchrun a random --rdzv-id",
        id.rendezvous.to_string());
  }
  try {
    admission.rendezvous = std::make_shared<Rendezvous>(listening, id.rendezvous_secret);
    admission.rendezvous->start();
  } catch (const Error& error) {
    fail("{}; give torchrun another port, or name a free one in ISOMEM_PORT", error.what());
  }
  return admission;
}

}  // namespace isomem::bootstrap
