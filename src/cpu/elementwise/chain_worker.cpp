#include "cpu/elementwise/chain_worker.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mt::cpu {
namespace {

using detail::Action;
using detail::Instruction;

/// The size of a piece of the widest type. Half as much spends a tenth more time on calls; with four times as much,
/// loads and arithmetic no longer overlap.
constexpr index_t piece_bytes = 2048;

/// A piece, its packed flags, and a line more so that the rooms do not all fall on the same sets of the cache.
constexpr index_t room_bytes = piece_bytes + piece_bytes / 8 + cache_line;

/// How many pieces ahead the inputs are prefetched.
constexpr index_t pieces_ahead = 2;

constexpr index_t lines_in_fetch = 4;

index_t rooms_for(const detail::Chain& chain) {
  const auto is_leaf = [](const Instruction& each) { return each.slot == Instruction::none; };
  return std::ranges::count_if(chain.instructions, is_leaf) + chain.byte_slots + chain.wide_slots;
}

}  // namespace

index_t widest_element(const detail::Chain& chain) {
  index_t widest = 1;
  for (const Instruction& instruction : chain.instructions) widest = std::max(widest, size_of(instruction.dtype));
  return widest;
}

ChainWorker::ChainWorker(const detail::Chain& chain, std::span<const detail::Source> inputs, detail::InputSet cached)
    : chain_(chain),
      cached_(cached),
      piece_(piece_bytes / widest_element(chain)),
      rooms_(rooms_for(chain) * room_bytes),
      inputs_(inputs.size()),
      values_(chain.instructions.size()),
      upcoming_(inputs.size()) {
  for (const detail::Source& input : inputs) readers_.emplace_back(input, input.dtype);
  for (index_t i = 0; i < std::ssize(values_); ++i) {
    // The inputs and constants come first in the list, and have no slots: their rooms follow those of the slots.
    const Instruction& instruction = chain.instructions[i];
    Value& value = values_[i];
    value.bytes = size_of(instruction.dtype);
    const index_t room = instruction.slot == Instruction::none
                             ? chain.wide_slots + chain.byte_slots + i
                             : instruction.slot + (value.bytes == 1 ? chain.wide_slots : 0);
    value.room = rooms_.bytes() + room * room_bytes;
    value.packed = reinterpret_cast<std::uint64_t*>(value.room + piece_bytes);
  }
  for (int result = static_cast<int>(chain.results.size()); result-- > 0;) {
    values_[chain.results[result]].result = result;
    values_[chain.results[result]].must_be_whole = true;
  }
  find_kernels();
  plan_fetches();
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Instruction& instruction = chain.instructions[i];
    if (instruction.action != Action::constant) continue;
    repeat(values_[i], reinterpret_cast<const std::byte*>(&instruction.constant), piece_);
  }
}

void ChainWorker::find_kernels() {
  steps_.reserve(values_.size());
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Instruction& instruction = chain_.instructions[i];
    if (instruction.slot == Instruction::none) continue;
    Step step{.instruction = &instruction, .value = &values_[i], .map = nullptr, .convert = nullptr, .last_fetch = 0};
    if (instruction.action == Action::map) step.map = kernels::find_chain_map(instruction.operation, instruction.from);
    if (instruction.action == Action::choose) step.map = kernels::find_chain_choose(size_of(instruction.dtype));
    const bool takes_repeated = step.map != nullptr;
    if (instruction.action == Action::convert) {
      step.convert = kernels::find_convert(instruction.dtype, instruction.from);
    } else if (!takes_repeated) {
      step.map = kernels::find_map(instruction.operation, instruction.from);
    }
    for (const int operand : instruction.operands) {
      if (operand == Instruction::none) break;
      values_[operand].is_read_later = true;
      if (!takes_repeated) values_[operand].must_be_whole = true;
    }
    if (instruction.guard != Instruction::none) {
      values_[instruction.guard].is_read_later = values_[instruction.guard].is_guard = true;
    }
    steps_.push_back(step);
  }
}

