// How `load_netcdf` finds a file and a variable, and what it refuses.
#include <atomic>
#include <thread>

#include "netcdf_writer.hpp"
#include "support/child.hpp"
#include "support/small_stack.hpp"

namespace {

using namespace mt;
using namespace netcdf_files;
using file_bytes::mentions;
using file_bytes::read_file;
using file_bytes::write_file;
using Doubles = MaskedTensor<double>;

Variable small_variable() { return {"v", NC_SHORT, {4}, counting(4), {{"units", NC_CHAR, {}, "m"}}}; }

Variable in_records(const char* name, nc_type type) {
  return {.name = name, .type = type, .shape = {3, 3}, .values = counting(9), .has_records = true};
}

bool loads_small_variable(const std::filesystem::path& path) {
  return identical(load_netcdf<double>(path, "v"), Doubles{1, 2, 3, 4});
}

std::ptrdiff_t open_descriptors() { return std::distance(std::filesystem::directory_iterator("/dev/fd"), {}); }

}  // namespace

TEST_CASE("a variable is found through its groups, and a missing one is refused with those that there are") {
  const Sample sample(NC_NETCDF4, [](int file) {
    add_variable(file, small_variable());
    int outer = 0;
    int inner = 0;
    check(nc_def_grp(file, "outer", &outer));
    check(nc_def_grp(outer, "inner", &inner));
    add_variable(inner, {"v", NC_INT, {4}, {5, 6, 7, 8}});
  });
  CHECK(identical(load_netcdf<double>(sample.path, "/v"), Doubles{1, 2, 3, 4}));
  for (const char* name : {"outer/inner/v", "/outer/inner/v"}) {
    CHECK(identical(load_netcdf<double>(sample.path, name), Doubles{5, 6, 7, 8}));
  }
  for (const std::string name : {"w", "", "/", "outer", "outer/v", "inner/v", "outer/inner/", "v/"}) {
    CHECK(
        mentions(refusal(sample.path, name), "no variable '" + name + "'; it has the variables 'v', 'outer/inner/v'"));
  }
  CHECK(mentions(refusal(sample.path, std::string(999, 'v')), "no variable"));
  const Sample classic(cdf1, {small_variable()});
  CHECK(mentions(refusal(classic.path, "outer/v"), "no variable 'outer/v'; it has the variables 'v'"));
}

TEST_CASE("an enumeration gives its numbers, and a variable that no tensor can hold is refused by name") {
  const Sample sample(NC_NETCDF4, [](int file) {
    nc_type colour = 0;
    nc_type ragged = 0;
    const std::int16_t red = 3;
    check(nc_def_enum(file, NC_SHORT, "Colour", &colour));
    check(nc_insert_enum(file, colour, "red", &red));
    check(nc_def_vlen(file, "Ragged", NC_INT, &ragged));
    add_variable(file, {"colour", colour, {}, {}, {{"scale_factor", NC_FLOAT, {2}}}});
    check(nc_put_var(file, 0, &red));
    add_variable(file, {"ragged", ragged, {2}});
    add_variable(file, {"letters", NC_CHAR, {2}});
    add_variable(file, {"words", NC_STRING, {2}});
    add_variable(file, {"deep", NC_INT, std::vector<int>(17, 1)});
    add_variable(file, {.name = "vast", .type = NC_BYTE, .shape = {1 << 30, 1 << 30}, .chunk = {1, 1}});
  });
  CHECK(load_netcdf<int>(sample.path, "colour").item() == 3);
  for (const auto& [name, cause] : {std::pair("ragged", "has a compound, opaque or variable-length type"),
                                    {"letters", "holds text"},
                                    {"words", "holds text"},
                                    {"deep", "has 17 axes"},
                                    {"vast", "has shape"}}) {
    CHECK(mentions(refusal(sample.path, name),
                   std::string("mt::load_netcdf: variable '") + name + "' of '" + sample.path.string() + "' " + cause));
  }
}

TEST_CASE("what is not a netCDF file is refused by name") {
  const file_bytes::Folder folder;
  CHECK(mentions(refusal(folder / "absent.nc", "v"), "cannot be opened: No such file"));
  CHECK(mentions(refusal(folder / "", "v"), "is a folder"));
  CHECK(mentions(refusal(file_bytes::sample_file(""), "v"), "is empty"));
  CHECK(mentions(refusal(file_bytes::sample_file(std::string(999, 'x')), "v"), "cannot be opened as netCDF"));
}

TEST_CASE("a path is a local file, however much it looks like a URL") {
  const Sample sample(NC_NETCDF4, {small_variable()});
  CHECK(mentions(refusal("file://" + sample.path.string() + "#mode=bytes", "v"), "No such file"));

  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(sample.folder / "");
  std::filesystem::create_directory("file:");
  for (const char* name : {"file://a.nc#mode=zarr", "back\\slash.nc", " [x]é?.nc"}) {
    std::filesystem::copy_file(sample.path, name);
    CHECK(refusal(name, "v").empty());
  }
  std::filesystem::current_path(before);
}

