// Quantiles and sorting, by the standard library's stable sort.
#pragma once

#include "reference/reductions.hpp"

namespace mt::test::plain {

/// NaN is the largest value.
bool is_less(Real a, Real b);

Estimate quantile_of(const Group& group, double q);

Array quantile(const Array& x, double q, const ReductionOptions& options);

struct Sorted {
  Array values;
  Array positions;
};

/// The first `k` of each line along `axis`.
Sorted sorted(const Array& x, int axis, bool descending, index_t k);

/// For each of `values`, how many specified elements of `line` are less than it, or else not greater.
Array searchsorted(const Array& line, const Array& values, bool counts_equal);

}  // namespace mt::test::plain
