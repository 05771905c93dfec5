// Between Python's objects and the arguments and results of the untyped calls. To add a kind of argument, give it a
// `python_name`, and a `convert` here and in `convert.cpp`.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <concepts>
#include <filesystem>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "mt/filters.hpp"
#include "mt/order.hpp"
#include "mt/products.hpp"
#include "python/holder.hpp"

namespace mt::detail::python {

/// What the part of the package that is written in Python hands over as it is imported.
struct Package {
  nb::handle tensor_type;  ///< `MaskedTensor`, which derives from `Holder`
  nb::handle asarray;
  nb::handle gap;            ///< `na`
  nb::handle operand_types;  ///< what else an operator takes, beside tensors and numbers
  nb::handle dtypes;         ///< a tuple, in the order of `DType`
  nb::handle as_dtype;       ///< gives one of those for anything that names it
};
extern Package package;

/// A tensor of `bool`, and one of integers. The C++ API checks these at compile time.
struct Flags : Tensor {};
struct Integers : Tensor {};

/// A tensor of which the call only takes a view, which is little work whatever its size.
struct Viewed : Tensor {};

/// An operand that remembers whether a number was a `bool`, an `int` or a `float`, as `Value` does not.
struct Input : Operand {
  DType dtype;
};

/// Raises a TypeError, whose message is made as that of `fail` is.
template <class... Pieces>
[[noreturn]] void fail_type(const char* call, const Pieces&... pieces) {
  throw nb::type_error(text("mt::", call, ": ", pieces...).c_str());
}

/// An argument as Python gave it, and the call that an error names.
struct Given {
  const char* call;
  nb::handle object;

  /// Raises a TypeError that says what was `wanted` instead.
  [[noreturn]] void refuse(const std::string& wanted) const;

  /// The place of a string among `names`.
  [[nodiscard]] std::size_t choice(std::initializer_list<const char*> names) const;
};

template <class T>
using As = std::type_identity<T>;

Tensor convert(Given given, As<Tensor>);
Flags convert(Given given, As<Flags>);
Integers convert(Given given, As<Integers>);
Input convert(Given given, As<Input>);
Value convert(Given given, As<Value>);
index_t convert(Given given, As<index_t>);
int convert(Given given, As<int>);
std::uint64_t convert(Given given, As<std::uint64_t>);
double convert(Given given, As<double>);
bool convert(Given given, As<bool>);
Shape convert(Given given, As<Shape>);
Axes convert(Given given, As<Axes>);
Slice convert(Given given, As<Slice>);
DType convert(Given given, As<DType>);
Device convert(Given given, As<Device>);
std::string convert(Given given, As<std::string>);
std::filesystem::path convert(Given given, As<std::filesystem::path>);

inline Viewed convert(Given given, As<Viewed>) { return {convert(given, As<Tensor>())}; }

// An enumeration is a string. The names are in the order of the values.
inline Join convert(Given given, As<Join>) { return Join(given.choice({"both", "either", "same"})); }
inline Order convert(Given given, As<Order>) { return Order(given.choice({"ascending", "descending"})); }
inline Side convert(Given given, As<Side>) { return Side(given.choice({"left", "right"})); }
inline Causal convert(Given given, As<Causal>) { return Causal(given.choice({"none", "top_left", "bottom_right"})); }
inline FoldMode convert(Given given, As<FoldMode>) {
  return FoldMode(given.choice({"rescale", "sum", "mean", "strict"}));
}
inline Boundary convert(Given given, As<Boundary>) {
  return Boundary(given.choice({"gaps", "wrap", "reflect", "nearest"}));
}
inline ScatterMode convert(Given given, As<ScatterMode>) {
  return ScatterMode(given.choice({"update", "add", "sub", "mul", "div", "min", "max", "mean"}));
}

template <class T>
std::optional<T> convert(Given given, As<std::optional<T>>) {
  if (given.object.is_none()) return std::nullopt;
  return convert(given, As<T>());
}

/// The items of anything that can be iterated but a string, and else the object alone.
nb::tuple items_of(nb::handle object);

template <class T>
std::vector<T> convert(Given given, As<std::vector<T>>) {
  const nb::tuple items = items_of(given.object);
  std::vector<T> list;
  list.reserve(items.size());
  for (const nb::handle item : items) list.push_back(convert({given.call, item}, As<T>()));
  return list;
}

/// The `Holder` of a `MaskedTensor`, or null for any other object.
const Holder* find_holder(nb::handle object);

nb::object to_python(Tensor x);
nb::object to_python(const Shape& shape);
nb::object to_python(DType dtype);
nb::object to_python(Device device);
nb::object to_python(std::vector<Tensor> list);
inline nb::object to_python(const std::string& words) { return nb::str(words.data(), words.size()); }

template <class Number>
  requires std::is_arithmetic_v<Number>
nb::object to_python(Number number) {
  return nb::cast(number);
}

using nb::detail::const_name;
using nb::detail::io_name;

/// The type in the stubs. Where there are two, the first is for an argument and the second for a result.
template <class T>
inline constexpr auto python_name = [] {
  if constexpr (std::derived_from<T, Tensor> || std::same_as<T, Input>) {
    return io_name("masked_tensor.TensorLike", "masked_tensor.MaskedTensor");
  } else if constexpr (std::is_enum_v<T> || std::same_as<T, std::string>) {
    return const_name("str");
  } else if constexpr (std::same_as<T, double> || std::same_as<T, Value>) {
    return const_name("float");
  } else if constexpr (std::same_as<T, bool>) {
    return const_name("bool");
  } else {
    static_assert(std::integral<T>);
    return const_name("int");
  }
}();
template <>
inline constexpr auto python_name<void> = const_name("None");
template <>
inline constexpr auto python_name<Shape> = io_name("int | collections.abc.Sequence[int]", "tuple[int, ...]");
template <>
inline constexpr auto python_name<Axes> = const_name("int | collections.abc.Sequence[int]");
template <>
inline constexpr auto python_name<Slice> = const_name("object");
template <>
inline constexpr auto python_name<DType> = io_name("masked_tensor.DTypeLike", "masked_tensor.DType");
template <>
inline constexpr auto python_name<Device> = const_name("str");
template <>
inline constexpr auto python_name<std::filesystem::path> = const_name("str | os.PathLike[str]");
template <class T>
inline constexpr auto python_name<std::optional<T>> = python_name<T>;  // nanobind adds None, which is the default
template <class T>
inline constexpr auto python_name<std::vector<T>> =
    python_name<T> + const_name(" | collections.abc.Iterable[") + python_name<T> + const_name("]");
template <>
inline constexpr auto python_name<std::vector<Tensor>> =
    io_name("collections.abc.Iterable[masked_tensor.TensorLike]", "tuple[masked_tensor.MaskedTensor, ...]");

/// Any object, which the stubs show as a `T`. nanobind passes it on unchecked, since its own conversions cannot say
/// what was wrong with an argument.
template <class T>
struct Shown : nb::object {
  static constexpr auto Name = python_name<T>;                // NOLINT(readability-identifier-naming)
  static bool check_(nb::handle /*object*/) { return true; }  // NOLINT(readability-identifier-naming)

  using nb::object::object;
  Shown(nb::object value) : nb::object(std::move(value)) {}
};

}  // namespace mt::detail::python
