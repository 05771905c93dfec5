// How the compiled library calls a user's function for `mt::map`.
//
// Only the user's compiler can inline that function. So the innermost loop (`map_loop.hpp`) and, under nvcc, the kernel
// (`map_kernel.cuh`) are instantiated in the user's file. The library gets pointers to them in a `MapFunction`, and
// does the rest: broadcasting, the mask, allocation and threads. The other structs here are the arguments of those
// calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "mt/detail/export.hpp"
#include "mt/detail/tensor.hpp"

namespace mt::detail {

/// The type in which an element reaches the user's function.
constexpr DType argument_type(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 ? DType::float32 : dtype;
}

template <class T>
using argument_t = type_of<argument_type(dtype_of<T>), T>;

/// The elements in one round of the host's loop: a whole number of vectors, of any type and instruction set.
inline constexpr index_t map_block = 64;

/// Dense elements on the host, in whole blocks.
struct MapStretch {
  void* out;
  const std::byte* const* inputs;
  const std::uint8_t* guard;  ///< 0 for a gap and 1 for a value; null if there are no gaps
  index_t size;
  index_t specified;  ///< the position of an element that is not a gap
};

/// A plane on a GPU, with a stride in elements for each axis of the loop.
struct MapPlane {
  const void* pointer;
  index_t strides[max_rank];
};

/// The nested loops of a kernel, the innermost last. The result is dense in their order.
struct MapGrid {
  index_t size;
  int rank;
  index_t extents[max_rank];
  void* out;
  MapPlane guard;  ///< with no pointer if there are no gaps
};

struct MapLaunch {
  MapGrid grid;
  const MapPlane* inputs;
  index_t most_blocks;
  CUstream_st* stream;  ///< of the current device; null is the legacy default stream
};

/// The user's function, with a way to call it on the host and one on a GPU. Either is null if it cannot run there.
struct MapFunction {
  const void* object;
  DType returned;  ///< by the function
  DType stored;    ///< in the result
  void (*run_on_host)(const void* object, const MapStretch& stretch) = nullptr;
  int (*launch)(const void* object, const MapLaunch& launch) = nullptr;  ///< gives a `cudaError_t`
};

MT_API Tensor map(const MapFunction& function, std::span<const Tensor* const> inputs);

}  // namespace mt::detail
