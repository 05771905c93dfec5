// The gradient of attention. For one block of queries at a time (see `attention_tiles.hpp`), it computes the weights P
// again, for all the tiles that have an allowed pair, and keeps them one after another. Then, with dY for the cotangent
// of the block's results and S for the scores:
//
//     dP = dY V'        dS = P (dP - sum(P dP)) scale        dV += P' dY        dK += dS' Q        dQ = dS K
//
// A pair that is not allowed is marked as a gap in P and in dS, so that no NaN passes through it.
#include <algorithm>
#include <vector>

#include "backend/cpu.hpp"
#include "core/float_mode.hpp"
#include "core/layout.hpp"
#include "cpu/linalg/attention_tiles.hpp"
#include "math/matmul.hpp"

namespace mt::cpu {
namespace {

using detail::AttentionGradientJob;
using detail::MaskedMatrix;

/// The number of the batch that is a certain `member` of a `group`. All three are counted in row-major order.
index_t batch_of(const AttentionGradientJob& job, index_t group, index_t member) {
  index_t batch = 0;
  index_t stride = 1;
  for (std::size_t axis = job.batch.size(); axis-- > 0; stride *= job.batch[axis]) {
    index_t& number = job.groups[axis] == 1 ? member : group;
    batch += number % job.batch[axis] * stride;
    number /= job.batch[axis];
  }
  return batch;
}

template <class T>
class GradientWorker : AttentionTiles {
 public:
  explicit GradientWorker(const AttentionGradientJob& job)
      : AttentionTiles(job.forward, kernels::find_matmul(dtype).lanes, false),
        gradients_(job),
        kernels_(kernels::find_matmul(dtype)),
        block_(std::min(block_queries, math::round_up(job_.queries, lanes_))),
        key_step_(math::round_up(job_.width, lanes_)),
        value_step_(math::round_up(job_.value_width, lanes_)),
        query_panel_(room(key_step_ * block_)),
        cotangent_panel_(room(value_step_ * block_)),
        token_panel_(room(tile_keys * std::max({key_step_, value_step_, block_}))),
        weights_(room(job_.keys * block_)),
        slopes_(room(job_.keys * block_)),
        flags_(job_.call, job_.keys * block_),
        query_(job_.query, dtype),
        key_(job_.key, dtype),
        value_(job_.value, dtype),
        bias_(job_.has_bias ? job_.bias : job_.query, dtype),
        cotangent_(job.cotangent, dtype) {}

  void operator()(index_t task) {
    const index_t groups = detail::product(gradients_.groups);
    const index_t blocks = math::divide_up(job_.queries, block_);
    first_token_ = task * job_.keys;
    std::fill_n(key_gradient(0), job_.keys * job_.width, T{0});
    std::fill_n(value_gradient(0), job_.keys * job_.value_width, T{0});
    std::fill_n(gradients_.used_keys + first_token_, job_.keys, false);
    for (index_t i = task / groups; i < job_.batches.count / groups * blocks; i += gradients_.parts) {
      const index_t first = i % blocks * block_;
      const index_t queries = std::min(block_, job_.queries - first);
      const index_t end = start_block(batch_of(gradients_, task % groups, i / blocks), first, queries);
      std::fill_n(query_gradient(), queries * job_.width, T{0});
      if (end <= 0) continue;
      find_scores(end);
      if (tiles_.empty()) continue;
      find_slopes();
      add_gradients();
    }
  }

 private:
  static constexpr DType dtype = detail::dtype_of<T>;

  struct Tile {
    index_t first_key;
    index_t keys;
    index_t place;  ///< where it starts in `weights_`, `slopes_` and `flags_`
    bool has_flags;
  };

  [[nodiscard]] Workspace room(index_t elements) const { return Workspace(job_.call, elements * sizeof(T)); }

  [[nodiscard]] static std::byte* part(const Workspace& whole, const Tile& tile) {
    return whole.bytes() + tile.place * sizeof(T);
  }

  [[nodiscard]] MaskedMatrix rows_from(const detail::MaskedMatrices& operand, index_t row) const {
    return operand.at(job_.batches, batch_).from(row, 0);
  }

  [[nodiscard]] T* query_gradient() const {
    return reinterpret_cast<T*>(gradients_.query) + (batch_ * job_.queries + first_query_) * job_.width;
  }
  [[nodiscard]] T* key_gradient(index_t key) const {
    return reinterpret_cast<T*>(gradients_.key) + (first_token_ + key) * job_.width;
  }
  [[nodiscard]] T* value_gradient(index_t key) const {
    return reinterpret_cast<T*>(gradients_.value) + (first_token_ + key) * job_.value_width;
  }

  /// Sets a tile of `out` to the products of its keys or values with the columns of `block`.
  void multiply_tile(const Tile& tile, const MatrixPanel& tokens, const MatrixPanel& block, index_t width,
                     const Workspace& out) const {
    kernels_.multiply({.left = tokens,
                       .is_left_transposed = false,
                       .right = block,
                       .out = part(out, tile),
                       .out_step = columns_,
                       .rows = tile.keys,
                       .columns = columns_,
                       .depth = width,
                       .summation = Summation::replace});
  }

