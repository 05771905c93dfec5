#include "cpu/elementwise/tile_driver.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "core/invariant.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {
namespace {

using detail::MapJob;

template <class T>
using ForEachInput = detail::SmallArray<T, MapJob::builtin_inputs>;

using Pointers = ForEachInput<const std::byte*>;

/// The driver streams a result in pieces of this many bytes, so that its stores overlap the next loads.
constexpr index_t streamed_bytes = 2048;

/// Room for a block of any type.
struct BlockBuffer {
  alignas(widest_vector) std::byte bytes[largest_block * sizeof(double)];
};

/// A kernel, made to take tiles of any size.
struct PaddedKernel {
  const KernelTraits& traits;
  TileFunction function;
  const void* context;

  void operator()(DenseTile tile) const {
    const index_t tail = tile.size & (traits.block - 1);
    tile.size -= tail;
    if (tile.size > 0) function(context, tile);
    if (tail > 0) run_tail(tile, tail);
  }

  /// The `tail` elements after `tile` go through buffers, and so meet the same vector code as all the others.
  void run_tail(const DenseTile& tile, index_t tail) const {
    const int arity = static_cast<int>(traits.inputs.size());
    ForEachInput<BlockBuffer> buffers(arity);
    Pointers inputs(arity);
    for (int i = 0; i < arity; ++i) {
      const index_t bytes = size_of(traits.inputs[i]);
      std::memset(buffers[i].bytes, 0, traits.block * bytes);
      std::memcpy(buffers[i].bytes, tile.inputs[i] + tile.size * bytes, tail * bytes);
      inputs[i] = buffers[i].bytes;
    }
    bool guard[largest_block] = {};
    tile.guard == nullptr ? std::memset(guard, 1, tail) : std::memcpy(guard, tile.guard + tile.size, tail);
    BlockBuffer out;
    function(context,
             {.out = out.bytes, .inputs = inputs.begin(), .guard = guard, .size = traits.block, .stream = false});
    std::memcpy(tile.out + tile.size * size_of(traits.out), out.bytes, tail * size_of(traits.out));
  }
};

/// One thread's way through the tiles of a job.
class TileWorker {
 public:
  TileWorker(const MapJob& job, const PaddedKernel& kernel, bool stream)
      : job_(job),
        kernel_(kernel),
        streams_pieces_(stream && kernel.traits.is_streamed_by_driver),
        readers_(job.arity()),
        inputs_(job.arity()),
        guard_(job.guard, DType::boolean),
        writer_(job.out, kernel.traits.out, stream) {
    for (int i = 0; i < job.arity(); ++i) readers_[i].emplace(job.inputs[i], kernel.traits.inputs[i]);
  }

  void run(const Tile& tile) {
    const Region region = tile.region(0);
    const bool* flags = nullptr;
    Coverage covered = job_.guard.constant != 0 ? Coverage::all : Coverage::none;
    if (job_.guard.pointer != nullptr) {
      flags = guard_.read_flags(tile.region(job_.guard_operand()));
      covered = kernels::coverage(flags, tile.size);
    }
    if (covered == Coverage::none) {
      std::memset(writer_.open(region), 0, tile.size * size_of(kernel_.traits.out));
      return writer_.close(region);
    }
    if (covered == Coverage::all) flags = nullptr;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor made them all
    for (int i = 0; i < job_.arity(); ++i) inputs_[i] = readers_[i]->read(tile.region(1 + i));
    if (streams_pieces_ && region.is_contiguous()) return stream_pieces(region, flags);
    std::byte* const out = writer_.open(region);
    kernel_(
        {.out = out, .inputs = inputs_.begin(), .guard = flags, .size = tile.size, .stream = writer_.is_streaming()});
    writer_.close(region);
  }

 private:
  void stream_pieces(const Region& region, const bool* flags) {
    TileBuffer made;
    const index_t piece = streamed_bytes / size_of(job_.out.dtype);
    for (index_t start = 0; start < region.size; start += piece) {
      const index_t size = std::min(piece, region.size - start);
      const bool* const guard = flags == nullptr ? nullptr : flags + start;
      kernel_({.out = made.bytes(), .inputs = inputs_.begin(), .guard = guard, .size = size, .stream = false});
      writer_.write(Region(region.offset + start).add_axis(size, 1), made.bytes());
      for (int i = 0; i < job_.arity(); ++i) inputs_[i] += size * size_of(kernel_.traits.inputs[i]);
    }
  }

  const MapJob& job_;
  const PaddedKernel& kernel_;
  bool streams_pieces_;
  ForEachInput<std::optional<Reader>> readers_;
  Pointers inputs_;
  Reader guard_;
  Writer writer_;
};

/// Whether the job is short, and a kernel can take it as it lies. Cutting it into tiles would cost more than the work.
bool is_one_call(const MapJob& job, const KernelTraits& traits) {
  if (job.loop.rank != 1 || job.loop.extents[0] > tile_bytes) return false;
  const auto is_dense = [&](int operand) { return job.loop.strides[operand][0] == 1; };
  const auto is_ready = [](DType dtype, DType as) { return dtype == as || has_same_bits(as, dtype); };
  // A constant has a stride of zero, and so is not dense.
  for (int i = 0; i < job.arity(); ++i) {
    if (!is_dense(1 + i) || !is_ready(job.inputs[i].dtype, traits.inputs[i])) return false;
  }
  if (!is_dense(0) || !is_ready(job.out.dtype, traits.out)) return false;
  return job.guard.pointer == nullptr ? job.guard.constant != 0 : is_dense(job.guard_operand());
}

/// Not inlined, so that a short job does not pay for its frame.
[[gnu::noinline]] void run_in_tiles(const MapJob& job, const PaddedKernel& kernel) {
  const KernelTraits& traits = kernel.traits;
  index_t widest = std::max(size_of(job.out.dtype), size_of(traits.out));
  bool in_place = false;
  for (int i = 0; i < job.arity(); ++i) {
    widest = std::max({widest, size_of(job.inputs[i].dtype), size_of(traits.inputs[i])});
    in_place = in_place || job.inputs[i].pointer == job.out.pointer;
  }
  const Tiling tiling(job.loop, tile_bytes / widest, transposed_axis(job.loop));
  // Lines that have just been read are in the cache, and cost nothing more to write.
  const bool stream = !in_place && is_worth_streaming(job.loop.size() * size_of(job.out.dtype));
  parallel_for(tiling.count(), job.loop.size(), [&](index_t begin, index_t end) {
    TileWorker worker(job, kernel, stream);
    for (index_t index = begin; index < end; ++index) worker.run(tiling[index]);
  });
}

}  // namespace

void run_tiles(const MapJob& job, const KernelTraits& traits, TileFunction function, const void* context) {
  assert(std::ssize(traits.inputs) == job.arity() && job.loop.operands() == job.guard_operand() + 1);
  assert(std::has_single_bit(static_cast<std::size_t>(traits.block)) && traits.block <= largest_block);
  const PaddedKernel kernel{traits, function, context};
  if (is_one_call(job, traits)) {
    Pointers inputs(job.arity());
    for (int i = 0; i < job.arity(); ++i) inputs[i] = job.inputs[i].pointer;
    return kernel({.out = job.out.pointer,
                   .inputs = inputs.begin(),
                   .guard = reinterpret_cast<const bool*>(job.guard.pointer),
                   .size = job.loop.extents[0],
                   .stream = false});
  }
  run_in_tiles(job, kernel);
}

}  // namespace mt::cpu
