// Sorting one line of keys with Batcher's bitonic network, a vector at a time. It takes n log² n steps, but has no
// branch on a key and nothing to set up, so it beats a radix sort on lines that fit the first-level cache.
//
// Two sorted blocks are merged by comparing each key of one with its mirror image in the other, and then keys that are
// a quarter, an eighth and so on of the whole apart. The smaller key always goes first, so a comparison with a place
// past the end of the line can be left out.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "cpu/runtime/kernels/simd.hpp"
#include "math/keys.hpp"

namespace mt::cpu::MT_ISA {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in reducer.hpp

template <class Key>
class Bitonic {
 public:
  /// The keys must have room for a whole number of vectors.
  static void sort(Key* keys, index_t size) {
    const index_t vectors = (size + width - 1) / width;
    for (index_t i = size; i < vectors * width; ++i) keys[i] = math::last_key<Key>;
    for (index_t i = 0; i < vectors; ++i) store(keys, i, sort_lanes<width>(load(keys, i) ^ sign));
    for (index_t half = 1; half < vectors; half *= 2) {
      for (index_t start = 0; start + half < vectors; start += 2 * half) {
        merge(keys + start * width, half, vectors - start < 2 * half ? vectors - start : 2 * half);
      }
    }
    for (index_t i = 0; i < vectors; ++i) store(keys, i, load(keys, i) ^ sign);
  }

 private:
  // Before AVX-512 only signed lanes can be compared in one instruction, so the keys have their top bit flipped.
  using Signed = std::make_signed_t<Key>;
  using Vector [[gnu::vector_size(vector_bytes)]] = Signed;
  static constexpr Signed sign = math::lowest<Signed>;
  static constexpr int width = lanes<Key>;
  static constexpr std::make_integer_sequence<int, width> each_lane{};

  MT_INLINE static Vector load(const Key* keys, index_t i) {
    Vector vector;
    std::memcpy(&vector, keys + i * width, sizeof vector);
    return vector;
  }

  MT_INLINE static void store(Key* keys, index_t i, Vector vector) {
    std::memcpy(keys + i * width, &vector, sizeof vector);
  }

  MT_INLINE static Vector smaller(Vector a, Vector b) { return a < b ? a : b; }
  MT_INLINE static Vector larger(Vector a, Vector b) { return a < b ? b : a; }

  /// Gives lane `i` the key of lane `i ^ Bits`.
  template <int Bits, int... Lane>
  MT_INLINE static Vector partners(Vector x, std::integer_sequence<int, Lane...> /*lanes*/) {
    return __builtin_shufflevector(x, x, (Lane ^ Bits)...);
  }

  /// Puts each lane `i` in order with lane `i ^ Bits`.
  template <int Bits, int... Lane>
  MT_INLINE static Vector order_lanes(Vector x, std::integer_sequence<int, Lane...> /*lanes*/) {
    const Vector other = partners<Bits>(x, each_lane);
    if constexpr (sizeof(Key) == 8 && width < 8) {
      // There is no instruction for the smaller of two such lanes.
      return ((other < x) ^ Vector{(Lane < (Lane ^ Bits) ? 0 : -1)...}) < 0 ? other : x;
    }
    return __builtin_shufflevector(smaller(x, other), larger(x, other),
                                   (Lane < (Lane ^ Bits) ? Lane : width + Lane)...);
  }

  /// The last steps of a merge: between lanes that are `Distance` apart, and then half as far, down to 1.
  template <int Distance>
  MT_INLINE static Vector finish_lanes(Vector x) {
    if constexpr (Distance > 0) return finish_lanes<Distance / 2>(order_lanes<Distance>(x, each_lane));
    return x;
  }

  /// Sorts each group of `Size` lanes.
  template <int Size>
  MT_INLINE static Vector sort_lanes(Vector x) {
    if constexpr (Size > 1) return finish_lanes<Size / 4>(order_lanes<Size - 1>(sort_lanes<Size / 2>(x), each_lane));
    return x;
  }

  /// Merges the first `half` vectors with the rest of `vectors`.
  MT_INLINE static void merge(Key* keys, index_t half, index_t vectors) {
    // The upper vectors stay mirrored, which makes no difference to the later steps.
    for (index_t upper = half; upper < vectors; ++upper) {
      const Vector a = load(keys, 2 * half - 1 - upper);
      const Vector b = partners<width - 1>(load(keys, upper), each_lane);
      store(keys, 2 * half - 1 - upper, smaller(a, b));
      store(keys, upper, larger(a, b));
    }
    for (index_t distance = half / 2; distance > 0; distance /= 2) {
      // Each vector whose number has the bit `distance` set, with the one that has not.
      for (index_t upper = distance; upper < vectors; upper = (upper + 1) | distance) {
        const Vector a = load(keys, upper - distance);
        const Vector b = load(keys, upper);
        store(keys, upper - distance, smaller(a, b));
        store(keys, upper, larger(a, b));
      }
    }
    for (index_t i = 0; i < vectors; ++i) store(keys, i, finish_lanes<width / 2>(load(keys, i)));
  }
};

}  // namespace
}  // namespace mt::cpu::MT_ISA
