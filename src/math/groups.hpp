// Which reductions can be taken over groups of labelled positions (`GroupJob`). No such kernel is built for the others.
#pragma once

#include <type_traits>

#include "math/reductions.hpp"

namespace mt::math {

template <class R>
inline constexpr bool has_grouped_form = false;
template <class T>
inline constexpr bool has_grouped_form<Sum<T>> = true;
template <class T>
inline constexpr bool has_grouped_form<Mean<T>> = true;
template <class T>
inline constexpr bool has_grouped_form<Spread<T, false>> = true;
template <class T, bool Largest>
inline constexpr bool has_grouped_form<Best<T, Largest, false>> = true;

/// `visit`, for a reduction that has a grouped form.
template <class Function>
auto visit_grouped(detail::Reduction reduction, detail::DType dtype, const Function& function) {
  return visit(reduction, dtype, [&]<class R>(R /*reduction*/) -> decltype(function(Sum<Total<bool>>{})) {
    if constexpr (has_grouped_form<R>) return function(R{});
    detail::unhandled(reduction);
  });
}

}  // namespace mt::math
