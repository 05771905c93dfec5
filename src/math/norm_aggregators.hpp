// The aggregators (see `aggregators.hpp`) of the common norms, on float or double.
#pragma once

#include "math/aggregators.hpp"
#include "math/elementary/floating.hpp"

namespace mt::math {

/// The aggregator `Base`, applied to the absolute values.
template <class Base>
struct OfMagnitudes : Base {
  template <class V>
  struct Running : Base::template Running<V> {
    MT_SHARED_CODE void add(V x, mask_t<V> specified, V step) {
      Base::template Running<V>::add(magnitude(x), specified, step);
    }
  };
};

/// The number of values that are not zero.
template <class T>
struct NonzeroTotal : Total<T> {
  template <class V>
  struct Running : Total<T>::template Running<V> {
    MT_SHARED_CODE void add(V x, mask_t<V> specified, V step) {
      Total<T>::template Running<V>::add(keep(x != V(0), V(1)), specified, step);
    }
  };
};

/// The sum of the squares of floats. It needs no scaling: any such square is well within the range of a double.
struct WidenedSquares : Total<float> {
  template <class V>
  struct Running : Total<scalar_t<V>>::template Running<V> {  // dependent, or nvcc takes it for this very class
    MT_SHARED_CODE void add(V x, mask_t<V> specified, V /*step*/) {
      this->total = Lanes<V>::add_square(this->total, Lanes<V>::widen(x));
      this->count = counted(this->count, specified);
    }
  };
};

/// The sum of the squares of doubles, by Blue's method. Values above `edge` or below its reciprocal are scaled towards
/// 1 and summed separately, so that no square overflows or underflows.
struct BandedSquares {
  using Input = double;
  using Lane = double;

  static constexpr bool lanes_add_up = true;
  static constexpr double edge = 0x1p300;
  static constexpr double scale = 0x1p600;

  template <class V>
  struct Running {
    V small = V(0);
    V middle = V(0);
    V large = V(0);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V /*step*/) {
      const mask_t<V> is_small = magnitude(x) < V(1 / edge);
      const mask_t<V> is_large = magnitude(x) > V(double{edge});
      small = Lanes<V>::add_square(small, keep(is_small, x) * V(double{scale}));
      middle = Lanes<V>::add_square(middle, keep(!(is_small || is_large), x));
      large = Lanes<V>::add_square(large, keep(is_large, x) * V(1 / scale));
      count = counted(count, specified);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {pick(small), pick(middle), pick(large), pick(count)};
    }
  };

  struct State {
    double small;
    double middle;
    double large;
    index_t count;

    MT_SHARED_CODE void merge(const State& other) {
      small += other.small;
      middle += other.middle;
      large += other.large;
      count += other.count;
    }

    [[nodiscard]] MT_SHARED_CODE double root() const {
      if (large != 0) return Lanes<double>::sqrt(large + middle / scale / scale) * scale;
      if (middle != 0) return Lanes<double>::sqrt(middle + small / scale / scale);
      return Lanes<double>::sqrt(small) / scale;
    }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    return {run.small, run.middle, run.large, static_cast<index_t>(run.count)};
  }
};

}  // namespace mt::math
