// Rolling reductions, from the states of `math/rolling.hpp`.
//
// Each line is cut into *chunks* of 32 elements. A first launch gathers each chunk into a state, and a few more merge
// those eight at a time, level upon level. Any range of whole chunks is then a few states from each level.
//
// In the last launch a thread takes the windows that start in one chunk. They share the whole chunks in their middle.
// Each adds a suffix of the thread's chunk before those, and a prefix of what follows them. The suffixes are held in
// registers, so a thread goes through its chunk in *groups* of a few elements. Neighbouring threads take neighbouring
// lines.
#include "backend/rolling_job.hpp"
#include "cuda/runtime/typed.cuh"
#include "math/rolling_spread.hpp"

namespace mt::cuda {
namespace {

using detail::RollingJob;

constexpr int group = 4;

/// Chunks are shorter only where windows are. Longer ones would take less memory, but more additions for each window.
constexpr index_t longest_chunk = 32;

constexpr int fan_shift = 3;
constexpr index_t fan = 1 << fan_shift;
constexpr int most_levels = 20;

struct RollingTask {
  math::RollingRule rule;
  Indexer<3> lines;
  Indexer<2> along;
  Divisor line_count;
  Divisor step;
  Divisor chunk;
  index_t length;
  index_t windows;
  index_t out_stride;
  Source data;
  Source mask;
  Target out;
  bool* out_mask;
  std::byte* states;                  ///< for each level, each of its nodes and each line
  index_t level_starts[most_levels];  ///< in nodes
  int levels;
  int level;  ///< the one that this launch fills
  index_t threads;
};

template <class Statistic>
using StateOf = typename Statistic::template State<typename Statistic::Lane>;

template <class Statistic>
MT_DEVICE StateOf<Statistic>& node(const RollingTask& task, int level, index_t index, index_t line) {
  return reinterpret_cast<StateOf<Statistic>*>(
      task.states)[(task.level_starts[level] + index) * task.lines.size + line];
}

template <class Statistic>
struct Group {
  using Input = typename Statistic::Input;
  using Lane = typename Statistic::Lane;

  Packet<Input, group> values;
  Packet<bool, group> flags;

  /// Up to `count` elements of a line from `first` on. The other lanes are gaps.
  MT_DEVICE Group(const RollingTask& task, const Offsets<3>& line, index_t first, index_t count) : values{}, flags{} {
    if (count <= 0) return;
    if (task.along.rank == 1) {
      const index_t* strides = task.along.axes[0].strides;
      const unsigned lanes = first_lanes(count, group);
      values = read<Input, group>(task.data, {line[0] + first * strides[0], strides[0], lanes});
      flags = load_flags<group>(task.mask, {line[1] + first * strides[1], strides[1], lanes});
      return;
    }
#pragma unroll
    for (int k = 0; k < group; ++k) {
      if (k >= count) continue;
      const Offsets<2> place = task.along[first + k];
      values.set(k, read_one<Input>(task.data, line[0] + place[0]));
      flags.set(k, load<bool, 1>(task.mask, {line[1] + place[1], 0, 1})[0]);
    }
  }

