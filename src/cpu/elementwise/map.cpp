// The built-in elementwise jobs: each finds its kernel, and hands it to the tile driver.
#include <algorithm>
#include <bit>

#include "core/float_mode.hpp"
#include "cpu/elementwise/map_kernels.hpp"
#include "cpu/elementwise/tile_driver.hpp"
#include "cpu/runtime/backend.hpp"
#include "cpu/runtime/scratch.hpp"

namespace mt::cpu {
namespace {

using detail::MapJob;

void run_builtin(const MapJob& job, MapKernel kernel, DType out, std::span<const DType> inputs) {
  const index_t lanes = widest_vector >> std::countr_zero(static_cast<unsigned>(size_of(inputs.back())));
  run_tiles(job, {.out = out, .inputs = inputs, .block = lanes}, [&](const DenseTile& tile) {
    MapCall call{.out = tile.out, .inputs = {}, .guard = tile.guard, .size = tile.size, .stream = tile.stream};
    for (std::size_t i = 0; i < inputs.size(); ++i) call.inputs[i] = tile.inputs[i];
    kernel(call);
  });
}

/// Converts a copy of the input that has zeros in its gaps: a hidden NaN or a huge hidden value would raise an
/// exception.
void convert_specified(ConvertKernel convert, DType to, DType from, const DenseTile& tile) {
  const MapKernel choose = kernels::find_choose(size_of(from));
  TileBuffer harmless;
  const index_t capacity = tile_bytes / size_of(from);
  for (index_t start = 0; start < tile.size; start += capacity) {
    const index_t size = std::min(capacity, tile.size - start);
    choose({.out = harmless.bytes(),
            .inputs = {reinterpret_cast<const std::byte*>(tile.guard + start), tile.inputs[0] + start * size_of(from),
                       zero_tile},
            .guard = nullptr,
            .size = size,
            .stream = false});
    convert(tile.out + start * size_of(to), harmless.bytes(), size);
  }
}

/// Whether `operation` is one of IEEE 754's, with a single rounding that the caller may direct.
bool follows_rounding_mode(detail::Operation operation) {
  using enum detail::Operation;
  return operation == add || operation == subtract || operation == multiply || operation == divide ||
         operation == square || operation == reciprocal || operation == sqrt;
}

}  // namespace

void CpuBackend::map(detail::Operation operation, DType compute, const MapJob& job) {
  const detail::NearestRounding nearest(!follows_rounding_mode(operation));
  const DType inputs[MapJob::builtin_inputs] = {compute, compute, compute};
  run_builtin(job, kernels::find_map(operation, compute), is_predicate(operation) ? DType::boolean : compute,
              std::span(inputs).first(job.arity()));
}

void CpuBackend::choose(const MapJob& job) {
  const DType dtype = job.out.dtype;
  const DType inputs[] = {DType::boolean, dtype, dtype};
  run_builtin(job, kernels::find_choose(size_of(dtype)), dtype, inputs);
}

void CpuBackend::convert(const MapJob& job) {
  const DType from = job.inputs[0].dtype;
  const DType to = job.out.dtype;
  const ConvertKernel kernel = kernels::find_convert(to, from);
  // A conversion takes any size. Only the choice of harmless values needs whole vectors.
  const bool may_raise = is_floating(from) && job.guard.pointer != nullptr;
  const index_t block = may_raise ? widest_vector / size_of(from) : 1;
  run_tiles(job, {.out = to, .inputs = {&from, 1}, .block = block}, [&](const DenseTile& tile) {
    if (may_raise && tile.guard != nullptr) return convert_specified(kernel, to, from, tile);
    kernel(tile.out, tile.inputs[0], tile.size);
  });
}

}  // namespace mt::cpu
