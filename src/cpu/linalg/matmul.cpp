// The driver of matmul and partial_conv. A task is one block of the output. It goes along the depth in steps, reading a
// panel of each operand (see `matmul_kernels.hpp`) and adding their product to the block. Each sum is taken in the same
// order however the output is cut up. The rows of a block are consecutive in a `RowList`, which leaves out padding.
//
// A convolution is a matrix product whose right operand is the unfolded image (im2col). That is never stored whole:
// each right panel is unfolded straight from the image.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "cpu/linalg/blas.hpp"
#include "cpu/linalg/image_lines.hpp"
#include "cpu/linalg/matmul_kernels.hpp"
#include "cpu/linalg/panels.hpp"
#include "cpu/linalg/row_list.hpp"
#include "cpu/linalg/small_matmul.hpp"
#include "cpu/runtime/backend.hpp"

namespace mt::cpu {
namespace {

using detail::ConvolutionJob;
using detail::MaskedMatrix;
using detail::MatmulJob;
using detail::Matrix;
using math::divide_up;
using math::Interval;

/// The depth of a panel. A strip of the right panel that is two vectors wide then takes half of a first-level cache.
constexpr index_t panel_depth = 256;

/// The right panel then takes half of a second-level cache, and the left panel a fifth.
constexpr index_t right_panel_row_bytes = 1024;
constexpr index_t left_panel_rows = 16 * rows_in_registers;

/// The right operand is copied again for each block of rows; at this many that is 2% of the work.
constexpr index_t most_block_rows = 6 * left_panel_rows;
constexpr index_t tasks_per_thread = 4;

/// A matrix times a few vectors is bound by memory, which is read fastest in long stretches of a few lines.
constexpr index_t dot_depth = 2048;
constexpr index_t dot_rows = 4;
constexpr index_t dot_columns = 32;

/// A transposed right operand is read where it lies, as dot products, for up to this many rows. In shorter sums, adding
/// up the lanes would cost more than transposing does.
constexpr index_t most_dot_rows = 8;
constexpr index_t least_dot_depth = 128;

/// Up to this many rows or columns, the other operand is used too few times to be worth copying.
constexpr index_t few_uses = 32;

/// In a smaller part of the right operand, looking for padding costs about as much as it could save.
constexpr index_t least_trimmed = 512;

/// What a task clears if there is too little arithmetic to give each thread one.
constexpr index_t padding_bytes_in_task = index_t{1} << 19;

struct Plan {
  const MatmulJob& job;
  const RowList& list;
  const ConvolutionJob* convolution = nullptr;
  bool only_redoes_nan = false;  ///< BLAS has written the output; redo only the blocks with a NaN
  DType dtype = matmul_type(job.out.dtype);
  index_t bytes = size_of(dtype);
  index_t groups = list.groups();
  index_t group_rows = list.most_group_rows();
  bool is_dots = convolution == nullptr && suits_dots();
  index_t depth = std::min(job.depth, is_dots ? dot_depth : panel_depth);
  index_t columns = std::min(job.columns, is_dots ? dot_columns : right_panel_row_bytes / bytes);
  index_t column_blocks = divide_up(job.columns, columns);
  index_t rows = block_rows();
  index_t row_blocks = divide_up(group_rows, rows);
  bool trims_right = convolution == nullptr && job.right.may_have_gaps() && job.depth * columns >= least_trimmed;
  index_t blocks = groups * row_blocks * column_blocks;
  index_t padding_bytes = only_redoes_nan ? 0 : std::ssize(list.padding()) * job.columns * size_of(job.out.dtype);
  index_t tasks = std::max(blocks, std::min<index_t>(divide_up(padding_bytes, padding_bytes_in_task), thread_limit()));

  [[nodiscard]] bool suits_dots() const {
    if (job.columns == 1) return job.rows == 1 || job.left.data.first.row_step != 1;
    return job.right.data.first.row_step == 1 && group_rows <= most_dot_rows && job.depth >= least_dot_depth;
  }

