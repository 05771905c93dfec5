#include "measure.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <limits>
#include <stdexcept>
#include <string>

#include "inputs.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

#ifdef MT_BENCH_CUDA
#include <cuda_runtime_api.h>
#endif

namespace mt::bench {
namespace {

/// Faster calls are timed in batches of at least so many seconds, which hide the cost of reading the clock.
constexpr double shortest_sample = 20e-6;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void copy_bytes(std::uint8_t* to, const std::uint8_t* from, index_t size) {
#ifdef MT_BENCH_CUDA
  if (settings().device.is_cuda()) {
    if (cudaSetDevice(settings().device.ordinal()) != cudaSuccess ||
        cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice) != cudaSuccess) {
      throw std::runtime_error("the copy on the device failed");
    }
    return;
  }
#endif
  const int threads = num_threads();
#pragma omp parallel for num_threads(threads)
  for (int part = 0; part < threads; ++part) {
    const index_t begin = size * part / threads;
    std::memcpy(to + begin, from + begin, size * (part + 1) / threads - begin);
  }
}

/// The most that has been resident since the kernel's mark was last reset.
double resident_peak() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (double kibibytes = 0; word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024;
  }
  throw std::runtime_error("/proc/self/status gives no peak of memory");
}

}  // namespace

double best_time(const Workload& workload, double seconds) {
  const Device device = settings().device;
  const double end = now() + seconds;
  double best = std::numeric_limits<double>::infinity();
  int batch = 1;
  do {
    const double start = now();
    for (int call = 0; call < batch; ++call) {
      workload.run();
      if (device.is_cuda()) synchronize(device);
    }
    const double sample = now() - start;
    best = std::min(best, sample / batch);
    if (sample < shortest_sample) batch *= 2;
  } while (now() < end);
  return best;
}

Workload copy_moving(double bytes) {
  const auto size = static_cast<index_t>(bytes / 2);
  // Blocks from the library's allocator, so that both contenders get the same pages.
  const auto block = [&] { return contiguous(ones<std::uint8_t>({size}, settings().device)); };
  const auto operation = [size](const MaskedTensor<std::uint8_t>& from, const MaskedTensor<std::uint8_t>& to) {
    copy_bytes(const_cast<std::uint8_t*>(to.raw_data().pointer), from.raw_data().pointer, size);
    return to;
  };
  return workload(bytes, operation, block(), block());
}

Memory memory_of(const Workload& workload) {
  release_cached_memory();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush)) {
    throw std::runtime_error("the peak of memory cannot be reset through /proc/self/clear_refs");
  }
  const double resident = resident_peak();
  const std::size_t live = memory_use().live;
  const Results results = workload.run();
  return {resident_peak() - resident, static_cast<double>(memory_use().live - live)};
}

}  // namespace mt::bench
