// The rule of each operation (see `trace.hpp` and `recorder.hpp`). Most take the operation's own arguments, and make
// the call themselves. Those with a `y` are given its result.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "mt/detail/elementwise.hpp"
#include "mt/detail/kinds.hpp"
#include "mt/modes.hpp"
#include "ops/gradients/trace.hpp"

namespace mt {
enum class Boundary : std::uint8_t;
struct Window;
}  // namespace mt

namespace mt::detail {

struct AttentionArguments;

namespace gradients {

// elementwise.cpp
Tensor record_unary(const Signature& signature, Tensor x);
Tensor record_binary(const Signature& signature, Operand a, Operand b, Join join);
Tensor record_clamp(const Signature& signature, Operand x, Operand low, Operand high);
/// `y` has `if_true` where `condition` is true, and `if_false` where it is false.
Tensor record_choice(const char* call, const Tensor& condition, const Tensor& if_true, const Tensor& if_false,
                     Tensor y);

// views.cpp
Tensor record_reshape(const char* call, const Tensor& x, Tensor y);
/// `order` has each axis once, as a non-negative number.
Tensor record_permute(const char* call, const Tensor& x, const std::vector<int>& order);
Tensor record_flip(const Tensor& x, const Axes& axes);
Tensor record_slice(const char* call, const Tensor& x, const std::vector<Slice>& region, Tensor y);
/// The `parts` follow each other along `axis` of `x`.
std::vector<Tensor> record_parts(const char* call, const Tensor& x, int axis, std::vector<Tensor> parts);

// moves.cpp
/// Each value of `y` is that of `x` in the same place, perhaps after a broadcast, in any type and on any device.
Tensor record_copy(const char* call, const Tensor& x, Tensor y);
/// `shift` is from 0 to the extent.
Tensor record_roll(const Tensor& x, index_t shift, int axis);
/// The `parts` follow each other along `axis` of `y`.
Tensor record_join(const char* call, std::span<const Tensor* const> parts, std::size_t axis, Tensor y);
Tensor record_stack_padded(std::span<const Tensor* const> parts, Tensor y);
Tensor record_pad(const Tensor& x, const Shape& before, Tensor y);
/// `write` makes the call on `x` and the `values`, once they are constants.
void record_write(const char* call, Tensor& x, std::vector<Slice> region, Tensor& values,
                  const std::function<void()>& write);

// indexing.cpp
Tensor record_gather(const char* call, const Tensor& x, int axis, const Tensor& indices, Tensor y);
Tensor record_index_select(const Tensor& x, int axis, const Tensor& indices, Tensor y);
Tensor record_selection(const char* call, const Tensor& x, const Tensor& selector, Tensor y);
Tensor record_masked_scatter(const Tensor& x, const Tensor& selector, const Tensor& source, Tensor y);

// scatter.cpp
Tensor record_scatter(Tensor x, std::size_t axis, const Tensor& indices, Operand source, ScatterMode mode,
                      ScatterOptions options);

// reductions.cpp
struct Statistic {
  Reduction reduction;
  index_t ddof = 0;
  double power = 0;
};

Tensor record_reduce(const char* call, Statistic statistic, const Tensor& x, const Axes& axes, Tensor y);
Tensor record_reduce_by(const char* call, Statistic statistic, const Tensor& x, int axis, const Tensor& labels,
                        Tensor y);
Tensor record_average(const Tensor& x, const Tensor& weights, const Axes& axes, Tensor y);

// covariance.cpp
Tensor record_pairwise(const char* call, const Tensor& x, bool correlates, double ddof, Tensor y);

// quantiles.cpp
Tensor record_quantiles(const char* call, const Tensor& x, std::vector<double> qs, const Axes& axes, Tensor y);

// scans.cpp
Tensor record_scan(const char* call, Scan kind, Tensor x, int axis);
Tensor record_fill(const char* call, const Tensor& x, int axis, bool is_backward, Tensor y);
Tensor record_ewm_mean(const Tensor& x, int axis, double alpha, Tensor y);
/// `coordinates` is null for 0, 1, 2 and so on.
Tensor record_interpolate(const Tensor& x, int axis, const Tensor* coordinates, Tensor y);

// windows.cpp
Tensor record_unfold(const Tensor& x, const Window& window, Tensor y);
Tensor record_fold(const Tensor& x, const Window& window, FoldMode mode, Tensor y);
Tensor record_unfold_axis(const Tensor& x, int axis, index_t step, Tensor y);
Tensor record_fold_axis(const Tensor& x, int axis, index_t step, FoldMode mode, Tensor y);

// pooling.cpp
Tensor record_pool(const char* call, Reduction reduction, const Tensor& x, const Window& window, Tensor y);

// filters.cpp
/// One convolution. It has an axis and a boundary for each axis of its kernel.
struct Convolution {
  Tensor kernel;
  std::vector<int> axes;
  std::vector<Boundary> boundaries;
};

/// The filter's kernel is the outer product of those of the `passes`. Only a lone one may be traced.
Tensor record_filter(const char* call, const Tensor& x, std::vector<Convolution> passes, FoldMode mode, Tensor y);

// products.cpp
Tensor record_matmul(const Tensor& a, const Tensor& b, Tensor y);
Tensor record_partial_conv(const Tensor& x, const Tensor& weight, const Window& window, Tensor y);

// attention.cpp
Tensor record_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                        const AttentionArguments& arguments);

// fits.cpp
Tensor record_lstsq(const Tensor& design, const Tensor& values, std::size_t axis, Tensor y);
Tensor record_polyfit(const Tensor& t, const Tensor& values, std::size_t axis, Tensor y);

}  // namespace gradients
}  // namespace mt::detail
