// Grouped reductions: small answers, errors, accuracy, and sizes that a plain loop over the groups could not finish.
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <limits>

#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("groups") {
  TEST_CASE("each grouped reduction skips gaps and unlabelled positions") {
    const auto x = hiding({1, not_a_number, 3, 8, 100, 5}, {true, false, true, true, true, false});
    const auto labels = hiding<int>({0, 0, 0, 3, 99, 1}, {true, true, true, true, false, true});
    CHECK(shown(count_by(x, 0, labels, 4)) == "[2, 0, 0, 1]");
    CHECK(shown(sum_by(x, 0, labels, 4)) == "[4, --, --, 8]");
    CHECK(shown(sum_by(x, 0, labels, 4, {.min_count = 0})) == "[4, 0, 0, 8]");
    CHECK(shown(mean_by(x, 0, labels, 4)) == "[2, --, --, 8]");
    CHECK(shown(mean_by(x, 0, labels, 4, {.min_count = 2})) == "[2, --, --, --]");
    CHECK(shown(var_by(x, 0, labels, 4)) == "[1, --, --, 0]");
    CHECK(shown(var_by(x, 0, labels, 4, {.ddof = 1})) == "[2, --, --, --]");
    CHECK(shown(amin_by(x, 0, labels, 4)) == "[1, --, --, 8]");
    CHECK(shown(amax_by(x, -1, labels, 4)) == "[3, --, --, 8]");
  }

  TEST_CASE("a label out of range is named, even on a gap, and the device stays usable") {
    const auto x = tensor({1, na, 3});
    CHECK_ERROR(mean_by(x, 0, tensor<index_t>({0, 12, 1}), 12), IndexError, "mean_by", "label 12", "position 1",
                "12 groups");
    CHECK_ERROR(sum_by(x, 0, tensor<std::int8_t>({0, 1, -1}), 300), IndexError, "label -1", "position 2");
    const auto largest = full<std::uint64_t>({3}, std::numeric_limits<std::uint64_t>::max(), device());
    CHECK_ERROR(amax_by(x, 0, largest, 2), IndexError, "label 18446744073709551615");
    CHECK_ERROR(count_by(x, 0, tensor<int>({na, 0, na}), 0), IndexError, "label 0", "0 groups");
    CHECK_ERROR(sum_by(zeros<float>({0, 1}, device()), 1, tensor<int>({5}), 2), IndexError, "label 5");
    CHECK(shown(sum_by(x, 0, tensor<std::uint8_t>({1, 0, 1}), 2)) == "[--, 4]");
    CHECK(count_by(x, 0, hiding<int>({7, 7, 7}, {false, false, false}), 0).shape() == Shape{0});
  }

  TEST_CASE("grouped reductions check their other arguments") {
    const auto x = counting({2, 3});
    const auto labels = tensor<int>({0, 1, 0});
    CHECK_ERROR(mean_by(x, 0, labels, 2), ShapeError, "mean_by", "(2, 3)", "(2)", "(3)");
    CHECK_ERROR(mean_by(x, 1, unsqueeze(labels, 0), 2), ShapeError, "(1, 3)");
    CHECK_ERROR(mean_by(x, 2, labels, 2), Error, "axis 2");
    CHECK_ERROR(mean_by(sum(x), 0, labels, 2), Error, "axis 0");
    CHECK_ERROR(mean_by(x, 1, labels, -2), ValueError, "groups is -2");
    CHECK_ERROR(mean_by(x, 1, labels, std::numeric_limits<index_t>::max()), ShapeError, "mean_by");
    CHECK_ERROR(sum_by(x, 1, labels, 2, {.min_count = -1}), ValueError, "min_count is -1");
    CHECK_ERROR(var_by(x, 1, labels, 2, {.ddof = -1}), ValueError, "ddof is -1");
    if (device().is_cuda()) CHECK_ERROR(mean_by(x, 1, labels.to(Device::cpu()), 2), DeviceError, "mean_by", "cpu");
  }

  TEST_CASE("kernel paths: groups of very uneven sizes, with labels of several digits") {
    // The first 9000 positions are group 1500. The next 1000 are a group each, in falling order from 999.
    const Indices position = counting<index_t>({10000});
    const Indices labels = where(position < 9000, 1500, 9999 - position);
    const Indices sums = sum_by(position, 0, labels, 2000);
    CHECK(identical(slice(sums, {range(0, 1000)}), 9999 - counting<index_t>({1000})));
    CHECK(sums.at(1500) == 9000 * 8999 / 2);
    CHECK(count(sums).item() == 1001);
  }

  TEST_CASE("long groups of floats keep the accuracy of the plain reductions" * doctest::skip(!large_cases())) {
    // Each of the two groups alternates between 1e6 - 1 and 1e6 + 1.
    const index_t length = device().is_cuda() ? 20'000 : 400'000;
    const Indices position = counting<index_t>({length});
    const auto series = cast<float>(floor_divide(position, 2) % 2 * 2 + 999'999);
    for (const auto& x : {series, broadcast_to(unsqueeze(series, 1), {length, 16}) + zeros<float>({16}, device())}) {
      CHECK(all(mean_by(x, 0, position % 2, 2) == 1e6).item());
      CHECK(amax(abs(var_by(x, 0, position % 2, 2) - 1)).item() < 1e-5);
    }
  }

  TEST_CASE("a million groups take one pass" * doctest::skip(!large_cases() || device().is_cuda())) {
    const Indices position = counting<index_t>({2'000'000});
    CHECK(identical(amin_by(position, 0, position % 1'000'000, 1'000'000), counting<index_t>({1'000'000})));
  }

  TEST_CASE("sharing many groups among threads changes no bit of a large one" *
            doctest::skip(!large_cases() || device().is_cuda())) {
    // Four labels in eleven are 0. A thread that skips the rest sees long stretches of them, of uneven lengths.
    const Indices position = counting<index_t>({200'000});
    const Indices labels = where(position % 11 < 4, 0, 50'000 + position % 50'000);
    const auto x = exp(sin(position) * 20) * cos(position);
    const auto on_threads = [&](int threads) {
      const ThreadScope scope(threads);
      return stack({sum_by(x, 0, labels, 100'000), var_by(x, 0, labels, 100'000)});
    };
    CHECK(identical(on_threads(1), on_threads(4)));
  }

  TEST_CASE("R's figures for its airquality data" * doctest::skip(std::getenv("MT_TEST_DATA") == nullptr)) {
    const char* const root = std::getenv("MT_TEST_DATA");
    if (root == nullptr) return;
    const std::filesystem::path path = std::filesystem::path(root) / "airquality.npz";
    if (!std::filesystem::exists(path)) return;
    const auto table = load<double>(path).to(device());
    const auto columns = unbind(table, 1);
    const auto& ozone = columns[0];
    const auto& temperature = columns[3];
    const auto months = cast<int>(columns[4]) - 5;
    CHECK(shown(153 - sum(count_by(table, 0, months, 5), 0)) == "[37, 7, 0, 0, 0, 0]");
    CHECK(sum(count(table, 1) < 6).item() == 42);
    CHECK(shown(amin_by(columns[4], 0, months, 5)) == "[5, 6, 7, 8, 9]");

    // From tests/Examples/stats-Ex.Rout.save in R's sources, which prints five decimals.
    const Mask in_month = months == counting<int>({5, 1});
    const auto check_means = [&](const MaskedTensor<double>& x, const MaskedTensor<double>& published) {
      CHECK(allclose(mean_by(x, 0, months, 5), published, 0, 5e-6));
      CHECK(allclose(sum_by(x, 0, months, 5) / count_by(x, 0, months, 5), published, 0, 5e-6));
      CHECK(allclose(average(broadcast_to(x, {5, 153}), in_month, 1), published, 0, 5e-6));
    };
    check_means(ozone, tensor({23.61538, 29.44444, 59.11538, 59.96154, 31.44828}));
    check_means(temperature, tensor({65.54839, 79.1, 83.90323, 83.96774, 76.9}));
    check_means(keep_where(temperature, ozone.mask()), tensor({66.73077, 78.22222, 83.88462, 83.96154, 76.89655}));
  }
}

}  // namespace mt::test
