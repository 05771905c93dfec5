// Whole jobs in one pass over memory.
#pragma once

#include <type_traits>
#include <utility>

namespace mt {

/// `f()`, sooner: the calls that this thread makes inside it may be put off and run together.
template <class F>
std::invoke_result_t<F> fuse(F&& f) {
  return std::forward<F>(f)();
}

}  // namespace mt
