// What the simulator's own tests share.
#pragma once

#include <doctest/doctest.h>

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "simt/control.hpp"
#include "simt/device.hpp"

namespace mt::simt::test {

using cuda::launch_kernel;

#ifdef MT_SIMT_CHECK
constexpr bool under_asan = false;
#else
constexpr bool under_asan = true;
#endif

/// Runs `scenario` and its queued work in a child process. Gives "clean", or what the child said as it died.
[[nodiscard]] std::string outcome(const std::function<void()>& scenario);

/// Checks that `scenario(false)` is clean, and that `scenario(true)`, with the bug in, dies with `finding`.
void check_planted(const char* finding, const std::function<void(bool bug)>& scenario);

/// Throws unless the call has succeeded.
void must(cudaError_t status);

template <class... P>
void run(void (*kernel)(P...), dim3 grid, dim3 block, const std::type_identity_t<P>&... arguments) {
  must(launch_kernel(kernel, grid, block, nullptr, arguments...));
}

[[nodiscard]] cudaMemPool_t make_pool(int device = 0);

/// Integers on the current device.
class Buffer {
 public:
  /// Uninitialised.
  explicit Buffer(std::size_t size);
  Buffer(std::size_t size, int value);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { cudaFree(data_); }

  [[nodiscard]] int* data() const { return data_; }
  [[nodiscard]] std::vector<int> read(cudaStream_t stream = nullptr) const;

 private:
  int* data_ = nullptr;
  std::size_t size_;
};

class OwnedStream {
 public:
  explicit OwnedStream(unsigned flags = cudaStreamNonBlocking) { must(cudaStreamCreateWithFlags(&handle_, flags)); }
  OwnedStream(const OwnedStream&) = delete;
  OwnedStream& operator=(const OwnedStream&) = delete;
  ~OwnedStream() { cudaStreamDestroy(handle_); }

  operator cudaStream_t() const { return handle_; }

 private:
  cudaStream_t handle_ = nullptr;
};

inline __global__ void store(int* to, int value) { *to = value; }

inline __global__ void load(int* to, const int* from) { *to = *from; }

}  // namespace mt::simt::test
