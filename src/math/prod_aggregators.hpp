// The aggregators (see `aggregators.hpp`) of `prod`.
#pragma once

#include <cstdint>

#include "math/aggregators.hpp"

namespace mt::math {

/// Integer products, modulo 2^64.
struct WrappingProduct {
  using Input = std::uint64_t;
  using Lane = std::uint64_t;

  template <class V>
  struct Running {
    V product = V(1);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V /*step*/) {
      product *= math::select<V>(specified, x, V(1));
      count = counted(count, specified);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {pick(product), pick(count)};
    }
  };

  struct State {
    std::uint64_t product = 1;
    index_t count = 0;

    MT_SHARED_CODE void merge(const State& other) {
      product *= other.product;
      count += other.count;
    }

    [[nodiscard]] MT_SHARED_CODE std::uint64_t value() const { return product; }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    return {run.product, static_cast<index_t>(run.count)};
  }
};

/// Floating products, held as `product * 2^(600 * scale)`. Without the scale, the lanes of (2, 0.5, 2, 0.5, ...) would
/// reach infinity and zero, and their product would be NaN.
struct ScaledProduct {
  using Input = double;
  using Lane = double;

  /// If `x` is above 2^300 or below 2^-300 in magnitude, moves a factor of 2^600 or 2^-600 from it into `scale`.
  template <class V>
  MT_SHARED_CODE static V rescaled(V x, V& scale) {
    const V magnitude = Lanes<V>::abs(x);
    const mask_t<V> large = magnitude > V(0x1p300);
    const mask_t<V> small = magnitude < V(0x1p-300);
    scale += keep(large, V(1)) - keep(small, V(1));
    return x * math::select<V>(large, V(0x1p-600), math::select<V>(small, V(0x1p600), V(1)));
  }

  template <class V>
  struct Running {
    V product = V(1);
    V scale = V(0);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V /*step*/) {
      const V factor = rescaled(math::select<V>(specified, x, V(1)), scale);
      product = rescaled(product * factor, scale);
      count = counted(count, specified);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {pick(product), pick(scale), pick(count)};
    }
  };

  struct State {
    double product = 1;
    double scale = 0;
    index_t count = 0;

    MT_SHARED_CODE void merge(const State& other) {
      scale += other.scale;
      product = rescaled(product * other.product, scale);
      count += other.count;
    }

    [[nodiscard]] MT_SHARED_CODE double value() const {
      // Three factors of 2^600 take any product past the range of a double.
      double result = product;
      for (int step = 1; step <= 3; ++step) result *= scale >= step ? 0x1p600 : (scale <= -step ? 0x1p-600 : 1.0);
      return result;
    }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    return {run.product, run.scale, static_cast<index_t>(run.count)};
  }
};

}  // namespace mt::math
