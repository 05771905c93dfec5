// The aggregators (see `aggregators.hpp`) of variances: the mean, and the sum of the squared deviations from it.
//
// A run sums deviations from its *origin*, which starts as its first specified value. One pass is accurate while the
// origin is near the mean. Floats are summed in double, which has digits to spare where it is not. Doubles and 64-bit
// integers have none, so their origin moves to the mean whenever it turns out to be far away.
//
// A state's mean is its origin plus an `offset`, kept apart so that its rounding does not swamp a spread of a few ulp.
// Its `squares` are in units of `unit()` squared.
#pragma once

#include <type_traits>

#include "math/aggregators.hpp"
#include "math/split.hpp"
#include "math/square_scale.hpp"

namespace mt::math {

/// The formula of Chan, Golub and LeVeque, for two states with values whose origins are `apart`.
template <class State>
MT_SHARED_CODE void merge_moments(State& state, const State& other, double apart) {
  const double difference = apart + (other.offset - state.offset);
  const double move = difference * (static_cast<double>(other.count) / static_cast<double>(state.count + other.count));
  state.squares += other.squares + difference * move * static_cast<double>(state.count);
  state.offset += move;
  state.count += other.count;
}

/// The squared deviations from the mean, given a run's sums and the mean `offset` of its deviations.
template <class W>
MT_SHARED_CODE W centred(W deviations, W squares, W offset) {
  const W rest = squares - deviations * offset;
  return math::select<W>(rest < W(0), W(0), rest);
}

/// What the runs of all three aggregators have.
template <class V>
struct DeviationSums {
  wide_t<V> deviations = wide_t<V>(0);
  wide_t<V> squares = wide_t<V>(0);
  V count = V(0);

  MT_SHARED_CODE void add_deviation(V difference, mask_t<V> specified) {
    const wide_t<V> deviation = Lanes<V>::widen(keep(specified, difference));
    deviations += deviation;
    squares = Lanes<V>::add_square(squares, deviation);
    count = counted(count, specified);
  }

  /// Moves `origin` to the mean, if it is so far away that centring would cancel more than four bits. The mean leaves
  /// out the first value, which is the likely cause, so that later deviations are as small as if it had not come first.
  /// Adding and subtracting `rounding` can make the new origin whole.
  MT_SHARED_CODE void keep_centred(V& origin, double rounding = 0) {
    const mask_t<V> moves = deviations * deviations > squares * (count * V(15.0 / 16));
    if (!Lanes<V>::any(moves)) return;
    const V mean = origin + keep(moves, deviations) / math::select<V>(moves, count - V(1), V(1));
    const V moved = math::select<V>(moves, (mean + V(rounding)) - V(rounding), origin);
    const V move = keep(moves, moved - origin);
    const V rest = deviations - count * move;
    squares -= move * (deviations + rest);
    deviations = rest;
    origin = moved;
  }

  template <class Pick>
  MT_SHARED_CODE DeviationSums<scalar_t<V>> sums(Pick pick) const {
    return {pick(deviations), pick(squares), pick(count)};
  }
};

/// Of floats, or of doubles whose squares are within range.
template <class T>
struct Moments {
  using Input = T;
  using Lane = T;

  /// Floats are subtracted before they are widened, and halved first so that the difference cannot overflow.
  static constexpr T scale = std::is_same_v<T, float> ? 0.5 : 1;

  template <class V>
  struct Running : DeviationSums<V> {
    V origin = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V /*step*/) {
      add_quickly(x, specified);
      if constexpr (std::is_same_v<T, double>) recentre();
    }

    MT_SHARED_CODE void add_quickly(V x, mask_t<V> specified) {
      origin = math::select<V>(this->count == V(0), x * V(T{scale}), origin);
      add_later(x, specified);
    }

    MT_SHARED_CODE void add_later(V x, mask_t<V> specified) {
      this->add_deviation(scale == 1 ? x - origin : Lanes<V>::multiply_add(x, V(T{scale}), -origin), specified);
    }

    MT_SHARED_CODE void recentre()
      requires std::is_same_v<T, double>
    {
      this->keep_centred(origin);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {this->sums(pick), pick(origin)};
    }
  };

