#include "io/number_text.hpp"
#include "core/invariant.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <limits>
#include <string_view>

namespace mt::detail::io {
namespace {

// NumPy's thresholds for scientific notation.
constexpr double smallest_positional = 1e-4;
constexpr double widest_positional_ratio = 1000;
constexpr double positional_limit_together = 1e8;

/// The magnitude from which a number of this type is written in scientific notation, as it has too few digits to fill
/// the places before the point.
double positional_limit(DType dtype) {
  switch (dtype) {
    case DType::bfloat16: return 1e2;
    case DType::float16: return 1e3;
    case DType::float32: return 1e6;
    case DType::float64: return 1e16;
    default: unhandled(dtype);
  }
}

double round_to(DType dtype, double value) {
  switch (dtype) {
    case DType::bfloat16: return bfloat16(static_cast<float>(value));
    case DType::float16: return float16(static_cast<float>(value));
    case DType::float32: return static_cast<float>(value);
    case DType::float64: return value;
    default: unhandled(dtype);
  }
}

/// A magnitude as d.ddd times a power of ten.
struct Decimal {
  std::string digits;
  int exponent = 0;

  [[nodiscard]] int scientific_decimals() const { return static_cast<int>(digits.size()) - 1; }
  [[nodiscard]] int positional_decimals() const { return scientific_decimals() - exponent; }

  [[nodiscard]] double value() const {
    const std::string spelled = digits + 'e' + std::to_string(-positional_decimals());
    double result = 0;
    std::from_chars(spelled.data(), spelled.data() + spelled.size(), result);
    return result;
  }
};

/// `std::to_chars`, which unlike a stream or printf knows the shortest digits and ignores the locale.
template <class... Arguments>
std::string characters(Arguments... arguments) {
  std::array<char, 64> buffer{};
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), arguments...).ptr};
}

/// With no `decimals`, the shortest digits that give `magnitude` back.
template <class Real, class... Decimals>
Decimal to_decimal(Real magnitude, Decimals... decimals) {
  std::string digits = characters(magnitude, std::chars_format::scientific, decimals...);
  const std::size_t mark = digits.find('e');
  const int exponent = std::stoi(digits.substr(mark + 1));
  digits.resize(mark);
  std::erase(digits, '.');
  return {.digits = digits, .exponent = exponent};
}

Decimal shortest(double magnitude, DType dtype) {
  if (dtype == DType::float64) return to_decimal(magnitude);
  if (dtype == DType::float32) return to_decimal(static_cast<float>(magnitude));
  for (int decimals = 0;; ++decimals) {
    Decimal candidate = to_decimal(magnitude, decimals);
    if (round_to(dtype, candidate.value()) == magnitude) return candidate;
    // Above a power of two the numbers lie twice as far apart, so the farther decimal may do where the nearer does not.
    if (candidate.digits.back() == '9') continue;
    ++candidate.digits.back();
    if (round_to(dtype, candidate.value()) == magnitude) return candidate;
  }
}

void drop_trailing_zeros(std::string& digits) { digits.resize(digits.find_last_not_of('0') + 1); }

/// A finite number in parts, so that each part can be padded.
struct Parts {
  std::string whole;  ///< with the sign
  std::string fraction;
  int exponent = 0;
};

std::string sign_of(double value) { return std::signbit(value) ? "-" : ""; }

Parts positional(double value, DType dtype, int precision) {
  const Decimal exact = shortest(std::abs(value), dtype);
  const int decimals = std::clamp(exact.positional_decimals(), 0, precision);
  const double magnitude = exact.positional_decimals() > precision ? std::abs(value) : exact.value();
  const std::string digits = characters(magnitude, std::chars_format::fixed, decimals);
  const std::size_t point = digits.find('.');
  Parts parts{.whole = sign_of(value) + digits.substr(0, point),
              .fraction = decimals > 0 ? digits.substr(point + 1) : ""};
  drop_trailing_zeros(parts.fraction);
  return parts;
}

/// With exactly `decimals` digits after the point.
Parts scientific(double value, DType dtype, int decimals) {
  Decimal decimal = shortest(std::abs(value), dtype);
  if (decimal.scientific_decimals() != decimals) decimal = to_decimal(std::abs(value), decimals);
  return {.whole = sign_of(value) + decimal.digits.front(),
          .fraction = decimal.digits.substr(1),
          .exponent = decimal.exponent};
}

Parts shortest_scientific(double value, DType dtype, int precision) {
  Parts parts = scientific(value, dtype, std::min(shortest(std::abs(value), dtype).scientific_decimals(), precision));
  drop_trailing_zeros(parts.fraction);
  return parts;
}

std::size_t exponent_width(int exponent) { return std::abs(exponent) >= 100 ? 3 : 2; }

std::string spell_exponent(int exponent, std::size_t width) {
  std::string digits = std::to_string(std::abs(exponent));
  digits.insert(0, width - std::min(width, digits.size()), '0');
  return (exponent < 0 ? "e-" : "e+") + digits;
}

std::string spell_not_finite(double value) { return std::isnan(value) ? "nan" : sign_of(value) + "inf"; }

bool needs_scientific(std::span<const double> values, DType dtype) {
  double smallest = std::numeric_limits<double>::infinity();
  double largest = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    smallest = std::min(smallest, std::abs(value));
    largest = std::max(largest, std::abs(value));
  }
  // NumPy makes these comparisons in the array's own type.
  return largest >= std::min(positional_limit(dtype), positional_limit_together) ||
         smallest < round_to(dtype, smallest_positional) ||
         round_to(dtype, largest / smallest) > widest_positional_ratio;
}

}  // namespace

std::string spell_alone(double value, DType dtype) {
  if (!std::isfinite(value)) return spell_not_finite(value);
  constexpr int every_digit = std::numeric_limits<int>::max();
  if (value == 0 || (std::abs(value) >= smallest_positional && std::abs(value) < positional_limit(dtype))) {
    const Parts parts = positional(value, dtype, every_digit);
    return parts.whole + '.' + (parts.fraction.empty() ? "0" : parts.fraction);
  }
  const Parts parts = shortest_scientific(value, dtype, every_digit);
  return parts.whole + (parts.fraction.empty() ? "" : ".") + parts.fraction +
         spell_exponent(parts.exponent, exponent_width(parts.exponent));
}

std::vector<std::string> spell_together(std::span<const double> values, DType dtype, int precision) {
  const bool is_scientific = needs_scientific(values, dtype);
  std::size_t decimals = 0;
  std::size_t exponent_digits = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    const Parts parts = (is_scientific ? shortest_scientific : positional)(value, dtype, precision);
    decimals = std::max(decimals, parts.fraction.size());
    exponent_digits = std::max(exponent_digits, exponent_width(parts.exponent));
  }

  std::vector<std::string> words;
  words.reserve(values.size());
  for (const double value : values) {
    if (!std::isfinite(value)) {
      words.push_back(spell_not_finite(value));
    } else if (is_scientific) {
      const Parts parts = scientific(value, dtype, static_cast<int>(decimals));
      words.push_back(parts.whole + '.' + parts.fraction + spell_exponent(parts.exponent, exponent_digits));
    } else {
      Parts parts = positional(value, dtype, precision);
      parts.fraction.resize(decimals, ' ');
      words.push_back(parts.whole + '.' + parts.fraction);
    }
  }
  return words;
}

}  // namespace mt::detail::io
