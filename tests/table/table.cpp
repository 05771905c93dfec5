#include "table/table.hpp"

#include <doctest/doctest.h>

#include <set>

namespace mt::test {

const Table& table() {
  static const Table records = [] {
    Table all;
    const auto add = [&](const char* family, std::initializer_list<void (*)(Table&)> parts) {
      const std::size_t first = all.size();
      for (const auto part : parts) part(all);
      for (std::size_t i = first; i < all.size(); ++i) all[i].family = family;
    };
    add("runtime", {add_creation, add_stacking, add_views, add_writers});
    add("elementwise", {add_arithmetic, add_comparisons, add_functions, add_masks, add_mixed_types});
    add("reduce", {add_groups, add_moments, add_reductions});
    add("scan", {add_scans, add_series});
    add("sort", {add_distributions, add_group_quantiles, add_order, add_sampling});
    add("index", {add_indexing, add_selection});
    add("window", {add_filters, add_rolling, add_windows});
    add("linalg", {add_fits, add_products});
    return all;
  }();
  return records;
}

std::vector<Outline> large_elementwise() {
  return {{{70001}, {{70001}}}, {{3, 5, 4500}}, {{131, 517}, {{131, 1}}}, {{3001, 3}, {{3}}}};
}

std::vector<Outline> large_moves() { return {{{70001}}, {{5, 53, 257}}, {{3001, 3}}}; }

// tests/docs/check_operations.py runs this with --success, and reads the names from its messages.
TEST_CASE("each record has a name of its own") {
  std::set<std::string> names;
  for (const Record& record : table()) {
    const bool is_new = names.insert(record.name).second;
    CHECK_MESSAGE(is_new, "record: ", record.name);
  }
}

}  // namespace mt::test
