// What a network plugin implements. Valid C.
//
// A plugin moves bytes, and nothing else: it knows no heap, type or team, and promises no order
// among operations. Isomem never makes two calls at once, but makes them from different threads.
// None may wait for a peer. A call that returns text returns null on success, or else the cause,
// which stays valid until the next call.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const void* start;
  size_t bytes;
} isomem_blob;

typedef struct {
  int rank;
  int size;
  const char* nic;        ///< The RDMA port to use, such as `mlx5_0:1`. Empty if there is none.
  const char* interface;  ///< The IP interface to use without one, such as `eth0`.
  const char* provider;   ///< NVSHMEM_LIBFABRIC_PROVIDER. Empty leaves the choice to the plugin.
  int gid_index;          ///< This and the next two are -1 unless the user has set them.
  int service_level;
  int traffic_class;
  int gpu;               ///< CUDA's number for the heap's GPU, or -1 if the heap is host memory.
  size_t most_bytes;     ///< Of one operation.
  size_t most_receives;  ///< That are posted at once.
} isomem_transport_config;

/// What it points to is valid until `close`.
typedef struct {
  void* self;
  const char* description;  ///< For users: `UCX 1.16 over tcp on eth0`.
  isomem_blob address;      ///< For the peers' `add_peer`.
  int reaches_gpu;          ///< Whether the NIC itself can read and write GPU memory.
} isomem_endpoint;

typedef struct {
  void* start;
  size_t bytes;
  int on_gpu;
  int dma_buf;  ///< A descriptor for exactly this GPU memory, or -1. It stays the caller's.
} isomem_region;

typedef enum {
  ISOMEM_SEND,     ///< Completes once `local` may be reused.
  ISOMEM_RECEIVE,  ///< Takes one whole message from any peer, even one that was never added.
  ISOMEM_WRITE,    ///< Completes once the bytes are in the peer's memory.
  ISOMEM_READ
} isomem_operation_kind;

typedef struct {
  isomem_operation_kind kind;
  int peer;  ///< Never this PE.
  void* local;
  size_t bytes;     ///< Never 0.
  void* region;     ///< The one that holds `local`.
  void* key;        ///< For a write or read: of the peer's region,
  uint64_t offset;  ///< and the place in it.
  void* context;    ///< Comes back in the completion. Never null.
} isomem_operation;

typedef struct {
  void* context;      ///< Null if a connection has failed with no operation to blame.
  size_t bytes;       ///< Of a message that was received.
  int peer;           ///< With an error: who is concerned, or -1.
  const char* error;  ///< Null on success. Valid until the next `poll`.
} isomem_completion;

typedef struct {
  const char* (*open)(const isomem_transport_config* config, isomem_endpoint* endpoint);
  /// Operations that are still posted are dropped. The peers may have gone.
  void (*close)(void* self);

  /// Comes once, before the first operation or key for that peer.
  const char* (*add_peer)(void* self, int peer, isomem_blob address);

  /// `key` is for the peers' `add_key`, and is valid until `remove_region`.
  const char* (*add_region)(void* self, const isomem_region* memory, void** region,
                            isomem_blob* key);
  void (*remove_region)(void* self, void* region);
  const char* (*add_key)(void* self, int peer, isomem_blob packed, void** key);
  void (*remove_key)(void* self, void* key);

  /// Returns 0 if there is no room until after a `poll`. Otherwise there will be one completion,
  /// which is also how a failure is told.
  int (*post)(void* self, const isomem_operation* operation);
  /// Makes progress, also on what peers ask of this PE. Returns how many completions it has filled
  /// in.
  int (*poll)(void* self, isomem_completion* completions, int room);
} isomem_transport;

/// The number changes with anything in this file.
extern __attribute__((visibility("default"))) const isomem_transport isomem_transport_1;

#ifdef __cplusplus
}
#endif
