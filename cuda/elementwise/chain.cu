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
  Target output[most_outputs];  ///< with the type that each is moved as
};

template <class K>
MT_KERNEL_IN(K::is_lean ? 5 : 2 + K::width / most_lanes)
store_results(MT_PARAMETER(StoreTask) task) {
  constexpr int width = K::width;
  MT_BLOCK_SHARED(slots, typename K::Slots);
  const Interpreter<K> interpreter(task.program, slots);
  for (index_t packet = thread_index(); packet < task.packets; packet += thread_count()) {
    const Position position(task.program, packet, width);
    interpreter.run(position);
#pragma unroll 1
    for (int i = 0; i < task.outputs; ++i) {
      MovedAs<width>::visit(task.output[i].dtype, [&]<class U>(std::type_identity<U>) {
        const auto result = interpreter.template get<U>(task.program.results[i]);
        position.is_flat(i) ? store_whole(task.output[i].pointer, packet, result)
                            : store(task.output[i].pointer, position.stretch(task.program, i), result);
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

template <class K>
MT_DEVICE void add_packet(const ReduceTask& task, const Interpreter<K>& interpreter, index_t packet,
                          Tally (&tallies)[K::width]) {
  constexpr int width = K::width;
  const Position position(task.program, packet, width);
  interpreter.run(position);
  const Rule rule = task.destination.rule;
  Packet<bool, width> flags{};
  if (task.has_mask) flags = interpreter.template get<bool>(task.mask);
  const auto add_all = [&](Rule known, const auto& value) {
#pragma unroll
    for (int lane = 0; lane < width; ++lane) {
      if (position.has(lane) && (!task.has_mask || flags[lane])) tallies[lane].merge(known, value(lane));
    }
  };
  if (K::is_lean || task.dtype == DType::float32) {
    const auto floats = interpreter.template get<float>(task.data);
    const auto widened = [&](int lane) { return Tally{bits_of(static_cast<double>(floats[lane])), 1}; };
    // A rule that the compiler knows leaves no branch in the commonest case.
    return rule.adds() ? add_all({Reduction::sum, DType::float64}, widened)
                       : add_all({rule.reduction, DType::float64}, widened);
  }
  Bits values[width] = {};
  interpreter.get_bits(task.data, task.dtype, values);
  const bool is_ready = task.dtype == rule.wide || (task.dtype == DType::boolean && rule.wide != DType::float64);
  add_all(rule, [&](int lane) {
    return Tally::of(rule, is_ready ? values[lane] : convert_any(rule.wide, task.dtype, values[lane]));
  });
}

/// With room for four blocks at once, the lean form would have too few registers on sm_80, and spill.
template <class K>
MT_KERNEL_IN(K::is_lean ? 3 : 2)
reduce_results(MT_PARAMETER(ReduceTask) task) {
  constexpr int width = K::width;
  MT_BLOCK_SHARED(slots, typename K::Slots);
  const Interpreter<K> interpreter(task.program, slots);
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
    Tally tallies[width] = {};
    for (index_t packet = first + lane; is_active && packet < end; packet += step) {
      add_packet(task, interpreter, packet, tallies);
    }

    const Stretch out = Position(task.program, first, width, true).stretch(task.program, 0);
    if (task.by_rows) {
#pragma unroll
      for (int k = 1; k < width; ++k) tallies[0].merge(destination.rule, tallies[k]);
      const Tally total = merge_group(destination.rule, tallies[0], lanes);
      if (is_active && lane == 0) destination.deliver(unit, chunk, {total, out.offset});
    } else if (is_active) {
#pragma unroll
      for (int k = 0; k < width; ++k) {
        destination.deliver(unit * width + k, chunk, {tallies[k], out.has(k) ? out.offset + k * out.step : nowhere});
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

void launch_stores(CudaBackend& device, Kernel<StoreTask> kernel, int width, const detail::ChainJob& job) {
  StoreTask task{{job.chain, job.inputs}, 0, static_cast<int>(job.outputs.size()), {}};
  task.packets = task.program.add_axes(job.loop, 0, width);
  task.program.find_flat(job.outputs, width);
  for (int i = 0; i < task.outputs; ++i) task.output[i] = {job.outputs[i].pointer, moved_as(job.outputs[i].dtype)};
  launch(device, kernel, task.packets, task);
}

void launch_reduction(CudaBackend& device, Kernel<ReduceTask> kernel, int width, const detail::ChainReduceJob& job) {
  using detail::ChainReduceJob;
  const detail::FedReduction& reduction = job.reductions.front();
  const auto distance = [](const detail::Loop& loop) {
    return detail::spacing(loop.inner_stride(ChainReduceJob::leading_operand));
  };
  const bool by_rows = job.reduced.size() >= shortest_row && distance(job.reduced) <= distance(job.kept);
  Program program(job.chain, job.inputs);
  const index_t inner = program.add_axes(by_rows ? job.reduced : job.kept, ChainReduceJob::first_out_operand, width);
  const index_t outer = program.add_axes(by_rows ? job.kept : job.reduced, ChainReduceJob::first_out_operand, width);
  program.find_flat({}, width);

  const int shift = by_rows ? group_shift(inner, 2) : 0;
  const index_t steps = by_rows ? divide_up(inner, index_t{1} << shift) : outer;
  const index_t units = by_rows ? outer : inner;
  const index_t steps_in_chunk = divide_up(steps, chunks_for(units << shift, steps, by_rows ? width : 1));
  const index_t outputs = by_rows ? outer : inner * width;
  index_t chunks = divide_up(steps, steps_in_chunk);
  Destination destination = destination_of(reduction);
  detail::Memory level = make_level(device, destination, outputs, chunks);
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
  launch(device, kernel, task.threads, task);

  while (chunks > 1) {
    const int merge_shift = group_shift(chunks, tallies_in_lane);
    const index_t count = std::exchange(chunks, divide_up(chunks, tallies_in_lane << merge_shift));
    const detail::Memory below = std::exchange(level, make_level(device, destination, outputs, chunks));
    const index_t threads = (outputs * chunks) << merge_shift;
    launch(device, merge_partials, threads,
           {reinterpret_cast<const Partial*>(below.pointer), count, merge_shift, threads, destination});
  }
}

}  // namespace
}  // namespace chain

void CudaBackend::run_chain(const detail::ChainJob& job) {
  chain::with_kind(job.chain, true,
                   [&]<class K>(K) { chain::launch_stores(*this, chain::store_results<K>, K::width, job); });
}

void CudaBackend::reduce_chain(const detail::ChainReduceJob& job) {
  chain::with_kind(job.chain, job.reductions.front().data_dtype == DType::float32,
                   [&]<class K>(K) { chain::launch_reduction(*this, chain::reduce_results<K>, K::width, job); });
}

}  // namespace mt::cuda
