// `bin_labels` and `histogram`: checking the edges, and turning them into the limits of a `BinJob`.
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "backend/bin_job.hpp"
#include "core/fail.hpp"
#include "core/storage.hpp"
#include "math/keys.hpp"
#include "mt/create.hpp"
#include "mt/distributions.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/planes.hpp"
#include "ops/runtime.hpp"
#include "ops/value.hpp"

namespace mt::detail {
namespace {

using Key = std::uint64_t;

/// A `long double` holds every element of every type.
long double exactly(Value value) {
  if (value.dtype == DType::float64) return from_bits<double>(value.bits);
  if (value.dtype == DType::int64) return static_cast<long double>(from_bits<std::int64_t>(value.bits));
  return static_cast<long double>(value.bits);
}

std::vector<Value> checked_edges(const char* call, const Tensor& edges) {
  if (edges.rank() != 1 || edges.size() < 2) {
    fail<ShapeError>(call, "the edges must be a vector of at least two, but have shape ", edges.shape);
  }
  const Tensor host = to_device(edges, Device::cpu());
  std::vector<Value> values;
  values.reserve(host.size());
  for (index_t i = 0; i < host.size(); ++i) {
    if (!is_specified(host, {i})) fail<ValueError>(call, "edge ", i, " is a gap, but the edges can have none");
    const Value edge = to_value(value_at(host, {i}), host.dtype);
    if (std::isnan(exactly(edge))) fail<ValueError>(call, "edge ", i, " is NaN");
    if (i > 0 && exactly(edge) < exactly(values.back())) {
      fail<ValueError>(call, "the edges must increase, but edge ", i, " is ", edge, " after ", values.back());
    }
    values.push_back(edge);
  }
  return values;
}

/// The largest key whose value is below `edge`, or equal to it if it `is_closed`. Nothing if there is no such key.
std::optional<Key> limit_of(const math::KeyCode<Key>& code, Value edge, bool is_closed) {
  const auto value_of = [&](Key key) { return exactly(to_value(code.decode(key), code.dtype)); };
  const Key lowest = code.is_floating() ? code.encode(code.sign | code.infinity) + 1 : 0;
  const Key highest = code.is_floating() ? code.encode(code.infinity) - 1 : code.ones;
  const long double place = exactly(edge);
  // A cast gives one of the two keys around the edge, if the type reaches so far.
  const bool is_infinite_key = code.is_floating() && std::isinf(place);
  const Key near = !is_infinite_key && place <= value_of(lowest)    ? lowest
                   : !is_infinite_key && place >= value_of(highest) ? highest
                                                                    : code.encode(cast_value(edge, code.dtype));
  if (value_of(near) < place || (is_closed && value_of(near) == place)) return near;
  return near == 0 ? std::nullopt : std::optional(near - 1);
}

class Bins {
 public:
  Bins(const char* call, const Tensor& x, const Tensor& edges) : call_(call), x_(x) {
    check_same_device(call, x.device, edges.device);
    const std::vector<Value> values = checked_edges(call, edges);
    count_ = std::ssize(values) - 1;
    // The keys of `bool` are those of a byte, which has a cast for every edge in its range.
    const math::KeyCode<Key> code(x.dtype == DType::boolean ? DType::uint8 : x.dtype, math::Zeros::equal, false);
    for (index_t i = 0; i <= count_; ++i) {
      if (const std::optional<Key> limit = limit_of(code, values[i], i == count_)) limits_.push_back(*limit);
    }
  }

  [[nodiscard]] index_t count() const { return count_; }
  [[nodiscard]] bool are_empty() const { return x_.size() == 0 || is_all_false(x_.mask) || limits_.empty(); }

  /// `labels` and `labels_mask` have the same strides. A plane that is not wanted is constant.
  void find(const Plane& labels, const Plane& labels_mask, const Plane& counts) const {
    Backend& backend = backend_of(call_, x_.device);
    const std::size_t bytes = limits_.size() * sizeof(Key);
    const Memory limits = allocate_bytes(call_, backend.allocator(), bytes);
    backend.upload(limits.pointer, reinterpret_cast<const std::byte*>(limits_.data()), bytes);
    backend.bin({.loop = plan_loop(x_.shape, {&x_.data.strides, &x_.mask.strides, &labels.strides}, Traversal::memory),
                 .data = source_of(x_.data, x_.dtype),
                 .mask = source_of(x_.mask, DType::boolean),
                 .limits = reinterpret_cast<const Key*>(limits.pointer),
                 .limit_count = std::ssize(limits_),
                 .first_bin = count_ - std::ssize(limits_),
                 .bins = count_,
                 .labels = reinterpret_cast<index_t*>(labels.pointer()),
                 .labels_mask = reinterpret_cast<bool*>(labels_mask.pointer()),
                 .counts = reinterpret_cast<index_t*>(counts.pointer())});
  }

 private:
  const char* call_;
  const Tensor& x_;
  index_t count_;
  std::vector<Key> limits_;
};

}  // namespace

Tensor bin_labels(const Tensor& x, const Tensor& edges) {
  if (is_traced(x) || is_traced(edges)) return bin_labels(untraced(x), untraced(edges));
  const Frame frame = frame_of("bin_labels", x);
  const Bins bins(frame.call, x, edges);
  if (bins.are_empty()) return unspecified(frame.call, DType::int64, x.shape, x.device);
  const Shape strides = result_strides(x.shape, std::span(&x.data.strides, 1));
  Plane labels = frame.allocate(DType::int64, strides);
  Plane mask = frame.allocate(DType::boolean, strides);
  bins.find(labels, mask, {});
  return frame.tensor(DType::int64, std::move(labels), std::move(mask));
}

Tensor histogram(const Tensor& x, const Tensor& edges) {
  if (is_traced(x) || is_traced(edges)) return histogram(untraced(x), untraced(edges));
  const Frame whole = frame_of("histogram", x);
  const Bins bins(whole.call, x, edges);
  const Frame frame{whole.call, x.device, {bins.count()}};
  Plane counts = copy_plane(frame, frame.constant(0), DType::int64);
  if (!bins.are_empty()) bins.find(whole.constant(0), {}, counts);
  return frame.tensor(DType::int64, std::move(counts), frame.all_true());
}

}  // namespace mt::detail
