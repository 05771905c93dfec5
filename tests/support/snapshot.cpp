#include "support/snapshot.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

namespace mt::test {
namespace {

template <class Word, class Output>
void read_plane(const detail::Plane& plane, const Extents& shape, std::vector<Output>& output) {
  const auto* first = static_cast<const std::byte*>(detail::address(plane, Device::cpu()));
  const std::vector<index_t> places = offsets(shape, Extents(plane.strides.begin(), plane.strides.end()));
  output.resize(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    Word word;
    std::memcpy(&word, first + places[i] * index_t{sizeof word}, sizeof word);
    output[i] = word;
  }
}

std::string type_and_shape(DType type, const Extents& shape) { return info(type).name + text(shape); }

template <class Expected>
std::string outline_difference(const Snapshot& actual, const Expected& expected) {
  if (actual.type == expected.type && actual.shape == expected.shape) return {};
  return "it is " + type_and_shape(actual.type, actual.shape) + ", not " +
         type_and_shape(expected.type, expected.shape);
}

bool is_right(Real actual, const Array& expected, index_t i) {
  const Real value = expected.values[i];
  if (std::isnan(value)) return std::isnan(actual);
  if (expected.slack.empty()) return actual == value && std::signbit(actual) == std::signbit(value);
  return actual == value || (std::isfinite(value) && std::abs(actual - value) <= expected.slack[i]);
}

Cell cell_at(const Snapshot& x, index_t i) { return x.specified[i] != 0 ? Cell(decode(x.bits[i], x.type)) : gap; }

std::string element_difference(index_t i, const std::string& actual, const std::string& expected) {
  return "element " + std::to_string(i) + " is " + actual + ", not " + expected;
}

template <class T>
std::string shortest(T value) {
  std::array<char, 32> letters{};
  return {letters.data(), std::to_chars(letters.data(), letters.data() + letters.size(), value).ptr};
}

std::string nested(const Array& x, int axis, index_t& next) {
  if (axis == x.rank()) return text(x[next++], x.type);
  std::string items;
  for (index_t i = 0; i < x.shape[axis]; ++i) items += (i > 0 ? ", " : "") + nested(x, axis + 1, next);
  return "[" + items + "]";
}

}  // namespace

Snapshot::Snapshot(const Tensor& x) : type(x.dtype), shape(x.shape.begin(), x.shape.end()) {
  const Tensor host = detail::to_device(x, Device::cpu());
  read_plane<std::uint8_t>(host.mask, shape, specified);
  switch (info(type).bytes) {
    case 1: read_plane<std::uint8_t>(host.data, shape, bits); break;
    case 2: read_plane<std::uint16_t>(host.data, shape, bits); break;
    case 4: read_plane<std::uint32_t>(host.data, shape, bits); break;
    default: read_plane<std::uint64_t>(host.data, shape, bits);
  }
}

Array Snapshot::array() const {
  Array result(type, shape);
  for (index_t i = 0; i < std::ssize(bits); ++i) result.push(cell_at(*this, i));
  return result;
}

std::string difference(const Snapshot& actual, const Array& expected) {
  if (std::string found = outline_difference(actual, expected); !found.empty()) return found;
  for (index_t i = 0; i < expected.size(); ++i) {
    if (actual.specified[i] > 1) return "mask byte " + std::to_string(i) + " is neither 0 nor 1";
    if (actual.specified[i] != expected.specified[i] ||
        (actual.specified[i] != 0 && !is_right(decode(actual.bits[i], actual.type), expected, i))) {
      return element_difference(i, text(cell_at(actual, i), actual.type), text(expected[i], expected.type));
    }
  }
  return {};
}

std::string difference(const Snapshot& actual, const Snapshot& expected, Slots slots) {
  if (std::string found = outline_difference(actual, expected); !found.empty()) return found;
  for (index_t i = 0; i < std::ssize(actual.bits); ++i) {
    const bool counts = slots == Slots::all || actual.specified[i] != 0;
    if (actual.specified[i] != expected.specified[i] || (counts && actual.bits[i] != expected.bits[i])) {
      const auto describe = [i](const Snapshot& x) {
        return text(cell_at(x, i), x.type) + " with bits " + std::to_string(x.bits[i]);
      };
      return element_difference(i, describe(actual), describe(expected));
    }
  }
  return {};
}

std::string text(const Extents& extents) {
  std::string items;
  for (const index_t extent : extents) items += (items.empty() ? "" : ", ") + std::to_string(extent);
  return "(" + items + ")";
}

std::string text(Cell cell, DType type) {
  if (!cell) return "--";
  const Real value = *cell;
  if (std::isnan(value)) return "nan";
  if (type == DType::boolean && value <= 1) return value != 0 ? "true" : "false";
  if (type == DType::float64) return shortest(static_cast<double>(value));
  if (is_floating_type(type)) return shortest(static_cast<float>(value));
  return value < 0 ? shortest(static_cast<std::int64_t>(value)) : shortest(static_cast<std::uint64_t>(value));
}

std::string text(const Array& x) {
  index_t next = 0;
  return nested(x, 0, next);
}

}  // namespace mt::test
