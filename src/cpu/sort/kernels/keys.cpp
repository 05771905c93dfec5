// The kernels that turn elements into keys and back, and the passes of quickselect over a line of keys.
#include <cstdint>
#include <cstring>

#include "cpu/index/select_kernels.hpp"
#include "cpu/runtime/kernels/simd.hpp"
#include "cpu/sort/kernels/bitonic.hpp"
#include "cpu/sort/kernels/column_quantiles.hpp"
#include "cpu/sort/kernels/key_columns.hpp"
#include "cpu/sort/key_kernels.hpp"

namespace mt::cpu::MT_ISA {
namespace {

/// Keys that are packed in a buffer of the first-level cache before they are copied out.
constexpr index_t stretch = 1024;

/// The most keys that are counted in one go, so that a count fits a 32-bit lane.
constexpr index_t most_counted = index_t{1} << 30;

template <class Key, class Stored, bool IsFloating>
bool encode_rows(Key* keys, index_t step, const Block block, const KeyCode<Key> code) {
  const Key lost_zero = code.zero_step == 0 ? code.sign : code.ones;
  Key is_lossy = 0;
  for (index_t row = 0; row < block.rows; ++row) {
    const Stored* data = reinterpret_cast<const Stored*>(block.data) + row * block.data_step;
    const auto* flags = reinterpret_cast<const std::uint8_t*>(block.mask) + row * block.mask_step;
    Key* out = keys + row * step;
    if (block.rows > 1) {
      // Several rows at once are more streams than the hardware prefetcher follows.
      for (index_t i = 0; i < block.columns; i += cache_line / sizeof(Stored)) prefetch(data, block.columns + i);
      for (index_t i = 0; i < block.columns; i += cache_line) prefetch(flags, block.columns + i);
    }
#pragma omp simd reduction(| : is_lossy)
    for (index_t i = 0; i < block.columns; ++i) {
      const Key bits = data[i];
      const Key hidden = Key{flags[i]} - 1;
      out[i] = (IsFloating ? code.encode_floating(bits) : code.encode_integer(bits)) | hidden;
      if constexpr (IsFloating) {
        is_lossy |= ((((bits & (code.sign - 1)) > code.infinity) | (bits == lost_zero)) ? last_key<Key> : 0) & ~hidden;
      }
    }
  }
  return is_lossy != 0;
}

/// Calls `function` with the unsigned type of an element, among those that use `Key`.
template <class Key, class Function>
MT_INLINE auto visit_stored(int bytes, const Function& function) {
  if constexpr (sizeof(Key) == 4) {
    if (bytes == 1) return function(std::uint8_t{});
    if (bytes == 2) return function(std::uint16_t{});
  }
  if (bytes != sizeof(Key)) detail::unhandled(bytes);
  return function(Key{});
}

template <class Key>
bool encode(Key* keys, index_t step, const Block& block, const KeyCode<Key>& code) {
  return visit_stored<Key>(code.bytes, [&]<class Stored>(Stored) {
    return code.is_floating() ? encode_rows<Key, Stored, (sizeof(Stored) > 1)>(keys, step, block, code)
                              : encode_rows<Key, Stored, false>(keys, step, block, code);
  });
}

template <class Key, class Stored>
void decode_as(Stored* out, const Key* keys, index_t size, const KeyCode<Key> code) {
#pragma omp simd
  for (index_t i = 0; i < size; ++i) out[i] = static_cast<Stored>(code.decode(keys[i]));
}

template <class Key>
void decode(std::byte* out, const Key* keys, index_t size, const KeyCode<Key>& code) {
  visit_stored<Key>(code.bytes,
                    [&]<class Stored>(Stored) { decode_as(reinterpret_cast<Stored*>(out), keys, size, code); });
}

template <class Key>
KeyRange<Key> range(const Key* keys, index_t size) {
  Key least = last_key<Key>;
  Key after = 0;  // the last key wraps round to zero
  for (index_t i = 0; i < size; ++i) {
    least = keys[i] < least ? keys[i] : least;
    after = keys[i] + 1 > after ? keys[i] + 1 : after;
  }
  return {least, after - 1};
}

template <class Key>
void digits(std::uint8_t* out, const Key* keys, index_t size, Key least, int shift) {
#pragma omp simd
  for (index_t i = 0; i < size; ++i) {
    const Key digit = (keys[i] - least) >> shift;
    out[i] = static_cast<std::uint8_t>(digit < UINT8_MAX ? digit : UINT8_MAX);
  }
}

template <class Key>
PivotCounts<Key> count_around(const Key* keys, index_t size, Key pivot) {
  PivotCounts<Key> total{0, 0, last_key<Key>};
  for (index_t start = 0; start < size; start += most_counted) {
    const index_t end = start + most_counted < size ? start + most_counted : size;
    Key below = 0;
    Key above = 0;
    Key next = total.next;
    for (index_t i = start; i < end; ++i) {
      const Key not_above = Key{0} - static_cast<Key>(keys[i] <= pivot);
      below += static_cast<Key>(keys[i] < pivot);
      above += not_above + 1;
      next = (keys[i] | not_above) < next ? keys[i] | not_above : next;
    }
    total = {total.below + static_cast<index_t>(below), total.above + static_cast<index_t>(above), next};
  }
  return total;
}

template <class T>
MT_INLINE index_t append_flagged(T* out, const T* input, const bool* flags, index_t size) {
  std::byte packed[stretch * sizeof(T)];
  const index_t count = compress(packed, reinterpret_cast<const std::byte*>(input), flags, size, sizeof(T));
  std::memcpy(out, packed, count * sizeof(T));
  return count;
}

template <class Key>
void keep(Key* out, index_t* out_positions, const Key* keys, const index_t* positions, index_t size, Key low,
          Key high) {
  index_t used = 0;
  for (index_t start = 0; start < size; start += stretch) {
    const index_t count = size - start < stretch ? size - start : stretch;
    std::uint8_t within[stretch];
#pragma omp simd
    for (index_t i = 0; i < count; ++i) within[i] = keys[start + i] - low <= high - low ? 1 : 0;
    const auto* flags = reinterpret_cast<const bool*>(within);
    if (positions != nullptr) append_flagged(out_positions + used, positions + start, flags, count);
    used += append_flagged(out + used, keys + start, flags, count);
  }
}

template <class Key>
constexpr KeyKernels<Key> key_kernels = {encode<Key>,
                                         decode<Key>,
                                         count_columns<Key>,
                                         sort_columns<Key>,
                                         interpolate_columns<Key>,
                                         quantiles_in_registers<Key>,
                                         rank_columns<Key>,
                                         Bitonic<Key>::sort,
                                         vector_bytes > 16 ? 512 : 24,
                                         range<Key>,
                                         digits<Key>,
                                         count_around<Key>,
                                         keep<Key>};

constexpr AllKeyKernels both_widths = {key_kernels<std::uint32_t>, key_kernels<std::uint64_t>};

}  // namespace

const AllKeyKernels& find_keys() { return both_widths; }

}  // namespace mt::cpu::MT_ISA
