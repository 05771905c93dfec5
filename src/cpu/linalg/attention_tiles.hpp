// How attention and its gradient walk over the pairs of a query and a key: a *block* of queries at a time, and for each
// block a *tile* of keys at a time. What belongs to a tile is held with a key in each row and a query in each column.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/linalg/panels.hpp"

namespace mt::cpu {

/// A tile of scores fits the first-level cache, and little of a tile on the causal diagonal is wasted.
inline constexpr index_t block_queries = 64;
inline constexpr index_t tile_keys = 16 * rows_in_registers;
inline constexpr index_t tile_size = block_queries * tile_keys;

/// The current block and tile, and which of their pairs the job's conditions and causality allow.
class AttentionTiles {
 protected:
  /// If `is_one_query`, a block has one column, and its keys go across the lanes.
  AttentionTiles(const detail::AttentionJob& job, index_t lanes, bool is_one_query)
      : job_(job), lanes_(lanes), is_one_query_(is_one_query) {}

  /// Moves to a block, and leaves out the padding that ends it. Gives the number of keys without the padding that ends
  /// them, which is not positive if the block has nothing to do.
  index_t start_block(index_t batch, index_t first_query, index_t queries);

  /// Moves to the tile that starts at `first_key`, of the keys before `end`, and sets `allowed_` for it. False if
  /// nothing in the tile is allowed. `spare` is room for a tile of flags.
  bool start_tile(index_t first_key, index_t end, std::byte* spare);

  /// Fills `allowed_` with true for this tile, unless that has been done. Flags past the last key, up to a whole
  /// vector, are false.
  void start_flags();

  /// Clears `allowed_` wherever `flags` is false. `flags` has `step` entries for each key.
  void allow_only(const std::uint8_t* __restrict flags, index_t step);

  [[nodiscard]] const bool* allowed() const { return reinterpret_cast<const bool*>(allowed_.data()); }

  const detail::AttentionJob& job_;
  index_t lanes_;
  bool is_one_query_;

  index_t batch_ = 0;
  index_t first_query_ = 0;
  index_t queries_ = 0;
  index_t columns_ = 0;  ///< the step from key to key in the scores and the flags
  std::array<detail::Matrix, detail::AttentionJob::most_conditions> conditions_;

  index_t first_key_ = 0;
  index_t keys_ = 0;
  bool has_flags_ = false;  ///< `allowed_` is in use; otherwise every pair in the tile is allowed
  std::array<std::uint8_t, tile_size + widest_vector> allowed_;
};

}  // namespace mt::cpu
