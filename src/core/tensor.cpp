#include "mt/detail/tensor.hpp"

#include "core/layout.hpp"

namespace mt::detail {
namespace {

/// Gives shape (0) to a tensor whose shape and strides are empty and whose planes have no memory. Every move comes
/// here, so it writes them in place: copying a `Shape` that was just written would stall on those stores.
void make_empty(Tensor& x) {
  x.shape.push_back(0);
  for (Plane* plane : {&x.data, &x.mask}) {
    plane->offset = 0;
    plane->strides.push_back(0);
    plane->constant = plane == &x.mask ? 1 : 0;
  }
}

}  // namespace

Tensor::Tensor(DType type) noexcept : dtype(type) { make_empty(*this); }

Tensor::Tensor(DType type, Device where, Shape extents, Plane values, Plane specified) noexcept
    : dtype(type), device(where), shape(std::move(extents)), data(std::move(values)), mask(std::move(specified)) {}

Tensor::Tensor(const Tensor& other) = default;

Tensor::Tensor(Tensor&& other) noexcept
    : dtype(other.dtype),
      device(std::exchange(other.device, {})),
      shape(std::move(other.shape)),
      data(std::move(other.data)),
      mask(std::move(other.mask)),
      trace(std::move(other.trace)) {
  make_empty(other);  // NOLINT(bugprone-use-after-move): lists and buffers are empty once moved from
}

Tensor& Tensor::operator=(const Tensor& other) { return *this = Tensor(other); }

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  Tensor taken(std::move(other));
  dtype = taken.dtype;
  device = taken.device;
  shape = std::move(taken.shape);
  data = std::move(taken.data);
  mask = std::move(taken.mask);
  trace = std::move(taken.trace);
  return *this;
}

Tensor::~Tensor() = default;

index_t Tensor::size() const { return product(shape); }

index_t extent(const Tensor& x, int axis) { return x.shape[resolve_axis("shape", axis, x.shape)]; }

}  // namespace mt::detail
