// Operations that only move elements. Each says, for one output position, where its element comes from.
#pragma once

#include <optional>
#include <vector>

#include "reference/array.hpp"

namespace mt::test::plain {

/// Python's `start:stop:step`, or the single position `start`.
struct Cut {
  std::optional<index_t> start = {};
  std::optional<index_t> stop = {};
  index_t step = 1;
  bool is_position = false;
};

Array slice(const Array& x, const std::vector<Cut>& region);

/// `slice` along one axis.
Array slice(const Array& x, int axis, const Cut& cut);

Array assign(Array x, const std::vector<Cut>& region, const Array& values);
Array reshape(Array x, const Extents& shape);
Array unsqueeze(const Array& x, int axis);
Array permute(const Array& x, const std::vector<int>& order);
Array moveaxis(const Array& x, const std::vector<int>& source, const std::vector<int>& destination);
Array flip(Array x, const std::vector<int>& axes);
Array roll(const Array& x, index_t shift, int axis);
Array tile(Array x, Extents repetitions);

/// With one count, or one for each position of `axis`.
Array repeat(const Array& x, const Array& counts, int axis);

Array pad(const Array& x, const Extents& before, const Extents& after, Cell value);
Array cat(const std::vector<Array>& parts, int axis);
Array stack(std::vector<Array> parts, int axis);
Array stack_padded(std::vector<Array> parts);

/// Prepends axes of extent 1 to the parts of a lower rank.
std::vector<Array> at_least(int rank, std::vector<Array> parts);

Array masked_select(const Array& x, const Array& selector);
Array masked_scatter(const Array& x, const Array& selector, const Array& source);
Array mask_of(const Array& x);
Array nonzero(const Array& x);

}  // namespace mt::test::plain
