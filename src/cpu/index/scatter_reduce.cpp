// Scattering in the modes that combine values, such as `add` and `max`. A *source* is an element to be scattered.
//
// 1. The lines along the indexed axis are cut into *bands*: boxes of whole lines, which share no element of the target.
// 2. A thread keeps a state for each target element of its band, and merges each source into the state of its place.
// 3. `math::settle` combines each state with the target's old element, and writes the result.
//
// A few long bands are cut again, into chunks that depend on the shape alone and whose states are merged in order.
// Where the indices are few beside the places, only the places that they name get a state. Indices that name whole rows
// go to `scatter_rows.cpp`, unless there are chunks.
#include <algorithm>
#include <memory>

#include "backend/scatter_states.hpp"
#include "cpu/index/numbering.hpp"
#include "cpu/index/places.hpp"
#include "cpu/index/scatter_rows.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"

namespace mt::cpu {
namespace {

using detail::ScatterJob;

/// A band is narrowed until it has about this many places, whose states then fit the second-level cache...
constexpr index_t band_places = 16384;

/// ...but not below a cache line of floats.
constexpr index_t narrowest_band = 16;

/// With fewer bands than this, some threads of a large machine would be idle.
constexpr index_t wanted_bands = 32;

/// A chunk has at least `smallest_chunk` elements, and `sources_per_state` for each state that it must clear and merge.
constexpr index_t smallest_chunk = 32768;
constexpr index_t sources_per_state = 16;

/// Shorter rows are quicker to read in their own order than in that of their places, unless they are few.
constexpr index_t shortest_listed_row = 64;

/// Reads the sources that take part: those that are specified and have a place. They are listed first, box by box, so
/// that gaps cost no branch.
class SourceReader {
 public:
  SourceReader(const ScatterJob& job, std::atomic<bool>& in_range)
      : job_(job),
        places_(job.lookup, in_range),
        data_(job.data.source, is_floating(job.out.dtype) ? DType::float64 : DType::int64),
        mask_(job.mask.source, DType::boolean) {}

  /// Calls `function(slot, value)` for each such source in `part`, in order. A *slot* is the row-major number of a
  /// target element within `band`.
  template <class Value, class Function>
  void for_each(const Box& band, const Box& part, Function function) {
    const Boxes boxes = Boxes::of_size(part, box_capacity);
    for (index_t index = 0; index < boxes.count(); ++index) {
      const Box box = boxes[index];
      const index_t count = list(band, box);
      if (count == 0) continue;
      const auto* values = reinterpret_cast<const Value*>(data_.read(box.region(job_.data)));
      for (index_t i = 0; i < count; ++i) function(entries_[i] / box_capacity, values[entries_[i] % box_capacity]);
    }
  }

 private:
  [[gnu::noinline]] index_t list(const Box& band, const Box& box) {
    const Places found = places_.read(box);
    const index_t* places = found.values;
    const auto* specified = reinterpret_cast<const std::uint8_t*>(mask_.read(box.region(job_.mask)));
    const index_t step = band.extents.inner;
    const index_t slab = job_.lookup.extent * step;
    const index_t first = (box.corner.outer - band.corner.outer) * slab + box.corner.inner - band.corner.inner;
    std::uint64_t* next = entries_;
    const auto note = [&next](index_t slot, index_t k, unsigned counts) {
      *next = static_cast<std::uint64_t>(slot) * box_capacity + k;
      next += counts;
    };
    if (found.is_complete && step == 1) {
      found.for_each(slab, 1, [=](index_t k, index_t line) { note(first + line + places[k], k, specified[k]); });
    } else {
      found.for_each(slab, 1, [=](index_t k, index_t line) {
        note(first + line + places[k] * step, k, specified[k] & static_cast<unsigned>(places[k] >= 0));
      });
    }
    return next - entries_;
  }

  const ScatterJob& job_;
  PlaceReader places_;
  Reader data_;
  Reader mask_;
  std::uint64_t entries_[box_capacity];  ///< each is `slot * box_capacity + position in the box`
};

bool is_sparse(const Lookup& lookup) { return lookup.shape.along < lookup.extent / 4; }

Boxes bands_of(const Lookup& lookup) {
  const Triple& shape = lookup.shape;
  const index_t columns = std::min(
      {shape.inner, box_capacity, std::max(band_places / lookup.extent / narrowest_band, index_t{1}) * narrowest_band});
  const index_t lines = box_capacity / columns / std::max(shape.along, is_sparse(lookup) ? 1 : lookup.extent);
  return {{{}, shape}, {std::clamp<index_t>(lines, 1, shape.outer), shape.along, columns}};
}

template <class State>
class ScatterReducer {
 public:
  explicit ScatterReducer(const ScatterJob& job)
      : job_(job),
        rule_(job),
        bands_(bands_of(job.lookup)),
        slots_(bands_.sides().outer * job.lookup.extent * bands_.sides().inner) {}

  bool run() {
    const index_t shortest = std::max(smallest_chunk, slots_ * sources_per_state);
    const index_t chunks = std::min(wanted_bands / bands_.count(), bands_.sides().size() / shortest);
    if (chunks > 1) {
      run_in_chunks(math::divide_up(job_.lookup.shape.along, chunks));
    } else if (moves_dense_rows(job_) && (job_.lookup.shape.inner >= shortest_listed_row || is_sparse(job_.lookup))) {
      return reduce_rows(job_);
    } else if (is_sparse(job_.lookup)) {
      run_sparsely();
    } else {
      run_in_bands();
    }
    return in_range_;
  }

