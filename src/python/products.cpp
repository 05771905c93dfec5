// Products, attention, windows, pooling and filters.
#include "mt/products.hpp"

#include "mt/filters.hpp"
#include "mt/pooling.hpp"
#include "mt/windows.hpp"
#include "python/binder.hpp"
#include "python/promotion.hpp"

namespace mt::detail::python {
namespace {

using OptionalShape = std::optional<Shape>;
using Boundaries = std::vector<Boundary>;

/// `product(type)`, in the promoted type of its factors. That of two tensors of `bool` is "or" of "and", as in NumPy.
template <class Product>
Tensor multiplied(const Tensor& a, const Tensor& b, Product product) {
  const DType common = promote(a.dtype, b.dtype);
  return as_type(product(common == DType::boolean ? DType::int64 : common), common);
}

DType real_common(std::initializer_list<const Tensor*> factors) {
  return real_type(promote_all(factors, &Tensor::dtype));
}

void bind_sums_of_products(const Binder& bind) {
  bind(
      "_matmul", "The matrix product.",
      [](const Tensor& a, const Tensor& b) { return multiplied(a, b, [&](DType type) { return matmul(type, a, b); }); },
      "x1"_a, "x2"_a);
  bind(
      "outer", "Each element of x1 times each of x2, both flattened; a gap where either is.",
      [](const Tensor& a, const Tensor& b) { return multiplied(a, b, [&](DType type) { return outer(type, a, b); }); },
      "x1"_a, "x2"_a);
  bind(
      "_tensordot", "The sum of products over pairs of axes.",
      [](const Tensor& a, const Tensor& b, const Axes& a_axes, const Axes& b_axes) {
        return multiplied(a, b, [&](DType type) { return tensordot(type, a, b, a_axes, b_axes); });
      },
      "a"_a, "b"_a, "a_axes"_a, "b_axes"_a);
  bind(
      "scaled_dot_product_attention",
      "softmax(query @ key.mT * scale + bias) @ value, over the keys that are specified and allowed. `allowed` is True "
      "where a query may attend to a key. `causal` is 'none', 'top_left' or 'bottom_right'.",
      [](const Tensor& query, const Tensor& key, const Tensor& value, std::optional<Flags> allowed,
         std::optional<Tensor> bias, Causal causal, std::optional<double> scale) {
        const DType type = real_common({&query, &key, &value});
        if (bias) bias = as_type(*std::move(bias), type);
        return attention(as_type(query, type), as_type(key, type), as_type(value, type),
                         {allowed ? &*allowed : nullptr, bias ? &*bias : nullptr, causal, scale});
      },
      "query"_a, "key"_a, "value"_a, nb::kw_only(), "allowed"_a = nb::none(), "bias"_a = nb::none(),
      "causal"_a = "none", "scale"_a = nb::none());
  bind(
      "partial_conv", "A convolution of (N, C, ...) whose sums over specified cells are scaled up to the whole kernel.",
      [](const Tensor& x, const Tensor& weight, const Shape& stride, const Shape& padding, const Shape& dilation) {
        const DType type = real_common({&x, &weight});
        return partial_conv(as_type(x, type), as_type(weight, type), {{}, stride, padding, dilation});
      },
      "x"_a, "weight"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1);
}

void bind_windows(const Binder& bind) {
  bind(
      "unfold",
      "(N, C, ...) as (N, C * prod(kernel), blocks). Gaps stay, and padding is gaps unless pad_value is given.",
      [](const Tensor& x, const Shape& kernel, const Shape& stride, const Shape& padding, const Shape& dilation,
         std::optional<Value> pad_value) { return unfold(x, {kernel, stride, padding, dilation}, pad_value); },
      "x"_a, "kernel"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "pad_value"_a = nb::none());
  bind(
      "fold",
      "The inverse of unfold. A cell joins its specified slots by `mode`: 'rescale', 'sum', 'mean' or 'strict'.",
      [](const Tensor& x, const Shape& output_size, const Shape& kernel, const Shape& stride, const Shape& padding,
         const Shape& dilation, FoldMode mode,
         index_t min_count) { return fold(x, output_size, {kernel, stride, padding, dilation}, mode, {min_count}); },
      "x"_a, "output_size"_a, "kernel"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "mode"_a = "rescale", "min_count"_a = 1);
  bind(
      "unfold_axis", "A view in which `axis` counts windows, and a new last axis runs through each.",
      [](Viewed x, int axis, index_t size, index_t step) { return unfold_axis(std::move(x), axis, size, step); }, "x"_a,
      "axis"_a, "size"_a, "step"_a = 1);
  bind(
      "fold_axis", "The inverse of unfold_axis, which joins slots as fold does.",
      [](const Tensor& x, int axis, index_t length, index_t step, FoldMode mode, index_t min_count) {
        return fold_axis(x, axis, length, step, mode, {min_count});
      },
      "x"_a, "axis"_a, "length"_a, "step"_a = 1, "mode"_a = "rescale", nb::kw_only(), "min_count"_a = 1);
  bind(
      "rolling", "x with a new last axis through the window that ends at each position. Beyond the ends are gaps.",
      [](Tensor x, int axis, index_t length, bool center) { return rolling(std::move(x), axis, length, {center}); },
      "x"_a, "axis"_a, "length"_a, nb::kw_only(), "center"_a = false);

  const auto bind_pool = [&](const char* name, Reduction reduction, const char* doc) {
    bind(
        name, doc,
        [=](const Tensor& x, const Shape& kernel, const OptionalShape& stride, const Shape& padding,
            const Shape& dilation, index_t min_count) {
          return pool(name, reduction, x, reduced_type(reduction, x.dtype),
                      {kernel, stride.value_or(Shape()), padding, dilation}, {min_count});
        },
        "x"_a, "kernel"_a, nb::kw_only(), "stride"_a = nb::none(), "padding"_a = 0, "dilation"_a = 1,
        "min_count"_a = 1);
  };
  bind_pool("avg_pool", Reduction::mean,
            "The mean of the specified elements in each window; a gap where there are none.");
  bind_pool("max_pool", Reduction::amax, "The largest specified element in each window; a gap where there are none.");
}

void bind_filters(const Binder& bind) {
  bind(
      "convolve",
      "scipy.ndimage.convolve over the specified values, which fills gaps in. `mode` is that of fold, and a boundary "
      "is 'gaps', 'wrap', 'reflect' or 'nearest'.",
      [](const Tensor& x, const Tensor& kernel, const Axes& axis, FoldMode mode, Boundaries boundary,
         double min_weight) { return convolve(x, kernel, axis, mode, {std::move(boundary), min_weight}); },
      "x"_a, "kernel"_a, "axis"_a = nb::none(), "mode"_a = "rescale", nb::kw_only(), "boundary"_a = "gaps",
      "min_weight"_a = 0);
  bind(
      "gaussian_filter", "The Gaussian-weighted mean of the specified values around each element; a gap if none.",
      [](const Tensor& x, double sigma, const Axes& axis, Boundaries boundary, double min_weight) {
        return gaussian_filter(x, sigma, axis, {std::move(boundary), min_weight});
      },
      "x"_a, "sigma"_a, "axis"_a = nb::none(), nb::kw_only(), "boundary"_a = "gaps", "min_weight"_a = 0);
}

}  // namespace

void bind_products(const Binder& bind) {
  bind_sums_of_products(bind);
  bind_windows(bind);
  bind_filters(bind);
}

}  // namespace mt::detail::python
