// What the calls that write in place share.
//
// A writer that finds its memory shared must not change it. But the other owner is often a temporary that lives only to
// the end of the statement, as the argument of `mean` does here:
//
//     x.assign({i}, slice(x, {i}) - mean(slice(x, {i})));
//
// A copy of `x` for each row would make such a loop quadratic, and nothing tells a temporary from a named view. So a
// small write to a large shared plane is *deferred*: the plane becomes a promise that holds the old memory and the new
// values. Its next use does the write, in place if the other owners have gone by then, and else in a copy.
#pragma once

#include "ops/planes.hpp"

namespace mt::detail {

/// Nothing may be left to compute once a write has begun, since that could fail.
void compute_now(std::initializer_list<const Plane*> planes);

/// The memory that a computed plane's promises stand for. Holding that instead keeps promises from piling up.
Buffer memory_behind(const Buffer& buffer);

/// Copies each plane of `values` that shares memory with `target`, which would otherwise have to be copied itself.
void detach_from(const char* call, Tensor& values, const Tensor& target);

/// Whether a write of `elements` to a plane, which has been computed, should be deferred.
bool is_worth_deferring(const Frame& whole, const Plane& plane, DType dtype, index_t elements);

/// `plane`, with `values` in its view `region`. Both of those have the shape of `part`.
Plane with_deferred_write(const Frame& whole, const Plane& plane, DType dtype, const Frame& part, const Plane& region,
                          const Plane& values);

}  // namespace mt::detail
