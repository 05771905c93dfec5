// The jobs that run a *chain*: several elementwise steps that `fuse` has joined, so that no step's result is stored
// unless it is wanted. A chain is a list of instructions, each of which gives a value that later ones name by its place
// in the list. `square(a - b)`, where both have gaps, is:
//
//     0  read a's mask      4  bit_and 0, 1                      results: 6 and 4
//     1  read b's mask      5  subtract 2, 3, under guard 4
//     2  read a's data      6  square 5, under guard 4
//     3  read b's data
//
// Every instruction does what the job of that step would do alone, so the results have the same bits.
#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "backend/jobs.hpp"
#include "mt/detail/kinds.hpp"
#include "mt/detail/operations.hpp"

namespace mt::detail {

/// The last three are the methods of `Backend` that `MapJob` describes.
enum class Action : std::uint8_t { read, constant, map, choose, convert };

struct Instruction {
  using Index = std::int16_t;
  static constexpr Index none = -1;

  Action action;
  Operation operation = {};  ///< of a `map`
  DType from = {};           ///< the type that a `map` computes in, or that a `convert` reads
  DType dtype;               ///< of the value
  Index operands[3] = {none, none, none};
  Index guard = none;  ///< a mask: where it is false, the operands may be hidden values and any value will do
  Index slot = none;   ///< where the value is kept while it is needed; values of one byte have slots of their own
  Bits constant = 0;

  bool operator==(const Instruction&) const = default;
};

struct Chain {
  /// First a `read` for each input of the job, then the constants, and then the steps.
  std::vector<Instruction> instructions;
  int inputs = 0;
  std::vector<int> results;
  int byte_slots = 0;
  int wide_slots = 0;
};

/// What a back end can run as one chain.
struct ChainLimits {
  int instructions;
  int inputs;
  int outputs;
  int reductions;
  int byte_slots;
  int wide_slots;
  bool has_guards;         ///< if not, hidden values are harmless, and no instruction has a guard
  bool inputs_have_slots;  ///< if not, they are read where they lie
};

/// More streams than this are beyond what a processor fetches well at once.
inline constexpr ChainLimits cpu_chain_limits = {.instructions = 160,
                                                 .inputs = 24,
                                                 .outputs = 8,
                                                 .reductions = 4,
                                                 .byte_slots = 32,
                                                 .wide_slots = 32,
                                                 .has_guards = true,
                                                 .inputs_have_slots = false};

/// The slots fill a block's shared memory, and the rest a kernel's parameter.
inline constexpr ChainLimits cuda_chain_limits = {.instructions = 56,
                                                  .inputs = 12,
                                                  .outputs = 4,
                                                  .reductions = 1,
                                                  .byte_slots = 12,
                                                  .wide_slots = 9,
                                                  .has_guards = false,
                                                  .inputs_have_slots = true};

/// A bit for each input of a chain.
using InputSet = std::bitset<cpu_chain_limits.inputs>;

/// Writes each result of the chain to an output. No output is an input.
struct ChainJob {
  const Chain& chain;
  Loop loop;  ///< operands: each output, each input
  std::vector<Target> outputs;
  std::vector<Source> inputs;
  InputSet cached = {};  ///< the inputs that are in a cache already, and not worth prefetching
  bool streams;          ///< the outputs will not be read while they could still be in a cache
};

/// One of the reductions that a chain feeds. The members are those of a `ReduceJob`, but its inputs are results of the
/// chain, given by their place in `Chain::results`.
struct FedReduction {
  Reduction reduction;
  DType dtype;
  index_t min_count;
  index_t ddof;
  double power;
  int data = Instruction::none;
  int mask = Instruction::none;  ///< none if there are no gaps
  int second = Instruction::none;
  DType data_dtype = {};  ///< the value's own type may be another with the same bits
  DType second_dtype = {};
  Target out = {};
  bool* out_mask = nullptr;

  [[nodiscard]] bool wants_positions() const {
    return reduction == Reduction::argmin || reduction == Reduction::argmax;
  }
};

/// Whether `Backend::reduce_chain` of a GPU takes this reduction. That of the CPU takes any.
constexpr bool is_fed_on_cuda(Reduction reduction) {
  return reduction == Reduction::count || reduction == Reduction::sum || reduction == Reduction::mean ||
         reduction == Reduction::amin || reduction == Reduction::amax;
}

/// Reduces results of the chain over the same axes, in one pass.
struct ChainReduceJob {
  /// The strides of the input that the loops are ordered by, once more.
  static constexpr int leading_operand = 0;
  static constexpr int first_out_operand = 1;

  const char* call;
  const Chain& chain;
  Loop kept;     ///< operands: the leading input, each reduction's output, each input
  Loop reduced;  ///< the same, with output strides of zero; in logical order if positions are wanted
  std::vector<FedReduction> reductions;
  std::vector<Source> inputs;
  InputSet cached = {};  ///< the inputs that are in a cache already, and not worth prefetching

  [[nodiscard]] int first_input_operand() const { return first_out_operand + static_cast<int>(reductions.size()); }
};

}  // namespace mt::detail
