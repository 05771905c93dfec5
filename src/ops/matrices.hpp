// Tensors as batches of matrices, for matmul, convolution and attention.
#pragma once

#include <span>

#include "backend/matmul_jobs.hpp"
#include "ops/planes.hpp"

namespace mt::detail {

inline index_t last_of(const Shape& values) { return values[values.size() - 1]; }

/// All axes but the last two.
Shape batch_shape(const Shape& shape);

/// `batch`, and then two more axes.
Shape matrix_shape(Shape batch, index_t rows, index_t columns);

/// Whether `broadcast_shapes` accepts two batch shapes. Its own error would name those, and not the operands'.
bool batches_match(const Shape& a, const Shape& b);

/// A plane of `shape`, whose leading axes broadcast to `batch`. Along an axis of extent 1 its step is 0.
Matrices matrices_of(const Plane& plane, DType dtype, const Shape& shape, const Shape& batch);
MaskedMatrices matrices_of(const Tensor& x, const Shape& batch);

/// Drops the axes of `batch` that have extent 1, and merges those that all the planes step through evenly.
Batches merge_batches(const Shape& batch, std::span<Matrices* const> planes);

/// Removes the last axis of `batches`, and gives its extent.
index_t pop_batch_axis(Batches& batches);

/// Whether each line of `x` along `axis` has a specified element, as a tensor's data. That axis has extent 1, as has
/// any along which the mask is broadcast.
Tensor any_specified(const char* call, const Tensor& x, int axis);

/// `x` with data of another type.
Tensor converted(const char* call, Tensor x, DType dtype);

Tensor all_gaps(const Frame& frame, DType dtype);

}  // namespace mt::detail
