// Scattering whole rows in the modes that combine values. The source rows of each target row are listed first, in their
// own order. A task then takes one piece of one target row, so it needs states for that piece alone.
#include "cpu/index/scatter_rows.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#include "backend/scatter_states.hpp"
#include "cpu/index/numbering.hpp"
#include "cpu/index/places.hpp"
#include "cpu/runtime/parallel.hpp"

namespace mt::cpu {
namespace {

using detail::ScatterJob;

/// The states of a piece, its sources and its results share the first-level cache.
constexpr index_t longest_piece = 512;

/// The target rows that get a source, and a linked list of the source rows of each. Rows are counted over the outer and
/// the middle axis together.
class RowLists {
 public:
  static constexpr index_t end = -1;

  RowLists(const ScatterJob& job, std::atomic<bool>& in_range)
      : sources_(job.lookup.shape.outer * job.lookup.shape.along),
        targets_(job.call, job.lookup.shape.outer * std::min(job.lookup.shape.along, job.lookup.extent)),
        links_(detail::allocate_bytes(job.call, detail::host_allocator(), 2 * sources_ * sizeof(index_t))) {
    const Lookup& lookup = job.lookup;
    index_t source = sources_;
    for (index_t outer = lookup.shape.outer; outer-- > 0;) {
      for (index_t along = lookup.shape.along; along-- > 0;) {
        --source;
        const index_t place = lookup.place({outer, along, 0});
        if (place == Lookup::out_of_range) in_range = false;
        if (place < 0) continue;
        const index_t known = targets_.size();
        const index_t list = targets_.number(outer * lookup.extent + place);
        links()[source] = list < known ? first(list) : end;
        links()[sources_ + list] = source;
      }
    }
  }

  [[nodiscard]] index_t count() const { return targets_.size(); }
  [[nodiscard]] index_t target(index_t list) const { return targets_.key(list); }
  [[nodiscard]] index_t first(index_t list) const { return links()[sources_ + list]; }
  [[nodiscard]] index_t next(index_t source) const { return links()[source]; }

 private:
  [[nodiscard]] index_t* links() const { return reinterpret_cast<index_t*>(links_.pointer); }

  index_t sources_;
  Numbering targets_;
  detail::Memory links_;
};

/// One piece of one target row, and the same piece of each of its sources.
class Piece {
 public:
  Piece(const ScatterJob& job, const RowLists& lists, index_t list, index_t column)
      : job_(job),
        lists_(lists),
        line_{lists.target(list) / job.lookup.extent, 0, column},
        size_(std::min(longest_piece, job.lookup.shape.inner - column)),
        offset_(job.out_offset(line_, lists.target(list) % job.lookup.extent)),
        source_(lists.first(list)) {}

  [[nodiscard]] index_t size() const { return size_; }
  [[nodiscard]] index_t offset() const { return offset_; }
  [[nodiscard]] Region region() const { return Region(offset_).add_axis(size_, 1); }

  /// How many of the old elements take part.
  [[nodiscard]] Coverage olds() const {
    if (!job_.options.include_self) return Coverage::none;
    return job_.out_mask == nullptr ? Coverage::all : kernels::coverage(job_.out_mask + offset_, size_);
  }

  void specify() const {
    if (job_.out_mask != nullptr) std::memset(job_.out_mask + offset_, 1, size_);
  }

  // The sources, one after another.
  [[nodiscard]] bool has_source() const { return source_ != RowLists::end; }
  [[nodiscard]] bool is_last_source() const { return lists_.next(source_) == RowLists::end; }
  void next_source() { source_ = lists_.next(source_); }

  template <class T>
  const T* read(Reader& reader, const Volume& volume) const {
    const index_t offset = volume.offset({line_.outer, source_ - line_.outer * job_.lookup.shape.along, line_.inner});
    return reinterpret_cast<const T*>(reader.read_line(offset, size_, volume.strides.inner));
  }

  Coverage coverage(Reader& mask) const {
    if (job_.mask.source.pointer == nullptr) return job_.mask.source.constant != 0 ? Coverage::all : Coverage::none;
    return kernels::coverage(read<bool>(mask, job_.mask), size_);
  }

 private:
  const ScatterJob& job_;
  const RowLists& lists_;
  Triple line_;
  index_t size_;
  index_t offset_;  ///< in the target
  index_t source_;
};

/// The commonest case, floating sums of whole pieces, in loops that vectorise. Elements are read as `T`. The results
/// are those of `math::ScatterSum`: the sum of two `float`s is the same whether or not it is rounded to `double` first.
template <class T>
class RowSummer {
 public:
  explicit RowSummer(const ScatterJob& job)
      : job_(job),
        data_(job.data.source, detail::dtype_of<T>),
        mask_(job.mask.source, DType::boolean),
        old_({job.out.pointer, job.out.dtype, 0}, detail::dtype_of<T>),
        writer_(job.out, detail::dtype_of<T>, false) {}

