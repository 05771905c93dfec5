// What must hold for every record on a device, and only the simulator can count.
#include <doctest/doctest.h>

#include <set>
#include <string>

#include "counted.hpp"
#include "laws/driver.hpp"

namespace mt::test {
namespace {

/// The records whose calls docs/cuda.md lists as waiting for the device.
bool may_wait(std::string name) {
  name = name.substr(0, name.find(" of few"));
  // The first six with Join::same.
  static const std::set<std::string> names = {"add",     "subtract",       "multiply",      "divide",     "minimum",
                                              "maximum", "masked_scatter", "masked_select", "compressed", "nonzero"};
  const bool checks_indices = name.ends_with("_by") || name == "gather" || name == "index_select" ||
                              name == "rankdata" || name.starts_with("scatter ");
  return names.contains(name) || checks_indices || name.starts_with("convolve ") ||
         name == "interpolate by coordinates";
}

/// `to` is a copy, `sample` reads the extremes of both its arguments, and the others have several steps that wait.
bool may_wait_often(const std::string& name) {
  static const std::set<std::string> names = {"to",         "sample",       "median_by",         "quantile_by",
                                              "bin_labels", "histogram",    "unique values",     "unique counts",
                                              "sigma_clip", "searchsorted", "repeat by a tensor"};
  return names.contains(name);
}

}  // namespace

TEST_SUITE("runtime") {
  TEST_CASE("only the calls that the manual lists wait for the device, each for one number") {
    for (const Record& record : table()) {
      if (may_wait_often(record.name)) continue;
      const Plan only_this = [&](const Record& each, Random& random) {
        return &each == &record ? small_cases(1)(each, random) : std::vector<Request>{};
      };
      check_every_record(only_this, [&](Case& drawn) {
        const std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
        const auto run = [&] { static_cast<void>(drawn.run(inputs)); };
        const std::int64_t downloads = counted(&simt::Counters::downloads, run);
        require_no(downloads <= (may_wait(record.name) ? 1 : 0) ? "" : "it copied to the host", "");
        require_no(downloads > 0 || counted(&simt::Counters::synchronisations, run) == 0 ? "" : "it waited", "");
      });
    }
  }
}

}  // namespace mt::test
