// The kernels that only chains use. Their sizes are multiples of `chain_unit` elements.
//
// A *formula* is some consecutive steps of a chain that have one floating type and one guard. Its kernel is a little
// machine that holds a few batches, `x`, in registers, and takes them through a list of *moves* before it turns to the
// next few. That spares loads and stores, and lets a division overlap the steps around it. Each step still rounds by
// itself. `sqrt(2 * a + b)` is:
//
//     load a;  multiply by the constant 2, swapped;  add b;  sqrt;  store;  end
//
// Hidden lanes must raise no exception. Arithmetic on a quiet NaN raises none and gives a quiet NaN again, so they are
// made NaN once, and the arithmetic needs no guard. Comparisons and `exp` need zeros there instead.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/jobs.hpp"
#include "cpu/elementwise/map_kernels.hpp"

namespace mt::cpu {

/// The most elements that any of these kernels takes at once.
inline constexpr index_t chain_unit = 128;

/// A few cache lines to prefetch, `offset` bytes into an upcoming piece of one input.
struct Fetch {
  static constexpr index_t lines = 4;

  const std::uintptr_t* piece;  ///< not a pointer to a pointer, since the piece may be past the end of its plane
  index_t offset;
};

/// Where the elements of one value of a chain are.
struct Place {
  const std::byte* pointer = nullptr;
  /// Is ANDed with each offset. It is 0 for a value that is only `chain_unit` elements, to be used again and again.
  index_t offset_mask = -1;
  std::byte* out = nullptr;       ///< where a formula stores it, if anywhere
  std::byte* streamed = nullptr;  ///< and where it does so past the caches, unless it is flags
};

struct Move {
  enum Kind : std::uint8_t {
    end,
    fetch,  ///< takes its share of the call's prefetches, as the start of the list does too
    load,   ///< with NaN in the hidden lanes
    store,
    hide_as_nan,   ///< before any of the moves from `square` to `divide`
    hide_as_zero,  ///< before `exp`, and the moves from `minimum` on
    exp,
    square,
    sqrt,
    negate,
    abs,
    // Each of these has a second operand, and four forms.
    add,
    subtract = add + 4,
    multiply = add + 8,
    divide = add + 12,
    minimum = add + 16,
    maximum = add + 20,
    // These write flags to the place of `result`, and leave `x` as it is.
    equal = add + 24,
    not_equal = add + 28,
    less = add + 32,
    less_equal = add + 36,
    greater = add + 40,
    greater_equal = add + 44,
  };

  static constexpr int with_constant = 1;
  static constexpr int swapped = 2;  ///< `x` is the second operand; only from `add` to `divide`

  int code;                  ///< a kind, plus its form
  std::int16_t operand = 0;  ///< an index among the places
  std::int16_t result = 0;
  detail::Bits constant = 0;
};

struct FormulaCall {
  const Move* moves;  ///< the first is a `load`
  const Place* places;
  const bool* guard;                  ///< null if all are specified
  const std::uint64_t* packed_guard;  ///< what `pack_guard` made of it
  index_t size;
  const Fetch* fetches;
  const Fetch* fetches_end;
  int fetching_moves;
};

using FormulaKernel = void (*)(const FormulaCall& call);

/// Null if the type is not floating.
MT_KERNEL_ENTRY(find_formula, FormulaKernel(DType compute));

/// Forms of `find_map` and `find_choose` for operands that are in the cache: they prefetch nothing, and take repeated
/// inputs. The first has only the operations that join masks, and gives null for others.
MT_KERNEL_ENTRY(find_chain_map, MapKernel(detail::Operation operation, DType compute));
MT_KERNEL_ENTRY(find_chain_choose, MapKernel(index_t element_bytes));

/// Repeats one element.
MT_KERNEL_ENTRY(fill, void(std::byte* out, const std::byte* element, index_t element_bytes, index_t size));

/// The coverage of a guard. An instruction set that has masks of bits writes a bit for each flag too.
MT_KERNEL_ENTRY(pack_guard, Coverage(std::uint64_t* packed, const bool* flags, index_t size));

}  // namespace mt::cpu
