// The interface between operations, which know no device, and the back ends that run kernels.
//
// An operation checks its arguments, allocates its result and fills in a *job*: a struct of raw pointers, strides and
// options. It then calls one method of the device's `Backend`:
//
//     frame.backend().reduce({.call = "sum", .reduction = Reduction::sum, ...});
//
// Every pointer is on that device, unless it is named `host`. On a GPU the work may still be queued when a method
// returns.
#pragma once

#include <cstddef>
#include <span>

#include "backend/jobs.hpp"
#include "core/storage.hpp"
#include "mt/detail/operations.hpp"

/// X(result, name, parameters...) for each method. `Backend` and both back ends declare theirs from this one list, so a
/// new kind of job is a line here and a definition in each back end. The job's own header says what the method does.
#define MT_BACKEND_METHODS(X)                                                                       \
  /* runtime */                                                                                     \
  X(void, upload, std::byte* out, const std::byte* host, std::size_t bytes)                         \
  X(void, download, std::byte* host, const std::byte* input, std::size_t bytes)                     \
  X(void, synchronize)                                                                              \
  /* Eight aligned bytes that never change: `value`, then zeros. */                                 \
  X(const std::byte*, constant, bool value)                                                         \
  /* elementwise */                                                                                 \
  X(void, map, detail::Operation operation, detail::DType compute, const detail::MapJob& job)       \
  X(void, map_user_function, const detail::MapFunction& function, const detail::MapJob& job)        \
  X(void, choose, const detail::MapJob& job)                                                        \
  X(void, convert, const detail::MapJob& job)                                                       \
  X(void, run_chain, const detail::ChainJob& job)                                                   \
  X(void, copy, std::span<const detail::CopyJob> jobs)                                              \
  X(void, ramp, const detail::RampJob& job)                                                         \
  X(void, draw, const detail::RandomJob& job)                                                       \
  /* reduce */                                                                                      \
  X(void, reduce, const detail::ReduceJob& job)                                                     \
  X(void, reduce_chain, const detail::ChainReduceJob& job)                                          \
  X(void, reduce_by, const detail::GroupJob& job)                                                   \
  X(void, covariance, const detail::CovarianceJob& job)                                             \
  /* scan */                                                                                        \
  X(void, scan, const detail::ScanJob& job)                                                         \
  X(void, summarise_segments, const detail::InterpolationJob& job)                                  \
  X(void, interpolate, const detail::InterpolationJob& job)                                         \
  /* sort */                                                                                        \
  X(void, quantile, const detail::QuantileJob& job)                                                 \
  X(void, sort, const detail::SortJob& job)                                                         \
  X(void, nucleus, const detail::NucleusJob& job)                                                   \
  X(void, bin, const detail::BinJob& job)                                                           \
  /* index */                                                                                       \
  X(detail::Selection, select, const char* call, const bool* flags, index_t size, index_t row)      \
  X(void, compress, const detail::Selection& selection, detail::Target out, const std::byte* input) \
  X(void, expand, const detail::Selection& selection, detail::Target out, const std::byte* base,    \
    const std::byte* packed)                                                                        \
  X(void, coordinates, const detail::Selection& selection, const Shape& shape, index_t* out)        \
  X(bool, gather, const detail::GatherJob& job)                                                     \
  X(bool, scatter, const detail::ScatterJob& job)                                                   \
  X(bool, scatter_reduce, const detail::ScatterJob& job)                                            \
  /* window */                                                                                      \
  X(void, unfold, const detail::UnfoldJob& job)                                                     \
  X(void, fold, const detail::FoldJob& job)                                                         \
  X(void, pool, const detail::PoolJob& job)                                                         \
  X(bool, roll, const detail::RollingJob& job)                                                      \
  X(void, filter, const detail::FilterJob& job)                                                     \
  /* linalg */                                                                                      \
  X(void, matmul, const detail::MatmulJob& job)                                                     \
  X(void, matmul_mask, const detail::MatmulJob& job)                                                \
  X(void, fit, const detail::FitJob& job)                                                           \
  X(void, convolve, const detail::ConvolutionJob& job)                                              \
  X(void, attend, const detail::AttentionJob& job)

/// What a back end passes to `MT_BACKEND_METHODS`.
#define MT_OVERRIDE(Result, name, ...) Result name(__VA_ARGS__) override;

namespace mt::detail {

// Only declared here, so that a change to one family's jobs rebuilds no other family.
struct MapFunction;
struct MapJob;
struct ChainJob;
struct ChainReduceJob;
struct CopyJob;
struct RampJob;
struct RandomJob;
struct ReduceJob;
struct GroupJob;
struct ScanJob;
struct InterpolationJob;
struct QuantileJob;
struct SortJob;
struct NucleusJob;
struct BinJob;
struct Selection;
struct GatherJob;
struct ScatterJob;
struct UnfoldJob;
struct FoldJob;
struct PoolJob;
struct RollingJob;
struct FilterJob;
struct MatmulJob;
struct FitJob;
struct ConvolutionJob;
struct AttentionJob;
struct CovarianceJob;

/// The kernels and the memory of one device.
class Backend {
 public:
  virtual Allocator& allocator() = 0;

#define MT_PURE_VIRTUAL(Result, name, ...) virtual Result name(__VA_ARGS__) = 0;
  MT_BACKEND_METHODS(MT_PURE_VIRTUAL)
#undef MT_PURE_VIRTUAL

 protected:
  ~Backend() = default;
};

}  // namespace mt::detail
