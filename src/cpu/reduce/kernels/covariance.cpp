// Covariance kernels. A pair of variables counts only the observations at which both are specified, so each pair has
// means of its own. To avoid a pass for those, a variable is packed as deviations from an *origin*, its own mean over
// the tile, and each pair's sums are corrected afterwards.
//
// That is accurate if the origin is near the pair's mean, as it nearly always is. `is_accurate` checks, and a pair that
// fails is done again from the raw values, in double.
//
// A value that is not finite is packed as a gap, and noted. A pair that counts it is NaN, and needs no sums.

#include <cstring>

#include "cpu/reduce/covariance_kernels.hpp"
#include "cpu/runtime/kernels/batch_lanes.hpp"

namespace mt::cpu::MT_ISA {
namespace {

constexpr index_t word_bits = 64;

/// The largest part of a sum of squares that may be due to the distance from origin to mean. Subtracting that part then
/// loses two bits at most.
constexpr double largest_drift = 0.75;

/// Scaled squares that add up to less than this may have underflowed.
constexpr double smallest_squares = 0x1p-60;

/// Row variables that are paired with a column variable while it is in the first-level cache.
constexpr index_t rows_at_once = 2;

template <class T>
struct Covariance {
  using V = Batch<T>;
  using Side = math::Comoments::Side;

  static constexpr index_t width = lanes<T>;
  /// Two batches at a time hide the latency of the sums.
  static constexpr index_t stride = 2 * width;
  static constexpr index_t longest = packed_bytes / sizeof(T);

  /// The header of a packed variable. The three arrays of `Array` follow it in memory, padded with gaps.
  struct alignas(widest_vector) Packed {
    std::uint64_t bits[longest / word_bits];   ///< a bit for each observation that is specified and finite
    std::uint64_t given[longest / word_bits];  ///< if `has_invalid`, for each that is specified
    Side base;                                 ///< what the deviations are measured from, and their scale
    Side own;                                  ///< over all its observations
    double unit;                               ///< of the deviations: a power of two that keeps their squares in range
    double deviations;                         ///< their sum
    double mean;                               ///< of the deviations
    double squares;
    index_t count;
    bool is_constant;
    bool is_own_accurate;
    bool has_invalid;
    DType dtype;  ///< of the `values`
  };

  /// Each is zero at a gap. Elsewhere a selector has all bits set, so that `&` with it applies the variable's mask.
  enum Array : std::uint8_t { deviations, selectors, values, arrays };

  struct Sums {
    double x;
    double y;
    double x_squares;
    double y_squares;
    double products;
  };

  MT_INLINE static index_t padded(index_t size) { return (size + stride - 1) / stride * stride; }

  static index_t room(index_t size) {
    const auto bytes = static_cast<index_t>(sizeof(Packed) + arrays * padded(size) * sizeof(T));
    return (bytes + widest_vector - 1) / widest_vector * widest_vector;
  }

  MT_INLINE static T* array(Packed& packed, Array which, index_t length) {
    return reinterpret_cast<T*>(&packed + 1) + which * length;
  }

  struct Elements {
    V values;
    BatchMask<T> specified;
  };

  struct Summary {
    T total;
    T least;
    T most;
  };

  static void pack(std::byte* bytes, const std::byte* input, const bool* flags, index_t size) {
    Packed& packed = *reinterpret_cast<Packed*>(bytes);
    const auto* data = reinterpret_cast<const T*>(input);
    const index_t length = padded(size);
    // Copied first, since a call in the loop would push its sums out of the registers.
    const index_t whole = size / stride * stride;
    const Tail<T, stride> tail(data + whole, flags + whole, size - whole);
    Summary summary = keep_values(packed, length, [&](index_t i) __attribute__((always_inline)) {
      if (i % word_bits == 0) prefetch(flags, i + size);
      prefetch(data, i + size);
      if (i < whole) return Elements{load(data + i), load_mask<T>(flags + i)};
      return Elements{load(tail.values + (i - whole)), load_mask<T>(tail.flags + (i - whole))};
    });
    packed.has_invalid = !(math::magnitude(summary.total) < math::highest<T>);
    if (packed.has_invalid) {
      std::memcpy(packed.given, packed.bits, sizeof packed.given);
      summary = keep_values(packed, length, [&](index_t i) __attribute__((always_inline)) {
        const V x = load(array(packed, values, length) + i);
        return Elements{x, load(array(packed, selectors, length) + i) != 0 && math::magnitude(x) < math::highest<T>};
      });
    }
    packed.dtype = detail::dtype_of<T>;
    if (packed.count > 0) centre(packed, length, summary);
  }

