// From an element type at run time to a C++ type, a name, and the type that kernels compute it in.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/invariant.hpp"
#include "mt/element.hpp"

namespace mt::detail {

inline constexpr std::size_t dtype_count = 13;

/// Calls `function(std::type_identity<T>{})` for the C++ type that `dtype` stands for.
template <class Function>
constexpr decltype(auto) visit(DType dtype, Function&& function) {
  switch (dtype) {
    case DType::boolean: return function(std::type_identity<bool>{});
    case DType::int8: return function(std::type_identity<std::int8_t>{});
    case DType::uint8: return function(std::type_identity<std::uint8_t>{});
    case DType::int16: return function(std::type_identity<std::int16_t>{});
    case DType::uint16: return function(std::type_identity<std::uint16_t>{});
    case DType::int32: return function(std::type_identity<std::int32_t>{});
    case DType::uint32: return function(std::type_identity<std::uint32_t>{});
    case DType::int64: return function(std::type_identity<std::int64_t>{});
    case DType::uint64: return function(std::type_identity<std::uint64_t>{});
    case DType::float16: return function(std::type_identity<float16>{});
    case DType::bfloat16: return function(std::type_identity<bfloat16>{});
    case DType::float32: return function(std::type_identity<float>{});
    case DType::float64: return function(std::type_identity<double>{});
  }
  unhandled(dtype);
}

/// Calls `function(std::type_identity<U>{})` for the unsigned type of `element_bytes`: moving data needs no more.
template <class Function>
constexpr decltype(auto) visit_size(index_t element_bytes, Function&& function) {
  switch (element_bytes) {
    case 1: return function(std::type_identity<std::uint8_t>{});
    case 2: return function(std::type_identity<std::uint16_t>{});
    case 4: return function(std::type_identity<std::uint32_t>{});
    case 8: return function(std::type_identity<std::uint64_t>{});
    default: unhandled(element_bytes);
  }
}

/// Calls `function(std::type_identity<T>{})` for `float` or `double`, which are the only types that `dtype` may be.
template <class Function>
constexpr decltype(auto) visit_floating(DType dtype, Function&& function) {
  switch (dtype) {
    case DType::float32: return function(std::type_identity<float>{});
    case DType::float64: return function(std::type_identity<double>{});
    default: unhandled(dtype);
  }
}

constexpr const char* name_of(DType dtype) {
  constexpr std::array<const char*, dtype_count> names = {"bool",     "int8",    "uint8",  "int16",  "uint16",
                                                          "int32",    "uint32",  "int64",  "uint64", "float16",
                                                          "bfloat16", "float32", "float64"};
  return names[static_cast<std::size_t>(dtype)];
}

/// The type in which kernels compute on `dtype`. Narrow types borrow the kernels of a wider one, to keep builds short.
constexpr DType compute_type(DType dtype) {
  switch (dtype) {
    case DType::int8:
    case DType::int16:
    case DType::uint16: return DType::int32;
    case DType::float16:
    case DType::bfloat16: return DType::float32;
    case DType::boolean:
    case DType::uint8:
    case DType::int32:
    case DType::uint32:
    case DType::int64:
    case DType::uint64:
    case DType::float32:
    case DType::float64: return dtype;
  }
  unhandled(dtype);
}

}  // namespace mt::detail
