// What the rest of the library knows of CUDA. A build without it has these calls too, and they say so.
#pragma once

#include <string>

#include "backend/backend.hpp"
#include "mt/runtime.hpp"

namespace mt::cuda {

int device_count() noexcept;

/// The devices, or why there is none, for `build_info`.
std::string description();

/// Throws a DeviceError that says why, if there is no such device. The back end's own errors name `call` too, until
/// this thread asks again.
detail::Backend& backend(const char* call, int ordinal);

/// On the devices that have been used.
void release_cached_memory();

/// Throws a DeviceError if `pointer` is known to be out of the reach of `device`, which may be the CPU.
void check_reachable(const char* call, const char* what, const void* pointer, Device device);

/// Sends this thread's work to `link.stream`, and fills in the rest of `link`.
void enter_stream(detail::StreamLink& link);
void leave_stream(const detail::StreamLink& link) noexcept;

/// The stream that this thread's work on the device goes to, for `catch_up_with`.
CUstream_st* stream_in_use(int ordinal);

/// Makes all the work that is in `stream` precede this thread's next, at no cost if that is the thread's own stream.
/// Any other may have been destroyed by now, so the host then waits for the whole device.
void catch_up_with(int ordinal, CUstream_st* stream) noexcept;

}  // namespace mt::cuda
