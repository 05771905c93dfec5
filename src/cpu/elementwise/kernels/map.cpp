// Elementwise kernels.
#include <utility>

#include "cpu/elementwise/kernels/integers.hpp"
#include "cpu/elementwise/kernels/ordered.hpp"
#include "cpu/elementwise/map_kernels.hpp"
#include "math/operations.hpp"

namespace mt::cpu::MT_ISA {
namespace {

template <class Functor, class T, bool Guarded, std::size_t... Input>
MT_INLINE void map_batches(const MapCall call) {
  const auto operand = [&](std::size_t input, index_t i) {
    const T* const values = reinterpret_cast<const T*>(call.inputs[input]) + i;
    prefetch_next_page(values);
    const Batch<T> x = load(values);
    // One is harmless to every functor; a hidden value could raise an exception or take a slow path.
    if constexpr (Guarded) return xsimd::select(load_mask<T>(call.guard + i), x, Batch<T>(1));
    return x;
  };
  for (index_t i = 0; i < call.size; i += lanes<T>) {
    if constexpr (Guarded) prefetch_next_page(call.guard + i);
    if constexpr (Functor::is_predicate) {
      store_mask(reinterpret_cast<bool*>(call.out) + i, Functor::apply(operand(Input, i)...));
    } else if constexpr (Functor::is_costly && std::is_integral_v<T>) {
      store(reinterpret_cast<T*>(call.out) + i, apply_to_integers<Functor>(operand(Input, i)...), call.stream);
    } else {
      store(reinterpret_cast<T*>(call.out) + i, apply_in_order<Functor>(operand(Input, i)...), call.stream);
    }
  }
}

template <class Functor, class T, std::size_t... Input>
void map(const MapCall& call) {
  if constexpr (std::is_floating_point_v<T> || (Functor::is_costly && sizeof(T) > 1)) {
    if (call.guard != nullptr) return map_batches<Functor, T, true, Input...>(call);
  }
  map_batches<Functor, T, false, Input...>(call);
}

template <class Functor, class T, std::size_t... Input>
MapKernel map_kernel(std::index_sequence<Input...> /*inputs*/) {
  return map<Functor, T, Input...>;
}

template <class U>
void choose(const MapCall& shared_call) {
  const MapCall call = shared_call;
  const auto* condition = reinterpret_cast<const bool*>(call.inputs[0]);
  const auto* if_true = reinterpret_cast<const U*>(call.inputs[1]);
  const auto* if_false = reinterpret_cast<const U*>(call.inputs[2]);
  for (index_t i = 0; i < call.size; i += lanes<U>) {
    const Batch<U> chosen = xsimd::select(load_mask<U>(condition + i), load(if_true + i), load(if_false + i));
    store(reinterpret_cast<U*>(call.out) + i, chosen, call.stream);
  }
}

}  // namespace

MapKernel find_map(detail::Operation operation, DType compute) {
  return math::visit(operation, [&]<class Functor>(Functor) {
    return detail::visit(compute, [&]<class T>(std::type_identity<T>) -> MapKernel {
      if constexpr (math::HasKernel<Functor, T>) {
        return map_kernel<Functor, T>(std::make_index_sequence<Functor::arity>{});
      }
      detail::unhandled(operation);
    });
  });
}

MapKernel find_choose(index_t element_bytes) {
  return visit_size(element_bytes, []<class U>(std::type_identity<U>) -> MapKernel { return choose<U>; });
}

}  // namespace mt::cpu::MT_ISA
