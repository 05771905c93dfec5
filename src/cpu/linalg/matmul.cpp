// The driver of matmul and partial_conv. A task is one block of the output. It goes along the depth in steps, reading a
// panel of each operand (see `matmul_kernels.hpp`) and adding their product to the block. Each sum is taken in the same
// order however the output is cut up.
//
// A convolution is a matrix product whose right operand is the unfolded image (im2col). That is never stored whole:
// each right panel is unfolded straight from the image.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "cpu/linalg/blas.hpp"
#include "cpu/linalg/matmul_kernels.hpp"
#include "cpu/linalg/panels.hpp"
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

/// A matrix times a vector is bound by memory, which is read fastest in long stretches of a few rows.
constexpr index_t dot_depth = 2048;
constexpr index_t dot_rows = 4;

/// Up to this many rows or columns, the other operand is used too few times to be worth copying.
constexpr index_t few_uses = 32;

struct Plan {
  const MatmulJob& job;
  const ConvolutionJob* convolution;  ///< null for a plain product
  bool only_redoes_nan;               ///< BLAS has written the output; redo only the blocks with a NaN
  DType dtype = matmul_type(job.out.dtype);
  index_t bytes = size_of(dtype);
  bool is_dots = convolution == nullptr && job.columns == 1 && (job.rows == 1 || job.left.data.first.row_step != 1);
  index_t depth = std::min(job.depth, is_dots ? dot_depth : panel_depth);
  index_t columns = std::min(job.columns, right_panel_row_bytes / bytes);
  index_t column_blocks = divide_up(job.columns, columns);
  index_t rows = block_rows();
  index_t row_blocks = divide_up(job.rows, rows);

  [[nodiscard]] index_t block_rows() const {
    const index_t wanted = thread_limit() == 1 ? 1 : tasks_per_thread * thread_limit();
    const index_t for_threads =
        std::min(divide_up(wanted, job.batches.count * column_blocks), divide_up(job.rows, left_panel_rows));
    const index_t blocks = std::max(for_threads, divide_up(job.rows, most_block_rows));
    return std::min(job.rows, round_up(divide_up(job.rows, blocks), rows_in_registers));
  }

  /// The step between a panel's rows: an odd number of cache lines, so that a column is spread over the cache's sets,
  /// with room for a vector past the end.
  [[nodiscard]] index_t panel_step(index_t size) const {
    return ((divide_up(size * bytes, widest_vector) + 1) | 1) * widest_vector / bytes;
  }
};

