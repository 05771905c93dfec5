// unfold: each thread gathers one packet of the output.
#include "backend/window_jobs.hpp"
#include "core/dtype.hpp"
#include "core/layout.hpp"
#include "cuda/runtime/packet.cuh"

namespace mt::cuda {
namespace {

using detail::window_rank;

constexpr int spatial_axes = 3;
constexpr int first_spatial = window_rank - spatial_axes;

/// The operands of the loop are the output, the input's offset for the batch and channel, and then the coordinate in
/// the padded image along each spatial axis. A coordinate is linear in the loop's indices just as an offset is, so the
/// indexer can compute it.
constexpr int first_position_operand = 2;
constexpr int operands = first_position_operand + spatial_axes;

struct UnfoldTask {
  PacketIndexer<operands> packets;
  math::Interval unpadded[spatial_axes];
  index_t strides[spatial_axes];
  std::byte* out;
  Source input;
  detail::Bits padding;
};

MT_DEVICE bool is_unpadded(const UnfoldTask& task, const Place<operands>& place, int lane) {
  bool inside = true;
#pragma unroll
  for (int axis = 0; axis < spatial_axes; ++axis) {
    const Stretch positions = place[first_position_operand + axis];
    const index_t position = positions.offset + lane * positions.step;
    inside = inside && position >= task.unpadded[axis].begin && position < task.unpadded[axis].end;
  }
  return inside;
}

/// Where the unpadded `lanes` are in the input. Only they are given an offset: one far out in the padding could
/// overflow.
MT_DEVICE Stretch cells_of(const UnfoldTask& task, const Place<operands>& place, unsigned lanes) {
  const int first = __popc(~lanes & (lanes - 1));
  const bool moves = (lanes & (lanes - 1)) != 0;
  Stretch cells{place[1].offset + first * place[1].step, moves ? place[1].step : 0, lanes};
#pragma unroll
  for (int axis = 0; axis < spatial_axes; ++axis) {
    const Stretch positions = place[first_position_operand + axis];
    cells.offset += (positions.offset + first * positions.step - task.unpadded[axis].begin) * task.strides[axis];
    cells.step += (moves ? positions.step : 0) * task.strides[axis];
  }
  cells.offset -= first * cells.step;
  return cells;
}

template <class T>
MT_KERNEL unfold_packets(MT_PARAMETER(UnfoldTask) task) {
  constexpr int width = full_width<T>;
  for (index_t i = thread_index(); i < task.packets.size; i += thread_count()) {
    const auto place = task.packets[i];
    const int count = __popc(place.lanes);
    unsigned lanes = place.lanes;
    if (!is_unpadded(task, place, 0) || !is_unpadded(task, place, count - 1)) {
      lanes = 0;
      for (int lane = 0; lane < count; ++lane) lanes |= (is_unpadded(task, place, lane) ? 1U : 0U) << lane;
    }
    Packet<T, width> values{};
    if (lanes != 0) values = load<T, width>(task.input, cells_of(task, place, lanes));
    if (lanes != place.lanes) {
      values = make_packet<T, width>(
          [&](int lane) { return (lanes >> lane & 1U) != 0 ? values[lane] : static_cast<T>(task.padding); });
    }
    store(task.out, place[0], values);
  }
}

/// The loop over `[batch, channel, *taps, *blocks]`.
detail::Loop plan_output(const detail::UnfoldJob& job) {
  Shape shape;
  Shape input;
  Shape positions[spatial_axes];
  const auto add_axis = [&](int axis, index_t extent, index_t cells) {
    shape.push_back(extent);
    input.push_back(axis < first_spatial ? job.strides[axis] : 0);
    for (int spatial = 0; spatial < spatial_axes; ++spatial) {
      positions[spatial].push_back(axis == first_spatial + spatial ? cells : 0);
    }
  };
  for (int axis = 0; axis < first_spatial; ++axis) add_axis(axis, job.axes[axis].cells, 1);
  for (int axis = first_spatial; axis < window_rank; ++axis)
    add_axis(axis, job.axes[axis].kernel, job.axes[axis].dilation);
  for (int axis = first_spatial; axis < window_rank; ++axis)
    add_axis(axis, job.axes[axis].blocks, job.axes[axis].stride);
  const Shape out = detail::row_major_strides(shape);
  return plan_loop(shape, {&out, &input, &positions[0], &positions[1], &positions[2]}, detail::Traversal::logical);
}

}  // namespace

void CudaBackend::unfold(const detail::UnfoldJob& job) {
  detail::visit_size(size_of(job.input.dtype), [&]<class T>(std::type_identity<T>) {
    UnfoldTask task{{plan_output(job), full_width<T>}, {}, {}, job.out, job.input, job.padding};
    for (int axis = first_spatial; axis < window_rank; ++axis) {
      const math::WindowAxis& windows = job.axes[axis];
      task.unpadded[axis - first_spatial] = {windows.padding, windows.padding + windows.cells};
      task.strides[axis - first_spatial] = job.strides[axis];
    }
    launch(*this, unfold_packets<T>, task.packets.size, task);
  });
}

}  // namespace mt::cuda
