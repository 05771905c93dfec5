// Grouped reductions with many outputs for each group, and the choice between this driver and that of `group_rows.cpp`.
//
// Each position along the grouped axis has a row of elements, one for each output. The positions are sorted by label,
// and the rows of each group go through the column kernels of the plain reductions. Rows that are evenly spaced in
// memory go as one block.
#include "cpu/reduce/groups.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "backend/reduce_jobs.hpp"
#include "core/dtype.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "math/aggregators.hpp"

namespace mt::cpu {
namespace {

using detail::GroupJob;
using Members = std::span<const index_t>;

/// Fewer columns than this do not pay for a call to the column kernels.
constexpr index_t fewest_columns = 16;

/// A dense axis that is shorter than this does not pay for starting and finishing a row.
constexpr index_t shortest_row = 64;

/// The positions of each group, in rising order, by a counting sort.
class Membership {
 public:
  explicit Membership(const GroupJob& job)
      : memory_(allocate_bytes(job.call, detail::host_allocator(), (job.groups + 3 + job.length) * sizeof(index_t))),
        starts_(reinterpret_cast<index_t*>(memory_.pointer)),
        positions_(starts_ + job.groups + 3) {
    // Group g is counted in entry g + 2, so that the prefix sum leaves its start in entry g + 1. Placing its positions
    // advances that entry to its end, which is the start of group g + 1.
    std::fill(starts_, positions_, 0);
    for (index_t i = 0; i < job.length; ++i) ++starts_[job.labels[i] + 2];
    std::partial_sum(starts_, positions_, starts_);
    for (index_t i = 0; i < job.length; ++i) positions_[starts_[job.labels[i] + 1]++] = i;
  }

  Members operator[](index_t group) const { return {positions_ + starts_[group], positions_ + starts_[group + 1]}; }

 private:
  detail::Memory memory_;
  index_t* starts_;
  index_t* positions_;
};

using StateBuffer = ScratchOf<most_outputs * largest_state>;

class GroupWorker {
 public:
  GroupWorker(const GroupJob& job, const ReduceKernels& kernel)
      : job_(job), kernel_(kernel), data_(job.data, kernel.input), mask_(job.mask, DType::boolean) {}

  /// Reduces the rows at `members` into a fresh state for each output of `kept`.
  void aggregate(std::byte* states, const Tile& kept, Members members) {
    kernel_.clear(states, kept.size);
    while (!members.empty()) {
      const Members run = members.first(std::min<index_t>(std::ssize(members), math::longest_run));
      kernel_.close_columns(states, runs_of(kept, run), kept.size, 1, 0);
      members = members.subspan(run.size());
    }
  }

  /// Adds the rows at `members`, which one run must be able to take, to a fresh run for each output.
  const std::byte* runs_of(const Tile& kept, Members members) {
    kernel_.start_columns(runs_.bytes(), kept.size);
    add(kept, members);
    return runs_.bytes();
  }

 private:
  void add(const Tile& kept, Members members) {
    const Region data_columns = kept.region(GroupJob::data_operand);
    const Region mask_columns = kept.region(GroupJob::mask_operand);
    const bool in_place = job_.data.pointer != nullptr && data_.is_stable(1) && data_columns.is_contiguous();
    const index_t buffered_bytes = in_place ? 1 : std::max(size_of(kernel_.input), size_of(job_.data.dtype));
    const index_t most_rows = tile_bytes / (buffered_bytes * kept.size);
    const index_t size = std::ssize(members);
    for (index_t first = 0, rows = 0; first < size; first += rows) {
      const index_t spacing = first + 1 < size ? members[first + 1] - members[first] : 1;
      const index_t limit = std::min(most_rows, size - first);
      rows = 1;
      while (rows < limit && members[first + rows] == members[first] + rows * spacing) ++rows;
      const auto read = [&](Reader& reader, int operand, const Region& columns) {
        const index_t step = job_.steps[operand];
        return reader.read_rows(Region(members[first] * step).add_axis(rows, spacing * step), columns);
      };
      const auto data = read(data_, GroupJob::data_operand, data_columns);
      const auto mask =
          job_.mask.pointer == nullptr ? Reader::Rows{} : read(mask_, GroupJob::mask_operand, mask_columns);
      kernel_.add_columns(runs_.bytes(), block_of(data, mask, rows, kept.size), first);
    }
  }

