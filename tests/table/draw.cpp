#include "table/draw.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/snapshot.hpp"

namespace mt::test {

const std::vector<Pattern>& every_pattern() {
  static const std::vector patterns = {Pattern::all_true, Pattern::all_false, Pattern::random,    Pattern::few_false,
                                       Pattern::few_true, Pattern::long_runs, Pattern::whole_axes};
  return patterns;
}

void Draw::fit_rank(int least, int most) {
  while (rank() < least) shape.insert(shape.begin(), random.between(1, 3));
  while (rank() > most) shape.erase(shape.begin());
}

Array Draw::array() { return array(type, shape, pattern); }

Array Draw::array(DType element_type, const Extents& extents) {
  // Weighted towards values, or most results would be all gaps and show nothing.
  const Pattern spread = random.chance(0.5) ? random.pick({Pattern::all_true, Pattern::random, Pattern::long_runs})
                                            : random.pick(every_pattern());
  return array(element_type, extents, spread);
}

Array Draw::array(DType element_type, const Extents& extents, Pattern mask_pattern) {
  Array x(element_type, extents);
  x.specified = flags(extents, mask_pattern);
  if (element_type == DType::boolean) {
    const std::vector<std::uint8_t> truths =
        flags(extents, random.chance(0.3) ? Pattern::random : random.pick(every_pattern()));
    x.values.assign(truths.begin(), truths.end());
    return x;
  }
  const index_t size = product(extents);
  // One NaN decides a whole reduction, so half of the cases have only a few.
  const double share = values == Values::ordinary ? 0 : random.pick({0.5, 2 / (static_cast<double>(size) + 1)});
  for (index_t i = 0; i < size; ++i) {
    x.values.push_back(rounded(random.chance(share) ? special(element_type) : ordinary(element_type), element_type));
  }
  if (random.chance(0.25)) {
    const std::vector<index_t> sources = repeating(extents);
    for (index_t i = 0; i < size; ++i) x.values[i] = x.values[sources[i]];
  }
  return x;
}

Extents Draw::broadcastable(const Extents& extents) {
  if (hint) return *hint;
  if (random.chance(0.5)) return extents;
  Extents smaller(extents.begin() + (random.chance(0.5) ? 0 : random.between(0, std::ssize(extents))), extents.end());
  for (index_t& extent : smaller) {
    if (random.chance(0.4)) extent = 1;
  }
  return smaller;
}

Real Draw::number(DType element_type) {
  const bool is_special = values == Values::special && random.chance(0.5);
  const Real value = is_special ? special(element_type) : ordinary(element_type);
  notes += " number=" + text(value, is_floating_type(element_type) ? DType::float64 : element_type);
  return value;
}

int Draw::axis(int axes) { return static_cast<int>(note("axis", random.between(-axes, axes - 1))); }

std::vector<int> Draw::some_axes() {
  Extents axes;
  for (int axis = 0; axis < rank(); ++axis) {
    if (random.chance(0.55)) axes.push_back(random.chance(0.5) ? axis : axis - rank());
  }
  random.shuffle(axes);
  note("axes", axes);
  return {axes.begin(), axes.end()};
}

ReducedAxes Draw::reduced_axes() {
  ReducedAxes reduced{{}, !hint && random.chance(0.2), 1};
  if (reduced.is_every_axis) {
    reduced.axes.resize(shape.size());
    std::iota(reduced.axes.begin(), reduced.axes.end(), 0);
  } else {
    reduced.axes = hint ? std::vector<int>(hint->begin(), hint->end()) : some_axes();
  }
  for (const int axis : reduced.axes) reduced.length *= shape[from_start(axis, rank())];
  return reduced;
}

index_t Draw::note(const char* name, index_t value) {
  notes += std::string(" ") + name + "=" + std::to_string(value);
  return value;
}

Extents Draw::note(const char* name, const Extents& value) {
  notes += std::string(" ") + name + "=" + text(value);
  return value;
}

std::vector<std::uint8_t> Draw::flags(const Extents& extents, Pattern spread) {
  const index_t size = product(extents);
  std::vector<std::uint8_t> result(size, spread == Pattern::all_true || spread == Pattern::few_false ? 1 : 0);
  if (size == 0 || spread == Pattern::all_true || spread == Pattern::all_false) return result;
  if (spread == Pattern::few_false || spread == Pattern::few_true) {
    const std::uint8_t rare = spread == Pattern::few_true ? 1 : 0;
    for (index_t left = 1 + size / 2000; left > 0; --left) result[random.between(0, size - 1)] = rare;
    if (random.chance(0.5)) result.back() = rare;
  } else if (spread == Pattern::long_runs) {
    // Longer than a tile, so that whole tiles are of one kind.
    const index_t longest = std::min<index_t>(size / 3 + 1, random.pick({700, 10000}));
    bool flag = random.chance(0.5);
    for (index_t i = 0; i < size; flag = !flag) {
      const index_t end = std::min(size, i + random.between(1, longest));
      for (; i < end; ++i) result[i] = flag ? 1 : 0;
    }
  } else {
    for (std::uint8_t& flag : result) flag = random.chance(0.7) ? 1 : 0;
    if (spread == Pattern::whole_axes) {
      const std::vector<index_t> sources = repeating(extents);
      for (index_t i = 0; i < size; ++i) result[i] = result[sources[i]];
    }
  }
  return result;
}

/// For each element, an earlier one to copy so that a plane does not change along some axes, and can be broadcast.
std::vector<index_t> Draw::repeating(const Extents& extents) {
  Extents strides = row_major_strides(extents);
  for (index_t& stride : strides) {
    if (random.chance(0.2)) stride = 0;
  }
  if (!strides.empty()) strides[random.between(0, std::ssize(strides) - 1)] = 0;
  return offsets(extents, strides);
}

Real Draw::ordinary(DType element_type) {
  if (element_type == DType::boolean) return static_cast<Real>(random.between(0, 1));
  if (is_floating_type(element_type) && random.chance(0.75)) return 16 * random.uniform() - 8;
  const index_t largest = is_floating_type(element_type) || random.chance(0.6) ? 4 : 120;
  return static_cast<Real>(random.between(info(element_type).lowest < 0 ? -largest : 0, largest));
}

Real Draw::special(DType element_type) {
  const TypeInfo& limits = info(element_type);
  if (element_type == DType::boolean) return ordinary(element_type);
  if (random.chance(0.3)) return decode(random.bits(), element_type);
  if (!is_floating_type(element_type)) {
    return random.pick<Real>({limits.lowest, limits.highest, limits.highest - 1, 0, wrapped(-1, element_type)});
  }
  return random.pick<Real>(
      {not_a_number, not_a_number, infinity, -infinity, 0.0, -0.0, limits.lowest, limits.highest, limits.smallest});
}

Array without_extremes(Array x) {
  if (!is_floating_type(x.type)) return x;
  for (Real& value : x.values) {
    if (std::isfinite(value) && value != 0 && (std::abs(value) > 8 || std::abs(value) < 0x1p-10L)) value = 1;
  }
  return x;
}

Array as_mild_factors(Array x, index_t length) {
  for (Real& value : x.values) {
    if (!is_floating_type(x.type)) {
      value = wrapped(to_wide(value) | 1, x.type);
    } else if (std::isfinite(value) && (value != 0 || length > 16)) {
      value = rounded(std::copysign(1 + value / static_cast<Real>(2 * length + 8), value), x.type);
    }
  }
  return x;
}

}  // namespace mt::test
