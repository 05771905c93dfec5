// The group `cliffs`: a few operations on every kind of input, each beside its own usual case.
//
// The bytes that must move are those of the cache lines that the inputs' data and masks touch, and of the result's data
// and any mask that it cannot share. So a stepped view counts what lies between its elements on a line, a broadcast
// plane counts once, and scattered gaps save nothing at any density.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "inputs.hpp"

namespace mt::bench {
namespace {

enum class Type { single, twice, byte, half };
enum class Layout { row_major, transposed, first_transposed, column_step, row_step, mask_of_row, mask_of_column };

struct Case {
  const char* name;
  Shape shape = {4096, 4096};
  /// For `fold`, whose input has nine times as many elements.
  Shape image = {32, 256, 256};
  Type type = Type::single;
  Layout layout = Layout::row_major;
  /// The share that is specified, and that `masked_scatter` selects; by default as in the headline rows.
  std::optional<double> density = {};
};

std::vector<Case> cases() {
  std::vector<Case> all{
      {.name = "usual"},
      {.name = "odd sizes", .shape = {4093, 4099}, .image = {31, 257, 259}},
      {.name = "double", .type = Type::twice},
      {.name = "uint8", .type = Type::byte},
      {.name = "float16", .type = Type::half},
      {.name = "transposed", .layout = Layout::transposed},
      {.name = "one operand transposed", .layout = Layout::first_transposed},
      {.name = "every second column", .layout = Layout::column_step},
      {.name = "every second row", .layout = Layout::row_step},
      {.name = "one mask for all rows", .layout = Layout::mask_of_row},
      {.name = "one mask for all columns", .layout = Layout::mask_of_column},
      {.name = "1% specified", .density = 0.01},
      {.name = "10% specified", .density = 0.1},
      {.name = "50% specified", .density = 0.5},
      {.name = "99% specified", .density = 0.99},
      {.name = "100% specified", .density = 1},
      {.name = "128², in cache", .shape = {128, 128}, .image = {2, 32, 32}},
      {.name = "512², in cache", .shape = {512, 512}, .image = {8, 64, 64}},
      {.name = "5,000,000×3", .shape = {5'000'000, 3}, .image = {1, 555'555, 3}},
      {.name = "3×5,000,000", .shape = {3, 5'000'000}, .image = {1, 3, 555'555}},
  };
  const auto shrunk = [](index_t extent) {
    return extent < 32 ? extent : sized(extent > 8192 ? sized(extent) : extent);
  };
  for (Case& each : all) {
    each.shape = {shrunk(each.shape[0]), shrunk(each.shape[1])};
    each.image = {each.image[0], shrunk(each.image[1]), shrunk(each.image[2])};
  }
  return all;
}

Mask draw_mask(const Shape& shape, Layout layout, double density, unsigned seed) {
  const Shape own{layout == Layout::mask_of_row ? 1 : shape[0], layout == Layout::mask_of_column ? 1 : shape[1]};
  return small_uniform(own, seed) < density;
}

/// The shape of the memory under a view.
Shape stored(const Shape& shape, Layout layout) {
  if (layout == Layout::transposed) return {shape[1], shape[0]};
  return {shape[0] * (layout == Layout::row_step ? 2 : 1), shape[1] * (layout == Layout::column_step ? 2 : 1)};
}

template <class T>
MaskedTensor<T> convert(const Field& x) {
  // Two bytes below 128 add without wrapping.
  return cast<T>(std::is_integral_v<T> ? x * 128 : x);
}

template <class T>
MaskedTensor<T> draw(const Shape& shape, Layout layout, std::optional<double> density, unsigned seed) {
  const Shape whole = stored(shape, layout);
  const Mask specified = draw_mask(whole, layout, density.value_or(usual_density), seed + 100);
  // As in `only_where`.
  MaskedTensor<T> x = convert<T>(small_uniform(whole, seed) + cast<float>(!specified));
  x = keep_where(x, specified);
  if (layout == Layout::transposed) return transpose(x);
  return slice(x, {range(0, {}, whole[0] / shape[0]), range(0, {}, whole[1] / shape[1])});
}

/// The bytes of the cache lines that a plane touches, if it starts on one.
double footprint(const Shape& shape, const Shape& strides, index_t item_bytes) {
  constexpr index_t line = 64;
  std::vector<std::pair<index_t, index_t>> steps(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) steps[axis] = {strides[axis] * item_bytes, shape[axis]};
  std::ranges::sort(steps);
  index_t run = item_bytes;
  index_t runs = 1;
  for (const auto& [step, extent] : steps) {
    if (runs == 1 && step < run + line) {
      run += step * (extent - 1);
    } else {
      runs *= extent;
    }
  }
  const index_t lines = (run + line - 1) / line * runs;
  return static_cast<double>(lines * line);
}

template <class T>
double footprint(const MaskedTensor<T>& x) {
  return footprint(x.shape(), x.raw_data().strides, sizeof(T)) + footprint(x.shape(), x.raw_mask().strides, 1);
}

/// The least that a result's mask takes: it can be broadcast wherever the case's masks are.
double mask_bytes(const Shape& shape, Layout layout) {
  return static_cast<double>((layout == Layout::mask_of_row ? 1 : shape[0]) *
                             (layout == Layout::mask_of_column ? 1 : shape[1]));
}

enum class Operation { add, mean, var, argmax, padded_mean, softmax, cumsum, fold, masked_scatter };

template <class T>
Workload prepare(Operation operation, int axis, const Case& given) {
  using Tensor = MaskedTensor<T>;
  constexpr double real_bytes = sizeof(real_t<T>);
  const bool is_mixed = given.layout == Layout::first_transposed;
  const Layout others = is_mixed ? Layout::row_major : given.layout;
  const Shape image{given.image[1], given.image[2]};
  const Shape shape = operation == Operation::fold ? Shape{9 * given.image[0], image[0] * image[1]} : given.shape;
  const Tensor x = draw<T>(shape, is_mixed ? Layout::transposed : given.layout, given.density, 1);
  const double read = footprint(x);
  const double reduced = static_cast<double>(shape[1 - axis]) * (real_bytes + 1);
  switch (operation) {
    case Operation::add: {
      const Tensor y = draw<T>(shape, others, given.density, 2);
      const double bytes = read + footprint(y) + size_of(x) * sizeof(T) + mask_bytes(shape, others);
      return workload(bytes, [](const Tensor& a, const Tensor& b) { return a + b; }, x, y);
    }
    case Operation::mean: return workload(read + reduced, [axis](const Tensor& a) { return mean(a, axis); }, x);
    case Operation::var: return workload(read + reduced, [axis](const Tensor& a) { return var(a, axis); }, x);
    case Operation::argmax: return workload(read + reduced, [axis](const Tensor& a) { return argmax(a, axis); }, x);
    case Operation::padded_mean: {
      const Tensor padded = keep_where(filled(x, 0), sequence_mask(random_indices({shape[0]}, shape[1] / 5), shape[1]));
      const double bytes = size_of(x) + static_cast<double>(count(padded).item()) * sizeof(T) + reduced;
      return workload(bytes, [axis](const Tensor& a) { return mean(a, axis); }, padded);
    }
    case Operation::cumsum:
      return workload(read + size_of(x) * sizeof(T), [axis](const Tensor& a) { return cumsum(a, axis); }, x);
    case Operation::softmax:
      return workload(read + size_of(x) * real_bytes, [axis](const Tensor& a) { return softmax(a, axis); }, x);
    case Operation::fold: {
      const auto call = [image](const Tensor& a) { return fold(a, image, {.kernel = {3, 3}, .padding = {1}}); };
      return workload(read + size_of(x) / 9 * (real_bytes + 1), call, x);
    }
    case Operation::masked_scatter: break;
  }
  const double share = given.density.value_or(0.5);
  const Mask selector = others == Layout::transposed ? transpose(draw_mask(stored(shape, others), others, share, 2))
                                                     : draw_mask(shape, others, share, 2);
  const Shape flat{1, sum(broadcast_to(selector, shape)).item()};
  const Tensor source = flatten(
      keep_where(convert<T>(small_uniform(flat, 3)), small_uniform(flat, 4) < given.density.value_or(usual_density)));
  const double bytes = read + footprint(selector) + footprint(source) + size_of(x) * (sizeof(T) + 1);
  const auto call = [](const Tensor& a, const Mask& chosen, const Tensor& b) { return masked_scatter(a, chosen, b); };
  return workload(bytes, call, x, selector, source);
}

Workload prepare(Operation operation, int axis, const Case& given) {
  switch (given.type) {
    case Type::twice: return prepare<double>(operation, axis, given);
    case Type::byte: return prepare<std::uint8_t>(operation, axis, given);
    case Type::half: return prepare<float16>(operation, axis, given);
    case Type::single: break;
  }
  return prepare<float>(operation, axis, given);
}

/// Rows are named "operation: case". The first case is the baseline of the others.
void sweep(const std::string& name, const std::string& job, Operation operation, int axis = 0,
           const std::vector<Case>& all = cases()) {
  const bool has_two_operands = operation == Operation::add || operation == Operation::masked_scatter;
  std::optional<std::size_t> usual;
  for (const Case& each : all) {
    if (each.layout == Layout::first_transposed && !has_two_operands) continue;
    const std::string size = " " + std::to_string(each.image[1]) + " " + std::to_string(each.image[2]);
    const std::size_t number = add_row({.group = "cliffs",
                                        .name = name + ": " + each.name,
                                        .job = operation == Operation::fold ? job + size : job,
                                        .prepare = [=] { return prepare(operation, axis, each); },
                                        .target = {.over_peer = 1, .time_per_byte = usual ? 3.0 : 0.0},
                                        .baseline = usual});
    usual = usual.value_or(number);
  }
}

}  // namespace

void add_cliffs() {
  sweep("add", "add", Operation::add);
  sweep("mean, axis 0", "mean 0", Operation::mean, 0);
  sweep("mean, axis 1", "mean 1", Operation::mean, 1);
  sweep("var, axis 0", "var 0", Operation::var, 0);
  sweep("var, axis 1", "var 1", Operation::var, 1);
  sweep("softmax, axis 1", "softmax 1", Operation::softmax, 1);
  sweep("fold", "fold", Operation::fold);
  sweep("masked_scatter", "masked_scatter", Operation::masked_scatter);

  std::vector<Case> usual_and_odd = cases();
  usual_and_odd.resize(2);
  sweep("argmax, axis 1", "argmax 1", Operation::argmax, 1, usual_and_odd);
  sweep("cumsum, axis 1", "cumsum 1", Operation::cumsum, 1, usual_and_odd);
  sweep("mean of padded rows", "mean 1", Operation::padded_mean, 1, usual_and_odd);
}

}  // namespace mt::bench
