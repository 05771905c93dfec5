#include "table/table.hpp"

#include <doctest/doctest.h>

#include <set>

namespace mt::test {

const Table& table() {
  static const Table records = [] {
    Table all;
    add_arithmetic(all);
    add_comparisons(all);
    add_creation(all);
    add_functions(all);
    add_groups(all);
    add_indexing(all);
    add_masks(all);
    add_mixed_types(all);
    add_moments(all);
    add_order(all);
    add_products(all);
    add_reductions(all);
    add_sampling(all);
    add_scans(all);
    add_selection(all);
    add_stacking(all);
    add_views(all);
    add_windows(all);
    add_writers(all);
    return all;
  }();
  return records;
}

std::vector<Outline> large_elementwise() {
  return {{{70001}, {{70001}}}, {{3, 5, 4500}}, {{131, 517}, {{131, 1}}}, {{3001, 3}, {{3}}}};
}

std::vector<Outline> large_moves() { return {{{70001}}, {{5, 53, 257}}, {{3001, 3}}}; }

// docs/check_operations.py runs this with --success, and reads the names from its messages.
TEST_CASE("each record has a name of its own") {
  std::set<std::string> names;
  for (const Record& record : table()) {
    const bool is_new = names.insert(record.name).second;
    CHECK_MESSAGE(is_new, "record: ", record.name);
  }
}

}  // namespace mt::test
