// Reading and writing planes whose element type is known only at run time. Converting in registers lets one kernel
// serve many types, with no temporary and with loads as wide as ever.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/invariant.hpp"
#include "cuda/runtime/packet.cuh"

namespace mt::cuda {

/// A list of the types that a plane may have.
template <class... Types>
struct Among {
  /// Calls `function(std::type_identity<T>{})` for the type that `dtype` stands for.
  template <class Function>
  MT_DEVICE static void visit([[maybe_unused]] DType dtype, [[maybe_unused]] const Function& function) {
    [[maybe_unused]] const bool is_among =
        ((dtype == detail::dtype_of<Types> && (function(std::type_identity<Types>{}), true)) || ...);
    MT_KERNEL_ASSERT(is_among);
  }

  template <class... More>
  using And = Among<Types..., More...>;
};

using ShortIntegers = Among<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t>;
using AnyInteger = ShortIntegers::And<std::int32_t, std::uint32_t, std::int64_t, std::uint64_t>;
using AnyType = AnyInteger::And<float16, bfloat16, float, double>;

/// The types that an elementwise kernel on `T` may have to convert: those that promote to `T`, or any type for `bool`.
template <class T>
using PromotedTo =
    std::conditional_t<std::is_floating_point_v<T> || std::is_same_v<T, bool>, AnyType,
                       std::conditional_t<sizeof(T) == 8, ShortIntegers::And<std::int32_t, std::uint32_t>,
                                          std::conditional_t<sizeof(T) == 4, ShortIntegers, Among<>>>>;

/// The types that a reduction or the like works on as `T`: only the half types become `float`.
template <class T>
using WidenedTo = std::conditional_t<std::is_same_v<T, float>, Among<float16, bfloat16>, PromotedTo<T>>;

/// Whether an element of `dtype` can be used as a `T` with no conversion. Integers of one width can, whatever their
/// sign.
template <class T>
MT_SHARED_CODE bool has_bits_of(DType dtype) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    return dtype == detail::dtype_of<std::make_signed_t<T>> || dtype == detail::dtype_of<std::make_unsigned_t<T>> ||
           (sizeof(T) == 1 && dtype == DType::boolean);
  } else {
    return dtype == detail::dtype_of<T>;
  }
}

template <class To, class From, int Width>
MT_DEVICE Packet<To, Width> converted(Packet<From, Width> packet) {
  return make_packet<To, Width>([&](int lane) { return math::convert<To>(packet[lane]); });
}

template <class T, int Width, class Stored>
MT_OUTLINED Packet<T, Width> read_converted(Source source, Stretch stretch) {
  Packet<T, Width> packet{};
  Stored::visit(source.dtype, [&]<class From>(std::type_identity<From>) {
    packet = converted<T>(load<From, Width>(source, stretch));
  });
  return packet;
}

/// Elements as `T`, from a plane of that type or one of `Stored`.
template <class T, int Width, class Stored = WidenedTo<T>>
MT_DEVICE Packet<T, Width> read(const Source& source, Stretch stretch) {
  MT_KERNEL_ASSERT((!std::is_same_v<Stored, Among<>> || has_bits_of<T>(source.dtype)));
  if (std::is_same_v<Stored, Among<>> || has_bits_of<T>(source.dtype)) return load<T, Width>(source, stretch);
  return read_converted<T, Width, Stored>(source, stretch);
}

template <class T, int Width>
MT_OUTLINED void write_converted(Target target, Stretch stretch, Packet<T, Width> packet) {
  const auto write_as = [&]<class To>(std::type_identity<To>) {
    store(target.pointer, stretch, converted<To>(packet));
  };
  if constexpr (std::is_floating_point_v<T>) {
    Among<float16, bfloat16, float>::visit(target.dtype, write_as);
  } else if (has_bits_of<std::uint8_t>(target.dtype)) {
    write_as(std::type_identity<std::uint8_t>{});
  } else if (has_bits_of<std::uint16_t>(target.dtype)) {
    write_as(std::type_identity<std::uint16_t>{});
  } else {
    MT_KERNEL_ASSERT(has_bits_of<std::uint32_t>(target.dtype));
    write_as(std::type_identity<std::uint32_t>{});
  }
}

/// Writes to a plane of type `T`, or of a narrower type of the same kind, floating or integer.
template <class T, int Width>
MT_DEVICE void write(const Target& target, Stretch stretch, Packet<T, Width> packet) {
  if (sizeof(T) == 1 || has_bits_of<T>(target.dtype)) {
    store(target.pointer, stretch, packet);
  } else {
    write_converted(target, stretch, packet);
  }
}

template <class T, class Stored = WidenedTo<T>>
MT_DEVICE T read_one(const Source& source, index_t offset) {
  return read<T, 1, Stored>(source, {offset, 0, 1})[0];
}

template <class T>
MT_DEVICE void write_one(const Target& target, index_t offset, T value) {
  write(target, {offset, 1, 1}, make_packet<T, 1>([&](int /*lane*/) { return value; }));
}

}  // namespace mt::cuda
