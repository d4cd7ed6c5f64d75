#include "host/collectives.h"

#include <algorithm>

#include "device/kernels.h"
#include "host/checks.h"
#include "host/engines.h"
#include "host/process.h"

namespace isomem::host {
namespace {

using core::Algorithm;
using core::Kind;

size_t divide_up(size_t count, size_t each) { return (count + each - 1) / each; }

int choose_blocks(const Device& device, const core::Collective& c, int members,
                  Algorithm algorithm) {
  const bool by_packets = algorithm <= Algorithm::two_shot_packets;
  const bool handles_every_part = by_packets ? !c.can_slice() || algorithm == Algorithm::packets
                                             : c.kind != Kind::reduce && !c.has_root();
  const size_t bytes = c.bytes * (handles_every_part ? members : 1);
  // Enough that no thread needs a second turn. But blocks that share an SM slow each other's fences
  // and polls, so they do so only when each has a lot to do.
  const size_t wanted = divide_up(bytes, device::most_threads * (by_packets ? 4 : 32));
  const size_t a_lot = by_packets ? 4 * core::inbox_packets : 256 << 10;
  const size_t resident = size_t{device.least_sms} * (bytes > device.least_sms * a_lot ? 2 : 1);
  return static_cast<int>(std::min({wanted, resident, size_t{core::channels}}));
}

/// Blocks have work only in a reduce, where they add up their island's sources.
int blocks_across_islands(const Device& device, const core::Collective& c) {
  constexpr size_t most = 4;
  return static_cast<int>(c.kind == Kind::reduce ? std::min({divide_up(c.bytes, 4 << 20), most,
                                                             size_t{device.least_sms}})
                                                 : 1);
}

/// Everything that it depends on is the same on all members.
device::Plan plan(const Device& device, const Team& team, const core::Collective& c,
                  device::Type type) {
  constexpr auto crossovers = core::cost::crossovers(device::most_threads, core::channels);
  Algorithm algorithm = device.state.tuning.algorithm;
  if (algorithm == Algorithm::automatic)
    algorithm = core::cost::choose(c, team.view.size, crossovers);
  const int blocks = team.view.spans_islands() ? blocks_across_islands(device, c)
                     : device.forced_blocks != 0
                         ? device.forced_blocks
                         : choose_blocks(device, c, team.view.size, algorithm);
  // Slices start on whole cache lines.
  const size_t slice = std::min(c.bytes, round_up(core::slice_length(c.bytes, blocks), 128));
  return {
      c,    team.view.running(c.kind), type, algorithm, static_cast<int>(divide_up(c.bytes, slice)),
      slice};
}

void launch_across_islands(const Device& device, device::Plan plan, int members, Stream stream) {
  core::Collective& c = plan.collective;
  if (!device.is_symmetric(c.source, 1) && device.backend->holds_up_proxy(c.source)) {
    const size_t bytes = c.source_for(members - 1) - c.source + c.bytes;
    char* const copy = device.network->room_for_source(plan.team.handle, bytes);
    device.backend->copy(copy, std::exchange(c.source, copy), bytes, stream);
  }
  device.backend->run(device::CollectAcross{plan}, device.state, stream);
}

void launch(const Device& device, const device::Plan& plan, Stream stream) {
  if (!plan.collective.reduces())
    return device.backend->run(device::Collect<void>{plan}, device.state, stream);
  device::with_type(plan.type, [&]<class T>(T) {
    device.backend->run(device::Collect<T>{plan}, device.state, stream);
  });
}

struct OpenBatch {
  int depth = 0;
  Stream stream;
  device::Batch held{};
};
thread_local OpenBatch batch;

/// False if it is not small enough for one block.
bool hold_back(const Device& device, const Team& team, const core::Collective& c, device::Type type,
               Stream stream) {
  // The plan is the one that it would have by itself, so a peer need not batch it alike.
  const device::Plan planned = plan(device, team, c, type);
  if (planned.blocks != 1 || team.view.spans_islands() ||
      planned.algorithm > Algorithm::two_shot_packets || c.bytes > core::most_bytes_by_packets)
    return false;
  if (batch.stream != stream || batch.held.count == device::Batch::capacity) flush_batch();
  batch.stream = stream;
  batch.held.plans[batch.held.count++] = planned;
  return true;
}

}  // namespace

void check_collective(const Device& device, const Team& team, const core::Collective& c,
                      size_t width) {
  const int members = team.whole.size;
  if (c.has_root() && (c.root < 0 || c.root >= members)) {
    fail("the root is {}; give a rank in the team, from 0 to {}", c.root, members - 1);
  }
  Check(device).collective(c, width, members, team.whole.rank);
  if (c.bytes != 0) check_reachable(device, "source", c.source);
}

void queue_collective(const Device& device, const Team& team, const core::Collective& c,
                      device::Type type, const char* call, Stream stream) {
  if (c.bytes == 0) return;
  const bool by_engines = stream && team.copy_engines && !c.reduces() && !team.view.spans_islands();
  if (!by_engines) compare_on_stream(device, team, c, type, call, stream);
  if (stream && !by_engines && batch.depth > 0 && hold_back(device, team, c, type, stream)) return;
  flush_batch();
  if (by_engines) return move_by_engines(device, team, c, stream);
  const device::Plan planned = plan(device, team, c, type);
  team.view.spans_islands() ? launch_across_islands(device, planned, team.whole.size, stream)
                            : launch(device, planned, stream);
}

void begin_batch() { ++batch.depth; }

void end_batch() {
  if (batch.depth == 0) fail("no batch is open in this thread; call isomem_batch_begin first");
  if (--batch.depth == 0) flush_batch();
}

void flush_batch() {
  if (batch.held.count == 0) return;
  const Device& device = runtime().device();
  const device::Command command = batch.held;
  batch.held.count = 0;
  device.backend->run(command, device.state, batch.stream);
}

}  // namespace isomem::host
