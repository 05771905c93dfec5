#include "cpu/elementwise/chain_worker.hpp"

#include <algorithm>
#include <bitset>
#include <cstring>
#include <utility>

namespace mt::cpu {
namespace {

using detail::Action;
using detail::Instruction;

constexpr index_t page_bytes = 4096;
constexpr index_t fetch_bytes = Fetch::lines * cache_line;

/// About as many lines as a core can wait for at once.
constexpr index_t fetches_in_burst = 3;

/// In shorter rows, one more piece costs more than the copy that it spares.
constexpr index_t shortest_aligned_row = 2048;

/// The size of a piece of the widest type. Large pieces spend less time on calls, but those that pass between stages
/// must stay in the first-level cache, with the inputs that go by.
index_t piece_bytes(const ChainPlan& plan) {
  std::bitset<detail::cpu_chain_limits.wide_slots> slots;
  for (const int value : plan.kept) {
    const Instruction& step = plan.chain.instructions[value];
    if (plan.uses[value].is_loaded && size_of(step.dtype) > 1) slots.set(step.slot);
  }
  const index_t size = std::ssize(plan.uses);
  if (slots.count() <= 1 && size <= 24) return 2 * page_bytes;
  return slots.count() <= 4 && size <= 48 ? page_bytes : page_bytes / 2;
}

/// A piece, its packed flags, and a line more so that the rooms do not all fall on the same sets of the cache.
index_t room_bytes(index_t piece_bytes) { return piece_bytes + piece_bytes / 8 + cache_line; }

void prefetch(std::span<const Fetch> fetches) {
  asm volatile("");  // or GCC takes a function that only prefetches to do nothing, and drops the call
  for (const Fetch& fetch : fetches) {
    for (index_t line = 0; line < Fetch::lines; ++line) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may be past the end of the plane
      __builtin_prefetch(reinterpret_cast<const void*>(*fetch.piece + fetch.offset + line * cache_line), 0, 3);
    }
  }
}

index_t rooms_for(const detail::Chain& chain) {
  const auto is_leaf = [](const Instruction& each) { return each.slot == Instruction::none; };
  return std::ranges::count_if(chain.instructions, is_leaf) + chain.byte_slots + chain.wide_slots;
}

}  // namespace

ChainWorker::ChainWorker(const ChainPlan& plan, std::span<const detail::Source> inputs, detail::InputSet cached)
    : plan_(plan),
      chain_(plan.chain),
      cached_(cached),
      piece_(piece_bytes(plan) / plan.widest),
      rooms_(rooms_for(chain_) * room_bytes(piece_ * plan.widest)),
      inputs_(inputs.size()),
      values_(chain_.instructions.size()),
      places_(values_.size()) {
  for (const detail::Source& input : inputs) readers_.emplace_back(input, input.dtype);
  for (int i = 0; i < std::ssize(values_); ++i) {
    // The inputs and constants come first in the list, and have no slots: their rooms follow those of the slots.
    const Instruction& instruction = chain_.instructions[i];
    Value& value = values_[i];
    value.bytes = size_of(instruction.dtype);
    const index_t room = instruction.slot == Instruction::none
                             ? chain_.wide_slots + chain_.byte_slots + i
                             : instruction.slot + (value.bytes == 1 ? chain_.wide_slots : 0);
    value.room = rooms_.bytes() + room * room_bytes(piece_ * plan.widest);
    value.packed = reinterpret_cast<std::uint64_t*>(value.room + piece_ * plan.widest);
    if (instruction.action != Action::constant) continue;
    repeat(i, reinterpret_cast<const std::byte*>(&instruction.constant), piece_);
  }
}

/// Lists the fetches for pieces of `size` elements. The inputs take turns, and so do the two pages of a large piece:
/// the processor reads several streams at once faster than one.
void ChainWorker::plan_fetches(index_t size) {
  if (std::exchange(fetched_size_, size) == size) return;
  fetches_.clear();
  fetches_.reserve(inputs_.size() * math::divide_up(size * plan_.widest, fetch_bytes));
  for (index_t element = 0; element < size; element += fetch_bytes / plan_.widest) {
    for (int i = 0; i < chain_.inputs; ++i) {
      const index_t offset = element * values_[i].bytes;
      if (inputs_[i].ahead == 0 || offset % fetch_bytes != 0) continue;
      const index_t turn = offset / fetch_bytes;
      const bool has_two_pages = size * values_[i].bytes == 2 * page_bytes;
      fetches_.push_back({.piece = &inputs_[i].upcoming,
                          .offset = has_two_pages ? turn % 2 * page_bytes + turn / 2 * fetch_bytes : offset});
    }
  }
}

