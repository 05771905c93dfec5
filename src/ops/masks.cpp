// Making gaps, filling them, and choosing by a condition.
#include "mt/masks.hpp"

#include <algorithm>
#include <utility>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "mt/views.hpp"
#include "ops/arguments.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/operands.hpp"
#include "ops/plane_maps.hpp"
#include "ops/steps.hpp"
#include "ops/value.hpp"

namespace mt::detail {
namespace {

/// `x` with gaps where `keep` is false. Its data stays where it is, even in borrowed memory.
Tensor narrowed(const Frame& frame, Tensor& x, Plane keep) {
  x.mask = both(frame, std::move(x.mask), std::move(keep));
  return std::move(x);
}

Tensor compare_positions(const char* call, Operation operation, DType common, Tensor a, Operand b) {
  return binary({call, operation, common, DType::boolean}, std::move(a), std::move(b), Join::both);
}

}  // namespace

Tensor narrow(const char* call, Tensor x, Tensor condition, bool keep) {
  if (is_traced(x)) return gradients::record_copy(call, x, narrow(call, untraced(x), std::move(condition), keep));
  Operand kept(std::move(x));
  Operand test(std::move(condition));
  const Frame frame = align(call, {&kept, &test});
  Plane flags = keep ? std::move(test.tensor.data) : negated(frame, std::move(test.tensor.data));
  flags = both(frame, std::move(flags), std::move(test.tensor.mask));
  if (is_only_for_views(frame.shape, flags, DType::boolean)) flags = compact_copy(frame, flags, DType::boolean);
  return narrowed(frame, kept.tensor, std::move(flags));
}

Tensor hide_invalid(Tensor x) {
  if (is_traced(x)) return gradients::record_copy("hide_invalid", x, hide_invalid(untraced(x)));
  if (!is_floating(x.dtype)) return x;
  const Frame frame = frame_of("hide_invalid", x);
  return narrowed(frame, x, test_plane(frame, Operation::isfinite, {x.data, x.dtype}, x.mask));
}

Tensor hide_equal(Tensor x, Value fill_value) {
  if (is_traced(x)) return gradients::record_copy("hide_equal", x, hide_equal(untraced(x), fill_value));
  const Frame frame = frame_of("hide_equal", x);
  to_element(frame.call, fill_value, x.dtype);
  // A fill value that overflows the type is not the infinity that it would round to.
  if (!fits(fill_value, x.dtype)) return x;
  return narrowed(frame, x, compare_plane(frame, Operation::differs, {x.data, x.dtype}, fill_value, x.mask));
}

Tensor coalesce(const char* call, DType dtype, Tensor x, Operand fallback) {
  if (is_traced(x) || is_traced(fallback.tensor)) {
    return gradients::record_choice(call, mask_of(x), x, fallback.tensor,
                                    coalesce(call, dtype, untraced(x), untraced(fallback)));
  }
  check_numbers(call, dtype, {&fallback});
  Operand first(std::move(x));
  const Frame frame = align(call, {&first, &fallback});
  Plane data = choose_planes(frame, dtype, first.tensor.mask, take_data(first.tensor), take_data(fallback.tensor));
  return computed(frame, dtype, std::move(data),
                  either(frame, std::move(first.tensor.mask), std::move(fallback.tensor.mask)));
}

Tensor where(const char* call, DType dtype, Tensor condition, Operand if_true, Operand if_false) {
  if (is_traced(if_true.tensor) || is_traced(if_false.tensor)) {
    return gradients::record_choice(call, condition, if_true.tensor, if_false.tensor,
                                    where(call, dtype, condition, untraced(if_true), untraced(if_false)));
  }
  check_numbers(call, dtype, {&if_true, &if_false});
  Operand test(std::move(condition));
  const Frame frame = align(call, {&test, &if_true, &if_false});
  Tensor& a = if_true.tensor;
  Tensor& b = if_false.tensor;
  const Plane& flags = test.tensor.data;
  Plane mask = both(frame, choose_planes(frame, DType::boolean, flags, std::move(a.mask), std::move(b.mask)),
                    std::move(test.tensor.mask));
  // If one branch is `na`, the other's data can serve everywhere, as the mask hides the rest.
  const bool has_na = if_true.kind == Operand::Kind::gap || if_false.kind == Operand::Kind::gap;
  Plane data = has_na ? convert_plane(frame, dtype, take_data(if_true.kind == Operand::Kind::gap ? b : a), mask)
                      : choose_planes(frame, dtype, flags, take_data(a), take_data(b));
  return computed(frame, dtype, std::move(data), std::move(mask));
}

Tensor sequence_mask(Tensor lengths, index_t max_length) {
  const char* call = "sequence_mask";
  check_not_negative(call, "max_length", max_length);
  checked_size(call, with_inserted(lengths.shape, lengths.shape.size(), max_length));
  const DType common = lengths.dtype == DType::uint64 ? DType::uint64 : DType::int64;
  Tensor positions = arange(call, common, max_length, lengths.device);
  return compare_positions(call, Operation::less, common, std::move(positions),
                           unsqueeze(call, std::move(lengths), -1));
}

Tensor triangle(const char* call, Tensor x, index_t diagonal, bool lower) {
  if (x.rank() < 2) fail<ShapeError>(call, "shape ", x.shape, " has fewer than two axes");
  if (x.size() == 0) return computed(frame_of(call, x), x.dtype, x.data, x.mask);
  const index_t rows = extent(x, -2);
  const index_t columns = extent(x, -1);
  Tensor on_diagonal = binary({call, Operation::add, DType::int64, DType::int64},
                              unsqueeze(call, arange(call, DType::int64, rows, x.device), -1),
                              Value(std::clamp(diagonal, -rows, columns)), Join::both);
  Tensor inside = compare_positions(call, lower ? Operation::less_equal : Operation::greater_equal, DType::int64,
                                    arange(call, DType::int64, columns, x.device), std::move(on_diagonal));
  const DType dtype = x.dtype;
  return where(call, dtype, std::move(inside), std::move(x), Value(0));
}

}  // namespace mt::detail
