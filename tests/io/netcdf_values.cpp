// What `load_netcdf` makes of a variable: its gaps, its unpacking, its type and its regions.
#include <cmath>
#include <cstdlib>

#include "netcdf_writer.hpp"

namespace {

using namespace mt;
using namespace netcdf_files;
using file_bytes::mentions;
using Doubles = MaskedTensor<double>;

Doubles decoded(nc_type type, const std::vector<double>& values, const std::vector<Attribute>& attributes) {
  const Sample sample(NC_NETCDF4, {{"v", type, {values.size()}, values, attributes}});
  return load_netcdf<double>(sample.path, "v");
}

const Attribute is_unsigned = {"_Unsigned", NC_CHAR, {}, "true"};

}  // namespace

TEST_CASE("every numeric type loads in every format, and what was never written is a gap") {
  for (const int format : every_format) {
    const nc_type last = format == NC_NETCDF4 || format == NC_64BIT_DATA ? NC_UINT64 : NC_DOUBLE;
    for (nc_type type = NC_BYTE; type <= last; ++type) {
      if (type == NC_CHAR) continue;
      INFO("format ", format, ", type ", type);
      const Sample sample(format,
                          {{.name = "short", .type = type, .shape = {2}, .values = {0, 100}, .has_records = true},
                           {.name = "long", .type = type, .shape = {3}, .values = {1, 2, 3}, .has_records = true},
                           {"scalar", type, {}, {7}},
                           {"unwritten", type, {}}});
      CHECK(identical(load_netcdf<double>(sample.path, "short"), Doubles{0, 100, na}));
      const Doubles whole = load_netcdf<double>(sample.path, "long");
      CHECK(whole.raw_mask().strides == Shape{0});  // a mask that hides nothing takes no memory
      CHECK(identical(load_netcdf<int>(sample.path, "scalar"), full<int>({}, 7)));
      CHECK(identical(load_netcdf<float>(sample.path, "unwritten"), unspecified<float>({})));
    }
  }
}

TEST_CASE("a _FillValue takes the place of the default, and missing_value adds to either") {
  CHECK(identical(decoded(NC_SHORT, {1, -32767, 9}, {{"_FillValue", NC_SHORT, {9}}}), Doubles{1, -32767, na}));
  CHECK(identical(decoded(NC_FLOAT, {1, NAN}, {{"_FillValue", NC_FLOAT, {NAN}}}), Doubles{1, na}));
  CHECK(
      identical(decoded(NC_SHORT, {1, -32767, 8, 9}, {{"missing_value", NC_DOUBLE, {8, 9}}}), Doubles{1, na, na, na}));
}

TEST_CASE("only bytes that netCDF did not fill keep the default fill value") {
  const Sample sample(
      NC_NETCDF4, {{.name = "byte", .type = NC_UBYTE, .shape = {2}, .values = {0, 255}, .is_prefilled = false},
                   {.name = "short", .type = NC_SHORT, .shape = {2}, .values = {0, -32767}, .is_prefilled = false}});
  CHECK(identical(load_netcdf<double>(sample.path, "byte"), Doubles{0, 255}));
  CHECK(identical(load_netcdf<double>(sample.path, "short"), Doubles{0, na}));
}

TEST_CASE("the valid range includes its ends and NaN, and overrides valid_min and valid_max") {
  const std::vector<double> values = {1, 2, 3, 4, NAN};
  const Attribute lowest = {"valid_min", NC_INT, {3}};
  CHECK(identical(decoded(NC_FLOAT, values, {lowest}), Doubles{na, na, 3, 4, NAN}));
  CHECK(identical(decoded(NC_FLOAT, values, {{"valid_max", NC_FLOAT, {3}}}), Doubles{1, 2, 3, na, NAN}));
  CHECK(identical(decoded(NC_FLOAT, values, {lowest, {"valid_range", NC_FLOAT, {2, 3}}}), Doubles{na, 2, 3, na, NAN}));
  CHECK(identical(decoded(NC_FLOAT, values, {lowest, {"valid_range", NC_FLOAT, {2}}}), Doubles{na, na, 3, 4, NAN}));
}

TEST_CASE("an attribute that the stored type cannot hold is ignored") {
  CHECK(identical(decoded(NC_SHORT, {1, 2}, {{"missing_value", NC_DOUBLE, {1, 2.5}}}), Doubles{1, 2}));
  CHECK(identical(decoded(NC_SHORT, {1, 2}, {{"valid_range", NC_INT, {2, 70000}}}), Doubles{1, 2}));
  CHECK(identical(decoded(NC_SHORT, {1, 2}, {{"valid_min", NC_CHAR, {}, "2"}}), Doubles{1, 2}));
  CHECK(identical(decoded(NC_FLOAT, {-99.9}, {{"missing_value", NC_DOUBLE, {-99.9}}}), Doubles{-99.9F}));
}

