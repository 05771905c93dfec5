// keep_top_k, keep_top_p and sample.
#include <cmath>
#include <limits>

#include "support/unit.hpp"

namespace mt::test {
namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

}  // namespace

TEST_SUITE("sampling") {
  TEST_CASE("keep_top_k only narrows the mask, and ties go to the lower position") {
    const auto x = hiding({2, 9, 2, 5, 2}, {true, false, true, true, true});
    CHECK(shown(keep_top_k(x, 3)) == "[2, --, 2, 5, --]");
    CHECK(shown(keep_top_k(x, 0)) == "[--, --, --, --, --]");
    CHECK(shown(keep_top_k(x, 99)) == "[2, --, 2, 5, 2]");
    CHECK(shown(keep_top_k(tensor({inf, nan, 1, nan}), 1)) == "[--, nan, --, --]");
    CHECK(data_address(keep_top_k(x, 2)) == data_address(x));
  }

  TEST_CASE("keep_top_p keeps the fewest whose mass reaches p, and at least one") {
    const auto x = log(tensor({0.1, 0.5, na, 0.15, 0.25}));
    CHECK(shown(keep_top_p(x, 0).mask()) == "[false, true, false, false, false]");
    CHECK(shown(keep_top_p(x, 0.7).mask()) == "[false, true, false, false, true]");
    CHECK(shown(keep_top_p(x, 0.8).mask()) == "[false, true, false, true, true]");
    CHECK(identical(keep_top_p(x, 1), x));
    CHECK(data_address(keep_top_p(x, 0.5)) == data_address(x));
  }

  TEST_CASE("kernel paths: keep_top_p among equal logits takes them from the front") {
    for (const index_t length : {10, 1000}) {
      const auto kept = keep_top_p(zeros<float>({2, length}, device()), 0.3);
      CHECK(identical(kept.mask(), broadcast_to(arange<index_t>(length, device()) < length * 3 / 10, {2, length})));
    }
  }

  TEST_CASE("keep_top_p leaves a line whose softmax is NaN as it is") {
    const auto x = tensor({{1, nan, 2}, {1, inf, na}, {-inf, -inf, -inf}});
    CHECK(identical(keep_top_p(x, 0.5), x));
  }

  TEST_CASE("sample never draws a gap or a zero weight, even at the ends of the interval") {
    const auto weights =
        broadcast_to(hiding({0, 7, 1, 0, 3, 0, 9}, {true, false, true, true, true, true, false}), {5, 7});
    CHECK(shown(sample(weights, tensor({0, 0.2499, 0.25, std::nextafter(1.0, 0.0), na}))) == "[2, 2, 4, 4, --]");
    CHECK(shown(sample(tensor({{0, na}, {5e-324, 0}, {1e308, 1e308}}), tensor({0.99}))) == "[--, 0, 1]");
    CHECK(shown(sample(zeros<float>({2, 0}, device()), tensor<float>({0, 0}))) == "[--, --]");
  }

  TEST_CASE("evenly spaced uniforms draw each position in proportion to its weight") {
    const auto uniforms = (arange<double>(1000, device()) + 0.5) / 1000;
    const auto drawn = sample(broadcast_to(tensor<int>({1, 0, 6, 3}), {1000, 4}), uniforms);
    CHECK(shown(count_by(drawn, 0, drawn, 4)) == "[100, 0, 600, 300]");
  }

  TEST_CASE("bad arguments are named") {
    const auto x = tensor({1, 2});
    const auto half = full<double>({}, 0.5, device());
    CHECK_ERROR(keep_top_k(x, -1), ValueError, "keep_top_k", "-1");
    CHECK_ERROR(keep_top_k(x, 1, 1), IndexError, "keep_top_k", "(2)");
    CHECK_ERROR(keep_top_p(x, 1.5), ValueError, "keep_top_p", "1.5");
    CHECK_ERROR(keep_top_p(x, nan), ValueError, "keep_top_p", "nan");
    CHECK_ERROR(sample(tensor({1, -2}), half), ValueError, "sample", "weights", "-2");
    CHECK_ERROR(sample(tensor({1, nan}), half), ValueError, "sample", "weights", "nan");
    CHECK_ERROR(sample(tensor({1, inf}), half), ValueError, "sample", "weights", "inf");
    CHECK_ERROR(sample(x, half * 2), ValueError, "sample", "uniforms", "1");
    CHECK_ERROR(sample(counting({3, 2}), x / 4), ShapeError, "sample", "(3, 2)", "(3)", "(2)");
    if (device().is_cuda()) CHECK_ERROR(sample(x, half.to(Device::cpu())), DeviceError, "sample", "cpu", "cuda");
  }
}

}  // namespace mt::test