  /// False, with nothing written, if a part of a piece is gaps or a sum has overflowed.
  bool operator()(Piece piece) {
    const Coverage olds = piece.olds();
    if (olds == Coverage::mixed) return false;
    const index_t size = piece.size();
    const auto* old =
        reinterpret_cast<const T*>(olds == Coverage::all ? old_.read_line(piece.offset(), size, 1) : zero_tile);
    const T sign = job_.mode == ScatterMode::sub ? -1 : 1;
    auto* const totals = reinterpret_cast<double*>(totals_.bytes());
    index_t count = 0;
    for (; piece.has_source(); piece.next_source()) {
      const Coverage covered = piece.coverage(mask_);
      if (covered == Coverage::none) continue;
      if (covered == Coverage::mixed) return false;
      const T* values = piece.read<T>(data_, job_.data);
      if (count == 0 && piece.is_last_source() && olds == Coverage::all && job_.mode != ScatterMode::mean) {
        return write(piece, [=](index_t i) { return old[i] + sign * values[i]; });
      }
      if (count++ == 0) std::fill_n(totals, size, -0.0);
      for (index_t i = 0; i < size; ++i) totals[i] += values[i];
    }
    if (count == 0) return true;
    if (olds == Coverage::all || job_.mode == ScatterMode::sub) {
      for (index_t i = 0; i < size; ++i) totals[i] = old[i] + sign * totals[i];
    }
    if (job_.out.dtype == DType::float64 &&
        !std::all_of(totals, totals + size, [](double x) { return std::isfinite(x); })) {
      return false;
    }
    if (job_.mode != ScatterMode::mean) return write(piece, [=](index_t i) { return static_cast<T>(totals[i]); });
    const auto terms = static_cast<double>(count + (olds == Coverage::all ? 1 : 0));
    return write(piece, [=](index_t i) { return static_cast<T>(totals[i] / terms); });
  }

 private:
  template <class Result>
  bool write(const Piece& piece, const Result& result) {
    const Region region = piece.region();
    T* const out = reinterpret_cast<T*>(writer_.open(region));
    const index_t size = piece.size();
#pragma omp simd
    for (index_t i = 0; i < size; ++i) out[i] = result(i);
    writer_.close(region);
    piece.specify();
    return true;
  }

  const ScatterJob& job_;
  Reader data_;
  Reader mask_;
  Reader old_;
  Writer writer_;
  TileBuffer totals_;
};

/// Any mode and any gaps, with a state for each element of the piece.
template <class State>
class RowReducer {
 public:
  explicit RowReducer(const ScatterJob& job)
      : job_(job), data_(job.data.source, value_type), mask_(job.mask.source, DType::boolean) {}

  void operator()(Piece piece) {
    // Local copies, which the compiler knows that no store can alias.
    const ScatterJob job = job_;
    const math::ScatterRule rule(job);
    const index_t size = piece.size();
    auto* const states = reinterpret_cast<State*>(states_.bytes());
    std::uninitialized_value_construct_n(states, size);
    for (; piece.has_source(); piece.next_source()) {
      if (piece.coverage(mask_) == Coverage::none) continue;
      const bool* flags = piece.read<bool>(mask_, job.mask);
      const Value* values = piece.read<Value>(data_, job.data);
      for (index_t i = 0; i < size; ++i) {
        if (flags[i]) states[i].merge(State::of(values[i], rule));
      }
    }
    for (index_t i = 0; i < size; ++i) math::settle(job, rule, piece.offset() + i, states[i]);
  }

 private:
  using Value = typename State::Value;
  static constexpr DType value_type = std::is_floating_point_v<Value> ? DType::float64 : DType::int64;

  const ScatterJob& job_;
  Reader data_;
  Reader mask_;
  ScratchOf<longest_piece * sizeof(State)> states_;
};

}  // namespace

bool reduce_rows(const ScatterJob& job) {
  std::atomic<bool> in_range = true;
  const RowLists lists(job, in_range);
  if (lists.count() == 0) return in_range;
  const index_t pieces = math::divide_up(job.lookup.shape.inner, longest_piece);
  const bool sums_floats = math::is_sum(job.mode) && is_floating(job.out.dtype);
  math::visit_scatter_state(job, [&]<class State>(std::type_identity<State>) {
    parallel_for(lists.count() * pieces, job.lookup.shape.size(), [&](index_t begin, index_t end) {
      RowSummer<float> floats(job);
      RowSummer<double> others(job);
      RowReducer<State> reducer(job);
      for (index_t task = begin; task < end; ++task) {
        const Piece piece(job, lists, task / pieces, task % pieces * longest_piece);
        const bool is_done = sums_floats && (job.out.dtype == DType::float32 ? floats(piece) : others(piece));
        if (!is_done) reducer(piece);
      }
    });
  });
  return in_range;
}

}  // namespace mt::cpu
