// The owners of the C++ API, the spread array among them. This file has the tests' `main`.
#include <dlfcn.h>
#include <sys/resource.h>

#include "cxx/support.h"

namespace {

using isomem::Buffer;
using isomem::Failure;
using isomem::SpreadArray;
constexpr size_t granule = 2 << 20;

int island_rank() { return nvshmem_team_my_pe(NVSHMEM_TEAM_SHARED); }
int island_size() { return nvshmem_team_n_pes(NVSHMEM_TEAM_SHARED); }

/// What a leak would add to: this process's descriptors and shared mappings.
size_t things_held() {
  using Folder = std::filesystem::directory_iterator;
  size_t things = std::distance(Folder("/proc/self/fd"), Folder());
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    things += line.find("memfd:") != std::string::npos;
  return things;
}

size_t free_on_gpu() {
  size_t available = 0;
  size_t total = 0;
  settle();
  if (on_gpu()) require(cudaMemGetInfo(&available, &total));
  nvshmem_barrier_all();
  return available;
}

__global__ void add_index(uint32_t* data, size_t count) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    data[i] += i;
}

}  // namespace

int main(int argc, char** argv) {
  Launch().init();
  const isomem::Job job;
  nvshmem_finalize();  // So the job lasts only if its owner holds it.
  // A PE that fails leaves without finalize, which ends the others.
  if (const int failures = run_catch(argc, argv)) std::exit(failures);
}

TEST_CASE("a buffer starts as zeros, moves, and is freed once") {
  Buffer<int> first(1000);
  int* const address = first.data();
  fill(address, 1000, [](int i) { return i + 1; });
  Buffer<int> second = std::move(first);
  CHECK(first.size() == 0);  // NOLINT(bugprone-use-after-move)
  CHECK(second.size() == 1000);
  CHECK(second.on(me()) == address);
  second = {};
  nvshmem_free(Buffer<int>(1000).release());
  const Buffer<int> again(1000);
  CHECK(again.data() == address);
  CHECK(first_wrong(address, 1000, [](int) { return 0; }) == 1000);
}

TEST_CASE("a failure is thrown on every PE, and what it unwinds is freed") {
  const void* address = nullptr;
  const auto ask_too_much = [&] {
    const Buffer<char> small(100);
    address = small.data();
    const Buffer<double> huge(size_t{1} << 50);
  };
  CHECK_THROWS_AS(ask_too_much(), Failure);
  CHECK(Buffer<char>(100).data() == address);
  CHECK_THROWS_WITH(isomem::Team(NVSHMEM_TEAM_WORLD, 0, 1, n_pes() + 1),
                    ContainsSubstring("ranks from 0"));
}

TEST_CASE("an exception of one PE alone makes no collective call as it unwinds") {
  const bool after_failure = GENERATE(false, true);
  Buffer<char> buffer(100);
  void* const address = buffer.data();
  const auto unwind = [&] {
    const Buffer<char> moved = std::move(buffer);
    throw std::logic_error("alone");
  };
  if (me() != 0) {
    nvshmem_barrier_all();
    return;
  }
  try {
    try {
      if (after_failure) throw Failure("caught");
    } catch (const Failure&) {
      unwind();
    }
    unwind();
  } catch (const std::logic_error&) {
    nvshmem_barrier_all();  // A free would have met the others' barrier, and ended the job.
  }
  CHECK(nvshmem_ptr(address, 0) == address);
  nvshmem_free(address);
}

TEST_CASE("a team is empty on the PEs that it leaves out, and is destroyed with its owner") {
  nvshmem_team_t handle = NVSHMEM_TEAM_INVALID;
  {
    const isomem::Team even(NVSHMEM_TEAM_WORLD, 0, 2, (n_pes() + 1) / 2);
    CHECK(static_cast<bool>(even) == (me() % 2 == 0));
    CHECK(even.rank() == (even ? me() / 2 : -1));
    if (even) CHECK(even.pe(even.size() - 1) == (n_pes() - 1) / 2 * 2);
    handle = even.handle();
  }
  CHECK(nvshmem_team_n_pes(handle) == -1);
}

TEST_CASE("each PE fills its part of a spread array, and one works on it whole") {
  const size_t count = GENERATE(size_t{1}, granule / 4 * n_pes(), size_t{2500001});
  const SpreadArray<uint32_t> array(count);
  const auto [first, own] = array.part(island_rank());
  fill(array.data() + first, own, [first = first](size_t i) { return 2 * (first + i); });
  CHECK(array.part(island_size()).first == count);
  nvshmem_barrier_all();
  if (island_rank() == island_size() - 1 && on_gpu()) add_index<<<8, 256>>>(array.data(), count);
  for (size_t i = 0; island_rank() == island_size() - 1 && !on_gpu() && i < count; ++i)
    array.data()[i] += i;
  settle();
  CHECK(first_wrong(array.data(), count, [](size_t i) { return 3 * i; }) == count);

  const Buffer<uint32_t> copy(count);
  isomem::put(isomem::Host{}, copy.data(), array.data(), count, next_pe());
  settle();
  CHECK(first_wrong(copy.data(), count, [](size_t i) { return 3 * i; }) == count);
}

