#include "io/netcdf_box.hpp"

#include <algorithm>
#include <utility>

#include "core/layout.hpp"
#include "mt/masks.hpp"
#include "mt/stacking.hpp"
#include "ops/plane_maps.hpp"
#include "ops/planes.hpp"
#include "ops/value.hpp"

namespace mt::detail::io {
namespace {

Tensor read_over(Value fill, const NetcdfVariable& variable, const Shape& start, const Shape& extents) {
  const Frame frame{variable.name().call, Device::cpu(), extents};
  const Plane data = copy_plane(frame, frame.constant(cast_value(fill, variable.dtype())), variable.dtype());
  variable.read(start, extents, data.pointer());
  return frame.tensor(variable.dtype(), data, frame.all_true());
}

/// The box's extent along `axis`, without the positions at its end that hold only `fill`.
index_t used_extent(Value fill, const NetcdfVariable& variable, const Shape& start, const Shape& extents,
                    std::size_t axis) {
  const auto is_unused = [&](index_t begin, index_t count) {
    Shape from = start;
    Shape part = extents;
    from[axis] += begin;
    part[axis] = count;
    const Tensor used = hide_equal(read_over(fill, variable, from, part), fill);
    return count_true(frame_of(variable.name().call, used), used.mask) == 0;
  };
  index_t end = extents[axis];
  for (index_t count = 1; count > 0;) {
    const bool shortens = is_unused(end - count, count);
    if (shortens) end -= count;
    count = shortens ? std::min(2 * count, end) : count / 2;
  }
  return end;
}

}  // namespace

Tensor read_box(const NetcdfVariable& variable, const Shape& start, const Shape& extents) {
  const char* const call = variable.name().call;
  if (variable.open_axes().empty() && variable.is_prefilled()) {
    Tensor box = uninitialized(call, variable.dtype(), extents);
    variable.read(start, extents, box.data.pointer());
    return box;
  }
  const std::vector<Value> given = variable.attribute("_FillValue").numbers;
  const Value fill =
      to_value(cast_value(given.empty() ? variable.default_fill() : given[0], variable.dtype()), variable.dtype());
  Shape used = extents;
  Shape unused = repeated(extents.size(), 0);
  for (const std::size_t axis : variable.open_axes()) {
    used[axis] = std::max<index_t>(used_extent(fill, variable, start, used, axis), 1);
    unused[axis] = extents[axis] - used[axis];
  }
  Tensor box = read_over(fill, variable, start, used);
  return used == extents ? std::move(box) : pad(box, repeated(extents.size(), 0), unused, fill);
}

}  // namespace mt::detail::io
