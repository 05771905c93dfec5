// Attention with an online softmax, so that the whole matrix of scores is never stored. A task is one block of queries.
// It leaves out the padding that ends its queries and its keys. For each tile of keys it then:
//
// 1. finds which pairs of query and key are allowed, and skips the tile if none is (`attention_tiles.hpp`);
// 2. multiplies keys by queries (`score`);
// 3. turns the scores into weights, and rescales the sums so far where a query's largest score has risen (`weigh`);
// 4. adds the weighted values to the sums (`add_values`).
//
// Scores and sums are held transposed, with a query in each column. So keys and values are the left operand of both
// matrix products, which a kernel can read in place. A lone query would leave most lanes idle, so its keys go across
// the lanes instead.
//
// If a sum overflows, the task goes through its keys again with smaller weights (see `math::attention_unit`).
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "cpu/linalg/attention_tiles.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/range_watch.hpp"
#include "math/matmul.hpp"

namespace mt::cpu {
namespace {

using detail::AttentionJob;
using detail::MaskedMatrix;

/// Up to this many queries are faster one by one.
constexpr index_t few_queries = 2;

bool goes_one_by_one(const AttentionJob& job) {
  return job.queries <= few_queries && !job.scores_may_be_empty() && !job.value.has_gaps_within_rows();
}

template <class T>
class AttentionWorker : AttentionTiles {
 public:
  explicit AttentionWorker(const AttentionJob& job)
      : AttentionTiles(job, kernels::find_matmul(dtype).lanes, goes_one_by_one(job)),
        kernels_(kernels::find_matmul(dtype)),
        block_(is_one_query_ ? 1 : std::min(block_queries, round_up(job.queries, kernels_.lanes))),
        key_step_(round_up(job.width, kernels_.lanes)),
        value_step_(round_up(job.value_width, kernels_.lanes)),
        query_panel_(room(key_step_ * block_)),
        token_panel_(room(tile_keys * std::max(key_step_, value_step_))),
        scores_(room(tile_keys * block_)),
        spare_(room(std::max(tile_keys * block_, value_step_))),
        sums_(room(value_step_ * block_)),
        found_(room(job.value.has_gaps_within_rows() ? value_step_ * block_ : 1)),
        query_(job.query, dtype),
        key_(job.key, dtype),
        value_(job.value, dtype),
        bias_(job.has_bias ? job.bias : job.query, dtype) {}

  void operator()(index_t task) {
    const index_t blocks = math::divide_up(job_.queries, block_);
    // The last queries see the most keys, so they go first and leave the short tasks to even out the threads.
    const index_t first = (blocks - 1 - task % blocks) * block_;
    const index_t whole_block = std::min(block_, job_.queries - first);
    const index_t end = start_block(task / blocks, first, whole_block);
    if (end <= 0) return write_gaps(first_query_, whole_block);
    write_gaps(first_query_ + queries_, whole_block - queries_);
    add_keys(end, 1);
    watch_.look();
    if (!has_overflowed_) return finish(sums_.as<T>(), 1);
    const Workspace first_sums = room(value_step_ * block_);
    std::copy_n(sums_.as<T>(), value_step_ * block_, first_sums.as<T>());
    const T unit = math::attention_unit<T>(job_.keys);
    add_keys(end, unit);
    finish(first_sums.as<T>(), unit);
    watch_.look();
    has_overflowed_ = false;
  }

 private:
  static constexpr DType dtype = detail::dtype_of<T>;

  /// Makes the sums over the keys before `end`, with weights in that `unit`.
  void add_keys(index_t end, T unit) {
    start();
    const MaskedMatrix key = job_.key.at(job_.batches, batch_);
    const MaskedMatrix value = job_.value.at(job_.batches, batch_);
    for (index_t first = 0; first < end; first += tile_keys) {
      if (!start_tile(first, end, spare_.bytes())) continue;
      score(key.from(first_key_, 0));
      weigh();
      for (index_t i = 0; unit != 1 && i < keys_ * columns_; ++i) scores_.as<T>()[i] /= unit;
      add_values(value.from(first_key_, 0));
    }
  }

  [[nodiscard]] Workspace room(index_t elements) const { return Workspace(job_.call, elements * sizeof(T)); }

