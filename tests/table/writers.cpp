// Records of the writers. Each writes to its first input and returns it, so a write that shows through breaks law 6.
#include <algorithm>

#include "reference/arithmetic.hpp"
#include "table/region.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

/// The `Call` of `write(target, in)`. If that throws, the target goes back among the inputs, for a check to see.
template <Types Set = Types::every, class Write>
Call writing(const Draw& draw, Write write) {
  return typed<Set>(draw, [=](auto in) {
    auto target = in[0];
    try {
      write(target, in);
    } catch (...) {
      in.tensors[0] = untyped(std::move(target));
      throw;
    }
    return target;
  });
}

Trial set_trial(Draw& draw) {
  Position position;
  std::vector<plain::Cut> cuts;
  for (index_t& extent : draw.shape) {
    extent = std::max<index_t>(extent, 1);
    position.push_back(draw.random.between(-extent, extent - 1));
    cuts.push_back({.start = position.back(), .is_position = true});
  }
  draw.note("position", position);
  const Array x = draw.array();
  const Cell value = draw.random.chance(0.5) ? Cell(draw.number(draw.type)) : gap;
  return {{x}, plain::assign(x, cuts, single(x.type, value)), writing(draw, [=](auto& target, auto in) {
            value ? target.set(position, in.number(*value)) : target.set(position, na);
          })};
}

Trial assign_trial(Draw& draw) {
  const Array x = draw.array();
  const Region region = draw_region(draw);
  const Array values = draw.array(x.type, draw.broadcastable(plain::slice(x, region.cuts).shape));
  return {{x, values}, plain::assign(x, region.cuts, values), writing(draw, [=](auto& target, auto in) {
            target.assign(region.slices, in[1]);
          })};
}

Trial assign_number_trial(Draw& draw) {
  const Array x = draw.array();
  const Region region = draw_region(draw);
  const Cell value = draw.random.chance(0.5) ? Cell(draw.number(draw.type)) : gap;
  return {{x}, plain::assign(x, region.cuts, single(x.type, value)), writing(draw, [=](auto& target, auto in) {
            value ? target.assign(region.slices, in.number(*value)) : target.assign(region.slices, na);
          })};
}

template <Types Set, class Update>
Record compound(const char* name, const plain::Arithmetic& rule, Update update) {
  return {name, Set, large_elementwise(), [=](Draw& draw) -> Trial {
            const Array x = draw.array();
            const Cell number = !draw.hint && draw.random.chance(0.3) ? Cell(draw.number(draw.type)) : gap;
            const Array other =
                number ? single(compute_type(x.type), number) : draw.array(x.type, draw.broadcastable(x.shape));
            return {number ? std::vector{x} : std::vector{x, other}, plain::arithmetic(rule, x.type, x, other),
                    writing<Set>(draw, [=](auto& target, auto in) {
                      number ? update(target, in.number(*number)) : update(target, in[1]);
                    })};
          }};
}

}  // namespace

void add_writers(Table& records) {
  const Table added = {
      {"set", Types::every, {}, set_trial},
      {"assign", Types::every, large_moves(), assign_trial},
      {"assign a number", Types::every, large_moves(), assign_number_trial},
      compound<Types::numeric>("operator+=", rules::add(), [](auto& x, auto other) { x += std::move(other); }),
      compound<Types::numeric>("operator-=", rules::subtract(), [](auto& x, auto other) { x -= std::move(other); }),
      compound<Types::numeric>("operator*=", rules::multiply(), [](auto& x, auto other) { x *= std::move(other); }),
      compound<Types::floating>("operator/=", rules::divide(), [](auto& x, auto other) { x /= std::move(other); }),
      compound<Types::integral>("operator&=", rules::bit_and(), [](auto& x, auto other) { x &= std::move(other); }),
      compound<Types::integral>("operator|=", rules::bit_or(), [](auto& x, auto other) { x |= std::move(other); }),
      compound<Types::integral>("operator^=", rules::bit_xor(), [](auto& x, auto other) { x ^= std::move(other); }),
  };
  for (Record record : added) {
    record.draw = [draw_trial = record.draw](Draw& draw) {
      Trial trial = draw_trial(draw);
      trial.writes = true;
      return trial;
    };
    records.push_back(std::move(record));
  }
}

}  // namespace mt::test
