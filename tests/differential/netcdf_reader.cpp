// `load_netcdf`, which the Python package lacks, as a function for each element type: `float32(path, name, region)`.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <cstdint>

#include "mt/nanobind.hpp"
#include "mt/netcdf.hpp"

namespace {

namespace nb = nanobind;

mt::Slice to_slice(nb::handle item) {
  if (!nb::isinstance<nb::slice>(item)) return nb::cast<mt::index_t>(item);
  const auto bound = [&](const char* name) { return nb::cast<std::optional<mt::index_t>>(item.attr(name)); };
  return mt::range(bound("start"), bound("stop"), bound("step").value_or(1));
}

template <class T>
mt::MaskedTensor<T> load(const std::filesystem::path& path, const std::string& variable, const nb::list& region) {
  std::vector<mt::Slice> slices;
  for (const nb::handle item : region) slices.push_back(to_slice(item));
  return mt::load_netcdf<T>(path, variable, slices);
}

}  // namespace

NB_MODULE(netcdf_reader, module) {
  module.def("int8", load<std::int8_t>).def("uint8", load<std::uint8_t>);
  module.def("int16", load<std::int16_t>).def("uint16", load<std::uint16_t>);
  module.def("int32", load<std::int32_t>).def("uint32", load<std::uint32_t>);
  module.def("int64", load<std::int64_t>).def("uint64", load<std::uint64_t>);
  module.def("float32", load<float>).def("float64", load<double>);
}
