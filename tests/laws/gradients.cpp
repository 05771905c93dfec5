// The tenth law, on every record of the table: a gradient agrees with central differences, has its argument's gaps, and
// does not depend on hidden values.
//
// Each floating input of a case is moved along a random direction. Where the result is not smooth, because it is NaN or
// has a corner, its cotangent gets a gap. So the law also shows that nothing comes back from such an element.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string>

#include "laws/driver.hpp"
#include "mt/gradients.hpp"
#include "support/settings.hpp"

namespace mt::test {
namespace {

using Arrays = std::vector<Array>;
using Tensors = std::vector<Tensor>;

/// The calls that the manual lists as having no gradient, and no second derivative.
bool has_no_gradient(const Record& record) { return record.name == "map" || record.name.starts_with("Accumulator::"); }

bool has_no_second_derivative(const Record& record) {
  static const std::set<std::string> names = {"prod", "cumprod", "scatter products"};
  return names.contains(record.name) || record.name.starts_with("convolve ");
}

struct Pulled {
  Tensor result;
  Tensors gradients;  ///< one for each input, which is empty unless that is floating
};

/// `vjp`, for untyped tensors.
Pulled pull(const Call& call, Tensors inputs, const Tensor& dy) {
  detail::Derivative derivative("vjp");
  for (Tensor& input : inputs) {
    const bool is_argument = is_floating_type(input.dtype);
    Tensor watched = derivative.watch(is_argument ? input : Tensor(DType::float64));
    if (is_argument) input = std::move(watched);
  }
  Tensor result = call(inputs);
  inputs.clear();
  derivative.finish(result);
  return {result, is_floating_type(result.dtype) ? derivative.pull(dy) : Tensors()};
}

Array like(const Array& x, const std::function<Cell(index_t)>& element) {
  Array out(x.type, x.shape);
  for (index_t i = 0; i < x.size(); ++i) out.push(element(i));
  return out;
}

/// Numbers from -1 to 1, with some gaps or none.
Array any_cotangent(const Array& y, Random& random) {
  const double share = random.pick({1.0, 1.0, 0.7});
  return like(y, [&](index_t) { return random.chance(share) ? Cell(2 * random.uniform() - 1) : gap; });
}

/// Moves floating values apart and away from 0, but for a few zeros. Three equal values can be a corner that
/// differences do not show.
Arrays without_ties(Arrays inputs, Random& random, int zeros) {
  for (Array& x : inputs) {
    // Coordinates must stay in order, and have no ties anyway.
    if (x.rank() == 1 && x.size() > 1 && std::ranges::adjacent_find(x.values, std::greater_equal()) == x.values.end())
      continue;
    int left = zeros;
    for (Real& value : x.values) {
      if (is_floating_type(x.type) && (value != 0 || left-- <= 0))
        value = rounded(value + std::copysign(1 + random.uniform(), value) / 64, x.type);
    }
  }
  return inputs;
}

Tensors placed(const Arrays& inputs, const std::vector<Placement>& placements) {
  Tensors tensors;
  for (std::size_t i = 0; i < inputs.size(); ++i) tensors.push_back(place(inputs[i], placements[i]));
  return tensors;
}

/// Compares the gradient of one input with differences.
class Differences {
 public:
  Differences(Call call, Arrays inputs, std::size_t moved, Case& drawn)
      : call_(std::move(call)), inputs_(std::move(inputs)), moved_(moved), drawn_(drawn) {}

  /// Gives the number of results that were smooth enough to compare.
  index_t check() {
    // Some inputs must not be negative, so the second try leaves zeros where they are.
    try {
      find_slopes(true);
    } catch (const ValueError&) {
      find_slopes(false);
    }
    const Array drawn_dy = any_cotangent(slopes_, drawn_.random());
    const Array dy = like(slopes_, [&](index_t i) { return slopes_[i] || !y_[i] ? drawn_dy[i] : gap; });
    const Pulled pulled = pull(call_, placed(inputs_, drawn_.any_placements()), place(dy));
    const Array dx = Snapshot(pulled.gradients[moved_]).array();

    Real by_differences = 0;
    Real by_gradient = 0;
    Real slack = 0;
    index_t compared = 0;
    for (index_t i = 0; i < dy.size(); ++i) {
      if (!dy[i] || !slopes_[i]) continue;
      by_differences += dy.values[i] * slopes_.values[i];
      slack += std::abs(dy.values[i]) * (1e-6 * std::abs(slopes_.values[i]) + (noise(i) + 4 * bends_[i]) / step);
      ++compared;
    }
    for (index_t i = 0; i < dx.size(); ++i) by_gradient += dx[i].value_or(0) * direction_.values[i];
    require_that(
        std::abs(by_gradient - by_differences) <= slack,
        "along a direction of input " + std::to_string(moved_) + " the gradient gives " +
            text(by_gradient, DType::float64) + ", but differences give " + text(by_differences, DType::float64) +
            (dx.size() + dy.size() > 60 ? "" : ": " + text(dx) + " at " + text(inputs_[moved_]) + " for " + text(dy)));
    return compared;
  }

