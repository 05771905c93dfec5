// The kernels of matmul, which attention and partial_conv use too.
//
// They multiply *panels*: parts of a matrix, with dense rows and no mask. In a *marked* panel, a floating gap is
// written as -0 and a specified zero as +0; an integer gap is 0. So the inner loop is that of a plain matrix product,
// and only a sum that comes out as NaN needs a second look. `math/matmul.hpp` says why.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/runtime/kernels.hpp"

namespace mt::cpu {

/// Rows of adjacent elements, of the type that the kernel is for.
struct MatrixPanel {
  const std::byte* pointer;
  index_t step;    ///< from row to row, in elements
  bool is_marked;  ///< whether -0 stands for a gap
};

/// Copies rows and marks their gaps. Each row of `out` is filled up to a whole number of vectors with gaps.
struct MarkCall {
  std::byte* out;
  index_t out_step;
  const std::byte* data;  ///< null if all are gaps
  index_t data_step;
  const bool* flags;  ///< null if there are no gaps
  index_t flag_step;
  index_t rows;
  index_t columns;
  /// If not null, row `i` is row `picks[i] - picks[0]` of `data` and `flags`.
  const index_t* picks = nullptr;
};

/// Memory that `multiply` sets to zero on the side, with a streaming store now and then in its inner loop. That costs
/// little, since arithmetic leaves the memory idle.
struct SideClearing {
  struct Lines {
    std::byte* begin;
    std::byte* end;
  };

  /// Hands out at most `count` adjacent cache lines, which the kernel then clears. Null if there is nothing to clear.
  Lines (*take)(void* context, index_t count) = nullptr;
  void* context = nullptr;
};

enum class Summation : std::uint8_t {
  replace,  ///< the output becomes the sums
  add,      ///< the sums are added to it
  find      ///< the output grows if some product has no gap in it, and only then; for floating types
};

/// `[rows, depth]` times `[depth, columns]`. Each row of `right` is read up to a whole number of vectors.
struct MultiplyCall {
  MatrixPanel left;
  bool is_left_transposed;
  MatrixPanel right;
  std::byte* out;
  index_t out_step;
  index_t rows;
  index_t columns;
  index_t depth;
  Summation summation;
  /// If not null, the sums of row `i` go to row `out_rows[i]` of `out`.
  const index_t* out_rows = nullptr;
  SideClearing clearing = {};
};

/// One step of an online softmax, over a tile of keys. Each column is a query, unless `is_one_query`. `columns` is a
/// whole number of vectors, and is also the step from row to row of every array.
struct SoftmaxCall {
  std::byte* scores;      ///< `keys` rows of dot products, which become weights, or gaps where not `allowed`
  const bool* allowed;    ///< null if all are
  const std::byte* bias;  ///< may be null
  std::byte* peaks;       ///< one row: the largest score so far
  std::byte* totals;      ///< one row: the sum of the weights so far
  std::byte* sums;        ///< `sum_rows` rows of weighted values, which are rescaled to the new peaks
  index_t keys;
  index_t sum_rows;
  index_t columns;
  double scale;
  bool is_one_query;  ///< there is one vector of columns, all for the same query and so with the same peak
};

struct MarkKernels {
  index_t lanes;
  void (*rows)(const MarkCall& call);
  /// For `data` and `flags` that hold a row for each column of `out`. It needs `data` and at least `lanes` rows, and
  /// takes no `picks`.
  void (*transposed)(const MarkCall& call);
};

/// The kernels for one `matmul_type`.
struct MatmulKernels {
  index_t lanes;
  void (*multiply)(const MultiplyCall& call);
  /// `multiply` for a `right` that holds a row for each column. `left` must not be transposed, and neither
  /// `Summation::find` nor `clearing` is supported.
  void (*dots)(const MultiplyCall& call);
  /// Null for integers.
  void (*softmax)(const SoftmaxCall& call);
  /// For a call that `softmax` has taken over all the keys at once, and whose `sums` now hold the cotangent of each
  /// weight. Divides the weights by their totals, and turns `sums` into the cotangents of the dot products. Both are
  /// gaps where not `allowed`. Null for integers.
  void (*softmax_gradient)(const SoftmaxCall& call);
};

/// The rows that `multiply` takes at a time.
inline constexpr index_t rows_in_registers = 6;

MT_KERNEL_ENTRY(find_mark, MarkKernels(DType dtype));
MT_KERNEL_ENTRY(find_matmul, MatmulKernels(DType dtype));
MT_KERNEL_ENTRY(softmax_step_of_floats, void(const SoftmaxCall& call));
MT_KERNEL_ENTRY(softmax_step_of_doubles, void(const SoftmaxCall& call));
MT_KERNEL_ENTRY(softmax_gradient_of_floats, void(const SoftmaxCall& call));
MT_KERNEL_ENTRY(softmax_gradient_of_doubles, void(const SoftmaxCall& call));

}  // namespace mt::cpu
