// What covariances and correlations are computed from: the means of two variables, and the sums of the squares and
// products of their deviations. As in an aggregator (see `aggregators.hpp`), there is a type for adding observations,
// `RunningComoments`, and a state that merges, `Comoments`.
//
// The result is symmetric, so only the pairs of variables on or above the diagonal are computed. `UpperCell` numbers
// them.
#pragma once

#include "math/split.hpp"
#include "math/square_scale.hpp"
#include "mt/element.hpp"

namespace mt::math {

/// As the state of `Moments`, for two variables. Empty when value-initialised.
struct Comoments {
  /// One variable. Its mean is `origin + offset`, and `squares` sums the squared deviations from that. All are
  /// of its values times `scale` (see `square_scale.hpp`).
  struct Side {
    double origin;
    double offset;
    double squares;
    double scale;
  };

  Side x;
  Side y;
  double products;
  index_t count;

  MT_SHARED_CODE void merge(Comoments other) {
    if (other.count == 0) return;
    if (count == 0) {
      *this = other;
      return;
    }
    if (x.scale != other.x.scale || y.scale != other.y.scale) {
      shrink_to(other);
      other.shrink_to(*this);
    }
    const double share = static_cast<double>(other.count) / static_cast<double>(count + other.count);
    const double weight = share * static_cast<double>(count);
    const double x_distance = absorb(x, other.x, share, weight);
    const double y_distance = absorb(y, other.y, share, weight);
    products += other.products + x_distance * y_distance * weight;
    count += other.count;
  }

  /// The covariance, or with `correlates` the correlation. `is_diagonal` says that both variables are the same.
  [[nodiscard]] MT_SHARED_CODE double result(bool correlates, double ddof, bool is_diagonal) const {
    if (!correlates) {
      const double scaled = products / (static_cast<double>(count) - ddof);
      const double x_unit = inverse_scale(x.scale);
      const double y_unit = inverse_scale(y.scale);
      // Equal units may have no product, and opposite ones must cancel before either is applied.
      return x_unit == y_unit ? scaled * x_unit * y_unit : scaled * (x_unit * y_unit);
    }
    const double spread = Lanes<double>::sqrt(x.squares) * Lanes<double>::sqrt(y.squares);
    if (!(spread > 0 && spread < infinite<double>)) return undefined<double>;
    return is_diagonal ? 1 : at_least(at_most(products / spread, 1.0), -1.0);
  }

 private:
  /// Takes each scale of `other` that is the smaller.
  MT_SHARED_CODE void shrink_to(const Comoments& other) {
    products = products * shrink(x, other.x.scale) * shrink(y, other.y.scale);
  }

  /// Returns the factor.
  MT_SHARED_CODE static double shrink(Side& side, double scale) {
    if (side.scale <= scale) return 1;
    const double factor = rescaling(side.scale, scale);
    side = {side.origin * factor, side.offset * factor, side.squares * factor * factor, scale};
    return factor;
  }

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
///
/// `T` is `float`, `double`, or `std::uint64_t` for 64-bit integers of either sign. Each value is first changed by its
/// variable's *gauge*: a double is multiplied by that scale, and an integer has that base subtracted.
template <class T>
struct RunningComoments {
  struct Side {
    double origin;
    double deviations;
    double squares;
    double gauge;
  };

  Side x;
  Side y;
  double products;
  index_t count;

  /// The values are `carried` in doubles. `is_signed` matters only to integers.
  MT_SHARED_CODE void add(double x_value, double y_value, bool is_signed) {
    const double x_deviation = deviate(x, x_value, is_signed);
    const double y_deviation = deviate(y, y_value, is_signed);
    products = multiply_add(x_deviation, y_deviation, products);
    // The origins are the means of at least an eighth of the observations, so an early outlier costs three bits at
    // most.
    constexpr index_t powers_of_eight = 0x1249249249249248;
    ++count;
    if ((count & (count - 1)) == 0 && (count & powers_of_eight) != 0) recentre();
  }

  [[nodiscard]] MT_SHARED_CODE Comoments close() const {
    if (count == 0) return {};
    const double share = 1 / static_cast<double>(count);
    // An infinite value has no deviation from an infinite mean, whichever signs the sums have.
    const bool is_finite = magnitude(x.deviations) < infinite<double> && magnitude(y.deviations) < infinite<double>;
    const double centred = is_finite ? products - x.deviations * (y.deviations * share) : undefined<double>;
    return {closed(x, share), closed(y, share), centred, count};
  }

 private:
  /// The first value gives the origin.
  MT_SHARED_CODE double deviate(Side& side, double value, [[maybe_unused]] bool is_signed) {
    if constexpr (LongInteger<T>) {
      const Pair<double> integer = split_integer(value, is_signed);
      if (count == 0) side.gauge = integer.high + integer.low;
      value = distance_from(side.gauge, integer);
    } else if constexpr (std::is_same_v<T, double>) {
      if (const double scale = square_scale(value); count == 0 || scale < side.gauge) {
        const double factor = count == 0 ? 0 : rescaling(side.gauge, scale);
        side = {side.origin * factor, side.deviations * factor, side.squares * factor * factor, scale};
        products *= factor;
      }
      value *= side.gauge;
    }
    if (count == 0) side.origin = value;
    const double deviation = value - side.origin;
    side.deviations += deviation;
    side.squares = multiply_add(deviation, deviation, side.squares);
    return deviation;
  }

  /// Moves the origins to the means so far.
  MT_SHARED_CODE void recentre() {
    const auto length = static_cast<double>(count);
    const double x_before = x.deviations;
    const double x_move = move_origin(x, length);
    const double y_move = move_origin(y, length);
    products -= y_move * x_before + x_move * y.deviations;
  }

  MT_SHARED_CODE static double move_origin(Side& side, double length) {
    const double origin = side.origin + side.deviations / length;
    const double move = origin - side.origin;
    const double deviations = side.deviations - move * length;
    side = {origin, deviations, side.squares - move * (side.deviations + deviations), side.gauge};
    return move;
  }

  MT_SHARED_CODE static Comoments::Side closed(const Side& side, double share) {
    const double offset = side.deviations * share;
    const double squares = at_least(side.squares - side.deviations * offset, 0.0);
    if constexpr (LongInteger<T>) return {side.gauge, side.origin + offset, squares, 1};
    return {side.origin, offset, squares, std::is_same_v<T, double> ? side.gauge : 1};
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
