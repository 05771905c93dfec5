#include "cuda/runtime/streams.hpp"

#include "backend/cuda.hpp"
#include "cuda/runtime/devices.hpp"
#include "cuda/runtime/status.hpp"

namespace mt::cuda {
namespace {

using detail::StreamLink;

thread_local StreamLink* innermost = nullptr;

/// Makes `later` wait for all that is in `earlier` now. Their device must be current.
cudaError_t order(cudaStream_t earlier, cudaStream_t later) {
  if (earlier == later) return cudaSuccess;
  cudaEvent_t event = nullptr;
  cudaError_t status = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  if (status != cudaSuccess) return status;
  status = cudaEventRecord(event, earlier);
  if (status == cudaSuccess) status = cudaStreamWaitEvent(later, event, cudaEventWaitDefault);
  check_later(cudaEventDestroy(event));
  return status;
}

int device_of([[maybe_unused]] cudaStream_t stream) {
  int ordinal = 0;
#if CUDART_VERSION >= 12080
  // A runtime works with any driver of its major version, but those before 12.8 lack this call.
  const cudaError_t status = cudaStreamGetDevice(stream, &ordinal);
  if (!failed(status)) return ordinal;
  if (status != cudaErrorCallRequiresNewerDriver) check(status, "looking up the stream", ordinal);
#endif
  check(cudaGetDevice(&ordinal), "looking up the stream", ordinal);
  return ordinal;
}

}  // namespace

cudaStream_t current_stream(int ordinal) {
  for (const StreamLink* link = innermost; link != nullptr; link = link->outer) {
    if (link->ordinal == ordinal) return link->stream;
  }
  return nullptr;
}

void enter_stream(StreamLink& link) {
  require_any_device("StreamScope");
  link.ordinal = device_of(link.stream);
  const CurrentDevice current(link.ordinal);
  check(order(current_stream(link.ordinal), link.stream), "joining the stream", link.ordinal);
  link.outer = innermost;
  innermost = &link;
}

void leave_stream(const StreamLink& link) noexcept {
  cudaStream_t before = current_stream(link.ordinal);
  // Scopes that are held by pointer may end in any order.
  for (StreamLink** place = &innermost; *place != nullptr; place = &(*place)->outer) {
    if (*place == &link) {
      *place = link.outer;
      break;
    }
  }
  const CurrentDevice current(link.ordinal, false);
  const cudaError_t status = order(before, current_stream(link.ordinal));
  check_later(status);
  if (status != cudaSuccess) check_later(cudaStreamSynchronize(before));
}

CUstream_st* stream_in_use(int ordinal) { return current_stream(ordinal); }

void follow_default_stream(int ordinal) {
  const CurrentDevice current(ordinal);
  check(order(nullptr, current_stream(ordinal)), "following the default stream", ordinal);
}

void catch_up_with(int ordinal, CUstream_st* stream) noexcept {
  // cudaStreamPerThread is a different stream in each thread, so equal handles do not show that it is the same one.
  if (stream == current_stream(ordinal) && stream != cudaStreamPerThread) return;
  const CurrentDevice current(ordinal, false);
  check_later(cudaDeviceSynchronize());
}

}  // namespace mt::cuda
