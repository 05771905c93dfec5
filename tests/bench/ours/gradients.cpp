// A loss and its gradients, each beside the loss alone.
#include <cmath>
#include <string>
#include <vector>

#include "inputs.hpp"

namespace mt::bench {
namespace {

using Fields = std::vector<Field>;

struct Model {
  Fields parameters;
  std::vector<detail::Tensor> data;  ///< what `loss` has captured, for the peers
  std::function<Field(const Fields&)> loss;
};

Field centred(const Shape& shape, unsigned seed) { return small_uniform(shape, seed) - 0.5; }

Model matrix_completion() {
  constexpr index_t rank = 32;
  const Field observed = small_with_gaps(square_shape(), 1);
  return {{centred({observed.shape(0), rank}, 2), centred({rank, observed.shape(1)}, 3)},
          {detail::unwrap(observed)},
          [=](const Fields& factors) { return mean(square(matmul(factors[0], factors[1]) - observed)); }};
}

/// Features and labels both have gaps.
Model perceptron() {
  constexpr index_t classes = 16;
  const index_t rows = sized(4096);
  const index_t width = sized(256);
  const Field features = small_with_gaps({rows, width}, 1);
  const Indices labels = keep_where(random_indices({rows, 1}, classes), small_uniform({rows, 1}, 2) < usual_density);
  Fields layers;
  for (const index_t outputs : {width, width, classes}) {
    const auto seed = static_cast<unsigned>(3 + layers.size());
    layers.insert(layers.end(),
                  {centred({width, outputs}, seed) * (4 / std::sqrt(width)), centred({outputs}, seed + 1)});
  }
  return {layers, {detail::unwrap(features), detail::unwrap(labels)}, [=](const Fields& p) {
            const Field first = tanh(matmul(features, p[0]) + p[1]);
            const Field second = tanh(matmul(first, p[2]) + p[3]);
            return -mean(gather(log_softmax(matmul(second, p[4]) + p[5], 1), 1, labels));
          }};
}

Model causal_attention() {
  const index_t length = sized(1024);
  const Indices lengths = (Indices{4, 3, 2, 1} * (length / 4)).to(settings().device);
  const Mask is_token = reshape(sequence_mask(lengths, length), {-1, 1, length, 1});
  const auto tokens = [&](unsigned seed) { return keep_where(centred({4, 8, length, 64}, seed), is_token); };
  return {{tokens(1), tokens(2), tokens(3)}, {}, [](const Fields& p) {
            return sum(square(scaled_dot_product_attention(p[0], p[1], p[2], {.causal = Causal::top_left})));
          }};
}

/// The loss is the sum of the squares of a statistic.
std::function<Model()> of_field(const Shape& shape, Field (*statistic)(const Field&)) {
  return [=] {
    return Model{{small_with_gaps(shape, 1)}, {}, [=](const Fields& p) { return sum(square(statistic(p[0]))); }};
  };
}

Workload work_of(const Model& model, bool with_gradients) {
  const auto loss = [loss = model.loss](const Fields& parameters) { return fuse([&] { return loss(parameters); }); };
  Workload work{.inputs = model.data, .run = {}, .bytes = 0};
  for (const Field& each : model.parameters) work.inputs.push_back(detail::unwrap(each));
  for (const detail::Tensor& each : work.inputs) work.bytes += static_cast<double>(each.size()) * sizeof(float);
  work.run = [=, parameters = model.parameters] {
    if (!with_gradients) return results_of(loss(parameters));
    auto [value, gradients] = value_and_grad(loss, parameters);
    gradients.push_back(value);
    return results_of(std::move(gradients));
  };
  return work;
}

void add_pair(const std::string& name, const std::string& job, const std::function<Model()>& model,
              Target target = {}) {
  const std::size_t forward =
      add_row({"gradients", name + ", the loss alone", "", [=] { return work_of(model(), false); }});
  add_row({"gradients", name, job, [=] { return work_of(model(), true); }, target, forward});
}

}  // namespace

void add_gradients() {
  const Target wanted{.over_peer = 1.5, .time = 4};
  add_pair("matrix completion, 4096² of rank 32", "completion", matrix_completion, wanted);
  add_pair("perceptron, 4096×256 to 256, 256 and 16", "perceptron", perceptron, wanted);
  add_pair("causal attention, 4×8×1024×64, lengths 1024, 768, 512, 256", "attention", causal_attention, wanted);
  const Shape series{sized(4096), sized(256)};
  add_pair("rolling mean of 30, 4096×256", "",
           of_field(series, [](const Field& x) { return mean(rolling(x, 0, 30), -1); }));
  add_pair("rolling mean of 1000", "", of_field(series, [](const Field& x) { return mean(rolling(x, 0, 1000), -1); }));
  add_pair("rolling amax of 30", "", of_field(series, [](const Field& x) { return amax(rolling(x, 0, 30), -1); }));
  add_pair("rolling amax of 1000", "", of_field(series, [](const Field& x) { return amax(rolling(x, 0, 1000), -1); }));
  add_pair("rolling median of 1000", "",
           of_field(series, [](const Field& x) { return median(rolling(x, 0, 1000), -1); }));
}

}  // namespace mt::bench
