#include "python/convert.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <string_view>

#include "mt/create.hpp"
#include "ops/planes.hpp"

namespace mt::detail::python {
namespace {

/// The object as a Python `int`. NumPy's integers and 0-d tensors will do, but no `float`.
nb::object whole_number(Given given) {
  if (PyIndex_Check(given.object.ptr()) == 0) given.refuse("an integer");
  PyObject* const number = PyNumber_Index(given.object.ptr());
  if (number == nullptr) throw nb::python_error();
  return nb::steal(number);
}

/// Too large an integer saturates, as an `Index` does, and so is refused or clipped by the call.
index_t saturated(const nb::object& number) {
  int overflow = 0;
  const index_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  return overflow == 0 ? value : overflow * std::numeric_limits<index_t>::max();
}

/// A 0-d tensor may stand for a number, but not one whose gradient would then be lost.
void refuse_traced(Given given) {
  if (const Holder* holder = find_holder(given.object)) refuse_gradient(given.call, holder->read());
}

Value value_of_integer(Given given) {
  if (std::int64_t value = 0; nb::try_cast(given.object, value)) return value;
  if (std::uint64_t value = 0; nb::try_cast(given.object, value)) return value;
  return convert(given, As<double>());
}

}  // namespace

Package package;

void Given::refuse(const std::string& wanted) const {
  fail_type(call, "expected ", wanted, ", but got ", nb::inst_name(object).c_str());
}

std::size_t Given::choice(std::initializer_list<const char*> names) const {
  const std::string name = convert(*this, As<std::string>());
  if (const auto* found = std::ranges::find(names, name); found != names.end()) return found - names.begin();
  std::string list;
  for (const char* each : names) list += text(list.empty() ? "'" : ", '", each, "'");
  fail<ValueError>(call, "'", name, "' is not one of ", list);
}

const Holder* find_holder(nb::handle object) {
  if (PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(package.tensor_type.ptr())) == 0) return nullptr;
  if (!nb::inst_ready(object)) throw nb::type_error("the MaskedTensor has not been initialised");
  return nb::inst_ptr<Holder>(object);
}

nb::tuple items_of(nb::handle object) {
  if (nb::isinstance<nb::str>(object) || !nb::isinstance<nb::iterable>(object)) return nb::make_tuple(object);
  return nb::tuple(object);
}

Tensor convert(Given given, As<Tensor>) {
  if (const Holder* holder = find_holder(given.object)) return holder->read();
  const nb::object converted = package.asarray(given.object);
  return nb::inst_ptr<Holder>(converted)->read();
}

Flags convert(Given given, As<Flags>) {
  Tensor x = convert(given, As<Tensor>());
  if (x.dtype != DType::boolean) fail_type(given.call, "expected a tensor of bool, but got one of ", x.dtype);
  return {std::move(x)};
}

Integers convert(Given given, As<Integers>) {
  Tensor x = convert(given, As<Tensor>());
  // An empty list, or one of gaps, is floating for want of any value.
  const bool has_no_value = x.size() == 0 || is_all_false(x.mask);
  if (is_integer(x.dtype)) return {std::move(x)};
  if (!has_no_value) fail_type(given.call, "expected a tensor of integers, but got one of ", x.dtype);
  return {cast(std::move(x), DType::int64)};
}

Input convert(Given given, As<Input>) {
  PyObject* const object = given.object.ptr();
  // Only Python's own numbers adapt to a tensor's type. NumPy's `float64` derives from `float`, and does not.
  if (PyFloat_CheckExact(object)) return {Value(PyFloat_AsDouble(object)), DType::float64};
  if (PyBool_Check(object)) return {Value(object == Py_True), DType::boolean};
  if (PyLong_Check(object)) return {value_of_integer(given), DType::int64};
  if (given.object.is(package.gap)) return {na, DType::boolean};
  Input input{convert(given, As<Tensor>()), {}};
  input.dtype = input.tensor.dtype;
  return input;
}

Value convert(Given given, As<Value>) {
  refuse_traced(given);
  const nb::object number = nb::hasattr(given.object, "item") ? given.object.attr("item")() : nb::borrow(given.object);
  if (PyLong_Check(number.ptr())) return value_of_integer({given.call, nb::int_(number)});
  return convert({given.call, number}, As<double>());
}

