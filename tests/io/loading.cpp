// Loading one array: headers, types and conversions.
#include <sys/stat.h>

#include <cmath>
#include <cstdlib>
#include <limits>
#include <utility>

#include "bytes.hpp"

namespace {

using namespace mt;
using namespace file_bytes;
using Doubles = MaskedTensor<double>;

std::string one_to_six() { return encode<double>({1, 2, 3, 4, 5, 6}); }

std::string shape_of_ones(int rank) {
  std::string shape = "(";
  for (int axis = 0; axis < rank; ++axis) shape += "1, ";
  return shape + ")";
}

template <class T>
void check_both_byte_orders(const std::string& code, T first, T second) {
  INFO(code);
  const MaskedTensor<T> expected = {first, second};
  CHECK(identical(loaded<T>(npy("<" + code, "(2,)", encode({first, second}))), expected));
  CHECK(identical(loaded<T>(npy(">" + code, "(2,)", encode({first, second}, std::endian::big))), expected));
}

template <class T>
std::string scalar(std::string_view type, T value) {
  return npy(type, "()", encode({value}));
}

}  // namespace

TEST_SUITE_BEGIN("files");

TEST_CASE("every NumPy number type loads in both byte orders") {
  check_both_byte_orders("b1", true, false);
  check_both_byte_orders<std::int8_t>("i1", -128, 127);
  check_both_byte_orders<std::uint8_t>("u1", 1, 255);
  check_both_byte_orders<std::int16_t>("i2", -2, 0x0102);
  check_both_byte_orders<std::uint16_t>("u2", 0xfffe, 0x0102);
  check_both_byte_orders<std::int32_t>("i4", -2, 0x01020304);
  check_both_byte_orders<std::uint32_t>("u4", 0xfffffffe, 0x01020304);
  check_both_byte_orders<std::int64_t>("i8", -2, 0x0102030405060708);
  check_both_byte_orders<std::uint64_t>("u8", 0xfffffffffffffffe, 0x0102030405060708);
  check_both_byte_orders("f2", float16(0.1F), float16(-65504.0F));
  check_both_byte_orders("f4", 0.1F, -INFINITY);
  check_both_byte_orders("f8", 0.1, std::nan(""));
}

TEST_CASE("a type may be spelled in the other ways that NumPy reads") {
  for (const char* type : {"=f8", "f8", "d", "float64"}) {
    CHECK(loaded<double>(npy(type, "()", encode({0.1}, std::endian::native))).item() == 0.1);
  }
}

TEST_CASE("Fortran order loads with the first axis running fastest") {
  const Doubles x =
      loaded<double>(npy_with_header("{'descr': '<f8', 'fortran_order': True, 'shape': (2, 1, 3)}", one_to_six()));
  CHECK(identical(x, Doubles{{{1, 3, 5}}, {{2, 4, 6}}}));
}

TEST_CASE("headers load in all three formats, as Python 2 and other programs write them") {
  for (const int version : {1, 2, 3}) {
    for (const char* dictionary : {"{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }    \n",
                                   "{u'descr': u'<f8', u'fortran_order': False, u'shape': (2L, 3L), }\n",
                                   R"({"shape":(2,3,),"fortran_order":False,"descr":"<f8"})",
                                   " { 'descr' : '<f8' ,\n\t'fortran_order' : False , 'shape' : ( 2 , 3 ) }\r\n"}) {
      INFO(dictionary);
      const Doubles x = loaded<double>(npy_with_header(dictionary, one_to_six(), version));
      CHECK(identical(x, Doubles{{1, 2, 3}, {4, 5, 6}}));
    }
  }
  const std::string padded = "{'descr': '<f8', 'fortran_order': False, 'shape': (6,)}" + std::string(70000, ' ');
  CHECK(loaded<double>(npy_with_header(padded, one_to_six(), 2)).size() == 6);
  CHECK(mentions(refusal(npy_with_header("{}", "", 4)), "format 4.0"));
}

TEST_CASE("0-d and empty arrays load, and up to sixteen axes") {
  CHECK(identical(loaded<double>(scalar("<f8", 2.5)), full<double>({}, 2.5)));
  CHECK(loaded<double>(npy("<i8", "(3, 0)", "")).shape() == Shape{3, 0});
  CHECK(loaded<double>(npy("<f8", shape_of_ones(16), encode({1.0}))).rank() == 16);
  CHECK(mentions(refusal(npy("<f8", shape_of_ones(17), encode({1.0}))), "17 axes"));
}

TEST_CASE("any byte but zero loads as true") {
  const Mask x = loaded<bool>(npy("|b1", "(4,)", encode<std::uint8_t>({0, 1, 2, 255})));
  CHECK(identical(x, Mask{false, true, true, true}));
  CHECK(sum(x).item() == 3);
}

TEST_CASE("bytes after the data are ignored, as NumPy ignores them") {
  CHECK(identical(loaded<double>(npy("<f8", "(2,)", one_to_six())), Doubles{1, 2}));
}

TEST_CASE("a type that no tensor holds is refused by name") {
  for (const auto& [type, cause] : {std::pair{"<c16", "complex"},
                                    {"|O", "Python objects"},
                                    {"<U8", "strings"},
                                    {"|S3", "strings"},
                                    {"<M8[ns]", "dates"},
                                    {"|V2", "raw bytes"},
                                    {"<f16", "long double"},
                                    {"<i3", "'<i3'"},
                                    {"", "unknown type"}}) {
    CHECK(mentions(refusal(npy(type, "(1,)", one_to_six())), cause));
  }
  const char* const record = "{'descr': [('a', '<i4'), ('b', '<f4')], 'fortran_order': False, 'shape': (1,)}";
  CHECK(mentions(refusal(npy_with_header(record, one_to_six())), "structured"));
}