 private:
  using Value = typename State::Value;

  /// Room for `sets` bands' states, not initialised.
  State* allocate(index_t sets) {
    memory_ = allocate_bytes(job_.call, detail::host_allocator(), sets * slots_ * sizeof(State));
    return reinterpret_cast<State*>(memory_.pointer);
  }

  /// Sets `states` to those of the sources in `part`.
  void find_states(State* states, SourceReader& sources, const Box& band, const Box& part) const {
    std::uninitialized_value_construct_n(states, slots_);
    if constexpr (std::is_same_v<State, math::ScatterScaledSum>) {
      // Testing each term would take a third longer. So they are added as they are, and again only if a sum is huge.
      sources.for_each<double>(band, part, [states](index_t slot, double x) {
        states[slot].total += x;
        ++states[slot].count;
      });
      if (std::none_of(states, states + slots_, [](const State& state) { return State::is_huge(state.total); })) return;
      std::fill_n(states, slots_, State{});
    }
    sources.for_each<Value>(band, part,
                            [states, rule = rule_](index_t slot, Value x) { states[slot].merge(State::of(x, rule)); });
  }

  void write_all(const State* states, const Box& band) const {
    // Local copies, which the compiler knows that no store to the target can alias.
    const ScatterJob job = job_;
    const math::ScatterRule rule = rule_;
    const index_t columns = band.extents.inner;
    for (index_t outer = 0; outer < band.extents.outer; ++outer) {
      index_t start = job.out_offset(band.corner, 0) + outer * job.out_strides.outer;
      for (index_t place = 0; place < job.lookup.extent; ++place, start += job.out_strides.along) {
        for (index_t i = 0; i < columns; ++i) math::settle(job, rule, start + i * job.out_strides.inner, *states++);
      }
    }
  }

  void run_sparsely() {
    parallel_for(bands_.count(), job_.lookup.shape.size(), [&](index_t begin, index_t end) {
      const index_t most = bands_.sides().size();
      Numbering slots(job_.call, most);
      const detail::Memory memory = allocate_bytes(job_.call, detail::host_allocator(), most * sizeof(State));
      auto* const states = reinterpret_cast<State*>(memory.pointer);
      SourceReader sources(job_, in_range_);
      for (index_t index = begin; index < end; ++index) {
        const Box band = bands_[index];
        if (index > begin) slots.clear();
        sources.for_each<Value>(band, band, [&](index_t slot, Value x) {
          const index_t known = slots.size();
          const index_t number = slots.number(slot);
          if (number == known) std::construct_at(states + number);
          states[number].merge(State::of(x, rule_));
        });
        for (index_t i = 0; i < slots.size(); ++i) {
          const index_t row = slots.key(i) / band.extents.inner;
          const Triple line{band.corner.outer + row / job_.lookup.extent, 0,
                            band.corner.inner + slots.key(i) % band.extents.inner};
          math::settle(job_, rule_, job_.out_offset(line, row % job_.lookup.extent), states[i]);
        }
      }
    });
  }

  void run_in_bands() {
    const Lookup& lookup = job_.lookup;
    const index_t workers = std::min<index_t>(bands_.count(), thread_limit());
    State* const all_states = allocate(workers);
    std::atomic<index_t> next_band = 0;
    parallel_for(workers, lookup.shape.size(), [&](index_t worker, index_t /*end*/) {
      State* states = all_states + worker * slots_;
      SourceReader sources(job_, in_range_);
      for (index_t index = next_band++; index < bands_.count(); index = next_band++) {
        const Box band = bands_[index];
        find_states(states, sources, band, band);
        write_all(states, band);
      }
    });
  }

  void run_in_chunks(index_t length) {
    const index_t chunks = math::divide_up(job_.lookup.shape.along, length);
    State* const all_states = allocate(bands_.count() * chunks);
    parallel_for(bands_.count() * chunks, job_.lookup.shape.size(), [&](index_t begin, index_t end) {
      SourceReader sources(job_, in_range_);
      for (index_t task = begin; task < end; ++task) {
        const Box band = bands_[task / chunks];
        State* states = all_states + task * slots_;
        find_states(states, sources, band,
                    Boxes(band, {band.extents.outer, length, band.extents.inner})[task % chunks]);
      }
    });
    parallel_for(bands_.count(), bands_.count() * chunks * slots_, [&](index_t begin, index_t end) {
      for (index_t index = begin; index < end; ++index) {
        State* states = all_states + index * chunks * slots_;
        for (index_t chunk = 1; chunk < chunks; ++chunk) {
          for (index_t slot = 0; slot < slots_; ++slot) states[slot].merge(states[chunk * slots_ + slot]);
        }
        write_all(states, bands_[index]);
      }
    });
  }

  const ScatterJob& job_;
  math::ScatterRule rule_;
  Boxes bands_;
  index_t slots_;  ///< in the widest band
  detail::Memory memory_;
  std::atomic<bool> in_range_ = true;
};

}  // namespace

bool CpuBackend::scatter_reduce(const ScatterJob& job) {
  bool in_range = true;
  math::visit_scatter_state(
      job, [&]<class State>(std::type_identity<State>) { in_range = ScatterReducer<State>(job).run(); });
  return in_range;
}

}  // namespace mt::cpu
