#include "core/fail.hpp"

#include <array>
#include <charconv>
#include <ostream>

#include "core/dtype.hpp"
#include "core/invariant.hpp"

namespace mt {
namespace detail {

void append(std::string& message, std::string_view words) { message += words; }

void append(std::string& message, const Shape& shape) {
  message += '(';
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis > 0) message += ", ";
    append(message, shape[axis]);
  }
  message += ')';
}

void append(std::string& message, DType dtype) { message += name_of(dtype); }

void append(std::string& message, Device device) {
  message += device.is_cuda() ? text("cuda:", device.ordinal()) : "cpu";
}

void append(std::string& message, Value number) {
  std::array<char, 32> digits{};
  const auto write = [&](auto value) {
    message.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  };
  switch (number.dtype) {
    case DType::int64: return write(from_bits<std::int64_t>(number.bits));
    case DType::uint64: return write(number.bits);
    case DType::float64: return write(from_bits<double>(number.bits));
    default: unhandled(number.dtype);
  }
}

}  // namespace detail

std::ostream& operator<<(std::ostream& stream, const Shape& shape) { return stream << detail::text(shape); }

std::ostream& operator<<(std::ostream& stream, Device device) { return stream << detail::text(device); }

}  // namespace mt