  MT_DEVICE void add_to(StateOf<Statistic>& state, int k, const math::RollingRule& rule) const {
    state.add(math::carried<Lane>(math::keep(flags[k], values[k])), flags[k], rule);
  }
};

template <class Statistic>
MT_DEVICE void add_elements(StateOf<Statistic>& state, const RollingTask& task, const Offsets<3>& line, index_t begin,
                            index_t end) {
#pragma unroll 1
  for (index_t first = begin; first < end; first += group) {
    const Group<Statistic> elements(task, line, first, end - first);
#pragma unroll
    for (int k = 0; k < group; ++k) elements.add_to(state, k, task.rule);
  }
}

template <class Statistic>
MT_KERNEL fill_level(MT_PARAMETER(RollingTask) task) {
  for (index_t i = thread_index(); i < task.threads; i += thread_count()) {
    index_t index = i;
    const index_t line = task.line_count.take(index);
    StateOf<Statistic> state;
    if (task.level == 0) {
      const index_t chunk = task.chunk.value();
      add_elements<Statistic>(state, task, task.lines[line], index * chunk, (index + 1) * chunk);
    } else {
      for (index_t k = 0; k < fan; ++k) state.join(node<Statistic>(task, task.level - 1, index * fan + k, line));
    }
    state.recentre();
    node<Statistic>(task, task.level, index, line) = state;
  }
}

/// The state of the chunks from `begin` up to `end`. Each level takes the ends that do not fill a node of the next.
template <class Statistic>
MT_DEVICE StateOf<Statistic> whole_chunks(const RollingTask& task, index_t line, index_t begin, index_t end) {
  StateOf<Statistic> state;
  for (int level = 0; begin < end; ++level, begin >>= fan_shift, end >>= fan_shift) {
    const bool is_top = level + 1 == task.levels;
    while (begin < end && (is_top || begin % fan != 0)) state.join(node<Statistic>(task, level, begin++, line));
    while (begin < end && end % fan != 0) state.join(node<Statistic>(task, level, --end, line));
    state.recentre();
  }
  return state;
}

template <class Statistic>
MT_KERNEL reduce_windows(MT_PARAMETER(RollingTask) task) {
  using State = StateOf<Statistic>;
  using Lane = typename Statistic::Lane;
  using Output = typename Statistic::Output;
  const index_t step = task.step.value();
  const index_t last_start = (task.windows - 1) * step;
  for (index_t i = thread_index(); i < task.threads; i += thread_count()) {
    index_t index = i;
    const index_t line = task.line_count.take(index);
    const Offsets<3> offsets = task.lines[line];
    const index_t begin = index * task.chunk.value();
    const index_t end = begin + task.chunk.value();
    index_t window = task.step.quotient(begin + step - 1);
    if (window * step >= end) continue;

    // From the end of this chunk to the end of the window that starts where the thread has got to.
    const index_t last_whole = task.chunk.quotient(begin + task.length);
    State rest = whole_chunks<Statistic>(task, line, index + 1, last_whole);
    add_elements<Statistic>(rest, task, offsets, last_whole * task.chunk.value(), begin + task.length);

#pragma unroll 1
    for (index_t first = begin; first < end && first <= last_start; first += group) {
      const Group<Statistic> entering(task, offsets, first + task.length, last_start - first);
      State suffixes[group];
      if (window * step < first + group) {
        State suffix;
        add_elements<Statistic>(suffix, task, offsets, first + group, end);
        const Group<Statistic> leaving(task, offsets, first, group);
#pragma unroll
        for (int k = group - 1; k >= 0; --k) {
          leaving.add_to(suffix, k, task.rule);
          suffixes[k] = suffix;
        }
      }
      const index_t first_window = window;
      Packet<Output, group> results{};
      Packet<bool, group> flags{};
      unsigned lanes = 0;
#pragma unroll
      for (int k = 0; k < group; ++k) {
        if (window * step == first + k && window < task.windows) {
          State whole = rest;
          whole.merge(suffixes[k]);
          const bool is_specified = math::count_of(whole) >= static_cast<Lane>(task.rule.min_count);
          results.set(k, static_cast<Output>(is_specified ? Statistic::result(whole, task.rule) : Lane{0}));
          flags.set(k, is_specified);
          lanes |= 1U << static_cast<unsigned>(k);
          ++window;
        }
        entering.add_to(rest, k, task.rule);
      }
      const index_t out = offsets[RollingJob::out_operand] + first_window * task.out_stride;
      if (step == 1) {
        write(task.out, {out, task.out_stride, lanes}, results);
        if (task.out_mask != nullptr) store(task.out_mask, {out, task.out_stride, lanes}, flags);
        continue;
      }
#pragma unroll
      for (int k = 0; k < group; ++k) {
        if (((lanes >> static_cast<unsigned>(k)) & 1U) == 0) continue;
        const index_t place = out + __popc(lanes & first_lanes(k, group)) * task.out_stride;
        write_one(task.out, place, results[k]);
        if (task.out_mask != nullptr) task.out_mask[place] = flags[k];
      }
    }
  }
}

template <class Statistic>
void roll_with(CudaBackend& device, const RollingJob& job) {
  assert(job.length >= group);
  const index_t lines = job.lines.size();
  const index_t chunk = std::min(longest_chunk, job.length / group * group);
  RollingTask task{};
  task.rule = {job.reduction, job.data.dtype, job.min_count, job.ddof};
  task.lines = Indexer<3>(job.lines);
  task.along = Indexer<2>(job.along);
  task.line_count = Divisor(lines);
  task.step = Divisor(job.step);
  task.chunk = Divisor(chunk);
  task.length = job.length;
  task.windows = job.windows;
  task.out_stride = job.window_strides[RollingJob::out_operand];
  task.data = job.data;
  task.mask = job.mask;
  task.out = job.out;
  task.out_mask = job.out_mask;

  // A level is of use if a window has room for two of its nodes beside the thread's own chunk; the first, for one.
  const auto nodes_in = [&](int level) { return job.span(job.windows) / chunk >> (level * fan_shift); };
  const index_t shared_chunks = job.length / chunk - 1;
  index_t nodes = 0;
  for (; shared_chunks >> (task.levels * fan_shift) > (task.levels == 0 ? 0 : 1); ++task.levels) {
    task.level_starts[task.levels] = nodes;
    nodes += nodes_in(task.levels);
  }
  const detail::Memory states = nodes == 0 ? detail::Memory{} : device.scratch<StateOf<Statistic>>(nodes * lines);
  task.states = states.pointer;
  for (; task.level < task.levels; ++task.level) {
    task.threads = nodes_in(task.level) * lines;
    launch(device, fill_level<Statistic>, task.threads, task);
  }
  task.threads = ((job.windows - 1) * job.step / chunk + 1) * lines;
  launch(device, reduce_windows<Statistic>, task.threads, task);
}

}  // namespace

bool CudaBackend::roll(const RollingJob& job) {
  if (job.q) return false;
  // Always the careful way: to try the plain one first would take a wait, or launches that mostly do nothing.
  math::visit_rolling(job.reduction, job.data.dtype, job.out.dtype, true,
                      [&]<class Statistic>(Statistic) { roll_with<Statistic>(*this, job); });
  return true;
}

}  // namespace mt::cuda
