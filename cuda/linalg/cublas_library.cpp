// cuBLAS is never linked: that would add 0.1 s and 200 MB to the start of every program.
#include "cuda/linalg/cublas_library.hpp"

#include <dlfcn.h>

#include <optional>
#include <string>

namespace mt::cuda {
namespace {

std::optional<CublasLibrary> load() {
  // The major version whose header was compiled against, wherever the system finds it or else in the build's toolkit.
  const std::string name = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
  void* file = nullptr;
  for (const char* folder : {"", MT_CUDA_ROOT "/lib64/", MT_CUDA_ROOT "/lib/"}) {
    if (file == nullptr) file = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL);
  }
  if (file == nullptr) return {};
  CublasLibrary library{};
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(file, symbol));
    return function != nullptr;
  };
  const bool is_whole =
      find(library.create, "cublasCreate_v2") && find(library.destroy, "cublasDestroy_v2") &&
      find(library.set_math_mode, "cublasSetMathMode") && find(library.set_stream, "cublasSetStream_v2") &&
      find(library.set_workspace, "cublasSetWorkspace_v2") && find(library.status_name, "cublasGetStatusName") &&
      find(library.gemm, "cublasGemmStridedBatchedEx");
  return is_whole ? std::optional(library) : std::nullopt;
}

}  // namespace

const CublasLibrary* cublas_library() {
  static const std::optional<CublasLibrary> library = load();
  return library ? &*library : nullptr;
}

}  // namespace mt::cuda
