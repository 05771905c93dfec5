/// \file
/// Loops over the elements of a CPU tensor, which compile into your program.
#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include "mt/detail/elements.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// What `elements` gives: a sized forward range. Its iterators are valid until it is moved or destroyed.
template <class T>
class Elements {
 public:
  /// Steps along a row, and works out where the next row starts only at the end of one.
  class Iterator {
   public:
    ///@{
    /// The types that the standard algorithms ask for. Elements come by value.
    using value_type = std::optional<T>;
    using reference = value_type;
    using pointer = void;
    using difference_type = std::ptrdiff_t;
    using iterator_category = std::input_iterator_tag;
    using iterator_concept = std::forward_iterator_tag;
    ///@}

    /// Of no range.
    Iterator() = default;

    /// The value, or `std::nullopt` for a gap.
    value_type operator*() const { return detail::read_element(data_ + data_at_, mask_ + mask_at_); }

    ///@{
    /// Goes to the next element.
    Iterator& operator++() {
      data_at_ += data_step_;
      mask_at_ += mask_step_;
      if (--left_ == 0) [[unlikely]] {
        if (++row_ < range_->rows_) start_row();
      }
      return *this;
    }

    Iterator operator++(int) {
      Iterator before = *this;
      ++*this;
      return before;
    }
    ///@}

    /// Whether two iterators of one range are at the same element.
    bool operator==(const Iterator& other) const { return left_ == other.left_ && row_ == other.row_; }

   private:
    friend Elements;

    [[gnu::always_inline]] void start_row() {
      const Elements& range = *range_;
      std::size_t axis = range.shape_.size() - 1;
      left_ = range.shape_[axis];
      data_step_ = range.data_.strides[axis];
      mask_step_ = range.mask_.strides[axis];
      data_at_ = mask_at_ = 0;
      for (index_t rest = row_; rest > 0;) {
        const index_t extent = range.shape_[--axis];
        const index_t outer = rest < extent ? 0 : rest / extent;
        data_at_ += (rest - (outer * extent)) * range.data_.strides[axis];
        mask_at_ += (rest - (outer * extent)) * range.mask_.strides[axis];
        rest = outer;
      }
    }

    const Elements* range_ = nullptr;
    const T* data_ = nullptr;
    const bool* mask_ = nullptr;
    index_t data_at_ = 0;
    index_t mask_at_ = 0;
    index_t data_step_ = 0;
    index_t mask_step_ = 0;
    index_t row_ = 0;
    /// Elements left in the row. It is 0 only at the end, so a loop has one test for the end of both.
    index_t left_ = 0;
  };

  /// \private
  explicit Elements(MaskedTensor<T> merged)
      : x_(std::move(merged)),
        shape_(x_.shape()),
        data_(x_.raw_data()),
        mask_(x_.raw_mask()),
        rows_(x_.size() == 0 ? 0 : x_.size() / x_.shape(-1)) {}

  ///@{
  /// The bounds of the range.
  [[nodiscard]] Iterator begin() const {
    Iterator first;
    first.range_ = this;
    first.data_ = data_.pointer;
    first.mask_ = mask_.pointer;
    first.start_row();
    return first;
  }

  [[nodiscard]] Iterator end() const {
    Iterator last;
    last.row_ = rows_;
    return last;
  }
  ///@}

  /// The number of elements, gaps included.
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(x_.size()); }

 private:
  MaskedTensor<T> x_;
  Shape shape_;
  Strided<T> data_;
  Strided<bool> mask_;
  index_t rows_;
};

/// A range of `std::optional<T>` in row-major order, with `std::nullopt` for each gap. It shares the memory of `x` as a
/// copy does, so it does not see later writes. A tensor on a GPU is a DeviceError.
template <class T>
[[nodiscard]] Elements<T> elements(MaskedTensor<T> x) {
  return Elements<T>(detail::wrap<T>(detail::with_merged_axes("elements", detail::take(x))));
}

// What makes an Accessor or an Editor is always inlined. If its address reached a call, a loop that stores bytes or
// 64-bit integers would have to load its pointers and extents again after each store.

/// What `accessor` gives. Any number of threads may read through one.
template <int Rank, class T>
class Accessor {
 public:
  /// \private
  [[gnu::always_inline]] explicit Accessor(std::shared_ptr<const MaskedTensor<T>> x)
      : x_(std::move(x)),
        data_(x_->raw_data().pointer),
        mask_(x_->raw_mask().pointer),
        shape_(detail::per_axis<Rank>(x_->shape())),
        data_strides_(detail::per_axis<Rank>(x_->raw_data().strides)),
        mask_strides_(detail::per_axis<Rank>(x_->raw_mask().strides)) {}

  /// The value at a position, or `std::nullopt` for a gap. Entries start at 0. One that is out of range is an
  /// IndexError, unless `NDEBUG` is set.
  template <bool checks = detail::checks_bounds, Integer... I>
    requires(sizeof...(I) == Rank)
  [[nodiscard]] std::optional<T> operator()(I... position) const {
    if constexpr (checks) detail::check_position<Rank>("accessor", shape_, position...);
    return detail::read_element(data_ + detail::strided_offset<Rank>(data_strides_, position...),
                                mask_ + detail::strided_offset<Rank>(mask_strides_, position...));
  }

