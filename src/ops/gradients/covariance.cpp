// The rule of `cov` and `corrcoef`. Each pair of rows is centred over the observations that it shares. Tensors here are
// doubles, with a variable in each row.
#include <utility>

#include "mt/moments.hpp"
#include "mt/products.hpp"
#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"

namespace mt::detail::gradients {
namespace {

Tensor sums_of_products(const Tensor& a, const Tensor& b) { return matmul(DType::float64, a, transpose(b, 0, 1)); }

/// The fast way: matrix products of the rows, each centred by itself. Entry `[i, j]` of a table is for row `i`, over
/// the observations that it shares with row `j`.
class RowSums {
 public:
  explicit RowSums(const Tensor& x)
      : centred_(x - reduced(Reduction::mean, untraced(x), 1)),
        ones_(ones_on(x, x.dtype)),
        counts_(sums_of_products(ones_, ones_)),
        means_(sums_of_products(centred_, ones_) / counts_),
        squares_(sums_of_products(squared(centred_), ones_)),
        spreads_(squares_ - squared(means_) * counts_) {}

  /// Whether each pair that takes part is far from overflow and underflow, and near enough to its rows' own means that
  /// few digits cancel.
  [[nodiscard]] bool is_accurate(const Tensor& dy) const {
    const Tensor is_good = (squares_ <= spreads_ * 1e6) & (squares_ < 1e100) & (squares_ > 1e-100);
    return item_or(reduced(Reduction::all, within(is_good, dy), all_axes), true) != 0;
  }

  [[nodiscard]] Tensor pull(const Tensor& dy, bool correlates, double ddof) const {
    const auto turned = [](const Tensor& table) { return transpose(table, 0, 1); };
    const Tensor weights =
        correlates ? dy * compute(Operation::rsqrt, spreads_ * turned(spreads_)) : dy / (counts_ - ddof);
    const auto sum_over_others = [&](const Tensor& table, const Tensor& rows) {
      return matmul(DType::float64, table, rows);
    };
    Tensor dx = sum_over_others(weights, centred_) - sum_over_others(weights * turned(means_), ones_);
    if (!correlates) return dx;
    const Tensor own = weights * (sums_of_products(centred_, centred_) - means_ * turned(means_) * counts_) / spreads_;
    return std::move(dx) - centred_ * sum_over_others(own, ones_) + sum_over_others(own * means_, ones_);
  }

 private:
  Tensor centred_;
  Tensor ones_;
  Tensor counts_;
  Tensor means_;
  Tensor squares_;
  Tensor spreads_;  ///< the sum of squares about the pair's own mean
};

/// The careful way, for some rows: it goes through each pair, as `[rows, all rows, observations]`.
Tensor pull_pairs(const Tensor& rows, const Tensor& x, const Tensor& dy, bool correlates, double ddof) {
  const auto centred = [](const Tensor& values) { return values - reduced(Reduction::mean, values, 2); };
  const Tensor own = centred(within(unsqueeze(step_name, rows, 1), x));
  const Tensor other = centred(within(x, own));
  const Tensor weights = unsqueeze(step_name, dy, 2);
  if (!correlates) return reduced(Reduction::sum, other * (weights / (reduced(Reduction::count, own, 2) - ddof)), 1);
  const auto length_of = [](const Tensor& values) { return norm(values, DType::float64, 2, {.keepdims = true}); };
  const Tensor length = length_of(own);
  const Tensor first = own / length;
  const Tensor second = other / length_of(other);
  return reduced(Reduction::sum, (second - first * reduced(Reduction::sum, first * second, 2)) * (weights / length), 1);
}

}  // namespace

Tensor record_pairwise(const char* call, const Tensor& x, bool correlates, double ddof, Tensor y) {
  return Recorder(call, {&x}).finish(std::move(y), [=, given = saved(x)](const Tensor& dy, Cotangents& d) {
    const index_t variables = given.rank() == 2 ? given.shape[0] : 1;
    const Tensor table = as_double(reshaped(given, {variables, extent(given, -1)}));
    const Tensor square = reshaped(dy, {variables, variables});
    const Tensor both_ways = plus(square, transpose(square, 0, 1));
    if (const RowSums sums(table); sums.is_accurate(both_ways)) {
      return d.add(0, within(sums.pull(both_ways, correlates, ddof), table));
    }
    std::vector<Tensor> parts;
    for_each_piece(variables, table.size(), table.device, [&](index_t first, index_t count) {
      parts.push_back(
          pull_pairs(part(table, 0, first, count), table, part(both_ways, 0, first, count), correlates, ddof));
    });
    d.add(0, joined(parts, 0));
  });
}

}  // namespace mt::detail::gradients
