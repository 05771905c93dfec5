// Scattering in the modes that combine the sources of a place (see `backend/scatter_states.hpp`).
//
// 1. A stable sort by place brings the sources of each place together, in their own order.
// 2. Each thread merges the states in a chunk of the sorted list, and writes the result of every place that lies
//    strictly inside it. Its first and last places may go on in a neighbour's chunk, so it hands their states on.
// 3. The states that were handed on form a shorter list, the next *level*, which is treated as in step 2.
//
// So a place with many sources is reduced by a tree whose shape depends on the indices alone. Sums that need not be
// reproducible use atomics instead.
#include <algorithm>

#include "backend/scatter_states.hpp"
#include "backend/sort_jobs.hpp"
#include "cuda/index/places.cuh"

namespace mt::cuda {
namespace {

using detail::Memory;
using detail::ScatterJob;
using math::ScatterRule;

/// Entries that one thread walks. Each level is an eighth of the one before.
constexpr index_t chunk_length = 16;

/// Atomics on one address take turns, so a small target has copies of its sums, up to this many sums in all...
constexpr index_t most_copied_sums = 32768;

/// ...and up to this many copies, which one thread adds up for each place.
constexpr index_t most_copies = 128;

/// With more places than this for each index, the sort is cheaper than a sum for each place.
constexpr index_t places_per_index = 16;

/// The state of the source at a position.
template <class State>
MT_DEVICE State state_at(const ScatterJob& job, const ScatterRule& rule, const Triple& at) {
  const bool specified = detail::element_at<bool>(job.mask.source, job.mask.offset(at));
  const auto value = math::value_at<typename State::Value>(job.data.source, job.data.offset(at));
  return specified ? State::of(value, rule) : State{};
}

/// Where the entries of each distinct line start, when they lie line after line.
struct LineStarts {
  DistinctLines lines;
  index_t length;

  MT_DEVICE index_t operator()(const Triple& at) const {
    const Triple line = lines.shared(at);
    return (line.outer * lines.inner + line.inner) * length;
  }
};

struct KeysTask {
  Lookup lookup;
  Positions positions;
  LineStarts starts;
  Target keys;
  Counter* faults;
};

/// An index's sort key is its place. One that has no place gets the extent, and so sorts last.
MT_KERNEL write_keys(MT_PARAMETER(KeysTask) task) {
  for (index_t i = thread_index(); i < task.positions.size(); i += thread_count()) {
    const Triple at = task.positions[i];
    const index_t place = checked(task.lookup.place(at), task.faults);
    set_integer(task.keys, task.starts(at) + at.along, place < 0 ? task.lookup.extent : place);
  }
}

/// The keys of each distinct line in order, and the positions along the axis that they come from.
struct Sorted {
  LineStarts starts;
  DType key_type;
  Memory keys;
  Memory origins;
};

Sorted sort_places(CudaBackend& device, const ScatterJob& job, Counter* faults) {
  const index_t extent = job.lookup.extent;
  const index_t length = job.lookup.shape.along;
  const DistinctLines lines(job.lookup);
  const Positions positions({lines.outer, length, lines.inner});
  // The narrower the keys, the fewer the sort's passes.
  DType key_type = DType::uint64;
  for (const DType narrower : {DType::uint32, DType::uint16, DType::uint8}) {
    if (extent < index_t{1} << (8 * size_of(narrower))) key_type = narrower;
  }
  const index_t key_bytes = positions.size() * size_of(key_type);
  const Memory keys = device.scratch<std::byte>(key_bytes);
  Sorted sorted{
      {lines, length}, key_type, device.scratch<std::byte>(key_bytes), device.scratch<index_t>(positions.size())};
  launch(device, write_keys, positions.size(),
         {job.lookup, positions, sorted.starts, {keys.pointer, key_type}, faults});

  const Shape line_step{length};
  const Shape unit_step{1};
  const auto logical = detail::Traversal::logical;
  device.sort({.lines = {.call = job.call,
                         .kept = plan_loop({lines.outer * lines.inner}, {&line_step, nullptr, &unit_step}, logical),
                         .along = plan_loop({length}, {&unit_step, nullptr}, logical),
                         .data = {keys.pointer, key_type, 0},
                         .mask = {nullptr, DType::boolean, 1}},
               .descending = false,
               .k = length,
               .values = sorted.keys.pointer,
               .positions = reinterpret_cast<index_t*>(sorted.origins.pointer),
               .out_mask = nullptr});
  return sorted;
}

template <class State>
struct Entry {
  index_t key;
  State state;
};

template <class State>
struct LevelTask {
  ScatterJob job;
  ScatterRule rule;
  LineStarts starts;
  Source keys;
  const index_t* origins;
  Positions chunks;
  index_t length;               ///< of each line in this level
  const Entry<State>* entries;  ///< row-major; null in the first level, which reads the sources
  Entry<State>* handed_on;      ///< two for each chunk; null in the last level

