#include "host/spread_array.h"

#include "host/allocator.h"
#include "host/sharing.h"

namespace isomem::host {

SpreadArray::SpreadArray(bootstrap::Control& control, Memory& memory, const Reach& reach,
                         std::vector<int> members, size_t bytes)
    : members_(std::move(members)) {
  const auto part_of = [&](int pe) {
    return address() + bootstrap::index_in(members_, pe) * part_bytes_;
  };
  Share shared;
  control.all_or_none(members_, [&] {
    if (bytes == 0) fail("the size is 0; give at least one byte");
    for (const int pe : members_) {
      if (!reach.maps(pe))
        fail("PE {} cannot be mapped; give NVSHMEM_TEAM_SHARED or a team within it", pe);
    }
    const size_t least = (bytes - 1) / members_.size() + 1;
    if (least > memory.physical_bytes()) {
      throw Error(NVSHMEMX_ERROR_OUT_OF_MEMORY,
                  fmt::format("a part of {} MiB is more than the PE's {} MiB; ask for less",
                              least >> 20, memory.physical_bytes() >> 20));
    }
    part_bytes_ = round_up(least, Memory::granule);
    range_ = memory.reserve(part_bytes_ * members_.size());
    parts_.push_back(memory.create_apart(part_of(control.rank()), part_bytes_));
    if (members_.size() > 1) shared = parts_.front()->share();
  });
  control.all_or_none(members_, [&] {
    swap_shares(control, members_, shared, [&](int pe, const Share& theirs) {
      parts_.push_back(memory.attach(part_of(pe), part_bytes_, 0, theirs));
    });
  });
}

}  // namespace isomem::host
