// The interpreter of chains (see `backend/chain_jobs.hpp`).
//
// A driver hands it a block of rows at a time. It cuts each row into *pieces* of a few kilobytes, and calls a
// kernel for each stage of the plan on one piece before it goes on to the next. So the values between stages never
// leave the first-level cache. Meanwhile it prefetches a later piece of the inputs, so that memory is never idle.
//
//     ChainWorker worker(plan, inputs, cached);
//     worker.read(rows, columns, first_input_operand);
//     worker.run(outputs);
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "cpu/elementwise/chain_plan.hpp"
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

  ChainWorker(const ChainPlan& plan, std::span<const detail::Source> inputs, detail::InputSet cached);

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
  /// What each instruction has besides its `Place`.
  struct Value {
    std::byte* room = nullptr;            ///< for one piece
    index_t bytes = 0;                    ///< of an element
    Coverage coverage = Coverage::mixed;  ///< of a guard
    std::uint64_t* packed = nullptr;      ///< and its packed form
  };

  struct Input {
    Reader::Rows rows = {};
    bool is_broadcast = false;    ///< along each row, so that `rows` has one element for each
    index_t ahead = 0;            ///< bytes from a piece to the one to prefetch; 0 for none
    std::uintptr_t upcoming = 0;  ///< that piece
  };

  /// Kernels take whole units, so they compute `padded` elements, of which `size` are wanted after the first `skipped`.
  struct Piece {
    index_t row;
    index_t column;  ///< of the first that is wanted
    index_t size;
    index_t padded;
    index_t skipped;
  };

  void plan_fetches(index_t size);
  void repeat(int value, const std::byte* element, index_t count);
  void pack(int value, index_t size);
  void run_row(std::span<const Output> outputs, index_t row, index_t columns);
  void start_piece(const Piece& piece, index_t columns);
  void run_piece(std::span<const Output> outputs, const Piece& piece);
  void choose_place(int value, std::span<const Output> outputs, const Piece& piece, const ChainPlan::Stage& stage);
  void run_step(const ChainPlan::Stage& stage, const bool* guard, index_t size, std::span<const Fetch> fetches);

  const ChainPlan& plan_;
  const detail::Chain& chain_;
  detail::InputSet cached_;
  index_t piece_;  ///< in elements
  Scratch rooms_;
  std::deque<Reader> readers_;
  std::vector<Input> inputs_;
  std::vector<Value> values_;
  std::vector<Place> places_;
  std::vector<Fetch> fetches_;
  index_t fetched_size_ = 0;  ///< of the pieces that they are for
  index_t rows_ = 0;
  index_t columns_ = 0;
  bool was_all_gaps_ = false;  ///< some stage of the last piece was
};

}  // namespace mt::cpu
