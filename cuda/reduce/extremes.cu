// The kernels of the smallest and largest values, and of their positions.
#include "cuda/reduce/reduce_plan.cuh"

namespace mt::cuda {

void reduce_extreme(CudaBackend& device, const detail::ReduceJob& job) {
  math::visit_in<math::BuildUnit::extremes, void>(
      job.reduction, job.dtype, [&]<class Reduction>(Reduction) { reduce_with<Reduction>(device, job); });
}

}  // namespace mt::cuda
