#include "reference/filters.hpp"

#include <cmath>
#include <optional>

#include "reference/reductions.hpp"

namespace mt::test::plain {
namespace {

std::optional<index_t> within(index_t position, index_t extent, Boundary boundary) {
  while (position < 0 || position >= extent) {
    const bool is_before = position < 0;
    switch (boundary) {
      case Boundary::gaps: return std::nullopt;
      case Boundary::wrap: position += is_before ? extent : -extent; break;
      case Boundary::reflect: position = is_before ? -1 - position : 2 * extent - 1 - position; break;
      case Boundary::nearest: position = is_before ? 0 : extent - 1; break;
    }
  }
  return position;
}

struct Tally {
  Real all_weights = 0;
  Real found_weights = 0;
  Real sum = 0;
  Real magnitudes = 0;
  bool has_gap = false;

  void add(Real weight, Cell cell) {
    all_weights += std::abs(weight);
    has_gap = has_gap || !cell;
    if (!cell) return;
    found_weights += std::abs(weight);
    sum += weight * *cell;
    magnitudes += std::abs(weight * *cell);
  }

  [[nodiscard]] Estimate result(FoldMode mode, double min_weight, DType type) const {
    if (found_weights == 0 || (mode == FoldMode::strict && has_gap)) return {gap};
    if (found_weights < min_weight * all_weights) return {gap};
    const Real factor = mode == FoldMode::rescale ? all_weights / found_weights
                        : mode == FoldMode::mean  ? 1 / found_weights
                                                  : 1;
    return {sum * factor, std::isfinite(sum) ? sum_accuracy(type) * magnitudes * factor : 0};
  }
};

}  // namespace

Array convolve(const Array& x, const Array& kernel, const Extents& axes, FoldMode mode, const FilterOptions& options) {
  Array result(type_of_mean(x.type), x.shape);
  const Extents strides = row_major_strides(x.shape);
  Position position(x.shape.size());
  Position tap(kernel.shape.size());
  for (index_t cell = 0; cell < x.size(); ++cell, advance(position, x.shape)) {
    Tally tally;
    for (index_t k = 0; k < kernel.size(); ++k, advance(tap, kernel.shape)) {
      if (kernel[k].value_or(0) == 0) continue;
      index_t source = cell;
      bool is_inside = true;
      for (std::size_t i = 0; i < axes.size(); ++i) {
        const index_t own = position[axes[i]];
        const auto read = within(own + kernel.shape[i] / 2 - tap[i], x.shape[axes[i]],
                                 options.boundary[options.boundary.size() == 1 ? 0 : i]);
        is_inside = is_inside && read.has_value();
        source += (read.value_or(own) - own) * strides[axes[i]];
      }
      tally.add(kernel.values[k], is_inside ? x[source] : gap);
    }
    push(result, tally.result(mode, options.min_weight, result.type));
  }
  return result;
}

Array gaussian_kernel(double sigma, int rank) {
  const auto radius = static_cast<index_t>(std::floor(4 * sigma + 0.5));
  return tabulate(DType::float64, Extents(rank, 2 * radius + 1), [&](const Position& tap) {
    Real squares = 0;
    for (const index_t position : tap) squares += static_cast<Real>((position - radius) * (position - radius));
    return Cell(squares == 0 ? 1 : std::exp(-squares / (2 * Real{sigma} * sigma)));
  });
}

}  // namespace mt::test::plain
