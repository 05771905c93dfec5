// Filters: visit every tap of every cell, and follow it past the edges one step at a time.
#pragma once

#include <vector>

#include "mt/filters.hpp"
#include "reference/array.hpp"

namespace mt::test::plain {

/// `axes` are not negative, and increase.
Array convolve(const Array& x, const Array& kernel, const Extents& axes, FoldMode mode, const FilterOptions& options);

/// The outer product of one Gaussian for each of `rank` axes.
Array gaussian_kernel(double sigma, int rank);

}  // namespace mt::test::plain
