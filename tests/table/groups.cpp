// Records of the grouped reductions. The hint is {axis, groups}.
#include "reference/groups.hpp"

#include <cstdint>
#include <set>
#include <utility>

#include "reference/order.hpp"
#include "table/typed.hpp"

namespace mt::test {
namespace {

/// The planning is the same for every reduction, so only one takes the cases whose labels are slow to sort in a
/// simulation.
std::vector<Outline> large_groups(bool with_long_axes) {
  std::vector<Outline> outlines = {{{25, 2, 1400}, {{0, 12}}},  // a field by months, in more than one tile
                                   {{70, 1001}, {{1, 40}}},     // the last axis
                                   {{3, 40, 50}, {{1, 3}}}};    // kept axes on both sides
  if (!with_long_axes) return outlines;
  outlines.push_back({{70001}, {{0, 5}}});     // one long series, split into chunks
  outlines.push_back({{66001}, {{0, 9001}}});  // so many groups that threads share them out
  outlines.push_back({{9001, 17}, {{0, 2}}});  // long groups of columns, split into chunks
  return outlines;
}

/// Labels that cycle, come in runs, are random, or are nearly all the same.
Array draw_labels(Draw& draw, index_t length, index_t groups) {
  Random& random = draw.random;
  const DType type = groups > 127 || random.chance(0.5) ? DType::int64 : random.pick({DType::int8, DType::uint32});
  Array labels = draw.array(type, {length});
  if (draw.hint || random.chance(0.5)) {
    const double share_hidden = random.pick({0.0, 0.1});
    for (std::uint8_t& specified : labels.specified) specified = random.chance(share_hidden) ? 0 : 1;
  }
  const index_t kind = draw.note("labels", random.between(0, 3));
  for (index_t i = 0; i < length; ++i) {
    const index_t any = random.between(0, groups - 1);
    const index_t choices[] = {i % groups, i / 7 % groups, any, random.chance(0.9) ? groups / 2 : any};
    labels.values[i] = static_cast<Real>(choices[kind]);
  }
  return labels;
}

struct Arguments {
  int axis;
  index_t groups;
  GroupOptions options;
  GroupVarianceOptions variance;
};

plain::Estimate median_of(const plain::Group& group) { return plain::quantile_of(group, 0.5); }
plain::Estimate ninth_decile_of(const plain::Group& group) { return plain::quantile_of(group, 0.9); }

DType same_type(DType type) { return type; }
DType index_type(DType /*type*/) { return DType::int64; }

/// Fills in the inputs and the answer of `trial`.
Arguments draw_groups(Draw& draw, plain::Reducer reducer, DType result, Trial& trial) {
  draw.fit_rank(1, max_rank);
  const int axis = draw.hint ? static_cast<int>(draw.hint->at(0)) : draw.axis(draw.rank());
  const index_t groups = draw.note("groups", draw.hint ? draw.hint->at(1) : draw.random.pick({1, 2, 3, 5}));
  const index_t ddof = draw.note("ddof", draw.random.pick({0, 0, 1, 2}));
  const index_t min_count = draw.note("min_count", draw.random.pick({0, 1, 1, 1, 2}));
  const bool adds = !std::set<plain::Reducer>{plain::amin, plain::amax, median_of, ninth_decile_of}.contains(reducer);
  const index_t fewest = reducer == plain::count ? 0 : min_count;
  trial.inputs.push_back(adds ? without_extremes(draw.array()) : draw.array());
  trial.inputs.push_back(draw_labels(draw, draw.shape[from_start(axis, draw.rank())], groups));
  trial.expected = plain::reduce_by(trial.inputs[0], trial.inputs[1], groups, result, {{axis}, ddof, fewest}, reducer);
  return {axis, groups, {min_count}, {ddof, min_count}};
}

template <class Function>
Record grouped(const char* name, plain::Reducer reducer, DType (*result)(DType), Function function) {
  return {name, Types::every, large_groups(reducer == plain::var), [=](Draw& draw) {
            Trial trial;
            const Arguments arguments = draw_groups(draw, reducer, result(draw.type), trial);
            trial.call = typed(draw, [=](auto in) {
              const auto with_labels_of = [&]<class L>(L /*type*/) {
                return function(in[0], detail::wrap<L>(std::move(in.tensors[1])), arguments);
              };
              const DType type = in.tensors[1].dtype;
              if (type == DType::int8) return with_labels_of(std::int8_t{});
              return type == DType::uint32 ? with_labels_of(std::uint32_t{}) : with_labels_of(index_t{});
            });
            return trial;
          }};
}

}  // namespace

void add_groups(Table& records) {
  const Table added = {
      grouped("count_by", plain::count, index_type,
              [](const auto& x, const auto& labels, const Arguments& with) {
                return count_by(x, with.axis, labels, with.groups, with.options);
              }),
      grouped("sum_by", plain::sum, type_of_sum,
              [](const auto& x, const auto& labels, const Arguments& with) {
                return sum_by(x, with.axis, labels, with.groups, with.options);
              }),
      grouped("mean_by", plain::mean, type_of_mean,
              [](const auto& x, const auto& labels, const Arguments& with) {
                return mean_by(x, with.axis, labels, with.groups, with.options);
              }),
      grouped("var_by", plain::var, type_of_mean,
              [](const auto& x, const auto& labels, const Arguments& with) {
                return var_by(x, with.axis, labels, with.groups, with.variance);
              }),
      grouped("amin_by", plain::amin, same_type,
              [](const auto& x, const auto& labels, const Arguments& with) {
                return amin_by(x, with.axis, labels, with.groups, with.options);
              }),
      grouped("amax_by", plain::amax, same_type,
              [](const auto& x, const auto& labels, const Arguments& with) {
                return amax_by(x, with.axis, labels, with.groups, with.options);
              }),
  };
  records.insert(records.end(), added.begin(), added.end());
}

void add_group_quantiles(Table& records) {
  records.push_back(
      grouped("median_by", median_of, type_of_mean, [](const auto& x, const auto& labels, const Arguments& with) {
        return median_by(x, with.axis, labels, with.groups, with.options);
      }));
  records.push_back(grouped("quantile_by", ninth_decile_of, type_of_mean,
                            [](const auto& x, const auto& labels, const Arguments& with) {
                              return quantile_by(x, 0.9, with.axis, labels, with.groups, with.options);
                            }));
  records.back().large = {{{9001}, {{0, 300}}}};  // groups of many sizes
}

}  // namespace mt::test
