// The kernels of softmax for lines that span several blocks: an online softmax. The first pass keeps each line's
// largest value so far and the total of its weights, which it rescales when the largest rises. It searches a block for
// its largest values and then sums its weights while it is still in the first-level cache. The second pass writes
// results.
#include "math/softmax.hpp"

#include "cpu/scan/kernels/weights.hpp"
#include "cpu/scan/kernels/whole_softmax.hpp"

namespace mt::cpu::MT_ISA {
namespace {

/// Columns have a line in each lane. A row has the same values in every lane.
template <class T, bool Logarithmic>
struct State {
  using Wide = Widened<T, double>;

  Batch<T> largest;
  Batch<T> factor;  ///< normalises the results; set by `close`
  Wide total;       ///< for log-softmax, the excess

  /// Where `largest` rises, an excess becomes a whole total. Returns the weight that the caller must leave out there.
  MT_INLINE Batch<T> raise(Batch<T> candidate) {
    const BatchMask<T> rises = candidate > largest;
    if (!xsimd::any(rises)) return Batch<T>(0);
    const Batch<T> top = Logarithmic ? top_weight_where(rises) : Batch<T>(0);
    if constexpr (Logarithmic) add_to(total, Wide::of(top));
    const Batch<T> before = largest;
    largest = math::at_least(largest, candidate);
    reweigh(total, before, largest);
    return top;
  }

