// Finding the key of a given rank in each line, for quantiles and `topk`. The method depends on the lines:
//
// - A short line is sorted in one thread's registers.
// - A longer one takes a radix selection by one warp. Each pass finds the next byte of the wanted key, from a histogram
//   of that byte among the keys that begin with the bytes found so far.
// - If the lines are few and long, they are cut into chunks, and a block makes the histogram of each.
#include "cuda/runtime/typed.cuh"
#include "cuda/runtime/warp.cuh"
#include "cuda/sort/histogram.cuh"

namespace mt::cuda {
namespace {

constexpr int digits_in_lane = digit_values / warp_size;
constexpr int block_warps = block_threads / warp_size;
static_assert(digit_values == block_threads, "a thread sums the counts of one digit");

/// A shorter chunk would not repay storing its histogram, and the two launches for each byte.
constexpr index_t shortest_chunk = 8192;

/// The histogram of a chunk, or of a line that one warp takes, counts in 32 bits.
constexpr index_t longest_chunk = index_t{1} << 31;

/// `wanted_chunks` blocks fill a large device. With `enough_lines` lines, one warp for each line does too.
constexpr index_t wanted_chunks = 1024;
constexpr index_t enough_lines = 4096;

/// What is wanted of each line: the `k`-th key if `selections` is not null, and else the quantile `q`.
template <class Key>
struct Goal {
  LineSelection<Key>* selections;
  index_t k;
  double q;
  index_t min_count;
  Target out;
  bool* out_mask;

  [[nodiscard]] MT_DEVICE index_t rank(index_t count) const {
    if (count == 0) return 0;
    return selections != nullptr ? (k < count ? k : count) - 1 : math::QuantilePlace(q, count).lower;
  }

