/// \file
/// To and from xtensor. No other header includes xtensor; copying an expression needs only MaskedTensor's constructors.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xarray.hpp>
#include <xtensor/optional/xoptional.hpp>
#include <xtensor/optional/xoptional_assembly.hpp>
#include <xtensor/views/xmasked_view.hpp>
#include <xtensor/views/xstrided_view.hpp>

#include "mt/mt.hpp"

namespace mt {

namespace detail {

using XtensorShape = xt::dynamic_shape<std::size_t>;

inline XtensorShape to_xtensor_shape(const Shape& shape) { return {shape.begin(), shape.end()}; }

/// A container, an adaptor, or a strided view of one of these.
template <class E>
concept InMemory = xt::has_data_interface<E>::value && requires(const E& e) {
  { e.data() + e.data_offset() } -> std::convertible_to<const typename E::value_type*>;
  e.strides();
};

template <class E>
Tensor borrow_expression(E&& expression) {
  using Container = std::remove_cvref_t<E>;
  static_assert(InMemory<Container>,
                "mt: borrow needs an xtensor container or a strided view of one; a lazy expression has no memory, "
                "so copy it with MaskedTensor's constructor");
  const auto over = [](const Container& kept, const std::shared_ptr<const void>& owner) {
    return borrow(dtype_of<typename Container::value_type>, to_shape(kept.shape()),
                  {kept.data() + kept.data_offset(), to_shape(kept.strides())}, {}, Device::cpu(), owner);
  };
  if constexpr (std::is_lvalue_reference_v<E>) {
    return over(expression, nullptr);
  } else {
    // The address is taken after the move, which relocates the elements of a fixed-size container.
    const auto owner = std::make_shared<const Container>(std::forward<E>(expression));
    return over(*owner, owner);
  }
}

}  // namespace detail

/// A row-major copy on the host, with `fill` for each gap.
template <class T>
[[nodiscard]] xt::xarray<T> to_xarray(const MaskedTensor<T>& x, detail::Value fill) {
  const detail::Tensor values = detail::to_host_values("to_xarray", detail::unwrap(x), fill);
  auto array = xt::xarray<T>::from_shape(detail::to_xtensor_shape(x.shape()));
  std::copy_n(reinterpret_cast<const T*>(values.data.pointer()), values.size(),
              array.template begin<xt::layout_type::row_major>());
  return array;
}

/// A read-only xtensor expression over the data of `x`, whose hidden slots hold arbitrary values. It keeps the memory
/// alive and, like any other view, does not see later writes to `x`. A tensor on a GPU is copied to the host first.
template <class T>
[[nodiscard]] auto xdata(const MaskedTensor<T>& x) {
  detail::refuse_gradient("xdata", detail::unwrap(x));
  auto owner = std::make_shared<const MaskedTensor<T>>(x.to(Device::cpu()));
  const Strided<T> data = owner->raw_data();

  // xtensor's views step from an offset into a flat array, which must start at the lowest address of any element.
  xt::get_strides_t<detail::XtensorShape> strides(x.shape().size(), 0);
  index_t lowest = 0;
  index_t highest = 0;
  for (std::size_t axis = 0; axis < strides.size() && x.size() > 0; ++axis) {
    if (x.shape()[axis] == 1) continue;  // xtensor broadcasts an axis only if its stride is 0
    strides[axis] = data.strides[axis];
    (strides[axis] < 0 ? lowest : highest) += strides[axis] * (x.shape()[axis] - 1);
  }
  const detail::XtensorShape span(1, static_cast<std::size_t>(x.size() > 0 ? highest - lowest + 1 : 0));
  return xt::strided_view(xt::adapt_smart_ptr(data.pointer + lowest, span, std::move(owner)),
                          detail::to_xtensor_shape(x.shape()), std::move(strides), static_cast<std::size_t>(-lowest),
                          xt::layout_type::dynamic);
}

/// `xdata` of the mask of `x`: true where it is specified.
template <class T>
[[nodiscard]] auto xmask(const MaskedTensor<T>& x) {
  return xdata(x.mask());
}

/// A tensor with no gaps over an xtensor container, an adaptor or a strided view, with no copy. A temporary is moved in
/// and kept. Anything else must outlive the tensor and its views and keep its size, and what is written to it shows.
template <class D>
  requires Expression<std::remove_cvref_t<D>>
[[nodiscard]] auto borrow(D&& data) {
  return detail::wrap<typename std::remove_cvref_t<D>::value_type>(detail::borrow_expression(std::forward<D>(data)));
}

/// `borrow(data)`, with gaps where `mask` is false. The mask holds `bool` and broadcasts to the data.
template <class D, class M>
  requires Expression<std::remove_cvref_t<D>> && Expression<std::remove_cvref_t<M>>
[[nodiscard]] auto borrow(D&& data, M&& mask) {
  static_assert(std::same_as<typename std::remove_cvref_t<M>::value_type, bool>,
                "mt: borrow needs a mask of bool; MaskedTensor's constructor copies a mask of any type");
  return detail::wrap<typename std::remove_cvref_t<D>::value_type>(detail::with_mask(
      "borrow", detail::borrow_expression(std::forward<D>(data)), detail::borrow_expression(std::forward<M>(mask))));
}

/// A copy as an xtensor optional expression, with a missing value for each gap and zeros beneath.
template <class T>
[[nodiscard]] xt::xoptional_assembly<xt::xarray<T>, xt::xarray<bool>> to_xoptional(const MaskedTensor<T>& x) {
  detail::refuse_gradient("to_xoptional", detail::unwrap(x));
  return {to_xarray(x, 0), to_xarray(x.mask(), false)};
}

/// Copies any expression of `xtl::xoptional` values, with a gap for each missing one.
template <Expression E>
[[nodiscard]] auto from_xoptional(const E& expression) {
  static_assert(xtl::is_xoptional<typename E::value_type>::value,
                "mt: from_xoptional needs xtl::xoptional elements; MaskedTensor's constructor copies plain ones");
  using T = detail::element_t<std::remove_cvref_t<typename E::value_type::value_type>>;
  const Shape shape = detail::to_shape(expression.shape());
  detail::Tensor data = detail::uninitialized("from_xoptional", detail::dtype_of<T>, shape);
  detail::Tensor mask = detail::uninitialized("from_xoptional", detail::DType::boolean, shape);
  T* values = reinterpret_cast<T*>(data.data.pointer());
  bool* specified = reinterpret_cast<bool*>(mask.data.pointer());
  // Element by element: xt::value(a / b) would also divide the missing values, and trap on an integer zero.
  auto next = detail::begin_row_major(expression);
  for (index_t i = 0, size = data.size(); i < size; ++i, ++next) {
    const auto& element = *next;
    specified[i] = element.has_value();
    values[i] = specified[i] ? static_cast<T>(element.value()) : T{};
  }
  return detail::wrap<T>(detail::with_mask("from_xoptional", std::move(data), std::move(mask)));
}

/// Copies an `xt::masked_view`, with a gap wherever it is not visible.
template <class Data, class Visible>
[[nodiscard]] auto from_masked_view(const xt::xmasked_view<Data, Visible>& view) {
  using T = detail::element_t<typename std::remove_cvref_t<Data>::value_type>;
  return MaskedTensor<T>(view.value(), view.visible());
}

}  // namespace mt
