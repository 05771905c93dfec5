// The rule of `scatter`. It works only on the places that the indices reach, so that a loop of small scatters stays
// linear. All that lands on one place, with the old element if that takes part, is a group (see `statistics.hpp`).
#include <utility>

#include "mt/indexing.hpp"
#include "ops/gradients/statistics.hpp"
#include "ops/indices.hpp"

namespace mt::detail::gradients {
namespace {

Reduction reduction_of(ScatterMode mode) {
  switch (mode) {
    case ScatterMode::mul:
    case ScatterMode::div: return Reduction::prod;
    case ScatterMode::min: return Reduction::amin;
    case ScatterMode::max: return Reduction::amax;
    case ScatterMode::mean: return Reduction::mean;
    default: return Reduction::sum;
  }
}

ScatterMode mode_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::prod: return ScatterMode::mul;
    case Reduction::amin: return ScatterMode::min;
    case Reduction::amax: return ScatterMode::max;
    default: return ScatterMode::add;
  }
}

/// Its tensors have the shape of the indices, and at least one axis.
struct ScatterPull {
  int axis;
  ScatterMode mode;
  bool include_self;
  Tensor indices;
  Tensor source;
  Tensor old;  ///< the element that each index points to. It is empty if none can matter

  /// Whether every old element is simply added to.
  static bool only_adds(ScatterMode mode, bool include_self, const Tensor& x) {
    return (mode == ScatterMode::add || mode == ScatterMode::sub) && include_self && is_all_true(x.mask);
  }

  void operator()(Tensor dy, Cotangents& d) const {
    if (dy.rank() == 0) dy = reshaped(std::move(dy), {1});
    const Tensor arrived = gather(dy, axis, indices);
    if (mode != ScatterMode::update && old.size() == 0) {
      add_to_source(within(arrived, source), d);
      if (d.wants(0)) d.add(0, std::move(dy));
      return;
    }
    // The places in `dy` are about to be overwritten anyway, so they can find the last of the indices that point to
    // each.
    constexpr index_t exact_in_float = index_t{1} << 24;
    const Tensor numbers = expanded(positions(indices, axis), indices.shape);
    if (indices.shape[axis] > exact_in_float) dy = as_double(std::move(dy));
    write(dy, numbers);
    const Tensor last = as_type(gather(dy, axis, indices), DType::int64);
    const Tensor is_last = equals(last, numbers);
    if (mode == ScatterMode::update) add_to_source(keep_where(arrived, is_last), d);
    write(dy, mode == ScatterMode::update ? no_part(indices.shape, dy) : pull_groups(arrived, last, is_last, d));
    if (d.wants(0)) d.add(0, std::move(dy));
  }

 private:
  void write(Tensor& dy, const Tensor& values) const {
    Tensor converted = as_type(values, dy.dtype);
    dy = scatter(std::move(dy), axis, indices, std::move(converted), ScatterMode::update, {});
  }

  /// Adds to the cotangent of the source, and gives that of `old`. Each group is numbered by the last of its indices.
  Tensor pull_groups(const Tensor& arrived, const Tensor& last, const Tensor& is_last, Cotangents& d) const {
    const auto reduce = [&](const Tensor& labels, Reduction reduction, const Tensor& values) {
      Tensor terms = reduction == Reduction::count ? ones_on(values, DType::int64) : values;
      Tensor totals = unspecified(step_name, terms.dtype, indices.shape, indices.device);
      return scatter(std::move(totals), axis, labels, std::move(terms), mode_of(reduction), {});
    };
    Tensor own = keep_where(old, is_last);
    // An old element that nothing is sent to stays, and is then a group by itself.
    if (!include_self) own = hide_where(std::move(own), mask_of(reduce(last, Reduction::count, source)));
    const Tensor sent = mode == ScatterMode::div ? 1 / as_double(source) : source;
    const Tensor labels = joined({last, last}, axis);
    const Groups places{
        .reduce = [&](Reduction reduction, const Tensor& values) { return reduce(labels, reduction, values); },
        .spread = [&](const Tensor& each) { return gather(each, axis, labels); }};
    const Tensor both =
        pull_statistic({reduction_of(mode)}, joined({as_type(own, sent.dtype), sent}, axis), arrived, places);
    const index_t length = indices.shape[axis];
    const Tensor of_sent = part(both, axis, length, length);
    add_to_source(mode == ScatterMode::div ? -of_sent * sent * sent : of_sent, d);
    return gather(part(both, axis, 0, length), axis, last);
  }

  void add_to_source(Tensor term, Cotangents& d) const {
    if (!d.wants(1)) return;
    if (mode == ScatterMode::sub) term = -std::move(term);
    // The source may be longer than the indices, or a single element.
    for (std::size_t i = 0; i < d.shape(1).size(); ++i) term = padded(term, i, 0, d.shape(1)[i] - term.shape[i]);
    d.add(1, std::move(term));
  }
};

/// The part of the source that is sent.
Tensor sent_part(const Operand& source, const Tensor& indices, DType dtype) {
  if (source.kind == Operand::Kind::gap) return unspecified(step_name, dtype, indices.shape, indices.device);
  Tensor values =
      source.kind == Operand::Kind::tensor ? source.tensor : full(step_name, dtype, {}, source.number, indices.device);
  if (values.rank() == 0) return expanded(std::move(values), indices.shape);
  for (std::size_t i = 0; i < indices.shape.size(); ++i) values = part(std::move(values), i, 0, indices.shape[i]);
  return values;
}

}  // namespace

Tensor record_scatter(Tensor x, std::size_t axis, const Tensor& indices, Operand source, ScatterMode mode,
                      ScatterOptions options) {
  Recorder recorder("scatter", {&x, &source.tensor});
  const auto along = static_cast<int>(axis);
  const bool keeps_values = needs_values(reduction_of(mode));
  recorder.rule.is_first_order = reduction_of(mode) == Reduction::prod;
  ScatterPull pull{.axis = along,
                   .mode = mode,
                   .include_self = options.include_self,
                   .indices = saved(with_an_axis(indices)),
                   .source = Tensor(),
                   .old = Tensor()};
  if (mode != ScatterMode::update) {
    pull.source = saved_if(keeps_values, sent_part(source, pull.indices, x.dtype));
    if (!ScatterPull::only_adds(mode, options.include_self, x)) {
      pull.old = saved_if(keeps_values, gather(x, along, pull.indices));
    }
  }
  return recorder.finish(scatter(untraced(std::move(x)), along, indices, untraced(std::move(source)), mode, options),
                         std::move(pull));
}

}  // namespace mt::detail::gradients