 private:
  std::shared_ptr<const MaskedTensor<T>> x_;
  const T* data_;
  const bool* mask_;
  detail::PerAxis<Rank> shape_;
  detail::PerAxis<Rank> data_strides_;
  detail::PerAxis<Rank> mask_strides_;
};

/// Reads elements by position, at the cost of pointers: `a = accessor<2>(x)`, and then `a(i, j)`. It holds a copy of
/// `x`, so it neither dangles nor sees later writes. Another rank is a ShapeError, and a GPU a DeviceError.
template <int Rank, class T>
  requires(Rank >= 0 && Rank <= max_rank)
[[nodiscard, gnu::always_inline]] inline Accessor<Rank, T> accessor(MaskedTensor<T> x) {
  detail::check_host_rank("accessor", detail::unwrap(x), Rank);
  return Accessor<Rank, T>(std::make_shared<const MaskedTensor<T>>(std::move(x)));
}

/// One element of a tensor that is being edited. Like a reference, it reads whatever the element holds at the time.
template <class T>
class ElementReference {
 public:
  /// \private
  ElementReference(T* data, bool* mask) : data_(data), mask_(mask) {}
  /// Refers to the same element.
  ElementReference(const ElementReference&) = default;
  /// Deleted so that `std::swap`, which would lose one of the values, does not compile.
  ElementReference(ElementReference&&) = delete;
  ~ElementReference() = default;

  /// The value, or `std::nullopt` for a gap.
  operator std::optional<T>() const { return detail::read_element(data_, mask_); }

  /// Whether there is a value.
  [[nodiscard]] bool has_value() const { return *mask_; }

  /// The value, or `fallback` for a gap.
  [[nodiscard]] T value_or(T fallback) const { return detail::read_element(data_, mask_).value_or(fallback); }

  /// Stores a number, which is checked as a `Number<T>` is.
  template <detail::Numeric U>
  const ElementReference& operator=(U number) const {
    const T value = detail::checked_element<T>(number);
    // A loop that has just found a value here need not store the flag again, but compilers do not see that alone.
    const bool had_value = *mask_;
    if (!(__builtin_constant_p(had_value) && had_value)) *mask_ = true;
    *data_ = value;
    return *this;
  }

  /// Makes a gap.
  const ElementReference& operator=(Na /*gap*/) const {
    *mask_ = false;
    return *this;
  }

  /// Makes a gap.
  const ElementReference& operator=(std::nullopt_t /*gap*/) const { return *this = na; }

  /// Stores a number, or makes a gap if there is none.
  template <detail::Numeric U>
  const ElementReference& operator=(std::optional<U> value) const {
    *data_ = detail::checked_element<T>(value.value_or(U{}));
    *mask_ = value.has_value();
    return *this;
  }

  /// Copies another element, value or gap.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  const ElementReference& operator=(const ElementReference& other) const {
    *data_ = *other.data_;
    *mask_ = *other.mask_;
    return *this;
  }

  /// Copies an element of another type, whose value is checked as a number is.
  template <class U>
  const ElementReference& operator=(const ElementReference<U>& other) const {
    const std::optional<U> value = other;
    return *this = value;
  }

  /// Exchanges two elements, values or gaps.
  friend void swap(const ElementReference& a, const ElementReference& b) noexcept {
    std::swap(*a.data_, *b.data_);
    std::swap(*a.mask_, *b.mask_);
  }

 private:
  T* data_;
  bool* mask_;
};

/// What `edit` passes to its function. It is as cheap to copy as a span, and dangles as one does once `edit` has
/// returned. Threads may use one at once, if none touches an element that another writes.
template <int Rank, class T>
class Editor {
 public:
  /// \private
  [[gnu::always_inline]] explicit Editor(const detail::Tensor& x)
      : data_(reinterpret_cast<T*>(x.data.pointer())),
        mask_(reinterpret_cast<bool*>(x.mask.pointer())),
        shape_(detail::per_axis<Rank>(x.shape)) {}

  /// The element at a position. Entries start at 0. One that is out of range is an IndexError, unless `NDEBUG` is set.
  template <bool checks = detail::checks_bounds, Integer... I>
    requires(sizeof...(I) == Rank)
  [[nodiscard]] ElementReference<T> operator()(I... position) const {
    if constexpr (checks) detail::check_position<Rank>("edit", shape_, position...);
    const index_t offset = detail::row_major_offset<Rank>(shape_, position...);
    return {data_ + offset, mask_ + offset};
  }

 private:
  T* data_;
  bool* mask_;
  detail::PerAxis<Rank> shape_;
};

/// Calls `f(e)`, in which `e(i, j)` reads and writes the elements of `x` at the cost of pointers.
///
/// It first gives `x` row-major data and mask of its own. No copy or view of `x` sees a later write, so one that is
/// taken inside `f` copies the elements. Any other write to `x` inside `f` is a ValueError. If `f` throws, `x` keeps
/// the writes so far. Another rank is a ShapeError, and a GPU a DeviceError.
template <int Rank, class T, class F>
  requires(Rank >= 0 && Rank <= max_rank)
[[gnu::always_inline]] inline void edit(MaskedTensor<T>& x, F&& f) {
  detail::Tensor& tensor = detail::Access::unwrap(x);
  const detail::EditScope scope(tensor, Rank);
  Editor<Rank, T> editor(tensor);
  std::forward<F>(f)(editor);
  scope.check_no_move();
}

}  // namespace mt
