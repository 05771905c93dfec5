// The group `more-cliffs`: picks from views, loops of writes, and awkward types and shapes, beside plain NumPy and
// PyTorch.
#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "inputs.hpp"

namespace mt::bench {
namespace {

void row(const std::string& name, const std::string& job, std::function<Workload()> prepare) {
  add_row({"more-cliffs", name, job, std::move(prepare), {.over_peer = 0.5}});
}

/// A call on one input, which `make` gives.
template <class Make, class Operation>
void row(const std::string& name, const std::string& job, Make make, Operation operation) {
  row(name, job, [=] {
    const auto x = make();
    return workload(size_of(x) * sizeof(x.item()), operation, x);
  });
}

/// `scatter` into a table that nothing else holds. The answer is the table's first rows.
void add_scatter(const char* name, const char* job, const Shape& shape, const Shape& sent, ScatterMode mode) {
  row(name, job, [=] {
    const Field start = small_uniform(shape, 1);
    const auto table = std::make_shared<Field>(start * 1);
    const auto operation = [table, mode](const Field& /*start*/, const Indices& rows, const Field& source) {
      *table = scatter(std::move(*table), 0, broadcast_to(unsqueeze(rows, 1), source.shape()), source, mode);
      return slice(*table, {range(0, 64)}) * 1;
    };
    const Field source = small_uniform(sent, 2);
    const Indices rows = cast<index_t>(small_uniform({sent[0]}, 3) * (sent[0] == 1 ? 64 : shape[0]));
    return workload(3 * size_of(source) * sizeof(float), operation, start, rows, source);
  });
}

void add_picks_and_writes() {
  row("index_select, 32 windows of 512 from a series of 100000×8", "pick_windows", [] {
    const auto operation = [](const Field& series, const Indices& starts) {
      return index_select(unfold_axis(series, 0, 512), 0, starts);
    };
    const Indices starts = cast<index_t>(small_uniform({32}, 2) * (sized(100'000) - 512));
    return workload(2.0 * 32 * 512 * 8 * sizeof(float), operation, small_uniform({sized(100'000), 8}, 1), starts);
  });
  add_scatter("scatter, one element into 2,000,000×4", "put", {sized(2'000'000), 4}, {1, 1}, ScatterMode::update);
  add_scatter("scatter (add), 3664 rows into 30522×384", "add_rows", {sized(30522), 384}, {sized(3664), 384},
              ScatterMode::add);
  row(
      "a loop that doubles each row of 20000×256, with gaps", "double_rows",
      [] { return small_with_gaps({sized(20'000), 256}, 1); },
      [](Field x) {
        for (index_t i = 0; i < x.shape(0); ++i) {
          const Field doubled = slice(x, {i}) * 2;
          x.assign({i}, doubled);
        }
        return x;
      });
  row(
      "a loop that centres each row of 2048²", "centre_rows", [] { return small_uniform({sized(2048), 2048}, 1); },
      [](Field x) {
        for (index_t i = 0; i < x.shape(0); ++i) x.assign({i}, slice(x, {i}) - mean(slice(x, {i})));
        return x;
      });
  row("attention, one query, a cache of 4×12×1024×64 filled to 900 by assign", "attend_to_first", [] {
    const Field tokens = small_uniform({4, 12, sized(900), 64}, 1);
    Field cache = unspecified<float>({4, 12, sized(1024), 64}, settings().device);
    for (index_t i = 0; i < tokens.shape(2); ++i)
      cache.assign({range(), range(), i}, slice(tokens, {range(), range(), i}));
    const auto operation = [cache](const Field& query, const Field& /*tokens*/) {
      return scaled_dot_product_attention(query, cache, cache);
    };
    return workload(size_of(tokens) * sizeof(float), operation, small_uniform({4, 12, 1, 64}, 2), tokens);
  });
  row("stack, 200,000 vectors of three", "stack_rows", [] {
    const Field x = small_uniform({sized(200'000), 3}, 1);
    const auto parts = std::make_shared<std::vector<Field>>();
    for (index_t i = 0; i < x.shape(0); ++i) parts->push_back(slice(x, {i}) * 1);
    return workload(2 * size_of(x) * sizeof(float), [parts](const Field& /*x*/) { return stack(*parts); }, x);
  });
}

void add_arithmetic() {
  const auto field = [] { return small_uniform({sized(2048), 2048}, 1) * 2000 - 1000; };
  const auto integers = [=] { return cast<std::int32_t>(field()); };
  row("floor_divide by 7, int32, 2048²", "floor_divide 7", integers, [](const auto& x) { return floor_divide(x, 7); });
  row("pow 3, int32, 2048²", "power 3", integers, [](const auto& x) { return pow(x, 3); });
  row("% 7, 2048²", "remainder 7", field, [](const Field& x) { return x % 7; });
}

void add_reductions() {
  row(
      "any, 4096², true early", "any", [] { return small_uniform(square_shape(), 1) < 0.01; },
      [](const Mask& x) { return any(x); });
  row(
      "prod, rows of 70", "prod_rows", [] { return small_uniform({sized(60'000), 70}, 1) + 0.5; },
      [](const Field& x) { return prod(x, 1); });
  row(
      "sort, rows of 65 doubles", "sort_rows", [] { return cast<double>(small_uniform({sized(30'000), 65}, 1)); },
      [](const auto& x) { return sort(x, 1); });
  row(
      "Accumulator, 1000 chunks of 16", "accumulate_rows", [] { return small_uniform({sized(1000), 16}, 1); },
      [](const Field& x) {
        Accumulator<float> statistics(all_axes, x.device());
        for (index_t i = 0; i < x.shape(0); ++i) statistics.add(slice(x, {i}));
        return stack({statistics.mean(), statistics.var(), statistics.amin(), statistics.amax()});
      });
  row(
      "cov, 1024×1024, 1% NaN in half of the variables", "plain_cov",
      [] {
        const Shape shape{sized(1024), sized(1024)};
        const Mask is_faulty = (small_uniform(shape, 2) < 0.01) & (small_uniform({shape[0], 1}, 3) < 0.5);
        return where(is_faulty, NAN, small_uniform(shape, 1));
      },
      [](const Field& x) { return hide_invalid(cov(x)); });
}

void add_small_images() {
  row(
      "avg_pool, all of 64×512×7×7", "global_pool", [] { return small_uniform({sized(64), 512, 7, 7}, 1); },
      [](const Field& x) { return avg_pool(x, {.kernel = {7, 7}}); });
  row("partial_conv, 3×3, padding 1, 4096×16×4×4 to 16 channels", "plain_conv", [] {
    const Field x = small_uniform({sized(4096), 16, 4, 4}, 1);
    const auto operation = [](const Field& images, const Field& weight) {
      return partial_conv(images, weight, {.kernel = {3, 3}, .padding = {1}});
    };
    return workload(2 * size_of(x) * sizeof(float), operation, x, small_uniform({16, 16, 3, 3}, 2));
  });
}

}  // namespace

void add_more_cliffs() {
  add_picks_and_writes();
  add_arithmetic();
  add_reductions();
  add_small_images();
}

}  // namespace mt::bench
