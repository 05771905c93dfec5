// Records whose operands differ in type. Conversion is shared by all elementwise operations, so a few stand for the
// rest, each with every pair of types.
#include <functional>

#include "reference/arithmetic.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

template <class A, class B>
constexpr bool have_common_type = !(std::is_same_v<A, std::uint64_t> && std::signed_integral<B>) &&
                                  !(std::is_same_v<B, std::uint64_t> && std::signed_integral<A>);

/// `function(in, other)`, where `in` has the type of the case and `other` has `other_type`.
template <Types Set, class Function>
Call typed_twice(const Draw& draw, DType other_type, Function function) {
  return typed<Set>(
      draw, [=](auto in) { return call_as(other_type, in.tensors, [&](auto other) { return function(in, other); }); });
}

/// An operation on two tensors, whose reference is `expected(common type, a, b)`.
template <Types Set, class Function>
Record mixed(const char* name, const std::function<Array(DType, const Array&, const Array&)>& expected,
             Function function) {
  return {name, Set, large_elementwise(), [=](Draw& draw) -> Trial {
            DType other_type = draw.type;
            while (other_type == draw.type || !can_meet(draw.type, other_type)) {
              other_type = draw.random.pick(members(Types::every));
            }
            const Array a = draw.array();
            const Array b = draw.array(other_type, draw.broadcastable(draw.shape));
            return {{a, b},
                    expected(promoted(a.type, b.type), a, b),
                    typed_twice<Set>(draw, other_type, [=]<class A, class B>(Inputs<A> in, Inputs<B> other) {
                      if constexpr (have_common_type<A, B>) {
                        return function(in[0], other[1]);
                      } else {
                        return Tensor();
                      }
                    })};
          }};
}

Array difference(DType common, const Array& a, const Array& b) {
  return plain::arithmetic(rules::subtract(), common, a, b);
}

Array is_less(DType common, const Array& a, const Array& b) { return plain::compare(std::less<>(), common, a, b); }

Array first_specified(DType common, const Array& a, const Array& b) {
  return plain::map(common, a, b, [](Cell value, Cell fallback) { return value ? value : fallback; });
}

Record cast_to(DType target) {
  return {std::string("cast to ") + info(target).name, Types::every, {{{3, 22001}}}, [=](Draw& draw) -> Trial {
            const Array x = draw.array();
            return {{x}, plain::cast(x, target), typed_twice<Types::every>(draw, target, [](auto in, auto other) {
                      return cast<typename decltype(other)::type>(in[0]);
                    })};
          }};
}

Trial times_a_fraction(Draw& draw) {
  const Array x = draw.array();
  const auto factor = static_cast<double>(draw.number(DType::float64));
  return {{x},
          plain::arithmetic(rules::multiply(), DType::float64, x, single(DType::float64, factor)),
          typed<Types::integral>(draw, [=](auto in) { return in[0] * factor; })};
}

Trial against_any_integer(Draw& draw) {
  const Array x = draw.array();
  const auto bound = static_cast<std::int64_t>(draw.number(DType::int64));
  return {{x},
          plain::compare(std::greater_equal<>(), DType::int64, x, single(DType::int64, bound)),
          typed<Types::integral>(draw, [=](auto in) { return in[0] >= bound; })};
}

}  // namespace

void add_mixed_types(Table& records) {
  const Table added = {
      mixed<Types::numeric>("operator- of two types", difference,
                            [](auto a, auto b) { return std::move(a) - std::move(b); }),
      mixed<Types::every>("operator< of two types", is_less,
                          [](auto a, auto b) { return std::move(a) < std::move(b); }),
      mixed<Types::every>("coalesce of two types", first_specified,
                          [](auto a, auto b) { return coalesce(std::move(a), std::move(b)); }),
      {"operator* by a fraction", Types::integral, large_elementwise(), times_a_fraction},
      {"operator>= any integer", Types::integral, large_elementwise(), against_any_integer},
  };
  records.insert(records.end(), added.begin(), added.end());
  for (const DType target : members(Types::every)) records.push_back(cast_to(target));
}

}  // namespace mt::test
