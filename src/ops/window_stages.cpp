#include "ops/window_stages.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>
#include <vector>

#include "math/split.hpp"
#include "ops/plane_maps.hpp"
#include "ops/steps.hpp"
#include "ops/value.hpp"

namespace mt::detail {
namespace {

constexpr DType real = DType::float64;

/// Arithmetic in double on the data of tensors of one shape, which hold no hidden values.
struct Reals {
  Frame frame;

  [[nodiscard]] Plane number(double value) const { return frame.constant(cast_value(value, real)); }

  [[nodiscard]] Plane map(Operation operation, std::initializer_list<Input> inputs) const {
    return map_planes(frame, {frame.call, operation, real, real}, inputs, frame.all_true());
  }

  [[nodiscard]] Plane times(const Input& x, double factor) const {
    return map(Operation::multiply, {x, {number(factor), real}});
  }
};

class Stages {
 public:
  Stages(const ReduceRequest& request, const Tensor& x, const AxisSet& is_reduced, const Sliding& sliding)
      : request_(request), x_(x), is_reduced_(is_reduced), sliding_(sliding), axes_(axes_in(is_reduced)) {}

  [[nodiscard]] Tensor both(Reduction reduction, DType result, index_t min_count) const {
    // A floating sum is rounded only once.
    const DType partial = reduction == Reduction::sum && is_floating(result) ? real : result;
    return second(first(reduction, partial, min_count), reduction, result, min_count);
  }

  [[nodiscard]] Tensor counts() const {
    return reduce({request_.call, Reduction::count, DType::int64, request_.keepdims, 0}, x_, axes_);
  }

  /// Whether a plain sum in double could overflow, or round integers. A GPU is not asked, as that would wait for it.
  [[nodiscard]] bool needs_care(index_t length) const {
    if (size_of(x_.dtype) < size_of(real)) return false;
    if (x_.device.is_cuda()) return true;
    Tensor cells = x_;
    while (const std::optional<Sliding> found = find_sliding(cells, is_reduced_, 2, 1)) {
      if (found->step != 1 && std::abs(found->dilation) != 1) break;
      cells = cells_of(cells, *found);
    }
    const auto largest = [&] {
      const ReduceRequest request{request_.call, Reduction::largest_magnitude, real, false, 0, 0, 0, 0, real};
      return *reinterpret_cast<const double*>(
          dense_plane({request_.call, x_.device, {}}, reduce(request, cells, all_axes).data, real).pointer());
    };
    if (!is_floating(x_.dtype)) return largest() * static_cast<double>(length) >= 0x1p53;
    if (largest() < math::huge_term) return false;
    const Frame frame = frame_of(request_.call, cells);
    cells.mask =
        detail::both(frame, test_plane(frame, Operation::isfinite, {cells.data, real}, cells.mask), cells.mask);
    return largest() >= math::huge_term;
  }

  /// The sums in `math::high_unit`s, nearly. They are made from the means of the first stage, which are in range.
  [[nodiscard]] Plane sums_in_units() const {
    const Tensor means = first(Reduction::mean, real, 1);
    const Tensor counts = first(Reduction::count, DType::int64, 0);
    const Reals reals{frame_of(request_.call, means)};
    Plane sums = map_planes(reals.frame, {request_.call, Operation::multiply, real, real},
                            {{means.data, real}, {reals.times({counts.data, counts.dtype}, 1 / math::high_unit), real}},
                            means.mask);
    return second(reals.frame.tensor(real, std::move(sums), means.mask), Reduction::sum, real, 0).data;
  }

 private:
  [[nodiscard]] Tensor first(Reduction reduction, DType result, index_t min_count) const {
    ReduceRequest stage{request_.call, reduction, result, true, min_count, 0, request_.identity};
    if (reduction == Reduction::sum && is_floating(result) && !is_floating(x_.dtype)) stage.compute = result;
    return reduce(stage, cells_of(x_, sliding_), axes_);
  }

  [[nodiscard]] Tensor second(Tensor cells, Reduction reduction, DType result, index_t min_count) const {
    return reduce({request_.call, reduction, result, request_.keepdims, min_count, 0, request_.identity},
                  windows_of(std::move(cells), sliding_, x_.shape), axes_);
  }

  const ReduceRequest& request_;
  const Tensor& x_;
  AxisSet is_reduced_;
  Sliding sliding_;
  std::vector<int> axes_;
};

/// Sums of 64-bit integers, rounded once. The wrapped sums are exact but for a multiple of 2^64, which the rough ones
/// tell.
Plane exact_sums(const Reals& reals, const Stages& stages) {
  const Tensor wrapped = stages.both(Reduction::sum, DType::int64, 0);
  const Input rest{wrapped.data, DType::int64};
  Plane wraps =
      reals.map(Operation::subtract, {{stages.sums_in_units(), real}, {reals.times(rest, 1 / math::high_unit), real}});
  wraps = reals.map(Operation::round, {{std::move(wraps), real}});
  return reals.map(Operation::add, {{reals.times({std::move(wraps), real}, math::high_unit), real}, rest});
}

}  // namespace

Tensor reduce_in_stages(const Frame& frame, const ReduceRequest& request, const Tensor& x, const AxisSet& is_reduced,
                        const Sliding& sliding) {
  const Stages stages(request, x, is_reduced, sliding);
  const bool is_mean = request.reduction == Reduction::mean;
  const bool needs_care = (is_mean || request.reduction == Reduction::sum) && is_floating(request.result) &&
                          stages.needs_care(x.size() / frame.size());
  if (!is_mean && !needs_care && request.min_count <= 1)
    return stages.both(request.reduction, request.result, request.min_count);

  const Reals reals{frame};
  const Tensor counts = stages.counts();
  Plane mask =
      compare_plane(frame, Operation::greater_equal, {counts.data, counts.dtype}, request.min_count, frame.all_true());
  const auto finished = [&](Plane sums) {
    if (!is_mean) return sums;
    return map_planes(frame, {request.call, Operation::divide, real, real},
                      {{std::move(sums), real}, {counts.data, counts.dtype}}, mask);
  };
  const DType dtype = is_mean ? real : request.result;
  Plane values = needs_care && !is_floating(x.dtype) ? exact_sums(reals, stages)
                 : is_mean ? stages.both(Reduction::sum, real, 0).data
                           : stages.both(request.reduction, dtype, std::min<index_t>(request.min_count, 1)).data;
  values = finished(std::move(values));
  if (needs_care && is_floating(x.dtype)) {
    const Plane mended =
        map_planes(frame, {request.call, Operation::multiply, real, real},
                   {{finished(stages.sums_in_units()), real}, {reals.number(math::high_unit), real}}, mask);
    const Plane is_finite = test_plane(frame, Operation::isfinite, {values, real}, mask);
    values = choose_planes(frame, real, is_finite, {std::move(values), real}, {mended, real});
  }
  return cast(request.call, frame.tensor(dtype, std::move(values), std::move(mask)), request.result);
}

}  // namespace mt::detail
