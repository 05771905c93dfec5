// Random programs over a few tensors that share memory in whatever ways their history has left. After each step every
// one of them must equal its twin in the plain reference, so a write that reaches another tensor shows at once.
#include <doctest/doctest.h>

#include <algorithm>
#include <exception>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "laws/driver.hpp"
#include "mt/mt.hpp"
#include "reference/arithmetic.hpp"
#include "reference/moves.hpp"
#include "reference/order.hpp"
#include "reference/scans.hpp"
#include "reference/windows.hpp"
#include "support/settings.hpp"
#include "table/region.hpp"

namespace mt::test {
namespace {

/// Only steps whose results are exact, so that no error builds up.
template <class T>
class Chain {
 public:
  Chain(std::uint64_t chain_seed, const Extents& shape)
      : draw_{Random(chain_seed), type, shape, {}, Pattern::random, Values::ordinary}, first_shape_(shape) {}

  /// What went wrong, and the steps that led there; or nothing. Looking at a tensor computes it, so inside `fuse` they
  /// are only looked at now and then.
  std::string run(int steps, bool is_fused) {
    try {
      if (is_fused) {
        const SmallFusion small(product(first_shape_) / 2);
        fuse([&] { take_steps(steps, 0.01); });
      } else {
        take_steps(steps, 1);
      }
      look(1);
      return {};
    } catch (const std::exception& error) {
      return error.what() + draw_.notes;
    }
  }

 private:
  using Masked = MaskedTensor<T>;
  static constexpr DType type = detail::dtype_of<T>;
  static constexpr std::size_t most_alive = 6;
  static constexpr int most_axes = 5;

  struct Twins {
    Masked tensor;
    Array plain;
    std::string name = {};
  };

  Random& random() { return draw_.random; }
  void log(const std::string& words) { draw_.notes += " " + words; }
  std::size_t any_member() { return random().between(0, std::ssize(pool_) - 1); }

  /// Checks each tensor with this probability.
  void look(double probability) {
    for (const Twins& twins : pool_) {
      if (!random().chance(probability)) continue;
      require_no(difference(Snapshot(detail::unwrap(twins.tensor)), twins.plain), twins.name);
    }
  }

  void take_steps(int steps, double looks) {
    for (int step = 0; step < steps; ++step) {
      take_step();
      look(looks);
    }
  }

  void take_step() {
    draw_.notes += "\n ";
    if (pool_.empty() || random().chance(0.05)) return keep(fresh(first_shape_));
    if (random().chance(0.35)) return write(pool_[any_member()]);
    // A moved tensor may give its memory to the result, which is safe only if no other has it.
    const std::size_t chosen = any_member();
    const bool moves = random().chance(0.4);
    Twins x = pool_[chosen];
    log((moves ? "move " : "copy ") + x.name);
    if (moves) pool_.erase(pool_.begin() + chosen);
    draw_.shape = x.plain.shape;
    if (x.plain.rank() == 0 || x.plain.size() == 0) return keep({flatten(std::move(x.tensor)), flat(x.plain)});
    keep(random().chance(0.5) ? view(std::move(x)) : compute(std::move(x)));
  }

  void keep(Twins x) {
    if (x.plain.rank() > most_axes || x.plain.size() > 4 * product(first_shape_) + 100) return;
    x.name = "t" + std::to_string(names_++);
    x.plain.slack.clear();
    log("-> " + x.name + text(x.plain.shape));
    if (pool_.size() == most_alive) pool_.erase(pool_.begin() + any_member());
    pool_.push_back(std::move(x));
  }

  static Array flat(const Array& x) { return plain::reshape(x, {x.size()}); }

  Twins fresh(const Extents& shape) {
    const Array x = draw_.array(type, shape);
    const Placement placement = {.data = random().pick(every_layout()), .mask = random().pick(every_layout())};
    const Tensor placed = place(x, random().chance(0.5) ? placement : Placement{});
    log("fresh");
    return {detail::wrap<T>(random().chance(0.2) ? borrowed(placed) : Tensor(placed)), x};
  }

  /// A tensor that broadcasts to `shape`: if it can be, a view of one that is alive.
  Twins partner(const Extents& shape) {
    const index_t size = product(shape);
    const Twins* other = pool_.empty() ? nullptr : &pool_[any_member()];
    if (other == nullptr || other->plain.size() < size) return fresh(draw_.broadcastable(shape));
    log("with " + other->name);
    if (other->plain.shape == shape && random().chance(0.7)) return *other;
    const index_t start = random().between(0, other->plain.size() - size);
    return {reshape(slice(flatten(other->tensor), {range(start, start + size)}), shape),
            plain::reshape(plain::slice(flat(other->plain), 0, {.start = start, .stop = start + size}), shape)};
  }

  Twins view(Twins x) {
    const auto axis = static_cast<int>(random().between(0, x.plain.rank() - 1));
    Masked& tensor = x.tensor;
    switch (draw_.note("view", random().between(0, 7))) {
      case 0: return x;
      case 1: return {flip(std::move(tensor), axis), plain::flip(x.plain, {axis})};
      case 2: return {contiguous(std::move(tensor)), x.plain};
      case 3: {
        const Region region = draw_region(draw_);
        return {slice(std::move(tensor), region.slices), plain::slice(x.plain, region.cuts)};
      }
      case 4: {
        std::vector<int> order(x.plain.rank());
        std::iota(order.begin(), order.end(), 0);
        random().shuffle(order);
        return {permute(std::move(tensor), order), plain::permute(x.plain, order)};
      }
      case 5:
        random().shuffle(draw_.shape);
        return {reshape(std::move(tensor), draw_.shape), plain::reshape(x.plain, draw_.shape)};
      case 6:
        draw_.shape.insert(draw_.shape.begin() + axis, 2);
        return {broadcast_to(unsqueeze(std::move(tensor), axis), draw_.shape),
                plain::broadcast_to(plain::unsqueeze(x.plain, axis), draw_.shape)};
      default: {
        const index_t size = std::min<index_t>(x.plain.shape[axis], 2);
        return {unfold_axis(std::move(tensor), axis, size), plain::unfold_axis(x.plain, axis, size, 1)};
      }
    }
  }

