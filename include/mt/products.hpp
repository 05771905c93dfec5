/// \file
/// Sums of products: matrices, attention and convolution.
#pragma once

#include <cstdint>
#include <optional>

#include "mt/tensor.hpp"
#include "mt/windows.hpp"

namespace mt {

/// Which keys a query may see by its position alone.
enum class Causal : std::uint8_t {
  none,         ///< every query sees every key
  top_left,     ///< query `i` sees keys 0 to `i`
  bottom_right  ///< the last query sees the last key, as decoding needs
};

/// The options of `scaled_dot_product_attention`. A key takes part only if `mask`, `bias` and `causal` all allow it.
template <class T>
struct AttentionOptions {
  /// True where a query may attend to a key; a gap counts as false. It broadcasts to `[..., queries, keys]`.
  std::optional<Mask> mask = {};
  /// Added to the scaled scores, to which it broadcasts. A gap excludes the key.
  std::optional<MaskedTensor<T>> bias = {};
  /// Excludes the keys that come after a query.
  Causal causal = Causal::none;
  /// By default, 1 over the square root of the queries' width.
  std::optional<double> scale = {};
};

namespace detail {

/// `AttentionOptions` without their type. A tensor that is not given is null.
struct AttentionArguments {
  const Tensor* mask;
  const Tensor* bias;
  Causal causal;
  std::optional<double> scale;
};

MT_API Tensor matmul(DType result, Tensor a, Tensor b);
MT_API Tensor outer(DType result, const Tensor& a, const Tensor& b);
MT_API Tensor tensordot(DType result, const Tensor& a, const Tensor& b, const Axes& a_axes, const Axes& b_axes);
MT_API Tensor attention(Tensor query, Tensor key, Tensor value, const AttentionArguments& arguments);
MT_API Tensor partial_conv(Tensor x, Tensor weight, const Window& window);

}  // namespace detail

/// The matrix product over the last two axes, with NumPy's rules for the others and for 1-D operands. It sums the
/// products whose two factors are specified, and is a gap where there is none.
template <class A, class B>
[[nodiscard]] MaskedTensor<promote_t<A, B>> matmul(const MaskedTensor<A>& a, const MaskedTensor<B>& b) {
  using R = promote_t<A, B>;
  detail::require_arithmetic<R>();
  return detail::wrap<R>(detail::matmul(detail::dtype_of<R>, detail::unwrap(a), detail::unwrap(b)));
}

/// Each element of `a` times each of `b`, both flattened, as `[a.size(), b.size()]`; a gap where either is.
template <class A, class B>
[[nodiscard]] MaskedTensor<promote_t<A, B>> outer(const MaskedTensor<A>& a, const MaskedTensor<B>& b) {
  using R = promote_t<A, B>;
  detail::require_arithmetic<R>();
  return detail::wrap<R>(detail::outer(detail::dtype_of<R>, detail::unwrap(a), detail::unwrap(b)));
}

/// Sums of products over the pairs of axes `a_axes[i]` and `b_axes[i]`. The result has the other axes of `a` and then
/// those of `b`. As `matmul`, it sums the products whose two factors are specified, and is a gap where there is none.
template <class A, class B>
[[nodiscard]] MaskedTensor<promote_t<A, B>> tensordot(const MaskedTensor<A>& a, const MaskedTensor<B>& b,
                                                      const Axes& a_axes, const Axes& b_axes) {
  using R = promote_t<A, B>;
  detail::require_arithmetic<R>();
  return detail::wrap<R>(detail::tensordot(detail::dtype_of<R>, detail::unwrap(a), detail::unwrap(b), a_axes, b_axes));
}

/// `matmul(softmax(scores, -1), value)`, where `scores` is `matmul(query, transpose(key)) * scale + bias`, narrowed by
/// the options and never held whole. A query with no key gives gaps, and an excluded key never reaches the result.
/// `key` and `value` may have fewer heads (axis -3) than `query`, each serving a consecutive group.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> scaled_dot_product_attention(const MaskedTensor<T>& query,
                                                                   const MaskedTensor<T>& key,
                                                                   const MaskedTensor<T>& value,
                                                                   const AttentionOptions<T>& options = {}) {
  detail::require_arithmetic<T>();
  return detail::wrap<real_t<T>>(
      detail::attention(detail::unwrap(query), detail::unwrap(key), detail::unwrap(value),
                        {options.mask ? &detail::unwrap(*options.mask) : nullptr,
                         options.bias ? &detail::unwrap(*options.bias) : nullptr, options.causal, options.scale}));
}

/// `[N, C, *spatial]` and a `weight` of `[out channels, C, *kernel]` to `[N, out channels, *blocks]`; `N` is optional.
/// Each window's sum of specified products is multiplied by L / N, where N of its L taps have both a specified cell
/// and a specified weight; padding is gaps. It is a gap where N is 0. An empty `window.kernel` is taken from `weight`.
template <class T>
[[nodiscard]] MaskedTensor<real_t<T>> partial_conv(const MaskedTensor<T>& x, const MaskedTensor<T>& weight,
                                                   const Window& window) {
  detail::require_arithmetic<T>();
  return detail::wrap<real_t<T>>(detail::partial_conv(detail::unwrap(x), detail::unwrap(weight), window));
}

}  // namespace mt
