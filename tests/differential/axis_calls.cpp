// The calls that combine elements along axes, by name.
#include "differential/call.hpp"

namespace mt::differential {
namespace {

template <class T>
Results reductions(Call& call) {
  if (!call.has("keepdims")) return {};
  const std::string& name = call.name;
  const MaskedTensor<T> x = call.take<T>(0);
  const Axes axes = call.axes();
  const index_t min_count = call.integer("min_count");
  const bool keepdims = call.flag("keepdims");
  const ReduceOptions options{min_count, keepdims};
  if (name == "count") return count(x, axes, options);
  if (name == "sum") return sum(x, axes, options);
  if (name == "prod") return prod(x, axes, options);
  if (name == "mean") return mean(x, axes, options);
  if (name == "amin") return amin(x, axes, options);
  if (name == "amax") return amax(x, axes, options);
  if (name == "argmin") return argmin(x, axes, options);
  if (name == "argmax") return argmax(x, axes, options);
  if (name == "all") return all(x, axes, options);
  if (name == "any") return any(x, axes, options);
  if (name == "logsumexp") return logsumexp(x, axes, options);
  if (name == "median") return median(x, axes, options);
  if (name == "var") return var(x, axes, {call.integer("ddof"), min_count, keepdims});
  if (name == "stddev") return stddev(x, axes, {call.integer("ddof"), min_count, keepdims});
  if (name == "norm") return norm(x, axes, {call.real("p"), min_count, keepdims});
  if (name == "average") return average(x, call.take<T>(1), axes, options);
  if (name == "quantile") return quantile(x, call.real("q"), axes, options);
  return {};
}

template <class T>
Results groups(Call& call) {
  if (!call.has("groups") || call.has("q")) return {};
  const std::string& name = call.name;
  const MaskedTensor<T> x = call.take<T>(0);
  const Indices labels = call.take<index_t>(1);
  const index_t group_count = call.integer("groups");
  if (name == "count_by") return count_by(x, call.axis(), labels, group_count);
  if (name == "sum_by") return sum_by(x, call.axis(), labels, group_count);
  if (name == "mean_by") return mean_by(x, call.axis(), labels, group_count);
  if (name == "var_by") return var_by(x, call.axis(), labels, group_count);
  if (name == "amin_by") return amin_by(x, call.axis(), labels, group_count);
  if (name == "amax_by") return amax_by(x, call.axis(), labels, group_count);
  return {};
}

template <class T>
Results lines(Call& call) {
  const std::string& name = call.name;
  const auto x = [&] { return call.take<T>(0); };
  if (name == "cumsum") return cumsum(x(), call.axis());
  if (name == "cumprod") return cumprod(x(), call.axis());
  if (name == "cummin") return cummin(x(), call.axis());
  if (name == "cummax") return cummax(x(), call.axis());
  if (name == "fill_forward") return fill_forward(x(), call.axis());
  if (name == "fill_backward") return fill_backward(x(), call.axis());
  if (name == "softmax") return softmax(x(), call.axis());
  if (name == "log_softmax") return log_softmax(x(), call.axis());
  if (name == "sort") return sort(x(), call.axis(), call.choice<Order>("descending"));
  if (name == "argsort") return argsort(x(), call.axis(), call.choice<Order>("descending"));
  if (name == "topk") {
    const TopK<T> top = topk(x(), call.integer("k"), call.axis(), call.choice<Order>("descending"));
    return {top.values, top.indices};
  }
  if (name == "keep_top_k") return keep_top_k(x(), call.integer("k"), call.axis());
  if (name == "cov") return cov(x(), call.integer("ddof"));
  if (name == "corrcoef") return corrcoef(x());
  if constexpr (!std::is_same_v<T, bool>) {
    if (name == "diff") return diff(x(), call.axis());
  }
  return {};
}

template <class T>
Results windows(Call& call) {
  const std::string& name = call.name;
  const auto x = [&] { return call.take<T>(0); };
  const auto mode = [&] { return call.choice<FoldMode>("mode"); };
  const WindowOptions options{call.has("min_count") ? call.integer("min_count") : 1};
  if (name == "unfold") return unfold(x(), call.window(), call.number());
  if (name == "unfold_axis") return unfold_axis(x(), call.axis(), call.integer("size"), call.integer("step"));
  if (name == "rolling") return rolling(x(), call.axis(), call.integer("length"), {call.flag("center")});
  if (name == "fold") return fold(x(), call.shape("output_size"), call.window(), mode(), options);
  if (name == "fold_axis")
    return fold_axis(x(), call.axis(), call.integer("length"), call.integer("step"), mode(), options);
  if (name == "avg_pool") return avg_pool(x(), call.window(), options);
  if (name == "max_pool") return max_pool(x(), call.window(), options);
  return {};
}

template <class T>
Results attention(Call& call) {
  AttentionOptions<T> options{.causal = call.choice<Causal>("causal")};
  std::size_t next = 3;
  if (call.flag("has_mask")) options.mask = call.take<bool>(next++);
  if (call.flag("has_bias")) options.bias = call.take<T>(next);
  if (call.has("scale")) options.scale = call.real("scale");
  return scaled_dot_product_attention(call.take<T>(0), call.take<T>(1), call.take<T>(2), options);
}

template <class T>
Results products(Call& call) {
  if constexpr (!std::is_same_v<T, bool>) {
    const std::string& name = call.name;
    if (name == "matmul") return matmul(call.take<T>(0), call.take<T>(1));
    if (name == "outer") return outer(call.take<T>(0), call.take<T>(1));
    if (name == "partial_conv") return partial_conv(call.take<T>(0), call.take<T>(1), call.window());
    if (name == "scaled_dot_product_attention") return attention<T>(call);
  }
  return {};
}

}  // namespace

Results call_along_axes(Call& call) {
  return with_type(call.type, [&]<class T>(T) {
    return first_known(call, {reductions<T>, groups<T>, lines<T>, windows<T>, products<T>});
  });
}

}  // namespace mt::differential
