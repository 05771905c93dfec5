// convolve and gaussian_filter, a box at a time. `filter_plan.hpp` says what boxes, halos and stages are.
#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>
#include <vector>

#include "core/layout.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/range_watch.hpp"
#include "cpu/runtime/staging.hpp"
#include "cpu/window/filter_kernels.hpp"
#include "cpu/window/filter_plan.hpp"
#include "cpu/window/filter_sweeps.hpp"

namespace mt::cpu {
namespace {

using detail::FilterJob;
using detail::Loop;
using detail::product;

constexpr double* FilterPlanes::* const each_plane[] = {&FilterPlanes::weight, &FilterPlanes::low, &FilterPlanes::high};

/// What the tasks of one stage share. The first stage has no `input`, and the last no `output`.
struct StageTask {
  const FilterJob& job;
  const FilterStage& stage;
  bool is_split;
  FilterPlanes input;
  FilterPlanes output;
};

/// Some cells of a box that lie evenly spaced in the input: their extents, and where they are in each operand.
struct Part {
  Shape extents;
  Shape data_strides;
  Shape mask_strides;
  index_t in_box = 0;
  index_t in_data = 0;
  index_t in_mask = 0;
};

Region moved(Region region, index_t distance) {
  region.offset += distance;
  return region;
}

template <class Function>
void for_each_tile(const Loop& loop, const Function& function) {
  const Tiling tiles(loop, tile_bytes / sizeof(double), detail::transposed_axis(loop));
  for (index_t i = 0; i < tiles.count(); ++i) function(tiles[i]);
}

Reader reader_of(const double* plane) {
  return {{reinterpret_cast<const std::byte*>(plane), DType::float64, 0}, DType::float64};
}

Writer writer_of(double* plane, bool stream = false) {
  return {{reinterpret_cast<std::byte*>(plane), DType::float64}, DType::float64, stream};
}

/// The type in which `make_terms` takes elements of `dtype`.
DType term_type(DType dtype) {
  if (math::is_long_integer(dtype)) return dtype;
  return detail::compute_type(dtype) == DType::float32 ? DType::float32 : DType::float64;
}

class BoxWorker {
 public:
  explicit BoxWorker(const StageTask& task)
      : task_(task),
        job_(task.job),
        stage_(task.stage),
        planes_(each_plane, task.is_split ? 3 : 2),
        pitch_(round_up(stage_.room, widest_vector / sizeof(double))),
        memory_((std::ssize(planes_) + 1) * pitch_ * index_t{sizeof(double)}),
        dense_(detail::row_major_strides(job_.shape)),
        data_(job_.data, term_type(job_.data.dtype)),
        mask_(job_.mask, DType::boolean),
        spare_(reinterpret_cast<double*>(memory_.bytes())) {
    for (std::size_t i = 0; i < planes_.size(); ++i) box_.*planes_[i] = spare_ + (i + 1) * pitch_;
  }

  void run(index_t index) {
    corner_ = extents_ = job_.shape;
    for (std::size_t axis = corner_.size(); axis-- > 0;) {
      const index_t boxes = math::divide_up(job_.shape[axis], stage_.sides[axis]);
      corner_[axis] = index % boxes * stage_.sides[axis];
      extents_[axis] = std::min(stage_.sides[axis], job_.shape[axis] - corner_[axis]) + stage_.halo[axis];
      index /= boxes;
    }
    strides_ = stage_.strides(extents_);
    has_values_ = has_gaps_ = !is_first();
    Part whole{extents_, is_first() ? job_.data_strides : dense_, is_first() ? job_.mask_strides : dense_};
    load(whole, 0);
    add_taps();
    store();
  }

 private:
  [[nodiscard]] bool is_first() const { return task_.input.weight == nullptr; }

