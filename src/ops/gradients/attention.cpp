// The rule of `scaled_dot_product_attention`. It saves only the operands, and computes the weights again a block at a
// time, so its memory is linear in the length of the sequence. The usual case has a kernel on the CPU. Any other goes
// through the rules of `matmul` and `softmax`, block by block.
#include "ops/attention.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "ops/fusion/boxes.hpp"
#include "ops/gradients/recorder.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/matrices.hpp"

namespace mt::detail::gradients {
namespace {

using fusion::Box;

/// The inputs, by their numbers.
enum Role : std::uint8_t { query, key, value, bias, input_count };

/// The operands of a call. Those that were not given are empty.
struct Attention {
  std::array<Tensor, input_count> inputs;
  Tensor mask;
  Causal causal;
  std::optional<double> scale;

  /// Gives all of them the axes of `dy`, and splits the heads into groups that share a key, so that they broadcast.
  void align_with(Tensor& dy) {
    const std::size_t rank = dy.shape.size();
    const std::size_t head_axis = rank - 3;
    std::vector<Tensor*> all{&dy, &mask};
    for (Tensor& input : inputs) all.push_back(&input);
    std::erase_if(all, [](const Tensor* x) { return x->size() == 0; });
    for (Tensor* x : all) {
      while (x->shape.size() < rank) *x = unsqueeze(step_name, std::move(*x), 0);
    }
    if (rank < 3) return;
    const index_t heads = dy.shape[head_axis];
    const index_t groups = std::max(inputs[key].shape[head_axis], inputs[value].shape[head_axis]);
    if (groups == 1 || groups == heads) return;
    for (Tensor* x : all) {
      const index_t members = x->shape[head_axis] == heads ? heads / groups : 1;
      *x = reshaped(*x,
                    with_inserted(with_extent(x->shape, head_axis, members), head_axis, x->shape[head_axis] / members));
    }
  }
};

/// The pull by blocks of the scores, `[..., queries, keys]`.
class BlockedPull {
 public:
  BlockedPull(const Attention& call, const Tensor& dy, const Cotangents& d)
      : call_(call), dy_(dy), d_(d), rows_(dy.shape.size() - 2), columns_(rows_ + 1) {
    for (std::size_t i = 0; i < input_count; ++i) totals[i] = no_part(call.inputs[i].shape, dy);
    split(fusion::whole_box(with_extent(dy.shape, columns_, extent(call.inputs[key], -2))), 0);
  }

  std::array<Tensor, input_count> totals;

 private:
  /// Cuts a box that is too large along `axis` or a later one, but never across the keys.
  void split(const Box& box, std::size_t axis) {
    if (axis == columns_) return pull_block(box);
    // Products of fewer rows than this would be slow.
    constexpr index_t fewest_queries = 32;
    const auto take_piece = [&](index_t first, index_t count) {
      split({with_extent(box.corner, axis, first), with_extent(box.extents, axis, count)}, axis + 1);
    };
    for_each_piece(box.extents[axis], product(box.extents) / box.extents[axis], dy_.device, take_piece,
                   axis == rows_ ? fewest_queries : 1);
  }

  /// The part of an operand that a box reads. `dy` is laid out as the query is, and the mask as the bias.
  [[nodiscard]] std::vector<Slice> region_of(const Tensor& x, std::size_t input, const Box& box) const {
    std::vector<Slice> region(x.shape.size(), range());
    for (std::size_t axis = 0; axis < (input == bias ? columns_ + 1 : columns_); ++axis) {
      const std::size_t along = axis == rows_ && (input == key || input == value) ? columns_ : axis;
      if (x.shape[axis] > 1) region[axis] = range(box.corner[along], box.corner[along] + box.extents[along]);
    }
    return region;
  }

  [[nodiscard]] Tensor part_of(const Tensor& x, std::size_t input, const Box& box) const {
    return x.size() == 0 ? x : slice(step_name, x, region_of(x, input, box));
  }

  /// Which pairs of a query and a key take part.
  [[nodiscard]] Tensor allowed(const Box& box) const {
    const auto has_value = [&](const Tensor& x, Role input) {
      return any_specified(step_name, part_of(x, input, box), -1);
    };
    Tensor flags = expanded(has_value(dy_, query) & transpose(has_value(call_.inputs[key], key), -2, -1), box.extents);
    if (call_.mask.size() > 0) flags = std::move(flags) & filled(part_of(call_.mask, bias, box), false);
    if (call_.inputs[bias].size() > 0) flags = std::move(flags) & mask_of(part_of(call_.inputs[bias], bias, box));
    if (call_.causal == Causal::none) return flags;
    const index_t diagonal = causal_diagonal(call_.causal, dy_.shape[rows_], extent(call_.inputs[key], -2));
    return flags & (positions(flags, columns_) <=
                    positions(flags, rows_) + (box.corner[rows_] - box.corner[columns_] + diagonal));
  }

