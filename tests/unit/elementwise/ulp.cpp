// The worst error of each elementwise function, against long double. Where the exact result is a zero, an infinity or
// NaN, anything else counts as an infinite error. With a scale above 1 the errors are printed, for the manual.
#include <cmath>
#include <iomanip>
#include <iostream>
#include <limits>
#include <numbers>

#include "support/random.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

struct Interval {
  double low = -8;
  double high = 8;
};

index_t sample_size() { return large_cases() ? index_t{20'000} * scale() : 500; }

/// The special values, and those at which a function changes its method or leaves the range of `T`.
template <class T>
std::vector<T> landmarks() {
  using Limits = std::numeric_limits<T>;
  const T overflow = std::log(Limits::max());
  const T underflow = std::log(Limits::denorm_min());
  const T log_two = std::numbers::ln2_v<T>;
  std::vector<T> values = {Limits::quiet_NaN()};
  for (const T value : std::initializer_list<T>{0,
                                                Limits::denorm_min(),
                                                Limits::min(),
                                                0x1p-54,
                                                0.5,
                                                0.75,
                                                1,
                                                1.5,
                                                2,
                                                2.5,
                                                3,
                                                0x1p17,
                                                0x1p40,
                                                0x1p60,
                                                1 / Limits::epsilon(),
                                                2 / Limits::epsilon(),
                                                overflow,
                                                overflow + log_two,
                                                underflow,
                                                underflow - log_two,
                                                Limits::max()}) {
    for (const T near :
         {std::nextafter(value, -Limits::infinity()), value, std::nextafter(value, Limits::infinity())}) {
      values.insert(values.end(), {near, -near});
    }
  }
  return values;
}

/// From five families, mixed so that every batch holds some of each.
template <class T>
T argument(Random& random, Interval interval) {
  const double sign = random.chance(0.5) ? 1 : -1;
  switch (random.between(0, 4)) {
    case 0: return static_cast<T>(decode(random.bits(), detail::dtype_of<T>));
    case 1: return static_cast<T>(interval.low + (interval.high - interval.low) * random.uniform());
    case 2: return static_cast<T>(sign * 2 * random.uniform());
    case 3: return static_cast<T>(sign * std::exp2(24 * random.uniform() - 14));
    default: return static_cast<T>(1 + sign * std::exp2(-24 * random.uniform()));
  }
}

template <class T>
Real error_in_ulp(T result, Real exact) {
  const auto nearest = static_cast<T>(exact);
  if (std::isnan(exact) || std::isnan(result)) return std::isnan(exact) && std::isnan(result) ? 0 : infinity;
  if (std::signbit(result) != std::signbit(exact)) return infinity;
  if (exact == 0 || std::isinf(nearest)) return result == nearest ? 0 : infinity;
  return std::abs(result - exact) / ulp(exact, detail::dtype_of<T>);
}

template <class T>
MaskedTensor<T> on_device(const std::vector<T>& values) {
  return from_range({values.size()}, values).to(device());
}

/// `y` is `x` again for a function of one argument.
template <class T, class Exact>
void check_errors(const std::string& name, double bound, const std::vector<T>& x, const std::vector<T>& y,
                  const MaskedTensor<T>& computed, Exact exact) {
  constexpr DType type = detail::dtype_of<T>;
  const std::vector<T> results = to_vector(computed, 0);
  Real worst = 0;
  std::size_t at = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Real error = error_in_ulp(results[i], exact(x[i], y[i]));
    if (error <= worst) continue;
    worst = error;
    at = i;
  }
  CHECK_MESSAGE(worst <= bound, name, " gives ", text(results[at], type), " at ", text(x[at], type),
                &x == &y ? "" : ", " + text(y[at], type), " with MT_TEST_SEED=", seed());
  if (scale() > 1) std::cout << name << ' ' << info(type).name << ' ' << std::setprecision(3) << worst << " ulp\n";
}

template <class T>
struct Unary {
  std::string name;
  double bound;
  MaskedTensor<T> (*function)(MaskedTensor<T>);
  Real (*exact)(Real);
  Interval interval = {};

  void check(const std::vector<T>& x) const {
    check_errors(name, bound, x, x, function(on_device(x)), [&](Real value, Real) { return exact(value); });
  }
};

template <class T>
std::vector<Unary<T>> unary_functions() {
  constexpr bool is_float = std::is_same_v<T, float>;
  const Interval overflowing = is_float ? Interval{-106, 106} : Interval{-748, 748};
  return {
      {"rsqrt", 2, rsqrt<T>, [](Real x) { return 1 / std::sqrt(x); }, {0.5, 2}},
      {"cbrt", 2, cbrt<T>, [](Real x) { return std::cbrt(x); }},
      {"exp", 2, exp<T>, [](Real x) { return std::exp(x); }, overflowing},
      {"expm1", 2, expm1<T>, [](Real x) { return std::expm1(x); }, overflowing},
      {"log", 2, log<T>, [](Real x) { return std::log(x); }, {0.5, 2}},
      {"log1p", 2, log1p<T>, [](Real x) { return std::log1p(x); }, {-1, 2}},
      {"log2", 2, log2<T>, [](Real x) { return std::log2(x); }, {0.5, 2}},
      {"log10", 2, log10<T>, [](Real x) { return std::log10(x); }, {0.5, 2}},
      {"sigmoid", 4, sigmoid<T>, [](Real x) { return 1 / (1 + std::exp(-x)); }, overflowing},
      {"erf", 2, erf<T>, [](Real x) { return std::erf(x); }, {-6, 6}},
      {"erfc", 4, erfc<T>, [](Real x) { return std::erfc(x); }, {-1, is_float ? 10.2 : 27.5}},
      {"sin", 2, sin<T>, [](Real x) { return std::sin(x); }, {0, 3e5}},
      {"cos", 2, cos<T>, [](Real x) { return std::cos(x); }, {0, 3e5}},
      {"tan", 4, tan<T>, [](Real x) { return std::tan(x); }, {0, 3e5}},
      {"asin", 2, asin<T>, [](Real x) { return std::asin(x); }, {-1, 1}},
      {"acos", 2, acos<T>, [](Real x) { return std::acos(x); }, {-1, 1}},
      {"atan", 2, atan<T>, [](Real x) { return std::atan(x); }},
      {"sinh", 4, sinh<T>, [](Real x) { return std::sinh(x); }, overflowing},
      {"cosh", 4, cosh<T>, [](Real x) { return std::cosh(x); }, overflowing},
      {"tanh", 2, tanh<T>, [](Real x) { return std::tanh(x); }},
      {"asinh", 4, asinh<T>, [](Real x) { return std::asinh(x); }},
      {"acosh", 4, acosh<T>, [](Real x) { return std::acosh(x); }, {1, 3}},
      {"atanh", 4, atanh<T>, [](Real x) { return std::atanh(x); }, {-1, 1}},
      {"floor", 0, floor<T>, [](Real x) { return std::floor(x); }},
      {"ceil", 0, ceil<T>, [](Real x) { return std::ceil(x); }},
      {"round", 0, round<T>, [](Real x) { return std::nearbyint(x); }},
      {"trunc", 0, trunc<T>, [](Real x) { return std::trunc(x); }},
  };
}

/// The values of `T` nearest to multiples of pi/2, where reducing the angle cancels the most digits.
template <class T>
std::vector<T> hard_angles(Random& random) {
  std::vector<T> values = {static_cast<T>(std::is_same_v<T, float> ? 16367173 * 0x1p72 : 6381956970095103 * 0x1p797)};
  for (index_t i = 1; i <= sample_size() / 10; ++i) {
    const Real turns = std::floor(std::exp2(44 * random.uniform()));
    values.insert(values.end(), {static_cast<T>(i * std::numbers::pi_v<Real> / 2),
                                 static_cast<T>(turns * std::numbers::pi_v<Real> / 2)});
  }
  return values;
}

template <class T>
std::vector<T> arguments(const Unary<T>& unary) {
  Random random(seed(), unary.name);
  std::vector<T> values = landmarks<T>();
  for (index_t i = 0; i < sample_size(); ++i) values.push_back(argument<T>(random, unary.interval));
  if (unary.name == "sin" || unary.name == "cos" || unary.name == "tan") {
    const std::vector<T> angles = hard_angles<T>(random);
    values.insert(values.end(), angles.begin(), angles.end());
  }
  return values;
}

template <class T>
struct Pairs {
  std::vector<T> x;
  std::vector<T> y;
};

/// Every two landmarks, and random pairs. In half of those `partner` draws the second, to suit the first.
template <class T, class Partner>
Pairs<T> pairs(Partner partner) {
  Random random(seed());
  Pairs<T> drawn;
  const std::vector<T> marks = landmarks<T>();
  for (const T first : marks) {
    drawn.x.insert(drawn.x.end(), marks.size(), first);
    drawn.y.insert(drawn.y.end(), marks.begin(), marks.end());
  }
  for (index_t i = 0; i < sample_size(); ++i) {
    drawn.x.push_back(argument<T>(random, {}));
    drawn.y.push_back(i % 2 == 0 ? argument<T>(random, {})
                                 : static_cast<T>(partner(drawn.x.back(), 2 * random.uniform() - 1)));
  }
  return drawn;
}

}  // namespace

