// Joining, padding and rolling: each lays pieces side by side in one new tensor.
#include "mt/stacking.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "backend/elementwise_jobs.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/planes.hpp"
#include "ops/runtime.hpp"
#include "ops/steps.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

/// Copies go to the back end this many at a time, since the plan of each takes a kilobyte.
constexpr std::size_t most_waiting_copies = 4096;

/// Pieces that together cover a shape, each element once. It keeps no list of them, which could be far larger than the
/// result. Instead they are placed twice: first to find the shape of the mask, and then to be copied.
class Assembly {
 public:
  Assembly(const char* call, const Tensor& like, const Shape& shape)
      : frame_{call, like.device, shape}, dtype_(like.dtype), mask_shape_(repeated(shape.size(), 1)) {
    checked_size(call, shape);
  }

  /// `place_all()` calls `place` or `place_padded` for each piece. The memory of the pieces must outlive it.
  template <class PlaceAll>
  Tensor finish(const PlaceAll& place_all) {
    place_all();
    allocate();
    place_all();
    flush();
    return frame_.tensor(dtype_, std::move(data_), std::move(mask_));
  }

  void place(const Shape& corner, const Tensor& piece) {
    check_same_device(frame_.call, frame_.device, piece.device);
    if (piece.size() == 0) return;
    if (is_constant(data_)) return survey(piece);
    data_jobs_.push_back(plan(frame_.shape, data_, corner, piece.shape, piece.data, dtype_));
    if (!is_constant(mask_)) {
      mask_jobs_.push_back(plan(mask_shape_, mask_, corner, piece.shape, piece.mask, DType::boolean));
    }
    if (data_jobs_.size() == most_waiting_copies) flush();
  }

  /// Places `piece` at `before` within the box of `extents` at `corner`, and fills the rest of the box.
  void place_padded(Shape corner, Shape extents, const Shape& before, const Tensor& piece, Bits value, bool specified) {
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const auto fill = [&](index_t start, index_t length) {
        Frame slab{frame_.call, frame_.device, extents};
        Shape slab_corner = corner;
        slab.shape[axis] = length;
        slab_corner[axis] += start;
        if (length > 0) place(slab_corner, slab.tensor(dtype_, slab.constant(value), slab.constant(specified ? 1 : 0)));
      };
      const index_t end = before[axis] + piece.shape[axis];
      fill(0, before[axis]);
      fill(end, extents[axis] - end);
      corner[axis] += before[axis];
      extents[axis] = piece.shape[axis];
    }
    place(corner, piece);
  }

 private:
  /// The mask is constant if every piece has the same constant, and broadcast along the axes that every piece spans and
  /// is broadcast along: padded sequences of vectors get one flag for each vector.
  void survey(const Tensor& piece) {
    ++pieces_;
    has_true_ = has_true_ || !is_all_false(piece.mask);
    has_false_ = has_false_ || !is_all_true(piece.mask);
    for (std::size_t axis = 0; axis < mask_shape_.size(); ++axis) {
      const bool is_uniform = piece.shape[axis] == frame_.shape[axis] && piece.mask.strides[axis] == 0;
      if (!is_uniform) mask_shape_[axis] = frame_.shape[axis];
    }
  }

  void allocate() {
    data_ = frame_.allocate(dtype_);
    data_jobs_.reserve(std::min(pieces_, most_waiting_copies));
    if (has_true_ && has_false_) {
      mask_ = spread(Frame{frame_.call, frame_.device, mask_shape_}.allocate(DType::boolean), mask_shape_);
      mask_jobs_.reserve(data_jobs_.capacity());
    } else {
      mask_ = frame_.constant(has_false_ ? 0 : 1);
    }
  }

  /// The copy of one plane of a piece to `out`, which has `shape`.
  static CopyJob plan(const Shape& shape, const Plane& out, const Shape& corner, Shape extents, const Plane& plane,
                      DType dtype) {
    index_t offset = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      extents[axis] = std::min(extents[axis], shape[axis]);
      offset += corner[axis] * out.strides[axis];
    }
    return plan_copy(extents, out.pointer() + offset * size_of(dtype), out.strides, plane, dtype);
  }

  void flush() {
    for (std::vector<CopyJob>* jobs : {&data_jobs_, &mask_jobs_}) {
      if (!jobs->empty()) frame_.backend().copy(*jobs);
      jobs->clear();
    }
  }

  Frame frame_;
  DType dtype_;
  std::size_t pieces_ = 0;
  bool has_true_ = false;
  bool has_false_ = false;
  Shape mask_shape_;
  Plane data_;  ///< has no memory until the pieces have been surveyed
  Plane mask_;
  std::vector<CopyJob> data_jobs_;
  std::vector<CopyJob> mask_jobs_;
};

const Tensor& first_of(const char* call, Parts parts) {
  if (parts.empty()) fail<ValueError>(call, "there are no tensors to join");
  return *parts.front();
}

[[noreturn]] void fail_mismatch(const char* call, std::size_t i, const Shape& shape, const Shape& first,
                                const char* rule) {
  fail<ShapeError>(call, "tensor ", i, " has shape ", shape, " and tensor 0 has ", first, rule);
}

/// Gives the parts of a join at least `rank` axes, by adding new ones at `axis`.
class NewAxes {
 public:
  NewAxes(int rank, std::size_t axis) : rank_(rank), axis_(axis) {}

  /// Valid until the next call.
  const Tensor& operator()(const Tensor* part) {
    if (part->rank() >= rank_) return *part;
    view_ = *part;
    while (view_.rank() < rank_) {
      for (Shape* values : {&view_.shape, &view_.data.strides, &view_.mask.strides}) {
        values->push_back(values == &view_.shape ? 1 : 0);
        std::rotate(values->begin() + axis_, values->end() - 1, values->end());
      }
    }
    return view_;
  }

