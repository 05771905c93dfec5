// Filling with a limit, interpolation, exponential smoothing and least squares, each of one line. `along` applies them.
#pragma once

#include "reference/scans.hpp"

namespace mt::test::plain {

std::vector<Estimate> fill_at_most(const Line& line, index_t limit, bool is_backward);
std::vector<Estimate> interpolate(const Line& line, DType result, const std::vector<Real>& coordinates,
                                  index_t max_gap);
std::vector<Estimate> ewm_mean(const Line& line, DType result, double alpha);

/// The columns of `design` must be dependent, or else far from it, on any of its rows. Small whole numbers are.
std::vector<Estimate> lstsq(const Line& line, const Array& design);
std::vector<Estimate> polyfit(const Line& line, const Array& t, index_t degree);

}  // namespace mt::test::plain