  /// Cuts `part` where it crosses an end of `axis` or of a later one, and loads the pieces.
  void load(Part& part, std::size_t axis) {
    if (axis == corner_.size()) return copy_in(part);
    const index_t extent = job_.shape[axis];
    const index_t first = corner_[axis] - stage_.before[axis];
    const index_t data_stride = part.data_strides[axis];
    const index_t mask_stride = part.mask_strides[axis];
    const detail::FilterEdge zones[] = {job_.edges[axis].before, {0, 1}, job_.edges[axis].after};
    for (index_t zone = 0; zone < 3; ++zone) {
      const index_t begin = std::max(first, (zone - 1) * extent);
      const index_t end = std::min(first + extents_[axis], zone * extent);
      if (begin >= end) continue;
      Part piece = part;
      piece.extents[axis] = end - begin;
      piece.in_box += (begin - first) * strides_[axis];
      const index_t source = zones[zone](begin);
      if (source < 0) {
        clear(piece);
        continue;
      }
      piece.in_data += source * data_stride;
      piece.in_mask += source * mask_stride;
      piece.data_strides[axis] *= zones[zone].step;
      piece.mask_strides[axis] *= zones[zone].step;
      load(piece, axis + 1);
    }
  }

  void clear(const Part& part) {
    has_gaps_ = true;
    for_each_tile(plan_loop(part.extents, {&strides_}, detail::Traversal::memory), [&](const Tile& tile) {
      for (const auto plane : planes_) writer_of(box_.*plane + part.in_box).write(tile.region(0), zero_tile);
    });
  }

  void copy_in(const Part& part) {
    const Loop loop =
        plan_loop(part.extents, {&strides_, &part.data_strides, &part.mask_strides}, detail::Traversal::memory);
    for_each_tile(loop, [&](const Tile& tile) {
      const Region place = moved(tile.region(0), part.in_box);
      const Region source = moved(tile.region(1), part.in_data);
      if (is_first()) return make_terms(place, data_.read(source), moved(tile.region(2), part.in_mask));
      for (const auto plane : planes_) copy(box_.*plane, place, task_.input.*plane, source, false);
    });
  }

  static void copy(double* out, const Region& to, const double* input, const Region& from, bool stream) {
    Writer writer = writer_of(out, stream);
    if (from.is_contiguous()) return writer.write(to, reinterpret_cast<const std::byte*>(input + from.offset));
    gather(writer.open(to), {reinterpret_cast<const std::byte*>(input), DType::float64, 0}, from);
    writer.close(to);
  }

  void make_terms(const Region& place, const std::byte* data, const Region& in_mask) {
    const bool* flags = mask_.read_flags(in_mask);
    if (!has_values_ || !has_gaps_) {
      const Coverage coverage = kernels::coverage(flags, place.size);
      has_values_ |= coverage != Coverage::none;
      has_gaps_ |= coverage != Coverage::all;
    }
    Writer writers[] = {writer_of(box_.weight), writer_of(box_.low), writer_of(box_.high)};
    FilterPlanes terms{};
    for (std::size_t i = 0; i < planes_.size(); ++i)
      terms.*planes_[i] = reinterpret_cast<double*>(writers[i].open(place));
    kernels::make_terms(terms, data, term_type(job_.data.dtype), flags, place.size);
    for (std::size_t i = 0; i < planes_.size(); ++i) writers[i].close(place);
  }

  /// Takes the box through the passes. With no values its sums are zeros already, and with no gaps N is known.
  void add_taps() {
    if (extents_ != planned_) sweeps_ = plan_sweeps(stage_, extents_);
    planned_ = extents_;
    for (std::size_t axis = 0; axis < extents_.size(); ++axis) extents_[axis] -= stage_.halo[axis];
    strides_ = stage_.strides(extents_);
    if (!has_values_) return;
    for (const auto plane : planes_.subspan(has_gaps_ ? 0 : 1)) {
      for (const Sweep& sweep : sweeps_) {
        kernels::add_taps(sweep.call(plane == &FilterPlanes::weight ? sweep.shares : sweep.weights), spare_,
                          box_.*plane);
        std::swap(box_.*plane, spare_);
      }
    }
    if (!has_gaps_) std::fill_n(box_.weight, product(extents_), stage_.total);
  }

