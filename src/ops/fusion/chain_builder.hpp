// From steps to the instructions of a chain.
#pragma once

#include "ops/fusion/passes.hpp"

namespace mt::detail::fusion {

/// Whether a chain could compute what `reader` reads here, and need not find it in memory.
bool can_join(const Step& reader, const Read& read);

/// Why there is no chain.
struct ChainFailure {
  /// A step that is read through a view which its own inputs cannot be given. Null if the chain is just too long.
  Step* obstacle = nullptr;
};

/// Fills in the chain, inputs and reductions of a pass, from its steps, which are all maps or all reductions. The chain
/// takes in every step that they need and that no earlier pass writes.
std::optional<ChainFailure> build_chain(Pass& pass);

}  // namespace mt::detail::fusion
