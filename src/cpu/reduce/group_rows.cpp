// Grouped reductions that walk along the grouped axis, one row at a time. The specified elements and their labels are
// first packed together with SIMD, so that nothing branches on the mask. Each is then added to the run of its group.
//
// With few rows, there are two ways to make enough tasks:
//
// - Each row is cut into chunks, by the shape alone, and their states are merged in order.
// - Where the groups are too many for that, each thread takes a *share* of the groups, and reads the whole row for
//   them. That depends on the number of threads, but changes no group's order of additions.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "backend/reduce_jobs.hpp"
#include "core/storage.hpp"
#include "cpu/index/select_kernels.hpp"
#include "cpu/reduce/groups.hpp"
#include "cpu/runtime/parallel.hpp"
#include "math/groups.hpp"

namespace mt::cpu {
namespace {

using detail::GroupJob;
using math::Interval;

/// Elements that are packed at once, so that they and their labels stay in the first-level cache.
constexpr index_t span = 1024;

/// A chunk must have this many elements for each state that it leaves to be merged.
constexpr index_t elements_for_state = 8;

/// Each share of the groups reads all the labels, so that more shares than this gain little.
constexpr index_t most_shares = 16;

/// A run and a state for each of the groups from `first` on.
struct GroupTable {
  std::byte* runs;
  std::byte* states;
  index_t first;
  index_t count;
};

/// The scalar loops of one aggregator, behind function pointers so that the driver is not a template.
struct Adder {
  index_t run_bytes;
  void (*start)(const GroupTable& table);
  void (*add)(const GroupTable& table, const std::byte* values, const index_t* labels, index_t size);
  void (*close)(const GroupTable& table);
};

/// Whether most of the first few labels equal the one before. If so, it pays to keep a group's run in registers while
/// its label repeats, so that an addition does not wait for a store. If not, the test for a repeat would only be
/// mispredicted.
bool comes_in_stretches(const index_t* labels, index_t size) {
  constexpr index_t sample = 16;
  index_t repeats = 0;
  for (index_t i = 1; i < std::min(size, sample); ++i) repeats += labels[i] == labels[i - 1] ? 1 : 0;
  return 4 * repeats >= 3 * sample;
}

template <class Aggregator>
struct AdderOf {
  using Lane = typename Aggregator::Lane;
  using Run = typename Aggregator::template Running<Lane>;
  using State = typename Aggregator::State;

  static constexpr bool has_origin = requires(Run run) { run.recentre(); };
  /// The steps after which a run needs attention: to be recentred, or at last closed.
  static constexpr index_t period = has_origin ? 32 : math::longest_run;

  static Adder adder() { return {sizeof(Run), start, add, close}; }

  static void start(const GroupTable& table) {
    std::uninitialized_value_construct_n(reinterpret_cast<Run*>(table.runs), table.count);
    std::uninitialized_value_construct_n(reinterpret_cast<State*>(table.states), table.count);
  }

  static void add(const GroupTable& given, const std::byte* bytes, const index_t* labels, index_t size) {
    const GroupTable table = given;  // a local copy, which the compiler knows that no store can alias
    const auto* values = reinterpret_cast<const typename Aggregator::Input*>(bytes);
    auto* runs = reinterpret_cast<Run*>(table.runs);
    const auto add_stretch = [&](index_t begin, index_t end) __attribute__((always_inline)) {
      const index_t slot = labels[begin] - table.first;
      Run run = runs[slot];
      for (index_t i = begin; i < end; ++i) {
        if constexpr (has_origin) {
          run.add_quickly(math::carried<Lane>(values[i]), true);
        } else {
          run.add(math::carried<Lane>(values[i]), true, Lane{0});
        }
      }
      const auto steps = static_cast<index_t>(run.count);
      if (steps % period == 0) [[unlikely]] {
        if constexpr (has_origin) run.recentre();
        if (steps == math::longest_run) {
          reinterpret_cast<State*>(table.states)[slot].merge(Aggregator::close(std::exchange(run, {}), 0, 1));
        }
      }
      runs[slot] = run;
    };
    if (!comes_in_stretches(labels, size)) {
      for (index_t i = 0; i < size; ++i) add_stretch(i, i + 1);
      return;
    }
    for (index_t begin = 0, end = 0; begin < size; begin = end) {
      // Stop where the run needs attention. It must get that at the same element however the labels fall into
      // stretches, because that depends on the thread's share of the groups, and results must not.
      const index_t room = period - static_cast<index_t>(runs[labels[begin] - table.first].count) % period;
      const index_t limit = std::min(size, begin + room);
      while (end < limit && labels[end] == labels[begin]) ++end;
      add_stretch(begin, end);
    }
  }