  [[nodiscard]] MT_DEVICE Entry<State> entry(const Triple& chunk, index_t i) const {
    if (entries != nullptr) return entries[(chunk.outer * length + i) * job.lookup.shape.inner + chunk.inner];
    const index_t offset = starts(chunk) + i;
    return {integer_at(keys, offset), state_at<State>(job, rule, {chunk.outer, origins[offset], chunk.inner})};
  }

  MT_DEVICE void write_result(const Triple& chunk, const Entry<State>& whole) const {
    if (whole.key < job.lookup.extent) math::settle(job, rule, job.out_offset(chunk, whole.key), whole.state);
  }

  MT_DEVICE void hand_on(const Triple& chunk, int side, const Entry<State>& part) const {
    const index_t row = (chunk.outer * divide_up(length, chunk_length) + chunk.along) * 2 + side;
    handed_on[row * job.lookup.shape.inner + chunk.inner] = part;
  }
};

template <class State>
MT_KERNEL reduce_chunks(MT_PARAMETER(LevelTask<State>) task) {
  for (index_t index = thread_index(); index < task.chunks.size(); index += thread_count()) {
    const Triple chunk = task.chunks[index];
    const index_t first = chunk.along * chunk_length;
    const index_t end = first + chunk_length < task.length ? first + chunk_length : task.length;
    bool must_hand_on_first = task.handed_on != nullptr;
    Entry<State> open = task.entry(chunk, first);
    for (index_t i = first + 1; i < end; ++i) {
      const Entry<State> next = task.entry(chunk, i);
      if (next.key == open.key) {
        open.state.merge(next.state);
        continue;
      }
      if (must_hand_on_first) {
        task.hand_on(chunk, 0, open);
      } else {
        task.write_result(chunk, open);
      }
      must_hand_on_first = false;
      open = next;
    }
    if (must_hand_on_first) task.hand_on(chunk, 0, {open.key, State{}});
    if (task.handed_on != nullptr) {
      task.hand_on(chunk, 1, open);
    } else {
      task.write_result(chunk, open);
    }
  }
}

template <class State>
void reduce_sorted(CudaBackend& device, const ScatterJob& job, const Sorted& sorted) {
  const Triple& shape = job.lookup.shape;
  Memory entries;
  for (index_t length = shape.along; length > 0;) {
    const Positions chunks({shape.outer, divide_up(length, chunk_length), shape.inner});
    const bool is_last = length <= chunk_length;
    const Memory handed_on = is_last ? Memory{} : device.scratch<Entry<State>>(2 * chunks.size());
    launch(
        device, reduce_chunks<State>, chunks.size(),
        {job, ScatterRule(job), sorted.starts, Source{sorted.keys.pointer, sorted.key_type, 0},
         reinterpret_cast<const index_t*>(sorted.origins.pointer), chunks, length,
         reinterpret_cast<const Entry<State>*>(entries.pointer), reinterpret_cast<Entry<State>*>(handed_on.pointer)});
    entries = handed_on;
    length = is_last ? 0 : 2 * divide_up(length, chunk_length);
  }
}

template <class State>
struct SumsTask {
  ScatterJob job;
  ScatterRule rule;
  Positions positions;
  Positions places;
  Divisor copies;
  State* sums;  ///< copy after copy, each row-major
  Counter* faults;

