// From an operation and an element type to the functor and the type that a kernel is built for.
#pragma once

#include <cstdint>

#include "core/dtype.hpp"
#include "core/invariant.hpp"
#include "math/arithmetic.hpp"
#include "math/division.hpp"
#include "math/elementary/error_function.hpp"
#include "math/elementary/exponential.hpp"
#include "math/elementary/logarithm.hpp"
#include "math/elementary/power.hpp"
#include "math/elementary/roots.hpp"
#include "math/elementary/rounding.hpp"
#include "math/elementary/trigonometry.hpp"
#include "math/functions.hpp"
#include "math/logic.hpp"
#include "mt/detail/operations.hpp"

namespace mt::math {

/// Calls `function` with the functor of `operation`.
template <class Function>
constexpr decltype(auto) visit(detail::Operation operation, Function&& function) {
  switch (operation) {
#define MT_CASE(name, functor, rule) \
  case detail::Operation::name: return function(functor{});  // NOLINT(bugprone-macro-parentheses): a type
    MT_DETAIL_OPERATIONS(MT_CASE)
#undef MT_CASE
  }
  detail::unhandled(operation);
}

#define MT_CHECK(name, functor, rule)                                           \
  static_assert(functor::is_predicate == is_predicate(detail::Operation::name), \
                "the functor and the TypeRule disagree");
MT_DETAIL_OPERATIONS(MT_CHECK)
#undef MT_CHECK

/// Whether there is a kernel for `Functor` on `T`.
template <class Functor, class T>
concept HasKernel =
    detail::OneOf<T, std::uint8_t, std::int32_t, std::uint32_t, std::int64_t, std::uint64_t, float, double> &&
    Functor::template accepts<T>;

#define MT_DOMAIN(name, functor, rule) functor::domain,  // NOLINT(bugprone-macro-parentheses): a type
inline constexpr Domain domains[] = {MT_DETAIL_OPERATIONS(MT_DOMAIN)};
#undef MT_DOMAIN

/// The type in which `operation` works on operands of type `common`.
constexpr detail::DType kernel_type(detail::Operation operation, detail::DType common) {
  using detail::DType;
  if (is_floating(common)) return compute_type(common);
  const Domain domain = domains[static_cast<int>(operation)];
  if (domain == Domain::floating) return DType::float64;
  if (domain == Domain::numbers) return common == DType::boolean ? DType::uint8 : compute_type(common);
  switch (size_of(common)) {
    case 1: return DType::uint8;
    case 8: return DType::uint64;
    case 2:
    case 4: return DType::uint32;
    default: detail::unhandled(size_of(common));
  }
}

}  // namespace mt::math
