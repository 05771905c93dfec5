// Least squares by Householder's QR, for a line in each lane of a batch or for a single line.
//
// The rows of a line come in *blocks*: a few rows of the design, with the line's values as one more column. A row that
// the line does not use is all zeros. Reflections fold each block into a *triangle*, the factor R of all rows so far:
//
//     Triangle<V, V*> triangle(model, words);
//     triangle.clear();
//     for (...) triangle.add(block, rows, used);  // after `fill_powers`, for a polynomial
//     const mask_t<V> is_determined = triangle.solve(block, range);
//
// Nothing is ever squared but a column by itself, so the error grows with the condition number and not with its square.
// `Words` is anything that gives a `V&` for an index: a pointer, or `Spaced`.
#pragma once

#include "math/elementary/floating.hpp"
#include "mt/element.hpp"

namespace mt::math {

/// What is fitted to every line.
struct Model {
  index_t columns;  ///< of the design
  /// The columns are the powers of one variable, from 0 up.
  bool is_polynomial;
  /// Columns of doubles may have any size, and are kept in units near their largest elements so far. Columns of other
  /// types, and powers, cannot leave the range of a double.
  bool scales_design;
  bool scales_values;

  /// A count of rows, a unit for each column and for the values, and the rows of the triangle.
  [[nodiscard]] MT_SHARED_CODE index_t triangle_words() const { return 2 + columns + columns * (columns + 3) / 2; }
  [[nodiscard]] MT_SHARED_CODE index_t block_words(index_t rows) const { return (columns + 1) * rows; }
};

/// The rows of a block are a multiple of this. As many sums are kept apart, so that none waits for another.
inline constexpr index_t row_group = 4;

/// Doubles that lie `step` apart, between those of other lanes or threads.
struct Spaced {
  double* first;
  index_t step;

  MT_SHARED_CODE double& operator[](index_t i) const { return first[i * step]; }
  MT_SHARED_CODE Spaced operator+(index_t i) const { return {first + i * step, step}; }
};

/// A power of four from 2 to 8 times `size`, but such that it and its reciprocal are far from subnormal or infinite.
template <class V>
MT_SHARED_CODE V unit_for(V size) {
  const V bounded = at_most(at_least(size, V(0x1p-900)), V(0x1p1018));
  return V(4) * Lanes<V>::from_bits((bits_of(bounded) & bits_of(V(infinite<V>))) | bits_of(V(smallest_normal<V>)));
}

/// The range of a polynomial's variable within one line. The powers are taken of the distance from its centre, in its
/// unit. Those of the variable itself would be nearly dependent wherever the range is narrow and far from zero.
template <class V>
struct Range {
  V centre;
  V unit;

  MT_SHARED_CODE static Range of(V lowest, V highest) {
    return {lowest * V(0.5) + highest * V(0.5), unit_for(highest * V(0.5) - lowest * V(0.5))};
  }
};

/// Fills in row `row` of a block's design, for a polynomial in `t`.
template <class V, class Words>
MT_SHARED_CODE void fill_powers(Words block, index_t rows, index_t row, index_t columns, mask_t<V> is_used, V t,
                                V centre, V per_unit) {
  const V distance = (math::select<V>(is_used, t, centre) - centre) * per_unit;
  V power = math::keep<V>(is_used, V(1));
  block[row] = power;
  for (index_t column = 1; column < columns; ++column) block[column * rows + row] = power *= distance;
}

template <class V, class Words>
class Triangle {
 public:
  MT_SHARED_CODE Triangle(const Model& model, Words words) : model_(model), words_(words) {}

  MT_SHARED_CODE void clear() const {
    for (index_t i = 0; i < model_.triangle_words(); ++i) words_[i] = V(0);
    for (index_t column = 0; column <= model_.columns; ++column) {
      unit(column) = is_scaled(column) ? unit_for(V(0)) : V(1);
    }
  }

