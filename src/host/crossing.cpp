#include "host/crossing.h"

#include <bit>
#include <ranges>

#include "bootstrap/members.h"
#include "bootstrap/rendezvous.h"
#include "host/checks.h"

namespace isomem::host {
namespace {

using core::Collective;
using core::Kind;
using transport::chunk_bytes;
using transport::Parcel;
using transport::Task;

/// Up to here, a round saved is worth more than the bytes that two shots would save.
constexpr size_t most_bytes_in_one_shot = 32 << 10;
constexpr size_t most_peers_in_one_shot = 8;

/// How many chunks are sent before the first is awaited.
constexpr size_t lead = 2;
static_assert(lead < transport::Mail::most_ahead / 2);

/// In the order of the inputs. Sixteen-bit floats are combined in float.
template <class T>
void fold(core::Op op, T* results, const std::vector<Parcel>& inputs, size_t count) {
  constexpr size_t block = 2048;
  using Wide = decltype(core::arch::widen(T{}));
  core::with_op<T>(op, [&](auto apply) {
    std::array<Wide, block> totals;
    for (size_t first = 0; first < count; first += block) {
      const size_t here = std::min(block, count - first);
      const auto input = [&](size_t i) {
        return reinterpret_cast<const T*>(inputs[i].data()) + first;
      };
      std::transform(input(0), input(0) + here, totals.begin(),
                     [](T x) { return core::arch::widen(x); });
      for (size_t i = 1; i < inputs.size(); ++i) {
        std::transform(
            totals.begin(), totals.begin() + here, input(i), totals.begin(),
            [&](Wide total, T x) { return static_cast<Wide>(apply(total, core::arch::widen(x))); });
      }
      std::transform(totals.begin(), totals.begin() + here, results + first, core::arch::narrow<T>);
    }
  });
}

class Run : Crossing {
 public:
  Run(const Crossing& means, const Layout& layout, const core::queue::Request& request)
      : Crossing(means),
        team_(layout),
        lane_(request.header.team << 8 | request.header.channel),
        type_(device::type_from_code(request.header.type)),
        c_{static_cast<Kind>(request.header.kind),
           static_cast<core::Op>(request.header.op),
           static_cast<int>(request.header.pe),
           reinterpret_cast<char*>(request.a),
           reinterpret_cast<const char*>(request.b),
           request.c,
           request.c},
        subject_{request.header.kind, request.header.op, request.header.type, request.header.pe,
                 request.c} {}

  Task operator()() {
    if (c_.kind == Kind::fcollect) return fcollect();
    if (c_.kind == Kind::reduce_scatter) return reduce_scatter();
    return c_.kind == Kind::barrier || c_.can_slice() ? along_rail() : exchange();
  }

 private:
  /// Letters are smaller in a large team, whose inboxes would otherwise add up.
  static size_t chunk_among(size_t peers) {
    return std::clamp(std::bit_floor((8 << 20) / peers), size_t{4096}, chunk_bytes);
  }
  static size_t chunks_in(size_t bytes, size_t chunk) { return (bytes + chunk - 1) / chunk; }

  /// What the members must agree on. Every letter carries it.
  struct Subject {
    uint64_t kind : 3, op : 4, type : 3, root : 15, bytes : 39;
  };
  uint64_t subject() const { return std::bit_cast<uint64_t>(subject_); }
  c::Signature signature(uint64_t subject) const {
    const auto s = std::bit_cast<Subject>(subject);
    return {Kind(s.kind),     core::Op(s.op),       uint8_t(s.type), c::Signature::any_scope,
            uint16_t(s.root), uint16_t(lane_ >> 8), s.bytes};
  }

  auto send(int member, const void* source, size_t bytes) {
    return [=, this] { return mail.send(lane_, team_.members[member], subject(), source, bytes); };
  }

  auto receive(int member, size_t bytes, Parcel& into) {
    return [=, this, &into] {
      const int pe = team_.members[member];
      const auto letter = mail.take(lane_, pe);
      if (!letter) {
        core::arch::store_relaxed<uint32_t>(&state.mailbox->late_pe, lane_ >> 8 << 16 | (pe + 1));
        return false;
      }
      if (letter->subject != subject() || letter->payload.bytes != bytes)
        fail("{}", explain_mismatch(signature(subject()), pe, signature(letter->subject)));
      into = letter->payload;
      return true;
    };
  }

