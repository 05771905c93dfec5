#include "cpu/linalg/row_list.hpp"

#include <algorithm>

namespace mt::cpu {
namespace {

using math::Interval;

/// Calls `function(number, is_used)` for each row in turn.
template <class Function>
void for_each_row(const detail::MatmulJob& job, const Function& function) {
  for (index_t batch = 0; batch < job.batches.count; ++batch) {
    const detail::Matrix flags = job.used_rows.at(job.batches, batch);
    const bool* first = reinterpret_cast<const bool*>(flags.source.pointer) + flags.offset;
    for (index_t row = 0; row < job.rows; ++row) function(batch * job.rows + row, first[row * flags.row_step]);
  }
}

bool is_shared(const detail::Matrices& plane, const detail::Batches& batches) {
  return std::all_of(plane.batch_steps, plane.batch_steps + batches.rank, [](index_t step) { return step == 0; });
}

}  // namespace

RowList::RowList(const detail::MatmulJob& job)
    : job_(job), all_rows_(job.batches.count * job.rows), size_(all_rows_), groups_(job.batches.count) {
  if (job.used_rows.first.source.pointer == nullptr) return;
  size_ = 0;
  for_each_row(job, [&](index_t /*number*/, bool is_used) { size_ += is_used ? 1 : 0; });
  if (size_ == all_rows_) return;
  if (is_shared(job.right.data, job.batches) && is_shared(job.right.mask, job.batches)) groups_ = 1;
  auto* numbers = numbers_.emplace(job.call, all_rows_ * sizeof(index_t)).as<index_t>();
  index_t used = 0;
  for_each_row(job, [&](index_t number, bool is_used) {
    numbers[is_used ? used : size_ + number - used] = number;
    used += is_used ? 1 : 0;
  });
}

std::span<const index_t> RowList::padding() const {
  if (!skips_rows()) return {};
  return {numbers() + size_, numbers() + all_rows_};
}

index_t RowList::most_group_rows() const {
  if (!skips_rows()) return job_.rows;
  index_t most = 1;
  for (index_t group = 0; group < groups_; ++group) most = std::max(most, of_group(group).size());
  return most;
}

Interval RowList::of_batch(index_t batch) const {
  const auto position_of = [&](index_t number) {
    return skips_rows() ? std::lower_bound(numbers(), numbers() + size_, number) - numbers() : number;
  };
  return {position_of(batch * job_.rows), position_of((batch + 1) * job_.rows)};
}

detail::MaskedMatrix RowList::left_from(index_t number, index_t k) const {
  const auto offset = [&](const detail::Matrices& plane) {
    return plane.at(job_.batches, number / job_.rows).place(number % job_.rows, k);
  };
  detail::MaskedMatrix part{job_.left.data.first, job_.left.mask.first};
  part.data.offset = offset(job_.left.data);
  part.mask.offset = offset(job_.left.mask);
  return part;
}

MatrixPanel RowList::copy(PanelReader& reader, std::byte* out, index_t out_step, Interval positions,
                          Interval depth) const {
  const index_t row_bytes = out_step * size_of(matmul_type(job_.out.dtype));
  bool is_marked = false;
  for (index_t first = positions.begin, end = 0; first < positions.end; first = end) {
    const index_t number = (*this)[first];
    end = std::min(positions.end, of_batch(number / job_.rows).end);
    const detail::MaskedMatrix part = left_from(number, depth.begin);
    std::byte* place = out + (first - positions.begin) * row_bytes;
    const MatrixPanel panel =
        skips_rows() ? reader.copy_picked(place, out_step, part, {numbers() + first, numbers() + end}, depth.size())
                     : reader.copy(place, out_step, part, end - first, depth.size());
    is_marked = is_marked || panel.is_marked;
  }
  return {out, out_step, is_marked};
}

PaddingClearer::PaddingClearer(const detail::MatmulJob& job, const RowList& rows, index_t parts, index_t part)
    : out_(job.out.pointer),
      row_bytes_(job.columns * size_of(job.out.dtype)),
      streams_(is_worth_streaming_padding(std::ssize(rows.padding()) * row_bytes_)) {
  const Interval share = math::part_of(std::ssize(rows.padding()), parts, part);
  rows_ = rows.padding().subspan(share.begin, share.size());
}

SideClearing PaddingClearer::on_the_side() {
  if (!streams_) return {};
  return {[](void* self, index_t count) { return static_cast<PaddingClearer*>(self)->take(count); }, this};
}

void PaddingClearer::finish() {
  clear_bytes(out_ + stretch_.begin, stretch_.size(), streams_);
  while (!rows_.empty()) {
    start_stretch();
    clear_bytes(out_ + stretch_.begin, stretch_.size(), streams_);
  }
}

void PaddingClearer::start_stretch() {
  const index_t count = adjacent_count(rows_);
  stretch_ = {rows_[0] * row_bytes_, (rows_[0] + count) * row_bytes_};
  rows_ = rows_.subspan(count);
}

SideClearing::Lines PaddingClearer::take(index_t count) {
  if (stretch_.size() == 0 && !rows_.empty()) {
    start_stretch();
    // The cache lines at the two ends may be shared with rows of sums. The output itself starts on a line.
    const index_t begin = std::min(math::round_up(stretch_.begin, cache_line), stretch_.end);
    const index_t end = std::max(begin, stretch_.end - stretch_.end % cache_line);
    clear_bytes(out_ + stretch_.begin, begin - stretch_.begin, false);
    clear_bytes(out_ + end, stretch_.end - end, false);
    stretch_ = {begin, end};
  }
  const index_t begin = stretch_.begin;
  stretch_.begin = std::min(stretch_.end, begin + count * cache_line);
  return {out_ + begin, out_ + stretch_.begin};
}

}  // namespace mt::cpu