TEST_SUITE("accuracy") {
  TEST_CASE_TEMPLATE("the worst errors of the functions of one tensor are within their bounds", T, float, double) {
    for (const Unary<T>& unary : unary_functions<T>()) {
      if (only_operation().empty() || only_operation() == unary.name) unary.check(arguments(unary));
    }
  }

  TEST_CASE_TEMPLATE("the worst errors of atan2 and hypot are within their bounds", T, float, double) {
    const auto [x, y] = pairs<T>([](double first, double share) { return 2 * share * first; });
    check_errors("atan2", 4, x, y, atan2(on_device(x), on_device(y)), [](Real a, Real b) { return std::atan2(a, b); });
    check_errors("hypot", 2, x, y, hypot(on_device(x), on_device(y)), [](Real a, Real b) { return std::hypot(a, b); });
  }

  TEST_CASE_TEMPLATE("the worst error of pow is within its bound, from underflow to overflow", T, float, double) {
    const auto [x, y] = pairs<T>([](double base, double share) {
      const double exponent = share * std::log(std::numeric_limits<T>::denorm_min()) / std::log(std::abs(base));
      return base < 0 ? std::round(exponent) : exponent;
    });
    check_errors("pow", 2, x, y, pow(on_device(x), on_device(y)), [](Real a, Real b) { return std::pow(a, b); });
  }

  TEST_CASE_TEMPLATE("no function's result depends on the neighbouring elements", T, float, double) {
    // Alone in its batch, a value takes the short cuts that it is denied among others.
    const index_t copies = 16;
    const MaskedTensor<T> mixed = unsqueeze(on_device(landmarks<T>()), 1);
    const MaskedTensor<T> alone = contiguous(broadcast_to(mixed, {mixed.size(), copies}));
    for (const Unary<T>& unary : unary_functions<T>()) {
      const Snapshot among_others(detail::unwrap(broadcast_to(unary.function(mixed), alone.shape())));
      const std::string found = difference(Snapshot(detail::unwrap(unary.function(alone))), among_others, Slots::all);
      CHECK_MESSAGE(found.empty(), unary.name, ": ", found);
    }
  }
}

}  // namespace mt::test
