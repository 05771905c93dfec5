// A statistic whose true value fits its type is not lost on the way, and 64-bit integers are not rounded too soon.
//
// Each case is drawn with ordinary values, for which the reference has its answer in long double. Its inputs are then
// multiplied by a power of two or moved by a huge integer. Both are exact, so the new answer follows from the old one.
// Every record must say how it follows, in `rules`, or why it does not, in `exemptions`.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "laws/driver.hpp"
#include "mt/modes.hpp"
#include "reference/reductions.hpp"
#include "support/settings.hpp"

namespace mt::test {
namespace {

/// Multiplying all these inputs by `c` multiplies the result by `c` to the power `degree`.
struct Factor {
  std::vector<std::size_t> inputs;
  int degree;
};

/// What adding one integer to the inputs of the first factor does to the result.
enum class Offset : std::uint8_t { no_rule, unseen, carried };

struct Rule {
  std::vector<std::string> records;
  std::vector<Factor> factors;
  Offset offset;
  /// If there are any, the rule is only for cases that have one of these notes.
  std::vector<std::string> notes = {};
};

/// A case takes the first rule that suits it.
const std::vector<Rule>& rules() {
  using enum Offset;
  const std::vector<Factor> none = {{{0}, 0}};
  const std::vector<Factor> linear = {{{0}, 1}};
  const std::vector<Factor> quadratic = {{{0}, 2}};
  const std::vector<Factor> scattered = {{{0, 2}, 1}};
  const auto mode = [](ScatterMode given) { return " mode=" + std::to_string(static_cast<int>(given)); };
  static const std::vector<Rule> all = {
      {{"count", "count_by", "Accumulator::count", "argmin", "argmax", "argsort", "topk indices"}, none, unseen},
      {{"all", "any", "nonzero", "sample"}, none, no_rule},
      {{"corrcoef"}, none, unseen},
      {{"norm"}, none, no_rule, {" p=0.000000"}},
      {{"sum", "sum_by", "Accumulator::sum", "cumsum", "norm", "norm of any power"}, linear, no_rule},
      {{"fold sum", "fold strict", "fold rescale"}, linear, no_rule},
      {{"fold_axis sum", "fold_axis strict", "fold_axis rescale"}, linear, no_rule},
      {{"convolve sum", "convolve strict", "convolve rescale"}, {{{0}, 1}, {{1}, 1}}, no_rule},
      {{"convolve mean"}, {{{0}, 1}, {{1}, 0}}, carried},
      {{"gaussian_filter"}, linear, carried},
      {{"mean", "mean_by", "Accumulator::mean", "avg_pool", "fold mean", "fold_axis mean"}, linear, carried},
      {{"amin", "amax", "amin_by", "amax_by", "Accumulator::amin", "Accumulator::amax"}, linear, carried},
      {{"cummin", "cummax", "max_pool", "sort", "topk values", "keep_top_k"}, linear, carried},
      {{"median", "quantile", "quantiles", "median_by", "quantile_by", "rolling quantiles"}, linear, carried},
      {{"unique values"}, linear, carried},
      {{"unique counts", "rankdata"}, none, unseen},
      {{"bin_labels", "histogram"}, {{{0, 1}, 0}}, unseen, {" edges=alike"}},
      {{"bin_labels", "histogram"}, {}, no_rule},
      {{"searchsorted"}, {{{0, 1}, 0}}, unseen},
      {{"sigma_clip"}, {}, carried},
      {{"average"}, {{{0}, 1}, {{1}, 0}}, carried},
      {{"interpolate", "ewm_mean"}, linear, carried},
      {{"interpolate by coordinates"}, {{{0}, 1}, {{1}, 0}}, no_rule},
      {{"lstsq"}, {{{0}, 1}, {{1}, -1}}, no_rule},
      {{"polyfit"}, linear, no_rule},
      {{"stddev"}, linear, unseen},
      {{"var", "var_by", "Accumulator::var", "cov"}, quadratic, unseen},
      {{"softmax", "log_softmax"}, {}, unseen},
      {{"logsumexp", "keep_top_p"}, {}, carried},
      {{"scaled_dot_product_attention"}, {{{2}, 1}}, no_rule},
      {{"scatter sums", "scatter sums of few"}, scattered, carried, {mode(ScatterMode::mean)}},
      {{"scatter sums", "scatter sums of few"}, scattered, no_rule},
      {{"scatter extremes"}, scattered, carried},
      // The notes are places in the list of statistics of `table/rolling.cpp`.
      {{"rolling reductions"}, linear, no_rule, {" statistic=1"}},
      {{"rolling reductions"}, linear, carried, {" statistic=2", " statistic=5", " statistic=6"}},
      {{"rolling reductions"}, quadratic, unseen, {" statistic=3"}},
      {{"rolling reductions"}, linear, unseen, {" statistic=4"}},
      {{"rolling reductions"}, none, no_rule},
  };
  return all;
}

struct Exemption {
  std::vector<std::string> records_or_families;
  const char* reason;
};

const std::vector<Exemption>& exemptions() {
  static const std::vector<Exemption> all = {
      {{"elementwise", "diff"}, "each step is rounded to its type, as IEEE 754 says"},
      {{"matmul", "outer", "tensordot", "partial_conv"}, "products are summed in their own type, as BLAS does"},
      {{"prod", "cumprod", "scatter products"}, "the degree is the count of each line; tests/unit has their extremes"},
      {{"runtime", "index_select", "gather", "scatter update", "masked_scatter", "masked_select", "compressed",
        "fill_forward", "fill_backward", "fill_forward_at_most", "fill_backward_at_most", "unfold", "unfold_axis",
        "rolling"},
       "elements are only made or moved"},
      {{"index_select of few", "gather of few", "scatter updates of few", "masked_scatter of few",
        "masked_select of few"},
       "elements are only moved"},
  };
  return all;
}

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

const Rule* find_rule(const std::string& record, const std::string& notes) {
  const auto is_noted = [&](const std::string& note) { return (notes + ' ').find(note + ' ') != std::string::npos; };
  const auto found = std::ranges::find_if(rules(), [&](const Rule& rule) {
    return has(rule.records, record) && (rule.notes.empty() || std::ranges::any_of(rule.notes, is_noted));
  });
  return found == rules().end() ? nullptr : &*found;
}

/// The least and the greatest power of two, as exponents, that keep all of `x` exact and finite.
std::pair<int, int> room_of(const Array& x) {
  const TypeInfo& type = info(x.type);
  const int top = std::ilogb(type.highest);
  const int bottom = std::ilogb(type.smallest);
  std::pair room(bottom - top, top - bottom);
  for (const Real value : x.values) {
    if (value == 0 || !std::isfinite(value)) continue;
    int exponent = 0;
    const auto digits = static_cast<std::uint64_t>(std::ldexp(std::abs(std::frexp(value, &exponent)), 64));
    room.first = std::max(room.first, bottom - (exponent - 64 + __builtin_ctzll(digits)));
    room.second = std::min(room.second, top - (exponent - 1));
  }
  return room;
}

/// Takes the inputs or the result to an end of the range, or else anywhere. Gives the exponent that the result gains.
int multiply(Trial& trial, const Factor& factor, Random& random) {
  if (!is_floating_type(trial.inputs[factor.inputs[0]].type)) return 0;
  auto [least, most] = room_of(trial.inputs[factor.inputs[0]]);
  for (const std::size_t input : factor.inputs) {
    const auto [below, above] = room_of(trial.inputs[input]);
    least = std::max(least, below);
    most = std::min(most, above);
  }
  const int degree = std::max(factor.degree, 1);
  const auto [lowest, highest] = is_floating_type(trial.expected.type) ? room_of(trial.expected) : std::pair(0, 0);
  const int anywhere = static_cast<int>(random.between(least, most));
  const int power =
      std::clamp(random.pick({most, most, least, highest / degree, lowest / degree, anywhere}), least, most);
  for (const std::size_t input : factor.inputs) {
    for (Real& value : trial.inputs[input].values) value = std::ldexp(value, power);
  }
  return power * factor.degree;
}

/// Where an answer says too little for a new one to follow, any number will do, but the gaps must still be right.
struct Changed {
  Trial trial;
  std::vector<index_t> unknown = {};
};

Changed multiplied(Trial trial, const Rule& rule, Random& random) {
  int power = 0;
  for (const Factor& factor : rule.factors) power += multiply(trial, factor, random);
  Changed changed{std::move(trial)};
  Array& expected = changed.trial.expected;
  const TypeInfo& type = info(expected.type);
  // Thousands of equal doubles round the same way at each step, at any scale, and their sum can drift by 1e-13.
  const Real drift = expected.type == DType::float64 && changed.trial.inputs[0].size() > 1000 ? 10 : 1;
  for (index_t i = 0; power != 0 && i < expected.size(); ++i) {
    Real& value = expected.values[i];
    // It may have overflowed only before.
    if (std::isinf(value) && power < 0) changed.unknown.push_back(i);
    value = std::ldexp(value, power);
    if (expected.slack.empty() || !std::isfinite(value)) continue;
    Real& slack = expected.slack[i];
    slack = std::ldexp(slack, power) * drift + (slack > 0 ? type.smallest : 0);
    if (std::abs(value) + slack <= type.highest) continue;
    if (std::abs(value) - slack <= type.highest) changed.unknown.push_back(i);
    value = rounded(value, expected.type);
  }
  return changed;
}

Changed moved(Trial trial, const Rule& rule, Random& random) {
  Changed changed{std::move(trial)};
  std::vector<Array>& inputs = changed.trial.inputs;
  Array& expected = changed.trial.expected;
  const TypeInfo& type = info(inputs[0].type);
  const std::vector<std::size_t> shifted = rule.factors.empty() ? std::vector<std::size_t>{0} : rule.factors[0].inputs;
  // Around the third, the upper halves of the values differ, and unsigned ones would be of either sign if read as
  // signed.
  Real offset = random.pick<Real>({type.highest, type.lowest, type.lowest < 0 ? -0x1p62L : 0x1p63L - 2, 1.7e18L + 1});
  for (const std::size_t input : shifted) {
    for (const Real value : inputs[input].values)
      offset = std::clamp(offset, type.lowest - value, type.highest - value);
  }
  for (const std::size_t input : shifted) {
    for (Real& value : inputs[input].values) value += offset;
  }
  if (rule.offset == Offset::unseen) return changed;
  const bool is_rounded = is_floating_type(expected.type);
  if (is_rounded) expected.slack.resize(expected.size());
  for (index_t i = 0; i < expected.size(); ++i) {
    // Weights that add up to zero give an infinity whose sign depends on the values. Floating ones may nearly do so.
    const bool has_floating_weights = inputs.size() > 1 && is_floating_type(inputs[1].type);
    if (!std::isfinite(expected.values[i]) || has_floating_weights) changed.unknown.push_back(i);
    expected.values[i] += offset;
    if (is_rounded) expected.slack[i] += plain::sum_accuracy(expected.type) * std::abs(offset);
  }
  return changed;
}

void require_right(Changed changed, const Record& record, Random& random) {
  Case drawn(changed.trial, record.family, random);
  for (const std::string circumstance : {"plainly", "inside fuse"}) {
    const Snapshot result(drawn.run(drawn.place_inputs(drawn.any_placements())));
    Array& expected = changed.trial.expected;
    for (const index_t i : changed.unknown) expected.values[i] = decode(result.bits.at(i), result.type);
    if (std::string problem = difference(result, expected); !problem.empty()) {
      for (const Array& input : changed.trial.inputs) {
        problem += "\n  input " + (info(input.type).name + text(input.shape)) + (input.size() <= 40 ? text(input) : "");
      }
      require_no(problem + drawn.arrangement(), circumstance);
    }
    drawn.start_fusing();
  }
}

/// `rounds` small cases of each of `types`, and some large ones of the first.
std::vector<Request> requests_for(const Record& record, const std::vector<DType>& types, int rounds, Random& random) {
  std::vector<Request> requests;
  for (int round = 0; round < std::max(rounds * scale(), 1); ++round) {
    for (const DType type : types) {
      const Values values = is_floating_type(type) && random.chance(0.2) ? Values::special : Values::ordinary;
      requests.push_back({type, {small_shape(random)}, any_pattern(random), values});
    }
  }
  for (const Request& large : some_large_cases(device().is_cuda() ? 12 : 6)(record, random)) {
    requests.push_back({types[0], large.outline, large.pattern});
  }
  return requests;
}

/// `check_every_record` would not do, since it keeps the notes that choose a rule to itself.
void check_every_rule(Changed (*change)(Trial, const Rule&, Random&), const std::vector<DType>& types, int rounds) {
  for (const Record& record : table()) {
    if (!only_operation().empty() && record.name != only_operation()) continue;
    if (!only_family().empty() && record.family != only_family()) continue;
    if (find_rule(record.name, "") == nullptr) continue;
    Random random(seed(), info(types[0]).name + record.name);
    std::string failure;
    for (const Request& request : requests_for(record, types, rounds, random)) {
      Draw draw{Random(random.bits()), request.type,    request.outline.shape,
                request.outline.hint,  request.pattern, request.values};
      try {
        Trial trial = record.draw(draw);
        const Rule& rule = *find_rule(record.name, draw.notes);
        if (change == moved ? rule.offset == Offset::no_rule : rule.factors.empty()) continue;
        require_right(change(std::move(trial), rule, draw.random), record, draw.random);
      } catch (const std::exception& error) {
        failure = record.name + draw.notes + ": " + error.what() +
                  "\n  repeat with MT_TEST_SEED=" + std::to_string(seed()) +
                  " MT_TEST_SCALE=" + std::to_string(scale()) + " MT_TEST_OPERATION='" + record.name + "'";
        break;
      }
    }
    CHECK_MESSAGE(failure.empty(), failure);
  }
}

}  // namespace

TEST_SUITE("scale") {
  TEST_CASE("each record has a rule of scale, or a reason for having none") {
    for (const Record& record : table()) {
      const auto excuses = [&](const Exemption& exemption) {
        return has(exemption.records_or_families, record.name) || has(exemption.records_or_families, record.family);
      };
      CHECK_MESSAGE((find_rule(record.name, "") != nullptr) != std::ranges::any_of(exemptions(), excuses), record.name);
    }
    for (const Rule& rule : rules()) {
      for (const std::string& name : rule.records) {
        CHECK_MESSAGE(std::ranges::count(table(), name, &Record::name) == 1, name);
      }
    }
  }

  TEST_CASE("results follow their inputs to both ends of the range") {
    check_every_rule(multiplied, {DType::float64, DType::float64, DType::float32, DType::bfloat16, DType::float16}, 10);
  }

  TEST_CASE("a huge offset of 64-bit integers is carried or not seen") {
    check_every_rule(moved, {DType::int64, DType::uint64}, 10);
  }
}

}  // namespace mt::test