 private:
  static constexpr Real step = 0x1p-20L;

  /// How far rounding may move a result.
  [[nodiscard]] Real noise(index_t i) const { return 1e-13 * (std::abs(y_.values[i]) + 10); }

  void find_slopes(bool moves_zeros) {
    const Array& x = inputs_[moved_];
    const auto any_direction = [&] {
      return like(x, [&](index_t i) {
        const Real move = moves_zeros || x.values[i] != 0 ? step * (2 * drawn_.random().uniform() - 1) : 0;
        return Cell((rounded(x.values[i] + move, x.type) - x.values[i]) / step);
      });
    };
    direction_ = any_direction();
    const Array other = any_direction();
    const auto result_at = [&](Real along, Real across) {
      Arrays near = inputs_;
      near[moved_] = like(x, [&](index_t i) {
        return x[i] ? Cell(*x[i] + step * (along * direction_.values[i] + across * other.values[i])) : gap;
      });
      Tensors tensors = placed(near, std::vector<Placement>(near.size()));
      return Snapshot(call_(tensors)).array();
    };
    y_ = result_at(0, 0);
    const Arrays around{result_at(1, 0), result_at(-1, 0), result_at(0, 1), result_at(1, 1)};
    bends_.assign(y_.size(), 0);
    slopes_ = like(y_, [&](index_t i) -> Cell {
      const auto is_like = [&](const Array& y) { return y.shape == y_.shape && y[i] && std::isfinite(*y[i]); };
      if (!is_like(y_) || !std::ranges::all_of(around, is_like)) return gap;
      const auto rise = [&](std::size_t to) { return *around[to][i] - *y_[i]; };
      bends_[i] = std::abs(rise(0) + rise(1)) + std::abs(rise(3) - rise(0) - rise(2));
      return bends_[i] <= 3e-4 * std::abs(rise(0)) + noise(i) ? Cell((rise(0) - rise(1)) / (2 * step)) : gap;
    });
  }

  Call call_;
  Arrays inputs_;
  std::size_t moved_;
  Case& drawn_;
  Array direction_;
  Array y_;
  Array slopes_;             ///< gaps where the result is not smooth
  std::vector<Real> bends_;  ///< how far each result is from linear, through curvature or rounding
};

using RecordCheck = std::function<void(const Record&, Case&)>;

/// Checks the cases of `plan` that have a floating input, for every record that has a gradient.
void check_gradients(const Plan& plan, const RecordCheck& check) {
  const Record* current = nullptr;
  const Plan floating = [&](const Record& record, Random& random) {
    current = &record;
    return contains(record.types, DType::float64) && !has_no_gradient(record) ? plan(record, random)
                                                                              : std::vector<Request>{};
  };
  check_every_record(floating, [&](Case& drawn) {
    if (std::ranges::any_of(drawn.trial().inputs, is_floating_type, &Array::type)) check(*current, drawn);
  });
}

/// `rounds` small cases of each of `types`.
Plan small_cases_of(const std::vector<DType>& types, int rounds, Values values = Values::ordinary) {
  return [=](const Record& /*record*/, Random& random) {
    std::vector<Request> requests;
    for (int round = 0; round < std::max(rounds * scale(), 1); ++round) {
      for (const DType type : types) requests.push_back({type, {small_shape(random)}, any_pattern(random), values});
    }
    return requests;
  };
}

std::vector<Request> one_large_case(const Record& record, Random& random) {
  // Only the rules of products have paths of their own for large cases, so a few of the others are enough.
  if (record.large.empty() || (record.family != "linalg" && !random.chance(0.1 * scale()))) return {};
  return {{DType::float64, random.pick(record.large), random.pick({Pattern::random, Pattern::long_runs})}};
}

/// Gives the number of results that were compared, or nothing if the case has a narrower type than `double` in it.
std::optional<index_t> agrees_with_differences(Case& drawn, const Call& call, int zeros) {
  const auto is_narrow = [](DType type) { return is_floating_type(type) && type != DType::float64; };
  if (drawn.trial().expected.type != DType::float64 ||
      std::ranges::any_of(drawn.trial().inputs, is_narrow, &Array::type)) {
    return {};
  }
  const Arrays inputs = without_ties(drawn.trial().inputs, drawn.random(), zeros);
  index_t compared = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].type == DType::float64) compared += Differences(call, inputs, i, drawn).check();
  }
  return compared;
}

