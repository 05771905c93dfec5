// Records of the operations that go by index. The hint is the axis, the number of indices along it, whether each index
// names a whole row, and optionally the most indices along each other axis.
#include "reference/indexing.hpp"

#include <algorithm>

#include "reference/elementwise.hpp"
#include "support/settings.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

std::vector<Outline> large_gathers() {
  return {{{50, 1500}, {{1, 1400, 0}}},  // lines longer than a box
          {{60, 1100}, {{0, 61, 0}}},    // across rows
          {{3, 40, 259}, {{1, 90, 1}}},  // whole rows
          {{3, 17001}, {{0, 4, 1}}},     // whole rows that are cut
          {{7001, 3}, {{1, 2, 0}}}};     // many short lines
}

std::vector<Outline> large_scatters() {
  // A GPU's plans have all their levels sooner, and its sort is slow to simulate.
  if (device().is_cuda()) return {{{300}, {{0, 9001, 0}}}, {{5, 20}, {{0, 700, 1}}}, {{3, 70, 5}, {{1, 300, 0}}}};
  return {{{50}, {{0, 70001, 0}}},         // one long line, in chunks
          {{5, 20}, {{0, 3500, 1}}},       // likewise, of whole rows
          {{2, 9, 600}, {{1, 14, 1}}},     // long rows, in pieces
          {{33, 700}, {{1, 2100, 0}}},     // many lines
          {{60, 1100}, {{0, 61, 0}}},      // bands of columns
          {{3, 900, 17}, {{1, 100, 1}}}};  // few indices for the places
}

/// Indices that reach little of the tensor, which is picked from by address unless its axes merge.
std::vector<Outline> few_indices() {
  return {{{2500, 5, 4}, {{0, 2, 1}}},        // whole rows
          {{3, 1200, 4, 4}, {{1, 3, 0, 2}}},  // narrow on both sides
          {{900, 3, 20}, {{0, 2, 1, 18}}}};   // most of each row
}

/// Mostly in a range that makes them collide. With no places, all are gaps.
Array draw_indices(Draw& draw, const Extents& shape, index_t extent) {
  const DType type = draw.random.chance(0.6) ? DType::int64 : draw.random.pick(members(Types::integers));
  Array indices = draw.array(type, shape);
  const auto highest = static_cast<index_t>(std::min<Real>(static_cast<Real>(extent - 1), info(type).highest));
  const index_t top = std::min(highest, draw.random.pick<index_t>({highest, highest, highest, 2, 0}));
  const index_t bottom = info(type).lowest < 0 && draw.random.chance(0.5) ? -top - 1 : 0;
  for (Real& value : indices.values) value = extent == 0 ? 0 : static_cast<Real>(draw.random.between(bottom, top));
  if (extent == 0) std::ranges::fill(indices.specified, 0);
  return indices;
}

/// Indices for `gather` or `scatter`, before and after they are broadcast.
struct Lookup {
  int axis;
  Array given;
  Array whole;
};

Lookup draw_lookup(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const int axis = draw.hint ? static_cast<int>((*draw.hint)[0]) : draw.axis(draw.rank());
  const index_t along = from_start(axis, draw.rank());
  const index_t extent = draw.shape[along];
  Extents shape = draw.shape;
  if (!draw.hint && draw.random.chance(0.25)) {
    for (index_t& length : shape) length = draw.random.between(std::min<index_t>(length, 1), length);
  }
  if (draw.hint && draw.hint->size() > 3) {
    for (index_t& length : shape) length = std::min(length, (*draw.hint)[3]);
  }
  shape[along] = draw.hint ? (*draw.hint)[1] : draw.random.pick({extent, 2 * extent + 1, draw.random.between(0, 4)});
  Extents given = draw.hint || draw.random.chance(0.5) ? shape : draw.broadcastable(shape);
  if (draw.hint ? (*draw.hint)[2] != 0 : given == shape && draw.random.chance(0.25)) {
    std::fill(given.begin() + along + 1, given.end(), 1);
  }
  const Array indices = draw_indices(draw, given, extent);
  return {axis, indices, plain::broadcast_to(indices, shape)};
}

// The calls are untyped, or each would be built for every pair of types. The manual tests go through the templates.

