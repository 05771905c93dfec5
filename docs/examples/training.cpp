// Models that are fitted by their gradients and judged on values that they have not seen; and decoding.

#include <cmath>
#include <cstddef>
#include <functional>
#include <vector>

#include <doctest/doctest.h>
#include <mt/mt.hpp>

#include "real_data.hpp"

using mt::index_t;
using mt::range;

namespace {

using Tensor = mt::MaskedTensor<float>;
using Weights = std::vector<Tensor>;

Weights minimise(const std::function<Tensor(const Weights&)>& loss, Weights weights, int steps, double rate) {
  Weights means(weights.size(), mt::zeros<float>({}));
  Weights squares = means;
  for (int step = 1; step <= steps; ++step) {
    const Weights slopes = mt::grad([&](const Weights& w) { return mt::fuse([&] { return loss(w); }); }, weights);
    const double size = rate * std::sqrt(1 - std::pow(0.99, step)) / (1 - std::pow(0.9, step));
    for (std::size_t i = 0; i < weights.size(); ++i) {
      means[i] = 0.9 * means[i] + 0.1 * slopes[i];
      squares[i] = 0.99 * squares[i] + 0.01 * square(slopes[i]);
      weights[i] -= size * means[i] / (sqrt(squares[i]) + 1e-9);
    }
  }
  return weights;
}

Tensor complete(const Tensor& observed, index_t rank) {
  const Tensor usual = mean(observed, 0);
  const auto estimate = [&](const Weights& w) { return usual + matmul(w[0], w[1]); };
  const Weights start = {0.1 * mt::normal<float>({observed.shape(0), rank}, 1),
                         0.1 * mt::normal<float>({rank, observed.shape(1)}, 2)};
  return estimate(minimise([&](const Weights& w) { return mean(square(estimate(w) - observed)); }, start, 200, 0.05));
}

float rms(const Tensor& errors) { return sqrt(mean(square(errors))).item(); }

Tensor cross_entropy(const Tensor& logits, const mt::Indices& labels) {
  return -mean(gather(log_softmax(logits, -1), -1, unsqueeze(labels, -1)));
}

}  // namespace

TEST_CASE("completing a made-up matrix") {
  const Tensor truth = matmul(mt::normal<float>({80, 3}, 3), mt::normal<float>({3, 100}, 4));
  const Tensor noisy = truth + 0.1 * mt::normal<float>(truth.shape(), 5);
  const mt::Mask is_seen = mt::uniform<float>(truth.shape(), 6) < 0.4;
  const Tensor completed = complete(keep_where(noisy, is_seen), 4);
  CHECK(rms(hide_where(completed - truth, is_seen)) < 0.1);
}

TEST_CASE("completing sea temperatures") {
  const auto field = real_data("ostia_sst.npz");
  if (field.size() == 0) return;
  const Tensor months = reshape(mt::cast<float>(field), {field.shape(0), -1});
  const mt::Mask is_held_out = mt::uniform<float>(months.shape(), 7) < 0.2;
  const Tensor observed = hide_where(months, is_held_out);
  const Tensor completed = complete(observed, 10);
  CHECK(identical(completed.mask(), months.mask()));  // land stays land
  CHECK(rms(keep_where(completed - months, is_held_out)) < 0.35);
  CHECK(rms(keep_where(mean(observed, 0) - months, is_held_out)) > 1);
}

TEST_CASE("logistic regression with missing features") {
  const Tensor all_features = mt::normal<float>({4000, 6}, 1);
  const mt::Mask labels = matmul(all_features, Tensor{2, -1, 1, 0, 3, -2}) + 0.5 > 0;
  const Tensor features = keep_where(all_features, mt::uniform<float>({4000, 6}, 2) < 0.8);

  const auto logits = [&](const Weights& w, mt::Slice rows) {
    return add(matmul(slice(features, {rows}), w[0]), w[1], mt::Join::either);
  };
  const mt::Slice seen = range(0, 3000);
  const auto loss = [&](const Weights& w) {
    return -mean(log(sigmoid(where(slice(labels, {seen}), 1.0F, -1.0F) * logits(w, seen))));
  };
  const Weights fitted = minimise(loss, {mt::zeros<float>({6}), mt::zeros<float>({})}, 100, 0.1);

  const mt::Slice held_out = range(3000, {});
  CHECK(mean((logits(fitted, held_out) > 0) == slice(labels, {held_out})).item() > 0.85);
}

TEST_CASE("attention on padded sequences") {
  constexpr index_t symbols = 8;
  constexpr index_t width = 16;
  const auto sequences = [](int seed) {
    const auto whole = [&](const mt::Shape& shape, index_t below) {
      return mt::cast<index_t>(mt::uniform<double>(shape, seed++) * below);
    };
    const mt::Indices tokens = whole({128, 10}, symbols);
    return keep_where(tokens, sequence_mask(1 + whole({128}, 10), 10));
  };
  const auto logits = [](const Weights& w, const mt::Indices& tokens) {
    const Tensor x = index_select(w[0], 0, tokens);
    const Tensor attended =
        scaled_dot_product_attention(matmul(x, w[1]), matmul(x, w[2]), x, {.causal = mt::Causal::top_left});
    return matmul(tanh(x + attended), w[3]);
  };

  const mt::Indices seen = sequences(1);
  const Weights start = {mt::normal<float>({symbols, width}, 5), mt::normal<float>({width, width}, 6) / 4,
                         mt::normal<float>({width, width}, 7) / 4, mt::zeros<float>({width, symbols})};
  const auto loss = [&](const Weights& w) { return cross_entropy(logits(w, seen), cummax(seen, 1)); };
  const Weights fitted = minimise(loss, start, 150, 0.03);

  const mt::Indices held_out = sequences(3);
  CHECK(mean(argmax(logits(fitted, held_out), -1) == cummax(held_out, 1)).item() > 0.97);
}

TEST_CASE("decoding with a key-value cache") {
  const auto table = [](int seed) { return mt::normal<float>({50, 16}, seed); };
  const Weights tables = {table(1), table(2), table(3), table(4)};  // of queries, keys, values and outputs
  const auto look_up = [&](std::size_t which, const mt::Indices& tokens) {
    return index_select(tables[which], 0, tokens);
  };
  const auto likeliest = [&](const Tensor& attended) { return argmax(matmul(attended, transpose(tables[3])), -1); };

  const mt::Indices prompts = {{7, 21, 4}, {mt::na, mt::na, 9}};  // padded at the start
  Tensor keys = mt::unspecified<float>({2, 12, 16});
  Tensor values = keys;
  mt::Indices text = prompts;
  for (mt::Indices latest = prompts; text.shape(1) <= keys.shape(1); text = mt::cat({text, latest}, 1)) {
    const index_t held = text.shape(1);
    keys.assign({range(), range(held - latest.shape(1), held)}, look_up(1, latest));
    values.assign({range(), range(held - latest.shape(1), held)}, look_up(2, latest));
    const Tensor attended =
        scaled_dot_product_attention(look_up(0, latest), slice(keys, {range(), range(0, held)}),
                                     slice(values, {range(), range(0, held)}), {.causal = mt::Causal::bottom_right});
    latest = likeliest(slice(attended, {range(), range(-1, {})}));
  }

  // One pass over the whole text, with no cache, predicts the same tokens.
  const Tensor whole = scaled_dot_product_attention(look_up(0, text), look_up(1, text), look_up(2, text),
                                                    {.causal = mt::Causal::top_left});
  CHECK(identical(slice(likeliest(whole), {range(), range(2, -1)}), slice(text, {range(), range(3, {})})));
}
