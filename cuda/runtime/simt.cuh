// The few things that kernels spell through a macro or a helper, so that the tests' simulator can stand in for nvcc.
#pragma once

#ifdef MT_SIMT_EXECUTOR

#include "simt/device.hpp"

#define MT_OUTLINED [[gnu::noinline]]

namespace mt::cuda {

template <class Task>
using Kernel = void (*)(const Task&);

template <class T>
void start_copy(T* shared, const void* global) {
  *shared = *static_cast<const T*>(global);
}

inline void finish_copies() {}

}  // namespace mt::cuda

#else

#include <cuda_pipeline_primitives.h>
#include <cuda_runtime.h>

#include <type_traits>

/// Declares `name`, of the type that follows, in the block's shared memory.
#define MT_BLOCK_SHARED(name, ...) __shared__ std::type_identity_t<__VA_ARGS__> name

/// The type of a kernel's parameter. Without this, indexing into it would copy it to each thread's local memory.
#define MT_PARAMETER(...) const __grid_constant__ __VA_ARGS__

/// For device functions that are large and off the fastest path.
#define MT_OUTLINED __device__ __noinline__

namespace mt::cuda {

/// A pointer to a kernel that takes an `MT_PARAMETER(Task)`.
template <class Task>
using Kernel = void (*)(Task);

/// Copies an aligned `T` of 4, 8 or 16 bytes with no register in between. It is there once the thread has called
/// `finish_copies`.
template <class T>
__device__ __forceinline__ void start_copy(T* shared, const void* global) {
  __pipeline_memcpy_async(shared, global, sizeof(T));
}

__device__ __forceinline__ void finish_copies() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
}

/// A value that other threads may be changing by atomics.
__device__ __forceinline__ unsigned long long load_relaxed(const unsigned long long* address) {
  return *static_cast<const volatile unsigned long long*>(address);
}

template <class... Parameters>
cudaError_t launch_kernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, cudaStream_t stream,
                          const std::type_identity_t<Parameters>&... arguments) {
  void* addresses[] = {const_cast<void*>(static_cast<const void*>(&arguments))...};
  return cudaLaunchKernel(kernel, grid, block, addresses, 0, stream);
}

}  // namespace mt::cuda

#endif

#define MT_DEVICE __device__ __forceinline__
