// The module `masked_tensor._core`: the native base of the tensor class, and the settings of the run time.
#include <pthread.h>

#include "mt/nanobind.hpp"
#include "mt/runtime.hpp"
#include "python/binder.hpp"

namespace mt::detail::python {
namespace {

void connect(nb::object tensor_type, nb::object asarray, nb::object gap, nb::object operand_types, nb::object dtypes,
             nb::object as_dtype) {
  // They are never released, since a tensor may be freed after the package has been.
  package = {tensor_type.release(),   asarray.release(), gap.release(),
             operand_types.release(), dtypes.release(),  as_dtype.release()};
}

nb::class_<Holder> bind_tensor(nb::module_& module) {
  return nb::class_<Holder>(module, "_Tensor")
      .def("__init__",
           [](Holder* self, Shown<Tensor> x) { new (self) Holder(convert({"MaskedTensor", x}, As<Tensor>())); })
      .def_prop_ro(
          "shape", [](const Holder& self) -> Shown<Shape> { return to_python(self.read().shape); },
          "The extent of each axis.")
      .def_prop_ro(
          "ndim", [](const Holder& self) { return self.read().rank(); }, "The number of axes.")
      .def_prop_ro(
          "size", [](const Holder& self) { return self.read().size(); }, "The number of elements, gaps included.")
      .def_prop_ro(
          "dtype", [](const Holder& self) -> Shown<DType> { return to_python(self.read().dtype); }, "The element type.")
      .def_prop_ro(
          "device", [](const Holder& self) -> Shown<Device> { return to_python(self.read().device); },
          "Where the memory is: 'cpu' or 'cuda:N'.");
}

void bind_runtime(const Binder& bind) {
  bind("cuda_device_count", "The number of GPUs. If it is 0, build_info says why.", cuda_device_count);
  bind("synchronize", "Waits for the work that this thread has queued on a device.", synchronize, "device"_a);
  bind("set_num_threads", "Sets the most threads that one call uses, for the whole process.", set_num_threads,
       "count"_a);
  bind("num_threads", "The most threads that one call uses.", num_threads);
  bind("build_info", "The version, the instruction set in use, the thread count and the state of CUDA.", build_info);
  bind("release_cached_memory", "Hands the memory that is kept for reuse back to the system.", release_cached_memory);
  bind(
      "set_cache_limit", "Sets the most freed bytes that a device keeps for reuse. None goes back to the default.",
      [](std::optional<std::uint64_t> bytes, Device device) { set_cache_limit(bytes, device); }, "bytes"_a.none(),
      "device"_a = nb::none());
  bind(
      "_memory_use", "The live bytes and the cached ones.",
      [](Device device) {
        const MemoryUse use = memory_use(device);
        return Shape{use.live, use.cached};
      },
      "device"_a.none());
}

}  // namespace
}  // namespace mt::detail::python

NB_MODULE(_core, module) {
  using namespace mt::detail::python;
  nb::set_leak_warnings(false);  // see `connect`
  translate_errors();
  pthread_atfork(nullptr, nullptr, [] { ++forks; });
  module.attr("_version") = MT_VERSION;
  module.def("_connect", connect);
  const Binder bind{module};
  nb::class_<Holder> tensor = bind_tensor(module);
  bind_runtime(bind);
  bind_elementwise(bind, tensor);
  bind_masks(bind);
  bind_arrangement(bind, tensor);
  bind_statistics(bind);
  bind_products(bind);
  bind_exchange(bind);
  bind_scopes(bind);
  bind_accumulator(module);
}
