// Chains: one launch for any number of elementwise steps, and for a sum, mean or extreme that they feed.
//
// A reduction cuts the packets of each output into chunks, as `cuda/reduce` does. Where there is more than one chunk,
// small launches then merge their tallies. There are no atomics, so results are the same every time.
#include <algorithm>
#include <utility>

#include "cuda/elementwise/interpreter.cuh"
#include "cuda/elementwise/tally.cuh"

namespace mt::cuda {
namespace chain {
namespace {

/// A lane adds at least this many elements into a tally that must then be stored and merged.
constexpr index_t shortest_run = 64;

/// Shorter rows would leave most of a warp idle, so each thread takes columns instead.
constexpr index_t shortest_row = 32;

/// Tallies that one lane merges at each level.
constexpr index_t tallies_in_lane = 8;

struct StoreTask {
  Program program;
  index_t packets;
  int outputs;
  Target output[most_outputs];
};

template <int Width>
MT_KERNEL_IN(3)
store_results(MT_PARAMETER(StoreTask) task) {
  MT_BLOCK_SHARED(slots, Slots);
  const Interpreter<Width> interpreter(task.program, slots);
  for (index_t packet = thread_index(); packet < task.packets; packet += thread_count()) {
    const Position position(task.program, packet, Width);
    interpreter.run(position);
#pragma unroll 1
    for (int i = 0; i < task.outputs; ++i) {
      interpreter.by_size(task.output[i].dtype, [&]<class U>(std::type_identity<U>) {
        store(task.output[i].pointer, position.stretch(task.program, i),
              interpreter.template get<U>(task.program.results[i]));
      });
    }
  }
}

/// Along rows, the program's inner axes are the reduced ones, and a group of lanes takes a chunk of `items` packets of
/// one output. Down columns they are the kept ones, and a thread takes a packet of outputs, from every `chunks`th row.
struct ReduceTask {
  Program program;
  Home data;
  Home mask;
  DType dtype;  ///< of the data
  bool has_mask;
  bool by_rows;
  int shift;      ///< a group has `1 << shift` lanes
  Divisor inner;  ///< the packets of the inner axes
  index_t packets;
  index_t items;
  index_t threads;
  Destination destination;
};

template <int Width>
MT_DEVICE void add_packet(const ReduceTask& task, const Interpreter<Width>& interpreter, index_t packet,
                          Tally (&tallies)[Width]) {
  const Position position(task.program, packet, Width);
  interpreter.run(position);
  const Rule rule = task.destination.rule;
  Bits values[Width] = {};
  interpreter.get_bits(task.data, task.dtype, values);
  Packet<bool, Width> flags{};
  if (task.has_mask) flags = interpreter.template get<bool>(task.mask);
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) {
    if (task.dtype == DType::float32) {
      values[lane] = bits_of(static_cast<double>(element_of<float>(values[lane])));
    } else if (task.dtype != rule.wide && (task.dtype != DType::boolean || rule.wide == DType::float64)) {
      values[lane] = convert_any(rule.wide, task.dtype, values[lane]);
    }
    if (position.has(lane) && (!task.has_mask || flags[lane])) tallies[lane].merge(rule, {values[lane], 1});
  }
}

template <int Width>
MT_KERNEL_IN(2)
reduce_results(MT_PARAMETER(ReduceTask) task) {
  MT_BLOCK_SHARED(slots, Slots);
  const Interpreter<Width> interpreter(task.program, slots);
  const Destination& destination = task.destination;
  for (index_t i = thread_index(); i - lane_index() < task.threads; i += thread_count()) {
    const int lanes = 1 << task.shift;
    const int lane = static_cast<int>(i & (lanes - 1));
    const bool is_active = i < task.threads;
    index_t unit = is_active ? i >> task.shift : 0;
    index_t chunk = 0;
    index_t first = unit;
    index_t end = task.packets;
    if (task.by_rows) {
      chunk = destination.chunks.take(unit);
      first = unit * task.inner.value() + chunk * task.items;
      end = first + task.items < (unit + 1) * task.inner.value() ? first + task.items : (unit + 1) * task.inner.value();
    } else {
      chunk = unit;
      unit = task.inner.take(chunk);
    }
    const index_t step = task.by_rows ? lanes : task.threads;
    Tally tallies[Width] = {};
    for (index_t packet = first + lane; is_active && packet < end; packet += step) {
      add_packet(task, interpreter, packet, tallies);
    }

    const Stretch out = Position(task.program, first, Width).stretch(task.program, 0);
    if (task.by_rows) {
#pragma unroll
      for (int k = 1; k < Width; ++k) tallies[0].merge(destination.rule, tallies[k]);
      const Tally total = merge_group(destination.rule, tallies[0], lanes);
      if (is_active && lane == 0) destination.deliver(unit, chunk, {total, out.offset});
    } else if (is_active) {
#pragma unroll
      for (int k = 0; k < Width; ++k) {
        destination.deliver(unit * Width + k, chunk, {tallies[k], out.has(k) ? out.offset + k * out.step : nowhere});
      }
    }
  }
}

struct MergeTask {
  const Partial* partials;
  index_t count;  ///< for each output
  int shift;
  index_t threads;
  Destination destination;
};

MT_KERNEL merge_partials(MT_PARAMETER(MergeTask) task) {
  const int lanes = 1 << task.shift;
  for (index_t i = thread_index(); i - lane_index() < task.threads; i += thread_count()) {
    const int lane = static_cast<int>(i & (lanes - 1));
    index_t output = i < task.threads ? i >> task.shift : 0;
    const index_t chunk = task.destination.chunks.take(output);
    const Partial* const partials = task.partials + output * task.count;
    const index_t first = chunk * tallies_in_lane * lanes;
    Tally tally{};
    for (index_t k = first + lane; k < first + tallies_in_lane * lanes && k < task.count; k += lanes) {
      tally.merge(task.destination.rule, partials[k].tally);
    }
    tally = merge_group(task.destination.rule, tally, lanes);
    if (i < task.threads && lane == 0) task.destination.deliver(output, chunk, {tally, partials[0].offset});
  }
}

int width_of(const detail::Chain& chain) {
  const auto is_wide = [](const detail::Instruction& instruction) { return size_of(instruction.dtype) == 8; };
  return std::ranges::any_of(chain.instructions, is_wide) ? most_lanes / 2 : most_lanes;
}

/// Into how many chunks to cut the work of `threads` threads that have `steps` each: enough to fill the device, and for
/// no sum to be too long.
index_t chunks_for(index_t threads, index_t steps, index_t elements_in_step) {
  return std::max(divide_up(steps, math::longest_run),
                  std::min(wanted_threads / threads, steps * elements_in_step / shortest_run));
}

/// Points `destination` at room for `chunks` tallies of each output, or at the result if that is one.
detail::Memory make_level(CudaBackend& device, Destination& destination, index_t outputs, index_t chunks) {
  detail::Memory level = chunks == 1 ? detail::Memory{} : device.scratch<Partial>(outputs * chunks);
  destination.partials = reinterpret_cast<Partial*>(level.pointer);
  destination.chunks = Divisor(chunks);
  return level;
}

}  // namespace
}  // namespace chain

