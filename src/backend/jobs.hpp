// What every job is made of. A job is checked, planned work on raw memory, and is never empty; each family of jobs has
// a header beside this one.
#pragma once

#include <cstddef>

#include "core/loop.hpp"
#include "math/lanes.hpp"
#include "mt/element.hpp"
#include "mt/number.hpp"

namespace mt::detail {

/// Elements to read. With no pointer, each is `constant`.
struct Source {
  const std::byte* pointer;
  DType dtype;
  Bits constant;
};

/// Elements to write.
struct Target {
  std::byte* pointer;
  DType dtype;
};

}  // namespace mt::detail
