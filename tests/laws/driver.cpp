#include "laws/driver.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <exception>
#include <optional>
#include <stdexcept>

#include "mt/create.hpp"
#include "mt/fuse.hpp"
#include "mt/masks.hpp"
#include "support/settings.hpp"

namespace mt::test {
namespace {

std::string abridged(const Array& x) {
  constexpr index_t most_shown = 40;
  return info(x.type).name + text(x.shape) + (x.size() <= most_shown ? " " + text(x) : "");
}

std::string describe(const Case& failed) {
  std::string lines;
  for (const Array& input : failed.trial().inputs) lines += "\n  input " + abridged(input);
  return lines + "\n  expected " + abridged(failed.trial().expected) + failed.arrangement();
}

/// What went wrong, or nothing.
std::string try_case(const Record& record, const Request& request, Random& random, const Check& check) {
  Draw draw{Random(random.bits()), request.type,    request.outline.shape,
            request.outline.hint,  request.pattern, request.values};
  std::optional<Case> drawn;
  try {
    drawn.emplace(record.draw(draw), record.family, draw.random);
    check(*drawn);
    return {};
  } catch (const std::exception& error) {
    return record.name + draw.notes + ": " + error.what() + (drawn ? describe(*drawn) : "") +
           "\n  repeat with MT_TEST_SEED=" + std::to_string(seed()) + " MT_TEST_SCALE=" + std::to_string(scale()) +
           " MT_TEST_OPERATION='" + record.name + "'";
  }
}

/// `x` with the same bits in every slot, as the result of a step on its data, its mask, both or neither.
Tensor passed_through(Tensor x, Random& random) {
  const Tensor everywhere = detail::full("test", DType::boolean, x.shape, true, x.device);
  if (random.chance(0.7)) x = detail::where("test", x.dtype, everywhere, Tensor(x), Tensor(x));
  if (random.chance(0.5)) x = detail::narrow("test", std::move(x), everywhere, true);
  return x;
}

}  // namespace

Tensor Case::run(std::vector<Tensor> arguments) const {
  if (!fusion_seed_) return trial_.call(arguments);
  Random choices(*fusion_seed_);
  const index_t size = trial_.inputs.empty() ? 0 : trial_.inputs[0].size();
  const SmallFusion small(std::max(size, trial_.expected.size()) / choices.pick({1, 4, 16}));
  return fuse([&] {
    for (Tensor& argument : arguments) argument = passed_through(std::move(argument), choices);
    Tensor result = trial_.call(arguments);
    if (choices.chance(0.8)) arguments.clear();
    return passed_through(std::move(result), choices);
  });
}

void Case::start_fusing() { fusion_seed_ = random_.bits(); }

Check fused(const Check& check) {
  return [check](Case& drawn) {
    drawn.start_fusing();
    check(drawn);
  };
}

std::vector<Placement> Case::any_placements() const {
  std::vector<Placement> placements(trial_.inputs.size());
  for (Placement& placement : placements) {
    placement.data = random_.chance(0.3) ? Layout::contiguous : random_.pick(every_layout());
    placement.mask = random_.pick({placement.data, Layout::implicit, random_.pick(every_layout())});
    placement.hidden = random_.pick(every_poison());
  }
  return placements;
}

std::vector<Tensor> Case::place_inputs(const std::vector<Placement>& placements) {
  std::vector<Tensor> tensors;
  arrangement_.clear();
  for (std::size_t i = 0; i < placements.size(); ++i) {
    tensors.push_back(place(trial_.inputs[i], placements[i]));
    arrangement_ += "\n  laid out with " + text(placements[i]);
  }
  return tensors;
}

std::vector<Tensor> Case::place_inputs(const Placement& for_all) {
  return place_inputs(std::vector<Placement>(trial_.inputs.size(), for_all));
}

void Case::require_right(const Tensor& result, const std::string& circumstance) const {
  require_no(result.device == device() ? "" : "the result is on another device", circumstance);
  require_no(difference(Snapshot(result), trial_.expected), circumstance);
}

void Case::require_unchanged(const std::vector<Tensor>& inputs, const std::string& circumstance) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Array original = trial_.inputs[i];
    original.slack.clear();
    require_no(difference(Snapshot(inputs[i]), original), "input " + std::to_string(i) + " changed " + circumstance);
  }
}