  /// Atomics cannot scale a sum, so scaled terms have one more copy to themselves.
  static constexpr bool has_scaled_copy = std::is_same_v<State, math::ScatterScaledSum>;

  [[nodiscard]] MT_SHARED_CODE index_t all_copies() const { return copies.value() + (has_scaled_copy ? 1 : 0); }
};

template <class State>
MT_KERNEL clear_sums(MT_PARAMETER(SumsTask<State>) task) {
  for (index_t i = thread_index(); i < task.places.size() * task.all_copies(); i += thread_count()) task.sums[i] = {};
}

/// `sum.merge(source)`, by atomics.
template <class State>
MT_DEVICE void merge_atomically(State& sum, const State& source) {
  using Total = std::conditional_t<std::is_floating_point_v<typename State::Value>, double, Counter>;
  [[maybe_unused]] const Total before = atomicAdd(reinterpret_cast<Total*>(&sum.total), Total{source.total});
  atomicAdd(reinterpret_cast<Counter*>(&sum.count), static_cast<Counter>(source.count));
  if constexpr (std::is_same_v<State, math::ScatterWideMean>) {
    const Counter high = source.high + (before + source.total < before ? 1 : 0);
    if (high != 0) atomicAdd(reinterpret_cast<Counter*>(&sum.high), high);
  }
}

template <class State>
MT_KERNEL add_atomically(MT_PARAMETER(SumsTask<State>) task) {
  const Lookup& lookup = task.job.lookup;
  index_t thread = thread_index();
  const index_t own_copy = task.copies.take(thread);
  for (index_t i = thread_index(); i < task.positions.size(); i += thread_count()) {
    const Triple at = task.positions[i];
    const auto source = state_at<State>(task.job, task.rule, at);
    const index_t place = checked(lookup.place(at), task.faults);
    if (place < 0 || source.count == 0) continue;
    State* sums = task.sums + (source.count < 0 ? task.copies.value() : own_copy) * task.places.size();
    merge_atomically(sums[(at.outer * lookup.extent + place) * lookup.shape.inner + at.inner], source);
  }
}

template <class State>
MT_KERNEL write_sums(MT_PARAMETER(SumsTask<State>) task) {
  for (index_t i = thread_index(); i < task.places.size(); i += thread_count()) {
    State sum;
    for (index_t copy = 0; copy < task.all_copies(); ++copy) sum.merge(task.sums[copy * task.places.size() + i]);
    const Triple at = task.places[i];
    math::settle(task.job, task.rule, task.job.out_offset(at, at.along), sum);
  }
}

template <class State>
void sum_atomically(CudaBackend& device, const ScatterJob& job, Counter* faults) {
  const Triple& shape = job.lookup.shape;
  const Positions places({shape.outer, job.lookup.extent, shape.inner});
  const index_t copies = std::clamp<index_t>(std::min(most_copied_sums, shape.size()) / places.size(), 1, most_copies);
  SumsTask<State> task{.job = job,
                       .rule = ScatterRule(job),
                       .positions = Positions(shape),
                       .places = places,
                       .copies = Divisor(copies),
                       .sums = nullptr,
                       .faults = faults};
  const Memory sums = device.scratch<State>(places.size() * task.all_copies());
  task.sums = reinterpret_cast<State*>(sums.pointer);
  launch(device, clear_sums<State>, places.size() * task.all_copies(), task);
  launch(device, add_atomically<State>, shape.size(), task);
  launch(device, write_sums<State>, places.size(), task);
}

}  // namespace

bool CudaBackend::scatter_reduce(const ScatterJob& job) {
  const Faults faults(*this);
  if (job.options.deterministic || !math::is_sum(job.mode) ||
      job.lookup.extent / places_per_index > job.lookup.shape.along) {
    const Sorted sorted = sort_places(*this, job, faults.counter());
    math::visit_scatter_state(
        job, [&]<class State>(std::type_identity<State>) { reduce_sorted<State>(*this, job, sorted); });
  } else {
    math::visit_scatter_sum(
        job, [&]<class State>(std::type_identity<State>) { sum_atomically<State>(*this, job, faults.counter()); });
  }
  return job.is_checked || faults.are_none();
}

}  // namespace mt::cuda
