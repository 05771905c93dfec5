// The scans (`cumsum`, `cumprod`, `cummin`, `cummax`, `ewm_mean` and the fills), for a batch or a single value.
//
// Each is an associative operation on *prefixes*: the partial results of consecutive elements of a line. So a back end
// may cut a line anywhere, and combine the pieces in order. One step along a line is:
//
//     prefix = Scan::combine(prefix, Scan::lift(Scan::screened(x, specified, flip), specified));
//     out = Scan::result(prefix, flip);
//
// - `screened` replaces a hidden `Input` by a neutral value. The caller converts what it returns to `Lane`.
// - `lift` makes the prefix of that one element, and `identity` is the prefix of none.
// - `combine` joins an earlier prefix and a later one.
// - `result` is the value that a prefix stands for.
//
// `flip` is `ScanJob::flip`, which only `RunningLargest` uses. A scan that `fades` has a `lift` of its own form.
//
// A scan that `rounds` is only nearly associative, and two groupings of the same elements may differ in the last bit.
// So its pieces must be *nested*: each prefix of a piece is `combine(before, own)`, where `own` is the prefix within
// the piece, and `before` is the very prefix that the last element before the piece got. Pieces may hold pieces in the
// same way. Rounding keeps order, so a sum of terms that are not negative then never falls, and a zero leaves it as it
// was.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/dtype.hpp"
#include "core/invariant.hpp"
#include "math/aggregators.hpp"
#include "math/prod_aggregators.hpp"
#include "math/split.hpp"
#include "mt/detail/kinds.hpp"

namespace mt::math {

template <class V, int Parts>
struct Prefix {
  V parts[Parts];
};

/// The base of every scan, with defaults that it may replace.
template <class In, class Wide, int Parts = 1>
struct BasicScan {
  using Input = In;
  using Lane = Wide;

  template <class V>
  using State = Prefix<V, Parts>;

  /// Whether the result has a mask of its own: true where the second part of its prefix is not zero.
  static constexpr bool fills = false;
  static constexpr bool rounds = false;
  /// Whether older elements count for less, so that a gap changes the prefix too.
  static constexpr bool fades = false;

  template <class V>
  MT_SHARED_CODE static State<V> lift(V x, mask_t<V> /*specified*/) {
    return {{x}};
  }

  template <class V>
  MT_SHARED_CODE static V result(State<V> state, V /*flip*/) {
    return state.parts[0];
  }
};

/// Floating values add up in double, integers modulo 2^64.
template <class T>
struct RunningSum : BasicScan<T, wide_t<T>> {
  static constexpr bool rounds = std::is_floating_point_v<T>;

  // -0 is the neutral value: adding it keeps the sign of either zero, which adding +0 would not.
  template <class V>
  MT_SHARED_CODE static Prefix<V, 1> identity() {
    return {{V(static_cast<scalar_t<V>>(-0.0))}};
  }

  template <class V>
  MT_SHARED_CODE static V screened(V x, mask_t<V> specified, V /*flip*/) {
    return math::select<V>(specified, x, identity<V>().parts[0]);
  }

  template <class V>
  MT_SHARED_CODE static Prefix<V, 1> combine(Prefix<V, 1> earlier, Prefix<V, 1> later) {
    return {{earlier.parts[0] + later.parts[0]}};
  }
};

/// The sum of doubles, which may leave their range and come back. The parts are the low and the high part of a
/// `SplitTotal`. While no term is huge, the first is the prefix of a `RunningSum`.
struct RunningSplitSum : BasicScan<double, double, 2> {
  static constexpr bool rounds = true;

  template <class V>
  MT_SHARED_CODE static Prefix<V, 2> identity() {
    return {{V(-0.0), V(-0.0)}};
  }

  template <class V>
  MT_SHARED_CODE static V screened(V x, mask_t<V> specified, V flip) {
    return RunningSum<double>::screened(x, specified, flip);
  }

