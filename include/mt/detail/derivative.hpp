// The compiled library's side of `grad` and its kin, and the step between their typed arguments and a flat list.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "mt/tensor.hpp"

namespace mt::detail {

class Tape;

/// One call of `grad`, `value_and_grad` or `vjp`. It records from its construction until `finish`.
class MT_API Derivative {
 public:
  explicit Derivative(const char* call);
  Derivative(const Derivative&) = delete;
  Derivative& operator=(const Derivative&) = delete;
  ~Derivative();

  /// `x` as the next argument of the function.
  Tensor watch(const Tensor& x);

  /// Takes `y` as the function's result, and leaves it an ordinary tensor.
  void finish(Tensor& y);

  /// The gradient of each argument, for a result of one element. It frees the tape as it goes, so it works once.
  std::vector<Tensor> take_gradients();

  /// The same for any result and its cotangent `dy`, with gaps for all that takes no part. It is for the library's
  /// rules.
  std::vector<Tensor> take_cotangents(Tensor dy);

  /// The gradient of each argument, given that of the result. Any thread may call it, any number of times.
  [[nodiscard]] std::vector<Tensor> pull(const Tensor& dy) const;

 private:
  const char* call_;
  std::shared_ptr<Tape> tape_;
  // Of these only the types, the masks and the traces are kept.
  std::vector<Tensor> arguments_;
  Tensor result_;
};

/// The function that was given to `with_gradient`.
class UserPull {
 public:
  /// Gives a list of gradients for each argument.
  virtual std::vector<std::vector<Tensor>> operator()(Tensor dy) = 0;

 protected:
  ~UserPull() = default;
};

MT_API Tensor with_gradient(Tensor y, const std::shared_ptr<UserPull>& pull,
                            const std::vector<std::vector<Tensor>>& arguments);

template <class X>
inline constexpr bool is_differentiable = false;
template <class T>
inline constexpr bool is_differentiable<MaskedTensor<T>> = Floating<T>;
template <class T>
inline constexpr bool is_differentiable<std::vector<MaskedTensor<T>>> = Floating<T>;

template <class... X>
constexpr void require_differentiable() {
  static_assert(sizeof...(X) > 0 && (is_differentiable<X> && ...),
                "mt: gradients need one or more arguments after the function, each a floating tensor or a std::vector "
                "of them; capture any other data in the function");
}

template <class Y>
constexpr void require_differentiable_result() {
  static_assert(is_tensor<Y> && is_differentiable<Y>,
                "mt: only a floating tensor has a gradient; return the tensor itself, and not its item()");
}

/// The tensors of one argument.
template <class X>
auto tensors_of(const X& x) {
  if constexpr (is_tensor<X>) {
    return std::span(&x, 1);
  } else {
    return std::span(x);
  }
}

template <class X>
std::vector<Tensor> untyped_list(const X& x) {
  std::vector<Tensor> list;
  list.reserve(tensors_of(x).size());
  for (const auto& tensor : tensors_of(x)) list.push_back(unwrap(tensor));
  return list;
}

/// An argument of `count` tensors, each of which `next()` gives.
template <class X, class Next>
X make_argument(std::size_t count, Next next) {
  if constexpr (is_tensor<X>) {
    return wrap<typename X::value_type>(next());
  } else {
    X list(count);
    for (auto& tensor : list) tensor = wrap<typename X::value_type::value_type>(next());
    return list;
  }
}

/// How many tensors each argument has.
template <class... X>
using Counts = std::array<std::size_t, sizeof...(X)>;

template <class... X>
std::tuple<X...> typed_gradients(std::vector<Tensor> flat, const Counts<X...>& counts) {
  auto count = counts.begin();
  auto next = flat.begin();
  const auto gradient = [&]<class Argument>(std::type_identity<Argument> /*type*/) {
    return make_argument<Argument>(*count++, [&] { return std::move(*next++); });
  };
  return {gradient(std::type_identity<X>())...};  // braces keep the order
}

template <class... X>
auto tuple_or_only(std::tuple<X...> all) {
  if constexpr (sizeof...(X) == 1) {
    return std::get<0>(std::move(all));
  } else {
    return all;
  }
}

/// `f(x...)`, recorded by `derivative`.
template <class F, class... X>
auto call_recorded(Derivative& derivative, F&& f, const X&... x) {
  require_differentiable<X...>();
  const auto watched = [&]<class Argument>(const Argument& argument) {
    const auto tensors = tensors_of(argument);
    auto next = tensors.begin();
    return make_argument<Argument>(tensors.size(), [&] { return derivative.watch(unwrap(*next++)); });
  };
  const std::tuple<X...> arguments{watched(x)...};
  auto y = std::apply(std::forward<F>(f), arguments);
  require_differentiable_result<decltype(y)>();
  derivative.finish(Access::unwrap(y));
  return y;
}

template <class T, class Pull, class Result>
class TypedPull final : public UserPull {
 public:
  explicit TypedPull(Pull pull) : pull_(std::move(pull)) {}

  std::vector<std::vector<Tensor>> operator()(Tensor dy) override {
    const Result gradients = pull_(wrap<T>(std::move(dy)));
    if constexpr (is_differentiable<Result>) {
      return {untyped_list(gradients)};
    } else {
      return std::apply([](const auto&... each) { return std::vector<std::vector<Tensor>>{untyped_list(each)...}; },
                        gradients);
    }
  }

 private:
  Pull pull_;
};

}  // namespace mt::detail
