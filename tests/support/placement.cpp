#include "support/placement.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <numeric>

#include "mt/create.hpp"
#include "support/settings.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace mt::test {
namespace {

/// Where the elements of one plane lie within `length` slots.
struct Arrangement {
  Extents strides;
  index_t first = 0;
  index_t length = 1;
};

template <class T>
bool is_constant_along(const std::vector<T>& items, const Extents& shape, std::size_t axis) {
  const index_t step = row_major_strides(shape)[axis];
  for (index_t i = 0; i < std::ssize(items); ++i) {
    if (i / step % shape[axis] > 0 && items[i] != items[i - step]) return false;
  }
  return true;
}

template <class T>
Arrangement arrange(const std::vector<T>& items, const Extents& shape, Layout layout) {
  std::vector<std::size_t> innermost_first(shape.size());
  std::iota(innermost_first.rbegin(), innermost_first.rend(), 0);
  if (layout == Layout::transposed) std::ranges::reverse(innermost_first);
  if (layout == Layout::rotated && !shape.empty()) {
    std::rotate(innermost_first.begin(), innermost_first.begin() + 1, innermost_first.end());
  }

  Arrangement result{Extents(shape.size(), 0)};
  const bool broadcasts = layout == Layout::broadcast || layout == Layout::implicit;
  for (std::size_t depth = 0; depth < shape.size(); ++depth) {
    const std::size_t axis = innermost_first[depth];
    if (broadcasts && is_constant_along(items, shape, axis)) continue;
    if (layout == Layout::stepped && depth < 2) result.length *= 2;
    if (layout == Layout::padded_rows && depth == 1) result.length += 3;
    const index_t extent = std::max<index_t>(shape[axis], 1);
    result.strides[axis] = layout == Layout::flipped ? -result.length : result.length;
    if (layout == Layout::flipped) result.first += (extent - 1) * result.length;
    result.length *= extent;
  }
  if (layout == Layout::odd_offset) {
    result.first += 3;
    result.length += 3;
  }
  return result;
}

template <class Word>
void store(const std::vector<Bits>& slots, std::byte* memory) {
  for (const Bits slot : slots) {
    const auto word = static_cast<Word>(slot);
    std::memcpy(memory, &word, sizeof word);
    memory += sizeof word;
  }
}

detail::Plane upload(const std::vector<Bits>& slots, DType type, const Arrangement& arrangement) {
  Tensor flat = detail::uninitialized("place", type, {slots.size()});
  switch (info(type).bytes) {
    case 1: store<std::uint8_t>(slots, flat.data.pointer()); break;
    case 2: store<std::uint16_t>(slots, flat.data.pointer()); break;
    case 4: store<std::uint32_t>(slots, flat.data.pointer()); break;
    default: store<std::uint64_t>(slots, flat.data.pointer());
  }
  detail::Plane plane = detail::to_device(std::move(flat), device()).data;
  plane.offset += arrangement.first * info(type).bytes;
  plane.strides = arrangement.strides;
  return plane;
}

Bits hidden_bits(Hidden hidden, DType type) {
  const bool floating = is_floating_type(type);
  // What makes an integer division trap stands in for the values that integers lack.
  const Real minus_one = std::max<Real>(-1, info(type).lowest);
  switch (hidden) {
    case Hidden::one: return encode(1, type);
    case Hidden::zero: return 0;
    case Hidden::nan: return encode(floating ? not_a_number : minus_one, type);
    case Hidden::signalling_nan: return floating ? encode(infinity, type) + 1 : 0;
    case Hidden::infinity: return encode(floating ? infinity : info(type).highest, type);
    case Hidden::lowest: return encode(info(type).lowest, type);
    default: return encode(info(type).highest, type);
  }
}

detail::Plane place_data(const Array& x, const Placement& placement) {
  std::vector<Bits> elements(x.values.size());
  std::ranges::transform(x.values, elements.begin(), [&](Real value) { return encode(value, x.type); });
  const Arrangement arrangement = arrange(elements, x.shape, placement.data);
  const std::vector<index_t> places = offsets(x.shape, arrangement.strides, arrangement.first);
  std::vector<Bits> slots(arrangement.length, hidden_bits(placement.hidden, x.type));
  for (index_t i = 0; i < x.size(); ++i) {
    if (x.specified[i] != 0) slots[places[i]] = elements[i];
  }
  return upload(slots, x.type, arrangement);
}

detail::Plane place_mask(const Array& x, Layout layout) {
  const Arrangement arrangement = arrange(x.specified, x.shape, layout);
  if (layout == Layout::implicit && arrangement.length == 1) {
    return {.buffer = {}, .strides = arrangement.strides, .constant = x.specified.empty() ? 1U : x.specified[0]};
  }
  const std::vector<index_t> places = offsets(x.shape, arrangement.strides, arrangement.first);
  std::vector<Bits> slots(arrangement.length, 1);
  for (index_t i = 0; i < x.size(); ++i) slots[places[i]] = x.specified[i];
  return upload(slots, DType::boolean, arrangement);
}

Arrangement arrange_in_parent(const Extents& shape, View view, index_t least_length) {
  Arrangement result{Extents(shape.size(), 0)};
  for (std::size_t depth = 0; depth < shape.size(); ++depth) {
    const std::size_t axis = view == View::permuted ? depth : shape.size() - 1 - depth;
    const index_t extent = std::max<index_t>(shape[axis], 1);
    if (view == View::permuted && depth + 1 == shape.size())
      result.length = std::max(result.length, least_length / extent);
    result.strides[axis] = result.length;
    result.length *= view == View::permuted || extent == 1 ? extent : extent + 1;
  }
  if (view == View::windowed && !shape.empty()) result.strides.front() = result.strides.back();
  if (view == View::broadcast && !shape.empty()) result.strides.front() = 0;
  result.first = std::max<index_t>(least_length - result.length, 0) / 2;
  result.length = std::max(result.length, least_length);
  return result;
}

/// `element(i)` gives the bits of each element. Only those are written one by one, so a huge parent is quick to make.
template <class Element>
detail::Plane plane_in_parent(const Extents& shape, DType type, View view, index_t bytes, const Element& element) {
  const index_t size = info(type).bytes;
  const Arrangement arrangement = arrange_in_parent(shape, view, bytes / size);
  Tensor parent = detail::uninitialized("place", type, {arrangement.length});
  std::byte* const memory = parent.data.pointer();
  std::memset(memory, 0, arrangement.length * size);
  const std::vector<index_t> places = offsets(shape, arrangement.strides, arrangement.first);
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Bits bits = element(i);
    std::memcpy(memory + places[i] * size, &bits, size);
  }
  detail::Plane plane = detail::to_device(std::move(parent), device()).data;
  plane.offset += arrangement.first * size;
  plane.strides = arrangement.strides;
  return plane;
}

