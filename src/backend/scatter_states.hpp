// How `scatter` combines the sources that land on one place of the target, in every mode but `update`. See
// `index_jobs.hpp` for those words.
//
// Each mode has a *state*: the partial result of some consecutive sources of one place. So a back end may cut the
// sources anywhere, as long as it merges the states in order:
//
//     State state{};                         // of no sources
//     state.merge(State::of(source, rule));  // for each specified source; or merge the state of several later ones
//     settle(job, rule, offset, state);      // writes the result to the target
//
// `settle` calls the state's `finish`, which combines it with the target's old element, if that takes part. Floating
// types are worked on as `double`, and integers modulo 2^64.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "backend/index_jobs.hpp"
#include "core/dtype.hpp"
#include "core/invariant.hpp"
#include "math/division.hpp"
#include "math/prod_aggregators.hpp"

namespace mt::math {

/// The mode and the element type as run-time values, so that one state serves several of each.
struct ScatterRule {
  ScatterMode mode;
  bool is_signed;
  std::uint64_t most_negative;  ///< of a signed type
  std::uint64_t flip;           ///< turns the integer that should win into the largest unsigned one

  explicit ScatterRule(const detail::ScatterJob& job)
      : mode(job.mode),
        is_signed(is_signed_integer(job.out.dtype)),
        most_negative(~std::uint64_t{0} << static_cast<unsigned>(8 * size_of(job.out.dtype) - 1)),
        flip((is_signed ? std::uint64_t{1} << 63U : 0) ^ (mode == ScatterMode::min ? ~std::uint64_t{0} : 0)) {}
};

/// A value or a gap.
template <class T>
struct Maybe {
  T value;
  bool is_specified = true;
};

/// `add`, `sub` and `mean`.
template <class T>
struct ScatterSum {
  using Value = T;

  T total = static_cast<T>(-0.0);  // adding +0 would lose the sign of a zero
  index_t count = 0;

  MT_SHARED_CODE static ScatterSum of(T x, const ScatterRule& /*rule*/) { return {x, 1}; }

  MT_SHARED_CODE void merge(const ScatterSum& later) {
    total += later.total;
    count += later.count;
  }

  [[nodiscard]] MT_SHARED_CODE Maybe<T> finish(Maybe<T> old, const ScatterRule& rule) const {
    if (rule.mode == ScatterMode::sub) return {(old.is_specified ? old.value : T{0}) - total};
    const T sum = old.is_specified ? old.value + total : total;
    if (rule.mode == ScatterMode::add) return {sum};
    const index_t terms = count + (old.is_specified ? 1 : 0);
    if (rule.is_signed) return {static_cast<T>(FloorDivide::apply(static_cast<index_t>(sum), terms))};
    return {sum / static_cast<T>(terms)};
  }
};

/// The same for `double` elements, whose sum may leave the range on its way to a result that fits. A sum that has a
/// huge term is held scaled down, so none overflows, however many terms it has.
struct ScatterScaledSum {
  using Value = double;

  static constexpr double scale = 0x1p64;

  double total = -0.0;
  index_t count = 0;  ///< negated if `total` is scaled; a flag of its own would make the state half as large again

  /// From 2^960 on in magnitude, or NaN. The bits are tested, since comparing NaN would raise an exception.
  MT_SHARED_CODE static bool is_huge(double x) {
    constexpr std::uint64_t least_huge = std::uint64_t{1023 + 960} << 52U;
    std::uint64_t bits = 0;
    std::memcpy(&bits, &x, sizeof bits);
    return bits << 1U >= least_huge << 1U;
  }

  MT_SHARED_CODE static ScatterScaledSum of(double x, const ScatterRule& /*rule*/) {
    return is_huge(x) ? ScatterScaledSum{x / scale, -1} : ScatterScaledSum{x, 1};
  }

  [[nodiscard]] MT_SHARED_CODE ScatterScaledSum scaled() const {
    return count < 0 ? *this : ScatterScaledSum{total / scale, -count};
  }

  MT_SHARED_CODE void merge(ScatterScaledSum later) {
    if ((count | later.count) < 0) [[unlikely]] {
      *this = scaled();
      later = later.scaled();
    }
    total += later.total;
    count += later.count;
  }

  [[nodiscard]] MT_SHARED_CODE Maybe<double> finish(Maybe<double> old, const ScatterRule& rule) const {
    if (count > 0 && !is_huge(old.value)) return ScatterSum<double>{total, count}.finish(old, rule);
    const ScatterSum<double> small{scaled().total, -scaled().count};
    return {small.finish({old.value / scale, old.is_specified}, rule).value * scale};
  }
};

/// Integer `mean` where the sum may need more than 64 bits.
struct ScatterWideMean {
  using Value = std::uint64_t;

  Value total = 0;
  Value high = 0;  ///< the next 64 bits of the sum
  index_t count = 0;

  MT_SHARED_CODE static ScatterWideMean of(Value x, const ScatterRule& rule) {
    return {x, rule.is_signed ? 0 - (x >> 63U) : 0, 1};
  }

