// Loops through `elements`, `accessor` and `edit`, each beside the same loop over raw pointers. Unlike the other rows,
// these time code that is compiled here. They always run on the CPU.
#include <memory>
#include <optional>
#include <string>

#include "inputs.hpp"

namespace mt::bench {
namespace {

/// Reads `x`, and gives a total or writes to `out`.
using Loop = double (*)(const Field& x, Field& out);

/// Both tensors are row-major, and `out` has planes of its own.
struct Pointers {
  index_t rows;
  index_t columns;
  const float* data;
  const bool* mask;
  float* out_data;
  bool* out_mask;

  Pointers(const Field& x, Field& out)
      : rows(x.shape(0)),
        columns(x.shape(1)),
        data(x.raw_data().pointer),
        mask(x.raw_mask().pointer),
        out_data(const_cast<float*>(out.raw_data().pointer)),
        out_mask(const_cast<bool*>(out.raw_mask().pointer)) {}
};

double sum_by_pointers(const Field& x, Field& out) {
  const Pointers p(x, out);
  double total = 0;
  for (index_t i = 0; i < p.rows; ++i) {
    for (index_t j = 0; j < p.columns; ++j) {
      if (p.mask[i * p.columns + j]) total += p.data[i * p.columns + j];
    }
  }
  return total;
}

double sum_by_accessor(const Field& x, Field& /*out*/) {
  const index_t rows = x.shape(0);
  const index_t columns = x.shape(1);
  const auto a = accessor<2>(x);
  double total = 0;
  for (index_t i = 0; i < rows; ++i) {
    for (index_t j = 0; j < columns; ++j) {
      if (const std::optional<float> value = a(i, j)) total += *value;
    }
  }
  return total;
}

double sum_by_elements(const Field& x, Field& /*out*/) {
  double total = 0;
  for (const std::optional<float> value : elements(x)) {
    if (value) total += *value;
  }
  return total;
}

double fill_by_pointers(const Field& x, Field& out) {
  const Pointers p(x, out);
  for (int i = 0; i < p.rows; ++i) {
    for (int j = 0; j < p.columns; ++j) {
      p.out_data[i * p.columns + j] = static_cast<float>(i - j);
      p.out_mask[i * p.columns + j] = true;
    }
  }
  return 0;
}

double fill_by_edit(const Field& x, Field& out) {
  const index_t rows = x.shape(0);
  const index_t columns = x.shape(1);
  edit<2>(out, [&](auto e) {
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) e(i, j) = i - j;
    }
  });
  return 0;
}

double difference_by_pointers(const Field& x, Field& out) {
  const Pointers p(x, out);
  for (index_t i = 0; i < p.rows; ++i) {
    for (index_t j = 1; j + 1 < p.columns; ++j) {
      const index_t at = i * p.columns + j;
      if (p.mask[at - 1] && p.mask[at + 1]) {
        p.out_data[at] = p.data[at + 1] - p.data[at - 1];
        p.out_mask[at] = true;
      } else {
        p.out_mask[at] = false;
      }
    }
  }
  return 0;
}

/// GCC keeps an `Optional` that is `const` in memory.
template <class Optional>
double difference_by_edit(const Field& x, Field& out) {
  const index_t rows = x.shape(0);
  const index_t columns = x.shape(1);
  const auto a = accessor<2>(x);
  edit<2>(out, [&](auto e) {
    for (index_t i = 0; i < rows; ++i) {
      for (index_t j = 1; j + 1 < columns; ++j) {
        Optional left = a(i, j - 1);
        Optional right = a(i, j + 1);
        if (left && right) {
          e(i, j) = *right - *left;
        } else {
          e(i, j) = na;
        }
      }
    }
  });
  return 0;
}

/// The gaps lie in runs, as land does. With gaps at random, mispredicted branches would hide the cost of all else.
std::size_t add_loop(const std::string& name, int tensors, Loop loop, std::optional<std::size_t> baseline = {}) {
  const auto prepare = [=] {
    const Field values = uniform(square_shape(), 1).to(Device::cpu());
    const Field x = contiguous(keep_where(values, arange<index_t>(values.shape(1)) % 1000 < 700));
    const auto out = std::make_shared<Field>(x);
    edit<2>(*out, [](auto /*e*/) {});
    const auto run = [=] { return results_of(full<double>({}, loop(x, *out))); };
    return Workload{{detail::unwrap(x)}, run, tensors * size_of(x) * element_bytes};
  };
  return add_row({"loops", name, "", prepare, {.time = baseline ? 1.5 : 0}, baseline});
}

}  // namespace

void add_loops() {
  const std::size_t sum = add_loop("a loop that sums, by pointers", 1, sum_by_pointers);
  add_loop("a loop that sums, by accessor", 1, sum_by_accessor, sum);
  add_loop("a loop that sums, by elements", 1, sum_by_elements, sum);
  const std::size_t fill = add_loop("a loop that fills, by pointers", 1, fill_by_pointers);
  add_loop("a loop that fills, by edit", 1, fill_by_edit, fill);
  const std::size_t difference = add_loop("a loop of differences, by pointers", 2, difference_by_pointers);
  add_loop("a loop of differences, by accessor and edit", 2, difference_by_edit<std::optional<float>>, difference);
  add_loop("a loop of differences, with const optionals", 2, difference_by_edit<const std::optional<float>>,
           difference);
}

}  // namespace mt::bench
