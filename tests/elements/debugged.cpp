// The program that in_gdb.py looks at. It raises SIGTRAP where gdb is to stop.
#include <csignal>
#include <cstring>
#include <limits>
#include <vector>

#include "mt/mt.hpp"

using mt::MaskedTensor;
using mt::na;

template <class T>
MaskedTensor<T> extremes() {
  return {std::numeric_limits<T>::lowest(), na, std::numeric_limits<T>::max()};
}

struct Types {
  mt::Mask b = extremes<bool>();
  MaskedTensor<std::int8_t> i8 = extremes<std::int8_t>();
  MaskedTensor<std::uint8_t> u8 = extremes<std::uint8_t>();
  MaskedTensor<std::int16_t> i16 = extremes<std::int16_t>();
  MaskedTensor<std::uint16_t> u16 = extremes<std::uint16_t>();
  MaskedTensor<std::int32_t> i32 = extremes<std::int32_t>();
  MaskedTensor<std::uint32_t> u32 = extremes<std::uint32_t>();
  MaskedTensor<std::int64_t> i64 = extremes<std::int64_t>();
  MaskedTensor<std::uint64_t> u64 = extremes<std::uint64_t>();
  MaskedTensor<mt::float16> f16 = {-1.5, na, 65504};
  MaskedTensor<mt::bfloat16> bf16 = {-1.5, na, 256};
  MaskedTensor<float> f32 = {0.1, na, std::numeric_limits<float>::infinity()};
  MaskedTensor<double> f64 = {0.1, na, std::numeric_limits<double>::quiet_NaN()};
};

int main() {
  const Types types;
  const MaskedTensor<int> x = {{1, na, 3}, {4, 5, 6}};
  [[maybe_unused]] const MaskedTensor<int>& reference = x;
  const auto view = flip(transpose(slice(x, {mt::ellipsis, mt::range(1, {})})), 0);
  const auto repeated = broadcast_to(slice(x, {0}), {2, 3});
  const auto alone = sum(x);
  const auto gaps = mt::unspecified<float>({2});
  const MaskedTensor<float> empty;
  const auto deep = reshape(x, {1, 1, 1, 1, 1, 1, 1, 6});
  const auto long_one = mt::arange<int>(10000);
  const auto huge = broadcast_to(alone, std::vector(16, 8));
  const int memory[] = {7, 8};
  const auto borrowed = mt::borrow<int>({2}, {memory});
  const auto dangling = mt::borrow<int>({2}, {reinterpret_cast<const int*>(8)});
  const MaskedTensor<int> pair[] = {x, borrowed};

  auto deferred = long_one;
  deferred.set({0}, -1);
  auto finished = long_one;
  finished.set({0}, -2);
  static_cast<void>(finished.at(0));

  // The printer does not look at a GPU's memory, so this need not have any.
  auto on_gpu = x;
  mt::detail::Access::unwrap(on_gpu).device = mt::Device::cuda(1);
  alignas(MaskedTensor<int>) unsigned char noise[sizeof x];
  std::memset(noise, 0x5a, sizeof noise);
  [[maybe_unused]] const auto* uninitialised = reinterpret_cast<const MaskedTensor<int>*>(noise);

  mt::detail::fusion_tuning().smallest_put_off = 1;
  const auto fused = mt::fuse([&] { return x * 2; });
  auto edited = x;
  MaskedTensor<int> pending;
  mt::fuse([&] {
    mt::edit<2>(edited, [&](auto e) {
      e(0, 0) = na;
      pending = x + 1;
      std::raise(SIGTRAP);
    });
  });
  return pending.at(0, 0) == 2 && deferred.at(0) == -1 ? 0 : 1;
}