  /// The result of `count` queries that attend to no key.
  void write_gaps(index_t first, index_t count) const {
    if (count == 0) return;
    const index_t row = batch_ * job_.queries + first;
    const index_t row_bytes = job_.value_width * size_of(job_.out.dtype);
    const index_t row_flags = job_.value.has_gaps_within_rows() ? job_.value_width : 1;
    clear_bytes(job_.out.pointer + row * row_bytes, count * row_bytes,
                is_worth_streaming_padding(job_.batches.count * job_.queries * row_bytes));
    std::fill_n(job_.out_mask + row * row_flags, count * row_flags, false);
  }

  void start() {
    peaks_.fill(math::lowest<T>);
    totals_.fill(0);
    has_value_.fill(0);
    std::fill_n(sums_.as<T>(), value_step_ * block_, T{0});
    if (job_.value.has_gaps_within_rows()) std::fill_n(found_.as<T>(), value_step_ * block_, T{0});
    const MaskedMatrix query = job_.query.at(job_.batches, batch_).from(first_query_, 0);
    query_tile_ = is_one_query_ ? query_.read(query_panel_.bytes(), key_step_, query, 1, job_.width)
                                : query_.copy(query_panel_.bytes(), columns_, query.transposed(), job_.width, queries_);
  }

  void score(const MaskedMatrix& key) {
    MultiplyCall call{.left = key_.read(token_panel_.bytes(), key_step_, key, keys_, job_.width),
                      .is_left_transposed = false,
                      .right = query_tile_,
                      .out = scores_.bytes(),
                      .out_step = columns_,
                      .rows = keys_,
                      .columns = columns_,
                      .depth = job_.width,
                      .summation = Summation::replace};
    if (is_one_query_) {
      std::fill(scores_.as<T>() + keys_, scores_.as<T>() + round_up(keys_, kernels_.lanes), T{0});
      return kernels_.dots(call);
    }
    if (job_.scores_may_be_empty() && call.left.is_marked && call.right.is_marked) {
      std::fill_n(scores_.as<T>(), keys_ * columns_, T{0});
      call.summation = Summation::find;
      kernels_.multiply(call);
      write_line({spare_.bytes(), DType::boolean}, 0, scores_.bytes(), dtype, keys_ * columns_);
      allow_only(spare_.as<std::uint8_t>(), columns_);
      call.summation = Summation::replace;
    }
    kernels_.multiply(call);
  }

  void weigh() {
    const index_t lanes = kernels_.lanes;
    if (job_.has_bias) {
      const MaskedMatrix bias = job_.bias.at(job_.batches, batch_).from(first_query_, first_key_);
      is_one_query_ ? bias_.copy(spare_.bytes(), tile_keys, bias, 1, keys_)
                    : bias_.copy(spare_.bytes(), columns_, bias.transposed(), keys_, queries_);
    }
    kernels_.softmax({.scores = scores_.bytes(),
                      .allowed = has_flags_ ? allowed() : nullptr,
                      .bias = job_.has_bias ? spare_.bytes() : nullptr,
                      .peaks = reinterpret_cast<std::byte*>(peaks_.data()),
                      .totals = reinterpret_cast<std::byte*>(totals_.data()),
                      .sums = sums_.bytes(),
                      .keys = is_one_query_ ? math::divide_up(keys_, lanes) : keys_,
                      .sum_rows = is_one_query_ ? value_step_ / lanes : job_.value_width,
                      .columns = is_one_query_ ? lanes : columns_,
                      .scale = job_.scale,
                      .is_one_query = is_one_query_});
  }

  void add_values(const MaskedMatrix& value) {
    const index_t width = job_.value_width;
    const MatrixPanel weights{scores_.bytes(), columns_, has_flags_};
    const MatrixPanel values = is_one_query_ && width != value_step_
                                   ? value_.copy(token_panel_.bytes(), value_step_, value, keys_, width)
                                   : value_.read(token_panel_.bytes(), value_step_, value, keys_, width);
    MultiplyCall call = is_one_query_ ? MultiplyCall{.left = weights,
                                                     .is_left_transposed = false,
                                                     .right = values,
                                                     .out = sums_.bytes(),
                                                     .out_step = 0,
                                                     .rows = 1,
                                                     .columns = value_step_,
                                                     .depth = keys_,
                                                     .summation = Summation::add}
                                      : MultiplyCall{.left = values,
                                                     .is_left_transposed = true,
                                                     .right = weights,
                                                     .out = sums_.bytes(),
                                                     .out_step = columns_,
                                                     .rows = width,
                                                     .columns = columns_,
                                                     .depth = keys_,
                                                     .summation = Summation::add};
    kernels_.multiply(call);

    if (values.is_marked && job_.value.has_gaps_within_rows()) {
      call.out = found_.bytes();
      call.summation = Summation::find;
      kernels_.multiply(call);
    } else if (!values.is_marked && !has_flags_) {
      has_value_.fill(1);
    } else {
      start_flags();
      note_values(values);
    }
  }

