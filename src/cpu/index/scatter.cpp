// Scattering in the mode `update`, where the last write to a place wins. Different lines along the indexed axis never
// write to the same element. So each thread takes a *band*, a box of whole lines, and walks it in order.
#include <algorithm>

#include "core/dtype.hpp"
#include "cpu/index/places.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"

namespace mt::cpu {
namespace {

using detail::ScatterJob;

/// Threads that shared a row more finely would write to the same cache lines.
constexpr index_t narrowest_band = 64;

void scatter_rows(const ScatterJob& job, const Box& band, PlaceReader& reader) {
  const index_t bytes = size_of(job.out.dtype);
  Triple at = band.corner;
  for (; at.outer < band.corner.outer + band.extents.outer; ++at.outer) {
    for (at.along = 0; at.along < band.extents.along; ++at.along) {
      const index_t place = reader.read(at);
      if (place < 0) continue;
      const index_t offset = job.out_offset(at, place);
      copy_row(job.out.pointer + offset * bytes, job.data, at, band.extents.inner, false);
      if (job.out_mask == nullptr) continue;
      copy_row(reinterpret_cast<std::byte*>(job.out_mask + offset), job.mask, at, band.extents.inner, false);
    }
  }
}

/// False if `found` was marked as complete but holds an invalid place; see `PlaceReader::with_places`. Doing the box
/// again then overwrites all that this call wrote.
template <class T>
bool scatter_box(T* out, const T* values, const ScatterJob& job, const Places& found) {
  const index_t* places = found.values;
  const std::uint64_t extent = job.lookup.extent;
  const Triple strides = job.out_strides;
  bool is_right = true;
  const auto copy_all = [&](auto step) {
    found.for_each(strides.outer, strides.inner, [=, &is_right](index_t k, index_t line) {
      if (static_cast<std::uint64_t>(places[k]) < extent) [[likely]] {
        out[line + places[k] * step] = values[k];
      } else {
        is_right = false;
      }
    });
    return is_right;
  };
  return (strides.along == 1 ? copy_all(std::integral_constant<index_t, 1>{}) : copy_all(strides.along)) ||
         !found.is_complete;
}

void scatter_elements(const ScatterJob& job, const Box& band, PlaceReader& reader, Reader& data, Reader& mask) {
  const Boxes boxes = Boxes::of_size(band, box_capacity);
  for (index_t index = 0; index < boxes.count(); ++index) {
    const Box box = boxes[index];
    reader.with_places(box, [&](const Places& places) {
      const auto move = [&](void* out, const Volume& from, Reader& values) {
        return detail::visit_size(size_of(from.source.dtype), [&]<class T>(std::type_identity<T>) {
          return scatter_box(static_cast<T*>(out) + job.out_offset(box.corner, 0),
                             reinterpret_cast<const T*>(values.read(box.region(from))), job, places);
        });
      };
      return move(job.out.pointer, job.data, data) && (job.out_mask == nullptr || move(job.out_mask, job.mask, mask));
    });
  }
}

}  // namespace

bool CpuBackend::scatter(const ScatterJob& job) {
  const Triple& shape = job.lookup.shape;
  const bool by_rows = moves_dense_rows(job);
  const index_t shares = math::divide_up(thread_limit(), shape.outer);
  const index_t columns = math::divide_up(shape.inner, shares * narrowest_band) * narrowest_band;
  const index_t lines = std::max<index_t>(box_capacity / (shape.along * shape.inner), 1);
  const Boxes bands({{}, shape}, {lines, shape.along, columns});
  std::atomic<bool> in_range = true;
  parallel_for(bands.count(), shape.size(), [&](index_t begin, index_t end) {
    PlaceReader reader(job.lookup, in_range);
    Reader data(job.data.source, job.out.dtype);
    Reader mask(job.mask.source, DType::boolean);
    for (index_t index = begin; index < end; ++index) {
      if (by_rows) {
        scatter_rows(job, bands[index], reader);
      } else {
        scatter_elements(job, bands[index], reader, data, mask);
      }
    }
  });
  return in_range;
}

}  // namespace mt::cpu
