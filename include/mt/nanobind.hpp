/// \file
/// Lets [nanobind](https://nanobind.readthedocs.io) bind functions that take and return a `MaskedTensor<T>`:
///
///     NB_MODULE(fields, module) { module.def("anomaly", &anomaly); }
///
/// An argument is whatever `masked_tensor.asarray` takes, such as a `numpy.ma` array, and a result is a
/// `masked_tensor.MaskedTensor`. The two sides lend each other their memory, so they need not be of one version.
/// `mt.hpp` does not include this header.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "mt/detail/loans.hpp"
#include "mt/tensor.hpp"

namespace mt::detail::python {

namespace nb = nanobind;

/// NumPy's names, in the order of `DType`.
inline constexpr std::array dtype_names = {"bool",  "int8",   "uint8",   "int16",    "uint16",  "int32",  "uint32",
                                           "int64", "uint64", "float16", "bfloat16", "float32", "float64"};

constexpr nb::dlpack::dtype array_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_signed_integer(dtype) ? Code::Int : Code::UInt;
  if (dtype == DType::boolean) code = Code::Bool;
  if (is_floating(dtype)) code = dtype == DType::bfloat16 ? Code::Bfloat : Code::Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

/// The memory of an array on the CPU or a CUDA GPU. Any thread may let go of it, since nanobind takes the GIL for that.
inline Loan borrow_array(const nb::ndarray<nb::ro>& array) {
  const int type = array.device_type();
  const bool is_cuda = type == nb::device::cuda::value || type == nb::device::cuda_managed::value;
  Loan loan{.pointer = array.data(),
            .device = is_cuda ? Device::cuda(array.device_id()) : Device::cpu(),
            .shape = {},
            .strides = {},
            .owner = std::make_shared<nb::ndarray<nb::ro>>(array)};
  for (std::size_t axis = 0; axis < array.ndim(); ++axis) {
    loan.shape.push_back(static_cast<index_t>(array.shape(axis)));
    loan.strides.push_back(array.stride(axis));
  }
  return loan;
}

/// An object with `__dlpack__` and the buffer protocol, which keeps the loan. `Access` is `nb::ro` or nothing.
template <class... Access>
nb::object lend_array(Loan loan, DType dtype) {
  // NumPy takes a null pointer as a request for memory of its own.
  static std::uint64_t no_elements = 0;
  auto kept = std::make_unique<Loan>(std::move(loan));
  const nb::capsule owner(kept.get(), [](void* pointer) noexcept { delete static_cast<Loan*>(pointer); });
  const Loan& lent = *kept.release();
  std::array<std::size_t, max_rank> shape{};
  for (std::size_t axis = 0; axis < lent.shape.size(); ++axis) shape[axis] = lent.shape[axis];
  const bool is_cuda = lent.device.is_cuda();
  return nb::ndarray<nb::array_api, Access...>(
             lent.pointer != nullptr ? const_cast<void*>(lent.pointer) : &no_elements, lent.shape.size(), shape.data(),
             owner, lent.strides.begin(), array_type(dtype), is_cuda ? nb::device::cuda::value : nb::device::cpu::value,
             is_cuda ? lent.device.ordinal() : 0)
      .cast(nb::rv_policy::reference);
}

/// Whether `x` is known to have no gaps, without a look at its mask.
inline bool has_no_mask(const Tensor& x) { return !x.mask.buffer.has_storage() && x.mask.constant != 0; }

/// A function of the package's module `_bridge`.
inline nb::object bridge(const char* name) { return nb::module_::import_("masked_tensor._bridge").attr(name); }

/// The name of the class of an error.
inline const char* kind_of(const Error& error) {
  if (dynamic_cast<const ShapeError*>(&error) != nullptr) return "ShapeError";
  if (dynamic_cast<const IndexError*>(&error) != nullptr) return "IndexError";
  if (dynamic_cast<const ValueError*>(&error) != nullptr) return "ValueError";
  if (dynamic_cast<const GapError*>(&error) != nullptr) return "GapError";
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return "DeviceError";
  return dynamic_cast<const IoError*>(&error) != nullptr ? "IoError" : "Error";
}

/// From now on, an `mt::Error` that leaves a bound function becomes the package's exception for it.
inline void translate_errors() {
  static bool is_registered = false;
  if (std::exchange(is_registered, true)) return;
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      // As bytes, since a path in the message need not be UTF-8.
      const nb::object exception = bridge("exception")(kind_of(error), nb::bytes(error.what()));
      PyErr_SetObject(exception.type().ptr(), exception.ptr());
    }
  });
}

/// `source` as a tensor of `dtype`, or nothing if it is no array, or has another type and may not be converted.
inline std::optional<Tensor> tensor_from(nb::handle source, DType dtype, bool may_convert) {
  translate_errors();
  const nb::object planes = bridge("planes")(source, dtype_names[static_cast<std::size_t>(dtype)], may_convert);
  if (planes.is_none()) return std::nullopt;
  const Loan data = borrow_array(nb::cast<nb::ndarray<nb::ro>>(planes[0]));
  if (planes[1].is_none()) return take_loans("nanobind", dtype, data, nullptr);
  const Loan mask = borrow_array(nb::cast<nb::ndarray<nb::ro>>(planes[1]));
  return take_loans("nanobind", dtype, data, &mask);
}

inline nb::object object_from(const Tensor& x) {
  translate_errors();
  const nb::object data = lend_array<nb::ro>(lend("nanobind", x), x.dtype);
  if (has_no_mask(x)) return bridge("tensor")(data, nb::none());
  return bridge("tensor")(data, lend_array<nb::ro>(lend("nanobind", mask_of(x)), DType::boolean));
}

/// Sets the exception that is being handled as Python's, in a function that may not throw.
inline void hand_error_to_python() noexcept {
  try {
    // A bound function is nanobind's way through its translators.
    nb::cpp_function([thrown = std::current_exception()] { std::rethrow_exception(thrown); })();
  } catch (nb::python_error& error) {
    error.restore();
  }
}

/// nanobind refuses an argument with a TypeError that gives no reason. So the exception that is being handled, such as
/// that the package is not installed, becomes a warning before it.
inline void warn_of_error() noexcept {
  hand_error_to_python();
  const nb::python_error error;
  if (PyErr_WarnFormat(PyExc_UserWarning, 1, "no MaskedTensor for an argument: %R", error.value().ptr()) != 0) {
    PyErr_WriteUnraisable(nullptr);
  }
}

}  // namespace mt::detail::python

/// \cond
template <class T>
struct nanobind::detail::type_caster<mt::MaskedTensor<T>> {
  // NOLINTNEXTLINE(readability-identifier-naming)
  NB_TYPE_CASTER(mt::MaskedTensor<T>, io_name("masked_tensor.TensorLike", "masked_tensor.MaskedTensor"))

  bool from_python(handle source, std::uint32_t flags, cleanup_list* /*cleanup*/) noexcept {
    try {
      auto x = mt::detail::python::tensor_from(source, mt::detail::dtype_of<T>, (flags & cast_flags::convert) != 0);
      if (x) value = mt::detail::wrap<T>(*std::move(x));
      return x.has_value();
    } catch (...) {
      mt::detail::python::warn_of_error();
      return false;
    }
  }

  static handle from_cpp(const Value& x, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      return mt::detail::python::object_from(mt::detail::unwrap(x)).release();
    } catch (...) {
      mt::detail::python::hand_error_to_python();
      return {};
    }
  }
};
/// \endcond
