// The rules of scans, softmax, fills, interpolation and exponential smoothing.
#include "mt/scans.hpp"

#include <utility>

#include "mt/series.hpp"
#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"

namespace mt::detail::gradients {
namespace {

Tensor flipped(Tensor x, std::size_t axis) { return flip(std::move(x), axis); }

/// At each position, the sum of the specified terms from there on.
Tensor sums_to_end(Tensor terms, std::size_t axis) {
  return flipped(scanned(Scan::fill_forward, scanned(Scan::cumsum, flipped(std::move(terms), axis), axis), axis), axis);
}

/// For a result each of whose elements is a copy of the nearest earlier or later one that `sources` specifies.
Tensor pull_copies(const Tensor& sources, Scan fill, std::size_t axis, Tensor dy) {
  Tensor total = no_part(dy.shape, dy);
  return add_at(std::move(total), axis, scanned(fill, within(positions(sources, axis), sources), axis), std::move(dy));
}

/// The first zero of a line gets the products that it would have without itself, and what follows it gets nothing.
Tensor pull_cumprod(const Tensor& x, std::size_t axis, const Tensor& dy) {
  const Tensor zeros = scanned(Scan::cumsum, !x, axis);
  const Tensor is_first_zero = equals(x, 0) & equals(zeros, 1);
  const Tensor factors = choose(is_first_zero, 1, as_double(x));
  const Tensor terms = dy * scanned(Scan::cumprod, factors, axis);
  return choose(is_first_zero, sums_to_end(terms, axis),
                sums_to_end(hide_where(terms, zeros > 0), axis) / hide_where(factors, zeros > 0));
}

Tensor pull_softmax(Scan kind, const Tensor& y, std::size_t axis, const Tensor& dy) {
  const auto less = [&](Tensor term) {
    const Join join = is_same_plane(dy.mask, y.mask) ? Join::both : Join::either;
    return compute(Operation::subtract, dy, std::move(term), join);
  };
  if (kind == Scan::softmax) return y * less(reduced(Reduction::sum, dy * y, axis));
  return less(compute(Operation::exp, y) * reduced(Reduction::sum, dy, axis));
}

/// `interpolate` with no limit, by the `coordinates` of its positions along `axis`.
Tensor interpolated(const Tensor& x, const Tensor& coordinates, std::size_t axis) {
  const auto before = [&](const Tensor& values) { return scanned(Scan::fill_forward, values, axis); };
  const auto after = [&](const Tensor& values) { return scanned(Scan::fill_backward, values, axis); };
  const Tensor places = within(coordinates, x);
  const Tensor start = hide_where(before(places), mask_of(x));
  const Tensor fraction = (coordinates - start) / (after(places) - start);
  return coalesce(step_name, DType::float64, x, before(x) * (1 - fraction) + after(x) * fraction);
}

}  // namespace

Tensor record_scan(const char* call, Scan kind, Tensor x, int axis) {
  Recorder recorder(call, {&x});
  const std::size_t along = resolve_axis(call, axis, x.shape);
  const DType dtype = x.dtype;
  const auto run = [&] { return scan(call, kind, untraced(std::move(x)), dtype, axis); };
  if (kind == Scan::softmax || kind == Scan::log_softmax) {
    if (is_half(dtype)) {
      Pull pull = [=, x = saved(x)](const Tensor& dy, Cotangents& d) {
        d.add(0, pull_softmax(kind, scanned(kind, as_type(x, dy.dtype), along), along, dy));
      };
      return recorder.finish(run(), std::move(pull));
    }
    return recorder.finish_and_keep(
        run(), [=](const Tensor& dy, Cotangents& d) { d.add(0, pull_softmax(kind, d.result(), along, dy)); });
  }
  const bool is_extreme = kind == Scan::cummin || kind == Scan::cummax;
  recorder.rule.is_first_order = kind == Scan::cumprod;
  Pull pull = [=, x = saved_if(is_extreme || kind == Scan::cumprod, untraced(x))](Tensor dy, Cotangents& d) {
    if (kind == Scan::cumsum) return d.add(0, within(sums_to_end(std::move(dy), along), x));
    if (kind == Scan::cumprod) return d.add(0, pull_cumprod(x, along, dy));
    if (!is_extreme) return d.add(0, pull_copies(x, kind, along, std::move(dy)));
    // The latest of equal values is the one that counts.
    d.add(0, pull_copies(keep_where(x, same(x, scanned(kind, x, along))), Scan::fill_forward, along, std::move(dy)));
  };
  return recorder.finish(run(), std::move(pull));
}

Tensor record_fill(const char* call, const Tensor& x, int axis, bool is_backward, Tensor y) {
  return Recorder(call, {&x}).finish(std::move(y), [=, x = outline(x)](Tensor dy, Cotangents& d) {
    d.add(0, pull_copies(x, is_backward ? Scan::fill_backward : Scan::fill_forward, axis_of(x, axis), std::move(dy)));
  });
}

Tensor record_ewm_mean(const Tensor& x, int axis, double alpha, Tensor y) {
  if (alpha == 1) return record_copy("ewm_mean", x, std::move(y));
  return Recorder("ewm_mean", {&x}).finish(std::move(y), [=, x = outline(x)](const Tensor& dy, Cotangents& d) {
    const std::size_t along = axis_of(x, axis);
    // With no gaps, `ewm_mean` is the sum of decaying terms over this sum of weights.
    const Tensor totals = scanned(Scan::cumsum, compute(Operation::pow, 1 - alpha, positions(x, along)), along);
    const auto decaying_sums = [&](Tensor terms) {
      return ewm_mean(std::move(terms), DType::float64, axis, alpha) * totals;
    };
    const Tensor terms = dy / decaying_sums(as_double(mask_of(x)));
    const Tensor sums = flipped(decaying_sums(flipped(filled(terms, 0), along)), along);
    d.add(0, within(within(sums, x), scanned(Scan::fill_backward, keep_where(mask_of(dy), mask_of(dy)), along)));
  });
}

Tensor record_interpolate(const Tensor& x, int axis, const Tensor* coordinates, Tensor y) {
  const std::size_t along = axis_of(x, axis);
  const Tensor places = coordinates != nullptr ? *coordinates : as_double(positions(x, along));
  Recorder recorder("interpolate", {&x, &places});
  Pull pull = [along, x = saved_if(recorder.wants(1), x), places = saved(places)](Tensor dy, Cotangents& d) {
    const auto formula = [&](const std::vector<Tensor>& in) {
      return interpolated(in[0], reshaped(in[1], with_ones(x.shape, ~AxisSet().set(along))), along);
    };
    const std::vector<Tensor> terms = pull_through(formula, {as_double(x), places}, std::move(dy), d);
    for (const std::size_t i : {0, 1}) {
      if (d.wants(i)) d.add(i, terms[i]);
    }
  };
  return recorder.finish(std::move(y), std::move(pull));
}

}  // namespace mt::detail::gradients
