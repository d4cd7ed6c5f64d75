// Copies of awkward sizes, alignments, groups and local memory.
#include "api/support.h"

namespace {

struct Move {
  size_t dest;
  size_t source;
  size_t bytes;
};

struct Moves : Body {
  uint8_t* dest;
  const uint8_t* source;
  const Move* moves;
  size_t count;
  bool gets;
  int pe;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
    for (size_t i = 0; i < count; ++i) {
      const Move move = moves[i];
      if (gets) {
        untyped::get_nbi(at, dest + move.dest, source + move.source, move.bytes, pe);
      } else {
        untyped::put_nbi(at, dest + move.dest, source + move.source, move.bytes, pe);
      }
    }
    untyped::quiet(at.single());
  }
};

/// Makes each of `sizes` at every `step`th pair of offsets, with guard bytes between the results.
void check_moves(Scope scope, const std::vector<size_t>& sizes, size_t step, dim3 block = 96) {
  const auto moves = visible<Move>(sizes.size() * 256);
  size_t count = 0;
  size_t end = 0;
  for (const size_t bytes : sizes) {
    for (size_t offsets = bytes % step; offsets < 256; offsets += step) {
      moves[count++] = {end + offsets / 16, offsets % 16, bytes};
      end += (bytes / 16 + 3) * 16;
    }
  }
  const size_t source_bytes = *std::max_element(sizes.begin(), sizes.end()) + 16;
  const Symmetric<uint8_t> source(pattern(me(), source_bytes));
  for (const bool gets : {false, true}) {
    const Symmetric<uint8_t> dest(end);
    run(scope, Moves{{}, dest, source, moves.get(), count, gets, next_pe()}, block);
    const auto from = pattern(gets ? next_pe() : previous_pe(), source_bytes);
    std::vector<uint8_t> expected(end);
    for (size_t i = 0; i < count; ++i)
      std::copy_n(&from[moves[i].source], moves[i].bytes, &expected[moves[i].dest]);
    CAPTURE(name_of(scope), gets, block.x, block.y, block.z);
    CHECK(first_difference(dest.read(), expected) == end);
  }
}

/// Fetches into shared, stack and exactly sized global memory, and sends each back.
__global__ void through_private_memory(uint8_t* dest, const uint8_t* source, uint8_t* global,
                                       size_t bytes, int pe) {
  __shared__ uint8_t shared[1001];
  nvshmemx_getmem_block(shared + 1, source, 1000, pe);
  nvshmemx_putmem_block(dest, shared + 1, 1000, pe);
  nvshmemx_getmem_block(global + 3, source + 1100, bytes - 3, pe);
  nvshmemx_putmem_block(dest + 1100, global + 3, bytes - 3, pe);
  if (threadIdx.x != 0) return;
  uint8_t stack[100];
  nvshmem_getmem(stack, source + 1000, 100, pe);
  nvshmem_putmem(dest + 1000, stack, 100, pe);
}

/// Each group fetches a part into `own`, and sends it back. It starts late, so that the host is in
/// its next CUDA call by then.
struct ThereAndBack : Body {
  uint8_t* dest;
  const uint8_t* source;
  uint8_t* own;
  size_t bytes;
  uint64_t* signal;
  int pe;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
#ifdef __CUDA_ARCH__
    for (int i = 0; i < 20; ++i) __nanosleep(1000000);
#endif
    const size_t each = (bytes + at.groups() - 1) / at.groups();
    const size_t first = at.group() * each;
    const size_t count = first + each < bytes ? each : bytes - first;
    untyped::get(at, own + first, source + first, count, pe);
    untyped::put_signal_nbi(at, dest + first, own + first, count, signal, count, NVSHMEM_SIGNAL_ADD,
                            pe);
  }
};

__global__ void put_by_every_warp(uint8_t* dest, const uint8_t* source, size_t bytes, int pe) {
  const size_t at = threadIdx.x / 32 * bytes;
  nvshmemx_putmem_warp(dest + at, source + at, bytes, pe);
}

}  // namespace

