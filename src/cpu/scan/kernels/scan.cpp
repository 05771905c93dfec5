// The kernels of the scans. A *prefix* is a scan's value so far; `math/scans.hpp` says how two are combined.
//
// - Along a row, each batch is scanned within its register in log2(lanes) steps, and then combined with the carry from
//   the batches before it.
// - Down columns, each lane has a line to itself, and nothing is shuffled.
#include <cstring>
#include <utility>

#include "cpu/scan/kernels/scan_rows.hpp"
#include "math/scans.hpp"

namespace mt::cpu::MT_ISA {
namespace {

/// Lane `i` of the result is lane `Pick::of(i)` of `x` followed by `other`.
template <class Pick, class T, std::size_t... Index>
MT_INLINE Batch<T> shuffled(Batch<T> x, Batch<T> other, std::index_sequence<Index...> /*lanes*/) {
  using Vector [[gnu::vector_size(sizeof(x))]] = T;
  return reinterpret_cast<typename Batch<T>::register_type>(__builtin_shufflevector(
      reinterpret_cast<Vector>(x.data), reinterpret_cast<Vector>(other.data), Pick::of(Index, sizeof...(Index))...));
}

template <class Pick, class T, int Parts>
MT_INLINE math::Prefix<Batch<T>, Parts> shuffled(math::Prefix<Batch<T>, Parts> x, math::Prefix<Batch<T>, Parts> other) {
  for (int part = 0; part < Parts; ++part) {
    x.parts[part] = shuffled<Pick>(x.parts[part], other.parts[part], std::make_index_sequence<lanes<T>>{});
  }
  return x;
}

/// The shuffle for one step of a scan within a register. In each group of `2 * Half` lanes, the second half gets the
/// last lane of the first half, and the first half gets `other`. Most such steps stay within 128 bits.
template <std::size_t Half>
struct EndOfFirstHalf {
  static constexpr std::size_t of(std::size_t lane, std::size_t count) {
    return (lane & Half) != 0 ? lane / Half * Half - 1 : count + lane;
  }
};

struct LastLane {
  static constexpr std::size_t of(std::size_t /*lane*/, std::size_t count) { return count - 1; }
};

/// `Pick`, mirrored if the row is scanned from its end.
template <class Pick, bool Backward>
struct Directed {
  static constexpr int of(std::size_t lane, std::size_t count) {
    // The counts are powers of two, so this mirrors a lane within its own batch.
    const std::size_t mirror = Backward ? count - 1 : 0;
    return static_cast<int>(Pick::of(lane ^ mirror, count) ^ mirror);
  }
};

/// Streams a row of results from the buffer where they are being written to `ScanBlock::streamed`, a little behind.
template <class T>
class RowStream {
 public:
  MT_INLINE RowStream(const ScanBlock& block, index_t row)
      : buffer_(reinterpret_cast<const T*>(block.out) + row * block.out_step),
        out_(reinterpret_cast<T*>(block.streamed) + row * block.streamed_step),
        size_(block.input.columns),
        head_(static_cast<index_t>((0 - reinterpret_cast<std::uintptr_t>(out_)) % cache_line / sizeof(T))),
        next_(out_ == nullptr ? size_ : head_) {
    if (out_ == nullptr) return;
    prefetch(out_, 0);
    prefetch(out_, size_ - 1);
  }

  /// The results before `column` are in the buffer.
  MT_INLINE void follow(index_t column) {
    if (next_ + lag <= column) stream_line();
  }

  MT_INLINE void finish() {
    if (out_ == nullptr) return;
    while (next_ + line <= size_) stream_line();
    std::memcpy(out_, buffer_, head_ * sizeof(T));
    std::memcpy(out_ + next_, buffer_ + next_, (size_ - next_) * sizeof(T));
  }

 private:
  static constexpr index_t line = cache_line / sizeof(T);
  /// A load that spans two recent stores would have to wait for them.
  static constexpr index_t lag = 6 * line;

  MT_INLINE void stream_line() {
    for (index_t i = 0; i < line; i += lanes<T>) store(out_ + next_ + i, load(buffer_ + next_ + i), true);
    next_ += line;
  }

  const T* buffer_;
  T* out_;
  index_t size_;
  index_t head_;  ///< the elements before the first whole cache line
  index_t next_;
};

template <class Scan>
struct Scanner {
  using Input = typename Scan::Input;
  using Lane = typename Scan::Lane;
  using Wide = Widened<Input, Lane>;
  using Prefix = typename Scan::template State<Batch<Lane>>;

