#include "host/allocator.h"

#include <random>

#include "support/catch.h"

using isomem::host::Allocator;

TEST_CASE("random allocations are aligned, disjoint and the same on a twin, and all come back") {
  constexpr size_t capacity = 64 << 20;
  std::mt19937_64 random(GENERATE(1, 2, 3, 4));
  Allocator allocator(capacity);
  Allocator twin(capacity);
  std::map<size_t, size_t> live;  // Start to end.
  int refusals = 0;

  for (int step = 0; step < 20000; ++step) {
    if (!live.empty() && random() % 100 < 45) {
      const auto victim = std::next(live.begin(), static_cast<ptrdiff_t>(random() % live.size()));
      REQUIRE(allocator.release(victim->first));
      REQUIRE_FALSE(allocator.release(victim->first));
      twin.release(victim->first);
      live.erase(victim);
      continue;
    }
    const size_t bytes = 1 + random() % (size_t{1} << random() % 22);
    const size_t alignment = size_t{1} << random() % 17;
    const auto offset = allocator.allocate(bytes, alignment);
    REQUIRE(offset == twin.allocate(bytes, alignment));
    if (!offset) {
      ++refusals;
      size_t end = 0;
      size_t widest_gap = capacity - live.rbegin()->second;
      for (const auto& [start, next_end] : live)
        widest_gap = std::max(widest_gap, start - std::exchange(end, next_end));
      REQUIRE(widest_gap < bytes + alignment + 2 * Allocator::unit);
      continue;
    }
    REQUIRE(*offset % std::max(alignment, Allocator::unit) == 0);
    const auto [range, fresh] = live.emplace(*offset, *offset + bytes);
    REQUIRE(fresh);
    REQUIRE(range->second <= (std::next(range) == live.end() ? capacity : std::next(range)->first));
    REQUIRE((range == live.begin() || std::prev(range)->second <= *offset));
  }

  CHECK(refusals > 0);
  for (const auto& [start, end] : live) allocator.release(start);
  CHECK(allocator.bytes_in_use() == 0);
  CHECK(allocator.allocate(capacity, 1) == 0);
}

TEST_CASE("a hole is reused before the heap grows, and absurd sizes are refused") {
  Allocator allocator(1 << 20);
  const size_t first = allocator.allocate(4096, 1).value_or(1);
  allocator.allocate(1, 1);
  allocator.release(first);
  CHECK(allocator.allocate(1000, 1) == first);
  CHECK_FALSE(allocator.allocate(SIZE_MAX, 1));
  CHECK_FALSE(allocator.allocate(1, size_t{1} << 63));
  CHECK_FALSE(allocator.release(first + 512));
}
