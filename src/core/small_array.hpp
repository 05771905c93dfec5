// An array for operands, of which there are nearly always a few but may be any number.
#pragma once

#include <vector>

namespace mt::detail {

/// Up to `Inline` elements lie in the object itself, and are not initialised. Only a longer array allocates.
template <class T, int Inline>
class SmallArray {
 public:
  explicit SmallArray(int size) : size_(size), allocated_(size > Inline ? size : 0) {}

  [[nodiscard]] int size() const { return size_; }

  [[nodiscard]] T* begin() { return size_ > Inline ? allocated_.data() : inline_; }
  [[nodiscard]] const T* begin() const { return size_ > Inline ? allocated_.data() : inline_; }
  [[nodiscard]] T* end() { return begin() + size_; }
  [[nodiscard]] const T* end() const { return begin() + size_; }

  T& operator[](int i) { return begin()[i]; }
  const T& operator[](int i) const { return begin()[i]; }

 private:
  int size_;
  T inline_[Inline];
  std::vector<T> allocated_;
};

}  // namespace mt::detail
