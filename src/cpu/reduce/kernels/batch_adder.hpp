// Adding one batch of a block to a run, for the loops of `reducer.hpp`: the loads, the gaps and the ends of rows.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "cpu/reduce/kernels/closing.hpp"

namespace mt::cpu::MT_ISA {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in reducer.hpp

/// A batch of flags from any place in this has its first few lanes false.
constexpr auto falses_then_trues = [] {
  struct {
    bool flags[2 * widest_vector] = {};
  } table;
  for (index_t i = widest_vector; i < 2 * widest_vector; ++i) table.flags[i] = true;
  return table;
}();

/// Which of a run's ways to add a batch is used: `add`, `add_quickly` or `add_later` of `math/aggregators.hpp`.
enum class Form : std::uint8_t { whole, quick, later };

template <class Aggregator>
struct BatchAdder {
  using Input = typename Aggregator::Input;
  using Lane = typename Aggregator::Lane;
  using V = Batch<Lane>;
  using Run = RunOf<Aggregator>;

  static constexpr index_t width = lanes<Lane>;
  static constexpr bool has_second = math::extra_of<Aggregator> == math::Extra::second;

  /// What an aggregator needs beside values, flags and steps.
  struct Extras {
    const Lane* second;
    Lane power;
  };

  static constexpr bool has_origin = requires(Run run) { run.recentre(); };
  static constexpr bool has_quick_forms = requires(Run run, V x) { run.add_later(x, x == x); };

  MT_INLINE static V load_values(const Input* data) {
    if constexpr (std::is_same_v<Input, bool>) {
      return load_bytes<Lane>(data);
    } else {
      return xsimd::bitwise_cast<Lane>(load(data));
    }
  }

  template <Form How, bool Masked>
  MT_INLINE static void add(Run& run, const Input* data, const bool* mask, Extras extras, index_t i, V step) {
    add<How, Masked>(run, data, Masked ? load_mask<Lane>(mask + i) : BatchMask<Lane>(true), extras, i, step);
  }

  template <Form How, bool Masked>
  MT_INLINE static void add(Run& run, const Input* data, BatchMask<Lane> specified, Extras extras, index_t i, V step) {
    V extra = step;
    if constexpr (math::extra_of<Aggregator> == math::Extra::power) extra = V(extras.power);
    if constexpr (has_second) extra = load(extras.second + i);
    V x = load_values(data + i);
    if constexpr (Masked) {
      x = keep(specified, x);
      if constexpr (has_second) extra = keep(specified, extra);
    }
    if constexpr (How == Form::whole) {
      run.add(x, specified, extra);
    } else if constexpr (How == Form::quick) {
      run.add_quickly(x, specified);
    } else {
      run.add_later(x, specified);
    }
  }

  /// Calls `add_all` with the fastest form that can add a few batches to each of the `runs`.
  template <bool AreStarted, class AddAll, class... Runs>
  MT_INLINE static void with_form(const AddAll& add_all, Runs&... runs) {
    if constexpr (has_quick_forms) {
      const bool is_later = AreStarted || xsimd::all(((runs.count != V(0)) && ...));
      is_later ? add_all.template operator()<Form::later>() : add_all.template operator()<Form::quick>();
    } else {
      add_all.template operator()<Form::whole>();
    }
  }

  /// Up to one batch, from `i` to `end`.
  [[gnu::noinline]] static void add_tail(Run& run, const Input* data, const bool* mask, Extras extras, index_t i,
                                         index_t end, V step) {
    const index_t size = end - i < width ? end - i : width;
    const Tail<Input, width> tail(data + i, mask == nullptr ? nullptr : mask + i, size);
    Lane second[width] = {};
    if constexpr (has_second) std::memcpy(second, extras.second + i, size * sizeof(Lane));
    add<Form::whole, true>(run, tail.values, tail.flags, {second, extras.power}, 0, step);
  }

  /// The same with no copy, for a row that has a whole batch before `end`. Its lanes before `i` are taken for gaps.
  MT_INLINE static void add_overlap(Run& run, const Input* data, const bool* mask, Extras extras, index_t i,
                                    index_t end) {
    const index_t first = i + width < end ? i : end - width;
    BatchMask<Lane> specified = load_mask<Lane>(falses_then_trues.flags + widest_vector - (i - first));
    if (mask != nullptr) specified = specified && load_mask<Lane>(mask + first);
    add<Form::whole, true>(run, data, specified, extras, first, V(0));
  }

  static const Input* data_row(const Block& block, index_t row) {
    return reinterpret_cast<const Input*>(block.data) + row * block.data_step;
  }

  static const bool* mask_row(const Block& block, index_t row) {
    return block.mask == nullptr ? nullptr : block.mask + row * block.mask_step;
  }

  MT_INLINE static Extras extras_row(const Block& block, index_t row) {
    if constexpr (has_second) return {reinterpret_cast<const Lane*>(block.second) + row * block.second_step, 0};
    return {nullptr, math::extra_of<Aggregator> == math::Extra::power ? static_cast<Lane>(block.power) : 0};
  }
};

}  // namespace
}  // namespace mt::cpu::MT_ISA
