// The table of operations. Each record draws a case, and gives its answer by the plain reference and the call that
// should match it. The checks in laws/ run over every record, so a new operation needs nothing else.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "mt/detail/tensor.hpp"
#include "reference/array.hpp"
#include "table/draw.hpp"

namespace mt::test {

using detail::Tensor;

/// Calls the library, moving from the inputs. Whether it may reuse their memory depends on who else holds it.
using Call = std::function<Tensor(std::vector<Tensor>&)>;

/// One case of one operation.
struct Trial {
  std::vector<Array> inputs;
  Array expected;
  Call call;
  /// The same from simpler calls, for an operation that is a composite.
  Call parts = {};
  /// The call writes to its first input, and leaves that among the inputs if it throws.
  bool writes = false;
};

struct Record {
  /// Starts with the name of the call, which is how tests/docs/check_operations.py knows that the call has a record.
  std::string name;
  Types types;
  /// Cases that are large enough to reach each tiled and threaded path of the operation's family.
  std::vector<Outline> large;
  std::function<Trial(Draw&)> draw;
  /// The back ends' folder that has its kernels. `table` fills it in.
  std::string family = {};
};

using Table = std::vector<Record>;

const Table& table();

void add_arithmetic(Table& records);
void add_comparisons(Table& records);
void add_creation(Table& records);
void add_distributions(Table& records);
void add_filters(Table& records);
void add_fits(Table& records);
void add_functions(Table& records);
void add_group_quantiles(Table& records);
void add_groups(Table& records);
void add_indexing(Table& records);
void add_masks(Table& records);
void add_mixed_types(Table& records);
void add_moments(Table& records);
void add_order(Table& records);
void add_products(Table& records);
void add_reductions(Table& records);
void add_rolling(Table& records);
void add_sampling(Table& records);
void add_scans(Table& records);
void add_selection(Table& records);
void add_series(Table& records);
void add_stacking(Table& records);
void add_views(Table& records);
void add_windows(Table& records);
void add_writers(Table& records);

/// For elementwise operations, whose hint is the shape of the other operands.
std::vector<Outline> large_elementwise();

/// For operations that move elements.
std::vector<Outline> large_moves();

}  // namespace mt::test