  static void close(const GroupTable& table) {
    for (index_t i = 0; i < table.count; ++i) {
      reinterpret_cast<State*>(table.states)[i].merge(
          Aggregator::close(reinterpret_cast<const Run*>(table.runs)[i], 0, 1));
    }
  }
};

class GroupRowWorker {
 public:
  GroupRowWorker(const GroupJob& job, const ReduceKernels& kernel, const Adder& adder)
      : job_(job),
        kernel_(kernel),
        adder_(adder),
        data_(job.data, kernel.input),
        mask_(job.mask, DType::boolean),
        writer_(job, kernel) {}

  /// Reduces `positions` of a row into fresh states.
  void aggregate(const GroupTable& table, const Tile& row, Interval positions) {
    const index_t data_offset = row.region(GroupJob::data_operand).offset;
    const index_t mask_offset = row.region(GroupJob::mask_operand).offset;
    const index_t data_step = job_.steps[GroupJob::data_operand];
    const index_t mask_step = job_.steps[GroupJob::mask_operand];
    adder_.start(table);
    for (index_t first = positions.begin; first < positions.end; first += span) {
      const index_t size = std::min(span, positions.end - first);
      const index_t* labels = job_.labels + first;
      const auto* flags =
          reinterpret_cast<const bool*>(mask_.read_line(mask_offset + first * mask_step, size, mask_step));
      if (job_.has_ungrouped || table.count < job_.groups) flags = flags_in_table(flags, labels, size, table);
      const Coverage covered = kernels::coverage(flags, size);
      if (covered == Coverage::none) continue;
      const std::byte* values = data_.read_line(data_offset + first * data_step, size, data_step);
      if (covered == Coverage::all) {
        adder_.add(table, values, labels, size);
        continue;
      }
      const index_t count = kernels::compress(values_.bytes(), values, flags, size, size_of(kernel_.input));
      kernels::compress(labels_.bytes(), reinterpret_cast<const std::byte*>(labels), flags, size, sizeof(index_t));
      adder_.add(table, values_.bytes(), reinterpret_cast<const index_t*>(labels_.bytes()), count);
    }
    adder_.close(table);
  }

  void finish(const std::byte* states, const Tile& row, Interval groups) {
    const index_t offset = row.region(GroupJob::out_operand).offset;
    const index_t step = job_.steps[GroupJob::out_operand];
    for (index_t first = groups.begin; first < groups.end; first += most_outputs) {
      writer_.finish(states + (first - groups.begin) * kernel_.state_bytes,
                     Region(offset + first * step).add_axis(std::min(most_outputs, groups.end - first), step));
    }
  }

 private:
  /// `flags`, but false where the label is not one of the table's groups.
  const bool* flags_in_table(const bool* flags, const index_t* labels, index_t size, GroupTable table) {
    for (index_t i = 0; i < size; ++i) {
      const bool is_wanted =
          static_cast<std::uint64_t>(labels[i] - table.first) < static_cast<std::uint64_t>(table.count);
      flags_[i] = (static_cast<unsigned>(flags[i]) & static_cast<unsigned>(is_wanted)) != 0;
    }
    return flags_;
  }

