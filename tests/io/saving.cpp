// Saving: what is written, and how it replaces what was there.
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <fstream>

#include "bytes.hpp"
#include "support/settings.hpp"

namespace {

using namespace mt;
using namespace file_bytes;
using Doubles = MaskedTensor<double>;
using Names = std::vector<std::string>;
namespace fs = std::filesystem;

template <class T>
std::string saved(const MaskedTensor<T>& x) {
  const Folder folder;
  save(folder / "x.npz", x);
  return read_file(folder / "x.npz");
}

template <class T>
bool survives(const MaskedTensor<T>& x) {
  return identical(loaded<T>(saved(x)), x);
}

bool holds(const std::string& archive, const std::string& member) { return archive.find(member) != std::string::npos; }

std::string failure_to_save(const fs::path& path, const Doubles& x = {1, na}) {
  return io_error_of(path, [&] { save(path, x); });
}

template <class T>
void check_type(const std::string& code) {
  INFO(code);
  const MaskedTensor<T> x = {{1, na, 0}, {na, 1, 1}};
  const std::string native = sizeof(T) == 1 ? "|" : std::endian::native == std::endian::little ? "<" : ">";
  CHECK(holds(saved(x), npy(native + code, "(2, 3)", "")));
  CHECK(survives(x));
}

/// Makes writes fail beyond a size, as they do on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : old_handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &old_limit_);
    const rlimit limit = {.rlim_cur = bytes, .rlim_max = old_limit_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &old_limit_);
    std::signal(SIGXFSZ, old_handler_);
  }

 private:
  void (*old_handler_)(int);
  rlimit old_limit_ = {};
};

}  // namespace

TEST_SUITE_BEGIN("files");

TEST_CASE("save writes zeros under the gaps, and a mask that is true for missing") {
  const std::string archive = saved(hide_equal(MaskedTensor<std::uint8_t>{1, 50, 3}, 50));
  CHECK(holds(archive, "data.npy" + npy("|u1", "(3,)", encode<std::uint8_t>({1, 0, 3}))));
  CHECK(holds(archive, "mask.npy" + npy("|b1", "(3,)", encode({false, true, false}))));
}

TEST_CASE("identical tensors give identical files") {
  CHECK(saved(transpose(hide_equal(Doubles{{1, 3}, {50, 4}}, 50))) == saved(Doubles{{1, na}, {3, 4}}));
  CHECK(saved(ones<double>({2})) == saved(filled(Doubles{1, na}, 1)));
}

TEST_CASE("save leaves the program's result of localtime alone") {
  const std::time_t midsummer_2000 = 961'545'600;
  const std::tm* const date = std::localtime(&midsummer_2000);
  CHECK(!saved(Doubles{1, na}).empty());
  CHECK(date->tm_year == 100);
}

TEST_CASE("a file does not depend on the tensor's device") {
  const MaskedTensor<bfloat16> x = {{1, na, 3}, {na, 5, 6}};
  CHECK(saved(transpose(x.to(test::device()))) == saved(transpose(x)));
  CHECK(saved(unspecified<int>({3}, test::device())) == saved(unspecified<int>({3})));
}

TEST_CASE("every type is saved under NumPy's name for it, and bfloat16 as float32") {
  check_type<bool>("b1");
  check_type<std::int8_t>("i1");
  check_type<std::uint8_t>("u1");
  check_type<std::int16_t>("i2");
  check_type<std::uint16_t>("u2");
  check_type<std::int32_t>("i4");
  check_type<std::uint32_t>("u4");
  check_type<std::int64_t>("i8");
  check_type<std::uint64_t>("u8");
  check_type<float16>("f2");
  check_type<bfloat16>("f4");
  check_type<float>("f4");
  check_type<double>("f8");
}

TEST_CASE("every bfloat16 comes back as it was") {
  std::vector<bfloat16> values(65536);
  for (std::size_t bits = 0; bits < values.size(); ++bits) values[bits].bits = static_cast<std::uint16_t>(bits);
  CHECK(survives(from_range({values.size()}, values)));
}

TEST_CASE("every shape and layout comes back as it was") {
  const Doubles x = {{1, na, 3}, {4, 5, na}};
  CHECK(survives(flip(transpose(x), 0)));
  CHECK(survives(broadcast_to(x, {2, 2, 3})));
  CHECK(survives(reshape(x, {1, 1, 1, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 1, 1, 3})));
  CHECK(survives(slice(x, {0, 0})));
  CHECK(survives(slice(x, {0, 1})));
  CHECK(survives(unspecified<double>({4})));
  CHECK(survives(zeros<double>({2, 0, 3})));
}

