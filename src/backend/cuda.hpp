// The functions through which the rest of the library reaches CUDA, with no need of its headers. They are defined in
// cuda/runtime; in a build without CUDA, by absent.cpp there, for which no device exists.
#pragma once

#include <string>

#include "backend/backend.hpp"
#include "mt/runtime.hpp"

namespace mt::cuda {

int device_count() noexcept;

/// For `build_info`: CUDA's version, the GPUs and the state of cuBLAS, which it loads; or else why there is no GPU.
std::string description();

/// The back end of a GPU. Throws a DeviceError that says why, if there is no such device. The errors that a back end
/// throws in this thread name `call`, until the thread calls this again.
detail::Backend& backend(const char* call, int ordinal);

/// Gives back the cached memory of each GPU that has been used.
void release_cached_memory();

/// Throws a DeviceError if `pointer` is known to be out of the reach of `device`, which may be the CPU.
void check_reachable(const char* call, const char* what, const void* pointer, Device device);

/// Sends this thread's work to `link.stream`, and fills in the rest of `link`.
void enter_stream(detail::StreamLink& link);
void leave_stream(const detail::StreamLink& link) noexcept;

/// The stream that this thread's work on the device goes to, for `catch_up_with`.
CUstream_st* stream_in_use(int ordinal);

/// Makes all the work that is in the device's default stream precede this thread's next. The host does not wait.
void follow_default_stream(int ordinal);

/// Makes all the work that is in `stream` precede this thread's next, at no cost if that is the thread's own stream.
/// Any other may have been destroyed by now, so the host then waits for the whole device.
void catch_up_with(int ordinal, CUstream_st* stream) noexcept;

}  // namespace mt::cuda
