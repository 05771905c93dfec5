/// \file
/// Devices, threads and memory.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>

#include "mt/detail/export.hpp"

struct CUstream_st;

namespace mt {

/// Where a tensor's memory is, and so where operations on it run. The default is the CPU.
class MT_API Device {
 public:
  /// The CPU.
  constexpr Device() = default;

  /// The CPU, by name.
  [[nodiscard]] static constexpr Device cpu() { return {}; }

  /// Names a GPU. Whether it exists is checked when it is first used.
  [[nodiscard]] static Device cuda(int ordinal = 0);

  /// Whether it is a GPU.
  [[nodiscard]] constexpr bool is_cuda() const { return ordinal_ >= 0; }

  /// The CUDA ordinal, or -1 for the CPU.
  [[nodiscard]] constexpr int ordinal() const { return ordinal_; }

  /// Whether both are the CPU, or the same GPU.
  bool operator==(const Device&) const = default;

 private:
  int ordinal_ = -1;
};

/// Prints `cpu` or `cuda:0`.
MT_API std::ostream& operator<<(std::ostream& stream, Device device);

/// The number of GPUs. It is 0 without a driver, a GPU or a CUDA build, and `build_info` then says why.
[[nodiscard]] MT_API int cuda_device_count() noexcept;

namespace detail {

/// One of a thread's open scopes.
struct StreamLink {
  CUstream_st* stream = nullptr;
  int ordinal = 0;
  StreamLink* outer = nullptr;
};

}  // namespace detail

/// While it lives, this thread's work on the stream's device goes to that `cudaStream_t`, and not to the default
/// stream. The stream starts after the thread's earlier work, and later work waits for it; the host waits for neither.
/// The thread that makes a scope must end it, before the stream is destroyed.
class MT_API StreamScope {
 public:
  /// Opens the scope. Scopes may nest.
  [[nodiscard]] explicit StreamScope(CUstream_st* stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  /// Goes back to the stream that was in use before.
  ~StreamScope();

 private:
  detail::StreamLink link_;
};

/// Bytes that tensors hold now, and bytes of freed tensors that are kept for reuse. Borrowed memory is in neither.
struct MemoryUse {
  std::size_t live;    ///< held by tensors
  std::size_t cached;  ///< kept for reuse, until `release_cached_memory`
};

/// What the library holds on `device`.
[[nodiscard]] MT_API MemoryUse memory_use(Device device = {});

/// Hands the cached memory of every device back to the system.
MT_API void release_cached_memory();

/// Sets the most bytes that `device` keeps for reuse; `std::nullopt` goes back to the default. On the CPU that is a
/// sixteenth of the memory that the process may use, and at most 4 GiB. A GPU has no limit by default. It applies one
/// whenever the host waits for it, and counts its live bytes towards it.
MT_API void set_cache_limit(std::optional<std::size_t> bytes, Device device = {});

/// Waits for the work that this thread has queued on `device`. Work on the CPU is never queued.
MT_API void synchronize(Device device);

/// Sets the most threads that one operation uses, for the whole process. Results do not depend on it.
MT_API void set_num_threads(int count);

/// The most threads that one operation uses. Until it is set, that is OpenMP's default, within any quota of CPU time.
[[nodiscard]] MT_API int num_threads();

/// The version, the instruction set in use, the thread count and the state of CUDA, on one line.
[[nodiscard]] MT_API std::string build_info();

}  // namespace mt
