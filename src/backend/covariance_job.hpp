// What `cov` and `corrcoef` ask of a back end.
#pragma once

#include "backend/jobs.hpp"

namespace mt::detail {

/// A plane of variables by observations. Strides are in elements.
struct TableSource {
  Source source;
  index_t variable_stride;
  index_t observation_stride;
};

/// For each pair of variables, a statistic of the observations that both have.
struct CovarianceJob {
  const char* call;
  index_t variables;
  index_t observations;
  TableSource data;
  TableSource mask;
  Target out;       ///< square and row-major
  bool* out_mask;   ///< laid out as `out`; null if the caller already knows the mask
  bool correlates;  ///< correlations rather than covariances
  double ddof;      ///< a pair with no more observations than this is a gap
};

}  // namespace mt::detail
