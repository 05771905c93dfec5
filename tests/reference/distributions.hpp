// Bins, distinct values, ranks and clipping, by comparing the values themselves.
#pragma once

#include "reference/scans.hpp"

namespace mt::test::plain {

Array bin_labels(const Array& x, const Array& edges);
Array histogram(const Array& x, const Array& edges);

struct Distinct {
  Array values;
  Array counts;
};

/// Of two zeros, the first stands for both.
Distinct unique(const Array& x);

std::vector<Estimate> rankdata(const Line& line, DType result);

Array sigma_clip(Array x, const std::vector<int>& axes, double sigma, index_t rounds, bool is_robust);

}  // namespace mt::test::plain
