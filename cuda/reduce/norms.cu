// The kernels of norms, log-sum-exp and weighted means.
#include "cuda/reduce/reduce_plan.cuh"

namespace mt::cuda {

void reduce_norm(CudaBackend& device, const detail::ReduceJob& job) {
  math::visit_in<math::BuildUnit::norms, void>(
      job.reduction, job.dtype, [&]<class Reduction>(Reduction) { reduce_with<Reduction>(device, job); });
}

}  // namespace mt::cuda
