// The interpreter of chains (see `backend/chain_jobs.hpp`).
//
// A driver hands it a block of rows at a time. It cuts each row into *pieces* of a few hundred elements, and calls a
// kernel for each step on one piece before it goes on to the next. So the values between steps never leave the
// first-level cache. Between the steps it prefetches a later piece of the inputs, so that memory is never idle.
//
//     ChainWorker worker(chain, inputs, cached);
//     worker.read(rows, columns, first_input_operand);
//     worker.run(outputs);
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "backend/chain_jobs.hpp"
#include "cpu/elementwise/map_kernels.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {

/// One thread's means to run a chain.
class ChainWorker {
 public:
  /// Shorter rows are laid end to end, which may take a copy, but spares a call of each kernel for each row.
  static constexpr index_t shortest_row = 128;

  /// Where a result's rows go.
  struct Output {
    std::byte* pointer = nullptr;  ///< null if the result is not wanted
    index_t step = 0;              ///< from row to row, in elements
    bool streams = false;
  };

  ChainWorker(const detail::Chain& chain, std::span<const detail::Source> inputs, detail::InputSet cached);

  /// Turns to the block that has all of `columns` at each position of `rows`. Any input that is not dense or broadcast
  /// along `columns` must fit in a tile. With `is_one_row`, the rows are read end to end, and so must be written.
  void read(const Tile& rows, const Tile& columns, int first_operand, bool is_one_row);

  /// The block's rows of a result that is just an input, and so need not be run for. Else null.
  [[nodiscard]] const Reader::Rows* as_read(int result) const;

  /// Where the next block of the inputs is likely to be, for a kernel that has time to prefetch. Each `turn` gives
  /// another input.
  [[nodiscard]] Forecast forecast(int turn) const;

  /// Writes the block's rows of each result.
  void run(std::span<const Output> outputs);

 private:
  /// What each instruction has given for the current piece.
  struct Value {
    const std::byte* pointer = nullptr;
    std::byte* room = nullptr;   ///< for one piece
    index_t bytes = 0;           ///< of an element
    bool is_repeated = false;    ///< see `MapCall::repeated`
    bool must_be_whole = false;  ///< some reader cannot take it so
    bool is_read_later = false;
    bool is_guard = false;
    Coverage coverage = Coverage::mixed;  ///< of a guard
    std::uint64_t* packed = nullptr;      ///< and its packed form
    int result = detail::Instruction::none;

    void pack(index_t size) { coverage = kernels::pack_guard(packed, reinterpret_cast<const bool*>(pointer), size); }
  };

  struct Input {
    Reader::Rows rows = {};
    bool is_broadcast = false;  ///< along each row, so that `rows` has one element for each
    index_t ahead = 0;          ///< bytes from a piece to the one to prefetch; 0 for none
  };

  struct Step {
    const detail::Instruction* instruction;
    Value* value;
    MapKernel map;
    ConvertKernel convert;
    std::size_t last_fetch;  ///< it prefetches up to this entry of `fetches_`
  };

  /// A few cache lines of a piece of one input.
  struct Fetch {
    int input;
    index_t element;
    index_t byte;
  };

  void find_kernels();
  void plan_fetches();
  void repeat(Value& value, const std::byte* element, index_t count) const;
  void start_piece(index_t row, index_t column, index_t size);
  void prefetch(std::size_t first, std::size_t last, index_t size) const;
  void run_piece(std::span<const Output> outputs, index_t row, index_t column, index_t size);

  const detail::Chain& chain_;
  detail::InputSet cached_;
  index_t piece_;  ///< in elements
  Scratch rooms_;
  std::deque<Reader> readers_;
  std::vector<Input> inputs_;
  std::vector<Value> values_;
  std::vector<Step> steps_;
  std::vector<Fetch> fetches_;
  std::vector<std::uintptr_t> upcoming_;  ///< for each input, the piece to prefetch, or 0
  index_t rows_ = 0;
  index_t columns_ = 0;
  bool was_all_gaps_ = false;  ///< some step of the last piece was
};

/// The bytes in the largest element of a chain.
index_t widest_element(const detail::Chain& chain);

}  // namespace mt::cpu
