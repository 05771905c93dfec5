// Element types and elementwise operations.

#include <cmath>
#include <cstdint>

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::MaskedTensor;
using mt::na;

TEST_CASE("result types") {
  const MaskedTensor<std::uint8_t> bytes = {200, na};
  CHECK(identical(bytes + 100, MaskedTensor<std::uint8_t>{44, na}));
  CHECK(identical(bytes + MaskedTensor<std::int8_t>{100, 1}, MaskedTensor<std::int16_t>{300, na}));
  CHECK(identical(bytes * 0.5, MaskedTensor<double>{100, na}));
  CHECK_THROWS_AS((void)(bytes + 300), mt::ValueError);
  CHECK(identical(bytes < 300, mt::Mask{true, na}));
}

TEST_CASE("joining masks") {
  const MaskedTensor<int> a = {1, 2, na, na};
  const MaskedTensor<int> b = {10, na, 30, na};
  CHECK(identical(a - b, MaskedTensor<int>{-9, na, na, na}));
  CHECK(identical(subtract(a, b, mt::Join::either), MaskedTensor<int>{-9, 2, -30, na}));
  CHECK_THROWS_AS((void)subtract(a, b, mt::Join::same), mt::ValueError);
}

TEST_CASE("dividing") {
  const MaskedTensor<int> a = {-7, 7};
  const MaskedTensor<int> b = {2, 0};
  CHECK(identical(a / b, MaskedTensor<double>{-3.5, INFINITY}));
  CHECK(identical(floor_divide(a, b), MaskedTensor<int>{-4, na}));
  CHECK(identical(a % b, MaskedTensor<int>{1, na}));
  CHECK(identical(fmod(a, b), MaskedTensor<int>{-1, na}));
}

TEST_CASE("functions") {
  const MaskedTensor<float> east = {3, 0, na};
  const MaskedTensor<float> north = {4, -2, 1};
  CHECK(identical(hypot(east, north), MaskedTensor<float>{5, 2, na}));
  CHECK(allclose(atan2(north, east), MaskedTensor<float>{0.9273, -1.5708, na}));
  CHECK(identical(log10(MaskedTensor<int>{1000, 0, -1, na}), MaskedTensor<double>{3, -INFINITY, NAN, na}));
  CHECK(identical(round(MaskedTensor<double>{0.5, 1.5, 2.5, na}), MaskedTensor<double>{0, 2, 2, na}));
}

TEST_CASE("two kinds of logic") {
  const mt::Mask known = {true, false};
  const mt::Mask unknown = {na, na};
  CHECK(identical(logical_or(known, unknown), mt::Mask{na, na}));
  CHECK(identical(kleene_or(known, unknown), mt::Mask{true, na}));
  CHECK(identical(kleene_and(known, unknown), mt::Mask{na, false}));
}

TEST_CASE("gaps that spread unnoticed") {
  const MaskedTensor<float> weights = {1, 2};
  const MaskedTensor<float> step = {0.5, na};
  CHECK(identical(weights - step, MaskedTensor<float>{0.5, na}));
  CHECK(identical(weights - filled(step, 0), MaskedTensor<float>{0.5, 2}));

  const MaskedTensor<float> damaged = {1, na};
  CHECK(amax(abs(weights - damaged)).item() == 0);
  CHECK(!allclose(weights, damaged));
}

TEST_CASE("keeping the digits of a timestamp") {
  const MaskedTensor<std::int64_t> seconds = {1'700'000'001};
  const MaskedTensor<float> delay = {0.5};
  CHECK((seconds + delay).item() == 1'700'000'000);
  CHECK((seconds - 1'700'000'000 + delay).item() == 1.5);
  CHECK((seconds + cast<double>(delay)).item() == 1'700'000'001.5);
}
