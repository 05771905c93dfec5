// What covariances and correlations are computed from: the means of two variables, and the sums of the squares and
// products of their deviations. As in an aggregator (see `aggregators.hpp`), there is a type for adding observations,
// `RunningComoments`, and a state that merges, `Comoments`.
//
// The result is symmetric, so only the pairs of variables on or above the diagonal are computed. `UpperCell` numbers
// them.
#pragma once

#include "math/elementary/floating.hpp"
#include "mt/element.hpp"

namespace mt::math {

/// As the state of `Moments`, for two variables. Empty when value-initialised.
struct Comoments {
  /// One variable. Its mean is `origin + offset`, and `squares` sums the squared deviations from that.
  struct Side {
    double origin;
    double offset;
    double squares;
  };

  Side x;
  Side y;
  double products;
  index_t count;

  MT_SHARED_CODE void merge(const Comoments& other) {
    if (other.count == 0) return;
    if (count == 0) {
      *this = other;
      return;
    }
    const double share = static_cast<double>(other.count) / static_cast<double>(count + other.count);
    const double weight = share * static_cast<double>(count);
    const double x_distance = absorb(x, other.x, share, weight);
    const double y_distance = absorb(y, other.y, share, weight);
    products += other.products + x_distance * y_distance * weight;
    count += other.count;
  }

  /// The covariance, or with `correlates` the correlation. `is_diagonal` says that both variables are the same.
  [[nodiscard]] MT_SHARED_CODE double result(bool correlates, index_t ddof, bool is_diagonal) const {
    if (!correlates) return products / static_cast<double>(count - ddof);
    const double spread = Lanes<double>::sqrt(x.squares) * Lanes<double>::sqrt(y.squares);
    if (!(spread > 0 && spread < infinite<double>)) return undefined<double>;
    return is_diagonal ? 1 : at_least(at_most(products / spread, 1.0), -1.0);
  }

 private:
  /// Merges `other` into `side`, and returns the distance between their means.
  MT_SHARED_CODE static double absorb(Side& side, const Side& other, double share, double weight) {
    const double distance = (other.origin - side.origin) + (other.offset - side.offset);
    side.squares += other.squares + distance * distance * weight;
    side.offset += distance * share;
    return distance;
  }
};

/// Sums of deviations from an *origin* for each variable: a reference value that stands in for the mean, which is not
/// yet known. They are accurate for as long as the origins are near the means.
struct RunningComoments {
  struct Side {
    double origin;
    double deviations;
    double squares;
  };

  Side x;
  Side y;
  double products;
  index_t count;

  /// The first observation gives the origins.
  MT_SHARED_CODE void add(double x_value, double y_value) {
    if (count++ == 0) {
      x.origin = x_value;
      y.origin = y_value;
    }
    const double x_deviation = deviate(x, x_value);
    products = multiply_add(x_deviation, deviate(y, y_value), products);
  }

  /// Moves the origins to the means so far, so that a long run need not rely on its first observation.
  MT_SHARED_CODE void recentre() {
    if (count == 0) return;
    const auto length = static_cast<double>(count);
    const double x_before = x.deviations;
    const double x_move = move_origin(x, length);
    const double y_move = move_origin(y, length);
    products -= y_move * x_before + x_move * y.deviations;
  }

  [[nodiscard]] MT_SHARED_CODE Comoments close() const {
    if (count == 0) return {};
    const double share = 1 / static_cast<double>(count);
    const Comoments::Side x_side = closed(x, share);
    const Comoments::Side y_side = closed(y, share);
    // An infinite value has no deviation from an infinite mean, whichever signs the sums have.
    const bool is_finite = magnitude(x_side.offset) < infinite<double> && magnitude(y_side.offset) < infinite<double>;
    return {x_side, y_side, is_finite ? products - x.deviations * y_side.offset : undefined<double>, count};
  }

 private:
  MT_SHARED_CODE static double deviate(Side& side, double value) {
    const double deviation = value - side.origin;
    side.deviations += deviation;
    side.squares = multiply_add(deviation, deviation, side.squares);
    return deviation;
  }

  MT_SHARED_CODE static double move_origin(Side& side, double length) {
    const double origin = side.origin + side.deviations / length;
    const double move = origin - side.origin;
    const double deviations = side.deviations - move * length;
    side = {origin, deviations, side.squares - move * (side.deviations + deviations)};
    return move;
  }

  MT_SHARED_CODE static Comoments::Side closed(const Side& side, double share) {
    const double offset = side.deviations * share;
    return {side.origin, offset, at_least(side.squares - side.deviations * offset, 0.0)};
  }
};

/// A place on or above the diagonal of a square. They are numbered column by column.
struct UpperCell {
  index_t row;
  index_t column;
};

MT_SHARED_CODE index_t upper_cells(index_t side) { return side * (side + 1) / 2; }

/// The cell that has this number. The square root is exact enough for any matrix that fits in memory.
MT_SHARED_CODE UpperCell upper_cell(index_t number) {
  const auto column = static_cast<index_t>((Lanes<double>::sqrt(static_cast<double>(8 * number + 1)) - 1) / 2);
  return {number - upper_cells(column), column};
}

}  // namespace mt::math
