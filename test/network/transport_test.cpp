// What isomem/transport.h promises, between two endpoints in one process.
// TEST_NIC names an RDMA port to use instead of loopback.
#include "isomem/transport.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <deque>
#include <numeric>
#include <optional>
#include <span>

#include "common/library.h"
#include "common/owned.h"
#include "support/catch.h"

namespace isomem {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t most_message = 256 << 10;
constexpr size_t most_bytes = 1 << 20;
constexpr size_t most_receives = 32;

const char* const nic = std::getenv("TEST_NIC") != nullptr ? std::getenv("TEST_NIC") : "";

std::filesystem::path beside_tests(const char* file) {
  return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / file;
}

struct Variable {
  Variable(const char* name, const std::string& value) : name(name) {
    setenv(name, value.c_str(), 1);
  }
  ~Variable() { unsetenv(name); }
  const char* name;
};

struct Choice {
  std::string plugin;
  const char* provider = "";
  bool is_unruly = false;
  int gid_index = -1;
  int service_level = -1;
  int traffic_class = -1;
};

/// Those that were built.
std::vector<Choice> choices() {
  std::vector<Choice> all{{"ucx"}, {"libfabric"}};
  if (*nic == 0)
    all.push_back({"libfabric", "shm"});  // Addresses regions as verbs does, unlike tcp.
  std::erase_if(all, [](const Choice& choice) {
    return !exists(beside_tests("lib/isomem") / (choice.plugin + ".so"));
  });
  all.push_back({all.at(0).plugin, "", true});
  return all;
}

void check(const char* cause) {
  if (cause != nullptr) fail("{}", cause);
}

struct Outcome {
  bool is_complete = false;
  size_t bytes = 0;
  int peer = -1;
  std::string error;
};

struct Region {
  Mapping<char> memory;
  size_t bytes;
  void* handle = nullptr;
  isomem_blob key{};

  std::string text() const { return {memory.get(), bytes}; }
};

struct Side {
  Side(const Choice& choice, int rank, const char* interface = "lo", const char* port = nic)
      : rank(rank) {
    const Variable wraps("UNRULY_WRAPS", beside_tests("lib/isomem") / (choice.plugin + ".so"));
    const Library library =
        choice.is_unruly ? Library::plugin("unruly") : Library::plugin(choice.plugin);
    plugin = library.get<const isomem_transport>("isomem_transport_1");
    const isomem_transport_config config{rank,
                                         2,
                                         port,
                                         interface,
                                         choice.provider,
                                         choice.gid_index,
                                         choice.service_level,
                                         choice.traffic_class,
                                         -1,
                                         most_bytes,
                                         most_receives};
    check(plugin->open(&config, &endpoint));
  }
  ~Side() { plugin->close(endpoint.self); }

  void meet(const Side& other) const {
    check(plugin->add_peer(endpoint.self, other.rank, other.endpoint.address));
  }

  /// Shared memory, full of noise.
  Region& add_region(size_t bytes) {
    const Fd file(checked(memfd_create("region", MFD_CLOEXEC), "make a file"));
    checked(ftruncate(file.get(), bytes), "size a file");
    Region& region = regions.emplace_back(Region{map_pages<char>(bytes, file), bytes});
    static uint64_t noise = 1;
    for (uint64_t& word : std::span(reinterpret_cast<uint64_t*>(region.memory.get()), bytes / 8))
      word = noise = noise * 6364136223846793005 + 1;
    const isomem_region memory{region.memory.get(), bytes, 0, -1};
    check(plugin->add_region(endpoint.self, &memory, &region.handle, &region.key));
    return region;
  }

  void* add_key(const Region& remote) const {
    void* key = nullptr;
    check(plugin->add_key(endpoint.self, 1 - rank, remote.key, &key));
    return key;
  }

  /// Null if there is no room.
  Outcome* try_post(isomem_operation_kind kind, const Region& region, size_t at, size_t bytes,
                    void* key = nullptr, size_t offset = 0) {
    Outcome& outcome = outcomes.emplace_back();
    const isomem_operation operation{
        kind, 1 - rank, region.memory.get() + at, bytes, region.handle, key, offset, &outcome};
    if (plugin->post(endpoint.self, &operation) != 0) return &outcome;
    outcomes.pop_back();
    ++refusals;
    return nullptr;
  }

