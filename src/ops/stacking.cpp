// Joining, padding and rolling: each lays pieces side by side in one new tensor.
#include "mt/stacking.hpp"

#include <algorithm>
#include <utility>

#include "backend/elementwise_jobs.hpp"
#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/views.hpp"
#include "ops/planes.hpp"
#include "ops/runtime.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

/// Pieces that together cover a shape, each element once.
class Assembly {
 public:
  Assembly(const char* call, const Tensor& like, const Shape& shape)
      : frame_{call, like.device, shape}, dtype_(like.dtype) {
    checked_size(call, shape);
  }

  void place(const Shape& corner, Tensor piece) {
    check_same_device(frame_.call, frame_.device, piece.device);
    if (piece.size() > 0) pieces_.push_back({corner, std::move(piece)});
  }

  /// Places `piece` at `before` within the box of `extents` at `corner`, and fills the rest of the box.
  void place_padded(Shape corner, Shape extents, const Shape& before, Tensor piece, Bits value, bool specified) {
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
    place(corner, std::move(piece));
  }

  [[nodiscard]] Tensor finish() const {
    return frame_.tensor(dtype_, join(frame_.shape, &Tensor::data, dtype_), mask());
  }

 private:
  struct Piece {
    Shape corner;
    Tensor tensor;
  };

  /// Constant if every piece has the same constant, and broadcast along the axes that every piece spans and is
  /// broadcast along: padded sequences of vectors get one flag for each vector.
  [[nodiscard]] Plane mask() const {
    if (pieces_.empty()) return frame_.all_true();
    const Plane& first = pieces_.front().tensor.mask;
    const auto every_piece = [&](const auto& test) { return std::all_of(pieces_.begin(), pieces_.end(), test); };
    if (is_constant(first) &&
        every_piece([&](const Piece& piece) { return is_same_plane(piece.tensor.mask, first); })) {
      return first;
    }
    Shape compact = frame_.shape;
    for (std::size_t axis = 0; axis < compact.size(); ++axis) {
      const auto is_uniform = [&](const Piece& piece) {
        return piece.tensor.shape[axis] == frame_.shape[axis] && piece.tensor.mask.strides[axis] == 0;
      };
      if (every_piece(is_uniform)) compact[axis] = 1;
    }
    return spread(join(compact, &Tensor::mask, DType::boolean), compact);
  }

  [[nodiscard]] Plane join(const Shape& shape, Plane Tensor::* plane, DType dtype) const {
    Plane out = Frame{frame_.call, frame_.device, shape}.allocate(dtype);
    std::vector<CopyJob> jobs;
    jobs.reserve(pieces_.size());
    for (const auto& [corner, tensor] : pieces_) {
      Shape extents = tensor.shape;
      index_t offset = 0;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        extents[axis] = std::min(extents[axis], shape[axis]);
        offset += corner[axis] * out.strides[axis];
      }
      jobs.push_back(plan_copy(extents, out.pointer() + offset * size_of(dtype), out.strides, tensor.*plane, dtype));
    }
    if (!jobs.empty()) frame_.backend().copy(jobs);
    return out;
  }

  Frame frame_;
  DType dtype_;
  std::vector<Piece> pieces_;
};

const Tensor& first_of(const char* call, const std::vector<Tensor>& parts) {
  if (parts.empty()) fail<ValueError>(call, "there are no tensors to join");
  return parts.front();
}

[[noreturn]] void fail_mismatch(const char* call, const std::vector<Tensor>& parts, std::size_t i, const char* rule) {
  fail<ShapeError>(call, "tensor ", i, " has shape ", parts[i].shape, " and tensor 0 has ", parts[0].shape, rule);
}

void raise_rank(const char* call, std::vector<Tensor>& parts, int rank) {
  for (Tensor& part : parts) {
    while (part.rank() < rank) part = unsqueeze(call, std::move(part), 0);
  }
}

}  // namespace

Tensor cat(const char* call, const std::vector<Tensor>& parts, int axis) {
  Shape shape = first_of(call, parts).shape;
  const std::size_t along = resolve_axis(call, axis, shape);
  const Shape across = with_removed(shape, along);
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (parts[i].shape.size() != shape.size() || with_removed(parts[i].shape, along) != across) {
      fail_mismatch(call, parts, i, text(", but only axis ", axis, " may differ").c_str());
    }
    shape[along] += parts[i].shape[along];
    checked_size(call, shape);
  }
  Assembly assembly(call, parts.front(), shape);
  Shape corner = repeated(shape.size(), 0);
  for (const Tensor& part : parts) {
    assembly.place(corner, part);
    corner[along] += part.shape[along];
  }
  return assembly.finish();
}

Tensor stack(std::vector<Tensor> parts, int axis) {
  const char* call = "stack";
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].shape != parts[0].shape) fail_mismatch(call, parts, i, "; stack_padded takes unequal shapes");
  }
  for (Tensor& part : parts) part = unsqueeze(call, std::move(part), axis);
  return cat(call, parts, axis);
}

Tensor hstack(std::vector<Tensor> parts) {
  raise_rank("hstack", parts, 1);
  return cat("hstack", parts, first_of("hstack", parts).rank() == 1 ? 0 : 1);
}

Tensor vstack(std::vector<Tensor> parts) {
  raise_rank("vstack", parts, 2);
  return cat("vstack", parts, 0);
}

Tensor stack_padded(const std::vector<Tensor>& parts) {
  const char* call = "stack_padded";
  Shape largest = first_of(call, parts).shape;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (parts[i].shape.size() != largest.size()) fail_mismatch(call, parts, i, ", but their ranks must be equal");
    for (std::size_t axis = 0; axis < largest.size(); ++axis)
      largest[axis] = std::max(largest[axis], parts[i].shape[axis]);
  }
  Assembly assembly(call, parts.front(), with_inserted(largest, 0, std::ssize(parts)));
  const Shape origin = repeated(largest.size() + 1, 0);
  Shape corner = origin;
  for (const Tensor& part : parts) {
    assembly.place_padded(corner, with_inserted(largest, 0, 1), origin, unsqueeze(call, part, 0), 0, false);
    ++corner[0];
  }
  return assembly.finish();
}

Tensor pad(const Tensor& x, const Shape& before, const Shape& after, const std::optional<Value>& value) {
  const char* call = "pad";
  const Shape leading = one_for_each(call, "before", before, x.shape.size());
  const Shape trailing = one_for_each(call, "after", after, x.shape.size());
  Shape shape = x.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (leading[axis] < 0 || trailing[axis] < 0) {
      fail<ValueError>(call, "before ", before, " and after ", after, " cannot be negative; slice crops");
    }
    shape[axis] += std::min(leading[axis], max_elements + 1) + std::min(trailing[axis], max_elements + 1);
  }
  Assembly assembly(call, x, shape);
  assembly.place_padded(repeated(shape.size(), 0), shape, leading, x, to_element(call, value.value_or(0), x.dtype),
                        value.has_value());
  return assembly.finish();
}

Tensor roll(const Tensor& x, index_t shift, int axis) {
  const std::size_t along = resolve_axis("roll", axis, x.shape);
  const index_t length = x.shape[along];
  const index_t wrapped = length == 0 ? 0 : (shift % length + length) % length;
  std::vector<Tensor> parts(2, x);
  narrow_axis(parts[0], along, length - wrapped, wrapped);
  narrow_axis(parts[1], along, 0, length - wrapped);
  return cat("roll", parts, axis);
}

}  // namespace mt::detail
