// `mt::map`, a user's elementwise function. It works out the result's mask first, and then computes the data with that
// mask as its guard.
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/detail/map_function.hpp"
#include "ops/operands.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"

namespace mt::detail {
namespace {

constexpr const char* call = "map";

Frame common_frame(std::span<const Tensor* const> inputs) {
  Frame frame = frame_of(call, *inputs.front());
  for (const Tensor* input : inputs.subspan(1)) {
    refuse_gradient(call, *input);
    check_same_device(call, frame.device, input->device);
    frame.shape = broadcast_shapes(call, frame.shape, input->shape);
  }
  return frame;
}

void check_runs_on(Device device, const MapFunction& function) {
  if (device.is_cuda() && function.launch == nullptr) {
    fail<DeviceError>(call, "the tensors are on ", device,
                      ", but the function is only the host's; make it a lambda marked __host__ __device__ and compile "
                      "its file with nvcc --extended-lambda, or move the tensors with .to()");
  }
  if (!device.is_cuda() && function.run_on_host == nullptr) {
    fail<DeviceError>(call, "the tensors are on ", device,
                      ", but the lambda is marked only __device__; add __host__, or move the tensors with .to()");
  }
}

}  // namespace

Tensor map(const MapFunction& function, std::span<const Tensor* const> inputs) {
  const Frame frame = common_frame(inputs);
  check_runs_on(frame.device, function);

  std::vector<Tensor> operands;
  operands.reserve(inputs.size());
  Plane mask = frame.all_true();
  for (const Tensor* input : inputs) {
    Tensor& operand = operands.emplace_back(*input);
    // A kernel reads only from memory.
    if (frame.device.is_cuda() && is_constant(operand.data)) {
      operand.data = compact_copy(frame_of(call, operand), operand.data, operand.dtype);
    }
    expand_to(operand, frame.shape);
    mask = both(frame, std::move(mask), operand.mask);
  }
  if (is_all_false(mask)) return frame.tensor(function.stored, frame.constant(0), std::move(mask));

  Plane data = frame.allocate(
      function.stored, result_strides(frame.shape, operands, [](const Tensor& x) -> auto& { return x.data.strides; }));
  Tensor result = computed(frame, function.stored, std::move(data), std::move(mask));
  if (frame.size() == 0) return result;
  std::vector<Input> planes;
  planes.reserve(operands.size());
  for (const Tensor& operand : operands) planes.emplace_back(operand.data, operand.dtype);
  frame.backend().map_user_function(function, plan_map(frame.shape, result.data, result.dtype, planes, result.mask));
  return result;
}

}  // namespace mt::detail
