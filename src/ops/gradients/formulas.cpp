#include "ops/gradients/formulas.hpp"

#include <algorithm>

#include "mt/detail/fusion.hpp"
#include "mt/indexing.hpp"
#include "mt/reductions.hpp"
#include "mt/scans.hpp"
#include "mt/stacking.hpp"
#include "ops/steps.hpp"
#include "ops/views.hpp"

namespace mt::detail::gradients {
namespace {

DType widened(DType dtype) { return is_floating(dtype) ? compute_type(dtype) : dtype; }

DType common_type(const Operand& a, const Operand& b) {
  if (a.kind != Operand::Kind::tensor) return widened(type_with_number(b.tensor.dtype, a.number.dtype));
  if (b.kind != Operand::Kind::tensor) return widened(type_with_number(a.tensor.dtype, b.number.dtype));
  return widened(promoted_type(a.tensor.dtype, b.tensor.dtype));
}

Signature signature_of(Operation operation, DType common) {
  return {step_name, operation, common, result_type(type_rule(operation), common)};
}

}  // namespace

Tensor compute(Operation operation, Tensor x) {
  const Signature signature = signature_of(operation, widened(x.dtype));
  return unary(signature, std::move(x));
}

Tensor compute(Operation operation, Term a, Term b, Join join) {
  const Signature signature = signature_of(operation, common_type(a.operand, b.operand));
  return binary(signature, std::move(a.operand), std::move(b.operand), join);
}

Tensor plus(Tensor a, Tensor b) {
  if (a.shape == b.shape && (is_all_false(a.mask) || is_all_false(b.mask)))
    return std::move(is_all_false(a.mask) ? b : a);
  const Join join = a.shape == b.shape && is_same_plane(a.mask, b.mask) ? Join::both : Join::either;
  return compute(Operation::add, std::move(a), std::move(b), join);
}

Tensor as_type(Tensor x, DType dtype) { return x.dtype == dtype ? std::move(x) : cast(step_name, std::move(x), dtype); }

Tensor keep_where(Tensor x, Tensor condition) { return narrow(step_name, std::move(x), std::move(condition), true); }

Tensor hide_where(Tensor x, Tensor condition) { return narrow(step_name, std::move(x), std::move(condition), false); }

Tensor choose(Tensor condition, Term if_true, Term if_false) {
  const DType dtype = common_type(if_true.operand, if_false.operand);
  return where(step_name, dtype, std::move(condition), std::move(if_true.operand), std::move(if_false.operand));
}

Tensor filled(Tensor x, Value value) {
  if (is_all_true(x.mask)) return x;
  const DType dtype = x.dtype;
  return coalesce(step_name, dtype, std::move(x), value);
}

Tensor ones_on(const Tensor& x, DType dtype) {
  return within(expanded(full(step_name, dtype, {}, 1, x.device), x.shape), x);
}

Tensor no_part(const Shape& shape, const Tensor& like) {
  return unspecified(step_name, widened(like.dtype), shape, like.device);
}

Tensor reshaped(Tensor x, const Shape& shape) {
  // `x` lets go of its memory here, so that the caller can write to the result in place.
  return x.shape == shape ? std::move(x) : with_shape(step_name, Tensor(std::move(x)), shape);
}

Tensor expanded(Tensor x, const Shape& shape) {
  return x.shape == shape ? std::move(x) : broadcast_to(step_name, std::move(x), shape);
}

std::vector<Slice> region_along(std::size_t axis, index_t start, index_t length, index_t step) {
  std::vector<Slice> region(axis + 1, range());
  region[axis] = range(start, length == 0 ? start : start + (length - 1) * step + 1, step);
  return region;
}

Tensor part(Tensor x, std::size_t axis, index_t start, index_t length, index_t step) {
  return slice(step_name, std::move(x), region_along(axis, start, length, step));
}

Tensor padded(const Tensor& x, std::size_t axis, index_t before, index_t after, const std::optional<Value>& value) {
  if (before == 0 && after == 0) return x;
  const Shape none = repeated(x.shape.size(), 0);
  return pad(x, with_extent(none, axis, before), with_extent(none, axis, after), value);
}

Tensor joined(std::span<const Tensor> parts, std::size_t axis) {
  return parts.size() == 1 ? parts[0] : cat(step_name, parts, static_cast<int>(axis));
}

Tensor positions(const Tensor& x, std::size_t axis) {
  return reshaped(arange(step_name, DType::int64, x.shape[axis], x.device), with_ones(x.shape, ~AxisSet().set(axis)));
}

Tensor reduced(Reduction reduction, const Tensor& x, const Axes& axes) {
  using enum Reduction;
  const DType dtype = [&] {
    if (reduction == count || reduction == argmax) return DType::int64;
    if (reduction == amin || reduction == amax) return x.dtype;
    return widened(reduction == sum ? sum_type(x.dtype) : x.dtype);
  }();
  return reduce(step_name, reduction, x, dtype, axes, {.keepdims = true});
}

Tensor scanned(Scan kind, Tensor x, std::size_t axis) {
  const DType dtype = kind == Scan::cumsum ? sum_type(x.dtype) : x.dtype;
  return scan(step_name, kind, std::move(x), dtype, static_cast<int>(axis));
}

Tensor sum_to(Tensor term, const Shape& shape) {
  if (term.size() == product(shape)) return reshaped(std::move(term), shape);
  AxisSet is_summed;
  for (std::size_t axis = 0, left = term.shape.size(); left > 0; ++axis, --left) {
    is_summed[axis] = left > shape.size() || shape[shape.size() - left] == 1;
  }
  return reshaped(reduced(Reduction::sum, term, axes_in(is_summed)), shape);
}

void add_to_region(Tensor& total, const std::vector<Slice>& region, Tensor term) {
  if (is_all_false(term.mask)) return;
  term = as_type(std::move(term), total.dtype);
  if (!is_all_false(total.mask)) term = plus(slice(step_name, total, region), std::move(term));
  assign(total, region, std::move(term));
}

Tensor add_at(Tensor total, std::size_t axis, const Tensor& indices, Tensor term) {
  term = as_type(std::move(term), total.dtype);
  return scatter(std::move(total), static_cast<int>(axis), indices, std::move(term), ScatterMode::add, {});
}

void for_each_piece(index_t items, index_t elements, Device device, const std::function<void(index_t, index_t)>& work,
                    index_t fewest) {
  // On the CPU, a few temporaries of this many elements fit the cache. A GPU needs more to keep it busy.
  constexpr index_t more_on_a_gpu = 64;
  const index_t room = fusion_tuning().slab_bytes / 2 * (device.is_cuda() ? more_on_a_gpu : 1);
  const index_t most = std::max(room / elements, fewest);
  for (index_t first = 0; first < items; first += most) work(first, std::min(most, items - first));
}

}  // namespace mt::detail::gradients
