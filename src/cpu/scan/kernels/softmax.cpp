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
template <class T>
struct State {
  Batch<T> largest;
  Batch<T> factor;  ///< normalises the results; set by `close`
  Widened<T, double> total;

  MT_INLINE void raise(Batch<T> candidate) {
    if (!xsimd::any(candidate > largest)) return;
    const Batch<T> before = largest;
    largest = math::at_least(largest, candidate);
    reweigh(total, before, largest);
  }
};

template <class T>
void clear(std::byte* states, index_t count) {
  for (index_t i = 0; i < count; ++i) {
    reinterpret_cast<State<T>*>(states)[i] = {Batch<T>(math::least_finite<T>), Batch<T>(0),
                                              Widened<T, double>::of(Batch<T>(0))};
  }
}

template <class T>
[[gnu::flatten]] void prepend(std::byte* states, const std::byte* earlier, index_t count) {
  for (index_t i = 0; i < count; ++i) {
    State<T>& state = reinterpret_cast<State<T>*>(states)[i];
    State<T> other = reinterpret_cast<const State<T>*>(earlier)[i];
    other.raise(state.largest);
    state.raise(other.largest);
    add_to(state.total, other.total);
  }
}

template <class T, bool Logarithmic>
[[gnu::flatten]] void close(std::byte* states, index_t count) {
  for (index_t i = 0; i < count; ++i) {
    State<T>& state = reinterpret_cast<State<T>*>(states)[i];
    for (Batch<double>& total : state.total.batches) total = math::normaliser(total, Logarithmic);
    state.factor = state.total.narrowed();
  }
}

template <class T>
[[gnu::flatten]] void add_rows(std::byte* states, const ScanBlock& shared_block) {
  const ScanBlock block = shared_block;
  const index_t columns = block.input.columns;
  for (index_t index = 0; index < block.input.rows; ++index) {
    const ScanRow<T> row(block, index);
    State<T>& state = reinterpret_cast<State<T>*>(states)[index];
    Batch<T> largest = state.largest;
    for_each_batch<T>(0, columns, [&](index_t column, index_t count) {
      largest = math::at_least(largest, logits(row, column, count));
    });
    largest = Batch<T>(xsimd::reduce_max(largest));
    state.raise(largest);

    auto total = Widened<T, double>::of(Batch<T>(0));
    for (index_t begin = 0; begin < columns; begin += weights_in_sum * lanes<T>) {
      const index_t end = begin + weights_in_sum * lanes<T>;
      Batch<T> sum(0);
      for_each_batch<T>(begin, end < columns ? end : columns, [&](index_t column, index_t count) {
        row.look_ahead(column);
        sum += math::softmax_weight(logits(row, column, count) - largest);
      });
      add_to(total, Widened<T, double>::of(sum));
    }
    for (Batch<double>& part : state.total.batches) part += Batch<double>(total.sum());
  }
}

template <class T>
[[gnu::flatten]] void add_columns(std::byte* states, const ScanBlock& shared_block) {
  const ScanBlock block = shared_block;
  const index_t rows = block.input.rows;
  for (index_t begin = 0; begin < rows; begin += weights_in_sum) {
    const index_t depth = rows - begin < weights_in_sum ? rows - begin : weights_in_sum;
    auto* state = reinterpret_cast<State<T>*>(states);
    for_each_batch<T>(0, block.input.columns, [&](index_t column, index_t count) {
      Batch<T> values[weights_in_sum];
      Batch<T> largest = state->largest;
      for (index_t i = 0; i < depth; ++i) {
        const ScanRow<T> row(block, begin + i);
        row.look_ahead(column);
        values[i] = logits(row, column, count);
        largest = math::at_least(largest, values[i]);
      }
      state->raise(largest);
      Batch<T> sum(0);
      for (index_t i = 0; i < depth; ++i) sum += math::softmax_weight(values[i] - largest);
      add_to(state->total, Widened<T, double>::of(sum));
      ++state;
    });
  }
}

template <class T, bool Logarithmic>
MT_INLINE void write_batch(const ScanRow<T>& row, index_t column, index_t count, const State<T>& state) {
  const auto [values, specified] = row.read(column, count);
  row.write(column, count, math::normalised(values, specified, state.largest, state.factor, Logarithmic));
}

template <class T, bool Logarithmic>
[[gnu::flatten]] void write_rows(std::byte* states, const ScanBlock& block) {
  const index_t columns = block.input.columns;
  for (index_t index = 0; index < block.input.rows; ++index) {
    const ScanRow<T> row(block, index);
    const State<T> state = reinterpret_cast<const State<T>*>(states)[index];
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
    const auto* state = reinterpret_cast<const State<T>*>(states);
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
          .state_bytes = sizeof(State<T>),
          .clear = clear<T>,
          .prepend = prepend<T>,
          .close = close<T, Logarithmic>,
          .rows = {add_rows<T>, write_rows<T, Logarithmic>, whole_rows<T, Logarithmic>},
          .columns = {add_columns<T>, write_columns<T, Logarithmic>, whole_columns<T, Logarithmic>},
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