  template <class V>
  MT_SHARED_CODE static Prefix<V, 2> lift(V x, mask_t<V> /*specified*/) {
    const SplitTotal<V> term = SplitTotal<V>::of(x);
    // A high part of +0 would turn a sum of -0 into +0.
    return {{term.low, math::select<V>(term.high == V(0), V(-0.0), term.high)}};
  }

  template <class V>
  MT_SHARED_CODE static Prefix<V, 2> combine(Prefix<V, 2> earlier, Prefix<V, 2> later) {
    return {{earlier.parts[0] + later.parts[0], earlier.parts[1] + later.parts[1]}};
  }

  template <class V>
  MT_SHARED_CODE static V result(Prefix<V, 2> state, V /*flip*/) {
    const SplitTotal<V> total{state.parts[1], state.parts[0]};
    return total.in_units() * total.unit();
  }
};

struct RunningWrappingProduct : BasicScan<std::uint64_t, std::uint64_t> {
  template <class V>
  MT_SHARED_CODE static Prefix<V, 1> identity() {
    return {{V(1)}};
  }

  template <class V>
  MT_SHARED_CODE static V screened(V x, mask_t<V> specified, V /*flip*/) {
    return math::select<V>(specified, x, V(1));
  }

  template <class V>
  MT_SHARED_CODE static Prefix<V, 1> combine(Prefix<V, 1> earlier, Prefix<V, 1> later) {
    return {{earlier.parts[0] * later.parts[0]}};
  }
};

/// The parts are a product and its scale, as in `ScaledProduct`: no stretch of a line overflows on its own.
template <class T>
struct RunningScaledProduct : BasicScan<T, double, 2> {
  static constexpr bool rounds = true;

  template <class V>
  MT_SHARED_CODE static Prefix<V, 2> identity() {
    return {{V(1), V(0)}};
  }

  template <class V>
  MT_SHARED_CODE static V screened(V x, mask_t<V> specified, V /*flip*/) {
    return math::select<V>(specified, x, V(1));
  }

  template <class V>
  MT_SHARED_CODE static Prefix<V, 2> rescaled(V product, V scale) {
    const V magnitude = Lanes<V>::abs(product);
    if (Lanes<V>::any(magnitude > V(0x1p300) || magnitude < V(0x1p-300))) {
      product = ScaledProduct::rescaled(product, scale);
    }
    return {{product, scale}};
  }

  template <class V>
  MT_SHARED_CODE static Prefix<V, 2> lift(V x, mask_t<V> /*specified*/) {
    if constexpr (std::is_same_v<T, float>) {
      return {{x, V(0)}};
    } else {
      return rescaled(x, V(0));
    }
  }

  template <class V>
  MT_SHARED_CODE static Prefix<V, 2> combine(Prefix<V, 2> earlier, Prefix<V, 2> later) {
    return rescaled(earlier.parts[0] * later.parts[0], earlier.parts[1] + later.parts[1]);
  }

  template <class V>
  MT_SHARED_CODE static V result(Prefix<V, 2> state, V /*flip*/) {
    // Three factors of 2^600 take any product past the range of a double, and one takes it past that of a float.
    constexpr int steps = std::is_same_v<T, float> ? 1 : 3;
    const V scale = state.parts[1];
    const V factor = math::select<V>(scale > V(0), V(0x1p600), V(0x1p-600));
    V product = state.parts[0];
    for (int step = 1; step <= steps; ++step) product *= math::select<V>(Lanes<V>::abs(scale) >= V(step), factor, V(1));
    return product;
  }
};

/// The first NaN, else the first largest value. Flipping bits on the way in and out reverses the order, or makes it
/// that of unsigned integers, so one kernel serves `cummin` and `cummax` of both signs.
template <class T>
struct RunningLargest : BasicScan<T, T> {
  template <class V>
  MT_SHARED_CODE static V flipped(V x, V flip) {
    if constexpr (std::is_floating_point_v<T>) {
      return Lanes<V>::from_bits(Lanes<V>::to_bits(x) ^ Lanes<V>::to_bits(flip));
    } else {
      return x ^ flip;
    }
  }

