// The kernels of counts, sums, products and variances, and the dispatch to those of the other reductions.
#include "cuda/reduce/reduce_plan.cuh"

namespace mt::cuda {

void CudaBackend::reduce(const detail::ReduceJob& job) {
  math::visit(job.reduction, job.dtype, [&]<class Reduction>(Reduction) {
    if constexpr (math::unit_of<Reduction> == math::BuildUnit::extremes) {
      reduce_extreme(*this, job);
    } else if constexpr (math::unit_of<Reduction> == math::BuildUnit::norms) {
      reduce_norm(*this, job);
    } else {
      reduce_with<Reduction>(*this, job);
    }
  });
}

}  // namespace mt::cuda
