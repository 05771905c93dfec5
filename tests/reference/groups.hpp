// Grouped reductions and pooling, as the plain reductions of what each group or window holds.
#pragma once

#include "reference/reductions.hpp"
#include "reference/windows.hpp"

namespace mt::test::plain {

/// `options.axes` is the one axis that `labels` runs along.
Array reduce_by(const Array& x, const Array& labels, index_t groups, DType result, const ReductionOptions& options,
                const std::function<Estimate(const Group&)>& rule);

Array pool(const Array& x, const Geometry& geometry, DType result, index_t min_count, Reducer reducer);

}  // namespace mt::test::plain