TEST_CASE("a spread array follows the ranks of its team", "[mapped]") {
  for (const TestTeam& team : test_teams()) {
    const SpreadArray<char> array(granule * team.size(), team.handle);
    CHECK(array.part(team.rank()).first == granule * team.rank());
    fill(array.data() + granule * team.rank(), 1, [](int) { return 1 + me(); });
    nvshmem_barrier_all();
    for (int rank = 0; rank < team.size(); ++rank)
      CHECK(read(array.data() + granule * rank, 1)[0] == 1 + team.members[rank]);
  }
}

TEST_CASE("a spread array takes its size once in all, and gives it all back", "[mapped]") {
  constexpr size_t part = 64 << 20;
  const size_t things = things_held();
  const size_t available = free_on_gpu();
  for (int round = 0; round < 3; ++round) {
    const SpreadArray<char> array(part * n_pes());
    if (on_gpu()) {
      CHECK(available - free_on_gpu() >= part);
      CHECK(available - free_on_gpu() < (part + part / 2) * n_pes());
    } else {
      CHECK(things_held() > things);
    }
  }
  CHECK(things_held() == things);
  CHECK(free_on_gpu() + part / 2 > available);
}

TEST_CASE("a spread array that one PE cannot make fails on all, and leaves nothing") {
  const size_t things = things_held();
  CHECK_THROWS_WITH(SpreadArray<char>(size_t{1} << 50), ContainsSubstring("ask for less"));
  CHECK_THROWS_WITH(SpreadArray<double>(SIZE_MAX / 4), ContainsSubstring("ask for less"));
  CHECK_THROWS_WITH(SpreadArray<char>(0), ContainsSubstring("at least one byte"));
  if (!all_are_mapped())
    CHECK_THROWS_WITH(SpreadArray<char>(1, NVSHMEM_TEAM_WORLD),
                      ContainsSubstring("cannot be mapped"));
  if (island_size() > 1)
    CHECK_THROWS_WITH(SpreadArray<char>(1 + me()), ContainsSubstring("the size"));

  if (!on_gpu()) {
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit small{island_rank() == island_size() - 1 ? granule / 2 : before.rlim_cur,
                       before.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    CHECK_THROWS_WITH(SpreadArray<char>(1), ContainsSubstring("ulimit -f"));
    setrlimit(RLIMIT_FSIZE, &before);
  }
  CHECK(things_held() == things);
}

TEST_CASE("cuBLAS multiplies by a matrix that is spread over the PEs", "[gpu][mapped]") {
  const std::string name = "libcublas.so." + std::to_string(CUDART_VERSION / 1000);
  void* const cublas = dlopen(name.c_str(), RTLD_NOW);
  if (cublas == nullptr) {
    WARN("Skipped: " << name << " is not installed.");
    return;
  }
  constexpr int n = 2500;
  const SpreadArray<float> matrix(size_t{n} * n);
  const Buffer<float> vectors(2 * n);
  const auto entry = [](size_t i) { return static_cast<float>(i % 13); };
  const auto [first, own] = matrix.part(me());
  fill(matrix.data() + first, own, [&, first = first](size_t i) { return entry(first + i); });
  fill(vectors.data(), n, [](int i) { return i % 3; });
  nvshmem_barrier_all();
  if (me() == 0) {
    using Gemv = int(void*, int, int, int, const float*, const float*, int, const float*, int,
                     const float*, float*, int);
    void* handle = nullptr;
    const float one = 1;
    REQUIRE(reinterpret_cast<int (*)(void**)>(dlsym(cublas, "cublasCreate_v2"))(&handle) == 0);
    REQUIRE(reinterpret_cast<Gemv*>(dlsym(cublas, "cublasSgemv_v2"))(
                handle, 0, n, n, &one, matrix.data(), n, vectors.data(), 1, &one,
                vectors.data() + n, 1) == 0);
    CHECK(first_wrong(vectors.data() + n, n, [&](size_t row) {
            float sum = 0;
            for (size_t column = 0; column < n; ++column)
              sum += entry(row + column * n) * (column % 3);
            return sum;
          }) == n);
    reinterpret_cast<int (*)(void*)>(dlsym(cublas, "cublasDestroy_v2"))(handle);
  }
}
