#include "bootstrap/launchers/admission.h"

#include "bootstrap/launchers/environment.h"
#include "bootstrap/launchers/pmi2.h"
#include "bootstrap/launchers/torchrun.h"
#include "common/log.h"

namespace isomem::bootstrap {
namespace {

/// Open until the process ends, since MPI cannot start once a PMI session has been closed.
std::atomic<Channel*> session = nullptr;

/// Several jobs of one PE would each run, and give wrong answers.
void require_alone() {
  if (const int tasks = number_in("SLURM_STEP_NUM_TASKS", 1); tasks > 1 && !is_set("PMI_FD")) {
    fail(
        "Slurm started {} tasks with no PMI through which they could meet; use srun --mpi=pmi2 or "
        "--mpi=pmix",
        tasks);
  }
  if (is_set("PMI_PORT"))
    fail("the launcher offers PMI only at a port; start it without -pmi-port");
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const int size = number_in(variable, 1); size > 1) {
      fail(
          "{} is {}, but this process has no connection to that launcher; let the launcher start "
          "it with its descriptors and variables, or init from a unique ID",
          variable, size);
    }
  }
}

Launcher detect_pmi(Launcher wanted) {
  const bool has_pmi2 = Pmi2::is_offered();
  const bool has_pmix = is_set("PMIX_NAMESPACE");
  if (wanted == Launcher::pmix ? has_pmi2 && !has_pmix
                               : wanted == Launcher::pmi2 && has_pmix && !has_pmi2) {
    fail(
        "the settings ask for {}, which the launcher does not offer; unset NVSHMEM_BOOTSTRAP_PMI "
        "and NVSHMEM_BOOTSTRAP_PLUGIN",
        name_of(wanted));
  }
  // Hydra sets the last, and may itself have been started through PMIx.
  const bool prefers_pmi2 = wanted == Launcher::unknown
                                ? NVSHMEM_DEFAULT_PMI2 || is_set("MPI_LOCALNRANKS")
                                : wanted == Launcher::pmi2;
  if (has_pmi2 && (prefers_pmi2 || !has_pmix)) return Launcher::pmi2;
  return has_pmix ? Launcher::pmix : Launcher::none;
}

std::unique_ptr<Channel> open_channel(Launcher launcher, const Origin& origin,
                                      const Options& options) {
  if (launcher == Launcher::pmix) return open_pmix();
  if (launcher == Launcher::shmem) return open_shmem();
  if (launcher == Launcher::pmi2) return open_pmi2(options.patience);
  return open_mpi(origin.communicator, options.patience);
}

/// The default interface stands in for a wrong one, so that the others can be told.
Address choose_address(const InterfaceWish& wish, Admission& admission) try {
  return choose_interface(wish).address;
} catch (const Error&) {
  admission.failure = std::current_exception();
  return choose_interface({}).address;
}

void invite_through(std::unique_ptr<Channel> channel, const Options& options,
                    Admission& admission) {
  auto& [id, rank, size, _] = admission.invitation;
  speaking_pe = rank = channel->rank;
  size = channel->size;
  admission.group = channel->group();
  if (size > 1) {
    if (rank == 0) id = own_rendezvous(choose_address(options.interface, admission)).new_id();
    id = channel->broadcast(id, options.patience);
  }
  if (!channel->is_session()) return;
  session = channel.release();
  at_clean_exit(leave_launcher);
}

Admission admit_from(Launcher launcher, const Origin& origin, const Options& options) {
  Admission admission;
  if (launcher == Launcher::unique_id) {
    admission.invitation = origin.invitation;
  } else if (launcher == Launcher::isomem_run) {
    admission.invitation = {UniqueId::from_hex(text_in(id_variable)), number_in(rank_variable, -1),
                            number_in(size_variable, 0)};
  } else if (launcher == Launcher::torchrun) {
    admission = admit_by_torchrun(options);
  } else if (launcher != Launcher::none) {
    invite_through(open_channel(launcher, origin, options), options, admission);
    if (launcher == Launcher::mpi && mpi_world_size() == 1 && detect_pmi({}) == Launcher::none)
      require_alone();
  }

  const auto& [id, rank, size, _] = admission.invitation;
  if (rank < 0 || rank >= size || size > most_pes) {
    fail("there is no PE {} in a job of {}; ranks count from 0, and a job has 1 to {} PEs", rank,
         size, most_pes);
  }
  const bool is_named = !options.interface.names.empty() && !id.rendezvous.is_local();
  if (size > 1)
    admission.door =
        is_named ? choose_address(options.interface, admission) : id.rendezvous.way_back();
  return admission;
}

}  // namespace

const char* name_of(Launcher launcher) {
  constexpr std::array names{"unknown", "none", "isomem-run", "torchrun",   "PMIx",
                             "PMI-2",   "MPI",  "OpenSHMEM",  "a unique ID"};
  return names.at(static_cast<size_t>(launcher));
}

Launcher detect_launcher(const Options& options) {
  // isomem-run clears the first of these, so whichever is the inner one wins.
  if (is_set(torchrun_variable)) return Launcher::torchrun;
  if (is_set(id_variable)) return Launcher::isomem_run;
  const Launcher chosen = options.plugin != Launcher::unknown ? options.plugin : options.bootstrap;
  if (chosen == Launcher::mpi || chosen == Launcher::shmem) return chosen;
  const Launcher wanted = chosen != Launcher::unknown ? chosen : options.pmi;
  const Launcher found = detect_pmi(wanted);
  if (has_torchrun_variables()) {
    // If PMI has started as many processes, the variables are a script's and may be the same in
    // all.
    const int tasks = number_in("OMPI_COMM_WORLD_SIZE",
                                number_in("PMI_SIZE", number_in("SLURM_STEP_NUM_TASKS", 0)));
    if (found == Launcher::none ||
        (wanted == Launcher::unknown && tasks != number_in("WORLD_SIZE", 0)))
      return Launcher::torchrun;
  }
  // A running MPI has the same ranks. It owns the connection, or knows a launcher that we do not.
  if (const int ranks = mpi_world_size(); ranks > 1 || (ranks == 1 && found == Launcher::pmi2))
    return Launcher::mpi;
  if (found == Launcher::none) require_alone();
  return found;
}

Admission admit(const Origin& origin, const Options& options) {
  if (origin.launcher != Launcher::unknown) return admit_from(origin.launcher, origin, options);
  // PMI can be asked only once. Its ID serves for every later init.
  static auto& known = *new std::optional<Admission>;
  if (known) return *known;
  const Launcher launcher = detect_launcher(options);
  Admission admission = admit_from(launcher, origin, options);
  if (session != nullptr) known = {admission.invitation, admission.group, admission.door};
  return admission;
}

void leave_launcher() { delete session.exchange(nullptr); }

bool Admission::answers(const Origin& origin) const {
  const auto has_place = [&](int rank, int size) {
    return rank == invitation.rank && size == invitation.size;
  };
  if (origin.launcher == Launcher::unknown) return true;
  if (origin.launcher == Launcher::unique_id)
    return origin.invitation.id == invitation.id &&
           has_place(origin.invitation.rank, origin.invitation.size);
  const auto asked = open_channel(origin.launcher, origin, {.patience = std::chrono::minutes(5)});
  return has_place(asked->rank, asked->size) && group == asked->group();
}

}  // namespace isomem::bootstrap
