// Softmax of rows that are longer than a tile but still fit in the caches. Each thread has a buffer for one whole row,
// which keeps the weights until their total is known, so that each exponential is computed once.
#include <algorithm>

#include "core/storage.hpp"
#include "cpu/runtime/parallel.hpp"
#include "cpu/scan/scan.hpp"

namespace mt::cpu {

using detail::ScanJob;

void softmax_of_rows(const ScanJob& job, const ScanKernels& kernel) {
  const Tiling lines(job.lines, 1);
  const index_t bytes = size_of(kernel.element);
  const index_t pitch = round_up(job.length, widest_vector);
  const index_t shares = std::min<index_t>(lines.count(), thread_limit());
  const detail::Memory memory = allocate_bytes(job.call, detail::host_allocator(), shares * pitch * (bytes + 1));
  const index_t out_step = job.steps[ScanJob::out_operand];
  const bool is_direct = job.out.dtype == kernel.element && out_step == 1;
  parallel_for(shares, lines.count() * job.length, [&](index_t begin, index_t end) {
    std::byte* const room = memory.pointer + begin * pitch * (bytes + 1);
    Reader data(job.data, kernel.element);
    Reader mask(job.mask, DType::boolean);
    Writer writer(job.out, kernel.element, should_stream(job));
    for (index_t index = lines.count() * begin / shares; index < lines.count() * end / shares; ++index) {
      const Tile line = lines[index];
      const auto read = [&](Reader& reader, int operand, std::byte* copy) {
        const index_t offset = line.region(operand).offset;
        return Reader::Rows{reader.read_line(offset, job.length, job.steps[operand], copy), 0,
                            reader.forecast(offset + job.lines.inner_stride(operand), job.steps[operand])};
      };
      const auto flags =
          job.mask.pointer == nullptr ? Reader::Rows{} : read(mask, ScanJob::mask_operand, room + pitch * bytes);
      ScanBlock block{};
      block.input = block_of(read(data, ScanJob::data_operand, room), flags, 1, job.length);
      const index_t offset = line.region(ScanJob::out_operand).offset;
      block.out = is_direct ? job.out.pointer + offset * bytes : room;
      block.stream = is_direct && should_stream(job) && is_aligned(block.out);
      kernel.rows.whole(block, room);
      for (index_t first = 0; !is_direct && first < job.length; first += tile_bytes / bytes) {
        const index_t size = std::min(tile_bytes / bytes, job.length - first);
        writer.write(Region(offset + first * out_step).add_axis(size, out_step), room + first * bytes);
      }
    }
  });
}

}  // namespace mt::cpu