TEST_CASE("a large tensor is saved in order, whichever axis its pieces run along") {
  const MaskedTensor<std::uint8_t> x = hide_equal(cast<std::uint8_t>(arange<int>(2'200'002) % 251), 7);
  CHECK(survives(reshape(x, {2, 1, 1'100'001})));
  CHECK(survives(transpose(reshape(x, {3, 733'334}))));
}

TEST_CASE("save needs no whole copy of a view") {
  const Folder folder;
  const Doubles x = broadcast_to(Doubles{1, na}, {2'000'000, 2});
  release_cached_memory();
  save(folder / "x.npz", x);
  CHECK(memory_use().cached < 4'000'000 * sizeof(double));
}

TEST_CASE("save replaces a file in one step and leaves nothing else") {
  const Folder folder;
  write_file(folder / "x.npz", "old");
  std::ifstream early_reader(folder / "x.npz");
  save(folder / "x.npz", Doubles{1, na});

  std::string seen;
  early_reader >> seen;
  CHECK(seen == "old");
  CHECK(identical(load<double>(folder / "x.npz"), Doubles{1, na}));
  CHECK(folder.listing() == Names{"x.npz"});
}

TEST_CASE("a save that fails part way leaves the old file, and nothing else") {
  const Folder folder;
  const fs::path path = folder / "x.npz";
  const Doubles x = ones<double>({20'000});
  const rlim_t size = saved(x).size();
  write_file(path, "old");
  for (const rlim_t room : {rlim_t{0}, size / 2, size - 1}) {
    // The limit ends before any report, as it applies to a log file too.
    CHECK(mentions(io_error_of(path,
                               [&] {
                                 const FileSizeLimit limit(room);
                                 save(path, x);
                               }),
                   "cannot be written"));
    CHECK(read_file(path) == "old");
    CHECK(folder.listing() == Names{"x.npz"});
  }
}

TEST_CASE("a replaced file keeps its permissions, and a new one gets the usual ones") {
  const Folder folder;
  write_file(folder / "usual", "");
  save(folder / "x.npz", Doubles{1});
  CHECK(fs::status(folder / "x.npz").permissions() == fs::status(folder / "usual").permissions());

  constexpr fs::perms unusual = fs::perms::owner_all | fs::perms::group_write;
  fs::permissions(folder / "x.npz", unusual);
  save(folder / "x.npz", Doubles{2});
  CHECK(fs::status(folder / "x.npz").permissions() == unusual);
}

TEST_CASE("a read-only file is not replaced" * doctest::skip(::geteuid() == 0)) {
  const Folder folder;
  write_file(folder / "x.npz", "old");
  fs::permissions(folder / "x.npz", fs::perms::owner_read);
  CHECK(mentions(failure_to_save(folder / "x.npz"), "cannot be written"));
  CHECK(read_file(folder / "x.npz") == "old");
}

TEST_CASE("save writes through symbolic links, to a file that may not exist yet") {
  const Folder folder;
  fs::create_directory(folder / "inner");
  fs::create_symlink("inner/second", folder / "first");
  fs::create_symlink("x.npz", folder / "inner/second");
  for (const double value : {1, 2}) {
    save(folder / "first", Doubles{value});
    CHECK(fs::is_symlink(folder / "first"));
    CHECK(load<double>(folder / "inner/x.npz").item() == value);
  }
}

TEST_CASE("save takes the longest name that a file can have") {
  const Folder folder;
  const std::string name(255, 'x');
  save(folder / name, Doubles{1});
  CHECK(folder.listing() == Names{name});
}

TEST_CASE("save refuses what it cannot replace") {
  const Folder folder;
  fs::create_directory(folder / "folder");
  fs::create_symlink("loop", folder / "loop");
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  CHECK(mentions(failure_to_save(folder / "folder"), "is a folder"));
  CHECK(mentions(failure_to_save(folder / "loop"), "form a loop"));
  CHECK(mentions(failure_to_save(folder / "pipe"), "not a regular file"));
  CHECK(mentions(failure_to_save(folder / "absent/x.npz"), "cannot be written"));
  CHECK(mentions(failure_to_save(""), "cannot be written"));
  CHECK(folder.listing() == Names{"folder", "loop", "pipe"});
}

TEST_SUITE_END();
