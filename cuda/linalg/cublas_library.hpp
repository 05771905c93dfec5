// Finds cuBLAS while the program runs, and gives pointers to the few functions of it that products use.
//
// Linking it would add 0.1 s and 200 MB to the start of every program, and make it a requirement. Where it is missing,
// products use the library's own kernel. The tests' simulator replaces cublas_library.cpp with a stand-in.
#pragma once

#include <cublas_v2.h>

#include <string>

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

/// Loads the library likewise, and gives its version, as "13.0", or else "not loaded" and the reason.
std::string cublas_description();

}  // namespace mt::cuda
