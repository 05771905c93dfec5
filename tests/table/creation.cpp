// Records of the calls that make a tensor. Those that imitate one must take nothing from its values or its gaps.
#include <algorithm>

#include "reference/random.hpp"
#include "support/settings.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

Array constant(const Draw& draw, Cell value) {
  return tabulate(draw.type, draw.shape, [=](const Position& /*position*/) { return value; });
}

/// The records of `make(in, shape)` and of `imitate(in)`, which both give `value` everywhere.
template <class Make, class Imitate>
void add_constant(Table& records, const std::string& name, Cell value, Make make, Imitate imitate) {
  records.push_back({name, Types::every, {}, [=](Draw& draw) -> Trial {
                       const Shape shape = draw.shape;
                       return {{}, constant(draw, value), typed(draw, [=](auto in) { return make(in, shape); })};
                     }});
  records.push_back({name + "_like", Types::every, {}, [=](Draw& draw) -> Trial {
                       return {{draw.array()}, constant(draw, value), typed(draw, imitate)};
                     }});
}

Trial full_trial(Draw& draw) {
  const Shape shape = draw.shape;
  const Real value = draw.number(draw.type);
  return {{}, constant(draw, value), typed(draw, [=]<class T>(Inputs<T> in) {
            return full<T>(shape, in.number(value), device());
          })};
}

Trial full_like_trial(Draw& draw) {
  const Array x = draw.array();
  const Real value = draw.number(draw.type);
  return {{x}, constant(draw, value), typed(draw, [=](auto in) { return full_like(in[0], in.number(value)); })};
}

Trial arange_trial(Draw& draw) {
  const index_t most = info(draw.type).bytes == 1 ? 128 : 32768;  // so that int8 and int16 hold the last
  const index_t stop = draw.note("stop", std::min(product(draw.shape), most));
  const auto rule = [](const Position& position) { return Cell(static_cast<Real>(position[0])); };
  return {{}, tabulate(draw.type, {stop}, rule), typed<Types::numeric>(draw, [=]<class T>(Inputs<T> /*in*/) {
            return arange<T>(stop, device());
          })};
}

/// The step is a power of two, so that every value is exact before it is rounded to its type.
Trial linspace_trial(Draw& draw) {
  const index_t n = draw.note("n", product(draw.shape));
  const auto first = static_cast<double>(draw.note("first", draw.random.between(-9, 9)));
  const auto value = [=](index_t i) { return first + 0.25 * static_cast<double>(i); };
  const auto rule = [&](const Position& position) { return Cell(value(position[0])); };
  return {{}, tabulate(draw.type, {n}, rule), typed<Types::floating>(draw, [=]<class T>(Inputs<T> /*in*/) {
            return linspace<T>(first, value(n - 1), n, device());
          })};
}

Trial eye_trial(Draw& draw) {
  const index_t n = draw.note("n", product(draw.shape) % 70);
  const auto rule = [](const Position& position) { return Cell(position[0] == position[1] ? 1 : 0); };
  return {{}, tabulate(draw.type, {n, n}, rule), typed(draw, [=]<class T>(Inputs<T> /*in*/) {
            return eye<T>(n, device());
          })};
}

/// A record of `make(in, shape, seed)`.
template <class Make>
Record random_record(const char* name, Array (*reference)(DType, const Extents&, std::uint64_t), Make make) {
  return {name, Types::floating, {{{70001}}}, [=](Draw& draw) -> Trial {
            const Shape shape = draw.shape;
            const std::uint64_t seed = draw.random.bits();
            return {{}, reference(draw.type, draw.shape, seed), typed<Types::floating>(draw, [=](auto in) {
                      return make(in, shape, seed);
                    })};
          }};
}

}  // namespace

void add_creation(Table& records) {
  add_constant(
      records, "zeros", 0, []<class T>(Inputs<T> /*in*/, const Shape& shape) { return zeros<T>(shape, device()); },
      [](auto in) { return zeros_like(in[0]); });
  add_constant(
      records, "ones", 1, []<class T>(Inputs<T> /*in*/, const Shape& shape) { return ones<T>(shape, device()); },
      [](auto in) { return ones_like(in[0]); });
  add_constant(
      records, "unspecified", gap,
      []<class T>(Inputs<T> /*in*/, const Shape& shape) { return unspecified<T>(shape, device()); },
      [](auto in) { return unspecified_like(in[0]); });
  const Table added = {
      {"full", Types::every, {{{70001}}}, full_trial},
      {"full_like", Types::every, {}, full_like_trial},
      {"arange", Types::numeric, {}, arange_trial},
      {"linspace", Types::floating, {{{70001}}}, linspace_trial},
      {"eye", Types::every, {}, eye_trial},
      random_record("uniform", plain::uniform,
                    []<class T>(Inputs<T> /*in*/, const Shape& shape, std::uint64_t seed) {
                      return uniform<T>(shape, seed, device());
                    }),
      random_record("normal", plain::normal,
                    []<class T>(Inputs<T> /*in*/, const Shape& shape, std::uint64_t seed) {
                      return normal<T>(shape, seed, device());
                    }),
  };
  records.insert(records.end(), added.begin(), added.end());
}

}  // namespace mt::test
