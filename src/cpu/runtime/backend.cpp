#include "cpu/runtime/backend.hpp"

#include <cstring>
#include <new>

#include "backend/cpu.hpp"
#include "cpu/runtime/dispatch.hpp"
#include "cpu/runtime/scratch.hpp"

namespace mt::cpu {

detail::Allocator& CpuBackend::allocator() { return detail::host_allocator(); }

void CpuBackend::upload(std::byte* out, const std::byte* host, std::size_t bytes) { std::memcpy(out, host, bytes); }

void CpuBackend::download(std::byte* host, const std::byte* input, std::size_t bytes) {
  std::memcpy(host, input, bytes);
}

void CpuBackend::synchronize() {}

const std::byte* CpuBackend::constant(bool value) {
  alignas(8) static constexpr std::byte constants[2][8] = {{}, {std::byte{1}}};
  return constants[value ? 1 : 0];
}

detail::Backend& backend() {
  static constinit CpuBackend instance;
  choose_instruction_set();
  if (!reserve_scratch()) throw std::bad_alloc();
  return instance;
}

}  // namespace mt::cpu
