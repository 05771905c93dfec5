// One call of the library, as Python asks for it: a name, an element type, tensors, and options as text.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "mt/mt.hpp"

namespace mt::differential {

using detail::DType;
using detail::Tensor;

struct Call {
  std::string name;
  DType type;
  std::vector<Tensor> inputs;
  std::map<std::string, std::string> options;

  /// Gives up an input, so that the library may reuse its memory.
  template <class T>
  [[nodiscard]] MaskedTensor<T> take(std::size_t i) {
    if (inputs.at(i).dtype != detail::dtype_of<T>) throw std::invalid_argument("an input has the wrong type");
    return detail::wrap<T>(std::move(inputs[i]));
  }

  [[nodiscard]] bool has(const char* option) const;
  [[nodiscard]] const std::string& text(const char* option) const;
  [[nodiscard]] index_t integer(const char* option) const;
  [[nodiscard]] bool flag(const char* option) const;
  [[nodiscard]] double real(const char* option) const;
  [[nodiscard]] Shape shape(const char* option) const;
  [[nodiscard]] std::optional<detail::Value> number() const;
  [[nodiscard]] int axis() const;
  [[nodiscard]] Axes axes() const;
  [[nodiscard]] std::vector<Slice> region() const;
  [[nodiscard]] Window window() const;

  /// The enumerator whose position the option holds.
  template <class Enum>
  [[nodiscard]] Enum choice(const char* option) const {
    return static_cast<Enum>(integer(option));
  }
};

/// What a call gives. `{}` says that a family has no call of that name for that type.
struct Results {
  bool is_known = false;
  std::vector<Tensor> tensors;

  Results() = default;

  template <class... T>
  Results(MaskedTensor<T>... results) : is_known(true), tensors{detail::take(results)...} {}

  template <class T>
  Results(const std::vector<MaskedTensor<T>>& parts) : is_known(true) {
    for (const MaskedTensor<T>& part : parts) tensors.push_back(detail::unwrap(part));
  }
};

using Family = Results (*)(Call&);

/// The results from the first of the families that has the call.
Results first_known(Call& call, std::initializer_list<Family> families);

/// `function(T{})` for the `T` that `type` names.
template <class Function>
Results with_type(DType type, const Function& function) {
  switch (type) {
    case DType::boolean: return function(bool{});
    case DType::int8: return function(std::int8_t{});
    case DType::uint8: return function(std::uint8_t{});
    case DType::int16: return function(std::int16_t{});
    case DType::uint16: return function(std::uint16_t{});
    case DType::int32: return function(std::int32_t{});
    case DType::uint32: return function(std::uint32_t{});
    case DType::int64: return function(std::int64_t{});
    case DType::uint64: return function(std::uint64_t{});
    case DType::float16: return function(float16{});
    case DType::bfloat16: return function(bfloat16{});
    case DType::float32: return function(float{});
    default: return function(double{});
  }
}

/// Views, stacking, masks, selection, indexing and files.
Results call_moving(Call& call);

/// Arithmetic, functions, comparisons, logic and casts.
Results call_elementwise(Call& call);

/// Reductions, scans, sorting, windows and products.
Results call_along_axes(Call& call);

/// Filters, series, fits and distributions.
Results call_analysis(Call& call);

}  // namespace mt::differential
