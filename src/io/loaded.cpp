#include "io/loaded.hpp"

#include <optional>
#include <utility>

#include "ops/plane_maps.hpp"
#include "ops/steps.hpp"

namespace mt::detail::io {
namespace {

/// Whether the floating type `to` holds every value of the integer or bool type `from`.
bool always_fits(DType from, DType to) { return from == DType::boolean || size_of(from) < size_of(to); }

/// `x` as `dtype`, unless a specified value would change.
std::optional<Tensor> cast_exactly(const char* call, const Tensor& x, DType dtype) {
  try {
    Tensor converted = cast_checked(call, x, dtype);
    // The way back is checked too: a plain cast would saturate 2^63 to the very integer that was rounded up to it.
    if (is_floating(dtype) && !identical(cast_checked(call, converted, x.dtype), x)) return std::nullopt;
    return converted;
  } catch (const ValueError&) {
    return std::nullopt;
  }
}

}  // namespace

Tensor without_needless_mask(const char* call, Tensor x) {
  const Frame frame = frame_of(call, x);
  if (count_true(frame, x.mask) == frame.size()) x.mask = frame.all_true();
  return x;
}

Tensor convert(Tensor x, std::optional<DType> wanted, const Subject& file) {
  const DType dtype = wanted.value_or(x.dtype);
  if (x.dtype == dtype) return x;
  if (is_floating(dtype) && (is_floating(x.dtype) || always_fits(x.dtype, dtype))) {
    return cast(file.call, std::move(x), dtype);
  }
  if (std::optional<Tensor> converted = cast_exactly(file.call, x, dtype)) return *std::move(converted);
  refuse(file, "holds ", x.dtype, " values that would change as ", dtype, "; load it as ", x.dtype, " and cast it");
}

}  // namespace mt::detail::io
