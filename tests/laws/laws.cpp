// The first nine laws, each checked on every record of the table. The tenth is in `gradients.cpp`.
#include <doctest/doctest.h>

#include <cfenv>

#include "laws/driver.hpp"
#include "support/settings.hpp"
#include "support/small_stack.hpp"

namespace mt::test {
namespace {

void matches_reference(Case& drawn) { drawn.require_right(drawn.run(drawn.place_inputs(drawn.any_placements()))); }

struct Observation {
  Snapshot result;
  int exceptions;
};

Observation observe(Case& drawn, std::vector<Placement> placements, Hidden hidden) {
  for (Placement& placement : placements) placement.hidden = hidden;
  const std::vector<Tensor> inputs = drawn.place_inputs(placements);
  std::feclearexcept(FE_ALL_EXCEPT);
  const Tensor result = drawn.run(inputs);
  // A GPU has no such flags.
  const int exceptions = device().is_cuda() ? 0 : std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  return {Snapshot(result), exceptions};
}

void ignores_hidden_values(Case& drawn, const std::vector<Hidden>& poisons) {
  const ThreadScope alone(1);  // each thread has its own exception flags
  const std::vector<Placement> placements = drawn.any_placements();
  const Observation harmless = observe(drawn, placements, Hidden::one);
  for (const Hidden poison : poisons) {
    const Observation poisoned = observe(drawn, placements, poison);
    require_no(difference(poisoned.result, harmless.result), "compared with hiding ones");
    const int raised = poisoned.exceptions & ~harmless.exceptions;
    require_no((raised & FE_INVALID) != 0 ? "a hidden value raised FE_INVALID" : "", "");
    require_no((raised & FE_DIVBYZERO) != 0 ? "a hidden value raised FE_DIVBYZERO" : "", "");
    require_no((raised & FE_OVERFLOW) != 0 ? "a hidden value raised FE_OVERFLOW" : "", "");
  }
}

/// A slot that the operation does not write would show what the allocator last held, which differs between the runs.
void shows_no_stale_memory(Case& drawn) {
  const std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
  const Array& expected = drawn.trial().expected;
  const auto run_after = [&](std::uint8_t stale) {
    const StaleMemory memory({expected.size() * info(expected.type).bytes, expected.size()}, stale);
    return Snapshot(drawn.run(inputs));
  };
  const Snapshot first = run_after(0x5a);
  require_no(difference(run_after(0x33), first, Slots::all), "with other bytes in freed memory");
}

void keeps_tensors_apart(Case& drawn) {
  std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
  Tensor result = drawn.run(inputs);
  drawn.require_unchanged(inputs, "in the call");
  scribble(result);
  drawn.require_unchanged(inputs, "with a write to the result");

  result = drawn.run(inputs);
  for (Tensor& input : inputs) scribble(input);
  drawn.require_right(result, "after writes to the inputs");
}

void never_writes_to_borrowed_memory(Case& drawn) {
  const std::vector<Tensor> owners = drawn.place_inputs(drawn.any_placements());
  std::vector<Tensor> loans;
  loans.reserve(owners.size());
  for (const Tensor& owner : owners) loans.push_back(borrowed(owner));
  Tensor result = drawn.run(std::move(loans));
  drawn.require_right(result, "on borrowed rvalues");
  scribble(result);
  drawn.require_unchanged(owners, "though it was only borrowed");
}

void is_right_with_lvalues_and_rvalues(Case& drawn, std::vector<Tensor> inputs) {
  drawn.require_right(drawn.run(inputs), "on lvalues");
  drawn.require_right(drawn.run(std::move(inputs)), "on rvalues");
}

void is_the_same_in_fuse(Case& drawn) {
  const std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
  const Snapshot plain(drawn.run(inputs));
  drawn.start_fusing();
  const Tensor result = drawn.run(inputs);
  drawn.require_right(result, "inside fuse");
  drawn.require_unchanged(inputs, "inside fuse");
  if (drawn.family() == "elementwise") require_no(difference(Snapshot(result), plain), "compared with the plain run");
}

}  // namespace

TEST_SUITE("laws") {
  TEST_CASE("1 and 3: only specified values count, for every type and every pattern of gaps") {
    const Plan plan = [](const Record& record, Random& random) {
      std::vector<Request> requests;
      for (const DType type : members(record.types)) {
        for (const Pattern pattern : every_pattern()) requests.push_back({type, {small_shape(random)}, pattern});
      }
      return requests;
    };
    check_every_record(plan, [](Case& drawn) {
      drawn.require_right(drawn.run(drawn.place_inputs()));
      drawn.require_right(drawn.run(drawn.place_inputs({.mask = Layout::implicit})));
    });
  }

  TEST_CASE("2: hidden values change no bit of a result and raise no floating-point exception") {
    check_every_record(small_cases(2), [](Case& drawn) { ignores_hidden_values(drawn, every_poison()); });
  }

  TEST_CASE("2: the hidden slots of a result never show stale memory") {
    check_every_record(small_cases(2), shows_no_stale_memory);
  }

  TEST_CASE("4: NaN, infinities and the ends of each range are values like any other") {
    check_every_record(small_cases(6, Values::special), matches_reference);
  }

  TEST_CASE("5: a composite means what its parts mean") {
    check_every_record(small_cases(2, Values::special), [](Case& drawn) {
      if (!drawn.trial().parts) return;
      std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
      drawn.require_right(drawn.run(inputs), "as one call");
      drawn.require_right(drawn.trial().parts(inputs), "from its parts");
    });
  }

  TEST_CASE("6: no call changes an argument, and no write shows through another tensor") {
    check_every_record(small_cases(2), keeps_tensors_apart);
  }

  TEST_CASE("6: borrowed memory is never written") {
    check_every_record(small_cases(1), never_writes_to_borrowed_memory);
  }

  TEST_CASE("7: every layout, and memory that is reused, gives the general answer") {
    check_every_record(small_cases(1), [](Case& drawn) {
      for (const Layout layout : every_layout()) {
        is_right_with_lvalues_and_rvalues(drawn, drawn.place_inputs({.data = layout, .mask = layout}));
      }
    });
  }

  TEST_CASE("7: data and mask may each have a layout of their own, in each operand") {
    check_every_record(small_cases(4), [](Case& drawn) {
      is_right_with_lvalues_and_rvalues(drawn, drawn.place_inputs(drawn.any_placements()));
      is_right_with_lvalues_and_rvalues(drawn, drawn.place_inputs(drawn.any_placements()));
    });
  }

  TEST_CASE("8: large cases are right, and bit-identical for any number of threads" * doctest::skip(!large_cases())) {
    check_every_record(each_large_case, [](Case& drawn) {
      const bool plainly = drawn.random().chance(0.5);
      const std::vector<Tensor> inputs = plainly ? drawn.place_inputs() : drawn.place_inputs(drawn.any_placements());
      const auto run_with = [&](int threads) {
        const ThreadScope scope(threads);
        return Snapshot(drawn.run(inputs));
      };
      const Snapshot alone = run_with(1);
      require_no(difference(alone, drawn.trial().expected), "on one thread");
      for (const int threads : {2, 5}) {
        require_no(difference(run_with(threads), alone), "on " + std::to_string(threads) + " threads");
        // A GPU takes no notice of the count, so one more run shows all there is to see.
        if (device().is_cuda()) break;
      }
    });
  }

  TEST_CASE("2, 6 and 7 hold in large cases too" * doctest::skip(!large_cases())) {
    check_every_record(some_large_cases(6), [](Case& drawn) {
      ignores_hidden_values(drawn, {drawn.random().pick(every_poison())});
      shows_no_stale_memory(drawn);
      drawn.require_right(drawn.run(drawn.place_inputs({.mask = Layout::implicit})), "on rvalues");
    });
  }

  TEST_CASE("9: inside fuse every call gives what it gives outside") {
    check_every_record(small_cases(2), is_the_same_in_fuse);
    check_every_record(small_cases(2, Values::special), is_the_same_in_fuse);
  }

  TEST_CASE("9: hidden values and stale memory do not show inside fuse, and tensors stay apart") {
    check_every_record(small_cases(1), fused([](Case& drawn) {
                         ignores_hidden_values(drawn, {Hidden::signalling_nan, drawn.random().pick(every_poison())});
                         shows_no_stale_memory(drawn);
                         never_writes_to_borrowed_memory(drawn);
                       }));
  }

  TEST_CASE("9: large cases are right inside fuse, for any number of threads" * doctest::skip(!large_cases())) {
    check_every_record(some_large_cases(device().is_cuda() ? 8 : 3), fused([](Case& drawn) {
                         const std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
                         const ThreadScope three(3);
                         const Snapshot result(drawn.run(inputs));
                         require_no(difference(result, drawn.trial().expected), "on three threads");
                         if (device().is_cuda()) return;
                         const ThreadScope one(1);
                         Tensor alone;
                         run_on_small_stack([&] { alone = drawn.run(inputs); });
                         require_no(difference(Snapshot(alone), result), "on one thread");
                       }));
  }
}

}  // namespace mt::test
