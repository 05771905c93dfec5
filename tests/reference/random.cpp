#include "reference/random.hpp"

#include <array>
#include <cmath>
#include <numbers>

namespace mt::test::plain {
namespace {

/// Word `i` of Philox4x64-10 under a key. The differential tests hold the uniform stream to NumPy's.
std::uint64_t word(index_t i, std::array<std::uint64_t, 2> key) {
  __extension__ using Product = unsigned __int128;
  std::array<std::uint64_t, 4> x{static_cast<std::uint64_t>(i / 4 + 1)};
  for (int round = 0; round < 10; ++round, key[0] += 0x9e3779b97f4a7c15, key[1] += 0xbb67ae8584caa73b) {
    const std::array products{Product{x[2]} * 0xca5a826395121157, Product{x[0]} * 0xd2e7470ee14c6c93};
    for (std::size_t half = 0; half < 2; ++half) {
      x[2 * half] = static_cast<std::uint64_t>(products[half] >> 64U) ^ x[2 * half + 1] ^ key[half];
      x[2 * half + 1] = static_cast<std::uint64_t>(products[half]);
    }
  }
  return x[i % 4];
}

Real fraction(std::uint64_t bits) { return std::ldexp(static_cast<Real>(bits >> 11U), -53); }

}  // namespace

Array uniform(DType type, const Extents& shape, std::uint64_t seed) {
  Array out(type, shape);
  for (index_t i = 0; i < product(shape); ++i) {
    const Real exact = fraction(word(i, {seed, 0}));
    const Real unit = std::ldexp(1.0L, std::ilogb(exact) + 1 - info(type).digits);
    out.push(std::floor(exact / unit) * unit);
  }
  return out;
}

Array normal(DType type, const Extents& shape, std::uint64_t seed) {
  Array out(type, shape);
  for (index_t i = 0; i < product(shape); ++i) {
    const Real distance = std::sqrt(-2 * std::log(1 - fraction(word(i - i % 2, {seed, 1}))));
    const std::uint64_t turn = word(i - i % 2 + 1, {seed, 1});
    const Real angle = fraction(turn) * std::numbers::pi_v<Real> / 4;
    const Real size = distance * (static_cast<index_t>(turn % 2) == i % 2 ? std::cos(angle) : std::sin(angle));
    out.push((turn & (i % 2 == 0 ? 2U : 4U)) == 0 ? size : -size);
    out.slack.push_back(ulp(size, type) + 4 * ulp(size, DType::float64));
  }
  return out;
}

}  // namespace mt::test::plain
