// The kernels of counts, sums, products and variances, and `find_reduce`, which finds those of any reduction.
#include "cpu/reduce/kernels/reducer.hpp"
#include "cpu/reduce/kernels/units.hpp"

namespace mt::cpu::MT_ISA {

ReduceKernels find_reduce(detail::Reduction reduction, DType dtype) {
  return math::visit(reduction, dtype, [&]<class Reduction>(Reduction) {
    if constexpr (math::unit_of<Reduction> == math::BuildUnit::extremes) {
      return find_extreme(reduction, dtype);
    } else if constexpr (math::unit_of<Reduction> == math::BuildUnit::norms) {
      return find_norm(reduction, dtype);
    } else {
      return kernels_of<Reduction>();
    }
  });
}

ReduceKernels find_narrow_reduce(detail::Reduction reduction) {
  switch (reduction) {
    case detail::Reduction::sum: return kernels_of<math::Sum<std::int32_t>>();
    case detail::Reduction::mean: return kernels_of<math::Mean<std::int32_t>>();
    case detail::Reduction::var:
    case detail::Reduction::stddev: return find_reduce(reduction, DType::float32);
    default: detail::unhandled(reduction);
  }
}

}  // namespace mt::cpu::MT_ISA
