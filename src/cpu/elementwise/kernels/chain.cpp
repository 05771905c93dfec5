// The kernels of a chain's masks and choices, whose time would otherwise go into loads and prefetches.
#include "cpu/elementwise/chain_kernels.hpp"
#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "cpu/runtime/kernels/flags.hpp"
#include "math/operations.hpp"

namespace mt::cpu::MT_ISA {
namespace {

/// Kernels go this many batches at a time, so that the loop itself costs little.
template <class T>
constexpr index_t unrolled = chain_unit / lanes<T> < 4 ? chain_unit / lanes<T> : 4;

/// Goes through one input, or stays on it if it is repeated.
template <class T>
struct Cursor {
  const T* next;
  index_t step;

  MT_INLINE Cursor(const MapCall& call, unsigned input, index_t width)
      : next(reinterpret_cast<const T*>(call.inputs[input])), step(((call.repeated >> input) & 1U) != 0 ? 0 : width) {}
};

template <class F>
void join(const MapCall& shared_call) {
  using U = std::uint8_t;
  const MapCall call = shared_call;
  constexpr index_t step = unrolled<U> * lanes<U>;
  Cursor<U> a(call, 0, step);
  Cursor<U> b(call, 1, step);
  for (index_t first = 0; first < call.size; first += step, a.next += a.step, b.next += b.step) {
#pragma GCC unroll 4
    for (index_t i = 0; i < step; i += lanes<U>) {
      const auto result = F::apply(load(a.next + i), load(b.next + i));
      if constexpr (F::is_predicate) {
        store_mask(reinterpret_cast<bool*>(call.out) + first + i, result);
      } else {
        store(reinterpret_cast<U*>(call.out) + first + i, result, call.stream);
      }
    }
  }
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
  if (compute != DType::uint8) return nullptr;
  if (operation == detail::Operation::bit_and) return join<math::BitAnd>;
  if (operation == detail::Operation::bit_or) return join<math::BitOr>;
  return operation == detail::Operation::equal ? join<math::Equal> : nullptr;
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
