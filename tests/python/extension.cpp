// A user's extension, for test_extension.py. It links the shared library, and so has a copy apart from the package's.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "mt/mt.hpp"
#include "mt/nanobind.hpp"

namespace {

namespace nb = nanobind;
using Tensor = mt::MaskedTensor<double>;

template <class... T>
void bind_identities(nb::module_& module) {
  (module.def("same", [](const mt::MaskedTensor<T>& x) { return x; }), ...);
}

Tensor kept;

}  // namespace

NB_MODULE(extension, module) {
  bind_identities<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                  std::int64_t, std::uint64_t, mt::float16, mt::bfloat16, float, double>(module);
  module.def("add", [](const Tensor& a, const Tensor& b) { return a + b; }, nb::call_guard<nb::gil_scoped_release>());
  module.def("total", [](const mt::MaskedTensor<std::int8_t>& x) { return sum(x).item(); });
  module.def("zero_first", [](Tensor x) {
    x.set({0}, 0);
    return x;
  });
  module.def(
      "extremes",
      [](const std::vector<Tensor>& parts, const std::optional<Tensor>& more) {
        const Tensor all = more ? mt::cat({mt::cat(parts), *more}) : mt::cat(parts);
        return std::pair(amin(all), amax(all));
      },
      nb::arg("parts"), nb::arg("more") = nb::none());
  module.def("keep", [](const Tensor& x) { return std::exchange(kept, x); });
  module.def("live_bytes", [] { return mt::memory_use().live; });
}
