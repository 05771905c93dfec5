// The sums and extremes that a chain feeds. Each is gathered in 64 bits, by a rule that is chosen at run time, so that
// the interpreter is not compiled again for each reduction and type.
#pragma once

#include <cstdint>

#include "cuda/elementwise/interpreter.cuh"
#include "cuda/runtime/warp.cuh"
#include "math/aggregators.hpp"
#include "math/split.hpp"

namespace mt::cuda::chain {

using detail::Reduction;

struct Rule {
  Reduction reduction;
  DType wide;  ///< what the values are converted to: `float64`, `int64` or `uint64`

  [[nodiscard]] MT_DEVICE bool adds() const { return reduction != Reduction::amin && reduction != Reduction::amax; }
};

/// Any number of values, gathered. It is empty when value-initialised.
struct Tally {
  Bits value;
  index_t count;
  double high = 0;  ///< of a sum of doubles, which is a `math::SplitTotal` with `value` for its low part

  /// One value.
  MT_DEVICE static Tally of(Rule rule, Bits value) {
    if (!rule.adds() || rule.wide != DType::float64) return {value, 1};
    const auto parts = math::SplitTotal<double>::of(element_of<double>(value));
    return {bits_of(parts.low), 1, parts.high};
  }

  MT_DEVICE void merge(Rule rule, const Tally& other) {
    Among<double, std::int64_t, std::uint64_t>::visit(rule.wide, [&]<class T>(std::type_identity<T>) {
      const T own = element_of<T>(value);
      const T given = element_of<T>(other.value);
      if (rule.adds()) {
        value = std::is_floating_point_v<T> ? bits_of(static_cast<double>(own) + static_cast<double>(given))
                                            : value + other.value;
      } else if (other.count != 0) {
        const bool wins = rule.reduction == Reduction::amax ? math::Extreme<T, true, false>::beats(given, own)
                                                            : math::Extreme<T, false, false>::beats(given, own);
        if (count == 0 || wins) value = other.value;
      }
    });
    count += other.count;
    // With the test, the compiler drops the sum where all the values are floats.
    if (other.high != 0) high += other.high;
  }
};

/// Merges the tallies of each `group` consecutive lanes. The group's first lane gets the result.
MT_DEVICE Tally merge_group(Rule rule, Tally tally, int group) {
  for (int distance = 1; distance < group; distance *= 2) tally.merge(rule, from_later_lane(tally, distance));
  return tally;
}

/// The offset of an output that only fills up a packet.
inline constexpr index_t nowhere = -1;

/// The tally of one chunk, and the offset of its output.
struct Partial {
  Tally tally;
  index_t offset;
};

/// Where a kernel's tallies go. There are `chunks` for each output. If that is one, `partials` is null, and results are
/// written instead.
struct Destination {
  Partial* partials;
  Divisor chunks;
  Rule rule;
  Target out;
  bool* out_mask;
  index_t min_count;

  MT_DEVICE void deliver(index_t output, index_t chunk, const Partial& partial) const {
    if (partials != nullptr) {
      partials[output * chunks.value() + chunk] = partial;
    } else if (partial.offset != nowhere) {
      write(partial.tally, partial.offset);
    }
  }

  MT_DEVICE void write(Tally tally, index_t offset) const {
    const bool specified = tally.count >= min_count;
    if (specified && rule.adds() && rule.wide == DType::float64) {
      const double divisor = rule.reduction == Reduction::mean ? static_cast<double>(tally.count) : 1;
      tally.value = bits_of(math::SplitTotal<double>{tally.high, element_of<double>(tally.value)}.over(divisor));
    }
    const Bits result = specified ? convert_any(out.dtype, rule.wide, tally.value) : 0;
    by_size<Wide::width>(out.dtype, [&]<class U>(std::type_identity<U>) {
      reinterpret_cast<U*>(out.pointer)[offset] = static_cast<U>(result);
    });
    if (out_mask != nullptr) out_mask[offset] = specified;
  }
};

inline Destination destination_of(const detail::FedReduction& reduction) {
  const DType dtype = reduction.data_dtype;
  const DType whole = dtype == DType::uint64 ? DType::uint64 : DType::int64;
  const DType wide = is_floating(dtype) || reduction.reduction == Reduction::mean ? DType::float64 : whole;
  return {nullptr, Divisor(1), {reduction.reduction, wide}, reduction.out, reduction.out_mask, reduction.min_count};
}

}  // namespace mt::cuda::chain
