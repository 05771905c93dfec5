// Tiles in shared memory and their product, for matmul, convolution and attention. Gaps in a tile are marked as
// `math/matmul.hpp` describes. A block makes 64 by 64 sums, of which each thread keeps a *patch* of 4 by 4 in
// registers.
#pragma once

#include "backend/matmul_jobs.hpp"
#include "core/invariant.hpp"
#include "cuda/runtime/typed.cuh"
#include "cuda/runtime/warp.cuh"
#include "math/matmul.hpp"

namespace mt::cuda {

using detail::MaskedMatrix;
using detail::Matrix;

inline constexpr int patch_side = 4;
inline constexpr int patches_across = 16;
inline constexpr int tile_side = patch_side * patches_across;
static_assert(patches_across * patches_across == block_threads);

/// A line of a tile is one 128-byte transaction.
template <class T>
inline constexpr int tile_depth = 128 / sizeof(T);

MT_DEVICE int patch_row() { return static_cast<int>(threadIdx.x) / patches_across; }
MT_DEVICE int patch_column() { return static_cast<int>(threadIdx.x) % patches_across; }

MT_DEVICE int at_most(index_t count, int limit) { return count < limit ? static_cast<int>(count) : limit; }

template <class T>
struct alignas(vector_bytes) Quad {
  T values[patch_side];
};

/// 64 rows of a left operand or columns of a right one, both called lines, by `tile_depth` elements. The spare quad
/// spreads a line over the banks of shared memory.
template <class T>
struct Tile {
  Quad<T> quads[tile_depth<T>][patches_across + 1];

  MT_DEVICE T& at(int line, int k) { return quads[k][line / patch_side].values[line % patch_side]; }
};

template <class T>
struct Patch {
  T values[patch_side][patch_side];
};

/// The bit that stands for an element of a patch.
MT_DEVICE unsigned patch_bit(int row, int column) { return 1U << static_cast<unsigned>(row * patch_side + column); }

/// Where an element is in the data and in the mask, if it exists.
struct Slot {
  bool exists;
  index_t data;
  index_t mask;
};

MT_DEVICE Slot slot_of(const MaskedMatrix& matrix, index_t row, index_t column, bool exists) {
  return {exists, matrix.data.place(row, column), matrix.mask.place(row, column)};
}

MT_DEVICE bool flag_at(const Source& flags, index_t offset) {
  return flags.pointer == nullptr ? flags.constant != 0
                                  : reinterpret_cast<const std::uint8_t*>(flags.pointer)[offset] != 0;
}

/// Reads and marks the elements at `locate(0)` and so on. The type is looked at once, so that all loads are under way
/// together.
template <class T, int Count, class Locate>
MT_DEVICE void fetch(T (&values)[Count], const Source& data, const Source& mask, const Locate& locate) {
  const auto fetch_as = [&]<class Stored>(std::type_identity<Stored>) {
    const auto* elements = reinterpret_cast<const unsigned_t<sizeof(Stored)>*>(data.pointer);
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const Slot slot = locate(i);
      const T value = math::convert<T>(element_of<Stored>(slot.exists ? elements[slot.data] : 0));
      values[i] = math::marked<T>(slot.exists && flag_at(mask, slot.mask), value);
    }
  };
  MT_KERNEL_ASSERT(has_bits_of<T>(data.dtype) || (sizeof(T) == 4 && size_of(data.dtype) < 4 &&
                                                  is_floating(data.dtype) == std::is_floating_point_v<T>));
  if (sizeof(T) == 8 || has_bits_of<T>(data.dtype)) return fetch_as(std::type_identity<T>{});
  if constexpr (std::is_same_v<T, float>) {
    data.dtype == DType::float16 ? fetch_as(std::type_identity<float16>{}) : fetch_as(std::type_identity<bfloat16>{});
  } else if constexpr (sizeof(T) == 4) {
    // The output is as narrow, so the upper bits do not matter.
    has_bits_of<std::uint8_t>(data.dtype) ? fetch_as(std::type_identity<std::uint8_t>{})
                                          : fetch_as(std::type_identity<std::uint16_t>{});
  }
}

/// The elements of a tile that one thread fills.
template <class T>
inline constexpr int tile_share = tile_side * tile_depth<T> / block_threads;

