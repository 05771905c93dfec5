// Memory that goes to and comes from other libraries, and files.
#include <algorithm>

#include "mt/io.hpp"
#include "mt/masks.hpp"
#include "mt/memory_map.hpp"
#include "mt/nanobind.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/plane_maps.hpp"
#include "ops/planes.hpp"
#include "ops/value.hpp"
#include "python/binder.hpp"

namespace mt::detail::python {
namespace {

using Path = std::filesystem::path;

/// A tensor with no gaps over the memory of anything that has `__dlpack__` or the buffer protocol.
Shown<Tensor> borrow_memory(nb::handle source) {
  const char* const call = "asarray";
  nb::ndarray<nb::ro> array;
  if (!nb::try_cast(source, array, false)) throw nb::buffer_error("mt::asarray: the object does not share its memory");
  using namespace nb::device;
  constexpr std::array devices = {cpu::value, cuda_host::value, nb::device::cuda::value, cuda_managed::value};
  if (std::ranges::count(devices, array.device_type()) == 0) {
    fail<DeviceError>(call, "DLPack's device type ", array.device_type(), " is neither the CPU nor a CUDA GPU");
  }
  for (std::size_t i = 0; i < dtype_names.size(); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (array_type(dtype) != array.dtype()) continue;
    const Loan loan = borrow_array(array);
    const double work = dtype == DType::boolean ? static_cast<double>(array.size()) : 0;  // bytes are checked
    return to_python(released(work, [&] { return take_loans(call, dtype, loan, nullptr); }));
  }
  fail_type(call, "a tensor cannot hold DLPack's type ", array.dtype().code, " of ", array.dtype().bits, " bits");
}

/// The data as it lies, hidden values and all.
nb::object lend_data(Shown<Tensor> source) {
  const Tensor x = convert({"asarray", source}, As<Tensor>());
  return lend_array<nb::ro>(released(work_of(x), [&] { return lend("numpy.asarray", x); }), x.dtype);
}

/// The data with `fill` in the gaps, in memory that the caller may write to.
nb::object give_data(Shown<Tensor> source, Shown<Value> fill) {
  const char* const call = "numpy.asarray";
  const Tensor x = convert({call, source}, As<Tensor>());
  const Value value = convert({call, fill}, As<Value>());
  Loan loan = released(work_of(x), [&] {
    refuse_gradient(call, x);
    Tensor values = coalesce(call, x.dtype, x, value);
    if (values.size() > 0 && !is_writable(values.shape, values.data))
      values.data = copy_plane(frame_of(call, x), values.data, x.dtype);
    return lend(call, values);
  });
  return lend_array(std::move(loan), x.dtype);
}

/// That of a tensor of one element, as a number of Python's, or None for a gap.
nb::object only_element(Shown<Tensor> source) {
  const Tensor x = convert({"item", source}, As<Tensor>());
  const std::optional<Value> value = released(work_of(x), [&]() -> std::optional<Value> {
    if (item(mask_of(x)) == 0) return std::nullopt;
    return to_value(item(x), x.dtype);
  });
  if (!value) return nb::none();
  if (x.dtype == DType::boolean) return nb::bool_(value->bits != 0);
  if (is_floating(x.dtype)) return nb::float_(to_double(*value));
  return is_signed_integer(x.dtype) ? nb::int_(from_bits<std::int64_t>(value->bits)) : nb::int_(value->bits);
}

bool has_gaps(const Tensor& x) {
  const Tensor flags = mask_of(x);
  return count_true(frame_of("has_gaps", flags), flags.data) != x.size();
}

}  // namespace

void bind_exchange(const Binder& bind) {
  bind.module.def("_borrow", borrow_memory).def("_lend", lend_data).def("_give", give_data).def("_item", only_element);
  bind(
      "_with_specified", "keep_where, which shares flags of the same shape even if they are borrowed.",
      [](Tensor x, Flags flags) {
        if (has_no_mask(x) && has_no_mask(flags) && !is_traced(x) && x.device == flags.device)
          return with_mask("asarray", std::move(x), std::move(flags));
        return narrow("asarray", std::move(x), std::move(flags), true);
      },
      "x"_a, "flags"_a);
  bind("_has_gaps", "Whether x has a gap.", has_gaps, "x"_a);
  bind("_has_mask", "False if x is known to have no gaps.", [](const Viewed& x) { return !has_no_mask(x); }, "x"_a);
  bind("_specified", "True where x has a value.", [](const Viewed& x) { return mask_of(x); }, "x"_a);
  bind("_strides", "Those of the data, in elements.", [](const Viewed& x) { return x.data.strides; }, "x"_a);
  bind(
      "_is_row_major", "Whether flattening x takes no copy.",
      [](const Viewed& x) {
        return is_row_major(x.shape, x.data) && (is_constant(x.mask) || is_row_major(x.shape, x.mask));
      },
      "x"_a);
  bind("_to_device", "x on a device.", to_device, "x"_a, "device"_a);
  bind("_text", "x as it prints.", [](const Tensor& x) { return to_text(x, {}, nullptr); }, "x"_a);
  bind(
      "_shares_data", "Whether two tensors lie in one block of memory, or need none.",
      [](const Viewed& a, const Viewed& b) { return is_constant(b.data) || a.data.buffer.shares_with(b.data.buffer); },
      "a"_a, "b"_a);
  bind(
      "_reinterpret", "The same bits as another type of the same size.",
      [](Tensor x, DType dtype) {
        if (size_of(dtype) != size_of(x.dtype) || dtype == DType::boolean)
          fail_type("view", x.dtype, " cannot be read as ", dtype);
        refuse_gradient("view", x);
        x.dtype = dtype;
        return x;
      },
      "x"_a, "dtype"_a);

  bind(
      "load", "Reads an .npz of `data` and `mask` (True for missing, as in numpy.ma), or a plain .npy.",
      [](const Path& path, std::optional<DType> dtype) { return load(path, dtype); }, "path"_a, "dtype"_a = nb::none());
  bind("load_member", "Reads one array of an .npz, with no gaps.", load_member, "path"_a, "member"_a,
       "dtype"_a = nb::none());
  bind("memory_map", "A plain .npy as a tensor with no gaps, which reads the file as it is used.", memory_map, "path"_a,
       "dtype"_a = nb::none());
  bind("save", "Writes an .npz that numpy.ma.array(**numpy.load(path)) reads, with zeros under the gaps.", save,
       "path"_a, "x"_a);
}

}  // namespace mt::detail::python
