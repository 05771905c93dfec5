// Saving a tensor as an .npz, a piece at a time, so that no layout or device needs a whole copy.
#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/dtype.hpp"
#include "io/npy_header.hpp"
#include "io/replacement.hpp"
#include "io/zip_writer.hpp"
#include "mt/create.hpp"
#include "mt/io.hpp"
#include "mt/views.hpp"
#include "ops/gradients/trace.hpp"
#include "ops/steps.hpp"

namespace mt::detail {
namespace {

/// At most 8 MiB: enough to hide the cost of a call or of a transfer from a GPU, and small beside any large tensor.
constexpr index_t piece_elements = index_t{1} << 20U;

/// Views that cover a tensor in row-major order. Each is a range of one axis, with all of the axes after it.
class RowMajorPieces {
 public:
  explicit RowMajorPieces(const Tensor& x) : whole_(x.rank() == 0 ? unsqueeze("save", x, 0) : x) {
    std::size_t axis = whole_.shape.size() - 1;
    for (; axis > 0 && whole_.shape[axis] <= piece_length_; --axis) {
      piece_length_ /= std::max<index_t>(whole_.shape[axis], 1);
    }
    position_.resize(axis + 1);
  }

  Tensor next() {
    std::vector<Slice> region(position_.begin(), position_.end());
    region.back() = range(position_.back(), position_.back() + piece_length_);
    position_.back() += piece_length_;
    for (std::size_t axis = position_.size() - 1; axis > 0 && position_[axis] >= whole_.shape[axis]; --axis) {
      position_[axis] = 0;
      ++position_[axis - 1];
    }
    return slice("save", whole_, region);
  }

 private:
  Tensor whole_;
  index_t piece_length_ = piece_elements;
  std::vector<index_t> position_;
};

/// Adds the member that holds `convert(x)`, of type `dtype`, with zeros for gaps.
template <class Convert>
void add_array(io::ZipWriter& archive, const char* name, DType dtype, const Tensor& x, Convert convert) {
  const std::string header = io::format_header(dtype, x.shape);
  bool header_is_written = false;
  RowMajorPieces pieces(x);
  Tensor values;
  archive.add(name, header.size() + io::data_bytes(dtype, x.shape), [&]() -> std::span<const std::byte> {
    if (!std::exchange(header_is_written, true)) return std::as_bytes(std::span(header));
    values = to_host_values("save", convert(pieces.next()), 0);
    return {values.data.pointer(), io::data_bytes(dtype, values.shape)};
  });
}

/// NumPy's mask, which is true for a gap.
Tensor missing(const Tensor& x) {
  return binary({"save", Operation::equal, DType::boolean, DType::boolean}, mask_of(x), Value(false), Join::both);
}

}  // namespace

void save(const std::filesystem::path& path, const Tensor& x) {
  if (is_traced(x)) return save(path, untraced(x));
  const DType dtype = io::saved_type(x.dtype);
  io::Replacement file(path);

  io::ZipWriter archive(file);
  add_array(archive, "data.npy", dtype, x, [&](Tensor piece) { return cast("save", std::move(piece), dtype); });
  add_array(archive, "mask.npy", DType::boolean, x, missing);
  archive.finish();
  file.commit();
}

}  // namespace mt::detail
