// An array for operands, of which there are nearly always a few but may be any number.
#pragma once

#include <algorithm>
#include <memory>

namespace mt::detail {

/// Up to `Inline` elements lie in the object itself, and are not initialised. Only a longer array allocates.
template <class T, int Inline>
class SmallArray {
 public:
  explicit SmallArray(int size) { resize(size); }
  SmallArray(const SmallArray& other) : SmallArray(other.size_) { std::copy_n(other.elements_, size_, elements_); }

  SmallArray& operator=(const SmallArray& other) {
    if (this == &other) return *this;
    resize(other.size_);
    std::copy_n(other.elements_, size_, elements_);
    return *this;
  }

  [[nodiscard]] int size() const { return size_; }

  [[nodiscard]] T* begin() { return elements_; }
  [[nodiscard]] const T* begin() const { return elements_; }
  [[nodiscard]] T* end() { return elements_ + size_; }
  [[nodiscard]] const T* end() const { return elements_ + size_; }

  T& operator[](int i) { return elements_[i]; }
  const T& operator[](int i) const { return elements_[i]; }

 private:
  /// The old elements are not kept.
  void resize(int size) {
    if (size > Inline) allocated_ = std::make_unique<T[]>(size);
    elements_ = size > Inline ? allocated_.get() : inline_;
    size_ = size;
  }

  T* elements_;
  int size_;
  std::unique_ptr<T[]> allocated_;
  T inline_[Inline];
};

}  // namespace mt::detail