void CudaBackend::run_chain(const detail::ChainJob& job) {
  using namespace chain;
  const int width = width_of(job.chain);
  StoreTask task{{job.chain, job.inputs}, 0, static_cast<int>(job.outputs.size()), {}};
  task.packets = task.program.add_axes(job.loop, 0, width);
  std::ranges::copy(job.outputs, task.output);
  launch(*this, width == most_lanes ? store_results<most_lanes> : store_results<most_lanes / 2>, task.packets, task);
}

void CudaBackend::reduce_chain(const detail::ChainReduceJob& job) {
  using namespace chain;
  using detail::ChainReduceJob;
  const detail::FedReduction& reduction = job.reductions.front();
  const int width = width_of(job.chain);
  const auto distance = [](const detail::Loop& loop) {
    return detail::spacing(loop.inner_stride(ChainReduceJob::leading_operand));
  };
  const bool by_rows = job.reduced.size() >= shortest_row && distance(job.reduced) <= distance(job.kept);
  Program program(job.chain, job.inputs);
  const index_t inner = program.add_axes(by_rows ? job.reduced : job.kept, ChainReduceJob::first_out_operand, width);
  const index_t outer = program.add_axes(by_rows ? job.kept : job.reduced, ChainReduceJob::first_out_operand, width);

  const int shift = by_rows ? group_shift(inner, 2) : 0;
  const index_t steps = by_rows ? divide_up(inner, index_t{1} << shift) : outer;
  const index_t units = by_rows ? outer : inner;
  const index_t steps_in_chunk = divide_up(steps, chunks_for(units << shift, steps, by_rows ? width : 1));
  const index_t outputs = by_rows ? outer : inner * width;
  index_t chunks = divide_up(steps, steps_in_chunk);
  Destination destination = destination_of(reduction);
  detail::Memory level = make_level(*this, destination, outputs, chunks);
  const bool has_mask = reduction.mask != detail::Instruction::none;
  const ReduceTask task{.program = program,
                        .data = program.results[reduction.data],
                        .mask = program.results[has_mask ? reduction.mask : 0],
                        .dtype = reduction.data_dtype,
                        .has_mask = has_mask,
                        .by_rows = by_rows,
                        .shift = shift,
                        .inner = Divisor(inner),
                        .packets = inner * outer,
                        .items = steps_in_chunk << shift,
                        .threads = (units * chunks) << shift,
                        .destination = destination};
  launch(*this, width == most_lanes ? reduce_results<most_lanes> : reduce_results<most_lanes / 2>, task.threads, task);

  while (chunks > 1) {
    const int merge_shift = group_shift(chunks, tallies_in_lane);
    const index_t count = std::exchange(chunks, divide_up(chunks, tallies_in_lane << merge_shift));
    const detail::Memory below = std::exchange(level, make_level(*this, destination, outputs, chunks));
    const index_t threads = (outputs * chunks) << merge_shift;
    launch(*this, merge_partials, threads,
           {reinterpret_cast<const Partial*>(below.pointer), count, merge_shift, threads, destination});
  }
}

}  // namespace mt::cuda