Call call_of(const Case& drawn) {
  return [&drawn](Tensors& inputs) { return drawn.run(std::move(inputs)); };
}

void has_its_arguments_gaps_whatever_is_hidden(const Record& /*record*/, Case& drawn) {
  std::vector<Placement> placements = drawn.any_placements();
  const Array dy = any_cotangent(drawn.trial().expected, drawn.random());
  const auto pull_hiding = [&](Hidden hidden) {
    for (Placement& placement : placements) placement.hidden = hidden;
    const Tensors inputs = drawn.place_inputs(placements);
    Pulled pulled = pull(call_of(drawn), inputs, place(dy, {.hidden = hidden}));
    drawn.require_right(pulled.result, "while it is recorded");
    drawn.require_unchanged(inputs, "with its gradient");
    return pulled.gradients;
  };
  const Tensors harmless = pull_hiding(Hidden::one);
  const Tensors poisoned = pull_hiding(drawn.random().pick(every_poison()));
  for (std::size_t i = 0; i < harmless.size(); ++i) {
    const Array& x = drawn.trial().inputs[i];
    if (!is_floating_type(x.type)) continue;
    const Snapshot dx(harmless[i]);
    require_that(
        dx.type == x.type && dx.shape == x.shape && dx.specified == x.specified && harmless[i].device == device(),
        "the gradient of input " + std::to_string(i) + " differs from it in its type, shape, device or gaps");
    require_no(difference(Snapshot(poisoned[i]), dx), "in the gradient, compared with hiding ones");
  }
}

/// Draws one case twice, in the type of `drawn` and in `double`, and gives both the narrower values.
void agrees_with_double(const Record& record, Case& drawn) {
  const std::uint64_t bits = drawn.random().bits();
  const Extents shape = small_shape(drawn.random());
  const auto draw_as = [&](DType type) {
    Draw draw{Random(bits), type, shape, {}, Pattern::random, Values::ordinary};
    return record.draw(draw);
  };
  // An element of a half type often equals a bound that has been rounded to it.
  const bool has_bounds = record.name == "minimum" || record.name == "maximum" || record.name == "clamp";
  const DType type =
      has_bounds ? DType::float32 : drawn.random().pick({DType::float32, DType::float16, DType::bfloat16});
  const Trial narrow = draw_as(type);
  Trial wide = draw_as(DType::float64);
  // The draws may part ways, as where a record picks types of its own.
  const auto are_alike = [](const Array& a, const Array& b) {
    return a.shape == b.shape && a.specified == b.specified &&
           (a.type == b.type || (is_floating_type(a.type) && b.type == DType::float64));
  };
  if (narrow.expected.type != type || !are_alike(narrow.expected, wide.expected) ||
      !std::ranges::equal(narrow.inputs, wide.inputs, are_alike)) {
    return;
  }
  for (std::size_t i = 0; i < wide.inputs.size(); ++i) wide.inputs[i].values = narrow.inputs[i].values;
  const Array drawn_dy = any_cotangent(narrow.expected, drawn.random());
  Array dy = like(drawn_dy, [&](index_t i) { return std::abs(narrow.expected.values[i]) < 100 ? drawn_dy[i] : gap; });
  const std::vector<Placement> plainly(wide.inputs.size());
  const auto [result, gradients] = pull(narrow.call, placed(narrow.inputs, plainly), place(dy));
  dy.type = wide.expected.type;
  const auto [exact_result, exact] = pull(wide.call, placed(wide.inputs, plainly), place(dy));
  // So may the calls, where a number is rounded to the type and then compared.
  if (Snapshot(result).specified != Snapshot(exact_result).specified) return;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    Array expected = Snapshot(exact[i]).array();
    expected.type = gradients[i].dtype;
    Real largest = 1;
    for (index_t j = 0; j < expected.size(); ++j) largest = std::fmax(largest, std::abs(expected[j].value_or(0)));
    if (largest > 1000) continue;
    expected.slack.assign(expected.size(), largest * std::max(8 * ulp(1, type), 1e-4L));
    require_no(difference(Snapshot(gradients[i]), expected),
               std::string("in a case of ") + info(type).name + " and shape " + text(shape));
  }
}

