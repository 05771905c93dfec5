// The jobs that read and write by index: gather and scatter.
//
// They see every tensor as having three axes: `outer` stands for all before the indexed axis, `along` is that axis, and
// `inner` stands for all after it. A *place* is the position along the indexed axis that an index names, once a
// negative index has been counted from the end. In a scatter, the elements to be written are the *sources*, and the
// tensor that receives them is the *target*.
//
// The methods skip an index that is out of range, and return whether all were in range. `Backend::scatter` is for the
// mode `update`, and `Backend::scatter_reduce` for the others.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "backend/jobs.hpp"
#include "core/invariant.hpp"
#include "math/convert.hpp"
#include "mt/modes.hpp"

namespace mt::detail {

/// Extents, strides or a position.
struct Triple {
  index_t outer;
  index_t along;
  index_t inner;

  [[nodiscard]] MT_SHARED_CODE index_t size() const { return outer * along * inner; }
};

/// A plane over the three axes.
struct Volume {
  Source source;
  Triple strides;

  [[nodiscard]] MT_SHARED_CODE index_t offset(const Triple& at) const {
    return at.outer * strides.outer + at.along * strides.along + at.inner * strides.inner;
  }
};

inline constexpr Volume no_gaps{{nullptr, DType::boolean, 1}, {}};

/// A hash of a place, for tables of the places that a few indices name. Its low bits depend on all of the place's.
MT_SHARED_CODE std::uint64_t scrambled(index_t place) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  std::uint64_t bits = static_cast<std::uint64_t>(place) * golden_ratio;
  bits = (bits ^ bits >> 32U) * golden_ratio;
  return bits ^ bits >> 32U;
}

/// One element that is stored as `T`. A constant plane's offsets are all zero.
template <class T>
MT_SHARED_CODE T element_at(const Source& source, index_t offset) {
  if (source.pointer != nullptr) return reinterpret_cast<const T*>(source.pointer)[offset];
  T value;
  std::memcpy(static_cast<void*>(&value), &source.constant, sizeof value);
  return value;
}

/// One element of any integer type, or `bool`, modulo 2^64.
MT_SHARED_CODE index_t integer_at(const Source& source, index_t offset) {
  const DType dtype = source.dtype;
  if (dtype == DType::int64 || dtype == DType::uint64) return element_at<index_t>(source, offset);
  if (dtype == DType::int32) return element_at<std::int32_t>(source, offset);
  if (dtype == DType::uint32) return element_at<std::uint32_t>(source, offset);
  if (dtype == DType::int16) return element_at<std::int16_t>(source, offset);
  if (dtype == DType::uint16) return element_at<std::uint16_t>(source, offset);
  if (dtype == DType::int8) return math::convert<index_t>(element_at<std::int8_t>(source, offset));
  MT_KERNEL_ASSERT(dtype == DType::uint8 || dtype == DType::boolean);
  return element_at<std::uint8_t>(source, offset);
}

/// Stores the low bits of `value`.
MT_SHARED_CODE void set_integer(const Target& target, index_t offset, std::uint64_t value) {
  MT_KERNEL_ASSERT(!is_floating(target.dtype));
  if (target.dtype >= DType::int64) {
    reinterpret_cast<std::uint64_t*>(target.pointer)[offset] = value;
  } else if (target.dtype >= DType::int32) {
    reinterpret_cast<std::uint32_t*>(target.pointer)[offset] = static_cast<std::uint32_t>(value);
  } else if (target.dtype >= DType::int16) {
    reinterpret_cast<std::uint16_t*>(target.pointer)[offset] = static_cast<std::uint16_t>(value);
  } else {
    reinterpret_cast<std::uint8_t*>(target.pointer)[offset] = static_cast<std::uint8_t>(value);
  }
}

/// An index for each position of `shape`, each of which names one of `extent` places along the middle axis.
struct Lookup {
  /// What `place` returns for an index that is unspecified or out of range. Kernels skip both.
  static constexpr index_t unspecified = -1;
  static constexpr index_t out_of_range = -2;

  Triple shape;
  index_t extent;
  Volume indices;
  Volume mask;

  [[nodiscard]] MT_SHARED_CODE index_t place(index_t index, bool specified) const {
    // A uint64 that reads as negative is huge.
    const index_t counted = index + (index < 0 && indices.source.dtype != DType::uint64 ? extent : 0);
    const bool is_inside = static_cast<std::uint64_t>(counted) < static_cast<std::uint64_t>(extent);
    return specified ? (is_inside ? counted : index_t{out_of_range}) : index_t{unspecified};
  }

  [[nodiscard]] MT_SHARED_CODE index_t place(const Triple& at) const {
    return place(integer_at(indices.source, indices.offset(at)), element_at<bool>(mask.source, mask.offset(at)));
  }

  /// Whether the indices are broadcast along the inner axis, so that each moves a whole row.
  [[nodiscard]] bool names_rows() const { return indices.strides.inner == 0 && mask.strides.inner == 0; }
};

/// Reads `data` and `mask` at the places that the indices name, into row-major outputs shaped as the indices. An index
/// that is unspecified or out of range gives zero.
struct GatherJob {
  Lookup lookup;
  Volume data;
  Volume mask;
  std::byte* out;
  bool* out_mask;   ///< null if it is not wanted
  bool is_checked;  ///< the indices are known to be in range, so a device need not be waited for
};

/// Sends `data` and `mask`, which are shaped as the indices, to the places that those name in a target. The target
/// holds the old elements.
struct ScatterJob {
  const char* call;
  Lookup lookup;
  Volume data;
  Volume mask;
  Target out;
  bool* out_mask;      ///< null if the target has no gaps and can get none
  Triple out_strides;  ///< of both
  ScatterMode mode;
  ScatterOptions options;
  bool is_checked;  ///< as for a `GatherJob`

  /// Where a place is in the target, for the line through `at`.
  [[nodiscard]] MT_SHARED_CODE index_t out_offset(const Triple& at, index_t place) const {
    return at.outer * out_strides.outer + place * out_strides.along + at.inner * out_strides.inner;
  }
};

}  // namespace mt::detail
