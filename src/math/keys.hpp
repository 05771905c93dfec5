// Keys, on which sorting and selection work. A *key* is an unsigned integer that stands for an element, and is ordered
// as the values are. Two widths serve every element type, and comparing keys is exact and cannot trap. For float:
//
//     value   -infinity    -1           +0           1            infinity     NaN
//     key     0x007fffff   0x407fffff   0x80000000   0xbf800000   0xff800000   0xffffffff
//
// That is with `Zeros::apart`. With `Zeros::equal` the key of each negative value is one higher.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/dtype.hpp"
#include "math/convert.hpp"
#include "math/lanes.hpp"
#include "math/split.hpp"

namespace mt::math {

/// Whether -0 and +0 share a key. A stable sort needs them to; a value that is read back from its key needs them apart.
enum class Zeros : std::uint8_t { equal, apart };

template <class Key>
inline constexpr Key last_key = ~Key{0};

/// Below this magnitude, the difference of two numbers is finite.
inline constexpr double huge_number = 0x1p1022;

/// Converts between the bits of an element and its key, which uses no more bits than the element has. All NaNs share
/// the largest key, or the smallest if the order is descending.
template <class Key>
struct KeyCode {
  detail::DType dtype;
  int bytes;
  Key ones;       ///< every bit of an element
  Key sign;       ///< an element's sign bit; zero for unsigned types
  Key infinity;   ///< the bits of infinity; zero for integers
  Key zero_step;  ///< the key of +0 less that of -0, in ascending order
  Key flip;       ///< xored into each key: `ones` for a descending order, else zero

  KeyCode() = default;

  KeyCode(detail::DType type, Zeros zeros, bool descending)
      : dtype(type),
        bytes(static_cast<int>(size_of(type))),
        ones(last_key<Key> >> (8 * (sizeof(Key) - bytes))),
        sign(detail::is_floating(type) || is_signed_integer(type) ? ones / 2 + 1 : 0),
        infinity(static_cast<Key>(infinity_bits(type))),
        zero_step(zeros == Zeros::apart ? 1 : 0),
        flip(descending ? ones : 0) {}

  [[nodiscard]] MT_SHARED_CODE bool is_floating() const { return infinity != 0; }

  [[nodiscard]] MT_SHARED_CODE Key encode_integer(Key bits) const { return bits ^ sign ^ flip; }

  [[nodiscard]] MT_SHARED_CODE Key encode_floating(Key bits) const {
    const Key magnitude = bits & (sign - 1);
    const Key key = bits == magnitude ? sign + magnitude : sign - zero_step - magnitude;
    return (magnitude > infinity ? ones : key) ^ flip;
  }

  [[nodiscard]] MT_SHARED_CODE Key encode(Key bits) const {
    return is_floating() ? encode_floating(bits) : encode_integer(bits);
  }

  /// The bits of the element. A key that several share gives +0 or a quiet NaN.
  [[nodiscard]] MT_SHARED_CODE Key decode(Key key) const {
    key ^= flip;
    const Key negative = Key{0} - static_cast<Key>(is_floating() & (key < sign));
    return ((key ^ sign) & ~negative) | (((sign - zero_step - key) | sign) & negative);
  }

  /// Below this magnitude, two elements are exact as doubles, and their difference is finite.
  [[nodiscard]] MT_SHARED_CODE double moderate_limit() const { return is_floating() ? huge_number : 0x1p53; }

  [[nodiscard]] MT_SHARED_CODE Key zero_key() const { return sign ^ flip; }
  [[nodiscard]] MT_SHARED_CODE Key nan_key() const { return ones ^ flip; }
  [[nodiscard]] MT_SHARED_CODE bool is_nan(Key key) const { return is_floating() && key == nan_key(); }

  /// The bits of element `i`.
  [[nodiscard]] MT_SHARED_CODE Key load(const std::byte* elements, index_t i) const {
    if (bytes == sizeof(Key)) return reinterpret_cast<const Key*>(elements)[i];
    if (bytes == 4) return reinterpret_cast<const std::uint32_t*>(elements)[i];
    if (bytes == 2) return reinterpret_cast<const std::uint16_t*>(elements)[i];
    return reinterpret_cast<const std::uint8_t*>(elements)[i];
  }