void ChainWorker::plan_fetches() {
  for (int input = 0; input < chain_.inputs; ++input) {
    if (cached_[input]) continue;
    const index_t bytes = values_[input].bytes;
    for (index_t byte = 0; byte < piece_ * bytes; byte += lines_in_fetch * cache_line) {
      fetches_.push_back({.input = input, .element = byte / bytes, .byte = byte});
    }
  }
  for (std::size_t i = 0; i < steps_.size(); ++i) steps_[i].last_fetch = (i + 1) * fetches_.size() / steps_.size();
}

/// Makes `value` the same at each of `count` positions.
void ChainWorker::repeat(Value& value, const std::byte* element, index_t count) const {
  value.pointer = value.room;
  value.is_repeated = !value.must_be_whole;
  value.coverage = *element == std::byte{0} ? Coverage::none : Coverage::all;
  const index_t size = value.is_repeated ? widest_vector : std::min(round_up(count, widest_vector), piece_);
  kernels::fill(value.room, element, value.bytes, size);
}

void ChainWorker::read(const Tile& rows, const Tile& columns, int first_operand, bool is_one_row) {
  rows_ = is_one_row ? 1 : rows.size;
  columns_ = is_one_row ? rows.size * columns.size : columns.size;
  for (int i = 0; i < chain_.inputs; ++i) {
    Region down = rows.region(first_operand + i);
    Region across = columns.region(first_operand + i);
    if (is_one_row) across = std::exchange(down, Region()).around(across);
    Input& input = inputs_[i];
    input.is_broadcast = across.rank == 1 && across.strides[0] == 0;
    input.ahead = 0;
    if (input.is_broadcast) {
      down.offset += across.offset;
      input.rows = {.pointer = readers_[i].read(down), .step = 1, .next = {}};
      continue;
    }
    input.rows = readers_[i].read_rows(down, across);
    if (cached_[i] || down.rank > 1 || !across.is_contiguous()) continue;
    const index_t distance = pieces_ahead * piece_;
    const bool goes_along = rows_ == 1 || columns_ > 2 * distance;
    input.ahead = (goes_along ? distance : math::divide_up(distance, columns_) * input.rows.step) * values_[i].bytes;
  }
}

const Reader::Rows* ChainWorker::as_read(int result) const {
  const int value = chain_.results[result];
  return value < chain_.inputs && !inputs_[value].is_broadcast ? &inputs_[value].rows : nullptr;
}

Forecast ChainWorker::forecast(int turn) const {
  for (const bool wants_masks : {false, true}) {
    for (int i = 0; i < chain_.inputs; ++i) {
      if (inputs_[i].ahead != 0 && (values_[i].bytes == 1) == wants_masks && turn-- == 0) return inputs_[i].rows.next;
    }
  }
  return {};
}

void ChainWorker::run(std::span<const Output> outputs) {
  index_t rows = rows_;
  index_t columns = columns_;
  const auto is_gapless_input = [&](const Input& input) { return !input.is_broadcast && input.rows.step == columns; };
  const auto is_gapless_output = [&](const Output& out) { return out.pointer == nullptr || out.step == columns; };
  if (std::ranges::all_of(inputs_, is_gapless_input) && std::ranges::all_of(outputs, is_gapless_output)) {
    columns *= std::exchange(rows, 1);
  }
  for (index_t row = 0; row < rows; ++row) {
    for (int i = 0; i < chain_.inputs; ++i) {
      if (inputs_[i].is_broadcast) repeat(values_[i], inputs_[i].rows.pointer + row * values_[i].bytes, columns);
    }
    for (index_t column = 0; column < columns; column += piece_) {
      const index_t size = std::min(piece_, columns - column);
      start_piece(row, column, size);
      run_piece(outputs, row, column, size);
    }
  }
}

