// Boxes of positions, and how a view's positions fall on those of the plane that it looks at.
#pragma once

#include <optional>

#include "mt/detail/tensor.hpp"

namespace mt::detail::fusion {

struct Box {
  Shape corner;
  Shape extents;

  bool operator==(const Box&) const = default;
};

Box whole_box(const Shape& shape);

/// The smallest box that holds both.
Box enclosing(const Box& a, const Box& b);

/// `box` less the part at its start that `earlier` has too, if the two differ along one axis alone. Else all of `box`.
Box without_start(Box box, const Box& earlier);

/// The part of `plane` from `corner` on.
Plane starting_at(Plane plane, DType dtype, const Shape& corner);

/// A view of a dense plane, in terms of that plane's axes rather than its memory. Each axis of the view goes along at
/// most one of the plane's. Slices, flips, transposes, broadcasts, windows and reshapes that split axes all do.
class AxisMap {
 public:
  /// Nothing if `view`, of `shape`, runs on from one axis of the dense plane into the next, as after `flatten`.
  static std::optional<AxisMap> of(const Plane& view, DType dtype, const Shape& shape, const Shape& dense_shape,
                                   const Shape& dense_strides);

  /// The same view of `plane`, which has the dense plane's shape but any layout.
  [[nodiscard]] Plane applied_to(Plane plane, DType dtype) const;

  /// The smallest box of the dense plane that holds this box of the view.
  [[nodiscard]] Box reach(const Box& box) const;

 private:
  Shape origin_;  ///< the position in the dense plane of the view's first element
  Shape axes_;    ///< for each axis of the view, that of the dense plane which it goes along
  Shape steps_;   ///< and by how many positions; 0 if it stays in place
};

}  // namespace mt::detail::fusion
