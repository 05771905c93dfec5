// Runs a check over the cases of every record, and reports the first failure of each with what is needed to repeat it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/placement.hpp"
#include "support/snapshot.hpp"
#include "table/table.hpp"

namespace mt::test {

/// One drawn case, with the means to run and judge it.
class Case {
 public:
  Case(Trial trial, std::string family, Random& random)
      : trial_(std::move(trial)), family_(std::move(family)), random_(random) {}

  [[nodiscard]] const Trial& trial() const { return trial_; }
  [[nodiscard]] const std::string& family() const { return family_; }
  [[nodiscard]] Random& random() const { return random_; }

  /// How the inputs were last laid out.
  [[nodiscard]] const std::string& arrangement() const { return arrangement_; }

  /// A layout for the data and one for the mask of each input.
  [[nodiscard]] std::vector<Placement> any_placements() const;

  std::vector<Tensor> place_inputs(const std::vector<Placement>& placements);
  std::vector<Tensor> place_inputs(const Placement& for_all = {});

  /// Calls the operation. Copied arguments are lvalues to it, and moved ones are rvalues.
  [[nodiscard]] Tensor run(std::vector<Tensor> arguments) const;

  /// From now on `run` calls the operation inside `fuse`, between steps that change nothing. So it reads planes that
  /// are not computed yet, and is read by a step that may join it.
  void start_fusing();

  /// Fails unless `result` is the reference's answer.
  void require_right(const Tensor& result, const std::string& circumstance = "") const;

  /// Fails unless `inputs`, which may be the first few, hold what was drawn.
  void require_unchanged(const std::vector<Tensor>& inputs, const std::string& circumstance) const;

 private:
  Trial trial_;
  std::string family_;
  Random& random_;
  std::string arrangement_;
  std::optional<std::uint64_t> fusion_seed_;
};

/// Fails the case, unless there is no `problem`.
void require_no(const std::string& problem, const std::string& circumstance);

inline void require_that(bool holds, const std::string& otherwise) { require_no(holds ? "" : otherwise, ""); }

/// Writes to `x` with each kind of writer, so that every element changes whatever it was.
void scribble(Tensor& x);

struct Request {
  DType type;
  Outline outline;
  Pattern pattern;
  Values values = Values::ordinary;
};

/// The cases that a check wants of one record.
using Plan = std::function<std::vector<Request>(const Record&, Random&)>;

using Check = std::function<void(Case&)>;

/// The same check, inside `fuse`.
Check fused(const Check& check);

void check_every_record(const Plan& plan, const Check& check);

/// Mostly of rank 4 or less, now and then empty or with one axis of several vectors.
Extents small_shape(Random& random);

/// More often with some values than with none.
Pattern any_pattern(Random& random);

/// `rounds` small cases for each type.
Plan small_cases(int rounds, Values values = Values::ordinary);

/// Each of the record's large cases, with a type of its own and with `float`, whose paths are the most tuned.
/// None at scale 0.
std::vector<Request> each_large_case(const Record& record, Random& random);

/// One in `share` of those, but at least one if there is any, with ordinary values.
Plan some_large_cases(std::size_t share);

}  // namespace mt::test
