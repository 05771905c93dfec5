// The rule of `convolve` and `gaussian_filter`. A result is S, S / N or (W / N) S, as `docs/filters.md` defines them,
// and S is a convolution of the cells and of the *margins* that the boundaries put around them.
#include "mt/filters.hpp"

#include <optional>
#include <ranges>
#include <utility>

#include "mt/indexing.hpp"
#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"

namespace mt::detail::gradients {
namespace {

/// One axis of a convolution.
struct Reach {
  std::size_t axis;
  index_t length;
  Boundary boundary;
  index_t before;  ///< the extent of each margin
  index_t after;

  Reach(const Convolution& pass, std::size_t i, const Shape& shape)
      : axis(pass.axes[i]),
        length(shape[axis]),
        boundary(pass.boundaries[i]),
        before((pass.kernel.shape[i] - 1) / 2),
        after(pass.kernel.shape[i] / 2) {}

  /// The cell that each element of both margins repeats, along `axis` of `margins`.
  [[nodiscard]] Tensor sources(const Tensor& margins) const {
    const Tensor number = positions(margins, axis);
    const Tensor place = choose(number < before, number - before, number + (length - before));
    if (boundary == Boundary::wrap) return compute(Operation::remainder, place, length);
    if (boundary == Boundary::nearest) return as_type(place >= 0, DType::int64) * (length - 1);
    const Tensor phase = compute(Operation::remainder, place, 2 * length);
    return compute(Operation::minimum, phase, (2 * length - 1) - phase);
  }

  [[nodiscard]] Tensor with_margins(const Tensor& x) const {
    if (boundary == Boundary::gaps) return padded(x, axis, before, after);
    const Tensor like = no_part(with_extent(x.shape, axis, before + after), x);
    const Tensor margins = gather(x, static_cast<int>(axis), expanded(sources(like), like.shape));
    return joined({part(margins, axis, 0, before), x, part(margins, axis, before, after)}, axis);
  }

  /// The pull of `with_margins`.
  [[nodiscard]] Tensor without_margins(const Tensor& x) const {
    Tensor cells = part(x, axis, before, length);
    if (boundary == Boundary::gaps) return cells;
    const Tensor margins = joined({part(x, axis, 0, before), part(x, axis, before + length, after)}, axis);
    return add_at(std::move(cells), axis, expanded(sources(margins), margins.shape), margins);
  }
};

Tensor total_of(const Tensor& x) { return reshaped(reduced(Reduction::sum, x, all_axes), {}); }

Tensor weighted_sums(Tensor x, std::span<const Convolution> passes) {
  for (const Convolution& pass : passes) {
    x = convolve(x, pass.kernel, pass.axes, FoldMode::sum, {.boundary = pass.boundaries});
  }
  return x;
}

/// The pull of `weighted_sums`.
Tensor pull_cells(Tensor sums, std::span<const Convolution> passes) {
  const Shape shape = sums.shape;
  for (const Convolution& pass : std::views::reverse(passes)) {
    std::vector<Reach> reaches;
    reaches.reserve(pass.axes.size());
    for (std::size_t i = 0; i < pass.axes.size(); ++i) reaches.emplace_back(pass, i, shape);
    for (const Reach& reach : reaches) sums = padded(sums, reach.axis, reach.after, reach.before);
    sums = convolve(sums, flip(pass.kernel, all_axes), pass.axes, FoldMode::sum, {});
    for (const Reach& reach : reaches) sums = reach.without_margins(sums);
  }
  return sums;
}

/// For each weight, the sum of `sums` times the cells under it, less `means` if those are given.
Tensor pull_kernel(const Convolution& pass, Tensor x, const Tensor& sums, const std::optional<Tensor>& means) {
  for (std::size_t i = 0; i < pass.axes.size(); ++i) x = Reach(pass, i, sums.shape).with_margins(x);
  const Shape& taps = pass.kernel.shape;
  const Shape strides = row_major_strides(taps);
  std::vector<Tensor> terms;
  // The kernel is flipped, so its last weight lies over the first cells.
  for (index_t tap = product(taps); tap-- > 0;) {
    Tensor cells = x;
    for (std::size_t i = 0; i < taps.size(); ++i) {
      cells = part(std::move(cells), pass.axes[i], tap / strides[i] % taps[i], sums.shape[pass.axes[i]]);
    }
    terms.push_back(reshaped(total_of(sums * (means ? cells - *means : cells)), {1}));
  }
  return reshaped(joined(terms, 0), taps);
}

void pull_filter(const Tensor& x, std::vector<Convolution> passes, FoldMode mode, const Tensor& dy, Cotangents& d) {
  const DType dtype = promoted_type(dy.dtype, passes[0].kernel.dtype);
  for (Convolution& pass : passes) pass.kernel = as_type(std::move(pass.kernel), dtype);
  const Tensor& kernel = passes[0].kernel;
  Tensor sums = as_type(dy, dtype);
  std::optional<Tensor> means;
  if (mode == FoldMode::mean || mode == FoldMode::rescale) {
    const Tensor weights = within(weighted_sums(ones_on(x, dtype), passes), dy);
    sums = mode == FoldMode::mean ? sums / weights : sums * (total_of(kernel) / weights);
    if (d.wants(1)) means = weighted_sums(as_type(x, dtype), passes) / weights;
  }
  if (d.wants(0)) d.add(0, within(pull_cells(sums, passes), x));
  if (!d.wants(1)) return;
  Tensor term = pull_kernel(passes[0], x, sums, means);
  if (means && mode == FoldMode::rescale) {
    term = plus(std::move(term), total_of(dy * *means));
  }
  d.add(1, within(std::move(term), kernel));
}

}  // namespace

Tensor record_filter(const char* call, const Tensor& x, std::vector<Convolution> passes, FoldMode mode, Tensor y) {
  if (passes.empty()) return record_copy(call, x, std::move(y));
  Recorder recorder(call, {&x, &passes[0].kernel});
  // A weight of 0 is no tap, so the pull of the cells does not depend on it, though it should.
  recorder.rule.is_first_order = recorder.wants(1);
  for (Convolution& pass : passes) pass.kernel = saved(pass.kernel);
  return recorder.finish(std::move(y), [mode, passes, x = saved_if(recorder.wants(1), x)](
                                           const Tensor& dy, Cotangents& d) { pull_filter(x, passes, mode, dy, d); });
}

}  // namespace mt::detail::gradients
