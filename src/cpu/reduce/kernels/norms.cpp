// The kernels of norms, log-sum-exp and weighted means.
#include "cpu/reduce/kernels/logsumexp.hpp"
#include "cpu/reduce/kernels/reducer.hpp"
#include "cpu/reduce/kernels/units.hpp"

namespace mt::cpu::MT_ISA {

ReduceKernels find_norm(detail::Reduction reduction, DType dtype, Care care) {
  return math::visit_in<math::BuildUnit::norms, ReduceKernels>(reduction, dtype, [=]<class Reduction>(Reduction) {
    using T = typename Reduction::Aggregator::Input;
    if constexpr (std::is_same_v<Reduction, math::LogSumExp<T>>) {
      return LogSumExpReducer<T>::kernels();
    } else {
      return kernels_of<Reduction>(care);
    }
  });
}

}  // namespace mt::cpu::MT_ISA
