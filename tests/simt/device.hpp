// What nvcc gives a .cu file, for a host compiler: keywords, built-ins, shared memory and launches.
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>  // Spells an attribute `__noinline__`, so it must come before the macro.
#include <type_traits>
#include <utility>

#include "simt/kernel.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's.

// The toolkit's headers have defined __global__, __device__, __host__, __forceinline__ and __grid_constant__.
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __noinline__
#define __noinline__

// Constant for as long as a thread can tell, which spares their reads the instrumentation.
extern "C" const uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace mt::simt {

/// As in CUDA's overloads, types narrower than `int` are promoted.
template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= sizeof(std::uint64_t))
auto shuffle(Collective collective, unsigned mask, T value, unsigned operand, int width) {
  auto promoted = +value;
  std::uint64_t bits = 0;
  std::memcpy(&bits, &promoted, sizeof promoted);
  bits = wait_for_warp(collective, mask, bits, operand, width);
  std::memcpy(&promoted, &bits, sizeof promoted);
  return promoted;
}

/// Replaces a value by `change(value)`, and gives the old one. Threads only take turns where they wait, so this is one
/// step; the built-ins keep it from being checked as a plain read and write.
template <class T, class Change>
T atomically(T* address, const Change& change, [[maybe_unused]] bool reads = true) {
#ifdef MT_SIMT_CHECK
  check_atomic(address, sizeof(T), reads);
#endif
  T old;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  T changed = change(old);
  __atomic_store(address, &changed, __ATOMIC_RELAXED);
  return old;
}

/// The integers that CUDA's atomics take. A `long`, and so a `uint64_t`, is not among them.
template <class T>
concept AtomicInteger = std::is_same_v<T, int> || std::is_same_v<T, unsigned> || std::is_same_v<T, unsigned long long>;

}  // namespace mt::simt

inline void __syncthreads(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
  mt::simt::wait_for_block(file, line);
}

inline void __syncwarp(unsigned mask = mt::simt::all_lanes) {
  mt::simt::wait_for_warp(mt::simt::Collective::synchronise, mask, 0, 0, mt::simt::warp_size);
}

template <class T>
auto __shfl_sync(unsigned mask, T value, int lane, int width = mt::simt::warp_size) {
  return mt::simt::shuffle(mt::simt::Collective::shuffle, mask, value, lane, width);
}

template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = mt::simt::warp_size) {
  return mt::simt::shuffle(mt::simt::Collective::shuffle_up, mask, value, delta, width);
}

template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = mt::simt::warp_size) {
  return mt::simt::shuffle(mt::simt::Collective::shuffle_down, mask, value, delta, width);
}

template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = mt::simt::warp_size) {
  return mt::simt::shuffle(mt::simt::Collective::shuffle_xor, mask, value, lane_mask, width);
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return mt::simt::wait_for_warp(mt::simt::Collective::ballot, mask, predicate != 0, 0, mt::simt::warp_size);
}

template <class T>
  requires mt::simt::AtomicInteger<T> || std::is_same_v<T, float> || std::is_same_v<T, double>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return mt::simt::atomically(address, [value](T old) { return old + value; });
}

template <mt::simt::AtomicInteger T>
T atomicMax(T* address, std::type_identity_t<T> value) {
  return mt::simt::atomically(address, [value](T old) { return old < value ? value : old; });
}

template <mt::simt::AtomicInteger T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return mt::simt::atomically(address, [=](T old) { return old == expected ? value : old; });
}

/// It may be the first write to its place.
template <mt::simt::AtomicInteger T>
T atomicExch(T* address, std::type_identity_t<T> value) {
  return mt::simt::atomically(address, [value](T /*old*/) { return value; }, false);
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<__uint128_t>(a) * b >> 64;
}

// NOLINTEND(readability-identifier-naming)

/// Declares `name`, of the type that follows, in the block's shared memory.
#define MT_BLOCK_SHARED(name, ...)                            \
  static char name##_key;                                     \
  auto& name = *static_cast<std::add_pointer_t<__VA_ARGS__>>( \
      ::mt::simt::block_shared(&name##_key, sizeof(__VA_ARGS__), alignof(__VA_ARGS__)))

/// The type of a large kernel parameter. All threads read the launch's one copy, as they do on a device.
#define MT_PARAMETER(...) const __VA_ARGS__&

namespace mt::simt {

/// How parameters of the given types are packed: in order, each at its own alignment.
template <class... Values>
struct ParameterLayout {
  /// Where each starts, and then where the last ends.
  static constexpr auto offsets = [] {
    std::array<std::size_t, sizeof...(Values) + 1> result{};
    std::size_t index = 0;
    std::size_t end = 0;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): parameters may be pointers.
    ((end += -end % alignof(Values), result[index++] = end, end += sizeof(Values)), ...);
    result[index] = end;
    return result;
  }();

  template <std::size_t index>
  static constexpr std::size_t offset = offsets[index];

  static constexpr bool fits = offsets.back() <= max_parameter_bytes;
};

template <class... P, std::size_t... index>
cudaError_t pack_and_launch(void (*kernel)(P...), dim3 grid, dim3 block, cudaStream_t stream,
                            std::index_sequence<index...> /*indices*/, const std::type_identity_t<P>&... values) {
  using Layout = ParameterLayout<std::remove_cvref_t<P>...>;
  static_assert(Layout::fits, "a kernel's parameters take at most 32764 bytes");
  const auto call = [](void (*address)(), [[maybe_unused]] const std::byte* parameters) {
    reinterpret_cast<void (*)(P...)>(address)(
        *reinterpret_cast<const std::remove_cvref_t<P>*>(parameters + Layout::template offset<index>)...);
  };
  const std::array<Argument, sizeof...(P)> arguments{
      // NOLINTNEXTLINE(bugprone-sizeof-expression, bugprone-multi-level-implicit-pointer-conversion)
      Argument{&values, sizeof(P), Layout::template offset<index>, std::is_pointer_v<std::remove_cvref_t<P>>}...};
  return launch({reinterpret_cast<void (*)()>(kernel), call}, grid, block, stream, arguments);
}

}  // namespace mt::simt

namespace mt::cuda {

/// A value that other threads may be changing by atomics.
inline unsigned long long load_relaxed(const unsigned long long* address) {
  return atomicMax(const_cast<unsigned long long*>(address), 0);
}

/// Stands for `kernel<<<grid, block, 0, stream>>>(arguments...)`, and gives the launch's status.
template <class... P>
cudaError_t launch_kernel(void (*kernel)(P...), dim3 grid, dim3 block, cudaStream_t stream,
                          const std::type_identity_t<P>&... arguments) {
  static_assert((std::is_trivially_copyable_v<std::remove_cvref_t<P>> && ...), "arguments are copied as bytes");
  static_assert(((!std::is_reference_v<P> || std::is_const_v<std::remove_reference_t<P>>) && ...),
                "a kernel takes values, or MT_PARAMETER");
  static_assert(((alignof(P) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__) && ...), "a parameter is aligned too strictly");
  return simt::pack_and_launch(kernel, grid, block, stream, std::index_sequence_for<P...>{}, arguments...);
}

}  // namespace mt::cuda
