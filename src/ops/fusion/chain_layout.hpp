// Putting the draft of a chain into the form that back ends run.
#pragma once

#include <vector>

#include "backend/chain_jobs.hpp"

namespace mt::detail::fusion {

/// Drops the instructions that no result needs, moves the reads and constants to the front, and gives out slots.
/// In the draft each read has a number as its `constant`; returns those of the reads that remain, in their order.
std::vector<Bits> lay_out(Chain& chain, const ChainLimits& limits);

bool fits(const Chain& chain, const ChainLimits& limits);

}  // namespace mt::detail::fusion
