// The kernels of each `math::BuildUnit`. `find_reduce` picks among them.
#pragma once

#include "cpu/reduce/reduce_kernels.hpp"

namespace mt::cpu::MT_ISA {

ReduceKernels find_extreme(detail::Reduction reduction, DType dtype);
ReduceKernels find_norm(detail::Reduction reduction, DType dtype);

}  // namespace mt::cpu::MT_ISA