  /// Columns have a prefix in each lane. A row uses only `prefixes[0]`, with the same prefix in every lane.
  struct State {
    Prefix prefixes[Wide::count];
  };

  MT_INLINE static Prefix identity() { return Scan::template identity<Batch<Lane>>(); }

  template <bool Backward, std::size_t Half = 1>
  MT_INLINE static Prefix scan_lanes(Prefix x) {
    if constexpr (Half == lanes<Lane>) {
      return x;
    } else {
      return scan_lanes<Backward, 2 * Half>(
          Scan::combine(shuffled<Directed<EndOfFirstHalf<Half>, Backward>>(x, identity()), x));
    }
  }

  /// The prefix to carry on to the next batch.
  MT_INLINE static Prefix settled(Prefix x) {
    if constexpr (Scan::fades) return Scan::settled(x);
    return x;
  }

  template <class T>
  MT_INLINE static Batch<T> flip_of(const ScanBlock& block) {
    return xsimd::bitwise_cast<T>(Batch<unsigned_t<T>>(static_cast<unsigned_t<T>>(block.flip)));
  }

  /// `advance(index, elements)` turns the elements of each widened batch into their prefixes.
  template <bool Writes, class Advance>
  MT_INLINE static void step(const ScanBlock& block, const ScanRow<Input>& row, index_t column, index_t count,
                             const Advance& advance) {
    const auto [values, specified] = row.read(column, count);
    Wide wide = Wide::of(Scan::screened(values, specified, flip_of<Input>(block)));
    BatchMask<Lane> is_value(true);
    if constexpr (Scan::fills) is_value = specified;
#pragma GCC unroll 2
    for (int index = 0; index < Wide::count; ++index) {
      Prefix elements;
      if constexpr (Scan::fades) {
        const Wide counts = Wide::of(keep(specified, Batch<Input>(1)));
        elements = Scan::lift(wide.batches[index], counts.batches[index], Batch<Lane>(block.decay));
      } else {
        elements = Scan::lift(wide.batches[index], is_value);
      }
      const Prefix prefix = advance(index, elements);
      wide.batches[index] = Scan::result(prefix, flip_of<Lane>(block));
      if constexpr (Writes && Scan::fills) row.write_mask(column, count, prefix.parts[1] != Batch<Lane>(0));
    }
    if constexpr (Writes) row.write(column, count, Scan::fills ? wide.narrowed() : keep(specified, wide.narrowed()));
  }

  /// If `Nested`, the block has `before`.
  template <bool Writes, bool Backward = false, bool Nested = false>
  [[gnu::flatten]] static void rows(std::byte* states, const ScanBlock& shared_block) {
    const ScanBlock block = shared_block;
    for (index_t index = 0; index < block.input.rows; ++index) {
      const ScanRow<Input> row(block, index);
      Prefix carry = reinterpret_cast<State*>(states)[index].prefixes[0];
      const Prefix earlier_chunks = Nested ? reinterpret_cast<const State*>(block.before)[index].prefixes[0] : carry;
      const auto advance = [&](int /*index*/, Prefix elements) {
        const Prefix own = scan_lanes<Backward>(elements);
        const Prefix before = carry;
        // Not the last lane of the result, which would make each batch wait for a shuffle of the one before.
        carry = settled(Scan::combine(before, shuffled<Directed<LastLane, Backward>>(own, own)));
        const Prefix in_chunk = Scan::combine(before, own);
        return Nested ? Scan::combine(earlier_chunks, in_chunk) : in_chunk;
      };
      RowStream<Input> stream(block, index);
      const auto visit = [&](index_t column, index_t count) {
        row.look_ahead(column);
        if constexpr (Writes && !Backward) stream.follow(column);
        step<Writes>(block, row, column, count, advance);
      };
      if constexpr (Backward) {
        index_t column = block.input.columns / lanes<Input> * lanes<Input>;
        if (column < block.input.columns) visit(column, block.input.columns % lanes<Input>);
        for (; column > 0; column -= lanes<Input>) visit(column - lanes<Input>, lanes<Input>);
      } else {
        for_each_batch<Input>(0, block.input.columns, visit);
        if constexpr (Writes) stream.finish();
      }
      reinterpret_cast<State*>(states)[index].prefixes[0] = carry;
    }
  }

