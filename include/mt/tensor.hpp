/// \file
/// MaskedTensor: data paired with a mask.
#pragma once

#include <concepts>
#include <initializer_list>
#include <iosfwd>
#include <utility>
#include <vector>

#include "mt/detail/elementwise.hpp"
#include "mt/detail/operands.hpp"
#include "mt/detail/tensor.hpp"
#include "mt/element.hpp"
#include "mt/error.hpp"
#include "mt/number.hpp"
#include "mt/runtime.hpp"
#include "mt/shape.hpp"

namespace mt {

/// Memory and the steps through it, in elements and of any sign.
template <class T>
struct Strided {
  const T* pointer = nullptr;  ///< to the element at position (0, ..., 0)
  Shape strides = {};          ///< one for each axis; `borrow` takes none as row-major
};

/// Any xtensor expression.
template <class E>
concept Expression = requires(const E& e) {
  typename E::expression_tag;
  e.shape();
  e.begin();
};

namespace detail {

/// A host tensor of `T` with the row-major values that start at `next`.
template <Element T, class Iterator>
Tensor read_values(const char* call, const Shape& shape, Iterator next) {
  Tensor x = uninitialized(call, dtype_of<T>, shape);
  T* values = reinterpret_cast<T*>(x.data.pointer());
  for (index_t i = 0, size = x.size(); i < size; ++i, ++next) values[i] = static_cast<T>(*next);
  return x;
}

/// An xtensor shape or strides. Not all of their types are ranges.
template <class Sequence>
Shape to_shape(const Sequence& values) {
  Shape shape;
  for (std::size_t i = 0; i < values.size(); ++i) shape.push_back(Index(values[i]).value);
  return shape;
}

/// A plain `begin()` follows XTENSOR_DEFAULT_TRAVERSAL, which a program may set to column-major.
template <Expression E>
auto begin_row_major(const E& expression) {
  return expression.template begin<decltype(E::static_layout)::row_major>();
}

template <Expression E, class T = element_t<std::remove_cv_t<typename E::value_type>>>
Tensor evaluate(const E& expression, std::type_identity<T> /*as*/ = {}) {
  // xtensor's masked values convert to plain ones, which would drop their mask without a word.
  static_assert(Numeric<std::remove_cv_t<typename E::value_type>>,
                "mt: the elements of this expression are not plain real numbers; for elements with gaps of their own, "
                "use from_xoptional or from_masked_view of <mt/xtensor.hpp>");
  return read_values<T>("MaskedTensor", to_shape(expression.shape()), begin_row_major(expression));
}

}  // namespace detail

/// A tensor in which each element is specified or a gap.
///
/// It is a value. Copies and views share memory, but a write never shows through another tensor: the writer takes its
/// own copy first. Distinct tensors may be used from distinct threads, whatever they share.
template <class T>
class MaskedTensor {
  static_assert(Element<T>, "mt: a tensor holds bool, an integer of 8 to 64 bits, float16, bfloat16, float or double");

 public:
  /// The element type.
  using value_type = T;

  /// A number, `na`, or a braced list of these. Numbers are checked as a `Number<T>` is.
  class Literal {
   public:
    /// A specified element.
    template <std::convertible_to<double> U>
    Literal(U number) : node_{.kind = detail::Literal::Kind::number, .number = number, .items = {}} {}
    /// A gap.
    Literal(Na /*gap*/) {}
    /// One more axis, whose items must agree in shape.
    Literal(std::initializer_list<Literal> items) {
      node_.kind = detail::Literal::Kind::list;
      for (const Literal& item : items) node_.items.push_back(item.node_);
    }

   private:
    friend MaskedTensor;
    detail::Literal node_;
  };

  /// Shape (0), as a tensor that has been moved from is.
  MaskedTensor() noexcept : tensor_(dtype) {}

  /// From `{1, na, 3}` or `{{1, na}, {3, 4}}`, at any depth.
  MaskedTensor(std::initializer_list<Literal> items) : tensor_(detail::from_literal(dtype, Literal(items).node_)) {}

