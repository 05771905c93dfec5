// Makes a Python function of an untyped call in one statement:
//
//     bind("sigma_clip", "Hides the outliers.", [](Tensor x, const Axes& axis) { return ...; }, "x"_a, "axis"_a = 0);
//
// The types of the parameters say how the arguments are converted and checked, what the stubs show, and whether the
// call is long enough to release the GIL. A name that starts with an underscore is for the package's own Python.
#pragma once

#include <cmath>
#include <functional>
#include <tuple>

#include "python/convert.hpp"

namespace mt::detail::python {

using namespace nb::literals;

/// The factor by which an argument may multiply the work of a call.
template <class T>
double work_of_argument(const T& argument) {
  if constexpr (std::same_as<T, Viewed>) {
    return 0;
  } else if constexpr (std::derived_from<T, Tensor>) {
    return work_of(argument);
  } else if constexpr (std::same_as<T, Input>) {
    return work_of(argument.tensor);
  } else if constexpr (OneOf<T, index_t, double>) {
    return std::abs(static_cast<double>(argument)) + 1;
  } else if constexpr (std::same_as<T, Device>) {
    return argument.is_cuda() ? unbounded : 1;
  } else if constexpr (std::same_as<T, std::filesystem::path>) {
    return unbounded;
  } else if constexpr (requires { argument.has_value(); }) {
    return argument ? work_of_argument(*argument) : 1;
  } else if constexpr (std::ranges::range<T>) {
    double work = 1;
    for (const auto& item : argument) work *= work_of_argument(item);
    return work;
  } else {
    return 1;
  }
}

/// `function`, with Python's objects for its arguments and its result.
template <class Result, class... Parameter>
auto for_python(const char* call, std::function<Result(Parameter...)> function) {
  return [call, function = std::move(function)](Shown<std::decay_t<Parameter>>... given) -> Shown<Result> {
    std::tuple<std::decay_t<Parameter>...> arguments{convert({call, given}, As<std::decay_t<Parameter>>())...};
    const double work = std::apply([](const auto&... each) { return (1.0 * ... * work_of_argument(each)); }, arguments);
    const auto run = [&] { return std::apply(function, std::move(arguments)); };
    if constexpr (std::is_void_v<Result>) {
      released(work, run);
      return nb::none();
    } else {
      return to_python(released(work, run));
    }
  };
}

struct Binder {
  nb::module_& module;

  /// What errors call the function of that name.
  static const char* call_of(const char* name) { return name[0] == '_' ? name + 1 : name; }

  /// `annotations` are nanobind's: the name and any default of each parameter.
  template <class Function, class... Annotation>
  void operator()(const char* name, const char* doc, Function function, const Annotation&... annotations) const {
    module.def(name, for_python(call_of(name), std::function(function)), doc, annotations...);
  }
};

// Each is defined in the file of its name.
void bind_elementwise(const Binder& bind, nb::class_<Holder>& tensor);
void bind_masks(const Binder& bind);
void bind_arrangement(const Binder& bind, nb::class_<Holder>& tensor);
void bind_statistics(const Binder& bind);
void bind_products(const Binder& bind);
void bind_exchange(const Binder& bind);
void bind_scopes(const Binder& bind);
void bind_accumulator(nb::module_& module);

}  // namespace mt::detail::python
