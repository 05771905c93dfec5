// `mt::map` on a GPU: the kernel is in the user's file, and this gives it the job's loop, a grid and a stream.
#include <algorithm>
#include <vector>

#include "backend/elementwise_jobs.hpp"
#include "cuda/runtime/backend.hpp"
#include "cuda/runtime/status.hpp"
#include "cuda/runtime/streams.hpp"
#include "mt/detail/map_function.hpp"

namespace mt::cuda {

void CudaBackend::map_user_function(const detail::MapFunction& function, const detail::MapJob& job) {
  const detail::Loop& loop = job.loop;
  const auto plane_of = [&](const detail::Source& source, int operand) {
    detail::MapPlane plane{.pointer = source.pointer, .strides = {}};
    std::copy_n(loop.strides[operand].begin(), loop.rank, plane.strides);
    return plane;
  };
  detail::MapGrid grid{.size = loop.size(),
                       .rank = loop.rank,
                       .extents = {},
                       .out = job.out.pointer,
                       .guard = plane_of(job.guard, job.guard_operand())};
  std::copy_n(loop.extents, loop.rank, grid.extents);
  std::vector<detail::MapPlane> inputs(job.arity());
  for (int i = 0; i < job.arity(); ++i) inputs[i] = plane_of(job.inputs[i], 1 + i);

  const index_t blocks = most_blocks();
  const CurrentDevice current(ordinal_);
  const int status = function.launch(
      function.object,
      {.grid = grid, .inputs = inputs.data(), .most_blocks = blocks, .stream = current_stream(ordinal_)});
  check(static_cast<cudaError_t>(status), "a kernel launch", ordinal_);
}

}  // namespace mt::cuda