  void poll() {
    std::array<isomem_completion, 3> completions{};
    const int count = plugin->poll(endpoint.self, completions.data(), completions.size());
    for (const auto& [context, bytes, peer, error] : std::span(completions.data(), count)) {
      Outcome& outcome =
          context != nullptr ? *static_cast<Outcome*>(context) : outcomes.emplace_back();
      if (outcome.is_complete) FAIL("an operation has completed twice");
      outcome = {true, bytes, peer, error != nullptr ? error : ""};
    }
  }

  int rank;
  const isomem_transport* plugin;
  isomem_endpoint endpoint{};
  std::deque<Region> regions;
  std::deque<Outcome> outcomes;
  int refusals = 0;
};

/// Only `a` has added the other as a peer.
struct Pair {
  explicit Pair(const Choice& choice) {
    a.emplace(choice, 0);
    b.emplace(choice, 1);
    a->meet(*b);
  }

  bool poll_until(auto is_done, Clock::duration patience = 20s) {
    for (const auto deadline = Clock::now() + patience; Clock::now() < deadline;) {
      if (is_done()) return true;
      if (a) a->poll();
      if (b) b->poll();
    }
    return false;
  }

  Outcome& post(std::optional<Side>& side, const auto&... arguments) {
    Outcome* outcome = nullptr;
    REQUIRE(poll_until([&] { return (outcome = side->try_post(arguments...)) != nullptr; }));
    return *outcome;
  }

  void succeed(const Outcome& outcome) {
    REQUIRE(poll_until([&] { return outcome.is_complete; }));
    CAPTURE(outcome.error);
    REQUIRE(outcome.error.empty());
  }