  MT_DEVICE void write(const math::KeyCode<Key>& code, index_t line, LineSelection<Key> found, Key largest) const {
    if (selections != nullptr) {
      selections[line] = found;
      return;
    }
    double result = 0;
    if (found.count >= min_count) {
      const double fraction = code.is_nan(largest) ? 0 : math::QuantilePlace(q, found.count).fraction;
      const Key lower = code.is_nan(largest) ? largest : found.selected.key;
      result = math::interpolate(code, lower, fraction > 0 ? found.selected.next : lower, fraction);
    }
    write_one(out, line, result);
    if (out_mask != nullptr) out_mask[line] = found.count >= min_count;
  }
};

template <class Key, int Levels>
struct ShortTask {
  KeyLines<Key> lines;
  Goal<Key> goal;
  Offsets<2> places[1 << Levels];
};

template <class Key, int Levels>
MT_KERNEL_IN(1)
select_in_threads(MT_PARAMETER(ShortTask<Key, Levels>) task) {
  constexpr int size = 1 << Levels;
  const KeyLines<Key>& lines = task.lines;
  for (index_t index = thread_index(); index < lines.kept.size; index += thread_count()) {
    const auto line = lines.kept[index];
    Key keys[size];
    int count = 0;
#pragma unroll
    for (int first = 0; first < size; first += loads_at_once) {
      Loaded<Key> elements[loads_at_once] = {};
#pragma unroll
      for (int i = 0; i < loads_at_once; ++i) {
        if (first + i < lines.along.size) elements[i] = lines.load(line, task.places[first + i]);
      }
#pragma unroll
      for (int i = 0; i < loads_at_once; ++i) {
        // A gap may tie with a value, but only the first `count` keys are read, and those are the same either way.
        keys[first + i] = elements[i].specified ? lines.code.encode(elements[i].bits) : last_key<Key>;
        count += elements[i].specified ? 1 : 0;
      }
    }
    sort_by_network<Levels>(keys);
    // An index that is not constant would put the keys in local memory.
    const auto key_at = [&](int rank) {
      Key key = 0;
#pragma unroll
      for (int i = 0; i < size; ++i) key = i <= rank ? keys[i] : key;
      return key;
    };
    const auto rank = static_cast<int>(task.goal.rank(count));
    const Key key = key_at(rank);
    int below = 0;
#pragma unroll
    for (int i = 0; i < size; ++i) below += keys[i] < key ? 1 : 0;
    task.goal.write(lines.code, line[Lines::out_operand], {{key, key_at(rank + 1), below}, count}, key_at(count - 1));
  }
}

template <int Levels, class Key>
void select_short(CudaBackend& device, const KeyLines<Key>& lines, const Goal<Key>& goal) {
  ShortTask<Key, Levels> task{lines, goal, {}};
  for (index_t position = 0; position < lines.along.size; ++position) {
    index_t rest = position;
    for (int axis = 0; axis < lines.along.rank; rest /= lines.along.axes[axis++].extent.value()) {
      for (int operand = 0; operand < 2; ++operand) {
        task.places[position].values[operand] +=
            rest % lines.along.axes[axis].extent.value() * lines.along.axes[axis].strides[operand];
      }
    }
  }
  launch(device, select_in_threads<Key, Levels>, lines.kept.size, task);
}

struct Digit {
  index_t value;
  index_t before;  ///< keys with a smaller digit
};

/// Appends the next digit to the key in `found`, in every lane. After the last digit, the first lane's `found` is
/// complete.
template <class Key, class Count>
MT_DEVICE void choose_digit(LineSelection<Key>& found, const Count* histogram, const Goal<Key>& goal, bool is_first,
                            bool is_last, Key beyond) {
  const Count* counts = histogram + lane_index() * digits_in_lane;
  Count own = 0;
  for (int i = 0; i < digits_in_lane; ++i) own += counts[i];
  const Count through = running_total(own);
  const auto total = static_cast<index_t>(from_lane(through, warp_size - 1));
  const auto digit_at = [&](index_t rank) {
    Digit digit{lane_index() * digits_in_lane, static_cast<index_t>(through - own)};
    for (int i = 0; i + 1 < digits_in_lane && digit.before + counts[i] <= rank; ++i) {
      digit = {digit.value + 1, digit.before + counts[i]};
    }
    return from_lane(digit, __popc(__ballot_sync(whole_warp, through <= rank)) % warp_size);
  };
  if (is_first) found.count = total;
  math::Selected<Key>& selected = found.selected;
  const index_t rank = goal.rank(found.count) - selected.below;
  const Key prefix = selected.key << digit_bits;
  const Digit digit = digit_at(rank);
  selected.key = prefix | static_cast<Key>(digit.value);
  selected.below += digit.before;
  if (is_last) selected.next = rank + 1 < total ? prefix | static_cast<Key>(digit_at(rank + 1).value) : beyond;
}

template <class Key>
MT_SHARED_CODE int first_shift(const KeyLines<Key>& lines) {
  return (lines.code.bytes - 1) * digit_bits;
}

template <class Key>
struct WarpTask {
  KeyLines<Key> lines;
  Goal<Key> goal;
};

template <class Key>
MT_KERNEL select_in_warps(MT_PARAMETER(WarpTask<Key>) task) {
  MT_BLOCK_SHARED(histograms, unsigned[block_warps][digit_values]);
  unsigned* histogram = histograms[threadIdx.x / warp_size];
  const KeyLines<Key>& lines = task.lines;
  for (index_t index = warp_index(); index < lines.kept.size; index += warp_count()) {
    const auto line = lines.kept[index];
    LineSelection<Key> found{};
    Extremes<Key> extremes;
    for (int shift = first_shift(lines); shift >= 0; shift -= digit_bits) {
      extremes = count_digits(histogram, lines, line, 0, lines.along.size, found.selected.key, shift);
      choose_digit(found, histogram, task.goal, shift == first_shift(lines), shift == 0, extremes.beyond);
      __syncwarp();
    }
    if (lane_index() == 0) task.goal.write(lines.code, line[Lines::out_operand], found, extremes.largest);
  }
}

template <class Key>
struct LongTask {
  KeyLines<Key> lines;
  Goal<Key> goal;
  Chunks chunks;
  int shift;
  unsigned* histograms;          ///< one for each chunk
  Extremes<Key>* extremes;       ///< one for each warp of each chunk
  LineSelection<Key>* progress;  ///< one for each line
};

template <class Key>
MT_KERNEL count_chunks(MT_PARAMETER(LongTask<Key>) task) {
  MT_BLOCK_SHARED(histograms, unsigned[block_warps][digit_values]);
  const auto warp = static_cast<int>(threadIdx.x / warp_size);
  const Chunks& chunks = task.chunks;
  const index_t share = chunks.size / block_warps;
  for (index_t chunk = blockIdx.x; chunk < chunks.count; chunk += gridDim.x) {
    index_t line = chunk;
    const index_t begin = chunks.in_line.take(line) * chunks.size + warp * share;
    const Key prefix = task.shift == first_shift(task.lines) ? 0 : task.progress[line].selected.key;
    const Extremes<Key> extremes = count_digits(histograms[warp], task.lines, task.lines.kept[line], begin,
                                                chunks.clipped(begin + share), prefix, task.shift);
    if (lane_index() == 0) task.extremes[chunk * block_warps + warp] = extremes;
    __syncthreads();
    unsigned total = 0;
    for (const auto& histogram : histograms) total += histogram[threadIdx.x];
    task.histograms[chunk * digit_values + threadIdx.x] = total;
    __syncthreads();
  }
}

template <class Key>
MT_KERNEL choose_digits(MT_PARAMETER(LongTask<Key>) task) {
  MT_BLOCK_SHARED(histogram, index_t[digit_values]);
  const index_t chunks = task.chunks.in_line.value();
  const bool is_first = task.shift == first_shift(task.lines);
  const bool is_last = task.shift == 0;
  for (index_t line = blockIdx.x; line < task.lines.kept.size; line += gridDim.x) {
    index_t total = 0;
#pragma unroll 16
    for (index_t i = 0; i < chunks; ++i) total += task.histograms[(line * chunks + i) * digit_values + threadIdx.x];
    histogram[threadIdx.x] = total;
    LineSelection<Key> found{};
    if (!is_first) found = task.progress[line];
    __syncthreads();
    if (threadIdx.x < warp_size) {
      Extremes<Key> extremes;
      for (index_t i = lane_index(); is_last && i < chunks * block_warps; i += warp_size) {
        extremes.merge(task.extremes[line * chunks * block_warps + i]);
      }
      extremes = merge_lanes(extremes, warp_size);
      choose_digit(found, histogram, task.goal, is_first, is_last, extremes.beyond);
      if (lane_index() == 0) task.progress[line] = found;
      if (lane_index() == 0 && is_last) {
        task.goal.write(task.lines.code, task.lines.kept[line][Lines::out_operand], found, extremes.largest);
      }
    }
    __syncthreads();
  }
}

template <class Key>
void select_long(CudaBackend& device, const KeyLines<Key>& lines, const Goal<Key>& goal) {
  const index_t fewest_chunks = lines.kept.size * divide_up(lines.along.size, longest_chunk);
  const Chunks chunks(lines.kept.size, lines.along.size, shortest_chunk, std::max(wanted_chunks, fewest_chunks));
  const detail::Memory histograms = device.scratch<unsigned>(chunks.count * digit_values);
  const detail::Memory extremes = device.scratch<Extremes<Key>>(chunks.count * block_warps);
  const detail::Memory progress = device.scratch<LineSelection<Key>>(lines.kept.size);
  LongTask<Key> task{lines,
                     goal,
                     chunks,
                     first_shift(lines),
                     reinterpret_cast<unsigned*>(histograms.pointer),
                     reinterpret_cast<Extremes<Key>*>(extremes.pointer),
                     reinterpret_cast<LineSelection<Key>*>(progress.pointer)};
  for (; task.shift >= 0; task.shift -= digit_bits) {
    launch(device, count_chunks<Key>, chunks.count * block_threads, task);
    launch(device, choose_digits<Key>, lines.kept.size * block_threads, task);
  }
}

template <class Key>
void select_keys(CudaBackend& device, const KeyLines<Key>& lines, const Goal<Key>& goal) {
  // The longer network fills 64 registers.
  constexpr int most_levels = sizeof(Key) == 4 ? 6 : 5;
  const index_t length = lines.along.size;
  if (length <= 16) return select_short<4>(device, lines, goal);
  if (length <= 1 << most_levels) return select_short<most_levels>(device, lines, goal);
  if (length > (lines.kept.size < enough_lines ? shortest_chunk : longest_chunk)) {
    return select_long(device, lines, goal);
  }
  launch(device, select_in_warps<Key>, lines.kept.size * warp_size, {lines, goal});
}

template <class Key>
void find_quantiles(CudaBackend& device, const detail::QuantileJob& job) {
  for (index_t i = 0; i < std::ssize(job.qs); ++i) {
    select_keys<Key>(device, {job.lines, math::Zeros::apart, false},
                     {.selections = nullptr,
                      .k = 0,
                      .q = job.qs[i],
                      .min_count = job.min_count,
                      .out = job.out_for(i),
                      .out_mask = job.out_mask});
  }
}

}  // namespace

template <class Key>
void select_kth(CudaBackend& device, const KeyLines<Key>& lines, index_t k, LineSelection<Key>* out) {
  select_keys(device, lines, {.selections = out, .k = k, .q = 0, .min_count = 0, .out = {}, .out_mask = nullptr});
}

template void select_kth(CudaBackend&, const KeyLines<std::uint32_t>&, index_t, LineSelection<std::uint32_t>*);
template void select_kth(CudaBackend&, const KeyLines<std::uint64_t>&, index_t, LineSelection<std::uint64_t>*);

void CudaBackend::quantile(const detail::QuantileJob& job) {
  size_of(job.lines.data.dtype) == 8 ? find_quantiles<std::uint64_t>(*this, job)
                                     : find_quantiles<std::uint32_t>(*this, job);
}

}  // namespace mt::cuda