  void store() {
    const index_t start = std::inner_product(corner_.begin(), corner_.end(), dense_.begin(), index_t{0});
    const bool stream = is_worth_streaming(product(job_.shape) * size_of(job_.out.dtype));
    Reader sums[] = {reader_of(box_.weight), reader_of(box_.low), reader_of(box_.high)};
    Writer out(job_.out, DType::float64, stream);
    Writer out_mask({reinterpret_cast<std::byte*>(job_.out_mask), DType::boolean}, DType::boolean, stream);
    for_each_tile(plan_loop(extents_, {&strides_, &dense_}, detail::Traversal::memory), [&](const Tile& tile) {
      const Region source = tile.region(0);
      const Region place = moved(tile.region(1), start);
      if (task_.output.weight != nullptr) {
        for (const auto plane : planes_) copy(task_.output.*plane, place, box_.*plane, source, stream);
        return;
      }
      const auto read = [&](int i) { return reinterpret_cast<const double*>(sums[i].read(source)); };
      const bool has_mask = job_.out_mask != nullptr;
      kernels::finish_filter(reinterpret_cast<double*>(out.open(place)),
                             has_mask ? reinterpret_cast<bool*>(out_mask.open(place)) : nullptr,
                             {read(0), read(1), task_.is_split ? read(2) : nullptr}, job_.rule, tile.size);
      out.close(place);
      if (has_mask) out_mask.close(place);
    });
  }

  const StageTask& task_;
  const FilterJob& job_;
  const FilterStage& stage_;
  std::span<double* FilterPlanes::* const> planes_;  ///< those that are in use
  index_t pitch_;                                    ///< from one plane of the box to the next
  Scratch memory_;
  Shape dense_;  ///< the strides of the result, and of the sums between stages
  Reader data_;
  Reader mask_;
  double* spare_;  ///< a pass writes a plane here, and the plane that it read is the next spare
  FilterPlanes box_{};
  Shape corner_;
  Shape extents_;  ///< of the box, with what is left of its halo
  Shape strides_;
  std::vector<Sweep> sweeps_;
  Shape planned_;  ///< the extents that they are for
  bool has_values_ = false;
  bool has_gaps_ = false;
};

/// Whether any of the `watched` exceptions was raised.
bool run_stages(const FilterJob& job, bool is_split, int watched) {
  const index_t cells = product(job.shape);
  std::atomic<bool> alarm = false;
  detail::Memory held;
  FilterPlanes input{};
  for (std::span<const detail::FilterPass> rest = job.passes; !rest.empty() && !alarm;) {
    const FilterStage stage = plan_stage(job.shape, rest);
    rest = rest.subspan(stage.passes.size());
    detail::Memory memory;
    FilterPlanes output{};
    if (!rest.empty()) {
      memory = allocate_bytes(job.call, detail::host_allocator(), (is_split ? 3 : 2) * cells * sizeof(double));
      auto* sums = reinterpret_cast<double*>(memory.pointer);
      output = {sums, sums + cells, is_split ? sums + 2 * cells : nullptr};
    }
    const StageTask task{job, stage, is_split, input, output};
    parallel_for(stage.boxes, std::min(cells, index_t{1} << 30) * stage.taps, [&](index_t begin, index_t end) {
      const RangeWatch watch(watched, alarm);
      BoxWorker worker(task);
      for (index_t box = begin; box < end; ++box) worker.run(box);
    });
    held = std::move(memory);
    input = output;
  }
  return alarm;
}

}  // namespace

void CpuBackend::filter(const FilterJob& job) {
  // Only doubles can overflow before they are split.
  const int watched = job.data.dtype == DType::float64 ? FE_OVERFLOW : 0;
  if (run_stages(job, math::is_long_integer(job.data.dtype), watched)) run_stages(job, true, 0);
}

}  // namespace mt::cpu