  MT_INLINE static Batch<T> top_weight_where(BatchMask<T> mask) {
    return keep(mask, math::constant<Batch<T>>(math::top_weight));
  }
};

template <class T, bool Logarithmic>
void clear(std::byte* states, index_t count) {
  using V = Batch<T>;
  for (index_t i = 0; i < count; ++i) {
    reinterpret_cast<State<T, Logarithmic>*>(states)[i] = {V(math::least_finite<T>), V(0),
                                                           Widened<T, double>::of(beyond_first<Logarithmic>(V(0)))};
  }
}

template <class T, bool Logarithmic>
[[gnu::flatten]] void prepend(std::byte* states, const std::byte* earlier, index_t count) {
  for (index_t i = 0; i < count; ++i) {
    auto& state = reinterpret_cast<State<T, Logarithmic>*>(states)[i];
    auto other = reinterpret_cast<const State<T, Logarithmic>*>(earlier)[i];
    // Two excesses with the same largest value have each left its weight out.
    const Batch<T> twice_out = state.top_weight_where(other.largest == state.largest);
    if constexpr (Logarithmic) add_to(other.total, Widened<T, double>::of(twice_out));
    other.raise(state.largest);
    state.raise(other.largest);
    add_to(state.total, other.total);
  }
}

template <class T, bool Logarithmic>
[[gnu::flatten]] void close(std::byte* states, index_t count) {
  for (index_t i = 0; i < count; ++i) {
    auto& state = reinterpret_cast<State<T, Logarithmic>*>(states)[i];
    for (Batch<double>& total : state.total.batches) total = math::normaliser(total, Logarithmic);
    state.factor = state.total.narrowed();
  }
}

template <class T, bool Logarithmic>
[[gnu::flatten]] void add_rows(std::byte* states, const ScanBlock& shared_block) {
  const ScanBlock block = shared_block;
  const index_t columns = block.input.columns;
  for (index_t index = 0; index < block.input.rows; ++index) {
    const ScanRow<T> row(block, index);
    auto& state = reinterpret_cast<State<T, Logarithmic>*>(states)[index];
    Batch<T> largest = state.largest;
    for_each_batch<T>(0, columns, [&](index_t column, index_t count) {
      largest = math::at_least(largest, logits(row, column, count));
    });
    largest = Batch<T>(xsimd::reduce_max(largest));
    const T left_out = state.raise(largest).get(0);

    auto total = Widened<T, double>::of(Batch<T>(0));
    Batch<T> tops(0);
    for (index_t begin = 0; begin < columns; begin += weights_in_sum * lanes<T>) {
      const index_t end = begin + weights_in_sum * lanes<T>;
      Batch<T> sum(0);
      for_each_batch<T>(begin, end < columns ? end : columns, [&](index_t column, index_t count) {
        row.look_ahead(column);
        const Batch<T> weight = math::softmax_weight(logits(row, column, count) - largest);
        left_out != 0 ? add_weight<Logarithmic>(sum, tops, weight) : add_weight<false>(sum, tops, weight);
      });
      add_to(total, Widened<T, double>::of(sum));
    }
    const Batch<double> more(total.sum() + (xsimd::reduce_add(tops) - left_out));
    for (Batch<double>& part : state.total.batches) part += more;
  }
}

template <class T, bool Logarithmic>
[[gnu::flatten]] void add_columns(std::byte* states, const ScanBlock& shared_block) {
  const ScanBlock block = shared_block;
  const index_t rows = block.input.rows;
  for (index_t begin = 0; begin < rows; begin += weights_in_sum) {
    const index_t depth = rows - begin < weights_in_sum ? rows - begin : weights_in_sum;
    auto* state = reinterpret_cast<State<T, Logarithmic>*>(states);
    for_each_batch<T>(0, block.input.columns, [&](index_t column, index_t count) {
      Batch<T> values[weights_in_sum];
      Batch<T> largest = state->largest;
      for (index_t i = 0; i < depth; ++i) {
        const ScanRow<T> row(block, begin + i);
        row.look_ahead(column);
        values[i] = logits(row, column, count);
        largest = math::at_least(largest, values[i]);
      }
      Batch<T> tops = Batch<T>(0) - state->raise(largest);
      Batch<T> sum(0);
      if (Logarithmic && xsimd::any(tops != Batch<T>(0))) {
        for (index_t i = 0; i < depth; ++i) weigh<true>(sum, tops, values[i], largest);
      } else {
        for (index_t i = 0; i < depth; ++i) weigh<false>(sum, tops, values[i], largest);
      }
      add_to(state->total, Widened<T, double>::of(Logarithmic ? sum + tops : sum));
      ++state;
    });
  }
}

template <class T, bool Logarithmic>
MT_INLINE void write_batch(const ScanRow<T>& row, index_t column, index_t count, const State<T, Logarithmic>& state) {
  const auto [values, specified] = row.read(column, count);
  row.write(column, count, math::normalised(values, specified, state.largest, state.factor, Logarithmic));
}

template <class T, bool Logarithmic>
[[gnu::flatten]] void write_rows(std::byte* states, const ScanBlock& block) {
  const index_t columns = block.input.columns;
  for (index_t index = 0; index < block.input.rows; ++index) {
    const ScanRow<T> row(block, index);
    const auto state = reinterpret_cast<const State<T, Logarithmic>*>(states)[index];
    for_each_batch<T>(0, columns, [&](index_t column, index_t count) {
      row.look_ahead(column);
      write_batch<T, Logarithmic>(row, column, count, state);
    });
  }
}

template <class T, bool Logarithmic>
[[gnu::flatten]] void write_columns(std::byte* states, const ScanBlock& shared_block) {
  const ScanBlock block = shared_block;
  for (index_t index = 0; index < block.input.rows; ++index) {
    const ScanRow<T> row(block, index);
    const auto* state = reinterpret_cast<const State<T, Logarithmic>*>(states);
    for_each_batch<T>(0, block.input.columns, [&](index_t column, index_t count) {
      row.look_ahead(column);
      write_batch<T, Logarithmic>(row, column, count, *state++);
    });
  }
}

template <class T, bool Logarithmic>
ScanKernels softmax_kernels() {
  return {.element = detail::dtype_of<T>,
          .lanes = lanes<T>,
          .state_bytes = sizeof(State<T, Logarithmic>),
          .rounds = false,
          .clear = clear<T, Logarithmic>,
          .prepend = prepend<T, Logarithmic>,
          .close = close<T, Logarithmic>,
          .rows = {add_rows<T, Logarithmic>, write_rows<T, Logarithmic>, whole_rows<T, Logarithmic>},
          .columns = {add_columns<T, Logarithmic>, write_columns<T, Logarithmic>, whole_columns<T, Logarithmic>},
          .backward_rows = {}};
}

}  // namespace

ScanKernels find_softmax(detail::Scan kind, DType result) {
  return detail::visit_floating(compute_type(result), [&]<class T>(std::type_identity<T>) {
    switch (kind) {
      case detail::Scan::softmax: return softmax_kernels<T, false>();
      case detail::Scan::log_softmax: return softmax_kernels<T, true>();
      default: detail::unhandled(kind);
    }
  });
}

}  // namespace mt::cpu::MT_ISA
