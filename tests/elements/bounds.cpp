// The checks of positions, which a program has unless it sets NDEBUG, as the suite does.
#undef NDEBUG
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "support/unit.hpp"

namespace mt::test {

TEST_CASE("a position outside the shape is an error, and writes nothing") {
  MaskedTensor<int> x = {{1, na, 3}, {4, 5, 6}};
  const auto a = accessor<2>(x);
  CHECK(a(1, std::size_t{2}) == 6);
  CHECK_ERROR(a(2, 0), IndexError, "mt::accessor", "(2, 0)", "(2, 3)");
  CHECK_ERROR(a(0, 3), IndexError, "mt::accessor", "(0, 3)", "(2, 3)");
  CHECK_ERROR(a(0, -1), IndexError, "mt::accessor", "(0, -1)");
  CHECK_ERROR(a(SIZE_MAX, 0), IndexError, "mt::accessor");
  CHECK_ERROR(accessor<1>(MaskedTensor<int>())(0), IndexError, "mt::accessor", "(0)");
  CHECK(accessor<0>(sum(x))() == 19);
  edit<2>(x, [](auto e) {
    CHECK_ERROR(e(0, 3) = 0, IndexError, "mt::edit", "(0, 3)", "(2, 3)");
    CHECK_ERROR(e(std::int8_t{-1}, 0) = 0, IndexError, "mt::edit", "(-1, 0)");
    e(1, 2) = 7;
  });
  CHECK(identical(x, MaskedTensor<int>{{1, na, 3}, {4, 5, 7}}));
}

}  // namespace mt::test
