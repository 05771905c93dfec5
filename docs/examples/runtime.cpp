// Settings of the process.

#include <optional>

#include <doctest/doctest.h>
#include <mt/mt.hpp>

TEST_CASE("limiting the cache") {
  mt::set_cache_limit(1 << 20);
  CHECK(sum(mt::ones<float>({4096, 256}) * 2).item() == 2 << 20);
  CHECK(mt::memory_use().cached <= 1 << 20);
  mt::set_cache_limit(std::nullopt);
}
