// <mt/dlpack.hpp> against another implementation of DLPack. libtorch.py builds and runs this.
#include <ATen/DLConvertor.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "mt/dlpack.hpp"
#include "mt/mt.hpp"

namespace {

/// Views go in, and come back both in place and as the library's own copy. Then nothing may keep them alive.
template <class T>
bool exchanges(at::ScalarType type) {
  const at::Tensor grid = at::arange(6).reshape({2, 3}).to(type).clone();
  bool passes = true;
  for (const at::Tensor& view :
       {grid.t(), grid.slice(1, 1), grid.slice(1, 0, 3, 2), grid[1].expand({4, 3}), grid.slice(0, 0, 0)}) {
    const at::Tensor mask = at::arange(view.size(1)) != 1;
    const auto x = mt::from_dlpack<T>({at::toDLPackVersioned(view), at::toDLPackVersioned(mask)});
    const auto comes_back = [&](const mt::MaskedTensor<T>& result, const at::Tensor& expected, bool is_in_place) {
      const mt::DLPackPair pair = mt::to_dlpack(result);
      const at::Tensor data = at::fromDLPackVersioned(pair.data);
      const at::Tensor specified = at::fromDLPackVersioned(pair.mask);
      return data.scalar_type() == type && specified.equal(mask.expand(expected.sizes())) &&
             data.to(at::kDouble).mul(mask).equal(expected.to(at::kDouble).mul(mask)) &&
             (view.numel() == 0 || (data.data_ptr() == view.data_ptr()) == is_in_place);
    };
    passes &= comes_back(x, view, true) && comes_back(mt::cat({x, x}), at::cat({view, view}), false);
  }
  passes &= grid.storage().use_count() == 1 && mt::memory_use().live == 0;
  if (!passes) std::cerr << "the exchange of " << type << " failed\n";
  return passes;
}

}  // namespace

int main() {
  const bool passes =
      exchanges<bool>(at::kBool) && exchanges<std::int8_t>(at::kChar) && exchanges<std::int16_t>(at::kShort) &&
      exchanges<std::int32_t>(at::kInt) && exchanges<std::int64_t>(at::kLong) && exchanges<std::uint8_t>(at::kByte) &&
      exchanges<std::uint16_t>(at::kUInt16) && exchanges<std::uint32_t>(at::kUInt32) &&
      exchanges<std::uint64_t>(at::kUInt64) && exchanges<mt::float16>(at::kHalf) &&
      exchanges<mt::bfloat16>(at::kBFloat16) && exchanges<float>(at::kFloat) && exchanges<double>(at::kDouble);
  return passes ? EXIT_SUCCESS : EXIT_FAILURE;
}