  std::optional<Side> a, b;
};

#define FOR_EACH_PLUGIN                                  \
  const Choice choice = GENERATE(from_range(choices())); \
  CAPTURE(choice.plugin, choice.provider, choice.is_unruly)

/// What the process prints meanwhile.
std::string output_of(auto body) {
  const Fd file(checked(memfd_create("output", MFD_CLOEXEC), "make a file"));
  std::fflush(nullptr);
  const Fd out(dup(STDOUT_FILENO)), error(dup(STDERR_FILENO));
  dup2(file.get(), STDOUT_FILENO);
  dup2(file.get(), STDERR_FILENO);
  try {
    body();
  } catch (const Error& failure) {
    std::puts(failure.what());
  }
  std::fflush(nullptr);
  dup2(out.get(), STDOUT_FILENO);
  dup2(error.get(), STDERR_FILENO);
  std::string text(2000, '\0');
  text.resize(checked(pread(file.get(), text.data(), text.size(), 0), "read a file"));
  return text;
}

TEST_CASE("an endpoint uses the device that it is given") {
  FOR_EACH_PLUGIN;
  const Side side(choice, 0);
  const std::string_view port = nic;
  CHECK_THAT(
      side.endpoint.description,
      ContainsSubstring(*choice.provider != 0 ? fmt::format("over {}", choice.provider)
                        : port.empty()        ? "over tcp on lo"
                                       : fmt::format("on {}", port.substr(0, port.find(':')))));
  CHECK(side.endpoint.reaches_gpu == 0);
}

TEST_CASE("UCX takes the settings that it is given, unless the user has set its own") {
  if (choices()[0].plugin != "ucx") return;
  // It warns of any that nothing has taken.
  const std::string output = output_of([] { Side({"ucx", "", false, 1, 0, 32}, 0); });
  CAPTURE(output);
  CHECK(output.empty());
  if (*nic != 0) {
    const Choice absent_gid{.plugin = "ucx", .gid_index = 200};
    CHECK_THROWS(Side(absent_gid, 0));
    const Variable own("UCX_IB_GID_INDEX", "1");
    CHECK_NOTHROW(Side(absent_gid, 0));
  }
  const Variable own("UCX_NET_DEVICES", "lo");
  CHECK_THAT(Side({"ucx"}, 0, "nowhere0", "").endpoint.description, ContainsSubstring("on lo"));
}

TEST_CASE("an unknown device or provider is refused") {
  FOR_EACH_PLUGIN;
  if (*choice.provider != 0) return;
  CHECK_THROWS_WITH(Side(choice, 0, "nowhere0", ""), ContainsSubstring("nowhere0"));
  if (choice.plugin == "libfabric")
    CHECK_THROWS_WITH(Side({"libfabric", "pigeon"}, 0),
                      ContainsSubstring("no provider pigeon") && ContainsSubstring("tcp"));
}

TEST_CASE("messages of all sizes arrive whole, from a peer that was never added") {
  FOR_EACH_PLUGIN;
  Pair pair(choice);
  const Region& from = pair.a->add_region(2 * most_message);
  const Region& to = pair.b->add_region(2 * most_message);
  std::string expected = to.text();
  size_t at = 0;
  for (size_t power = 2; power <= most_message; power *= 2) {
    for (const size_t bytes : {power - 1, power, std::min(power + 1, most_message)}) {
      CAPTURE(bytes);
      const Outcome& sent = pair.post(pair.a, ISOMEM_SEND, from, ++at, bytes);
      // Every other message is there before its receive.
      if (at % 2 == 0) pair.poll_until([] { return false; }, 1ms);
      const Outcome& received = pair.post(pair.b, ISOMEM_RECEIVE, to, 3, most_message);
      pair.succeed(received);
      REQUIRE(received.bytes == bytes);
      pair.succeed(sent);
      expected.replace(3, bytes, from.memory.get() + at, bytes);
      REQUIRE((to.text() == expected));
    }
  }
}

TEST_CASE("a flood of messages arrives, each once") {
  FOR_EACH_PLUGIN;
  constexpr size_t count = 500;
  Pair pair(choice);
  const Region& from = pair.a->add_region(count * 8);
  const Region& to = pair.b->add_region(count * 8);
  const std::span sent(reinterpret_cast<uint64_t*>(from.memory.get()), count);
  std::iota(sent.begin(), sent.end(), 0);
  for (size_t i = 0; i < count + most_receives; ++i) {
    if (i >= most_receives) pair.succeed(pair.b->outcomes[i - most_receives]);
    if (i >= count) continue;
    pair.post(pair.b, ISOMEM_RECEIVE, to, i * 8, 8);
    pair.post(pair.a, ISOMEM_SEND, from, i * 8, 8);
  }
  for (const Outcome& outcome : pair.a->outcomes) pair.succeed(outcome);
  const std::span arrived(reinterpret_cast<uint64_t*>(to.memory.get()), count);
  if (choice.is_unruly) {
    CHECK(!std::ranges::is_sorted(arrived));
    CHECK(pair.a->refusals > 0);
  }
  std::ranges::sort(arrived);
  CHECK(std::ranges::equal(arrived, sent));
}

TEST_CASE("writes and reads touch their own bytes only, in regions that come and go") {
  FOR_EACH_PLUGIN;
  Pair pair(choice);
  const Region& local = pair.a->add_region(most_bytes + 4096);
  std::deque<std::pair<Region*, void*>> remotes;
  for (const size_t bytes : {1UL, 8UL, 100UL, 4097UL, 70001UL, most_bytes}) {
    Region& added = pair.b->add_region(most_bytes + 4096);
    remotes.emplace_back(&added, pair.a->add_key(added));
    if (remotes.size() > 2) {
      pair.a->plugin->remove_key(pair.a->endpoint.self, remotes[0].second);
      pair.b->plugin->remove_region(pair.b->endpoint.self, remotes[0].first->handle);
      remotes[0].first->memory.reset();
      remotes.pop_front();
    }
    for (const auto& [remote, key] : remotes) {
      CAPTURE(bytes);
      std::string here = local.text(), there = remote->text();
      there.replace(1001, bytes, here, 5, bytes);
      pair.succeed(pair.post(pair.a, ISOMEM_WRITE, local, 5, bytes, key, 1001));
      REQUIRE((remote->text() == there));
      here.replace(77, bytes, there, 4096, bytes);
      pair.succeed(pair.post(pair.a, ISOMEM_READ, local, 77, bytes, key, 4096));
      REQUIRE((local.text() == here));
    }
  }
}

TEST_CASE("a write does not complete before its bytes are there") {
  FOR_EACH_PLUGIN;
  Pair pair(choice);
  const Region& local = pair.a->add_region(64);
  const Region& remote = pair.b->add_region(64);
  void* const key = pair.a->add_key(remote);
  pair.succeed(pair.post(pair.a, ISOMEM_WRITE, local, 0, 8, key, 0));
  const Outcome& write = pair.post(pair.a, ISOMEM_WRITE, local, 0, 64, key, 0);
  for (const auto end = Clock::now() + 20ms; Clock::now() < end;) pair.a->poll();
  CHECK((!write.is_complete || remote.text() == local.text()));
  pair.succeed(write);
}

TEST_CASE("the loss of a peer is reported with its number") {
  FOR_EACH_PLUGIN;
  if (*choice.provider != 0) return;  // shm does not notice.
  Pair pair(choice);
  const Region& local = pair.a->add_region(most_bytes);
  void* const key = pair.a->add_key(pair.b->add_region(most_bytes));
  pair.succeed(pair.post(pair.a, ISOMEM_WRITE, local, 0, 8, key, 0));
  pair.b.reset();
  const Outcome& read = pair.post(pair.a, ISOMEM_READ, local, 0, most_bytes, key, 0);
  REQUIRE(pair.poll_until([&] { return read.is_complete; }, 60s));
  CHECK(!read.error.empty());
  CHECK(read.peer == 1);
}

TEST_CASE("a sender that was never added may leave without a word from the library") {
  FOR_EACH_PLUGIN;
  Pair pair(choice);
  const Outcome& received = pair.post(pair.b, ISOMEM_RECEIVE, pair.b->add_region(8), 0, 8);
  pair.succeed(pair.post(pair.a, ISOMEM_SEND, pair.a->add_region(8), 0, 8));
  pair.succeed(received);
  const std::string output = output_of([&] {
    pair.a.reset();
    pair.poll_until([] { return false; }, 20ms);
  });
  CAPTURE(output);
  CHECK(output.empty());
}

TEST_CASE("closing with operations posted is quick and silent") {
  FOR_EACH_PLUGIN;
  const int polls = GENERATE(0, 2, 50);
  CAPTURE(polls);
  Pair pair(choice);
  pair.b->meet(*pair.a);
  const Region& here = pair.a->add_region(most_bytes);
  const Region& there = pair.b->add_region(most_bytes);
  void* const key = pair.a->add_key(there);
  if (polls > 0) pair.succeed(pair.post(pair.a, ISOMEM_WRITE, here, 0, 8, key, 0));
  for (const size_t bytes : {most_message, 16UL, 20000UL, most_message}) {
    pair.a->try_post(ISOMEM_RECEIVE, here, 0, most_message);
    pair.a->try_post(ISOMEM_SEND, here, 0, bytes);  // Which nothing receives.
    pair.a->try_post(ISOMEM_WRITE, here, 0, bytes, key, 0);
    pair.a->try_post(ISOMEM_READ, here, 0, bytes, key, 0);
  }
  pair.b->try_post(ISOMEM_SEND, there, 0, most_message);
  pair.poll_until([left = polls]() mutable { return left-- == 0; });
  const auto start = Clock::now();
  const std::string output = output_of([&] {
    pair.a.reset();
    pair.b.reset();
  });
  CAPTURE(output);
  CHECK(output.empty());
  CHECK(Clock::now() - start < 5s);
}

TEST_CASE("the unruly plugin fails the send that it is told to") {
  const Variable failing("UNRULY_FAIL_AFTER", "3");
  Pair pair(choices().back());
  const Region& from = pair.a->add_region(8);
  for (int i = 0; i < 2; ++i) pair.succeed(pair.post(pair.a, ISOMEM_SEND, from, 0, 8));
  const Outcome& third = pair.post(pair.a, ISOMEM_SEND, from, 0, 8);
  pair.succeed(pair.post(pair.a, ISOMEM_SEND, from, 0, 8));
  CHECK(third.error == "injected failure");
  CHECK(third.peer == 1);
}

TEST_CASE("the unruly plugin drops sends if it is told to") {
  const Variable dropping("UNRULY_DROP", "1");
  Pair pair(choices().back());
  const Outcome& received = pair.post(pair.b, ISOMEM_RECEIVE, pair.b->add_region(8), 0, 8);
  const Outcome& sent = pair.post(pair.a, ISOMEM_SEND, pair.a->add_region(8), 0, 8);
  pair.a->poll();
  CHECK(sent.is_complete);
  CHECK(!pair.poll_until([&] { return received.is_complete; }, 50ms));
}

}  // namespace
}  // namespace isomem
