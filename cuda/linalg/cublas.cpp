// Floating products through cuBLAS, on operands whose gaps are filled with zeros.
#include <algorithm>
#include <cstdlib>
#include <limits>
#include <map>
#include <mutex>
#include <utility>

#include "backend/elementwise_jobs.hpp"
#include "core/fail.hpp"
#include "core/invariant.hpp"
#include "core/layout.hpp"
#include "cuda/linalg/cublas_library.hpp"
#include "cuda/linalg/matmul.hpp"
#include "cuda/runtime/status.hpp"
#include "cuda/runtime/streams.hpp"

namespace mt::cuda {
namespace {

using detail::Batches;
using detail::DType;
using detail::MaskedMatrices;
using detail::MatmulJob;
using detail::Matrices;

/// With fewer multiplications, our own kernel is done before the extra launches that cuBLAS needs would be.
constexpr double least_products = 1 << 19;
constexpr index_t largest_extent = std::numeric_limits<int>::max();

/// The most blocks along a grid's y or z axis. In a larger batch the matrices are small, which suits our own kernel.
constexpr index_t most_batches = 65535;

/// Given memory of its own for each call, cuBLAS gives the same bits however many streams are at work. NVIDIA
/// recommends this much for Hopper; earlier GPUs need only 4 MiB. From a pool, the size costs no time.
constexpr index_t workspace_bytes = index_t{32} << 20;

/// A batch of row-major matrices, `batch_step` elements apart. `operation` tells cuBLAS whether to transpose them.
struct Operand {
  detail::Memory copy;
  const std::byte* pointer;
  cublasOperation_t operation;
  index_t row_step;
  index_t batch_step;
};

Shape strides_of(const Matrices& plane, int batch_rank) {
  Shape strides = std::ranges::subrange(plane.batch_steps, plane.batch_steps + batch_rank);
  strides.push_back(plane.first.row_step);
  strides.push_back(plane.first.column_step);
  return strides;
}

/// The operand where it lies if cuBLAS can read it there, else a copy in the same order with zeros for gaps.
Operand prepare(CudaBackend& device, const Batches& batches, MaskedMatrices planes, index_t rows, index_t columns) {
  const bool is_transposed = planes.data.first.row_step == 1;
  if (is_transposed) {
    planes.data.first = planes.data.first.transposed();
    planes.mask.first = planes.mask.first.transposed();
    std::swap(rows, columns);
  }
  const cublasOperation_t operation = is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  const auto is_repeated = [&](const Matrices& plane) {
    return std::all_of(plane.batch_steps, plane.batch_steps + batches.rank, [](index_t step) { return step == 0; });
  };
  const int batch_rank = is_repeated(planes.data) && is_repeated(planes.mask) ? 0 : batches.rank;
  const detail::Matrix& data = planes.data.first;
  const index_t batch_step = batch_rank == 0 ? 0 : planes.data.batch_steps[0];
  if (!planes.may_have_gaps() && data.column_step == 1 && data.row_step >= columns && data.row_step <= largest_extent &&
      batch_rank <= 1 && batch_step >= 0) {
    return {{}, data.source.pointer, operation, data.row_step, batch_step};
  }

  Shape shape = std::ranges::subrange(batches.extents, batches.extents + batch_rank);
  shape.push_back(rows);
  shape.push_back(columns);
  const DType dtype = data.source.dtype;
  detail::Memory copy = device.scratch<std::byte>(detail::checked_size(current_call(), shape) * size_of(dtype));
  const Shape strides[] = {detail::row_major_strides(shape), strides_of(planes.mask, batch_rank),
                           strides_of(planes.data, batch_rank)};
  detail::MapJob job{
      .loop = plan_loop(shape, {&strides[0], &strides[1], &strides[2], nullptr, nullptr}, detail::Traversal::memory),
      .out = {copy.pointer, dtype},
      .inputs = decltype(job.inputs)(3),
      .guard = {nullptr, DType::boolean, 1}};
  job.inputs[0] = planes.mask.first.source;
  job.inputs[1] = data.source;
  job.inputs[2] = {nullptr, dtype, 0};
  device.choose(job);
  return {copy, copy.pointer, operation, columns, batch_rank == 0 ? 0 : rows * columns};
}

void check_status(const CublasLibrary& library, cublasStatus_t status, const char* step, int ordinal) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  detail::fail<DeviceError>(current_call(), step, " failed on ", Device::cuda(ordinal), ": ",
                            library.status_name(status));
}

/// A handle for each device. One call at a time sets its stream and queues work, which takes microseconds.
struct Handles {
  std::mutex mutex;
  std::map<int, cublasHandle_t> of_devices;
};

/// Never destroyed, so that static tensors may outlive `main`.
Handles& handles(const CublasLibrary& library) {
  static const CublasLibrary* const loaded = &library;
  static Handles* const all = [] {
    auto* const made = new Handles;
    // So that leak checkers find nothing. Exit handlers run in reverse order, so cuBLAS still works then.
    static_cast<void>(std::atexit([] {
      const std::scoped_lock lock(handles(*loaded).mutex);
      for (const auto& [ordinal, handle] : std::exchange(handles(*loaded).of_devices, {})) {
        if (handle == nullptr) continue;
        const CurrentDevice current(ordinal, false);
        loaded->destroy(handle);
      }
    }));
    return made;
  }();
  return *all;
}

cudaDataType data_type(DType dtype) {
  switch (dtype) {
    case DType::float16: return CUDA_R_16F;
    case DType::bfloat16: return CUDA_R_16BF;
    case DType::float32: return CUDA_R_32F;
    case DType::float64: return CUDA_R_64F;
    default: detail::unhandled(dtype);
  }
}

cublasComputeType_t arithmetic_for(DType dtype) {
  switch (dtype) {
    // "Standard arithmetic and exact specified internal storage format": never TF32, nor emulation.
    case DType::float32: return CUBLAS_COMPUTE_32F_PEDANTIC;
    case DType::float64: return CUBLAS_COMPUTE_64F;
    case DType::float16:
    case DType::bfloat16: return CUBLAS_COMPUTE_32F;
    default: detail::unhandled(dtype);
  }
}

bool suits_cublas(const MatmulJob& job) {
  const DType dtype = job.out.dtype;
  const double products =
      static_cast<double>(job.batches.count * job.rows * job.columns) * static_cast<double>(job.depth);
  return is_floating(dtype) && job.left.data.first.source.dtype == dtype &&
         job.right.data.first.source.dtype == dtype && products >= least_products &&
         job.batches.count <= most_batches && std::max({job.rows, job.columns, job.depth}) <= largest_extent;
}

}  // namespace