template <class T>
bool has_nan(const T* values, index_t step, index_t rows, index_t columns) {
  int found = 0;
  for (index_t row = 0; row < rows; ++row) {
    for (index_t i = 0; i < columns; ++i) found |= static_cast<int>(std::isnan(values[row * step + i]));
  }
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
        left_rows_(std::min(plan.rows, plan.is_dots ? dot_rows : left_panel_rows)),
        is_in_place_(has_same_bits(job_.out.dtype, plan.dtype)),
        left_panel_(job_.call, left_rows_ * left_step_ * plan.bytes),
        right_panel_(job_.call, (plan.is_dots ? 1 : plan.depth) * right_step_ * plan.bytes),
        sums_(job_.call, is_in_place_ ? 1 : plan.rows * plan.columns * plan.bytes),
        left_(job_.left, plan.dtype),
        right_(job_.right, plan.dtype) {}

  void operator()(index_t task) {
    const index_t column = task % plan_.column_blocks * plan_.columns;
    const index_t row = task / plan_.column_blocks % plan_.row_blocks * plan_.rows;
    const index_t batch = task / plan_.column_blocks / plan_.row_blocks;
    const index_t rows = std::min(plan_.rows, job_.rows - row);
    const index_t columns = std::min(plan_.columns, job_.columns - column);
    const index_t offset = (batch * job_.rows + row) * job_.columns + column;
    std::byte* sums = is_in_place_ ? job_.out.pointer + offset * plan_.bytes : sums_.bytes();
    const index_t step = is_in_place_ ? job_.columns : columns;
    const auto with_floating = [&](const auto& function) {
      return detail::visit_floating(
          plan_.dtype, [&]<class T>(std::type_identity<T>) { return function(reinterpret_cast<T*>(sums)); });
    };
    if (plan_.only_redoes_nan && !with_floating([&](auto* values) { return has_nan(values, step, rows, columns); }))
      return;

    multiply_block(sums, step, batch, {row, row + rows}, {column, column + columns});
    if (plan_.convolution != nullptr && plan_.convolution->factors.first.source.pointer != nullptr) {
      const Matrix factors = plan_.convolution->factors.at(job_.batches, batch).from(row, column);
      with_floating([&](auto* values) { scale(values, step, factors, rows, columns); });
    }
    for (index_t i = 0; i < rows && !is_in_place_; ++i) {
      write_line(job_.out, offset + i * job_.columns, sums + i * step * plan_.bytes, plan_.dtype, columns);
    }
  }

 private:
  void multiply_block(std::byte* sums, index_t step, index_t batch, Interval rows, Interval columns) {
    const MaskedMatrix left = job_.left.at(job_.batches, batch).from(rows.begin, 0);
    const MaskedMatrix right = job_.right.at(job_.batches, batch);
    for (index_t k = 0; k < job_.depth; k += plan_.depth) {
      MultiplyCall call{};
      call.out_step = step;
      call.columns = columns.size();
      call.depth = std::min(plan_.depth, job_.depth - k);
      call.summation = k == 0 ? Summation::replace : Summation::add;
      call.right = read_right(right, {k, k + call.depth}, columns);
      for (index_t row = 0; row < rows.size(); row += left_rows_) {
        call.rows = std::min(left_rows_, rows.size() - row);
        call.out = sums + row * step * plan_.bytes;
        const MaskedMatrix part = left.from(row, k);
        if (coverage_of(part.mask, call.rows, call.depth) == Coverage::none) {
          for (index_t i = 0; i < call.rows && k == 0; ++i)
            std::memset(call.out + i * step * plan_.bytes, 0, call.columns * plan_.bytes);
          continue;
        }
        call.left = job_.columns <= few_uses || job_.depth < panel_depth
                        ? left_.read(left_panel_.bytes(), left_step_, part, call.rows, call.depth)
                        : left_.copy(left_panel_.bytes(), left_step_, part, call.rows, call.depth);
        plan_.is_dots ? kernels_.dots(call) : kernels_.multiply(call);
      }
    }
  }

  MatrixPanel read_right(const MaskedMatrix& right, Interval depth, Interval columns) {
    if (plan_.convolution != nullptr) return unfold(right, depth, columns);
    const MaskedMatrix part = right.from(depth.begin, columns.begin);
    std::byte* panel = right_panel_.bytes();
    if (plan_.is_dots) return right_.read(panel, right_step_, part.transposed(), 1, depth.size());
    if (job_.rows <= rows_in_registers && columns.size() % kernels_.lanes == 0) {
      return right_.read(panel, right_step_, part, depth.size(), columns.size());
    }
    return right_.copy(panel, right_step_, part, depth.size(), columns.size());
  }

  /// Unfolds part of the image into the right panel. It goes from left to right, because each copy may write gaps past
  /// its end, which the next then overwrites.
  MatrixPanel unfold(const MaskedMatrix& image, Interval depth, Interval columns) {
    const auto& [outer, middle, inner] = plan_.convolution->axes;
    const index_t taps = outer.kernel * middle.kernel * inner.kernel;
    for (index_t column = columns.begin; column < columns.end;) {
      const index_t line = column / inner.blocks;
      const index_t first = column % inner.blocks;
      const Interval blocks{first, std::min(inner.blocks, first + columns.end - column)};
      // Rows of the panel that are `taps` apart are the same tap in successive channels, and are filled together.
      for (index_t k = depth.begin; k < std::min(depth.end, depth.begin + taps); ++k) {
        const index_t tap = k % taps;
        const index_t cells[] = {outer.cell(line / middle.blocks, tap / inner.kernel / middle.kernel),
                                 middle.cell(line % middle.blocks, tap / inner.kernel % middle.kernel),
                                 inner.cell(0, tap % inner.kernel)};
        std::byte* out =
            right_panel_.bytes() + ((k - depth.begin) * right_step_ + column - columns.begin) * plan_.bytes;
        unfold_tap(out, taps * right_step_, image.from(k / taps, 0), divide_up(depth.end - k, taps), cells, blocks);
      }
      column += blocks.size();
    }
    right_.fill_with_gaps(right_panel_.bytes() + columns.size() * plan_.bytes, right_step_, depth.size(), 1);
    return {.pointer = right_panel_.bytes(), .step = right_step_, .is_marked = true};
  }

  /// Copies one tap of some `blocks` (windows) of a line, in several `channels`. `cells` is where the tap lies in the
  /// image for the line's block 0.
  void unfold_tap(std::byte* out, index_t step, MaskedMatrix image, index_t channels,
                  const index_t (&cells)[ConvolutionJob::rank], Interval blocks) {
    const ConvolutionJob& job = *plan_.convolution;
    const math::WindowAxis& inner = job.axes[2];
    const auto is_inside = [&](int axis) { return cells[axis] >= 0 && cells[axis] < job.axes[axis].cells; };
    const Interval inside = math::steps_within(blocks, cells[2], inner.stride, {0, inner.cells});
    if (!is_inside(0) || !is_inside(1) || inside.size() == 0)
      return right_.fill_with_gaps(out, step, channels, blocks.size());

    image = image.from(0, cells[2] + inside.begin * inner.stride);
    image.data.offset += cells[0] * job.data_steps[0] + cells[1] * job.data_steps[1];
    image.mask.offset += cells[0] * job.mask_steps[0] + cells[1] * job.mask_steps[1];
    image.data.column_step *= inner.stride;
    image.mask.column_step *= inner.stride;
    const auto place = [&](index_t block) { return out + (block - blocks.begin) * plan_.bytes; };
    right_.fill_with_gaps(out, step, channels, inside.begin - blocks.begin);
    right_.copy(place(inside.begin), step, image, channels, inside.size());
    right_.fill_with_gaps(place(inside.end), step, channels, blocks.end - inside.end);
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
};

void run(const Plan& plan) {
  const MatmulJob& job = plan.job;
  // The 4s stand for reading the operands, which is what a thin product spends its time on.
  const double products = volume(job.batches.count, job.rows + 4, job.columns + 4, job.depth);
  run_tasks(job.batches.count * plan.row_blocks * plan.column_blocks, products, [&] { return Multiplier(plan); });
}

/// With one row or one column, the transposed product has the same output.
MatmulJob transposed(MatmulJob job) {
  std::swap(job.left, job.right);
  std::swap(job.rows, job.columns);
  for (detail::Matrices* plane : {&job.left.data, &job.left.mask, &job.right.data, &job.right.mask}) {
    plane->first = plane->first.transposed();
  }
  return job;
}

}  // namespace

void CpuBackend::matmul(const MatmulJob& job) {
  if (multiply_if_small(job)) return;
  if (multiply_with_blas(job)) {
    if (job.left.may_have_gaps() || job.right.may_have_gaps()) {
      run({.job = job, .convolution = nullptr, .only_redoes_nan = true});
    }
    return;
  }
  // For a matrix times a vector, transpose the product if that lets the matrix be read in the order of its memory.
  const bool turns =
      (job.rows == 1 && job.right.data.first.row_step == 1) || (job.columns == 1 && job.left.data.first.row_step == 1);
  run({.job = turns ? transposed(job) : job, .convolution = nullptr, .only_redoes_nan = false});
}

void CpuBackend::convolve(const ConvolutionJob& job) {
  run({.job = job.product, .convolution = &job, .only_redoes_nan = false});
}

}  // namespace mt::cpu
