#include "host/allocator.h"

#include <algorithm>

namespace isomem::host {

std::optional<size_t> Allocator::allocate(size_t bytes, size_t alignment) {
  if (bytes == 0 || bytes > capacity_ || alignment > capacity_) return {};
  bytes = round_up(bytes, unit);
  alignment = std::max(alignment, unit);

  // Alignment may spoil the tightest hole. Trying each larger one in turn would take time in
  // proportion to their number, so the second try is one that fits however it lies.
  auto hole = holes_by_size_.lower_bound({bytes, 0});
  if (hole != holes_by_size_.end() &&
      round_up(hole->second, alignment) + bytes > hole->second + hole->first) {
    hole = holes_by_size_.lower_bound({bytes + alignment - unit, 0});
  }

  const bool on_top = hole == holes_by_size_.end();
  const size_t start = on_top ? top_ : hole->second;
  const size_t offset = round_up(start, alignment);
  const size_t end = offset + bytes;
  if (on_top) {
    if (end > capacity_) return {};
    top_ = end;
  } else {
    add_hole(end, start + take_hole(start) - end);
  }
  add_hole(start, offset - start);
  used_.emplace(offset, bytes);
  in_use_ += bytes;
  return offset;
}

bool Allocator::release(size_t offset) {
  const auto range = used_.extract(offset);
  if (!range) return false;
  in_use_ -= range.mapped();

  size_t end = offset + range.mapped();
  if (holes_.contains(end)) end += take_hole(end);
  if (auto below = holes_.lower_bound(offset); below != holes_.begin()) {
    --below;
    if (below->first + below->second == offset) offset -= take_hole(below->first);
  }
  if (end == top_) {
    top_ = offset;
  } else {
    add_hole(offset, end - offset);
  }
  return true;
}

void Allocator::add_hole(size_t offset, size_t bytes) {
  if (bytes == 0) return;
  holes_.emplace(offset, bytes);
  holes_by_size_.emplace(bytes, offset);
}

size_t Allocator::take_hole(size_t offset) {
  const size_t bytes = holes_.extract(offset).mapped();
  holes_by_size_.erase({bytes, offset});
  return bytes;
}

}  // namespace isomem::host
