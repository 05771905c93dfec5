// Making and copying planes. An operation works on the data and on the mask separately, so that each costs only what
// its own strides ask for. A `Frame` makes the planes of a result, and puts them together:
//
//     const Frame frame = frame_of("name", x);
//     Plane data = frame.allocate(x.dtype);
//     ...  // fill it with a job
//     return frame.tensor(x.dtype, std::move(data), frame.all_true());
//
// A plane is *constant* if it has no memory. Its *compact* shape has extent 1 along the axes that it is broadcast over,
// so work that is done in that shape touches each distinct element once; `spread` then broadcasts the result again.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>

#include "backend/backend.hpp"
#include "backend/elementwise_jobs.hpp"
#include "core/layout.hpp"
#include "mt/detail/tensor.hpp"

namespace mt::detail {

/// What the planes of one step have in common. `call` is the user's call, which errors name.
struct Frame {
  const char* call;
  Device device;
  Shape shape;

  [[nodiscard]] Backend& backend() const;
  [[nodiscard]] index_t size() const;
  [[nodiscard]] Plane constant(Bits value) const;
  [[nodiscard]] Plane all_true() const { return constant(1); }

  /// Row-major and not initialised.
  [[nodiscard]] Plane allocate(DType dtype) const;
  /// With `strides`, which are dense in some order.
  [[nodiscard]] Plane allocate(DType dtype, Shape strides) const;

  [[nodiscard]] Tensor tensor(DType dtype, Plane data, Plane mask) const;
};

/// Throws if `x` is traced, so that a call with no rule cannot lose a gradient in silence (see `gradients/trace.hpp`).
inline Frame frame_of(const char* call, const Tensor& x) {
  if (x.trace.node() != nullptr) refuse_gradient(call, x);
  return {call, x.device, x.shape};
}

inline Source source_of(const Plane& plane, DType dtype) { return {plane.pointer(), dtype, plane.constant}; }

inline bool is_constant(const Plane& plane) { return !plane.buffer.has_storage(); }
inline bool is_all_true(const Plane& mask) { return is_constant(mask) && mask.constant != 0; }
inline bool is_all_false(const Plane& mask) { return is_constant(mask) && mask.constant == 0; }

/// Whether two planes over one shape are the very same elements.
bool is_same_plane(const Plane& a, const Plane& b);

bool is_row_major(const Shape& shape, const Plane& plane);

/// Whether a plane can be written in place: no two positions share an element, and no other tensor would see it.
bool is_writable(const Shape& shape, const Plane& plane);

/// Throws unless a tensor can have that shape, and the device is there.
Frame checked_frame(const char* call, const Shape& shape, Device device);

/// Dense strides in the memory order of the inputs that span the whole shape: row-major if any of them is, else as
/// the first. So an operation on transposed tensors still runs straight through memory.
template <class Inputs, class StridesOf = std::identity>
Shape result_strides(const Shape& shape, const Inputs& inputs, StridesOf strides_of = {}) {
  const Shape* model = nullptr;
  for (const auto& input : inputs) {
    const Shape& strides = strides_of(input);
    if (!spans(shape, strides)) continue;
    if (descends(shape, strides)) return row_major_strides(shape);
    if (model == nullptr) model = &strides;
  }
  return model == nullptr ? row_major_strides(shape) : strides_ordered_as(shape, *model);
}

/// `shape` with extent 1 along each axis that all of `planes` are broadcast over.
Shape compact_shape(const Shape& shape, std::span<const Plane* const> planes);
inline Shape compact_shape(const Shape& shape, std::initializer_list<const Plane*> planes) {
  return compact_shape(shape, std::span(planes));
}

/// Broadcasts a plane that was made for the shape `compact`: each axis of extent 1 gets stride 0.
Plane spread(Plane plane, const Shape& compact);

CopyJob plan_copy(const Shape& shape, std::byte* out, const Shape& out_strides, const Plane& input, DType dtype);

/// Copies `input` to the elements of `out`, over a frame that is not empty. It allocates nothing.
void copy_into(const Frame& frame, const Plane& out, const Plane& input, DType dtype);

/// A row-major copy in fresh memory.
Plane copy_plane(const Frame& frame, const Plane& plane, DType dtype);

/// The plane itself if it is row-major and in memory, else a row-major copy.
Plane dense_plane(const Frame& frame, const Plane& plane, DType dtype);

/// A copy in fresh memory that is broadcast wherever the plane is, and has its axes in the same order in memory.
Plane compact_copy(const Frame& frame, const Plane& plane, DType dtype);

/// Whether a plane must not become part of a computed result. If it is borrowed, the owner may change or free the
/// memory, and expects only views to notice. If it is a small part of its storage, the result would keep all of that
/// alive, and make the next write to its parent copy it.
bool is_only_for_views(const Shape& shape, const Plane& plane, DType dtype);

/// Makes the result of a computation, copying any plane of an input that is only for views.
Tensor computed(const Frame& frame, DType dtype, Plane data, Plane mask);

}  // namespace mt::detail
