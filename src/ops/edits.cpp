#include "ops/edits.hpp"

#include <cstdint>
#include <limits>
#include <new>
#include <utility>

#include "core/fail.hpp"
#include "mt/detail/elements.hpp"
#include "ops/planes.hpp"
#include "ops/writes.hpp"

namespace mt::detail {
namespace {

[[gnu::cold, gnu::noinline]] void copy_edited_planes(Tensor& x) {
  const Frame frame = frame_of("edit", x);
  if (is_edited(x.data)) x.data = compact_copy(frame, x.data, x.dtype);
  if (is_edited(x.mask)) x.mask = compact_copy(frame, x.mask, DType::boolean);
}

/// A move may not throw, so it leaves an edited tensor as it is and `edit` throws later.
void note_move(Tensor& edited) { Storage::of(edited.data.buffer)->was_moved = true; }

/// What a move from an edited tensor gives: a copy, so that the user's function can run on to its end.
[[gnu::cold, gnu::noinline]] Tensor copy_for_move(Tensor& edited) noexcept {
  note_move(edited);
  try {
    Tensor copy = edited;
    copy_edited_planes(copy);
    return copy;
  } catch (const std::bad_alloc&) {
    return Tensor(edited.dtype);
  }
}

/// A row-major plane in memory that nothing else has, once it has replaced `plane`.
Plane plane_to_edit(const Frame& frame, Plane& plane, DType dtype) {
  if (!is_constant(plane)) plane.buffer = memory_behind(plane.buffer);
  return is_row_major(frame.shape, plane) && plane.buffer.is_exclusive() ? plane : copy_plane(frame, plane, dtype);
}

}  // namespace

void fail_edited(const char* call, const Tensor& x) {
  fail<ValueError>(call, "the tensor of shape ", x.shape, " is being edited; write through the editor, or after edit");
}

HeldTensor::HeldTensor(Tensor&& result) : Tensor(std::move(result)) {
  if (is_edited(data) || is_edited(mask)) copy_edited_planes(*this);
}

HeldTensor::HeldTensor(const HeldTensor& other) : Tensor(other) {
  if (is_edited(data)) copy_edited_planes(*this);
}

HeldTensor::HeldTensor(HeldTensor&& other) noexcept : Tensor(std::move(other)) {
  if (!is_edited(data)) return;
  Tensor& source = other;  // NOLINT(bugprone-use-after-move): it gets its planes back
  source = std::move(*this);
  Tensor::operator=(copy_for_move(source));
}

HeldTensor& HeldTensor::operator=(const HeldTensor& other) {
  check_not_edited("operator=", *this);
  Tensor::operator=(HeldTensor(other));
  return *this;
}

HeldTensor& HeldTensor::operator=(HeldTensor&& other) noexcept {
  if (is_edited(data)) {
    note_move(*this);
  } else if (is_edited(other.data)) {
    Tensor::operator=(copy_for_move(other));
  } else {
    Tensor::operator=(std::move(other));
  }
  return *this;
}

EditScope::EditScope(Tensor& x, int rank) {
  const Frame frame = frame_of("edit", x);
  check_host_rank(frame.call, x, rank);
  check_not_edited(frame.call, x);
  compute_now({&x.data, &x.mask});
  Plane data = plane_to_edit(frame, x.data, x.dtype);
  x.mask = plane_to_edit(frame, x.mask, DType::boolean);
  x.data = std::move(data);

  buffers_ = {x.data.buffer, x.mask.buffer};
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    Storage& storage = *Storage::of(buffers_[i]);
    bytes_[i] = std::exchange(storage.bytes, 0);
    storage.allocator = nullptr;
    storage.loan = std::numeric_limits<std::uint64_t>::max();  // later than any `fuse` begins
    storage.is_edited = true;
  }
}

EditScope::~EditScope() {
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    Storage& storage = *Storage::of(buffers_[i]);
    storage.bytes = bytes_[i];
    storage.allocator = &host_allocator();
    storage.loan = 0;
    storage.is_edited = false;
    storage.was_moved = false;
  }
}

void EditScope::check_no_move() const {
  if (!Storage::of(buffers_[0])->was_moved) return;
  fail<ValueError>("edit",
                   "the tensor was assigned to or moved from while it was being edited, which left it as it was; ",
                   "write through the editor, or after edit");
}

}  // namespace mt::detail