TEST_CASE("_Unsigned applies to the values and to the attributes that stand for them") {
  CHECK(identical(decoded(NC_BYTE, {1, -127, -1}, {is_unsigned}), Doubles{1, 129, 255}));
  CHECK(identical(decoded(NC_BYTE, {-1}, {{"_Unsigned", NC_STRING, {}, "True"}}), Doubles{255}));
  CHECK(identical(decoded(NC_BYTE, {-1}, {{"_Unsigned", NC_CHAR, {}, "false"}}), Doubles{-1}));
  CHECK(identical(decoded(NC_SHORT, {0, 9, -6, -5, -9},
                          {is_unsigned, {"valid_range", NC_SHORT, {1, -6}}, {"_FillValue", NC_SHORT, {-9}}}),
                  Doubles{na, 9, 65530, na, na}));
}

TEST_CASE("values are hidden before they are unpacked, in the types that NumPy would use") {
  const Attribute tenth = {"scale_factor", NC_FLOAT, {0.1}};
  CHECK(identical(decoded(NC_SHORT, {30, 3}, {tenth, {"add_offset", NC_FLOAT, {0.5}}, {"_FillValue", NC_SHORT, {3}}}),
                  Doubles{3.5, na}));
  CHECK(identical(decoded(NC_SHORT, {7}, {tenth}), Doubles{7 * 0.1F}));
  CHECK(identical(decoded(NC_INT, {7}, {tenth}), Doubles{7.0 * 0.1F}));
  CHECK(identical(decoded(NC_SHORT, {7}, {{"add_offset", NC_DOUBLE, {0.1}}}), Doubles{7.1}));
  CHECK(identical(decoded(NC_BYTE, {-1}, {is_unsigned, {"scale_factor", NC_INT, {1000}}}), Doubles{255000}));
  CHECK(identical(decoded(NC_DOUBLE, {0.1}, {{"scale_factor", NC_FLOAT, {1}}}), Doubles{0.1}));
  CHECK(identical(decoded(NC_DOUBLE, {0.1}, {{"scale_factor", NC_FLOAT, {1}}, {"add_offset", NC_FLOAT, {0}}}),
                  Doubles{0.1F}));
}

TEST_CASE("packing attributes that are not single numbers unpack nothing, and a number as text is refused") {
  const Attribute twice = {"scale_factor", NC_FLOAT, {2}};
  CHECK(identical(decoded(NC_SHORT, {7}, {twice, {"add_offset", NC_CHAR, {}, "none"}}), Doubles{7}));
  CHECK(identical(decoded(NC_SHORT, {7}, {twice, {"add_offset", NC_FLOAT, {1, 2}}}), Doubles{7}));
  const Sample sample(cdf1, {{"v", NC_SHORT, {}, {7}, {{"scale_factor", NC_CHAR, {}, "0.01"}}}});
  CHECK(mentions(refusal(sample.path, "v"), "the text '0.01' as its scale_factor"));
}

