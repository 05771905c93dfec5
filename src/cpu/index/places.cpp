#include "cpu/index/places.hpp"

#include <algorithm>

#include "core/dtype.hpp"

namespace mt::cpu {

Region Box::region(const Volume& volume) const {
  Region region(volume.offset(corner));
  region.add_axis(extents.outer, volume.strides.outer).add_axis(extents.along, volume.strides.along);
  return region.add_axis(extents.inner, volume.strides.inner);
}

Boxes::Boxes(const Box& whole, const Triple& sides)
    : whole_(whole),
      sides_(sides),
      counts_{math::divide_up(whole.extents.outer, sides.outer), math::divide_up(whole.extents.along, sides.along),
              math::divide_up(whole.extents.inner, sides.inner)} {}

Boxes Boxes::of_size(const Box& whole, index_t capacity) {
  const index_t inner = std::min(whole.extents.inner, capacity);
  const index_t along = std::min(whole.extents.along, capacity / inner);
  return {whole, {std::min(whole.extents.outer, capacity / (inner * along)), along, inner}};
}

Box Boxes::operator[](index_t index) const {
  Box box{};
  for (const auto axis : {&Triple::inner, &Triple::along, &Triple::outer}) {
    const index_t start = index % counts_.*axis * sides_.*axis;
    index /= counts_.*axis;
    box.corner.*axis = whole_.corner.*axis + start;
    box.extents.*axis = std::min(sides_.*axis, whole_.extents.*axis - start);
  }
  return box;
}

PlaceReader::PlaceReader(const Lookup& lookup, std::atomic<bool>& in_range)
    : lookup_(lookup),
      in_range_(in_range),
      indices_(lookup.indices.source, DType::int64),
      mask_(lookup.mask.source, DType::boolean),
      is_optimistic_(lookup.mask.source.pointer == nullptr && lookup.mask.source.constant != 0) {}

Places PlaceReader::unchecked(const Box& box) {
  const auto* indices = reinterpret_cast<const index_t*>(indices_.read(box.region(lookup_.indices)));
  return {indices, box.extents, true, reinterpret_cast<std::uintptr_t>(indices + box.extents.size())};
}

Places PlaceReader::read(const Box& box) {
  const index_t size = box.extents.size();
  const Places given = unchecked(box);
  const auto* words = reinterpret_cast<const std::uint64_t*>(given.values);
  // Signs and bit masks take the place of comparisons, which not every SIMD unit has for 64 bits.
  const auto last = static_cast<std::uint64_t>(lookup_.extent - 1);
  std::uint64_t outside = 0;
  if (is_optimistic_) {
#pragma omp simd simdlen(8) reduction(| : outside)
    for (index_t k = 0; k < size; ++k) outside |= words[k] | (last - words[k]);
    if (outside >> 63U == 0) return given;
    outside = 0;
    is_optimistic_ = false;
  }
  const auto* specified = reinterpret_cast<const std::uint8_t*>(mask_.read(box.region(lookup_.mask)));
  const std::uint64_t wrap = lookup_.indices.source.dtype == DType::uint64 ? 0 : last + 1;
  std::uint64_t missing = 0;
#pragma omp simd reduction(| : outside, missing)
  for (index_t k = 0; k < size; ++k) {
    const std::uint64_t counted = words[k] + (wrap & (0 - (words[k] >> 63U)));
    const std::uint64_t is_outside = (counted | (last - counted)) >> 63U;
    const std::uint64_t is_missing = is_outside | (specified[k] ^ 1U);
    outside |= is_outside & specified[k];
    missing |= is_missing;
    places_[k] = static_cast<index_t>(counted | (0 - is_missing));
  }
  if (outside != 0) in_range_.store(false, std::memory_order_relaxed);
  return {places_, box.extents, missing == 0, given.upcoming};
}

index_t PlaceReader::read(const Triple& position) {
  const index_t place = lookup_.place(position);
  if (place == Lookup::out_of_range) in_range_.store(false, std::memory_order_relaxed);
  return place;
}

void copy_row(std::byte* out, const Volume& volume, const Triple& at, index_t size, bool stream) {
  if (volume.strides.inner != 1) {
    return gather(out, volume.source, Region(volume.offset(at)).add_axis(size, volume.strides.inner));
  }
  const index_t bytes = size_of(volume.source.dtype);
  copy_bytes(out, volume.source.pointer + volume.offset(at) * bytes, size * bytes, stream);
}

}  // namespace mt::cpu