TEST_CASE("sizes 0 to 257 at every pair of offsets are exact", "[copy]") {
  std::vector<size_t> sizes(258);
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = i;
  // On a GPU, host and stream copies are CUDA's own, and a sample of them is enough.
  for (const Scope scope : scopes())
    check_moves(scope, sizes, in_kernel(scope) || !on_gpu() ? 1 : 101);
}

TEST_CASE("large and odd sizes are exact", "[copy]") {
  for (const Scope scope : scopes()) check_moves(scope, {2560, 4096, 20001, 131071}, 17);
}

TEST_CASE("blocks of any shape copy", "[copy][gpu]") {
  for (const dim3 block : {dim3(1), dim3(20), dim3(33), dim3(5, 7, 3), dim3(1024)}) {
    check_moves(Scope::block, {100, 4096, 100003}, 17, block);
  }
}

TEST_CASE("a short last warp copies all its bytes", "[copy][gpu][isomem]") {
  const Symmetric<uint8_t> source(pattern(me(), 2 * 5001));
  const Symmetric<uint8_t> dest(2 * 5001);
  put_by_every_warp<<<1, 39>>>(dest, source, 5001, next_pe());
  settle();
  CHECK(dest.read() == pattern(previous_pe(), 2 * 5001));
}

TEST_CASE("the local side may be shared, stack or cudaMalloc memory", "[copy][gpu]") {
  // Under compute-sanitizer, these sizes show any read past the end of the buffer.
  const size_t bytes = GENERATE(3001, 3002, 3003, 3004, 3015);
  const Symmetric<uint8_t> source(pattern(me(), 1100 + bytes - 3));
  const Symmetric<uint8_t> dest(1100 + bytes - 3);
  uint8_t* global = nullptr;
  require(cudaMalloc(&global, bytes));
  through_private_memory<<<1, 64>>>(dest, source, global, bytes, next_pe());
  settle();
  CHECK(dest.read() == source.read());
  require(cudaFree(global));
}

TEST_CASE("a large transfer from cudaMalloc memory ends while the host is in cudaFree",
          "[copy][gpu][isomem]") {
  const Scope scope = GENERATE(Scope::thread, Scope::warp, Scope::block, Scope::stream);
  CAPTURE(name_of(scope));
  const size_t bytes = 1000003;
  const Symmetric<uint8_t> source(pattern(me(), bytes));
  const Symmetric<uint8_t> dest(bytes);
  const Symmetric<uint64_t> signal(1);
  uint8_t* own = nullptr;
  void* unused = nullptr;
  require(cudaMalloc(&own, bytes + 5));
  require(cudaMalloc(&unused, 4 << 20));
  const ThereAndBack body{{}, dest, source, own + 5, bytes, signal, next_pe()};
  with_scope(scope, test_stream(), [&](auto at) {
    using Where = decltype(at);
    if constexpr (in_kernel(Where::value)) {
      run_kernel<Where><<<2, 96>>>(body);
    } else {
      body(at);
    }
  });
  require(cudaFree(unused));
  untyped::signal_wait_until(At<Scope::host>{}, +signal, NVSHMEM_CMP_EQ, bytes);
  CHECK(dest.read() == source.read());
  settle();
  require(cudaFree(own));
}

TEST_CASE("the local side of a host call may be pageable memory", "[copy][isomem]") {
  const auto sent = pattern(me(), 300001);
  const Symmetric<uint8_t> inbox(sent.size());
  const Symmetric<uint64_t> signal(1);
  const At<Scope::host> host;
  untyped::put_signal(host, +inbox, sent.data(), 100, +signal, 1, NVSHMEM_SIGNAL_ADD, next_pe());
  untyped::put_signal(host, inbox + 100, &sent[100], sent.size() - 100, +signal, 1,
                      NVSHMEM_SIGNAL_ADD, next_pe());
  untyped::signal_wait_until(host, +signal, NVSHMEM_CMP_EQ, 2);
  CHECK(inbox.read() == pattern(previous_pe(), sent.size()));
  settle();

  std::vector<uint8_t> spread(5);
  nvshmem_iget8(spread.data(), inbox, 2, 3, 3, next_pe());
  CHECK(spread == std::vector<uint8_t>{sent[0], 0, sent[3], 0, sent[6]});
}
