// The reduction kernels are slow to compile, and so are split over three files, one for each `math::BuildUnit`.
// `find_reduce`, in `totals.cpp`, reaches the other two through these functions.
#pragma once

#include "cpu/reduce/reduce_kernels.hpp"

namespace mt::cpu::MT_ISA {

ReduceKernels find_extreme(detail::Reduction reduction, DType dtype);
ReduceKernels find_norm(detail::Reduction reduction, DType dtype, Care care);

}  // namespace mt::cpu::MT_ISA
