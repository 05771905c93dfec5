// Records of the operations that take a selector. The hint is the selector's shape.
#include <algorithm>

#include "reference/moves.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

std::vector<Outline> large_selections() {
  return {{{140001}, {{140001}}},            // element by element
          {{263, 301}, {{263, 301}}},        // likewise, in rows that a layout can keep apart
          {{3, 90, 259}, {{3, 90, 1}}},      // whole rows
          {{23001, 3}, {{23001, 1}}},        // whole rows that are shorter than a vector
          {{5, 14001}, {{5, 1}}},            // whole rows that are longer than a tile
          {{263, 301}, {{301}}},             // the same columns of each row
          {{9, 30, 11, 25}, {{30, 1, 1}}}};  // whole blocks, in each of several batches
}

/// For selectors that are true in few places, which are picked by address.
std::vector<Outline> few_selected() {
  return {{{2500, 5, 4}, {{2500, 1, 1}}},          // whole rows
          {{9, 6000}, {{6000}}},                   // the same columns of each row
          {{8, 50, 2, 40, 2}, {{50, 1, 40, 1}}}};  // along axes that are not neighbours
}

enum class Selected : std::uint8_t { any, few };

Array draw_selector(Draw& draw, Selected selected) {
  Array selector = draw.array(DType::boolean, draw.broadcastable(draw.shape));
  if (selected == Selected::any || selector.size() == 0) return selector;
  std::ranges::fill(selector.specified, 1);
  std::ranges::fill(selector.values, 0);
  for (int i = 0; i < 3; ++i) selector.values[draw.random.between(0, selector.size() - 1)] = 1;
  return selector;
}

Trial masked_scatter_trial(Draw& draw, Selected selected) {
  const Array x = draw.array();
  const Array selector = draw_selector(draw, selected);
  const MaskedScatterOptions options{.allow_extra = draw.random.chance(0.3)};
  const index_t size = plain::masked_select(x, selector).size() + (options.allow_extra ? draw.random.between(0, 5) : 0);
  const index_t width = draw.random.pick<index_t>({2, 3, x.rank() > 0 ? x.shape.back() : 1});
  const Array source =
      draw.array(x.type, width > 0 && size % width == 0 ? Extents{size / width, width} : Extents{size});
  return {{x, selector, source}, plain::masked_scatter(x, selector, source), typed(draw, [=](auto in) {
            return masked_scatter(in[0], in.mask(1), in[2], options);
          })};
}

Trial masked_select_trial(Draw& draw, Selected selected) {
  const Array x = draw.array();
  const Array selector = draw_selector(draw, selected);
  return {{x, selector}, plain::masked_select(x, selector), typed(draw, [](auto in) {
            return masked_select(in[0], in.mask(1));
          })};
}

Trial compressed_trial(Draw& draw) {
  const Array x = draw.array();
  return {{x},
          plain::masked_select(x, plain::mask_of(x)),
          typed(draw, [](auto in) { return compressed(in[0]); }),
          typed(draw, [](auto in) {
            const auto values = in[0];
            return masked_select(values, values.mask());
          })};
}

Trial nonzero_trial(Draw& draw) {
  const Array x = draw.array();
  return {{x}, plain::nonzero(x), typed(draw, [](auto in) { return nonzero(in[0]); })};
}

}  // namespace

void add_selection(Table& records) {
  const auto selecting = [](Trial (*trial)(Draw&, Selected), Selected selected) {
    return [=](Draw& draw) { return trial(draw, selected); };
  };
  const Table added = {
      {"masked_scatter", Types::every, large_selections(), selecting(masked_scatter_trial, Selected::any)},
      {"masked_select", Types::every, large_selections(), selecting(masked_select_trial, Selected::any)},
      {"masked_scatter of few", Types::every, few_selected(), selecting(masked_scatter_trial, Selected::few)},
      {"masked_select of few", Types::every, few_selected(), selecting(masked_select_trial, Selected::few)},
      {"compressed", Types::every, large_moves(), compressed_trial},
      {"nonzero", Types::every, large_moves(), nonzero_trial},
  };
  records.insert(records.end(), added.begin(), added.end());
}

}  // namespace mt::test
