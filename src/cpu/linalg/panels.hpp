// What the drivers of matmul and attention share: reading parts of matrices of any layout and type as the panels that
// the kernels multiply (see `matmul_kernels.hpp`), the memory for those, and the sharing of tasks among threads.
#pragma once

#include <cstddef>

#include "backend/matmul_jobs.hpp"
#include "core/storage.hpp"
#include "cpu/linalg/matmul_kernels.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {

/// How much of the first `rows` by `columns` of a matrix of flags is true.
Coverage coverage_of(const detail::Matrix& flags, index_t rows, index_t columns);

/// Reads parts of the matrices of one operand.
class PanelReader {
 public:
  PanelReader(const detail::MaskedMatrices& operand, DType as);

  /// Copies the first `rows` by `columns` of `matrix` to `out`, as `MarkCall` says.
  MatrixPanel copy(std::byte* out, index_t out_step, const detail::MaskedMatrix& matrix, index_t rows, index_t columns);

  /// As `copy`, but in place if those elements have no gaps, dense rows and the kernel's type.
  MatrixPanel read(std::byte* out, index_t out_step, const detail::MaskedMatrix& matrix, index_t rows, index_t columns);

  void fill_with_gaps(std::byte* out, index_t out_step, index_t rows, index_t columns) const;

 private:
  MatrixPanel copy(std::byte* out, index_t out_step, const detail::MaskedMatrix& matrix, index_t rows, index_t columns,
                   Coverage coverage);
  [[nodiscard]] bool lies_dense(const detail::Matrix& data, index_t columns) const;

  void (*mark_)(const MarkCall& call);
  index_t element_bytes_;
  bool has_type_;
  Reader data_;
  Reader mask_;
};

/// Writes `size` adjacent elements of type `from` at `offset` in `out`.
void write_line(detail::Target out, index_t offset, const std::byte* line, DType from, index_t size);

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
  detail::Plane plane_;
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
