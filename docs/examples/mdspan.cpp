// An mdspan over a tensor's memory, and the other way round.

#include <array>

#include <doctest/doctest.h>
#include <experimental/mdspan>
#include <mt/mt.hpp>

using mt::index_t;
using mt::MaskedTensor;
using mt::na;

using std::experimental::dextents;
using std::experimental::layout_stride;
using std::experimental::mdspan;

TEST_CASE("to and from mdspan") {
  const MaskedTensor<float> x = transpose(MaskedTensor<float>{{1, na, 3}, {4, 5, 6}});
  const auto [pointer, strides] = x.raw_data();
  const layout_stride::mapping layout(dextents<index_t, 2>(x.shape(0), x.shape(1)), std::array{strides[0], strides[1]});
  const mdspan span(pointer, layout);
  CHECK(span[std::array{2, 1}] == 6);

  const auto y =
      mt::borrow<float>({span.extent(0), span.extent(1)}, {span.data_handle(), {span.stride(0), span.stride(1)}});
  CHECK(y.raw_data().pointer == pointer);
  CHECK(identical(keep_where(y, x.mask()), x));
}
