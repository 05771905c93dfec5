// Records of the products. The shape is that of the first operand. The hint is the second operand's shape for matmul,
// {heads of the key, keys, value width} for attention, and {spatial axes, kernel, stride, padding, dilation, out
// channels} for partial_conv.
#include "reference/products.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "table/typed.hpp"

namespace mt::test {
namespace {

using Doubles = MaskedTensor<double>;

std::vector<Outline> large_matmuls() {
  return {{{103, 270}, {{270, 19}}},      // several panels of depth and of rows; cuBLAS
          {{2, 9, 21}, {{2, 21, 290}}},   // several blocks of columns
          {{3, 101, 5}, {{5, 39}}},       // batches that become rows
          {{9, 4200}, {{4200}}},          // a matrix and a vector, in parts
          {{300}, {{300, 136}}},          // a vector and a matrix
          {{300, 3, 3}, {{300, 3, 3}}}};  // many tiny matrices
}

std::vector<Outline> large_attentions() {
  return {{{2, 70, 9}, {{1, 110, 10}}},     // several tiles each way
          {{1, 19, 4}, {{1, 300, 3}}},      // peaks that rise from tile to tile
          {{1, 13, 37}, {{1, 40, 135}}},    // wide heads
          {{2, 4, 1, 24}, {{2, 290, 16}}},  // decoding with grouped heads
          {{1, 2, 8}, {{1, 130, 136}}}};    // decoding with wide values
}

std::vector<Outline> large_convolutions() {
  return {{{3, 1100}, {{1, 5, 2, 3, 2, 7}}},          // several blocks in a line
          {{30, 9, 11}, {{2, 3, 1, 1, 1, 5}}},        // a panel that ends within a channel
          {{2, 1, 4, 5, 9}, {{3, 2, 1, 1, 2, 67}}}};  // three axes, and several tiles of out channels
}

/// Drops leading axes until those before the last `kept` count few matrices, as each costs the simulator a whole block.
void limit_batches(Draw& draw, int kept) {
  constexpr index_t most_batches = 12;
  for (int axis = 0; !draw.hint && product({draw.shape.begin(), draw.shape.end() - kept}) > most_batches; ++axis)
    draw.shape[axis] = 1;
}

/// Has the mask of an input the same along each row, and makes `tensor` show it by a stride of 0.
struct WholeRows {
  bool is_wanted;