  template <class V>
  MT_SHARED_CODE static Prefix<V, 1> identity() {
    return {{V(lowest<T>)}};
  }

  template <class V>
  MT_SHARED_CODE static V screened(V x, mask_t<V> specified, V flip) {
    return math::select<V>(specified, flipped(x, flip), V(lowest<T>));
  }

  template <class V>
  MT_SHARED_CODE static Prefix<V, 1> combine(Prefix<V, 1> earlier, Prefix<V, 1> later) {
    const mask_t<V> wins = Extreme<T, true, false>::beats(later.parts[0], earlier.parts[0]);
    return {{math::select<V>(wins, later.parts[0], earlier.parts[0])}};
  }

  template <class V>
  MT_SHARED_CODE static V result(Prefix<V, 1> state, V flip) {
    return flipped(state.parts[0], flip);
  }
};

/// The fills. The first part is the bits of the latest specified value, and the second is all ones. Both are zero until
/// there is such a value.
template <class U>
struct LatestValue : BasicScan<U, U, 2> {
  static constexpr bool fills = true;

  template <class V>
  MT_SHARED_CODE static Prefix<V, 2> identity() {
    return {{V(0), V(0)}};
  }

  template <class V>
  MT_SHARED_CODE static V screened(V x, mask_t<V> specified, V /*flip*/) {
    return math::keep<V>(specified, x);
  }

  template <class V>
  MT_SHARED_CODE static Prefix<V, 2> lift(V x, mask_t<V> specified) {
    return {{x, math::keep<V>(specified, V(highest<U>))}};
  }

  template <class V>
  MT_SHARED_CODE static Prefix<V, 2> combine(Prefix<V, 2> earlier, Prefix<V, 2> later) {
    return {{later.parts[0] | (earlier.parts[0] & ~later.parts[1]), earlier.parts[1] | later.parts[1]}};
  }
};

/// `ewm_mean`. A prefix has the weighted total of its values, the total of their weights, and the factor by which its
/// length makes all earlier weights fall. The newest value has weight 1, so no result divides by a weight that has
/// underflowed.
///
/// Doubles have two totals. Most go to a second one, in units in which it cannot overflow. The first is left with the
/// tiny values, scaled up so that they keep their digits, and with NaN and the infinities, which must never fade.
template <class T>
struct FadingMean : BasicScan<T, double, std::is_same_v<T, double> ? 4 : 3> {
  static constexpr bool fades = true;
  static constexpr bool is_split = std::is_same_v<T, double>;
  enum Part : std::uint8_t { total, weight, factor, high_total };

  template <class V>
  using State = Prefix<V, is_split ? 4 : 3>;

  static constexpr double tiny = 0x1p-800;
  static constexpr double tiny_unit = 0x1p-128;
  /// No finite first total shows in a result after this factor, and its square is still a normal number.
  static constexpr double least_factor = 0x1p-500;

  template <class V>
  MT_SHARED_CODE static State<V> identity() {
    State<V> state;
    for (V& part : state.parts) part = V(0);
    state.parts[factor] = V(1);
    return state;
  }

  template <class V>
  MT_SHARED_CODE static V screened(V x, mask_t<V> specified, V /*flip*/) {
    return math::keep<V>(specified, x);
  }

  /// `count` is 1 for a value and 0 for a gap.
  template <class V>
  MT_SHARED_CODE static State<V> lift(V x, V count, V decay) {
    if constexpr (is_split) {
      const mask_t<V> is_usual = magnitude(x) >= V(tiny) && magnitude(x) < V(infinite<V>);
      return {{math::keep<V>(!is_usual, x) * V(1 / tiny_unit), count, decay,
               math::keep<V>(is_usual, x) * V(1 / high_unit)}};
    } else {
      return {{x, count, decay}};
    }
  }

