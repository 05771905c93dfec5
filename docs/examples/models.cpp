// Steps of a language model.

#include <functional>
#include <vector>

#include <doctest/doctest.h>
#include <mt/mt.hpp>

#include "encoder.hpp"

using mt::index_t;
using mt::na;
using mt::range;
using Tensor = mt::MaskedTensor<float>;

TEST_CASE("narrowing and drawing") {
  const Tensor logits = log(Tensor{0.1, 0.5, na, 0.15, 0.25});
  CHECK(identical(keep_top_k(logits, 3).mask(), mt::Mask{false, true, false, true, true}));
  CHECK(identical(keep_top_p(logits, 0.7).mask(), mt::Mask{false, true, false, false, true}));
  CHECK(identical(sample(Tensor{{1, 0, 3}, {na, 0, na}}, Tensor{0.25, 0.5}), mt::Indices{2, na}));
}

TEST_CASE("merging image features into a prompt") {
  const auto wave = [](const mt::Shape& shape) { return sin(reshape(mt::arange<float>(shape[1] * shape[2]), shape)); };
  const Tensor tokens = wave({1, 260, 2048});
  const Tensor image = 2 * wave({1, 256, 2048});
  const auto position = unsqueeze(mt::arange<index_t>(260), 0);
  const mt::Mask is_image = (position >= 2) & (position < 258);  // 1 × 260

  const Tensor merged = masked_scatter(tokens, unsqueeze(is_image, -1), image);  // moves whole rows
  const Tensor before = slice(tokens, {range(), range(0, 2)});
  const Tensor after = slice(tokens, {range(), range(258, 260)});
  CHECK(identical(merged, mt::cat({before, image, after}, 1)));

  // Beside a prompt of 4 tokens, whose padding neither attends, nor is attended to, nor counts in the mean.
  const Tensor text = squeeze(mt::cat({before, after}, 1), 0);
  const Tensor batch = mt::stack_padded(std::vector{squeeze(merged, 0), text});
  const Tensor pooled = mean(scaled_dot_product_attention(batch, batch, batch), 1);
  CHECK(pooled.shape() == mt::Shape{2, 2048});
  CHECK(allclose(slice(pooled, {1}), mean(scaled_dot_product_attention(text, text, text), 0), 1e-4, 1e-5));
}

TEST_CASE("encoding a padded batch") {
  int seed = 0;
  const auto made_up = [&](index_t rows, index_t columns) {
    return reshape(sin(mt::arange<float>(rows * columns) * ++seed), {rows, columns});
  };
  const auto linear = [&](index_t outputs, index_t inputs) {
    return encoder::Layer::Affine{made_up(outputs, inputs) / 4, mt::full<float>({outputs}, 0.1)};
  };
  const encoder::Layer::Affine norm{mt::ones<float>({32}), mt::zeros<float>({32})};
  const std::vector<encoder::Layer> layers(
      2, {linear(32, 32), linear(32, 32), linear(32, 32), linear(32, 32), norm, linear(64, 32), linear(32, 64), norm});

  const Tensor tokens = reshape(made_up(3 * 40, 32), {3, 40, 32});
  const mt::Indices lengths = {40, 3, 17};
  const Tensor batch = keep_where(tokens, unsqueeze(sequence_mask(lengths, 40), -1));
  const Tensor encoded = encode(batch, layers, 4);

  CHECK(identical(encoded.mask(), batch.mask()));
  for (index_t i = 0; i < 3; ++i) {
    const auto sentence = [&](const Tensor& x) { return slice(x, {range(i, i + 1), range(0, lengths.at(i))}); };
    CHECK(allclose(sentence(encoded), encode(sentence(tokens), layers, 4), 1e-4, 1e-4));
  }
}

TEST_CASE("a chain of logits processors") {
  const Tensor raw = {{4, 3, 2.5, -1, 0, 1}, {1, 5, -2, 3, 2, 0}};
  const mt::Indices history = {{0, 3, 0}, {1, na, na}};  // padded
  const mt::Indices forced = {{na}, {5}};                // the second sequence must end now

  using Processor = std::function<Tensor(const Tensor&)>;
  const Processor repetition_penalty = [&](const Tensor& logits) {
    const Tensor seen = gather(logits, 1, history);
    return scatter(logits, 1, history, where(seen < 0, seen * 2, seen / 2));
  };
  const Processor force = [&](const Tensor& logits) {
    return where(forced.mask(), scatter(unspecified_like(logits), 1, forced, 0), logits);
  };
  const auto process = [](Tensor logits, const std::vector<Processor>& chain) {
    for (const Processor& processor : chain) logits = processor(logits);
    return logits;
  };
  const Tensor processed = process(raw, {repetition_penalty, [](const Tensor& logits) { return logits / 0.5; },
                                         [](const Tensor& logits) { return keep_top_k(logits, 3); },
                                         [](const Tensor& logits) { return keep_top_p(logits, 0.8); }, force});
  const mt::Indices next = sample(softmax(processed, -1), Tensor{0.9, 0.1});

  CHECK(identical(processed, Tensor{{na, 6, 5, na, na, na}, {na, na, na, na, na, 0}}));
  CHECK(identical(next, mt::Indices{2, 5}));
  CHECK(identical(raw, Tensor{{4, 3, 2.5, -1, 0, 1}, {1, 5, -2, 3, 2, 0}}));  // unchanged
  CHECK(!identical(processed, raw));
  CHECK(identical(process(raw, {}), raw));
}
