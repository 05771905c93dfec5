// Making tensors, views, joining, and reading and writing by index.
#include "mt/create.hpp"
#include "mt/indexing.hpp"
#include "mt/masks.hpp"
#include "mt/random.hpp"
#include "mt/selection.hpp"
#include "mt/stacking.hpp"
#include "mt/views.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/planes.hpp"
#include "python/binder.hpp"
#include "python/promotion.hpp"

namespace mt::detail::python {
namespace {

using OptionalType = std::optional<DType>;

/// `join(parts)`, once they have been given one type.
template <class Join>
Tensor joined(std::vector<Tensor> list, Join join) {
  const DType common = promote_all(list, &Tensor::dtype);
  std::vector<const Tensor*> parts;
  parts.reserve(list.size());
  for (Tensor& x : list) parts.push_back(&(x = as_type(std::move(x), common)));
  return join(Parts(parts));
}

/// Values that are written into a tensor take its type, as in NumPy. A number must fit that.
Operand to_write(Input input, const Tensor& target) {
  follow_device(input, target);
  if (input.kind == Operand::Kind::tensor) input.tensor = as_type(std::move(input.tensor), target.dtype);
  return input;
}

/// `scatter` into `x` itself, along an axis or else along the flattened `x`. The indices are known to be in range.
void put(Tensor& x, std::optional<int> axis, const Tensor& indices, Tensor values) {
  // A call that throws loses a tensor that was moved in. So that is done only where it saves a copy of `x`.
  const auto is_ready = [&](const Plane& plane) { return is_writable(x.shape, plane) && is_row_major(x.shape, plane); };
  const bool is_in_place = !is_traced(x) && !is_traced(values) && x.device == values.device && is_ready(x.data) &&
                           (is_ready(x.mask) || (is_all_true(x.mask) && is_all_true(values.mask)));
  const Shape shape = x.shape;
  Tensor target = reshape(is_in_place ? std::move(x) : Tensor(x), axis ? shape : Shape{-1});
  x = reshape(scatter(std::move(target), axis.value_or(0), indices, std::move(values), ScatterMode::update, {}), shape);
}

void bind_creation(const Binder& bind) {
  bind(
      "unspecified", "A gap everywhere. It takes no memory until it is written.",
      [](const Shape& shape, OptionalType dtype, Device device) {
        return unspecified("unspecified", dtype.value_or(DType::float64), shape, device);
      },
      "shape"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none());
  bind(
      "uniform", "Numbers spread evenly over [0, 1). Element i depends only on the seed and on i.",
      [](const Shape& shape, std::uint64_t seed, OptionalType dtype, Device device) {
        return uniform(dtype.value_or(DType::float64), shape, seed, device);
      },
      "shape"_a, "seed"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none());
  bind(
      "normal", "Normal numbers of mean 0 and variance 1. Element i depends only on the seed and on i.",
      [](const Shape& shape, std::uint64_t seed, OptionalType dtype, Device device) {
        return normal(dtype.value_or(DType::float64), shape, seed, device);
      },
      "shape"_a, "seed"_a, "dtype"_a = nb::none(), nb::kw_only(), "device"_a = nb::none());
  bind(
      "_full", "value everywhere.",
      [](DType dtype, const Shape& shape, Value value, Device device) {
        return full("full", dtype, shape, value, device);
      },
      "dtype"_a, "shape"_a, "value"_a, "device"_a.none());
  bind("_arange", "0, 1 and so on, below stop.", arange, "dtype"_a, "stop"_a, "device"_a.none());
  bind("_linspace", "n evenly spaced values, both ends included.", linspace, "dtype"_a, "first"_a, "last"_a, "n"_a,
       "device"_a.none());
}

void bind_views(const Binder& bind) {
  bind(
      "_slice", "A view by integers, slices and an ellipsis.",
      [](Viewed x, const std::vector<Slice>& region) { return slice("slice", std::move(x), region); }, "x"_a,
      "region"_a);
  bind("_reshape", "The same elements in row-major order.", reshape, "x"_a, "shape"_a);
  bind(
      "_swap", "A view with two axes exchanged.", [](Viewed x, int a, int b) { return transpose(std::move(x), a, b); },
      "x"_a, "a"_a, "b"_a);
  bind(
      "_squeeze", "A view without an axis of extent 1.", [](Viewed x, int axis) { return squeeze(std::move(x), axis); },
      "x"_a, "axis"_a);
  bind(
      "unsqueeze", "A view with a new axis of extent 1, which is `axis` of the result.",
      [](Viewed x, int axis) { return unsqueeze("unsqueeze", std::move(x), axis); }, "x"_a, "axis"_a);
  bind(
      "permute_dims", "A view whose axis i is axis axes[i] of x.",
      [](Viewed x, const Axes& axes) { return permute(std::move(x), axes); }, "x"_a, "axes"_a);
  bind(
      "moveaxis", "A view with the axes `source` at the places `destination`.",
      [](Viewed x, const Axes& source, const Axes& destination) { return moveaxis(std::move(x), source, destination); },
      "x"_a, "source"_a, "destination"_a);
  bind(
      "broadcast_to", "A view that repeats x along new leading axes and along its axes of extent 1.",
      [](Viewed x, const Shape& shape) { return broadcast_to("broadcast_to", std::move(x), shape); }, "x"_a, "shape"_a);
  bind(
      "flip", "A view that runs backwards along some axes, or all.",
      [](Viewed x, const Axes& axis) { return flip(std::move(x), axis); }, "x"_a, "axis"_a = nb::none());
  bind("contiguous", "x with row-major data and mask, copying whichever is not.", contiguous, "x"_a);
  bind("unstack", "A view for each position of an axis, without that axis.", unbind, "x"_a, "axis"_a = 0);
  bind("chunk", "`parts` views along an axis, whose extents differ by at most one.", chunk, "x"_a, "parts"_a,
       "axis"_a = 0);
  bind("split", "Consecutive views along an axis with the given extents, unlike numpy.split, which takes positions.",
       split, "x"_a, "sizes"_a, "axis"_a = 0);
}

void bind_joining(const Binder& bind) {
  using List = std::vector<Tensor>;
  bind(
      "stack", "Joins tensors of one shape along a new axis. Gaps stay.",
      [](List list, int axis) { return joined(std::move(list), [&](Parts parts) { return stack(parts, axis); }); },
      "arrays"_a, "axis"_a = 0);
  bind(
      "cat", "Joins tensors along an axis. Gaps stay.",
      [](List list, int axis) { return joined(std::move(list), [&](Parts parts) { return cat(parts, axis); }); },
      "arrays"_a, "axis"_a = 0);
  bind(
      "hstack", "Joins along axis 1, or vectors end to end. Gaps stay.",
      [](List list) { return joined(std::move(list), hstack); }, "arrays"_a);
  bind(
      "vstack", "Joins along axis 0, taking vectors as rows. Gaps stay.",
      [](List list) { return joined(std::move(list), vstack); }, "arrays"_a);
  bind(
      "stack_padded", "Stacks tensors of one rank, padding each at its ends with gaps.",
      [](List list) { return joined(std::move(list), stack_padded); }, "arrays"_a);
  bind("tile", "x, gaps included, so many times along each axis.", tile, "x"_a, "repetitions"_a);
  bind(
      "_repeat", "Each slice so many times.",
      [](const Tensor& x, Integers counts, int axis) {
        return repeat(x, to_device(std::move(counts), x.device), axis);
      },
      "x"_a, "counts"_a, "axis"_a);
  bind("_pad", "Grows each axis by gaps, or by a value.", pad, "x"_a, "before"_a, "after"_a, "value"_a = nb::none());
  bind("_roll", "Moves the elements round along one axis.", roll, "x"_a, "shift"_a, "axis"_a);
}

void bind_indexing(const Binder& bind) {
  bind(
      "index_select", "The slices of x at `indices` along an axis. A gap among the indices gives a slice of gaps.",
      [](const Tensor& x, int axis, const Integers& indices) { return index_select(x, axis, indices); }, "x"_a,
      "axis"_a, "indices"_a);
  bind(
      "gather", "For each index, the element at its own position but along `axis`. A gap among them gives a gap.",
      [](const Tensor& x, int axis, const Integers& indices) { return gather(x, axis, indices); }, "x"_a, "axis"_a,
      "indices"_a);
  bind(
      "scatter",
      "x with `source` sent to the places that gather would read. The mode is 'update', 'add', 'sub', 'mul', 'div', "
      "'min', 'max' or 'mean'; all but the first skip gaps.",
      [](const Tensor& x, int axis, const Integers& indices, Input source, ScatterMode mode, bool include_self,
         bool deterministic) {
        if (source.kind == Operand::Kind::tensor && kind_of(source.dtype) > kind_of(x.dtype)) {
          fail_type("scatter", "a tensor of ", x.dtype, " cannot take a source of ", source.dtype);
        }
        return scatter(x, axis, indices, to_write(std::move(source), x), mode, {include_self, deterministic});
      },
      "x"_a, "axis"_a, "indices"_a, "source"_a, "mode"_a = "update", nb::kw_only(), "include_self"_a = true,
      "deterministic"_a = true);
  bind(
      "masked_scatter", "x with the places where selector is True filled from the flattened source, gaps included.",
      [](const Tensor& x, const Flags& selector, Tensor source, bool allow_extra) {
        return masked_scatter(x, selector, cast_checked("masked_scatter", std::move(source), x.dtype), {allow_extra});
      },
      "x"_a, "selector"_a, "source"_a, nb::kw_only(), "allow_extra"_a = false);
  bind(
      "masked_select", "The elements, gaps included, where selector is True. A gap in it selects nothing.",
      [](const Tensor& x, const Flags& selector) { return masked_select(x, selector); }, "x"_a, "selector"_a);
  bind("compressed", "The specified elements, as a vector with no gaps.", compressed, "x"_a);
  bind("argwhere", "The positions of the specified elements that are not zero, shaped (count, ndim).", nonzero, "x"_a);
}

}  // namespace

void bind_arrangement(const Binder& bind, nb::class_<Holder>& tensor) {
  bind_creation(bind);
  bind_views(bind);
  bind_joining(bind);
  bind_indexing(bind);
  tensor.def("_assign", [](Holder& self, nb::handle key, nb::handle values) {
    const auto region = convert({"assign", key}, As<std::vector<Slice>>());
    Input input = convert({"assign", values}, As<Input>());
    self.write(work_of(input.tensor), [&](Tensor& x) { assign(x, region, to_write(std::move(input), x)); });
  });
  tensor.def("_fill_where", [](Holder& self, nb::handle flags, nb::handle value) {
    const Flags selector = convert({"assign", flags}, As<Flags>());
    const Tensor fill = convert({"assign", value}, As<Tensor>());
    self.write(work_of(selector), [&](Tensor& x) { x = where("assign", x.dtype, selector, Tensor(fill), Tensor(x)); });
  });
  tensor.def(
      "_put",
      [](Holder& self, nb::handle indices, nb::handle values, nb::handle given_axis) {
        const Tensor places = convert({"assign", indices}, As<Integers>());
        Tensor source = convert({"assign", values}, As<Tensor>());
        const auto axis = convert({"assign", given_axis}, As<std::optional<int>>());
        self.write(work_of(places) + work_of(source), [&](Tensor& x) { put(x, axis, places, std::move(source)); });
      },
      "indices"_a, "values"_a, "axis"_a = nb::none());
}

}  // namespace mt::detail::python
