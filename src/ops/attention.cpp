// scaled_dot_product_attention: checks the shapes, matches the heads, and lists all that can exclude a key from a query
// as the job's conditions (see `AttentionJob`).
#include "ops/attention.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "backend/cpu.hpp"
#include "backend/matmul_jobs.hpp"
#include "core/fail.hpp"
#include "core/layout.hpp"
#include "mt/products.hpp"
#include "mt/reductions.hpp"
#include "mt/views.hpp"
#include "ops/arguments.hpp"
#include "ops/gradients/rules.hpp"
#include "ops/matrices.hpp"
#include "ops/operands.hpp"
#include "ops/plane_maps.hpp"
#include "ops/runtime.hpp"
#include "ops/views.hpp"

namespace mt::detail {
namespace {

constexpr const char* call = "scaled_dot_product_attention";

void check_operands(const Tensor& query, const Tensor& key, const Tensor& value) {
  check_same_device(call, query.device, key.device);
  check_same_device(call, query.device, value.device);
  if (std::min({query.rank(), key.rank(), value.rank()}) < 2) {
    fail<ShapeError>(call, "query ", query.shape, ", key ", key.shape, " and value ", value.shape,
                     " must each end in [tokens, width]");
  }
  if (extent(query, -1) != extent(key, -1)) {
    fail<ShapeError>(call, "query ", query.shape, " and key ", key.shape, " must have the same width");
  }
  if (extent(key, -2) != extent(value, -2)) {
    fail<ShapeError>(call, "key ", key.shape, " and value ", value.shape, " must have the same number of tokens");
  }
}

struct Heads {
  Shape batch;    ///< of the result
  index_t group;  ///< consecutive heads of the query that share one of the key and the value, if those have several
};

Heads match_heads(const Tensor& query, const Tensor& key, const Tensor& value) {
  const auto joined = [&](const Shape& a, const Shape& b) {
    if (!batches_match(a, b)) {
      fail<ShapeError>(call, "query ", query.shape, ", key ", key.shape, " and value ", value.shape,
                       " do not broadcast together before their last two axes");
    }
    return broadcast_shapes(call, a, b);
  };
  Shape shared = joined(batch_shape(key.shape), batch_shape(value.shape));
  const index_t heads = query.rank() > 2 ? extent(query, -3) : 1;
  index_t group = 1;
  if (!shared.empty() && last_of(shared) > 1 && heads > 1) {
    if (heads % last_of(shared) != 0) {
      fail<ShapeError>(call, "the ", heads, " heads of query ", query.shape, " are not a multiple of the ",
                       last_of(shared), " of key ", key.shape, " and value ", value.shape);
    }
    group = heads / last_of(shared);
    shared[shared.size() - 1] = heads;
  }
  return {joined(batch_shape(query.shape), shared), group};
}

/// The mask or the bias, as a view of the scores' shape.
std::optional<Tensor> over_scores(const char* what, const Tensor* given, const Frame& scores) {
  if (given == nullptr) return {};
  check_same_device(call, scores.device, given->device);
  if (!broadcasts_to(given->shape, scores.shape)) {
    fail<ShapeError>(call, "the ", what, ", of shape ", given->shape, ", does not broadcast to the scores, of shape ",
                     scores.shape);
  }
  Tensor view = *given;
  expand_to(view, scores.shape);
  return view;
}

/// Splits the axis of heads into groups that share a key, and the members of a group, and merges what batch axes it
/// can. Then, if each head has only one query, the queries that share their keys become the rows of one matrix, so that
/// the keys are read once for them all. That is left out for a gradient, which has a `cotangent`.
void plan_batches(AttentionJob& job, Heads heads, MaskedMatrices* cotangent = nullptr) {
  std::vector<Matrices*> planes = {&job.query.data, &job.query.mask, &job.bias.data, &job.bias.mask};
  if (cotangent != nullptr) planes.insert(planes.end(), {&cotangent->data, &cotangent->mask});
  for (int i = 0; i < job.condition_count; ++i) planes.push_back(&job.conditions[i]);
  const std::vector<Matrices*> of_queries = planes;
  const std::vector<Matrices*> of_keys = {&job.key.data, &job.key.mask, &job.value.data, &job.value.mask};
  planes.insert(planes.end(), of_keys.begin(), of_keys.end());
  if (heads.group > 1) {
    heads.batch[heads.batch.size() - 1] /= heads.group;
    heads.batch.push_back(heads.group);
  }
  job.batches = merge_batches(heads.batch, planes);

  const int last = job.batches.rank - 1;
  if (job.queries > 1 || last < 0 || cotangent != nullptr) return;
  if (std::ranges::any_of(of_keys, [&](const Matrices* plane) { return plane->batch_steps[last] != 0; })) return;
  for (Matrices* plane : of_queries) plane->first.row_step = plane->batch_steps[last];
  job.keys = job.keys_before(1);
  job.diagonal = job.keys;
  job.queries = pop_batch_axis(job.batches);
}

/// A plane that has a head for each of the query's, with that axis split as `plan_batches` expects.
Matrices in_groups(Matrices plane, const Heads& heads) {
  if (heads.group == 1) return plane;
  const std::size_t members = heads.batch.size();
  plane.batch_steps[members] = plane.batch_steps[members - 1];
  plane.batch_steps[members - 1] *= heads.group;
  return plane;
}

MaskedMatrices in_groups(const Tensor& x, const Heads& heads) {
  const MaskedMatrices planes = matrices_of(x, heads.batch);
  return {in_groups(planes.data, heads), in_groups(planes.mask, heads)};
}

/// Adds a condition to the job, unless it is a constant. Returns false if it is the constant false.
bool add_condition(AttentionJob& job, const Matrices& condition) {
  if (condition.first.source.pointer == nullptr) return condition.first.source.constant != 0;
  job.conditions[job.condition_count++] = condition;
  return true;
}

/// The shape of the result's mask, with extent 1 along each batch axis over which all the masks that decide it are
/// broadcast. So padding that is the same for every head stays one flag for each token.
Shape distinct_flags(const AttentionJob& job, const Heads& heads, Shape shape) {
  if (job.scores_may_be_empty()) return shape;
  const auto is_broadcast = [&](std::size_t axis) {
    const auto is_still = [&](const Matrices& plane) { return plane.batch_steps[axis] == 0; };
    return is_still(job.value.mask) && std::all_of(job.conditions, job.conditions + job.condition_count, is_still);
  };
  for (std::size_t axis = 0; axis < heads.batch.size(); ++axis) {
    const bool is_split = heads.group > 1 && axis + 1 == heads.batch.size();
    if (is_broadcast(axis) && (!is_split || is_broadcast(axis + 1))) shape[axis] = 1;
  }
  return shape;
}

/// A call's job but for its outputs and its batches, with the tensors that it points into.
class Plan {
 public:
  Plan(Tensor query, Tensor key, Tensor value, const AttentionArguments& arguments) {
    check_enumerator(call, "a Causal", arguments.causal, Causal::bottom_right);
    check_operands(query, key, value);
    heads = match_heads(query, key, value);
    job.call = call;
    job.queries = extent(query, -2);
    job.keys = extent(key, -2);
    job.width = extent(key, -1);
    job.value_width = extent(value, -1);
    const Frame scores{call, query.device, matrix_shape(heads.batch, job.queries, job.keys)};
    frame = {call, query.device, matrix_shape(heads.batch, job.queries, job.value_width)};
    checked_size(call, scores.shape);
    const std::optional<Tensor> mask = over_scores("mask", arguments.mask, scores);
    const std::optional<Tensor> bias = over_scores("bias", arguments.bias, scores);
    const DType result = real_type(query.dtype);
    if (checked_size(call, frame.shape) == 0 || job.keys == 0 || job.width == 0) return;

    query_ = converted(call, std::move(query), result);
    key_ = converted(call, std::move(key), result);
    value_ = converted(call, std::move(value), result);
    job.query = in_groups(query_, heads);
    job.key = matrices_of(key_, heads.batch);
    job.value = matrices_of(value_, heads.batch);
    job.scale = attention_scale(arguments.scale, job.width);
    job.diagonal = causal_diagonal(arguments.causal, job.queries, job.keys);

    whole_queries_ = any_specified(call, query_, -1);
    whole_keys_ = transpose(any_specified(call, key_, -1), -1, -2);
    is_possible = !is_all_false(value_.mask) && add_condition(job, matrices_of(whole_keys_, heads.batch).data) &&
                  add_condition(job, in_groups(whole_queries_, heads).data);
    if (mask) {
      const MaskedMatrices planes = in_groups(*mask, heads);
      is_possible = is_possible && add_condition(job, planes.data) && add_condition(job, planes.mask);
    }
    if (bias) {
      bias_ = converted(call, *bias, result);
      job.has_bias = true;
      job.bias = in_groups(bias_, heads);
      is_possible = is_possible && add_condition(job, job.bias.mask);
    }
  }

