// Writing by index.
#include <array>
#include <optional>
#include <utility>

#include "mt/indexing.hpp"
#include "ops/arguments.hpp"
#include "ops/fusion/recording.hpp"
#include "ops/indices.hpp"

namespace mt::detail {
namespace {

/// The part of a target's plane that the indices reach, dense and safe to write.
class WritablePart {
 public:
  WritablePart(const Frame& whole, const Frame& part, Plane plane, DType dtype) : part_(part), dtype_(dtype) {
    const bool is_reused = plane.buffer.is_exclusive() && is_row_major(whole.shape, plane);
    plane_ = is_reused ? std::move(plane) : copy_plane(whole, plane, dtype);
    dense_ = dense_plane(part, plane_, dtype);
  }

  [[nodiscard]] std::byte* pointer() const { return dense_.pointer(); }

  /// The whole plane, with what was written.
  Plane finish() {
    if (dense_.pointer() != plane_.pointer()) copy_into(part_, plane_, dense_, dtype_);
    return std::move(plane_);
  }

 private:
  const Frame& part_;
  DType dtype_;
  Plane plane_;
  Plane dense_;
};

void check_mode(const char* call, ScatterMode mode, DType dtype) {
  constexpr std::array names = {"update", "add", "sub", "mul", "div", "min", "max", "mean"};
  check_enumerator(call, "a ScatterMode", mode, ScatterMode::mean);
  if (dtype == DType::boolean && mode != ScatterMode::update && mode != ScatterMode::min && mode != ScatterMode::max) {
    fail<ValueError>(call, "mode ", names[static_cast<std::size_t>(mode)],
                     " is arithmetic, which bool tensors lack; use max for 'or' and min for 'and', or cast first");
  }
}

/// The source of a scatter into `dtype`, over the shape of `frame`, which is that of the indices.
Tensor aligned_source(const Indexing& indexing, const Frame& frame, Operand source, DType dtype) {
  if (source.kind == Operand::Kind::gap) return frame.tensor(dtype, frame.constant(0), frame.constant(0));
  if (source.kind == Operand::Kind::number) {
    return frame.tensor(dtype, frame.constant(to_element(frame.call, source.number, dtype)), frame.all_true());
  }
  Tensor values = std::move(source.tensor);
  check_same_device(frame.call, frame.device, values.device);
  if (values.rank() == 0) {
    expand_to(values, frame.shape);
  } else {
    indexing.check_within("the source", values.shape, max_rank);
    values.shape = frame.shape;
  }
  return values;
}

}  // namespace

Tensor scatter(Tensor x, int axis, const Tensor& indices, Operand source, ScatterMode mode, ScatterOptions options) {
  const Indexing indexing("scatter", x, axis, indices);
  check_mode(indexing.call, mode, x.dtype);
  indexing.check_within("the tensor", x.shape, indexing.axis);
  Tensor places = with_an_axis(indices);
  const Frame frame = frame_of(indexing.call, places);
  Tensor values = aligned_source(indexing, frame, std::move(source), x.dtype);
  if (frame.size() == 0 || x.size() == 0 || is_all_false(places.mask) ||
      (mode != ScatterMode::update && is_all_false(values.mask))) {
    indexing.check_range();
    return computed(frame_of(frame.call, x), x.dtype, std::move(x.data), std::move(x.mask));
  }

  fusion::catch_up();
  x = with_an_axis(std::move(x));
  const Frame whole = frame_of(frame.call, x);
  Frame part = frame;
  part.shape[indexing.axis] = indexing.extent();
  const bool makes_gaps =
      mode == ScatterMode::update ? !is_all_true(values.mask) : mode == ScatterMode::div && !is_floating(x.dtype);
  WritablePart data(whole, part, std::move(x.data), x.dtype);
  std::optional<WritablePart> mask;
  if (makes_gaps || !is_all_true(x.mask)) mask.emplace(whole, part, std::move(x.mask), DType::boolean);

  const Grouping grouping(frame, indexing.axis, indexing.axis + 1);
  const ScatterJob job{.call = frame.call,
                       .lookup = grouping.lookup(places, indexing.extent()),
                       .data = grouping.volume(values.data, x.dtype),
                       .mask = grouping.volume(values.mask, DType::boolean),
                       .out = {data.pointer(), x.dtype},
                       .out_mask = mask ? reinterpret_cast<bool*>(mask->pointer()) : nullptr,
                       .mode = mode,
                       .options = options};
  // The target is a copy, or was moved in, so nobody sees what was written before an error.
  Backend& backend = frame.backend();
  if (!(mode == ScatterMode::update ? backend.scatter(job) : backend.scatter_reduce(job))) indexing.check_range();
  const Tensor result = whole.tensor(x.dtype, data.finish(), mask ? mask->finish() : whole.all_true());
  return indexing.shape.empty() ? with_shape(frame.call, result, indexing.shape) : result;
}

}  // namespace mt::detail
