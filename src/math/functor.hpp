// The base of the elementwise functors. A *functor* is the arithmetic of one operation: a struct whose static `apply`
// takes batches on the CPU and single values on a GPU (see `lanes.hpp`). Through its base it tells the back ends how
// many inputs it has, and for which types to build a kernel.
#pragma once

#include <cstdint>
#include <type_traits>

namespace mt::math {

/// The types for which a functor has kernels. Any other operand is converted: to an unsigned type if the functor is
/// `signless`, and to double if it is `floating`. See `kernel_type`.
enum class Domain : std::uint8_t {
  numbers,   ///< uint8, the integers of 32 and 64 bits, float and double
  signless,  ///< floating and unsigned: signed integers have the same bits, and unsigned overflow is defined
  bits,      ///< unsigned only
  floating
};

/// The base of every functor. The derived struct adds a static `apply` of `Arity` values.
template <int Arity, Domain D>
struct Functor {
  static constexpr int arity = Arity;
  static constexpr Domain domain = D;
  static constexpr bool is_predicate = false;

  static constexpr bool is_costly = false;

  template <class T>
  static constexpr bool accepts =
      std::is_floating_point_v<T> ? D != Domain::bits
                                  : D != Domain::floating && (D == Domain::numbers || std::is_unsigned_v<T>);
};

/// A functor whose `apply` gives a mask.
template <int Arity, Domain D>
struct Predicate : Functor<Arity, D> {
  static constexpr bool is_predicate = true;
};

/// A functor that takes many steps on integers too, and more for some values than for others. Its `apply` takes
/// integers one at a time; the CPU has its own forms for batches of them.
template <int Arity, Domain D>
struct CostlyFunctor : Functor<Arity, D> {
  static constexpr bool is_costly = true;
};

}  // namespace mt::math
