// What the drivers of matmul and attention share: reading parts of matrices of any layout and type as the panels that
// the kernels multiply (see `matmul_kernels.hpp`), the memory for those, and the sharing of tasks among threads.
#pragma once

#include <cstddef>
#include <span>

#include "backend/matmul_jobs.hpp"
#include "core/storage.hpp"
#include "cpu/linalg/matmul_kernels.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {

/// How much of the first `rows` by `columns` of a matrix of flags is true.
Coverage coverage_of(const detail::Matrix& flags, index_t rows, index_t columns);

/// How many of the first `rows` by `columns` of a matrix of flags are left without the rows at the end that are all
/// false.
index_t rows_before_padding(const detail::Matrix& flags, index_t rows, index_t columns);

/// Reads parts of the matrices of one operand.
class PanelReader {
 public:
  PanelReader(const detail::MaskedMatrices& operand, DType as);

  /// Copies the first `rows` by `columns` of `matrix` to `out`, as `MarkCall` says.
  MatrixPanel copy(std::byte* out, index_t out_step, const detail::MaskedMatrix& matrix, index_t rows, index_t columns);

  /// As `copy`, but in place if those elements have no gaps, dense rows and the kernel's type.
  MatrixPanel read(std::byte* out, index_t out_step, const detail::MaskedMatrix& matrix, index_t rows, index_t columns);

  /// As `copy`, for rows of which none is all gaps. Their numbers `picks` increase, and `matrix` starts at the first.
  MatrixPanel copy_picked(std::byte* out, index_t out_step, const detail::MaskedMatrix& matrix,
                          std::span<const index_t> picks, index_t columns);

  void fill_with_gaps(std::byte* out, index_t out_step, index_t rows, index_t columns) const;

 private:
  MatrixPanel copy(std::byte* out, index_t out_step, const detail::MaskedMatrix& matrix, index_t rows, index_t columns,
                   Coverage coverage);
  void copy_pieces(std::byte* out, index_t out_step, const detail::MaskedMatrix& matrix, index_t rows, index_t columns,
                   bool has_gaps);
  void copy_transposed(std::byte* out, index_t out_step, const detail::MaskedMatrix& matrix, index_t rows,
                       index_t columns, bool has_gaps);
  [[nodiscard]] bool is_direct(const detail::MaskedMatrix& matrix, index_t columns, bool has_gaps) const;
  [[nodiscard]] bool lies_dense(const detail::Matrix& data, index_t columns) const;

  MarkKernels mark_;
  index_t element_bytes_;
  bool has_type_;
  Reader data_;
  Reader mask_;
};

/// Writes `size` adjacent elements of type `from` at `offset` in `out`.
void write_line(detail::Target out, index_t offset, const std::byte* line, DType from, index_t size);

/// How many of some `numbers`, from the first on, go up in steps of 1.
index_t adjacent_count(std::span<const index_t> numbers);

/// Padding is seldom read, so it goes past the caches as soon as it would crowd the second level.
inline bool is_worth_streaming_padding(index_t bytes) { return bytes >= index_t{1} << 20; }

/// Writes zeros, with streaming stores if `stream` is set.
void clear_bytes(std::byte* out, index_t bytes, bool stream);

/// One thread's memory for panels.
class Workspace {
 public:
  explicit Workspace(const char* call, index_t bytes)
      : plane_(detail::allocate_bytes(call, detail::host_allocator(), bytes)) {}

  [[nodiscard]] std::byte* bytes() const { return plane_.pointer; }

  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(plane_.pointer);
  }

 private:
  detail::Memory plane_;
};

/// Runs tasks 0 to `count` on the workers that `make_worker()` gives, which may throw for want of memory. A worker is
/// called with the number of a task. `products` is how many multiplications all the tasks do.
template <class MakeWorker>
void run_tasks(index_t count, double products, const MakeWorker& make_worker) {
  // This many multiplications take as long as one element of an elementwise operation.
  constexpr double products_per_element = 4;
  constexpr double most_elements = 0x1p60;
  const double elements = products / products_per_element;
  parallel_for(count, static_cast<index_t>(elements < most_elements ? elements : most_elements),
               [&](index_t begin, index_t end) {
                 auto worker = make_worker();
                 for (index_t task = begin; task < end; ++task) worker(task);
               });
}

/// The product of some extents, which may be too large for an integer.
template <class... Extents>
double volume(Extents... extents) {
  return (static_cast<double>(extents) * ...);
}

}  // namespace mt::cpu
