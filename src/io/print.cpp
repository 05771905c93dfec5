// Printing a tensor as NumPy's str() prints an array, with -- for a gap.
#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/dtype.hpp"
#include "io/number_text.hpp"
#include "mt/create.hpp"
#include "mt/stacking.hpp"
#include "mt/views.hpp"
#include "ops/gradients/trace.hpp"

namespace mt::detail {
namespace {

// NumPy's default print options.
constexpr index_t most_unabridged = 1000;
constexpr index_t edge_items = 3;
constexpr std::size_t line_width = 75;
constexpr int default_precision = 8;

constexpr std::string_view gap_word = "--";
constexpr std::string_view dots = "...";

/// How the values are spelled: by `speller` if there are `options`, else as NumPy does.
struct Style {
  const char* call;
  int precision = default_precision;
  std::string_view options = {};
  Speller speller = nullptr;
};

/// `std::setprecision` overrides NumPy's default. A stream cannot tell whether its initial 6 was asked for.
int precision_of(const std::ostream& stream) {
  constexpr std::streamsize untouched = 6;
  constexpr std::streamsize enough_for_any_number = 24;
  if (stream.precision() == untouched || stream.precision() < 0) return default_precision;
  return static_cast<int>(std::min(stream.precision(), enough_for_any_number));
}

/// Both ends of each long axis from `axis` on. It slices all the way down before it copies, so size costs nothing.
Tensor edges_of(const char* call, const Tensor& x, std::size_t axis) {
  if (axis == x.shape.size()) return x;
  if (x.shape[axis] <= 2 * edge_items) return edges_of(call, x, axis + 1);
  const auto edge = [&](const Slice& end) {
    std::vector<Slice> region(axis, range());
    region.push_back(end);
    return edges_of(call, slice(call, x, region), axis + 1);
  };
  return cat(call, {edge(range(0, edge_items)), edge(range(-edge_items, {}))}, static_cast<int>(axis));
}

template <class T>
std::vector<std::string> spell(const std::vector<T>& values, bool is_alone, const Style& style) {
  if (!style.options.empty()) {
    std::vector<std::string> words;
    words.reserve(values.size());
    for (const T value : values) {
      Bits bits = 0;
      std::memcpy(&bits, &value, sizeof value);
      words.push_back(style.speller(bits, style.options));
    }
    return words;
  }
  if constexpr (Floating<T>) {
    const std::vector<double> widened(values.begin(), values.end());
    if (is_alone && !widened.empty()) return {io::spell_alone(widened.front(), dtype_of<T>)};
    return io::spell_together(widened, dtype_of<T>, style.precision);
  } else {
    std::vector<std::string> words;
    words.reserve(values.size());
    for (const T value : values) {
      if constexpr (std::same_as<T, bool>) {
        const char* const true_word = is_alone ? "True" : " True";
        words.emplace_back(value ? true_word : "False");
      } else {
        words.push_back(std::to_string(value));
      }
    }
    return words;
  }
}

/// The elements of `x` in row-major order, all of one width. Only the specified values decide how they look.
std::vector<std::string> cells_of(const Tensor& x, const Style& style) {
  const auto size = static_cast<std::size_t>(x.size());
  const Tensor data = to_host_values(style.call, x, 0);
  const Tensor mask = to_host_values(style.call, mask_of(x), 0);
  const bool* const specified = reinterpret_cast<const bool*>(mask.data.pointer());

  std::vector<std::string> words = visit(x.dtype, [&]<class T>(std::type_identity<T>) {
    std::vector<T> values;
    for (std::size_t i = 0; i < size; ++i) {
      if (specified[i]) values.push_back(reinterpret_cast<const T*>(data.data.pointer())[i]);
    }
    return spell(values, x.rank() == 0, style);
  });

  std::vector<std::string> cells(size, std::string(gap_word));
  // With no value to go by, gaps still take the width that the options ask for.
  std::size_t width = words.empty() && !style.options.empty() ? style.speller(0, style.options).size() : 0;
  for (std::size_t i = 0, next = 0; i < size; ++i) {
    if (specified[i]) cells[i] = std::move(words[next++]);
    width = std::max(width, cells[i].size());
  }
  for (std::string& cell : cells) cell.insert(0, width - cell.size(), ' ');
  return cells;
}

/// Sets cells into nested brackets and lines.
class Typesetter {
 public:
  Typesetter(Shape shape, bool is_abridged, std::vector<std::string> cells)
      : shape_(std::move(shape)), is_abridged_(is_abridged), cells_(std::move(cells)) {}

  std::string run() && {
    set_block(0);
    return std::move(page_);
  }

 private:
  void set_block(std::size_t axis) {
    if (axis == shape_.size()) {
      page_ += cells_[next_cell_++];
      return;
    }
    const bool has_ellipsis = is_abridged_ && shape_[axis] > 2 * edge_items;
    const index_t entries = has_ellipsis ? (2 * edge_items) + 1 : shape_[axis];
    page_ += '[';
    for (index_t entry = 0; entry < entries; ++entry) {
      const bool is_ellipsis = has_ellipsis && entry == edge_items;
      if (entry > 0) separate(axis, is_ellipsis ? dots.size() : cells_.front().size());
      if (is_ellipsis) {
        page_ += dots;
      } else {
        set_block(axis + 1);
      }
    }
    page_ += ']';
  }

  /// Goes from one entry of `axis` to the next. In a row, that one is `next_width` wide.
  void separate(std::size_t axis, std::size_t next_width) {
    const std::size_t rank = shape_.size();
    if (axis + 1 < rank) {
      break_line(rank - axis - 1, axis + 1);
    } else if (page_.size() - line_start_ + 1 + next_width + rank > line_width) {  // every bracket may close after it
      page_.resize(page_.find_last_not_of(' ') + 1);
      break_line(1, rank);
    } else {
      page_ += ' ';
    }
  }

  void break_line(std::size_t count, std::size_t indent) {
    page_.append(count, '\n');
    line_start_ = page_.size();
    page_.append(indent, ' ');
  }

  Shape shape_;
  bool is_abridged_;
  std::vector<std::string> cells_;
  std::size_t next_cell_ = 0;
  std::string page_;
  std::size_t line_start_ = 0;
};

std::string typeset(const Tensor& x, const Style& style) {
  if (x.size() == 0) return "[]";
  const bool is_abridged = x.size() > most_unabridged;
  return Typesetter(x.shape, is_abridged, cells_of(is_abridged ? edges_of(style.call, x, 0) : x, style)).run();
}

}  // namespace

void print(std::ostream& stream, const Tensor& x) {
  stream << typeset(untraced(x), {.call = "operator<<", .precision = precision_of(stream)});
}

std::string to_text(const Tensor& x, std::string_view options, Speller speller) {
  return typeset(untraced(x), {.call = "format", .options = options, .speller = speller});
}

}  // namespace mt::detail