/// Points the values of the inputs at a piece.
void ChainWorker::start_piece(index_t row, index_t column, index_t size) {
  const index_t padded = round_up(size, widest_vector);
  for (int i = 0; i < chain_.inputs; ++i) {
    const Input& input = inputs_[i];
    Value& value = values_[i];
    upcoming_[i] = 0;
    if (input.is_broadcast) continue;
    value.pointer = input.rows.pointer + (row * input.rows.step + column) * value.bytes;
    value.is_repeated = false;
    // Gaps come in stretches, so after a piece of them only the masks are likely to be needed.
    if (input.ahead != 0 && (!was_all_gaps_ || value.bytes == 1)) {
      upcoming_[i] = reinterpret_cast<std::uintptr_t>(value.pointer) + input.ahead;
    }
    if (padded != size) {
      // Kernels take whole vectors. The spare lanes repeat the last element, and so raise nothing that it does not.
      std::memcpy(value.room, value.pointer, size * value.bytes);
      visit_size(value.bytes, [&]<class U>(std::type_identity<U>) {
        auto* const elements = reinterpret_cast<U*>(value.room);
        std::fill(elements + size, elements + padded, elements[size - 1]);
      });
      value.pointer = value.room;
    }
    if (value.is_guard) value.pack(padded);
  }
}

void ChainWorker::prefetch(std::size_t first, std::size_t last, index_t size) const {
  asm volatile("");  // or GCC takes a function that only prefetches to do nothing, and drops the call
  for (const Fetch& fetch : std::span(fetches_).subspan(first, last - first)) {
    const std::uintptr_t start = upcoming_[fetch.input];
    if (start == 0 || fetch.element >= size) continue;
    for (index_t line = 0; line < lines_in_fetch; ++line) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may be past the end of the plane
      __builtin_prefetch(reinterpret_cast<const void*>(start + fetch.byte + line * cache_line), 0, 3);
    }
  }
}

void ChainWorker::run_piece(std::span<const Output> outputs, index_t row, index_t column, index_t size) {
  const index_t padded = round_up(size, widest_vector);
  const auto place_in = [&](const Output& output, const Value& value) {
    return output.pointer + (row * output.step + column) * value.bytes;
  };
  std::size_t fetched = 0;
  was_all_gaps_ = false;
  for (const Step& step : steps_) {
    if (fetched < step.last_fetch) prefetch(std::exchange(fetched, step.last_fetch), step.last_fetch, size);
    const Instruction& instruction = *step.instruction;
    Value& value = *step.value;
    MapCall call{.out = value.room, .inputs = {}, .guard = nullptr, .size = padded, .stream = false};
    if (instruction.guard != Instruction::none) {
      const Value& guard = values_[instruction.guard];
      if (guard.coverage == Coverage::none) {
        value.pointer = zero_tile;
        value.coverage = Coverage::none;
        was_all_gaps_ = true;
        continue;
      }
      if (guard.coverage == Coverage::mixed) call.guard = reinterpret_cast<const bool*>(guard.pointer);
      call.packed_guard = guard.packed;
    }
    for (unsigned i = 0; i < 3 && instruction.operands[i] != Instruction::none; ++i) {
      const Value& operand = values_[instruction.operands[i]];
      call.inputs[i] = operand.pointer;
      call.repeated |= static_cast<unsigned>(operand.is_repeated) << i;
    }
    if (value.result != Instruction::none && padded == size) {
      const Output& output = outputs[value.result];
      std::byte* const place = place_in(output, value);
      call.stream = output.streams && step.map != nullptr && !value.is_read_later && is_aligned(place);
      if (call.stream || !output.streams) call.out = place;
    }
    step.map != nullptr ? step.map(call) : step.convert(call.out, call.inputs[0], padded);
    value.pointer = call.out;
    if (value.is_guard) value.pack(padded);
  }
  prefetch(fetched, fetches_.size(), size);
  for (std::size_t result = 0; result < outputs.size(); ++result) {
    const Output& output = outputs[result];
    const Value& value = values_[chain_.results[result]];
    if (output.pointer == nullptr || value.pointer == place_in(output, value)) continue;
    copy_bytes(place_in(output, value), value.pointer, size * value.bytes, output.streams);
  }
}

}  // namespace mt::cpu