  /// Packs the distances from the first specified integer, and then keeps the integers themselves as the raw values.
  template <class Integer>
  static void pack_integers(std::byte* bytes, const std::byte* input, const bool* flags, index_t size) {
    const auto split = [input](index_t i) __attribute__((always_inline)) {
      return math::split_integer(math::carried<double>(reinterpret_cast<const Integer*>(input)[i]),
                                 std::is_signed_v<Integer>);
    };
    index_t first = 0;
    while (first + 1 < size && !flags[first]) ++first;
    const double base = split(first).high + split(first).low;
    double distances[longest] = {};
    for (index_t i = 0; i < size; ++i) distances[i] = math::distance_from(base, split(i));
    pack(bytes, reinterpret_cast<const std::byte*>(distances), flags, size);

    Packed& packed = *reinterpret_cast<Packed*>(bytes);
    std::memcpy(array(packed, values, padded(size)), input, size * sizeof(Integer));
    packed.dtype = detail::dtype_of<Integer>;
    if (packed.count == 0) return;
    // Only distances that are all zero have another scale.
    packed.base = {base, packed.base.origin, 0, 1};
    packed.own = side_of(packed, packed.deviations, packed.mean, packed.squares);
  }

  /// Fills in the bits, the count, the values and the selectors, from the batches that `read(i)` gives.
  template <class Read>
  MT_INLINE static Summary keep_values(Packed& packed, index_t length, const Read& read) {
    T* const kept = array(packed, values, length);
    T* const selector = array(packed, selectors, length);
    const V all_bits = xsimd::bitwise_cast<T>(Batch<std::uint8_t>(0xff));

    V total(0);
    V least(math::highest<T>);
    V most(math::lowest<T>);
    index_t count = 0;
    for (index_t first = 0; first < length; first += word_bits) {
      std::uint64_t word = 0;
      for (index_t i = first; i < first + word_bits && i < length; i += width) {
        const auto [given, specified] = read(i);
        const V x = keep(specified, given);
        x.store_aligned(kept + i);
        keep(specified, all_bits).store_aligned(selector + i);
        word |= specified.mask() << (i - first);
        total += x;
        least = math::at_most(least, xsimd::select(specified, x, V(math::highest<T>)));
        most = math::at_least(most, xsimd::select(specified, x, V(math::lowest<T>)));
      }
      packed.bits[first / word_bits] = word;
      count += __builtin_popcountll(word);
    }
    packed.count = count;
    return {xsimd::reduce_add(total), xsimd::reduce_min(least), xsimd::reduce_max(most)};
  }

