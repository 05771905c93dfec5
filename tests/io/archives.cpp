// Loading an .npz: its members, its mask, and what damage does to it.
#include <cmath>
#include <cstddef>

#include "bytes.hpp"

namespace {

using namespace mt;
using namespace file_bytes;
using Doubles = MaskedTensor<double>;

Member data_member() { return {"data.npy", npy("<f8", "(2, 3)", encode<double>({1, 50, 3, 4, 5, 60}))}; }
Member mask_member() { return {"mask.npy", npy("|b1", "(2, 3)", encode({false, true, false, false, false, true}))}; }
Doubles with_gaps() { return {{1, na, 3}, {4, 5, na}}; }
Doubles without_gaps() { return {{1, 50, 3}, {4, 5, 60}}; }

std::string with_mask_of(std::string_view type, std::string_view shape, std::string_view values) {
  return zip({data_member(), {"mask.npy", npy(type, shape, values)}});
}

std::vector<ZipOptions> kinds_of_archive() {
  return {{.method = stored},
          {.method = deflated},
          {.method = stored, .zip64 = true},
          {.method = deflated, .zip64 = true, .comment = "a comment"}};
}

}  // namespace

TEST_SUITE_BEGIN("files");

TEST_CASE("an archive loads stored or deflated, as ZIP or ZIP64, and its mask is true for missing") {
  for (const ZipOptions& kind : kinds_of_archive()) {
    CHECK(identical(loaded<double>(zip({data_member(), mask_member()}, kind)), with_gaps()));
    CHECK(identical(loaded<double>(zip({mask_member(), data_member()}, kind)), with_gaps()));
  }
  CHECK(identical(loaded<double>(zip({{"data", data_member().contents}, {"mask", mask_member().contents}})),
                  with_gaps()));
}

TEST_CASE("an archive of one array has no gaps, whatever its name") {
  CHECK(identical(loaded<double>(zip({{"arr_0.npy", data_member().contents}})), without_gaps()));
}

TEST_CASE("data and mask load from among other members, which are not read") {
  const Member fill_value = {"fill_value.npy", npy("<f8", "()", encode({1e20}))};
  CHECK(identical(loaded<double>(zip({fill_value, mask_member(), {"notes.txt", "some words"}, data_member()})),
                  with_gaps()));
}

TEST_CASE("load_member reads one array by its name, with no gaps") {
  const Member years = {"year.npy", npy(">i2", "(2,)", encode<std::int16_t>({1958, 2001}, std::endian::big))};
  for (const ZipOptions& kind : kinds_of_archive()) {
    const std::filesystem::path& path = sample_file(zip({data_member(), mask_member(), years}, kind));
    CHECK(identical(load_member<double>(path, "data"), without_gaps()));
    CHECK(identical(load_member<bool>(path, "mask"), !with_gaps().mask()));
    CHECK(identical(load_member<float>(path, "year.npy"), MaskedTensor<float>{1958, 2001}));
  }
}

TEST_CASE("as in NumPy, an exact name wins, and then the last member") {
  const auto holding = [](const char* name, int value) { return Member{name, npy("<i4", "()", encode({value}))}; };
  const std::filesystem::path& path =
      sample_file(zip({holding("a", 1), holding("a.npy", 2), holding("b.npy", 3), holding("b.npy", 4)}));
  CHECK(load_member<int>(path, "a").item() == 1);
  CHECK(load_member<int>(path, "b").item() == 4);
}

