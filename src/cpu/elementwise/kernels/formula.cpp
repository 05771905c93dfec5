// The kernel of formulas (see `chain_kernels.hpp`).
#include <limits>

#include "cpu/elementwise/chain_kernels.hpp"
#include "cpu/elementwise/kernels/ordered.hpp"
#include "math/operations.hpp"

namespace mt::cpu::MT_ISA {
namespace {

/// The batches that go through the steps together. With fewer, the moves cost more to find than to make.
constexpr index_t batches = 8;

#define MT_EACH_BATCH _Pragma("GCC unroll 8") for (index_t i = 0; i < batches; ++i)

/// Hides how a pointer was computed. GCC would otherwise keep the address of each batch in a variable of its own.
template <class T>
MT_INLINE T* opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

#if XSIMD_WITH_AVX512F

template <class T>
struct Guard {
  using Bits = typename BatchMask<T>::register_type;
  static constexpr std::uint64_t all[2] = {~std::uint64_t{0}, ~std::uint64_t{0}};
  const std::byte* bits;

  MT_INLINE Guard(const FormulaCall& call, index_t first)
      : bits(call.guard == nullptr ? reinterpret_cast<const std::byte*>(all)
                                   : reinterpret_cast<const std::byte*>(call.packed_guard) + (first >> 3)) {}

  /// Assembly, or the bits would go through a general register.
  MT_INLINE BatchMask<T> operator[](index_t batch) const {
    using Stored [[gnu::may_alias]] = Bits;
    const Stored& stored = reinterpret_cast<const Stored*>(bits)[batch];
    Bits mask = 0;
    if constexpr (sizeof(Bits) == 2) asm volatile("kmovw %1, %0" : "=k"(mask) : "m"(stored));
    if constexpr (sizeof(Bits) == 1) asm volatile("kmovb %1, %0" : "=k"(mask) : "m"(stored));
    return BatchMask<T>(mask);
  }

  [[nodiscard]] MT_INLINE Batch<T> or_zero(index_t batch, Batch<T> x) const { return keep((*this)[batch], x); }

  [[nodiscard]] MT_INLINE Batch<T> or_nan(index_t batch, Batch<T> x) const {
    return xsimd::select((*this)[batch], x, Batch<T>(std::numeric_limits<T>::quiet_NaN()));
  }
};

#else

template <class T>
struct Guard {
  using U = unsigned_t<T>;
  Batch<T> hidden[batches];  ///< every bit is set in a hidden lane, which makes a quiet NaN

  MT_INLINE Guard(const FormulaCall& call, index_t first) {
    if (call.guard == nullptr) {
      MT_EACH_BATCH hidden[i] = Batch<T>(0);  // NOLINT(modernize-loop-convert)
    } else {
      const bool* const flags = opaque(call.guard + first);
      MT_EACH_BATCH hidden[i] = xsimd::bitwise_cast<T>(load_bytes<U>(flags + i * lanes<T>) - Batch<U>(1));
    }
    asm("" : "+m"(hidden));  // they stay in memory, to leave the registers to the values
  }

  [[nodiscard]] MT_INLINE Batch<T> or_zero(index_t batch, Batch<T> x) const {
    return xsimd::bitwise_andnot(x, hidden[batch]);
  }

  [[nodiscard]] MT_INLINE Batch<T> or_nan(index_t batch, Batch<T> x) const { return x | hidden[batch]; }
};

#endif

template <class T>
struct Machine {
  const Place* places;
  index_t first;  ///< the element at which `x` starts
  const Guard<T>& guard;
  Batch<T> x[batches];

  /// Makes the first move.
  MT_INLINE Machine(const FormulaCall& call, index_t start, const Guard<T>& its_guard)
      : places(call.places), first(start), guard(its_guard) {
    load_operand(call.moves[0]);
  }

  [[nodiscard]] MT_INLINE const T* operand(const Move& move) const {
    const Place& place = places[move.operand];
    return opaque(reinterpret_cast<const T*>(place.pointer) + (first & place.offset_mask));
  }

  MT_INLINE void load_operand(const Move& move) {
    const T* const values = operand(move);
    MT_EACH_BATCH x[i] = guard.or_nan(i, load(values + i * lanes<T>));
  }

  MT_INLINE void store_at(std::byte* start, bool streams) const {
    if (start == nullptr) return;
    T* const out = opaque(reinterpret_cast<T*>(start) + first);
    MT_EACH_BATCH store(out + i * lanes<T>, x[i], streams);
  }

  template <class F>
  MT_INLINE void apply() {
    MT_EACH_BATCH x[i] = F::apply(x[i]);  // NOLINT(modernize-loop-convert)
  }

  /// Without AVX-512, the values wait in memory and leave the registers to the constants.
  MT_INLINE void exp() {
    if constexpr (vector_bytes == widest_vector) return apply<math::Exp>();
    Batch<T> held[batches];
    MT_EACH_BATCH held[i] = x[i];
#pragma GCC unroll 2
    for (Batch<T>& each : held) each = math::Exp::apply(each);
    MT_EACH_BATCH x[i] = held[i];
  }

