// The exports that start and end a job, and that the headers call.
#include "common/log.h"
#include "host/process.h"
#include "host/threads.h"
#include "host/units.h"
#include "isomem/recovery.h"

using namespace isomem;
using namespace isomem::host;
using bootstrap::Launcher;
using bootstrap::Origin;

namespace {

static_assert(sizeof(bootstrap::UniqueId) <= sizeof(nvshmemx_uniqueid_t::internal));

/// Programs pass uninitialised attributes, so only the fields that the flags call for are read.
Origin origin_in(unsigned flags, const nvshmemx_init_attr_t* attr) {
  if ((flags & NVSHMEMX_INIT_WITH_MPI_COMM) != 0)
    return {Launcher::mpi, {}, attr == nullptr ? nullptr : attr->mpi_comm};
  if ((flags & NVSHMEMX_INIT_WITH_SHMEM) != 0) return {Launcher::shmem};
  if ((flags & NVSHMEMX_INIT_WITH_UNIQUEID) == 0) return {};
  if (attr == nullptr || attr->args.uid_args.id == nullptr) {
    fail("the attributes have no unique ID; call nvshmemx_set_attr_uniqueid_args first");
  }
  const nvshmemx_uniqueid_args_t& args = attr->args.uid_args;
  const auto id =
      bootstrap::from_bytes<bootstrap::UniqueId>({args.id->internal, sizeof(args.id->internal)});
  return {Launcher::unique_id, {id, args.myrank, args.nranks}};
}

/// The version tells a GPU that was named from one that was left uninitialised.
int gpu_in(const nvshmemx_init_attr_t* attr) {
  const bool is_named =
      attr != nullptr && attr->args.version == ISOMEM_STRUCT_VERSION(2, nvshmemx_init_args_t);
  return is_named ? attr->args.cuda_device_id : -1;
}

}  // namespace

void nvshmem_init() try { init({}); } catch (...) {
  fail_call(__func__);
}

int nvshmem_init_thread(int /*requested*/, int* provided) try {
  init({});
  nvshmem_query_thread(provided);
  return NVSHMEMX_SUCCESS;
} catch (...) {
  fail_call(__func__);
}

int nvshmemx_init_attr(unsigned flags, nvshmemx_init_attr_t* attr) try {
  init(origin_in(flags, attr), gpu_in(attr));
  return NVSHMEMX_SUCCESS;
} catch (...) {
  fail_call(__func__);
}

int nvshmemx_hostlib_init_attr(unsigned flags, nvshmemx_init_attr_t* attr) try {
  init(origin_in(flags, attr), gpu_in(attr));
  return NVSHMEMX_SUCCESS;
} catch (...) {
  return report_call(__func__);
}

void nvshmem_finalize() try { finalize(); } catch (...) {
  fail_call(__func__);
}

void nvshmemx_hostlib_finalize() { nvshmem_finalize(); }

int nvshmemx_init_status() { return init_status(); }

void nvshmem_query_thread(int* provided) {
  if (provided != nullptr) *provided = NVSHMEM_THREAD_MULTIPLE;
}

int nvshmemx_get_uniqueid(nvshmemx_uniqueid_t* id) try {
  if (id == nullptr) fail("id is null; give the address of an nvshmemx_uniqueid_t");
  *id = NVSHMEMX_UNIQUEID_INITIALIZER;
  Settings settings = Settings::defaults();
  settings.read_environment();
  const StartingHelpers helpers;
  const auto& rendezvous =
      bootstrap::own_rendezvous(bootstrap::choose_interface(settings.start.interface).address);
  bootstrap::bytes_of(rendezvous.new_id()).copy(id->internal, sizeof(id->internal));
  return NVSHMEMX_SUCCESS;
} catch (...) {
  return report_call(__func__);
}

int nvshmemx_set_attr_uniqueid_args(int rank, int nranks, const nvshmemx_uniqueid_t* id,
                                    nvshmemx_init_attr_t* attr) try {
  if (id == nullptr || attr == nullptr) fail("id or attr is null; give the addresses of both");
  attr->args.uid_args = NVSHMEMX_UNIQUEID_ARGS_INITIALIZER;
  attr->args.uid_args.id = const_cast<nvshmemx_uniqueid_t*>(id);
  attr->args.uid_args.myrank = rank;
  attr->args.uid_args.nranks = nranks;
  return NVSHMEMX_SUCCESS;
} catch (...) {
  return report_call(__func__);
}

int nvshmemx_set_attr_mpi_comm_args(void* communicator, nvshmemx_init_attr_t* attr) {
  if (attr == nullptr) {
    say("{}: attr is null; give the address of an nvshmemx_init_attr_t", __func__);
    return -1;
  }
  attr->mpi_comm = communicator;
  return NVSHMEMX_SUCCESS;
}

int isomem_uses_gpu() try {
  return runtime().settings().backend == BackendKind::cuda ? 1 : 0;
} catch (...) {
  fail_call(__func__);
}

int isomem_outlive_peers() try {
  const Pending pending(__func__);
  runtime().outlive_peers();
  return NVSHMEMX_SUCCESS;
} catch (...) {
  return report_call(__func__);
}

int isomem_has_lost_pe() try {
  return has_heap() && core::has_lost_pe(runtime().device().host_state) ? 1 : 0;
} catch (...) {
  fail_call(__func__);
}

void isomem_shrink(int* new_numbers) try { shrink(new_numbers); } catch (...) {
  fail_call(__func__);
}

void isomem_free_old_heaps() try { free_old_heaps(); } catch (...) {
  fail_call(__func__);
}

void isomem_register_unit(void* (*locate)(), int layout_version) try {
  units().add(locate, layout_version);
} catch (...) {
  fail_call("loading a library");
}

void isomem_unregister_unit(void* (*locate)()) { units().remove(locate); }

int isomem_prepare_launch(const char* call) try {
  // MPS clients' shares can overlap by a pair of SMs. Grids that fill them would not run together.
  return runtime().set_up_device().status == NVSHMEM_STATUS_FULL_MPG ? 2 : 0;
} catch (...) {
  fail_call(call);
}

int isomem_refuse_launch(const char* call, const char* cause, int resident) {
  say("{}: {}; give a grid of zeros, or one of 1 to {} blocks, which is what can be resident", call,
      cause, resident);
  return NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED;
}
