// The untyped tensor that crosses from the templates into the compiled library.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mt/detail/export.hpp"
#include "mt/element.hpp"
#include "mt/number.hpp"
#include "mt/runtime.hpp"
#include "mt/shape.hpp"

namespace mt::detail {

struct Node;
struct Storage;

/// A counted reference to memory. Unlike `shared_ptr::use_count`, its test for a sole owner is safe across threads.
class MT_API Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Storage* adopted) : storage_(adopted) {}
  Buffer(const Buffer& other) : storage_(other.storage_) {
    if (storage_ != nullptr) retain();
  }
  Buffer(Buffer&& other) noexcept : storage_(std::exchange(other.storage_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(storage_, other.storage_);
    return *this;
  }
  ~Buffer() {
    if (storage_ != nullptr) release();
  }

  [[nodiscard]] bool has_storage() const { return storage_ != nullptr; }

  /// The first byte. If `fuse` has put off the call that fills the memory, this runs it, and so may throw.
  [[nodiscard]] std::byte* memory() const;

  /// Whether the library owns the memory and nothing else refers to it.
  [[nodiscard]] bool is_exclusive() const;
  [[nodiscard]] bool is_borrowed() const;
  [[nodiscard]] bool shares_with(const Buffer& other) const {
    return storage_ != nullptr && storage_ == other.storage_;
  }

 private:
  friend struct Storage;

  void retain() const;
  void release() noexcept;

  Storage* storage_ = nullptr;
};

/// The data or the mask of a tensor. With no storage, every element is `constant` and the strides are zero.
struct Plane {
  Buffer buffer;
  index_t offset = 0;  ///< of the element at position (0, ..., 0), in bytes
  Shape strides;       ///< in elements
  Bits constant = 0;

  /// To that element, or null for a constant. It may throw, as `Buffer::memory` does.
  [[nodiscard]] std::byte* pointer() const { return buffer.has_storage() ? buffer.memory() + offset : nullptr; }
};

/// A counted reference to the call that made a tensor, if `grad` recorded it. See `src/ops/gradients/tape.hpp`.
class MT_API Trace {
 public:
  Trace() = default;
  explicit Trace(Node* adopted) : node_(adopted) {}
  Trace(const Trace& other) : node_(other.node_) {
    if (node_ != nullptr) retain();
  }
  Trace(Trace&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  Trace& operator=(Trace other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~Trace() {
    if (node_ != nullptr) release();
  }

  [[nodiscard]] Node* node() const { return node_; }

 private:
  void retain() const;
  void release() noexcept;

  Node* node_ = nullptr;
};

/// Two planes over one shape. The special members are out of line to keep users' builds short.
struct MT_API Tensor {
  DType dtype;
  Device device;
  Shape shape;
  Plane data;
  Plane mask;
  Trace trace;

  /// Shape (0), which is also what a move leaves behind.
  explicit Tensor(DType type = DType::boolean) noexcept;
  Tensor(DType type, Device where, Shape extents, Plane values, Plane specified) noexcept;
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(const Tensor& other);
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] index_t size() const;
};

/// The tensor inside a `MaskedTensor`. Its copies and moves keep the rules of `edit`: it takes a copy of memory that is
/// being edited, and it is not replaced while it is itself being edited.
struct MT_API HeldTensor : Tensor {
  explicit HeldTensor(DType type) noexcept : Tensor(type) {}
  explicit HeldTensor(Tensor&& result);
  HeldTensor(const HeldTensor& other);
  HeldTensor(HeldTensor&& other) noexcept;
  HeldTensor& operator=(const HeldTensor& other);
  HeldTensor& operator=(HeldTensor&& other) noexcept;
  ~HeldTensor() = default;
};

/// A tensor, a number or a gap, as an argument of an elementwise operation.
struct Operand {
  enum class Kind : std::uint8_t { tensor, number, gap };

  Kind kind;
  Tensor tensor;
  Value number;

  Operand(Tensor&& x) : kind(Kind::tensor), tensor(std::move(x)) {}
  Operand(Value value) : kind(Kind::number), number(value) {}
  Operand(Na /*gap*/) : kind(Kind::gap) {}
};

/// A node of a nested braced list.
struct Literal {
  enum class Kind : std::uint8_t { number, gap, list };

  Kind kind = Kind::gap;
  Value number;
  std::vector<Literal> items;
};

MT_API Tensor from_literal(DType dtype, const Literal& literal);

/// A row-major host tensor with no gaps, whose data the caller must fill.
MT_API Tensor uninitialized(const char* call, DType dtype, const Shape& shape);

/// Gives `data` the mask `specified`, which broadcasts to it.
MT_API Tensor with_mask(const char* call, Tensor data, Tensor specified);

/// `x` as `dtype`, by the rule of `Number` for each specified element.
MT_API Tensor cast_checked(const char* call, Tensor x, DType dtype);

MT_API index_t extent(const Tensor& x, int axis);
MT_API Tensor to_device(Tensor x, Device device);
MT_API Tensor mask_of(const Tensor& x);

/// The address of a plane's first element on its device; a constant plane has one too.
MT_API const void* address(const Plane& plane, Device device);

/// For a call that has no gradient: throws if `x` depends on an argument of a `grad` that is running.
MT_API void refuse_gradient(const char* call, const Tensor& x);

MT_API Bits value_at(const Tensor& x, const Shape& position);
MT_API bool is_specified(const Tensor& x, const Shape& position);
MT_API Bits item(const Tensor& x);
MT_API Bits item_or(const Tensor& x, Value fallback);
MT_API void set(Tensor& x, const Shape& position, const Literal& value);
MT_API void assign(Tensor& x, const std::vector<Slice>& region, Operand values);

MT_API void print(std::ostream& stream, const Tensor& x);

/// Gives the text of one element, for `std::format`. `options` are what followed the colon.
using Speller = std::string (*)(Bits element, std::string_view options);

/// What `print` shows on a fresh stream. If there are `options`, `speller` gives the text of each value.
MT_API std::string to_text(const Tensor& x, std::string_view options, Speller speller);

MT_API bool identical(const Tensor& a, const Tensor& b);
MT_API bool allclose(const Tensor& a, const Tensor& b, double rtol, double atol);

}  // namespace mt::detail