  AttentionJob job{};
  Heads heads{};
  Frame frame{};             ///< of the result
  bool is_possible = false;  ///< false if no query can attend to a key

 private:
  Tensor query_;
  Tensor key_;
  Tensor value_;
  Tensor bias_;
  Tensor whole_queries_;
  Tensor whole_keys_;
};

/// Gives `x` one flag for each row, unless some row is partly specified.
bool make_rows_whole(Tensor& x) {
  if (last_of(x.mask.strides) == 0) return true;
  Tensor rows = any_specified(call, x, -1);
  expand_to(rows, x.shape);
  const Frame frame = frame_of(call, x);
  if (count_true(frame, mismatches(frame, x.mask, rows.data)) != 0) return false;
  x.mask = spread(std::move(rows.data), matrix_shape(batch_shape(x.shape), extent(x, -2), 1));
  return true;
}

}  // namespace

Tensor attention(Tensor query, Tensor key, Tensor value, const AttentionArguments& arguments) {
  if (is_traced(query) || is_traced(key) || is_traced(value) ||
      (arguments.bias != nullptr && is_traced(*arguments.bias))) {
    return gradients::record_attention(query, key, value, arguments);
  }
  const DType result = real_type(query.dtype);
  Plan plan(std::move(query), std::move(key), std::move(value), arguments);
  AttentionJob& job = plan.job;
  const Heads& heads = plan.heads;
  const Frame& frame = plan.frame;
  if (!plan.is_possible) return all_gaps(frame, result);

  const bool is_whole = job.condition_count == 0 && job.diagonal >= 0 && !job.value.may_have_gaps();
  const index_t mask_width = job.value.has_gaps_within_rows() ? job.value_width : 1;
  const Frame compact{call, frame.device, matrix_shape(heads.batch, job.queries, mask_width)};
  Plane out_mask =
      is_whole ? frame.all_true() : spread(compact.allocate(DType::boolean), distinct_flags(job, heads, compact.shape));
  Plane data = frame.allocate(result);
  job.out = {data.pointer(), result};
  job.out_mask = reinterpret_cast<bool*>(out_mask.pointer());
  plan_batches(job, heads);
  frame.backend().attend(job);
  return frame.tensor(result, std::move(data), std::move(out_mask));
}

std::optional<std::array<Tensor, 3>> attention_gradients(Tensor query, Tensor key, Tensor value, Tensor dy,
                                                         const AttentionArguments& arguments) {
  // Enough tasks for the threads of most machines. Each part takes memory for the keys and the values once more.
  constexpr index_t wanted_tasks = 16;
  constexpr index_t fewest_queries_in_part = 128;
  if (dy.device.is_cuda()) return {};
  for (Tensor* x : {&query, &key, &value, &dy}) {
    if (!make_rows_whole(*x)) return {};
  }
  const Shape batch = batch_shape(dy.shape);
  const Shape groups = broadcast_shapes(call, batch_shape(key.shape), batch_shape(value.shape));
  expand_to(query, matrix_shape(batch, extent(query, -2), extent(query, -1)));
  query.mask = dy.mask;
  Plan plan(query, std::move(key), std::move(value), arguments);
  if (!plan.is_possible) return {};

  const AttentionJob& forward = plan.job;
  const index_t queries_in_group = forward.queries * (product(batch) / product(groups));
  const index_t parts =
      std::max<index_t>(std::min(wanted_tasks / product(groups), queries_in_group / fewest_queries_in_part), 1);
  const auto tokens = [&](index_t width) {
    return Frame{call, dy.device, {parts, product(groups) * forward.keys, width}};
  };
  const Plane used_keys = spread(tokens(1).allocate(DType::boolean), tokens(1).shape);
  const auto allocated = [&](const Frame& frame, const Plane& mask) {
    return frame.tensor(dy.dtype, frame.allocate(dy.dtype), mask);
  };
  std::array out{allocated(frame_of(call, query), dy.mask), allocated(tokens(forward.width), used_keys),
                 allocated(tokens(forward.value_width), used_keys)};
  AttentionGradientJob job{.forward = forward,
                           .cotangent = matrices_of(dy, batch),
                           .batch = batch,
                           .groups = groups,
                           .parts = parts,
                           .dtype = dy.dtype,
                           .query = out[0].data.pointer(),
                           .key = out[1].data.pointer(),
                           .value = out[2].data.pointer(),
                           .used_keys = reinterpret_cast<bool*>(used_keys.pointer())};
  plan_batches(job.forward, plan.heads, &job.cotangent);
  cpu::attend_backward(job);
  for (Tensor& sums : std::span(out).last(2)) {
    if (parts > 1) sums = reduce(call, Reduction::sum, sums, sums.dtype, 0, {});
    sums = with_shape(call, sums, matrix_shape(groups, forward.keys, extent(sums, -1)));
  }
  return out;
}

}  // namespace mt::detail
