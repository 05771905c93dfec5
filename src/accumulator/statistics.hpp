// What an `Accumulator` keeps: the states of the aggregators `math::Total`, `math::Extreme` and `math::Moments`, with a
// tensor for each field. Being tensors, they are made by reductions and merged by elementwise operations, on whichever
// device they are. In this folder a *chunk* is a tensor that the user passes to `Accumulator::add`.
#pragma once

#include <array>

#include "mt/detail/tensor.hpp"
#include "mt/reductions.hpp"

namespace mt::detail {

/// All have the shape of a chunk, with extent 1 along the reduced axes.
struct Statistics {
  Tensor count;
  Tensor total;       ///< `float64`, or 64-bit integers that wrap
  Tensor real_total;  ///< `float64`, for the mean; the same as `total` unless that may have wrapped

  // The rest have gaps where the count is zero.
  Tensor minimum;
  Tensor maximum;
  Tensor origin;  ///< the mean, for the sake of the variance, is `origin + offset`
  Tensor offset;
  Tensor squares;  ///< of the deviations from that mean

  [[nodiscard]] const Shape& shape() const { return count.shape; }
};

struct Field {
  Tensor Statistics::* member;
  bool has_gaps;
};

inline constexpr std::array<Field, 8> every_field = {{{&Statistics::count, false},
                                                      {&Statistics::total, false},
                                                      {&Statistics::real_total, false},
                                                      {&Statistics::minimum, true},
                                                      {&Statistics::maximum, true},
                                                      {&Statistics::origin, true},
                                                      {&Statistics::offset, true},
                                                      {&Statistics::squares, true}}};

/// `shape` with extent 1 along `axes`.
Shape kept_shape(const char* call, Shape shape, const Axes& axes);

Statistics statistics_of(const char* call, const Tensor& chunk, const Axes& axes);

/// The statistics of no values.
Statistics blank_statistics(const char* call, DType dtype, const Shape& shape, Device device);

/// The statistics of the values of both, which must have the same type, shape and device.
Statistics merged(const char* call, const Statistics& a, const Statistics& b);

/// The result of `reduction`, with a gap wherever there are fewer than `fewest` values.
Tensor finished(const char* call, Reduction reduction, const Statistics& statistics, DType result, index_t fewest,
                index_t ddof);

/// `x` with a gap wherever `count` is below `fewest`.
Tensor where_counted(const char* call, Tensor x, const Tensor& count, index_t fewest);

}  // namespace mt::detail
