// A plugin's endpoint, and the memory that it knows.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "isomem/transport.h"

namespace isomem::transport {

class Endpoint {
 public:
  struct Region {
    size_t bytes = 0;
    bool is_symmetric = false;
    void* handle = nullptr;                  ///< Null unless the NIC may touch it.
    std::vector<std::string> packed_keys{};  ///< By PE.
    std::map<int, void*> keys{};
  };

  Endpoint(const isomem_transport& plugin, const isomem_transport_config& config);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  std::string description() const { return own_.description; }
  bool reaches_gpu() const { return own_.reaches_gpu != 0; }
  std::string_view address() const;
  /// Connections are made when they are first needed.
  void learn_addresses(std::vector<std::string> by_pe) { addresses_ = std::move(by_pe); }

  /// Null if there is none.
  Region* region_at(const void* start);
  Region& add_region(void* start, size_t bytes, bool is_symmetric);
  /// Lets the NIC touch the region, and returns the key for peers.
  std::string pin(const isomem_region& memory);
  void unpin(Region& region);
  void remove_region(const void* start);

  bool is_symmetric(const char* address, size_t bytes) const;
  /// How many bytes from there on the NIC may touch in one operation.
  size_t pinned_from(const char* address) const;

  /// Fills in the region and, for the peer's copy of `symmetric`, the key. False if there is no
  /// room.
  bool post(isomem_operation operation, const char* symmetric = nullptr);
  int poll(isomem_completion* completions, int room) {
    return plugin_.poll(own_.self, completions, room);
  }

 private:
  using Regions = std::map<const char*, Region, std::greater<>>;

  const isomem_transport& plugin_;
  isomem_endpoint own_{};
  std::vector<std::string> addresses_;  ///< Emptied once the plugin has it.
  Regions regions_;
};

}  // namespace isomem::transport
