// unfold. A thread takes a packet of windows on one row, and copies a few taps of them along each axis in a few
// channels, so that the cost of finding its place is shared by many stores. The cells that windows share come from the
// caches. `math/window.hpp` has the vocabulary; a block here is a window, and not a block of threads.
#include <algorithm>
#include <bit>
#include <utility>

#include "backend/window_jobs.hpp"
#include "core/dtype.hpp"
#include "cuda/runtime/packet.cuh"

namespace mt::cuda {
namespace {

using detail::UnfoldJob;
using detail::window_rank;
using math::WindowAxis;

constexpr int channel = 1;
constexpr int depth = 2;
constexpr int height = 3;
constexpr int inner = 4;

/// The most taps of each axis that one thread copies. A larger kernel is shared among several.
constexpr int taps_at_once = 4;

/// Channels share all the arithmetic of a tap, which costs several times as much as its loads and its store.
constexpr int channels_at_once = 4;

/// Lanes are loaded one by one, and more than eight would leave too few threads on a row to fill a transaction.
template <class T>
constexpr int width = std::min(full_width<T>, 8);

/// Where the rows allow it, narrow elements move as words. See `moves_words`.
using Word = std::uint32_t;

/// Offsets wrap, because that of a tap far out in the padding may overflow. It is never used.
using Offset = std::uint64_t;

/// The innermost axis counts cells and blocks in units of the kernel's type, but its padding and dilation in elements.
struct UnfoldTask {
  UnfoldJob job;
  int word_shift;     ///< 2 to this power of elements are in one unit
  bool is_whole;      ///< each row of the output is whole packets
  index_t lane_step;  ///< in blocks: 1 if so, and else such that the lanes of neighbouring threads interleave
  Divisor lane_cells;
  Divisor packets;              ///< in a row
  Divisor outer_blocks[inner];  ///< that of the batch is not used
  Divisor tap_groups[window_rank];
  bool has_tap_groups;
  index_t out_block_strides[inner];
  index_t out_tap_strides[window_rank];
  index_t threads;
};

/// Those lanes that lie on the row rather than on its padding, if the first is at `cell`.
template <int Width>
MT_DEVICE unsigned lanes_on_cells(const UnfoldTask& task, index_t cell) {
  const auto before = [&](index_t bound) {
    return bound > cell ? first_lanes(task.lane_cells.quotient(bound - cell - 1) + 1, Width) : 0U;
  };
  return before(task.job.axes[inner].cells) & ~before(0);
}

/// The `lanes` from `offset` on, and padding in the others.
template <class T>
MT_DEVICE Packet<T, width<T>> read_padded(const UnfoldTask& task, Offset offset, unsigned lanes) {
  const UnfoldJob& job = task.job;
  const auto* cells = reinterpret_cast<const T*>(job.input.pointer);
  const Offset step = static_cast<Offset>(task.lane_cells.value()) * job.strides[inner];
  const auto padded = [&](const auto& element) {
    return make_packet<T, width<T>>(
        [&](int lane) { return (lanes >> lane & 1U) != 0 ? element(lane) : static_cast<T>(job.padding); });
  };
  if (cells == nullptr) return padded([&](int /*lane*/) { return static_cast<T>(job.input.constant); });
  return padded([&](int lane) { return cells[static_cast<index_t>(offset + lane * step)]; });
}

/// One thread's windows and taps. The offsets are those of its first tap, but for the innermost axis of the input.
struct Share {
  index_t cells[window_rank];  ///< under the first tap of its first window
  int taps[window_rank];
  int channels;
  Offset input;
  index_t out;
  unsigned lanes;
};

template <int Width>
MT_DEVICE Share share_of(const UnfoldTask& task, index_t index) {
  const UnfoldJob& job = task.job;
  index_t blocks[window_rank];
  blocks[inner] = task.packets.take(index) * (task.is_whole ? Width : 1);
  blocks[height] = task.outer_blocks[height].take(index);
  index_t taps[window_rank] = {};
  if (task.has_tap_groups) {
#pragma unroll
    for (int axis = inner; axis >= depth; --axis) taps[axis] = task.tap_groups[axis].take(index) * taps_at_once;
  }
  blocks[depth] = task.outer_blocks[depth].take(index);
  blocks[channel] = task.outer_blocks[channel].take(index) * channels_at_once;
  blocks[0] = index;

  Share share{.cells = {blocks[0], blocks[1]}, .taps = {}, .channels = 0, .input = 0, .out = blocks[inner], .lanes = 0};
  const auto at_most = [](index_t count, int most) { return count < most ? static_cast<int>(count) : most; };
  share.channels = at_most(job.axes[channel].cells - blocks[channel], channels_at_once);
#pragma unroll
  for (int axis = depth; axis <= inner; ++axis) {
    share.cells[axis] = job.axes[axis].cell(axis == inner ? blocks[axis] << task.word_shift : blocks[axis], taps[axis]);
    share.taps[axis] = at_most(job.axes[axis].kernel - taps[axis], taps_at_once);
    share.out += taps[axis] * task.out_tap_strides[axis];
  }
#pragma unroll
  for (int axis = 0; axis < inner; ++axis) {
    share.input += static_cast<Offset>(share.cells[axis]) * job.strides[axis];
    share.out += blocks[axis] * task.out_block_strides[axis];
  }
  share.lanes = first_lanes(Width, Width);
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) {
    if (blocks[inner] + lane * task.lane_step >= job.axes[inner].blocks) share.lanes &= ~(1U << lane);
  }
  return share;
}

MT_DEVICE bool is_on_cells(const WindowAxis& axis, index_t cell) { return cell >= 0 && cell < axis.cells; }

/// Copies one packet in each of the share's channels. A word of the output may be the end of one word of the input,
/// past its `skipped_bits`, and the start of the next.
template <class T>
MT_DEVICE void copy_channels(const UnfoldTask& task, const Share& share, Offset input, index_t out, unsigned lanes,
                             unsigned next_lanes, unsigned skipped_bits) {
#pragma unroll 1
  for (int left = share.channels; left > 0; --left) {
    Packet<T, width<T>> values = read_padded<T>(task, input, lanes);
    if (skipped_bits != 0) {
      const auto next = read_padded<T>(task, input + 1, next_lanes);
      values = make_packet<T, width<T>>([&](int lane) {
        return static_cast<T>((std::uint64_t{next[lane]} << 32U | values[lane]) >> (skipped_bits & 31U));
      });
    }
    T* first = reinterpret_cast<T*>(task.job.out) + out;
    task.is_whole ? store_whole(first, 0, values) : store(first, {0, task.packets.value(), share.lanes}, values);
    input += task.job.strides[channel];
    out += task.out_block_strides[channel];
  }
}

/// Copies one tap of the innermost axis, with each of the share's taps of the other two.
template <class T, bool InWords>
MT_DEVICE void copy_tap(const UnfoldTask& task, const Share& share, int tap) {
  const UnfoldJob& job = task.job;
  const index_t element = share.cells[inner] + tap * job.axes[inner].dilation;
  const index_t cell = InWords ? element >> task.word_shift : element;
  const auto skipped_bits = static_cast<unsigned>((element - (cell << task.word_shift)) * (32 >> task.word_shift));
  const unsigned lanes = share.lanes & lanes_on_cells<width<T>>(task, cell);
  const unsigned next_lanes = InWords ? share.lanes & lanes_on_cells<width<T>>(task, cell + 1) : 0;
#pragma unroll 1
  for (int slice = 0; slice < share.taps[depth]; ++slice) {
    const index_t slice_cells = slice * job.axes[depth].dilation;
    const bool has_slice = is_on_cells(job.axes[depth], share.cells[depth] + slice_cells);
    Offset input = share.input + static_cast<Offset>(slice_cells) * job.strides[depth] +
                   static_cast<Offset>(cell) * job.strides[inner];
    index_t out = share.out + slice * task.out_tap_strides[depth] + tap * task.out_tap_strides[inner];
    index_t row = share.cells[height];
#pragma unroll 1
    for (int left = share.taps[height]; left > 0; --left) {
      const bool has_row = has_slice && is_on_cells(job.axes[height], row);
      copy_channels<T>(task, share, input, out, has_row ? lanes : 0, has_row ? next_lanes : 0,
                       InWords ? skipped_bits : 0);
      row += job.axes[height].dilation;
      input += static_cast<Offset>(job.axes[height].dilation) * job.strides[height];
      out += task.out_tap_strides[height];
    }
  }
}

template <class T, bool InWords>
MT_KERNEL_IN(sizeof(T) == 1 ? 2 : 3)
unfold_packets(MT_PARAMETER(UnfoldTask) task) {
  for (index_t i = thread_index(); i < task.threads; i += thread_count()) {
    const Share share = share_of<width<T>>(task, i);
#pragma unroll 1
    for (int tap = 0; tap < share.taps[inner]; ++tap) copy_tap<T, InWords>(task, share, tap);
  }
}

/// Whether every row of the input and of the output is dense, and made of whole words of `in_word` elements.
bool moves_words(const UnfoldJob& job, index_t in_word) {
  const WindowAxis& axis = job.axes[inner];
  bool is_whole = axis.stride == 1 && axis.cells % in_word == 0 && axis.blocks % in_word == 0;
  if (job.input.pointer == nullptr) return is_whole;
  for (int outer = 0; outer < inner; ++outer) {
    is_whole = is_whole && (job.axes[outer].cells == 1 || job.strides[outer] % in_word == 0);
  }
  return is_whole && job.strides[inner] == 1 && reinterpret_cast<std::uintptr_t>(job.input.pointer) % sizeof(Word) == 0;
}

template <class T>
UnfoldJob in_words(UnfoldJob job) {
  constexpr index_t in_word = sizeof(Word) / sizeof(T);
  constexpr Word each_element = ~Word{0} / T(~T{0});
  job.axes[inner].cells /= in_word;
  job.axes[inner].blocks /= in_word;
  for (int outer = 0; outer < inner; ++outer) job.strides[outer] /= in_word;
  job.padding = static_cast<T>(job.padding) * each_element;
  job.input.constant = static_cast<T>(job.input.constant) * each_element;
  return job;
}

template <class T, bool InWords>
void launch_unfold(CudaBackend& device, const UnfoldJob& job, int word_shift) {
  const WindowAxis& axis = job.axes[inner];
  UnfoldTask task{};
  task.job = job;
  task.word_shift = word_shift;
  task.packets = Divisor(divide_up(axis.blocks, width<T>));
  task.is_whole = axis.blocks % width<T> == 0;
  task.lane_step = task.is_whole ? 1 : task.packets.value();
  task.lane_cells = Divisor(task.lane_step * axis.stride);
  task.threads = task.packets.value();

  // The output is row-major, over `[batch, channel, *taps, *blocks]`.
  index_t stride = axis.blocks;
  const auto add_blocks = [&](int outer) {
    task.outer_blocks[outer] = Divisor(divide_up(job.axes[outer].blocks, outer == channel ? channels_at_once : 1));
    task.out_block_strides[outer] = std::exchange(stride, stride * job.axes[outer].blocks);
    task.threads *= task.outer_blocks[outer].value();
  };
  for (const int outer : {height, depth}) add_blocks(outer);
  for (const int spatial : {inner, height, depth}) {
    const index_t kernel = job.axes[spatial].kernel;
    task.tap_groups[spatial] = Divisor(divide_up(kernel, taps_at_once));
    task.has_tap_groups = task.has_tap_groups || kernel > taps_at_once;
    task.out_tap_strides[spatial] = std::exchange(stride, stride * kernel);
    task.threads *= task.tap_groups[spatial].value();
  }
  for (const int outer : {channel, 0}) add_blocks(outer);
  launch(device, unfold_packets<T, InWords>, task.threads, task);
}

}  // namespace

void CudaBackend::unfold(const UnfoldJob& given) {
  UnfoldJob job = given;
  if (job.axes[channel].cells == 1) {
    std::swap(job.axes[0], job.axes[channel]);
    std::swap(job.strides[0], job.strides[channel]);
  }
  detail::visit_size(size_of(job.input.dtype), [&]<class T>(std::type_identity<T>) {
    if constexpr (sizeof(T) < sizeof(Word)) {
      constexpr unsigned in_word = Packet<T, width<T>>::in_word;
      if (moves_words(job, in_word)) {
        return launch_unfold<Word, true>(*this, in_words<T>(job), std::countr_zero(in_word));
      }
    }
    launch_unfold<T, false>(*this, job, 0);
  });
}

}  // namespace mt::cuda
