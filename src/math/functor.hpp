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

  /// Whether `apply` takes whole batches of `T`. If not, the CPU calls it for each specified element.
  template <class T>
  static constexpr bool is_vectorised = true;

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

/// A functor that SIMD units have no instruction for.
template <int Arity, Domain D>
struct ScalarFunctor : Functor<Arity, D> {
  template <class T>
  static constexpr bool is_vectorised = false;
};

}  // namespace mt::math
