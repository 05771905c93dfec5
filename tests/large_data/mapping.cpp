// Files mapped into memory.
#include <fstream>
#include <sstream>

#include "../../docs/examples/chunks.hpp"
#include "io/bytes.hpp"
#include "mt/memory_map.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using file_bytes::encode;
using file_bytes::Folder;
using file_bytes::mentions;
using file_bytes::npy;
using file_bytes::npy_with_header;
using file_bytes::write_file;

template <class T>
MaskedTensor<T> mapped(std::string_view bytes) {
  const Folder folder;
  write_file(folder / "x.npy", bytes);
  return memory_map<T>(folder / "x.npy");
}

/// Why `bytes` cannot be mapped; empty if they can.
template <class T = float>
std::string refusal(std::string_view bytes) {
  const std::filesystem::path& path = file_bytes::sample_file(bytes);
  std::string message = file_bytes::io_error_of(path, [&] { std::ignore = memory_map<T>(path); });
  CHECK((message.empty() || message.starts_with("mt::memory_map: ")));
  return message;
}

template <class T>
void check_type(std::string_view code) {
  CAPTURE(code);
  const auto x = mapped<T>(npy(code, "(3,)", encode<T>({T(1), T(0), T(1)})));
  CHECK(shown(cast<int>(x)) == "[1, 0, 1]");
}

std::string six_floats() { return npy("<f4", "(2, 3)", encode<float>({1, 2, -999, 4, -999, -999})); }

}  // namespace

TEST_SUITE("memory_map") {
  TEST_CASE("every type that NumPy has is mapped") {
    check_type<bool>("|b1");
    check_type<std::int8_t>(">i1");
    check_type<std::uint8_t>("|u1");
    check_type<std::int16_t>("<i2");
    check_type<std::uint16_t>("<u2");
    check_type<std::int32_t>("<i4");
    check_type<std::uint32_t>("<u4");
    check_type<std::int64_t>("<i8");
    check_type<std::uint64_t>("<u8");
    check_type<float16>("<f2");
    check_type<float>("<f4");
    check_type<double>("<f8");
  }

  TEST_CASE("a mapped file is sliced and masked with no copy of its data") {
    const std::size_t before = memory_use().live;
    const auto x = mapped<float>(six_floats() + "bytes after the data");
    CHECK(memory_use().live == before);
    CHECK(data_address(hide_equal(slice(x, {1}), -999)) == x.raw_data().pointer + 3);
    CHECK(shown(x.to(device())) == "[[1, 2, -999], [4, -999, -999]]");
    CHECK(shown(summarise(x).mean()) == "[2.5, 2, --]");
  }

  TEST_CASE("Fortran order, a single number and an empty array are mapped") {
    const auto x = mapped<std::int8_t>(npy_with_header("{'descr': '|i1', 'fortran_order': True, 'shape': (2, 3, 2)}",
                                                       encode<std::int8_t>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})));
    CHECK(shown(x) == "[[[0, 6], [2, 8], [4, 10]], [[1, 7], [3, 9], [5, 11]]]");
    CHECK(x.raw_data().strides == Shape{1, 2, 6});
    CHECK(mapped<double>(npy("<f8", "()", encode({2.5}))).item() == 2.5);
    CHECK(mapped<double>(npy("<f8", "(4, 0)", "")).shape() == Shape{4, 0});
  }

  TEST_CASE("no write reaches the file, even from the only tensor that maps it") {
    const Folder folder;
    write_file(folder / "x.npy", six_floats());
    const auto fresh = [&] { return memory_map<float>(folder / "x.npy"); };
    auto x = fresh();
    x.set({0, 0}, 7);
    CHECK(x.at(0, 0) == 7);
    x = fresh();
    x += 1;
    CHECK(x.at(0, 0) == 2);
    x = fresh();
    x.assign({0}, 0);
    CHECK((fresh() * 2).at(0, 1) == 4);
    CHECK(file_bytes::read_file(folder / "x.npy") == six_floats());
  }

  TEST_CASE("the mapping lasts as long as its last view, and outlives the file's name") {
    const Folder folder;
    const auto is_mapped = [&] {
      std::ostringstream regions;
      regions << std::ifstream("/proc/self/maps").rdbuf();
      return regions.str().find((folder / "x.npy").string()) != std::string::npos;
    };
    write_file(folder / "x.npy", six_floats());
    auto row = slice(memory_map<float>(folder / "x.npy"), {1});
    save(folder / "x.npy", zeros<float>({1}));
    CHECK(shown(row) == "[4, -999, -999]");
    if (!std::filesystem::exists("/proc/self/maps")) return;
    CHECK(is_mapped());
    row = row + 1;
    CHECK_FALSE(is_mapped());
  }

  TEST_CASE("a file that is cut anywhere is refused") {
    const std::string whole = six_floats();
    CHECK(mentions(refusal(""), "is empty"));
    for (std::size_t size = 1; size < whole.size(); ++size)
      CHECK(mentions(refusal(whole.substr(0, size)), "cut short"));
  }

  TEST_CASE("what cannot be used as it lies is refused, with the way out") {
    CHECK(mentions(refusal(file_bytes::zip({{"data.npy", six_floats()}})), "is an .npz"));
    CHECK(mentions(refusal("1,2,3\n4,5,6"), "is not a .npy file"));
    CHECK(mentions(refusal<double>(six_floats()), "holds float32, not float64; map it as float32"));
    CHECK(mentions(refusal<bfloat16>(npy("<f2", "(0,)", "")), "holds float16, not bfloat16"));
    CHECK(mentions(refusal(npy(">f4", "(1,)", "abcd")), "is big-endian"));
    CHECK(mentions(refusal(npy("<c8", "(1,)", "abcdefgh")), "complex"));
    CHECK(mentions(refusal(npy_with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (1,)}", "abcd")),
                   "at byte 65, which is not aligned for float32"));

    const Folder folder;
    CHECK_ERROR(memory_map<float>(folder / "absent"), IoError, "mt::memory_map", "absent", "cannot be opened");
    CHECK_ERROR(memory_map<float>(folder / "."), IoError, "is a folder");
  }

  TEST_CASE("bool bytes other than 0 and 1 are refused, but can be mapped as uint8") {
    const std::string odd = npy("|b1", "(70000,)", std::string(69999, 1) + "\xff");
    CHECK(mentions(refusal<bool>(odd), "a bool of 255 at byte " + std::to_string(odd.size() - 1)));
    CHECK(all(mapped<std::uint8_t>(odd) != 0).item());
  }
}

}  // namespace mt::test
