// PMIx, which Slurm and Open MPI offer, through its plugin.
#include "bootstrap/launchers/channel.h"
#include "bootstrap/launchers/pmix_plugin.h"
#include "common/library.h"

namespace isomem::bootstrap {
namespace {

const IsomemPmix& load_plugin() try {
  return *Library::plugin("pmix").get<const IsomemPmix>("isomem_pmix_1");
} catch (const Error& error) {
  fail(
      "the launcher offers PMIx, but its plugin does not load ({}); install PMIx and rebuild "
      "Isomem, or use srun --mpi=pmi2, or under mpirun set NVSHMEM_BOOTSTRAP=MPI",
      error.what());
}

void require(const char* cause) {
  if (cause == nullptr) return;
  fail(
      "PMIx failed with {}; put the launcher's own libpmix.so.2 on LD_LIBRARY_PATH, or use srun "
      "--mpi=pmi2, or under mpirun set NVSHMEM_BOOTSTRAP=MPI",
      cause);
}

class Pmix final : public Channel {
 public:
  Pmix() { require(plugin_.open(&rank, &size)); }
  ~Pmix() override { plugin_.close(); }

  UniqueId broadcast(const UniqueId& id, std::chrono::milliseconds patience) override {
    const auto guard = give_up_after(patience, "PE 0");
    std::string text = id.to_hex();
    require(plugin_.broadcast(text.data(), text.size() + 1));
    return UniqueId::from_hex(text);
  }

  bool is_session() const override { return true; }

 private:
  const IsomemPmix& plugin_ = load_plugin();
};

}  // namespace

std::unique_ptr<Channel> open_pmix() { return std::make_unique<Pmix>(); }

}  // namespace isomem::bootstrap
