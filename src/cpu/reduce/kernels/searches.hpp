// `all` and `any` as searches for the one value that decides them. These take a byte for each lane and stop early, but
// their `count` says only whether there are any values. So they serve only where `min_count` is 0 or 1.
#pragma once

#include <cstdint>

#include "cpu/reduce/kernels/closing.hpp"

namespace mt::cpu::MT_ISA {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in reducer.hpp

/// A reduction and its aggregator in one: `all`, or `any` if not `Every`.
template <bool Every>
struct Search {
  using Aggregator = Search;
  using Input = bool;
  using Lane = std::uint8_t;

  template <class V>
  struct Running {
    V found = V(0);
    V count = V(0);

    MT_INLINE void add(V x, math::mask_t<V> specified, V /*step*/) {
      const V flags = math::keep(specified, V(1));
      found |= Every ? x ^ flags : x;
      count |= flags;
    }

    [[nodiscard]] MT_INLINE bool is_decided() const { return xsimd::any(found != V(0)); }

    template <class Pick>
    MT_INLINE Running<Lane> lane(Pick pick) const {
      return {pick(found), pick(count)};
    }
  };

  struct State {
    bool found;
    bool count;

    MT_INLINE void merge(const State& other) {
      found |= other.found;
      count |= other.count;
    }
  };

  MT_INLINE static State close(const Running<Lane>& run, index_t /*first*/, index_t /*distance*/) {
    return {run.found != 0, run.count != 0};
  }

  MT_INLINE static bool result(const State& state, index_t /*ddof*/) { return state.found != Every; }

  static bool are_decided(const std::byte* states, index_t count) {
    for (index_t i = 0; i < count; ++i) {
      if (!reinterpret_cast<const State*>(states)[i].found) return false;
    }
    return true;
  }
};

template <bool Every>
struct RowRuns<Search<Every>> {
  using Run = RunOf<Search<Every>>;

  MT_INLINE static Run start(bool /*first*/) { return {}; }

  MT_INLINE static typename Search<Every>::State close(const Run (&runs)[2], index_t /*position*/) {
    const Batch<std::uint8_t> none(0);
    return {xsimd::any((runs[0].found | runs[1].found) != none), xsimd::any((runs[0].count | runs[1].count) != none)};
  }
};

}  // namespace
}  // namespace mt::cpu::MT_ISA
