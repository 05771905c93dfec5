// Takes the place of the program's `operator new`, for `peak_bytes`.
#include <malloc.h>

#include <cstdlib>
#include <new>

#include "support/peak.hpp"

namespace mt::test {
namespace {

[[maybe_unused]] const bool is_linked = is_new_counted = true;

void count(void* block, std::ptrdiff_t sign) {
  if (!is_measuring_peak || simt::is_in_runtime) return;
  count_bytes(sign * static_cast<std::ptrdiff_t>(malloc_usable_size(block)));
}

void* take(std::size_t bytes, std::size_t alignment) {
  void* block = nullptr;
  if (posix_memalign(&block, alignment, bytes > 0 ? bytes : 1) != 0) throw std::bad_alloc();
  count(block, 1);
  return block;
}

void give_back(void* block) {
  count(block, -1);
  std::free(block);
}

}  // namespace
}  // namespace mt::test

// The standard library's other forms of `new` and `delete` call these.
void* operator new(std::size_t bytes) { return mt::test::take(bytes, alignof(std::max_align_t)); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return mt::test::take(bytes, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { mt::test::give_back(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { mt::test::give_back(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { mt::test::give_back(block); }
