// Packets, and their loads and stores. A *packet* is the few consecutive elements, its *lanes*, that one thread handles
// together. They move up to 16 bytes at a time where they are dense and aligned, and one by one elsewhere, so one
// kernel serves every layout. A `Stretch` (see `indexing.cuh`) says where they lie.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "cuda/runtime/indexing.cuh"
#include "math/convert.hpp"

namespace mt::cuda {

/// The widest load or store.
inline constexpr int vector_bytes = 16;

/// The elements of `T` in one such load.
template <class T>
inline constexpr int full_width = vector_bytes / sizeof(T);

template <std::size_t Bytes>
using unsigned_t = std::conditional_t<
    Bytes == 1, std::uint8_t,
    std::conditional_t<Bytes == 2, std::uint16_t, std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>>;

/// The `T` in the low bytes of `bits`.
template <class T>
MT_DEVICE T element_of(std::uint64_t bits) {
  const auto exact = static_cast<unsigned_t<sizeof(T)>>(bits);
  T value;
  std::memcpy(static_cast<void*>(&value), &exact, sizeof value);
  return value;
}

template <class T>
MT_DEVICE unsigned_t<sizeof(T)> bits_of(T value) {
  unsigned_t<sizeof(T)> bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

/// Narrow elements stay packed in registers, so that a load need not be waited for until one of them is used.
/// Index it only in unrolled loops, or it goes to local memory.
template <class T, int Width>
struct Packet {
  static constexpr std::size_t bytes = sizeof(T) * Width;
  static constexpr std::size_t alignment = bytes < vector_bytes ? bytes : vector_bytes;
  using Word = unsigned_t<sizeof(T) == 8 ? 8 : (bytes < 4 ? bytes : 4)>;
  static constexpr int in_word = sizeof(Word) / sizeof(T);  // NOLINT(bugprone-sizeof-expression): it may be 1

  alignas(alignment) Word words[Width / in_word];

  MT_DEVICE T operator[](int lane) const { return element_of<T>(words[lane / in_word] >> shift(lane)); }

  /// Each lane may be set once, in a packet that was value-initialised.
  MT_DEVICE void set(int lane, T value) {
    words[lane / in_word] |= static_cast<Word>(Word{bits_of(value)} << shift(lane));
  }

  [[nodiscard]] MT_DEVICE bool has_any_bit() const {
    Word any = 0;
#pragma unroll
    for (int word = 0; word < Width / in_word; ++word) any |= words[word];
    return any != 0;
  }

  MT_DEVICE static unsigned shift(int lane) { return lane % in_word * sizeof(T) * 8; }
};

/// The packet of `element(lane)` for each lane.
template <class T, int Width, class Element>
MT_DEVICE Packet<T, Width> make_packet(const Element& element) {
  Packet<T, Width> packet{};
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) packet.set(lane, element(lane));
  return packet;
}

template <class T, int Width>
MT_DEVICE bool is_whole_and_aligned(const void* first, Stretch stretch) {
  return stretch.step == 1 && stretch.lanes == first_lanes(Width, Width) &&
         reinterpret_cast<std::uintptr_t>(first) % Packet<T, Width>::alignment == 0;
}

/// Elements that are stored as `T`. Lanes outside the stretch hold zero or a copy of one inside it.
template <class T, int Width>
MT_DEVICE Packet<T, Width> load(const Source& source, Stretch stretch) {
  using Bits = unsigned_t<sizeof(T)>;
  const auto* base = reinterpret_cast<const Bits*>(source.pointer);
  if (base == nullptr || stretch.step == 0) {
    const T only = element_of<T>(base == nullptr ? source.constant : base[stretch.offset]);
    return make_packet<T, Width>([&](int /*lane*/) { return only; });
  }
  const Bits* first = base + stretch.offset;
  if (is_whole_and_aligned<T, Width>(first, stretch)) return *reinterpret_cast<const Packet<T, Width>*>(first);
  return make_packet<T, Width>(
      [&](int lane) { return element_of<T>(stretch.has(lane) ? first[lane * stretch.step] : Bits{0}); });
}

template <class T, int Width>
MT_DEVICE void store(void* base, Stretch stretch, Packet<T, Width> packet) {
  auto* first = static_cast<unsigned_t<sizeof(T)>*>(base) + stretch.offset;
  if (is_whole_and_aligned<T, Width>(first, stretch)) {
    *reinterpret_cast<Packet<T, Width>*>(first) = packet;
    return;
  }
#pragma unroll
  for (int lane = 0; lane < Width; ++lane) {
    if (stretch.has(lane)) first[lane * stretch.step] = bits_of(packet[lane]);
  }
}

/// Packet number `index` of a plane that is constant, or dense and aligned.
template <class T, int Width>
MT_DEVICE Packet<T, Width> load_whole(const Source& source, index_t index) {
  if (source.pointer != nullptr) return reinterpret_cast<const Packet<T, Width>*>(source.pointer)[index];
  return make_packet<T, Width>([&](int /*lane*/) { return element_of<T>(source.constant); });
}

template <class T, int Width>
MT_DEVICE void store_whole(void* base, index_t index, Packet<T, Width> packet) {
  static_cast<Packet<T, Width>*>(base)[index] = packet;
}

/// Elements of a mask. Lanes outside the stretch are false.
template <int Width>
MT_DEVICE Packet<bool, Width> load_flags(const Source& mask, Stretch stretch) {
  const Packet<bool, Width> flags = load<bool, Width>(mask, stretch);
  if (stretch.lanes == first_lanes(Width, Width)) return flags;
  return make_packet<bool, Width>([&](int lane) { return stretch.has(lane) && flags[lane]; });
}

}  // namespace mt::cuda
