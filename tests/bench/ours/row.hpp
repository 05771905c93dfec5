// A row of the benchmark: its inputs, our way to do its job, and what is asked of it.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "mt/tensor.hpp"

namespace mt::bench {

/// One tensor or several. Nothing is allocated for one, as that would show in the smallest rows' times.
using Results = std::variant<detail::Tensor, std::vector<detail::Tensor>>;

template <class T>
Results results_of(MaskedTensor<T> result) {
  return detail::Tensor(detail::take(result));
}

template <class T>
Results results_of(std::vector<MaskedTensor<T>> results) {
  std::vector<detail::Tensor> all;
  all.reserve(results.size());
  for (MaskedTensor<T>& each : results) all.push_back(detail::take(each));
  return all;
}

struct Workload {
  /// In the order in which the peers' formulas take them.
  std::vector<detail::Tensor> inputs;
  std::function<Results()> run;
  /// What the operation must read and write, at the least.
  double bytes;
};

/// The call `operation(inputs...)`. The workload keeps the inputs, so the result never takes their memory.
template <class Operation, class... T>
Workload workload(double bytes, Operation operation, const MaskedTensor<T>&... inputs) {
  const auto run = [operation, inputs...] { return results_of(operation(inputs...)); };
  return {{detail::unwrap(inputs)...}, run, bytes};
}

/// Ratios within one run. Zero asks nothing.
struct Target {
  /// The least share of the copy's speed.
  double of_copy = 0;
  /// The least speed-up over the best peer.
  double over_peer = 0;
  /// The most time, as a multiple of the baseline's.
  double time = 0;
  /// The same for each byte that must move.
  double time_per_byte = 0;
  /// The most peak memory, as a multiple of the baseline's.
  double memory = 0;
  /// The most that is allocated beside the result, as a share of `Workload::bytes`.
  double scratch = 0;
  bool starts_no_thread = false;
};

struct Row {
  std::string group;
  std::string name;
  /// What the peers are asked for: the name of a formula, and the numbers that it takes after the inputs.
  std::string job;
  /// Makes the inputs, and is only called if the row is run.
  std::function<Workload()> prepare;
  Target target = {};
  /// A row that takes turns with this one, so that the ratio of their times is free of the machine's drift.
  std::optional<std::size_t> baseline = {};
  /// Multiplies `Settings::repeat`.
  index_t repeat = 1;
};

/// Gives the row's number.
std::size_t add_row(Row row);
const std::vector<Row>& rows();

void add_headline();
/// The groups `jobs` and `more-jobs`.
void add_jobs();
void add_analysis();
void add_gradients();
void add_loops();
void add_more();
void add_cliffs();
void add_more_cliffs();
void add_padding();
/// The groups `dense`, `small` and `scale`. The last is made from the headline rows.
void add_limits();
/// This is made from the rows of `headline` and `small`.
void add_python();

}  // namespace mt::bench
