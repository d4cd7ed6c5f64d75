#include "host/network.h"

#include <fmt/ranges.h>

#include <bit>
#include <future>
#include <sstream>

#include "common/library.h"
#include "common/log.h"
#include "common/machine.h"
#include "host/crossing.h"

namespace isomem::host {
namespace {

using namespace std::chrono_literals;
using core::queue::Cursors;
using transport::Wire;

/// UCX knows InfiniBand and RoCE best, but not Slingshot or EFA.
std::vector<std::string> transports_to_try(const Settings& settings, const std::string& nic) {
  const std::string& wanted = settings.transport;
  if (wanted == "none") fail("NVSHMEM_REMOTE_TRANSPORT is none; unset it");
  if (wanted == "ibrc" || wanted == "ibdevx") {
    if (nic.empty())
      fail("NVSHMEM_REMOTE_TRANSPORT is {}, but no RDMA port is active; unset it", wanted);
    return {"ucx"};
  }
  if (wanted != "auto") return {wanted};
  if (!settings.provider.empty()) return {"libfabric"};
  std::error_code ignored;
  if (NameFilter({"efa", "rdmap"}).admits(nic) || std::filesystem::exists("/dev/cxi0", ignored))
    return {"libfabric", "ucx"};
  return {"ucx", "libfabric"};
}

uint64_t apply_atomic(void* word, const transport::Record& record,
                      const transport::Record::Operands& operands) {
  const device::Type type = device::type_from_code(record.type);
  if (type.width != record.width || record.op > static_cast<int>(core::Amo::compare_swap) ||
      (type.width < 4 && type.kind != device::Type::Kind::floating))
    fail("a peer's atomic is garbled; run one version of Isomem");
  uint64_t old = 0;
  const device::Atomic atomic{
      static_cast<core::Amo>(record.op), type, 0, word, operands.value, operands.expected, &old};
  atomic(core::Thread{}, device::alone);
  return old;
}

uint64_t apply_by_nic(Ibgda& ibgda, char* word, const transport::Record& record,
                      const transport::Record::Operands& operands) {
  const auto op = static_cast<core::Amo>(record.op);
  if (core::ibgda::has_atomic(op, record.type))
    return ibgda.atomic(op, word, record.width, operands.value, operands.expected);
  uint64_t old = 0;
  ibgda.modify(word, record.width, [&](void* copy) { old = apply_atomic(copy, record, operands); });
  return old;
}

}  // namespace

Network::Network(bootstrap::Control& control, Backend& backend, const Reach& reach,
                 const Settings& settings, const std::string& interface)
    : control_(control),
      backend_(backend),
      reach_(reach),
      depth_(settings.queue_depth == 0 ? 4096 : settings.queue_depth) {
  open(settings, interface);
  const bool can_be_direct =
      !settings.staged &&
      (!backend.device() || (endpoint_->reaches_gpu() && backend.memory().suits_nics()));
  is_direct_ = std::ranges::all_of(control.gather(control.everyone(), "init", {can_be_direct}),
                                   [](auto& record) { return record.values[0] != 0; });
  try {
    if (is_direct_) check_nic();
  } catch (const SharedError& error) {
    give_up_nic(error);
    open(settings, interface);  // The failure may have closed connections.
  }
}

void Network::open(const Settings& settings, const std::string& interface) {
  const auto everyone = control_.everyone();
  std::string nic;
  std::string candidates;
  control_.all_or_none(everyone, [&] {
    if (const auto nearest = Machine().nic_for(backend_.pci_address(), settings.nics))
      nic = nearest->name;
    candidates = fmt::format("{}", fmt::join(transports_to_try(settings, nic), " "));
  });
  port_ = nic;
  const isomem_transport_config config{control_.rank(),
                                       static_cast<int>(everyone.size()),
                                       nic.c_str(),
                                       interface.c_str(),
                                       settings.provider.c_str(),
                                       settings.gid_index,
                                       settings.service_level,
                                       settings.traffic_class,
                                       backend_.ordinal(),
                                       transport::most_bytes_by_nic,
                                       Wire::receives};
  std::vector<std::string> causes;
  std::istringstream names(
      std::string(control_.share(everyone, candidates)[0]));  // All must take the same.
  for (std::string name; names >> name;) {
    try {
      control_.all_or_none(everyone, [&] {
        endpoint_.emplace(*Library::plugin(name).get<const isomem_transport>("isomem_transport_1"),
                          config);
      });
      const auto addresses = control_.share(everyone, endpoint_->address());
      return endpoint_->learn_addresses({addresses.begin(), addresses.end()});
    } catch (const SharedError& error) {
      endpoint_.reset();
      causes.push_back(fmt::format("{} failed {}", name, error.what()));
    }
  }
  throw SharedError(
      NVSHMEMX_ERROR_NOT_SUPPORTED,
      fmt::format("{}; NVSHMEM_REMOTE_TRANSPORT takes ucx or libfabric, which must be installed "
                  "when Isomem is built",
                  fmt::join(causes, ", and ")));
}

void Network::stop() {
  expect_leaving();
  if (proxy_) proxy_->thread() = {};
  if (ibgda_) ibgda_->stop();
}

Network::~Network() {
  stop();
  endpoint_.reset();  // Operations that are still posted point into all the rest.
}

core::Queues Network::make_queues(Cursors* cursors) {
  Cursors start{};
  std::ranges::fill(start.heads, transport::Proxy::first_index);
  std::ranges::fill(start.known_tails, transport::Proxy::first_index);
  std::ranges::fill(start.done, transport::Proxy::first_index);
  backend_.copy(cursors, &start, sizeof(start), {});
  backend_.quiet();

  const size_t bytes = core::queue::rings * core::queue::Ring::bytes(depth_);
  char* const memory = pinned_.emplace_back(backend_.pin(bytes)).get();
  std::memset(memory, 0, bytes);
  const core::Queues queues{memory, cursors, depth_, 64, backend_.device() || ibgda_ ? ~0U : 0};
  for (int i = 0; i < core::queue::rings; ++i)
    core::arch::store(core::queue::Ring(queues, i).tail(), transport::Proxy::first_index);
  return queues;
}

Network::Room Network::make_room(size_t bytes) {
  Room room{.bytes = std::bit_ceil(std::max(bytes, Memory::granule))};
  room.range = backend_.memory().reserve(room.bytes);
  room.piece = backend_.memory().create_apart(room.range.get(), room.bytes);
  return room;
}

core::Relay* Network::make_relays() {
  relays_ = make_room(core::Relay::count * sizeof(core::Relay));
  backend_.zero(relays_.range.get(), relays_.bytes);
  backend_.quiet();
  return reinterpret_cast<core::Relay*>(relays_.range.get());
}

char* Network::room_for_source(int handle, size_t bytes) {
  const std::scoped_lock lock(sources_mutex_);
  std::list<Room>& rooms = sources_[handle];
  if (rooms.empty() || rooms.back().bytes < bytes) rooms.push_back(make_room(bytes));
  return rooms.back().range.get();
}

/// Among mapped PEs, a source that only its own PE reads may lie anywhere.
void Network::check_source(const core::queue::Request& request) {
  const auto kind = static_cast<core::Kind>(request.header.kind);
  const auto* const source = reinterpret_cast<const char*>(request.b);
  const bool is_private = (kind == core::Kind::fcollect || kind == core::Kind::alltoall ||
                           kind == core::Kind::gather) &&
                          core::peer_pointer(state_, source, state_.my_pe) == nullptr;
  if (is_private && (!backend_.reaches(source) || backend_.holds_up_proxy(source)))
    fail(
        "a kernel's collective across the network has its source in shared, stack or cudaMalloc "
        "memory; give it one from nvshmem_malloc");
}

void Network::open_ibgda(const Settings& settings, const core::State& state) try {
  const auto everyone = control_.everyone();
  control_.agree(everyone, "init", {{"NVSHMEM_IB_ENABLE_IBGDA", settings.ibgda}});
  if (!settings.ibgda) return;
  control_.agree(everyone, "init", {{"NVSHMEM_IBGDA_NUM_RC_PER_PE", settings.default_lanes}});
  ibgda_ = std::make_unique<Ibgda>(control_, backend_, settings, port_, state);
  if (control_.rank() == 0)
    say("IBGDA, which has not run on hardware, passed its self-check on {}. Kernels that are "
        "compiled without -DISOMEM_IBGDA use the proxy; the NIC does all atomics",
        ibgda_->description());
} catch (const SharedError& error) {
  if (control_.rank() == 0) say("going on with the proxy, because IBGDA failed {}", error.what());
}

void Network::start(core::State& state, core::State& host_state, const Settings& settings,
                    Fail fail) {
  const Fail unless_leaving = [this, fail = std::move(fail)](const std::string& cause) {
    // If a peer has died, the control plane is about to say so, and knows who was first. If it has
    // finalized, this PE is about to.
    const auto stays_for = [this](std::chrono::milliseconds time) {
      for (; time > 0ms && !leaving_; time -= 10ms) std::this_thread::sleep_for(10ms);
      return !leaving_;
    };
    has_failed_ = true;
    const std::chrono::milliseconds delay = failure_delay_;
    if (stays_for(500ms) && delay != 0ms)
      say("{}; the job ends in {:g} s unless a PE turns out to be lost", cause,
          delay.count() / 1e3);
    if (stays_for(delay)) fail(cause);
  };
  open_ibgda(settings, state);
  control_.all_or_none(control_.everyone(), [&] {
    kernels_cursors_ = &core::team_table(state)->cursors;
    state.queues = make_queues(kernels_cursors_);
    if (backend_.device() || !is_direct_) state.queues.relays = make_relays();
    host_state.queues = state.queues;
    std::vector<core::Queues> queues{state.queues};
    if (backend_.device()) {
      host_state.queues = queues.emplace_back(make_queues(host_cursors_.get()));
      host_state.queues.most_bytes_by_words = 0;  // Only the proxy can read every kind of source.
    }
    if (ibgda_) {
      state.nic = ibgda_->nic();
      if (!backend_.device()) host_state.nic = state.nic;
      ibgda_->watch(unless_leaving);
    }
    state_ = host_state;

    mover_ = backend_.make_mover();
    char* const pool = pinned_.emplace_back(mover_->pin(Wire::pool_bytes)).get();
    endpoint_->add_region(pool, Wire::pool_bytes, false);
    pin(pool, Wire::pool_bytes, false);

    if (is_direct_ || ibgda_) mover_->expect_nic_writes();
    wire_.emplace(*endpoint_, *mover_, pool, state.my_pe, state.n_pes);
    mail_.emplace(*wire_, *mover_);
    // A message costs a GPU two more copies, but on the CPU many small ones travel together.
    const size_t least = backend_.device() ? 1 : 64 << 10;
    // Over TCP a read gains nothing, and UCX aborts its target if the reader dies.
    const size_t least_read = !port_.empty() || backend_.device() ? least : SIZE_MAX;
    const auto atomic = [this](char* word, const transport::Record& record,
                               const transport::Record::Operands& operands) {
      uint64_t old = 0;
      if (!ibgda_) {
        mover_->modify(word, record.width,
                       [&](void* at) { old = apply_atomic(at, record, operands); });
        return old;
      }
      while (!mover_->has_done(mover_->mark())) continue;  // It may be the signal of a copy.
      return apply_by_nic(*ibgda_, word, record, operands);
    };
    remote_.emplace(*endpoint_, *wire_, *mover_, *mail_,
                    transport::Remote::Setup{state.my_pe, state.base, least, least_read,
                                             backend_.device().has_value(), atomic});
    const auto collective = [this](const core::queue::Request& request) {
      check_source(request);
      return cross_islands({*mail_, *wire_, *mover_, state_, reach_},
                           layouts_.at(request.header.team), request);
    };
    proxy_.emplace(*remote_, *wire_, *mover_, queues,
                   transport::Proxy::Hooks{collective, unless_leaving});
  });
}

std::string Network::description() const {
  return endpoint_->description() + (is_direct_ ? "" : ", staged through host memory");
}

std::string Network::pin(void* start, size_t bytes, bool on_gpu) {
  const Fd dma_buf = on_gpu ? backend_.memory().dma_buf(start, bytes) : Fd();
  return endpoint_->pin({start, bytes, on_gpu ? 1 : 0, dma_buf.get()});
}

std::unique_lock<std::mutex> Network::pause() {
  return proxy_ ? proxy_->pause() : std::unique_lock<std::mutex>();
}

void Network::share_region(char* start, size_t bytes) {
  std::string key;
  control_.all_or_none(control_.everyone(), [&] {
    const auto lock = pause();
    endpoint_->add_region(start, bytes, true);
    if (is_direct_) key = pin(start, bytes, backend_.device().has_value());
  });
  if (!is_direct_) return;
  const auto keys = control_.share(control_.everyone(), key);
  const auto lock = pause();
  endpoint_->region_at(start)->packed_keys.assign(keys.begin(), keys.end());
}

void Network::give_up_nic(const SharedError& error) {
  is_direct_ = false;
  if (control_.rank() == 0)
    say("going on with new memory staged through the host, because the NIC failed {}; see "
        "isomem-info",
        error.what());
}

/// Each PE has the NIC write a word of its memory to the next PE's.
void Network::check_nic() {
  const auto everyone = control_.everyone();
  const int me = control_.rank();
  const int size = static_cast<int>(everyone.size());
  Reservation range;
  std::unique_ptr<Piece> piece;
  std::array<int64_t, 2> words{me, -1};
  control_.all_or_none(everyone, [&] {
    range = backend_.memory().reserve(Memory::granule);
    piece = backend_.memory().create(range.get(), Memory::granule, 0);
    backend_.copy(range.get(), words.data(), sizeof(words), {});
    backend_.quiet();
  });
  const std::shared_ptr<char> region(range.get(),
                                     [this](char* start) { endpoint_->remove_region(start); });
  share_region(range.get(), Memory::granule);

  // The polling goes on until all have finished, since a peer's write may need it.
  std::promise<std::string> outcome;
  auto poller = helper_thread([&](const std::stop_token& stop) {
    const isomem_operation write{.kind = ISOMEM_WRITE,
                                 .peer = (me + 1) % size,
                                 .local = range.get(),
                                 .bytes = 8,
                                 .context = this};
    for (bool posted = false, told = false; !stop.stop_requested(); std::this_thread::yield()) {
      isomem_completion done{};
      try {
        posted = posted || told || endpoint_->post(write, range.get() + 8);
        if (endpoint_->poll(&done, 1) == 0) continue;
        if (done.error != nullptr) fail("{}", done.error);
        if (!std::exchange(told, true)) outcome.set_value({});
      } catch (const Error& error) {
        if (!std::exchange(told, true)) outcome.set_value(error.what());
      }
    }
  });
  control_.all_or_none(everyone, [&] {
    auto cause = outcome.get_future();
    if (cause.wait_for(10s) != std::future_status::ready) fail("its self-check did not finish");
    if (const std::string text = cause.get(); !text.empty()) fail("{}", text);
  });
  poller = {};
  control_.all_or_none(everyone, [&] {
    const auto* const seen =
        static_cast<const int64_t*>(backend_.view(range.get(), sizeof(words), words.data(), {}));
    if (seen[1] != (me + size - 1) % size) fail("its self-check gave a wrong value");
  });
}

void Network::expose(char* start, size_t bytes) {
  if (ibgda_) ibgda_->expose(start, bytes);  // Its atomics have no other way, so this may throw.
  try {
    share_region(start, bytes);
  } catch (const SharedError& error) {
    const auto lock = pause();
    endpoint_->unpin(*endpoint_->region_at(start));
    give_up_nic(error);
  }
}

void Network::add_local(void* start, size_t bytes) {
  try {
    const auto lock = pause();
    endpoint_->add_region(start, bytes, false);
    if (!is_direct_) return;
    pin(start, bytes, backend_.is_on_gpu(start));
  } catch (const Error& error) {
    return say("the {} bytes at {} will be staged, because the NIC failed: {}", bytes, start,
               error.what());
  }
  const uint32_t yes = 1;
  backend_.copy(&kernels_cursors_->proxy_takes_buffers, &yes, sizeof(yes), {});
  backend_.quiet();
}

void Network::remove(const void* start) {
  const auto lock = pause();
  endpoint_->remove_region(start);
  if (ibgda_) ibgda_->remove(start);
}

void Network::set_team(int handle, std::shared_ptr<const Layout> layout) {
  const std::scoped_lock of_sources(sources_mutex_);
  sources_.erase(handle);
  const auto lock = pause();
  layouts_[handle] = std::move(layout);
}

void Network::drain_kernels() {
  if (ibgda_) ibgda_->drain_kernels();
  Cursors copy{};
  const core::queue::Backlog backlog(
      static_cast<const Cursors*>(backend_.view(kernels_cursors_, sizeof(copy), &copy, {})));
  if (backlog.is_done) return;
  core::queue::Request request = backlog.drain_request();
  request.header.of_kernels = 1;
  core::queue::ask(state_, request);
}

}  // namespace isomem::host