  char* on_member(const char* address, int member) const {
    return core::in_slot(state, address, state.slot_of(team_.members[member]));
  }

  void write(char* dest, const Parcel& parcel) {
    if (parcel.bytes != 0) mover.copy(dest, parcel.data(), parcel.bytes);
    wire.hold(parcel);
  }

  /// Between this PE's memory and a neighbour's. Within one GPU, it must go by way of the host.
  void copy(char* dest, const char* source, size_t bytes, int neighbour) {
    if (dest == source) return;
    reach.shares_gpu[team_.members[neighbour]] ? write(dest, mover.read(source, bytes))
                                               : mover.copy(dest, source, bytes);
  }

  void write_to_island(char* dest, const Parcel& parcel) {
    write(dest, parcel);
    for (const int member : team_.neighbours()) {
      if (member == team_.rank || parcel.bytes == 0) continue;
      const bool is_beside = reach.shares_gpu[team_.members[member]];
      mover.copy(on_member(dest, member), is_beside ? parcel.data() : dest, parcel.bytes);
    }
    wire.hold(parcel);
  }

  Parcel total_of(const std::vector<Parcel>& inputs) const {
    if (inputs.size() == 1 || inputs[0].bytes == 0) return inputs[0];
    const auto result = Parcel::make(inputs[0].bytes);
    device::with_type(type_, [&]<class T>(T) {
      fold(c_.op, reinterpret_cast<T*>(result.second), inputs, inputs[0].bytes / sizeof(T));
    });
    return result.first;
  }

  /// Combines what the members send with this one's `own`.
  Task combine(const std::vector<int>& members, Parcel own, Parcel& result) {
    std::vector<Parcel> inputs(members.size(), own);
    for (size_t i = 0; i < members.size(); ++i) {
      if (members[i] != team_.rank) co_await receive(members[i], own.bytes, inputs[i]);
    }
    result = total_of(inputs);
  }

  Parcel read(const char* source, size_t bytes) {
    return bytes == 0 ? Parcel{} : mover.read(source, bytes);
  }

  /// The members in the same seat of every island are a rail, which sees to one share of the
  /// buffer.
  Task along_rail() {
    const int seat = team_.own().seat;
    Collective mine = core::island_share(c_, seat, team_.workers);
    if (c_.kind == Kind::barrier ? seat != 0 : mine.bytes == 0) co_return;
    std::vector<int> rail;
    for (const auto& island : team_.islands) rail.push_back(island[seat]);
    if (c_.kind == Kind::broadcast) {
      std::ranges::rotate(rail, rail.begin() + team_.places[c_.root].island);
      co_await broadcast(rail, mine);
      co_return;
    }
    if (team_.neighbours().size() > 1)
      mine.source = mine.dest;  // The kernel has combined the island's.
    const bool is_small = mine.bytes <= most_bytes_in_one_shot;
    if (is_small && rail.size() <= most_peers_in_one_shot) {
      co_await reduce_in_one_shot(rail, mine);
    } else if (is_small && !(state.tuning.in_rank_order && c_.kind == Kind::reduce)) {
      co_await reduce_by_tree(rail, mine);
    } else {
      co_await reduce_in_two_shots(rail, mine);
    }
  }

  Task reduce_in_one_shot(const std::vector<int>& rail, const Collective& c) {
    for (const int member : rail) {
      if (member != team_.rank) co_await send(member, c.source, c.bytes);
    }
    Parcel result{};
    co_await combine(rail, read(c.source, c.bytes), result);
    write_to_island(c.dest, result);
  }

