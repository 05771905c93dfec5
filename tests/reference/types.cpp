#include "reference/types.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace mt::test {
namespace {

template <class T>
constexpr TypeInfo describe(const char* name) {
  using Limits = std::numeric_limits<T>;
  if constexpr (Limits::is_integer) {
    return {name, sizeof(T), static_cast<Real>(Limits::lowest()), static_cast<Real>(Limits::max())};
  } else {
    return {name, sizeof(T), Limits::lowest(), Limits::max(), Limits::digits, Limits::denorm_min()};
  }
}

constexpr std::array<TypeInfo, 13> type_table = {
    describe<bool>("bool"),
    describe<std::int8_t>("int8"),
    describe<std::uint8_t>("uint8"),
    describe<std::int16_t>("int16"),
    describe<std::uint16_t>("uint16"),
    describe<std::int32_t>("int32"),
    describe<std::uint32_t>("uint32"),
    describe<std::int64_t>("int64"),
    describe<std::uint64_t>("uint64"),
    TypeInfo{"float16", 2, -65504, 65504, 11, 0x1p-24L},
    TypeInfo{"bfloat16", 2, -0x1.fep127L, 0x1.fep127L, 8, 0x1p-133L},
    describe<float>("float"),
    describe<double>("double"),
};

bool holds(DType wide, DType narrow) {
  return info(wide).lowest <= info(narrow).lowest && info(wide).highest >= info(narrow).highest;
}

/// The neighbouring float with an odd last bit, if `value` is between two. Rounding that again is like rounding once.
float rounded_to_odd(Real value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || !std::isfinite(nearest) || std::bit_cast<std::uint32_t>(nearest) % 2 == 1) return nearest;
  return std::nextafter(nearest, value > nearest ? HUGE_VALF : -HUGE_VALF);
}

unsigned unused_bits(DType type) { return 64 - 8 * info(type).bytes; }

}  // namespace

const TypeInfo& info(DType type) { return type_table[static_cast<std::size_t>(type)]; }

std::vector<DType> members(Types types) {
  std::vector<DType> found;
  for (std::size_t i = 0; i < type_table.size(); ++i) {
    if (contains(types, static_cast<DType>(i))) found.push_back(static_cast<DType>(i));
  }
  return found;
}

bool can_meet(DType a, DType b) {
  const DType common = promoted(a, b);
  return is_floating_type(common) || (holds(common, a) && holds(common, b));
}

DType promoted(DType a, DType b) {
  if (is_floating_type(a) && is_floating_type(b)) return a == b ? a : std::max({a, b, DType::float32});
  if (is_floating_type(a) || is_floating_type(b)) return is_floating_type(a) ? a : b;
  for (const DType candidate : members(Types::integral)) {
    if (holds(candidate, a) && holds(candidate, b)) return candidate;
  }
  return DType::int64;
}

DType type_of_mean(DType type) { return is_floating_type(type) ? type : DType::float64; }

DType type_of_sum(DType type) {
  if (is_floating_type(type)) return type;
  return info(type).lowest < 0 || type == DType::boolean ? DType::int64 : DType::uint64;
}

DType compute_type(DType type) { return type == DType::float16 || type == DType::bfloat16 ? DType::float32 : type; }

Real rounded(Real value, DType type) { return is_floating_type(type) ? decode(encode(value, type), type) : value; }

Real wrapped(Wide value, DType type) { return decode(static_cast<Bits>(value), type); }

Wide to_wide(Real whole_number) {
  if (whole_number < 0) return static_cast<std::int64_t>(whole_number);
  return static_cast<std::uint64_t>(whole_number);
}

Real ulp(Real value, DType type) {
  const auto nearest = static_cast<double>(value);
  if (nearest == 0 || !std::isfinite(nearest)) return info(type).smallest;
  return std::max<Real>(info(type).smallest, std::ldexp(1.0, std::ilogb(nearest) + 1 - info(type).digits));
}

Bits encode(Real value, DType type) {
  switch (type) {
    case DType::float16: return float16(rounded_to_odd(value)).bits;
    case DType::bfloat16: return bfloat16(rounded_to_odd(value)).bits;
    case DType::float32: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case DType::float64: return std::bit_cast<Bits>(static_cast<double>(value));
    default: return static_cast<Bits>(to_wide(value)) << unused_bits(type) >> unused_bits(type);
  }
}

Real decode(Bits bits, DType type) {
  switch (type) {
    case DType::float16: return static_cast<float>(std::bit_cast<float16>(static_cast<std::uint16_t>(bits)));
    case DType::bfloat16: return static_cast<float>(std::bit_cast<bfloat16>(static_cast<std::uint16_t>(bits)));
    case DType::float32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case DType::float64: return std::bit_cast<double>(bits);
    default: break;
  }
  const unsigned unused = unused_bits(type);
  if (info(type).lowest < 0) return static_cast<Real>(static_cast<std::int64_t>(bits << unused) >> unused);
  return static_cast<Real>(bits << unused >> unused);
}

}  // namespace mt::test
