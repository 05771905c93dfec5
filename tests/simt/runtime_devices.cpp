// The runtime's devices and error codes.
#include <algorithm>
#include <cstdio>
#include <utility>

#include "simt/kernel.hpp"
#include "simt/report.hpp"
#include "simt/runtime.hpp"

using namespace mt::simt;

namespace {

/// The oldest architecture that the library is built for.
constexpr int major_capability = 8;
constexpr int minor_capability = 0;
/// Few, so that grids sized by the device stay small and their loops go round on small inputs.
constexpr int multiprocessors = 2;
constexpr int blocks_in_multiprocessor = 2;

struct ErrorText {
  cudaError_t status;
  const char* name;
  const char* description;
};

constexpr std::array error_texts{
    ErrorText{cudaSuccess, "cudaSuccess", "no error"},
    ErrorText{cudaErrorInvalidValue, "cudaErrorInvalidValue", "invalid argument"},
    ErrorText{cudaErrorMemoryAllocation, "cudaErrorMemoryAllocation", "out of memory"},
    ErrorText{cudaErrorInvalidConfiguration, "cudaErrorInvalidConfiguration", "invalid configuration argument"},
    ErrorText{cudaErrorInvalidMemcpyDirection, "cudaErrorInvalidMemcpyDirection", "invalid copy direction for memcpy"},
    ErrorText{cudaErrorInsufficientDriver, "cudaErrorInsufficientDriver",
              "CUDA driver version is insufficient for CUDA runtime version"},
    ErrorText{cudaErrorNoDevice, "cudaErrorNoDevice", "no CUDA-capable device is detected"},
    ErrorText{cudaErrorInvalidDevice, "cudaErrorInvalidDevice", "invalid device ordinal"},
    ErrorText{cudaErrorInvalidResourceHandle, "cudaErrorInvalidResourceHandle", "invalid resource handle"},
    ErrorText{cudaErrorIllegalAddress, "cudaErrorIllegalAddress", "an illegal memory access was encountered"},
    ErrorText{cudaErrorLaunchFailure, "cudaErrorLaunchFailure", "unspecified launch failure"},
    ErrorText{cudaErrorNotSupported, "cudaErrorNotSupported", "operation not supported"},
    ErrorText{cudaErrorUnknown, "cudaErrorUnknown", "unknown error"},
};

ErrorText text_of(cudaError_t status) {
  const auto* found = std::ranges::find(error_texts, status, &ErrorText::status);
  return found != error_texts.end() ? *found : ErrorText{status, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit's names break our rules.

cudaError_t cudaGetDeviceCount(int* count) {
  return runtime_call(__func__, [&](Runtime& /*state*/) {
    if (count == nullptr) return cudaErrorInvalidValue;
    *count = device_count;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDevice(int* device) {
  return runtime_call(__func__, [&](Runtime& /*state*/) {
    if (device == nullptr) return cudaErrorInvalidValue;
    *device = current_device;
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return runtime_call(__func__, [&](Runtime& /*state*/) {
    if (!is_device(device)) return cudaErrorInvalidDevice;
    current_device = device;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return runtime_call(__func__, [&](Runtime& /*state*/) {
    if (value == nullptr) return cudaErrorInvalidValue;
    if (!is_device(device)) return cudaErrorInvalidDevice;
    switch (attribute) {
      case cudaDevAttrComputeCapabilityMajor: *value = major_capability; break;
      case cudaDevAttrComputeCapabilityMinor: *value = minor_capability; break;
      case cudaDevAttrMultiProcessorCount: *value = multiprocessors; break;
      case cudaDevAttrMaxBlocksPerMultiprocessor: *value = blocks_in_multiprocessor; break;
      case cudaDevAttrMemoryPoolsSupported: *value = has_pools() ? 1 : 0; break;
      default: report("device attribute %d is not simulated", attribute);
    }
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return runtime_call(__func__, [&](Runtime& state) {
    if (properties == nullptr) return cudaErrorInvalidValue;
    if (!is_device(device)) return cudaErrorInvalidDevice;
    *properties = {};
    std::snprintf(properties->name, sizeof properties->name, "SIMT simulator %d", device);
    properties->totalGlobalMem = state.devices[device].capacity;
    properties->major = major_capability;
    properties->minor = minor_capability;
    properties->multiProcessorCount = multiprocessors;
    properties->warpSize = warp_size;
    properties->maxThreadsPerBlock = max_block_threads;
    properties->unifiedAddressing = 1;
    properties->memoryPoolsSupported = has_pools() ? 1 : 0;
    return cudaSuccess;
  });
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorName(cudaError_t status) { return text_of(status).name; }

const char* cudaGetErrorString(cudaError_t status) { return text_of(status).description; }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