  Task reduce_by_tree(const std::vector<int>& rail, const Collective& c) {
    const int me = team_.own().island;
    std::vector<int> family{team_.rank};
    for (const int child : bootstrap::children_of(me, static_cast<int>(rail.size())))
      family.push_back(rail[child]);
    Parcel result{};
    co_await combine(family, read(c.source, c.bytes), result);
    if (me != 0) {
      co_await send(rail[bootstrap::parent_of(me)], result.data(), c.bytes);
      co_await receive(rail[bootstrap::parent_of(me)], c.bytes, result);
    }
    for (size_t i = 1; i < family.size(); ++i) co_await send(family[i], result.data(), c.bytes);
    write_to_island(c.dest, result);
  }

  /// Each member combines one slice and passes it on. The three stages overlap, chunk by chunk, and
  /// each has its own lane.
  Task reduce_in_two_shots(const std::vector<int>& rail, const Collective& c) {
    const size_t me = team_.own().island;
    const size_t slice = core::slice_length(c.bytes, rail.size());
    const size_t chunk = chunk_among(rail.size());
    const auto piece = [&](size_t owner, size_t k) {
      return c.slice(owner, slice).slice(k, chunk);
    };
    const auto others = std::views::iota(size_t{1}, rail.size());
    const auto after_me = [&](size_t distance) { return (me + distance) % rail.size(); };
    Run second_shot = *this;
    second_shot.lane_ |= core::channels;
    for (size_t k = 0; k < chunks_in(slice, chunk) + 2 * lead; ++k) {
      for (const size_t distance : others) {
        const Collective theirs = piece(after_me(distance), k);
        if (theirs.bytes != 0) co_await send(rail[after_me(distance)], theirs.source, theirs.bytes);
      }
      Parcel result{};
      if (const Collective mine = piece(me, k - lead); k >= lead && mine.bytes != 0) {
        co_await combine(rail, read(mine.source, mine.bytes), result);
        for (const size_t distance : others)
          co_await second_shot.send(rail[after_me(distance)], result.data(), mine.bytes);
        write_to_island(mine.dest, result);
      }
      for (const size_t distance : others) {
        const Collective theirs = piece(after_me(distance), k - 2 * lead);
        if (k < 2 * lead || theirs.bytes == 0) continue;
        co_await second_shot.receive(rail[after_me(distance)], theirs.bytes, result);
        write_to_island(theirs.dest, result);
      }
    }
  }

  /// Down a tree from the root's island. With enough chunks it is a chain, so that each link
  /// carries the data once.
  Task broadcast(const std::vector<int>& rail, const Collective& c) {
    const size_t me = bootstrap::index_in(rail, team_.rank);
    const size_t chunks = chunks_in(c.bytes, chunk_bytes);
    const size_t fan_out = chunks >= rail.size() ? 1 : c.bytes > most_bytes_in_one_shot ? 2 : 8;
    for (size_t k = 0; k < chunks; ++k) {
      const Collective piece = c.slice(k, chunk_bytes);
      Parcel data{};
      if (me == 0) {
        data = mover.read(on_member(piece.source, c.root), piece.bytes);
      } else {
        co_await receive(rail[(me - 1) / fan_out], piece.bytes, data);
      }
      for (size_t child = me * fan_out + 1; child <= me * fan_out + fan_out && child < rail.size();
           ++child)
        co_await send(rail[child], data.data(), piece.bytes);
      write_to_island(piece.dest, data);
    }
  }

  /// Runs `give(member, piece)` for every member, and a little later `take(piece)`, chunk by chunk.
  template <class Give, class Take>
  Task in_step(Give give, Take take) {
    const size_t size = team_.members.size();
    const size_t chunk = chunk_among(size);
    const size_t chunks = chunks_in(c_.bytes, chunk);
    for (size_t k = 0; k < chunks + lead; ++k) {
      for (size_t distance = 1; k < chunks && distance <= size; ++distance)
        co_await give(static_cast<int>((team_.rank + distance) % size), c_.slice(k, chunk));
      if (k >= lead) co_await take(c_.slice(k - lead, chunk));
    }
  }

  /// Takes the part of each member that `is_sender`, and has `place` put it in the destination.
  template <class IsSender>
  Task take_parts(Collective piece, IsSender is_sender, void (Run::*place)(char*, const Parcel&)) {
    for (int member = 0; member < std::ssize(team_.members); ++member) {
      if (is_neighbour(member) || !is_sender(member)) continue;
      Parcel part{};
      co_await receive(member, piece.bytes, part);
      (this->*place)(piece.dest_for(member), part);
    }
  }

