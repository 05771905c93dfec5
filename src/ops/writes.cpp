#include "ops/writes.hpp"

#include <memory>
#include <mutex>
#include <utility>

#include "backend/cuda.hpp"
#include "core/dtype.hpp"
#include "ops/fusion/recording.hpp"

namespace mt::detail {
namespace {

/// Copying fewer bytes than this takes no longer than deferring the write does.
constexpr index_t smallest_deferred_plane = 16384;

/// A write of more than one element in this many costs nearly as much as a copy.
constexpr index_t elements_for_each_written = 4;

bool is_on_default_stream(Device device) { return cuda::stream_in_use(device.ordinal()) == nullptr; }

class DeferredWrite final : public Promise {
 public:
  DeferredWrite(Frame whole, const Plane& plane, DType dtype, Frame part, const Plane& region, Plane values)
      : Promise(true),
        whole_(std::move(whole)),
        part_(std::move(part)),
        dtype_(dtype),
        plane_{.buffer = {}, .offset = plane.offset, .strides = plane.strides},
        region_{.buffer = {}, .offset = region.offset, .strides = region.strides},
        values_(std::move(values)) {
    kept = memory_behind(plane.buffer);
  }

  void keep() override {
    const std::scoped_lock lock(mutex_);
    if (!is_written_) write();
    if (whole_.device.is_cuda()) {
      // The user may have ordered another stream after the call that deferred the write, and so before the write
      // itself. So every use comes here, until one from another stream has waited.
      if (is_on_default_stream(whole_.device)) return;
      cuda::catch_up_with(whole_.device.ordinal(), nullptr);
    }
    is_kept = true;
  }

 private:
  static Plane in(const Buffer& memory, Plane layout) {
    layout.buffer = memory;
    return layout;
  }

  void write() {
    // Work on the default stream may still be reading the old values through a view that has gone since.
    if (whole_.device.is_cuda()) cuda::follow_default_stream(whole_.device.ordinal());
    if (!kept.is_exclusive()) {
      // Views of the promise may exist already, so the copy has the same offset and strides.
      Buffer copy = allocate_bytes(whole_.call, whole_.backend().allocator(), Storage::of(kept)->bytes).buffer;
      copy_into(whole_, in(copy, plane_), in(kept, plane_), dtype_);
      kept = std::move(copy);
    }
    copy_into(part_, in(kept, region_), values_, dtype_);
    values_ = {};
    is_written_ = true;
  }

  Frame whole_;
  Frame part_;
  DType dtype_;
  Plane plane_;
  Plane region_;
  Plane values_;
  std::mutex mutex_;
  bool is_written_ = false;
};

}  // namespace

void compute_now(std::initializer_list<const Plane*> planes) {
  fusion::catch_up();
  for (const Plane* plane : planes) static_cast<void>(plane->pointer());
}

Buffer memory_behind(const Buffer& buffer) {
  const Promise* const promise = Storage::of(buffer)->promise.get();
  return promise == nullptr ? buffer : memory_behind(promise->kept);
}

void detach_from(const char* call, Tensor& values, const Tensor& target) {
  const auto detach = [&](Plane& plane, DType dtype) {
    if (plane.buffer.shares_with(target.data.buffer) || plane.buffer.shares_with(target.mask.buffer)) {
      plane = compact_copy(frame_of(call, values), plane, dtype);
    }
  };
  detach(values.data, values.dtype);
  detach(values.mask, DType::boolean);
}

bool is_worth_deferring(const Frame& whole, const Plane& plane, DType dtype, index_t elements) {
  if (is_constant(plane) || plane.buffer.is_exclusive()) return false;
  const index_t bytes = whole.size() * size_of(dtype);
  if (bytes < smallest_deferred_plane || elements > whole.size() / elements_for_each_written) return false;
  const Storage& storage = *Storage::of(memory_behind(plane.buffer));
  // If a copy is needed after all, it is as large as the storage.
  if (storage.allocator == nullptr || std::cmp_greater(storage.bytes / 2, bytes)) return false;
  return !may_overlap(whole.shape, plane.strides) && (!whole.device.is_cuda() || is_on_default_stream(whole.device));
}

Plane with_deferred_write(const Frame& whole, const Plane& plane, DType dtype, const Frame& part, const Plane& region,
                          const Plane& values) {
  // The values are copied, since borrowed ones may change, and a view would keep its parent shared.
  const Frame distinct{part.call, part.device, compact_shape(part.shape, {&values})};
  Plane own = is_constant(values) ? values : spread(copy_plane(distinct, values, dtype), distinct.shape);
  auto write = std::make_shared<DeferredWrite>(whole, plane, dtype, part, region, std::move(own));
  return {.buffer = promised_buffer(std::move(write), Storage::of(plane.buffer)->bytes),
          .offset = plane.offset,
          .strides = plane.strides};
}

}  // namespace mt::detail
