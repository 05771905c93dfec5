// The host's loop for `map`, written so that the user's compiler vectorises it. At -O2 GCC does that only if the count
// is a known multiple of the vector and no overlap has to be ruled out at run time.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "mt/detail/map_function.hpp"

namespace mt::detail {

/// GCC vectorises few loops that load or store a `bool`.
template <class T>
using lane_t = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// One input of a `MapStretch`. `stand_in` is its value at a specified position, and is used in place of hidden values.
template <class T>
struct MapInput {
  const lane_t<T>* values;
  lane_t<T> stand_in;

  MapInput(const void* pointer, index_t specified)
      : values(static_cast<const lane_t<T>*>(pointer)), stand_in(values[specified]) {}

  [[nodiscard]] T operator[](index_t i) const { return static_cast<T>(values[i]); }

  /// The value if `flag` is 1, else the stand-in. It selects with bit operations: given a condition, the compiler would
  /// branch around the user's function.
  [[nodiscard]] T guarded(index_t i, std::uint8_t flag) const {
    using Word = signed_t<sizeof(T)>;
    const auto other = std::bit_cast<Word>(stand_in);
    const auto word = static_cast<Word>(other ^ ((other ^ std::bit_cast<Word>(values[i])) & -static_cast<Word>(flag)));
    return static_cast<T>(std::bit_cast<lane_t<T>>(word));
  }
};

inline bool is_block_of_gaps(const std::uint8_t* flags) {
  std::uint64_t any = 0;
  for (std::size_t i = 0; i < map_block; i += sizeof any) {
    std::uint64_t word = 0;
    std::memcpy(&word, flags + i, sizeof word);
    any |= word;
  }
  return any == 0;
}

/// A gap takes the arguments of a specified element, so `f` meets no values that it would not meet anyway. This
/// function is not inlined, since compilers would then forget `__restrict`.
template <class F, class Lane, class... T>
[[gnu::flatten, gnu::noinline]] void map_blocks(const F& f, Lane* __restrict out, const std::uint8_t* guard,
                                                index_t size, const MapInput<T>... inputs) {
  for (index_t start = 0; start < size; start += map_block) {
    if (guard == nullptr) {
      for (index_t i = 0; i < map_block; ++i) out[start + i] = f(inputs[start + i]...);
    } else if (is_block_of_gaps(guard + start)) {
      for (index_t i = 0; i < map_block; ++i) out[start + i] = Lane{};
    } else {
      for (index_t i = 0; i < map_block; ++i) out[start + i] = f(inputs.guarded(start + i, guard[start + i])...);
    }
  }
}

template <class F, class Returned, class... T>
void run_map(const void* f, const MapStretch& stretch) {
  [&]<std::size_t... index>(std::index_sequence<index...> /*inputs*/) {
    map_blocks(*static_cast<const F*>(f), static_cast<lane_t<Returned>*>(stretch.out), stretch.guard, stretch.size,
               MapInput<T>(stretch.inputs[index], stretch.specified)...);
  }(std::index_sequence_for<T...>{});
}

}  // namespace mt::detail