bool multiply_with_cublas(CudaBackend& device, const MatmulJob& job) {
  const CublasLibrary* library = suits_cublas(job) ? cublas_library() : nullptr;
  if (library == nullptr) return false;
  const Operand left = prepare(device, job.batches, job.left, job.rows, job.depth);
  const Operand right = prepare(device, job.batches, job.right, job.depth, job.columns);
  const detail::Memory workspace = device.scratch<std::byte>(workspace_bytes);

  const int ordinal = device.ordinal();
  const auto require = [&](cublasStatus_t status, const char* step) { check_status(*library, status, step, ordinal); };
  const CurrentDevice current(ordinal);
  Handles& all = handles(*library);
  const std::scoped_lock lock(all.mutex);
  // Make the map's entry before the handle, which would leak if that allocation threw.
  cublasHandle_t& handle = all.of_devices[ordinal];
  if (handle == nullptr) {
    cublasHandle_t created = nullptr;
    require(library->create(&created), "starting cuBLAS");
    handle = created;
  }
  // Partial sums of half types would otherwise be rounded to those types.
  require(library->set_math_mode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
          "setting cuBLAS's precision");
  // In this order, as setting the stream forgets the workspace.
  require(library->set_stream(handle, current_stream(ordinal)), "giving cuBLAS the stream");
  require(library->set_workspace(handle, workspace.pointer, workspace_bytes), "giving cuBLAS memory");

  static constexpr float floats[] = {0, 1};
  static constexpr double doubles[] = {0, 1};
  const auto number = [&](int i) {
    return job.out.dtype == DType::float64 ? static_cast<const void*>(doubles + i) : floats + i;
  };
  const auto narrow = [](index_t extent) { return static_cast<int>(extent); };
  const cudaDataType type = data_type(job.out.dtype);
  // cuBLAS is column-major, and so sees the transposes: their product, right times left, is the transposed output.
  require(library->gemm(handle, right.operation, left.operation, narrow(job.columns), narrow(job.rows),
                        narrow(job.depth), number(1), right.pointer, type, narrow(right.row_step), right.batch_step,
                        left.pointer, type, narrow(left.row_step), left.batch_step, number(0), job.out.pointer, type,
                        narrow(job.columns), job.rows * job.columns, narrow(job.batches.count),
                        arithmetic_for(job.out.dtype), CUBLAS_GEMM_DEFAULT),
          "a cuBLAS product");
  return true;
}

}  // namespace mt::cuda
