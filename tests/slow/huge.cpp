// More than 2^31 elements on the CPU, each checked by arithmetic, and a file above 4 GiB. It takes 13 GiB of memory and
// 9 GB of disk.
#include <cstdint>
#include <fstream>
#include <memory>

#include "io/bytes.hpp"
#include "mt/memory_map.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Bytes = MaskedTensor<std::uint8_t>;

constexpr index_t columns = 1'000'003;
constexpr index_t rows = 2'160;
constexpr index_t size = rows * columns;

/// Prime periods, so that a position that wraps at a power of two finds another element.
constexpr index_t value_period = 251;
constexpr index_t gap_period = 1009;
constexpr index_t gaps = (size + gap_period - 1) / gap_period;
static_assert(size - gaps > (index_t{1} << 31) + columns);

/// Two values that are nowhere else.
constexpr index_t place_of_highest = size - 5;
constexpr index_t place_of_lowest = size - 9;

constexpr int no_value = -1;

int element(index_t i) {
  if (i % gap_period == 0) return no_value;
  if (i == place_of_highest || i == place_of_lowest) return i == place_of_highest ? 254 : 0;
  return static_cast<int>(1 + i % value_period);
}

/// The position of the element that comes after `k` other specified ones.
index_t specified_place(index_t k) { return k + k / (gap_period - 1) + 1; }

const Bytes& huge() {
  static const Bytes x = [] {
    const std::shared_ptr<std::uint8_t[]> memory(new std::uint8_t[2 * size]);
    std::uint8_t* const values = memory.get();
    for (index_t i = 0; i < size; ++i) {
      values[i] = static_cast<std::uint8_t>(element(i));
      values[size + i] = element(i) == no_value ? 0 : 1;
    }
    return borrow<std::uint8_t>({size}, {values}, {reinterpret_cast<const bool*>(values + size)}, {}, memory);
  }();
  return x;
}

/// The first position at which `result`, of `length` elements, is not `expected(position)`; -1 if there is none.
template <class T, class Expected>
index_t first_wrong(const MaskedTensor<T>& result, index_t length, Expected expected) {
  const MaskedTensor<T> flat = flatten(result);
  REQUIRE(flat.size() == length);
  const Strided<T> values = flat.raw_data();
  const Strided<bool> mask = flat.raw_mask();
  const index_t value_step = values.strides[0];
  const index_t mask_step = mask.strides[0];
  for (index_t i = 0; i < length; ++i) {
    if ((mask.pointer[i * mask_step] ? static_cast<index_t>(values.pointer[i * value_step]) : no_value) !=
        expected(i)) {
      return i;
    }
  }
  return -1;
}

}  // namespace

