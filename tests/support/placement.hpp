// Laying a plain array out in the device's memory, in each of the ways in which a view can leave it.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "mt/detail/tensor.hpp"
#include "reference/array.hpp"

namespace mt::test {

using detail::Tensor;

enum class Layout : std::uint8_t {
  contiguous,
  transposed,   ///< column-major
  rotated,      ///< the last axis outermost, as channels-last memory seen channels-first
  stepped,      ///< every other element of every other row
  flipped,      ///< negative strides
  odd_offset,   ///< contiguous, but not aligned to a vector
  padded_rows,  ///< contiguous rows that cannot be merged
  broadcast,    ///< stride 0 along each axis over which the plane does not change
  implicit      ///< as `broadcast`, but a uniform mask takes no memory at all
};

const std::vector<Layout>& every_layout();

/// What the hidden slots hold, and the memory between the elements too.
enum class Hidden : std::uint8_t { one, zero, nan, signalling_nan, infinity, lowest, highest };

/// All but the harmless `one`.
const std::vector<Hidden>& every_poison();

struct Placement {
  Layout data = Layout::contiguous;
  Layout mask = Layout::contiguous;
  Hidden hidden = Hidden::nan;
};

std::string text(const Placement& placement);

/// `x` on the test device, as the only owner of its memory.
Tensor place(const Array& x, const Placement& placement = {});

/// How a view lies in its parent.
enum class View : std::uint8_t {
  cropped,   ///< in the middle, with a margin on every axis
  permuted,  ///< with its axes in reverse order, and the outermost spread over the whole parent
  windowed,  ///< cropped, but the last axis steps as the first does, so that elements overlap
  broadcast  ///< cropped, but with stride 0 along the first axis
};

const std::vector<View>& every_view();

std::string text(View view);

/// Where positions share an element, they all have the value or the gap of the last of them.
inline bool keeps_values(View view) { return view == View::cropped || view == View::permuted; }

/// `x` on the test device, as the only owner of a parent whose data and mask each take at least `bytes`.
Tensor place_in_parent(const Array& x, View view, index_t bytes);

/// A tensor that borrows the memory of `owner`, and keeps it alive.
Tensor borrowed(const Tensor& owner);

/// While this lives, what new blocks of the given sizes hold before they are written depends on `stale`.
class StaleMemory {
 public:
  StaleMemory(std::initializer_list<index_t> sizes, std::uint8_t stale);
  StaleMemory(const StaleMemory&) = delete;
  StaleMemory& operator=(const StaleMemory&) = delete;
  ~StaleMemory();
};

}  // namespace mt::test
