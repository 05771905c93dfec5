// The kernels of rolling reductions. States have lanes of 64 bits, so a batch of floats is two batches of states, and
// every type is taken in such pairs: their chains of additions overlap.
#include <cstdint>
#include <type_traits>

#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "cpu/window/rolling_kernels.hpp"
#include "math/interval.hpp"

namespace mt::cpu::MT_ISA {
namespace {

constexpr index_t half = lanes<double>;
constexpr index_t whole = 2 * half;

/// The states of `whole` neighbouring columns.
template <class Statistic>
struct States {
  using Input = typename Statistic::Input;
  using Output = typename Statistic::Output;
  using Lane = typename Statistic::Lane;
  using V = Batch<Lane>;
  using State = typename Statistic::template State<V>;

  State low;
  State high;

  MT_INLINE void add(const Block& block, index_t row, index_t column, const math::RollingRule& rule) {
    const Input* data = reinterpret_cast<const Input*>(block.data) + row * block.data_step + column;
    const bool* flags = block.mask + row * block.mask_step + column;
    prefetch(block.next_data, row, column);
    if constexpr (sizeof(Input) == 8) prefetch(block.next_data, row, column + half);
    prefetch(block.next_mask, row, column);
    const BatchMask<Lane> has_low = load_mask<Lane>(flags);
    const BatchMask<Lane> has_high = load_mask<Lane>(flags + half);
    if constexpr (std::is_same_v<Input, float>) {
      const Doubles x = widen(keep(load_mask<float>(flags), load(data)));
      low.add(x.low, has_low, rule);
      high.add(x.high, has_high, rule);
    } else if constexpr (std::is_same_v<Input, bool>) {
      low.add(keep(has_low && load_mask<Lane>(data), V(1)), has_low, rule);
      high.add(keep(has_high && load_mask<Lane>(data + half), V(1)), has_high, rule);
    } else {
      low.add(keep(has_low, load(data)), has_low, rule);
      high.add(keep(has_high, load(data + half)), has_high, rule);
    }
  }

  MT_INLINE void merge(const States& other) {
    low.merge(other.low);
    high.merge(other.high);
  }

  MT_INLINE void recentre() {
    low.recentre();
    high.recentre();
  }

  MT_INLINE void write(Output* out, bool* flags, const math::RollingRule& rule) const {
    const V fewest(static_cast<Lane>(rule.min_count));
    const BatchMask<Lane> has_low = low.count >= fewest;
    const BatchMask<Lane> has_high = high.count >= fewest;
    store_mask(flags, has_low);
    store_mask(flags + half, has_high);
    const V first = keep(has_low, Statistic::result(low, rule));
    const V second = keep(has_high, Statistic::result(high, rule));
    if constexpr (std::is_same_v<Output, float>) {
      narrow({first, second}).store_unaligned(out);
    } else if constexpr (std::is_same_v<Output, bool>) {
      store_mask(out, first != V(0));
      store_mask(out + half, second != V(0));
    } else {
      first.store_unaligned(out);
      second.store_unaligned(out + half);
    }
  }
};

template <class Statistic>
void clear(std::byte* states, index_t columns) {
  for (index_t i = 0; i * whole < columns; ++i) reinterpret_cast<States<Statistic>*>(states)[i] = {};
}

template <class Statistic>
void merge(std::byte* states, const std::byte* others, index_t columns) {
  using Group = States<Statistic>;
  for (index_t i = 0; i * whole < columns; ++i) {
    Group both = reinterpret_cast<const Group*>(others)[i];
    both.merge(reinterpret_cast<Group*>(states)[i]);
    both.recentre();
    reinterpret_cast<Group*>(states)[i] = both;
  }
}

template <class Statistic>
void roll(const RollingCall& shared) {
  using Group = States<Statistic>;
  const RollingCall call = shared;  // which no store can change
  const index_t columns = call.entering.columns;
  auto* const suffixes = reinterpret_cast<Group*>(call.suffixes);
  const index_t groups = math::divide_up(columns, whole);
  for (index_t turn = 0; turn < groups; ++turn) {
    // A last group that is not full writes into the next row, so it goes first.
    const index_t group = columns % whole == 0 ? turn : groups - 1 - turn;
    const index_t column = group * whole;
    Group& earlier = reinterpret_cast<Group*>(call.earlier)[group];
    Group suffix = reinterpret_cast<const Group*>(call.later)[group];
    suffix.merge(earlier);
    for (index_t row = call.leaving.rows - 1; row >= call.first; --row) {
      suffix.add(call.leaving, row, column, call.rule);
      suffixes[row] = suffix;
    }

    Group prefix;
    index_t next = call.first;
    index_t written = 0;
    for (index_t row = 0;; ++row) {
      if (row == next && written < call.windows) {
        Group window = suffixes[row];
        window.merge(prefix);
        const index_t place = written++ * columns + column;
        window.write(reinterpret_cast<typename Group::Output*>(call.out) + place, call.out_mask + place, call.rule);
        next += call.step;
      }
      if (row == call.entering.rows) break;
      prefix.add(call.entering, row, column, call.rule);
    }
    reinterpret_cast<Group*>(call.entered)[group] = prefix;
    earlier.merge(prefix);
    earlier.recentre();
  }
}

}  // namespace

RollingKernels find_rolling(detail::Reduction reduction, DType dtype, DType result) {
  return math::visit_rolling(reduction, dtype, result, []<class Statistic>(Statistic) {
    return RollingKernels{.input = detail::dtype_of<typename Statistic::Input>,
                          .output = detail::dtype_of<typename Statistic::Output>,
                          .state_bytes = sizeof(States<Statistic>) / whole,
                          .clear = clear<Statistic>,
                          .merge = merge<Statistic>,
                          .roll = roll<Statistic>};
  });
}

}  // namespace mt::cpu::MT_ISA
