// Padded batches and transposed views, each beside the same work on operands that were packed or copied beforehand.
#include <cmath>
#include <string>
#include <vector>

#include "encoder.hpp"
#include "inputs.hpp"

namespace mt::bench {
namespace {

using encoder::Layer;

constexpr index_t head_width = 32;
constexpr int layer_count = 6;

index_t width() { return head_width * sized(12); }

/// Sixteen sentences, which fill 21% of a batch that is as long as the first.
std::vector<index_t> lengths() {
  std::vector<index_t> all = {229, 12, 35, 20, 64, 18, 41, 9, 27, 88, 15, 52, 23, 31, 76, 30};
  for (index_t& length : all) length = sized(length);
  return all;
}

/// `[sentence, token, 1]`, true for a real token.
Mask real_tokens() {
  const Indices all = from_range({std::ssize(lengths())}, lengths()).to(settings().device);
  return unsqueeze(sequence_mask(all, lengths()[0]), 2);
}

Field centred(const Shape& shape, unsigned seed) { return small_uniform(shape, seed) - 0.5; }

Field batch(const Mask& real) { return only_where(centred({real.shape(0), real.shape(1), width()}, 1), real); }

/// The real tokens alone, as `[1, token, width]`.
Field packed_batch() { return reshape(compressed(batch(real_tokens())), {1, -1, width()}); }

Workload product(const Field& a, const Field& b) {
  const index_t rows = count(a).item() / b.shape(0);
  const auto elements = static_cast<double>(rows * (b.shape(0) + b.shape(1)) + b.size());
  return workload(elements * sizeof(float), [](const Field& x, const Field& y) { return matmul(x, y); }, a, b);
}

std::vector<Layer> layers() {
  unsigned seed = 1;
  const auto linear = [&](index_t outputs, index_t inputs) {
    return Layer::Affine{centred({outputs, inputs}, ++seed) * (3 / std::sqrt(inputs)), centred({outputs}, ++seed)};
  };
  const auto norm = [&] { return Layer::Affine{1 + centred({width()}, ++seed), centred({width()}, ++seed)}; };
  const auto square = [&] { return linear(width(), width()); };
  std::vector<Layer> all(layer_count);
  for (Layer& layer : all)
    layer = {square(), square(), square(), square(), norm(), linear(4 * width(), width()), linear(width(), 4 * width()),
             norm()};
  return all;
}

/// `encoder::encode` for sentences that lie end to end. Only attention has to know where each of them ends.
Field encode_packed(Field x, const std::vector<Layer>& layers, index_t heads) {
  const auto attend = [&](const Field& query, const Field& key, const Field& value) {
    std::vector<Field> sentences;
    index_t first = 0;
    for (const index_t length : lengths()) {
      const auto part = [&](const Field& all) { return slice(all, {range(), range(first, first + length)}); };
      sentences.push_back(encoder::attend(part(query), part(key), part(value), heads));
      first += length;
    }
    return cat(sentences, 1);
  };
  return fuse([&] {
    for (const Layer& layer : layers) {
      const Field attended = attend(project(x, layer.query), project(x, layer.key), project(x, layer.value));
      x = layer_norm(x + project(attended, layer.merge), layer.first_norm);
      x = layer_norm(x + project(encoder::gelu(project(x, layer.widen)), layer.narrow), layer.second_norm);
    }
    return x;
  });
}

/// The inputs are the tokens, and then each weight and bias in the order of `Layer`.
Workload encoding(const Field& tokens, Field (*encode)(Field, const std::vector<Layer>&, index_t)) {
  const std::vector<Layer> all = layers();
  const auto operation = [=](const Field& x) { return encode(x, all, width() / head_width); };
  Workload work = workload(2 * static_cast<double>(count(tokens).item()) * sizeof(float), operation, tokens);
  for (const auto& [query, key, value, merge, first_norm, widen, narrow, second_norm] : all) {
    for (const Layer::Affine& each : {query, key, value, merge, first_norm, widen, narrow, second_norm}) {
      work.inputs.insert(work.inputs.end(), {detail::unwrap(each.weight), detail::unwrap(each.bias)});
      work.bytes += (size_of(each.weight) + size_of(each.bias)) * sizeof(float);
    }
  }
  return work;
}

std::size_t baseline(const std::string& name, const std::function<Workload()>& prepare) {
  return add_row({"padding", name, "", prepare});
}

void add_padded_products() {
  const auto weights = [] { return centred({width(), 4 * width()}, 2); };
  const std::size_t packed =
      baseline("matmul, 770×384 by 384×1536", [=] { return product(packed_batch(), weights()); });
  const auto row = [&](const std::string& name, const std::function<Mask()>& real) {
    const auto prepare = [=] { return product(batch(real()), weights()); };
    add_row({"padding", "matmul, those rows in 16×229, " + name, "", prepare, {.time = 1.15}, packed});
  };
  row("padded at the ends", real_tokens);
  row("scattered", [] {
    const Mask real = real_tokens();
    const Indices shuffle = argsort(small_uniform({real.size()}, 3), 0);
    return reshape(index_select(reshape(real, {-1}), 0, shuffle), real.shape());
  });
  row("with a flag for each element", [] {
    const Mask real = real_tokens();
    return contiguous(broadcast_to(real, {real.shape(0), real.shape(1), width()}));
  });
}

void add_transposed_product() {
  const auto tokens = [] { return centred({4, sized(768)}, 1); };
  const auto view = [] { return transpose(centred({sized(50257), sized(768)}, 2)); };
  const std::size_t copied =
      baseline("matmul, 4×768 by 768×50257", [=] { return product(tokens(), contiguous(view())); });
  const auto prepare = [=] { return product(tokens(), view()); };
  add_row({"padding", "matmul, 4×768 by a transposed view of 50257×768", "", prepare, {.time = 1.25}, copied});
}

void add_encoder() {
  const std::size_t packed = baseline("encoder, 6 layers of width 384, 770 tokens packed",
                                      [] { return encoding(packed_batch(), encode_packed); });
  const auto prepare = [] { return encoding(batch(real_tokens()), encoder::encode); };
  const std::string job = "encoder " + std::to_string(width() / head_width);
  add_row({"padding", "encoder, those tokens padded to 16×229", job, prepare, {.time = 1.25}, packed});
}

}  // namespace

void add_padding() {
  add_padded_products();
  add_transposed_product();
  add_encoder();
}

}  // namespace mt::bench