  template <bool Writes, bool Nested = false>
  [[gnu::flatten]] static void columns(std::byte* states, const ScanBlock& shared_block) {
    const ScanBlock block = shared_block;
    for (index_t index = 0; index < block.input.rows; ++index) {
      const ScanRow<Input> row(block, index);
      auto* state = reinterpret_cast<State*>(states);
      const auto* before = reinterpret_cast<const State*>(block.before);
      const auto advance = [&](int part, Prefix elements) {
        const Prefix own = Scan::combine(state->prefixes[part], elements);
        state->prefixes[part] = settled(own);
        return Nested ? Scan::combine(before->prefixes[part], own) : own;
      };
      RowStream<Input> stream(block, index);
      for_each_batch<Input>(0, block.input.columns, [&](index_t column, index_t count) {
        row.look_ahead(column);
        if constexpr (Writes) stream.follow(column);
        step<Writes>(block, row, column, count, advance);
        ++state;
        if constexpr (Nested) ++before;
      });
      if constexpr (Writes) stream.finish();
    }
  }

  static void write_rows(std::byte* states, const ScanBlock& block) {
    (block.before == nullptr ? rows<true> : rows<true, false, Scan::rounds>)(states, block);
  }

  static void write_columns(std::byte* states, const ScanBlock& block) {
    (block.before == nullptr ? columns<true> : columns<true, Scan::rounds>)(states, block);
  }

  static void clear(std::byte* states, index_t count) {
    for (index_t i = 0; i < count * Wide::count; ++i) reinterpret_cast<Prefix*>(states)[i] = identity();
  }

  [[gnu::flatten]] static void prepend(std::byte* states, const std::byte* earlier, index_t count) {
    auto* prefixes = reinterpret_cast<Prefix*>(states);
    for (index_t i = 0; i < count * Wide::count; ++i) {
      prefixes[i] = Scan::combine(reinterpret_cast<const Prefix*>(earlier)[i], prefixes[i]);
    }
  }
};

}  // namespace

bool has_huge_terms(const Block& block) {
  // By the bits, so that a hidden value raises no exception. One more than such an exponent starts with five ones.
  static_assert(math::huge_term == 0x1p960);
  constexpr std::uint64_t one = std::uint64_t{1} << 52U;
  constexpr std::uint64_t five_ones = std::uint64_t{0x1f} << 58U;
  using Bits = Batch<std::uint64_t>;
  // The upper half of a lane becomes zero. Halves are compared, as not every instruction set can compare whole lanes.
  Batch<std::int32_t> least(1);
  for (index_t row = 0; row < block.rows; ++row) {
    const auto* const bits = reinterpret_cast<const std::uint64_t*>(block.data) + row * block.data_step;
    const auto take = [&](Bits x) __attribute__((always_inline)) {
      least = xsimd::min(least, xsimd::bitwise_cast<std::int32_t>(xsimd::bitwise_andnot(Bits(five_ones), x + one)));
    };
    index_t i = 0;
#pragma GCC unroll 4
    for (; i + lanes<double> <= block.columns; i += lanes<double>) take(load(bits + i));
    for (; i < block.columns; ++i) take(Bits(bits[i]));
  }
  return xsimd::any((xsimd::bitwise_cast<std::uint64_t>(least) >> 32) == Bits(0));
}

ScanKernels find_scan(detail::Scan kind, DType result, bool is_careful) {
  return math::visit_scan(kind, result, is_careful, []<class Scan>(Scan) {
    using Kernel = Scanner<Scan>;
    ScanKernels::Passes backward_rows{};
    if constexpr (Scan::fills)
      backward_rows = {Kernel::template rows<false, true>, Kernel::template rows<true, true>, nullptr};
    return ScanKernels{.element = detail::dtype_of<typename Scan::Input>,
                       .lanes = lanes<typename Scan::Input>,
                       .state_bytes = sizeof(typename Kernel::State),
                       .rounds = Scan::rounds,
                       .clear = Kernel::clear,
                       .prepend = Kernel::prepend,
                       .close = nullptr,
                       .rows = {Kernel::template rows<false>, Kernel::write_rows, nullptr},
                       .columns = {Kernel::template columns<false>, Kernel::write_columns, nullptr},
                       .backward_rows = backward_rows};
  });
}

}  // namespace mt::cpu::MT_ISA
