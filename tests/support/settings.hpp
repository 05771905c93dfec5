// Where the suite runs and how hard it tries.
#pragma once

#include <cstdint>
#include <string>

#include "mt/detail/fusion.hpp"
#include "mt/runtime.hpp"

namespace mt::test {

/// MT_TEST_DEVICE: `cpu`, the default, or `cuda:N`. Every test puts its inputs there.
Device device();

/// MT_TEST_SCALE: 0 leaves out the large cases and runs the fewest small ones, for slow devices. The default is 1, and
/// more multiplies the number of random cases.
int scale();

inline bool large_cases() { return scale() > 0; }

/// MT_TEST_SEED: another value gives other random cases.
std::uint64_t seed();

/// MT_TEST_OPERATION: the one record of the table to check, or empty for all.
std::string only_operation();

/// MT_TEST_FAMILY: the one family of operations to test, or empty for all.
std::string only_family();

/// Sets the thread count until the end of a scope.
class ThreadScope {
 public:
  explicit ThreadScope(int count) : before_(num_threads()) { set_num_threads(count); }
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope() { set_num_threads(before_); }

 private:
  int before_;
};

/// Until the end of a scope, `fuse` on this thread treats the smallest tensors as it does large ones.
class SmallFusion {
 public:
  explicit SmallFusion(index_t slab_bytes = 256, bool has_fast_last_cache = false) : before_(detail::fusion_tuning()) {
    detail::fusion_tuning() = {
        .smallest_put_off = 0, .slab_bytes = slab_bytes, .has_fast_last_cache = has_fast_last_cache};
  }
  SmallFusion(const SmallFusion&) = delete;
  SmallFusion& operator=(const SmallFusion&) = delete;
  ~SmallFusion() { detail::fusion_tuning() = before_; }

 private:
  detail::FusionTuning before_;
};

}  // namespace mt::test
