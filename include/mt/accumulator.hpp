/// \file
/// Reductions of data that comes in chunks.
#pragma once

#include <memory>

#include "mt/reductions.hpp"
#include "mt/tensor.hpp"

namespace mt {

namespace detail {

struct Statistics;

/// An accumulator of any type.
struct Accumulation {
  DType dtype;
  Axes axes;
  Device device;
  std::shared_ptr<Statistics> statistics;  ///< null until a chunk has come; changed only by a sole owner
};

MT_API void add_chunk(Accumulation& target, const Tensor& chunk);
MT_API void merge_into(Accumulation& target, const Accumulation& other);
MT_API Tensor accumulated(const char* call, Reduction reduction, const Accumulation& source, DType result,
                          VarianceOptions options);

struct AccumulatorAccess {
  template <class A>
  static auto& state(A& accumulator) {
    return accumulator.state_;
  }
};

}  // namespace detail

/// Reduces chunks along `axes` as if they were one tensor, and keeps only a few numbers for each element of the result.
/// The chunks may differ in their extents along `axes`, and nowhere else. Each result has the type, the gaps and the
/// options of the reduction of the same name.
///
/// It is a value, and cheap to copy. A call that throws leaves it as it was. Until it has been given a chunk, even an
/// empty one, it knows no shape, and asking for a result is a ShapeError unless that is a single number.
template <Element T>
class Accumulator {
 public:
  /// The chunks must be on `device`, where the work is done and the results are.
  explicit Accumulator(const Axes& axes = all_axes, Device device = {})
      : state_{detail::dtype_of<T>, axes, device, nullptr} {}

  /// Takes in the specified elements of `chunk`, and keeps no reference to it.
  void add(const MaskedTensor<T>& chunk) & { detail::add_chunk(state_, detail::unwrap(chunk)); }

  /// Takes in all that `other` has been given. It must reduce the same axes, but may be on any device.
  void merge(const Accumulator& other) & { detail::merge_into(state_, other.state_); }

  /// The number of specified elements; never a gap.
  [[nodiscard]] Indices count(ReduceOptions options = {}) const {
    return result<index_t>("Accumulator::count", detail::Reduction::count, options);
  }

  /// The sum of the specified elements; a gap where there are none.
  [[nodiscard]] MaskedTensor<sum_t<T>> sum(ReduceOptions options = {}) const {
    return result<sum_t<T>>("Accumulator::sum", detail::Reduction::sum, options);
  }

  /// The mean of the specified elements; a gap where there are none.
  [[nodiscard]] MaskedTensor<real_t<T>> mean(ReduceOptions options = {}) const {
    return result<real_t<T>>("Accumulator::mean", detail::Reduction::mean, options);
  }

  /// The variance of the specified elements; a gap where there are none, or no more than `ddof`.
  [[nodiscard]] MaskedTensor<real_t<T>> var(VarianceOptions options = {}) const {
    return detail::wrap<real_t<T>>(
        detail::accumulated("Accumulator::var", detail::Reduction::var, state_, detail::dtype_of<real_t<T>>, options));
  }

  /// The smallest specified element, or NaN if one is; a gap where there are none.
  [[nodiscard]] MaskedTensor<T> amin(ReduceOptions options = {}) const {
    return result<T>("Accumulator::amin", detail::Reduction::amin, options);
  }

  /// The largest specified element, or NaN if one is; a gap where there are none.
  [[nodiscard]] MaskedTensor<T> amax(ReduceOptions options = {}) const {
    return result<T>("Accumulator::amax", detail::Reduction::amax, options);
  }

 private:
  friend struct detail::AccumulatorAccess;

  template <class R>
  MaskedTensor<R> result(const char* call, detail::Reduction reduction, ReduceOptions options) const {
    return detail::wrap<R>(
        detail::accumulated(call, reduction, state_, detail::dtype_of<R>, {0, options.min_count, options.keepdims}));
  }

  detail::Accumulation state_;
};

}  // namespace mt