  bool is_neighbour(int member) const { return team_.places[member].island == team_.own().island; }

  /// The member of an island that deals with `member` on its behalf.
  int stand_in(int island, int member) const {
    const auto& seats = team_.islands[island];
    return seats[team_.places[member].seat % seats.size()];
  }

  /// A part crosses to each island once, where one member hands it round.
  Task fcollect() {
    const auto stands_in = [this](int receiver, int sender) {
      return stand_in(team_.places[receiver].island, sender) == receiver;
    };
    return in_step(
        [=, this](int member, Collective piece) -> Task {
          if (is_neighbour(member)) {
            copy(on_member(piece.dest_for(team_.rank), member), piece.source, piece.bytes, member);
          } else if (stands_in(member, team_.rank)) {
            co_await send(member, piece.source, piece.bytes);
          }
        },
        [=, this](Collective piece) {
          return take_parts(
              piece, [=, this](int member) { return stands_in(team_.rank, member); },
              &Run::write_to_island);
        });
  }

  /// Alltoall, scatter and gather, in which every byte has one place to go.
  Task exchange() {
    return in_step(
        [this](int member, Collective piece) -> Task {
          const int me = team_.rank;
          if (!is_neighbour(member)) {
            if (piece.has_data(me, member))
              co_await send(member, piece.source_for(member), piece.bytes);
          } else if (piece.kind ==
                     Kind::scatter) {  // In place, only the receiver knows where its part goes.
            if (member == piece.root)
              copy(piece.dest, on_member(piece.source_for(me), member), piece.bytes, member);
          } else if (piece.has_data(me, member)) {
            copy(on_member(piece.dest_for(me), member), piece.source_for(member), piece.bytes,
                 member);
          }
        },
        [this](Collective piece) {
          return take_parts(
              piece, [this](int member) { return c_.has_data(member, team_.rank); }, &Run::write);
        });
  }

  /// A part leaves each island once, as the total of its members'.
  Task reduce_scatter() {
    const auto island_total = [this](int member, const Collective& piece) {
      std::vector<Parcel> parts;
      for (const int neighbour : team_.neighbours())
        parts.push_back(read(on_member(piece.source_for(member), neighbour), piece.bytes));
      return total_of(parts);
    };
    std::vector<int> senders;
    for (int island = 0; island < std::ssize(team_.islands); ++island)
      senders.push_back(stand_in(island, team_.rank));
    // In place, a result lands on the first part. Its reader says when the neighbours' are free.
    const int reader = stand_in(team_.own().island, 0);
    const auto free_first_part = [&]() -> Task {
      for (const int neighbour : team_.neighbours()) {
        if (neighbour != reader) co_await send(neighbour, nullptr, 0);
      }
    };
    const auto give = [&](int member, Collective piece) -> Task {
      if (is_neighbour(member) || stand_in(team_.own().island, member) != team_.rank) co_return;
      const bool is_alone =
          team_.neighbours().size() == 1;  // Then the mover need not be waited for.
      const Parcel total = is_alone ? Parcel{} : island_total(member, piece);
      co_await send(member, is_alone ? piece.source_for(member) : total.data(), piece.bytes);
      if (member == 0) co_await free_first_part();
    };
    const auto take = [&](Collective piece) -> Task {
      const Parcel own = island_total(team_.rank, piece);
      Parcel result{};
      if (team_.rank == 0) co_await free_first_part();
      if (team_.rank != reader) co_await receive(reader, 0, result);
      co_await combine(senders, own, result);
      write(piece.dest, result);
    };
    co_await in_step(give, take);
  }

  const Layout& team_;
  uint64_t lane_;
  device::Type type_;
  Collective c_;
  Subject subject_;
};

}  // namespace

Task cross_islands(Crossing means, std::shared_ptr<const Layout> layout,
                   core::queue::Request request) {
  Run run(means, *layout, request);
  co_await run();
}

}  // namespace isomem::host
