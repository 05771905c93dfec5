// Kernels that give elements of any type: casts, choices between two planes, ramps and random numbers.
#include "backend/elementwise_jobs.hpp"
#include "backend/random_job.hpp"
#include "core/dtype.hpp"
#include "cuda/runtime/typed.cuh"

namespace mt::cuda {
namespace {

using detail::MapJob;
using detail::RampJob;
using detail::RandomJob;

struct ChooseTask {
  PacketIndexer<4> packets;  ///< operands: the output, then the three below
  std::byte* out;
  Source condition;
  Source if_true;
  Source if_false;
};

template <class T>
MT_KERNEL choose_packets(MT_PARAMETER(ChooseTask) task) {
  constexpr int width = full_width<T>;
  for (index_t i = thread_index(); i < task.packets.size; i += thread_count()) {
    const auto place = task.packets[i];
    const auto condition = load<bool, width>(task.condition, place[1]);
    const auto if_true = read<T, width, AnyType>(task.if_true, place[2]);
    const auto if_false = read<T, width, AnyType>(task.if_false, place[3]);
    store(task.out, place[0],
          make_packet<T, width>([&](int lane) { return condition[lane] ? if_true[lane] : if_false[lane]; }));
  }
}

void launch_choice(CudaBackend& device, const detail::Loop& loop, Target out, const Source (&inputs)[3]) {
  detail::visit(out.dtype, [&]<class T>(std::type_identity<T>) {
    const ChooseTask task{{loop, full_width<T>}, out.pointer, inputs[0], inputs[1], inputs[2]};
    launch(device, choose_packets<T>, task.packets.size, task);
  });
}

MT_DEVICE void write_number(Target out, index_t place, double value) {
  AnyType::visit(out.dtype, [&]<class T>(std::type_identity<T>) {
    reinterpret_cast<T*>(out.pointer)[place] = math::convert<T>(value);
  });
}

MT_KERNEL write_ramp(MT_PARAMETER(RampJob) job) {
  for (index_t i = thread_index(); i < job.size; i += thread_count()) write_number(job.out, i, job.value(i));
}

MT_KERNEL write_random(MT_PARAMETER(RandomJob) job) {
  for (index_t block = thread_index(); block * math::random_block < job.size; block += thread_count()) {
    double values[math::random_block];
    job.block(block, values);
#pragma unroll
    for (int i = 0; i < math::random_block; ++i) {
      if (const index_t place = block * math::random_block + i; place < job.size)
        write_number(job.out, place, values[i]);
    }
  }
}

}  // namespace

void CudaBackend::choose(const MapJob& job) {
  launch_choice(*this, job.loop, job.out, {job.inputs[0], job.inputs[1], job.inputs[2]});
}

// A cast is a choice that always takes its input.
void CudaBackend::convert(const MapJob& job) {
  constexpr int input_operand = 1;
  constexpr int if_true_operand = 2;
  detail::Loop loop = job.loop.with_operands(4);
  loop.strides[if_true_operand] = loop.strides[input_operand];
  launch_choice(*this, loop, job.out, {{nullptr, DType::boolean, 1}, job.inputs[0], {nullptr, job.out.dtype, 0}});
}

void CudaBackend::ramp(const RampJob& job) { launch(*this, write_ramp, job.size, job); }

void CudaBackend::draw(const RandomJob& job) {
  launch(*this, write_random, divide_up(job.size, math::random_block), job);
}

}  // namespace mt::cuda