  /// Copies an xtensor expression, with no gaps. Its values are checked as a `Number<T>` is.
  template <Expression D>
  explicit MaskedTensor(const D& data) : tensor_(detail::cast_checked("MaskedTensor", detail::evaluate(data), dtype)) {}

  /// Copies an xtensor expression, with gaps where `mask` is false. The mask broadcasts to the data.
  template <Expression D, Expression M>
  MaskedTensor(const D& data, const M& mask)
      : tensor_(detail::cast_checked("MaskedTensor",
                                     detail::with_mask("MaskedTensor", detail::evaluate(data),
                                                       detail::evaluate(mask, std::type_identity<bool>{})),
                                     dtype)) {}

  /// Shares the memory, until either tensor is written.
  MaskedTensor(const MaskedTensor&) = default;
  /// Takes the memory, and leaves shape (0) behind.
  MaskedTensor(MaskedTensor&&) noexcept = default;
  ~MaskedTensor() = default;

  /// The extent of each axis.
  [[nodiscard]] const Shape& shape() const& { return tensor_.shape; }
  /// The extents of a temporary, by value so that they outlive it.
  [[nodiscard]] Shape shape() && { return tensor_.shape; }
  /// The extent of one axis, which may be negative.
  [[nodiscard]] index_t shape(int axis) const { return detail::extent(tensor_, axis); }
  /// The number of axes, from 0 to `max_rank`.
  [[nodiscard]] int rank() const { return tensor_.rank(); }
  /// The number of elements, gaps included.
  [[nodiscard]] index_t size() const { return tensor_.size(); }
  /// Where the memory is, and so where operations on this tensor run.
  [[nodiscard]] Device device() const { return tensor_.device; }

  /// The same tensor on `device`; no copy if it is there already.
  [[nodiscard]] MaskedTensor to(Device device) const { return detail::wrap<T>(detail::to_device(tensor_, device)); }

  /// True where this tensor is specified. The result has no gaps and takes no copy.
  [[nodiscard]] MaskedTensor<bool> mask() const { return detail::wrap<bool>(detail::mask_of(tensor_)); }

  /// The value at a position, whose negative entries count from the end. A gap is a GapError.
  template <Integer... I>
  [[nodiscard]] T at(I... position) const {
    return detail::from_bits<T>(detail::value_at(tensor_, Shape{Index(position)...}));
  }

  /// Whether there is a value at a position.
  template <Integer... I>
  [[nodiscard]] bool is_specified(I... position) const {
    return detail::is_specified(tensor_, Shape{Index(position)...});
  }

  /// The value of a one-element tensor. A gap is a GapError.
  [[nodiscard]] T item() const { return detail::from_bits<T>(detail::item(tensor_)); }

  /// The value of a one-element tensor, or `fallback` for a gap.
  [[nodiscard]] T item_or(detail::Value fallback) const {
    return detail::from_bits<T>(detail::item_or(tensor_, fallback));
  }

  /// The data, for your own kernels, until this tensor is next written. Hidden slots hold arbitrary values.
  [[nodiscard]] Strided<T> raw_data() const& {
    detail::refuse_gradient("raw_data", tensor_);
    return {static_cast<const T*>(detail::address(tensor_.data, device())), tensor_.data.strides};
  }

  /// The mask, true where specified, until this tensor is next written. The pointer is never null; strides may be 0.
  [[nodiscard]] Strided<bool> raw_mask() const& {
    return {static_cast<const bool*>(detail::address(tensor_.mask, device())), tensor_.mask.strides};
  }

  ///@{
  /// Not of a temporary, whose memory would be freed before it is used.
  void raw_data() const&& = delete;  // the memory would be freed before it is used
  void raw_mask() const&& = delete;  // the memory would be freed before it is used
  ///@}

  // The writers take only lvalues: a write to a temporary, as in slice(x, {0}) = y, would be lost.

  ///@{
  /// Becomes the other tensor, shape and gaps included. Like every writer, it does not compile on a temporary.
  MaskedTensor& operator=(const MaskedTensor&) & = default;
  MaskedTensor& operator=(MaskedTensor&&) & noexcept = default;
  ///@}

