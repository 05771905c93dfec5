// What an `Accumulator` keeps: for each of its reductions and each element of the result, the state that the reduction
// itself would have reached (see `math/aggregators.hpp`). So the results are as accurate as those of the reductions, on
// any device. In this folder a *chunk* is a tensor that the user passes to `Accumulator::add`.
#pragma once

#include <cstddef>

#include "mt/detail/tensor.hpp"
#include "mt/reductions.hpp"

namespace mt::detail {

/// `shape` with extent 1 along `axes`.
Shape kept_shape(const char* call, Shape shape, const Axes& axes);

/// The states lie in one block of memory, which `add` and `merge` change in place. A caller that must leave everything
/// as it was if they throw works on a `copy`.
struct Statistics {
  /// The statistics of no values.
  static Statistics blank(const char* call, DType dtype, const Shape& shape, Device device);

  /// That of a chunk, with extent 1 along the reduced axes.
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::size_t bytes() const { return words_.size() * sizeof(index_t); }

  [[nodiscard]] Statistics copy(const char* call, Device device) const;

  /// Writes all the `bytes` to the host's memory.
  void pack(const char* call, std::byte* out) const;
  /// The inverse of `pack`, with the type, the shape and the device of these.
  [[nodiscard]] Statistics unpacked(const char* call, const std::byte* packed) const;

  void add(const char* call, const Tensor& chunk);
  /// `other` has the same type and shape, and may be on any device.
  void merge(const char* call, const Statistics& other);

  /// The result of `reduction`, with a gap wherever there are fewer than `fewest` values.
  [[nodiscard]] Tensor finished(const char* call, Reduction reduction, DType result, index_t fewest,
                                index_t ddof) const;

 private:
  DType dtype_ = {};
  Shape shape_;
  Tensor words_;  ///< dense, of 64-bit integers
};

}  // namespace mt::detail