TEST_CASE("load_member says what it could not read") {
  const auto refusal_of = [](const std::string& bytes, const char* member) {
    const std::filesystem::path& path = sample_file(bytes);
    const std::string message = io_error_of(path, [&] { std::ignore = load_member<bool>(path, member); });
    CHECK(mentions(message, "mt::load_member: "));
    return message;
  };
  const std::string archive = zip({data_member(), {"notes.txt", "some words"}});
  CHECK(mentions(refusal_of(archive, "Data"), "no member 'Data'; it has the members 'data.npy', 'notes.txt'"));
  CHECK(mentions(refusal_of(archive, "data"), "member 'data' of"));
  CHECK(mentions(refusal_of(archive, "data"), "would change as bool"));
  CHECK(mentions(refusal_of(archive, "notes.txt"), "not a NumPy array"));
  CHECK(mentions(refusal_of(archive.substr(0, archive.size() - 1), "data"), "cut short"));
  CHECK(mentions(refusal_of(data_member().contents, "data"), "is a plain .npy"));
  CHECK(mentions(refusal_of("some words", "data"), "is not an .npz"));
  CHECK(mentions(refusal_of("", "data"), "is empty"));
}

TEST_CASE("any other archive is refused with the names of its members") {
  const std::string array = data_member().contents;
  CHECK(mentions(refusal(zip({{"x.npy", array}, {"y.npy", array}})), "'x.npy', 'y.npy'"));
  CHECK(mentions(refusal(zip({data_member(), data_member()})), "'data.npy', 'data.npy'"));
  CHECK(mentions(refusal(zip({mask_member(), {"time.npy", array}})), "load_member reads any one"));
  CHECK(mentions(refusal(zip(std::vector(40, data_member()))), "and 8 more"));
  CHECK(mentions(refusal(zip({})), "no members"));
  CHECK(mentions(refusal(zip({{"notes.txt", "some words"}})), "not a NumPy array"));
}

TEST_CASE("a mask broadcasts, as NumPy's scalar nomask does") {
  CHECK(identical(loaded<double>(with_mask_of("|b1", "()", encode({false}))), without_gaps()));
  CHECK(identical(loaded<double>(with_mask_of("|b1", "()", encode({true}))), unspecified<double>({2, 3})));
  CHECK(identical(loaded<double>(with_mask_of("|b1", "(2, 1)", encode({true, false}))),
                  Doubles{{na, na, na}, {4, 5, 60}}));
  CHECK(mentions(refusal(with_mask_of("|b1", "(2,)", encode({false, false}))), "does not broadcast"));
  CHECK(mentions(refusal(with_mask_of("|b1", "(1, 1, 3)", encode({true, true, true}))), "does not broadcast"));
}

TEST_CASE("a mask may be of integers, or in another order than its data, but not floating") {
  CHECK(
      identical(loaded<double>(with_mask_of("<i4", "(3,)", encode({256, 0, -1}))), Doubles{{na, 50, na}, {na, 5, na}}));
  const std::string by_columns = npy_with_header("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}",
                                                 encode<std::uint8_t>({0, 0, 1, 0, 0, 9}));
  CHECK(identical(loaded<double>(zip({data_member(), {"mask.npy", by_columns}})), with_gaps()));
  CHECK(mentions(refusal(with_mask_of("<f8", "()", encode({0.0}))), "mask of float64"));
}

TEST_CASE("a mask that hides nothing takes no memory") {
  const Doubles x = loaded<double>(with_mask_of("|b1", "(2, 3)", std::string(6, '\0')));
  CHECK(x.raw_mask().strides == Shape{0, 0});
}

TEST_CASE("hidden values never stand in the way of a conversion") {
  const Member second_hidden = {"mask.npy", npy("|b1", "(2,)", encode({false, true}))};
  const Member floating = {"data.npy", npy("<f8", "(2,)", encode({7.0, std::nan("")}))};
  const Member integers = {"data.npy", npy("<i4", "(2,)", encode({7, (1 << 24) + 1}))};
  CHECK(identical(loaded<int>(zip({floating, second_hidden})), MaskedTensor<int>{7, na}));
  CHECK(identical(loaded<float>(zip({integers, second_hidden})), MaskedTensor<float>{7, na}));
}