  template <class V>
  MT_SHARED_CODE static State<V> combine(State<V> earlier, State<V> later) {
    State<V> both;
    const V fall = later.parts[factor];
    // A factor of zero would turn an infinity into NaN.
    const V limited = is_split ? at_least(fall, V(least_factor)) : fall;
    both.parts[total] = multiply_add(earlier.parts[total], limited, later.parts[total]);
    both.parts[weight] = multiply_add(earlier.parts[weight], fall, later.parts[weight]);
    if constexpr (is_split) {
      both.parts[factor] = flushed(earlier.parts[factor] * fall);
      both.parts[high_total] = multiply_add(earlier.parts[high_total], fall, later.parts[high_total]);
    } else {
      both.parts[factor] = at_least(earlier.parts[factor] * fall, V(least_factor));
    }
    return both;
  }

  /// The prefix without subnormal parts. In a long run of gaps or zeros a part would sink to the smallest of those and
  /// stay there, and some processors take a hundred times as long over each.
  template <class V>
  MT_SHARED_CODE static State<V> settled(State<V> state) {
    state.parts[total] = flushed(state.parts[total]);
    state.parts[weight] = at_least(state.parts[weight], V(least_factor));
    if constexpr (is_split) state.parts[high_total] = flushed(state.parts[high_total]);
    return state;
  }

  template <class V>
  MT_SHARED_CODE static V result(State<V> state, V /*flip*/) {
    // Only a gap has less.
    const V weights = at_least(state.parts[weight], V(1));
    if constexpr (is_split) {
      // Rounding must not take a mean of the largest doubles past them.
      constexpr double largest = 0x1.fffffffffffffp1023 / high_unit;
      const V high = at_least(at_most(state.parts[high_total] / weights, V(largest)), V(-largest));
      return multiply_add(state.parts[total] / weights, V(tiny_unit), high * V(high_unit));
    } else {
      return state.parts[total] / weights;
    }
  }

 private:
  template <class V>
  MT_SHARED_CODE static V flushed(V x) {
    return math::keep<V>(!(magnitude(x) < V(smallest_normal<V>)), x);
  }
};

/// Calls `function` with the scan that makes results of type `result`. Softmax is not among them. Unless it
/// `is_careful`, a sum of doubles that overflows stays infinite.
template <class Function>
auto visit_scan(detail::Scan kind, detail::DType result, bool is_careful, const Function& function) {
  using detail::Scan;
  const bool is_wide = detail::size_of(result) == 8;
  const bool is_floating = detail::is_floating(result);
  switch (kind) {
    case Scan::cumsum:
      if (!is_floating) return function(RunningSum<std::uint64_t>{});
      if (is_wide && is_careful) return function(RunningSplitSum{});
      return is_wide ? function(RunningSum<double>{}) : function(RunningSum<float>{});
    case Scan::cumprod:
      if (!is_floating) return function(RunningWrappingProduct{});
      return is_wide ? function(RunningScaledProduct<double>{}) : function(RunningScaledProduct<float>{});
    case Scan::cummin:
    case Scan::cummax:
      if (is_floating) return is_wide ? function(RunningLargest<double>{}) : function(RunningLargest<float>{});
      return is_wide ? function(RunningLargest<std::int64_t>{}) : function(RunningLargest<std::int32_t>{});
    case Scan::fill_forward:
    case Scan::fill_backward:
      return is_wide ? function(LatestValue<std::uint64_t>{}) : function(LatestValue<std::uint32_t>{});
    case Scan::ewm_mean: return is_wide ? function(FadingMean<double>{}) : function(FadingMean<float>{});
    default: detail::unhandled(kind);
  }
}

}  // namespace mt::math
