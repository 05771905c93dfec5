#include "mt/random.hpp"

#include <limits>
#include <utility>

#include "backend/random_job.hpp"
#include "core/fail.hpp"
#include "core/invariant.hpp"
#include "ops/planes.hpp"

namespace mt::detail {
namespace {

int significant_bits(DType dtype) {
  switch (dtype) {
    case DType::bfloat16: return 8;
    case DType::float16: return 11;
    case DType::float32: return std::numeric_limits<float>::digits;
    case DType::float64: return std::numeric_limits<double>::digits;
    default: unhandled(dtype);
  }
}

Tensor draw(const char* call, bool is_normal, DType dtype, const Shape& shape, std::uint64_t seed, Device device) {
  if (!is_floating(dtype)) fail<ValueError>(call, dtype, " is not a floating type; draw doubles, scale them, and cast");
  const Frame frame = checked_frame(call, shape, device);
  Plane data = frame.allocate(dtype);
  if (frame.size() > 0) {
    frame.backend().draw({.out = {data.pointer(), dtype},
                          .size = frame.size(),
                          .seed = seed,
                          .is_normal = is_normal,
                          .digits = significant_bits(dtype)});
  }
  return frame.tensor(dtype, std::move(data), frame.all_true());
}

}  // namespace

Tensor uniform(DType dtype, const Shape& shape, std::uint64_t seed, Device device) {
  return draw("uniform", false, dtype, shape, seed, device);
}

Tensor normal(DType dtype, const Shape& shape, std::uint64_t seed, Device device) {
  return draw("normal", true, dtype, shape, seed, device);
}

}  // namespace mt::detail