Trial index_select_trial(Draw& draw) {
  draw.fit_rank(1, max_rank - 1);
  const Array x = draw.array();
  const int axis = draw.hint ? static_cast<int>((*draw.hint)[0]) : draw.axis(draw.rank());
  const index_t count = draw.hint ? (*draw.hint)[1] : draw.random.between(0, 9);
  const Extents shape = draw.hint ? Extents{count} : draw.random.pick<Extents>({{count}, {count}, {2, count}, {}});
  const Array indices = draw_indices(draw, shape, x.shape[from_start(axis, x.rank())]);
  return {{x, indices}, plain::index_select(x, axis, indices), [axis](std::vector<Tensor>& in) {
            return detail::index_select(in[0], axis, in[1]);
          }};
}

Trial gather_trial(Draw& draw) {
  const Lookup lookup = draw_lookup(draw);
  const Array x = draw.array();
  return {{x, lookup.given},
          plain::gather(x, lookup.axis, lookup.whole),
          [axis = lookup.axis, shape = lookup.whole.shape](std::vector<Tensor>& in) {
            return detail::gather(in[0], axis, detail::broadcast_to("broadcast_to", in[1], shape));
          }};
}

/// Mostly units, or a long chain would nearly always end in zero or a gap.
void thin_out_factors(Array& source, Random& random) {
  const double share = random.pick({1.0, 0.3, 3 / (static_cast<double>(source.size()) + 1)});
  for (Real& value : source.values) {
    if (!random.chance(share)) value = info(source.type).lowest < 0 && random.chance(0.3) ? -1 : 1;
  }
}

Trial scatter_trial(Draw& draw, const std::vector<ScatterMode>& modes) {
  const ScatterMode mode = draw.random.pick(modes);
  draw.note("mode", static_cast<index_t>(mode));
  const Lookup lookup = draw_lookup(draw);
  Extents source_shape = lookup.whole.shape;
  if (draw.random.chance(0.2)) ++source_shape[draw.random.between(0, draw.rank() - 1)];
  const bool is_scalar = !draw.hint && draw.random.chance(0.15);
  Array x = draw.array();
  Array source = draw.array(x.type, is_scalar ? Extents{} : source_shape);
  if (mode == ScatterMode::mul || mode == ScatterMode::div) thin_out_factors(source, draw.random);
  const bool sums = mode == ScatterMode::add || mode == ScatterMode::sub || mode == ScatterMode::mean;
  if (sums) {
    x = without_extremes(x);
    source = without_extremes(source);
  }
  // The laws compare runs bit by bit, which sums of doubles in any order would fail.
  const ScatterOptions options{.include_self = draw.note("include_self", draw.random.between(0, 1)) != 0,
                               .deterministic = is_floating_type(x.type) || draw.random.chance(0.5)};
  return {{x, lookup.given, source},
          plain::scatter(x, lookup.axis, lookup.whole, is_scalar ? plain::broadcast_to(source, source_shape) : source,
                         mode, options.include_self),
          [mode, options, axis = lookup.axis, shape = lookup.whole.shape](std::vector<Tensor>& in) {
            return detail::scatter(std::move(in[0]), axis, detail::broadcast_to("broadcast_to", in[1], shape),
                                   std::move(in[2]), mode, options);
          }};
}

Record scatter_record(const char* name, Types types, const std::vector<ScatterMode>& modes,
                      const std::vector<Outline>& large) {
  return {name, types, large, [modes](Draw& draw) { return scatter_trial(draw, modes); }};
}

}  // namespace

void add_indexing(Table& records) {
  using enum ScatterMode;
  // The accumulating modes differ only in their states, so one record takes them through every path.
  const Outline listed_rows{{2, 5, 70}, {{1, 9, 1}}};
  const Table added = {
      {"index_select", Types::every, large_gathers(), index_select_trial},
      {"gather", Types::every, large_gathers(), gather_trial},
      scatter_record("scatter update", Types::every, {update}, large_scatters()),
      scatter_record("scatter sums", Types::numeric, {add, sub, mean}, large_scatters()),
      scatter_record("scatter products", Types::numeric, {mul, div}, {large_scatters().front(), listed_rows}),
      scatter_record("scatter extremes", Types::every, {min, max}, {large_scatters().front(), listed_rows}),
      {"index_select of few", Types::every, few_indices(), index_select_trial},
      {"gather of few", Types::every, few_indices(), gather_trial},
      scatter_record("scatter updates of few", Types::every, {update}, few_indices()),
      scatter_record("scatter sums of few", Types::numeric, {add, sub, mean}, few_indices()),
  };
  records.insert(records.end(), added.begin(), added.end());
}

}  // namespace mt::test
