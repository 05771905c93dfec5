/// \file
/// Whole jobs in few passes over memory.
#pragma once

#include <type_traits>
#include <utility>

#include "mt/detail/fusion.hpp"

namespace mt {

/// `f()`, sooner: the calls that this thread makes inside it may be put off and run together, with no temporaries.
///
/// Results, gaps and errors are those of `f()`, but for the rounding of floating reductions. When it returns or throws,
/// every tensor that is still alive has been computed. Borrowed memory must stay as it is while `f` runs.
template <class F>
std::invoke_result_t<F> fuse(F&& f) {
  using Result = std::invoke_result_t<F>;
  detail::FusionScope scope;
  if constexpr (std::is_void_v<Result>) {
    std::forward<F>(f)();
    scope.finish();
  } else if constexpr (std::is_move_constructible_v<Result>) {
    Result result = std::forward<F>(f)();
    scope.finish();
    if constexpr (std::is_reference_v<Result>) {
      return std::forward<Result>(result);
    } else {
      return result;
    }
  } else {
    return std::forward<F>(f)();  // it cannot be held, so the scope's destructor finishes
  }
}

}  // namespace mt
