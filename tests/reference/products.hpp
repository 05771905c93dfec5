// Sums of products, one term at a time.
#pragma once

#include <optional>
#include <vector>

#include "mt/products.hpp"
#include "reference/windows.hpp"

namespace mt::test::plain {

Array matmul(Array a, Array b);
Array outer(const Array& a, const Array& b);
Array tensordot(const Array& a, const Array& b, const std::vector<int>& a_axes, const std::vector<int>& b_axes);

struct Attention {
  std::optional<Array> mask;
  std::optional<Array> bias;
  Causal causal = Causal::none;
  std::optional<double> scale;
};

/// For a key and a value that have the query's rank.
Array attention(const Array& query, const Array& key, const Array& value, const Attention& options);

Array partial_conv(const Array& x, const Array& weight, const Geometry& geometry);

}  // namespace mt::test::plain
