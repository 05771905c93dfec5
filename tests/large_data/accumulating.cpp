// Accumulators: however the data is cut and merged, they give the reductions of the whole.
#include <algorithm>
#include <cmath>
#include <type_traits>

#include "large_data/results.hpp"
#include "mt/accumulator.hpp"
#include "support/placement.hpp"
#include "support/unit.hpp"
#include "table/draw.hpp"

namespace mt::test {
namespace {

using detail::Accumulation;

/// Cuts `x` along any of `axes`, and gives each piece, which may be empty, to one of `parts`.
void deal(const Tensor& x, const std::vector<int>& axes, int cuts, Random& random, std::vector<Accumulation>& parts) {
  if (cuts == 0 || axes.empty()) return add_chunk(parts[random.between(0, std::ssize(parts) - 1)], x);
  const index_t axis = from_start(random.pick(axes), x.rank());
  const index_t cut = random.between(0, x.shape[axis]);
  for (const Slice& side : {range(0, cut), range(cut, {})}) {
    std::vector<Slice> region(axis, range());
    region.push_back(side);
    deal(detail::slice("slice", x, region), axes, cuts - 1, random, parts);
  }
}

void check_case(Draw& draw) {
  Random& random = draw.random;
  const ReducedAxes axes = draw.reduced_axes();
  const Array whole = without_extremes(draw.array());
  const Placement placement = {random.pick(every_layout()), random.pick(every_layout()), random.pick(every_poison())};
  std::vector<Accumulation> parts(3, {draw.type, axes.is_every_axis ? all_axes : Axes(axes.axes), device(), nullptr});
  deal(place(whole, placement), axes.axes, static_cast<int>(random.between(0, 2)), random, parts);
  merge_into(parts[1], parts[2]);
  merge_into(parts[0], parts[1]);

  const plain::ReductionOptions options = {axes.axes, random.pick({0, 0, 1, 2}), random.pick({0, 1, 1, 3}),
                                           random.chance(0.3)};
  INFO(std::string(info(draw.type).name), " ", text(whole.shape), ", axes ",
       text(Extents(axes.axes.begin(), axes.axes.end())), ", ", text(placement), ", MT_TEST_SEED=", seed());
  CHECK(wrong_result(parts[0], whole, options) == "");
}

/// The largest relative error in the variance of the columns of `centre` plus noise, added a few rows at a time.
template <class T>
Real variance_error(double centre, double spread) {
  Random random(seed());
  const DType type = detail::dtype_of<T>;
  Array noise(DType::float64, {400, 3});
  Array whole(type, noise.shape);
  for (index_t i = 0; i < product(noise.shape); ++i) {
    const Real value = centre + spread * random.uniform();
    whole.push(random.chance(0.2) ? gap : Cell(is_floating_type(type) ? value : std::floor(value)));
    // The reference gets the values without their offset, which changes no variance.
    noise.push(whole.specified[i] != 0 ? Cell(whole.values[i] - centre) : gap);
  }
  const auto x = detail::wrap<T>(place(whole));
  Accumulator<T> columns(0, device());
  for (index_t first = 0; first < 400; first += 37) columns.add(slice(x, {range(first, first + 37)}));

  const Array found = Snapshot(detail::unwrap(columns.var())).array();
  const Array exact = plain::reduce(noise, DType::float64, {.axes = {0}}, plain::var);
  Real worst = 0;
  for (index_t i = 0; i < exact.size(); ++i) {
    const Real error = std::abs(found.values[i] / exact.values[i] - 1);
    if (!(error <= worst)) worst = std::isnan(error) ? infinity : error;
  }
  return worst;
}

template <class T>
Accumulator<T> of_chunks(const Axes& axes, std::initializer_list<MaskedTensor<T>> chunks) {
  Accumulator<T> accumulator(axes, device());
  for (const MaskedTensor<T>& chunk : chunks) accumulator.add(chunk);
  return accumulator;
}

}  // namespace

TEST_SUITE("accumulators") {
  TEST_CASE("chunks of any type, layout and gaps, merged in any grouping, give the reductions of the whole") {
    Random random(seed(), "Accumulator");
    const int rounds = device().is_cuda() ? 1 : 1 + 3 * scale();
    for (const DType type : members(Types::every)) {
      for (int round = 0; round < rounds; ++round) {
        for (const Pattern pattern : every_pattern()) {
          const auto shape = random.pick<Extents>({{}, {0, 3}, {3, 0}, {67}, {9, 5}, {4, 70}, {3, 4, 5}, {2, 1, 3, 4}});
          Draw draw{Random(random.bits()), type, shape, {}, pattern, random.pick({Values::ordinary, Values::special})};
          check_case(draw);
        }
      }
    }
  }

  TEST_CASE("so do chunks that are large enough for threads") {
    if (!large_cases()) return;
    for (const DType type : {DType::int16, DType::float32, DType::float64}) {
      for (const index_t axis : {0, 1}) {
        Draw draw{Random(seed()),  type, {1100, device().is_cuda() ? 9 : 130}, Extents{axis}, Pattern::random,
                  Values::ordinary};
        check_case(draw);
      }
    }
  }

  TEST_CASE("each result has the type and takes the options of its reduction") {
    const auto x =
        of_chunks<std::uint8_t>(0, {tensor<std::uint8_t>({{200, na, na}}), tensor<std::uint8_t>({{100, 7, na}})});
    static_assert(std::is_same_v<decltype(x.sum()), MaskedTensor<std::uint64_t>>);
    static_assert(std::is_same_v<decltype(x.var()), MaskedTensor<double>>);
    static_assert(std::is_same_v<decltype(Accumulator<float16>().mean()), MaskedTensor<float16>>);
    CHECK(shown(x.count({.min_count = 5})) == "[2, 1, 0]");
    CHECK(shown(x.sum()) == "[300, 7, --]");
    CHECK(shown(x.sum({.min_count = 0})) == "[300, 7, 0]");
    CHECK(shown(x.mean({.min_count = 2})) == "[150, --, --]");
    CHECK(shown(x.var({.ddof = 1})) == "[5000, --, --]");
    CHECK(shown(x.amin({.keepdims = true})) == "[[100, 7, --]]");
    CHECK(shown(x.amax()) == "[200, 7, --]");
    CHECK_ERROR(x.var({.ddof = -1}), ValueError, "mt::Accumulator::var", "ddof is -1");
    CHECK_ERROR(x.sum({.min_count = -1}), ValueError, "mt::Accumulator::sum", "min_count is -1");
  }

  TEST_CASE("the variance survives a large offset") {
    CHECK(variance_error<float>(1e4, 1) < 1e-6);
    CHECK(variance_error<float>(1e6, 0.2) < 1e-6);
    CHECK(variance_error<double>(1e9, 1) < 1e-13);
    CHECK(variance_error<double>(-1e15, 1) < 1e-13);
    CHECK(variance_error<std::int32_t>(2e9, 3) < 1e-13);
    CHECK(variance_error<std::int64_t>(1e15, 3) < 1e-13);
  }

  TEST_CASE("totals are kept wider than the elements") {
    const auto halves = of_chunks<float16>(0, {tensor<float16>({60000, 60000}), tensor<float16>({-60000, -59008})});
    CHECK(shown(halves.sum()) == "992");

    constexpr std::int64_t big = (std::int64_t{1} << 62) + 1;
    const auto one = tensor<std::int64_t>({big});
    CHECK(of_chunks<std::int64_t>(0, {one, tensor<std::int64_t>({2})}).sum().item() == big + 2);
    const auto wrapped = of_chunks<std::int64_t>(0, {tensor<std::int64_t>({big, big, big}), one});
    CHECK(wrapped.sum().item() == 4);
    CHECK(wrapped.mean().item() == 0x1p62);
  }

  TEST_CASE("infinities, NaN and huge values end as they do in one reduction") {
    const auto x = of_chunks<double>(0, {tensor({{infinity, infinity, 1, 1e200, 1e200, 1e308}}),
                                         tensor({{1, -infinity, not_a_number, -1e200, na, 1e308}})});
    CHECK(identical(x.mean(), tensor({infinity, not_a_number, not_a_number, 0, 1e200, 1e308})));
    CHECK(identical(x.var(), tensor({not_a_number, not_a_number, not_a_number, infinity, 0, 0})));
    CHECK(identical(x.amin(), tensor({1, -infinity, not_a_number, -1e200, 1e200, 1e308})));
  }

  TEST_CASE("before any chunk there is no shape, unless the result is one number") {
    const Accumulator<float> everything(all_axes, device());
    CHECK(everything.count().item() == 0);
    CHECK(shown(everything.mean()) == "--");
    CHECK(everything.sum({.min_count = 0}).item() == 0);

    Accumulator<float> columns(0, device());
    CHECK_ERROR(columns.mean(), ShapeError, "mt::Accumulator::mean", "no chunk");
    columns.add(zeros<float>({0, 2}, device()));
    CHECK(shown(columns.mean()) == "[--, --]");
  }

  TEST_CASE("a refused add or merge says why and changes nothing") {
    auto x = of_chunks<double>(0, {tensor({{1, 2}, {3, na}})});
    CHECK_ERROR(x.add(counting({2, 3})), ShapeError, "mt::Accumulator::add", "(2, 3)", "(*, 2)");
    CHECK_ERROR(x.add(counting({2, 1})), ShapeError, "(2, 1)", "(*, 2)");
    CHECK_ERROR(x.add(counting({2})), ShapeError, "(2)", "(*, 2)");
    CHECK_ERROR(x.add(counting({})), IndexError, "mt::Accumulator::add", "axis 0");
    CHECK_ERROR(x.merge(of_chunks<double>(0, {counting({2, 3})})), ShapeError, "mt::Accumulator::merge", "(*, 3)");
    CHECK_ERROR(x.merge(of_chunks<double>(0, {counting({2})})), ShapeError, "(*, 2)", "(*)");
    CHECK_ERROR(x.merge(of_chunks<double>(1, {counting({2, 2})})), ValueError, "axes (0)", "axes (1)");
    CHECK_ERROR(x.merge(Accumulator<double>(-1)), ValueError, "axes (0)", "axes (1)");
    CHECK_ERROR(x.merge(Accumulator<double>({1, 1})), ValueError, "axes that no tensor has");
    CHECK(shown(x.count()) == "[2, 1]");
    CHECK(shown(x.var()) == "[1, 0]");

    Accumulator<double> elsewhere(0, Device::cuda(7));
    CHECK_ERROR(elsewhere.add(counting({2})), DeviceError, "mt::Accumulator::add", "cuda:7");
    x.merge(of_chunks<double>(-2, {tensor({{5, 2}})}));
    CHECK(shown(x.mean()) == "[3, 2]");
  }

  TEST_CASE("an accumulator is a value, apart from its chunks, its copies and its results") {
    auto chunk = tensor({{1, 2}});
    auto x = of_chunks<double>(0, {chunk});
    const Accumulator<double> copy = x;
    chunk.set({0, 0}, 9);
    auto smallest = x.amin();
    smallest.set({1}, 9);
    x.merge(x);
    CHECK(shown(x.sum()) == "[2, 4]");
    CHECK(shown(x.amin()) == "[1, 2]");
    CHECK(shown(copy.sum()) == "[1, 2]");

    Accumulator<double> more = copy;
    more.add(tensor({{5, na}}));
    const auto counts = more.count();
    more.add(tensor({{1, 1}}));
    CHECK(shown(more.sum()) == "[7, 3]");
    CHECK(shown(counts) == "[2, 1]");
    CHECK(shown(copy.sum()) == "[1, 2]");
  }

  TEST_CASE("the owner of a borrowed chunk may fill it with the next") {
    float values[] = {1, 2};
    bool specified[] = {true, false};
    const auto frame = borrow<float>({1, 2}, {values}, {specified});
    Accumulator<float> x(0);
    x.add(frame);
    values[0] = 5;
    specified[1] = true;
    CHECK(shown(x.amin()) == "[1, --]");
    x.add(frame);
    CHECK(shown(x.var()) == "[4, 0]");
  }

  TEST_CASE("the extremes of one borrowed frame keep its gaps when the owner changes them") {
    float values[] = {1, 2};
    bool specified[] = {true, false};
    const auto frame = borrow<float>({1, 2}, {values}, {specified});
    Accumulator<float> x(0);
    x.add(frame);
    std::swap(specified[0], specified[1]);
    CHECK(shown(x.amin()) == "[1, --]");
    CHECK(shown(x.amax()) == "[1, --]");
    values[1] = 7;
    x.add(frame);
    CHECK(shown(x.amin()) == "[1, 7]");
    CHECK(shown(x.amax()) == "[1, 7]");
  }

  TEST_CASE("accumulators on different devices merge") {
    Accumulator<float> on_host(0);
    on_host.add({{1, na}});
    auto x = of_chunks<float>(0, {tensor<float>({{3, 4}})});
    x.merge(on_host);
    on_host.merge(x);
    CHECK(x.mean().device() == device());
    CHECK(shown(x.var()) == "[1, 0]");
    CHECK(identical(on_host.sum(), MaskedTensor<float>{5, 4}));
  }

  TEST_CASE("adding makes no temporary of the chunk's size") {
    if (!large_cases()) return;
    const auto chunk = keep_where(zeros<std::int64_t>({2048, 64}, device()), ones<bool>({2048, 64}, device()));
    Accumulator<std::int64_t> x(all_axes, device());
    CHECK(bytes_needed([&] { x.add(chunk); }) < chunk.size());
  }
}

}  // namespace mt::test
