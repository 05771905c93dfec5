// The rows that are timed through the Python package. What runs here gives the answer, and is the baseline.
#include <vector>

#include "inputs.hpp"

namespace mt::bench {
namespace {

/// Twenty years of months.
void add_monthly(const char* name, const char* job, int passes, Field (*operation)(const Field&, const Indices&)) {
  const auto prepare = [=] {
    const Field x = with_gaps({240, sized(256), sized(256)}, 1);
    const Indices month = arange<index_t>(x.shape(0), settings().device) % 12;
    return workload(
        passes * size_of(x) * element_bytes, [=](const Field& field) { return operation(field, month); }, x);
  };
  add_row({"python", name, job, prepare});
}

}  // namespace

void add_python() {
  // A copy, since the loop adds to the rows.
  for (const Row& row : std::vector(rows())) {
    if (row.group == "headline") add_row({"python", row.name, row.job, row.prepare, {.time = 1.1}});
    if (row.group == "small") add_row({"python", row.name, row.job, row.prepare, {.over_peer = 4}});
  }
  add_monthly("xarray: monthly climatology, 240×256²", "climatology", 1,
              [](const Field& x, const Indices& month) { return mean_by(x, 0, month, 12); });
  add_monthly("xarray: that and the anomaly from it", "monthly_anomaly", 2, [](const Field& x, const Indices& month) {
    return x - index_select(mean_by(x, 0, month, 12), 0, month);
  });
}

}  // namespace mt::bench