/// Frees blocks that are full of `stale`, for the library's cache to hand out again.
void leave_blocks(index_t bytes, std::uint8_t stale) {
  std::vector<Tensor> blocks(4);
  for (Tensor& block : blocks) {
    block = detail::uninitialized("leave_blocks", DType::uint8, {bytes});
    std::memset(block.data.pointer(), stale, bytes);
    block = detail::to_device(std::move(block), device());
  }
}

/// Small blocks come straight from malloc, which glibc can tell to fill them. 0 turns that off.
void fill_fresh_blocks([[maybe_unused]] std::uint8_t stale) {
#ifdef __GLIBC__
  mallopt(M_PERTURB, stale);
#endif
}

}  // namespace

const std::vector<Layout>& every_layout() {
  static const std::vector layouts = {Layout::contiguous,  Layout::transposed, Layout::rotated,
                                      Layout::stepped,     Layout::flipped,    Layout::odd_offset,
                                      Layout::padded_rows, Layout::broadcast,  Layout::implicit};
  return layouts;
}

const std::vector<Hidden>& every_poison() {
  static const std::vector poisons = {Hidden::zero,     Hidden::nan,    Hidden::signalling_nan,
                                      Hidden::infinity, Hidden::lowest, Hidden::highest};
  return poisons;
}

std::string text(const Placement& placement) {
  constexpr std::array layouts = {"contiguous", "transposed",  "rotated",   "stepped", "flipped",
                                  "odd offset", "padded rows", "broadcast", "implicit"};
  constexpr std::array hidden = {"one", "zero", "NaN", "signalling NaN", "infinity", "lowest", "highest"};
  return std::string("data ") + layouts[static_cast<std::size_t>(placement.data)] + ", mask " +
         layouts[static_cast<std::size_t>(placement.mask)] + ", hiding " +
         hidden[static_cast<std::size_t>(placement.hidden)];
}

Tensor place(const Array& x, const Placement& placement) {
  return {x.type, device(), x.shape, place_data(x, placement), place_mask(x, placement.mask)};
}

const std::vector<View>& every_view() {
  static const std::vector views = {View::cropped, View::permuted, View::windowed, View::broadcast};
  return views;
}

std::string text(View view) {
  constexpr std::array names = {"cropped", "permuted", "windowed", "broadcast"};
  return names[static_cast<std::size_t>(view)];
}

Tensor place_in_parent(const Array& x, View view, index_t bytes) {
  return {x.type, device(), x.shape,
          plane_in_parent(x.shape, x.type, view, bytes, [&](std::size_t i) { return encode(x.values[i], x.type); }),
          plane_in_parent(x.shape, DType::boolean, view, bytes, [&](std::size_t i) { return Bits{x.specified[i]}; })};
}

Tensor borrowed(const Tensor& owner) {
  const auto kept = std::make_shared<const Tensor>(owner);
  const Strided<void> data{detail::address(kept->data, kept->device), kept->data.strides};
  Strided<bool> mask;
  if (kept->mask.pointer() != nullptr || kept->mask.constant == 0) {
    mask = {static_cast<const bool*>(detail::address(kept->mask, kept->device)), kept->mask.strides};
  }
  return detail::borrow(kept->dtype, kept->shape, data, mask, kept->device, kept);
}

StaleMemory::StaleMemory(std::initializer_list<index_t> sizes, std::uint8_t stale) {
  for (const index_t bytes : sizes) {
    if (bytes > 0) leave_blocks(bytes, stale);
  }
  fill_fresh_blocks(stale);
}

StaleMemory::~StaleMemory() { fill_fresh_blocks(0); }

}  // namespace mt::test
