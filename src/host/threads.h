// Whose the threads of this process are, and where they are.
#pragma once

#include <sys/types.h>

#include <string_view>
#include <vector>

namespace isomem::host {

/// All but the driver's.
std::vector<pid_t> threads_beside_cuda();

/// Those of them that may run the program's code.
std::vector<pid_t> program_threads();

/// Whether a thread is running, within a call of the library whose file name contains `library`. It
/// is asked by SIGURG, unless it sleeps or the program has a use for that. One caller at a time.
bool is_running_in(pid_t thread, std::string_view library);

/// Threads that start while one of these lives are Isomem's or its libraries', unless the program
/// has a second thread that could have started them.
class StartingHelpers {
 public:
  StartingHelpers() = default;
  StartingHelpers(const StartingHelpers&) = delete;
  StartingHelpers& operator=(const StartingHelpers&) = delete;
  ~StartingHelpers();

 private:
  bool is_alone_ = program_threads().size() == 1;
};

}  // namespace isomem::host
