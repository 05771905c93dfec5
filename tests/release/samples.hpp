// What the files in this folder hold, worked out without the library. write.cpp saves these samples with a released
// library, and load.cpp expects them from today's. Changing one would leave the saved files behind.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include <mt/mt.hpp>

namespace release {

/// A built-in type that holds every value of `T`.
template <class T>
using Plain = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

/// The tensor in the file `name`.npz, in row-major order. `values` includes those that were hidden when it was saved.
template <class T>
struct Sample {
  std::string name;
  mt::Shape shape;
  std::vector<Plain<T>> values;
  std::vector<bool> is_specified;
};

/// Twelve values, which start with those that a change of format would most easily spoil.
template <class T>
std::vector<Plain<T>> twelve_values() {
  using Limits = std::numeric_limits<Plain<T>>;
  std::vector<Plain<T>> values;
  if constexpr (Limits::is_integer) {
    values = {Limits::lowest(), Limits::max()};
  } else if constexpr (std::is_floating_point_v<T>) {
    values = {-0.0, Limits::quiet_NaN(), -Limits::infinity(), 1, Limits::denorm_min(), Limits::max(), T{1} / 3};
  } else {
    values = {-0.0, Limits::quiet_NaN(), -Limits::infinity(), 1, 1 + 0x1p-7, 0x1p-24, -0x1p15};
  }
  while (values.size() < 12) values.push_back(static_cast<Plain<T>>(values.size() % 7 * 9));
  return values;
}

template <class T>
void visit_type(const std::string& name, const auto& visit) {
  std::vector<bool> is_specified(12, true);
  visit(Sample<T>{name, {3, 4}, twelve_values<T>(), is_specified});
  is_specified[3] = is_specified[8] = false;
  visit(Sample<T>{name + "_gaps", {3, 4}, twelve_values<T>(), is_specified});
}

/// The samples that write.cpp copies into a tensor as they stand.
void visit_plain_samples(const auto& visit) {
  visit_type<bool>("bool", visit);
  visit_type<std::int8_t>("int8", visit);
  visit_type<std::int16_t>("int16", visit);
  visit_type<std::int32_t>("int32", visit);
  visit_type<std::int64_t>("int64", visit);
  visit_type<std::uint8_t>("uint8", visit);
  visit_type<std::uint16_t>("uint16", visit);
  visit_type<std::uint32_t>("uint32", visit);
  visit_type<std::uint64_t>("uint64", visit);
  visit_type<mt::float16>("float16", visit);
  visit_type<mt::bfloat16>("bfloat16", visit);
  visit_type<float>("float32", visit);
  visit_type<double>("float64", visit);
  visit(Sample<double>{"no_axes", {}, {2.5}, {true}});
  visit(Sample<double>{"no_axes_gap", {}, {2.5}, {false}});
  visit(Sample<double>{"empty", {2, 0, 3}, {}, {}});
  visit(Sample<double>{"sixteen_axes", {2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, {4, 5}, {false, true}});
}

}  // namespace release
