// Reductions, order statistics, scans, series, groups, distributions and fits.
#include "mt/distributions.hpp"
#include "mt/fits.hpp"
#include "mt/fuse.hpp"
#include "mt/groups.hpp"
#include "mt/moments.hpp"
#include "mt/sampling.hpp"
#include "mt/scans.hpp"
#include "mt/series.hpp"
#include "python/binder.hpp"
#include "python/promotion.hpp"

namespace mt::detail::python {
namespace {

using enum Reduction;
using OptionalType = std::optional<DType>;
using OptionalCount = std::optional<index_t>;

struct Named {
  const char* name;
  Reduction reduction;
  const char* doc;
};

/// The sum of no elements at all is 0, as the array API has it. That of gaps alone is still a gap.
index_t fewest(const Tensor& x, OptionalCount min_count) { return min_count.value_or(x.size() == 0 ? 0 : 1); }

/// `reduce(x)` in the `dtype` that NumPy's reductions take: the elements are cast to it, and so is the result.
template <class Reduce>
Tensor computed_in(OptionalType dtype, const Tensor& x, Reduce reduce) {
  if (!dtype) return reduce(x);
  return as_type(x.dtype == *dtype ? reduce(x) : fuse([&] { return reduce(cast(x, *dtype)); }), *dtype);
}

void bind_reductions(const Binder& bind) {
  for (const Named named : {
           Named{"count", count, "The number of specified elements; never a gap."},
           Named{"min", amin, "The smallest specified element, or NaN if one is; a gap where there are none."},
           Named{"max", amax, "The largest specified element, or NaN if one is; a gap where there are none."},
           Named{"argmin", argmin, "The position of the first smallest specified element; a gap where there are none."},
           Named{"argmax", argmax, "The position of the first largest specified element; a gap where there are none."},
           Named{"all", all, "Whether no specified element is zero; a gap where all are gaps."},
           Named{"any", any, "Whether some specified element is not zero; a gap where all are gaps."},
       }) {
    bind(
        named.name, named.doc,
        [named](const Tensor& x, const Axes& axis, bool keepdims, OptionalCount min_count) {
          return reduce(named.name, named.reduction, x, reduced_type(named.reduction, x.dtype), axis,
                        {0, fewest(x, min_count), keepdims});
        },
        "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, "min_count"_a = nb::none());
  }
  for (const Named named : {
           Named{"sum", sum, "The sum of the specified elements; a gap where all are gaps, unless min_count is 0."},
           Named{"prod", prod,
                 "The product of the specified elements; a gap where all are gaps, unless min_count is 0."},
           Named{"mean", mean, "The mean of the specified elements; a gap where there are none."},
       }) {
    bind(
        named.name, named.doc,
        [named](const Tensor& given, const Axes& axis, OptionalType dtype, bool keepdims, OptionalCount min_count) {
          return computed_in(dtype, given, [&](const Tensor& x) {
            return reduce(named.name, named.reduction, x, reduced_type(named.reduction, x.dtype), axis,
                          {0, fewest(x, min_count), keepdims});
          });
        },
        "x"_a, "axis"_a = nb::none(), "dtype"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
        "min_count"_a = nb::none());
  }
  bind(
      "_var", "The variance, or its square root.",
      [](const Tensor& given, const Axes& axis, OptionalType dtype, bool is_root, index_t ddof, bool keepdims,
         index_t min_count) {
        return computed_in(dtype, given, [&](const Tensor& x) {
          return reduce(is_root ? "std" : "var", is_root ? stddev : var, x, real_type(x.dtype), axis,
                        {ddof, min_count, keepdims});
        });
      },
      "x"_a, "axis"_a.none(), "dtype"_a.none(), "is_root"_a, "ddof"_a, "keepdims"_a, "min_count"_a);
}

void bind_moments(const Binder& bind) {
  bind(
      "norm", "The vector p-norm of the specified elements; a gap where there are none.",
      [](const Tensor& x, const Axes& axis, double p, bool keepdims, index_t min_count) {
        return norm(x, real_type(x.dtype), axis, {p, min_count, keepdims});
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "p"_a = 2, "keepdims"_a = false, "min_count"_a = 1);
  bind(
      "logsumexp", "log(sum(exp(x))) of the specified elements, without overflow; a gap where there are none.",
      [](const Tensor& x, const Axes& axis, bool keepdims, index_t min_count) {
        return detail::logsumexp(x, real_type(x.dtype), axis, {min_count, keepdims});
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, "min_count"_a = 1);
  bind(
      "average", "The weighted mean over the places where value and weight are both specified. The weights broadcast.",
      [](const Tensor& x, const Tensor& weights, const Axes& axis, bool keepdims, index_t min_count) {
        return detail::average(x, weights, real_type(promote(x.dtype, weights.dtype)), axis, {min_count, keepdims});
      },
      "x"_a, "weights"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, "min_count"_a = 1);
  bind(
      "cov", "The covariance of each pair of rows, over the columns where both are specified.",
      [](const Tensor& x, double ddof) { return cov(x, real_type(x.dtype), ddof); }, "x"_a, nb::kw_only(),
      "ddof"_a = 1);
  bind(
      "corrcoef", "Pearson's correlation of each pair of rows, over the columns where both are specified.",
      [](const Tensor& x) { return corrcoef(x, real_type(x.dtype)); }, "x"_a);
  bind(
      "lstsq", "Fits each line of y to the columns of design, over its specified rows; gaps if they are too few.",
      [](const Tensor& design, const Tensor& y, int axis) { return lstsq(design, y, real_type(y.dtype), axis); },
      "design"_a, "y"_a, "axis"_a = 0);
  bind(
      "polyfit", "Fits a polynomial in t to the specified values of each line of y. The highest power comes first.",
      [](const Tensor& t, const Tensor& y, index_t degree, int axis) {
        return polyfit(t, y, real_type(y.dtype), degree, axis);
      },
      "t"_a, "y"_a, "degree"_a, "axis"_a = 0);
}

void bind_order(const Binder& bind) {
  bind(
      "median", "The middle of the specified elements, or NaN if one is; a gap where there are none.",
      [](const Tensor& x, const Axes& axis, bool keepdims, index_t min_count) {
        return quantile("median", x, real_type(x.dtype), 0.5, axis, {min_count, keepdims});
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, "min_count"_a = 1);
  bind(
      "_quantile", "One quantile.",
      [](const Tensor& x, double q, const Axes& axis, bool keepdims, index_t min_count) {
        return quantile("quantile", x, real_type(x.dtype), q, axis, {min_count, keepdims});
      },
      "x"_a, "q"_a, "axis"_a.none(), "keepdims"_a, "min_count"_a);
  bind(
      "quantiles", "The quantile of the specified elements for each of qs, stacked on a new first axis.",
      [](const Tensor& x, const std::vector<double>& qs, const Axes& axis, bool keepdims, index_t min_count) {
        return quantiles(x, real_type(x.dtype), qs, axis, {min_count, keepdims});
      },
      "x"_a, "qs"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, "min_count"_a = 1);
  bind("_sort", "Each line in order.", sort, "x"_a, "axis"_a, "order"_a);
  bind("_argsort", "Where each element of sort comes from.", argsort, "x"_a, "axis"_a, "order"_a);
  bind(
      "_topk", "The first k of sort and argsort.",
      [](const Tensor& x, index_t k, int axis, Order order) {
        Sorted top = topk(x, k, axis, order);
        return std::vector{std::move(top.values), std::move(top.indices)};
      },
      "x"_a, "k"_a, "axis"_a, "order"_a);
  bind(
      "_searchsorted", "Where values go in a sorted vector.",
      [](const Tensor& sorted, const Tensor& values, Side side) {
        return searchsorted(promote(sorted.dtype, values.dtype), sorted, values, side);
      },
      "sorted"_a, "values"_a, "side"_a);
  bind("keep_top_k", "Hides all but the k largest specified elements of each line.", keep_top_k, "logits"_a, "k"_a,
       "axis"_a = -1);
  bind("keep_top_p", "Hides all but the fewest largest elements of each line whose softmax adds up to p.", keep_top_p,
       "logits"_a, "p"_a, "axis"_a = -1);
  bind("sample", "Draws a position from each line by its weights, given a number in [0, 1) for each. Never a gap's.",
       sample, "weights"_a, "uniforms"_a, "axis"_a = -1);
}

void bind_distributions(const Binder& bind) {
  bind("bin_labels", "The bin of each element; a gap for a gap, a NaN or a value outside the edges.", bin_labels, "x"_a,
       "edges"_a);
  bind("histogram", "The number of specified elements between each two edges.", histogram, "x"_a, "edges"_a);
  bind(
      "_unique", "The distinct values and their counts.",
      [](const Tensor& x) {
        auto [values, counts] = unique(x);
        return std::vector{std::move(values), std::move(counts)};
      },
      "x"_a);
  bind("rankdata", "The rank of each value among the specified ones of its line, from 1. Gaps stay.", rankdata, "x"_a,
       "axis"_a);
  bind(
      "sigma_clip", "x with gaps for what lies more than sigma spreads from the median, in rounds.",
      [](Tensor x, const Axes& axis, double sigma, index_t max_iterations, bool robust) {
        return sigma_clip(std::move(x), axis, {sigma, max_iterations, robust});
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "sigma"_a = 3, "max_iterations"_a = 5, "robust"_a = false);
}

void bind_scans(const Binder& bind) {
  const auto bind_scan = [&](const char* name, Scan kind, DType (*result)(DType), const char* doc) {
    const char* const call = Binder::call_of(name);
    bind(
        name, doc, [=](const Tensor& x, int axis) { return scan(call, kind, x, result(x.dtype), axis); }, "x"_a,
        "axis"_a);
  };
  const auto same = [](DType dtype) { return dtype; };
  bind_scan("_cumsum", Scan::cumsum, sum_type, "The running sum.");
  bind_scan("_cumprod", Scan::cumprod, sum_type, "The running product.");
  bind_scan("cummin", Scan::cummin, same, "The smallest value so far. It steps over gaps and keeps them.");
  bind_scan("cummax", Scan::cummax, same, "The largest value so far. It steps over gaps and keeps them.");
  bind_scan("fill_forward", Scan::fill_forward, same, "Fills each gap with the nearest specified value before it.");
  bind_scan("fill_backward", Scan::fill_backward, same, "Fills each gap with the nearest specified value after it.");
  bind_scan("softmax", Scan::softmax, real_type, "exp(x) over its sum, of the specified elements only. Gaps stay.");
  bind_scan("log_softmax", Scan::log_softmax, real_type, "The logarithm of softmax. Gaps stay.");
  bind(
      "fill_forward_at_most", "Fills the first `limit` gaps after each specified value with that value.",
      [](Tensor x, int axis, index_t limit) {
        return fill_at_most("fill_forward_at_most", std::move(x), axis, limit, false);
      },
      "x"_a, "axis"_a, "limit"_a);
  bind(
      "fill_backward_at_most", "Fills the last `limit` gaps before each specified value with that value.",
      [](Tensor x, int axis, index_t limit) {
        return fill_at_most("fill_backward_at_most", std::move(x), axis, limit, true);
      },
      "x"_a, "axis"_a, "limit"_a);
  bind(
      "interpolate", "Fills each gap from the straight line between its specified neighbours. Gaps at the ends stay.",
      [](const Tensor& x, int axis, OptionalCount max_gap, std::optional<Tensor> coordinates) {
        InterpolateOptions options{.max_gap = max_gap};
        if (coordinates) options.coordinates = wrap<double>(as_type(*std::move(coordinates), DType::float64));
        return interpolate(x, real_type(x.dtype), axis, options);
      },
      "x"_a, "axis"_a, nb::kw_only(), "max_gap"_a = nb::none(), "coordinates"_a = nb::none());
  bind(
      "ewm_mean", "The mean of the specified values so far, where one d places back weighs (1 - alpha)**d. Gaps stay.",
      [](const Tensor& x, int axis, double alpha) { return ewm_mean(x, real_type(x.dtype), axis, alpha); }, "x"_a,
      "axis"_a, "alpha"_a);
}

void bind_groups(const Binder& bind) {
  for (const Named named : {
           Named{"count_by", count, "The number of specified elements that have each label along an axis."},
           Named{"sum_by", sum, "The sum of the specified elements that have each label; a gap where there are none."},
           Named{"mean_by", mean,
                 "The mean of the specified elements that have each label; a gap where there are none."},
           Named{"amin_by", amin, "The smallest specified element that has each label; a gap where there are none."},
           Named{"amax_by", amax, "The largest specified element that has each label; a gap where there are none."},
       }) {
    bind(
        named.name, named.doc,
        [named](const Tensor& x, int axis, const Integers& labels, index_t groups, index_t min_count) {
          return reduce_by(named.name, named.reduction, x, reduced_type(named.reduction, x.dtype), axis, labels, groups,
                           {0, min_count});
        },
        "x"_a, "axis"_a, "labels"_a, "groups"_a, nb::kw_only(), "min_count"_a = 1);
  }
  bind(
      "var_by", "The variance of the specified elements that have each label; a gap where there are none.",
      [](const Tensor& x, int axis, const Integers& labels, index_t groups, index_t ddof, index_t min_count) {
        return reduce_by("var_by", var, x, real_type(x.dtype), axis, labels, groups, {ddof, min_count});
      },
      "x"_a, "axis"_a, "labels"_a, "groups"_a, nb::kw_only(), "ddof"_a = 0, "min_count"_a = 1);
  bind(
      "median_by", "The median of the specified elements that have each label; a gap where there are none.",
      [](const Tensor& x, int axis, const Integers& labels, index_t groups, index_t min_count) {
        return quantile_by("median_by", x, real_type(x.dtype), 0.5, axis, labels, groups, {min_count});
      },
      "x"_a, "axis"_a, "labels"_a, "groups"_a, nb::kw_only(), "min_count"_a = 1);
  bind(
      "quantile_by", "A quantile of the specified elements that have each label; a gap where there are none.",
      [](const Tensor& x, double q, int axis, const Integers& labels, index_t groups, index_t min_count) {
        return quantile_by("quantile_by", x, real_type(x.dtype), q, axis, labels, groups, {min_count});
      },
      "x"_a, "q"_a, "axis"_a, "labels"_a, "groups"_a, nb::kw_only(), "min_count"_a = 1);
}

}  // namespace

void bind_statistics(const Binder& bind) {
  bind_reductions(bind);
  bind_moments(bind);
  bind_order(bind);
  bind_distributions(bind);
  bind_scans(bind);
  bind_groups(bind);
}

}  // namespace mt::detail::python
