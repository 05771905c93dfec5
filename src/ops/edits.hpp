// How `edit` keeps its writes from every other tensor.
//
// A write through `e` is a plain store, which cannot ask whether the memory has been shared since the last one: that
// test would keep a loop from being vectorised, and threads would race on it. So the memory is never shared instead.
// For the length of an edit, the storage of both planes is marked as *edited*, and:
//
// - It passes for memory that was borrowed with no owner. Operations read that in place, but no computed result refers
//   to it, and `fuse` puts off no step that reads it.
// - Copies and views may refer to borrowed memory, but each becomes a `HeldTensor` before the user has it. That takes a
//   copy of any edited plane. Whatever else keeps a plane beyond its call, as `lend` does, must do the same.
//
// So the only `MaskedTensor` with edited storage is the one being edited, which is how its writers know to refuse.
#pragma once

#include "core/storage.hpp"
#include "mt/detail/tensor.hpp"

namespace mt::detail {

inline bool is_edited(const Plane& plane) {
  const Storage* const storage = Storage::of(plane.buffer);
  return storage != nullptr && storage->is_edited;
}

[[noreturn]] void fail_edited(const char* call, const Tensor& x);

/// What each call that writes to a tensor does first.
inline void check_not_edited(const char* call, const Tensor& x) {
  if (is_edited(x.data)) fail_edited(call, x);
}

}  // namespace mt::detail
