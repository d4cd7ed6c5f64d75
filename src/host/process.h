// The one runtime that the C API speaks to, and how its calls fail.
#pragma once

#include "host/pending.h"
#include "host/runtime.h"

namespace isomem::host {

/// Throws if there is none.
Runtime& runtime();

/// Counts one more user of the job, and starts it for the first. An origin that names no launcher
/// means the job that is running, if there is one. A negative `gpu` means the current one.
void init(const bootstrap::Origin& origin, int gpu = -1);
void finalize();

/// Replaces a job that has lost a PE by one of its survivors.
void shrink(int* new_numbers);
void free_old_heaps();

nvshmemx_init_status_t init_status();
inline bool has_heap() { return init_status() >= NVSHMEM_STATUS_IS_INITIALIZED; }

/// Whether the exit handler has left the job. Static destructors that only tidy up are then let be.
bool is_exiting();

/// What a host collective holds from start to end.
struct CollectiveCall {
  CollectiveCall();

  Pending pending{"a collective call"};
  std::unique_lock<std::recursive_mutex> lock;
  bootstrap::Control& control;
  Device& device;
};

/// These still answer after a launcher's job has been finalized.
int my_pe();
int n_pes();
/// Only the size and the rank, in the world, the node or the same rank's team across nodes.
core::Membership place_in(int team);

/// Whether this thread's caller wants failures as exceptions.
inline thread_local bool throws_errors = false;

// For a catch block: both report the exception as a failure of `call`, or throw it on.

/// Ends the job, for calls that have no way to return an error.
[[noreturn]] void fail_call(const char* call);
/// Returns an `nvshmemx_status`.
int report_call(const char* call);

}  // namespace isomem::host
