#include "cuda/linalg/cublas_library.hpp"

#include <dlfcn.h>

#include <optional>
#include <string>

namespace mt::cuda {
namespace {

struct Attempt {
  std::optional<CublasLibrary> library;
  std::string description;
};

Attempt failure() {
  const char* reason = dlerror();
  return {.library = {}, .description = std::string("not loaded (") + (reason != nullptr ? reason : "") + ")"};
}

Attempt load() {
  // The major version whose header was compiled against, wherever the system finds it or else in the build's toolkit.
  const std::string name = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
  void* file = nullptr;
  for (const char* folder : {"", MT_CUDA_ROOT "/lib64/", MT_CUDA_ROOT "/lib/"}) {
    if (file == nullptr) file = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL);
  }
  if (file == nullptr) return failure();
  CublasLibrary library{};
  decltype(&cublasGetProperty) get_property = nullptr;
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(file, symbol));
    return function != nullptr;
  };
  const bool has_every_function =
      find(library.create, "cublasCreate_v2") && find(library.destroy, "cublasDestroy_v2") &&
      find(library.set_math_mode, "cublasSetMathMode") && find(library.set_stream, "cublasSetStream_v2") &&
      find(library.set_workspace, "cublasSetWorkspace_v2") && find(library.status_name, "cublasGetStatusName") &&
      find(library.gemm, "cublasGemmStridedBatchedEx") && find(get_property, "cublasGetProperty");
  if (!has_every_function) return failure();
  int minor = 0;
  get_property(MINOR_VERSION, &minor);
  return {.library = library, .description = std::to_string(CUBLAS_VER_MAJOR) + "." + std::to_string(minor)};
}

/// Never destroyed, since the destructor of a static object may still multiply.
const Attempt& first_attempt() {
  static const Attempt* const attempt = new Attempt(load());
  return *attempt;
}

}  // namespace

const CublasLibrary* cublas_library() {
  const std::optional<CublasLibrary>& library = first_attempt().library;
  return library ? &*library : nullptr;
}

std::string cublas_description() { return first_attempt().description; }

}  // namespace mt::cuda
