/// \file
/// Shapes, sets of axes and slices.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <limits>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "mt/detail/export.hpp"
#include "mt/element.hpp"

namespace mt {

/// The most axes that a tensor can have.
inline constexpr int max_rank = 16;

/// An extent or a position of any integer type, so that `{n, 3}` may hold a `size_t`.
struct Index {
  index_t value;  ///< the extent or the position

  /// An unsigned value that is too large saturates: wrapped, it would count from the end.
  template <Integer I>
  constexpr Index(I number)
      : value(std::in_range<index_t>(number) ? static_cast<index_t>(number) : std::numeric_limits<index_t>::max()) {}
};

/// Extents, strides or a position: a list of `index_t`, kept inline for the usual ranks.
class MT_API Shape {
 public:
  /// The type of an entry.
  using value_type = index_t;

  /// No entries: the shape of a 0-d tensor.
  Shape() = default;

  /// From a braced list, whose integers may differ in type.
  Shape(std::initializer_list<Index> values) : Shape() {
    for (const Index index : values) push_back(index.value);
  }

  /// From any sized range of integers.
  template <std::ranges::sized_range R>
    requires Integer<std::ranges::range_value_t<R>>
  Shape(const R& values) : Shape() {
    for (const std::ranges::range_value_t<R> value : values) push_back(Index(value).value);
  }

  /// Copies the entries.
  Shape(const Shape& other) : size_(other.size_), inline_(other.inline_) {
    if (other.spilled_ != nullptr) spill_from(other);
  }

  /// Takes the entries, and leaves none behind.
  Shape(Shape&& other) noexcept
      : size_(std::exchange(other.size_, 0)),
        spilled_(std::exchange(other.spilled_, nullptr)),
        inline_(other.inline_) {}

  /// Replaces the entries.
  Shape& operator=(Shape other) noexcept {
    size_ = other.size_;
    inline_ = other.inline_;
    std::swap(spilled_, other.spilled_);
    return *this;
  }

  ~Shape() { delete[] spilled_; }

  /// The number of entries, which for extents is the rank.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Whether there are no entries.
  [[nodiscard]] bool empty() const { return size_ == 0; }

  ///@{
  /// The bounds of the entries, which are contiguous.
  [[nodiscard]] const index_t* begin() const { return spilled_ != nullptr ? spilled_ : inline_.data(); }
  [[nodiscard]] const index_t* end() const { return begin() + size_; }
  [[nodiscard]] index_t* begin() { return spilled_ != nullptr ? spilled_ : inline_.data(); }
  [[nodiscard]] index_t* end() { return begin() + size_; }
  ///@}

  ///@{
  /// Entry `i`, unchecked.
  index_t operator[](std::size_t i) const { return begin()[i]; }
  index_t& operator[](std::size_t i) { return begin()[i]; }
  ///@}

  /// Appends an entry.
  void push_back(index_t value) {
    if (size_ >= inline_capacity) make_room();
    begin()[size_++] = value;
  }

  /// Whether the two have the same entries in the same order.
  bool operator==(const Shape& other) const {
    if (size_ != other.size_) return false;
    for (std::size_t i = 0; i < size_; ++i) {
      if ((*this)[i] != other[i]) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t inline_capacity = 6;

  void spill_from(const Shape& other);
  void make_room();

  std::size_t size_ = 0;
  index_t* spilled_ = nullptr;
  std::array<index_t, inline_capacity> inline_{};
};

/// Prints as `(2, 3)`.
MT_API std::ostream& operator<<(std::ostream& stream, const Shape& shape);

namespace detail {
struct AxesAccess;
struct EveryAxis {};
}  // namespace detail

/// A set of axes: `1`, `-1`, `{0, 2}`, a `std::vector<int>` or `all_axes`. Negative axes count from the end.
class Axes {
 public:
  /// A bare `{}` could mean all axes or none: write `all_axes` or an empty vector.
  Axes() = delete;

  // Variadic: with an initializer_list, GCC 12 compiles var(x, {.ddof = 1}) as a reduction over axis 1.
  /// One axis, or a braced list of them.
  template <Integer... I>
    requires(sizeof...(I) > 0 && sizeof...(I) <= max_rank)
  constexpr Axes(I... axes) : axes_{Index(axes).value...}, count_(sizeof...(I)) {}

  /// Axes that are chosen at run time. An empty vector names none.
  Axes(const std::vector<int>& axes) : count_(axes.size()) {
    for (std::size_t i = 0; i < count_ && i < axes_.size(); ++i) axes_[i] = axes[i];
  }

  /// \private
  constexpr explicit Axes(detail::EveryAxis /*tag*/) : every_(true) {}

 private:
  friend struct detail::AxesAccess;

  std::array<index_t, max_rank> axes_{};
  std::size_t count_ = 0;
  bool every_ = false;
};

/// Every axis of a tensor, whatever its rank.
inline constexpr Axes all_axes{detail::EveryAxis{}};

namespace detail {

struct SliceBounds {
  std::optional<index_t> start;
  std::optional<index_t> stop;
  index_t step = 1;
  bool drops_axis = false;
  bool is_ellipsis = false;
};

}  // namespace detail

/// What to take of one axis: a position, which drops the axis, or a `range`, which keeps it. Or an `ellipsis`.
class Slice {
 public:
  /// One position; a negative one counts from the end.
  template <Integer I>
  Slice(I position) : bounds_{.start = Index(position).value, .stop = {}, .drops_axis = true} {}

  /// \private
  constexpr explicit Slice(const detail::SliceBounds& bounds) : bounds_(bounds) {}

 private:
  friend struct detail::AxesAccess;

  detail::SliceBounds bounds_;
};

/// All of every axis that the other slices leave, as Python's `...`: `slice(x, {ellipsis, 0})` picks from the last
/// axis.
inline constexpr Slice ellipsis{detail::SliceBounds{.start = {}, .stop = {}, .is_ellipsis = true}};

/// A whole axis: Python's `:`.
[[nodiscard]] inline Slice range() { return Slice(detail::SliceBounds{}); }

/// Python's `start:stop:step`. Negative bounds count from the end, bounds past an end are clipped, and `{}` is open.
[[nodiscard]] inline Slice range(std::optional<index_t> start, std::optional<index_t> stop, index_t step = 1) {
  return Slice(detail::SliceBounds{.start = start, .stop = stop, .step = step});
}

}  // namespace mt
