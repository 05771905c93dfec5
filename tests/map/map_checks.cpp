#include "map/map_checks.hpp"

#include <doctest/doctest.h>

#include <string>

#include "support/random.hpp"
#include "support/settings.hpp"
#include "support/snapshot.hpp"

namespace mt::test {
namespace {

/// `shape`, or one that broadcasts to it.
Extents operand_shape(Extents shape, Random& random) {
  if (random.chance(0.6)) return shape;
  shape.erase(shape.begin(), shape.begin() + random.between(0, std::ssize(shape)) / 2);
  for (index_t& extent : shape) extent = random.chance(0.5) ? 1 : extent;
  return shape;
}

Array draw_operand(DType type, const Extents& shape, Random& random) {
  const double gaps = random.pick({0.0, 0.0, 0.2, 0.2, 0.5, 0.99, 1.0});
  const index_t run = random.pick({1, 1, 150, 5000});
  Array x(type, shape);
  bool is_gap = false;
  for (index_t i = 0, size = product(shape); i < size; ++i) {
    if (i % run == 0) is_gap = random.chance(gaps);
    x.push(is_gap ? gap : Cell(type == DType::boolean ? random.between(0, 1) : random.between(2, 9)));
  }
  return x;
}

Array expected_result(const MapCase& each, const Extents& shape, const std::vector<Array>& inputs) {
  std::vector<std::vector<index_t>> places;
  for (const Array& input : inputs) {
    Extents strides = row_major_strides(input.shape);
    for (int axis = 0; axis < input.rank(); ++axis) strides[axis] *= input.shape[axis] == 1 ? 0 : 1;
    strides.insert(strides.begin(), shape.size() - strides.size(), 0);
    places.push_back(offsets(shape, strides));
  }
  Array expected(each.result, shape);
  std::vector<Real> arguments(inputs.size());
  for (index_t i = 0, size = product(shape); i < size; ++i) {
    bool specified = true;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      specified = specified && inputs[k].specified[places[k][i]] != 0;
      arguments[k] = inputs[k].values[places[k][i]];
    }
    expected.push(specified ? Cell(each.element(arguments)) : gap);
  }
  return expected;
}

void check_shape(const MapCase& each, const Extents& shape, Random& random) {
  const index_t whole = random.between(0, std::ssize(each.inputs) - 1);
  std::vector<Array> arrays;
  std::vector<Tensor> tensors;
  std::string described;
  for (const DType type : each.inputs) {
    const Extents extents = std::ssize(arrays) == whole ? shape : operand_shape(shape, random);
    const Placement placement{random.pick(every_layout()), random.pick(every_layout()), random.pick(every_poison())};
    tensors.push_back(place(arrays.emplace_back(draw_operand(type, extents, random)), placement));
    described += std::string(info(type).name) + text(extents) + " " + text(placement) + "; ";
  }
  CAPTURE(described);
  CHECK(difference(Snapshot(each.call(tensors)), expected_result(each, shape, arrays)) == "");
}

}  // namespace

void check_map(const MapCase& each) {
  Random random(seed(), info(each.inputs.front()).name);
  const std::vector<Extents> shapes = {{},   {0},    {3, 0, 2}, {1},       {63},     {64},
                                       {65}, {4, 1}, {7, 19},   {3, 5, 9}, {70, 67}, {2, 1, 3, 2, 2, 1, 3, 2}};
  for (int round = 0; round <= 2 * scale(); ++round) {
    for (const Extents& shape : shapes) check_shape(each, shape, random);
  }
  if (large_cases() && each.inputs.size() == 2) {
    const ThreadScope threads(3);
    check_shape(each, {331, 307}, random);
  }
}

}  // namespace mt::test
