// The kernels of counts, sums, products and variances, and `find_reduce`, which finds those of any reduction.
#include "cpu/reduce/kernels/products.hpp"
#include "cpu/reduce/kernels/reducer.hpp"
#include "cpu/reduce/kernels/searches.hpp"
#include "cpu/reduce/kernels/units.hpp"

namespace mt::cpu::MT_ISA {

ReduceKernels find_reduce(detail::Reduction reduction, DType dtype, Care care) {
  if (reduction == detail::Reduction::prod && is_floating(dtype) && care == Care::plain) {
    return dtype == DType::float64 ? kernels_of<PlainProduct<double>>() : kernels_of<PlainProduct<float>>();
  }
  return math::visit(reduction, dtype, [&]<class Reduction>(Reduction) {
    if constexpr (math::unit_of<Reduction> == math::BuildUnit::extremes) {
      return find_extreme(reduction, dtype);
    } else if constexpr (math::unit_of<Reduction> == math::BuildUnit::norms) {
      return find_norm(reduction, dtype, care);
    } else {
      return kernels_of<Reduction>(care);
    }
  });
}

ReduceKernels find_narrow_reduce(detail::Reduction reduction) {
  switch (reduction) {
    case detail::Reduction::sum: return kernels_of<math::Sum<math::Total<std::int32_t>>>();
    case detail::Reduction::mean: return kernels_of<math::Mean<math::Total<std::int32_t>>>();
    case detail::Reduction::var:
    case detail::Reduction::stddev: return find_reduce(reduction, DType::float32, Care::plain);
    default: detail::unhandled(reduction);
  }
}

ReduceKernels find_search(bool every) {
  ReduceKernels found = every ? kernels_of<Search<true>>() : kernels_of<Search<false>>();
  found.are_decided = every ? Search<true>::are_decided : Search<false>::are_decided;
  return found;
}

}  // namespace mt::cpu::MT_ISA
