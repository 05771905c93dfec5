#include "ops/runtime.hpp"

#include "backend/cpu.hpp"
#include "backend/cuda.hpp"
#include "core/fail.hpp"
#include "ops/fusion/recording.hpp"

namespace mt {
namespace detail {

Backend& backend_of(const char* call, Device device) {
  return device.is_cuda() ? cuda::backend(call, device.ordinal()) : cpu::backend();
}

void check_same_device(const char* call, Device a, Device b) {
  if (a != b) fail<DeviceError>(call, "the operands are on ", a, " and ", b, "; move one with .to()");
}

}  // namespace detail

Device Device::cuda(int ordinal) {
  if (ordinal < 0) detail::fail<DeviceError>("Device::cuda", "ordinal ", ordinal, " is negative");
  Device device;
  device.ordinal_ = ordinal;
  return device;
}

int cuda_device_count() noexcept { return cuda::device_count(); }

// Work that `fuse` has put off goes to the stream that was in force when it was called.
StreamScope::StreamScope(CUstream_st* stream) : link_{.stream = stream} {
  detail::fusion::catch_up();
  cuda::enter_stream(link_);
}

StreamScope::~StreamScope() {
  detail::fusion::try_to_catch_up();
  cuda::leave_stream(link_);
}

MemoryUse memory_use(Device device) { return detail::backend_of("memory_use", device).allocator().use(); }

void release_cached_memory() {
  detail::host_allocator().release_cached();
  cuda::release_cached_memory();
}

void set_cache_limit(std::optional<std::size_t> bytes, Device device) {
  detail::backend_of("set_cache_limit", device).allocator().set_cache_limit(bytes);
}

void synchronize(Device device) {
  detail::fusion::catch_up();
  detail::backend_of("synchronize", device).synchronize();
}

void set_num_threads(int count) {
  if (count < 1) detail::fail<ValueError>("set_num_threads", "the count is ", count, ", but must be at least 1");
  cpu::set_thread_limit(count);
}

int num_threads() { return cpu::thread_limit(); }

std::string build_info() {
  return detail::text("masked-tensor " MT_VERSION "; instruction set: ", cpu::instruction_set_name(),
                      "; threads: ", num_threads(), "; CUDA: ", cuda::description());
}

}  // namespace mt
