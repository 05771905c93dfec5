#include "cpu/linalg/small_matmul.hpp"

#include <bit>
#include <cstdint>

#include "core/invariant.hpp"
#include "cpu/linalg/panels.hpp"

namespace mt::cpu {
namespace {

using detail::MaskedMatrix;
using detail::MatmulJob;
using detail::Matrix;

/// Setting up panels takes as long as about this many multiplications one at a time.
constexpr double most_products = 128;

bool is_small(const MatmulJob& job) { return volume(job.rows, job.columns, job.depth) <= most_products; }

template <class T>
T element(const Matrix& matrix, index_t row, index_t column) {
  const void* first =
      matrix.source.pointer != nullptr ? static_cast<const void*>(matrix.source.pointer) : &matrix.source.constant;
  return static_cast<const T*>(first)[matrix.place(row, column)];
}

/// Computes each output by repeating `sum = add(sum, both, a, b)` over the depth. The two factors are the first
/// elements of the matrices `a` and `b`, and `both` is 1 if neither is a gap, else 0.
template <class T, class Add>
void sum_terms(const MatmulJob& job, const Add& add) {
  const index_t size = job.rows * job.columns;
  parallel_for(job.batches.count, job.batches.count * size * job.depth, [&](index_t begin, index_t end) {
    T* out = reinterpret_cast<T*>(job.out.pointer) + begin * size;
    for (index_t batch = begin; batch < end; ++batch) {
      const MaskedMatrix left = job.left.at(job.batches, batch);
      const MaskedMatrix right = job.right.at(job.batches, batch);
      for (index_t row = 0; row < job.rows; ++row) {
        for (index_t column = 0; column < job.columns; ++column) {
          T sum = 0;
          for (index_t k = 0; k < job.depth; ++k) {
            const auto both = element<std::uint8_t>(left.mask, row, k) & element<std::uint8_t>(right.mask, k, column);
            sum = add(sum, both, left.data.from(row, k), right.data.from(k, column));
          }
          *out++ = sum;
        }
      }
    }
  });
}

template <class T, class Bits>
void multiply(const MatmulJob& job) {
  sum_terms<T>(job, [](T sum, Bits both, const Matrix& a, const Matrix& b) {
    // Cleared as bits, so that there is no branch to mispredict and no arithmetic on a hidden value.
    const auto factor = [&](const Matrix& x) {
      return std::bit_cast<T>(std::bit_cast<Bits>(element<T>(x, 0, 0)) & (0 - both));
    };
    return sum + factor(a) * factor(b);
  });
}

}  // namespace

bool multiply_if_small(const MatmulJob& job) {
  const DType dtype = matmul_type(job.out.dtype);
  if (!is_small(job) || !has_same_bits(job.out.dtype, dtype)) return false;
  switch (dtype) {
    case DType::float32: multiply<float, std::uint32_t>(job); break;
    case DType::float64: multiply<double, std::uint64_t>(job); break;
    case DType::uint32: multiply<std::uint32_t, std::uint32_t>(job); break;
    case DType::uint64: multiply<std::uint64_t, std::uint64_t>(job); break;
    default: detail::unhandled(dtype);
  }
  return true;
}

bool overlap_if_small(const MatmulJob& job) {
  if (!is_small(job)) return false;
  sum_terms<std::uint8_t>(job, [](int found, int both, const Matrix& /*a*/, const Matrix& /*b*/) {
    return static_cast<std::uint8_t>(found | both);
  });
  return true;
}

}  // namespace mt::cpu
