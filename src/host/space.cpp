#include "host/space.h"

#include <algorithm>

#include "host/allocator.h"
#include "host/sharing.h"

namespace isomem::host {

Space::Space(bootstrap::Control& control, Memory& memory, size_t capacity)
    : control_(control),
      memory_(memory),
      capacity_(capacity),
      stride_(static_cast<ptrdiff_t>(round_up(heap_offset + 2 * capacity, alignment))) {
  control.all_or_none(control.everyone(), [&] {
    range_ = memory.reserve(control.everyone().size() * stride_ + alignment);
    base_ = range_.get() + (0 - reinterpret_cast<uintptr_t>(range_.get())) % alignment +
            control.rank() * stride_;
  });
}

void Space::provide(bootstrap::Members members, size_t offset, size_t bytes, void* buffer) {
  const auto is_mapped = [&](int pe) { return pieces_.contains(address(pe, offset)); };
  const auto answers =
      control_.gather(members, "mapping memory", {std::ranges::all_of(members, is_mapped)});
  if (std::ranges::all_of(answers, [](const auto& answer) { return answer.values[0] != 0; }))
    return;

  std::map<char*, std::unique_ptr<Piece>> added;
  char* const own = base_ + offset;
  Share shared;
  control_.all_or_none(members, [&] {
    if (!pieces_.contains(own)) {
      added[own] = buffer != nullptr ? memory_.adopt(own, bytes, buffer)
                                     : memory_.create(own, bytes, offset);
    }
    shared = (added.empty() ? pieces_ : added).at(own)->share();
  });
  control_.all_or_none(members, [&] {
    swap_shares(control_, members, shared, [&](int pe, const Share& theirs) {
      if (!is_mapped(pe))
        added[address(pe, offset)] = memory_.attach(address(pe, offset), bytes, offset, theirs);
    });
  });
  pieces_.merge(added);
}

void Space::withdraw(size_t offset) {
  for (const int pe : control_.everyone()) pieces_.erase(address(pe, offset));
}

}  // namespace isomem::host
