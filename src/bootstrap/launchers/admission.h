// How a process learns its place in a job: from the program, or from whatever launched it.
#pragma once

#include <exception>

#include "bootstrap/interface.h"
#include "bootstrap/launchers/channel.h"

namespace isomem::bootstrap {

// The variables that isomem-run sets.
inline constexpr const char* id_variable = "ISOMEM_JOB_ID";
inline constexpr const char* rank_variable = "ISOMEM_RANK";
inline constexpr const char* size_variable = "ISOMEM_SIZE";

enum class Launcher { unknown, none, isomem_run, torchrun, pmix, pmi2, mpi, shmem, unique_id };
const char* name_of(Launcher launcher);

/// The settings that bear on starting a job. An unknown launcher leaves the choice to detection.
struct Options {
  std::chrono::milliseconds patience{};
  InterfaceWish interface{};
  Launcher bootstrap{};
  Launcher plugin{};
  Launcher pmi{};
  uint16_t port{};
};

/// What the program's init call asks for.
struct Origin {
  Launcher launcher = Launcher::unknown;
  Invitation invitation{};             ///< With a unique ID.
  const void* communicator = nullptr;  ///< With MPI: the address of an `MPI_Comm`, or null.
};

struct Admission {
  Invitation invitation{};
  size_t group = 0;  ///< As `Channel::group`.
  Address door = Address::loopback();
  /// This PE cannot go on, but can still join the job and tell the others why.
  std::exception_ptr failure{};
  std::shared_ptr<Rendezvous> rendezvous{};  ///< One that serves only until the job has started.

  /// Whether an init call from `origin` means this same job. Not collective.
  bool answers(const Origin& origin) const;
};

/// The innermost one, unless the options choose. Throws if it started several processes but gives
/// them no way to meet.
Launcher detect_launcher(const Options& options);

/// Collective.
Admission admit(const Origin& origin, const Options& options);

/// Tells the launcher that this process ends well. A clean exit does so by itself.
void leave_launcher();

}  // namespace isomem::bootstrap