  /// Takes in a block, whose columns lie one after another, and of whose rows so many are `used`. It is overwritten.
  MT_SHARED_CODE void add(Words block, index_t rows, V used) const {
    count() += used;
    for (index_t column = 0; column <= model_.columns; ++column) {
      if (!is_scaled(column)) continue;
      const Words elements = block + column * rows;
      V largest[2] = {V(0), V(0)};
      for (index_t i = 0; i < rows; i += 2) {
        for (int k = 0; k < 2; ++k) largest[k] = at_least(largest[k], magnitude(elements[i + k]));
      }
      raise_unit(column, unit_for(at_least(largest[0], largest[1])));
      const V factor = V(1) / unit(column);
      for (index_t i = 0; i < rows; ++i) elements[i] *= factor;
    }
    reflect(block, rows);
  }

  /// Takes in the rows that `other` stands for. `block` is room for one of `row_group` rows.
  MT_SHARED_CODE void merge(const Triangle& other, Words block) const {
    count() += other.count();
    for (index_t column = 0; column <= model_.columns; ++column) raise_unit(column, other.unit(column));
    for (index_t first = 0; first < model_.columns; first += row_group) {
      for (index_t column = 0; column <= model_.columns; ++column) {
        const V factor = other.unit(column) / unit(column);
        for (index_t j = first; j < first + row_group; ++j) {
          const bool exists = j <= column && j < model_.columns;
          block[column * row_group + j - first] = exists ? other.row(j)[column] * factor : V(0);
        }
      }
      reflect(block, row_group);
    }
  }

  /// Gives whether the rows determine the coefficients, and leaves those at the start of `room`, which is a block. They
  /// are zero if not, and NaN if a row held a number that is not finite. This uses the triangle up.
  MT_SHARED_CODE mask_t<V> solve(Words room, Range<V> range) const {
    const index_t columns = model_.columns;
    const V design_fault = fault(0, columns);
    const V any_fault = design_fault + fault(columns, columns + 1);
    const mask_t<V> is_determined =
        (has_full_rank(room) || is_nan(design_fault)) && count() >= V(static_cast<double>(columns));
    substitute(columns, room);
    for (index_t j = 0; j < columns; ++j) room[j] = math::keep<V>(is_determined, room[j] + any_fault);

    const V step = math::select<V>(is_determined && mask_t<V>(model_.is_polynomial), range.unit, V(1));
    if (model_.is_polynomial) {
      // Horner's shift, from powers of the distance from the centre to those of the variable.
      const V centre = math::keep<V>(is_determined, range.centre) / step;
      for (index_t done = 0; done + 1 < columns; ++done) {
        for (index_t j = columns - 1; j > done; --j) room[j - 1] -= centre * room[j];
      }
    }
    // A ratio of units may be out of range where the coefficient is not, so its root is applied twice.
    V root = Lanes<V>::sqrt(unit(columns));
    const V root_step = V(1) / Lanes<V>::sqrt(step);
    for (index_t j = 0; j < columns; ++j) {
      if (j > 0) root = at_most(root * root_step, V(0x1p1023));
      const V factor = model_.scales_design ? root / Lanes<V>::sqrt(unit(j)) : root;
      room[j] = room[j] * factor * factor;
    }
    return is_determined;
  }

 private:
  [[nodiscard]] MT_SHARED_CODE V& count() const { return words_[0]; }
  [[nodiscard]] MT_SHARED_CODE V& unit(index_t column) const { return words_[1 + column]; }

  /// To be indexed by a column, from `j` up to that of the values.
  [[nodiscard]] MT_SHARED_CODE Words row(index_t j) const {
    return words_ + (2 + model_.columns + j * model_.columns - j * (j - 1) / 2);
  }

  [[nodiscard]] MT_SHARED_CODE bool is_scaled(index_t column) const {
    return column < model_.columns ? model_.scales_design : model_.scales_values;
  }

  MT_SHARED_CODE void raise_unit(index_t column, V least) const {
    if (!Lanes<V>::any(least > unit(column))) return;
    const V raised = at_least(unit(column), least);
    const V factor = unit(column) / raised;
    unit(column) = raised;
    for (index_t j = 0; j <= column && j < model_.columns; ++j) row(j)[column] *= factor;
  }

