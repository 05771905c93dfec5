// Comparisons of two whole tensors, `identical` and `allclose`, and the cast that must not change a value.
#include <utility>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "mt/create.hpp"
#include "mt/reductions.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"
#include "ops/steps.hpp"
#include "ops/value.hpp"

namespace mt::detail {
namespace {

bool have_same_gaps(const Frame& frame, const Tensor& a, const Tensor& b) {
  check_same_device(frame.call, a.device, b.device);
  return a.shape == b.shape && count_true(frame, mismatches(frame, a.mask, b.mask)) == 0;
}

/// The number of specified elements of `a` whose value `b` does not have.
index_t count_differences(const Frame& frame, const Tensor& a, const Tensor& b) {
  const Signature differs{frame.call, Operation::differs, a.dtype, DType::boolean};
  return count_true(frame,
                    both(frame, map_planes(frame, differs, {{a.data, a.dtype}, {b.data, b.dtype}}, a.mask), a.mask));
}

}  // namespace

bool identical(const Tensor& a, const Tensor& b) {
  const Frame frame{"identical", a.device, a.shape};
  return have_same_gaps(frame, a, b) && count_differences(frame, a, b) == 0;
}

bool allclose(const Tensor& a, const Tensor& b, double rtol, double atol) {
  const Frame frame{"allclose", a.device, a.shape};
  if (!(rtol >= 0 && atol >= 0)) fail<ValueError>(frame.call, "rtol ", rtol, " and atol ", atol, " must be at least 0");
  if (!have_same_gaps(frame, a, b)) return false;

  constexpr DType real = DType::float64;
  const auto apply = [&](Operation operation, DType result, std::initializer_list<Input> inputs) {
    return map_planes(frame, {frame.call, operation, real, result}, inputs, a.mask);
  };
  const auto number = [&](double value) { return frame.constant(cast_value(value, real)); };
  const Input first(a.data, a.dtype);
  const Input second(b.data, b.dtype);
  Plane distance = apply(Operation::subtract, real, {first, second});
  distance = apply(Operation::abs, real, {{std::move(distance), real}});
  Plane limit = apply(Operation::abs, real, {second});
  limit = apply(Operation::multiply, real, {{std::move(limit), real}, {number(rtol), real}});
  limit = apply(Operation::add, real, {{std::move(limit), real}, {number(atol), real}});
  Plane near = both(frame, apply(Operation::less_equal, DType::boolean, {{distance, real}, {limit, real}}),
                    apply(Operation::isfinite, DType::boolean, {{distance, real}}));
  near = either(frame, std::move(near), apply(Operation::equal, DType::boolean, {first, second}));
  return count_true(frame, both(frame, negated(frame, std::move(near)), a.mask)) == 0;
}

Tensor cast_checked(const char* call, Tensor x, DType dtype) {
  if (x.dtype == dtype || is_floating(dtype)) return cast(call, std::move(x), dtype);
  for (const Reduction extreme : {Reduction::amin, Reduction::amax}) {
    to_element(call, to_value(item_or(reduce(call, extreme, x, x.dtype, all_axes, {}), 0), x.dtype), dtype);
  }
  Tensor result = cast(call, x, dtype);
  if (is_floating(x.dtype)) {
    if (const index_t changed = count_differences(frame_of(call, x), x, result); changed != 0) {
      fail<ValueError>(call, dtype, " cannot hold the fractions of ", changed, " of the ", x.dtype, " values");
    }
  }
  return result;
}

}  // namespace mt::detail
