// The exports for the entries of the table of calls.
#include "host/call.h"
#include "nvshmem.h"

#define ISOMEM_EXPORT(result, name, parameters, call, action)                            \
  result name parameters try { return (result)isomem::host::call.action; } catch (...) { \
    isomem::host::fail_call(__func__);                                                   \
  }

#define ISOMEM_CALL(result, name, parameters, action) \
  ISOMEM_EXPORT(result, name, parameters, Call(__func__), action)
#define ISOMEM_STREAM_CALL(result, name, parameters, action) \
  ISOMEM_EXPORT(result, name, parameters, Call(__func__, stream), action)
#define ISOMEM_GROUP_CALL(Group, result, name, parameters, action)

#include "isomem/c/calls.h"