  template <class F, int Form>
  MT_INLINE void apply(const Move& move) {
    constexpr bool has_constant = (Form & Move::with_constant) != 0;
    T constant = 0;
    std::memcpy(&constant, &move.constant, sizeof constant);
    const T* const values = has_constant ? nullptr : operand(move);
    bool* const flags = F::is_predicate ? reinterpret_cast<bool*>(places[move.result].out) + first : nullptr;
    MT_EACH_BATCH {
      // A constant that raises an exception in a hidden lane raises it in the specified ones too.
      const Batch<T> y = has_constant ? Batch<T>(constant) : guard.or_zero(i, load(values + i * lanes<T>));
      if constexpr (F::is_predicate) {
        store_mask(flags + i * lanes<T>, F::apply(x[i], y));
      } else {
        x[i] = (Form & Move::swapped) != 0 ? apply_in_order<F>(y, x[i]) : apply_in_order<F>(x[i], y);
      }
    }
  }
};

#define MT_FORM(kind, Functor, form) \
  case Move::kind + (form): machine.template apply<math::Functor, form>(*move); continue
#define MT_TWO_FORMS(kind, Functor) \
  MT_FORM(kind, Functor, 0);        \
  MT_FORM(kind, Functor, Move::with_constant)
#define MT_FOUR_FORMS(kind, Functor)     \
  MT_TWO_FORMS(kind, Functor);           \
  MT_FORM(kind, Functor, Move::swapped); \
  MT_FORM(kind, Functor, Move::swapped + Move::with_constant)

template <class T>
void run_formula(const FormulaCall& call) {
  constexpr index_t width = batches * lanes<T>;
  static_assert(chain_unit % width == 0);
  // The fetches are spread evenly over the *turns*: the start of the moves, and each `fetch` move, for every `width`
  // elements. `owed` counts those that are due, times `turns`.
  const Fetch* fetch = call.fetches;
  const index_t fetch_count = call.fetches_end - fetch;
  const index_t turns = (call.fetching_moves + 1) * (call.size / width);
  index_t owed = 0;
  const auto fetch_share = [&]() __attribute__((always_inline)) {
    for (owed += fetch_count; owed >= turns; owed -= turns, ++fetch) {
      const Forecast lines{.start = *fetch->piece + fetch->offset, .column_bytes = cache_line};
      for (index_t line = 0; line < Fetch::lines; ++line) prefetch(lines, 0, line);
    }
  };
  for (index_t first = 0; first < call.size; first += width) {
    const Guard<T> guard(call, first);
    fetch_share();
    Machine<T> machine(call, first, guard);
    for (const Move* move = call.moves + 1;; ++move) {
      switch (move->code) {
        MT_FOUR_FORMS(add, Add);
        MT_FOUR_FORMS(subtract, Subtract);
        MT_FOUR_FORMS(multiply, Multiply);
        MT_FOUR_FORMS(divide, Divide);
        MT_TWO_FORMS(minimum, Minimum);
        MT_TWO_FORMS(maximum, Maximum);
        MT_TWO_FORMS(equal, Equal);
        MT_TWO_FORMS(not_equal, NotEqual);
        MT_TWO_FORMS(less, Less);
        MT_TWO_FORMS(less_equal, LessEqual);
        MT_TWO_FORMS(greater, Greater);
        MT_TWO_FORMS(greater_equal, GreaterEqual);
        case Move::end: break;
        case Move::fetch: fetch_share(); continue;
        case Move::load: machine.load_operand(*move); continue;
        case Move::store:
          machine.store_at(machine.places[move->result].out, false);
          machine.store_at(machine.places[move->result].streamed, true);
          continue;
        case Move::hide_as_nan: MT_EACH_BATCH machine.x[i] = guard.or_nan(i, machine.x[i]); continue;
        case Move::hide_as_zero: MT_EACH_BATCH machine.x[i] = guard.or_zero(i, machine.x[i]); continue;
        case Move::exp: machine.exp(); continue;
        case Move::square: machine.template apply<math::Square>(); continue;
        case Move::sqrt: machine.template apply<math::Sqrt>(); continue;
        case Move::negate: machine.template apply<math::Negate>(); continue;
        case Move::abs: machine.template apply<math::Abs>(); continue;
        default: __builtin_unreachable();
      }
      break;
    }
  }
}

#undef MT_FOUR_FORMS
#undef MT_TWO_FORMS
#undef MT_FORM
#undef MT_EACH_BATCH

}  // namespace

FormulaKernel find_formula(DType compute) {
  if (compute == DType::float32) return run_formula<float>;
  return compute == DType::float64 ? run_formula<double> : nullptr;
}

}  // namespace mt::cpu::MT_ISA