void has_second_derivatives(const Record& record, Case& drawn) {
  const Arrays& inputs = drawn.trial().inputs;
  const auto wanted = static_cast<std::size_t>(drawn.random().between(0, std::ssize(inputs) - 1));
  if (inputs[wanted].type != DType::float64) return;
  const Call gradient = [&, bits = drawn.random().bits()](Tensors& tensors) {
    Random same(bits);
    const Array y = Snapshot(drawn.run(tensors)).array();
    const Array dy = any_cotangent(y, same);
    return pull(call_of(drawn), tensors,
                place(like(y, [&](index_t i) { return std::isfinite(y[i].value_or(0)) ? dy[i] : gap; })))
        .gradients[wanted];
  };
  try {
    agrees_with_differences(drawn, gradient, 0);
  } catch (const ValueError& error) {
    const std::string start = "mt::" + record.name.substr(0, record.name.find(' ')) + ": it has no second derivative";
    if (!has_no_second_derivative(record) || !std::string(error.what()).starts_with(start)) throw;
  }
}

}  // namespace

TEST_SUITE("laws") {
  TEST_CASE("10: every gradient agrees with central differences") {
    std::map<std::string, index_t> compared;
    check_gradients(small_cases_of({DType::float64}, device().is_cuda() ? 6 : 24),
                    [&](const Record& record, Case& drawn) {
                      if (record.name == "unspecified_like") return;
                      if (const auto count = agrees_with_differences(drawn, call_of(drawn), 2))
                        compared[record.name] += *count;
                    });
    for (const auto& each : compared) {
      CHECK_MESSAGE((each.second > 0 || scale() == 0 || device().is_cuda()), "nothing was compared for ", each.first);
    }
  }

  TEST_CASE("10: so it does inside fuse, and in the smallest blocks") {
    check_gradients(small_cases_of({DType::float64}, device().is_cuda() ? 1 : 4),
                    [](const Record& /*record*/, Case& drawn) {
                      const SmallFusion small(drawn.random().pick({2, 64}));
                      if (drawn.random().chance(0.5)) drawn.start_fusing();
                      agrees_with_differences(drawn, call_of(drawn), 2);
                    });
  }

  TEST_CASE("10: so it does in large cases, for any number of threads" *
            doctest::skip(!large_cases() || device().is_cuda())) {
    check_gradients(one_large_case, [](const Record& /*record*/, Case& drawn) {
      agrees_with_differences(drawn, call_of(drawn), 0);
      const Tensors inputs = drawn.place_inputs();
      const Tensor dy = place(any_cotangent(drawn.trial().expected, drawn.random()));
      const auto pull_with = [&](int threads) {
        const ThreadScope scope(threads);
        return pull(call_of(drawn), inputs, dy).gradients;
      };
      const Tensors alone = pull_with(1);
      const Tensors shared = pull_with(3);
      for (std::size_t i = 0; i < alone.size(); ++i) {
        require_no(difference(Snapshot(shared[i]), Snapshot(alone[i])), "on three threads");
      }
    });
  }

  TEST_CASE("10: a gradient has its argument's gaps, and no hidden value changes a bit of it") {
    const std::vector<DType> types = members(Types::floating);
    check_gradients(small_cases_of(types, 1), has_its_arguments_gaps_whatever_is_hidden);
    check_gradients(small_cases_of(types, 1, Values::special), has_its_arguments_gaps_whatever_is_hidden);
  }

  TEST_CASE("10: the gradients of narrower types agree with those of double") {
    check_gradients(small_cases_of({DType::float32}, device().is_cuda() ? 2 : 9), agrees_with_double);
  }

  TEST_CASE("10: second derivatives agree with differences of the gradient, or are refused by name") {
    check_gradients(small_cases_of({DType::float64}, device().is_cuda() ? 1 : 6), has_second_derivatives);
  }

  TEST_CASE("10: the calls that have no gradient say so") {
    const Plan plan = [](const Record& record, Random& /*random*/) {
      return has_no_gradient(record) ? std::vector<Request>{{DType::float64, {{3, 4}}, Pattern::all_true}}
                                     : std::vector<Request>{};
    };
    check_every_record(plan, [](Case& drawn) {
      CHECK_THROWS_WITH_AS(pull(call_of(drawn), drawn.place_inputs(), Tensor()),
                           doctest::Contains(": it has no gradient"), ValueError);
    });
  }
}

}  // namespace mt::test