  const GroupJob& job_;
  const ReduceKernels& kernel_;
  Reader data_;
  Reader mask_;
  StateBuffer runs_;
};

void reduce_columns_by(const GroupJob& job, const ReduceKernels& kernel, Attempt& attempt) {
  const Membership membership(job);
  const Tiling kept(job.kept, kernel.most_outputs);
  const index_t parts = kept.count() * job.groups;
  const index_t elements = job.kept.size() * std::max(job.length, job.groups);
  const auto outputs_of = [&](const Tile& tile, index_t group) {
    Region region = tile.region(GroupJob::out_operand);
    region.offset += group * job.steps[GroupJob::out_operand];
    return region;
  };

  const index_t chunks = std::min(wanted_tasks / parts, possible_chunks(job.length / job.groups, kept.full_size()));
  if (chunks <= 1) {
    return attempt.parallel_for(parts, elements, [&](index_t begin, index_t end) {
      GroupWorker worker(job, kernel);
      GroupWriter writer(job, kernel);
      StateBuffer states;
      for (index_t part = begin; part < end; ++part) {
        const Tile tile = kept[part / job.groups];
        const Members members = membership[part % job.groups];
        const Region outputs = outputs_of(tile, part % job.groups);
        if (kernel.finish_columns != nullptr && std::ssize(members) <= math::longest_run) {
          writer.finish_columns(worker.runs_of(tile, members), outputs);
        } else {
          worker.aggregate(states.bytes(), tile, members);
          writer.finish(states.bytes(), outputs);
        }
      }
    });
  }

  const index_t task_bytes = kept.full_size() * kernel.state_bytes;
  const detail::Memory partial = allocate_bytes(job.call, detail::host_allocator(), parts * chunks * task_bytes);
  const auto states_of = [&](index_t task) { return partial.pointer + task * task_bytes; };
  attempt.parallel_for(parts * chunks, elements, [&](index_t begin, index_t end) {
    GroupWorker worker(job, kernel);
    for (index_t task = begin; task < end; ++task) {
      const index_t part = task / chunks;
      const Members members = membership[part % job.groups];
      const auto cut = [&](index_t chunk) { return members.begin() + std::ssize(members) * chunk / chunks; };
      worker.aggregate(states_of(task), kept[part / job.groups], {cut(task % chunks), cut(task % chunks + 1)});
    }
  });
  attempt.parallel_for(parts, parts * chunks * kept.full_size(), [&](index_t begin, index_t end) {
    GroupWriter writer(job, kernel);
    for (index_t part = begin; part < end; ++part) {
      const Tile tile = kept[part / job.groups];
      std::byte* states = states_of(part * chunks);
      for (index_t chunk = 1; chunk < chunks; ++chunk) kernel.merge(states, states + chunk * task_bytes, tile.size);
      writer.finish(states, outputs_of(tile, part % job.groups));
    }
  });
}

}  // namespace

void CpuBackend::reduce_by(const GroupJob& job) {
  const bool is_axis_denser = detail::spacing(job.steps[GroupJob::data_operand]) <
                              detail::spacing(job.kept.inner_stride(GroupJob::data_operand));
  const bool by_rows = job.kept.size() < fewest_columns || (is_axis_denser && job.length >= shortest_row);
  run_in_range(risks_of(job.reduction, job.data.dtype), [&](Attempt& attempt) {
    const ReduceKernels kernel = kernels::find_reduce(job.reduction, job.data.dtype, attempt.care);
    by_rows ? reduce_rows_by(job, kernel, attempt) : reduce_columns_by(job, kernel, attempt);
  });
}

}  // namespace mt::cpu