  [[nodiscard]] index_t block_rows() const {
    const index_t wanted = thread_limit() == 1 ? 1 : tasks_per_thread * thread_limit();
    const index_t for_threads =
        std::min(divide_up(wanted, groups * column_blocks), divide_up(group_rows, left_panel_rows));
    const index_t count = std::max(for_threads, divide_up(group_rows, most_block_rows));
    return std::min(group_rows, round_up(divide_up(group_rows, count), rows_in_registers));
  }

  /// The step between a panel's rows: an odd number of cache lines, so that a column is spread over the cache's sets,
  /// with room for a vector past the end.
  [[nodiscard]] index_t panel_step(index_t size) const {
    return ((divide_up(size * bytes, widest_vector) + 1) | 1) * widest_vector / bytes;
  }
};

template <class T>
bool has_nan(const T* values, index_t size) {
  int found = 0;
  for (index_t i = 0; i < size; ++i) found |= static_cast<int>(std::isnan(values[i]));
  return found != 0;
}

template <class T>
void scale(T* values, index_t step, const Matrix& factors, index_t rows, index_t columns) {
  for (index_t row = 0; row < rows; ++row) {
    const T* line = reinterpret_cast<const T*>(factors.source.pointer) + factors.place(row, 0);
    for (index_t i = 0; i < columns; ++i) values[row * step + i] *= line[i];
  }
}

class Multiplier {
 public:
  explicit Multiplier(const Plan& plan)
      : plan_(plan),
        job_(plan.job),
        kernels_(kernels::find_matmul(plan.dtype)),
        left_step_(plan.panel_step(plan.depth)),
        right_step_(plan.panel_step(plan.is_dots ? plan.depth : plan.columns)),
        left_rows_(std::min(plan.rows, plan.is_dots && job_.columns == 1 ? dot_rows : left_panel_rows)),
        is_in_place_(has_same_bits(job_.out.dtype, plan.dtype)),
        left_panel_(job_.call, left_rows_ * left_step_ * plan.bytes),
        right_panel_(job_.call, (plan.is_dots ? plan.columns : plan.depth) * right_step_ * plan.bytes),
        sums_(job_.call, is_in_place_ ? 1 : plan.rows * plan.columns * plan.bytes),
        left_(job_.left, plan.dtype),
        right_(job_.right, plan.dtype) {}

  void operator()(index_t task) {
    if (plan_.padding_bytes == 0) return run_block(task);
    PaddingClearer clearer(job_, plan_.list, plan_.tasks, task);
    clearing_ = clearer.on_the_side();
    if (task < plan_.blocks) run_block(task);
    clearer.finish();
  }

 private:
  void run_block(index_t block) {
    const index_t column = block % plan_.column_blocks * plan_.columns;
    const index_t row = block / plan_.column_blocks % plan_.row_blocks * plan_.rows;
    const index_t group = block / plan_.column_blocks / plan_.row_blocks;
    const Interval all_rows = plan_.list.of_group(group);
    rows_ = {all_rows.begin + row, std::min(all_rows.begin + row + plan_.rows, all_rows.end)};
    columns_ = {column, std::min(column + plan_.columns, job_.columns)};
    if (rows_.size() <= 0 || (plan_.only_redoes_nan && !block_has_nan())) return;

    multiply_block(job_.right.at(job_.batches, group));
    if (plan_.convolution != nullptr && plan_.convolution->factors.first.source.pointer != nullptr) {
      const Matrix factors = plan_.convolution->factors.at(job_.batches, group).from(row, column);
      with_floating(sums_of(rows_.begin),
                    [&](auto* sums) { scale(sums, sums_step(), factors, rows_.size(), columns_.size()); });
    }
    for (index_t i = rows_.begin; i < rows_.end && !is_in_place_; ++i)
      write_line(job_.out, plan_.list[i] * job_.columns + column, sums_of(i), plan_.dtype, columns_.size());
  }

  /// The block's sums for the row at that position of the list.
  [[nodiscard]] std::byte* sums_of(index_t position) const {
    if (!is_in_place_) return sums_.bytes() + (position - rows_.begin) * sums_step() * plan_.bytes;
    return job_.out.pointer + (plan_.list[position] * job_.columns + columns_.begin) * plan_.bytes;
  }
  [[nodiscard]] index_t sums_step() const { return is_in_place_ ? job_.columns : columns_.size(); }

