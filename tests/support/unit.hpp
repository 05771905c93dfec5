// What the tests in manual/ share: tensors on the test device, results as text, and checks of errors.
#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "mt/mt.hpp"
#include "support/settings.hpp"
#include "support/snapshot.hpp"

namespace mt::test {

/// A literal, on the test device.
template <class T = double>
MaskedTensor<T> tensor(std::initializer_list<typename MaskedTensor<T>::Literal> items) {
  return MaskedTensor<T>(items).to(device());
}

/// `values`, with gaps where `specified` is false. Unlike a literal it says what the hidden slots hold.
template <class T = double>
MaskedTensor<T> hiding(std::initializer_list<typename MaskedTensor<T>::Literal> values,
                       std::initializer_list<Mask::Literal> specified) {
  return keep_where(tensor<T>(values), tensor<bool>(specified));
}

/// 0, 1, 2, ... in row-major order.
template <class T = double>
MaskedTensor<T> counting(const Shape& shape) {
  return reshape(arange<T>(product({shape.begin(), shape.end()}), device()), shape);
}

/// As `[[1, --], [3, 4]]`, read from the raw memory.
template <class T>
std::string shown(const MaskedTensor<T>& x) {
  return text(Snapshot(detail::unwrap(x)).array());
}

template <class T>
const void* data_address(const MaskedTensor<T>& x) {
  return x.raw_data().pointer;
}

template <class T>
const void* mask_address(const MaskedTensor<T>& x) {
  return x.raw_mask().pointer;
}

/// The bytes that tensors hold on the test device.
inline index_t live_bytes() { return static_cast<index_t>(memory_use(device()).live); }

/// The bytes that the test device held at most during `work`. What is freed stays in the cache, and so is counted.
/// A GPU's pool grows in steps of megabytes, so the first step is not.
template <class Work>
index_t bytes_needed(Work work) {
  const auto held_after = [](const auto& anything) {
    release_cached_memory();
    const MemoryUse before = memory_use(device());
    anything();
    const MemoryUse after = memory_use(device());
    return static_cast<index_t>(after.live + after.cached - before.live - before.cached);
  };
  return held_after(work) - held_after([] { return zeros<bool>({1}, device()); });
}

/// Nothing if `error` is a `Type` whose message starts with "mt::" and has all the `parts`; else what is wrong with it.
template <class Type>
std::string fault_in(const Error& error, std::initializer_list<const char*> parts) {
  const std::string message = error.what();
  if (!std::is_same_v<Type, Error> && typeid(error) != typeid(Type)) return "an error of another type: " + message;
  if (!message.starts_with("mt::")) return "no call is named in: " + message;
  for (const char* part : parts) {
    if (message.find(part) == std::string::npos) return std::string("no \"") + part + "\" in: " + message;
  }
  return {};
}

}  // namespace mt::test

/// Checks that `expression` throws a `Type` whose message has all the parts that follow.
#define CHECK_ERROR(expression, Type, ...)                      \
  do {                                                          \
    std::string fault = "nothing was thrown";                   \
    try {                                                       \
      static_cast<void>(expression);                            \
    } catch (const ::mt::Error& error) {                        \
      fault = ::mt::test::fault_in<Type>(error, {__VA_ARGS__}); \
    }                                                           \
    CHECK_MESSAGE(fault.empty(), fault);                        \
  } while (false)
