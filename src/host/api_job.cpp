// The exports that start and end a job, and that the headers call.
#include "common/log.h"
#include "host/process.h"
#include "host/units.h"
#include "nvshmem.h"

using namespace isomem;
using namespace isomem::host;
using bootstrap::Invitation;

namespace {

static_assert(sizeof(bootstrap::UniqueId) <= sizeof(nvshmemx_uniqueid_t::internal));

/// Programs pass uninitialised attributes, so only the fields that the flags call for are read.
std::optional<Invitation> invitation_in(unsigned flags, const nvshmemx_init_attr_t* attr) {
  if ((flags & (NVSHMEMX_INIT_WITH_MPI_COMM | NVSHMEMX_INIT_WITH_SHMEM)) != 0) {
    throw Error(NVSHMEMX_ERROR_NOT_SUPPORTED,
                "this version cannot start from MPI or OpenSHMEM; broadcast a unique ID instead");
  }
  if ((flags & NVSHMEMX_INIT_WITH_UNIQUEID) == 0) return {};
  if (attr == nullptr || attr->args.uid_args.id == nullptr) {
    fail("the attributes have no unique ID; call nvshmemx_set_attr_uniqueid_args first");
  }
  const nvshmemx_uniqueid_args_t& args = attr->args.uid_args;
  return Invitation{
      bootstrap::from_bytes<bootstrap::UniqueId>({args.id->internal, sizeof(args.id->internal)}),
      args.myrank, args.nranks};
}

/// One thread and one port serve all the IDs that this process ever makes.
bootstrap::Rendezvous& own_rendezvous() {
  static std::mutex mutex;
  static bootstrap::Rendezvous* rendezvous = nullptr;
  static pid_t maker = 0;  // A forked child has the object, but not its thread.
  const std::scoped_lock lock(mutex);
  if (maker != getpid()) {
    rendezvous = new bootstrap::Rendezvous;
    rendezvous->start();
    maker = getpid();
  }
  return *rendezvous;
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
  init(invitation_in(flags, attr));
  return NVSHMEMX_SUCCESS;
} catch (...) {
  fail_call(__func__);
}

int nvshmemx_hostlib_init_attr(unsigned flags, nvshmemx_init_attr_t* attr) try {
  init(invitation_in(flags, attr));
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
  bootstrap::bytes_of(own_rendezvous().new_id()).copy(id->internal, sizeof(id->internal));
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

int isomem_uses_gpu() try {
  return runtime().settings().backend == BackendKind::cuda ? 1 : 0;
} catch (...) {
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
