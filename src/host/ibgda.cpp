#include "host/ibgda.h"

#include <cstring>

#include "common/library.h"

namespace isomem::host {
namespace {

using namespace std::chrono_literals;
using transport::ibgda::Address;
namespace ibgda = core::ibgda;

static_assert(Memory::granule == size_t{1} << ibgda::Piece::granule_bits);

template <class T>
std::string_view text_of(const T* items, size_t count = 1) {
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

template <class T>
T item_of(std::string_view text, size_t index = 0) {
  T item;
  std::memcpy(&item, text.data() + index * sizeof(T), sizeof(T));
  return item;
}

/// The NIC counts from 0 in 16 bits. Ours start just below their own wrap, so that tests cross it.
void prepare(const ibgda::QueuePair& pair, uint32_t number, uint32_t key, uint64_t* doorbell) {
  constexpr uint32_t first = 0 - (1U << 16);
  *pair.control() = {first, first + pair.depth, {first, first}, number, key, doorbell};
  // As if the lap before the first had succeeded.
  for (uint32_t i = 0; i < pair.depth; ++i) pair.completion(i)[pair.entry - 1] = 1;
}

bool are_right(const device::NicProbe::Words& seen) {
  constexpr uint64_t old = device::NicProbe::old;
  constexpr uint64_t operand = device::NicProbe::operand;
  constexpr uint64_t low = UINT32_MAX;
  const uint64_t results[]{old + operand, old & operand, (old & ~low) | ((old + operand) & low),
                           old | (operand & low)};
  bool right = seen.stored == operand && seen.by_host == operand && seen.written == seen.source &&
               seen.read == seen.source;
  for (int i = 0; i < 4; ++i) {
    right &= seen.targets[i] == results[i] &&
             ibgda::old_value(seen.replies[i], i < 2 ? 8 : 4) == (i < 2 ? old : old & low);
  }
  return right;
}

}  // namespace

Ibgda::Ibgda(bootstrap::Control& control, Backend& backend, const Settings& settings,
             const std::string& port, const core::State& state)
    : control_(control), backend_(backend), state_(state), file_bytes_(state.stride) {
  const auto everyone = control.everyone();
  core::Nic& nic = state_.nic;
  nic.depth = settings.queue_depth == 0 ? 256 : std::min(settings.queue_depth, 4096U);
  nic.bytes_each = QueuePair::bytes(nic.depth);
  nic.default_lanes = settings.default_lanes;
  const size_t most_pairs = most_lanes * everyone.size();
  control.all_or_none(everyone, [&] {
    if (settings.staged) fail("ISOMEM_STAGED is set; unset it");
    if (!backend.orders_nic_writes())
      fail("this GPU's running kernels may see a NIC's writes out of order");
    adapter_.reset(Library::plugin("ibgda").get<decltype(isomem_ibgda_1)>("isomem_ibgda_1")(
        {port, settings.gid_index, settings.service_level, settings.traffic_class,
         settings.pkey_index}));
    doorbell_ =
        std::make_unique<Doorbell>(backend, adapter_->doorbell, settings.ringer, most_pairs);

    const size_t granules = state.stride / Memory::granule;
    const size_t pieces_at = sizeof(uint64_t) * (1 + most_pairs / 32);
    const size_t keys_at = pieces_at + sizeof(ibgda::Piece) * granules;
    const size_t row_bytes = round_up(sizeof(uint32_t) * (everyone.size() + 1), Allocator::unit);
    tables_ = reserve(keys_at + (granules + 1) * row_bytes);
    grow(tables_, keys_at + row_bytes);
    rows_.allocate(row_bytes, 1);  // The first stays zero.
    rings_ = reserve(most_pairs * nic.bytes_each);
    char* const tables = tables_.range.get();
    nic.queue_pairs = rings_.range.get();
    nic.lanes = reinterpret_cast<uint32_t*>(tables);
    nic.in_use = reinterpret_cast<uint64_t*>(tables) + 1;
    nic.pieces = reinterpret_cast<ibgda::Piece*>(tables + pieces_at);
    nic.keys = reinterpret_cast<uint32_t*>(tables + keys_at);
    open_loopback();
  });
  for (const std::string_view text : control.share(everyone, text_of(&adapter_->address)))
    addresses_.push_back(item_of<Address>(text));
  add_lanes(nic.default_lanes);
  check();
}

std::string Ibgda::description() const {
  return adapter_->description + (doorbell_->is_relayed() ? ", with a CPU thread to ring" : "");
}

Ibgda::Arena Ibgda::reserve(size_t bytes) {
  bytes = round_up(bytes, Memory::granule);
  return {backend_.memory().reserve(bytes), std::exchange(file_bytes_, file_bytes_ + bytes)};
}

void Ibgda::grow(Arena& arena, size_t bytes) {
  if (bytes <= arena.bytes) return;
  const size_t more = round_up(bytes - arena.bytes, Memory::granule);
  char* const end = arena.range.get() + arena.bytes;
  arena.pieces.push_back(backend_.memory().create(end, more, arena.file_offset + arena.bytes));
  arena.bytes += more;
  backend_.zero(end, more);
}

void Ibgda::write(const void* dest, const void* source, size_t bytes) {
  backend_.copy(const_cast<void*>(dest), source, bytes, {});
  backend_.quiet();
}

auto Ibgda::with_region(char* start, size_t bytes, auto use) const {
  const Fd dma_buf = backend_.memory().dma_buf(start, bytes);
  return use(isomem_region{start, bytes, backend_.device() ? 1 : 0, dma_buf.get()});
}

void Ibgda::open_loopback() {
  constexpr uint32_t depth = 8;
  const uint32_t bytes = QueuePair::bytes(depth);
  loopback_memory_ = map_pages<char>(bytes);
  QueuePairs& made = *queue_pairs_.emplace_back(
      adapter_->create({loopback_memory_.get(), bytes, 0, -1}, 0, 1, depth));
  prepare({loopback_memory_.get(), depth}, made.numbers[0], made.key, adapter_->doorbell);
  made.connect(0, adapter_->address, made.numbers[0]);
  loopback_.mailbox = &backend_.mailbox();
  loopback_.nic = {loopback_memory_.get(), bytes, depth, 1, nullptr, &loopback_in_use_};
}

void Ibgda::add_lanes(uint32_t count) {
  const auto everyone = control_.everyone();
  const core::Nic& nic = state_.nic;
  const size_t first = lanes_ * everyone.size();
  const size_t pairs = count * everyone.size();
  std::unique_ptr<QueuePairs> made;
  control_.all_or_none(everyone, [&] {
    if (count > most_lanes - lanes_)
      fail("there can be {} queue pairs to each PE, and are {}; ask for fewer", most_lanes, lanes_);
    // A registration takes whole granules, and may share the first with an earlier one.
    const size_t start = first * nic.bytes_each;
    const size_t before = start % Memory::granule;
    const size_t bytes = round_up(before + pairs * nic.bytes_each, Memory::granule);
    grow(rings_, start - before + bytes);
    made = with_region(nic.queue_pairs + start - before, bytes, [&](const isomem_region& region) {
      return adapter_->create(region, before, pairs, nic.depth);
    });
    std::vector<char> image(nic.bytes_each);
    for (size_t i = 0; i < pairs; ++i) {
      prepare({image.data(), nic.depth}, made->numbers[i], made->key, doorbell_->of(first + i));
      write(QueuePair::at(nic, first + i).memory, image.data(), image.size());
    }
  });
  const auto numbers = control_.share(everyone, text_of(made->numbers.data(), pairs));
  control_.all_or_none(everyone, [&] {
    for (size_t i = 0; i < pairs; ++i) {
      const size_t pe = i % everyone.size();
      made->connect(i, addresses_[pe], item_of<uint32_t>(numbers[pe], i - pe + state_.my_pe));
    }
  });
  queue_pairs_.push_back(std::move(made));
  lanes_ += count;
  write(nic.lanes, &lanes_, sizeof(lanes_));
}

void Ibgda::set_pieces(size_t offset, size_t bytes, ibgda::Piece piece) {
  const std::vector<ibgda::Piece> pieces(bytes / Memory::granule, piece);
  write(state_.nic.pieces + offset / Memory::granule, pieces.data(), pieces.size() * sizeof(piece));
}

void Ibgda::expose(char* start, size_t bytes, size_t offset) {
  const auto everyone = control_.everyone();
  const size_t row_bytes = sizeof(uint32_t) * (everyone.size() + 1);
  Exposed exposed{bytes, *rows_.allocate(row_bytes, 1)};
  const uint32_t* const row = state_.nic.keys + exposed.row / sizeof(uint32_t);
  try {
    control_.all_or_none(everyone, [&] {
      grow(tables_, reinterpret_cast<const char*>(row) + row_bytes - tables_.range.get());
      exposed.keys = with_region(start, bytes, [&](const isomem_region& region) {
        return adapter_->expose(region, offset);
      });
    });
  } catch (const SharedError&) {
    rows_.release(exposed.row);
    throw;
  }
  std::vector<uint32_t> keys;
  {
    const std::scoped_lock lock(mutex_);  // A peer's atomic may come as soon as it has the key.
    exposed_[offset] = exposed;
  }
  for (const std::string_view text : control_.share(everyone, text_of(&exposed.keys->remote)))
    keys.push_back(item_of<uint32_t>(text));
  keys.push_back(exposed.keys->local);
  write(row, keys.data(), row_bytes);
  set_pieces(offset, bytes,
             {static_cast<uint32_t>((offset + bytes) / Memory::granule),
              static_cast<uint32_t>(row - state_.nic.keys)});
}

void Ibgda::remove(const void* start) {
  std::unique_lock lock(mutex_);
  const auto entry = exposed_.extract(static_cast<const char*>(start) - state_.base);
  lock.unlock();
  if (!entry) return;
  set_pieces(entry.key(), entry.mapped().bytes, {});
  rows_.release(entry.mapped().row);
}

/// Each PE sends the next the requests of a `NicProbe`, from a kernel if it has a GPU, and itself
/// an atomic from the host. The memory stands in at offset 0, which is never exposed otherwise.
void Ibgda::check() {
  using Probe = device::NicProbe;
  const auto everyone = control_.everyone();
  Arena memory;
  control_.all_or_none(everyone, [&] {
    memory = reserve(Memory::granule);
    grow(memory, Memory::granule);
    Probe::Words before{.source = ~Probe::old};
    std::ranges::fill(before.targets, Probe::old);
    write(memory.range.get(), &before, sizeof(before));
  });
  expose(memory.range.get(), Memory::granule, 0);
  const std::shared_ptr<char> exposure(state_.base, [this](char* base) { remove(base); });
  const int next = (state_.my_pe + 1) % state_.n_pes;
  const Reader from_backend = reader_of(backend_);
  const auto await = [](const QueuePair& pair, const Reader& read, int pe) {
    const auto deadline = std::chrono::steady_clock::now() + 5s;  // Allows one retransmission.
    while (!has_completed(pair, read, newest_request(pair, read), pe)) {
      if (std::chrono::steady_clock::now() > deadline)
        fail(
            "its self-check did not finish; check the link, NVSHMEM_IB_GID_INDEX and the "
            "partition");
      std::this_thread::sleep_for(100us);
    }
  };
  control_.all_or_none(everyone, [&] {
    if (!backend_.try_run(Probe{next}, state_, 10s)) fail("its self-check did not run");
    await(QueuePair::at(state_.nic, next), from_backend, next);
    const ibgda::Place word{offsetof(Probe::Words, by_host), exposed_.at(0).keys->remote};
    ibgda::post(loopback_, 0,
                [&] { return ibgda::atomic(core::Amo::add, word, 8, Probe::operand, 0); });
    await(QueuePair::at(loopback_.nic, 0), std::memcpy, state_.my_pe);
  });
  control_.all_or_none(everyone, [&] {
    Probe::Words seen{};
    from_backend(&seen, memory.range.get(), sizeof(seen));
    if (!are_right(seen)) fail("its self-check gave a wrong value");
  });
}

void Ibgda::drain_kernels() {
  const std::scoped_lock lock(draining_);
  const Reader read = reader_of(backend_);
  const std::vector<uint64_t> now = words_in_use(state_, read);
  drained_.resize(now.size());
  std::vector<uint64_t> drained = now;
  for (const uint32_t index : pairs_in_use(now, drained_)) {
    const QueuePair pair = QueuePair::at(state_.nic, index);
    // A poster counts itself in before it publishes, and the next drain must not miss it.
    ibgda::Control control{};
    read(&control, pair.control(), offsetof(ibgda::Control, number));
    if (control.reserved != control.turn.blocks) drained[index / 32] = drained_[index / 32];
    const uint32_t request = newest_request(pair, read);
    while (!has_completed(pair, read, request, index % state_.n_pes)) std::this_thread::yield();
  }
  drained_ = drained;
}

/// A kernel that has posted may be waiting for something else, and never look at its completions.
void Ibgda::watch(std::function<void(const std::string& cause)> fail) {
  const std::shared_ptr mover = backend_.make_mover();
  watcher_ = helper_thread([this, fail = std::move(fail), mover](const std::stop_token& stop) {
    const Reader read = [&](void* dest, const void* source, size_t bytes) {
      mover->copy(dest, source, bytes);
    };
    const auto look_at = [](const QueuePair& pair, const Reader& read, int pe) {
      // The newest may never have been rung, if its successor waits for room behind an error.
      if (!has_completed(pair, read, newest_request(pair, read), pe))
        throw_any_error(pair, read, pe);
    };
    try {
      mover->bind_thread();
      while (nap(stop, 250ms)) {
        look_at(QueuePair::at(loopback_.nic, 0), std::memcpy, state_.my_pe);
        const std::vector<uint64_t> now = words_in_use(state_, read);
        for (const uint32_t index : pairs_in_use(now, std::vector<uint64_t>(now.size())))
          look_at(QueuePair::at(state_.nic, index), read, index % state_.n_pes);
      }
    } catch (const Error& error) {
      fail(error.what());
    }
  });
}

uint64_t Ibgda::atomic(core::Amo op, char* word, uint32_t bytes, uint64_t value,
                       uint64_t expected) {
  const size_t offset = word - state_.base;
  std::unique_lock lock(mutex_);
  const ibgda::Place place{offset, std::prev(exposed_.upper_bound(offset))->second.keys->remote};
  lock.unlock();
  return ibgda::old_value(
      ibgda::fetch(loopback_, 0, [&] { return ibgda::atomic(op, place, bytes, value, expected); }),
      bytes);
}

void Ibgda::modify(char* word, uint32_t bytes, const std::function<void(void*)>& update) {
  const size_t skew = reinterpret_cast<uintptr_t>(word) % 4;  // Of a 16-bit word.
  bytes = std::max(bytes, 4U);
  for (uint64_t seen = atomic(core::Amo::add, word - skew, bytes, 0, 0), old = ~seen;
       seen != old;) {
    uint64_t updated = old = seen;
    update(reinterpret_cast<char*>(&updated) + skew);
    seen = atomic(core::Amo::compare_swap, word - skew, bytes, updated, old);
  }
}

}  // namespace isomem::host
