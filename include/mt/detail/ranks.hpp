// What the compiled library needs of MPI, which it does not link.
#pragma once

#include <cstddef>
#include <span>

#include "mt/accumulator.hpp"

namespace mt::detail {

/// This process's link to all that take part in a call, its MPI ranks. Each method returns when its buffers may be used
/// again.
class Ranks {
 public:
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Fills `all` with every rank's `own`, in order. They are small, and of one length.
  virtual void gather(std::span<const std::byte> own, std::span<std::byte> all) = 0;

  virtual void send(std::span<const std::byte> bytes, int to) = 0;
  virtual void receive(std::span<std::byte> bytes, int from) = 0;

  /// From rank 0 to the rest.
  virtual void broadcast(std::span<std::byte> bytes) = 0;

 protected:
  ~Ranks() = default;
};

/// Gives `target` what all ranks have accumulated, or throws on all of them.
MT_API void merge_ranks(Accumulation& target, Ranks& ranks);

}  // namespace mt::detail