  /// Sets `has_value_` for each query that attends to a specified row of `values`. No row may be partly specified.
  void note_values(const MatrixPanel& values) {
    std::array<std::uint8_t, block_queries> found = has_value_;
    const index_t columns = columns_;
    for (index_t key = 0; key < keys_; ++key) {
      if (values.is_marked && math::is_gap_mark(reinterpret_cast<const T*>(values.pointer)[key * values.step]))
        continue;
      for (index_t i = 0; i < columns; ++i) found[i] |= allowed_[key * columns + i];
    }
    has_value_ = found;
  }

  /// Takes the sums in `plain` where they are finite, and elsewhere those that were last made, in that `unit`.
  void finish(const T* plain, T unit) {
    const index_t width = job_.value_width;
    if (is_one_query_) totals_[0] = std::accumulate(totals_.begin(), totals_.begin() + kernels_.lanes, T{0});
    for (index_t query = 0; query < queries_; ++query) {
      const index_t row = batch_ * job_.queries + first_query_ + query;
      bool has_any = has_value_[query] != 0;
      if (job_.value.has_gaps_within_rows() && has_any) {
        std::fill_n(job_.out_mask + row * width, width, true);
      } else if (job_.value.has_gaps_within_rows()) {
        for (index_t i = 0; i < width; ++i) {
          job_.out_mask[row * width + i] = found_.as<T>()[i * columns_ + query] != 0;
          has_any = has_any || job_.out_mask[row * width + i];
        }
      } else if (job_.out_mask != nullptr) {
        job_.out_mask[row] = has_any;
      }
      const T factor = has_any ? 1 / totals_[query] : 0;
      T* line = spare_.as<T>();
      for (index_t i = 0; i < width; ++i) line[i] = plain[i * columns_ + query] * factor;
      for (index_t i = 0; unit != 1 && i < width; ++i) {
        if (!std::isfinite(line[i])) line[i] = math::attention_mean(sums_.as<T>()[i * columns_ + query] * factor, unit);
      }
      write_line(job_.out, row * width, spare_.bytes(), dtype, width);
    }
  }

  MatmulKernels kernels_;
  index_t block_;
  index_t key_step_;
  index_t value_step_;
  Workspace query_panel_;
  Workspace token_panel_;  ///< keys, and then values
  Workspace scores_;
  Workspace spare_;
  Workspace sums_;
  Workspace found_;  ///< where values have gaps within rows: not 0 for each sum to which a marked tile gave a value
  PanelReader query_;
  PanelReader key_;
  PanelReader value_;
  PanelReader bias_;
  std::atomic<bool> has_overflowed_ = false;
  RangeWatch watch_{FE_OVERFLOW, has_overflowed_};

  // The block of queries.
  MatrixPanel query_tile_{};
  std::array<T, block_queries> peaks_;
  std::array<T, block_queries> totals_;
  std::array<std::uint8_t, block_queries> has_value_;
};

template <class T>
void attend_as(const AttentionJob& job) {
  const index_t blocks = goes_one_by_one(job) ? job.queries : math::divide_up(job.queries, block_queries);
  // The 4 stands for reading the keys and values, which takes as long as a few queries do.
  const double products = volume(job.batches.count, job.queries + 4, job.keys, job.width + job.value_width);
  run_tasks(job.batches.count * blocks, products, [&] { return AttentionWorker<T>(job); });
}

}  // namespace

void CpuBackend::attend(const AttentionJob& job) {
  const detail::NearestRounding nearest;
  detail::visit_floating(compute_type(job.out.dtype), [&]<class T>(std::type_identity<T>) { attend_as<T>(job); });
}

}  // namespace mt::cpu
