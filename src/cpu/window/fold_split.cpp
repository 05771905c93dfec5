#include "cpu/window/fold_split.hpp"

#include "math/split.hpp"
#include "math/window.hpp"

namespace mt::cpu {
namespace {

using Total = math::SplitTotal<double>;

/// Hidden values are converted too, and must raise no exception. So a double is split by its bits alone.
template <class T, Part Which>
void convert_part(std::byte* out, const std::byte* input, index_t size) {
  using math::bits_of;
  for (index_t i = 0; i < size; ++i) {
    const double x = math::carried<double>(reinterpret_cast<const T*>(input)[i]);
    if constexpr (math::LongInteger<T>) {
      const Total term = Total::of_element<T>(x);
      reinterpret_cast<double*>(out)[i] = Which == Part::high ? term.high : term.low;
    } else {
      const std::uint64_t size_bits = bits_of(math::magnitude(x));
      const bool is_high = size_bits >= bits_of(math::huge_term) && size_bits < bits_of(math::highest<double>);
      const std::uint64_t part = bits_of(x) - (is_high ? bits_of(math::high_unit) - bits_of(1.0) : 0);
      reinterpret_cast<std::uint64_t*>(out)[i] = is_high == (Which == Part::high) ? part : 0;
    }
  }
}

template <class T>
ConvertKernel part_of(Part part) {
  return part == Part::high ? convert_part<T, Part::high> : convert_part<T, Part::low>;
}

}  // namespace

ConvertKernel find_part(DType dtype, Part part) {
  switch (dtype) {
    case DType::int64: return part_of<std::int64_t>(part);
    case DType::uint64: return part_of<std::uint64_t>(part);
    case DType::float64: return part_of<double>(part);
    default: detail::unhandled(dtype);
  }
}

bool has_high_part(const std::byte* integers, index_t size, bool is_signed) {
  const std::uint64_t least = is_signed ? std::uint64_t{1} << 31U : 0;
  std::uint64_t bits = 0;
  for (index_t i = 0; i < size; ++i) bits |= reinterpret_cast<const std::uint64_t*>(integers)[i] + least;
  return bits >> (is_signed ? 32U : 31U) != 0;
}

void finish_split(const FoldResults& results, const FoldSums& low, const double* high_totals) {
  const auto least = static_cast<double>(results.min_count);
  for (index_t i = 0; i < results.size; ++i) {
    const Total total{high_totals[i], low.totals[i]};
    reinterpret_cast<double*>(results.out)[i] =
        math::fold_value(results.mode, low.slots[i], low.specified[i], total.in_units()) * total.unit();
    results.mask[i] = math::fold_is_specified(results.mode, low.slots[i], low.specified[i], least);
  }
}

}  // namespace mt::cpu
