// Every record of the table as a guest in a program that forks, has small stacks, or sets floating-point modes.
#include <doctest/doctest.h>

#include <algorithm>
#include <cfenv>
#include <cmath>

#include "laws/driver.hpp"
#include "support/child.hpp"
#include "support/float_modes.hpp"
#include "support/settings.hpp"
#include "support/small_stack.hpp"

namespace mt::test {
namespace {

Snapshot run_in(Mode mode, int threads, const Case& drawn, const std::vector<Tensor>& inputs) {
  const ThreadScope team(threads);
  const Tensor result = [&] {
    const ModeScope scope(mode);
    return drawn.run(inputs);
  }();
  return Snapshot(result);
}

/// The expected result, with room for every rounding to go the same way. That includes the rounding of a number among
/// the arguments, and of a quantile's place, so the room is in units of the largest value that takes part.
Array with_directed_errors(const Trial& trial) {
  Array expected = trial.expected;
  if (!is_floating_type(expected.type)) return expected;
  Real largest = 8;
  for (const Array& input : trial.inputs) {
    for (index_t i = 0; i < input.size(); ++i) largest = std::max(largest, std::abs(input[i].value_or(0)));
  }
  expected.slack.resize(expected.values.size());
  for (index_t i = 0; i < expected.size(); ++i) {
    const Real size = std::max(std::abs(expected.values[i]), largest);
    expected.slack[i] = 2 * expected.slack[i] + std::ldexp(size, 3 - info(expected.type).digits);
  }
  return expected;
}

void is_right_in_other_modes(Case& drawn) {
  const std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
  const Array expected = with_directed_errors(drawn.trial());
  for (const Mode mode : {Mode::upward, Mode::downward, Mode::toward_zero}) {
    require_no(difference(run_in(mode, 1, drawn, inputs), expected), "in mode " + std::to_string(int(mode)));
  }
}

/// The parent has threads already when the mode is set, and when it forks.
void is_the_same_on_any_thread_or_process(Case& drawn) {
  const std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
  const ThreadScope team(3);
  Tensor result;
  run_on_small_stack([&] { result = drawn.run(inputs); });
  drawn.require_right(result, "on a small stack");
  const Mode mode = drawn.random().pick({Mode::upward, Mode::downward, Mode::toward_zero, Mode::flush_to_zero});
  require_no(difference(run_in(mode, 3, drawn, inputs), run_in(mode, 1, drawn, inputs)),
             "on three threads in mode " + std::to_string(int(mode)));
  require_no(problem_in_child([&] { require_no(difference(Snapshot(drawn.run(inputs)), Snapshot(result)), ""); }),
             "after fork");
}

bool is_finite(const Array& x) {
  for (index_t i = 0; i < x.size(); ++i) {
    if (!std::isfinite(x[i].value_or(0))) return false;
  }
  return true;
}

/// A trap would end the suite without naming the case, so the flags are asked first.
void springs_no_trap(Case& drawn) {
  if (!is_finite(drawn.trial().expected) || !std::ranges::all_of(drawn.trial().inputs, is_finite)) return;
  const std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
  std::feclearexcept(FE_ALL_EXCEPT);
  static_cast<void>(drawn.run(inputs));
  require_that(std::fetestexcept(FE_INVALID) == 0, "it raised FE_INVALID");
  require_that(std::fetestexcept(FE_DIVBYZERO) == 0, "it raised FE_DIVBYZERO");
  require_that(std::fetestexcept(FE_OVERFLOW) == 0, "it raised FE_OVERFLOW");
  require_no(difference(run_in(Mode::traps, 3, drawn, inputs), drawn.trial().expected), "with traps on");
}

/// The cases of `plan`, with the first input all gaps, or with whole lines of gaps.
Plan with_empty_lines(const Plan& plan) {
  return [=](const Record& record, Random& random) {
    std::vector<Request> requests = plan(record, random);
    for (Request& request : requests) {
      request.pattern = random.pick({Pattern::all_false, Pattern::whole_axes, Pattern::few_true});
    }
    return requests;
  };
}

}  // namespace

// A GPU has no modes or traps and does not survive a fork, and the simulator runs its threads on the caller's stack.
TEST_SUITE("host" * doctest::skip(device().is_cuda())) {
  TEST_CASE(
      "every call is right on a stack of 128 KiB and in a forked child, and its threads follow the caller's mode") {
    check_every_record(
        [](const Record& record, Random& random) {
          std::vector<Request> requests = each_large_case(record, random);
          random.shuffle(requests);
          requests.resize((requests.size() + 2) / 3);
          requests.push_back(random.pick(small_cases(1, Values::special)(record, random)));
          return requests;
        },
        is_the_same_on_any_thread_or_process);
  }

  TEST_CASE("every call of every type fits on a stack of 128 KiB") {
    check_every_record(small_cases(1), [](Case& drawn) {
      const std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
      Tensor result;
      run_on_small_stack([&] { result = drawn.run(inputs); });
      drawn.require_right(result);
    });
  }

  TEST_CASE("every call is right in each rounding mode") {
    check_every_record(small_cases(2), is_right_in_other_modes);
    check_every_record(small_cases(1), fused(is_right_in_other_modes));
  }

  TEST_CASE("with traps on, no call that takes and gives finite numbers springs one, though whole lines are gaps") {
    check_every_record(with_empty_lines(small_cases(4)), springs_no_trap);
    check_every_record(with_empty_lines(small_cases(1)), fused(springs_no_trap));
    check_every_record(with_empty_lines(some_large_cases(8)), springs_no_trap);
  }
}

}  // namespace mt::test
