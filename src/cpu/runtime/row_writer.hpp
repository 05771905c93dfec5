// Output for kernels that write a block row by row. `Writer` lets a kernel write in place only if the whole region is
// contiguous; `RowWriter` does so whenever each row is, whatever the distance between rows.
#pragma once

#include "core/dtype.hpp"
#include "cpu/runtime/staging.hpp"

namespace mt::cpu {

/// The rows and columns of a block in one plane.
struct RowGrid {
  Region rows;
  Region columns;

  [[nodiscard]] Region whole() const { return rows.around(columns); }
};

/// `open` gives the memory to write a block's results to: the output itself where it can, else a buffer, which `close`
/// then converts and copies to the output.
class RowWriter {
 public:
  struct Rows {
    std::byte* pointer;
    index_t step;
    bool stream;
  };

  RowWriter(detail::Target target, DType from, bool stream)
      : target_(target),
        converts_(!has_same_bits(target.dtype, from)),
        stream_(stream),
        writer_(target, from, stream) {}

  Rows open(const RowGrid& grid) {
    const index_t bytes = size_of(target_.dtype);
    std::byte* first = target_.pointer + (grid.rows.offset + grid.columns.offset) * bytes;
    const index_t step = grid.rows.inner_stride();
    const bool are_aligned = is_aligned(first) && step * bytes % widest_vector == 0;
    const bool are_dense = !converts_ && grid.rows.rank <= 1 && grid.columns.is_contiguous();
    is_staged_ = !are_dense || (stream_ && !are_aligned);
    dense_ = {are_dense ? first : nullptr, step, stream_};
    return is_staged_ ? Rows{tile_.bytes(), grid.columns.size, false} : dense_;
  }

  /// If `open` gave a buffer only because the output's rows are not aligned, this gives those rows, and the caller
  /// streams the buffer to them in place of `close`. Otherwise the pointer is null.
  Rows take_unaligned() {
    if (!is_staged_ || dense_.pointer == nullptr) return {};
    is_staged_ = false;
    return dense_;
  }

  void close(const RowGrid& grid) {
    if (is_staged_) writer_.write(grid.whole(), tile_.bytes());
  }

 private:
  detail::Target target_;
  bool converts_;
  bool stream_;
  bool is_staged_ = false;
  Rows dense_{};
  Writer writer_;
  TileBuffer tile_;
};

}  // namespace mt::cpu
