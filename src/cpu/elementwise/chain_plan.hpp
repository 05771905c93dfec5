// How the CPU runs a chain: as a list of *stages*, each of which is one call of a kernel. A stage is a formula (see
// `chain_kernels.hpp`), or else a single step. One plan serves all the threads of a job.
#pragma once

#include <array>
#include <vector>

#include "backend/chain_jobs.hpp"
#include "cpu/elementwise/chain_kernels.hpp"

namespace mt::cpu {

struct ChainPlan {
  using Index = detail::Instruction::Index;

  /// How an instruction's value is used.
  struct Use {
    Index guard = detail::Instruction::none;   ///< it may hide more than the instruction's own, if no reader minds
    Index result = detail::Instruction::none;  ///< the first of the chain's results that it is
    bool is_loaded = false;                    ///< some step reads it from memory
    bool is_guard = false;
    bool is_converted = false;
    bool must_be_whole = false;  ///< some reader cannot take a repeated value
  };

  /// It has one of the three kernels.
  struct Stage {
    int begin = 0;  ///< of its instructions
    int end = 0;
    FormulaKernel formula = nullptr;
    MapKernel map = nullptr;
    ConvertKernel convert = nullptr;
    int first_move = 0;
    int fetching_moves = 0;
    int first_kept = 0;  ///< its part of `kept`
    int last_kept = 0;
    int fetched = 0;  ///< how much of a piece's prefetching is done by its end, out of `all_fetched`
  };

  static constexpr int all_fetched = 1024;

  explicit ChainPlan(const detail::Chain& planned);

  const detail::Chain& chain;
  index_t widest = 1;  ///< the bytes in the largest element
  std::vector<Use> uses;
  std::vector<Stage> stages;
  std::vector<Move> moves;
  std::vector<int> kept;  ///< the values that the stages write to memory

 private:
  void narrow_guards();
  void add_step(int i);
  void write_formula(Stage& stage);
  [[nodiscard]] std::array<Index, 3> operands_in_formula(int i, int begin) const;
};

}  // namespace mt::cpu