  MT_SHARED_CODE void merge(const ScatterWideMean& later) {
    total += later.total;
    high += later.high + (total < later.total ? 1 : 0);
    count += later.count;
  }

  [[nodiscard]] MT_SHARED_CODE Maybe<Value> finish(Maybe<Value> old, const ScatterRule& rule) const {
    ScatterWideMean all = *this;
    if (old.is_specified) all.merge(of(old.value, rule));
    // For a negative sum, floor(sum / n) is ~(~sum / n).
    const Value flip = 0 - (all.high >> 63U);
    const auto terms = static_cast<Value>(all.count);
    if (all.high == flip) return {((all.total ^ flip) / terms) ^ flip};
    return {static_cast<Value>((__uint128_t{all.high ^ flip} << 64U | (all.total ^ flip)) / terms) ^ flip};
  }
};

/// Floating `mul` and `div`.
struct ScatterProduct : ScaledProduct::State {
  using Value = double;

  MT_SHARED_CODE static ScatterProduct of(double x, const ScatterRule& /*rule*/) {
    ScatterProduct state;
    state.product = ScaledProduct::rescaled(x, state.scale);
    state.count = 1;
    return state;
  }

  [[nodiscard]] MT_SHARED_CODE Maybe<double> finish(Maybe<double> old, const ScatterRule& rule) const {
    ScatterProduct result = of(old.is_specified ? old.value : 1.0, rule);
    if (rule.mode == ScatterMode::mul) {
      result.merge(*this);
    } else {
      result.scale -= scale;
      result.product = ScaledProduct::rescaled(result.product / product, result.scale);
    }
    return {result.value()};
  }
};

/// Integer `mul`.
struct ScatterWrappingProduct : WrappingProduct::State {
  using Value = std::uint64_t;

  MT_SHARED_CODE static ScatterWrappingProduct of(Value x, const ScatterRule& /*rule*/) { return {{x, 1}}; }

  [[nodiscard]] MT_SHARED_CODE Maybe<Value> finish(Maybe<Value> old, const ScatterRule& /*rule*/) const {
    return {old.is_specified ? old.value * product : product};
  }
};

/// `max`, and `min` as the `max` of values in reversed order. NaN beats every number.
template <class T>
struct ScatterExtreme {
  using Value = T;

  T best = lowest<T>;
  index_t count = 0;

  /// Reverses the order for `min`, and maps that of signed integers onto unsigned ones. It is its own inverse.
  MT_SHARED_CODE static T ordered(T x, const ScatterRule& rule) {
    if constexpr (std::is_floating_point_v<T>) {
      return rule.mode == ScatterMode::min ? -x : x;
    } else {
      return x ^ rule.flip;
    }
  }

  MT_SHARED_CODE static ScatterExtreme of(T x, const ScatterRule& rule) { return {ordered(x, rule), 1}; }

  MT_SHARED_CODE void merge(const ScatterExtreme& later) {
    best = later.best > best ? later.best : best;
    best = is_nan(later.best) ? later.best : best;
    count += later.count;
  }

  [[nodiscard]] MT_SHARED_CODE Maybe<T> finish(Maybe<T> old, const ScatterRule& rule) const {
    ScatterExtreme result = old.is_specified ? of(old.value, rule) : ScatterExtreme{};
    result.merge(*this);
    return {ordered(result.best, rule)};
  }
};

/// Integer `div`, which floors after each divisor, so that the divisors cannot simply be multiplied. But any chain of
/// such divisions takes x to `floor((±x + below) / width)`, where `width = below + 1 + above`: the values of ±x from
/// `-below` to `above` give zero. All three saturate at 2^64 - 1, which changes no result, as no x is further from zero
/// than that.
struct ScatterQuotient {
  using Value = std::uint64_t;

  Value below = 0;
  Value above = 0;
  index_t count = 0;
  bool negates = false;
  /// Whether the divisors of 1 and -1 that come before any other negate x. They leave the most negative x as it is.
  bool negates_at_first = false;
  bool has_zero = false;

  /// `a + b * c`, saturating.
  MT_SHARED_CODE static Value add_product(Value a, Value b, Value c) {
    const __uint128_t exact = a + __uint128_t{b} * c;
    return exact >> 64U != 0 ? ~Value{0} : static_cast<Value>(exact);
  }

  [[nodiscard]] MT_SHARED_CODE Value width() const { return add_product(add_product(1, below, 1), above, 1); }

  MT_SHARED_CODE static ScatterQuotient of(Value x, const ScatterRule& rule) {
    const bool negative = rule.is_signed && static_cast<index_t>(x) < 0;
    const Value magnitude = negative ? 0 - x : x;
    return {0, magnitude - 1, 1, negative, negative && magnitude == 1, x == 0};
  }

  MT_SHARED_CODE void merge(const ScatterQuotient& later) {
    const Value step = width();
    const Value lower = later.negates ? above : below;
    const Value upper = later.negates ? below : above;
    below = add_product(lower, later.below, step);
    above = add_product(upper, later.above, step);
    count += later.count;
    negates = negates != later.negates;
    negates_at_first = negates_at_first != (step == 1 && later.negates_at_first);
    has_zero = has_zero || later.has_zero;
  }

