#include "mt/shape.hpp"

#include <algorithm>
#include <bit>

namespace mt {

// A list that outgrows its inline array is *spilled* to the heap. Its capacity there is not stored: it is at least its
// size rounded up to a power of two.

void Shape::spill_from(const Shape& other) {
  spilled_ = new index_t[std::bit_ceil(size_)];
  std::copy(other.begin(), other.end(), spilled_);
}

void Shape::make_room() {
  if (spilled_ != nullptr && !std::has_single_bit(size_)) return;
  auto* larger = new index_t[std::bit_ceil(size_ + 1)];
  std::copy(begin(), end(), larger);
  delete[] std::exchange(spilled_, larger);
}

}  // namespace mt
