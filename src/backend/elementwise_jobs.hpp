// The jobs that make each output element from the inputs' elements at the same position.
#pragma once

#include <cmath>
#include <cstddef>

#include "backend/jobs.hpp"
#include "core/small_array.hpp"

namespace mt::detail {

/// One output from any number of inputs. The output may be one of the inputs. What is done to each element depends on
/// the method of `Backend` that is given the job:
///
/// - `map` applies the functor of an operation, in a type `compute` that the functor accepts. Inputs and output are
///   converted to and from that type; a constant input has it already.
/// - `map_user_function` calls the function that was given to `mt::map`, and throws what that throws.
/// - `choose` takes the second input where the first is true, and else the third.
/// - `convert` casts the only input to the output's type.
struct MapJob {
  /// The most inputs of a built-in operation. A job with no more than this allocates nothing.
  static constexpr int builtin_inputs = 3;

  Loop loop;  ///< operands: the output, each input, the guard
  Target out;
  SmallArray<Source, builtin_inputs> inputs;
  Source guard;  ///< where it is false the inputs may be hidden values; any output will do, but one must be written

  [[nodiscard]] int arity() const { return inputs.size(); }
  [[nodiscard]] int guard_operand() const { return 1 + arity(); }
};

/// A copy between planes of one type that do not overlap. The jobs of one call have the same element type, and their
/// outputs do not overlap each other.
struct CopyJob {
  Loop loop;  ///< operands: the output, the input
  std::byte* out;
  Source input;
};

/// Evenly spaced values.
struct RampJob {
  Target out;
  index_t size;
  double first;
  double step;
  double last;
  double unit;  ///< multiplies `first` and `step`: 2 if the distance between the ends would overflow, else 1
  bool rounds_down;

  [[nodiscard]] MT_SHARED_CODE double value(index_t i) const {
    const double exact = i + 1 == size ? last : unit * (first + static_cast<double>(i) * step);
    return rounds_down ? std::floor(exact) : exact;
  }
};

}  // namespace mt::detail
