// The rules of reading by index and of selecting by a mask. `gather` and `scatter` undo each other, and so do
// `masked_select` and `masked_scatter`.
#include <utility>

#include "mt/groups.hpp"
#include "mt/selection.hpp"
#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"

namespace mt::detail::gradients {
namespace {

/// Indices count a 0-d tensor as a vector of one element.
Shape at_least_a_vector(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

void pull_gather(std::size_t axis, const Tensor& indices, Tensor dy, Cotangents& d) {
  Tensor total = reshaped(d.take(0), at_least_a_vector(d.shape(0)));
  d.add(0, add_at(std::move(total), axis, indices, reshaped(std::move(dy), indices.shape)));
}

}  // namespace

Tensor record_gather(const char* call, const Tensor& x, int axis, const Tensor& indices, Tensor y) {
  const std::size_t along = resolve_axis(call, axis, at_least_a_vector(x.shape));
  return Recorder(call, {&x}).finish(std::move(y), [along, indices = saved(indices)](Tensor dy, Cotangents& d) {
    pull_gather(along, reshaped(indices, at_least_a_vector(indices.shape)), std::move(dy), d);
  });
}

Tensor record_index_select(const Tensor& x, int axis, const Tensor& indices, Tensor y) {
  const char* call = "index_select";
  const std::size_t along = resolve_axis(call, axis, at_least_a_vector(x.shape));
  return Recorder(call, {&x}).finish(std::move(y), [along, indices = saved(indices)](Tensor dy, Cotangents& d) {
    const Shape shape = with_extent(at_least_a_vector(d.shape(0)), along, indices.size());
    // A sum by labels is several times as fast for each slice, but it writes every slice of the table.
    constexpr index_t most_slices_for_each_index = 4;
    if (const index_t slices = at_least_a_vector(d.shape(0))[along];
        slices / most_slices_for_each_index <= indices.size()) {
      const Tensor labels =
          compute(Operation::remainder, as_type(reshaped(indices, {indices.size()}), DType::int64), slices);
      return d.add(0, reduce_by(step_name, Reduction::sum, reshaped(dy, shape), dy.dtype, static_cast<int>(along),
                                labels, slices, {}));
    }
    pull_gather(along, expanded(reshaped(indices, with_ones(shape, ~AxisSet().set(along))), shape), std::move(dy), d);
  });
}

Tensor record_selection(const char* call, const Tensor& x, const Tensor& selector, Tensor y) {
  return Recorder(call, {&x}).finish(std::move(y), [selector = saved(selector)](const Tensor& dy, Cotangents& d) {
    d.add(0, masked_scatter(no_part(d.shape(0), dy), selector, dy, {}));
  });
}

Tensor record_masked_scatter(const Tensor& x, const Tensor& selector, const Tensor& source, Tensor y) {
  return Recorder("masked_scatter", {&x, &source})
      .finish(std::move(y), [selector = saved(selector)](const Tensor& dy, Cotangents& d) {
        if (d.wants(0)) d.add(0, hide_where(dy, selector));
        if (!d.wants(1)) return;
        const Tensor used = masked_select(dy, selector);
        d.add(1, padded(used, 0, 0, product(d.shape(1)) - used.size()));
      });
}

}  // namespace mt::detail::gradients
