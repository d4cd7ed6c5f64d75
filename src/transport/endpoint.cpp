#include "transport/endpoint.h"

#include <utility>

#include "common/error.h"

namespace isomem::transport {
namespace {

void require(const char* cause) {
  if (cause != nullptr) throw Error(NVSHMEMX_ERROR_INTERNAL, cause);
}

std::string_view text_of(isomem_blob blob) {
  return {static_cast<const char*>(blob.start), blob.bytes};
}
isomem_blob blob_of(const std::string& text) { return {text.data(), text.size()}; }

}  // namespace

Endpoint::Endpoint(const isomem_transport& plugin, const isomem_transport_config& config)
    : plugin_(plugin) {
  require(plugin.open(&config, &own_));
}

Endpoint::~Endpoint() { plugin_.close(own_.self); }

std::string_view Endpoint::address() const { return text_of(own_.address); }

Endpoint::Region* Endpoint::region_at(const void* start) {
  const auto found = regions_.find(static_cast<const char*>(start));
  return found == regions_.end() ? nullptr : &found->second;
}

Endpoint::Region& Endpoint::add_region(void* start, size_t bytes, bool is_symmetric) {
  return regions_[static_cast<char*>(start)] = {bytes, is_symmetric};
}

std::string Endpoint::pin(const isomem_region& memory) {
  isomem_blob key{};
  require(plugin_.add_region(own_.self, &memory, &region_at(memory.start)->handle, &key));
  return std::string(text_of(key));
}

void Endpoint::unpin(Region& region) {
  for (const auto& [pe, key] : std::exchange(region.keys, {})) plugin_.remove_key(own_.self, key);
  if (region.handle != nullptr)
    plugin_.remove_region(own_.self, std::exchange(region.handle, nullptr));
}

void Endpoint::remove_region(const void* start) {
  if (Region* const region = region_at(start)) unpin(*region);
  regions_.erase(static_cast<const char*>(start));
}

bool Endpoint::is_symmetric(const char* address, size_t bytes) const {
  while (true) {
    const auto below = regions_.lower_bound(address);
    if (below == regions_.end() || !below->second.is_symmetric) return false;
    const size_t into = address - below->first;
    if (into >= below->second.bytes) return false;
    const size_t room = below->second.bytes - into;
    if (bytes <= room) return true;
    address += room;
    bytes -= room;
  }
}

size_t Endpoint::pinned_from(const char* address) const {
  const auto below = regions_.lower_bound(address);
  if (below == regions_.end() || below->second.handle == nullptr) return 0;
  return below->second.bytes - std::min<size_t>(below->second.bytes, address - below->first);
}

bool Endpoint::post(isomem_operation operation, const char* symmetric) {
  const int peer = operation.peer;
  if (operation.kind != ISOMEM_RECEIVE && !addresses_[peer].empty()) {
    if (const char* cause = plugin_.add_peer(own_.self, peer, blob_of(addresses_[peer])))
      fail("cannot connect to PE {}: {}", peer, cause);
    addresses_[peer] = {};
  }
  operation.region = regions_.lower_bound(static_cast<char*>(operation.local))->second.handle;
  if (symmetric != nullptr) {
    auto& [start, region] = *regions_.lower_bound(symmetric);
    if (!region.keys.contains(peer)) {
      require(
          plugin_.add_key(own_.self, peer, blob_of(region.packed_keys.at(peer)), &operation.key));
      region.keys[peer] = operation.key;
    }
    operation.key = region.keys[peer];
    operation.offset = symmetric - start;
  }
  return plugin_.post(own_.self, &operation) != 0;
}

}  // namespace isomem::transport
