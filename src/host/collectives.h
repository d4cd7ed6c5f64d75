// Host and on-stream collectives: checking them, planning them, and gathering them into batches.
#pragma once

#include "host/device.h"

namespace isomem::host {

/// Throws if the arguments are wrong for the team.
void check_collective(const Device& device, const Team& team, const core::Collective& c,
                      size_t width);

/// Queues it, or holds it back if this thread has a batch open.
void queue_collective(const Device& device, const Team& team, const core::Collective& c,
                      device::Type type, Stream stream);

void begin_batch();
void end_batch();
/// Launches what this thread has held back, so that the next call cannot overtake it.
void flush_batch();

}  // namespace isomem::host
