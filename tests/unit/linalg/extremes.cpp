// Attention and partial convolution of values at the ends of the range, and convolution of many small images.
#include <cmath>
#include <limits>

#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("products") {
  TEST_CASE_TEMPLATE("attention to huge values is their weighted mean", T, float, double) {
    constexpr T largest = std::numeric_limits<T>::max();
    constexpr T tiny = std::numeric_limits<T>::denorm_min() * 64;
    const auto columns = tensor<T>({largest, -largest / 8 * 7, tiny, infinity, 1});
    // One query is decoding, and many go through tiles. Many keys are cut into tiles or parts.
    for (const index_t queries : {1, 70}) {
      for (const index_t keys : {2, 200}) {
        CAPTURE(queries);
        CAPTURE(keys);
        const auto value = contiguous(broadcast_to(columns, {keys, 5}));
        const auto attended =
            scaled_dot_product_attention(ones<T>({queries, 3}, device()), ones<T>({keys, 3}, device()), value);
        CHECK(allclose(attended, broadcast_to(columns, {queries, 5}), 1e-5, 0));
      }
    }
  }

  TEST_CASE("attention to huge values of both signs, with gaps and a causal mask") {
    const auto none = zeros<float>({4, 1}, device());
    const auto value = tensor<float>({{0x1p127, na}, {0x1p127, 1}, {na, 2}, {-0x1p127, 5}});
    const auto attended = scaled_dot_product_attention(none, none, value, {.causal = Causal::top_left});
    CHECK(allclose(attended, tensor<float>({{0x1p127, na}, {0x1p127, 0.5}, {0x1p128 / 3, 1}, {0x1p125, 2}}), 1e-6, 0));
    const auto halves = cast<bfloat16>(tensor<float>({{0x1p127}, {0x1p127}}));
    CHECK(identical(scaled_dot_product_attention(halves * 0, halves * 0, halves), halves));
  }

  TEST_CASE("the rescaling of partial_conv overflows only if its result does") {
    const auto quarters = full<float>({1, 1, 4}, 0.25, device());
    CHECK(partial_conv(tensor<float>({{3e38, na, 3e38, 3e38}}), quarters, {}).item() == doctest::Approx(3e38));
  }

  TEST_CASE("many small images are convolved as each would be by itself") {
    const auto numbers = [](const Shape& shape) {
      const auto positions = counting<index_t>(shape);
      return keep_where(cast<float>(positions * positions % 11), positions % 7 != 3);
    };
    const auto check = [](const MaskedTensor<float>& images, const MaskedTensor<float>& weight, const Window& window) {
      const auto all_at_once = partial_conv(images, weight, window);
      CHECK(data_address(contiguous(all_at_once)) == data_address(all_at_once));
      for (const index_t image : {0, 5, -1})
        CHECK(identical(slice(all_at_once, {image}), partial_conv(slice(images, {image}), weight, window)));
    };
    const auto weight = numbers({3, 2, 3, 2});
    check(numbers({19, 2, 4, 4}), weight, {.padding = {1}});
    check(numbers({19, 2, 4, 5}), filled(weight, 1), {.stride = {1, 2}, .dilation = {1, 2}});
    check(filled(numbers({19, 2, 4, 4}), 1), filled(weight, 1), {});
    check(broadcast_to(numbers({2, 4, 4}), {19, 2, 4, 4}), weight, {.padding = {1}});
    check(numbers({300, 2, 5}), numbers({3, 2, 3}), {.padding = {2}});
    check(numbers({9, 1, 3, 3, 3}), numbers({2, 1, 2, 2, 2}), {.stride = {2}, .padding = {1}});
  }
}

}  // namespace mt::test
