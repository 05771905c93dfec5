// The kernels of the scans, and the planning that they share with softmax. `scan_plan.cuh` describes the method.
#include "cuda/scan/nested.cuh"
#include "cuda/scan/scan_plan.cuh"
#include "math/scans.hpp"

namespace mt::cuda {
namespace {

/// Cutting lines into chunks reads the input twice, so it is done only if whole lines would employ fewer threads than
/// this.
constexpr index_t enough_threads = 1 << 16;

/// A thread takes at least this many elements into a state that must then be stored and combined.
constexpr index_t shortest_run = 32;

/// One block combines all the chunks of a line. With no more than this, its time should be negligible.
constexpr index_t most_chunks = 8192;

/// Shorter rows would leave most of a packet empty. They are taken as columns.
constexpr index_t shortest_row = 8;

/// Fewer columns than this cannot fill a warp's loads between them. They are taken as rows.
constexpr index_t fewest_columns = 8;

/// A line's state as a chunk is scanned. An exact scan carries on from the chunks before. One that rounds starts
/// afresh, and has those in `start`.
template <class Scan>
struct Progress {
  using Stored = std::conditional_t<Scan::rounds, ChunkStart<Scan>, State<Scan>>;

  State<Scan> state;
  Stored start;

  MT_DEVICE void load(const ScanTask& task, index_t line, index_t chunk) {
    state = no_elements<Scan>();
    start = {};
    if (!task.writes || task.states == nullptr) return;
    start = task.state<Stored>(line, chunk);
    if constexpr (!Scan::rounds) state = start;
  }

  MT_DEVICE void save(const ScanTask& task, index_t line, index_t chunk) const {
    if constexpr (Scan::rounds) {
      task.state<Stored>(line, chunk).in_run = state;
    } else {
      task.state<Stored>(line, chunk) = state;
    }
  }

