#include "api/support.h"

namespace {

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

struct Queries : Body {
  static constexpr bool has(Scope scope) { return scope == Scope::thread || scope == Scope::host; }
  int* symmetric;
  Verdict* verdict;
  int me;
  int n_pes;

  template <class Where>
  ANYWHERE void operator()(Where /*at*/) const {
    EXPECT(verdict, nvshmem_my_pe() == me && nvshmem_n_pes() == n_pes);
    EXPECT(verdict, nvshmem_team_my_pe(NVSHMEM_TEAM_WORLD) == me &&
                        nvshmem_team_n_pes(NVSHMEM_TEAM_WORLD) == n_pes);
    EXPECT(verdict, nvshmem_team_my_pe(NVSHMEM_TEAM_INVALID) == -1);
    EXPECT(verdict, nvshmem_ptr(symmetric + 1, me) == symmetric + 1);
    EXPECT(verdict, nvshmem_ptr(verdict, me) == nullptr);
    if (is_isomem)
      EXPECT(verdict,
             nvshmem_ptr(symmetric, n_pes) == nullptr && nvshmem_ptr(symmetric, -1) == nullptr);

    int version[3] = {};
    nvshmem_info_get_version(version, version + 1);
    EXPECT(verdict, version[0] == 1 && version[1] == 3);
    nvshmemx_vendor_get_version_info(version, version + 1, version + 2);
    EXPECT(verdict, 10000 * version[0] + 100 * version[1] + version[2] == NVSHMEM_VENDOR_VERSION);
    char name[NVSHMEM_MAX_NAME_LEN];
    nvshmem_info_get_name(name);
    EXPECT(verdict, name[0] == NVSHMEM_VENDOR_STRING[0]);
  }
};

struct SignalledPut : Body {
  static constexpr bool has(Scope scope) { return is_isomem || scope != Scope::host; }
  uint8_t* dest;
  const uint8_t* source;
  size_t bytes;
  uint64_t* signal;
  int pe;

  template <class Where>
  ANYWHERE void operator()(Where at) const {
    untyped::put_signal(at, dest, source, bytes, signal, 1, NVSHMEM_SIGNAL_ADD, pe);
  }
};

}  // namespace

TEST_CASE("queries give the same answers on the host and in a kernel") {
  const Symmetric<int> symmetric(2);
  for (const Scope scope : scopes({Scope::thread, Scope::host})) {
    const auto verdict = visible<Verdict>(1);
    run(scope, Queries{{}, symmetric, verdict.get(), me(), n_pes()});
    CHECK_VERDICT(verdict);
  }
}

TEST_CASE("nvshmem_ptr reaches the copy of every PE that shares memory, and is null for others") {
  const Symmetric<int> numbers(std::vector<int>{0, 100 + me()});
  for (int pe = 0; pe < n_pes(); ++pe) {
    const bool is_mapped =
        nvshmem_team_translate_pe(NVSHMEM_TEAM_WORLD, pe, NVSHMEM_TEAM_SHARED) >= 0;
    int number = 0;
    if (const void* const theirs = nvshmem_ptr(numbers + 1, pe))
      copy_bytes(&number, theirs, sizeof(number));
    CHECK(number == (is_mapped ? 100 + pe : 0));
  }
}

TEST_CASE("allocations are aligned, and calloc clears reused memory") {
  if (me() == 0) {  // These two make no barrier.
    CHECK(nvshmem_malloc(0) == nullptr);
    nvshmem_free(nullptr);
  }
  const Symmetric<uint8_t> first(1);
  CHECK(address_of(first) % 512 == 0);
  void* const aligned = nvshmem_align(1 << 20, 10);
  CHECK(address_of(aligned) % (1 << 20) == 0);
  nvshmem_free(aligned);

  static_cast<void>(Symmetric<uint8_t>(pattern(me(), 6000)));
  void* const zeroed = nvshmem_calloc(2000, 3);
  std::vector<uint8_t> found(6000, 1);
  copy_bytes(found.data(), zeroed, found.size());
  CHECK(found == std::vector<uint8_t>(6000));
  nvshmem_free(zeroed);
}

TEST_CASE("an impossible allocation gives null on every PE, and the job goes on", "[isomem]") {
  CHECK(nvshmem_malloc(size_t{1} << 45) == nullptr);
  CHECK(nvshmem_malloc(SIZE_MAX) == nullptr);
  CHECK(nvshmem_calloc(SIZE_MAX / 2 + 2, 2) == nullptr);
  CHECK(Symmetric<int>(std::vector<int>{7}).read() == std::vector<int>{7});
}

TEST_CASE("a put spans two chunks, its signal lies in a third, and the heap grows between calls") {
  constexpr size_t step = 32 << 20;
  constexpr size_t bytes = 100000;
  const Symmetric<uint8_t> source(pattern(me(), bytes));
  std::vector<void*> held;
  for (const Scope scope : scopes()) {
    CAPTURE(name_of(scope));
    // The heap grows a step at a time, so a step from an aligned start is always a seam.
    held.push_back(nvshmem_align(step, step / 2));
    nvshmem_free(held.back());
    auto* const area = static_cast<uint8_t*>(held.back() = nvshmem_align(step, step + bytes));
    auto* const signal =
        static_cast<uint64_t*>(held.emplace_back(nvshmem_align(step, sizeof(uint64_t))));
    uint64_t signalled = 0;
    copy_bytes(signal, &signalled, sizeof(signalled));
    settle();
    uint8_t* const dest = area + step - bytes / 2 - 1;
    if (!run(scope, SignalledPut{{}, dest, source, bytes, signal, next_pe()})) continue;
    std::vector<uint8_t> found(bytes);
    copy_bytes(found.data(), dest, bytes);
    copy_bytes(&signalled, signal, sizeof(signalled));
    CHECK(found == pattern(previous_pe(), bytes));
    CHECK(signalled == 1);
  }
  for (void* const memory : held) nvshmem_free(memory);
}