/// Makes a value the same at each of `count` positions.
void ChainWorker::repeat(int value, const std::byte* element, index_t count) {
  const bool is_whole = plan_.uses[value].must_be_whole;
  places_[value] = {.pointer = values_[value].room, .offset_mask = is_whole ? -1 : 0};
  values_[value].coverage = *element == std::byte{0} ? Coverage::none : Coverage::all;
  const index_t size = is_whole ? std::min(round_up(count, chain_unit), piece_) : chain_unit;
  kernels::fill(values_[value].room, element, values_[value].bytes, size);
}

void ChainWorker::pack(int value, index_t size) {
  if (!plan_.uses[value].is_guard) return;
  const auto* const flags = reinterpret_cast<const bool*>(places_[value].pointer);
  values_[value].coverage = kernels::pack_guard(values_[value].packed, flags, size);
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
    // A mask is read at the start of a piece, all at once.
    const index_t distance =
        std::max(page_bytes / plan_.widest, values_[i].bytes == 1 ? std::min(piece_, columns_) : 0);
    const bool goes_along = rows_ == 1 || columns_ > 2 * distance || input.rows.step == columns_;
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
  plan_fetches(std::min(piece_, columns));
  for (index_t row = 0; row < rows; ++row) run_row(outputs, row, columns);
}

void ChainWorker::run_row(std::span<const Output> outputs, index_t row, index_t columns) {
  for (int i = 0; i < chain_.inputs; ++i) {
    if (inputs_[i].is_broadcast) repeat(i, inputs_[i].rows.pointer + row * values_[i].bytes, columns);
  }
  // Only whole units at aligned places can be streamed as they are made, so a long row begins with a short piece.
  index_t head = 0;
  if (outputs[0].streams && columns >= shortest_aligned_row) {
    const index_t bytes = values_[chain_.results[0]].bytes;
    const auto start = reinterpret_cast<std::uintptr_t>(outputs[0].pointer) / bytes + row * outputs[0].step;
    head = static_cast<index_t>(-start % widest_vector);
  }
  for (index_t column = 0; column < columns;) {
    const index_t size = column < head ? head : std::min(piece_, columns - column);
    const index_t padded = round_up(size, chain_unit);
    const index_t skipped = padded <= columns ? std::max<index_t>(column + padded - columns, 0) : 0;
    const Piece piece{.row = row, .column = column, .size = size, .padded = padded, .skipped = skipped};
    start_piece(piece, columns);
    run_piece(outputs, piece);
    column += size;
  }
}

/// Points the places of the inputs at a piece.
void ChainWorker::start_piece(const Piece& piece, index_t columns) {
  for (int i = 0; i < chain_.inputs; ++i) {
    Input& input = inputs_[i];
    const Value& value = values_[i];
    input.upcoming = reinterpret_cast<std::uintptr_t>(value.room);  // which costs nothing to prefetch
    if (input.is_broadcast) continue;
    Place& place = places_[i];
    place.pointer = input.rows.pointer + (piece.row * input.rows.step + piece.column - piece.skipped) * value.bytes;
    place.offset_mask = -1;
    // Gaps come in stretches, so after a piece of them only the masks are likely to be needed.
    if (input.ahead != 0 && (!was_all_gaps_ || value.bytes == 1)) {
      input.upcoming = reinterpret_cast<std::uintptr_t>(place.pointer) + piece.skipped * value.bytes + input.ahead;
    }
    if (piece.padded > columns) {
      // The spare lanes repeat the last element, and so raise nothing that it does not.
      std::memcpy(value.room, place.pointer, piece.size * value.bytes);
      visit_size(value.bytes, [&]<class U>(std::type_identity<U>) {
        auto* const elements = reinterpret_cast<U*>(value.room);
        std::fill(elements + piece.size, elements + piece.padded, elements[piece.size - 1]);
      });
      place.pointer = value.room;
    }
    pack(i, piece.padded);
  }
}

/// Decides where a stage writes a value: straight to its output if it can.
void ChainWorker::choose_place(int value, std::span<const Output> outputs, const Piece& piece,
                               const ChainPlan::Stage& stage) {
  const ChainPlan::Use& use = plan_.uses[value];
  Place& place = places_[value];
  place.pointer = place.out = values_[value].room;
  place.streamed = nullptr;
  if (use.result == Instruction::none || piece.padded != piece.size) return;
  const Output& output = outputs[use.result];
  std::byte* const target = output.pointer + (piece.row * output.step + piece.column) * values_[value].bytes;
  const bool can_stream = stage.formula != nullptr ? values_[value].bytes > 1 : stage.map && !use.is_loaded;
  if (!output.streams) {
    place.pointer = place.out = target;
  } else if (can_stream && is_aligned(target)) {
    place.streamed = target;
    if (!use.is_loaded) place = {.pointer = target, .streamed = target};
  }
}

