// The public calls for untyped tensors, so that pulls read like users' code. Types promote as usual, except that half
// types give `float`. All of these are recorded if their arguments are traced, as they are for a second derivative.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/dtype.hpp"
#include "mt/create.hpp"
#include "mt/detail/kinds.hpp"
#include "mt/masks.hpp"
#include "mt/views.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/planes.hpp"

namespace mt::detail::gradients {

/// The call that an error in a pull names.
inline constexpr const char* step_name = "grad";

/// A tensor or a number.
struct Term {
  Operand operand;

  Term(Tensor x) : operand(std::move(x)) {}
  template <class N>
    requires std::is_arithmetic_v<N>
  Term(N number) : operand(Value(number)) {}
};

Tensor compute(Operation operation, Tensor x);
Tensor compute(Operation operation, Term a, Term b, Join join = Join::both);

inline Tensor operator+(Term a, Term b) { return compute(Operation::add, std::move(a), std::move(b)); }
inline Tensor operator-(Term a, Term b) { return compute(Operation::subtract, std::move(a), std::move(b)); }
inline Tensor operator*(Term a, Term b) { return compute(Operation::multiply, std::move(a), std::move(b)); }
inline Tensor operator/(Term a, Term b) { return compute(Operation::divide, std::move(a), std::move(b)); }
inline Tensor operator&(Term a, Term b) { return compute(Operation::bit_and, std::move(a), std::move(b)); }
inline Tensor operator|(Term a, Term b) { return compute(Operation::bit_or, std::move(a), std::move(b)); }
inline Tensor operator<(Term a, Term b) { return compute(Operation::less, std::move(a), std::move(b)); }
inline Tensor operator<=(Term a, Term b) { return compute(Operation::less_equal, std::move(a), std::move(b)); }
inline Tensor operator>(Term a, Term b) { return std::move(b) < std::move(a); }
inline Tensor operator>=(Term a, Term b) { return std::move(b) <= std::move(a); }
inline Tensor equals(Term a, Term b) { return compute(Operation::equal, std::move(a), std::move(b)); }
inline Tensor operator-(Tensor x) { return compute(Operation::negate, std::move(x)); }
inline Tensor operator!(Tensor x) { return equals(std::move(x), 0); }
inline Tensor squared(Tensor x) { return compute(Operation::square, std::move(x)); }
inline Tensor is_nan(Tensor x) { return compute(Operation::isnan, std::move(x)); }

/// `equals`, but NaN equals NaN.
inline Tensor same(Term a, Term b) { return !compute(Operation::differs, std::move(a), std::move(b)); }

/// The sum of two cotangents, which is a gap only where both are.
Tensor plus(Tensor a, Tensor b);

/// A result of such a type has too few digits for a pull, which computes it again.
inline bool is_half(DType dtype) { return compute_type(dtype) != dtype; }

Tensor as_type(Tensor x, DType dtype);
inline Tensor as_double(Tensor x) { return as_type(std::move(x), DType::float64); }

// ---- Gaps ----

Tensor keep_where(Tensor x, Tensor condition);
Tensor hide_where(Tensor x, Tensor condition);
Tensor choose(Tensor condition, Term if_true, Term if_false);
Tensor filled(Tensor x, Value value);

/// `term`, broadcast with `x`, with gaps wherever that has them.
inline Tensor within(Tensor term, const Tensor& x) { return keep_where(std::move(term), mask_of(x)); }

/// `x` with gaps for its zeros.
inline Tensor hide_zeros(const Tensor& x) { return hide_where(x, !x); }

/// 1 wherever `x` is specified.
Tensor ones_on(const Tensor& x, DType dtype);

/// All gaps, with the device of `like` and the type of its cotangent.
Tensor no_part(const Shape& shape, const Tensor& like);

// ---- Axes ----

/// An axis that the call has checked, as a non-negative number.
inline std::size_t axis_of(const Tensor& x, int axis) { return resolve_axis(step_name, axis, x.shape); }

inline Shape with_extent(Shape shape, std::size_t axis, index_t extent) {
  shape[axis] = extent;
  return shape;
}

Tensor reshaped(Tensor x, const Shape& shape);
Tensor expanded(Tensor x, const Shape& shape);

/// The region that has `length` positions along `axis`, `step` apart, from `start`.
std::vector<Slice> region_along(std::size_t axis, index_t start, index_t length, index_t step = 1);
Tensor part(Tensor x, std::size_t axis, index_t start, index_t length, index_t step = 1);

/// With gaps, or `value`, at both ends of `axis`.
Tensor padded(const Tensor& x, std::size_t axis, index_t before, index_t after, const std::optional<Value>& value = {});

Tensor joined(std::span<const Tensor> parts, std::size_t axis);
inline Tensor joined(std::initializer_list<Tensor> parts, std::size_t axis) { return joined(std::span(parts), axis); }

/// 0, 1, 2 and so on along one axis of `x`. The other axes have extent 1.
Tensor positions(const Tensor& x, std::size_t axis);

/// A reduction that keeps its axes, with extent 1.
Tensor reduced(Reduction reduction, const Tensor& x, const Axes& axes);

Tensor scanned(Scan kind, Tensor x, std::size_t axis);

/// Undoes a broadcast or a reshape from `shape`.
Tensor sum_to(Tensor term, const Shape& shape);

/// Adds `term` to a region of `total`, or to the places that `gather` would read. Both cost what `term` does, if
/// `total` shares no memory.
void add_to_region(Tensor& total, const std::vector<Slice>& region, Tensor term);
Tensor add_at(Tensor total, std::size_t axis, const Tensor& indices, Tensor term);

/// Calls `work(first, count)` on consecutive pieces of so many `items`. A piece has at least `fewest`, and otherwise
/// few enough that temporaries of `elements` for each item stay small.
void for_each_piece(index_t items, index_t elements, Device device, const std::function<void(index_t, index_t)>& work,
                    index_t fewest = 1);

}  // namespace mt::detail::gradients