  [[nodiscard]] Array of(Array x) const {
    for (index_t i = 0; is_wanted && i < x.size(); ++i) x.specified[i] = x.specified[i - i % x.shape.back()];
    return x;
  }
  void show(Tensor& tensor) const {
    if (is_wanted) tensor.mask.strides[tensor.shape.size() - 1] = 0;
  }
};

Extents right_shape(Draw& draw) {
  if (draw.hint) return *draw.hint;
  Random& random = draw.random;
  const index_t depth = draw.shape.back();
  if (random.chance(0.15)) return {depth};
  Extents shape = draw.broadcastable({draw.shape.begin(), draw.shape.end() - std::min(draw.rank(), 2)});
  for (index_t& extent : shape) extent = extent == 1 && draw.rank() == 3 && draw.shape[0] == 1 ? 2 : extent;
  shape.push_back(depth);
  shape.push_back(depth > 130 ? random.between(1, 3) : random.pick<index_t>({1, 2, 3, 5, 8, 17, 67}));
  return shape;
}

Trial matmul_trial(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const Extents shape = right_shape(draw);
  const Array a = without_extremes(draw.array());
  const Array b = without_extremes(draw.array(draw.type, shape));
  return {{a, b}, plain::matmul(a, b), typed<Types::numeric>(draw, [](auto in) { return matmul(in[0], in[1]); })};
}

Trial outer_trial(Draw& draw) {
  const Array a = without_extremes(draw.array());
  const Array b = without_extremes(draw.array(draw.type, {draw.random.between(1, 2), draw.random.between(0, 3)}));
  return {{a, b}, plain::outer(a, b), typed<Types::numeric>(draw, [](auto in) { return outer(in[0], in[1]); })};
}

Trial tensordot_trial(Draw& draw) {
  const Array a = without_extremes(draw.array());
  const std::vector<int> a_axes = draw.some_axes();
  const auto pairs = std::ssize(a_axes);
  const index_t room = max_rank - std::max(pairs, a.rank() - pairs);
  Extents shape(pairs + draw.random.between(0, std::min<index_t>(room, 2)));
  std::vector<int> b_axes(shape.size());
  std::iota(b_axes.begin(), b_axes.end(), 0);
  draw.random.shuffle(b_axes);
  for (index_t i = 0; i < std::ssize(shape); ++i) {
    shape[b_axes[i]] = i < pairs ? a.shape[from_start(a_axes[i], a.rank())] : draw.random.between(1, 3);
  }
  b_axes.resize(pairs);
  draw.note("b_axes", Extents(b_axes.begin(), b_axes.end()));
  const Array b = without_extremes(draw.array(draw.type, shape));
  return {{a, b}, plain::tensordot(a, b, a_axes, b_axes), [=](std::vector<Tensor>& in) {
            return detail::tensordot(in[0].dtype, in[0], in[1], a_axes, b_axes);
          }};
}

/// Small enough that no weight underflows, which beside an infinite value would make the order of the keys matter.
Array moderate(Array x, Real divisor) {
  x = without_extremes(std::move(x));
  for (Real& value : x.values)
    value = is_floating_type(x.type) ? rounded(value / divisor, x.type) : static_cast<Real>(to_wide(value) % 3);
  return x;
}

/// Each head of `x` as many times over as makes `heads`.
Doubles with_heads(const Doubles& x, index_t heads) {
  Shape shape = x.shape();
  const std::size_t axis = shape.size() - 3;
  if (shape.size() < 3 || shape[axis] <= 1 || shape[axis] == heads) return x;
  const std::vector<Doubles> copies(heads / shape[axis], x);
  shape[axis] = heads;
  return reshape(stack(copies, -3), shape);
}

Doubles composed_attention(const Doubles& query, const Doubles& key, const Doubles& value,
                           const AttentionOptions<double>& options) {
  const Shape& shape = query.shape();
  const index_t heads = shape.size() > 2 ? shape[shape.size() - 3] : 1;
  Doubles scores = matmul(query, transpose(with_heads(key, heads), -1, -2)) *
                   options.scale.value_or(1 / std::sqrt(static_cast<double>(shape[shape.size() - 1])));
  if (options.bias) scores = scores + *options.bias;
  if (options.mask) scores = keep_where(scores, *options.mask);
  if (options.causal != Causal::none) {
    const index_t queries = shape[shape.size() - 2];
    const index_t keys = scores.shape()[scores.shape().size() - 1];
    scores = keep_where(scores, tril(ones<bool>({queries, keys}, query.device()),
                                     options.causal == Causal::top_left ? 0 : keys - queries));
  }
  return matmul(softmax(scores, -1), with_heads(value, heads));
}

/// The shapes of the key and the value. The last extent of the drawn shape, which the checks of sizes vary, stands for
/// any of the four extents of a head.
std::pair<Extents, Extents> draw_token_shapes(Draw& draw) {
  Random& random = draw.random;
  draw.fit_rank(2, max_rank - 1);
  limit_batches(draw, 2);
  index_t keys = draw.hint ? draw.hint->at(1) : random.pick({1, 2, 5, 9, 17});
  index_t value_width = draw.hint ? draw.hint->at(2) : random.pick({1, 3, 8});
  if (!draw.hint) {
    index_t& queries = draw.shape.end()[-2];
    const bool is_long = draw.shape.back() > 300;
    std::swap(draw.shape.back(),
              *(is_long ? &keys : random.pick({&draw.shape.back(), &keys, &keys, &value_width, &queries})));
  }
  Extents key(draw.shape.begin(), draw.shape.end() - 2);
  for (index_t& extent : key) extent = !draw.hint && random.chance(0.2) ? 1 : extent;
  if (draw.hint) key.back() = draw.hint->at(0);
  if (!draw.hint && !key.empty() && random.chance(0.3)) draw.shape.end()[-3] *= 2;
  key.push_back(keys);
  Extents value = key;
  key.push_back(draw.shape.back());
  value.push_back(value_width);
  return {key, value};
}

Trial attention_trial(Draw& draw) {
  Random& random = draw.random;
  const auto [key_shape, value_shape] = draw_token_shapes(draw);
  const bool all_whole = random.chance(0.6);
  const std::vector<WholeRows> rows = {
      {all_whole || random.chance(0.3)}, {all_whole || random.chance(0.3)}, {all_whole || random.chance(0.3)}};
  std::vector<Array> inputs = {rows[0].of(moderate(draw.array(), 8)),
                               rows[1].of(moderate(draw.array(draw.type, key_shape), 8)),
                               rows[2].of(moderate(draw.array(draw.type, value_shape), 1))};
  Extents scores = draw.shape;
  scores.back() = key_shape.end()[-2];
  draw.hint.reset();
  plain::Attention options;
  if (random.chance(0.4)) inputs.push_back(*(options.mask = draw.array(DType::boolean, draw.broadcastable(scores))));
  if (random.chance(0.4))
    inputs.push_back(*(options.bias = moderate(draw.array(draw.type, draw.broadcastable(scores)), 1)));
  options.causal = static_cast<Causal>(draw.note("causal", random.pick({0, 0, 1, 2, 2})));
  if (draw.shape.back() <= 32 && random.chance(0.3))
    options.scale = 0.25 * static_cast<double>(draw.note("quarters of scale", random.between(-1, 2)));

  const auto options_from = [options]<class T>(Inputs<T> in) {
    AttentionOptions<T> typed_options{.causal = options.causal, .scale = options.scale};
    if (options.mask) typed_options.mask = in.mask(3);
    if (options.bias) typed_options.bias = in[in.tensors.size() - 1];
    return typed_options;
  };
  const Call call = typed<Types::numeric>(draw, [=](auto in) {
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].show(in.tensors[i]);
    return scaled_dot_product_attention(in[0], in[1], in[2], options_from(in));
  });
  const Call parts = typed<Types::numeric>(draw, [=]<class T>(Inputs<T> in) {
    const AttentionOptions<T> given = options_from(in);
    AttentionOptions<double> wide{.mask = given.mask, .causal = given.causal, .scale = given.scale};
    if (given.bias) wide.bias = cast<double>(*given.bias);
    return cast<real_t<T>>(composed_attention(cast<double>(in[0]), cast<double>(in[1]), cast<double>(in[2]), wide));
  });
  return {inputs, plain::attention(inputs[0], inputs[1], inputs[2], options), call, parts};
}

Doubles composed_convolution(const Doubles& x, const Doubles& weight, const Window& window, const Shape& shape) {
  const Doubles windows = unfold(x, window);
  const index_t taps = windows.shape()[windows.shape().size() - 2];
  const Doubles rows = reshape(weight, {weight.shape()[0], taps});
  const Doubles counts = matmul(cast<double>(rows.mask()), cast<double>(windows.mask()));
  return reshape(matmul(rows, windows) * (static_cast<double>(taps) / counts), shape);
}

Trial convolution_trial(Draw& draw) {
  Random& random = draw.random;
  draw.fit_rank(2, 5);
  const index_t axes = draw.hint ? draw.hint->at(0) : std::clamp<index_t>(draw.rank() - random.between(1, 2), 1, 3);
  limit_batches(draw, static_cast<int>(axes) + 1);
  const auto choose = [&](std::size_t entry, std::initializer_list<index_t> choices) {
    return draw.hint ? draw.hint->at(entry) : random.pick(choices);
  };
  plain::Geometry geometry;
  Extents weight_shape = {choose(5, {1, 2, 3, 7}), draw.shape.end()[-axes - 1]};
  for (auto size = draw.shape.end() - axes; size != draw.shape.end(); ++size) {
    *size = std::max<index_t>(*size, 1);
    index_t kernel = choose(1, {1, 2, 2, 3});
    geometry.stride.push_back(choose(2, {1, 1, 2, 3}));
    geometry.padding.push_back(choose(3, {0, 0, 1, axes < 3 ? 3 : 1}));
    geometry.dilation.push_back(choose(4, {1, 1, 2}));
    while (geometry.dilation.back() * (kernel - 1) >= *size + 2 * geometry.padding.back()) --kernel;
    geometry.kernel.push_back(kernel);
    geometry.size.push_back(*size);
    weight_shape.push_back(kernel);
  }
  const Window window{geometry.kernel, draw.note("stride", geometry.stride), draw.note("padding", geometry.padding),
                      draw.note("dilation", geometry.dilation)};
  const Array x = moderate(draw.array(), 1);
  const Array weight = moderate(draw.array(draw.type, weight_shape), 1);
  const Array expected = plain::partial_conv(x, weight, geometry);
  return {{x, weight},
          expected,
          typed<Types::numeric>(draw, [=](auto in) { return partial_conv(in[0], in[1], window); }),
          typed<Types::numeric>(draw, [=, shape = Shape(expected.shape)]<class T>(Inputs<T> in) {
            return cast<real_t<T>>(composed_convolution(cast<double>(in[0]), cast<double>(in[1]), window, shape));
          })};
}

}  // namespace

void add_products(Table& records) {
  records.push_back({"matmul", Types::numeric, large_matmuls(), matmul_trial});
  records.push_back({"outer", Types::numeric, {}, outer_trial});
  records.push_back({"tensordot", Types::numeric, {}, tensordot_trial});
  records.push_back({"scaled_dot_product_attention", Types::numeric, large_attentions(), attention_trial});
  records.push_back({"partial_conv", Types::numeric, large_convolutions(), convolution_trial});
}

}  // namespace mt::test
