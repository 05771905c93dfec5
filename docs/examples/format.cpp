// std::format of tensors. It is built only where the standard library has <format>.

#include <doctest/doctest.h>
#include <mt/mt.hpp>

// After mt.hpp, which has had to do without it.
#include <format>

using mt::MaskedTensor;
using mt::na;

template <class Char>
struct std::formatter<MaskedTensor<short>, Char> : std::formatter<mt::index_t, Char> {
  auto format(const MaskedTensor<short>& x, auto& context) const {
    return std::formatter<mt::index_t, Char>::format(x.size(), context);
  }
};

TEST_CASE("a program's own formatter is used instead of the library's") {
  CHECK(std::format("{}", MaskedTensor<short>{7, na}) == "2");
}

TEST_CASE("gaps keep the width where there is no value") {
  CHECK(std::format("{:5.1f}|", mean(MaskedTensor<double>{na, na})) == "   --|");
  CHECK(std::format("{:3}", MaskedTensor<int>{na, na}) == "[ --  --]");
}

TEST_CASE("formatting a tensor") {
  const MaskedTensor<double> x = {1.5, na, 30};
  CHECK(std::format("{}", x) == "[ 1.5   -- 30. ]");
  CHECK(std::format("{:.2f}", x) == "[ 1.50    -- 30.00]");
}

TEST_CASE("any type, rank and size is formatted") {
  CHECK(std::format("<{:#x}|{:d}>", MaskedTensor<std::uint8_t>{255, na}, mt::Mask{true, na}) ==
        "<[0xff   --]|[ 1 --]>");
  CHECK(std::format("{:+.1e}", MaskedTensor<mt::float16>{{1}, {na}}) == "[[+1.0e+00]\n [      --]]");
  CHECK(std::format("{0} {0:03}", mt::full<std::int8_t>({}, -5)) == "-5 -05");
  CHECK(std::format("{:.1f}", MaskedTensor<float>()) == "[]");
  CHECK(std::format("{:x}", mt::arange<int>(4096)) == "[  0   1   2 ... ffd ffe fff]");
}

TEST_CASE("options that do not suit the elements are refused") {
  const MaskedTensor<int> x = {1};
  const int width = 3;
  for (const char* text : {"{:.2f}", "{:q}", "{:{}}", "{:d"}) {
    CHECK_THROWS_AS((void)std::vformat(text, std::make_format_args(x, width)), std::format_error);
  }
}
