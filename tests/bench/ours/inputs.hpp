// The inputs of the benchmark: seeded, and made on the chosen device.
#pragma once

#include <functional>

#include "mt/mt.hpp"
#include "row.hpp"

namespace mt::bench {

using Field = MaskedTensor<float>;

struct Settings {
  Device device;
  /// Large inputs are so many times as long on their first axis.
  index_t repeat = 1;
  /// Inputs are too small to time, for a quick check that every row works.
  bool is_tiny = false;
};

Settings& settings();

/// A float and its flag.
inline constexpr double element_bytes = sizeof(float) + sizeof(bool);

inline constexpr double usual_density = 0.7;

/// `extent`, or a sixteenth of it for tiny inputs.
index_t sized(index_t extent);

/// 4096², the usual shape.
Shape square_shape();

/// From 0 up to 1, with exactly this shape.
Field small_uniform(const Shape& shape, unsigned seed);

/// The same, repeated along the first axis as the settings ask.
Field uniform(const Shape& shape, unsigned seed);

/// Hidden values are 1 larger than the others, so that a peer that ignores the mask gives another answer.
Field only_where(const Field& values, const Mask& specified);

/// With `usual_density` of their elements specified, at random.
Field small_with_gaps(const Shape& shape, unsigned seed);
Field with_gaps(const Shape& shape, unsigned seed);

/// From 0 up to `extent`, with no gaps.
Indices random_indices(const Shape& shape, index_t extent);

template <class T>
double size_of(const MaskedTensor<T>& x) {
  return static_cast<double>(x.size());
}

/// Prepares an operation on one square with gaps.
std::function<Workload()> on_square(double bytes_for_element, Field (*operation)(const Field&));

}  // namespace mt::bench
