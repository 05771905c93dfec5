// Records of the operations that join, pad, roll and repeat tensors.
#include <algorithm>

#include "reference/moves.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

/// The main operand and up to three more, whose extents differ from its own along the axes `free`.
std::vector<Array> draw_parts(Draw& draw, const Extents& free) {
  std::vector<Array> parts = {draw.array()};
  for (index_t more = draw.random.between(0, parts[0].size() > 10000 ? 1 : 3); more > 0; --more) {
    Extents shape = draw.shape;
    for (const index_t axis : free) shape[axis] = draw.random.between(0, shape[axis] + (free.size() < 5 ? 2 : 0));
    parts.push_back(draw.array(draw.type, shape));
  }
  draw.random.shuffle(parts);
  return parts;
}

Trial stack_trial(Draw& draw) {
  draw.fit_rank(0, max_rank - 1);
  const int axis = draw.axis(draw.rank() + 1);
  const std::vector<Array> parts = draw_parts(draw, {});
  return {parts, plain::stack(parts, axis), typed(draw, [=](auto in) { return stack(in.all(), axis); }),
          typed(draw, [=](auto in) {
            auto tensors = in.all();
            for (auto& tensor : tensors) tensor = unsqueeze(tensor, axis);
            return cat(tensors, axis);
          })};
}

Trial cat_trial(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const int axis = draw.axis(draw.rank());
  const std::vector<Array> parts = draw_parts(draw, {from_start(axis, draw.rank())});
  return {parts, plain::cat(parts, axis), typed(draw, [=](auto in) { return cat(in.all(), axis); })};
}

Trial hstack_trial(Draw& draw) {
  const int axis = draw.rank() > 1 ? 1 : 0;
  const std::vector<Array> parts = draw_parts(draw, draw.rank() > 0 ? Extents{axis} : Extents{});
  return {parts, plain::cat(plain::at_least(1, parts), axis), typed(draw, [](auto in) { return hstack(in.all()); })};
}

Trial vstack_trial(Draw& draw) {
  const std::vector<Array> parts = draw_parts(draw, draw.rank() > 1 ? Extents{0} : Extents{});
  return {parts, plain::cat(plain::at_least(2, parts), 0), typed(draw, [](auto in) { return vstack(in.all()); })};
}

Trial stack_padded_trial(Draw& draw) {
  draw.fit_rank(0, max_rank - 1);
  Extents every_axis;
  for (int axis = 0; axis < draw.rank(); ++axis) every_axis.push_back(axis);
  const std::vector<Array> parts = draw_parts(draw, every_axis);
  return {parts, plain::stack_padded(parts), typed(draw, [](auto in) { return stack_padded(in.all()); })};
}

Trial pad_trial(Draw& draw) {
  const Array x = draw.array();
  Extents before(x.shape.size(), 0);
  Extents after = before;
  // No more than three axes grow, or a tensor of high rank would be huge.
  for (int left = std::min(x.rank(), 3); left > 0; --left) {
    const index_t axis = draw.random.between(0, x.rank() - 1);
    before[axis] = draw.random.between(0, 2);
    after[axis] = draw.random.between(0, 2);
  }
  draw.note("before", before);
  draw.note("after", after);
  const Cell value = draw.random.chance(0.5) ? Cell(draw.number(draw.type)) : gap;
  return {{x}, plain::pad(x, before, after, value), typed(draw, [=](auto in) {
            return value ? pad(in[0], before, after, in.number(*value)) : pad(in[0], before, after);
          })};
}

Trial roll_trial(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const Array x = draw.array();
  const int axis = draw.axis(x.rank());
  const index_t reach = 2 * x.shape[from_start(axis, x.rank())] + 1;
  const index_t shift = draw.note("shift", draw.random.between(-reach, reach));
  return {{x}, plain::roll(x, shift, axis), typed(draw, [=](auto in) { return roll(in[0], shift, axis); })};
}

Trial tile_trial(Draw& draw) {
  const Array x = draw.array();
  Extents times(draw.random.between(0, std::min(x.rank() + 2, max_rank)), 1);
  // No more than three axes grow, or a tensor of high rank would be huge.
  for (int left = times.empty() ? 0 : x.size() > 100 ? 1 : 3; left > 0; --left) {
    times[draw.random.between(0, std::ssize(times) - 1)] = draw.random.chance(0.03) ? 0 : draw.random.between(1, 3);
  }
  times = draw.note("repetitions", draw.hint.value_or(times));
  return {{x}, plain::tile(x, times), [=](std::vector<Tensor>& in) { return detail::tile(in[0], times); }};
}

Trial repeat_trial(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const Array x = draw.array();
  const int axis = draw.axis(x.rank());
  const index_t count = draw.note("count", draw.random.pick({0, 1, 2, 2, 3}));
  return {{x}, plain::repeat(x, single(DType::int64, count), axis), [=](std::vector<Tensor>& in) {
            return detail::repeat(in[0], detail::Value(count), axis);
          }};
}

Trial repeat_by_tensor_trial(Draw& draw) {
  draw.fit_rank(1, max_rank);
  const Array x = draw.array();
  const int axis = draw.axis(x.rank());
  const Extents shape =
      draw.random.chance(0.8) ? Extents{x.shape[from_start(axis, x.rank())]} : Extents(draw.random.between(0, 1), 1);
  const Array counts = tabulate(draw.random.pick(members(Types::integers)), shape,
                                [&](const Position&) { return Cell(draw.random.between(0, 3)); });
  return {{x, counts}, plain::repeat(x, counts, axis), [=](std::vector<Tensor>& in) {
            return detail::repeat(in[0], std::move(in[1]), axis);
          }};
}

}  // namespace

void add_stacking(Table& records) {
  const Table added = {
      {"stack", Types::every, large_moves(), stack_trial},
      {"cat", Types::every, large_moves(), cat_trial},
      {"hstack", Types::every, {}, hstack_trial},
      {"vstack", Types::every, {}, vstack_trial},
      {"stack_padded", Types::every, large_moves(), stack_padded_trial},
      {"pad", Types::every, large_moves(), pad_trial},
      {"roll", Types::every, large_moves(), roll_trial},
      {"tile", Types::every, {{{53, 257}, {{2, 3}}}}, tile_trial},
      {"repeat", Types::every, {{{9001, 3}}}, repeat_trial},
      {"repeat by a tensor", Types::every, {{{20001}}}, repeat_by_tensor_trial},
  };
  records.insert(records.end(), added.begin(), added.end());
}

}  // namespace mt::test