  /// Lists the tiles, and leaves their dot products in `weights_` and their biases in `slopes_`.
  void find_scores(index_t end) {
    const MatrixPanel block = query_.copy(query_panel_.bytes(), columns_,
                                          rows_from(job_.query, first_query_).transposed(), job_.width, queries_);
    tiles_.clear();
    kept_keys_ = 0;
    for (index_t first = 0; first < end; first += tile_keys) {
      if (!start_tile(first, end, token_panel_.bytes())) continue;
      const Tile tile{.first_key = first, .keys = keys_, .place = kept_keys_ * columns_, .has_flags = has_flags_};
      tiles_.push_back(tile);
      kept_keys_ += keys_;
      keep_flags(tile);
      multiply_tile(tile, key_.read(token_panel_.bytes(), key_step_, rows_from(job_.key, first), keys_, job_.width),
                    block, job_.width, weights_);
      if (!job_.has_bias) continue;
      const MaskedMatrix bias = rows_from(job_.bias, first_query_).from(0, first);
      bias_.copy(part(slopes_, tile), columns_, bias.transposed(), keys_, queries_);
    }
  }

  void keep_flags(const Tile& tile) {
    start_flags();
    std::copy_n(allowed_.data(), keys_ * columns_, flags_.as<std::uint8_t>() + tile.place);
    bool* const is_used = gradients_.used_keys + first_token_ + tile.first_key;
    for (index_t key = 0; key < keys_; ++key) {
      const bool* const row = allowed() + key * columns_;
      is_used[key] = is_used[key] || !tile.has_flags || std::find(row, row + queries_, true) != row + queries_;
    }
  }

  /// Leaves P in `weights_` and dS in `slopes_`.
  void find_slopes() {
    std::array<T, block_queries> peaks;
    std::array<T, block_queries> totals{};
    peaks.fill(math::lowest<T>);
    const SoftmaxCall softmax{.scores = weights_.bytes(),
                              .allowed = std::ranges::any_of(tiles_, &Tile::has_flags) ? flags_.as<bool>() : nullptr,
                              .bias = job_.has_bias ? slopes_.bytes() : nullptr,
                              .peaks = reinterpret_cast<std::byte*>(peaks.data()),
                              .totals = reinterpret_cast<std::byte*>(totals.data()),
                              .sums = slopes_.bytes(),
                              .keys = kept_keys_,
                              .sum_rows = 0,
                              .columns = columns_,
                              .scale = job_.scale,
                              .is_one_query = false};
    kernels_.softmax(softmax);
    const index_t width = job_.value_width;
    const MatrixPanel block =
        cotangent_.copy(cotangent_panel_.bytes(), columns_, rows_from(gradients_.cotangent, first_query_).transposed(),
                        width, queries_);
    for (const Tile& tile : tiles_) {
      const MaskedMatrix values = rows_from(job_.value, tile.first_key);
      multiply_tile(tile, value_.read(token_panel_.bytes(), value_step_, values, tile.keys, width), block, width,
                    slopes_);
    }
    kernels_.softmax_gradient(softmax);
  }

  void add_gradients() {
    const MatrixPanel queries =
        query_.copy(query_panel_.bytes(), key_step_, rows_from(job_.query, first_query_), queries_, job_.width);
    const MatrixPanel cotangents =
        cotangent_.copy(cotangent_panel_.bytes(), value_step_, rows_from(gradients_.cotangent, first_query_), queries_,
                        job_.value_width);
    for (const Tile& tile : tiles_) {
      const auto add_product = [&](T* out, index_t width, const Workspace& left, bool is_for_queries,
                                   const MatrixPanel& right) {
        kernels_.multiply({.left = {part(left, tile), columns_, tile.has_flags},
                           .is_left_transposed = is_for_queries,
                           .right = right,
                           .out = reinterpret_cast<std::byte*>(out),
                           .out_step = width,
                           .rows = is_for_queries ? queries_ : tile.keys,
                           .columns = width,
                           .depth = is_for_queries ? tile.keys : queries_,
                           .summation = Summation::add});
      };
      add_product(value_gradient(tile.first_key), job_.value_width, weights_, false, cotangents);
      add_product(key_gradient(tile.first_key), job_.width, slopes_, false, queries);
      add_product(
          query_gradient(), job_.width, slopes_, true,
          key_.copy(token_panel_.bytes(), key_step_, rows_from(job_.key, tile.first_key), tile.keys, job_.width));
    }
  }

  const AttentionGradientJob& gradients_;
  MatmulKernels kernels_;
  index_t block_;
  index_t key_step_;
  index_t value_step_;
  Workspace query_panel_;
  Workspace cotangent_panel_;
  Workspace token_panel_;  ///< a tile of flags, keys or values
  Workspace weights_;
  Workspace slopes_;
  Workspace flags_;
  PanelReader query_;
  PanelReader key_;
  PanelReader value_;
  PanelReader bias_;
  PanelReader cotangent_;

  index_t first_token_ = 0;  ///< the task's first row in the gradients of the keys and the values
  std::vector<Tile> tiles_;
  index_t kept_keys_ = 0;  ///< in all of `tiles_`
};

}  // namespace

void attend_backward(const AttentionGradientJob& job) {
  const detail::NearestRounding nearest;
  const detail::AttentionJob& forward = job.forward;
  const double products =
      volume(forward.batches.count, forward.queries, forward.keys, 3 * forward.width + 2 * forward.value_width);
  detail::visit_floating(job.dtype, [&]<class T>(std::type_identity<T>) {
    run_tasks(job.parts * detail::product(job.groups), products, [&] { return GradientWorker<T>(job); });
  });
}

}  // namespace mt::cpu
