// The table of kernels that is built once for each instruction set. Kernels see short, dense stretches of memory on one
// thread; cutting work into such stretches is the job of the code beside this file, which is built once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/storage.hpp"
#include "core/summary.hpp"
#include "cpu/covariance_kernels.hpp"
#include "cpu/pool_kernels.hpp"
#include "cpu/product_kernels.hpp"
#include "mt/detail/operations.hpp"
#include "mt/element.hpp"
#include "mt/reductions.hpp"
#include "mt/scans.hpp"

namespace mt::cpu {

using detail::cache_line;
using detail::DType;

/// The bytes in the widest vector, and so the most lanes that any batch has.
inline constexpr index_t widest_vector = 64;

/// Half of a first-level cache: long enough that the bookkeeping for a tile is a few percent of its time.
inline constexpr index_t tile_bytes = 16384;

/// How much of a stretch of mask is true.
enum class Coverage : std::uint8_t { none, mixed, all };

/// A kernel may touch elements past `size`, up to a whole number of the widest vectors of its last input.
struct MapCall {
  std::byte* out;
  const std::byte* inputs[3];
  const bool* guard;  ///< false where the inputs may be hidden values; null if that is nowhere
  index_t size;
  bool stream;  ///< `out` is aligned, and had better bypass the caches
};

using MapKernel = void (*)(const MapCall& call);
using ConvertKernel = void (*)(std::byte* out, const std::byte* input, index_t size);

/// A copy of `rows` by `columns` elements. Strides are in elements.
struct CopyCall {
  struct Steps {
    index_t row;
    index_t column;
  };

  std::byte* out;
  const std::byte* input;
  index_t element_bytes;
  index_t rows;
  index_t columns;
  Steps out_steps;
  Steps input_steps;
};

/// The memory that is likely to be read after a block. A kernel asks for it bit by bit as it goes through the block, so
/// that fetching overlaps arithmetic even where the block itself is a copy.
struct Forecast {
  /// Not a pointer, because it may be past the end of a plane. Asking for a null one would walk the page tables.
  std::uintptr_t start = reinterpret_cast<std::uintptr_t>(this);
  index_t row_bytes = 0;
  index_t column_bytes = 0;
};

/// Dense rows of values to reduce, at least one.
struct Block {
  const std::byte* data;
  const bool* mask;   ///< null if all are specified
  index_t data_step;  ///< from row to row, in elements
  index_t mask_step;
  index_t rows;
  index_t columns;
  const std::byte* weights = nullptr;
  index_t weight_step = 0;
  double power = 0;
  Forecast next_data = {};
  Forecast next_mask = {};
  Forecast next_weights = {};
};

/// The most bytes that a reduction's state, or its run in one lane, may take.
inline constexpr index_t largest_state = 32;

/// One reduction. A `position` is that of the first element given, within the reduced axes.
struct ReduceKernels {
  DType input;
  DType result;
  index_t state_bytes;
  bool is_weighted;
  void (*clear)(std::byte* states, index_t count);
  void (*merge)(std::byte* states, const std::byte* others, index_t count);
  void (*finish)(std::byte* out, bool* mask, const std::byte* states, index_t count, index_t min_count, index_t ddof);

  /// Reduces each row into its own state.
  void (*add_rows)(std::byte* states, const Block& block, index_t position);

  /// Reduces each column into its own run, over several blocks, and then the runs into states. A row of those blocks
  /// may be `interleaved` real ones, end to end, of `columns` each.
  void (*start_columns)(std::byte* runs, index_t columns);
  void (*add_columns)(std::byte* runs, const Block& block, index_t first_step);
  void (*close_columns)(std::byte* states, const std::byte* runs, index_t columns, index_t interleaved,
                        index_t position);
  /// `finish`, for runs that are the whole reduction. It may be null.
  void (*finish_columns)(std::byte* out, bool* mask, const std::byte* runs, index_t count, index_t min_count,
                         index_t ddof);
};

struct FoldKernels;
struct ScanKernels;
struct OrderKernels;

struct Kernels {
  const char* name;

  MapKernel (*find_map)(detail::Operation operation, DType compute);
  /// The kernel's first input is a condition, which picks the second or else the third.
  MapKernel (*find_choose)(index_t element_bytes);
  ConvertKernel (*find_convert)(DType to, DType from);
  const OrderKernels& (*find_order)();
  ReduceKernels (*find_reduce)(detail::Reduction reduction, DType dtype);
  /// Sums, means and variances of integers of up to 16 bits, which are exact in lanes of 32: no run can overflow them.
  ReduceKernels (*find_narrow_reduce)(detail::Reduction reduction);
  ScanKernels (*find_scan)(detail::Scan kind, DType result);
  ScanKernels (*find_softmax)(detail::Scan kind, DType result);
  PoolKernels (*find_pool)(detail::Reduction reduction, DType dtype);
  ReduceKernels (*find_summary)(detail::Summary summary);
  CovarianceKernels (*find_covariance)(DType compute);
  FoldKernels (*find_fold)(DType compute, DType result);

  void (*copy)(const CopyCall& call);
  /// A `memcpy` that bypasses the caches.
  void (*stream)(std::byte* out, const std::byte* input, index_t bytes);

  Coverage (*coverage)(const bool* flags, index_t size);
  index_t (*count)(const bool* flags, index_t size);

  /// Packs the flagged elements and counts them. `out` must have room for all `size`.
  index_t (*compress)(std::byte* out, const std::byte* input, const bool* flags, index_t size, index_t element_bytes);
  /// `call.inputs` are the elements to keep and the packed ones, of which `available` may be read; `call.guard` flags
  /// the places for those. Touches nothing past `call.size`, and returns how many it used.
  index_t (*expand)(const MapCall& call, index_t available, index_t element_bytes);

  ProductKernels (*find_products)(DType dtype);
};

/// The kernels that `MT_ISA` names, or else the best that this machine runs.
const Kernels& kernels();

}  // namespace mt::cpu
