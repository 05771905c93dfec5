// Records of the scans and of softmax. The hint is the axis.
#include "reference/scans.hpp"

#include <cmath>

#include "table/typed.hpp"

namespace mt::test {
namespace {

std::vector<Outline> large_scans() {
  return {{{70001}, {{0}}},       // one long line, split into chunks
          {{130, 521}, {{1}}},    // many rows
          {{9, 4203}, {{1}}},     // rows that are longer than a tile
          {{17, 4200}, {{0}}},    // columns, in several tiles
          {{33, 1100}, {{0}}},    // columns that are just too long to be taken whole
          {{3001, 3}, {{1}}},     // very short rows
          {{22001, 3}, {{0}}},    // a few very long columns
          {{1100, 70}, {{0}}},    // long columns, split into chunks
          {{5, 40, 21}, {{1}}}};  // lines on both sides
}

DType same_type(DType type) { return type; }

/// Reshapes the values so that the answers along a line of `length` still depend on each.
using Prepare = Array (*)(Array x, index_t length, Random& random);

Array as_drawn(Array x, index_t /*length*/, Random& /*random*/) { return x; }

Array for_sums(Array x, index_t /*length*/, Random& /*random*/) { return without_extremes(std::move(x)); }

/// A long product of ordinary values is soon zero or infinite.
Array for_products(Array x, index_t length, Random& /*random*/) {
  if (length <= 3) return x;
  return as_mild_factors(without_extremes(std::move(x)), length);
}

/// Among many values the extremes come early, so half of the cases swing wider and wider.
Array for_extremes(Array x, index_t length, Random& random) {
  if (length < 16 || random.chance(0.5)) return x;
  for (index_t i = 0; i < x.size(); ++i) {
    const Real value = x.values[i] * static_cast<Real>(i + 1) / static_cast<Real>(x.size());
    x.values[i] = is_floating_type(x.type) ? rounded(value, x.type) : wrapped(to_wide(value), x.type);
  }
  return x;
}

struct Rule {
  plain::LineRule line;
  DType (*result)(DType);
  Prepare prepare;
};

/// Fills in the input and the answer of `trial`, and returns the axis.
int draw_scan(Draw& draw, const Rule& rule, Trial& trial) {
  draw.fit_rank(1, max_rank);
  const int axis = draw.hint ? static_cast<int>(draw.hint->front()) : draw.axis(draw.rank());
  trial.inputs.push_back(rule.prepare(draw.array(), draw.shape[from_start(axis, draw.rank())], draw.random));
  trial.expected = plain::along(trial.inputs[0], axis, rule.result(draw.type), rule.line);
  return axis;
}

/// `parts` is for the types whose intermediates are not rounded below the compute type.
template <Types Set = Types::every, class Function, class Parts = std::nullptr_t>
Record scan(const char* name, Rule rule, Function function, Parts parts = nullptr) {
  return {name, Set, large_scans(), [=](Draw& draw) {
            Trial trial;
            const int axis = draw_scan(draw, rule, trial);
            trial.call = typed<Set>(draw, [=](auto in) { return function(in[0], axis); });
            if constexpr (!std::is_null_pointer_v<Parts>) {
              if (is_floating_type(draw.type) && compute_type(draw.type) == draw.type) {
                trial.parts = typed<Types::floating>(draw, [=](auto in) { return parts(in[0], axis); });
              }
            }
            return trial;
          }};
}

template <class T>
MaskedTensor<T> less_largest(const MaskedTensor<T>& x, int axis) {
  return x - amax(x, axis, {.keepdims = true});
}

}  // namespace

void add_scans(Table& records) {
  Table added = {
      scan<Types::numeric>("diff", {plain::diff, same_type, as_drawn},
                           [](const auto& x, int axis) { return diff(x, axis); }),
      scan("cumsum", {plain::cumsum, type_of_sum, for_sums},
           [](auto x, int axis) { return cumsum(std::move(x), axis); }),
      scan("cumprod", {plain::cumprod, type_of_sum, for_products},
           [](auto x, int axis) { return cumprod(std::move(x), axis); }),
      scan("cummin", {plain::cummin, same_type, for_extremes},
           [](auto x, int axis) { return cummin(std::move(x), axis); }),
      scan("cummax", {plain::cummax, same_type, for_extremes},
           [](auto x, int axis) { return cummax(std::move(x), axis); }),
      scan("fill_forward", {plain::fill_forward, same_type, as_drawn},
           [](auto x, int axis) { return fill_forward(std::move(x), axis); }),
      scan("fill_backward", {plain::fill_backward, same_type, as_drawn},
           [](auto x, int axis) { return fill_backward(std::move(x), axis); }),
      scan(
          "softmax", {plain::softmax, type_of_mean, as_drawn},
          [](auto x, int axis) { return softmax(std::move(x), axis); },
          [](const auto& x, int axis) {
            const auto weights = exp(less_largest(x, axis));
            return weights / sum(weights, axis, {.keepdims = true});
          }),
      scan(
          "log_softmax", {plain::log_softmax, type_of_mean, as_drawn},
          [](auto x, int axis) { return log_softmax(std::move(x), axis); },
          [](const auto& x, int axis) {
            const auto shifted = less_largest(x, axis);
            return shifted - log(sum(exp(shifted), axis, {.keepdims = true}));
          }),
  };
  // It is a subtraction of two views, whose paths have their own cases.
  added.front().large = {{{130, 521}, {{1}}}};
  records.insert(records.end(), added.begin(), added.end());
}

}  // namespace mt::test
