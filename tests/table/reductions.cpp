// Records of the reductions. The hint is the axes.
#include "reference/reductions.hpp"

#include <cmath>

#include "table/typed.hpp"

namespace mt::test {
namespace {

using plain::ReductionOptions;

std::vector<Outline> large_reductions() {
  return {{{150001}, {{0}}},            // one long run, split into chunks
          {{260, 259}, {{1}}},          // many rows
          {{37, 2100}, {{0}}},          // columns, in more than one tile
          {{22001, 3}, {{1}}},          // very short rows
          {{22001, 3}, {{0}}},          // a few very long columns
          {{1031, 21}, {{0}}},          // more of them, which still go end to end
          {{3, 22001}, {{0}}},          // very short columns
          {{3, 22001}, {{1}}},          // a few very long rows
          {{1100, 70}, {{0}}},          // long columns, split into chunks
          {{7, 90, 110}, {{1}}},        // kept axes on both sides
          {{5, 9, 21, 70}, {{1, 3}}},   // reduced axes that cannot be merged
          {{9, 30, 31, 9}, {{0, 2}}}};  // likewise, with a kept axis innermost
}

DType same_type(DType type) { return type; }
DType index_type(DType /*type*/) { return DType::int64; }
DType boolean_type(DType /*type*/) { return DType::boolean; }

/// Reshapes the values so that the answer for `length` of them still depends on each.
using Prepare = Array (*)(Array x, index_t length, Random& random);

Array for_sums(Array x, index_t /*length*/, Random& /*random*/) { return without_extremes(std::move(x)); }

/// A long product of ordinary values is zero or infinite, whichever of them it misses.
Array for_products(Array x, index_t length, Random& /*random*/) {
  x = without_extremes(std::move(x));
  if (length <= 3) return x;
  return as_mild_factors(std::move(x), length);
}

/// Among many small integers the extremes come early, so some cases get a few that are greater, anywhere.
Array for_extremes(Array x, index_t length, Random& random) {
  if (x.type == DType::boolean || length < 16 || random.chance(0.3)) return x;
  for (Real& value : x.values) {
    if (value == 0) value = 1;
    if (random.chance(3 / static_cast<double>(length))) value = random.pick<Real>({info(x.type).lowest, 127});
  }
  return x;
}

/// Leaves about one zero in each group, or one value that is not zero.
Array for_truth(Array x, index_t length, Random& random) {
  const bool mostly_zero = random.chance(0.5);
  for (Real& value : x.values) {
    if (random.chance(1 / static_cast<double>(length + 1)) != mostly_zero) {
      value = 0;
    } else if (value == 0) {
      value = 1;
    }
  }
  return x;
}

struct Rule {
  plain::Reducer reducer;
  DType (*result)(DType);
  Prepare prepare;
};

/// The arguments after the tensor, as the library takes them.
struct Arguments {
  Axes axes;
  ReduceOptions options;
  VarianceOptions variance;
  std::vector<int> listed_axes;
};

/// Fills in the inputs and the answer of `trial`.
Arguments draw_reduction(Draw& draw, const Rule& rule, Trial& trial) {
  ReductionOptions options;
  const auto [axes, every_axis, length] = draw.reduced_axes();
  options.axes = axes;
  options.ddof = draw.note("ddof", draw.random.pick({0, 0, 1, 2}));
  options.min_count = draw.note("min_count", draw.random.pick<index_t>({0, 0, 1, 1, 1, 2, length * 7 / 10}));
  options.keepdims = draw.random.chance(0.3);

  trial.inputs.push_back(rule.prepare(draw.array(), length, draw.random));
  trial.expected = plain::reduce(trial.inputs[0], rule.result(draw.type), options, rule.reducer);
  return {every_axis ? all_axes : Axes(options.axes),
          {options.min_count, options.keepdims},
          {options.ddof, options.min_count, options.keepdims},
          options.axes};
}

/// `parts` is for the types whose intermediates are not rounded below the compute type.
template <class Function, class Parts = std::nullptr_t>
Record reduction(const char* name, Rule rule, Function function, Parts parts = nullptr) {
  return {name, Types::every, large_reductions(), [=](Draw& draw) {
            Trial trial;
            const Arguments arguments = draw_reduction(draw, rule, trial);
            trial.call = typed(draw, [=](auto in) { return function(in[0], arguments); });
            if constexpr (!std::is_null_pointer_v<Parts>) {
              if (compute_type(draw.type) == draw.type) {
                trial.parts = typed(draw, [=](auto in) { return parts(in[0], arguments); });
              }
            }
            return trial;
          }};
}

/// Two accumulators take half of `x` each, and are merged.
template <class T>
Accumulator<T> in_halves(const MaskedTensor<T>& x, const Arguments& with) {
  Accumulator<T> first(with.axes, x.device());
  if (with.listed_axes.empty()) {
    first.add(x);
    return first;
  }
  Accumulator<T> second = first;
  const int axis = with.listed_axes.front();
  const auto part = [&](index_t begin, index_t end) {
    return transpose(slice(transpose(x, 0, axis), {range(begin, end)}), 0, axis);
  };
  first.add(part(0, x.shape(axis) / 2));
  second.add(part(x.shape(axis) / 2, x.shape(axis)));
  first.merge(second);
  return first;
}

/// Its kernels are the reductions' and the elementwise operations', which have the large cases.
template <class Result>
Record accumulation(const char* name, Rule rule, Result result) {
  Record record =
      reduction(name, rule, [=](const auto& x, const Arguments& with) { return result(in_halves(x, with), with); });
  record.large.clear();
  return record;
}

}  // namespace

void add_reductions(Table& records) {
  const Table added = {
      reduction(
          "count", {plain::count, index_type, for_sums},
          [](const auto& x, const Arguments& with) { return count(x, with.axes, with.options); },
          [](const auto& x, const Arguments& with) { return sum(x.mask(), with.axes, {0, with.options.keepdims}); }),
      reduction("sum", {plain::sum, type_of_sum, for_sums},
                [](const auto& x, const Arguments& with) { return sum(x, with.axes, with.options); }),
      reduction("prod", {plain::prod, type_of_sum, for_products},
                [](const auto& x, const Arguments& with) { return prod(x, with.axes, with.options); }),
      reduction(
          "mean", {plain::mean, type_of_mean, for_sums},
          [](const auto& x, const Arguments& with) { return mean(x, with.axes, with.options); },
          []<class T>(const MaskedTensor<T>& x, const Arguments& with) {
            const Indices counts = hide_equal(count(x, with.axes, with.options), 0);
            return sum(cast<real_t<T>>(x), with.axes, with.options) / counts;
          }),
      reduction("var", {plain::var, type_of_mean, for_sums},
                [](const auto& x, const Arguments& with) { return var(x, with.axes, with.variance); }),
      reduction(
          "stddev", {plain::stddev, type_of_mean, for_sums},
          [](const auto& x, const Arguments& with) { return stddev(x, with.axes, with.variance); },
          [](const auto& x, const Arguments& with) { return sqrt(var(x, with.axes, with.variance)); }),
      reduction("amin", {plain::amin, same_type, for_extremes},
                [](const auto& x, const Arguments& with) { return amin(x, with.axes, with.options); }),
      reduction("amax", {plain::amax, same_type, for_extremes},
                [](const auto& x, const Arguments& with) { return amax(x, with.axes, with.options); }),
      reduction("argmin", {plain::argmin, index_type, for_extremes},
                [](const auto& x, const Arguments& with) { return argmin(x, with.axes, with.options); }),
      reduction("argmax", {plain::argmax, index_type, for_extremes},
                [](const auto& x, const Arguments& with) { return argmax(x, with.axes, with.options); }),
      reduction(
          "all", {plain::all, boolean_type, for_truth},
          [](const auto& x, const Arguments& with) { return all(x, with.axes, with.options); },
          [](const auto& x, const Arguments& with) { return !any(!x, with.axes, with.options); }),
      reduction("any", {plain::any, boolean_type, for_truth},
                [](const auto& x, const Arguments& with) { return any(x, with.axes, with.options); }),
      accumulation("Accumulator::count", {plain::count, index_type, for_sums},
                   [](const auto& whole, const Arguments& with) { return whole.count(with.options); }),
      accumulation("Accumulator::sum", {plain::sum, type_of_sum, for_sums},
                   [](const auto& whole, const Arguments& with) { return whole.sum(with.options); }),
      accumulation("Accumulator::mean", {plain::mean, type_of_mean, for_sums},
                   [](const auto& whole, const Arguments& with) { return whole.mean(with.options); }),
      accumulation("Accumulator::var", {plain::var, type_of_mean, for_sums},
                   [](const auto& whole, const Arguments& with) { return whole.var(with.variance); }),
      accumulation("Accumulator::amin", {plain::amin, same_type, for_extremes},
                   [](const auto& whole, const Arguments& with) { return whole.amin(with.options); }),
      accumulation("Accumulator::amax", {plain::amax, same_type, for_extremes},
                   [](const auto& whole, const Arguments& with) { return whole.amax(with.options); }),
  };
  records.insert(records.end(), added.begin(), added.end());
}

}  // namespace mt::test
