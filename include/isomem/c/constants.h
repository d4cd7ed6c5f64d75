// The constants and structures of the NVSHMEM API. Valid C.
#pragma once

#include "isomem/core/integers.h"

#define ISOMEM_VERSION "0.1.0"

// The OpenSHMEM specification, and the NVSHMEM release whose interface this is.
#define NVSHMEM_MAJOR_VERSION 1
#define NVSHMEM_MINOR_VERSION 3
#define NVSHMEM_VENDOR_MAJOR_VERSION 3
#define NVSHMEM_VENDOR_MINOR_VERSION 5
#define NVSHMEM_VENDOR_PATCH_VERSION 19
#define NVSHMEM_VENDOR_PACKAGE_VERSION 0
#define NVSHMEM_VENDOR_VERSION                                                 \
  (NVSHMEM_VENDOR_MAJOR_VERSION * 10000 + NVSHMEM_VENDOR_MINOR_VERSION * 100 + \
   NVSHMEM_VENDOR_PATCH_VERSION)
#define NVSHMEM_VENDOR_STRING "Isomem v" ISOMEM_VERSION
#define NVSHMEM_MAX_NAME_LEN 256

typedef enum {
  NVSHMEM_CMP_EQ,
  NVSHMEM_CMP_NE,
  NVSHMEM_CMP_GT,
  NVSHMEM_CMP_LE,
  NVSHMEM_CMP_LT,
  NVSHMEM_CMP_GE,
  NVSHMEM_CMP_SENTINEL = 0x7fffffff
} nvshmemx_cmp_type_t;

typedef enum { NVSHMEM_SIGNAL_SET = 9, NVSHMEM_SIGNAL_ADD = 10 } nvshmemx_signal_op_t;

// PyTorch documents these values for the same two operations, so both are accepted.
enum { ISOMEM_TORCH_SIGNAL_SET = 0, ISOMEM_TORCH_SIGNAL_ADD = 5 };

typedef enum {
  NVSHMEM_THREAD_SINGLE,
  NVSHMEM_THREAD_FUNNELED,
  NVSHMEM_THREAD_SERIALIZED,
  NVSHMEM_THREAD_MULTIPLE,
  NVSHMEM_THREAD_TYPE_SENTINEL = 0x7fffffff
} nvshmemx_thread_support_t;

enum flags {
  NVSHMEMX_INIT_THREAD_PES = 1,
  NVSHMEMX_INIT_WITH_MPI_COMM = 2,
  NVSHMEMX_INIT_WITH_SHMEM = 4,
  NVSHMEMX_INIT_WITH_UNIQUEID = 8,
  NVSHMEMX_INIT_MAX = -0x7fffffff - 1
};

typedef enum {
  NVSHMEM_STATUS_NOT_INITIALIZED,
  NVSHMEM_STATUS_IS_BOOTSTRAPPED,
  NVSHMEM_STATUS_IS_INITIALIZED,
  NVSHMEM_STATUS_LIMITED_MPG,
  NVSHMEM_STATUS_FULL_MPG,
  NVSHMEM_STATUS_INVALID = 0x7fffffff
} nvshmemx_init_status_t;

enum nvshmemx_status {
  NVSHMEMX_SUCCESS,
  NVSHMEMX_ERROR_INVALID_VALUE,
  NVSHMEMX_ERROR_OUT_OF_MEMORY,
  NVSHMEMX_ERROR_NOT_SUPPORTED,
  NVSHMEMX_ERROR_SYMMETRY,
  NVSHMEMX_ERROR_GPU_NOT_SELECTED,
  NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED,
  NVSHMEMX_ERROR_INTERNAL,
  NVSHMEMX_ERROR_SENTINEL = 0x7fffffff
};

typedef int nvshmemx_qp_handle_t;
typedef enum {
  NVSHMEMX_QP_HOST,
  NVSHMEMX_QP_DEFAULT,
  NVSHMEMX_QP_ANY = 0x7fffffff,
  NVSHMEMX_QP_ALL = 0x7fffffff
} nvshmemx_qp_handle_index_t;
typedef enum {
  NVSHMEM_PE_INVALID = -1,
  NVSHMEMX_PE_ANY = 1 << 15,
  NVSHMEMX_PE_ALL = 1 << 15
} nvshmem_pe_index_t;

typedef int32_t nvshmem_team_t;
typedef int32_t nvshmemx_team_t;

