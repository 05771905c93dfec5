// The kernels of rolling reductions. Each goes down one group of columns at a time, with its states in registers.
#include <type_traits>

#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "cpu/window/kernels/column_groups.hpp"
#include "cpu/window/rolling_kernels.hpp"
#include "math/interval.hpp"
#include "math/rolling_spread.hpp"

namespace mt::cpu::MT_ISA {
namespace {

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

  MT_INLINE void add(const Input* data, const bool* flags, const math::RollingRule& rule) {
    const Flags<Lane> has = load_flags<Lane>(flags);
    if constexpr (std::is_same_v<Input, float>) {
      const Doubles x = load_widened(data, flags, has);
      low.add(x.low, has.low, rule);
      high.add(x.high, has.high, rule);
    } else if constexpr (std::is_same_v<Input, bool>) {
      const Flags<Lane> x = load_flags<Lane>(data);
      low.add(keep(has.low && x.low, V(1)), has.low, rule);
      high.add(keep(has.high && x.high, V(1)), has.high, rule);
    } else {
      low.add(keep(has.low, xsimd::bitwise_cast<Lane>(load(data))), has.low, rule);
      high.add(keep(has.high, xsimd::bitwise_cast<Lane>(load(data + half))), has.high, rule);
    }
  }

  MT_INLINE void merge(const States& other) {
    low.merge(other.low);
    high.merge(other.high);
  }

  MT_INLINE void join(const States& other) {
    low.join(other.low);
    high.join(other.high);
  }

  MT_INLINE void recentre() {
    low.recentre();
    high.recentre();
  }

  MT_INLINE void write(Output* out, bool* flags, V fewest, const math::RollingRule& rule) const {
    const Flags<Lane> has{math::count_of(low) >= fewest, math::count_of(high) >= fewest};
    store_flags(flags, has);
    if constexpr (std::is_same_v<Statistic, math::RollingSpread<float>>) {
      const Doubles variances{keep(has.low, Statistic::variance(low, rule)),
                              keep(has.high, Statistic::variance(high, rule))};
      return (rule.reduction == detail::Reduction::var ? narrow(variances) : narrow_roots(variances))
          .store_unaligned(out);
    }
    const V first = keep(has.low, Statistic::result(low, rule));
    const V second = keep(has.high, Statistic::result(high, rule));
    if constexpr (std::is_same_v<Output, float>) {
      narrow({first, second}).store_unaligned(out);
    } else if constexpr (std::is_same_v<Output, bool>) {
      store_flags<Lane>(out, {first != V(0), second != V(0)});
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
  const index_t last = call.first + (call.windows - 1) * call.step;
  const typename Group::V fewest(static_cast<typename Group::Lane>(call.rule.min_count));
  for (index_t turn = 0; turn < groups; ++turn) {
    // A last group that is not full writes into the next row, so it goes first.
    const index_t group = columns % whole == 0 ? turn : groups - 1 - turn;
    Group& earlier = reinterpret_cast<Group*>(call.earlier)[group];
    Group suffix = reinterpret_cast<const Group*>(call.later)[group];
    suffix.join(earlier);
    Cursor<typename Group::Input> leaving(call.leaving, call.leaving.rows - 1, group);
    for (index_t row = call.leaving.rows - 1; row >= call.first; --row, leaving.move(-1)) {
      suffix.add(leaving.data(), leaving.flags(), call.rule);
      suffixes[row] = suffix;
    }

    Group prefix;
    Cursor<typename Group::Input> entering(call.entering, 0, group);
    index_t next = call.windows > 0 ? call.first : -1;
    index_t place = group * whole;
    for (index_t row = 0;; ++row, entering.move(1)) {
      if (row == next) {
        Group window = suffixes[row];
        window.merge(prefix);
        window.write(reinterpret_cast<typename Group::Output*>(call.out) + place, call.out_mask + place, fewest,
                     call.rule);
        place += columns;
        next = row == last ? -1 : row + call.step;
      }
      if (row == call.entering.rows) break;
      prefix.add(entering.data(), entering.flags(), call.rule);
    }
    reinterpret_cast<Group*>(call.entered)[group] = prefix;
    earlier.merge(prefix);
    earlier.recentre();
  }
}

}  // namespace

RollingKernels find_rolling(detail::Reduction reduction, DType dtype, DType result, bool is_careful) {
  return math::visit_rolling(reduction, dtype, result, is_careful, []<class Statistic>(Statistic) {
    return RollingKernels{.input = detail::dtype_of<typename Statistic::Input>,
                          .output = detail::dtype_of<typename Statistic::Output>,
                          .state_bytes = sizeof(States<Statistic>) / whole,
                          .clear = clear<Statistic>,
                          .merge = merge<Statistic>,
                          .roll = roll<Statistic>};
  });
}

}  // namespace mt::cpu::MT_ISA
