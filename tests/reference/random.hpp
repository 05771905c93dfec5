// The random streams, element by element.
#pragma once

#include <cstdint>

#include "reference/array.hpp"

namespace mt::test::plain {

Array uniform(DType type, const Extents& shape, std::uint64_t seed);
Array normal(DType type, const Extents& shape, std::uint64_t seed);

}  // namespace mt::test::plain
