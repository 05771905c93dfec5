// What the source files of matmul and attention ask of each other.
#pragma once

#include "backend/matmul_jobs.hpp"
#include "cuda/runtime/backend.hpp"

namespace mt::cuda {

/// Which tiles of the output to compute.
enum class Tiles : std::uint8_t {
  all,
  with_nan  ///< those that hold a NaN, which may have come from a gap's zero times an infinity or a NaN
};

void multiply_tiles(CudaBackend& device, const detail::MatmulJob& job, Tiles tiles);

/// Multiplies with zeros for gaps, or does nothing and gives false if the job is not one for cuBLAS or there is none.
bool multiply_with_cublas(CudaBackend& device, const detail::MatmulJob& job);

/// Attention for a few queries, whose operands have no gaps within rows.
void attend_by_warps(CudaBackend& device, const detail::AttentionJob& job);

}  // namespace mt::cuda
