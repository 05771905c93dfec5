#include "accumulator/outline.hpp"

#include <algorithm>
#include <span>

#include "accumulator/statistics.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"

namespace mt::detail {
namespace {

/// A bit for each of `axes` in a tensor of `rank`, or `none` if they are not valid for that rank.
index_t axis_bits(const Axes& axes, index_t rank) {
  try {
    return static_cast<index_t>(resolve_set("Accumulator", axes, repeated(rank, 1)).to_ulong());
  } catch (const Error&) {
    return Outline::none;
  }
}

/// The reduced axes, for a message: as they are for chunks of rank `likely`, or else of the lowest rank that has them
/// all.
std::string axes_text(const Outline& outline, index_t likely) {
  const auto is_possible = [](index_t bits) { return bits != Outline::none; };
  const bool is_likely = likely != Outline::none && is_possible(outline.axes[likely]);
  if (!is_likely && outline.reduces_all()) return "all axes";
  const auto* const bits = is_likely ? &outline.axes[likely] : std::ranges::find_if(outline.axes, is_possible);
  if (bits == outline.axes.end()) return "axes that no tensor has";
  Shape listed;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (AxisSet(*bits)[axis]) listed.push_back(axis);
  }
  return text("axes ", listed);
}

}  // namespace

Shape Outline::shape() const { return std::span(extents).first(rank); }

Outline outline_of(const Accumulation& accumulation) {
  Outline outline = {static_cast<index_t>(accumulation.dtype), Outline::none, {}, {}};
  if (accumulation.statistics != nullptr) {
    outline.rank = std::ssize(accumulation.statistics->shape());
    std::ranges::copy(accumulation.statistics->shape(), outline.extents.begin());
  }
  for (index_t rank = 0; rank <= max_rank; ++rank) {
    const bool is_possible = !outline.has_shape() || rank == outline.rank;
    outline.axes[rank] = is_possible ? axis_bits(accumulation.axes, rank) : Outline::none;
  }
  return outline;
}

std::string chunk_pattern(const Outline& outline) {
  const AxisSet is_reduced(outline.axes[outline.rank]);
  std::string pattern;
  for (index_t axis = 0; axis < outline.rank; ++axis) {
    pattern += text(axis == 0 ? "" : ", ", is_reduced[axis] ? "*" : text(outline.extents[axis]));
  }
  return text("(", pattern, ")");
}

void check_alike(const char* call, const Outline& a, std::string_view a_name, const Outline& b,
                 std::string_view b_name) {
  if (a.dtype != b.dtype) {
    fail<ValueError>(call, a_name, " accumulates ", static_cast<DType>(a.dtype), ", but ", b_name, " accumulates ",
                     static_cast<DType>(b.dtype));
  }
  const bool have_shapes = a.has_shape() && b.has_shape();
  bool share_axes = false;
  for (index_t rank = 0; rank <= max_rank; ++rank) {
    if (a.axes[rank] != Outline::none && a.axes[rank] == b.axes[rank]) share_axes = true;
  }
  if (!share_axes && (!have_shapes || a.rank == b.rank)) {
    const index_t rank = std::max(a.rank, b.rank);
    fail<ValueError>(call, a_name, " reduces ", axes_text(a, rank), ", but ", b_name, " reduces ", axes_text(b, rank));
  }
  if (have_shapes && a.shape() != b.shape()) {
    fail<ShapeError>(call, a_name, " has chunks of shape ", chunk_pattern(a), ", but ", b_name, " has ",
                     chunk_pattern(b));
  }
}

}  // namespace mt::detail
