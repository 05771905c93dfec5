// Shapes, axes, numbers, the half types and type promotion.
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <sstream>

#include "support/unit.hpp"

namespace mt::test {
namespace {

template <class A, class B, class Common>
constexpr bool meet_in = std::is_same_v<promote_t<A, B>, Common> && std::is_same_v<promote_t<B, A>, Common>;

static_assert(meet_in<bool, bool, bool> && meet_in<bool, std::int8_t, std::int8_t>);
static_assert(meet_in<std::int8_t, std::int8_t, std::int8_t> && meet_in<std::int8_t, std::uint8_t, std::int16_t>);
static_assert(meet_in<std::int8_t, std::uint16_t, std::int32_t> && meet_in<std::int32_t, std::uint16_t, std::int32_t>);
static_assert(meet_in<std::int16_t, std::uint32_t, std::int64_t> &&
              meet_in<std::uint8_t, std::uint64_t, std::uint64_t>);
static_assert(meet_in<std::int64_t, float16, float16> && meet_in<std::uint64_t, float, float>);
static_assert(meet_in<float16, bfloat16, float> && meet_in<bfloat16, double, double>);

static_assert(std::is_same_v<real_t<bool>, double> && std::is_same_v<real_t<float16>, float16>);
static_assert(std::is_same_v<sum_t<bool>, std::int64_t>);
static_assert(std::is_same_v<sum_t<std::int8_t>, std::int64_t>);
static_assert(std::is_same_v<sum_t<std::uint8_t>, std::uint64_t> && std::is_same_v<sum_t<float>, float>);

template <class T, class N>
using times_t = typename decltype(MaskedTensor<T>() * N())::value_type;

// Numbers are weak.
static_assert(std::is_same_v<times_t<float, double>, float> && std::is_same_v<times_t<float16, double>, float16>);
static_assert(std::is_same_v<times_t<std::int8_t, long>, std::int8_t> && std::is_same_v<times_t<int, float>, double>);

/// The value of a half type's bits, from the definition of the format.
double by_definition(unsigned bits, int fraction_bits) {
  const int largest_exponent = (1 << (15 - fraction_bits)) - 1;
  const int exponent = static_cast<int>(bits >> fraction_bits) & largest_exponent;
  const double fraction = std::ldexp(bits & ((1U << fraction_bits) - 1), -fraction_bits);
  const int bias = largest_exponent / 2;
  double magnitude = exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
  if (exponent == largest_exponent) magnitude = fraction == 0 ? infinity : not_a_number;
  return bits >= 0x8000 ? -magnitude : magnitude;
}

template <class Half>
constexpr int fraction_bits = std::is_same_v<Half, float16> ? 10 : 7;

/// Each finite value of a half type, each midpoint between two, and the floats beside it, with the bits they round to.
template <class Half>
std::pair<std::vector<float>, std::vector<Bits>> rounding_cases() {
  std::vector<float> inputs;
  std::vector<Bits> expected;
  for (unsigned bits = 0; std::isfinite(by_definition(bits, fraction_bits<Half>)); ++bits) {
    const double value = by_definition(bits, fraction_bits<Half>);
    double next = by_definition(bits + 1, fraction_bits<Half>);
    if (std::isinf(next)) next = 2 * value - by_definition(bits - 1, fraction_bits<Half>);
    const auto middle = static_cast<float>((value + next) / 2);
    for (const float sign : {1.0F, -1.0F}) {
      const unsigned down = bits | (sign < 0 ? 0x8000 : 0);
      inputs.insert(inputs.end(), {sign * static_cast<float>(value), sign * std::nextafter(middle, 0.0F), sign * middle,
                                   sign * std::nextafter(middle, HUGE_VALF)});
      expected.insert(expected.end(), {down, down, down + bits % 2, down + 1});
    }
  }
  return {inputs, expected};
}

}  // namespace

TEST_SUITE("vocabulary") {
  TEST_CASE("a Shape takes any integers, in braces or in a range") {
    const std::size_t rows = 2;
    const Shape shape = {rows, 3};
    CHECK(shape.size() == 2);
    CHECK(shape[1] == 3);
    CHECK(shape == Shape(std::vector<int>{2, 3}));
    CHECK(shape == Shape(std::array<std::uint8_t, 2>{2, 3}));
    CHECK(shape != Shape{2, 3, 1});
    CHECK(Shape().empty());
    CHECK((std::ostringstream() << shape).str() == "(2, 3)");
  }

  TEST_CASE("a Shape of any length can be copied, moved and assigned") {
    Extents extents;
    Shape grown;
    for (index_t length = 1; length <= 40; ++length) {
      extents.push_back(length);
      grown.push_back(length);
      Shape copy = grown;
      Shape assigned = {7};
      assigned = std::move(copy);
      assigned.push_back(-1);
      CHECK(Extents(grown.begin(), grown.end()) == extents);
      CHECK(Extents(assigned.begin(), assigned.end() - 1) == extents);
    }
  }

  TEST_CASE("Axes are one number, a list, a vector, all or none") {
    const auto x = counting({2, 3});
    CHECK(shown(sum(x, -1)) == "[3, 12]");
    CHECK(shown(sum(x, {1, 0})) == "15");
    CHECK(shown(sum(x, std::vector<int>{0})) == "[3, 5, 7]");
    CHECK(shown(sum(x, all_axes)) == "15");
    CHECK(shown(sum(x, std::vector<int>{})) == "[[0, 1, 2], [3, 4, 5]]");
  }

  TEST_CASE("a Number refuses what an integer type cannot hold") {
    CHECK(Number<std::uint16_t>(65535).value() == 65535);
    CHECK(Number<std::uint16_t>(3.0).value() == 3);
    CHECK(Number<std::int8_t>(float16(-128)).value() == -128);
    CHECK(Number<std::int64_t>(-0x1p63).value() == std::numeric_limits<std::int64_t>::min());
    CHECK(Number<std::uint64_t>(~0ULL).value() == ~0ULL);
    CHECK_ERROR(Number<std::uint16_t>(-1), ValueError, "-1", "uint16");
    CHECK_ERROR(Number<std::uint16_t>(99999), ValueError, "99999", "uint16");
    CHECK_ERROR(Number<std::uint16_t>(2.5), ValueError, "2.5", "uint16");
    CHECK_ERROR(Number<std::uint16_t>(not_a_number), ValueError, "uint16");
    CHECK_ERROR(Number<std::int64_t>(0x1p63), ValueError, "int64");
    CHECK_ERROR(Number<std::int64_t>(1ULL << 63U), ValueError, "9223372036854775808");
    CHECK_ERROR(Number<std::uint64_t>(0x1p64), ValueError, "uint64");
    CHECK_ERROR(Number<bool>(2), ValueError, "2", "bool");
  }

  TEST_CASE("a Number rounds to a floating type") {
    CHECK(Number<float>(0.1).value() == 0.1F);
    CHECK(Number<float>(1e300).value() == HUGE_VALF);
    CHECK(Number<float16>(2049).value().bits == 0x6800);
    CHECK(shown(full<float>({1}, Number<float>(1.5), device())) == "[1.5]");
  }

  TEST_CASE_TEMPLATE("every half value widens exactly, alone and in a tensor", Half, float16, bfloat16) {
    std::vector<Half> halves(0x10000);
    for (unsigned bits = 0; bits < halves.size(); ++bits) halves[bits].bits = static_cast<std::uint16_t>(bits);
    const std::vector<float> widened = to_vector(cast<float>(from_range({halves.size()}, halves).to(device())), 0);
    const auto is_same = [](double a, double b) {
      return std::isnan(b) ? std::isnan(a) : a == b && std::signbit(a) == std::signbit(b);
    };
    for (unsigned bits = 0; bits < halves.size(); ++bits) {
      const double value = by_definition(bits, fraction_bits<Half>);
      if (!is_same(halves[bits], value) || !is_same(widened[bits], value)) FAIL("wrong for bits ", bits);
    }
    CHECK(widened.size() == 65536);
  }

  TEST_CASE_TEMPLATE("a float rounds to the nearest half, ties to even, alone and in a tensor", Half, float16,
                     bfloat16) {
    const auto [inputs, expected] = rounding_cases<Half>();
    const Snapshot narrowed(detail::unwrap(cast<Half>(from_range({inputs.size()}, inputs).to(device()))));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (Half(inputs[i]).bits != expected[i] || narrowed.bits[i] != expected[i]) FAIL("wrong for ", inputs[i]);
    }
    // A NaN whose payload lies in the bits that are dropped must not become an infinity.
    const auto faint_nan = std::bit_cast<float>(0x7f800001U);
    CHECK(std::isnan(static_cast<float>(Half(faint_nan))));
    CHECK(shown(cast<Half>(from_range({2}, std::array{faint_nan, -HUGE_VALF}).to(device()))) == "[nan, -inf]");
  }

  TEST_CASE("a Device is the CPU unless it says otherwise") {
    CHECK(Device() == Device::cpu());
    CHECK(Device::cuda() == Device::cuda(0));
    CHECK(Device::cuda(1) != Device::cuda(0));
    CHECK((std::ostringstream() << Device() << ' ' << Device::cuda(1)).str() == "cpu cuda:1");
    CHECK(tensor({1}).device() == device());
  }

  TEST_CASE("the thread count can be set") {
    const ThreadScope three(3);
    CHECK(num_threads() == 3);
    CHECK(build_info().find("threads: 3") != std::string::npos);
    CHECK_ERROR(set_num_threads(0), ValueError, "set_num_threads", "0");
    CHECK(num_threads() == 3);
  }
}

}  // namespace mt::test