  /// Leaves out the padding at both ends of `axis`. False if that is all of it.
  static bool trim(Box& box, Tensor& flags, std::size_t axis) {
    const AxisSet others = resolve_set(step_name, all_axes, flags.shape).reset(axis);
    const Tensor used = to_host_values(step_name, reduced(Reduction::any, flags, axes_in(others)), false);
    const std::span line(reinterpret_cast<const bool*>(used.data.pointer()), used.size());
    const index_t first = std::ranges::find(line, true) - line.begin();
    if (first == used.size()) return false;
    box.corner[axis] += first;
    box.extents[axis] = std::find(line.rbegin(), line.rend(), true).base() - line.begin() - first;
    flags = part(std::move(flags), axis, first, box.extents[axis]);
    return true;
  }

  void pull_block(Box box) {
    Tensor flags = allowed(box);
    if (!is_all_true(flags.data) && !(trim(box, flags, rows_) && trim(box, flags, columns_))) return;
    std::vector<Tensor> parts(input_count);
    for (std::size_t i = 0; i < input_count; ++i) parts[i] = as_type(part_of(call_.inputs[i], i, box), dy_.dtype);
    const double scale = attention_scale(call_.scale, extent(parts[query], -1));
    const auto formula = [&](const std::vector<Tensor>& in) {
      Tensor scores = matmul(dy_.dtype, in[query], transpose(in[key], -2, -1)) * scale;
      if (in[bias].size() > 0) scores = std::move(scores) + in[bias];
      return matmul(dy_.dtype, scanned(Scan::softmax, keep_where(std::move(scores), flags), columns_), in[value]);
    };
    std::vector<Tensor> terms = pull_through(formula, std::move(parts), part_of(dy_, query, box), d_);
    for (std::size_t i = 0; i < input_count; ++i) {
      if (d_.wants(i)) add_to_region(totals[i], region_of(totals[i], i, box), std::move(terms[i]));
    }
  }

  const Attention& call_;
  const Tensor& dy_;
  const Cotangents& d_;
  std::size_t rows_;
  std::size_t columns_;
};

void pull_attention(Attention call, Tensor dy, Cotangents& d) {
  call.align_with(dy);
  const auto given = [](const Tensor& x) { return x.size() > 0 ? &x : nullptr; };
  const auto& inputs = call.inputs;
  if (!d.wants(bias) && !is_traced(dy) && std::ranges::none_of(inputs, is_traced)) {
    if (auto terms = attention_gradients(inputs[query], inputs[key], inputs[value], dy,
                                         {given(call.mask), given(inputs[bias]), call.causal, call.scale})) {
      for (const Role i : {query, key, value}) {
        if (d.wants(i)) d.add(i, within(sum_to(std::move((*terms)[i]), inputs[i].shape), inputs[i]));
      }
      return;
    }
  }
  BlockedPull blocks(call, dy, d);
  for (std::size_t i = 0; i < input_count; ++i) {
    if (d.wants(i)) d.add(i, std::move(blocks.totals[i]));
  }
}

}  // namespace

Tensor record_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                        const AttentionArguments& arguments) {
  const Tensor none(query.dtype);
  const Tensor& bias = arguments.bias != nullptr ? *arguments.bias : none;
  Recorder recorder("scaled_dot_product_attention", {&query, &key, &value, &bias});
  const Tensor constant_bias = untraced(bias);
  Tensor y = attention(
      untraced(query), untraced(key), untraced(value),
      {arguments.mask, arguments.bias != nullptr ? &constant_bias : nullptr, arguments.causal, arguments.scale});
  const Attention call{.inputs = {saved(query), saved(key), saved(value), saved(bias)},
                       .mask = saved(arguments.mask != nullptr ? *arguments.mask : none),
                       .causal = arguments.causal,
                       .scale = arguments.scale};
  return recorder.finish(std::move(y), [call](Tensor dy, Cotangents& d) { pull_attention(call, std::move(dy), d); });
}

}  // namespace mt::detail::gradients
