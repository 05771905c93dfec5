// The aggregators (see `aggregators.hpp`) of totals of doubles and of 64-bit integers, which have no wider type to be
// added in.
#pragma once

#include <cstdint>
#include <type_traits>

#include "math/aggregators.hpp"
#include "math/split.hpp"

namespace mt::math {

/// The sum of doubles, in two parts of which neither can overflow.
struct BandedTotal {
  using Input = double;
  using Lane = double;

  static constexpr bool lanes_add_up = true;

  template <class V>
  struct Running {
    SplitTotal<V> total = {};
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V /*step*/) {
      total += SplitTotal<V>::of(x);
      count = counted(count, specified);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {{pick(total.high), pick(total.low)}, pick(count)};
    }
  };

  struct State {
    SplitTotal<double> total;
    index_t count;

    MT_SHARED_CODE void merge(const State& other) {
      total += other.total;
      count += other.count;
    }

    [[nodiscard]] MT_SHARED_CODE double over(double divisor) const { return total.over(divisor); }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    return {run.total, static_cast<index_t>(run.count)};
  }
};

/// The exact sum of 64-bit integers. A run is too short for the sums of their halves to be rounded.
template <class T>
struct ExactTotal {
  using Input = T;
  using Lane = double;

  static constexpr bool lanes_add_up = true;

  template <class V>
  struct Running {
    V high = V(0);
    V low = V(0);
    V count = V(0);

    MT_SHARED_CODE void add(V x, mask_t<V> specified, V /*step*/) {
      const Pair<V> halves = split_integer(x, std::is_signed_v<T>);
      high += halves.high;
      low += halves.low;
      count = counted(count, specified);
    }

    template <class Pick>
    MT_SHARED_CODE Running<Lane> lane(Pick pick) const {
      return {pick(high), pick(low), pick(count)};
    }
  };

  /// The total is `wrapped + wraps * 2^64`.
  struct State {
    std::uint64_t wrapped;
    std::int64_t wraps;
    index_t count;

    MT_SHARED_CODE void merge(const State& other) {
      wrapped += other.wrapped;
      wraps += other.wraps + (wrapped < other.wrapped ? 1 : 0);
      count += other.count;
    }

    [[nodiscard]] MT_SHARED_CODE double over(double divisor) const {
      // Read as signed, `wrapped` is all of any small total, and never cancels more than half of a large one.
      const auto rest = static_cast<std::int64_t>(wrapped);
      return (static_cast<double>(wraps + (rest < 0 ? 1 : 0)) * 0x1p64 + static_cast<double>(rest)) / divisor;
    }
  };

  MT_SHARED_CODE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    const auto high = static_cast<std::int64_t>(run.high * 0x1p-32);
    State state{static_cast<std::uint64_t>(high) << 32U, high >> 32, static_cast<index_t>(run.count)};
    const auto low = static_cast<std::int64_t>(run.low);
    state.merge({static_cast<std::uint64_t>(low), low < 0 ? -1 : 0, 0});
    return state;
  }
};

}  // namespace mt::math
