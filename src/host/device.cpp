#include "host/device.h"

#include <algorithm>

#include "common/log.h"
#include "host/units.h"

namespace isomem::host {
namespace {

using bootstrap::Control;

/// Checks the links to the other PEs' GPUs, and returns this PE's init status.
nvshmemx_init_status_t meet_other_gpus(Control& control, const Backend& backend,
                                       std::vector<bool>& shares_gpu) {
  shares_gpu.resize(control.everyone().size());
  shares_gpu[control.rank()] = true;
  const auto mine = backend.device();
  if (!mine) return NVSHMEM_STATUS_IS_INITIALIZED;
  std::vector<DeviceId> gpus;
  for (const auto& record : control.gather(control.everyone(), "init", {(*mine)[0], (*mine)[1]})) {
    gpus.push_back({record.values[0], record.values[1]});
    shares_gpu[gpus.size() - 1] = gpus.back() == *mine;
  }
  control.all_or_none(control.everyone(), [&] {
    for (const DeviceId& gpu : gpus) backend.require_link_to(gpu);
  });

  const auto sharers = std::ranges::count(gpus, *mine);
  if (sharers == 1) return NVSHMEM_STATUS_IS_INITIALIZED;
  if (backend.has_mps()) return NVSHMEM_STATUS_FULL_MPG;
  if (std::ranges::find(gpus, *mine) - gpus.begin() == control.rank()) {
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
    const size_t physical =
        backend->memory().physical_bytes() / (backend->device() ? 1 : everyone.size());
    limit = round_up(std::min(settings.heap_limit, physical), Memory::granule);
  });
  status = meet_other_gpus(control, *backend, shares_gpu);

  // A switch adds across GPUs. The CPU backend emulates one only for those who ask for it.
  const bool multicast_helps = backend->device()
                                   ? status == NVSHMEM_STATUS_IS_INITIALIZED && everyone.size() > 1
                                   : settings.forced.algorithm >= core::Algorithm::multicast;
  bool multicast =
      multicast_helps && !settings.disable_multicast && backend->memory().has_multicast();

  // PEs may differ, but must lay out their memory and run their collectives alike.
  size_t capacity = 0;
  size_t step = 0;
  for (const auto& [values, call] :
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
