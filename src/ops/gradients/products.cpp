// The rules of `matmul` and `partial_conv`.
#include "mt/products.hpp"

#include <utility>

#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/matrices.hpp"

namespace mt::detail::gradients {
namespace {

Tensor transposed(Tensor x) { return transpose(std::move(x), -2, -1); }

/// The cotangent of the factor `own`, which is `matmul(left, right)` summed over the batch axes that `own` is broadcast
/// along. Those axes become part of the product's own sum, so no matrix is stored for each batch.
Tensor pull_factor(const Tensor& own, Tensor left, Tensor right, DType dtype) {
  const Shape batch = broadcast_shapes(step_name, batch_shape(left.shape), batch_shape(right.shape));
  if (product(batch) != product(batch_shape(own.shape))) {
    const Shape own_steps = broadcast_strides(batch_shape(own.shape), repeated(own.shape.size() - 2, 1), batch);
    const auto rank = static_cast<int>(batch.size());
    std::vector<int> kept;
    std::vector<int> summed;
    Shape kept_shape;
    for (int axis = 0; axis < rank; ++axis) {
      (own_steps[axis] == 0 ? summed : kept).push_back(axis);
      if (own_steps[axis] != 0) kept_shape.push_back(batch[axis]);
    }
    // Both as [kept..., summed and depth, other].
    const auto with_long_depth = [&](const Tensor& x) {
      std::vector<int> order = kept;
      order.insert(order.end(), summed.begin(), summed.end());
      order.insert(order.end(), {rank, rank + 1});
      const Tensor whole = permute(expanded(x, matrix_shape(batch, extent(x, -2), extent(x, -1))), order);
      return reshaped(whole,
                      matrix_shape(kept_shape, whole.size() / product(kept_shape) / extent(x, -1), extent(x, -1)));
    };
    left = transposed(with_long_depth(transposed(std::move(left))));
    right = with_long_depth(right);
  }
  return within(reshaped(matmul(dtype, std::move(left), std::move(right)), own.shape), own);
}

}  // namespace

Tensor record_matmul(const Tensor& a, const Tensor& b, Tensor y) {
  Recorder recorder("matmul", {&a, &b});
  recorder.rule.passes_factor = true;
  Pull pull = [a = saved_if(recorder.wants(1), a), b = saved_if(recorder.wants(0), b)](Tensor dy, Cotangents& d) {
    const Tensor left = a.rank() == 1 ? unsqueeze(step_name, a, 0) : a;
    const Tensor right = b.rank() == 1 ? unsqueeze(step_name, b, 1) : b;
    const Shape batch = broadcast_shapes(step_name, batch_shape(left.shape), batch_shape(right.shape));
    dy = reshaped(std::move(dy), matrix_shape(batch, extent(left, -2), extent(right, -1)));
    if (d.wants(0)) d.add(0, pull_factor(left, dy, transposed(right), dy.dtype));
    if (d.wants(1)) d.add(1, pull_factor(right, transposed(left), dy, dy.dtype));
  };
  return recorder.finish(std::move(y), std::move(pull));
}

Tensor record_partial_conv(const Tensor& x, const Tensor& weight, const Window& window, Tensor y) {
  Recorder recorder("partial_conv", {&x, &weight});
  Pull pull = [window, x = saved_if(recorder.wants(1), x), weight = saved_if(recorder.wants(0), weight)](
                  Tensor dy, Cotangents& d) {
    const Tensor images = x.rank() == weight.rank() ? x : unsqueeze(step_name, x, 0);
    const Shape cells = std::span(images.shape.begin() + 2, images.shape.end());
    const index_t count = images.shape[0];
    const index_t taps = weight.size() / weight.shape[0];
    const Tensor rows = reshaped(weight, {weight.shape[0], taps});
    const index_t blocks = dy.size() / count / rows.shape[0];
    dy = reshaped(std::move(dy), {count, rows.shape[0], blocks});
    std::vector<Tensor> of_images;
    // An unfolded image is as many times larger as the kernel has cells.
    for_each_piece(count, taps * blocks, x.device, [&](index_t first, index_t some) {
      const Tensor image = part(images, 0, first, some);
      const Tensor slots = unfold(image, window, {});
      const Tensor used = is_all_true(rows.mask) ? as_type(reduced(Reduction::count, slots, 1), dy.dtype)
                                                 : matmul(dy.dtype, ones_on(rows, dy.dtype), ones_on(slots, dy.dtype));
      const Tensor sums = part(dy, 0, first, some) * (taps / hide_zeros(used));
      if (d.wants(1)) d.add(1, pull_factor(rows, sums, transposed(slots), dy.dtype));
      if (!d.wants(0)) return;
      of_images.push_back(
          within(fold(matmul(dy.dtype, transposed(rows), sums), cells, window, FoldMode::sum, {}), image));
    });
    if (d.wants(0)) d.add(0, joined(of_images, 0));
  };
  return recorder.finish(std::move(y), std::move(pull));
}

}  // namespace mt::detail::gradients
