// The kernels of the cheapest steps of a chain, whose time would otherwise go into loads, guards and prefetches.
#include <utility>

#include "cpu/elementwise/kernels/ordered.hpp"
#include "cpu/elementwise/map_kernels.hpp"
#include "cpu/runtime/kernels/flags.hpp"
#include "math/operations.hpp"

namespace mt::cpu::MT_ISA {
namespace {

template <class F>
concept Arithmetic = detail::OneOf<F, math::Add, math::Subtract, math::Multiply, math::Divide>;

template <class F, class T>
concept HasChainKernel =
    (std::is_floating_point_v<T> &&
     (Arithmetic<F> ||
      detail::OneOf<F, math::Square, math::Sqrt, math::Negate, math::Abs, math::Minimum, math::Maximum, math::Clamp,
                    math::Equal, math::NotEqual, math::Less, math::LessEqual, math::Greater, math::GreaterEqual>)) ||
    (std::is_same_v<T, std::uint8_t> && detail::OneOf<F, math::BitAnd, math::BitOr, math::Equal>);

/// Kernels go this many batches at a time, so that the loop itself costs little.
template <class T>
constexpr index_t unrolled = widest_vector / lanes<T> < 4 ? widest_vector / lanes<T> : 4;

/// Goes through one input, or stays on it if it is repeated.
template <class T>
struct Cursor {
  const T* next;
  index_t step;

  MT_INLINE Cursor(const MapCall& call, unsigned input, index_t width)
      : next(reinterpret_cast<const T*>(call.inputs[input])), step(((call.repeated >> input) & 1U) != 0 ? 0 : width) {}
};

#if XSIMD_WITH_AVX512F

template <class T>
MT_INLINE BatchMask<T> load_guard(const MapCall& call, index_t i) {
  typename BatchMask<T>::register_type bits = 0;
  std::memcpy(&bits, reinterpret_cast<const std::byte*>(call.packed_guard) + i / lanes<T> * sizeof bits, sizeof bits);
  return BatchMask<T>(bits);
}

#define MT_MASKED(instruction)                                                                                    \
  if constexpr (sizeof(T) == sizeof(float)) {                                                                     \
    asm(instruction "ps %2, %1, %0%{%3%}%{z%}" : "=v"(a.data) : "v"(a.data), "vm"(b.data), "Yk"(specified.data)); \
  } else {                                                                                                        \
    asm(instruction "pd %2, %1, %0%{%3%}%{z%}" : "=v"(a.data) : "v"(a.data), "vm"(b.data), "Yk"(specified.data)); \
  }

/// A lane that an instruction's mask leaves out raises nothing. Assembly keeps the operands in order, as `ordered.hpp`
/// does, and keeps a compiler from computing every lane and choosing afterwards.
template <Arithmetic F, class T>
MT_INLINE Batch<T> apply_guarded(BatchMask<T> specified, Batch<T> a, Batch<T> b) {
  if constexpr (std::is_same_v<F, math::Add>) {
    MT_MASKED("vadd")
  }
  if constexpr (std::is_same_v<F, math::Subtract>) {
    MT_MASKED("vsub")
  }
  if constexpr (std::is_same_v<F, math::Multiply>) {
    MT_MASKED("vmul")
  }
  if constexpr (std::is_same_v<F, math::Divide>) {
    MT_MASKED("vdiv")
  }
  return a;
}
#undef MT_MASKED

template <std::same_as<math::Square> F, class T>
MT_INLINE Batch<T> apply_guarded(BatchMask<T> specified, Batch<T> x) {
  return apply_guarded<math::Multiply>(specified, x, x);
}

#else

template <class T>
MT_INLINE BatchMask<T> load_guard(const MapCall& call, index_t i) {
  return load_mask<T>(call.guard + i);
}

#endif

/// One is harmless to every functor; a hidden value could raise an exception or take a slow path.
template <class F, class T, class... V>
MT_INLINE auto apply_guarded(BatchMask<T> specified, V... operands) {
  return apply_in_order<F>(xsimd::select(specified, operands, Batch<T>(1))...);
}

template <class F, class T, bool Guarded, bool Streams, std::size_t... Input>
MT_INLINE void map_batches(const MapCall call) {
  Cursor<T> inputs[] = {{call, Input, unrolled<T> * lanes<T>}...};
  for (index_t first = 0; first < call.size; first += unrolled<T> * lanes<T>) {
#pragma GCC unroll 4
    for (index_t i = 0; i < unrolled<T> * lanes<T>; i += lanes<T>) {
      const auto result = [&]() __attribute__((always_inline)) {
        if constexpr (Guarded) return apply_guarded<F>(load_guard<T>(call, first + i), load(inputs[Input].next + i)...);
        return apply_in_order<F>(load(inputs[Input].next + i)...);
      }();
      if constexpr (F::is_predicate) {
        store_mask(reinterpret_cast<bool*>(call.out) + first + i, result);
      } else {
        store(reinterpret_cast<T*>(call.out) + first + i, result, Streams);
      }
    }
    ((inputs[Input].next += inputs[Input].step), ...);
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
  constexpr index_t step = unrolled<U> * lanes<U>;
  Cursor<bool> condition(call, 0, step);
  Cursor<U> if_true(call, 1, step);
  Cursor<U> if_false(call, 2, step);
  for (index_t first = 0; first < call.size; first += step) {
#pragma GCC unroll 4
    for (index_t i = 0; i < step; i += lanes<U>) {
      const Batch<U> chosen =
          xsimd::select(load_mask<U>(condition.next + i), load(if_true.next + i), load(if_false.next + i));
      store(reinterpret_cast<U*>(call.out) + first + i, chosen, call.stream);
    }
    condition.next += condition.step;
    if_true.next += if_true.step;
    if_false.next += if_false.step;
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

void fill(std::byte* out, const std::byte* element, index_t element_bytes, index_t size) {
  visit_size(element_bytes, [&]<class U>(std::type_identity<U>) {
    U value = 0;
    std::memcpy(&value, element, sizeof value);
    for (index_t i = 0; i < size; i += lanes<U>) store(reinterpret_cast<U*>(out) + i, Batch<U>(value), false);
  });
}

Coverage pack_guard([[maybe_unused]] std::uint64_t* packed, const bool* flags, index_t size) {
#if XSIMD_WITH_AVX512F
  std::uint64_t any = 0;
  std::uint64_t all = ~any;
  for (index_t i = 0; i < size; i += vector_bytes) {
    const std::uint64_t bits = *packed++ = load_mask<std::uint8_t>(flags + i).mask();
    any |= bits;
    all &= bits;
  }
  return any == 0 ? Coverage::none : (~all == 0 ? Coverage::all : Coverage::mixed);
#else
  return coverage_of(flags, size);
#endif
}

}  // namespace mt::cpu::MT_ISA
