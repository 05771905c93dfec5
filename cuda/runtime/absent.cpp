// The functions of backend/cuda.hpp for a build without CUDA, where no GPU is ever found.
#include "backend/cuda.hpp"
#include "core/fail.hpp"

namespace mt::cuda {

int device_count() noexcept { return 0; }

std::string description() { return "not built"; }

detail::Backend& backend(const char* call, int ordinal) {
  detail::fail<DeviceError>(call, "there is no ", Device::cuda(ordinal),
                            ": this build has no CUDA back end; build with -Dcuda=enabled");
}

void release_cached_memory() {}

void check_reachable(const char* /*call*/, const char* /*what*/, const void* /*pointer*/, Device /*device*/) {}

void enter_stream(detail::StreamLink& /*link*/) { backend("StreamScope", 0); }

void leave_stream(const detail::StreamLink& /*link*/) noexcept {}

CUstream_st* stream_in_use(int /*ordinal*/) { return nullptr; }

void follow_default_stream(int /*ordinal*/) {}

void catch_up_with(int /*ordinal*/, CUstream_st* /*stream*/) noexcept {}

}  // namespace mt::cuda
