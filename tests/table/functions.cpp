// Records of the elementwise functions of one tensor.
#include <cmath>
#include <functional>

#include "reference/arithmetic.hpp"
#include "reference/elementwise.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

DType same_type(DType type) { return type; }

DType boolean_type(DType /*type*/) { return DType::boolean; }

struct Rule {
  DType (*result)(DType);
  /// An integer result wraps.
  std::function<Real(Real)> value;
  std::optional<int> ulps = {};
};

Array expected(const Rule& rule, const Array& x) {
  const DType result = rule.result(x.type);
  return plain::within(rule.ulps, plain::map(result, x, [&](Cell cell) -> Cell {
                         if (!cell) return gap;
                         const Real value = rule.value(*cell);
                         if (is_floating_type(result)) return value;
                         return wrapped(value < 0 ? -to_wide(-value - 1) - 1 : to_wide(value), result);
                       }));
}

template <Types Set = Types::every, class Function>
Record unary(const char* name, Rule rule, Function function) {
  return {name, Set, large_elementwise(), [=](Draw& draw) -> Trial {
            const Array x = draw.array();
            return {{x}, expected(rule, x), typed<Set>(draw, function)};
          }};
}

/// A function that is approximated. Its argument is first rounded to `double`, as a 64-bit integer must be.
template <class Function>
Record real(const char* name, int ulps, Real (*exact)(Real), Function function) {
  return unary(name, {type_of_mean, [=](Real x) { return exact(static_cast<double>(x)); }, ulps}, function);
}

Trial squared(Draw& draw) {
  const Array x = draw.array();
  return {{x}, plain::arithmetic(rules::multiply(), x.type, x, x), typed<Types::numeric>(draw, [](auto in) {
            return square(in[0]);
          })};
}

Trial complement(Draw& draw) {
  const Array x = draw.array();
  const Real all_ones = info(x.type).lowest < 0 ? -1 : info(x.type).highest;
  return {{x},
          plain::map(x.type, x, [&](Cell cell) { return cell ? Cell(all_ones - *cell) : gap; }),
          typed<Types::integral>(draw, [](auto in) { return ~in[0]; })};
}

}  // namespace

void add_functions(Table& records) {
  const Rule is_zero = {boolean_type, [](Real x) -> Real { return x == 0; }};
  const Table added = {
      unary<Types::numeric>("unary operator-", {same_type, [](Real x) { return -x; }}, [](auto in) { return -in[0]; }),
      unary("operator!", is_zero, [](auto in) { return !in[0]; }),
      unary<Types::boolean>("logical_not", is_zero, [](auto in) { return logical_not(in[0]); }),
      {"operator~", Types::integral, large_elementwise(), complement},
      unary("abs", {same_type, [](Real x) { return std::abs(x); }}, [](auto in) { return abs(in[0]); }),
      unary("sign", {same_type, [](Real x) -> Real { return std::isnan(x) ? x : (x > 0) - (x < 0); }},
            [](auto in) { return sign(in[0]); }),
      {"square", Types::numeric, large_elementwise(), squared},
      unary("floor", {same_type, [](Real x) { return std::floor(x); }}, [](auto in) { return floor(in[0]); }),
      unary("ceil", {same_type, [](Real x) { return std::ceil(x); }}, [](auto in) { return ceil(in[0]); }),
      unary("round", {same_type, [](Real x) { return std::nearbyint(x); }}, [](auto in) { return round(in[0]); }),
      unary("trunc", {same_type, [](Real x) { return std::trunc(x); }}, [](auto in) { return trunc(in[0]); }),
      unary("reciprocal", {type_of_mean, [](Real x) -> Real { return 1 / static_cast<double>(x); }},
            [](auto in) { return reciprocal(in[0]); }),
      unary("sqrt", {type_of_mean, [](Real x) -> Real { return std::sqrt(static_cast<double>(x)); }},
            [](auto in) { return sqrt(in[0]); }),
      real(
          "rsqrt", 2, [](Real x) { return 1 / std::sqrt(x); }, [](auto in) { return rsqrt(in[0]); }),
      real(
          "cbrt", 2, [](Real x) { return std::cbrt(x); }, [](auto in) { return cbrt(in[0]); }),
      real(
          "exp", 2, [](Real x) { return std::exp(x); }, [](auto in) { return exp(in[0]); }),
      real(
          "expm1", 2, [](Real x) { return std::expm1(x); }, [](auto in) { return expm1(in[0]); }),
      real(
          "log", 2, [](Real x) { return std::log(x); }, [](auto in) { return log(in[0]); }),
      real(
          "log1p", 2, [](Real x) { return std::log1p(x); }, [](auto in) { return log1p(in[0]); }),
      real(
          "log2", 2, [](Real x) { return std::log2(x); }, [](auto in) { return log2(in[0]); }),
      real(
          "log10", 2, [](Real x) { return std::log10(x); }, [](auto in) { return log10(in[0]); }),
      real(
          "sigmoid", 4, [](Real x) { return 1 / (1 + std::exp(-x)); }, [](auto in) { return sigmoid(in[0]); }),
      real(
          "erf", 2, [](Real x) { return std::erf(x); }, [](auto in) { return erf(in[0]); }),
      real(
          "erfc", 4, [](Real x) { return std::erfc(x); }, [](auto in) { return erfc(in[0]); }),
      real(
          "sin", 2, [](Real x) { return std::sin(x); }, [](auto in) { return sin(in[0]); }),
      real(
          "cos", 2, [](Real x) { return std::cos(x); }, [](auto in) { return cos(in[0]); }),
      real(
          "tan", 4, [](Real x) { return std::tan(x); }, [](auto in) { return tan(in[0]); }),
      real(
          "asin", 2, [](Real x) { return std::asin(x); }, [](auto in) { return asin(in[0]); }),
      real(
          "acos", 2, [](Real x) { return std::acos(x); }, [](auto in) { return acos(in[0]); }),
      real(
          "atan", 2, [](Real x) { return std::atan(x); }, [](auto in) { return atan(in[0]); }),
      real(
          "sinh", 4, [](Real x) { return std::sinh(x); }, [](auto in) { return sinh(in[0]); }),
      real(
          "cosh", 4, [](Real x) { return std::cosh(x); }, [](auto in) { return cosh(in[0]); }),
      real(
          "tanh", 2, [](Real x) { return std::tanh(x); }, [](auto in) { return tanh(in[0]); }),
      real(
          "asinh", 4, [](Real x) { return std::asinh(x); }, [](auto in) { return asinh(in[0]); }),
      real(
          "acosh", 4, [](Real x) { return std::acosh(x); }, [](auto in) { return acosh(in[0]); }),
      real(
          "atanh", 4, [](Real x) { return std::atanh(x); }, [](auto in) { return atanh(in[0]); }),
      unary("isnan", {boolean_type, [](Real x) -> Real { return std::isnan(x); }},
            [](auto in) { return isnan(in[0]); }),
      unary("isinf", {boolean_type, [](Real x) -> Real { return std::isinf(x); }},
            [](auto in) { return isinf(in[0]); }),
      unary("isfinite", {boolean_type, [](Real x) -> Real { return std::isfinite(x); }},
            [](auto in) { return isfinite(in[0]); }),
  };
  records.insert(records.end(), added.begin(), added.end());
}

}  // namespace mt::test
