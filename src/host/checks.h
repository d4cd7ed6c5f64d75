// Checks of the arguments of host calls. Each throws an error that names the argument.
#pragma once

#include "host/device.h"

namespace isomem::host {

size_t checked_bytes(size_t count, size_t width);
void check_pe(const Device& device, int pe);
void check_aligned(const char* name, const void* address, size_t width);
/// No address is wrong for no bytes.
void check_symmetric(const Device& device, const char* name, const void* address, size_t bytes);
void check_local(const char* name, const void* address, size_t bytes);
/// For arguments that only a kernel reads.
void check_reachable(const Device& device, const char* name, const void* address);
/// Symmetric, and aligned for single accesses.
void check_words(const Device& device, const char* name, const void* address, size_t count,
                 size_t width);
void check_compare(core::Compare compare);
void check_signal_op(int op);

}  // namespace isomem::host
