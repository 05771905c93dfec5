// The aggregator of variances.
#pragma once

#include <type_traits>

#include "math/aggregators.hpp"

namespace mt::math {

/// What merging a second set of values does to the mean and the squared deviations of the first.
template <class V>
struct MeanShift {
  V move;     ///< of its mean
  V squares;  ///< what the squared deviations gain, beyond those of the two sets from their own means
};

/// The formula of Chan, Golub and LeVeque, for means that are `difference` apart. `V` is a double or a tensor of them.
template <class V>
MT_SHARED_CODE MeanShift<V> mean_shift(const V& difference, const V& count, const V& other_count, const V& both) {
  const V move = difference * (other_count / both);
  return {move, difference * move * count};
}

/// The mean, and the sum of the squared deviations from it. A run sums deviations from its *origin*, its first
/// specified value, which is near enough to the mean for one pass to be accurate.
template <class T>
struct Moments {
  using Input = T;
  using Lane = T;

  /// Floats are subtracted before they are widened, and halved first so that the difference cannot overflow.
  static constexpr T scale = std::is_same_v<T, float> ? 0.5 : 1;

  template <class V>
  struct Running {
    V origin = V(0);
    wide_t<V> deviations = wide_t<V>(0);
    wide_t<V> squares = wide_t<V>(0);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V /*step*/) {
      origin = math::select<V>(count == V(0), x * V(T{scale}), origin);
      add_later(x, specified);
    }

    /// A cheaper `add`, for when every lane has its origin already.
    MT_SHARED_CODE void add_later(V x, mask_t<V> specified) {
      const V difference = scale == 1 ? x - origin : Lanes<V>::multiply_add(x, V(T{scale}), -origin);
      const wide_t<V> deviation = Lanes<V>::widen(keep(specified, difference));
      deviations += deviation;
      squares = Lanes<V>::add_square(squares, deviation);
      count = counted(count, specified);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {pick(origin), pick(deviations), pick(squares), pick(count)};
    }
  };

  /// The mean is `origin + offset`, kept apart so that its rounding does not swamp a spread of a few ulp.
  struct State {
    double origin;
    double offset;
    double squares;
    index_t count;

    MT_SHARED_CODE void merge(const State& other) {
      if (other.count == 0) return;
      if (count == 0) {
        *this = other;
        return;
      }
      const double difference = (other.origin - origin) + (other.offset - offset);
      const MeanShift<double> shift =
          mean_shift(difference, static_cast<double>(count), static_cast<double>(other.count),
                     static_cast<double>(count + other.count));
      squares += other.squares + shift.squares;
      offset += shift.move;
      count += other.count;
    }
  };

  /// The squared deviations from the mean, given a run's sums and the mean `offset` of its deviations.
  template <class W>
  MT_SHARED_CODE static W centred(W deviations, W squares, W offset) {
    // Finite values whose squares overflow have an infinite variance, not infinity less infinity.
    const mask_t<W> overflowed = squares == W(highest<double>) && Lanes<W>::abs(offset) < W(highest<double>);
    const W rest = squares - keep<W>(!overflowed, deviations) * offset;
    return math::select<W>(rest < W(0), W(0), rest) / W(scale * scale);
  }

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    if (run.count == 0) return {};
    const double offset = run.deviations / run.count;
    return {double{run.origin} / scale, offset / scale, centred(run.deviations, run.squares, offset),
            static_cast<index_t>(run.count)};
  }
};

}  // namespace mt::math
