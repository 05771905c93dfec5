// Covariance and correlation.
#include <cmath>
#include <utility>

#include "backend/covariance_job.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "mt/moments.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/planes.hpp"

namespace mt::detail {
namespace {

Tensor pairwise(const char* call, const Tensor& x, DType result, bool correlates, double ddof) {
  if (is_traced(x))
    return gradients::record_pairwise(call, x, correlates, ddof, pairwise(call, untraced(x), result, correlates, ddof));
  if (x.rank() != 1 && x.rank() != 2) {
    fail<ShapeError>(call, "needs variables by observations, or one variable, but the shape is ", x.shape);
  }
  const bool is_table = x.rank() == 2;
  const index_t variables = is_table ? x.shape[0] : 1;
  const index_t observations = x.shape[x.shape.size() - 1];
  const Frame frame{call, x.device, repeated(is_table ? 2 : 0, variables)};
  if (static_cast<double>(observations) <= ddof || is_all_false(x.mask))
    return unspecified(call, result, frame.shape, x.device);

  Plane data = frame.allocate(result);
  Plane mask = is_all_true(x.mask) ? frame.all_true() : frame.allocate(DType::boolean);
  const auto table_of = [&](const Plane& plane, DType dtype) {
    return TableSource{source_of(plane, dtype), is_table ? plane.strides[0] : 0, plane.strides[x.shape.size() - 1]};
  };
  if (variables > 0) {
    frame.backend().covariance({
        .call = call,
        .variables = variables,
        .observations = observations,
        .data = table_of(x.data, x.dtype),
        .mask = table_of(x.mask, DType::boolean),
        .out = {data.pointer(), result},
        .out_mask = reinterpret_cast<bool*>(mask.pointer()),
        .correlates = correlates,
        .ddof = ddof,
    });
  }
  return frame.tensor(result, std::move(data), std::move(mask));
}

}  // namespace

Tensor cov(const Tensor& x, DType result, double ddof) {
  if (std::isnan(ddof)) fail<ValueError>("cov", "ddof is NaN, but must be a number");
  if (ddof < 0) fail<ValueError>("cov", "ddof is ", ddof, ", but cannot be negative");
  return pairwise("cov", x, result, false, ddof);
}

Tensor corrcoef(const Tensor& x, DType result) { return pairwise("corrcoef", x, result, true, 1); }

}  // namespace mt::detail
