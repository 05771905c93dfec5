"""Bugs of the kinds that this code invites. Each changes one piece of text, which its file must hold exactly once."""

from typing import NamedTuple


class Mutant(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str


MUTANTS = [
    Mutant(
        "a step of a chain loses its guard",
        "src/cpu/elementwise/chain_worker.cpp",
        "covered == Coverage::mixed ?",
        "false ?",
    ),
    Mutant(
        "a slab takes one layer too many from the slab before",
        "src/ops/fusion/boxes.cpp",
        "earlier.extents[axis] - box.corner[axis];",
        "earlier.extents[axis] - box.corner[axis] + 1;",
    ),
    Mutant(
        "a band of a fold lacks its first block",
        "src/ops/window_parts.cpp",
        "padded - span_of(axis) + 1",
        "padded - span_of(axis) + 2",
    ),
    Mutant(
        "a slab's view of a table ignores the sign of its index",
        "src/ops/gather.cpp",
        "place < 0 ? place + extent : place",
        "place < 0 ? -place - 1 : place",
    ),
    Mutant(
        "fold divides by L on the CPU",
        "src/cpu/window/kernels/fold.cpp",
        "(results.mode, slots, specified, total)",
        "(results.mode, slots, slots, total)",
    ),
    Mutant(
        "a rolling window loses the last chunk of its block",
        "src/cpu/window/rolling.cpp",
        "chunk = plan_.chunks - 2; chunk > 0",
        "chunk = plan_.chunks - 3; chunk > 0",
    ),
    Mutant(
        "packing by a mask stops one short of the tail",
        "src/cpu/index/kernels/select.cpp",
        "for (; i < size; ++i) {",
        "for (; i + 1 < size; ++i) {",
    ),
    Mutant(
        "a hidden NaN reaches the quantile of a long line",
        "src/cpu/sort/kernels/keys.cpp",
        "? last_key<Key> : 0) & ~hidden;",
        "? last_key<Key> : 0);",
    ),
    Mutant(
        "attention rescales its sums only if every peak in a vector rose",
        "src/cpu/linalg/kernels/attention.cpp",
        "xsimd::all(peak == old_peak)",
        "xsimd::any(peak == old_peak)",
    ),
    Mutant(
        "the quantile of a long line ignores min_count",
        "src/cpu/sort/quantiles.cpp",
        "line.size >= job.min_count",
        "line.size > 0",
    ),
    Mutant(
        "softmax in chunks is normalised by the last chunk alone",
        "src/cpu/scan/scan.cpp",
        "row <= chunks;",
        "row < chunks;",
    ),
    Mutant(
        "a sparse scatter forgets the earlier sources of a place",
        "src/cpu/index/scatter_reduce.cpp",
        "if (number == known) std::construct_at",
        "if (number <= known) std::construct_at",
    ),
    Mutant(
        "the first of repeated indices wins when whole rows are scattered",
        "src/cpu/index/scatter.cpp",
        "at.along = 0; at.along < band.extents.along; ++at.along",
        "at.along = band.extents.along - 1; at.along >= 0; --at.along",
    ),
    Mutant(
        "gather drops the mask of the indices",
        "src/ops/gather.cpp",
        "both(frame, line_mask, indices.mask)",
        "line_mask",
    ),
    Mutant(
        "a write goes through a broadcast mask",
        "src/ops/access.cpp",
        "!is_writable(x.shape, x.mask)",
        "!x.mask.buffer.is_exclusive()",
    ),
    Mutant(
        "a deferred write shows through a view that is still alive",
        "src/ops/writes.cpp",
        "if (!kept.is_exclusive()) {",
        "if (!kept.has_storage()) {",
    ),
    Mutant(
        "borrowed memory is written by its only borrower",
        "src/core/storage.cpp",
        "  return storage_->allocator != nullptr;",
        "  return true;",
    ),
    Mutant(
        "load heeds Fortran order only for matrices",
        "src/io/load.cpp",
        "header.shape.size() > 1",
        "header.shape.size() == 2",
    ),
    Mutant(
        "an accumulator adds a short chunk to its copies too",
        "src/accumulator/accumulator.cpp",
        "target.statistics.use_count() == 1",
        "target.statistics.use_count() >= 1",
    ),
    Mutant(
        "a streamed map takes the flags of an earlier piece",
        "src/cpu/elementwise/tile_driver.cpp",
        "nullptr : flags + start;",
        "nullptr : flags;",
    ),
    Mutant(
        "fold divides by L on CUDA",
        "cuda/window/fold.cu",
        "slots[k], counts[k], total",
        "slots[k], slots[k], total",
    ),
    Mutant(
        "a gathered row is one short on CUDA",
        "cuda/index/gather.cu",
        "lookup.shape.inner - positions[k].inner",
        "lookup.shape.inner - positions[k].inner - 1",
    ),
    Mutant(
        "keep_top_p lacks a barrier between digits on CUDA",
        "cuda/sort/nucleus.cu",
        "if constexpr (Team > 1) __syncthreads();",
        "",
    ),
    Mutant(
        "var_by ignores ddof when it merges pieces on CUDA",
        "cuda/reduce/groups.cu",
        "task.threads = (chunks * outputs) << task.lane_shift;",
        "task.threads = (chunks * outputs) << task.lane_shift; task.ddof = 0;",
    ),
    Mutant(
        "an atomic scatter ignores include_self on CUDA",
        "cuda/index/scatter_reduce.cu",
        "math::settle(task.job, task.rule, task.job.out_offset(at, at.along), sum);",
        "ScatterJob job = task.job; job.options.include_self = true; "
        "math::settle(job, task.rule, job.out_offset(at, at.along), sum);",
    ),
    Mutant(
        "topk of a long line prefers the later of a tie on CUDA",
        "cuda/sort/sort.cu",
        "__popc(equal & earlier_lanes())",
        "__popc(equal & ~earlier_lanes()) - 1",
    ),
    Mutant(
        "the quantile of a long line merges too few extremes on CUDA",
        "cuda/sort/quantile.cu",
        "i < chunks * block_warps",
        "i < chunks",
    ),
    Mutant(
        "softmax adds up chunks without reweighing them on CUDA",
        "cuda/scan/softmax.cu",
        "lower.total_beside(higher.largest)",
        "lower.total_beside(lower.largest)",
    ),
    Mutant(
        "cov reads the mask by the strides of the data on CUDA",
        "cuda/reduce/covariance.cu",
        "offset(task.job.mask)",
        "offset(task.job.data)",
    ),
    Mutant(
        "later work does not wait for the stream of a scope on CUDA",
        "cuda/runtime/streams.cpp",
        "order(before, current_stream(link.ordinal))",
        "order(current_stream(link.ordinal), before)",
    ),
]