  template <class Function>
  void with_floating(std::byte* sums, const Function& function) const {
    detail::visit_floating(plan_.dtype, [&]<class T>(std::type_identity<T>) { function(reinterpret_cast<T*>(sums)); });
  }

  [[nodiscard]] bool block_has_nan() const {
    bool found = false;
    for (index_t i = rows_.begin; i < rows_.end && !found; ++i)
      with_floating(sums_of(i), [&](const auto* sums) { found = has_nan(sums, columns_.size()); });
    return found;
  }

  /// Sets the sums of some `rows` to zero, from the block's column `first` on.
  void clear_sums(Interval rows, index_t first) const {
    for (index_t i = rows.begin; i < rows.end && first < columns_.size(); ++i)
      std::memset(sums_of(i) + first * plan_.bytes, 0, (columns_.size() - first) * plan_.bytes);
  }

  void multiply_block(const MaskedMatrix& right) {
    // The right operand's padding is left out where it comes last, in either direction.
    index_t columns = columns_.size();
    index_t depth = job_.depth;
    if (plan_.trims_right) {
      const Matrix flags = right.mask.from(0, columns_.begin);
      depth = rows_before_padding(flags, depth, columns);
      columns = depth == 0 ? 0 : rows_before_padding(flags.transposed(), columns, depth);
      clear_sums(rows_, columns);
    }
    MultiplyCall call{};
    call.out_step = sums_step();
    call.columns = columns;
    call.clearing = clearing_;
    for (index_t k = 0; k < depth; k += plan_.depth) {
      call.depth = std::min(plan_.depth, depth - k);
      call.summation = k == 0 ? Summation::replace : Summation::add;
      call.right = read_right(right, {k, k + call.depth}, {columns_.begin, columns_.begin + columns});
      for (index_t row = rows_.begin; row < rows_.end; row += left_rows_)
        multiply_rows(call, {row, std::min(row + left_rows_, rows_.end)}, k);
    }
  }

  /// Completes `call` with a left panel, of some `rows` from depth `k` on, and makes it.
  void multiply_rows(MultiplyCall& call, Interval rows, index_t k) {
    const RowList& list = plan_.list;
    const index_t first = list[rows.begin];
    call.rows = rows.size();
    call.out = sums_of(rows.begin);
    call.out_rows = nullptr;
    if (list[rows.end - 1] - first < call.rows && first % job_.rows + call.rows <= job_.rows) {
      const MaskedMatrix part = list.left_from(first, k);
      if (coverage_of(part.mask, call.rows, call.depth) == Coverage::none)
        return clear_sums(rows, k == 0 ? 0 : columns_.size());
      call.left = plan_.is_dots || job_.columns <= few_uses || job_.depth < panel_depth
                      ? left_.read(left_panel_.bytes(), left_step_, part, call.rows, call.depth)
                      : left_.copy(left_panel_.bytes(), left_step_, part, call.rows, call.depth);
    } else {
      call.left = list.copy(left_, left_panel_.bytes(), left_step_, rows, {k, k + call.depth});
      if (is_in_place_) {
        call.out = job_.out.pointer + columns_.begin * plan_.bytes;
        call.out_rows = list.numbers() + rows.begin;
      }
    }
    plan_.is_dots ? kernels_.dots(call) : kernels_.multiply(call);
  }

  MatrixPanel read_right(const MaskedMatrix& right, Interval depth, Interval columns) {
    if (plan_.convolution != nullptr) return unfold(right, depth, columns);
    const MaskedMatrix part = right.from(depth.begin, columns.begin);
    std::byte* panel = right_panel_.bytes();
    if (plan_.is_dots) return right_.read(panel, right_step_, part.transposed(), columns.size(), depth.size());
    if (plan_.group_rows <= rows_in_registers && columns.size() % kernels_.lanes == 0) {
      return right_.read(panel, right_step_, part, depth.size(), columns.size());
    }
    return right_.copy(panel, right_step_, part, depth.size(), columns.size());
  }

