// Lending and borrowing memory, for `borrow` and DLPack. Borrowed pointers and strides are checked here, and a loan of
// GPU memory gets an owner that keeps the two libraries' work in order.
#include "mt/detail/loans.hpp"

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "backend/cuda.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/create.hpp"
#include "mt/reductions.hpp"
#include "ops/edits.hpp"
#include "ops/planes.hpp"
#include "ops/runtime.hpp"

namespace mt::detail {
namespace {

/// Keeps GPU memory that is lent or borrowed alive. The other library works in the stream that was in use at the
/// exchange, and either side may still have work queued when the loan ends. So before the memory can be freed or
/// written, the thread that lets go of it catches up with that stream.
class DeviceOwner {
 public:
  DeviceOwner(int ordinal, std::shared_ptr<const void> owner)
      : ordinal_(ordinal), stream_(cuda::stream_in_use(ordinal)), owner_(std::move(owner)) {}
  DeviceOwner(const DeviceOwner&) = delete;
  DeviceOwner& operator=(const DeviceOwner&) = delete;
  ~DeviceOwner() { cuda::catch_up_with(ordinal_, stream_); }

 private:
  int ordinal_;
  CUstream_st* stream_;
  std::shared_ptr<const void> owner_;
};

std::shared_ptr<const void> in_stream_order(Device device, std::shared_ptr<const void> owner) {
  if (!device.is_cuda()) return owner;
  return std::make_shared<const DeviceOwner>(device.ordinal(), std::move(owner));
}

/// The strides, with the row-major one in place of any that is never used: on an axis of extent 1, or in an empty
/// tensor. Those may be anything, and some libraries refuse odd ones.
Shape plain_strides(const Shape& shape, const Shape& strides) {
  Shape plain = row_major_strides(shape);
  for (std::size_t axis = 0; axis < strides.size() && product(shape) > 0; ++axis) {
    if (shape[axis] > 1) plain[axis] = strides[axis];
  }
  return plain;
}

Plane borrowed_plane(const Frame& frame, const char* what, const void* pointer, const Shape& strides, DType dtype,
                     const std::shared_ptr<const void>& owner) {
  if (!strides.empty() && strides.size() != frame.shape.size()) {
    fail<ShapeError>(frame.call, "the ", what, " strides ", strides, " do not suit shape ", frame.shape);
  }
  if (frame.size() == 0) return frame.constant(0);
  if (pointer == nullptr) fail<ValueError>(frame.call, "the ", what, " pointer is null, for shape ", frame.shape);
  if (reinterpret_cast<std::uintptr_t>(pointer) % size_of(dtype) != 0) {
    fail<ValueError>(frame.call, "the ", what, " pointer is not aligned to the ", size_of(dtype), " bytes of ", dtype);
  }
  double reach = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    reach += std::abs(static_cast<double>(strides[axis])) * static_cast<double>(frame.shape[axis]);
  }
  if (reach > static_cast<double>(max_elements)) {
    fail<ShapeError>(frame.call, "the ", what, " strides ", strides, " over shape ", frame.shape, " pass all memory");
  }
  cuda::check_reachable(frame.call, what, pointer, frame.device);
  return {.buffer = borrowed_buffer(pointer, owner),
          .strides = strides.empty() ? row_major_strides(frame.shape) : strides};
}

/// Refuses a bool that is not 0 or 1: NumPy takes any other byte as true, while kernels compute with flags as numbers.
/// This is not called for a GPU, for which the host would have to wait.
void check_bools(const char* call, const char* what, Tensor bytes) {
  bytes.dtype = DType::uint8;
  for (std::size_t axis = 0; axis < bytes.shape.size(); ++axis) {
    if (bytes.data.strides[axis] == 0) bytes.shape[axis] = 1;
  }
  if (const Bits largest = item(reduce(call, Reduction::amax, bytes, bytes.dtype, all_axes, {})); largest > 1) {
    fail<ValueError>(call, "the ", what, " has a bool of ", largest, ", not 0 or 1; compare it with 0 first");
  }
}

Tensor take_loan(const char* call, const char* what, DType dtype, const Loan& loan) {
  const Frame frame = checked_frame(call, loan.shape, loan.device);
  Tensor taken = frame.tensor(dtype,
                              borrowed_plane(frame, what, loan.pointer, plain_strides(loan.shape, loan.strides), dtype,
                                             in_stream_order(loan.device, loan.owner)),
                              frame.all_true());
  if (dtype == DType::boolean && frame.size() > 0 && !loan.device.is_cuda()) check_bools(call, what, taken);
  return taken;
}

}  // namespace

Tensor borrow(DType dtype, const Shape& shape, const Strided<void>& data, const Strided<bool>& mask, Device device,
              const std::shared_ptr<const void>& owner) {
  const Frame frame = checked_frame("borrow", shape, device);
  Plane values = borrowed_plane(frame, "data", data.pointer, data.strides, dtype, owner);
  if (mask.pointer == nullptr && mask.strides.empty()) return frame.tensor(dtype, std::move(values), frame.all_true());
  return frame.tensor(dtype, std::move(values),
                      borrowed_plane(frame, "mask", mask.pointer, mask.strides, DType::boolean, owner));
}

Loan lend(const char* call, const Tensor& x) {
  refuse_gradient(call, x);
  Loan loan{.device = x.device, .shape = x.shape, .strides = plain_strides(x.shape, x.data.strides), .owner = {}};
  if (x.size() == 0) return loan;
  // A constant plane is lent as a fresh element, not as `Backend::constant`. PyTorch ignores the read-only flag, and
  // could overwrite that shared one. A plane that is being edited is lent as it is now.
  Plane plane = is_constant(x.data) || is_edited(x.data) ? compact_copy(frame_of(call, x), x.data, x.dtype) : x.data;
  loan.pointer = plane.pointer();
  loan.owner = in_stream_order(x.device, std::make_shared<const Buffer>(std::move(plane.buffer)));
  return loan;
}

Tensor take_loans(const char* call, DType dtype, const Loan& data, const Loan* mask) {
  if (mask != nullptr && mask->device != data.device) {
    fail<DeviceError>(call, "the data is on ", data.device, ", but the mask is on ", mask->device);
  }
  Tensor values = take_loan(call, "data", dtype, data);
  if (mask == nullptr) return values;
  return with_mask(call, std::move(values), take_loan(call, "mask", DType::boolean, *mask));
}

}  // namespace mt::detail
