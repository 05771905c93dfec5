// Times `a * a + b * b` through `map`, as a chain of operations, and as xtensor's fused expression with no masks.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <limits>
#include <vector>
#include <xtensor/containers/xtensor.hpp>
#include <xtensor/core/xnoalias.hpp>

#include "mt/map.hpp"
#include "mt/mt.hpp"
#include "support/random.hpp"

namespace {

constexpr std::size_t side = 4096;
constexpr int rounds = 20;

using Plain = xt::xtensor<float, 2>;

struct Row {
  const char* name;
  int threads;
  std::function<void()> work;
  double best = std::numeric_limits<double>::infinity();
};

Plain draw_values(mt::test::Random& random) {
  Plain values = Plain::from_shape({side, side});
  for (float& value : values) value = static_cast<float>(random.uniform());
  return values;
}

mt::MaskedTensor<float> with_gaps(const Plain& values, mt::test::Random& random) {
  std::vector<char> specified(values.size());
  for (char& flag : specified) flag = random.chance(0.3) ? 0 : 1;
  return mt::from_range({side, side}, values.storage(), specified);
}

}  // namespace

int main() {
  mt::test::Random random(1);
  const Plain x = draw_values(random);
  const Plain y = draw_values(random);
  Plain z = x;
  const auto a = with_gaps(x, random);
  const auto b = with_gaps(y, random);
  const auto fused = [&] { static_cast<void>(mt::map([](float p, float q) { return p * p + q * q; }, a, b)); };
  const auto chain = [&] { static_cast<void>(a * a + b * b); };
  const int all = mt::num_threads();
  std::vector<Row> rows = {{"map", 1, fused},
                           {"map", all, fused},
                           {"chain", 1, chain},
                           {"chain", all, chain},
                           {"xtensor, into an existing array", 1, [&] { xt::noalias(z) = x * x + y * y; }},
                           {"xtensor, into a new array", 1, [&] { z = Plain(x * x + y * y); }}};
  // The rows take turns, so that a busy moment does not fall on one alone.
  for (int round = 0; round < rounds; ++round) {
    for (Row& row : rows) {
      mt::set_num_threads(row.threads);
      const auto start = std::chrono::steady_clock::now();
      row.work();
      const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
      row.best = std::min(row.best, taken.count());
    }
  }
  for (const Row& row : rows) std::printf("%-32s %2d threads %6.1f ms\n", row.name, row.threads, row.best);
}
