// Records of the views. Of a call that gives many tensors, a case checks one.
#include <algorithm>
#include <numeric>

#include "reference/elementwise.hpp"
#include "reference/moves.hpp"
#include "table/region.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

std::vector<int> axes_in_order(const Draw& draw) {
  std::vector<int> order(draw.shape.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Trial slice_trial(Draw& draw) {
  const Array x = draw.array();
  const Region region = draw_region(draw);
  return {{x}, plain::slice(x, region.cuts), typed(draw, [=](auto in) { return slice(in[0], region.slices); })};
}

Trial reshape_trial(Draw& draw) {
  const Array x = draw.array();
  Extents extents = draw.shape;
  if (draw.random.chance(0.4)) draw.random.shuffle(extents);
  Extents shape;
  for (const index_t extent : extents) {
    if (!shape.empty() && draw.random.chance(0.4)) {
      shape.back() *= extent;
    } else if (extent % 2 == 0 && draw.rank() < max_rank / 2 && draw.random.chance(0.5)) {
      shape.insert(shape.end(), {2, extent / 2});
    } else {
      shape.push_back(extent);
    }
  }
  Extents asked = shape;
  if (x.size() > 0 && !asked.empty() && draw.random.chance(0.5))
    asked[draw.random.between(0, std::ssize(asked) - 1)] = -1;
  draw.note("shape", asked);
  return {{x}, plain::reshape(x, shape), typed(draw, [=](auto in) { return reshape(in[0], asked); })};
}

Trial flatten_trial(Draw& draw) {
  const Array x = draw.array();
  return {{x}, plain::reshape(x, {x.size()}), typed(draw, [](auto in) { return flatten(in[0]); })};
}

Trial permute_trial(Draw& draw) {
  const Array x = draw.array();
  std::vector<int> order = axes_in_order(draw);
  draw.random.shuffle(order);
  for (int& axis : order) axis -= draw.random.chance(0.3) ? draw.rank() : 0;
  draw.note("order", Extents(order.begin(), order.end()));
  return {{x}, plain::permute(x, order), typed(draw, [=](auto in) { return permute(in[0], order); })};
}

Trial moveaxis_trial(Draw& draw) {
  const Array x = draw.array();
  const std::vector<int> source = draw.some_axes();
  std::vector<int> destination = axes_in_order(draw);
  draw.random.shuffle(destination);
  destination.resize(source.size());
  for (int& axis : destination) axis -= draw.random.chance(0.3) ? draw.rank() : 0;
  draw.note("destination", Extents(destination.begin(), destination.end()));
  return {{x}, plain::moveaxis(x, source, destination), [=](std::vector<Tensor>& in) {
            return detail::moveaxis(std::move(in[0]), source, destination);
          }};
}

Trial transpose_trial(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const Array x = draw.array();
  const int a = draw.axis(x.rank());
  const int b = draw.axis(x.rank());
  std::vector<int> order = axes_in_order(draw);
  std::swap(order[from_start(a, x.rank())], order[from_start(b, x.rank())]);
  return {{x}, plain::permute(x, order), typed(draw, [=](auto in) { return transpose(in[0], a, b); })};
}

Trial unsqueeze_trial(Draw& draw) {
  draw.fit_rank(0, max_rank - 1);
  const Array x = draw.array();
  const int axis = draw.axis(x.rank() + 1);
  return {{x}, plain::unsqueeze(x, axis), typed(draw, [=](auto in) { return unsqueeze(in[0], axis); })};
}

Trial squeeze_trial(Draw& draw) {
  draw.fit_rank(0, max_rank - 1);
  const Array x = draw.array();
  const int axis = draw.axis(x.rank() + 1);
  return {{plain::unsqueeze(x, axis)}, x, typed(draw, [=](auto in) { return squeeze(in[0], axis); })};
}

Trial broadcast_trial(Draw& draw) {
  const Extents shape = draw.note("shape", draw.shape);
  draw.shape = draw.broadcastable(shape);
  const Array x = draw.array();
  return {{x}, plain::broadcast_to(x, shape), typed(draw, [=](auto in) { return broadcast_to(in[0], shape); })};
}

Trial flip_trial(Draw& draw) {
  const Array x = draw.array();
  const std::vector<int> axes = draw.some_axes();
  return {{x}, plain::flip(x, axes), typed(draw, [=](auto in) { return flip(in[0], axes); })};
}

Trial contiguous_trial(Draw& draw) {
  const Array x = draw.array();
  return {{x}, x, typed(draw, [](auto in) { return contiguous(in[0]); })};
}

Trial round_trip_trial(Draw& draw) {
  const Array x = draw.array();
  return {{x}, x, typed(draw, [](auto in) {
            const auto original = in[0];
            return original.to(Device::cpu()).to(original.device());
          })};
}

Trial unbind_trial(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const int axis = draw.axis(draw.rank());
  index_t& length = draw.shape[from_start(axis, draw.rank())];
  length = std::max<index_t>(length, 1);
  const Array x = draw.array();
  const index_t part = draw.note("part", draw.random.between(0, length - 1));
  return {{x}, plain::slice(x, axis, {.start = part, .is_position = true}), typed(draw, [=](auto in) {
            return unbind(in[0], axis).at(part);
          })};
}

Array part_of(const Array& x, int axis, const Extents& sizes, index_t part) {
  const index_t start = std::accumulate(sizes.begin(), sizes.begin() + part, index_t{0});
  return plain::slice(x, axis, {.start = start, .stop = start + sizes[part]});
}

Trial chunk_trial(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const Array x = draw.array();
  const int axis = draw.axis(x.rank());
  const index_t parts = draw.note("parts", draw.random.between(1, 5));
  const index_t part = draw.note("part", draw.random.between(0, parts - 1));
  Extents sizes(parts, 0);
  for (index_t i = 0; i < x.shape[from_start(axis, x.rank())]; ++i) ++sizes[i % parts];
  return {{x}, part_of(x, axis, sizes, part), typed(draw, [=](auto in) { return chunk(in[0], parts, axis).at(part); })};
}

Trial split_trial(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const Array x = draw.array();
  const int axis = draw.axis(x.rank());
  Extents sizes(draw.random.between(1, 4), 0);
  for (index_t i = 0; i < x.shape[from_start(axis, x.rank())]; ++i)
    ++sizes[draw.random.between(0, std::ssize(sizes) - 1)];
  const index_t part = draw.note("part", draw.random.between(0, std::ssize(draw.note("sizes", sizes)) - 1));
  return {{x}, part_of(x, axis, sizes, part), typed(draw, [=](auto in) { return split(in[0], sizes, axis).at(part); })};
}

}  // namespace

void add_views(Table& records) {
  const Table added = {
      {"slice", Types::every, {}, slice_trial},
      {"reshape", Types::every, large_moves(), reshape_trial},
      {"flatten", Types::every, large_moves(), flatten_trial},
      {"permute", Types::every, {}, permute_trial},
      {"moveaxis", Types::every, {}, moveaxis_trial},
      {"transpose", Types::every, {}, transpose_trial},
      {"unsqueeze", Types::every, {}, unsqueeze_trial},
      {"squeeze", Types::every, {}, squeeze_trial},
      {"broadcast_to", Types::every, {}, broadcast_trial},
      {"flip", Types::every, {}, flip_trial},
      {"contiguous", Types::every, large_elementwise(), contiguous_trial},
      {"to", Types::every, large_moves(), round_trip_trial},
      {"unbind", Types::every, {}, unbind_trial},
      {"chunk", Types::every, {}, chunk_trial},
      {"split", Types::every, {}, split_trial},
  };
  records.insert(records.end(), added.begin(), added.end());
}

}  // namespace mt::test
