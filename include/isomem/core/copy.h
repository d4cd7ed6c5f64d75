// Moving bytes with a group of threads. Nothing here synchronises or knows of PEs.
//
// A load from a peer is a round trip, so speed is a matter of how many bytes are in flight: every
// thread issues a batch of wide loads before it stores the first.
#pragma once

#include "isomem/core/arch.h"

namespace isomem::core {

/// Where a copy goes. Other sinks have several places of equal alignment, or other instructions.
struct OnePlace {
  template <class Write>
  ISOMEM_FN void for_each_place(char* to, Write write) const {
    write(to);
  }
  template <class W>
  ISOMEM_FN void store(char* place, W word) const {
    arch::store(place, word);
  }
};

namespace detail {

ISOMEM_FN uint32_t low_bits(const void* pointer) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(pointer));
}

/// Reads vectors from an address that is a multiple of 16.
struct AlignedReader {
  static constexpr int batch = 5;
  using Raw = Vector;
  ISOMEM_FN static Raw read(const char* from) { return arch::load<Vector>(from); }
  ISOMEM_FN static Vector finish(const Raw& raw) { return raw; }
};

/// Reads vectors that start `shift` bits past a multiple of 4, as the five words around each.
template <int batch_size>
struct ShiftingReader {
  static constexpr int batch = batch_size;
  struct Raw {
    uint32_t word[5];
  };
  uint32_t shift;

  ISOMEM_FN static Raw read(const char* from) {
    Raw raw;
    ISOMEM_UNROLL
    for (size_t i = 0; i < 5; ++i) raw.word[i] = arch::load<uint32_t>(from + 4 * i);
    return raw;
  }
  ISOMEM_FN Vector finish(const Raw& raw) const {
    Vector vector;
    ISOMEM_UNROLL
    for (int i = 0; i < 4; ++i) {
      vector.word[i] = arch::funnel_shift(raw.word[i], raw.word[i + 1], shift);
    }
    return vector;
  }
};

/// Deals `count` vectors to a group of any size, `batch` to a thread at a time. Calls
/// `visit(to, from, room)`: the thread's k-th vector lies `k * lanes` vectors on, if that is less
/// than `room`. Those distances are constants, so one address register serves the whole batch.
/// If `twice`, whole batches get a `visit` of their own, which needs no tests.
template <int batch, bool twice = false, class Group, class Visit>
ISOMEM_FN void for_each_batch(const Group& group, char* dest, const char* source, size_t count,
                              Visit visit) {
  constexpr int lanes = Group::lanes;
  const int seats = (group.size() + lanes - 1) & -lanes;  // Members fill in for a short last warp.
  ISOMEM_NO_UNROLL
  for (int seat = group.rank(); seat < seats; seat += group.size()) {
    const ptrdiff_t warps_first = (seat & -lanes) * batch;
    const ptrdiff_t first = warps_first + (seat & (lanes - 1));
    const ptrdiff_t step = seats * batch;
    char* to = dest + 16 * first;
    const char* from = source + 16 * first;
    auto room = static_cast<ptrdiff_t>(count) - (twice ? warps_first : first);
    ISOMEM_NO_UNROLL
    for (; room >= (twice ? batch * lanes : 1); room -= step) {
      visit(to, from, twice ? ptrdiff_t{batch} * lanes : room);
      to += 16 * step;
      from += 16 * step;
    }
    if constexpr (twice) {
      arch::pin(seat);
      const int rest = static_cast<int>(room) - (seat & (lanes - 1));
      if (rest > 0) visit(to, from, rest);
    }
  }
}

template <class Group, class Sink, class Reader>
ISOMEM_FN void copy_vectors(const Group& group, const Sink& sink, const Reader& reader, char* dest,
                            const char* source, size_t count) {
  constexpr int lanes = Group::lanes;
  const auto visit = [&](char* to, const char* from, auto room) {
    // Left unset, these registers would count as live through every loop around the call.
    typename Reader::Raw raw[Reader::batch]{};
    ISOMEM_UNROLL
    for (int k = 0; k < Reader::batch; ++k) {
      if (k == 0 || k * lanes < room) raw[k] = reader.read(from + 16 * lanes * k);
    }
    sink.for_each_place(to, [&](char* place) {
      ISOMEM_UNROLL
      for (int k = 0; k < Reader::batch; ++k) {
        if (k == 0 || k * lanes < room) sink.store(place + 16 * lanes * k, reader.finish(raw[k]));
      }
    });
  };
  for_each_batch<Reader::batch, is_same<Sink, OnePlace>>(group, dest, source, count, visit);
}

