#include "inputs.hpp"

#include <cstdint>
#include <random>
#include <vector>

namespace mt::bench {
namespace {

/// Numbers from 0 up to 1 that the device computes from their positions, by the SplitMix64 generator.
Field computed_uniform(index_t size, unsigned seed) {
  using Bits = MaskedTensor<std::uint64_t>;
  const auto shifted = [](const Bits& x, unsigned places) { return floor_divide(x, std::uint64_t{1} << places); };
  Bits x = (arange<std::uint64_t>(size, settings().device) + (std::uint64_t{seed} << 40U)) * 0x9e3779b97f4a7c15U;
  x = (x ^ shifted(x, 30)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ shifted(x, 27)) * 0x94d049bb133111ebU;
  return cast<float>(shifted(x, 40)) * 0x1p-24F;
}

}  // namespace

Settings& settings() {
  static Settings chosen;
  return chosen;
}

index_t sized(index_t extent) { return settings().is_tiny ? (extent + 15) / 16 : extent; }

Shape square_shape() { return {sized(4096), sized(4096)}; }

Field small_uniform(const Shape& shape, unsigned seed) {
  const index_t size = unspecified<float>(shape).size();
  if (settings().device.is_cuda()) return reshape(computed_uniform(size, seed), shape);
  std::mt19937_64 generator(seed);
  std::vector<float> values(size);
  for (float& value : values) value = static_cast<float>(static_cast<int>(generator() >> 40)) * 0x1p-24F;
  return from_range(shape, values);
}

Field uniform(const Shape& shape, unsigned seed) {
  const Field once = small_uniform(shape, seed);
  return settings().repeat == 1 ? once : cat(std::vector(settings().repeat, once));
}

Field only_where(const Field& values, const Mask& specified) {
  return keep_where(where(specified, values, values + 1), specified);
}

Field small_with_gaps(const Shape& shape, unsigned seed) {
  return only_where(small_uniform(shape, seed), small_uniform(shape, seed + 100) < usual_density);
}

Field with_gaps(const Shape& shape, unsigned seed) {
  return only_where(uniform(shape, seed), uniform(shape, seed + 100) < usual_density);
}

Indices random_indices(const Shape& shape, index_t extent) {
  return cast<index_t>(cast<double>(uniform(shape, 7)) * extent);
}

std::function<Workload()> on_square(double bytes_for_element, Field (*operation)(const Field&)) {
  return [=] {
    const Field x = with_gaps(square_shape(), 1);
    return workload(size_of(x) * bytes_for_element, operation, x);
  };
}

}  // namespace mt::bench
