#include "inputs.hpp"

#include <vector>

namespace mt::bench {

Settings& settings() {
  static Settings chosen;
  return chosen;
}

index_t sized(index_t extent) { return settings().is_tiny ? (extent + 15) / 16 : extent; }

Shape square_shape() { return {sized(4096), sized(4096)}; }

Field small_uniform(const Shape& shape, unsigned seed) { return mt::uniform<float>(shape, seed, settings().device); }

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
