// The ninth law on whole programs. Each is a random mixture of types, functions, masks, views and reductions that are
// read again, and is run plainly and inside `fuse`. The other laws hold the plain run to the reference.
#include <doctest/doctest.h>

#include <algorithm>
#include <cfenv>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "laws/driver.hpp"
#include "mt/mt.hpp"
#include "support/settings.hpp"

namespace mt::test {
namespace {

using detail::Operation;
using detail::Reduction;

constexpr const char* call = "program";

#define MT_OPERATION(name, functor, rule) Operation::name,
const std::vector<Operation> every_operation = {MT_DETAIL_OPERATIONS(MT_OPERATION)};
#undef MT_OPERATION

/// The list of operations has those of two operands first, and `clamp` among them.
bool is_unary(Operation operation) { return operation >= Operation::bit_not; }

bool is_broadcast_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() && std::equal(from.begin(), from.end(), to.end() - from.size(),
                                                [](index_t a, index_t b) { return a == b || a == 1; });
}

/// Its choices depend on its seed and on shapes alone, so it takes the same steps each time that it runs.
class Program {
 public:
  /// With `is_elementwise` it has no reductions, which may choose another NaN or another zero inside `fuse`.
  Program(std::uint64_t program_seed, std::vector<Tensor> inputs, bool is_elementwise)
      : random_(program_seed), pool_(std::move(inputs)), is_elementwise_(is_elementwise) {}

  /// Gives some of the tensors that it has at the end.
  std::vector<Tensor> run(index_t steps) && {
    for (index_t step = 0; step < steps; ++step) {
      Tensor x = any();
      const bool has_axes = x.rank() > 0 && x.size() > 1;
      const index_t kind = has_axes ? random_.between(0, 9) : 9;
      x = kind == 0 ? view(std::move(x)) : kind <= 2 && !is_elementwise_ ? along_axis(x) : elementwise(std::move(x));
      if (random_.chance(0.02) && x.size() > 0) static_cast<void>(is_specified(x, Extents(x.rank(), 0)));
      if (pool_.size() == most_alive) pool_.erase(pool_.begin() + random_.between(0, most_alive - 1));
      pool_.push_back(std::move(x));
    }
    pool_.erase(pool_.begin(), pool_.end() - std::min(random_.between(1, 4), std::ssize(pool_)));
    return std::move(pool_);
  }

 private:
  static constexpr index_t most_alive = 7;

  Tensor any() { return random_.chance(0.5) ? pool_.back() : random_.pick(pool_); }
  int axis_of(const Tensor& x) { return static_cast<int>(random_.between(0, x.rank() - 1)); }

  Tensor partner(const Tensor& x) {
    for (int attempt = 0; attempt < 4; ++attempt) {
      Tensor y = random_.pick(pool_);
      if (is_broadcast_to(y.shape, x.shape) || is_broadcast_to(x.shape, y.shape)) return y;
    }
    return x;
  }

  static Tensor apply(Operation operation, Tensor x, detail::Operand y) {
    const bool is_number = y.kind == detail::Operand::Kind::number;
    const DType common = is_number ? x.dtype : detail::promoted_type(x.dtype, y.tensor.dtype);
    if (!is_legal(type_rule(operation), common) || (is_number && common == DType::boolean)) return x;
    // The public calls that round leave integers alone.
    if (operation >= Operation::floor && operation <= Operation::trunc && !detail::is_floating(common)) return x;
    const detail::Signature signature{call, operation, common, result_type(type_rule(operation), common)};
    if (is_unary(operation)) return unary(signature, std::move(x));
    if (operation == Operation::clamp) return ternary(signature, std::move(x), detail::Value(0), std::move(y));
    return binary(signature, std::move(x), std::move(y), Join::both);
  }

  Tensor elementwise(Tensor x) {
    Tensor y = partner(x);
    const DType common = detail::promoted_type(x.dtype, y.dtype);
    const auto condition = [&] { return apply(Operation::greater, x, Tensor(y)); };
    switch (random_.between(0, 13)) {
      case 0: return cast(std::move(x), random_.pick(members(Types::every)));
      case 1: return where(call, common, cast(condition(), DType::boolean), Tensor(x), Tensor(y));
      case 2: return narrow(call, x, cast(condition(), DType::boolean), random_.chance(0.5));
      case 3: return coalesce(call, common, std::move(x), std::move(y));
      case 4: return hide_invalid(std::move(x));
      default: break;
    }
    const Operation common_one =
        random_.pick({Operation::add, Operation::subtract, Operation::multiply, Operation::divide});
    const Operation operation = random_.chance(0.5) ? common_one : random_.pick(every_operation);
    if (operation == Operation::copysign && !is_elementwise_) return x;
    if (is_unary(operation) || random_.chance(0.3)) return apply(operation, std::move(x), detail::Value(1));
    return apply(operation, std::move(x), std::move(y));
  }

  Tensor view(Tensor x) {
    const int axis = axis_of(x);
    const Shape shape = x.shape;
    std::vector<Slice> region(x.rank(), range({}, {}));
    switch (random_.between(0, 5)) {
      case 0: return flip(std::move(x), axis);
      case 1: return transpose(std::move(x), axis, 0);
      case 2: region[axis] = range(0, {}, 2); break;
      case 3: return reshape(std::move(x), {-1});
      case 4: return x.rank() > 3 ? x : unfold_axis(std::move(x), axis, std::min<index_t>(shape[axis], 2), 1);
      default:
        // Two views that overlap, as in a stencil.
        if (shape[axis] == 1) return x;
        pool_.back() = shortened(call, x, axis, true);
        return shortened(call, x, axis, false);
    }
    return slice(call, std::move(x), region);
  }

