// Division and powers on either side of each size at which the CPU changes its method, against the language's own.
#include <cmath>
#include <limits>
#include <vector>

#include "support/random.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

/// Runs of 16 numbers of one size, since a batch takes the method of its largest lane. They are near a power of two or
/// anywhere below it.
std::vector<std::uint64_t> of_every_size(int bits, Random& random) {
  std::vector<std::uint64_t> numbers;
  for (int run = 0; run < 1500; ++run) {
    const std::uint64_t below = ~std::uint64_t{0} >> (64 - random.between(1, bits));
    const bool is_near = random.chance(0.5);
    const bool has_signs = random.chance(0.5);
    for (int i = 0; i < 16; ++i) {
      const std::uint64_t size = is_near ? below + 1 - random.between(run % 2, 3) : random.bits() & below;
      numbers.push_back(has_signs && random.chance(0.5) ? 0 - size : size);
    }
  }
  return numbers;
}

template <class T>
MaskedTensor<T> on_device(const std::vector<T>& values) {
  return from_range({std::ssize(values)}, values).to(device());
}

}  // namespace

TEST_CASE_TEMPLATE("integers of every size are divided exactly", T, std::uint8_t, std::int32_t, std::uint32_t,
                   std::int64_t, std::uint64_t) {
  Random random(seed(), "division");
  const std::vector<std::uint64_t> dividends = of_every_size(8 * sizeof(T), random);
  const std::vector<std::uint64_t> divisors = of_every_size(8 * sizeof(T), random);
  const std::vector<T> a(dividends.begin(), dividends.end());
  std::vector<T> b(divisors.begin(), divisors.end());
  std::vector<T> floors;
  std::vector<T> rests;
  std::vector<T> truncated_rests;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (b[i] == 0) b[i] = 1;
    const Wide rest = Wide{a[i]} % b[i];
    const Wide floor = Wide{a[i]} / b[i] - (rest * Wide{b[i] > 0 ? 1 : -1} < 0 ? 1 : 0);
    floors.push_back(static_cast<T>(floor));
    rests.push_back(static_cast<T>(a[i] - floor * b[i]));
    truncated_rests.push_back(static_cast<T>(rest));
  }
  CHECK(identical(floor_divide(on_device(a), on_device(b)), on_device(floors)));
  CHECK(identical(remainder(on_device(a), on_device(b)), on_device(rests)));
  CHECK(identical(fmod(on_device(a), on_device(b)), on_device(truncated_rests)));
}

TEST_CASE_TEMPLATE("a floating rest is exact for quotients of every size, and next to whole ones", T, float, double) {
  Random random(seed(), "fmod");
  using Limits = std::numeric_limits<T>;
  std::vector<T> a;
  std::vector<T> b;
  std::vector<T> rests;
  for (const std::uint64_t bits : of_every_size(Limits::digits + 3, random)) {
    const auto exponent = static_cast<int>(random.between(Limits::min_exponent - 2 * Limits::digits, 40));
    const T divisor = std::max(std::ldexp(static_cast<T>(random.between(1, 1 << 24)), exponent), Limits::denorm_min());
    const T multiple = static_cast<T>(static_cast<std::int64_t>(bits)) * divisor;
    a.push_back(std::nextafter(multiple, random.pick({multiple, T{0}, Limits::max()})));
    b.push_back(random.chance(0.5) ? divisor : -divisor);
    rests.push_back(std::fmod(a.back(), b.back()));
  }
  CHECK(identical(fmod(on_device(a), on_device(b)), on_device(rests)));
}

}  // namespace mt::test
