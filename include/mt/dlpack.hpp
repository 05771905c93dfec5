/// \file
/// To and from PyTorch, NumPy and others through DLPack, with no copy. `mt.hpp` does not include this header.
#pragma once

// libtorch has its own copy of the header, under the same guard.
#if __has_include(<dlpack/dlpack.h>) || !__has_include(<ATen/dlpack.h>)
#include <dlpack/dlpack.h>
#else
#include <ATen/dlpack.h>
#endif

#if DLPACK_MAJOR_VERSION != 1
#error "mt: <mt/dlpack.hpp> needs the header of DLPack 1.0 or a later 1.x"
#endif

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "mt/detail/loans.hpp"
#include "mt/tensor.hpp"

namespace mt {

/// A tensor as two DLPack tensors. The mask holds `bool`, and is true where the data is specified. These are plain
/// pointers: each must be handed to one consumer, or else to its own deleter.
struct DLPackPair {
  DLManagedTensorVersioned* data = nullptr;  ///< the values; hidden slots hold arbitrary ones
  DLManagedTensorVersioned* mask = nullptr;  ///< may be null for `from_dlpack`, which means no gaps
};

namespace detail {

template <Element T>
constexpr DLDataType dlpack_type() {
  DLDataTypeCode code = std::is_signed_v<T> ? kDLInt : kDLUInt;
  if (std::is_same_v<T, bool>) code = kDLBool;
  if (Floating<T>) code = std::is_same_v<T, bfloat16> ? kDLBfloat : kDLFloat;
  return {static_cast<std::uint8_t>(code), 8 * sizeof(T), 1};
}

struct CallDeleter {
  void operator()(DLManagedTensorVersioned* managed) const {
    if (managed->deleter != nullptr) managed->deleter(managed);
  }
};

using ManagedTensor = std::unique_ptr<DLManagedTensorVersioned, CallDeleter>;

/// What an exported DLManagedTensorVersioned points into.
struct Export {
  Loan loan;
  DLManagedTensorVersioned managed;

  static void destroy(DLManagedTensorVersioned* managed) { delete static_cast<Export*>(managed->manager_ctx); }
};

inline ManagedTensor export_data(const Tensor& x, DLDataType type) {
  Loan loan = lend("to_dlpack", x);
  auto* owner = new Export;
  owner->loan = std::move(loan);
  DLManagedTensorVersioned& managed = owner->managed;
  managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed.manager_ctx = owner;
  managed.deleter = Export::destroy;
  managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  DLTensor& tensor = managed.dl_tensor;
  // A view's offset goes into the pointer, as it does in PyTorch and NumPy, so no consumer can overlook it.
  tensor.data = const_cast<void*>(owner->loan.pointer);
  tensor.byte_offset = 0;
  tensor.device = x.device.is_cuda() ? DLDevice{kDLCUDA, x.device.ordinal()} : DLDevice{kDLCPU, 0};
  tensor.ndim = x.rank();
  tensor.dtype = type;
  tensor.shape = owner->loan.shape.begin();
  tensor.strides = owner->loan.strides.begin();
  return ManagedTensor(&managed);
}

template <class E>
[[noreturn]] void refuse_import(const char* what, const std::string& fault) {
  throw E(std::string("mt::from_dlpack: the ") + what + " " + fault);
}

inline std::string dlpack_name(DLDataType type) {
  std::string name = "type code " + std::to_string(type.code) + " with " + std::to_string(type.bits) + " bits";
  if (type.code == kDLInt) name = "int" + std::to_string(type.bits);
  if (type.code == kDLUInt) name = "uint" + std::to_string(type.bits);
  if (type.code == kDLFloat) name = "float" + std::to_string(type.bits);
  if (type.code == kDLBfloat) name = "bfloat" + std::to_string(type.bits);
  if (type.code == kDLComplex) name = "complex" + std::to_string(type.bits);
  if (type.code == kDLBool && type.bits == 8) name = "bool";
  return type.lanes == 1 ? name : name + " in " + std::to_string(type.lanes) + " lanes";
}

inline Device import_device(const char* what, DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return Device::cpu();
  if ((device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged) && device.device_id >= 0) {
    return Device::cuda(device.device_id);
  }
  refuse_import<DeviceError>(what, "is on device " + std::to_string(device.device_id) + " of DLPack type " +
                                       std::to_string(device.device_type) +
                                       ", which is neither the CPU nor a CUDA GPU");
}

template <class T>
Loan import_plane(const char* what, const std::shared_ptr<DLManagedTensorVersioned>& managed) {
  // In another major version, no field after the deleter can be trusted.
  if (const DLPackVersion version = managed->version; version.major != DLPACK_MAJOR_VERSION) {
    refuse_import<ValueError>(what, "has DLPack version " + std::to_string(version.major) + "." +
                                        std::to_string(version.minor) + ", not 1.x");
  }
  const DLTensor& tensor = managed->dl_tensor;
  constexpr DLDataType type = dlpack_type<T>();
  if (tensor.dtype.code != type.code || tensor.dtype.bits != type.bits || tensor.dtype.lanes != type.lanes) {
    refuse_import<ValueError>(what, "holds " + dlpack_name(tensor.dtype) + ", not " + dlpack_name(type) +
                                        "; nothing is converted, since that would take a copy");
  }
  if (tensor.ndim < 0 || tensor.ndim > max_rank) {
    refuse_import<ShapeError>(what,
                              "has " + std::to_string(tensor.ndim) + " axes, not 0 to " + std::to_string(max_rank));
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) {
    refuse_import<ShapeError>(what, "has " + std::to_string(tensor.ndim) + " axes, but a null shape");
  }
  if (tensor.byte_offset > PTRDIFF_MAX) {
    refuse_import<ValueError>(what, "has a byte offset of " + std::to_string(tensor.byte_offset) + ", past all memory");
  }
  Loan loan{.device = import_device(what, tensor.device), .shape = {}, .strides = {}, .owner = managed};
  if (tensor.data != nullptr) loan.pointer = static_cast<const std::byte*>(tensor.data) + tensor.byte_offset;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    loan.shape.push_back(tensor.shape[axis]);
    // Before DLPack 1.2, null strides meant row-major.
    if (tensor.strides != nullptr) loan.strides.push_back(tensor.strides[axis]);
  }
  return loan;
}

}  // namespace detail