TEST_SUITE("huge") {
  TEST_CASE("elementwise operations") {
    const auto with_mirror_image = [](index_t i) {
      const int a = element(i);
      const int b = element(size - 1 - i);
      return a == no_value || b == no_value ? no_value : (a + b) % 256;
    };
    CHECK(first_wrong(huge() + flip(huge(), 0), size, with_mirror_image) == -1);
    const auto halves = [](index_t i) { return element(i) == no_value ? 0 : element(i) / 2; };
    CHECK(first_wrong(filled(cast<std::uint8_t>(cast<float16>(huge()) * 0.5), 0), size, halves) == -1);
  }

  TEST_CASE("a transposed copy") {
    const auto turned = [](index_t i) { return element(i % rows * columns + i / rows); };
    CHECK(first_wrong(contiguous(transpose(reshape(huge(), {rows, columns}))), size, turned) == -1);
  }

  TEST_CASE("reductions, of everything and along each axis") {
    std::vector<index_t> row_totals(rows);
    std::vector<index_t> column_totals(columns);
    index_t total = 0;
    index_t squares = 0;
    for (index_t row = 0; row < rows; ++row) {
      for (index_t column = 0; column < columns; ++column) {
        const index_t value = std::max(element(row * columns + column), 0);
        row_totals[row] += value;
        column_totals[column] += value;
        squares += value * value;
      }
      total += row_totals[row];
    }
    const double average = static_cast<double>(total) / (size - gaps);
    CHECK(count(huge()).item() == size - gaps);
    CHECK(sum(huge()).item() == static_cast<std::uint64_t>(total));
    CHECK(mean(huge()).item() == doctest::Approx(average).epsilon(1e-12));
    CHECK(var(huge()).item() ==
          doctest::Approx(static_cast<double>(squares) / (size - gaps) - average * average).epsilon(1e-10));
    CHECK(argmax(huge()).item() == place_of_highest);
    CHECK(argmin(huge()).item() == place_of_lowest);
    CHECK_FALSE(all(huge()).item());
    const Bytes table = reshape(huge(), {rows, columns});
    CHECK(first_wrong(sum(table, 1), rows, [&](index_t row) { return row_totals[row]; }) == -1);
    CHECK(first_wrong(sum(table, 0), columns, [&](index_t column) { return column_totals[column]; }) == -1);
  }

  TEST_CASE("counts pass 2^32") {
    const auto thrice = broadcast_to(huge(), {3, size});
    CHECK(count(thrice).item() == 3 * (size - gaps));
    const auto halves = broadcast_to(MaskedTensor<float>{0, 1}, {size * 2, 2});
    CHECK(mean(halves).item() == 0.5F);
    CHECK(sum(broadcast_to(ones<bool>({columns}), {2 * rows, columns})).item() == 2 * size);
  }

  TEST_CASE("masked_select and compressed") {
    const auto specified = [](index_t k) { return element(specified_place(k)); };
    CHECK(first_wrong(compressed(huge()), size - gaps, specified) == -1);
    const auto backwards = [](index_t k) { return element(size - 1 - specified_place(k)); };
    CHECK(first_wrong(masked_select(contiguous(flip(huge(), 0)), huge().mask()), size - gaps, backwards) == -1);
    CHECK(to_vector(nonzero(huge() == 254), 0) == std::vector<index_t>{place_of_highest});
  }

  TEST_CASE("masked_scatter") {
    const auto spread = [](index_t i) { return i % gap_period == 0 ? no_value : element(i - i / gap_period - 1); };
    const Bytes source = slice(huge(), {range(0, size - gaps)});
    CHECK(first_wrong(masked_scatter(huge(), huge().mask(), source), size, spread) == -1);
  }

  TEST_CASE("stacking, past 2^32 too") {
    const auto twice = [](index_t i) { return element(i < size ? i : i - size); };
    CHECK(first_wrong(stack({huge(), huge()}), 2 * size, twice) == -1);
    const std::vector<Bytes> halves = chunk(huge(), 2);
    const auto interleaved = [](index_t i) { return element(i % 2 * (size / 2) + i / 2); };
    CHECK(first_wrong(stack(halves, 1), size, interleaved) == -1);
    const auto exchanged = [](index_t i) { return element((i + size / 2) % size); };
    CHECK(first_wrong(cat({halves[1], halves[0]}), size, exchanged) == -1);
  }

  TEST_CASE("an archive whose members each pass 4 GiB comes back as it was") {
    const file_bytes::Folder folder;
    save(folder / "x.npz", broadcast_to(huge(), {2, size}));
    CHECK(std::filesystem::file_size(folder / "x.npz") > std::uintmax_t{8} << 30U);
    const auto twice = [](index_t i) { return element(i < size ? i : i - size); };
    CHECK(first_wrong(load<std::uint8_t>(folder / "x.npz"), 2 * size, twice) == -1);
  }

  TEST_CASE("a .npy above 4 GiB loads and maps") {
    const file_bytes::Folder folder;
    const std::filesystem::path path = folder / "x.npy";
    const std::string header = file_bytes::npy("<i2", "(" + std::to_string(size) + ",)", "");
    file_bytes::write_file(path, header);
    std::filesystem::resize_file(path, header.size() + 2 * size - 2);
    std::ofstream(path, std::ios::app) << file_bytes::encode<std::int16_t>({7});
    for (const auto open : {load<std::int16_t>, memory_map<std::int16_t>}) {
      const MaskedTensor<std::int16_t> x = open(path);
      CHECK(argmax(x).item() == size - 1);
      CHECK(sum(x).item() == 7);
    }
  }
}

}  // namespace mt::test