TEST_CASE("a classic file that is cut anywhere before its last value is refused") {
  const Variable never_written = {.name = "none", .type = NC_INT, .shape = {0}, .has_records = true};
  // Each list of variables, and the bytes of padding that end its file.
  const std::vector<std::pair<std::vector<Variable>, std::size_t>> layouts = {
      {{small_variable()}, 0},
      {{small_variable(), {"odd", NC_BYTE, {5}, counting(5)}}, 3},
      {{small_variable(), never_written}, 0},
      {{small_variable(), in_records("alone", NC_SHORT)}, 0},
      {{in_records("a", NC_BYTE), small_variable(), in_records("b", NC_DOUBLE), in_records("c", NC_SHORT)}, 2}};
  for (const int format : classic_formats) {
    for (const auto& [variables, padding] : layouts) {
      const Sample sample(format, variables);
      const std::size_t whole = std::filesystem::file_size(sample.path);
      for (std::size_t size = whole; size > 0; --size) {
        INFO("format ", format, ", ", variables.back().name, " last, ", size, " of ", whole, " bytes");
        std::filesystem::resize_file(sample.path, size);
        if (size >= whole - padding) {
          CHECK(loads_small_variable(sample.path));
        } else {
          CHECK(mentions(refusal(sample.path, "v"), size < 4 ? "cannot be opened" : "is cut short"));
        }
      }
    }
  }
}

TEST_CASE("a classic file with any one byte damaged loads, or is refused") {
  for (const int format : classic_formats) {
    const Sample sample(format, {small_variable(), in_records("a", NC_BYTE), in_records("b", NC_INT)});
    const std::string whole = read_file(sample.path);
    const std::ptrdiff_t before = open_descriptors();
    int refused = 0;
    for (std::size_t position = 0; position < whole.size(); ++position) {
      for (const int change : {0x03, 0xff}) {
        INFO("format ", format, ", byte ", position, " xor ", change);
        std::string damaged = whole;
        damaged[position] = static_cast<char>(damaged[position] ^ change);
        refused += static_cast<int>(!refusal(file_bytes::sample_file(damaged), "b").empty());
      }
    }
    CHECK(refused > 100);
    CHECK(open_descriptors() == before);
  }
}

TEST_CASE("a classic header may be longer than the block in which it is read") {
  const std::string history(50'001, 'h');
  const Sample sample(cdf1,
                      {{"first", NC_INT, {}, {1}, {{"history", NC_CHAR, {}, history.c_str()}}}, small_variable()});
  CHECK(loads_small_variable(sample.path));
}

TEST_CASE("a netCDF-4 file that is cut, or fails a checksum, is refused, and no refusal leaves it open") {
  const Sample sample(NC_NETCDF4, {{.name = "v", .type = NC_DOUBLE, .shape = {2}, .values = {1.5, 2.5}, .chunk = {1}},
                                   {"letters", NC_CHAR, {2}}});
  std::string bytes = read_file(sample.path);
  const std::ptrdiff_t before = open_descriptors();
  bytes[bytes.find(file_bytes::encode({2.5}))] = 1;
  write_file(sample.path, bytes);
  CHECK(mentions(refusal(sample.path, "v"), "cannot be read"));
  CHECK(load_netcdf<double>(sample.path, "v", {0}).item() == 1.5);
  for (const char* name : {"absent", "letters"}) CHECK(mentions(refusal(sample.path, name), name));
  CHECK_THROWS_AS(std::ignore = load_netcdf<double>(sample.path, "v", {2}), IndexError);

  for (std::size_t size = bytes.size() - 1; size > 8; size -= 1 + (size / 16)) {
    std::filesystem::resize_file(sample.path, size);
    CHECK(mentions(refusal(sample.path, "v"), "is cut short"));
  }
  CHECK(open_descriptors() == before);
}

TEST_CASE("threads with small stacks load at once, and so does a child that is forked meanwhile") {
  const Sample classic(cdf1, {small_variable()});
  const Sample modern(NC_NETCDF4, {small_variable()});
  std::atomic<int> loads = 0;
  const auto load_both = [&] {
    for (int round = 0; round < 25; ++round) {
      for (const Sample* sample : {&classic, &modern}) loads += static_cast<int>(loads_small_variable(sample->path));
    }
  };
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = std::jthread([&] { test::run_on_small_stack(load_both); });
    while (loads == 0) std::this_thread::yield();
    CHECK(test::problem_in_child([&] { std::ignore = load_netcdf<int>(modern.path, "v"); }).empty());
  }
  CHECK(loads == 200);
}