  /// Unfolds part of the image into the right panel. It goes from left to right, because each copy may write gaps past
  /// its end, which the next then overwrites.
  MatrixPanel unfold(const MaskedMatrix& image, Interval depth, Interval columns) {
    const ImageLines lines(*plan_.convolution);
    for (index_t column = columns.begin; column < columns.end;) {
      const index_t first = column % lines.along.blocks;
      const Interval blocks{first, std::min(lines.along.blocks, first + columns.end - column)};
      // Rows of the panel that are `taps` apart are the same tap in successive channels, and are filled together.
      for (index_t k = depth.begin; k < std::min(depth.end, depth.begin + lines.taps); ++k) {
        std::byte* const out = right_panel_.bytes() + (k - depth.begin) * right_step_ * plan_.bytes;
        const auto place = [&](index_t block) { return out + (column - columns.begin + block - first) * plan_.bytes; };
        const index_t step = lines.taps * right_step_;
        const index_t channels = divide_up(depth.end - k, lines.taps);
        MaskedMatrix cells = image.from(k / lines.taps, 0);
        const Interval inside = lines.find_tap(cells, column / lines.along.blocks, k % lines.taps, blocks);
        right_.fill_with_gaps(place(blocks.begin), step, channels, inside.begin - blocks.begin);
        if (inside.size() > 0) right_.copy(place(inside.begin), step, cells, channels, inside.size());
        right_.fill_with_gaps(place(inside.end), step, channels, blocks.end - inside.end);
      }
      column += blocks.size();
    }
    right_.fill_with_gaps(right_panel_.bytes() + columns.size() * plan_.bytes, right_step_, depth.size(), 1);
    return {.pointer = right_panel_.bytes(), .step = right_step_, .is_marked = true};
  }

  const Plan& plan_;
  const MatmulJob& job_;
  MatmulKernels kernels_;
  index_t left_step_;
  index_t right_step_;
  index_t left_rows_;
  bool is_in_place_;
  Workspace left_panel_;
  Workspace right_panel_;
  Workspace sums_;
  PanelReader left_;
  PanelReader right_;

  // The task.
  Interval rows_{};  ///< positions in the list
  Interval columns_{};
  SideClearing clearing_;
};

void run(const Plan& plan) {
  const MatmulJob& job = plan.job;
  // The 4s stand for reading the operands, which is what a thin product spends its time on.
  const double products = volume(plan.list.size() + 4 * plan.groups, job.columns + 4, job.depth);
  // Clearing a byte takes about as long as a multiplication.
  run_tasks(plan.tasks, products + static_cast<double>(plan.padding_bytes), [&] { return Multiplier(plan); });
}

/// With one row or one column, the transposed product has the same output.
MatmulJob transposed(MatmulJob job) {
  std::swap(job.left, job.right);
  std::swap(job.rows, job.columns);
  job.used_rows = {};
  for (detail::Matrices* plane : {&job.left.data, &job.left.mask, &job.right.data, &job.right.mask}) {
    plane->first = plane->first.transposed();
  }
  return job;
}

}  // namespace

void CpuBackend::matmul(const MatmulJob& job) {
  if (multiply_if_small(job)) return;
  // For a matrix times a vector, transpose the product if that lets the matrix be read in the order of its memory.
  const bool turns =
      (job.rows == 1 && job.right.data.first.row_step == 1) || (job.columns == 1 && job.left.data.first.row_step == 1);
  const MatmulJob& chosen = turns ? transposed(job) : job;
  const RowList list(chosen);
  const bool used_blas = multiply_with_blas(chosen, list);
  const bool left_had_gaps = list.skips_rows() ? job.left.has_gaps_within_rows() : job.left.may_have_gaps();
  if (used_blas && !left_had_gaps && !job.right.may_have_gaps()) return;
  run({.job = chosen, .list = list, .only_redoes_nan = used_blas});
}

void CpuBackend::convolve(const ConvolutionJob& job) {
  run({.job = job.product, .list = RowList(job.product), .convolution = &job});
}

}  // namespace mt::cpu
