/// \file
/// `std::format` of tensors, where the standard library has `<format>`.
#pragma once

#include <version>

#ifdef __cpp_lib_format

#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

#include "mt/tensor.hpp"

#ifdef __GLIBCXX__
// Including <format> would make every file that includes mt.hpp compile 40% more slowly. So only the template is
// declared, and the rest is looked up when a program formats a tensor, by when it has included <format> itself.
namespace std {  // NOLINT(bugprone-std-namespace-modification)
_GLIBCXX_BEGIN_NAMESPACE_VERSION
template <class, class>
struct formatter;
_GLIBCXX_END_NAMESPACE_VERSION
}  // namespace std
#else
#include <format>
#endif

/// `{}` gives what `<<` prints. Options, as in `{:.2f}`, apply to each value; gaps are still `--`.
/// It is written for any `X` and `Char`, so that a program's own formatter for tensors is more specialised and wins.
template <class X, class Char>
  requires(mt::detail::is_tensor<X> && std::same_as<Char, char>)
struct std::formatter<X, Char> {
  /// Checks the options as those of one value. A width or a precision cannot come from another argument.
  template <class Context>
  constexpr auto parse(Context& context) {
    auto end = context.begin();
    while (end != context.end() && *end != '}' && *end != '{') ++end;
    options_ = std::string_view(context.begin(), end);
    if (end != context.end() && *end == '{') return end;  // which the caller refuses, since it is not at a `}`
    return std::formatter<Shown, char>().parse(context);
  }

  /// Writes the tensor.
  template <class Context>
  auto format(const X& x, Context& context) const {
    auto out = context.out();
    for (const char letter : mt::detail::to_text(mt::detail::unwrap(x), options_, spell)) *out++ = letter;
    return out;
  }

 private:
  using T = typename X::value_type;
  using Shown = std::conditional_t<mt::detail::OneOf<T, mt::float16, mt::bfloat16>, float, T>;

  static std::string spell(mt::detail::Bits element, std::string_view options) {
    const Shown value = mt::detail::from_bits<T>(element);
    const std::string field = std::string("{:").append(options).append("}");
    // The second argument is not printed. Being of namespace std, it lets both functions be found there.
    return vformat(field, make_format_args(value, options));
  }

  std::string_view options_;
};

#endif