  struct State {
    double origin;
    double offset;
    double squares;
    index_t count;

    MT_SHARED_CODE static double unit() { return 1 / scale; }

    MT_SHARED_CODE void merge(const State& other) {
      if (count == 0) {
        *this = other;
      } else if (other.count != 0) {
        merge_moments(*this, other, other.origin - origin);
      }
    }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    if (run.count == 0) return {};
    const double offset = run.deviations / run.count;
    return {run.origin, offset, centred(run.deviations, run.squares, offset), static_cast<index_t>(run.count)};
  }
};

/// Of doubles, multiplied by the `square_scale` of the largest magnitude so far.
struct ScaledMoments {
  using Input = double;
  using Lane = double;

  template <class V>
  struct Running : DeviationSums<V> {
    V origin = V(0);
    V scale = V(scale_of_tiny);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V /*step*/) {
      // NaN asks for the largest scale, and so changes nothing.
      const V smaller = at_most(scale, square_scale(x));
      if (Lanes<V>::any(smaller != scale)) {
        const V ratio = rescaling(scale, smaller);
        origin *= ratio;
        this->deviations *= ratio;
        this->squares = this->squares * ratio * ratio;
        scale = smaller;
      }
      x *= scale;
      origin = math::select<V>(this->count == V(0), x, origin);
      this->add_deviation(x - origin, specified);
      this->keep_centred(origin);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {this->sums(pick), pick(origin), pick(scale)};
    }
  };

  struct State {
    double origin;
    double offset;
    double squares;
    double scale;
    index_t count;

    [[nodiscard]] MT_SHARED_CODE double unit() const { return inverse_scale(scale); }

    MT_SHARED_CODE void rescale(double smaller) {
      const double ratio = rescaling(scale, smaller);
      *this = {origin * ratio, offset * ratio, squares * ratio * ratio, smaller, count};
    }

    MT_SHARED_CODE void merge(State other) {
      if (count == 0) {
        *this = other;
      } else if (other.count != 0) {
        if (other.scale < scale) rescale(other.scale);
        if (scale < other.scale) other.rescale(scale);
        merge_moments(*this, other, other.origin - origin);
      }
    }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    if (run.count == 0) return {};
    const double offset = run.deviations / run.count;
    return {run.origin, offset, centred(run.deviations, run.squares, offset), run.scale,
            static_cast<index_t>(run.count)};
  }
};

/// Of 64-bit integers, which are subtracted half by half, so that only their difference is rounded.
template <class T>
struct ExactMoments {
  using Input = T;
  using Lane = double;

  template <class V>
  struct Running : DeviationSums<V> {
    V high = V(0);  ///< the origin is `high + low`
    V low = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V /*step*/) {
      add_quickly(x, specified);
      recentre();
    }

    MT_SHARED_CODE void add_quickly(V x, mask_t<V> specified) {
      const Pair<V> halves = split_integer(x, std::is_signed_v<T>);
      high = math::select<V>(this->count == V(0), halves.high, high);
      low = math::select<V>(this->count == V(0), halves.low, low);
      add_later(x, specified);
    }

    MT_SHARED_CODE void add_later(V x, mask_t<V> specified) {
      const Pair<V> halves = split_integer(x, std::is_signed_v<T>);
      this->add_deviation((halves.high - high) + (halves.low - low), specified);
    }

    MT_SHARED_CODE void recentre() { this->keep_centred(low, 0x1.8p52); }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {this->sums(pick), pick(high), pick(low)};
    }
  };

  struct State {
    double high;
    double low;
    double offset;
    double squares;
    index_t count;

    MT_SHARED_CODE static double unit() { return 1; }

    MT_SHARED_CODE void merge(const State& other) {
      if (count == 0) {
        *this = other;
      } else if (other.count != 0) {
        merge_moments(*this, other, (other.high - high) + (other.low - low));
      }
    }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    if (run.count == 0) return {};
    const double offset = run.deviations / run.count;
    return {run.high, run.low, offset, centred(run.deviations, run.squares, offset), static_cast<index_t>(run.count)};
  }
};

}  // namespace mt::math
