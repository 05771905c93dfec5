#include "cpu/linalg/attention_tiles.hpp"

#include <algorithm>
#include <utility>

namespace mt::cpu {

using detail::Matrix;

index_t AttentionTiles::start_block(index_t batch, index_t first_query, index_t queries) {
  batch_ = batch;
  first_query_ = first_query;
  queries_ = queries;
  index_t end = job_.keys_before(first_query_ + queries_);
  for (int i = 0; i < job_.condition_count && end > 0; ++i) {
    conditions_[i] = job_.conditions[i].at(job_.batches, batch_);
    const Matrix flags = conditions_[i].from(first_query_, 0);
    queries_ = rows_before_padding(flags, queries_, end);
    end = queries_ == 0 ? 0 : rows_before_padding(flags.transposed(), end, queries_);
  }
  columns_ = is_one_query_ ? 1 : math::round_up(queries_, lanes_);
  return end;
}

bool AttentionTiles::start_tile(index_t first_key, index_t end, std::byte* spare) {
  first_key_ = first_key;
  keys_ = std::min(tile_keys, end - first_key);
  has_flags_ = false;
  std::array<Coverage, detail::AttentionJob::most_conditions> coverages{};
  for (int i = 0; i < job_.condition_count; ++i) {
    coverages[i] = coverage_of(conditions_[i].from(first_query_, first_key_), queries_, keys_);
    if (coverages[i] == Coverage::none) return false;
  }
  for (int i = 0; i < job_.condition_count; ++i) {
    if (coverages[i] == Coverage::all) continue;
    const Matrix flags = conditions_[i].from(first_query_, first_key_);
    gather(spare, flags.source,
           Region(flags.offset).add_axis(keys_, flags.column_step).add_axis(queries_, flags.row_step));
    allow_only(reinterpret_cast<const std::uint8_t*>(spare), queries_);
  }
  for (index_t key = std::max<index_t>(job_.keys_before(first_query_ + 1) - first_key_, 0); key < keys_; ++key) {
    start_flags();
    std::fill_n(allowed_.data() + key * columns_, first_key_ + key - job_.diagonal - first_query_, 0);
  }
  if (is_one_query_ && keys_ % lanes_ != 0) start_flags();
  return !has_flags_ || kernels::coverage(allowed(), keys_ * columns_) != Coverage::none;
}

void AttentionTiles::start_flags() {
  if (std::exchange(has_flags_, true)) return;
  std::fill_n(allowed_.data(), keys_ * columns_, 1);
  std::fill_n(allowed_.data() + keys_ * columns_, lanes_, 0);
}

void AttentionTiles::allow_only(const std::uint8_t* __restrict flags, index_t step) {
  start_flags();
  std::uint8_t* __restrict out = allowed_.data();
  const index_t lines = step == columns_ ? 1 : keys_;
  const index_t size = step == columns_ ? keys_ * step : step;
  for (index_t line = 0; line < lines; ++line) {
    for (index_t i = 0; i < size; ++i) out[line * columns_ + i] &= flags[line * step + i];
  }
}

}  // namespace mt::cpu