TEST_CASE("a pickle is refused as one, with the way to save its array") {
  for (const std::string start : {"\x80\2cnumpy.ma.core\n_mareconstruct\n", "\x80\4\x95"}) {
    CHECK(mentions(refusal(start), "is a Python pickle; save the array with numpy.savez"));
  }
}

TEST_CASE("a malformed header is refused") {
  for (const char* dictionary :
       {"", "{", "{}", "{'descr", "{'descr': '<f8', 'fortran_order': False}",
        "{'descr': '<f8', 'fortran_order': 0, 'shape': (6,)}", "{'descr': '<f8' 'fortran_order': False, 'shape': (6,)}",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (6,)} 1",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (6,), 'shape': (1,)}",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (6,), 'units': 'K'}"}) {
    CHECK(mentions(refusal(npy_with_header(dictionary, one_to_six())), "corrupt header"));
  }
  for (const char* shape : {"6", "(-1,)", "(2 3)", "(2.0, 3)", "(,)", "(9223372036854775808,)"}) {
    CHECK(mentions(refusal(npy("<f8", shape, one_to_six())), "corrupt header"));
  }
}

TEST_CASE("a header cannot ask for more memory than its file holds") {
  CHECK(mentions(refusal(npy("<f8", "(1000000, 1000000)", one_to_six())), "needs 8000000000000 bytes, but 48"));
  CHECK(mentions(refusal(std::string("\x93NUMPY\2\0\xff\xff\xff\xff{}", 14)), "cut short"));
  // In 64 bits, the sizes of these wrap round to 0, 48 and 0 bytes.
  for (const char* shape : {"(4294967296, 4294967296)", "(2305843009213693958,)", "(0, 4611686018427387904, 4)"}) {
    CHECK(mentions(refusal(npy("<f8", shape, one_to_six())), "too large"));
  }
  // Its bytes could be counted, but no tensor has such an axis.
  CHECK(mentions(refusal(npy("|u1", "(0, 576460752303423489)", "")), "too large"));
}

TEST_CASE("a .npy that is cut anywhere is refused") {
  const std::string whole = npy("<f8", "(2, 3)", one_to_six());
  CHECK(mentions(refusal(""), "is empty"));
  for (std::size_t size = 1; size < whole.size(); ++size) CHECK(mentions(refusal(whole.substr(0, size)), "cut short"));
}

TEST_CASE("what is no NumPy file is refused") {
  CHECK(mentions(refusal("time,value\n1,2\n"), "neither a .npy nor an .npz"));

  const Folder folder;
  std::filesystem::create_directory(folder / "folder");
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const auto refusal_of = [&](const char* name) {
    return io_error_of(folder / name, [&] { std::ignore = load<double>(folder / name); });
  };
  CHECK(mentions(refusal_of("absent"), "cannot be opened"));
  CHECK(mentions(refusal_of("folder"), "is a folder"));
  CHECK(mentions(refusal_of("pipe"), "not a regular file"));
}

TEST_CASE("floating values round to any floating type") {
  CHECK(identical(loaded<float>(npy("<f8", "(2,)", encode({0.1, 1e300}))), MaskedTensor<float>{0.1F, INFINITY}));
}

TEST_CASE("other conversions load only if no value changes") {
  CHECK(loaded<std::uint8_t>(scalar("<i4", 255)).item() == 255);
  CHECK(mentions(refusal<std::uint8_t>(scalar("<i4", 256)), "int32 values that would change as uint8"));
  CHECK(mentions(refusal<std::uint32_t>(scalar("<i4", -1)), "would change"));

  CHECK(loaded<int>(scalar("<f8", -3.0)).item() == -3);
  for (const double value : {2.5, 2147483648.0, std::nan(""), HUGE_VAL}) {
    CHECK(mentions(refusal<int>(scalar("<f8", value)), "float64 values that would change as int32"));
  }

  CHECK(loaded<bool>(scalar("<i4", 1)).item());
  CHECK(mentions(refusal<bool>(scalar("<i4", 2)), "would change"));
  CHECK(loaded<float>(scalar("|b1", true)).item() == 1);
}

TEST_CASE("integers load as floating values only if those are exact") {
  CHECK(loaded<float>(scalar("<i4", 1 << 24)).item() == 16777216.0F);
  CHECK(mentions(refusal<float>(scalar("<i4", (1 << 24) + 1)), "int32 values that would change as float32"));
  CHECK(loaded<bfloat16>(scalar<std::uint8_t>("|u1", 255)).item() == 255.0F);
  CHECK(mentions(refusal<bfloat16>(scalar<std::int16_t>("<i2", 257)), "would change"));
  CHECK(mentions(refusal<float16>(scalar<std::uint16_t>("<u2", 65535)), "would change"));
  CHECK(loaded<double>(scalar("<i8", std::numeric_limits<std::int64_t>::min())).item() == -0x1p63);
  CHECK(mentions(refusal<double>(scalar("<i8", std::numeric_limits<std::int64_t>::max())), "would change"));
  CHECK(mentions(refusal<double>(scalar("<u8", std::numeric_limits<std::uint64_t>::max())), "would change"));
}

TEST_CASE("each file below MT_TEST_DATA loads, or is refused by name" *
          doctest::skip(std::getenv("MT_TEST_DATA") == nullptr)) {
  const char* const root = std::getenv("MT_TEST_DATA");
  if (root == nullptr) return;
  int files = 0;
  int refused = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() != ".npy" && path.extension() != ".npz") continue;
    INFO(path.string());
    ++files;
    if (!io_error_of(path, [&] { std::ignore = load<double>(path); }).empty()) ++refused;
  }
  MESSAGE("of ", files, " files, ", refused, " were refused");
  CHECK(files > 0);
}

TEST_SUITE_END();
