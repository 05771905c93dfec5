// Reading and writing netCDF. It is built only where the netCDF C library is found.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <mt/mt.hpp>
#include <mt/netcdf.hpp>

using mt::MaskedTensor;
using mt::na;

namespace {

void save_netcdf(const char* path, const char* name, const MaskedTensor<double>& x, std::vector<const char*> axes) {
  if (std::ssize(axes) != x.rank()) throw std::invalid_argument("save_netcdf needs a name for each axis");
  const double fill = NC_FILL_DOUBLE;
  const std::vector<double> values = to_vector(x, fill);
  int file = -1, variable = 0, dimensions[mt::max_rank] = {};
  const auto check = [&](int status) {
    if (status == NC_NOERR) return;
    nc_close(file);
    throw std::runtime_error(std::string("cannot write ") + path + ": " + nc_strerror(status));
  };
  check(nc_create(path, NC_NETCDF4, &file));
  for (int i = 0; i < x.rank(); ++i) check(nc_def_dim(file, axes[i], x.shape(i), &dimensions[i]));
  check(nc_def_var(file, name, NC_DOUBLE, x.rank(), dimensions, &variable));
  check(nc_def_var_fill(file, variable, NC_FILL, &fill));  // xarray sees no gaps without this attribute
  check(nc_put_var_double(file, variable, values.data()));
  check(nc_close(file));
}

struct TemporaryFile {
  std::string name = std::filesystem::temp_directory_path() / ("mt-example-" + std::to_string(::getpid()) + ".nc");
  ~TemporaryFile() { ::unlink(name.c_str()); }
};

const TemporaryFile temporary;
const char* const path = temporary.name.c_str();

}  // namespace

TEST_CASE("a tensor goes to netCDF and comes back") {
  const MaskedTensor<double> sst = {{18.5, na, 19}, {na, 20, 21.25}};
  save_netcdf(path, "sst", sst, {"time", "station"});
  CHECK(identical(mt::load_netcdf<double>(path, "sst"), sst));

  // The last time, at every second station.
  const auto latest = mt::load_netcdf<float>(path, "sst", {-1, mt::range(0, {}, 2)});
  CHECK(identical(latest, MaskedTensor<float>{na, 21.25}));
}

TEST_CASE("too few axes leave the old file, and any failure leaves the path free") {
  const MaskedTensor<double> x = {{1, na}, {3, 4}};
  save_netcdf(path, "old", x, {"y", "x"});
  CHECK_THROWS_AS(save_netcdf(path, "new", x, {"y"}), std::invalid_argument);
  CHECK(identical(mt::load_netcdf<double>(path, "old"), x));
  CHECK_THROWS_WITH(save_netcdf(path, "new", x, {"x", "x"}), doctest::Contains(path));
  save_netcdf(path, "new", x, {"y", "x"});
  CHECK(identical(mt::load_netcdf<double>(path, "new"), x));
}