/// Fills a tile from a matrix with a row for each line, of which `lines` by `depth` exist.
template <class T>
MT_DEVICE void fill_tile(Tile<T>& tile, const MaskedMatrix& matrix, index_t lines, index_t depth) {
  // A warp takes 8 by 4 elements or 1 by 32, to suit the matrix. Both use whole sectors, and each bank once.
  constexpr int threads_in_line = tile_depth<T> / 4;
  const int thread = static_cast<int>(threadIdx.x);
  const bool is_along_depth = matrix.data.column_step == 1;
  const auto line_of = [&](int i) {
    return is_along_depth ? thread / threads_in_line + i / 4 * (block_threads / threads_in_line) : thread % tile_side;
  };
  const auto k_of = [&](int i) {
    return is_along_depth ? thread % threads_in_line + i % 4 * threads_in_line
                          : thread / tile_side + i * (block_threads / tile_side);
  };
  T values[tile_share<T>];
  fetch(values, matrix.data.source, matrix.mask.source,
        [&](int i) { return slot_of(matrix, line_of(i), k_of(i), line_of(i) < lines && k_of(i) < depth); });
#pragma unroll
  for (int i = 0; i < tile_share<T>; ++i) tile.at(line_of(i), k_of(i)) = values[i];
}

/// Calls `function(row, column, a, b)` for each product of this thread's patch.
template <int Unrolled, class T, class Function>
MT_DEVICE void for_each_product(const Tile<T>& left, const Tile<T>& right, int depth, const Function& function) {
  const int row = patch_row();
  const int column = patch_column();
#pragma unroll Unrolled
  for (int k = 0; k < depth; ++k) {
    const Quad<T> a = left.quads[k][row];
    const Quad<T> b = right.quads[k][column];
#pragma unroll
    for (int i = 0; i < patch_side; ++i) {
#pragma unroll
      for (int j = 0; j < patch_side; ++j) function(i, j, a.values[i], b.values[j]);
    }
  }
}

template <class T>
MT_DEVICE bool has_nan(const Patch<T>& patch) {
  bool found = false;
#pragma unroll
  for (int i = 0; i < patch_side * patch_side; ++i) found |= math::is_nan(patch.values[i / patch_side][i % patch_side]);
  return found;
}

/// Adds the products whose factors are both specified.
template <class T>
MT_DEVICE void add_products(Patch<T>& sums, const Tile<T>& left, const Tile<T>& right, int depth) {
  Patch<T> quick = sums;
  for_each_product<8>(left, right, depth, [&](int i, int j, T a, T b) {
    quick.values[i][j] = math::add_product(quick.values[i][j], a, b);
  });
  if constexpr (std::is_floating_point_v<T>) {
    if (has_nan(quick)) {
      return for_each_product<1>(left, right, depth, [&](int i, int j, T a, T b) {
        if (!math::is_gap_mark(a) && !math::is_gap_mark(b))
          sums.values[i][j] = math::add_product(sums.values[i][j], a, b);
      });
    }
  }
  sums = quick;
}

/// The `patch_bit` of each sum that has a product whose factors are both specified.
template <class T>
MT_DEVICE unsigned specified_sums(const Tile<T>& left, const Tile<T>& right, int depth) {
  unsigned found = 0;
  for_each_product<1>(left, right, depth, [&](int i, int j, T a, T b) {
    if (!math::is_gap_mark(a) && !math::is_gap_mark(b)) found |= patch_bit(i, j);
  });
  return found;
}

struct Votes {
  unsigned of_warps[block_threads / warp_size];
};

template <class T>
MT_DEVICE bool is_finite(T x) {
  return math::magnitude(x) < math::infinite<T>;
}

/// Whether any thread of the block says yes. It is also a barrier.
MT_DEVICE bool any_in_block(Votes& votes, bool says_yes) {
  const unsigned ballot = __ballot_sync(whole_warp, says_yes ? 1 : 0);
  __syncthreads();
  if (lane_index() == 0) votes.of_warps[threadIdx.x / warp_size] = ballot;
  __syncthreads();
  unsigned any = 0;
#pragma unroll
  for (const unsigned vote : votes.of_warps) any |= vote;
  return any != 0;
}

/// Combines `value` over each `group` consecutive lanes, a power of two, and gives them all the same result.
template <class T, class Combine>
MT_DEVICE T across_lanes(T value, int group, const Combine& combine) {
#pragma unroll
  for (int distance = 1; distance < group; distance *= 2)
    value = combine(value, __shfl_xor_sync(whole_warp, value, distance));
  return value;
}

template <class T>
MT_DEVICE T sum_across_lanes(T value, int group) {
  return across_lanes(value, group, [](T a, T b) { return a + b; });
}

/// For values that are not NaN.
template <class T>
MT_DEVICE T largest_across_lanes(T value, int group) {
  return across_lanes(value, group, [](T a, T b) { return math::at_least(a, b); });
}

/// Calls `function(std::type_identity<T>{})` for the `matmul_type` of `dtype`.
template <class Function>
void visit_matmul_type(DType dtype, const Function& function) {
  switch (matmul_type(dtype)) {
    case DType::float32: return function(std::type_identity<float>{});
    case DType::float64: return function(std::type_identity<double>{});
    case DType::uint32: return function(std::type_identity<std::uint32_t>{});
    case DType::uint64: return function(std::type_identity<std::uint64_t>{});
    default: detail::unhandled(matmul_type(dtype));
  }
}

}  // namespace mt::cuda
