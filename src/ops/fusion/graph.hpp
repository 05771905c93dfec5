// The steps that one `fuse` has put off, and the choice of which to run when a result is needed.
#pragma once

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "core/float_mode.hpp"
#include "ops/fusion/passes.hpp"

namespace mt::detail::fusion {

/// One thread adds steps, but any thread that was handed a tensor may ask for a result.
class Graph {
 public:
  /// Adds a step, whose inputs are planes as the operation had them. It first runs the earlier steps if there are too
  /// many, if they keep too much memory alive, or if the floating-point mode has changed.
  void add(const std::shared_ptr<Step>& step);

  /// Computes `result`, and with it those that are likely to be needed next.
  void run_for(Result& result);

  /// Computes every result that some tensor has.
  void run_all();

 private:
  /// The steps that have not been run and are still owned, in the order of recording, with their marks cleared.
  Steps waiting();
  bool holds_too_much(const Step& next);
  void run_around(Result& result, bool with_others);
  void run_wanted();
  void run_marked(Steps steps);
  void publish(Step& step, std::span<const Buffer> memory, std::vector<Pass>& passes) noexcept;

  std::recursive_mutex mutex_;  // freeing borrowed memory calls the user's code, which may use a tensor
  std::vector<std::weak_ptr<Step>> steps_;
  const std::thread::id owner_ = std::this_thread::get_id();
  FloatMode mode_ = float_mode();  ///< of all the steps
  index_t unchecked_bytes_ = 0;    ///< of the inputs since `holds_too_much` last looked
};

}  // namespace mt::detail::fusion
