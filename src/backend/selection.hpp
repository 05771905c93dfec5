// Moving elements by a boolean selector, for `masked_select`, `masked_scatter` and their kin.
#pragma once

#include "backend/jobs.hpp"
#include "core/storage.hpp"

namespace mt::detail {

/// What `Backend::select` returns: a dense array of `size` flags, whose true ones it has counted. Each flag selects a
/// row of `row` consecutive elements. Three methods take it:
///
/// - `compress` packs the selected rows of `input` into `out`.
/// - `expand` writes the rows of `packed` to the selected rows of `out`, and those of `base`, which may be `out`, to
///   the others.
/// - `coordinates` writes the position within `shape` of each true flag, one after another.
struct Selection {
  const bool* flags;
  index_t size;
  index_t row;
  index_t count;   ///< of true flags
  Memory offsets;  ///< the back end's own record of how many true flags come before each part of the array
};

}  // namespace mt::detail
