// The library in a program that forks, sets floating-point modes and needs memory of its own.
#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <limits>

#include "laws/driver.hpp"
#include "support/child.hpp"
#include "support/float_modes.hpp"
#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("guest" * doctest::skip(device().is_cuda())) {
  TEST_CASE("a child and a grandchild of a process with threads can use them") {
    const ThreadScope threads(3);
    const auto add_up = [] { require_that(sum(ones<float>({1024, 1024})).item() == 1024 * 1024, "the sum is wrong"); };
    add_up();
    CHECK(problem_in_child([&] {
            add_up();
            require_no(problem_in_child(add_up), "in the grandchild");
            add_up();
          }) == "");
    CHECK_NOTHROW(add_up());
  }

  TEST_CASE("a process may fork inside fuse") {
    const ThreadScope threads(3);
    const auto x = ones<float>({1024, 1024});
    fuse([&] {
      const auto doubled = x + x;
      CHECK(problem_in_child([&] { require_that(mean(doubled).item() == 2, "the mean is wrong"); }) == "");
      CHECK(mean(doubled).item() == 2);
    });
  }

  TEST_CASE("flush-to-zero that is set late reaches every thread, and leaves them again") {
    const ThreadScope threads(4);
    const auto tiny = full<float>({1 << 20}, std::numeric_limits<float>::denorm_min());
    const auto positive = [&] { return sum(tiny * 2 > 0).item(); };
    CHECK(positive() == tiny.size());
    {
      const ModeScope flushing(Mode::flush_to_zero);
      for (int round = 0; round < 4; ++round) CHECK(positive() == 0);
    }
    CHECK(positive() == tiny.size());
  }

  TEST_CASE("the caller sees a floating-point flag whichever thread raised it") {
    const ThreadScope threads(4);
    for (index_t zero = 0; zero < 1 << 20; zero += 1 << 16) {
      auto x = ones<float>({1 << 20});
      x.set({zero}, 0);
      std::feclearexcept(FE_ALL_EXCEPT);
      static_cast<void>(1 / x);
      CHECK(std::fetestexcept(FE_DIVBYZERO) != 0);
    }
  }

  TEST_CASE("arithmetic follows the rounding mode, and functions round to nearest") {
    const auto x = tensor<float>({0.3, 1.5, 2.5, -0.7});
    const auto [sine, power] = std::pair(sin(x), exp(x));
    const ModeScope upward(Mode::upward);
    CHECK((tensor<float>({1}) + 0x1p-30F).item() == 1 + 0x1p-23F);
    CHECK(shown(round(x)) == "[0, 2, 2, -1]");
    CHECK(identical(sin(x), sine));
    CHECK(identical(exp(x), power));
    CHECK(std::fegetround() == FE_UPWARD);
  }

  TEST_CASE("negation flips the sign and nothing else, in every mode") {
    constexpr float tiny = std::numeric_limits<float>::denorm_min();
    const auto x = tensor<float>({0.0F, -0.0F, tiny, NAN});
    for (const Mode mode : {Mode::upward, Mode::downward, Mode::flush_to_zero}) {
      const auto negated = [&] {
        const ModeScope scope(mode);
        return -x;
      }();
      for (index_t i = 0; i < x.size(); ++i) {
        CHECK(std::bit_cast<std::uint32_t>(negated.at(i)) == (std::bit_cast<std::uint32_t>(x.at(i)) ^ 0x80000000U));
      }
    }
  }

  TEST_CASE("a sum that leaves the range on the way to a result springs no trap, and leaves no flag") {
    const auto x = full<double>({1, 1 << 18}, 1e308);
    const auto check_means = [&] {
      require_that(std::abs(mean(x).item() / 1e308 - 1) < 1e-12, "the mean is wrong");
      require_that(mean(tensor({1e308, na, 1e308})).item() == 1e308, "the small mean is wrong");
      require_that(avg_pool(x, {.kernel = {2}}).at(0, 5) == 1e308, "the pool is wrong");
      require_that(std::abs(stddev(tensor({1e160, 3e160})).item() / 1e160 - 1) < 1e-12, "the deviation is wrong");
      require_that(std::fetestexcept(FE_OVERFLOW | FE_INVALID) == 0, "a flag is left");
    };
    std::feclearexcept(FE_ALL_EXCEPT);
    CHECK_NOTHROW(check_means());
    CHECK(problem_in_child([&] {
            const ModeScope traps(Mode::traps);
            check_means();
          }) == "");
  }

#ifdef __x86_64__
  TEST_CASE("a sum of opposite infinities still springs its trap") {
    const auto x = tensor({infinity, -infinity});
    CHECK(problem_in_child([&] {
            const ModeScope traps(Mode::traps);
            static_cast<void>(sum(x));
          }).ends_with("Floating point exception"));
  }
#endif

  TEST_CASE("flush-to-zero loses no rest that is a normal number") {
    const ModeScope flushing(Mode::flush_to_zero);
    CHECK(remainder(tensor<float>({9.5e-38F}), 1e-37F).item() == 9.5e-38F);
    CHECK(floor_divide(tensor<float>({9.5e-38F}), 1e-37F).item() == 0);
    CHECK(fmod(tensor({0x1p-1022}), 0x1.8p-1022).item() == 0x1p-1022);
  }

  TEST_CASE("keep_top_p springs no trap on a line of gaps") {
    const auto logits = tensor({{1, 2}, {na, na}});
    CHECK(problem_in_child([&] {
            const ModeScope traps(Mode::traps);
            require_that(shown(keep_top_p(logits, 0.5)) == "[[--, 2], [--, --]]", "the result is wrong");
          }) == "");
  }
}

TEST_CASE("the cache keeps to the limit that is set") {
  constexpr std::size_t mebibyte = 1 << 20;
  const auto cached_after_use = [] {
    release_cached_memory();
    const std::size_t before = memory_use(device()).cached;
    static_cast<void>(std::array{ones<float>({1 << 20}, device()) + 1, ones<float>({1 << 20}, device()) + 2});
    synchronize(device());
    return memory_use(device()).cached - before;
  };
  set_cache_limit(0, device());
  CHECK(cached_after_use() == 0);
  set_cache_limit(6 * mebibyte, device());
  CHECK(cached_after_use() <= 6 * mebibyte);
  set_cache_limit(std::nullopt, device());
  CHECK(cached_after_use() >= 8 * mebibyte);
  set_cache_limit(mebibyte, device());
  synchronize(device());
  CHECK(memory_use(device()).cached < 4 * mebibyte);
  set_cache_limit(std::nullopt, device());
  CHECK_ERROR(set_cache_limit(0, Device::cuda(99)), DeviceError, "set_cache_limit", "99");
}

}  // namespace mt::test
