#include "host/space.h"

#include "host/allocator.h"

namespace isomem::host {

Space::Space(bootstrap::Control& control, Memory& memory, size_t heap_capacity)
    : control_(control),
      memory_(memory),
      stride_(static_cast<ptrdiff_t>(round_up(heap_offset + heap_capacity, alignment))) {
  control.all_or_none(control.everyone(), [&] {
    char* const range = memory.reserve(control.everyone().size() * stride_ + alignment);
    base_ = range + (0 - reinterpret_cast<uintptr_t>(range)) % alignment + control.rank() * stride_;
  });
}

void Space::provide(bootstrap::Members members, size_t offset, size_t bytes) {
  std::map<char*, std::unique_ptr<Piece>> added;
  Fd shared;
  control_.all_or_none(members, [&] {
    shared = (added[base_ + offset] = memory_.create(base_ + offset, bytes, offset))->share();
  });
  control_.all_or_none(members, [&] {
    control_.links().swap_descriptors(members, shared, [&](int pe, const Fd& theirs) {
      added[address(pe, offset)] = memory_.attach(address(pe, offset), bytes, offset, theirs);
    });
  });
  pieces_.merge(added);
}

}  // namespace isomem::host
