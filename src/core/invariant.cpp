#include "core/invariant.hpp"

#include <cstdio>
#include <cstdlib>

namespace mt::detail {

void abort_unhandled(long long value, const char* file, int line) noexcept {
  std::fprintf(stderr, "mt: internal error at %s:%d: case %lld is not handled; please report this\n", file, line,
               value);
  std::abort();
}

}  // namespace mt::detail
