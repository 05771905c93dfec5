// cuBLAS on the simulator: a plain column-major product, as a kernel, which refuses what cuBLAS's manual forbids and
// any setting that would lose precision, reproducibility or speed.
#include "cublas_stand_in.hpp"

#include <cstdint>

#include "cuda/linalg/cublas_library.hpp"
#include "cuda/runtime/simt.cuh"
#include "math/convert.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): the name is cuBLAS's
struct cublasContext {
  int device = 0;
  cudaStream_t stream = nullptr;
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
  bool has_workspace = false;
};

namespace mt::test {
namespace {

/// What cuBLAS's manual recommends for that architecture.
constexpr std::size_t hopper_workspace = std::size_t{32} << 20U;

struct Operand {
  const void* pointer;
  index_t row_step;
  index_t column_step;
  index_t batch_step;
};

struct Product {
  Operand a, b, c;
  index_t rows, columns, depth, batches;
};

template <class Stored, class T>
__global__ void multiply(MT_PARAMETER(Product) parameter) {
  const Product product = parameter;
  const auto element = [](const Operand& x, index_t batch, index_t row, index_t column) {
    return static_cast<const Stored*>(x.pointer) + batch * x.batch_step + row * x.row_step + column * x.column_step;
  };
  for (index_t i = threadIdx.x; i < product.batches * product.rows * product.columns; i += blockDim.x) {
    const index_t row = i % product.rows;
    const index_t column = i / product.rows % product.columns;
    const index_t batch = i / product.rows / product.columns;
    T sum = 0;
    for (index_t k = 0; k < product.depth; ++k) {
      sum += math::convert<T>(*element(product.a, batch, row, k)) *
             math::convert<T>(*element(product.b, batch, k, column));
    }
    *const_cast<Stored*>(element(product.c, batch, row, column)) = math::convert<Stored>(sum);
  }
}

cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t a_operation, cublasOperation_t b_operation, int m, int n,
                    int k, const void* alpha, const void* a, cudaDataType a_type, int lda, long long a_step,
                    const void* b, cudaDataType b_type, int ldb, long long b_step, const void* beta, void* c,
                    cudaDataType type, int ldc, long long c_step, int batches, cublasComputeType_t arithmetic,
                    cublasGemmAlgo_t /*algorithm*/) {
  if (std::exchange(cublas_stand_in().fails, false)) return CUBLAS_STATUS_EXECUTION_FAILED;
  const auto number = [&](const void* x) {
    return type == CUDA_R_64F ? *static_cast<const double*>(x) : *static_cast<const float*>(x);
  };
  const auto operand = [](const void* pointer, cublasOperation_t operation, index_t leading, index_t step) {
    return operation == CUBLAS_OP_N ? Operand{pointer, 1, leading, step} : Operand{pointer, leading, 1, step};
  };
  int device = -1;
  cudaGetDevice(&device);
  const cublasComputeType_t exact =
      type == CUDA_R_64F ? CUBLAS_COMPUTE_64F : (type == CUDA_R_32F ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F);
  if (device != handle->device || !handle->has_workspace ||
      handle->mode != CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION || arithmetic != exact || a_type != type ||
      b_type != type || number(alpha) != 1 || number(beta) != 0 || lda < (a_operation == CUBLAS_OP_N ? m : k) ||
      ldb < (b_operation == CUBLAS_OP_N ? k : n) || ldc < m) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  ++cublas_stand_in().products;
  const auto kernel = type == CUDA_R_16F    ? multiply<float16, float>
                      : type == CUDA_R_16BF ? multiply<bfloat16, float>
                      : type == CUDA_R_32F  ? multiply<float, float>
                                            : multiply<double, double>;
  const Product product{operand(a, a_operation, lda, a_step),
                        operand(b, b_operation, ldb, b_step),
                        operand(c, CUBLAS_OP_N, ldc, c_step),
                        m,
                        n,
                        k,
                        batches};
  return cuda::launch_kernel(kernel, 1, 1, handle->stream, product) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                                   : CUBLAS_STATUS_EXECUTION_FAILED;
}

constexpr cuda::CublasLibrary library = {
    .create =
        [](cublasHandle_t* handle) {
          *handle = new cublasContext;
          cudaGetDevice(&(*handle)->device);
          return CUBLAS_STATUS_SUCCESS;
        },
    .destroy =
        [](cublasHandle_t handle) {
          delete handle;
          return CUBLAS_STATUS_SUCCESS;
        },
    .set_math_mode =
        [](cublasHandle_t handle, cublasMath_t mode) {
          handle->mode = mode;
          return CUBLAS_STATUS_SUCCESS;
        },
    .set_stream =
        [](cublasHandle_t handle, cudaStream_t stream) {
          handle->stream = stream;
          handle->has_workspace = false;
          return CUBLAS_STATUS_SUCCESS;
        },
    .set_workspace =
        [](cublasHandle_t handle, void* memory, std::size_t bytes) {
          handle->has_workspace = reinterpret_cast<std::uintptr_t>(memory) % 256 == 0 && bytes >= hopper_workspace;
          return handle->has_workspace ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
        },
    .status_name =
        [](cublasStatus_t status) {
          return status == CUBLAS_STATUS_INVALID_VALUE ? +"CUBLAS_STATUS_INVALID_VALUE"
                                                       : +"CUBLAS_STATUS_EXECUTION_FAILED";
        },
    .gemm = gemm};

}  // namespace

CublasStandIn& cublas_stand_in() {
  static CublasStandIn state;
  return state;
}

}  // namespace mt::test

const mt::cuda::CublasLibrary* mt::cuda::cublas_library() {
  return test::cublas_stand_in().is_installed ? &test::library : nullptr;
}

std::string mt::cuda::cublas_description() { return cublas_library() != nullptr ? "stand-in" : "not loaded"; }
