// The kernels of the cheapest steps of a chain, whose time would otherwise go into loads and prefetches.
#include <utility>

#include "cpu/elementwise/kernels/ordered.hpp"
#include "cpu/elementwise/map_kernels.hpp"
#include "math/operations.hpp"

namespace mt::cpu::MT_ISA {
namespace {

using namespace math;

template <class F, class T>
concept HasChainKernel = (std::is_floating_point_v<T> &&
                          detail::OneOf<F, Add, Subtract, Multiply, Divide, Square, Sqrt, Negate, Abs, Minimum, Maximum,
                                        Clamp, Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual>) ||
                         (std::is_same_v<T, std::uint8_t> && detail::OneOf<F, BitAnd, BitOr, Equal>);

/// Goes through one input a batch at a time, or stays on it if it is repeated.
template <class T>
struct Cursor {
  const T* next;
  index_t step;

  MT_INLINE Cursor(const MapCall& call, unsigned input, index_t width)
      : next(reinterpret_cast<const T*>(call.inputs[input])), step(((call.repeated >> input) & 1U) != 0 ? 0 : width) {}

  MT_INLINE const T* take() {
    next += step;
    return next - step;
  }
};

template <class F, class T, bool Guarded, bool Streams, std::size_t... Input>
MT_INLINE void map_batches(const MapCall call) {
  Cursor<T> inputs[] = {{call, Input, lanes<T>}...};
#pragma GCC unroll 2
  for (index_t i = 0; i < call.size; i += lanes<T>) {
    const auto operand = [&](Cursor<T>& input) {
      // One is harmless to every functor; a hidden value could raise an exception or take a slow path.
      if constexpr (Guarded) return xsimd::select(load_mask<T>(call.guard + i), load(input.take()), Batch<T>(1));
      return load(input.take());
    };
    const auto result = apply_in_order<F>(operand(inputs[Input])...);
    if constexpr (F::is_predicate) {
      store_mask(reinterpret_cast<bool*>(call.out) + i, result);
    } else {
      store(reinterpret_cast<T*>(call.out) + i, result, Streams);
    }
  }
}

template <class F, class T, std::size_t... Input>
void map(const MapCall& call) {
  constexpr bool can_stream = !F::is_predicate;
  constexpr bool needs_guard = std::is_floating_point_v<T>;
  if (needs_guard && call.guard != nullptr) {
    return can_stream && call.stream ? map_batches<F, T, needs_guard, can_stream, Input...>(call)
                                     : map_batches<F, T, needs_guard, false, Input...>(call);
  }
  can_stream&& call.stream ? map_batches<F, T, false, can_stream, Input...>(call)
                           : map_batches<F, T, false, false, Input...>(call);
}

template <class F, class T, std::size_t... Input>
MapKernel map_kernel(std::index_sequence<Input...> /*inputs*/) {
  return map<F, T, Input...>;
}

template <class U>
void choose(const MapCall& shared_call) {
  const MapCall call = shared_call;
  Cursor<bool> condition(call, 0, lanes<U>);
  Cursor<U> if_true(call, 1, lanes<U>);
  Cursor<U> if_false(call, 2, lanes<U>);
  for (index_t i = 0; i < call.size; i += lanes<U>) {
    const Batch<U> chosen = xsimd::select(load_mask<U>(condition.take()), load(if_true.take()), load(if_false.take()));
    store(reinterpret_cast<U*>(call.out) + i, chosen, call.stream);
  }
}

}  // namespace

MapKernel find_chain_map(detail::Operation operation, DType compute) {
  return math::visit(operation, [&]<class F>(F) {
    return detail::visit(compute, [&]<class T>(std::type_identity<T>) -> MapKernel {
      if constexpr (HasChainKernel<F, T>) return map_kernel<F, T>(std::make_index_sequence<F::arity>{});
      return nullptr;
    });
  });
}

MapKernel find_chain_choose(index_t element_bytes) {
  return visit_size(element_bytes, []<class U>(std::type_identity<U>) -> MapKernel { return choose<U>; });
}

}  // namespace mt::cpu::MT_ISA
