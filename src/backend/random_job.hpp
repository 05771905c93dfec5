// What `uniform` and `normal` ask of a back end.
#pragma once

#include <cstdint>

#include "backend/jobs.hpp"
#include "math/random.hpp"

namespace mt::detail {

/// The first `size` numbers of a stream, converted from `double` to the output's floating type.
struct RandomJob {
  Target out;
  index_t size;
  std::uint64_t seed;
  bool is_normal;
  int digits;  ///< the significant bits of the output's type

  /// Writes the `math::random_block` numbers of block `number`.
  MT_SHARED_CODE void block(index_t number, double* values) const {
    // Counting from 1 makes the uniform stream that of NumPy's Philox. The normal one has another key.
    const math::RandomWords random = math::philox(static_cast<std::uint64_t>(number) + 1, seed, is_normal ? 1 : 0);
    for (int i = 0; i < math::random_block; i += 2) {
      if (is_normal) {
        math::normal_pair(random.words[i], random.words[i + 1], values + i);
      } else {
        for (int j = i; j < i + 2; ++j) values[j] = math::truncated(math::unit_fraction(random.words[j]), digits);
      }
    }
  }
};

}  // namespace mt::detail
