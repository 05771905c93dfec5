// The element types at run time, and one number type that holds the values of all of them.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "mt/element.hpp"
#include "mt/number.hpp"

namespace mt::test {

using detail::Bits;
using detail::DType;

using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64, "the reference needs a long double that holds every int64");

/// Holds a sum or a quotient of any two elements.
__extension__ using Wide = __int128;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct TypeInfo {
  const char* name;
  int bytes;
  Real lowest;
  Real highest;
  int digits = 0;     ///< of a floating type's significand
  Real smallest = 1;  ///< above zero
};

const TypeInfo& info(DType type);

constexpr bool is_floating_type(DType type) { return type >= DType::float16; }

/// A set of element types. `integral` has `bool`; `numeric` and `integers` do not.
enum class Types : std::uint8_t { every, numeric, integral, integers, floating, boolean };

constexpr bool contains(Types types, DType type) {
  switch (types) {
    case Types::numeric: return type != DType::boolean;
    case Types::integral: return !is_floating_type(type);
    case Types::integers: return !is_floating_type(type) && type != DType::boolean;
    case Types::floating: return is_floating_type(type);
    case Types::boolean: return type == DType::boolean;
    default: return true;
  }
}

std::vector<DType> members(Types types);

/// Whether some element type holds both, as none does for `uint64` and a signed integer.
bool can_meet(DType a, DType b);
DType promoted(DType a, DType b);
DType type_of_mean(DType type);
DType type_of_sum(DType type);

/// `float` for the half types, else `type`.
DType compute_type(DType type);

/// The nearest value of a floating type. For the others, `value` itself.
Real rounded(Real value, DType type);

/// `value` modulo the size of an integer type's range.
Real wrapped(Wide value, DType type);

Wide to_wide(Real whole_number);

/// The spacing of a floating type's values at `value`.
Real ulp(Real value, DType type);

/// The representation of a value that `type` holds.
Bits encode(Real value, DType type);
Real decode(Bits bits, DType type);

}  // namespace mt::test