typedef enum {
  NVSHMEM_TEAM_INVALID = -1,
  NVSHMEM_TEAM_WORLD = 0,
  NVSHMEM_TEAM_SHARED = 1,
  NVSHMEMX_TEAM_NODE = 2,
  NVSHMEMX_TEAM_SAME_MYPE_NODE = 3,
  NVSHMEMI_TEAM_SAME_GPU = 4,
  NVSHMEMI_TEAM_GPU_LEADERS = 5,
  NVSHMEM_TEAMS_MIN = 6,
  NVSHMEM_TEAM_WORLD_INDEX = 0,
  NVSHMEM_TEAM_SHARED_INDEX = 1,
  NVSHMEM_TEAM_NODE_INDEX = 2,
  NVSHMEM_TEAM_SAME_MYPE_NODE_INDEX = 3,
  NVSHMEM_TEAM_SAME_GPU_INDEX = 4,
  NVSHMEM_TEAM_GPU_LEADERS_INDEX = 5,
  NVSHMEM_TEAM_INDEX_MAX = 0x7fffffff
} nvshmem_team_id_t;

// Every structure starts with its revision and its size.
#define ISOMEM_STRUCT_VERSION(revision, type) ((int)(((revision) << 16) + sizeof(type)))

typedef uint64_t nvshmemx_team_uniqueid_t;
#define NVSHMEM_TEAM_UNIQUID_INITIALIZER UINT64_MAX

typedef struct {
  int version;
  int num_contexts;
  nvshmemx_team_uniqueid_t uniqueid;
  char padding[48];
} nvshmem_team_config_t, nvshmem_team_config_v2;
#define NVSHMEM_TEAM_CONFIG_INITIALIZER \
  {ISOMEM_STRUCT_VERSION(2, nvshmem_team_config_t), -1, NVSHMEM_TEAM_UNIQUID_INITIALIZER, {0}}
#define NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS 1
#define NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID 2

typedef struct {
  int version;
  char internal[124];
} nvshmemx_uniqueid_t, nvshmemx_uniqueid_v1;
#define NVSHMEMX_UNIQUEID_INITIALIZER {ISOMEM_STRUCT_VERSION(1, nvshmemx_uniqueid_t), {0}}

typedef struct {
  int version;
  nvshmemx_uniqueid_t* id;
  int myrank;
  int nranks;
} nvshmemx_uniqueid_args_t, nvshmemx_uniqueid_args_v1;
#define NVSHMEMX_UNIQUEID_ARGS_INITIALIZER \
  {ISOMEM_STRUCT_VERSION(1, nvshmemx_uniqueid_args_t), NULL, -1, -1}

typedef struct {
  int version;
  nvshmemx_uniqueid_args_t uid_args;
  int cuda_device_id;  // Init makes this GPU current, unless it is negative.
  char content[92];
} nvshmemx_init_args_t, nvshmemx_init_args_v1, nvshmemx_init_args_v2;
#define NVSHMEMX_INIT_ARGS_INITIALIZER \
  {ISOMEM_STRUCT_VERSION(2, nvshmemx_init_args_t), NVSHMEMX_UNIQUEID_ARGS_INITIALIZER, -1, {0}}
#define NVSHMEMX_INIT_ARGS_V2_INITIALIZER NVSHMEMX_INIT_ARGS_INITIALIZER

typedef struct {
  int version;
  void* mpi_comm;
  nvshmemx_init_args_t args;
} nvshmemx_init_attr_t, nvshmemx_init_attr_v1, nvshmemx_init_attr_v2;
#define NVSHMEMX_INIT_ATTR_INITIALIZER \
  {ISOMEM_STRUCT_VERSION(2, nvshmemx_init_attr_t), NULL, NVSHMEMX_INIT_ARGS_INITIALIZER}

#define nvshmemx_init_init_attr_ver_only(attr)                                         \
  do {                                                                                 \
    (attr).version = ISOMEM_STRUCT_VERSION(2, nvshmemx_init_attr_t);                   \
    (attr).args.version = ISOMEM_STRUCT_VERSION(2, nvshmemx_init_args_t);              \
    (attr).args.uid_args.version = ISOMEM_STRUCT_VERSION(1, nvshmemx_uniqueid_args_t); \
    (attr).args.cuda_device_id = -1;                                                   \
  } while (0)
