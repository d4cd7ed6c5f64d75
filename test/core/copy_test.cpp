#include "isomem/core/copy.h"

#include <numeric>
#include <random>

#include "support/catch.h"

using namespace isomem::core;

namespace {

/// A copy never syncs, so its members can run one after another.
template <int lane_count>
struct Member {
  static constexpr int lanes = lane_count;
  int index;
  int count;
  int rank() const { return index; }
  int size() const { return count; }
};

/// Counts the stores to each byte.
struct CountingSink : OnePlace {
  char* base;
  std::vector<int>* stores;
  size_t* narrowest;

  template <class W>
  void store(char* to, W word) const {
    arch::store(to, word);
    if (reinterpret_cast<uintptr_t>(to) % sizeof(W) != 0) FAIL("a misaligned store");
    for (size_t i = 0; i < sizeof(W); ++i) ++stores->at(to - base + i);
    *narrowest = std::min(*narrowest, sizeof(W));
  }
};

/// Returns the narrowest store, or 0 if the result is wrong.
template <int lanes>
size_t checked_copy(int members, size_t bytes, size_t dest_offset, size_t source_offset) {
  std::vector<char> source(bytes + 48);
  std::iota(source.begin(), source.end(), 1);
  std::vector<char> dest(bytes + 48, 0);
  std::vector<int> stores(dest.size());
  size_t narrowest = 16;
  // A plain copy takes shortcuts, and a put that must look its PE up takes none.
  std::vector<char> plain = dest;
  std::vector<char> by_long_copy = dest;
  const char* const from = &source[16 + source_offset];
  for (int rank = 0; rank < members; ++rank) {
    const Member<lanes> member{rank, members};
    copy(member, &dest[16 + dest_offset], from, bytes,
         CountingSink{{}, dest.data(), &stores, &narrowest});
    copy(member, &plain[16 + dest_offset], from, bytes);
    long_copy(member, &by_long_copy[16 + dest_offset], from, bytes);
  }
  if (plain != dest || by_long_copy != dest) return 0;
  for (size_t i = 0; i < dest.size(); ++i) {
    const bool inside = i - 16 - dest_offset < bytes;
    if (stores[i] != (inside ? 1 : 0) ||
        dest[i] != (inside ? source[i - dest_offset + source_offset] : 0))
      return 0;
  }
  return narrowest;
}

}  // namespace

TEST_CASE("every small size at every pair of offsets is stored exactly once") {
  for (size_t bytes = 0; bytes <= 257; ++bytes) {
    for (size_t offsets = 0; offsets < 256; ++offsets) {
      if (checked_copy<1>(1, bytes, offsets / 16, offsets % 16) == 0 ||
          checked_copy<32>(7, bytes, offsets / 16, offsets % 16) == 0) {
        FAIL(bytes << " bytes to offset " << offsets / 16 << " from " << offsets % 16);
      }
    }
  }
  SUCCEED();
}

TEST_CASE("groups of any size copy any range, and never split an aligned element") {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const int members = 1 + static_cast<int>(random() % 300);
    const size_t width = size_t{1} << random() % 4;
    const size_t bytes = random() % 40000 / width * width;
    const size_t dest_offset = random() % 16 / width * width;
    const size_t source_offset = random() % 16 / width * width;
    CAPTURE(members, bytes, dest_offset, source_offset);
    CHECK(checked_copy<32>(members, bytes, dest_offset, source_offset) >= width);
  }
}

TEST_CASE("a strided copy moves the named elements and no others") {
  const int members = GENERATE(1, 5, 64);
  std::vector<uint16_t> source(1000);
  std::iota(source.begin(), source.end(), 1);
  std::vector<uint16_t> dest(1000);
  std::vector<uint16_t> expected(1000);
  for (size_t i = 0; i < 301; ++i) expected[2 * i] = source[3 * i];
  for (int rank = 0; rank < members; ++rank) {
    copy_strided<2>(Member<32>{rank, members}, dest.data(), source.data(), 2, 3, 301);
  }
  CHECK(dest == expected);
}