  MT_SHARED_CODE void store(std::byte* elements, index_t i, Key bits) const {
    if (bytes == sizeof(Key)) {
      reinterpret_cast<Key*>(elements)[i] = bits;
    } else if (bytes == 4) {
      reinterpret_cast<std::uint32_t*>(elements)[i] = static_cast<std::uint32_t>(bits);
    } else if (bytes == 2) {
      reinterpret_cast<std::uint16_t*>(elements)[i] = static_cast<std::uint16_t>(bits);
    } else {
      reinterpret_cast<std::uint8_t*>(elements)[i] = static_cast<std::uint8_t>(bits);
    }
  }

  /// The number that a key stands for.
  [[nodiscard]] MT_SHARED_CODE double value(Key key) const {
    const Key bits = decode(key);
    if (dtype == detail::DType::float32) return as<float>(bits);
    if (dtype == detail::DType::float16) return widen(as<float16>(bits));
    if (dtype == detail::DType::bfloat16) return widen(as<bfloat16>(bits));
    if (dtype == detail::DType::float64) return as<double>(bits);
    if (sign == 0) return static_cast<double>(bits);
    return static_cast<double>(static_cast<std::int64_t>(std::uint64_t{bits ^ sign} - sign));
  }

 private:
  static constexpr std::uint64_t infinity_bits(detail::DType type) {
    switch (type) {
      case detail::DType::float16: return 0x7c00;
      case detail::DType::bfloat16: return 0x7f80;
      case detail::DType::float32: return 0x7f800000;
      case detail::DType::float64: return 0x7ff0000000000000;
      default: return 0;  // no integer is infinite
    }
  }

  template <class T>
  MT_SHARED_CODE static T as(std::uint64_t bits) {
    T number;
    std::memcpy(static_cast<void*>(&number), &bits, sizeof number);
    return number;
  }
};

/// Where a quantile lies among sorted values: `fraction` of the way from rank `lower` to rank `upper`.
struct QuantilePlace {
  index_t lower;
  index_t upper;  ///< `lower` again if the fraction is zero
  double fraction;

  /// `count` is at least 1.
  MT_SHARED_CODE QuantilePlace(double q, index_t count) {
    const double place = q * static_cast<double>(count - 1);
    lower = static_cast<index_t>(place);
    fraction = place - static_cast<double>(lower);
    upper = lower + static_cast<index_t>(fraction > 0);
  }
};

/// The number `weight` of the way between two 64-bit integers, neither of which is rounded first.
MT_SHARED_CODE double between_integers(std::uint64_t from, std::uint64_t to, double weight, bool is_signed) {
  const Pair<double> start = split_integer(carried<double>(from), is_signed);
  const Pair<double> end = split_integer(carried<double>(to), is_signed);
  const Pair<double> high = exact_sum(start.high, (end.high - start.high) * weight);
  return high.high + (high.low + (start.low + (end.low - start.low) * weight));
}

/// The number `fraction` of the way between those of two keys, neither of which is NaN unless both are.
template <class Key>
MT_SHARED_CODE double interpolate(const KeyCode<Key>& code, Key lower, Key upper, double fraction) {
  // Start from the nearer end, so that the result stays between the two. Gaps make it unpredictable which that is, so
  // it is chosen without a branch.
  const Key exchange = (lower ^ upper) & (Key{0} - static_cast<Key>(fraction >= 0.5));
  const double nearer = code.value(lower ^ exchange);
  const double farther = code.value(upper ^ exchange);
  const double rest = 1 - fraction;
  const double weight = fraction < rest ? fraction : rest;
  if (code.is_nan(lower)) return nearer;
  const double limit = code.moderate_limit();
  if (std::fabs(nearer) < limit && std::fabs(farther) < limit) return nearer - (nearer - farther) * weight;
  if (!code.is_floating()) {
    return between_integers(code.decode(lower ^ exchange), code.decode(upper ^ exchange), weight, code.sign != 0);
  }
  if (lower == upper) return nearer;
  // Halfway between opposite infinities is 0, as it is between any two opposite numbers.
  if (nearer == -farther && weight == 0.5) return 0;
  if (std::fabs(nearer) > 0x1.fffffffffffffp1023) return nearer;
  return nearer - (nearer / 2 - farther / 2) * (2 * weight);
}

/// What a selection finds for a rank in a line.
template <class Key>
struct Selected {
  Key key;
  Key next;       ///< the key of the next rank, if the line has one
  index_t below;  ///< how many keys are smaller
};

}  // namespace mt::math
