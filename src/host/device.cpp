#include "host/device.h"

#include <algorithm>

#include "common/log.h"
#include "host/units.h"

namespace isomem::host {
namespace {

using bootstrap::Control;

/// All PEs come to the same verdict.
void require_one_island(const Control& control, const Reach& reach) {
  const auto refuse = [](const std::string& why) {
    throw SharedError(NVSHMEMX_ERROR_NOT_SUPPORTED, why);
  };
  if (const auto apart =
          std::ranges::find_if(reach.island_of, [](int first) { return first != 0; });
      apart != reach.island_of.end()) {
    refuse(fmt::format(
        "PE {} on {} cannot map the memory of PE 0 on {} and its peers, and there is no "
        "network transport; choose GPUs that NVLink joins",
        *apart, control.nodes().host_of(*apart), control.nodes().host_of(0)));
  }
  if (!reach.has_atomics)
    refuse("a link between the PEs' GPUs has no atomics; choose GPUs that NVLink joins");
  if (reach.island.size() > core::most_members)
    refuse(fmt::format("at most {} PEs can map each other; start fewer", core::most_members));
}

nvshmemx_init_status_t status_of(const Backend& backend, const Reach& reach, int pe) {
  const auto sharers = std::ranges::count(reach.shares_gpu, true);
  if (sharers == 1) return NVSHMEM_STATUS_IS_INITIALIZED;
  if (backend.has_mps()) return NVSHMEM_STATUS_FULL_MPG;
  if (std::ranges::find(reach.shares_gpu, true) - reach.shares_gpu.begin() == pe) {
    say("{} PEs share a GPU without MPS, so each wait takes milliseconds; give each PE its own GPU "
        "with cudaSetDevice, or start MPS",
        sharers);
  }
  return NVSHMEM_STATUS_LIMITED_MPG;
}

}  // namespace

Device::Device(Control& control, const Settings& settings) {
  const auto everyone = control.everyone();
  control.agree(everyone, "the second stage of init");
  size_t limit = 0;
  control.all_or_none(everyone, [&] {
    backend = settings.backend == BackendKind::cpu ? make_cpu_backend() : make_cuda_backend();
    // On the CPU, all heaps come out of the same memory.
    const size_t physical = backend->memory().physical_bytes() /
                            (backend->device() ? 1 : control.nodes().here().size());
    limit = round_up(std::min(settings.heap_limit, physical), Memory::granule);
  });
  reach = std::make_unique<Reach>(control, *backend, settings);
  require_one_island(control, *reach);
  status = status_of(*backend, *reach, control.rank());

  // A switch adds across GPUs. The CPU backend emulates one only for those who ask for it.
  const bool multicast_helps = backend->device()
                                   ? status == NVSHMEM_STATUS_IS_INITIALIZED && everyone.size() > 1
                                   : settings.forced.algorithm >= core::Algorithm::multicast;
  bool multicast =
      multicast_helps && !settings.disable_multicast && backend->memory().has_multicast();

  // PEs may differ, but must lay out their memory and run their collectives alike.
  size_t capacity = 0;
  size_t step = 0;
  for (const auto& [values, call, presence] :
       control.gather(everyone, "init", {limit, settings.heap_step, backend->sms(), multicast})) {
    capacity = std::max(capacity, values[0]);
    step = std::max(step, values[1]);
    least_sms = std::min<unsigned>(least_sms, values[2]);
    multicast &= values[3] != 0;
  }
  forced_blocks = settings.forced.blocks;
  space = std::make_unique<Space>(control, backend->memory(), capacity);
  // Each piece of the heap takes a multicast group for each team.
  heap = std::make_unique<Heap>(control, *space, step, multicast, limit);
  buffers = std::make_unique<Buffers>(control, *space);
  state = {control.rank(),          static_cast<int>(everyone.size()),
           space->stride(),         space->base(),
           backend->core_mailbox(), {settings.forced.algorithm, settings.in_rank_order}};
  teams = std::make_unique<Teams>(control, *backend, *space, *heap, state, settings.copy_engines,
                                  multicast);
  try {
    control.all_or_none(everyone, [&] { units().attach(*backend, state); });
  } catch (...) {
    units().detach();
    throw;
  }
}

Device::~Device() { units().detach(); }

}  // namespace isomem::host
