// The few functions of cuBLAS that products use. The tests' executor has a stand-in for them.
#pragma once

#include <cublas_v2.h>

namespace mt::cuda {

struct CublasLibrary {
  /// Spelled out, because the header overloads its name.
  using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                              const void*, cudaDataType, int, long long, const void*, cudaDataType, int, long long,
                              const void*, void*, cudaDataType, int, long long, int, cublasComputeType_t,
                              cublasGemmAlgo_t);

  decltype(&cublasCreate_v2) create;
  decltype(&cublasDestroy_v2) destroy;
  decltype(&cublasSetMathMode) set_math_mode;
  decltype(&cublasSetStream_v2) set_stream;
  decltype(&cublasSetWorkspace_v2) set_workspace;
  decltype(&cublasGetStatusName) status_name;
  decltype(static_cast<Gemm*>(&cublasGemmStridedBatchedEx)) gemm;
};

/// Loads the library on the first call. Null if the machine has none.
const CublasLibrary* cublas_library();

}  // namespace mt::cuda
