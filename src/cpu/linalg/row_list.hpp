// The rows of a matrix product that have to be computed, so that padding costs no arithmetic.
//
// A row of the left operand that is all gaps is *padding*, and gives a row of gaps. Rows are numbered through all the
// batches, as they lie in the output. The driver cuts the list of the other rows into blocks, and so works as if they
// had been packed together:
//
//     rows of the operand    a  b  --  --  c  --
//     RowList                0  1  4                padding: 2  3  5
//
// The output under the gaps must still be written, since no tensor may show memory that another has left. A
// `PaddingClearer` has the kernel do that while it multiplies, when the memory would otherwise be idle.
#pragma once

#include <optional>
#include <span>

#include "cpu/linalg/panels.hpp"
#include "math/interval.hpp"

namespace mt::cpu {

class RowList {
 public:
  /// Lists every row if the job does not say which are padding.
  explicit RowList(const detail::MatmulJob& job);

  [[nodiscard]] index_t size() const { return size_; }
  [[nodiscard]] bool skips_rows() const { return numbers_.has_value(); }
  index_t operator[](index_t position) const { return skips_rows() ? numbers()[position] : position; }

  /// The rows' numbers, in increasing order. Null if no row is skipped.
  [[nodiscard]] const index_t* numbers() const { return numbers_ ? numbers_->as<index_t>() : nullptr; }

  /// The numbers of the rows that are skipped, in increasing order.
  [[nodiscard]] std::span<const index_t> padding() const;

  /// A *group* is rows that meet the same right matrix, that of the batch with the group's number. It is one batch's
  /// rows; but if some are skipped and the batches share that matrix, all rows are one group.
  [[nodiscard]] index_t groups() const { return groups_; }

  /// The positions in the list of a group's rows.
  [[nodiscard]] math::Interval of_group(index_t group) const {
    return groups_ == 1 ? math::Interval{0, size_} : of_batch(group);
  }

  /// The size of the largest group, and at least 1.
  [[nodiscard]] index_t most_group_rows() const;

  /// The left operand, from the row with that number and from depth `k` on.
  [[nodiscard]] detail::MaskedMatrix left_from(index_t number, index_t k) const;

  /// Copies part of the `depth` of the rows at some `positions` to a panel. `reader` is one of the left operand.
  MatrixPanel copy(PanelReader& reader, std::byte* out, index_t out_step, math::Interval positions,
                   math::Interval depth) const;

 private:
  [[nodiscard]] math::Interval of_batch(index_t batch) const;

  const detail::MatmulJob& job_;
  index_t all_rows_;
  index_t size_;
  index_t groups_;
  std::optional<Workspace> numbers_;  ///< the listed rows, and then the padding
};

/// Writes zeros to some rows of a job's output.
class PaddingClearer {
 public:
  /// It clears part `part` of the padding in `rows`, out of `parts`.
  PaddingClearer(const detail::MatmulJob& job, const RowList& rows, index_t parts, index_t part);

  /// Lets a kernel do some of the clearing, if there is enough for streaming stores.
  [[nodiscard]] SideClearing on_the_side();

  /// Clears all that kernels have not.
  void finish();

 private:
  SideClearing::Lines take(index_t count);
  void start_stretch();

  std::byte* out_;
  index_t row_bytes_;
  bool streams_;
  std::span<const index_t> rows_;  ///< those that have not been begun
  math::Interval stretch_{0, 0};   ///< the bytes that are left of the adjacent rows under way
};

}  // namespace mt::cpu
