// The kernels of the smallest and largest values, and of their positions.
#include "cpu/reduce/kernels/reducer.hpp"
#include "cpu/reduce/kernels/units.hpp"

namespace mt::cpu::MT_ISA {

ReduceKernels find_extreme(detail::Reduction reduction, DType dtype) {
  return math::visit_in<math::BuildUnit::extremes, ReduceKernels>(
      reduction, dtype, []<class Reduction>(Reduction) { return kernels_of<Reduction>(); });
}

}  // namespace mt::cpu::MT_ISA
