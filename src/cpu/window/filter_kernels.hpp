// The kernels of the filters, which work on dense doubles. `math/filter.hpp` says what taps, terms and sums are.
#pragma once

#include <cstddef>

#include "cpu/runtime/kernels.hpp"
#include "math/filter.hpp"

namespace mt::cpu {

/// The terms or the sums of consecutive cells. `high` is null unless values are split.
using FilterPlanes = math::FilterSums<double*>;

/// The rows whose sums are kept in registers together. Two multiply-adds can start in each cycle, and each takes four.
inline constexpr index_t block_rows = 8;

/// A *chain* is this many taps that are as far apart as the rows of a block. The cell under one is under the others in
/// neighbouring rows, so it is loaded once for all. That is 1.5 to 2 times as fast as a load for each product.
inline constexpr index_t chain_length = 3;

struct TapOffsets {
  index_t out;
  index_t input;
};

/// Sets each output cell to the sum of `weights[tap]` times the input that lies `distances[tap]` after its own place.
///
/// Each line has `length` positions, `step` apart, and is cut into rows of `columns` dense cells. Either each position
/// is a row, and `spacing` is 1; or the positions are dense cells themselves, and `spacing` equals `columns`.
struct TapCall {
  const TapOffsets* lines;
  index_t line_count;
  index_t length;
  TapOffsets step;
  index_t spacing;
  index_t columns;
  const double* weights;
  const index_t* distances;
  index_t chained;  ///< the taps that come first, chain by chain
  index_t taps;
};

/// `dtype` is `float`, `double` or a 64-bit integer.
MT_KERNEL_ENTRY(make_terms,
                void(const FilterPlanes& terms, const std::byte* data, DType dtype, const bool* mask, index_t size));

MT_KERNEL_ENTRY(add_taps, void(const TapCall& call, double* out, const double* input));

MT_KERNEL_ENTRY(finish_filter, void(double* out, bool* out_mask, const math::FilterSums<const double*>& sums,
                                    const math::FilterRule& rule, index_t size));

}  // namespace mt::cpu