void scribble(Tensor& x) {
  if (x.size() > 0) detail::set(x, Extents(x.shape.size(), 0), detail::Literal{});
  detail::assign(x, {}, detail::Value(x.size() % 2));
  detail::assign(x, {}, na);
}

void require_no(const std::string& problem, const std::string& circumstance) {
  if (!problem.empty()) throw std::runtime_error(circumstance.empty() ? problem : circumstance + ", " + problem);
}

void check_every_record(const Plan& plan, const Check& check) {
  const std::string test_name = doctest::getContextOptions()->currentTest->m_name;
  bool is_known = false;
  for (const Record& record : table()) {
    if (!only_operation().empty() && record.name != only_operation()) continue;
    is_known = true;
    if (!only_family().empty() && record.family != only_family()) continue;
    Random random(seed(), test_name + record.name);
    std::string failure;
    for (const Request& request : plan(record, random)) {
      failure = try_case(record, request, random, check);
      if (!failure.empty()) break;
    }
    CHECK_MESSAGE(failure.empty(), failure);
  }
  CHECK_MESSAGE(is_known, "MT_TEST_OPERATION names no record of the table");
}

Extents small_shape(Random& random) {
  Extents shape(random.pick({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5}));
  for (index_t& extent : shape) extent = random.between(1, 7 - std::max<index_t>(std::ssize(shape), 2));
  if (shape.empty()) return shape;
  const index_t axis = random.between(0, std::ssize(shape) - 1);
  if (random.chance(0.4)) shape[axis] = random.between(6, 6 + 300 / product(shape));
  if (random.chance(0.03)) shape[axis] = 0;
  return shape;
}

Pattern any_pattern(Random& random) { return random.chance(0.3) ? Pattern::random : random.pick(every_pattern()); }

Plan small_cases(int rounds, Values values) {
  return [=](const Record& record, Random& random) {
    const std::vector<DType> types = members(record.types);
    // A record of few types gets more rounds for each, to be tried as often as the others.
    const std::size_t cases = scale() > 0 ? members(Types::every).size() * rounds * scale() : types.size();
    std::vector<Request> requests;
    requests.reserve(cases);
    for (std::size_t i = 0; i < cases; ++i) {
      requests.push_back({types[i % types.size()], {small_shape(random)}, any_pattern(random), values});
    }
    return requests;
  };
}

std::vector<Request> each_large_case(const Record& record, Random& random) {
  std::vector<DType> types = members(record.types);
  random.shuffle(types);
  std::vector<Request> requests;
  std::size_t next_type = 0;
  std::vector<Outline> outlines = record.large;
  // On a GPU these records share their kernels, and between them they cover each outline many times.
  if (device().is_cuda() && std::ranges::equal(outlines, large_elementwise(), {}, &Outline::shape, &Outline::shape)) {
    outlines = {random.pick(outlines)};
  }
  for (int round = 0; round < scale(); ++round) {
    for (const Outline& outline : outlines) {
      const Values values = random.chance(0.2) ? Values::special : Values::ordinary;
      requests.push_back({types[next_type++ % types.size()], outline, any_pattern(random), values});
      if (contains(record.types, DType::float32)) {
        requests.push_back({DType::float32, outline, random.pick({Pattern::random, Pattern::long_runs})});
      }
    }
  }
  return requests;
}

Plan some_large_cases(std::size_t share) {
  return [=](const Record& record, Random& random) {
    std::vector<Request> requests = each_large_case(record, random);
    random.shuffle(requests);
    requests.resize((requests.size() + share - 1) / share);
    for (Request& request : requests) request.values = Values::ordinary;
    return requests;
  };
}

}  // namespace mt::test
