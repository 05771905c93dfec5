// The kernels of least-squares fits, which turn lines into the blocks that `math::Triangle` takes.
#include <cstring>

#include "cpu/linalg/fit_kernels.hpp"
#include "cpu/runtime/kernels/batch_lanes.hpp"
#include "math/interval.hpp"

namespace mt::cpu::MT_ISA {
namespace {

using V = Batch<double>;
using Triangle = math::Triangle<V, V*>;
constexpr index_t width = lanes<double>;

/// The first `count` lanes, and zeros after them.
MT_INLINE V load_some(const double* values, index_t count) {
  if (count >= width) [[likely]] {
    return load(values);
  }
  double some[width] = {};
  std::memcpy(some, values, count * sizeof(double));
  return load(some);
}

MT_INLINE BatchMask<double> load_some(const bool* flags, index_t count) {
  if (count >= width) [[likely]] {
    return load_mask<double>(flags);
  }
  bool some[width] = {};
  std::memcpy(some, flags, count);
  return load_mask<double>(some);
}

/// Fills a block of `rows` rows for the lines from `first` on, and gives how many of them each lane uses.
template <bool IsOneLine>
MT_INLINE V fill(V* room, index_t rows, const FitBlock& block, index_t first) {
  const Block& input = block.input;
  const index_t columns = block.model.columns;
  const index_t lines = input.columns - first;
  const auto range =
      IsOneLine ? math::Range<V>::of(V(*block.lowest), V(*block.highest))
                : math::Range<V>::of(load_some(block.lowest + first, lines), load_some(block.highest + first, lines));
  const V per_unit = V(1) / range.unit;
  const auto* values = reinterpret_cast<const double*>(input.data) + first;
  const bool* flags = input.mask + first;
  const index_t given = IsOneLine ? math::divide_up(input.columns, width) : input.rows;
  V used(0);
  for (index_t row = 0; row < given; ++row) {
    const index_t count = IsOneLine ? input.columns - row * width : lines;
    const auto design = [&](index_t column) __attribute__((always_inline)) {
      const double* elements = block.design + column * block.design_step;
      return IsOneLine ? load_some(elements + row * width, count) : V(elements[row]);
    };
    prefetch(input.next_data, IsOneLine ? 0 : row, IsOneLine ? row * width : first);
    prefetch(input.next_mask, IsOneLine ? 0 : row, IsOneLine ? row * width : first);
    const BatchMask<double> is_used = load_some(flags, count);
    used += keep(is_used, V(1));
    room[columns * rows + row] = keep(is_used, load_some(values, count));
    if (block.model.is_polynomial) {
      math::fill_powers<V>(room, rows, row, columns, is_used, design(0), range.centre, per_unit);
    } else {
      for (index_t column = 0; column < columns; ++column) room[column * rows + row] = keep(is_used, design(column));
    }
    values += IsOneLine ? width : input.data_step;
    flags += IsOneLine ? width : input.mask_step;
  }
  for (index_t row = given; row < rows; ++row) {
    for (index_t column = 0; column <= columns; ++column) room[column * rows + row] = V(0);
  }
  return used;
}

void add(std::byte* triangles, const FitBlock& shared_block, std::byte* room) {
  const FitBlock block = shared_block;
  auto* words = reinterpret_cast<V*>(triangles);
  auto* elements = reinterpret_cast<V*>(room);
  const index_t lines = block.is_one_line ? 1 : block.input.columns;
  const index_t rows = math::round_up(
      block.is_one_line ? math::divide_up(block.input.columns, width) : block.input.rows, math::row_group);
  for (index_t first = 0; first < lines; first += width, words += block.model.triangle_words()) {
    const V used = block.is_one_line ? fill<true>(elements, rows, block, 0) : fill<false>(elements, rows, block, first);
    if (xsimd::any(used > V(0))) Triangle(block.model, words).add(elements, rows, used);
  }
}

void solve(std::byte* triangles, const FitBlock& block, std::byte* room, double* out, index_t out_step,
           bool* is_determined) {
  auto* words = reinterpret_cast<V*>(triangles);
  auto* coefficients = reinterpret_cast<V*>(room);
  for (index_t first = 0; first < block.input.columns; first += width, words += block.model.triangle_words()) {
    const index_t lines = block.input.columns - first;
    const auto range =
        math::Range<V>::of(load_some(block.lowest + first, lines), load_some(block.highest + first, lines));
    store_mask(is_determined + first, Triangle(block.model, words).solve(coefficients, range));
    for (index_t j = 0; j < block.model.columns; ++j) coefficients[j].store_unaligned(out + j * out_step + first);
  }
}

void clear(std::byte* triangles, const math::Model& model, index_t batches) {
  for (index_t i = 0; i < batches; ++i) {
    Triangle(model, reinterpret_cast<V*>(triangles) + i * model.triangle_words()).clear();
  }
}

}  // namespace

FitKernels find_fit() { return {.lanes = width, .add = add, .solve = solve, .clear = clear}; }

}  // namespace mt::cpu::MT_ISA
