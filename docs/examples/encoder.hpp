// A transformer encoder, which the manual shows and the benchmark times.
#pragma once

#include <numbers>
#include <vector>

#include <mt/mt.hpp>

namespace encoder {

using Tensor = mt::MaskedTensor<float>;

struct Layer {
  struct Affine {
    Tensor weight;  // [outputs, inputs] for a projection, as PyTorch stores it; [width] for a norm
    Tensor bias;
  };
  Affine query, key, value, merge, first_norm, widen, narrow, second_norm;
};

inline Tensor project(const Tensor& x, const Layer::Affine& by) { return matmul(x, transpose(by.weight)) + by.bias; }

inline Tensor layer_norm(const Tensor& x, const Layer::Affine& by) {
  return (x - mean(x, -1, {.keepdims = true})) / sqrt(var(x, -1, {.keepdims = true}) + 1e-5) * by.weight + by.bias;
}

inline Tensor gelu(const Tensor& x) { return 0.5 * x * (1 + erf(x / std::numbers::sqrt2)); }

inline Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value, mt::index_t heads) {
  const auto split = [&](const Tensor& x) { return transpose(reshape(x, {x.shape(0), x.shape(1), heads, -1}), 1, 2); };
  return reshape(transpose(scaled_dot_product_attention(split(query), split(key), split(value)), 1, 2), query.shape());
}

// `x` is [sentence, token, width]. Nothing here knows that some tokens are padding.
inline Tensor encode(Tensor x, const std::vector<Layer>& layers, mt::index_t heads) {
  return mt::fuse([&] {
    for (const Layer& layer : layers) {
      const Tensor attended = attend(project(x, layer.query), project(x, layer.key), project(x, layer.value), heads);
      x = layer_norm(x + project(attended, layer.merge), layer.first_norm);
      x = layer_norm(x + project(gelu(project(x, layer.widen)), layer.narrow), layer.second_norm);
    }
    return x;
  });
}

}  // namespace encoder
