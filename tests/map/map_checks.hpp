// Checks of `map` against a plain loop, for the host's loops and for kernels.
#pragma once

#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "mt/map.hpp"
#include "support/placement.hpp"

namespace mt::test {

struct MapCase {
  std::vector<DType> inputs;
  DType result;
  std::function<Tensor(const std::vector<Tensor>&)> call;
  std::function<Real(const std::vector<Real>&)> element;
};

/// On the test device, over shapes, broadcasts, layouts, gaps and hidden values. Specified values are whole numbers
/// from 2 to 9, or either `bool`.
void check_map(const MapCase& each);

template <class Stored, class... T, class F, std::size_t... index>
void check_map_of(F f, std::index_sequence<index...> /*inputs*/) {
  using Result = typename decltype(map<Stored>(f, MaskedTensor<T>()...))::value_type;
  check_map({{detail::dtype_of<T>...},
             detail::dtype_of<Result>,
             [f](const std::vector<Tensor>& x) {
               return Tensor(detail::unwrap(map<Stored>(f, detail::wrap<T>(Tensor(x[index]))...)));
             },
             [f](const std::vector<Real>& x) {
               return static_cast<Real>(f(static_cast<detail::argument_t<T>>(x[index])...));
             }});
}

/// Checks `map<Stored>(f, ...)` on tensors of `T...`.
template <class Stored, class... T, class F>
void check_map_of(F f) {
  check_map_of<Stored, T...>(f, std::index_sequence_for<T...>{});
}

}  // namespace mt::test