/// The data and the mask of `x`, with its strides and marked read-only. Each holds its memory as `x` does until its
/// deleter is called, which must happen once, and does not see later writes to `x`. Hidden slots hold arbitrary values.
/// On a GPU they are ready in the order of this thread's stream.
template <class T>
[[nodiscard]] DLPackPair to_dlpack(const MaskedTensor<T>& x) {
  detail::ManagedTensor data = detail::export_data(detail::unwrap(x), detail::dlpack_type<T>());
  detail::ManagedTensor mask = detail::export_data(detail::unwrap(x.mask()), detail::dlpack_type<bool>());
  return {data.release(), mask.release()};
}

/// A tensor over the memory of `pair`, whose data must hold `T`. The mask broadcasts to the data, and a null one means
/// no gaps. As with `borrow`, the memory is never written to, and what its owner writes does show. Each deleter is
/// called once: when the last tensor that uses its memory has gone, or before this call throws. The byte of a `bool`
/// must be 0 or 1, which is checked on the CPU only.
template <class T>
[[nodiscard]] MaskedTensor<T> from_dlpack(DLPackPair pair) {
  detail::ManagedTensor owned_data(pair.data);
  detail::ManagedTensor owned_mask(pair.mask == pair.data ? nullptr : pair.mask);
  if (pair.data == nullptr) detail::refuse_import<ValueError>("data", "is a null pointer");

  using Shared = std::shared_ptr<DLManagedTensorVersioned>;
  const Shared shared_data = std::move(owned_data);
  const Shared shared_mask = pair.mask == pair.data ? shared_data : Shared(std::move(owned_mask));
  const detail::Loan data = detail::import_plane<T>("data", shared_data);
  if (pair.mask == nullptr)
    return detail::wrap<T>(detail::take_loans("from_dlpack", detail::dtype_of<T>, data, nullptr));
  const detail::Loan mask = detail::import_plane<bool>("mask", shared_mask);
  return detail::wrap<T>(detail::take_loans("from_dlpack", detail::dtype_of<T>, data, &mask));
}

}  // namespace mt
