// `searchsorted`: a binary search in which all the values take each step together.
#include <utility>

#include "core/fail.hpp"
#include "mt/create.hpp"
#include "mt/fuse.hpp"
#include "mt/masks.hpp"
#include "mt/order.hpp"
#include "ops/arguments.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/runtime.hpp"
#include "ops/steps.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

constexpr const char* call = "searchsorted";

Tensor test(Operation operation, DType common, Tensor a, Tensor b) {
  return binary({call, operation, common, DType::boolean}, std::move(a), std::move(b), Join::both);
}

/// Whether each value belongs after its element, with NaN as the largest number. False where either is a gap.
Tensor goes_after(DType common, const Tensor& elements, const Tensor& values, Side side) {
  Tensor after = test(side == Side::left ? Operation::less : Operation::less_equal, common, elements, values);
  if (is_floating(values.dtype)) {
    Tensor as_nan = unary({call, Operation::isnan, values.dtype, DType::boolean}, values);
    if (side == Side::left) {
      Tensor is_number = test(Operation::equal, elements.dtype, elements, elements);
      as_nan = test(Operation::bit_and, DType::boolean, std::move(as_nan), std::move(is_number));
    }
    after = test(Operation::bit_or, DType::boolean, std::move(after), std::move(as_nan));
  }
  return coalesce(call, DType::boolean, std::move(after), Value(false));
}

}  // namespace

Tensor searchsorted(DType common, const Tensor& sorted, const Tensor& values, Side side) {
  if (is_traced(sorted) || is_traced(values)) return searchsorted(common, untraced(sorted), untraced(values), side);
  check_same_device(call, sorted.device, values.device);
  check_enumerator(call, "a Side", side, Side::right);
  if (sorted.rank() != 1) fail<ShapeError>(call, "the sorted tensor must be a vector, but has shape ", sorted.shape);
  // Each answer lies from `first` to `first + length`.
  Tensor first = full(call, DType::int64, {}, 0, values.device);
  for (index_t length = sorted.size(); length > 0; length /= 2) {
    const index_t step = length - length / 2;
    Tensor ahead = sorted;
    narrow_axis(ahead, 0, step - 1, sorted.size() - (step - 1));
    first = fuse([&] {
      Tensor moves = goes_after(common, index_select(call, ahead, 0, first), values, side);
      Tensor moved = binary({call, Operation::add, DType::int64, DType::int64}, Tensor(first), Value(step), Join::both);
      return where(call, DType::int64, std::move(moves), std::move(moved), std::move(first));
    });
  }
  return narrow(call, std::move(first), mask_of(values), true);
}

}  // namespace mt::detail
