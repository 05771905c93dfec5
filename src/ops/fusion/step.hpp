// What `fuse` records: a graph of *steps*, each of them one job that an operation would have run at once.
//
// A step is recorded after the operation has checked its arguments and worked out its masks, so it knows only planes.
// The planes that it gives are real `Plane`s, with strides, whose buffers are promises. Views of them are made as ever.
// The first use of a promise's memory runs the steps that it needs: see `recording.hpp`.
//
// A step owns what it reads, and a promise owns its step. So a step whose results nobody can reach is simply gone.
#pragma once

#include <functional>
#include <memory>
#include <ranges>
#include <span>
#include <variant>
#include <vector>

#include "backend/chain_jobs.hpp"
#include "ops/fusion/boxes.hpp"
#include "ops/planes.hpp"

namespace mt::detail::fusion {

class Graph;
struct Step;

/// One plane that a step makes. It is dense, and has an axis for each of the step's.
struct Result final : Promise {
  Step* step = nullptr;
  DType dtype = {};
  Shape shape;
  Shape strides;

  void keep() override;
};

/// The result that `buffer` promises, if it has not been computed yet.
inline const Result* waiting_result(const Buffer& buffer) {
  const Promise* const promise = buffer.has_storage() ? Storage::of(buffer)->promise.get() : nullptr;
  return promise == nullptr || promise->is_write || promise->is_kept ? nullptr : static_cast<const Result*>(promise);
}

/// One plane that a step reads.
struct Read {
  Plane plane;  ///< with no buffer if there is a `source`, into which its offset and strides then point
  DType dtype;
  Shape shape;
  std::shared_ptr<Result> source = {};  ///< null if the plane is in memory, or a constant

  [[nodiscard]] bool is_constant() const { return source == nullptr && detail::is_constant(plane); }
};

/// Whether a reader with so many positions reads a *temporary*: values of its own size that only steps will ever need.
bool is_temporary(const Read& read, index_t positions);

/// Whether two reads are of the same memory, or the same result.
inline bool has_same_origin(const Read& a, const Read& b) {
  return a.source != nullptr ? a.source == b.source : a.plane.buffer.shares_with(b.plane.buffer);
}

inline bool is_same_view(const Read& a, const Read& b) {
  return has_same_origin(a, b) && a.dtype == b.dtype && a.plane.offset == b.plane.offset && a.shape == b.shape &&
         same_steps(a.shape, a.plane.strides, b.plane.strides);
}

/// A step of `Backend::map`, `choose` or `convert`. Its inputs are the operands, and then the guard.
struct MapWork {
  Action action;
  Operation operation = {};
  DType compute = {};  ///< the type that the operands are worked on in

  [[nodiscard]] DType type_of(std::size_t operand) const {
    return action == Action::choose && operand == 0 ? DType::boolean : compute;
  }
};

/// A box of a step's positions, with the planes for it. Each plane starts at the corner of its own box.
struct Part {
  Frame frame;  ///< whose shape is the extents of the box
  Box box;
  std::span<const Plane> inputs;
  std::span<const Plane> outputs;
  InputSet cached = {};  ///< the inputs that an earlier pass has just brought into the cache
  bool streams = false;  ///< the outputs will have left the cache before they are read

  /// The first two inputs, as the data and the mask of a tensor with the part's shape.
  [[nodiscard]] Tensor input(DType dtype) const { return frame.tensor(dtype, inputs[0], inputs[1]); }

  /// The second output, or a constant if the step makes no mask.
  [[nodiscard]] Plane out_mask() const { return outputs.size() > 1 ? outputs[1] : frame.all_true(); }
};

/// What one run of the graph has decided about a step.
struct Marks {
  bool is_needed = false;
  bool is_stored = false;   ///< its results outlive the run
  bool is_written = false;  ///< its results are put in memory, if only a slab at a time; else chains compute them
  bool is_apart = false;    ///< no chain may compute it for itself
  int level = 0;            ///< how many passes must follow each other before its own
};

struct Step {
  /// Data and a mask.
  static constexpr int most_results = 2;

  /// The step's positions: the shape of its inputs, or where they differ, of its results.
  Frame frame;
  /// The axes along which one element of a result depends on many of an input. A part has all of each.
  AxisSet crossed;
  std::vector<Read> inputs;
  /// What a chain needs to do the step's work, if it can. The inputs of a reduction are the data and its mask, and then
  /// those of any second input.
  std::variant<std::monostate, MapWork, FedReduction> work;
  /// Runs a part alone. A step of `MapWork` has none.
  std::function<void(const Part&)> run;
  /// For a step that only moves elements: sets each result of a part to a view of an input, if there is one. The part
  /// has no outputs.
  std::function<bool(const Part& part, std::span<Plane> results)> view;
  /// Whether `run` can only write row-major planes.
  bool writes_row_major = false;
  /// For a step whose inputs differ from its positions in shape: gives the box of an input that a part reads.
  std::function<Box(const Box& box, std::size_t input)> reach;
  /// For a step that cannot run every box: enlarges one to the next that it can.
  std::function<void(Box& box)> widen;

  Result results[most_results];
  int result_count = 0;
  std::shared_ptr<Graph> graph;
  /// It, or a step that it needs, has been computed as part of something else but not stored.
  bool has_run = false;
  Marks marks;

  explicit Step(Frame positions) : frame(std::move(positions)) {}

  void read(const Plane& plane, DType dtype) { read(plane, dtype, frame.shape); }
  void read(const Plane& plane, DType dtype, const Shape& shape) { inputs.push_back({plane, dtype, shape}); }
  void add_result(DType dtype, const Shape& shape, const Shape& strides);

  /// The inputs that other steps are yet to make.
  [[nodiscard]] auto waiting_reads() const {
    return inputs | std::views::filter([](const Read& read) { return read.source != nullptr; });
  }

  [[nodiscard]] std::span<Result> made() { return std::span(results).first(result_count); }
  [[nodiscard]] bool is_map() const { return std::holds_alternative<MapWork>(work); }
};

using Steps = std::vector<std::shared_ptr<Step>>;

}  // namespace mt::detail::fusion
