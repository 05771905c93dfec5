// The compiled library's side of `fuse`.
#pragma once

#include "mt/detail/export.hpp"
#include "mt/element.hpp"

namespace mt::detail {

/// While one lives, the calls of its thread may be put off. Only the outermost does anything.
class MT_API FusionScope {
 public:
  FusionScope() noexcept;
  FusionScope(const FusionScope&) = delete;
  FusionScope& operator=(const FusionScope&) = delete;

  /// Does what `finish` has not. If that fails, the tensors are computed by their next use.
  ~FusionScope();

  /// Computes every tensor that is still alive.
  void finish();

 private:
  bool is_open_ = true;
};

/// The sizes at which `fuse` changes its ways. Tests lower them, to reach every path with small tensors.
struct FusionTuning {
  /// On the CPU a call on fewer elements runs at once, unless it needs one that was put off. Its planes are in the
  /// cache anyway, and planning would take longer than the work.
  index_t smallest_put_off = index_t{1} << 17;
  /// What a slab may keep in the cache: most of a second-level one.
  index_t slab_bytes = index_t{768} << 10;
  /// Whether slabs may live in the third-level cache. They can then be larger, and need no dense copies of their
  /// inputs.
  bool has_fast_last_cache = false;
};

/// Those of the calling thread.
MT_API FusionTuning& fusion_tuning();

}  // namespace mt::detail