/// A step's kernel cannot prefetch, and a long burst before it would stall. So the two take turns.
void ChainWorker::run_step(const ChainPlan::Stage& stage, const bool* guard, index_t size,
                           std::span<const Fetch> fetches) {
  const Place& place = places_[stage.begin];
  const auto& operands = chain_.instructions[stage.begin].operands;
  const bool streams = place.streamed != nullptr;
  const index_t turns =
      values_[stage.begin].bytes == 1 && guard == nullptr ? 1 : std::ssize(fetches) / fetches_in_burst;
  const index_t part = turns <= 1 ? size : round_up(size / turns, chain_unit);
  const index_t burst = turns <= 1 ? std::ssize(fetches) : math::divide_up(std::ssize(fetches) * part, size);
  for (index_t first = 0; first < size; first += part) {
    const index_t count = std::min(burst, std::ssize(fetches));
    prefetch(fetches.first(count));
    fetches = fetches.subspan(count);
    MapCall call{.out = (streams ? place.streamed : place.out) + first * values_[stage.begin].bytes,
                 .inputs = {},
                 .guard = guard == nullptr ? nullptr : guard + first,
                 .size = std::min(part, size - first),
                 .stream = streams};
    for (unsigned i = 0; i < 3 && operands[i] != Instruction::none; ++i) {
      const Place& operand = places_[operands[i]];
      call.inputs[i] = operand.pointer + (first & operand.offset_mask) * values_[operands[i]].bytes;
      call.repeated |= static_cast<unsigned>(operand.offset_mask == 0) << i;
    }
    stage.map != nullptr ? stage.map(call) : stage.convert(call.out, call.inputs[0], call.size);
  }
}

void ChainWorker::run_piece(std::span<const Output> outputs, const Piece& piece) {
  const index_t fetch_count = piece.size == fetched_size_
                                  ? std::ssize(fetches_)
                                  : math::divide_up(std::ssize(fetches_) * piece.size, fetched_size_);
  index_t fetched = 0;
  was_all_gaps_ = false;
  for (const ChainPlan::Stage& stage : plan_.stages) {
    const int guard = plan_.uses[stage.begin].guard;
    const Coverage covered = guard == Instruction::none ? Coverage::all : values_[guard].coverage;
    const auto kept = std::span(plan_.kept).subspan(stage.first_kept, stage.last_kept - stage.first_kept);
    if (covered == Coverage::none) {
      for (const int i : kept) {
        places_[i] = {.pointer = zero_tile};
        values_[i].coverage = Coverage::none;
      }
      was_all_gaps_ = true;
      continue;
    }
    for (const int i : kept) choose_place(i, outputs, piece, stage);
    const auto* flags = covered == Coverage::mixed ? reinterpret_cast<const bool*>(places_[guard].pointer) : nullptr;
    const index_t first = std::exchange(fetched, fetch_count * stage.fetched / ChainPlan::all_fetched);
    if (stage.formula != nullptr) {
      stage.formula({.moves = &plan_.moves[stage.first_move],
                     .places = places_.data(),
                     .guard = flags,
                     .packed_guard = flags == nullptr ? nullptr : values_[guard].packed,
                     .size = piece.padded,
                     .fetches = fetches_.data() + first,
                     .fetches_end = fetches_.data() + fetched,
                     .fetching_moves = stage.fetching_moves});
    } else {
      run_step(stage, flags, piece.padded, std::span(fetches_).subspan(first, fetched - first));
    }
    for (const int i : kept) pack(i, piece.padded);
  }
  prefetch(std::span(fetches_).subspan(fetched, fetch_count - fetched));
  for (std::size_t result = 0; result < outputs.size(); ++result) {
    const Output& output = outputs[result];
    if (output.pointer == nullptr) continue;
    const Place& place = places_[chain_.results[result]];
    const index_t bytes = values_[chain_.results[result]].bytes;
    std::byte* const target = output.pointer + (piece.row * output.step + piece.column) * bytes;
    if (place.pointer == target || place.streamed == target) continue;
    copy_bytes(target, place.pointer + piece.skipped * bytes, piece.size * bytes, output.streams);
  }
}

}  // namespace mt::cpu