  const GroupJob& job_;
  const ReduceKernels& kernel_;
  const Adder& adder_;
  Reader data_;
  Reader mask_;
  GroupWriter writer_;
  TileBuffer values_;
  TileBuffer labels_;
  bool flags_[span];
};

/// `count` buffers of equal size in one allocation. Padding after each keeps threads from prefetching each other's
/// cache lines.
class Slots {
 public:
  Slots(const char* call, index_t count, index_t bytes)
      : step_((math::divide_up(bytes, widest_vector) + spare_lines) * widest_vector),
        memory_(allocate_bytes(call, detail::host_allocator(), count * step_)) {}

  std::byte* operator[](index_t slot) const { return memory_.pointer + slot * step_; }

 private:
  static constexpr index_t spare_lines = 16;

  index_t step_;
  detail::Memory memory_;
};

}  // namespace

void reduce_rows_by(const GroupJob& job, const ReduceKernels& kernel, Attempt& attempt) {
  const Adder adder = math::visit_grouped(job.reduction, job.data.dtype, [&]<class Reduction>(Reduction) {
    return attempt.care == Care::plain ? AdderOf<typename math::plain_t<Reduction>::Aggregator>::adder()
                                       : AdderOf<typename Reduction::Aggregator>::adder();
  });
  const Tiling rows(job.kept, 1);
  const index_t elements = rows.count() * std::max(job.length, job.groups);
  const index_t threads = std::clamp<index_t>(elements / smallest_task, 1, thread_limit());
  const index_t worthwhile = job.length / std::max(smallest_task, elements_for_state * job.groups);
  const index_t chunks = std::max<index_t>(std::min(wanted_tasks / rows.count(), worthwhile), 1);
  const index_t shares =
      chunks > 1 ? 1 : std::clamp<index_t>(threads / rows.count(), 1, std::min(most_shares, job.groups));
  const index_t cuts = chunks * shares;
  const index_t tasks = rows.count() * cuts;

  // Memory is allocated once, as workspaces of runs and states, each of which serves a fixed range of the tasks. There
  // is one for each thread or, where they are small, enough of them to balance the load when some cores are busy.
  const index_t workspaces = std::min(job.groups <= most_outputs ? std::max(threads, wanted_tasks) : threads, tasks);
  const index_t most_groups = math::divide_up(job.groups, shares);
  const Slots runs(job.call, workspaces, most_groups * adder.run_bytes);
  const Slots states(job.call, chunks > 1 ? tasks : workspaces, most_groups * kernel.state_bytes);
  attempt.parallel_for(workspaces, elements, [&](index_t begin, index_t end) {
    GroupRowWorker worker(job, kernel, adder);
    for (index_t workspace = begin; workspace < end; ++workspace) {
      const Interval own = part_of(tasks, workspaces, workspace);
      for (index_t task = own.begin; task < own.end; ++task) {
        const Tile row = rows[task % rows.count()];
        const index_t cut = task / rows.count();
        const Interval groups = part_of(job.groups, shares, cut / chunks);
        const GroupTable table{runs[workspace], states[chunks > 1 ? task : workspace], groups.begin, groups.size()};
        worker.aggregate(table, row, part_of(job.length, chunks, cut % chunks));
        if (chunks == 1) worker.finish(table.states, row, groups);
      }
    }
  });
  if (chunks == 1) return;

  const index_t tiles = math::divide_up(job.groups, most_outputs);
  attempt.parallel_for(rows.count() * tiles, tasks * job.groups, [&](index_t begin, index_t end) {
    GroupRowWorker worker(job, kernel, adder);
    for (index_t index = begin; index < end; ++index) {
      const index_t row = index / tiles;
      const Interval groups = part_of(job.groups, tiles, index % tiles);
      const index_t offset = groups.begin * kernel.state_bytes;
      for (index_t task = row + rows.count(); task < tasks; task += rows.count()) {
        kernel.merge(states[row] + offset, states[task] + offset, groups.size());
      }
      worker.finish(states[row] + offset, rows[row], groups);
    }
  });
}

}  // namespace mt::cpu
