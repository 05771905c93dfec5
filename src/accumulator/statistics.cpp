#include "accumulator/statistics.hpp"

#include <utility>

#include "core/dtype.hpp"
#include "core/invariant.hpp"
#include "core/layout.hpp"
#include "math/moments.hpp"
#include "mt/create.hpp"
#include "mt/masks.hpp"
#include "ops/operands.hpp"
#include "ops/reductions.hpp"
#include "ops/steps.hpp"

namespace mt::detail {
namespace {

/// A tensor whose arithmetic is in double, and whose errors name the user's call.
struct Reals {
  const char* call;
  Tensor values;
};

Reals apply(Operation operation, Reals a, Reals b, Join join = Join::both) {
  const Signature signature = {a.call, operation, DType::float64, DType::float64};
  return {a.call, binary(signature, std::move(a.values), std::move(b.values), join)};
}

Reals operator+(Reals a, Reals b) { return apply(Operation::add, std::move(a), std::move(b)); }
Reals operator-(Reals a, Reals b) { return apply(Operation::subtract, std::move(a), std::move(b)); }
Reals operator*(Reals a, Reals b) { return apply(Operation::multiply, std::move(a), std::move(b)); }
Reals operator/(Reals a, Reals b) { return apply(Operation::divide, std::move(a), std::move(b)); }

/// `operation` where both are specified, and else the one that is.
Tensor joined(const char* call, Operation operation, Tensor a, Tensor b) {
  const Signature signature = {call, operation, a.dtype, a.dtype};
  return binary(signature, std::move(a), std::move(b), Join::either);
}

Tensor with_gaps_of(const Tensor& pattern, Tensor x) {
  x.mask = pattern.mask;
  return x;
}

DType total_type(DType dtype) { return is_floating(dtype) ? DType::float64 : sum_type(dtype); }

/// The mean of `chunk - origin`, with no temporary.
Tensor mean_offset(const char* call, const Tensor& chunk, Tensor origin, const Axes& axes) {
  // An origin is a gap only where all of its values are.
  origin.mask = frame_of(call, origin).all_true();
  expand_to(origin, chunk.shape);
  return reduce({.call = call,
                 .reduction = Reduction::mean_offset,
                 .result = DType::float64,
                 .keepdims = true,
                 .min_count = 1,
                 .compute = DType::float64,
                 .second = &origin},
                chunk, axes);
}

/// The sum in double, given the count and the total.
Tensor real_total(const char* call, const Tensor& chunk, const Statistics& known, const Axes& axes) {
  // Fewer than 2^31 integers of 32 bits cannot wrap.
  const bool may_wrap = size_of(chunk.dtype) == 8 || chunk.size() >= index_t{1} << 31;
  if (is_floating(chunk.dtype) || !may_wrap) return cast(call, known.total, DType::float64);
  const Reals mean = {call, reduce(call, Reduction::mean, chunk, DType::float64, axes, {.keepdims = true})};
  // The sum is whole, so rounding undoes the error of the division.
  Tensor total =
      unary({call, Operation::round, DType::float64, DType::float64}, (mean * Reals{call, known.count}).values);
  return coalesce(call, DType::float64, std::move(total), Value(0));
}

Tensor zeros_like(const char* call, const Tensor& x) {
  const Frame frame = frame_of(call, x);
  return frame.tensor(DType::float64, frame.constant(0), x.mask);
}

/// For a chunk with one value for each result, as when a series comes one time step at a time. Reductions would take
/// several times as long.
Statistics of_single_values(const char* call, Tensor x) {
  // The chunk may be borrowed, or a view that would keep far more memory alive.
  const Frame frame = frame_of(call, x);
  x.data = compact_copy(frame, x.data, x.dtype);
  if (!is_constant(x.mask)) x.mask = compact_copy(frame, x.mask, DType::boolean);

  Statistics made;
  made.count = cast(call, mask_of(x), DType::int64);
  made.minimum = made.maximum = x;
  made.origin = cast(call, x, DType::float64);
  made.offset = zeros_like(call, x);
  made.squares = (Reals{call, made.origin} - Reals{call, made.origin}).values;  // NaN unless the value is finite
  made.real_total = coalesce(call, DType::float64, made.origin, Value(0));
  made.total = is_floating(x.dtype) ? made.real_total : coalesce(call, total_type(x.dtype), x, Value(0));
  return made;
}

}  // namespace

Shape kept_shape(const char* call, Shape shape, const Axes& axes) {
  for (const index_t axis : AxesAccess::resolve(call, axes, shape)) shape[axis] = 1;
  return shape;
}

Statistics statistics_of(const char* call, const Tensor& chunk, const Axes& axes) {
  if (kept_shape(call, chunk.shape, axes) == chunk.shape) return of_single_values(call, chunk);
  const auto reduced = [&](Reduction reduction, DType result) {
    return reduce(call, reduction, chunk, result, axes, {.min_count = 0, .keepdims = true});
  };
  Statistics made;
  made.count = reduced(Reduction::count, DType::int64);
  made.total = reduced(Reduction::sum, total_type(chunk.dtype));
  made.minimum = reduced(Reduction::amin, chunk.dtype);
  made.maximum = reduced(Reduction::amax, chunk.dtype);
  const Reals count = {call, made.count};
  made.squares = (Reals{call, reduced(Reduction::var, DType::float64)} * count).values;
  made.real_total = real_total(call, chunk, made, axes);

  if (compute_type(chunk.dtype) == DType::float32) {
    // A mean in double is far finer than the spacing of floats, so it needs no offset.
    made.origin = (Reals{call, with_gaps_of(made.minimum, made.total)} / count).values;
    made.offset = zeros_like(call, made.origin);
  } else {
    made.origin = cast(call, made.minimum, DType::float64);
    made.offset = mean_offset(call, chunk, made.origin, axes);
  }
  return made;
}

Statistics blank_statistics(const char* call, DType dtype, const Shape& shape, Device device) {
  return of_single_values(call, unspecified(call, dtype, shape, device));
}

Statistics merged(const char* call, const Statistics& a, const Statistics& b) {
  const auto reals = [call](const Tensor& x) { return Reals{call, x}; };
  Statistics both;
  both.count = joined(call, Operation::add, a.count, b.count);
  both.total = joined(call, Operation::add, a.total, b.total);
  both.real_total =
      is_floating(both.total.dtype) ? both.total : joined(call, Operation::add, a.real_total, b.real_total);
  both.minimum = joined(call, Operation::minimum, a.minimum, b.minimum);
  both.maximum = joined(call, Operation::maximum, a.maximum, b.maximum);

  // The shift has a gap wherever either side has no values, and the other side's statistics are then kept unchanged.
  math::MeanShift<Reals> shift =
      math::mean_shift((reals(b.origin) - reals(a.origin)) + (reals(b.offset) - reals(a.offset)), reals(a.count),
                       reals(with_gaps_of(b.origin, b.count)), reals(both.count));
  both.origin = coalesce(call, DType::float64, a.origin, Tensor(b.origin));
  both.offset = coalesce(call, DType::float64, joined(call, Operation::add, std::move(shift.move.values), a.offset),
                         Tensor(b.offset));
  both.squares =
      joined(call, Operation::add, joined(call, Operation::add, std::move(shift.squares.values), b.squares), a.squares);
  return both;
}

Tensor where_counted(const char* call, Tensor x, const Tensor& count, index_t fewest) {
  if (fewest == 0) return x;
  const Signature is_enough = {call, Operation::greater_equal, DType::int64, DType::boolean};
  return narrow(call, std::move(x), binary(is_enough, Tensor(count), Value(fewest), Join::both), true);
}

Tensor finished(const char* call, Reduction reduction, const Statistics& statistics, DType result, index_t fewest,
                index_t ddof) {
  const auto enough = [&](const Tensor& x) { return where_counted(call, x, statistics.count, fewest); };
  const auto divided_by_count = [&](const Tensor& total) {
    Tensor divisor = binary({call, Operation::subtract, DType::int64, DType::int64}, Tensor(statistics.count),
                            Value(ddof), Join::both);
    return cast(call, (Reals{call, enough(total)} / Reals{call, std::move(divisor)}).values, result);
  };
  switch (reduction) {
    case Reduction::sum: return cast(call, enough(statistics.total), result);
    case Reduction::mean: return divided_by_count(statistics.real_total);
    case Reduction::var: return divided_by_count(statistics.squares);
    case Reduction::amin: return enough(statistics.minimum);
    case Reduction::amax: return enough(statistics.maximum);
    case Reduction::count: return statistics.count;
    default: unhandled(reduction);
  }
}

}  // namespace mt::detail
