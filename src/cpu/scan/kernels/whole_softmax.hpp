// Softmax of a block that holds its lines from end to end. There are three passes: find each line's largest value,
// compute and total the weights, and scale them. The weights are kept in between, so that each exponential is computed
// once, where the kernels of `softmax.cpp` compute it twice. No states are needed.
#pragma once

#include "cpu/scan/kernels/weights.hpp"

namespace mt::cpu::MT_ISA {
namespace {  // NOLINT(cert-dcl59-cpp, misc-anonymous-namespace-in-header): as in reducer.hpp

/// Adds a weight to `sum`; but if it `Parts`, that of a largest value goes to `tops` instead.
template <bool Parts, class V>
MT_INLINE void add_weight(V& sum, V& tops, V weight) {
  if constexpr (Parts) {
    const V top = keep(weight == math::constant<V>(math::top_weight), weight);
    tops += top;
    weight ^= top;
  }
  sum += weight;
}

/// Adds an element's weight, and returns what the last pass needs: the weight, or for log-softmax the logit less the
/// largest.
template <bool Logarithmic, class V>
MT_INLINE V weigh(V& sum, V& tops, V logit, V largest) {
  const V weight = math::softmax_weight(logit - largest);
  add_weight<Logarithmic>(sum, tops, weight);
  return Logarithmic ? logit - largest : weight;
}

/// What the `tops` of a whole line add to its excess (see `math/softmax.hpp`).
template <bool Logarithmic, class V>
MT_INLINE V beyond_first(V tops) {
  return Logarithmic ? tops - math::constant<V>(math::top_weight) : V(0);
}

template <bool Logarithmic, class V>
MT_INLINE V scaled(V kept, V factor) {
  return Logarithmic ? kept - factor : kept * factor;
}

/// Between the passes, `room` holds the row's whole batches, and the local `last` any partial batch at its end.
template <class T, bool Logarithmic, bool Masked>
MT_INLINE void whole_row(const ScanRow<T>& row, index_t columns, T* room) {
  using V = Batch<T>;
  const index_t whole = columns / lanes<T> * lanes<T>;
  const index_t rest = columns % lanes<T>;
  V last(math::lowest<T>);
  if (rest > 0) {
    const Tail<T, lanes<T>> tail(row.data + whole, Masked ? row.mask + whole : nullptr, rest);
    last = math::logit(load(tail.values), load_mask<T>(tail.flags));
  }
  V largest = math::at_least(V(math::least_finite<T>), last);
#pragma GCC unroll 4
  for (index_t i = 0; i < whole; i += lanes<T>) {
    const V x = Masked ? logits(row, i, lanes<T>) : load(row.data + i);
    if constexpr (Masked) x.store_unaligned(room + i);
    largest = math::at_least(largest, x);
  }
  largest = V(xsimd::reduce_max(largest));

  const T* const values = Masked ? room : row.data;
  V sum(0);
  V tops(0);
  bool seeks_top = Logarithmic;
  if (rest > 0) last = weigh<Logarithmic>(sum, tops, last, largest);
  auto total = Widened<T, double>::of(sum);
  for (index_t begin = 0; begin < whole; begin += weights_in_sum * lanes<T>) {
    const index_t end = begin + weights_in_sum * lanes<T> < whole ? begin + weights_in_sum * lanes<T> : whole;
    sum = V(0);
    V weights[weights_in_sum];
    for (index_t i = begin, k = 0; i < end; i += lanes<T>, ++k) {
      row.look_ahead(i / 2);
      const V difference = load(values + i) - largest;
      weights[k] = math::softmax_weight(difference);
      sum += weights[k];
      (Logarithmic ? difference : weights[k]).store_unaligned(room + i);
    }
    // Small weights matter only if there is one sum this large, and that then has the largest value.
    if (seeks_top && xsimd::any(sum >= math::constant<V>(math::top_weight))) {
      seeks_top = false;
      sum = V(0);
      for (index_t k = 0; k < (end - begin) / lanes<T>; ++k) add_weight<true>(sum, tops, weights[k]);
    }
    add_to(total, Widened<T, double>::of(sum));
  }
  const double line_sum = total.sum() + beyond_first<Logarithmic>(xsimd::reduce_add(tops));
  const V factor(static_cast<T>(math::normaliser(line_sum, Logarithmic)));

  // The pass above prefetched half of the next row. The rest is fetched here, so that reads overlap these writes.
#pragma GCC unroll 4
  for (index_t i = 0; i < whole; i += lanes<T>) {
    row.look_ahead((whole + i) / 2);
    row.write(i, lanes<T>, scaled<Logarithmic>(load(room + i), factor));
  }
  if (rest > 0) row.write(whole, rest, scaled<Logarithmic>(last, factor));
}

template <class T, bool Logarithmic>
[[gnu::flatten]] void whole_rows(const ScanBlock& shared_block, std::byte* room) {
  const ScanBlock block = shared_block;
  for (index_t index = 0; index < block.input.rows; ++index) {
    const ScanRow<T> row(block, index);
    block.input.mask == nullptr ? whole_row<T, Logarithmic, false>(row, block.input.columns, reinterpret_cast<T*>(room))
                                : whole_row<T, Logarithmic, true>(row, block.input.columns, reinterpret_cast<T*>(room));
  }
}

/// Each column is a line. Each pass goes row by row, so that successive steps are on different lines and do not wait
/// for each other.
template <class T, bool Logarithmic>
[[gnu::flatten]] void whole_columns(const ScanBlock& shared_block, std::byte* __restrict room) {
  using V = Batch<T>;
  constexpr index_t most_batches = tile_bytes / sizeof(V);
  const ScanBlock block = shared_block;
  const index_t rows = block.input.rows;
  const index_t columns = block.input.columns;
  const index_t batches = (columns + lanes<T> - 1) / lanes<T>;
  struct Arrays {
    V kept[most_batches + longest_whole_column];
    V largest[most_batches];
    V sums[most_batches];
    V tops[most_batches];
    Widened<T, double> totals[most_batches];
  };
  static_assert(sizeof(Arrays) <= whole_columns_bytes);
  Arrays& arrays = *reinterpret_cast<Arrays*>(room);
  V* const kept = arrays.kept;
  V* const largest = arrays.largest;
  V* const sums = arrays.sums;
  V* const tops = arrays.tops;
  Widened<T, double>* const totals = arrays.totals;
  for (index_t i = 0; i < batches; ++i) {
    largest[i] = V(math::least_finite<T>);
    sums[i] = V(0);
    if constexpr (Logarithmic) tops[i] = V(0);
    totals[i] = Widened<T, double>::of(V(0));
  }
  for (index_t index = 0; index < rows; ++index) {
    const ScanRow<T> row(block, index);
    V* element = kept + index * batches;
    V* most = largest;
    for_each_batch<T>(0, columns, [&](index_t column, index_t count) {
      *element = logits(row, column, count);
      *most = math::at_least(*most, *element++);
      ++most;
    });
  }
  for (index_t index = 0; index < rows; ++index) {
    const ScanRow<T> row(block, index);
    V* const elements = kept + index * batches;
    for (index_t i = 0; i < batches; ++i) {
      row.look_ahead(i * lanes<T>);
      elements[i] = weigh<Logarithmic>(sums[i], tops[i], elements[i], largest[i]);
    }
    if (index + 1 < rows && (index + 1) % weights_in_sum != 0) continue;
    for (index_t i = 0; i < batches; ++i) {
      add_to(totals[i], Widened<T, double>::of(sums[i]));
      sums[i] = V(0);
    }
  }
  V* const factors = sums;
  for (index_t i = 0; i < batches; ++i) {
    if constexpr (Logarithmic) add_to(totals[i], Widened<T, double>::of(beyond_first<true>(tops[i])));
    for (Batch<double>& part : totals[i].batches) part = math::normaliser(part, Logarithmic);
    factors[i] = totals[i].narrowed();
  }
  for (index_t index = 0; index < rows; ++index) {
    const ScanRow<T> row(block, index);
    const V* element = kept + index * batches;
    const V* factor = factors;
    for_each_batch<T>(0, columns, [&](index_t column, index_t count) {
      row.write(column, count, scaled<Logarithmic>(*element++, *factor++));
    });
  }
}

}  // namespace
}  // namespace mt::cpu::MT_ISA
