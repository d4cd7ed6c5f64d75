// isomem-run: starts a job on this node.
#include <CLI/CLI.hpp>

#include "bootstrap/launcher.h"
#include "tools/job.h"
#include "tools/mps.h"

int main(int argc, char** argv) try {
  using namespace isomem;
  int pes = 0;
  bool cpu = false;
  CLI::App app(
      "Starts PROGRAM as the PEs of one job on this node.\n"
      "isomem-run -n N [--cpu] PROGRAM [ARGUMENT...]");
  app.add_option("-n", pes, "The number of PEs")
      ->required()
      ->check(CLI::Range(1, bootstrap::most_pes));
  app.add_flag("--cpu", cpu, "Use the CPU backend, which needs no GPU");
  app.set_version_flag("--version", ISOMEM_VERSION);
  app.prefix_command();
  CLI11_PARSE(app, argc, argv);

  char* const* command = argv + argc - app.remaining().size();
  if (*command != nullptr && std::string_view(*command) == "--") ++command;
  if (*command == nullptr)
    fail("name a program to run: isomem-run -n N [--cpu] PROGRAM [ARGUMENT...]");
  if (**command == '-') fail("there is no option {}; see isomem-run --help", *command);

  std::signal(SIGCHLD, SIG_DFL);  // If it is inherited as ignored, exit statuses are thrown away.
  std::optional<tools::Mps> mps;
  if (cpu) {
    setenv("ISOMEM_BACKEND", "cpu", 1);
  } else {
    mps.emplace(pes);
  }
  bootstrap::Rendezvous rendezvous;
  setenv(bootstrap::id_variable, rendezvous.new_id().to_hex().c_str(), 1);
  tools::Job job(pes, command);
  rendezvous.start();
  return job.wait();
} catch (const std::exception& error) {
  std::fprintf(stderr, "isomem-run: %s\n", error.what());
  return 2;
}
