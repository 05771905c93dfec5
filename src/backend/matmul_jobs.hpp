// What matmul, attention and partial_conv ask of a back end.
#pragma once

#include "backend/jobs.hpp"
#include "core/dtype.hpp"
#include "math/window.hpp"
#include "mt/shape.hpp"

namespace mt::detail {

/// One plane of one matrix. The offset and the steps are in elements.
struct Matrix {
  Source source;
  index_t offset;
  index_t row_step;
  index_t column_step;

  [[nodiscard]] MT_SHARED_CODE index_t place(index_t row, index_t column) const {
    return offset + row * row_step + column * column_step;
  }
  [[nodiscard]] MT_SHARED_CODE Matrix from(index_t row, index_t column) const {
    return {source, place(row, column), row_step, column_step};
  }
  [[nodiscard]] MT_SHARED_CODE Matrix transposed() const { return {source, offset, column_step, row_step}; }
};

struct MaskedMatrix {
  Matrix data;
  Matrix mask;

  [[nodiscard]] MT_SHARED_CODE MaskedMatrix from(index_t row, index_t column) const {
    return {data.from(row, column), mask.from(row, column)};
  }
  [[nodiscard]] MT_SHARED_CODE MaskedMatrix transposed() const { return {data.transposed(), mask.transposed()}; }
};

/// The batch axes, which come before the two of a matrix, outermost first. None has extent 1. Here a batch is one
/// position of those axes, and not a SIMD vector.
struct Batches {
  int rank;
  index_t count;
  index_t extents[max_rank];
};

/// One plane of a matrix for each batch.
struct Matrices {
  Matrix first;
  index_t batch_steps[max_rank];

  [[nodiscard]] MT_SHARED_CODE Matrix at(const Batches& batches, index_t batch) const {
    Matrix matrix = first;
    for (int axis = batches.rank - 1; axis > 0; --axis) {
      const index_t outer = batch / batches.extents[axis];
      matrix.offset += (batch - outer * batches.extents[axis]) * batch_steps[axis];
      batch = outer;
    }
    matrix.offset += batch * batch_steps[0];
    return matrix;
  }
};

struct MaskedMatrices {
  Matrices data;
  Matrices mask;

  [[nodiscard]] MT_SHARED_CODE MaskedMatrix at(const Batches& batches, index_t batch) const {
    return {data.at(batches, batch), mask.at(batches, batch)};
  }
  [[nodiscard]] MT_SHARED_CODE bool may_have_gaps() const {
    return mask.first.source.pointer != nullptr || mask.first.source.constant == 0;
  }
  [[nodiscard]] MT_SHARED_CODE bool has_gaps_within_rows() const { return mask.first.column_step != 0; }
};

/// The type in which products of `dtype` are summed. Integers wrap, so their sign makes no difference.
constexpr DType matmul_type(DType dtype) {
  if (is_floating(dtype)) return compute_type(dtype);
  return size_of(dtype) == size_of(DType::uint64) ? DType::uint64 : DType::uint32;
}

/// Row-major `[batch, rows, columns]` from `[rows, depth]` on the left and `[depth, columns]` on the right. An operand
/// has the output's type or its `matmul_type`. `Backend::matmul` writes the sums. `Backend::matmul_mask` reads only the
/// masks, and writes as `bool` whether each sum has a product whose two factors are specified.
struct MatmulJob {
  const char* call;
  Batches batches;
  index_t rows;
  index_t columns;
  index_t depth;
  MaskedMatrices left;
  MaskedMatrices right;
  Target out;
  /// Flags of `[rows, 1]`: false for a row of `left` that is all gaps, whose sums are zeros. If this has no pointer, no
  /// row is to be skipped.
  Matrices used_rows = {};
};

/// A matrix product whose right operand is an unfolded image (see `math/window.hpp`): its depth runs over channels and
/// then taps, and its columns over blocks. In `product.right`, the row step leads from channel to channel, and the
/// column step along the last axis of cells.
struct ConvolutionJob {
  static constexpr int rank = 3;

  MatmulJob product;
  math::WindowAxis axes[rank];
  index_t data_steps[rank];
  index_t mask_steps[rank];
  Matrices factors;  ///< multiply the output, and have the `matmul_type`; there are none if it has no pointer
  /// For the CPU only: each cell holds this many adjacent elements, one from each of as many images. The columns then
  /// run over blocks and, within each, over those images.
  index_t images = 1;
};

/// Row-major `[batch, queries, value_width]`, from operands that have the output's floating type.
struct AttentionJob {
  /// A *condition* is a boolean plane that must be true for a query to attend to a key. They are the data and the mask
  /// of the caller's attention mask, the bias's mask, and whether the query, and the key, has any specified value.
  static constexpr int most_conditions = 5;

  const char* call;
  Batches batches;
  index_t queries;
  index_t keys;
  index_t width;
  index_t value_width;
  MaskedMatrices query;
  MaskedMatrices key;
  MaskedMatrices value;
  double scale;
  bool has_bias;
  MaskedMatrices bias;  ///< `[queries, keys]`

  /// Query `i` attends to those keys up to `i + diagonal` for which all the conditions, of `[queries, keys]`, hold.
  index_t diagonal;
  int condition_count;
  Matrices conditions[most_conditions];

  Target out;
  /// Laid out as `out` if the values have gaps within rows, else one flag for each query. Null if all would be true.
  bool* out_mask;

  /// Whether a query and a key may each have values and yet no place where both do, which the conditions miss.
  [[nodiscard]] MT_SHARED_CODE bool scores_may_be_empty() const {
    return query.has_gaps_within_rows() && key.has_gaps_within_rows();
  }

  /// How many keys causality leaves to the queries before `end`.
  [[nodiscard]] MT_SHARED_CODE index_t keys_before(index_t end) const {
    return end + diagonal < keys ? end + diagonal : keys;
  }
};

/// The gradients of attention's query, key and value, for operands that have no gaps within rows.
struct AttentionGradientJob {
  /// Its outputs are not used. A query has no gaps exactly if it has a cotangent.
  AttentionJob forward;
  MaskedMatrices cotangent;  ///< `[queries, value_width]`
  /// The batch axes before they were merged, of the queries, and of the keys and the values together. The batches that
  /// share their keys and values are a *group*.
  Shape batch;
  Shape groups;
  /// The queries of a group are shared among this many *parts*, each with sums of its own for the keys and the values.
  index_t parts;

  // The outputs are row-major, and zero for a token that takes no part.
  DType dtype;       ///< `float` or `double`
  std::byte* query;  ///< `[batch, queries, width]`
  std::byte* key;    ///< `[parts, group, keys, width]`
  std::byte* value;  ///< `[parts, group, keys, value_width]`
  bool* used_keys;   ///< `[parts, group, keys]`: whether some query attends to the key
};

}  // namespace mt::detail
