// The three steps of a filter: from cells to terms, weighted sums of those, and from sums to results.
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "cpu/window/filter_kernels.hpp"

namespace mt::cpu::MT_ISA {
namespace {

using V = Batch<double>;
constexpr index_t width = lanes<double>;

/// The terms of one batch of `T`, which is read as `Lane`.
template <class T, bool Splits, class Lane>
MT_INLINE void store_terms(const FilterPlanes& terms, index_t i, const Lane* data, const bool* mask) {
  const BatchMask<Lane> specified = load_mask<Lane>(mask);
  if constexpr (Splits) {
    const math::FilterSums<V> split = math::split_terms<T>(load(data), specified);
    split.weight.store_unaligned(terms.weight + i);
    split.low.store_unaligned(terms.low + i);
    split.high.store_unaligned(terms.high + i);
  } else {
    const auto put = [](double* out, Batch<Lane> x) __attribute__((always_inline)) {
      if constexpr (std::is_same_v<Lane, float>) {
        widen(x).low.store_unaligned(out);
        widen(x).high.store_unaligned(out + width);
      } else {
        x.store_unaligned(out);
      }
    };
    put(terms.weight + i, keep(specified, Batch<Lane>(1)));
    put(terms.low + i, keep(specified, load(data)));
  }
}

template <class T, bool Splits>
void make_terms_of(FilterPlanes terms, const std::byte* bytes, const bool* mask, index_t size) {
  using Lane = std::conditional_t<std::is_same_v<T, float>, float, double>;
  const auto* data = reinterpret_cast<const Lane*>(bytes);
  index_t i = 0;
  for (; i + lanes<Lane> <= size; i += lanes<Lane>) store_terms<T, Splits>(terms, i, data + i, mask + i);
  if (i == size) return;
  const Tail<Lane, lanes<Lane>> tail(data + i, mask + i, size - i);
  double last[3][lanes<Lane>];
  store_terms<T, Splits>({last[0], last[1], last[2]}, 0, tail.values, tail.flags);
  std::memcpy(terms.weight + i, last[0], (size - i) * sizeof(double));
  std::memcpy(terms.low + i, last[1], (size - i) * sizeof(double));
  if constexpr (Splits) std::memcpy(terms.high + i, last[2], (size - i) * sizeof(double));
}

template <class Sum>
MT_INLINE Sum load_sum(const double* cells) {
  if constexpr (std::is_same_v<Sum, double>) {
    return *cells;
  } else {
    V batch = load(cells);
#ifdef __x86_64__
    // Or the compiler would load it again for each of its products.
    asm("" : "+v"(batch.data));
#endif
    return batch;
  }
}

/// Adds the taps from `tap` up to `end`, `Chain` at a time, to one batch or one cell in each of `Rows` rows.
template <index_t Chain, class Sum, index_t Rows>
MT_INLINE void add_chains(Sum (&sums)[Rows], const TapCall& call, const double* input, index_t tap, index_t end) {
  const index_t step = call.spacing * call.step.input;
  for (; tap < end; tap += Chain) {
    Sum weights[Chain];
    for (index_t k = 0; k < Chain; ++k) weights[k] = Sum(call.weights[tap + k]);
    const double* cells = input + call.distances[tap];
#pragma GCC unroll 16
    for (index_t i = 0; i < Rows + Chain - 1; ++i) {
      const Sum x = load_sum<Sum>(cells + i * step);
#pragma GCC unroll 4
      for (index_t k = 0; k < Chain; ++k) {
        if (i >= k && i - k < Rows) sums[i - k] = math::Lanes<Sum>::multiply_add(weights[k], x, sums[i - k]);
      }
    }
  }
}

/// The last batch overlaps the one before it rather than pass the end of the rows.
template <class Sum, index_t Rows>
MT_INLINE void add_block(const TapCall& call, double* out, const double* input) {
  constexpr index_t cells = std::is_same_v<Sum, double> ? 1 : width;
  for (index_t next = 0; next < call.columns; next += cells) {
    const index_t column = next + cells <= call.columns ? next : call.columns - cells;
    Sum sums[Rows];
    for (Sum& sum : sums) sum = Sum(0);
    add_chains<chain_length>(sums, call, input + column, 0, call.chained);
    add_chains<1>(sums, call, input + column, call.chained, call.taps);
#pragma GCC unroll 16
    for (index_t row = 0; row < Rows; ++row) {
      double* place = out + row * call.spacing * call.step.out + column;
      if constexpr (std::is_same_v<Sum, double>) {
        *place = sums[row];
      } else {
        sums[row].store_unaligned(place);
      }
    }
  }
}

/// The positions of a line from `first` on. Here too the last block overlaps, unless a smaller one would do.
template <class Sum, index_t Rows>
MT_INLINE void add_line(const TapCall& call, double* out, const double* input, index_t first) {
  const index_t last = call.length - Rows * call.spacing;
  for (; last >= 0 && call.length - first > Rows / 2 * call.spacing; first += Rows * call.spacing) {
    const index_t position = first < last ? first : last;
    add_block<Sum, Rows>(call, out + position * call.step.out, input + position * call.step.input);
  }
  if constexpr (Rows > 1) add_line<Sum, Rows / 2>(call, out, input, first);
}

template <class Sum, index_t Rows>
[[gnu::noinline]] void add_lines(const TapCall& given, double* out, const double* input) {
  const TapCall call = given;  // a copy, which the stores cannot change
  for (index_t i = 0; i < call.line_count; ++i) {
    add_line<Sum, Rows>(call, out + call.lines[i].out, input + call.lines[i].input, 0);
  }
}

}  // namespace

void make_terms(const FilterPlanes& terms, const std::byte* data, DType dtype, const bool* mask, index_t size) {
  if (dtype == DType::float32) return make_terms_of<float, false>(terms, data, mask, size);
  if (dtype == DType::int64) return make_terms_of<std::int64_t, true>(terms, data, mask, size);
  if (dtype == DType::uint64) return make_terms_of<std::uint64_t, true>(terms, data, mask, size);
  if (terms.high != nullptr) return make_terms_of<double, true>(terms, data, mask, size);
  make_terms_of<double, false>(terms, data, mask, size);
}

void add_taps(const TapCall& call, double* out, const double* input) {
  call.columns < width ? add_lines<double, 1>(call, out, input) : add_lines<V, block_rows>(call, out, input);
}

void finish_filter(double* out, bool* out_mask, const math::FilterSums<const double*>& sums,
                   const math::FilterRule& given, index_t size) {
  // Copies, which the stores cannot change.
  const math::FilterRule rule = given;
  const auto [weight, low, high] = sums;
  const bool is_split = high != nullptr;
  index_t i = 0;
  for (; i + width <= size; i += width) {
    const math::FilterSums<V> cells{load(weight + i), load(low + i), is_split ? load(high + i) : V(0)};
    rule.result(cells, is_split).store_unaligned(out + i);
    if (out_mask != nullptr) store_mask<double>(out_mask + i, rule.is_specified(cells.weight));
  }
  for (; i < size; ++i) {
    out[i] = rule.result<double>({weight[i], low[i], is_split ? high[i] : 0}, is_split);
    if (out_mask != nullptr) out_mask[i] = rule.is_specified(weight[i]);
  }
}

}  // namespace mt::cpu::MT_ISA
