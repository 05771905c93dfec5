// Gathering by index: a row at a time where one index applies to a whole row, and otherwise element by element.
#include <cstring>

#include "core/dtype.hpp"
#include "cpu/index/places.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/parallel.hpp"

namespace mt::cpu {
namespace {

using detail::GatherJob;

/// Longer rows are cut into pieces, so that even a few rows give every thread some work.
constexpr index_t longest_piece = 16384;

/// Lines up to this size are fetched ahead of their use, and stay in the second-level cache until then.
constexpr index_t most_prefetched_bytes = 131072;

index_t position_of(const Triple& at, const Triple& shape) {
  return (at.outer * shape.along + at.along) * shape.inner + at.inner;
}

void gather_rows(const GatherJob& job, const Box& box, PlaceReader& reader, bool stream) {
  const index_t size = box.extents.inner;
  Triple at = box.corner;
  for (; at.outer < box.corner.outer + box.extents.outer; ++at.outer) {
    for (at.along = box.corner.along; at.along < box.corner.along + box.extents.along; ++at.along) {
      const index_t place = reader.read(at);
      const auto move = [&](std::byte* out, const Volume& from) {
        const index_t bytes = size_of(from.source.dtype);
        out += position_of(at, job.lookup.shape) * bytes;
        if (place >= 0) return copy_row(out, from, {at.outer, place, at.inner}, size, stream);
        std::memset(out, 0, size * bytes);
      };
      move(job.out, job.data);
      if (job.out_mask != nullptr) move(reinterpret_cast<std::byte*>(job.out_mask), job.mask);
    }
  }
}

/// The hardware prefetcher cannot follow reads in random order. So where most of each source line will be read, each
/// box prefetches its share of the next line.
void prefetch_next_line(const Lookup& lookup, const Box& box, const Volume& from) {
  const index_t element_bytes = size_of(from.source.dtype);
  const index_t bytes = lookup.extent * element_bytes;
  if (lookup.shape.inner != 1 || from.strides.along != 1 || box.extents.outer != 1) return;
  if (bytes > most_prefetched_bytes || bytes > lookup.shape.along * cache_line) return;
  if (box.corner.outer + 1 == lookup.shape.outer) return;
  const std::byte* line = from.source.pointer + (box.corner.outer + 1) * from.strides.outer * element_bytes;
  const index_t end = (box.corner.along + box.extents.along) * bytes / lookup.shape.along;
  for (index_t byte = box.corner.along * bytes / lookup.shape.along; byte < end; byte += cache_line) {
    __builtin_prefetch(line + byte);
  }
}

/// False if `found` was marked as complete but holds an invalid place; see `PlaceReader::with_places`.
template <class T>
bool gather_box(T* out, const Volume& from, std::uint64_t extent, const Box& box, const Places& found) {
  const index_t* places = found.values;
  const std::byte* origin =
      from.source.pointer != nullptr ? from.source.pointer : reinterpret_cast<const std::byte*>(&from.source.constant);
  origin += from.offset({box.corner.outer, 0, box.corner.inner}) * index_t{sizeof(T)};
  const auto element = [origin](index_t offset) {
    T value;
    std::memcpy(&value, origin + offset * index_t{sizeof(T)}, sizeof value);
    return value;
  };
  const index_t step = from.strides.along;
  if (found.is_complete) {
    bool is_right = true;
    const auto copy_all = [&](auto distance) {
      found.for_each(from.strides.outer, from.strides.inner, [=, &is_right](index_t k, index_t line) {
        if (static_cast<std::uint64_t>(places[k]) < extent) [[likely]] {
          out[k] = element(line + places[k] * distance);
        } else {
          is_right = false;
        }
      });
      return is_right;
    };
    return step == 1 ? copy_all(std::integral_constant<index_t, 1>{}) : copy_all(step);
  }
  found.for_each(from.strides.outer, from.strides.inner, [=](index_t k, index_t line) {
    // No branch, which random gaps would mispredict: an index with no place reads element 0, and clears the value.
    const index_t kept = ~(places[k] >> 63);
    out[k] = static_cast<T>(element(line + (places[k] & kept) * step) & static_cast<T>(kept));
  });
  return true;
}

void gather_elements(const GatherJob& job, const Box& box, PlaceReader& reader) {
  reader.with_places(box, [&](const Places& places) {
    const auto move = [&](void* out, const Volume& from) {
      prefetch_next_line(job.lookup, box, from);
      return detail::visit_size(size_of(from.source.dtype), [&]<class T>(std::type_identity<T>) {
        return gather_box(static_cast<T*>(out) + position_of(box.corner, job.lookup.shape), from, job.lookup.extent,
                          box, places);
      });
    };
    return move(job.out, job.data) && (job.out_mask == nullptr || move(job.out_mask, job.mask));
  });
}

}  // namespace

bool CpuBackend::gather(const GatherJob& job) {
  const Triple& shape = job.lookup.shape;
  const bool by_rows = job.lookup.names_rows() && shape.inner >= shortest_copied_row;
  const bool stream = is_worth_streaming(shape.size() * size_of(job.data.source.dtype));
  const Boxes boxes = Boxes::of_size({{}, shape}, by_rows ? longest_piece : box_capacity);
  std::atomic<bool> in_range = true;
  parallel_for(boxes.count(), shape.size(), [&](index_t begin, index_t end) {
    PlaceReader reader(job.lookup, in_range);
    for (index_t index = begin; index < end; ++index) {
      if (by_rows) {
        gather_rows(job, boxes[index], reader, stream);
      } else {
        gather_elements(job, boxes[index], reader);
      }
    }
  });
  return in_range;
}

}  // namespace mt::cpu