/// Holds a word whose width, the grain, is known only at run time. Separate tests of its bits
/// become predicated instructions, where a switch would be a slow chain of branches.
struct Grain {
  uint64_t bits = 0;

  ISOMEM_FN void load(const char* from, uint32_t grain) {
    if ((grain & 8) != 0) bits = arch::load<uint64_t>(from);
    if ((grain & 4) != 0) bits = arch::load<uint32_t>(from);
    if ((grain & 2) != 0) bits = arch::load<uint16_t>(from);
    if ((grain & 1) != 0) bits = arch::load<uint8_t>(from);
  }

  template <class Sink>
  ISOMEM_FN void store(const Sink& sink, char* to, uint32_t grain) const {
    sink.for_each_place(to, [&](char* place) {
      if ((grain & 8) != 0) sink.store(place, bits);
      if ((grain & 4) != 0) sink.store(place, static_cast<uint32_t>(bits));
      if ((grain & 2) != 0) sink.store(place, static_cast<uint16_t>(bits));
      if ((grain & 1) != 0) sink.store(place, static_cast<uint8_t>(bits));
    });
  }
};

/// How the members take turns at the words of a copy.
struct Turns {
  uint32_t grain;  ///< The widest unit that the addresses and the length all allow.
  uint32_t
      first;  ///< This member's offset. Rank 0's is last: it signals, and starts on the vectors.
  uint32_t round;  ///< The bytes of one word for each member.

  template <class Group>
  ISOMEM_FN Turns(const Group& group, const char* to, const char* from, size_t bytes) {
    const uint32_t bits = low_bits(to) | low_bits(from) | static_cast<uint32_t>(bytes) | 16;
    grain = bits & (0 - bits);
    first = grain * (group.size() - 1 - group.rank());
    round = grain * group.size();
  }
};

/// Copies a word of whichever of these types has that `size`, by predicated instructions alone. It
/// is faster than a `Grain`, but takes registers for each type.
template <class W, class... Others, class Sink>
ISOMEM_FN void copy_word(const Sink& sink, char* to, const char* from, uint32_t size) {
  W word{};
  if ((size & sizeof(W)) != 0) word = arch::load<W>(from);
  if constexpr (sizeof...(Others) != 0) copy_word<Others...>(sink, to, from, size);
  if ((size & sizeof(W)) != 0) sink.for_each_place(to, [&](char* at) { sink.store(at, word); });
}

/// The caller takes turns with the other members, from the word at `first` on.
template <class W, uint32_t batch>
ISOMEM_FN void copy_words(char* to, const char* from, uint32_t first, uint32_t members,
                          uint32_t bytes) {
  const uint32_t round = sizeof(W) * members;
  int left = static_cast<int>(bytes - first);
  to += first;
  from += first;
  ISOMEM_NO_UNROLL
  do {
    W words[batch]{};
    ISOMEM_UNROLL
    for (uint32_t k = 0; k < batch; ++k) {
      if (static_cast<int>(k * round) < left) words[k] = arch::load<W>(from + k * round);
    }
    ISOMEM_UNROLL
    for (uint32_t k = 0; k < batch; ++k) {
      if (static_cast<int>(k * round) < left) arch::store(to + k * round, words[k]);
    }
    to += batch * round;
    from += batch * round;
    left -= batch * round;
  } while (left > 0);
}

}  // namespace detail

/// `copy`, if it is `wanted` and only a few words for each member. For so few, it does not pay to
/// find the vectors among them, and each branch costs as much as a load.
template <class Group, class Sink = OnePlace>
ISOMEM_FN bool try_short_copy(const Group& group, char* to, const char* from, size_t bytes,
                              bool wanted, const Sink& sink = {}) {
  using namespace detail;
  const Turns turns(group, to, from, bytes);
  const uint32_t grain = turns.grain;
  // For most types the compiler knows that the length is a multiple of 4, and drops two widths.
  const uint32_t sizes = bytes % 4 == 0 ? 16 | 8 | 4 : 31;
  if (wanted & (bytes <= turns.round) & ((grain & sizes) != 0)) {
    uint32_t size = turns.first < static_cast<uint32_t>(bytes) ? grain : 0;
    arch::pin(size);
    copy_word<Vector, uint64_t, uint32_t, uint16_t, uint8_t>(sink, to + turns.first,
                                                             from + turns.first, size & sizes);
    return true;
  }
  constexpr uint32_t few = Group::lanes == 1 ? 64 : 16;
  if (!is_same<Sink, OnePlace> || !(wanted & (bytes <= (grain == 16 ? 4 : few) * turns.round)))
    return false;
  const auto by = [&](auto word) {
    constexpr uint32_t batch = Group::lanes == 1 && sizeof(word) <= 4 ? 8 : 4;
    copy_words<decltype(word), batch>(to, from, turns.first, group.size(), bytes);
    return true;
  };
  if (grain >= 8) return grain == 8 ? by(uint64_t{}) : by(Vector{});
  if (grain == 4) return by(uint32_t{});
  return grain == 2 ? by(uint16_t{}) : by(uint8_t{});
}