  /// Chooses the scale, the origin and the unit, and writes the deviations. Floats whose sums overflow fail
  /// `is_accurate`.
  static void centre(Packed& packed, index_t length, Summary summary) {
    const T* const kept = array(packed, values, length);
    T scale = 1;
    if constexpr (std::is_same_v<T, double>) scale = math::square_scale(math::at_least(summary.most, -summary.least));
    if (scale != 1) {
      V scaled(0);
      for (index_t i = 0; i < length; i += width) scaled += load(kept + i) * scale;
      summary = {xsimd::reduce_add(scaled), summary.least * scale, summary.most * scale};
    }
    const auto [total, least, most] = summary;
    const T origin = math::at_least(math::at_most(total / static_cast<T>(packed.count), most), least);
    const T range = math::at_least(math::at_most(most - least, math::constant<T>(0x1p120, 0x1p1000)),
                                   math::constant<T>(0x1p-120, 0x1p-1000));
    const T exponent = math::is_nan(range) ? 0 : math::decompose_normal(range).exponent;
    const V per_unit(math::power_of_two(-exponent));
    const T* const selector = array(packed, selectors, length);
    T* const out = array(packed, deviations, length);
    V sums[2] = {V(0), V(0)};
    V squares[2] = {V(0), V(0)};
    for (index_t i = 0; i < length; i += stride) {
#pragma GCC unroll 2
      for (index_t half = 0; half < 2; ++half) {
        const index_t at = i + half * width;
        const V deviation = (xsimd::fms(load(kept + at), V(scale), V(origin)) & load(selector + at)) * per_unit;
        deviation.store_aligned(out + at);
        sums[half] += deviation;
        squares[half] = xsimd::fma(deviation, deviation, squares[half]);
      }
    }
    packed.base = {origin, 0, 0, scale};
    packed.unit = math::power_of_two(exponent);
    packed.deviations = xsimd::reduce_add(sums[0] + sums[1]);
    packed.squares = xsimd::reduce_add(squares[0] + squares[1]);
    packed.is_constant = least == most;
    packed.mean = packed.deviations / static_cast<double>(packed.count);
    packed.own = side_of(packed, packed.deviations, packed.mean, packed.squares);
    packed.is_own_accurate = is_accurate(packed, packed.deviations, packed.squares, packed.count);
  }

  /// From the sum, the mean and the squares of some of a variable's deviations.
  MT_INLINE static Side side_of(const Packed& packed, double sum, double mean, double squares) {
    const Side& base = packed.base;
    return {base.origin, base.offset + mean * packed.unit, (squares - sum * mean) * packed.unit * packed.unit,
            base.scale};
  }

  /// For two variables with the same gaps, or none, whose own sums are those of the pair.
  MT_INLINE static double products_with_same_gaps(Packed& x, Packed& y, index_t length) {
    if (&x == &y) return x.squares;
    const T* const xs = array(x, deviations, length);
    const T* const ys = array(y, deviations, length);
    V products[4] = {V(0), V(0), V(0), V(0)};
    index_t i = 0;
    const auto add = [&](index_t part) __attribute__((always_inline)) {
      products[part] = xsimd::fma(load(xs + i + part * width), load(ys + i + part * width), products[part]);
    };
    for (; i + 2 * stride <= length; i += 2 * stride) {
#pragma GCC unroll 4
      for (index_t part = 0; part < 4; ++part) add(part);
    }
    if (i < length) {
      add(0);
      add(1);
    }
    return xsimd::reduce_add((products[0] + products[1]) + (products[2] + products[3]));
  }

  MT_INLINE static Sums sums_of(Packed& x, Packed& y, index_t length) {
    const T* const xs = array(x, deviations, length);
    const T* const ys = array(y, deviations, length);
    const T* const x_selector = array(x, selectors, length);
    const T* const y_selector = array(y, selectors, length);
    struct LaneSums {
      V x = V(0);
      V y = V(0);
      V x_squares = V(0);
      V y_squares = V(0);
      V products = V(0);
    };
    const auto add = [&](LaneSums& sums, index_t i) __attribute__((always_inline)) {
      const V a = load(xs + i) & load(y_selector + i);
      const V b = load(ys + i) & load(x_selector + i);
      sums = {sums.x + a, sums.y + b, xsimd::fma(a, a, sums.x_squares), xsimd::fma(b, b, sums.y_squares),
              xsimd::fma(a, b, sums.products)};
    };
    LaneSums even;
    LaneSums odd;
    for (index_t i = 0; i < length; i += stride) {
      add(even, i);
      add(odd, i + width);
    }
    return {xsimd::reduce_add(even.x + odd.x), xsimd::reduce_add(even.y + odd.y),
            xsimd::reduce_add(even.x_squares + odd.x_squares), xsimd::reduce_add(even.y_squares + odd.y_squares),
            xsimd::reduce_add(even.products + odd.products)};
  }

  MT_INLINE static bool is_accurate(const Packed& packed, double sum, double squares, index_t count) {
    if (packed.is_constant) return squares == 0;
    return squares > smallest_squares && squares < math::highest<double> &&
           sum * sum <= largest_drift * squares * static_cast<double>(count);
  }