  /// Writes a number or `na` at one position.
  void set(const Shape& position, const Literal& value) & { detail::set(tensor_, position, value.node_); }

  /// Writes `values`, gaps included, over `slice(*this, region)`, to whose shape they broadcast.
  void assign(const std::vector<Slice>& region, MaskedTensor values) & {
    detail::assign(tensor_, region, detail::take(values));
  }

  /// Writes a number or `na` over `slice(*this, region)`.
  template <class V>
    requires detail::Numeric<V> || std::same_as<V, Na>
  void assign(const std::vector<Slice>& region, V value) & {
    detail::assign(tensor_, region, detail::take(value));
  }

  ///@{
  /// Applies the operator with a tensor or a number, keeping the shape and the type; a gap where either side has one.
  template <detail::TensorOrNumber B>
  MaskedTensor& operator+=(B other) & {
    return update("operator+=", detail::op::add, other);
  }

  template <detail::TensorOrNumber B>
  MaskedTensor& operator-=(B other) & {
    return update("operator-=", detail::op::subtract, other);
  }

  template <detail::TensorOrNumber B>
  MaskedTensor& operator*=(B other) & {
    return update("operator*=", detail::op::multiply, other);
  }

  template <detail::TensorOrNumber B>
  MaskedTensor& operator/=(B other) & {
    static_assert(detail::can_assign(dtype, detail::real_type(dtype)),
                  "mt: /= would turn integers into floating values; use floor_divide, or cast");
    return update("operator/=", detail::op::divide, other);
  }

  template <detail::TensorOrNumber B>
  MaskedTensor& operator&=(B other) & {
    return update("operator&=", detail::op::bit_and, other);
  }

  template <detail::TensorOrNumber B>
  MaskedTensor& operator|=(B other) & {
    return update("operator|=", detail::op::bit_or, other);
  }

  template <detail::TensorOrNumber B>
  MaskedTensor& operator^=(B other) & {
    return update("operator^=", detail::op::bit_xor, other);
  }
  ///@}

 private:
  friend struct detail::Access;

  static constexpr detail::DType dtype = detail::dtype_of<T>;

  MaskedTensor(detail::Access /*key*/, detail::Tensor&& tensor) : tensor_(std::move(tensor)) {}

  template <detail::TypeRule rule, class B>
  MaskedTensor& update(const char* call, detail::RuledOperation<rule> ruled, B& other) {
    detail::require_legal<rule, T>();
    constexpr detail::DType common = detail::dtype_of<detail::common_t<MaskedTensor, B>>;
    static_assert(detail::can_assign(dtype, common),
                  "mt: a compound assignment cannot turn integers into floating values, or bool into integers; "
                  "cast one side first");
    // The type is named because nvcc 13 puts parentheses around a bare list here, which the host compiler rejects.
    detail::update(detail::Signature{call, ruled.operation, common, dtype}, tensor_, detail::take(other));
    return *this;
  }

  detail::HeldTensor tensor_;
};

/// A condition or a selector. It may have gaps of its own.
using Mask = MaskedTensor<bool>;

/// Counts and positions.
using Indices = MaskedTensor<index_t>;

/// Prints as NumPy does, with aligned columns and `...` in large tensors. Gaps print as `--`.
template <class T>
std::ostream& operator<<(std::ostream& stream, const MaskedTensor<T>& x) {
  detail::print(stream, detail::unwrap(x));
  return stream;
}

/// Whether the shapes, the masks and the specified values are equal. NaN equals NaN.
template <class T>
[[nodiscard]] bool identical(const MaskedTensor<T>& a, const MaskedTensor<T>& b) {
  return detail::identical(detail::unwrap(a), detail::unwrap(b));
}

/// Whether the shapes and the masks are equal, and `|a - b| <= atol + rtol * |b|` wherever there are values.
/// An infinity is close only to itself, and NaN to nothing.
template <class A, class B = A>
[[nodiscard]] bool allclose(const MaskedTensor<A>& a, const MaskedTensor<B>& b, double rtol = 1e-5,
                            double atol = 1e-8) {
  return detail::allclose(detail::unwrap(a), detail::unwrap(b), rtol, atol);
}

}  // namespace mt