TEST_CASE("a member that was compressed a hundredfold loads") {
  constexpr std::size_t size = 600'000;
  const std::string array = npy("|u1", "(600001,)", std::string(size, '\2') + '\5');
  const std::string archive = zip({{"data.npy", array}}, {.method = deflated});
  REQUIRE(archive.size() < size / 100);
  CHECK(sum(loaded<std::uint8_t>(archive)).item() == (2 * size) + 5);
}

TEST_CASE("a directory and a header that lie together still cannot ask for memory") {
  const std::string header = npy("|u1", "(1125899906842624,)", "");
  const Member liar = {"data.npy", header + std::string(5000, '\0'), header.size() + (std::uint64_t{1} << 50U)};
  CHECK(mentions(refusal(zip({liar}, {.method = stored, .zip64 = true})), "corrupt"));
  CHECK(mentions(refusal(zip({liar}, {.method = deflated, .zip64 = true})), "corrupt"));
}

TEST_CASE("a deflate stream whose codes have no length is refused, whatever size it claims") {
  for (const std::uint64_t size : {std::uint64_t{1000}, std::uint64_t{100'000}, std::uint64_t{1} << 50U}) {
    const std::string header = npy("|u1", "(" + std::to_string(size) + ",)", "");
    const auto length = static_cast<std::uint16_t>(header.size());
    // A stored block, and then a last block whose tables are all zeros.
    const std::string stream = '\0' + encode<std::uint16_t>({length, static_cast<std::uint16_t>(~length)}) + header +
                               '\5' + std::string(16, '\0');
    const Member endless = {.name = "data.npy", .contents = stream, .claimed_size = length + size, .is_packed = true};
    CHECK(mentions(refusal(zip({endless}, {.method = deflated, .zip64 = true})), "corrupt"));
  }
}

TEST_CASE("a member that is shorter or longer than it should be is refused") {
  const std::string array = data_member().contents;
  for (const ZipOptions& kind : kinds_of_archive()) {
    CHECK(mentions(refusal(zip({{"data.npy", array.substr(0, array.size() - 1)}}, kind)), "cut short"));
    CHECK(mentions(refusal(zip({{"data.npy", array, array.size() + 1}}, kind)), "corrupt"));
    CHECK(mentions(refusal(zip({{"data.npy", array + '\0', array.size()}}, kind)), "corrupt"));
  }
}

TEST_CASE("encryption and other kinds of compression are refused by name") {
  CHECK(mentions(refusal(zip({data_member()}, {.flags = 1})), "is encrypted"));
  CHECK(mentions(refusal(zip({data_member()}, {.method = 14})), "compression method 14"));
}

TEST_CASE("a changed value fails the checksum") {
  std::string archive = zip({data_member(), mask_member()});
  archive[archive.find(encode({3.0}))] = 1;
  const std::string message = refusal(archive);
  CHECK(mentions(message, "'data.npy'"));
  CHECK(mentions(message, "checksum"));
}

TEST_CASE("an archive that is cut anywhere is refused") {
  for (const ZipOptions& kind : kinds_of_archive()) {
    const std::string whole = zip({data_member(), mask_member()}, kind);
    for (std::size_t size = 2; size < whole.size(); ++size) {
      CHECK(mentions(refusal(whole.substr(0, size)), "cut short"));
    }
  }
}

TEST_CASE("an archive with any one byte damaged is refused, or loads unchanged") {
  for (const ZipOptions& kind : kinds_of_archive()) {
    const std::string whole = zip({data_member(), mask_member()}, kind);
    for (std::size_t position = 0; position < whole.size(); ++position) {
      for (const int change : {0x03, 0xff}) {
        INFO("method ", kind.method, ", ZIP64 ", kind.zip64, ", byte ", position, " xor ", change);
        std::string damaged = whole;
        damaged[position] = static_cast<char>(damaged[position] ^ change);
        if (refusal(damaged).empty()) CHECK(identical(loaded<double>(damaged), with_gaps()));
      }
    }
  }
}

TEST_SUITE_END();
