/// \file
/// Gradients of ordinary code.
///
/// Each argument after `f` is a floating tensor or a `std::vector` of them. Its gradient has its shape, type, device
/// and gaps. An element that takes no part in the result gets exactly 0, whatever was computed from it on the way.
#pragma once

#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

// The rest of <functional> would add a tenth to the time that each user's file takes to compile.
#ifdef __GLIBCXX__
#include <bits/std_function.h>
#else
#include <functional>
#endif

#include "mt/detail/derivative.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// The gradient of one argument, or a tuple with that of each.
template <class... X>
using Gradients = std::conditional_t<sizeof...(X) == 1, std::tuple_element_t<0, std::tuple<X...>>, std::tuple<X...>>;

/// `f(x...)`, which has one element, and then its gradients: `auto [loss, dw, db] = value_and_grad(f, w, b)`.
template <class F, class... X>
[[nodiscard]] auto value_and_grad(F&& f, const X&... x) {
  const detail::Counts<X...> counts{detail::tensors_of(x).size()...};
  detail::Derivative derivative("value_and_grad");
  std::tuple value(detail::call_recorded(derivative, std::forward<F>(f), x...));
  return std::tuple_cat(std::move(value), detail::typed_gradients<X...>(derivative.take_gradients(), counts));
}

/// The gradients of `f(x...)`, which has one element: `dx = grad(f, x)`, or `auto [dw, db] = grad(f, w, b)`. If that
/// element is a gap they are 0.
template <class F, class... X>
[[nodiscard]] Gradients<X...> grad(F&& f, const X&... x) {
  const detail::Counts<X...> counts{detail::tensors_of(x).size()...};
  detail::Derivative derivative("grad");
  detail::call_recorded(derivative, std::forward<F>(f), x...);
  return detail::tuple_or_only(detail::typed_gradients<X...>(derivative.take_gradients(), counts));
}

/// `y = f(x...)`, of any shape, and a function: `auto [y, pull] = vjp(f, x)`. `pull(dy)` gives the gradients of
/// `sum(y * dy)`, for a `dy` with the shape of `y`. A gap in either contributes nothing. It may be called any number of
/// times, on any thread.
template <class F, class... X>
[[nodiscard]] auto vjp(F&& f, const X&... x) {
  const detail::Counts<X...> counts{detail::tensors_of(x).size()...};
  auto derivative = std::make_shared<detail::Derivative>("vjp");
  auto y = detail::call_recorded(*derivative, std::forward<F>(f), x...);
  using Y = decltype(y);
  std::function<Gradients<X...>(const Y&)> pull = [derivative, counts](const Y& dy) {
    return detail::tuple_or_only(detail::typed_gradients<X...>(derivative->pull(detail::unwrap(dy)), counts));
  };
  return std::pair(std::move(y), std::move(pull));
}

/// `x`, with its gaps, as a constant: no gradient goes back through it.
template <class T>
[[nodiscard]] MaskedTensor<T> stop_gradient(MaskedTensor<T> x) {
  detail::Access::unwrap(x).trace = {};
  return x;
}

/// `y`, which your own kernel made from `stop_gradient(x)...`. Gradients go back through `pull(dy)`, which gives
/// `Gradients<X...>`. `dy` has the gaps of `y`, and 0 where `y` took no part. If that gives a NaN, which may be 0 times
/// infinity, `pull` is called again with gaps for those zeros, and its answer replaces each NaN.
template <class T, class Pull, class... X>
[[nodiscard]] MaskedTensor<T> with_gradient(MaskedTensor<T> y, Pull pull, const X&... x) {
  detail::require_differentiable<X...>();
  detail::require_differentiable_result<MaskedTensor<T>>();
  const auto typed = std::make_shared<detail::TypedPull<T, Pull, Gradients<X...>>>(std::move(pull));
  const std::vector<std::vector<detail::Tensor>> arguments{detail::untyped_list(x)...};
  return detail::wrap<T>(detail::with_gradient(detail::take(y), typed, arguments));
}

}  // namespace mt
