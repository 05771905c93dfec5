// What the gather and scatter kernels share: a thread's position among the indices, and a way to tell the host that an
// index was out of range. `backend/index_jobs.hpp` has the vocabulary.
#pragma once

#include "backend/index_jobs.hpp"
#include "core/dtype.hpp"
#include "cuda/runtime/packet.cuh"

namespace mt::cuda {

using detail::Lookup;
using detail::Triple;
using detail::Volume;

/// The type of CUDA's 64-bit atomics.
using Counter = unsigned long long;

/// From this length on, a row that one index names moves in packets.
inline constexpr index_t shortest_packed_row = 4;

/// The positions of a shape in row-major order, `width` at a time along the inner axis.
class Positions {
 public:
  explicit Positions(const Triple& shape, int width = 1)
      : along_(shape.along),
        inner_(divide_up(shape.inner, width)),
        size_(shape.outer * shape.along * inner_.value()),
        width_(width) {}

  [[nodiscard]] MT_SHARED_CODE index_t size() const { return size_; }

  MT_DEVICE Triple operator[](index_t index) const {
    const index_t inner = inner_.take(index) * width_;
    const index_t along = along_.take(index);
    return {index, along, inner};
  }

 private:
  Divisor along_;
  Divisor inner_;
  index_t size_;
  int width_;
};

/// How many lines have indices of their own, on the outer and the inner axis. Where the indices are broadcast, the work
/// that depends only on them, such as sorting them, is done for one line and shared by the rest.
struct DistinctLines {
  index_t outer;
  index_t inner;

  explicit DistinctLines(const Lookup& lookup)
      : outer(lookup.indices.strides.outer == 0 && lookup.mask.strides.outer == 0 ? 1 : lookup.shape.outer),
        inner(lookup.names_rows() ? 1 : lookup.shape.inner) {}

  /// The position that stands for `at` among the distinct lines.
  [[nodiscard]] MT_DEVICE Triple shared(const Triple& at) const {
    return {outer == 1 ? 0 : at.outer, at.along, inner == 1 ? 0 : at.inner};
  }
};

/// `place`, which is reported to `faults` if it is out of range.
MT_DEVICE index_t checked(index_t place, Counter* faults) {
  if (place == Lookup::out_of_range && faults != nullptr) atomicMax(faults, Counter{1});
  return place;
}

/// A counter that says whether an index was out of range, and `extra` more after it. One fill clears them together.
class Faults {
 public:
  explicit Faults(CudaBackend& device, index_t extra = 0)
      : device_(device), memory_(device.scratch<Counter>(1 + extra)) {
    const CurrentDevice current(device.ordinal());
    const std::size_t bytes = (1 + extra) * sizeof(Counter);
    check(cudaMemsetAsync(memory_.pointer, 0, bytes, current_stream(device.ordinal())), "a fill", device.ordinal());
  }

  [[nodiscard]] Counter* counter() const { return reinterpret_cast<Counter*>(memory_.pointer); }

  /// Waits for the device.
  [[nodiscard]] bool are_none() const {
    Counter found = 0;
    device_.download(reinterpret_cast<std::byte*>(&found), memory_.pointer, sizeof found);
    return found == 0;
  }

 private:
  CudaBackend& device_;
  detail::Memory memory_;
};

/// Calls `function(std::type_identity<T>{}, width)` with the unsigned type that moves elements of `dtype`, and how many
/// of them move together as a constant.
template <class Function>
void visit_packet(const Lookup& lookup, DType dtype, const Function& function) {
  detail::visit_size(size_of(dtype), [&]<class T>(std::type_identity<T> type) {
    if (lookup.names_rows() && lookup.shape.inner >= shortest_packed_row) {
      function(type, std::integral_constant<int, full_width<T>>{});
    } else {
      function(type, std::integral_constant<int, 1>{});
    }
  });
}

/// The packet of a plane from position `at` on.
template <class T, int Width>
MT_DEVICE Packet<T, Width> load_at(const Volume& volume, const Triple& at, unsigned lanes) {
  return load<T, Width>(volume.source, {volume.offset(at), Width == 1 ? 0 : volume.strides.inner, lanes});
}

}  // namespace mt::cuda