  /// Only calls whose results do not depend on the order of their values.
  Tensor along_axis(const Tensor& x) {
    const int axis = axis_of(x);
    std::vector<int> axes{axis};
    if (random_.chance(0.3) && axis + 1 < x.rank()) axes.push_back(axis + 1);
    const Tensor whole = cast(x, DType::int16);
    const auto reduced = [&](Reduction reduction, const Tensor& input, DType result) {
      return reduce(call, reduction, input, result, Axes(axes), {.keepdims = random_.chance(0.8)});
    };
    switch (random_.between(0, 7)) {
      case 0: return reduced(Reduction::count, x, DType::int64);
      case 1: return reduced(Reduction::sum, whole, DType::int64);
      case 2: return reduced(Reduction::mean, cast(whole, DType::float32), DType::float32);
      case 3: return reduced(Reduction::amax, whole, DType::int16);
      case 4: return reduced(Reduction::argmin, x, DType::int64);
      case 5: return quantile(call, whole, DType::float64, 0.5, Axes(axes), {.keepdims = true});
      case 6: return scan(call, detail::Scan::fill_forward, x, x.dtype, axis);
      default: return x.rank() < 2 ? x : refolded(cast(whole, DType::float32));
    }
  }

  Tensor refolded(const Tensor& image) {
    const Extents cells(image.shape.end() - std::min(image.rank() - 1, 2), image.shape.end());
    if (image.rank() > std::ssize(cells) + 2) return image;
    const Window window{.kernel = Extents(cells.size(), random_.between(1, 3)),
                        .stride = {random_.between(1, 3)},
                        .padding = {random_.between(1, 3)}};
    const Tensor patches = apply(Operation::add, unfold(image, window, {}), detail::Value(1));
    return fold(patches, cells, window, random_.pick({FoldMode::rescale, FoldMode::strict}), {});
  }

  Random random_;
  std::vector<Tensor> pool_;
  bool is_elementwise_;
};

struct Outcome {
  std::vector<Tensor> results;
  int exceptions;
};

template <class Run>
Outcome outcome_of(int threads, const Run& run) {
  const ThreadScope scope(threads);
  std::feclearexcept(FE_ALL_EXCEPT);
  std::vector<Tensor> results = run();
  return {std::move(results), std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW)};
}

void check_program(Random& random, const Extents& shape) {
  Draw draw{Random(random.bits()), DType::float32, shape, {}, Pattern::random, Values::ordinary};
  std::vector<Tensor> inputs;
  for (index_t i = random.between(1, 4); i > 0; --i) {
    const DType type = random.chance(0.6) ? DType::float32 : random.pick(members(Types::every));
    const Layout layout = random.chance(0.6) ? Layout::contiguous : random.pick(every_layout());
    inputs.push_back(place(draw.array(type, i == 1 || random.chance(0.6) ? shape : draw.broadcastable(shape)),
                           {layout, random.pick({layout, Layout::implicit}), random.pick(every_poison())}));
  }
  const bool is_elementwise = random.chance(0.4);
  const bool is_large = product(shape) > 10000;
  const index_t steps = !is_large && random.chance(0.05) ? 150 : random.between(2, 14);
  const std::uint64_t program_seed = random.bits();
  const auto run = [&] { return Program(program_seed, inputs, is_elementwise).run(steps); };

  const SmallFusion small(product(shape) / random.pick({1, 8}));
  const Outcome plain = outcome_of(1, run);
  const Outcome fused = outcome_of(is_large ? 3 : 1, [&] { return fuse(run); });
  require_that(!is_elementwise || device().is_cuda() || (fused.exceptions & ~plain.exceptions) == 0,
               "fuse raised a floating-point exception that the plain run did not");
  for (std::size_t i = 0; i < plain.results.size(); ++i) {
    const Snapshot result(fused.results[i]);
    const Snapshot expected(plain.results[i]);
    const bool has_same_bits = is_elementwise && !device().is_cuda();
    require_no(has_same_bits ? difference(result, expected) : difference(result, expected.array()),
               "in result " + std::to_string(i));
  }
}

}  // namespace

TEST_SUITE("chains") {
  TEST_CASE("9: random programs give the same inside fuse") {
    const int programs = std::max((device().is_cuda() ? 300 : 2000) * scale(), 50);
    std::string failure;
    for (int number = 0; number < programs && failure.empty(); ++number) {
      Random random(seed(), "program " + std::to_string(number));
      Extents shape = small_shape(random);
      if (number % 10 == 0) shape = {random.between(2, 9), random.between(100, 700)};
      if (number % 100 == 99) shape = {3, random.between(30, 70), random.between(300, 700)};
      try {
        check_program(random, shape);
      } catch (const std::exception& error) {
        failure = "program " + std::to_string(number) + " on shape " + text(shape) + ": " + error.what();
      }
    }
    CHECK_MESSAGE(failure.empty(), failure, "\n  repeat with MT_TEST_SEED=", seed(), " MT_TEST_SCALE=", scale());
  }
}

}  // namespace mt::test