  Twins compute(Twins x) {
    const auto axis = static_cast<int>(random().between(0, x.plain.rank() - 1));
    Masked& tensor = x.tensor;
    const Array& a = x.plain;
    switch (draw_.note("compute", random().between(0, 12))) {
      case 0: return {std::move(tensor) + 1, plain::arithmetic(rules::add(), type, a, single(type, 1))};
      case 1: return {filled(std::move(tensor), 7), plain::map(type, a, [](Cell cell) { return cell.value_or(7); })};
      case 2: return {cummax(std::move(tensor), axis), plain::along(a, axis, type, plain::cummax)};
      case 3: return {fill_forward(std::move(tensor), axis), plain::along(a, axis, type, plain::fill_forward)};
      case 4: return {sort(std::move(tensor), axis), plain::sorted(a, axis, false, a.shape[axis]).values};
      case 5: return {amin(tensor, axis), plain::reduce(a, type, {.axes = {axis}}, plain::amin)};
      case 6: return {cat({tensor, roll(tensor, 1, axis)}, axis), plain::cat({a, plain::roll(a, 1, axis)}, axis)};
      default: return combine(std::move(x), partner(draw_.shape));
    }
  }

  Twins combine(Twins x, Twins y) {
    const auto by = [&](const std::function<Cell(Cell, Cell)>& rule) {
      return plain::map(type, x.plain, y.plain, rule);
    };
    const Mask present = y.tensor.mask();
    switch (draw_.note("combine", random().between(0, 4))) {
      case 0:
        return {std::move(y.tensor) - std::move(x.tensor),
                plain::arithmetic(rules::subtract(), type, y.plain, x.plain)};
      case 1: return {keep_where(std::move(x.tensor), present), by([](Cell a, Cell b) { return b ? a : gap; })};
      case 2: return {coalesce(std::move(x.tensor), std::move(y.tensor)), by([](Cell a, Cell b) { return a ? a : b; })};
      case 3:
        return {where(present, std::move(y.tensor), std::move(x.tensor)), by([](Cell a, Cell b) { return b ? b : a; })};
      default:
        return {masked_scatter(std::move(x.tensor), present, compressed(broadcast_to(y.tensor, x.plain.shape))),
                by([](Cell a, Cell b) { return b ? b : a; })};
    }
  }

  void write(Twins& x) {
    log("write " + x.name);
    draw_.shape = x.plain.shape;
    const index_t kind = draw_.note("kind", random().between(x.plain.size() == 0 ? 1 : 0, 3));
    const Cell number = random().chance(0.5) ? Cell(9) : gap;
    if (kind == 0) {
      Position position;
      std::vector<plain::Cut> cuts;
      for (const index_t extent : draw_.shape) {
        position.push_back(random().between(0, extent - 1));
        cuts.push_back({.start = position.back(), .is_position = true});
      }
      number ? x.tensor.set(position, 9) : x.tensor.set(position, na);
      x.plain = plain::assign(x.plain, cuts, single(type, number));
    } else if (kind == 1) {
      Twins y = partner(draw_.shape);
      x.tensor += std::move(y.tensor);
      x.plain = plain::arithmetic(rules::add(), type, x.plain, y.plain);
    } else if (const Region region = draw_region(draw_); kind == 2) {
      number ? x.tensor.assign(region.slices, 9) : x.tensor.assign(region.slices, na);
      x.plain = plain::assign(x.plain, region.cuts, single(type, number));
    } else {
      Twins y = partner(plain::slice(x.plain, region.cuts).shape);
      x.tensor.assign(region.slices, std::move(y.tensor));
      x.plain = plain::assign(x.plain, region.cuts, y.plain);
    }
  }

  Draw draw_;
  Extents first_shape_;
  std::vector<Twins> pool_;
  int names_ = 0;
};

}  // namespace

TEST_SUITE("chains") {
  TEST_CASE_TEMPLATE("random chains of views, operations and writes change no other tensor, in fuse or not", T,
                     std::uint8_t, float, std::int64_t) {
    Random random(seed(), info(detail::dtype_of<T>).name);
    std::string failure;
    for (int chain = 0; chain < std::max(100 * scale(), 5) && failure.empty(); ++chain) {
      // One in a hundred is large enough for threads and for the cache of freed blocks.
      const bool is_large = chain % 100 == 99;
      const Extents shape = is_large ? Extents{3, 101, 233} : small_shape(random);
      const std::uint64_t chain_seed = random.bits();
      failure = Chain<T>(chain_seed, shape).run(is_large ? 15 : 40, false);
      if (failure.empty()) failure = Chain<T>(chain_seed, shape).run(is_large ? 15 : 40, true);
    }
    CHECK_MESSAGE(failure.empty(), failure, "\n  repeat with MT_TEST_SEED=", seed(), " MT_TEST_SCALE=", scale());
  }
}

}  // namespace mt::test
