// Judging all the results of an accumulator by the plain reference.
#pragma once

#include <string>

#include "mt/accumulator.hpp"
#include "reference/reductions.hpp"
#include "support/snapshot.hpp"

namespace mt::test {

struct Statistic {
  const char* name;
  detail::Reduction reduction;
  plain::Reducer reference;
  DType (*type)(DType);
};

inline constexpr Statistic every_statistic[] = {
    {"count", detail::Reduction::count, plain::count, [](DType /*type*/) { return DType::int64; }},
    {"sum", detail::Reduction::sum, plain::sum, type_of_sum},
    {"mean", detail::Reduction::mean, plain::mean, type_of_mean},
    {"var", detail::Reduction::var, plain::var, type_of_mean},
    {"amin", detail::Reduction::amin, plain::amin, [](DType type) { return type; }},
    {"amax", detail::Reduction::amax, plain::amax, [](DType type) { return type; }}};

inline Tensor result_of(const detail::Accumulation& accumulation, const Statistic& statistic,
                        const plain::ReductionOptions& options = {}) {
  const index_t ddof = statistic.reduction == detail::Reduction::var ? options.ddof : 0;
  return accumulated(statistic.name, statistic.reduction, accumulation, statistic.type(accumulation.dtype),
                     {ddof, options.min_count, options.keepdims});
}

/// The first way in which `accumulation` does not hold the reductions of `whole`, or nothing.
inline std::string wrong_result(const detail::Accumulation& accumulation, const Array& whole,
                                const plain::ReductionOptions& options) {
  for (const Statistic& statistic : every_statistic) {
    const Tensor result = result_of(accumulation, statistic, options);
    if (result.device != accumulation.device) return std::string(statistic.name) + " is on another device";
    const std::string fault =
        difference(Snapshot(result), plain::reduce(whole, statistic.type(whole.type), options, statistic.reference));
    if (!fault.empty()) return statistic.name + (": " + fault);
  }
  return {};
}

template <class T>
std::string wrong_result(const Accumulator<T>& accumulator, const Array& whole,
                         const plain::ReductionOptions& options) {
  return wrong_result(detail::AccumulatorAccess::state(accumulator), whole, options);
}

}  // namespace mt::test
