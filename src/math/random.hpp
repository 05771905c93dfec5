// The streams of `uniform` and `normal`. They are permanent, and have the same bits on every processor. So they use
// only integers and correctly rounded operations on doubles: nothing from `math/elementary`, which fuses
// multiplications where it can and may be tuned.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "math/lanes.hpp"

namespace mt::math {

/// The random numbers that one step of the generator gives.
inline constexpr int random_block = 4;

struct RandomWords {
  std::uint64_t words[random_block];
};

/// Philox4x64-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
MT_SHARED_CODE RandomWords philox(std::uint64_t counter, std::uint64_t low_key, std::uint64_t high_key) {
  __extension__ using Wide = unsigned __int128;
  RandomWords state{{counter, 0, 0, 0}};
  for (int round = 0; round < 10; ++round) {
    const Wide first = Wide{0xd2e7470ee14c6c93} * state.words[0];
    const Wide second = Wide{0xca5a826395121157} * state.words[2];
    state = {{static_cast<std::uint64_t>(second >> 64U) ^ state.words[1] ^ low_key, static_cast<std::uint64_t>(second),
              static_cast<std::uint64_t>(first >> 64U) ^ state.words[3] ^ high_key, static_cast<std::uint64_t>(first)}};
    low_key += 0x9e3779b97f4a7c15;
    high_key += 0xbb67ae8584caa73b;
  }
  return state;
}

/// The top 53 bits of `word`, as a fraction.
MT_SHARED_CODE double unit_fraction(std::uint64_t word) {
  return static_cast<double>(static_cast<std::int64_t>(word >> 11U)) * 0x1p-53;
}

/// `x` cut to so many significant bits. Rounding to nearest instead could give 1.
MT_SHARED_CODE double truncated(double x, int digits) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &x, sizeof x);
  bits &= ~std::uint64_t{0} << static_cast<unsigned>(53 - digits);
  std::memcpy(&x, &bits, sizeof x);
  return x;
}

/// The logarithm of a normal number, by the series of atanh.
MT_SHARED_CODE double permanent_log(double x) {
  constexpr std::int64_t root_of_half = 0x3fe6a09e667f3bcd;
  std::int64_t bits = 0;
  std::memcpy(&bits, &x, sizeof x);
  const std::int64_t exponent = (bits - root_of_half) >> 52;
  bits -= exponent * (std::int64_t{1} << 52);
  std::memcpy(&x, &bits, sizeof x);
  const double z = (x - 1) / (x + 1);
  double series = 0;
  for (int power = 19; power > 0; power -= 2) series = series * (z * z) + 1.0 / power;
  return static_cast<double>(exponent) * 0.6931471805599453 + 2 * z * series;
}

/// The sine of an angle from 0 to pi / 4, by its series.
MT_SHARED_CODE double permanent_sin(double angle) {
  double series = 1;
  for (int power = 17; power > 1; power -= 2) series = 1 - series * (angle * angle * (1.0 / (power * (power - 1))));
  return angle * series;
}

/// Box and Muller's method: two normal numbers are a point whose distance comes from `first`, and whose direction comes
/// from `second`. The top bits of that give an angle within an eighth of a turn, and its lowest three mirror it.
MT_SHARED_CODE void normal_pair(std::uint64_t first, std::uint64_t second, double* out) {
  const double distance = std::sqrt(-2 * permanent_log(1 - unit_fraction(first)));
  const double sine = permanent_sin(unit_fraction(second) * 0.7853981633974483);
  const double cosine = std::sqrt(1 - sine * sine);
  // The bits are random, so branching on them would be slow.
  const auto bit = [&](unsigned place) { return static_cast<double>(static_cast<int>((second >> place) & 1U)); };
  out[0] = distance * (1 - 2 * bit(1)) * (bit(0) * sine + (1 - bit(0)) * cosine);
  out[1] = distance * (1 - 2 * bit(2)) * (bit(0) * cosine + (1 - bit(0)) * sine);
}

}  // namespace mt::math