 private:
  int rank_;
  std::size_t axis_;
  Tensor view_;
};

/// Lays the parts end to end along axis `along` of `shape`.
Tensor join(const char* call, Parts parts, NewAxes& raised, const Shape& shape, std::size_t along) {
  Assembly assembly(call, *parts.front(), shape);
  Tensor joined = assembly.finish([&] {
    Shape corner = repeated(shape.size(), 0);
    for (const Tensor* part : parts) {
      const Tensor& piece = raised(part);
      assembly.place(corner, piece);
      corner[along] += piece.shape[along];
    }
  });
  return has_traced(parts) ? gradients::record_join(call, parts, along, std::move(joined)) : std::move(joined);
}

/// `cat`, once each part has `least_rank` axes.
Tensor concatenate(const char* call, Parts parts, int axis, int least_rank = 0) {
  NewAxes raised(least_rank, 0);
  const Shape first = raised(&first_of(call, parts)).shape;
  const std::size_t along = resolve_axis(call, axis, first);
  const Shape across = with_removed(first, along);
  Shape shape = first;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const Shape& own = raised(parts[i]).shape;
    if (own.size() != shape.size() || with_removed(own, along) != across) {
      fail_mismatch(call, i, own, first, text(", but only axis ", axis, " may differ").c_str());
    }
    shape[along] += own[along];
    checked_size(call, shape);
  }
  return join(call, parts, raised, shape, along);
}

}  // namespace

Tensor cat(Parts parts, int axis) { return concatenate("cat", parts, axis); }

Tensor cat(const char* call, std::span<const Tensor> parts, int axis) {
  std::vector<const Tensor*> pointers(parts.size());
  std::ranges::transform(parts, pointers.begin(), [](const Tensor& part) { return &part; });
  return concatenate(call, pointers, axis);
}

Tensor cat(const char* call, std::initializer_list<Tensor> parts, int axis) {
  return cat(call, std::span(parts), axis);
}

Tensor stack(Parts parts, int axis) {
  const char* call = "stack";
  const Tensor& first = first_of(call, parts);
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (parts[i]->shape != first.shape) {
      fail_mismatch(call, i, parts[i]->shape, first.shape, "; stack_padded takes unequal shapes");
    }
  }
  const std::size_t along = resolve_axis(call, axis, first.shape, 1);
  NewAxes raised(first.rank() + 1, along);
  return join(call, parts, raised, with_inserted(first.shape, along, std::ssize(parts)), along);
}

Tensor hstack(Parts parts) { return concatenate("hstack", parts, first_of("hstack", parts).rank() <= 1 ? 0 : 1, 1); }

Tensor vstack(Parts parts) { return concatenate("vstack", parts, 0, 2); }

Tensor stack_padded(Parts parts) {
  const char* call = "stack_padded";
  const Tensor& first = first_of(call, parts);
  Shape largest = first.shape;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const Shape& own = parts[i]->shape;
    if (own.size() != largest.size()) fail_mismatch(call, i, own, first.shape, ", but their ranks must be equal");
    for (std::size_t axis = 0; axis < largest.size(); ++axis) largest[axis] = std::max(largest[axis], own[axis]);
  }
  Assembly assembly(call, first, with_inserted(largest, 0, std::ssize(parts)));
  NewAxes raised(first.rank() + 1, 0);
  const Shape origin = repeated(largest.size() + 1, 0);
  const Shape box = with_inserted(largest, 0, 1);
  Tensor stacked = assembly.finish([&] {
    Shape corner = origin;
    for (const Tensor* part : parts) {
      assembly.place_padded(corner, box, origin, raised(part), 0, false);
      ++corner[0];
    }
  });
  return has_traced(parts) ? gradients::record_stack_padded(parts, std::move(stacked)) : std::move(stacked);
}

Tensor pad(const Tensor& x, const Shape& before, const Shape& after, const std::optional<Value>& value) {
  const char* call = "pad";
  const Shape leading = one_for_each(call, "before", before, x.shape.size());
  const Shape trailing = one_for_each(call, "after", after, x.shape.size());
  if (is_traced(x)) return gradients::record_pad(x, leading, pad(untraced(x), before, after, value));
  Shape shape = x.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (leading[axis] < 0 || trailing[axis] < 0) {
      fail<ValueError>(call, "before ", before, " and after ", after, " cannot be negative; slice crops");
    }
    shape[axis] += std::min(leading[axis], max_elements + 1) + std::min(trailing[axis], max_elements + 1);
  }
  Assembly assembly(call, x, shape);
  const Bits filling = to_element(call, value.value_or(0), x.dtype);
  return assembly.finish(
      [&] { assembly.place_padded(repeated(shape.size(), 0), shape, leading, x, filling, value.has_value()); });
}

Tensor roll(const Tensor& x, index_t shift, int axis) {
  const std::size_t along = resolve_axis("roll", axis, x.shape);
  const index_t length = x.shape[along];
  const index_t wrapped = length == 0 ? 0 : (shift % length + length) % length;
  if (is_traced(x)) return gradients::record_roll(x, wrapped, axis);
  Tensor end = x;
  Tensor start = x;
  narrow_axis(end, along, length - wrapped, wrapped);
  narrow_axis(start, along, 0, length - wrapped);
  return concatenate("roll", std::array<const Tensor*, 2>{&end, &start}, axis);
}

}  // namespace mt::detail
