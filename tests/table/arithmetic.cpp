// Records of the arithmetic and bitwise operations.
#include "reference/arithmetic.hpp"

#include "mt/map.hpp"
#include "support/settings.hpp"
#include "table/binary.hpp"

namespace mt::test {
namespace {

using plain::Arithmetic;

template <Types Set = Types::numeric, class Function>
Record binary(const char* name, const Arithmetic& rule, Function function) {
  return {name, Set, large_elementwise(), [=](Draw& draw) -> Trial {
            const Pair pair = draw_pair(draw, compute_type(draw.type));
            return {pair.inputs(), plain::arithmetic(rule, draw.type, pair.left, pair.right),
                    typed<Set>(draw, pair, function)};
          }};
}

Join draw_join(Draw& draw, Pair& pair) {
  const bool can_be_same = pair.form == Form::tensors && pair.left.shape == pair.right.shape;
  const Join join = draw.random.pick({Join::both, Join::either, Join::either, can_be_same ? Join::same : Join::both});
  if (join == Join::same) pair.right.specified = pair.left.specified;
  draw.note("join", static_cast<index_t>(join));
  return join;
}

/// An operation that takes a `Join`. An infinite `identity` stands for that end of an integer type's range.
template <Types Set = Types::numeric, class Function>
Record joined(const char* name, const Arithmetic& rule, Real identity, Function function) {
  return {name, Set, large_elementwise(), [=](Draw& draw) -> Trial {
            Pair pair = draw_pair(draw, compute_type(draw.type));
            const Join join = draw_join(draw, pair);
            const TypeInfo& limits = info(draw.type);
            const Real neutral =
                is_floating_type(draw.type) ? identity : std::clamp(identity, limits.lowest, limits.highest);
            const Cell lone_gap = join == Join::either ? Cell(neutral) : gap;
            return {pair.inputs(), plain::arithmetic(rule, draw.type, pair.left, pair.right, lone_gap),
                    typed<Set>(draw, pair, [=](auto a, auto b) { return function(std::move(a), std::move(b), join); })};
          }};
}

Trial copied_sign(Draw& draw) {
  Pair pair = draw_pair(draw, compute_type(draw.type));
  // A GPU widens half types to float, which may turn any NaN into a positive one, as docs/cuda.md allows.
  if (device().is_cuda() && (pair.right.type == DType::float16 || pair.right.type == DType::bfloat16)) {
    std::ranges::replace_if(pair.right.values, [](Real value) { return std::isnan(value); }, not_a_number);
  }
  return {pair.inputs(), plain::arithmetic(rules::copysign(), draw.type, pair.left, pair.right),
          typed<Types::numeric>(draw, pair, [](auto a, auto b) { return copysign(std::move(a), std::move(b)); })};
}

Array clamped(const Array& x, const Array& low, const Array& high) {
  return plain::within(0, plain::map(x.type, x, low, high, [](Cell value, Cell least, Cell most) {
                         return value && least && most ? Cell(plain::smaller(plain::larger(*value, *least), *most))
                                                       : gap;
                       }));
}

Trial clamp_to_numbers(Draw& draw) {
  const Array x = draw.array();
  const Real low = draw.number(draw.type);
  const Real high = draw.number(draw.type);
  return {{x}, clamped(x, single(x.type, low), single(x.type, high)), typed(draw, [=](auto in) {
            return clamp(in[0], in.number(low), in.number(high));
          })};
}

Trial clamp_to_tensors(Draw& draw) {
  const Array x = draw.array();
  const Array low = draw.array(draw.type, draw.broadcastable(draw.shape));
  const Array high = draw.array(draw.type, draw.broadcastable(draw.shape));
  return {{x, low, high},
          clamped(x, low, high),
          typed(draw, [](auto in) { return clamp(in[0], in[1], in[2]); }),
          typed(draw, [](auto in) { return minimum(maximum(in[0], in[1]), in[2]); })};
}

Trial mapped_product(Draw& draw) {
  const Array a = draw.array();
  const Array b = draw.array(draw.type, draw.broadcastable(draw.shape));
  return {{a, b}, plain::arithmetic(rules::multiply(), draw.type, a, b), typed<Types::floating>(draw, [](auto in) {
            return mt::map<typename decltype(in)::type>([](auto x, auto y) { return x * y; }, in[0], in[1]);
          })};
}

}  // namespace

void add_arithmetic(Table& records) {
  const Table added = {
      // In floating addition the identity is -0: adding +0 would turn -0 into +0.
      joined("add", rules::add(), -0.0,
             [](auto a, auto b, Join join) { return add(std::move(a), std::move(b), join); }),
      joined("subtract", rules::subtract(), 0,
             [](auto a, auto b, Join join) { return subtract(std::move(a), std::move(b), join); }),
      joined("multiply", rules::multiply(), 1,
             [](auto a, auto b, Join join) { return multiply(std::move(a), std::move(b), join); }),
      joined("divide", rules::divide(), 1,
             [](auto a, auto b, Join join) { return divide(std::move(a), std::move(b), join); }),
      joined<Types::every>("minimum", rules::minimum(), infinity,
                           [](auto a, auto b, Join join) { return minimum(std::move(a), std::move(b), join); }),
      joined<Types::every>("maximum", rules::maximum(), -infinity,
                           [](auto a, auto b, Join join) { return maximum(std::move(a), std::move(b), join); }),
      binary("floor_divide", rules::floor_divide(),
             [](auto a, auto b) { return floor_divide(std::move(a), std::move(b)); }),
      binary("remainder", rules::remainder(), [](auto a, auto b) { return remainder(std::move(a), std::move(b)); }),
      binary("fmod", rules::fmod(), [](auto a, auto b) { return fmod(std::move(a), std::move(b)); }),
      binary("pow", rules::pow(), [](auto a, auto b) { return pow(std::move(a), std::move(b)); }),
      binary("atan2", rules::atan2(), [](auto a, auto b) { return atan2(std::move(a), std::move(b)); }),
      binary("hypot", rules::hypot(), [](auto a, auto b) { return hypot(std::move(a), std::move(b)); }),
      {"copysign", Types::numeric, large_elementwise(), copied_sign},
      binary("operator+", rules::add(), [](auto a, auto b) { return std::move(a) + std::move(b); }),
      binary("operator-", rules::subtract(), [](auto a, auto b) { return std::move(a) - std::move(b); }),
      binary("operator*", rules::multiply(), [](auto a, auto b) { return std::move(a) * std::move(b); }),
      binary("operator/", rules::divide(), [](auto a, auto b) { return std::move(a) / std::move(b); }),
      binary("operator%", rules::remainder(), [](auto a, auto b) { return std::move(a) % std::move(b); }),
      binary<Types::integral>("operator&", rules::bit_and(),
                              [](auto a, auto b) { return std::move(a) & std::move(b); }),
      binary<Types::integral>("operator|", rules::bit_or(), [](auto a, auto b) { return std::move(a) | std::move(b); }),
      binary<Types::integral>("operator^", rules::bit_xor(),
                              [](auto a, auto b) { return std::move(a) ^ std::move(b); }),
      {"clamp", Types::every, large_elementwise(), clamp_to_tensors},
      {"clamp to numbers", Types::every, large_elementwise(), clamp_to_numbers},
  };
  records.insert(records.end(), added.begin(), added.end());
  // On a GPU it needs nvcc, and so has its own checks in map/map_kernels.cu.
  if (!device().is_cuda()) records.push_back({"map", Types::floating, large_elementwise(), mapped_product});
}

}  // namespace mt::test
