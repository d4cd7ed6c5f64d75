// All that Isomem asks of a launcher: a rank, a size, and one broadcast.
#pragma once

#include "bootstrap/rendezvous.h"

namespace isomem::bootstrap {

class Channel {
 public:
  virtual ~Channel() = default;

  /// Everyone returns what rank 0 passed.
  virtual UniqueId broadcast(const UniqueId& id, std::chrono::milliseconds patience) = 0;

  /// Tells apart two sets of processes of the same size, and is 0 for all that were launched.
  virtual size_t group() const { return 0; }

  /// Whether it is a connection to the launcher, which its destructor closes.
  virtual bool is_session() const { return false; }

  int rank = 0;
  int size = 1;
};

std::unique_ptr<Channel> open_pmi2(std::chrono::milliseconds patience);
std::unique_ptr<Channel> open_pmix();
/// These use the library that the program has loaded. For null, the communicator is the world.
std::unique_ptr<Channel> open_mpi(const void* communicator, std::chrono::milliseconds patience);
std::unique_ptr<Channel> open_shmem();

bool mpi_has_started();
/// 0 unless MPI is running.
int mpi_world_size();

/// A process that fails should neither wait for the others nor tell its launcher that all is well.
void at_clean_exit(void (*finalize)());

/// For a call into another library, which has no deadline. Ends the process, saying that `who` did
/// not call init, unless it is destroyed in time.
[[nodiscard]] std::jthread give_up_after(std::chrono::milliseconds patience, std::string_view who);

}  // namespace isomem::bootstrap
