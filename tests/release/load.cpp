// Today's library reads the files that a release saved. MT_RELEASE_FILES names their folder.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN

#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <type_traits>
#include <vector>

#include <doctest/doctest.h>
#include <miniz.h>
#include <mt/mt.hpp>

#include "samples.hpp"

namespace release {
namespace {

namespace fs = std::filesystem;

fs::path saved_folder() {
  const char* const folder = std::getenv("MT_RELEASE_FILES");
  REQUIRE(folder != nullptr);
  return folder;
}

void visit_samples(const auto& visit) {
  visit_plain_samples(visit);
  // The views in write.cpp, of {{1, na, 3}, {4, 5, 6}}, and a tensor that takes no memory.
  visit(Sample<int>{"transposed", {3, 2}, {1, 4, 0, 5, 3, 6}, {true, true, false, true, true, true}});
  visit(Sample<int>{"backward_slice", {2, 2}, {3, 1, 6, 4}, {true, true, true, true}});
  visit(Sample<int>{"broadcast", {2, 3}, {1, 0, 3, 1, 0, 3}, {true, false, true, true, false, true}});
  visit(Sample<int>{"unspecified", {3}, {0, 0, 0}, {false, false, false}});
}

/// Unlike `==`, it tells the two zeros apart, and takes NaN to be NaN.
template <class T>
bool is_same_value(T a, T b) {
  return (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
}

/// `x` must have the sample's shape, and its values with 0 for each gap.
template <class Stored, class T>
void check_values(const mt::MaskedTensor<Stored>& x, const Sample<T>& sample) {
  REQUIRE(x.shape() == sample.shape);
  const std::vector<Stored> values = to_vector(x, 0);
  for (std::size_t i = 0; i < sample.values.size(); ++i) {
    CAPTURE(i);
    CHECK(is_same_value<Plain<T>>(static_cast<Plain<T>>(values[i]), sample.is_specified[i] ? sample.values[i] : 0));
  }
}

void unzip(const fs::path& archive, const char* member, const fs::path& to) {
  mz_zip_archive zip{};
  REQUIRE(mz_zip_reader_init_file(&zip, archive.c_str(), 0));
  CHECK(mz_zip_reader_extract_file_to_file(&zip, member, to.c_str(), 0));
  mz_zip_reader_end(&zip);
}

TEST_CASE("load gives the shape, the gaps and the values of every file that the release saved") {
  std::ptrdiff_t files = 0;
  visit_samples([&]<class T>(const Sample<T>& sample) {
    CAPTURE(sample.name);
    const auto x = mt::load<T>(saved_folder() / (sample.name + ".npz"));
    check_values(x, sample);
    CHECK(to_vector(x.mask(), false) == sample.is_specified);
    ++files;
  });
  CHECK(files == std::distance(fs::directory_iterator(saved_folder()), {}));
}

TEST_CASE("memory_map gives the data of each file once it is unzipped") {
  const fs::path unzipped = saved_folder().filename() += "-data.npy";
  visit_samples([&]<class T>(const Sample<T>& sample) {
    CAPTURE(sample.name);
    unzip(saved_folder() / (sample.name + ".npz"), "data.npy", unzipped);
    using Stored = std::conditional_t<std::is_same_v<T, mt::bfloat16>, float, T>;
    check_values(mt::memory_map<Stored>(unzipped), sample);
    fs::remove(unzipped);
  });
}

}  // namespace
}  // namespace release