  /// The prefix to write, for one that was made from `state`.
  [[nodiscard]] MT_DEVICE State<Scan> within_line(const ScanTask& task, State<Scan> prefix) const {
    if constexpr (Scan::rounds) {
      if (task.states != nullptr) return start.within_line(prefix);
    }
    return prefix;
  }
};

template <class Scan>
MT_DEVICE State<Scan> lifted(const ScanTask& task, typename Scan::Input x, bool specified) {
  const typename Scan::Lane screened = Scan::screened(x, specified, element_of<typename Scan::Input>(task.flip));
  if constexpr (Scan::fades) {
    return Scan::lift(screened, specified ? 1.0 : 0.0, task.decay);
  } else {
    return Scan::lift(screened, specified);
  }
}

/// Writes the result of `prefix(k)` for each lane in turn, to `where(operand)`.
template <class Scan, int Width, class Prefix, class Where>
MT_DEVICE void write_prefixes(const ScanTask& task, Packet<bool, Width> specified, const Prefix& prefix,
                              const Where& where) {
  using Input = typename Scan::Input;
  Packet<Input, Width> results{};
  Packet<bool, Width> filled{};
#pragma unroll
  for (int k = 0; k < Width; ++k) {
    const State<Scan> state = prefix(k);
    const auto result = static_cast<Input>(Scan::result(state, element_of<typename Scan::Lane>(task.flip)));
    results.set(k, math::keep(Scan::fills || specified[k], result));
    if constexpr (Scan::fills) filled.set(k, state.parts[1] != 0);
  }
  write(task.out, where(ScanJob::out_operand), results);
  if constexpr (Scan::fills) store(task.out_mask.pointer, where(ScanJob::out_mask_operand), filled);
}

template <class Scan>
MT_KERNEL scan_rows(MT_PARAMETER(ScanTask) task) {
  using Input = typename Scan::Input;
  constexpr int width = scan_row_width<Input>;
  const int place = place_in_group(task.group_shift);
  const int stride = width << task.group_shift;
  for (index_t i = thread_index(); i - threadIdx.x < task.threads; i += thread_count()) {
    const Chunk chunk(task, i);
    Progress<Scan> row;
    row.load(task, chunk.place.position, chunk.number);
    const index_t first = chunk.begin + place * width;
    // Each packet is loaded one step before it is used, which keeps twice as many bytes in flight.
    ScanElements<Input, width> next = read_along<Input, width>(task, chunk, first);
    for (index_t done = 0; done < task.chunk_length; done += stride) {
      const index_t position = first + done;
      const ScanElements<Input, width> elements = next;
      next = read_along<Input, width>(task, chunk, position + stride);
      const auto element = [&](int k) { return lifted<Scan>(task, elements.values[k], elements.specified[k]); };
      const auto write_row = [&](const auto& prefix) {
        if (!task.writes || position >= chunk.end) return;
        write_prefixes<Scan>(task, elements.specified, prefix,
                             [&](int operand) { return chunk.along(task, operand, position, width); });
      };
      State<Scan> own[width] = {element(0)};
#pragma unroll
      for (int k = 1; k < width; ++k) own[k] = Scan::combine(own[k - 1], element(k));
      if constexpr (Scan::rounds) {
        scan_nested<Scan>(own, row.state, task.group_shift);
        write_row([&](int k) { return row.within_line(task, own[k]); });
      } else {
        const GroupPrefix<State<Scan>> prefix = scan_group<Scan>(own[width - 1], task.group_shift);
        State<Scan> running = Scan::combine(row.state, prefix.before);
        write_row([&](int k) { return running = Scan::combine(running, element(k)); });
        row.state = Scan::combine(row.state, prefix.whole);
      }
    }
    if (!task.writes && i < task.threads && place == 0) row.save(task, chunk.place.position, chunk.number);
  }
}

template <class Scan>
MT_KERNEL scan_columns(MT_PARAMETER(ScanTask) task) {
  using Input = typename Scan::Input;
  constexpr int width = scan_column_width<Input>;
  for (index_t i = thread_index(); i < task.threads; i += thread_count()) {
    const Chunk chunk(task, i);
    const Stretch lines{chunk.place.position, 1, chunk.place.lanes};
    Progress<Scan> columns[width];
#pragma unroll
    for (int k = 0; k < width; ++k) columns[k].load(task, lines.offset + (lines.has(k) ? k : 0), chunk.number);
    ScanElements<Input, width> next = read_across<Input, width>(task, chunk, chunk.begin);
    for (index_t position = chunk.begin; position < chunk.end; ++position) {
      const ScanElements<Input, width> elements = next;
      next = read_across<Input, width>(task, chunk, position + 1);
#pragma unroll
      for (int k = 0; k < width; ++k) {
        columns[k].state =
            Scan::combine(columns[k].state, lifted<Scan>(task, elements.values[k], elements.specified[k]));
      }
      if (!task.writes) continue;
      write_prefixes<Scan>(
          task, elements.specified, [&](int k) { return columns[k].within_line(task, columns[k].state); },
          [&](int operand) { return chunk.across(task, operand, position); });
    }
#pragma unroll
    for (int k = 0; k < width; ++k) {
      if (!task.writes && lines.has(k)) columns[k].save(task, lines.offset + k, chunk.number);
    }
  }
}

ScanKernels kernels_for(const ScanJob& job) {
  if (job.is_softmax()) return softmax_kernels(job.out.dtype);
  return math::visit_scan(job.kind, job.out.dtype, true, []<class Scan>(Scan) {
    using Input = typename Scan::Input;
    Kernel<CarryTask> carry = nullptr;
    if constexpr (Scan::rounds) {
      carry = carry_in_runs<Scan>;
    } else {
      carry = carry_states<Scan>;
    }
    return ScanKernels{scan_rows<Scan>,       scan_columns<Scan>,       carry,
                       scan_row_width<Input>, scan_column_width<Input>, sizeof(typename Progress<Scan>::Stored)};
  });
}

int row_group_shift(const ScanJob& job, int width) {
  // A group within a warp needs no barrier. But softmax reads each row twice, and with larger groups fewer rows are
  // under way at once, so they are likelier to stay cached.
  const bool wants_blocks = job.is_softmax() || job.lines.size() * warp_size < enough_threads;
  const int within_warp = group_shift(job.length, width, warp_size);
  return wants_blocks ? std::max(within_warp, group_shift(job.length, shortest_run, block_threads)) : within_warp;
}

}  // namespace

void CudaBackend::scan(const ScanJob& job) {
  const ScanKernels kernels = kernels_for(job);
  const index_t lines = job.lines.size();
  const bool by_rows = job.length >= shortest_row && (job.has_dense_lines() || lines < fewest_columns);
  const PacketIndexer<ScanJob::operands> packets(job.lines, by_rows ? 1 : kernels.column_width);
  const int shift = by_rows ? row_group_shift(job, kernels.row_width) : 0;
  const index_t threads = packets.size << shift;
  const index_t stride = by_rows ? kernels.row_width << shift : 1;
  const index_t wanted_chunks =
      threads >= enough_threads
          ? 1
          : std::clamp<index_t>(std::min(wanted_threads / threads, job.length / (shortest_run << shift)), 1,
                                most_chunks);
  const index_t chunk_length = divide_up(job.length, wanted_chunks * stride) * stride;
  const index_t chunks = divide_up(job.length, chunk_length);
  const detail::Memory states =
      chunks == 1 ? detail::Memory{} : scratch<std::byte>(lines * chunks * kernels.state_bytes);

  ScanTask task{.lines = packets,
                .packet_count = Divisor(packets.size),
                .length = job.length,
                .steps = {{job.steps[0], job.steps[1], job.steps[2], job.steps[3]}},
                .data = job.data,
                .mask = job.mask,
                .out = job.out,
                .out_mask = job.out_mask,
                .flip = job.flip(),
                .decay = job.decay,
                .logarithmic = job.kind == detail::Scan::log_softmax,
                .group_shift = shift,
                .chunk_length = chunk_length,
                .chunks = chunks,
                .threads = threads * chunks,
                .states = states.pointer,
                .writes = false};
  const auto kernel = by_rows ? kernels.rows : kernels.columns;
  if (chunks > 1) {
    launch(*this, kernel, task.threads, task);
    const int carry_shift = group_shift(chunks, 2, block_threads);
    launch(*this, kernels.carry, lines << carry_shift,
           {states.pointer, chunks, carry_shift, lines << carry_shift, job.is_softmax()});
  }
  task.writes = true;
  launch(*this, kernel, task.threads, task);
}

}  // namespace mt::cuda