TEST_CASE("the stored type is kept until the end, and then converts as load does") {
  const Sample sample(NC_64BIT_DATA, {{"time", NC_DOUBLE, {1}, {1'700'000'000.25}},
                                      {"count", NC_INT, {2}, {16'777'217, 5}},
                                      {"hidden", NC_INT, {2}, {16'777'217, 5}, {{"valid_max", NC_INT, {9}}}}});
  CHECK(load_netcdf<double>(sample.path, "time").at(0) == 1'700'000'000.25);
  CHECK(mentions(refusal<std::int64_t>(sample.path, "time"), "variable 'time' of"));
  CHECK(mentions(refusal<float>(sample.path, "count"), "int32 values that would change as float32"));
  CHECK(identical(load_netcdf<std::uint8_t>(sample.path, "hidden"), MaskedTensor<std::uint8_t>{na, 5}));
}

TEST_CASE("a region is what slice takes of the whole") {
  const Shape shape = {7, 150, 301};
  const std::vector<double> values = counting(7 * 150 * 301);
  const MaskedTensor<int> whole = reshape(arange<int>(7 * 150 * 301) + 1, shape);
  const std::vector<std::vector<Slice>> regions = {{},
                                                   {-1},
                                                   {3, 149, -301},
                                                   {range(2, 5), 4, range(-9, 999)},
                                                   {range({}, {}, -1)},
                                                   {range(), range(), range({}, {}, 2)},
                                                   {range(1, {}, 3), range({}, {}, -7), range(5, {}, 100)},
                                                   {2, range(140, 3, -65), 0},
                                                   {range({}, {}, -99), range(3, 4, 5)},
                                                   {range(), range(5, 5), 1}};
  for (const int layout : {0, 1, 2, 3}) {
    Variable variable = {.name = "v", .type = NC_INT, .shape = shape, .values = values, .has_records = layout % 2 == 1};
    if (layout == 3) variable.chunk = {2, 32, 50};
    const Sample sample(layout < 2 ? NC_64BIT_OFFSET : NC_NETCDF4, {variable});
    for (std::size_t i = 0; i < regions.size(); ++i) {
      INFO("layout ", layout, ", region ", i);
      CHECK(identical(load_netcdf<int>(sample.path, "v", regions[i]), slice(whole, regions[i])));
    }
    CHECK(identical(fuse([&] { return load_netcdf<int>(sample.path, "v", regions[5]) * 2; }),
                    slice(whole, regions[5]) * 2));
  }
}

TEST_CASE("only the region is read, and it has the errors of slice") {
  const Sample sample(NC_NETCDF4, {{.name = "v", .type = NC_FLOAT, .shape = {1 << 25, 1 << 25}, .chunk = {8, 8}},
                                   {.name = "empty", .type = NC_INT, .shape = {0, 3}, .has_records = true}});
  const auto load = [&](const std::vector<Slice>& region) { return load_netcdf<float>(sample.path, "v", region); };
  CHECK(identical(load({range({}, {}, 1 << 24), range(9, {}, -4)}), unspecified<float>({2, 3})));
  CHECK(load_netcdf<int>(sample.path, "empty").shape() == Shape{0, 3});
  CHECK_THROWS_WITH_AS(std::ignore = load({0, 1 << 25}), doctest::Contains("mt::load_netcdf"), IndexError);
  CHECK_THROWS_AS(std::ignore = load({0, 0, 0}), IndexError);
  CHECK_THROWS_AS(std::ignore = load({range(0, 1, 0)}), ValueError);
}

// The figures are those of the netCDF4 package.
TEST_CASE("the public files in MT_TEST_DATA load" * doctest::skip(std::getenv("MT_TEST_DATA") == nullptr)) {
  struct Known {
    const char* file;
    const char* variable;
    index_t count;
    double sum;
  };
  const std::vector<Known> figures = {
      {"20171025_2056.Cloud_Top_Height.nc", "HT", 92568, 687692604.5962},
      {"CRM032_test1.nc", "MSLP", 0, 0},
      {"SOI_Darwin.nc", "time", 1776, 90785016},
      {"atlantic_profiles.nc", "theta", 1887, 540302.059082},
      {"issue1152.nc", "v", 10, 45},
      {"issue671.nc", "soil_moisture", 50367, 2543534.112859},
      {"issue672.nc", "azi_angle_trip", 267636, -2333822.290874},
      {"space_weather.nc", "latitude", 751, 22214.41312805},
      {"toa_brightness_stereographic.nc", "data", 37808, 10487690.38452},
      {"ubyte.nc", "ub", 2, 255},
  };
  const char* const root = std::getenv("MT_TEST_DATA");
  if (root == nullptr) return;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    for (const Known& known : figures) {
      if (entry.path().filename() != known.file) continue;
      INFO(entry.path().string(), ", ", std::string(known.variable));
      const Doubles x = load_netcdf<double>(entry.path(), known.variable);
      CHECK(count(x).item() == known.count);
      CHECK(sum(x).item_or(0) == doctest::Approx(known.sum).epsilon(1e-11));
    }
  }
}

TEST_CASE("a variable that ends before its unlimited dimensions do has its values in their places") {
  const Doubles whole = reshape(arange<double>(3 * 40 * 2), {3, 40, 2});
  for (const std::size_t rows : {std::size_t{3}, std::size_t{NC_UNLIMITED}}) {
    for (const int filling : {NC_FILL, NC_NOFILL}) {
      for (const Shape& own : {Shape{3, 13}, Shape{2, 40}, Shape{2, 1}, Shape{0, 0}}) {
        const std::vector<Slice> written = {range(0, own[0]), range(0, own[1])};
        const Sample sample(NC_NETCDF4, [&](int file) {
          std::array<int, 3> axes{};
          int group = 0;
          check(nc_def_dim(file, "station", rows, axes.data()));
          check(nc_def_dim(file, "time", NC_UNLIMITED, &axes[1]));
          check(nc_def_dim(file, "pair", 2, &axes[2]));
          check(nc_def_grp(file, "below", &group));
          for (const auto& [name, x] : {std::pair("whole", whole), std::pair("part", slice(whole, written))}) {
            int id = 0;
            const std::vector<std::size_t> origin(3);
            const std::vector<std::size_t> chunk = {1, 1, 2};
            const std::vector<std::size_t> extents(x.shape().begin(), x.shape().end());
            check(nc_def_var(group, name, NC_INT, 3, axes.data(), &id));
            check(nc_def_var_chunking(group, id, NC_CHUNKED, chunk.data()));
            check(nc_def_var_fill(group, id, filling, nullptr));
            if (x.size() > 0)
              check(nc_put_vara_double(group, id, origin.data(), extents.data(), to_vector(x, 0).data()));
          }
        });
        Doubles expected = unspecified_like(whole);
        expected.assign(written, slice(whole, written));
        CHECK(identical(load_netcdf<double>(sample.path, "below/whole"), whole));
        CHECK(identical(load_netcdf<double>(sample.path, "below/part"), expected));
        const std::vector<Slice> region = {range(1, {}), range(30, 2, -3)};
        CHECK(identical(load_netcdf<double>(sample.path, "below/part", region), slice(expected, region)));
      }
    }
  }
}
