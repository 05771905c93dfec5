// Products.

#include <doctest/doctest.h>
#include <mt/mt.hpp>

using mt::MaskedTensor;
using mt::na;

TEST_CASE("a matrix product") {
  const MaskedTensor<double> a = {{1, na}, {3, 4}};
  const MaskedTensor<double> b = {{2, na}, {10, 5}};
  CHECK(identical(matmul(a, b), MaskedTensor<double>{{2, na}, {46, 20}}));
}

TEST_CASE("pairs of axes") {
  const MaskedTensor<int> a = {{1, na}, {3, 4}};
  const MaskedTensor<int> b = {{2, na}, {10, 5}};
  CHECK(identical(tensordot(a, b, 1, 0), matmul(a, b)));
  CHECK(tensordot(a, b, {0, 1}, {0, 1}).item() == 1 * 2 + 3 * 10 + 4 * 5);
}

TEST_CASE("causal attention") {
  const MaskedTensor<float> query = {{0}, {0}, {na}};  // the last token is padding
  const MaskedTensor<float> key = {{1}, {1}, {na}};
  const MaskedTensor<float> value = {{3}, {5}, {na}};
  const auto attended = scaled_dot_product_attention(query, key, value, {.causal = mt::Causal::top_left});
  CHECK(identical(attended, MaskedTensor<float>{{3}, {4}, {na}}));
}

TEST_CASE("a cache that is not yet full") {
  const MaskedTensor<float> query = {{0}, {0}};  // of the second and the third token
  const MaskedTensor<float> key = {{1}, {1}, {1}, {na}};
  const MaskedTensor<float> value = {{2}, {4}, {9}, {na}};
  const auto attend = [&](mt::Slice tokens) {
    return scaled_dot_product_attention(query, slice(key, {tokens}), slice(value, {tokens}),
                                        {.causal = mt::Causal::bottom_right});
  };
  CHECK(allclose(attend(mt::range()), MaskedTensor<float>{{5}, {5}}));  // the second token has seen the third
  CHECK(allclose(attend(mt::range(0, 3)), MaskedTensor<float>{{3}, {5}}));
}

TEST_CASE("a blur with unequal weights") {
  const MaskedTensor<float> line = {{20, 20, na, 20, 20}};
  const MaskedTensor<float> bell = {{{0.125, 0.75, 0.125}}};
  const auto convolved = [&](const MaskedTensor<float>& x) { return partial_conv(x, bell, {.padding = {1}}); };
  CHECK(allclose(convolved(line), MaskedTensor<float>{{26.25, 26.25, 7.5, 26.25, 26.25}}));

  const auto blurred = convolved(line) / convolved(keep_where(ones_like(line), line.mask()));
  CHECK(allclose(blurred, MaskedTensor<float>{{20, 20, 20, 20, 20}}));
}

TEST_CASE("inpainting, where the hole shrinks layer by layer") {
  auto image = mt::full<float>({1, 12, 12}, 0.5);  // one grey channel
  image.assign({0, mt::range(3, 9), mt::range(3, 9)}, na);
  const auto box = mt::full<float>({1, 1, 3, 3}, 1.0 / 9);  // equal weights, as the rescaling assumes

  for (const mt::index_t hole : {6, 4, 2}) {
    CHECK(image.size() - count(image).item() == hole * hole);
    image = partial_conv(image, box, {.kernel = {3, 3}, .padding = {1}});
  }
  // Rescaling has kept the hole and the border from darkening their neighbours.
  CHECK(allclose(image, mt::full<float>({1, 12, 12}, 0.5)));
}