  MT_SHARED_CODE static V dot(Words a, Words b, index_t rows) {
    V sums[row_group] = {V(0), V(0), V(0), V(0)};
    for (index_t i = 0; i < rows; i += row_group) {
      for (int k = 0; k < row_group; ++k) sums[k] = multiply_add(a[i + k], b[i + k], sums[k]);
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  /// Reflection `j` mixes row `j` of the triangle with the block, so that the block's column `j` becomes zero.
  MT_SHARED_CODE void reflect(Words block, index_t rows) const {
    for (index_t j = 0; j < model_.columns; ++j) {
      const Words pivots = block + j * rows;
      const Words entries = row(j);
      const V squares = dot(pivots, pivots, rows);
      // Such a column changes nothing, and its squares may have underflowed. The formulas then leave the entries as
      // they are, except that they still pass a NaN on.
      const mask_t<V> is_negligible = squares < V(0x1p-900);
      const V before = math::select<V>(is_negligible, V(1), entries[j]);
      const V after = Lanes<V>::sqrt(multiply_add(before, before, math::keep<V>(!is_negligible, squares)));
      entries[j] = math::select<V>(is_negligible, entries[j], after);
      const V per_after = V(1) / after;
      const V per_both = V(-1) / (before + after);
      for (index_t column = j + 1; column <= model_.columns; ++column) {
        const Words others = block + column * rows;
        const V entry = entries[column];
        const V reflected = multiply_add(before, entry, dot(pivots, others, rows)) * per_after;
        entries[column] = reflected;
        // What is then left of the values is the residual, which is not needed.
        if (j + 1 == model_.columns) continue;
        const V factor = math::keep<V>(!is_negligible, (entry + reflected) * per_both);
        for (index_t i = 0; i < rows; i += row_group) {
          for (int k = 0; k < row_group; ++k) others[i + k] = multiply_add(factor, pivots[i + k], others[i + k]);
        }
      }
    }
  }

  /// Zero if columns `begin` to `end` are finite, else NaN.
  [[nodiscard]] MT_SHARED_CODE V fault(index_t begin, index_t end) const {
    V total(0);
    for (index_t column = begin; column < end; ++column) {
      for (index_t j = 0; j <= column && j < model_.columns; ++j) total += V(0) * row(j)[column];
    }
    return total;
  }

  /// Sets `weights` to the multiples of the earlier columns whose sum is nearest to `column`. Their entries on the
  /// diagonal must have been inverted.
  MT_SHARED_CODE void substitute(index_t column, Words weights) const {
    for (index_t j = column - 1; j >= 0; --j) {
      const Words entries = row(j);
      V rest = entries[column];
      for (index_t later = j + 1; later < column; ++later) rest -= entries[later] * weights[later];
      weights[j] = rest * entries[j];
    }
  }

  /// Inverts the diagonal, whose entries are the distances of the columns from those before them. A column depends on
  /// those if rounding could account for its distance. That error is in proportion to the column and to each multiple
  /// of another that was taken from it, so the scales of the columns do not matter.
  [[nodiscard]] MT_SHARED_CODE mask_t<V> has_full_rank(Words room) const {
    const Words norms = room + model_.columns;
    const V tolerance = V(0x1p-52) * (count() + V(static_cast<double>(8 * model_.columns)));
    mask_t<V> is_full(true);
    for (index_t column = 0; column < model_.columns; ++column) {
      V squares(0);
      for (index_t j = 0; j <= column; ++j) squares = multiply_add(row(j)[column], row(j)[column], squares);
      V size = norms[column] = Lanes<V>::sqrt(squares);
      substitute(column, room);
      for (index_t j = 0; j < column; ++j) size = multiply_add(magnitude(room[j]), norms[j], size);
      V& distance = row(column)[column];
      is_full = is_full && distance > tolerance * size;
      distance = math::keep<V>(is_full, V(1)) / math::select<V>(is_full, distance, V(1));
    }
    return is_full;
  }

  Model model_;
  Words words_;
};

}  // namespace mt::math
