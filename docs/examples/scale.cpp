// Accumulators.

#include <doctest/doctest.h>
#include <mt/accumulator.hpp>
#include <mt/mt.hpp>

using mt::MaskedTensor;
using mt::na;

TEST_CASE("accumulating chunks") {
  mt::Accumulator<double> columns(0);
  columns.add({{1, na, na}, {3, 4, na}});
  mt::Accumulator<double> others(0);
  others.add({{8, na, na}});
  columns.merge(others);
  CHECK(identical(columns.count(), mt::Indices{3, 1, 0}));
  CHECK(identical(columns.mean(), MaskedTensor<double>{4, 4, na}));
  CHECK(allclose(columns.var({.ddof = 1}), MaskedTensor<double>{13, na, na}));
  CHECK(identical(columns.amax({.keepdims = true}), MaskedTensor<double>{{8, 4, na}}));
}
