// The table of every call that a kernel or a stream can make. It has no include guard: its includer
// says what an entry becomes (a declaration, a device function, an export) by defining
//
//   ISOMEM_CALL(result, name, (parameters), action)                for the host and a thread
//   ISOMEM_GROUP_CALL(Group, result, name, (parameters), action)   for a warp or a block
//   ISOMEM_STREAM_CALL(result, name, (parameters), action)         for the host, with `stream`
//
// An action names a method that `DeviceCall` and the host's `Call` both have. The three macros are
// undefined again at the end.

// clang-format off
#define ISOMEM_UNPACK(...) __VA_ARGS__

// Sides, by base name: `nvshmem_X`, `nvshmemx_X_warp` and `_block`, `nvshmemx_X_on_stream`.
#define ISOMEM_PLAIN(result, X, parameters, action) \
  ISOMEM_CALL(result, nvshmem_##X, parameters, action)
#define ISOMEM_GROUPS(result, X, parameters, action) \
  ISOMEM_GROUP_CALL(Warp, result, nvshmemx_##X##_warp, parameters, action) \
  ISOMEM_GROUP_CALL(Block, result, nvshmemx_##X##_block, parameters, action)
#define ISOMEM_STREAM(result, X, parameters, action) \
  ISOMEM_STREAM_CALL(result, nvshmemx_##X##_on_stream, \
                     (ISOMEM_UNPACK parameters, cudaStream_t stream), action)
#define ISOMEM_EVERY_SIDE(result, X, parameters, action) \
  ISOMEM_PLAIN(result, X, parameters, action) \
  ISOMEM_GROUPS(result, X, parameters, action) \
  ISOMEM_STREAM(result, X, parameters, action)
#define ISOMEM_EVERY_SIDE_NULLARY(X, action) \
  ISOMEM_PLAIN(void, X, (void), action) \
  ISOMEM_GROUPS(void, X, (void), action) \
  ISOMEM_STREAM_CALL(void, nvshmemx_##X##_on_stream, (cudaStream_t stream), action)

// Queries.
ISOMEM_PLAIN(int, my_pe, (void), my_pe())
ISOMEM_PLAIN(int, n_pes, (void), n_pes())
ISOMEM_PLAIN(int, team_my_pe, (nvshmem_team_t team), team_my_pe(team))
ISOMEM_PLAIN(int, team_n_pes, (nvshmem_team_t team), team_n_pes(team))
ISOMEM_PLAIN(int, team_translate_pe, (nvshmem_team_t from, int pe, nvshmem_team_t to),
             translate_pe(from, pe, to))
ISOMEM_CALL(void*, nvshmemx_mc_ptr, (nvshmem_team_t team, const void* address),
            multicast_ptr(team, address))
ISOMEM_PLAIN(void*, ptr, (const void* address, int pe), ptr(address, pe))
ISOMEM_PLAIN(void, info_get_version, (int* major, int* minor), version(major, minor))
ISOMEM_PLAIN(void, info_get_name, (char* name), vendor_name(name))
ISOMEM_CALL(void, nvshmemx_vendor_get_version_info, (int* major, int* minor, int* patch),
            vendor_version(major, minor, patch))
ISOMEM_PLAIN(void, global_exit, (int status), global_exit(status))

// Puts and gets.
#define ISOMEM_TRANSFER(X, method, blocking, T, width) \
  ISOMEM_EVERY_SIDE(void, X, (T* dest, const T* source, size_t nelems, int pe), \
                    method(dest, source, nelems, width, pe, blocking))
#define ISOMEM_SIGNALLED(X, blocking, T, width) \
  ISOMEM_EVERY_SIDE(void, X, (T* dest, const T* source, size_t nelems, uint64_t* sig_addr, \
                              uint64_t value, int sig_op, int pe), \
                    put_signal(dest, source, nelems, width, sig_addr, value, sig_op, pe, blocking))
#define ISOMEM_STRIDED(X, method, T, width) \
  ISOMEM_EVERY_SIDE(void, X, (T* dest, const T* source, ptrdiff_t dst, ptrdiff_t sst, \
                              size_t nelems, int pe), \
                    method<width>(dest, source, dst, sst, nelems, pe))
#define ISOMEM_CONTIGUOUS(PUT, GET, T, width) \
  ISOMEM_TRANSFER(PUT, put, true, T, width) \
  ISOMEM_TRANSFER(PUT##_nbi, put, false, T, width) \
  ISOMEM_TRANSFER(GET, get, true, T, width) \
  ISOMEM_TRANSFER(GET##_nbi, get, false, T, width) \
  ISOMEM_SIGNALLED(PUT##_signal, true, T, width) \
  ISOMEM_SIGNALLED(PUT##_signal_nbi, false, T, width)

#define ISOMEM_TYPED_RMA(TN, T) \
  ISOMEM_PLAIN(void, TN##_p, (T* dest, T value, int pe), p(dest, value, pe)) \
  ISOMEM_STREAM(void, TN##_p, (T* dest, T value, int pe), p(dest, value, pe)) \
  ISOMEM_PLAIN(T, TN##_g, (const T* source, int pe), g(source, pe)) \
  ISOMEM_STREAM(T, TN##_g, (const T* source, int pe), g(source, pe)) \
  ISOMEM_CONTIGUOUS(TN##_put, TN##_get, T, sizeof(T)) \
  ISOMEM_STRIDED(TN##_iput, iput, T, sizeof(T)) \
  ISOMEM_STRIDED(TN##_iget, iget, T, sizeof(T))
#define ISOMEM_SIZED_RMA(bits) \
  ISOMEM_CONTIGUOUS(put##bits, get##bits, void, (bits) / 8) \
  ISOMEM_STRIDED(iput##bits, iput, void, (bits) / 8) \
  ISOMEM_STRIDED(iget##bits, iget, void, (bits) / 8)
ISOMEM_RMA_TYPES(ISOMEM_TYPED_RMA)
ISOMEM_RMA_WIDTHS(ISOMEM_SIZED_RMA)
ISOMEM_CONTIGUOUS(putmem, getmem, void, 1)

// Signals.
ISOMEM_CALL(void, nvshmemx_signal_op, (uint64_t* sig_addr, uint64_t value, int sig_op, int pe),
            signal(sig_addr, value, sig_op, pe))
ISOMEM_STREAM(void, signal_op, (uint64_t* sig_addr, uint64_t value, int sig_op, int pe),
              signal(sig_addr, value, sig_op, pe))
ISOMEM_PLAIN(uint64_t, signal_fetch, (uint64_t* sig_addr), signal_fetch(sig_addr))
ISOMEM_PLAIN(uint64_t, signal_wait_until, (uint64_t* sig_addr, int cmp, uint64_t value),
             wait_until(sig_addr, cmp, value))
ISOMEM_STREAM(void, signal_wait_until, (uint64_t* sig_addr, int cmp, uint64_t value),
              wait_until(sig_addr, cmp, value))

// Atomics. `update` returns nothing, and so need not wait.
#define ISOMEM_AMO_PAIR(X, FETCH_X, T, op) \
  ISOMEM_PLAIN(void, X, (T* dest, T value, int pe), update<isomem::core::Amo::op>(dest, value, pe)) \
  ISOMEM_PLAIN(T, FETCH_X, (T* dest, T value, int pe), \
               fetch<isomem::core::Amo::op>(dest, value, pe))
#define ISOMEM_EXTENDED_AMO(TN, T) \
  ISOMEM_PLAIN(T, TN##_atomic_fetch, (const T* source, int pe), atomic_fetch(source, pe)) \
  ISOMEM_AMO_PAIR(TN##_atomic_set, TN##_atomic_swap, T, swap)
#define ISOMEM_STANDARD_AMO(TN, T) \
  ISOMEM_AMO_PAIR(TN##_atomic_add, TN##_atomic_fetch_add, T, add) \
  ISOMEM_PLAIN(void, TN##_atomic_inc, (T* dest, int pe), \
               update<isomem::core::Amo::add>(dest, (T)1, pe)) \
  ISOMEM_PLAIN(T, TN##_atomic_fetch_inc, (T* dest, int pe), \
               fetch<isomem::core::Amo::add>(dest, (T)1, pe)) \
  ISOMEM_PLAIN(T, TN##_atomic_compare_swap, (T* dest, T cond, T value, int pe), \
               fetch<isomem::core::Amo::compare_swap>(dest, value, pe, cond))
#define ISOMEM_BITWISE_AMO(TN, T) \
  ISOMEM_AMO_PAIR(TN##_atomic_and, TN##_atomic_fetch_and, T, bit_and) \
  ISOMEM_AMO_PAIR(TN##_atomic_or, TN##_atomic_fetch_or, T, bit_or) \
  ISOMEM_AMO_PAIR(TN##_atomic_xor, TN##_atomic_fetch_xor, T, bit_xor)
#define ISOMEM_FLOAT_AMO(TN, T) \
  ISOMEM_CALL(void, nvshmemx_##TN##_atomic_add, (T* dest, T value, int pe), \
              update<isomem::core::Amo::add>(dest, value, pe)) \
  ISOMEM_CALL(T, nvshmemx_##TN##_atomic_fetch_add, (T* dest, T value, int pe), \
              fetch<isomem::core::Amo::add>(dest, value, pe))
ISOMEM_AMO_EXTENDED_TYPES(ISOMEM_EXTENDED_AMO)
ISOMEM_AMO_STANDARD_TYPES(ISOMEM_STANDARD_AMO)
ISOMEM_AMO_BITWISE_TYPES(ISOMEM_BITWISE_AMO)
ISOMEM_AMO_FLOAT_TYPES(ISOMEM_FLOAT_AMO)

// Waits and tests. The calls on arrays come twice: with one value, and with one per element.
#define ISOMEM_WATCH watch(ivars, nelems, status, cmp, value)
#define ISOMEM_ARRAY_WAITS(TN, T, suffix, Value) \
  ISOMEM_PLAIN(void, TN##_wait_until_all##suffix, \
               (T* ivars, size_t nelems, const int* status, int cmp, Value value), \
               wait_until_all(isomem::c::ISOMEM_WATCH)) \
  ISOMEM_STREAM(void, TN##_wait_until_all##suffix, \
                (T* ivars, size_t nelems, const int* status, int cmp, Value value), \
                wait_until_all(isomem::c::ISOMEM_WATCH)) \
  ISOMEM_PLAIN(int, TN##_test_all##suffix, \
               (T* ivars, size_t nelems, const int* status, int cmp, Value value), \
               test_all(isomem::c::ISOMEM_WATCH)) \
  ISOMEM_ANY_AND_SOME(TN##_wait_until, wait_until, T, suffix, Value) \
  ISOMEM_ANY_AND_SOME(TN##_test, test, T, suffix, Value)
#define ISOMEM_ANY_AND_SOME(X, method, T, suffix, Value) \
  ISOMEM_PLAIN(size_t, X##_any##suffix, \
               (T* ivars, size_t nelems, const int* status, int cmp, Value value), \
               method##_any(isomem::c::ISOMEM_WATCH)) \
  ISOMEM_PLAIN(size_t, X##_some##suffix, \
               (T* ivars, size_t nelems, size_t* indices, const int* status, int cmp, Value value), \
               method##_some(isomem::c::ISOMEM_WATCH, indices))
#define ISOMEM_WAITS(TN, T) \
  ISOMEM_PLAIN(void, TN##_wait_until, (T* ivar, int cmp, T value), wait_until(ivar, cmp, value)) \
  ISOMEM_STREAM(void, TN##_wait_until, (T* ivar, int cmp, T value), wait_until(ivar, cmp, value)) \
  ISOMEM_PLAIN(int, TN##_test, (T* ivar, int cmp, T value), test(ivar, cmp, value)) \
  ISOMEM_ARRAY_WAITS(TN, T, , T) \
  ISOMEM_ARRAY_WAITS(TN, T, _vector, T*)
ISOMEM_WAIT_TYPES(ISOMEM_WAITS)

// Ordering and synchronisation.
ISOMEM_PLAIN(void, fence, (void), fence())
ISOMEM_PLAIN(void, quiet, (void), quiet())
ISOMEM_STREAM_CALL(void, nvshmemx_quiet_on_stream, (cudaStream_t stream), quiet())
ISOMEM_CALL(void, nvshmemx_flush, (void), flush())
ISOMEM_GROUPS(void, flush, (void), flush())
ISOMEM_STREAM_CALL(void, nvshmemx_flush_on_stream, (cudaStream_t stream), flush())
// A sync must publish the caller's plain stores, and a put to a mapped peer is no different.
ISOMEM_EVERY_SIDE_NULLARY(barrier_all, barrier_all())
ISOMEM_EVERY_SIDE_NULLARY(sync_all, barrier_all())
ISOMEM_EVERY_SIDE(int, barrier, (nvshmem_team_t team), barrier(team))
ISOMEM_EVERY_SIDE(int, team_sync, (nvshmem_team_t team), barrier(team))
ISOMEM_GROUP_CALL(Warpgroup, int, nvshmemx_barrier_warpgroup, (nvshmem_team_t team), barrier(team))

// The same on a chosen queue pair. The typed forms are for kernels alone.
#define ISOMEM_QP_HOST_TOO(result, X, parameters, action) \
  ISOMEM_CALL(result, nvshmemx_qp_##X, parameters, action)
#define ISOMEM_QP_KERNEL(result, X, parameters, action) \
  ISOMEM_GROUP_CALL(Thread, result, nvshmemx_qp_##X, parameters, action)
#define ISOMEM_QP_SIDES(THREAD, X, parameters, action) \
  THREAD(void, X, parameters, action) \
  ISOMEM_GROUPS(void, qp_##X, parameters, action)
#define ISOMEM_QP_TRANSFER(THREAD, X, method, blocking, T, width) \
  ISOMEM_QP_SIDES(THREAD, X, (T* dest, const T* source, size_t nelems, int pe, nvshmemx_qp_handle_t qp), \
                  on(qp, pe).call().method(dest, source, nelems, width, pe, blocking))
#define ISOMEM_QP_SIGNALLED(THREAD, X, blocking, T, width) \
  ISOMEM_QP_SIDES(THREAD, X, (T* dest, const T* source, size_t nelems, uint64_t* sig_addr, \
                              uint64_t value, int sig_op, int pe, nvshmemx_qp_handle_t qp), \
                  on(qp, pe).call().put_signal(dest, source, nelems, width, sig_addr, value, sig_op, pe, blocking))
#define ISOMEM_QP_CONTIGUOUS(THREAD, PUT, GET, T, width) \
  ISOMEM_QP_TRANSFER(THREAD, PUT, put, true, T, width) \
  ISOMEM_QP_TRANSFER(THREAD, PUT##_nbi, put, false, T, width) \
  ISOMEM_QP_TRANSFER(THREAD, GET, get, true, T, width) \
  ISOMEM_QP_TRANSFER(THREAD, GET##_nbi, get, false, T, width) \
  ISOMEM_QP_SIGNALLED(THREAD, PUT##_signal, true, T, width) \
  ISOMEM_QP_SIGNALLED(THREAD, PUT##_signal_nbi, false, T, width)
#define ISOMEM_QP_TYPED(TN, T) \
  ISOMEM_QP_KERNEL(void, TN##_p, (T* dest, T value, int pe, nvshmemx_qp_handle_t qp), \
                   on(qp, pe).call().p(dest, value, pe)) \
  ISOMEM_QP_KERNEL(T, TN##_g, (const T* source, int pe, nvshmemx_qp_handle_t qp), \
                   on(qp, pe).call().g(source, pe)) \
  ISOMEM_QP_CONTIGUOUS(ISOMEM_QP_KERNEL, TN##_put, TN##_get, T, sizeof(T))
ISOMEM_RMA_TYPES(ISOMEM_QP_TYPED)
ISOMEM_QP_CONTIGUOUS(ISOMEM_QP_HOST_TOO, putmem, getmem, void, 1)
ISOMEM_QP_HOST_TOO(void, signal_op,
                   (uint64_t* sig_addr, uint64_t value, int sig_op, int pe, nvshmemx_qp_handle_t qp),
                   on(qp, pe).call().signal(sig_addr, value, sig_op, pe))
// `NVSHMEMX_QP_ALL` may be given as the count, and is then the one handle.
#define ISOMEM_QP_ORDER(X, is_fence) \
  ISOMEM_QP_SIDES(ISOMEM_QP_HOST_TOO, X, (int pe, const nvshmemx_qp_handle_t* qps, int count), \
                  order(pe, count == NVSHMEMX_QP_ALL ? &count : qps, count == NVSHMEMX_QP_ALL ? 1 : count, is_fence))
ISOMEM_QP_ORDER(fence, true)
ISOMEM_QP_ORDER(quiet, false)

// Collectives that move data. Scatter and gather are Isomem's own, so even their plain forms have an x.
#define ISOMEM_MOVE(kind, width, at_root) \
  move(isomem::core::Kind::kind, team, dest, source, nelems, width, at_root)
#define ISOMEM_ROOTED_EXTENSION(X, kind, T, width) \
  ISOMEM_CALL(int, nvshmemx_##X, ISOMEM_ROOTED(T), ISOMEM_MOVE(kind, width, root)) \
  ISOMEM_GROUPS(int, X, ISOMEM_ROOTED(T), ISOMEM_MOVE(kind, width, root)) \
  ISOMEM_STREAM(int, X, ISOMEM_ROOTED(T), ISOMEM_MOVE(kind, width, root))
#define ISOMEM_ROOTLESS(T) (nvshmem_team_t team, T* dest, const T* source, size_t nelems)
#define ISOMEM_ROOTED(T) (nvshmem_team_t team, T* dest, const T* source, size_t nelems, int root)
#define ISOMEM_MOVES(prefix, suffix, T, width) \
  ISOMEM_EVERY_SIDE(int, prefix##broadcast##suffix, ISOMEM_ROOTED(T), ISOMEM_MOVE(broadcast, width, root)) \
  ISOMEM_EVERY_SIDE(int, prefix##fcollect##suffix, ISOMEM_ROOTLESS(T), ISOMEM_MOVE(fcollect, width, 0)) \
  ISOMEM_EVERY_SIDE(int, prefix##alltoall##suffix, ISOMEM_ROOTLESS(T), ISOMEM_MOVE(alltoall, width, 0)) \
  ISOMEM_ROOTED_EXTENSION(prefix##scatter##suffix, scatter, T, width) \
  ISOMEM_ROOTED_EXTENSION(prefix##gather##suffix, gather, T, width)
#define ISOMEM_TYPED_MOVES(TN, T) ISOMEM_MOVES(TN##_, , T, sizeof(T))
ISOMEM_RMA_TYPES(ISOMEM_TYPED_MOVES)
ISOMEM_MOVES(, mem, void, 1)

// Reductions.
#define ISOMEM_REDUCE(kind, op) \
  reduce(isomem::core::Kind::kind, isomem::core::Op::op, team, dest, source, nelems)
#define ISOMEM_REDUCTION(X, T, op) \
  ISOMEM_EVERY_SIDE(int, X##_reduce, ISOMEM_ROOTLESS(T), ISOMEM_REDUCE(reduce, op)) \
  ISOMEM_EVERY_SIDE(int, X##_reducescatter, ISOMEM_ROOTLESS(T), ISOMEM_REDUCE(reduce_scatter, op))
#define ISOMEM_STANDARD_REDUCTIONS(TN, T) \
  ISOMEM_REDUCTION(TN##_sum, T, sum) ISOMEM_REDUCTION(TN##_prod, T, prod) \
  ISOMEM_REDUCTION(TN##_min, T, min) ISOMEM_REDUCTION(TN##_max, T, max)
#define ISOMEM_BITWISE_REDUCTIONS(TN, T) \
  ISOMEM_REDUCTION(TN##_and, T, bit_and) ISOMEM_REDUCTION(TN##_or, T, bit_or) \
  ISOMEM_REDUCTION(TN##_xor, T, bit_xor)
ISOMEM_REDUCE_STANDARD_TYPES(ISOMEM_STANDARD_REDUCTIONS)
ISOMEM_REDUCE_BITWISE_TYPES(ISOMEM_BITWISE_REDUCTIONS)
ISOMEM_GROUP_CALL(Block, int, nvshmemx_double2_maxloc_reduce_block, ISOMEM_ROOTLESS(double2),
                  maxloc(team, dest, source, nelems))
// clang-format on

#undef ISOMEM_CALL
#undef ISOMEM_GROUP_CALL
#undef ISOMEM_STREAM_CALL
