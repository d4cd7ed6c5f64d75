// PMIx 4 and 5 have the same calls and structures, but their macros expand to different internals.
// So this uses none of those, and one build runs with either.
#include "bootstrap/launchers/pmix_plugin.h"

#include <pmix.h>

#include <cstdio>
#include <cstdlib>

namespace {

constexpr const char* key = "isomem.id";
pmix_proc_t self;

const char* cause_of(pmix_status_t status) {
  return status == PMIX_SUCCESS ? nullptr : PMIx_Error_string(status);
}

pmix_status_t get(pmix_rank_t rank, const char* name, pmix_value_t** value) {
  pmix_proc_t owner = self;
  owner.rank = rank;
  return PMIx_Get(&owner, name, nullptr, 0, value);
}

const char* open(int* rank, int* size) {
  pmix_value_t* value = nullptr;
  if (const char* cause = cause_of(PMIx_Init(&self, nullptr, 0))) return cause;
  if (const char* cause = cause_of(get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, &value))) return cause;
  *rank = static_cast<int>(self.rank);
  *size = static_cast<int>(value->data.uint32);
  std::free(value);
  return nullptr;
}

// There is no fence, which could not say whom it waits for: a get waits for rank 0 alone.
const char* broadcast(char* text, size_t room) {
  if (self.rank == 0) {
    pmix_value_t value{PMIX_STRING, {}};
    value.data.string = text;
    const pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &value);
    return cause_of(status == PMIX_SUCCESS ? PMIx_Commit() : status);
  }
  pmix_value_t* value = nullptr;
  pmix_status_t status = PMIX_SUCCESS;
  // The server may give up sooner than the caller would, or have only what MPI committed earlier.
  while ((status = get(0, key, &value)) == PMIX_ERR_TIMEOUT || status == PMIX_ERR_NOT_FOUND)
    usleep(20000);
  if (status != PMIX_SUCCESS) return cause_of(status);
  std::snprintf(text, room, "%s", value->data.string);
  std::free(value->data.string);
  std::free(value);
  return nullptr;
}

}  // namespace

const IsomemPmix isomem_pmix_1{open, broadcast, [] { PMIx_Finalize(nullptr, 0); }};
