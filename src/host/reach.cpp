#include "host/reach.h"

#include <algorithm>

#include "common/log.h"
#include "host/sharing.h"

namespace isomem::host {
namespace {

using bootstrap::Control;
using bootstrap::index_in;
using bootstrap::Members;

/// The PEs with this one's clique, if they span nodes.
std::vector<int> clique_around(Control& control, const std::string& clique) {
  const auto cliques = control.share(control.everyone(), clique);
  std::vector<int> members;
  bool spans_nodes = false;
  for (const int pe : control.everyone()) {
    if (clique.empty() || cliques[pe] != clique) continue;
    members.push_back(pe);
    spans_nodes |= control.nodes().of(pe) != control.nodes().of(control.rank());
  }
  return spans_nodes ? members : std::vector<int>{};
}

/// Each member adds to a word of the next one's through a fabric handle.
void check_fabric(Control& control, Backend& backend, Members clique) {
  Memory& memory = backend.memory();
  const size_t me = index_in(clique, control.rank());
  Reservation range;
  std::unique_ptr<Piece> own;
  std::unique_ptr<Piece> next;
  Share share;
  control.all_or_none(clique, [&] {
    range = memory.reserve(2 * Memory::granule);
    own = memory.create(range.get(), Memory::granule, 0);
    share = own->share();
    backend.zero(range.get(), Memory::granule);
    backend.quiet();
  });
  control.all_or_none(clique, [&] {
    char* const theirs = range.get() + Memory::granule;
    swap_shares(control, clique, share, [&](int pe, const Share& shared) {
      if (pe == clique[(me + 1) % clique.size()])
        next = memory.attach(theirs, Memory::granule, 0, shared);
    });
    const device::Atomic add{core::Amo::add, device::Type::of<uint64_t>(), 0, theirs, me + 1};
    if (backend.try_run(add, device::alone, std::chrono::seconds(5))) return;
    std::ignore = next.release();  // The kernel may still be using it.
    fail("its self-check did not finish");
  });
  control.all_or_none(clique, [&] {
    uint64_t word = 0;
    word = *static_cast<const uint64_t*>(backend.view(range.get(), sizeof(word), &word, {}));
    if (word != (me == 0 ? clique.size() : me)) fail("its self-check gave a wrong value");
  });
}

/// Empty unless multi-node NVLink joins this PE to another node, and works for the whole job.
std::vector<int> proven_clique(Control& control, Backend& backend, const Settings& settings) {
  if (control.nodes().count() == 1) return {};
  // The CPU backend emulates a fabric only for those who ask for it.
  const bool wanted = !settings.disable_fabric && !settings.disable_p2p &&
                      (backend.device() || !settings.clique.empty());
  std::string name = wanted ? backend.clique() : "";
  if (!name.empty()) name += "/" + settings.clique;
  std::vector<int> clique = clique_around(control, name);
  try {
    backend.memory().use_fabric(!clique.empty());
    control.all_or_none(control.everyone(), [&] {
      if (!clique.empty()) check_fabric(control, backend, clique);
    });
    return clique;
  } catch (const SharedError& error) {
    backend.memory().use_fabric(false);
    if (control.rank() == 0) {
      say("going on without multi-node NVLink, which failed {}; check the nodes' IMEX channels, or "
          "set NVSHMEM_DISABLE_MNNVL=1",
          error.what());
    }
    return {};
  }
}

}  // namespace

std::vector<size_t> form_islands(const std::vector<std::string_view>& links) {
  std::vector<std::vector<size_t>> islands;
  std::vector<size_t> firsts;
  for (size_t pe = 0; pe < links.size(); ++pe) {
    const auto is_joined = [&](size_t other) {
      return Link{links[pe][other]} != Link::none && Link{links[other][pe]} != Link::none;
    };
    auto island = std::ranges::find_if(
        islands, [&](auto& pes) { return std::ranges::all_of(pes, is_joined); });
    if (island == islands.end()) island = islands.emplace(island);
    island->push_back(pe);
    firsts.push_back(island->front());
  }
  return firsts;
}

Reach::Reach(Control& control, Backend& backend, const Settings& settings)
    : island(proven_clique(control, backend, settings)),
      shares_gpu(control.everyone().size()),
      by_fabric(!island.empty()) {
  const auto& node = control.nodes().here();
  const auto gpu = backend.device();
  const DeviceId mine = gpu.value_or(DeviceId{});
  const size_t label = std::hash<std::string>{}(settings.clique);
  const auto gathered =
      control.gather(node, "init", {mine[0], mine[1], by_fabric || settings.disable_p2p, label});
  const std::vector records(gathered.begin(), gathered.end());
  std::string links;
  control.all_or_none(control.everyone(), [&] {
    for (size_t i = 0; i < node.size(); ++i) {
      const DeviceId theirs{records[i].values[0], records[i].values[1]};
      shares_gpu[node[i]] = node[i] == control.rank() || (gpu && theirs == mine);
      const bool is_apart = node[i] != control.rank() && (by_fabric || records[i].values[2] != 0 ||
                                                          records[i].values[3] != label);
      links += static_cast<char>(is_apart ? Link::none : backend.link_to(theirs));
    }
  });

  const auto rows = control.share(node, links);
  const auto firsts = form_islands({rows.begin(), rows.end()});
  for (size_t i = 0; !by_fabric && i < node.size(); ++i) {
    if (firsts[i] != firsts[index_in(node, control.rank())]) continue;
    island.push_back(node[i]);
    has_atomics &= Link{links[i]} == Link::full;
  }
  for (const auto& record : control.gather(control.everyone(), "init",
                                           {static_cast<uint64_t>(island.front()), has_atomics})) {
    island_of.push_back(static_cast<int>(record.values[0]));
    has_atomics &= record.values[1] != 0;
  }
  slots.assign(island_of.size(), core::State::unmapped);
  for (size_t slot = 0; slot < island.size(); ++slot) slots[island[slot]] = static_cast<int>(slot);

  const auto first_apart = std::ranges::find_if_not(node, [&](int pe) { return maps(pe); });
  const bool is_asked_for = settings.disable_p2p || !settings.clique.empty();
  if (first_apart != node.end() && control.rank() == 0 && !is_asked_for) {
    say("PE {} of this node cannot be mapped, so traffic to it takes the network; if NVLink joins "
        "the GPUs, let each task see them all (Slurm: --gpus-per-node, not --gpus-per-task)",
        *first_apart);
  }
}

}  // namespace isomem::host