  [[nodiscard]] MT_SHARED_CODE Maybe<Value> finish(Maybe<Value> old, const ScatterRule& rule) const {
    if (has_zero) return {0, false};
    const Value x = old.is_specified ? old.value : 1;
    const bool was_negative = rule.is_signed && static_cast<index_t>(x) < 0;
    const Value magnitude = was_negative ? 0 - x : x;
    const bool negative = was_negative != (negates != (negates_at_first && x == rule.most_negative));
    const Value reach = negative ? below : above;
    const Value quotient = magnitude <= reach ? 0 : (magnitude - reach - 1) / width() + 1;
    return {negative ? 0 - quotient : quotient};
  }
};

inline bool is_sum(ScatterMode mode) {
  return mode == ScatterMode::add || mode == ScatterMode::sub || mode == ScatterMode::mean;
}

/// Calls `function(std::type_identity<State>{})` for the state of a job whose mode is a sum.
template <class Function>
void visit_scatter_sum(const detail::ScatterJob& job, const Function& function) {
  using std::type_identity;
  if (job.out.dtype == detail::DType::float64) return function(type_identity<ScatterScaledSum>{});
  if (is_floating(job.out.dtype)) return function(type_identity<ScatterSum<double>>{});
  const bool may_wrap = size_of(job.out.dtype) == 8 || job.lookup.shape.along >= index_t{1} << 31;
  if (job.mode == ScatterMode::mean && may_wrap) return function(type_identity<ScatterWideMean>{});
  function(type_identity<ScatterSum<std::uint64_t>>{});
}

/// The same for any mode but `update`.
template <class Function>
void visit_scatter_state(const detail::ScatterJob& job, const Function& function) {
  const auto either = [&](auto floating, auto integer) {
    return is_floating(job.out.dtype) ? function(floating) : function(integer);
  };
  using std::type_identity;
  switch (job.mode) {
    case ScatterMode::mul: return either(type_identity<ScatterProduct>{}, type_identity<ScatterWrappingProduct>{});
    case ScatterMode::div: return either(type_identity<ScatterProduct>{}, type_identity<ScatterQuotient>{});
    case ScatterMode::min:
    case ScatterMode::max:
      return either(type_identity<ScatterExtreme<double>>{}, type_identity<ScatterExtreme<std::uint64_t>>{});
    case ScatterMode::add:
    case ScatterMode::sub:
    case ScatterMode::mean: return visit_scatter_sum(job, function);
    default: detail::unhandled(job.mode);
  }
}

/// One element, as a state's `Value`.
template <class Value>
MT_SHARED_CODE Value value_at(const detail::Source& source, index_t offset) {
  using detail::DType;
  if constexpr (std::is_floating_point_v<Value>) {
    if (source.dtype == DType::float32) return detail::element_at<float>(source, offset);
    if (source.dtype == DType::float64) return detail::element_at<double>(source, offset);
    if (source.dtype == DType::float16) return widen(detail::element_at<float16>(source, offset));
    MT_KERNEL_ASSERT(source.dtype == DType::bfloat16);
    return widen(detail::element_at<bfloat16>(source, offset));
  } else {
    return static_cast<Value>(integer_at(source, offset));
  }
}

MT_SHARED_CODE void set_value(const detail::Target& target, index_t offset, std::uint64_t value) {
  set_integer(target, offset, value);
}

MT_SHARED_CODE void set_value(const detail::Target& target, index_t offset, double value) {
  using detail::DType;
  if (target.dtype == DType::float32) {
    reinterpret_cast<float*>(target.pointer)[offset] = static_cast<float>(value);
  } else if (target.dtype == DType::float64) {
    reinterpret_cast<double*>(target.pointer)[offset] = value;
  } else if (target.dtype == DType::float16) {
    reinterpret_cast<float16*>(target.pointer)[offset] = convert<float16>(value);
  } else {
    MT_KERNEL_ASSERT(target.dtype == DType::bfloat16);
    reinterpret_cast<bfloat16*>(target.pointer)[offset] = convert<bfloat16>(value);
  }
}

/// Writes the result for the place at `offset`, given the state of all its sources. With none, it stays as it is.
template <class State>
MT_SHARED_CODE void settle(const detail::ScatterJob& job, const ScatterRule& rule, index_t offset, const State& state) {
  using Value = typename State::Value;
  if (state.count == 0) return;
  Maybe<Value> old{0, job.options.include_self && (job.out_mask == nullptr || job.out_mask[offset])};
  if (old.is_specified) old.value = value_at<Value>({job.out.pointer, job.out.dtype, 0}, offset);
  const Maybe<Value> result = state.finish(old, rule);
  set_value(job.out, offset, result.value);
  if (job.out_mask != nullptr) job.out_mask[offset] = result.is_specified;
}

}  // namespace mt::math
