// Elementwise steps on planes of one shape, from which operations are put together. `a + b` is in essence:
//
//     Plane mask = both(frame, std::move(a.mask), std::move(b.mask));
//     Plane data = map_planes(frame, signature, {take_data(a), take_data(b)}, mask);
//
// A result takes over the memory of an input that is passed as an rvalue, if nothing else refers to it; that input must
// not be read again. A `bool` result stays broadcast along the axes that all its inputs are, so small masks stay small.
#pragma once

#include <initializer_list>
#include <span>

#include "mt/detail/elementwise.hpp"
#include "ops/planes.hpp"

namespace mt::detail {

/// A plane to read, and whether the result may take over its memory.
struct Input {
  const Plane& plane;
  DType dtype;
  bool is_reusable;

  Input(const Plane& kept, DType type = DType::boolean) : plane(kept), dtype(type), is_reusable(false) {}
  Input(Plane&& taken, DType type = DType::boolean) : plane(taken), dtype(type), is_reusable(true) {}
};

/// Takes the data out of `x`, so that the result may reuse its buffer.
inline Input take_data(Tensor& x) { return {std::move(x.data), x.dtype}; }

/// The job that writes `out` from any number of inputs. `shape` is that of every plane, and is not empty.
MapJob plan_map(const Shape& shape, const Plane& out, DType dtype, std::span<const Input> inputs, const Plane& guard);

/// Applies `signature.operation` to the inputs, promoted to `signature.common`. Where `guard` is false they may be
/// hidden values.
Plane map_planes(const Frame& frame, const Signature& signature, std::initializer_list<Input> inputs,
                 const Plane& guard);

/// A predicate of one plane, or of a plane and a number, that is safe on hidden values.
Plane test_plane(const Frame& frame, Operation predicate, const Input& x, const Plane& guard);
Plane compare_plane(const Frame& frame, Operation predicate, const Input& x, Value number, const Plane& guard);

/// `if_true` where `condition` is true and else `if_false`, as `dtype`.
Plane choose_planes(const Frame& frame, DType dtype, const Plane& condition, const Input& if_true,
                    const Input& if_false);
Plane convert_plane(const Frame& frame, DType dtype, const Input& x, const Plane& guard);

/// The AND, OR and NOT of masks.
Plane both(const Frame& frame, const Input& a, const Input& b);
Plane either(const Frame& frame, const Input& a, const Input& b);
Plane negated(const Frame& frame, const Input& x);

/// True where two masks differ.
Plane mismatches(const Frame& frame, const Plane& a, const Plane& b);

/// The number of true elements, on the host.
index_t count_true(const Frame& frame, const Plane& flags);

}  // namespace mt::detail