/// `copy` for any length, but not the fastest for a short one.
template <class Group, class Sink = OnePlace>
ISOMEM_FN void long_copy(const Group& group, char* to, const char* from, size_t bytes,
                         const Sink& sink = {}) {
  using namespace detail;
  arch::pin(to, from, bytes);
  const Turns turns(group, to, from, bytes);
  const uint32_t grain = turns.grain;
  const uint32_t round = turns.round;

  // The body is whole vectors of the destination. A shifting read spills up to a word over either
  // end of it, which head and tail must then cover.
  const uint32_t skew = (low_bits(from) - low_bits(to)) & 15;
  const uint32_t spill = skew != 0 ? 4 : 0;
  const uint32_t head = ((0 - low_bits(to) - spill) & 15) + spill;
  constexpr uint32_t batch = Group::lanes == 1 ? 4 : is_same<Sink, OnePlace> ? 1 : 2;
  const bool all_ends = grain != 16 && (bytes <= batch * round || bytes < head + spill);
  const size_t vectors = all_ends ? 0 : (bytes - head - spill) / 16;

  const auto ends = static_cast<uint32_t>(bytes - 16 * vectors);
  ISOMEM_NO_UNROLL
  for (uint32_t first = turns.first; first < ends; first += batch * round) {
    Grain words[batch];
    const auto each = [&](auto visit) {
      ISOMEM_UNROLL
      for (uint32_t k = 0; k < batch; ++k) {
        const uint32_t i = first + k * round;
        visit(words[k], i < head ? i : i + 16 * vectors, i < ends ? grain : 0);
      }
    };
    each([&](Grain& word, size_t at, uint32_t width) { word.load(from + at, width); });
    each([&](Grain& word, size_t at, uint32_t width) { word.store(sink, to + at, width); });
  }
  if (vectors == 0) return;
  if (skew == 0) {
    copy_vectors(group, sink, AlignedReader{}, to + head, from + head, vectors);
  } else {
    // Other sinks need the registers, and spend their time on stores.
    copy_vectors(group, sink, ShiftingReader<is_same<Sink, OnePlace> ? 4 : 3>{8 * (skew & 3)},
                 to + head, from + head - (skew & 3), vectors);
  }
}

/// Copies any number of bytes between any addresses, touching nothing outside either range. No
/// store is narrower than the addresses and the length allow.
template <class Group, class Sink = OnePlace>
ISOMEM_FN void copy(const Group& group, void* dest, const void* source, size_t bytes,
                    const Sink& sink = {}) {
  char* const to = static_cast<char*>(dest);
  const char* const from = static_cast<const char*>(source);
  if (!try_short_copy(group, to, from, bytes, true, sink)) long_copy(group, to, from, bytes, sink);
}

/// Copies `count` aligned elements of `width` bytes. Strides count elements.
template <size_t width, class Group>
ISOMEM_FN void copy_strided(const Group& group, void* dest, const void* source,
                            ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count) {
  using W = Word<width>;
  constexpr int batch = 4;
  const ptrdiff_t step = group.size();
  W* to = static_cast<W*>(dest) + group.rank() * dest_stride;
  const W* from = static_cast<const W*>(source) + group.rank() * source_stride;
  if (step != 1 && count <= static_cast<size_t>(step)) {
    if (group.rank() < static_cast<int>(count)) arch::store(to, arch::load<W>(from));
    return;
  }
  const auto move = [&](bool is_whole, int room) {
    W element[batch]{};
    ISOMEM_UNROLL
    for (int k = 0; k < batch; ++k, from += step * source_stride) {
      if (k == 0 || is_whole || k * group.size() < room) element[k] = arch::load<W>(from);
    }
    ISOMEM_UNROLL
    for (int k = 0; k < batch; ++k, to += step * dest_stride) {
      if (k == 0 || is_whole || k * group.size() < room) arch::store(to, element[k]);
    }
  };

  auto left = static_cast<ptrdiff_t>(count);
  ISOMEM_NO_UNROLL
  for (; left >= batch * step; left -= batch * step) move(true, 0);
  if (static_cast<int>(left) > group.rank()) move(false, static_cast<int>(left) - group.rank());
}

}  // namespace isomem::core