  /// `Raw` is as for `RunningComoments`.
  template <class Raw>
  [[gnu::noinline]] static math::Comoments comoments_in_double(Packed& x, Packed& y, index_t length) {
    const T* const xs = array(x, values, length);
    const T* const ys = array(y, values, length);
    const bool is_signed = x.dtype == DType::int64;
    math::RunningComoments<Raw> running{};
    for (index_t word = 0; word * word_bits < length; ++word) {
      for (std::uint64_t left = x.bits[word] & y.bits[word]; left != 0; left &= left - 1) {
        const index_t i = word * word_bits + __builtin_ctzll(left);
        running.add(xs[i], ys[i], is_signed);
      }
    }
    return running.close();
  }

  MT_INLINE static index_t shared_bits(const std::uint64_t* x, const std::uint64_t* y, index_t length) {
    index_t count = 0;
    for (index_t word = 0; word * word_bits < length; ++word) count += __builtin_popcountll(x[word] & y[word]);
    return count;
  }

  MT_INLINE static void add_pair(math::Comoments& state, Packed& x, Packed& y, index_t length) {
    const index_t count = shared_bits(x.bits, y.bits, length);
    if (x.has_invalid || y.has_invalid) {
      const index_t given = shared_bits(x.has_invalid ? x.given : x.bits, y.has_invalid ? y.given : y.bits, length);
      if (given > count) {
        constexpr Side invalid{0, 0, math::undefined<double>, 1};
        state = {invalid, invalid, math::undefined<double>, state.count + given};
        return;
      }
    }
    if (count == 0) return;
    if (count == x.count && count == y.count && x.is_own_accurate && y.is_own_accurate) {
      const double products = products_with_same_gaps(x, y, length) - x.deviations * y.mean;
      return state.merge({x.own, y.own, products * x.unit * y.unit, count});
    }
    const Sums sums = sums_of(x, y, length);
    if (!is_accurate(x, sums.x, sums.x_squares, count) || !is_accurate(y, sums.y, sums.y_squares, count)) {
      if constexpr (std::is_same_v<T, double>) {
        if (x.dtype != DType::float64) return state.merge(comoments_in_double<std::uint64_t>(x, y, length));
      }
      return state.merge(comoments_in_double<T>(x, y, length));
    }
    const double share = 1 / static_cast<double>(count);
    const double y_mean = sums.y * share;
    state.merge({side_of(x, sums.x, sums.x * share, sums.x_squares), side_of(y, sums.y, y_mean, sums.y_squares),
                 (sums.products - sums.x * y_mean) * x.unit * y.unit, count});
  }

  static void add_pairs(math::Comoments* states, Panel rows, Panel columns, index_t size) {
    const index_t step = room(size);
    const bool is_diagonal = rows.packed == columns.packed;
    for (index_t first = 0; first < rows.variables; first += rows_at_once) {
      for (index_t column = is_diagonal ? first : 0; column < columns.variables; ++column) {
        const index_t end = is_diagonal ? column + 1 : rows.variables;
        for (index_t row = first; row < first + rows_at_once && row < end; ++row) {
          add_pair(states[row * columns.variables + column], *reinterpret_cast<Packed*>(rows.packed + row * step),
                   *reinterpret_cast<Packed*>(columns.packed + column * step), padded(size));
        }
      }
    }
  }

  static CovarianceKernels kernels() { return {room, pack, add_pairs}; }
};

}  // namespace

CovarianceKernels find_covariance(DType compute) {
  using Wide = Covariance<double>;
  if (compute == DType::int64) return {Wide::room, Wide::pack_integers<std::int64_t>, Wide::add_pairs};
  if (compute == DType::uint64) return {Wide::room, Wide::pack_integers<std::uint64_t>, Wide::add_pairs};
  return detail::visit_floating(compute, []<class T>(std::type_identity<T>) { return Covariance<T>::kernels(); });
}

}  // namespace mt::cpu::MT_ISA
