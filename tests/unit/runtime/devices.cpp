// What holds of devices in every build, with or without a GPU.
#include <string>

#include "support/unit.hpp"

namespace mt::test {
namespace {

bool on_cpu() { return !device().is_cuda(); }

}  // namespace

TEST_SUITE("devices") {
  TEST_CASE("asking for a device that is not there says why, and the CPU goes on working") {
    const int count = cuda_device_count();
    const Device missing = Device::cuda(count);
    const std::string name = "cuda:" + std::to_string(count);
    const bool is_built = build_info().find("CUDA: not built") == std::string::npos;
    const char* reason = !is_built ? "no CUDA back end" : (count > 0 ? "this machine has" : "there is no cuda:0: ");
    const MaskedTensor<float> x = {1, na, 3};
    CHECK_ERROR(x.to(missing), DeviceError, "mt::to", name.c_str(), reason);
    CHECK_ERROR(zeros<float>({0}, missing), DeviceError, "mt::zeros", name.c_str(), reason);
    CHECK_ERROR(unspecified<float>({2}, missing), DeviceError, "mt::unspecified", name.c_str(), reason);
    CHECK_ERROR(memory_use(missing), DeviceError, "mt::memory_use", name.c_str(), reason);
    CHECK_ERROR(synchronize(missing), DeviceError, "mt::synchronize", name.c_str(), reason);
    if (count == 0) CHECK_ERROR(StreamScope(nullptr), DeviceError, "mt::StreamScope", reason);
    CHECK(sum(x).item() == 4);
  }

  TEST_CASE("to() moves data and mask together, and a broadcast plane stays small") {
    const MaskedTensor<float> row = {1, na, 3};
    const index_t before = live_bytes();
    const auto moved = broadcast_to(row, {1000, 3}).to(device());
    CHECK(moved.device() == device());
    CHECK(live_bytes() - before == (on_cpu() ? 0 : 3 * 5));
    CHECK(identical(slice(moved, {999}).to(Device::cpu()), row));
    CHECK(moved.mask().device() == device());
    CHECK(data_address(moved.to(device())) == data_address(moved));
  }

  TEST_CASE("mixing devices is an error that names both" * doctest::skip(on_cpu())) {
    const MaskedTensor<float> here = {1, 2};
    auto there = here.to(device());
    const Mask flags = {true, false};
    const std::string name = "cuda:" + std::to_string(device().ordinal());
#define CHECK_MIXED(expression) CHECK_ERROR(expression, DeviceError, "cpu", name.c_str())
    CHECK_MIXED(here + there);
    CHECK_MIXED(there < here);
    CHECK_MIXED(there += here);
    CHECK_MIXED(there.assign({range()}, here));
    CHECK_MIXED(where(flags, there, there));
    CHECK_MIXED(clamp(there, there, here));
    CHECK_MIXED(coalesce(there, here));
    CHECK_MIXED(keep_where(there, flags));
    CHECK_MIXED(masked_fill(there, flags, 0));
    CHECK_MIXED(masked_select(there, flags));
    CHECK_MIXED(masked_scatter(there, there > 0, here));
    CHECK_MIXED(kleene_and(flags, there > 0));
    CHECK_MIXED(stack({there, here}));
    CHECK_MIXED(cat({there, slice(here, {range(0, 0)})}));
    CHECK_MIXED(stack_padded(std::vector{here, there}));
    CHECK_MIXED(identical(here, there));
    CHECK_MIXED(repeat(there, Indices{1, 2}, 0));
    CHECK_MIXED(tensordot(here, there, 0, 0));
    CHECK_MIXED(searchsorted(here, there));
    CHECK_MIXED(allclose(here, there));
#undef CHECK_MIXED
    CHECK(shown(there) == "[1, 2]");
  }

  TEST_CASE("borrow checks on which device a pointer is" * doctest::skip(on_cpu())) {
    const MaskedTensor<float> here = {1, 2};
    const auto there = here.to(device());
    CHECK_ERROR(borrow<float>({2}, here.raw_data(), {}, device()), DeviceError, "mt::borrow", "data", "cpu", "cuda:");
    CHECK_ERROR(borrow<float>({2}, there.raw_data()), DeviceError, "mt::borrow", "data", "cpu", "cuda:");
    CHECK_ERROR(borrow<float>({2}, there.raw_data(), here.raw_mask(), device()), DeviceError, "mask", "cpu", "cuda:");
  }

  TEST_CASE("a tensor moves from one GPU to another" * doctest::skip(on_cpu())) {
    const auto x = tensor<float>({1, na, 3});
    for (int ordinal = 0; ordinal < cuda_device_count(); ++ordinal) {
      const auto moved = x.to(Device::cuda(ordinal));
      CHECK(shown(moved * 2) == "[2, --, 6]");
      if (moved.device() != device()) CHECK_ERROR(moved + x, DeviceError, "cuda:", " and cuda:");
    }
  }

  TEST_CASE("running out of device memory throws, and leaves the library usable" * doctest::skip(on_cpu())) {
    const auto x = tensor<float>({1, na, 3});
    const index_t before = live_bytes();
    const auto huge = broadcast_to(x, {index_t{1} << 40, 3});
    CHECK_ERROR(contiguous(huge), DeviceError, "mt::contiguous", "out of memory", "13194139533312 bytes");
    CHECK(live_bytes() == before);
    CHECK(sum(x + 1).item() == 6);
  }

  TEST_CASE("a step that runs out of memory names the call that it is part of" * doctest::skip(on_cpu())) {
    constexpr index_t many = index_t{1} << 40;
    const auto huge = broadcast_to(tensor<float>({1, na, 3}), {many, 3});
    CHECK_ERROR(keep_top_k(huge, 1), DeviceError, "mt::keep_top_k", "out of memory");
    CHECK_ERROR(tril(huge), DeviceError, "mt::tril", "out of memory");
    CHECK_ERROR(tile(huge, {2}), DeviceError, "mt::tile", "out of memory");
    CHECK_ERROR(repeat(huge, tensor<int>({2, 0, 1}), 1), DeviceError, "mt::repeat", "out of memory");
    CHECK_ERROR(sequence_mask(ones<index_t>({1}, device()), many), DeviceError, "mt::sequence_mask", "out of memory");
  }

  TEST_CASE("stacking in a loop gives its memory back") {
    const std::vector parts(5, keep_where(counting<float>({40, 50}), counting<float>({50}) < 20));
    const index_t before = live_bytes();
    for (int round = 0; round < 20; ++round) CHECK(stack(parts).shape() == Shape{5, 40, 50});
    CHECK(live_bytes() == before);
  }
}

}  // namespace mt::test