index_t convert(Given given, As<index_t>) { return saturated(whole_number(given)); }

int convert(Given given, As<int>) {
  using Limits = std::numeric_limits<int>;
  return static_cast<int>(std::clamp<index_t>(convert(given, As<index_t>()), Limits::min(), Limits::max()));
}

std::uint64_t convert(Given given, As<std::uint64_t>) {
  return to_element(given.call, value_of_integer({given.call, whole_number(given)}), DType::uint64);
}

double convert(Given given, As<double>) {
  refuse_traced(given);
  if (PyNumber_Check(given.object.ptr()) == 0) given.refuse("a number");
  const double value = PyFloat_AsDouble(given.object.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

bool convert(Given given, As<bool>) { return static_cast<bool>(nb::bool_(given.object)); }

Shape convert(Given given, As<Shape>) { return convert(given, As<std::vector<index_t>>()); }

Axes convert(Given given, As<Axes>) {
  if (given.object.is_none()) return all_axes;
  return convert(given, As<std::vector<int>>());
}

Slice convert(Given given, As<Slice>) {
  if (given.object.ptr() == Py_Ellipsis) return ellipsis;
  if (!PySlice_Check(given.object.ptr())) return convert(given, As<index_t>());
  const auto bound = [&](const char* name) {
    const nb::object value = given.object.attr(name);
    return convert({given.call, value}, As<std::optional<index_t>>());
  };
  return range(bound("start"), bound("stop"), bound("step").value_or(1));
}

DType convert(Given given, As<DType>) {
  const auto find = [](nb::handle dtype) -> std::optional<DType> {
    for (Py_ssize_t i = 0, count = PyTuple_Size(package.dtypes.ptr()); i < count; ++i) {
      if (PyTuple_GetItem(package.dtypes.ptr(), i) == dtype.ptr()) return static_cast<DType>(i);
    }
    return std::nullopt;
  };
  if (const std::optional<DType> found = find(given.object)) return *found;
  if (const std::optional<DType> found = find(package.as_dtype(given.object))) return *found;
  given.refuse("an element type");
}

Device convert(Given given, As<Device>) {
  if (given.object.is_none()) return {};
  // By its text, so that PyTorch's devices will do.
  const std::string name = nb::str(given.object).c_str();
  if (name == "cpu") return {};
  if (name == "cuda") return Device::cuda();
  constexpr std::string_view prefix = "cuda:";
  if (int ordinal = 0; name.starts_with(prefix)) {
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data() + prefix.size(), end, ordinal) == std::from_chars_result{end, std::errc()}) {
      return Device::cuda(ordinal);
    }
  }
  fail<ValueError>(given.call, "the device '", name, "' is not 'cpu', 'cuda' or 'cuda:N'");
}

std::string convert(Given given, As<std::string>) {
  if (!nb::isinstance<nb::str>(given.object)) given.refuse("a string");
  Py_ssize_t size = 0;
  const char* const letters = PyUnicode_AsUTF8AndSize(given.object.ptr(), &size);
  if (letters == nullptr) throw nb::python_error();
  return {letters, static_cast<std::size_t>(size)};
}

std::filesystem::path convert(Given given, As<std::filesystem::path>) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(given.object.ptr(), static_cast<void*>(&encoded)) == 0) throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

nb::object to_python(Tensor x) {
  nb::object object = nb::inst_alloc(package.tensor_type);
  new (nb::inst_ptr<Holder>(object)) Holder(std::move(x));
  nb::inst_mark_ready(object);
  return object;
}

nb::object to_python(const Shape& shape) {
  nb::list extents;
  for (const index_t extent : shape) extents.append(extent);
  return nb::tuple(extents);
}

nb::object to_python(DType dtype) {
  return nb::borrow(PyTuple_GetItem(package.dtypes.ptr(), static_cast<Py_ssize_t>(dtype)));
}

nb::object to_python(Device device) { return to_python(text(device)); }

nb::object to_python(std::vector<Tensor> list) {
  nb::list objects;
  for (Tensor& x : list) objects.append(to_python(std::move(x)));
  return nb::tuple(objects);
}

}  // namespace mt::detail::python
