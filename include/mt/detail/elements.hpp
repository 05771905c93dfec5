// The compiled library's side of `elements`, `accessor` and `edit`, and the inline steps that they share.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "mt/detail/export.hpp"
#include "mt/detail/tensor.hpp"

namespace mt::detail {

/// Throws unless `x` has `rank` axes and is on the CPU.
MT_API void check_host_rank(const char* call, const Tensor& x, int rank);

/// The elements of a CPU tensor in the same row-major order, on the fewest axes that need no copy, and at least one.
MT_API Tensor with_merged_axes(const char* call, Tensor x);

/// While one lives, the row-major planes of a tensor may be written through pointers. `src/ops/edits.hpp` says how they
/// are kept from every other tensor.
class MT_API EditScope {
 public:
  /// If it throws, `x` keeps its values.
  EditScope(Tensor& x, int rank);
  EditScope(const EditScope&) = delete;
  EditScope& operator=(const EditScope&) = delete;
  ~EditScope();

  /// Throws if the tensor was moved to or from, which could not throw by itself.
  void check_no_move() const;

 private:
  /// Data and mask. They stay in memory even if the tensor is destroyed.
  std::array<Buffer, 2> buffers_;
  std::array<std::size_t, 2> bytes_{};
};

[[noreturn]] MT_API void fail_outside(const char* call, const Shape& position, const Shape& shape);

#ifdef NDEBUG
inline constexpr bool checks_bounds = false;
#else
inline constexpr bool checks_bounds = true;
#endif

/// A position, extents or strides, of a length that the compiler knows.
template <int Rank>
using PerAxis = std::array<index_t, static_cast<std::size_t>(Rank)>;

template <int Rank>
PerAxis<Rank> per_axis(const Shape& values) {
  PerAxis<Rank> result{};
  for (std::size_t axis = 0; axis < result.size(); ++axis) result[axis] = values[axis];
  return result;
}

/// Apart from the check, so that a loop has none of its code and keeps its extents in registers.
template <int Rank>
[[noreturn, gnu::cold, gnu::noinline]] void fail_outside(const char* call, PerAxis<Rank> position,
                                                         PerAxis<Rank> shape) {
  fail_outside(call, position, shape);
}

// These fold over the entries of a position, because a loop is not unrolled at every level of optimisation.

template <int Rank, class... I>
void check_position(const char* call, const PerAxis<Rank>& shape, I... position) {
  [[maybe_unused]] std::size_t axis = 0;
  // As unsigned, a negative entry is larger than any extent.
  if (((static_cast<std::uint64_t>(position) >= static_cast<std::uint64_t>(shape[axis++])) || ...)) {
    fail_outside<Rank>(call, {Index(position).value...}, shape);
  }
}

template <int Rank, class... I>
index_t strided_offset([[maybe_unused]] const PerAxis<Rank>& strides, I... position) {
  [[maybe_unused]] std::size_t axis = 0;
  index_t result = 0;
  ((result += static_cast<index_t>(position) * strides[axis++]), ...);
  return result;
}

template <int Rank, class... I>
index_t row_major_offset([[maybe_unused]] const PerAxis<Rank>& shape, I... position) {
  [[maybe_unused]] std::size_t axis = 0;
  index_t result = 0;
  ((result = (result * shape[axis++]) + static_cast<index_t>(position)), ...);
  return result;
}

template <class T>
std::optional<T> read_element(const T* data, const bool* specified) {
  // Loading the value whatever the flag is leaves the compiler free to do without a branch.
  std::optional<T> element(*data);
  if (!*specified) element.reset();
  return element;
}

/// `to_element`, with no call in the usual cases.
template <class T, class U>
T checked_element(U number) {
  if constexpr (std::same_as<T, U>) {
    return number;
  } else if constexpr (std::floating_point<T> && std::is_arithmetic_v<U>) {
    return static_cast<T>(number);
  } else {
    if constexpr (Integer<T> && Integer<U>) {
      if (std::in_range<T>(number)) return static_cast<T>(number);
    }
    return from_bits<T>(to_element("edit", number, dtype_of<T>));
  }
}

}  // namespace mt::detail
