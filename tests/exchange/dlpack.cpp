// DLPack, against the fields and the rules of dlpack.h.
#include "mt/dlpack.hpp"

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "support/unit.hpp"

namespace mt::test {
namespace {

constexpr DLDataType float_type{kDLFloat, 32, 1};
constexpr DLDataType bool_type{kDLBool, 8, 1};

DLDevice gpu(int ordinal) { return {kDLCUDA, ordinal}; }

DLDevice test_device() { return device().is_cuda() ? gpu(device().ordinal()) : DLDevice{kDLCPU, 0}; }

/// Another library's tensor, over the memory of one of ours. It counts the calls of its deleter.
struct Foreign {
  template <class T>
  Foreign(const MaskedTensor<T>& x, DLDataType type, Extents extents, Extents steps = {})
      : memory(detail::unwrap(x)), shape(std::move(extents)), strides(std::move(steps)) {
    managed.version = {1, 0};
    managed.manager_ctx = this;
    managed.flags = 0;
    managed.deleter = [](DLManagedTensorVersioned* self) { ++static_cast<Foreign*>(self->manager_ctx)->deletions; };
    managed.dl_tensor = {memory.data.pointer(),
                         test_device(),
                         static_cast<int>(shape.size()),
                         type,
                         shape.data(),
                         strides.empty() ? nullptr : strides.data(),
                         0};
  }
  Foreign(const Foreign&) = delete;
  Foreign& operator=(const Foreign&) = delete;

  Tensor memory;
  Extents shape;
  Extents strides;
  DLManagedTensorVersioned managed;
  int deletions = 0;
};

Foreign six_floats(Extents shape, Extents strides = {}) {
  return {counting<float>({6}), float_type, std::move(shape), std::move(strides)};
}

Foreign three_flags() { return {tensor<bool>({true, false, true}), bool_type, {3}}; }

std::string imported(Foreign&& data, std::uint64_t byte_offset = 0) {
  data.managed.dl_tensor.byte_offset = byte_offset;
  return shown(from_dlpack<float>({&data.managed}));
}

Extents shape_of(const DLManagedTensorVersioned* x) {
  return {x->dl_tensor.shape, x->dl_tensor.shape + x->dl_tensor.ndim};
}

Extents strides_of(const DLManagedTensorVersioned* x) {
  return {x->dl_tensor.strides, x->dl_tensor.strides + x->dl_tensor.ndim};
}

void release(DLPackPair pair) {
  pair.data->deleter(pair.data);
  pair.mask->deleter(pair.mask);
}

template <class T>
void check_type(int code, int bits) {
  const auto x = tensor<T>({1, na, 0});
  const DLPackPair pair = to_dlpack(x);
  CHECK(int{pair.data->dl_tensor.dtype.code} == code);
  CHECK(int{pair.data->dl_tensor.dtype.bits} == bits);
  CHECK(pair.data->dl_tensor.dtype.lanes == 1);
  const auto y = from_dlpack<T>(pair);
  CHECK(identical(x, y));
  CHECK(data_address(x) == data_address(y));
  CHECK(mask_address(x) == mask_address(y));
}

/// Spoils a good pair, which must then be refused, with each deleter called once.
template <class Type, class Spoil>
void check_refused(Spoil spoil, const char* part) {
  Foreign data = six_floats({2, 3}, {3, 1});
  Foreign mask = three_flags();
  spoil(data.managed, mask.managed);
  CAPTURE(std::string(part));
  CHECK_ERROR(from_dlpack<float>({&data.managed, &mask.managed}), Type, "mt::from_dlpack", part);
  CHECK(data.deletions == 1);
  CHECK(mask.deletions == 1);
}

#define CHECK_REFUSED(change, Type, part) \
  check_refused<Type>([]([[maybe_unused]] auto& data, [[maybe_unused]] auto& mask) { change; }, part)

}  // namespace

TEST_SUITE("dlpack") {
  TEST_CASE("every element type has its code, and goes out and in with no copy") {
    check_type<bool>(6, 8);
    check_type<std::int8_t>(0, 8);
    check_type<std::int16_t>(0, 16);
    check_type<std::int32_t>(0, 32);
    check_type<std::int64_t>(0, 64);
    check_type<std::uint8_t>(1, 8);
    check_type<std::uint16_t>(1, 16);
    check_type<std::uint32_t>(1, 32);
    check_type<std::uint64_t>(1, 64);
    check_type<float16>(2, 16);
    check_type<bfloat16>(4, 16);
    check_type<float>(2, 32);
    check_type<double>(2, 64);
  }

  TEST_CASE("an export of a tensor that depends on an argument of grad is refused") {
    const auto f = [](const MaskedTensor<double>& x) {
      CHECK_ERROR(to_dlpack(x), ValueError, "mt::to_dlpack", "stop_gradient");
      return x;
    };
    CHECK(grad(f, tensor({2})).item() == 1);
  }

  TEST_CASE("an export describes the view, and is read-only") {
    const auto whole = keep_where(counting<float>({4, 6}), tensor<bool>({{true}, {false}, {true}, {true}}));
    const DLPackPair pair = to_dlpack(slice(whole, {range(1, {}), range({}, {}, -2)}));
    for (const DLManagedTensorVersioned* plane : {pair.data, pair.mask}) {
      CHECK(plane->version.major == 1);
      CHECK(plane->flags == 1);
      CHECK(plane->dl_tensor.device.device_type == test_device().device_type);
      CHECK(plane->dl_tensor.device.device_id == test_device().device_id);
      CHECK(plane->dl_tensor.byte_offset == 0);
      CHECK(shape_of(plane) == Extents{3, 3});
    }
    CHECK(pair.data->dl_tensor.data == whole.raw_data().pointer + 11);
    CHECK(strides_of(pair.data) == Extents{6, -2});
    CHECK(pair.mask->dl_tensor.dtype.code == kDLBool);
    CHECK(strides_of(pair.mask) == Extents{1, 0});
    CHECK(shown(from_dlpack<float>(pair)) == "[[--, --, --], [17, 15, 13], [23, 21, 19]]");
  }

  TEST_CASE("a plane that takes no memory goes out as one element of its own") {
    const auto x = counting<float>({20, 30});
    const index_t before = live_bytes();
    const DLPackPair pair = to_dlpack(x);
    CHECK(live_bytes() - before <= 64);
    CHECK(strides_of(pair.mask) == Extents{0, 0});
    CHECK(pair.mask->dl_tensor.data != mask_address(x));
    CHECK(identical(from_dlpack<float>(pair), x));
    CHECK(shown(from_dlpack<double>(to_dlpack(unspecified<double>({2}, device())))) == "[--, --]");
  }

  TEST_CASE("tensors with no axes, no elements or the most axes go out and in") {
    CHECK(from_dlpack<double>(to_dlpack(sum(counting({4})))).item() == 6);
    const auto deep = counting({1, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3});
    CHECK(identical(from_dlpack<double>(to_dlpack(deep)), deep));

    const DLPackPair empty = to_dlpack(flip(zeros<float>({2, 0}, device()), 0));
    CHECK(empty.data->dl_tensor.data == nullptr);
    CHECK(empty.mask->dl_tensor.data == nullptr);
    CHECK(strides_of(empty.data) == Extents{1, 1});
    const auto back = from_dlpack<float>(empty);
    CHECK(back.shape() == Shape{2, 0});
    CHECK(back.device() == device());
  }

  TEST_CASE("an export outlives its tensor and does not see its writes, and each plane is freed by its deleter") {
    const index_t before = live_bytes();
    auto x = tensor<float>({1, na, 3});
    const DLPackPair pair = to_dlpack(x);
    x += 1;
    x.set({1}, 7);
    x = {};
    CHECK(shown(borrow<float>({3}, {static_cast<const float*>(pair.data->dl_tensor.data)},
                              {static_cast<const bool*>(pair.mask->dl_tensor.data)}, device())) == "[1, --, 3]");
    const index_t both = live_bytes();
    pair.data->deleter(pair.data);
    CHECK(live_bytes() < both);
    CHECK(live_bytes() > before);
    pair.mask->deleter(pair.mask);
    CHECK(live_bytes() == before);
  }

  TEST_CASE("once an export is returned, the tensor is written in place again") {
    auto x = tensor<float>({1, 2});
    const void* address = data_address(x);
    release(to_dlpack(x));
    x.set({0}, 5);
    CHECK(data_address(x) == address);
  }

  TEST_CASE("an import follows any strides and offset") {
    CHECK(imported(six_floats({2, 3})) == "[[0, 1, 2], [3, 4, 5]]");
    CHECK(imported(six_floats({3, 2}, {1, 3})) == "[[0, 3], [1, 4], [2, 5]]");
    CHECK(imported(six_floats({3}, {-2}), 20) == "[5, 3, 1]");
    CHECK(imported(six_floats({2, 2}, {0, 1}), 4) == "[[1, 2], [1, 2]]");
    CHECK(imported(six_floats({1, 2}, {std::numeric_limits<index_t>::min(), 1})) == "[[0, 1]]");
    CHECK(imported(six_floats({}), 8) == "2");
  }

  TEST_CASE("an import is never written, and each deleter is called when its memory is no longer used") {
    Foreign data = six_floats({2, 3});
    Foreign mask = three_flags();
    auto x = from_dlpack<float>({&data.managed, &mask.managed});
    auto row = slice(x, {1});
    auto flags = x.mask();
    x += 1;
    x.set({0, 1}, 9);
    CHECK(shown(x) == "[[1, 9, 3], [4, --, 6]]");
    CHECK(shown(row) == "[3, --, 5]");
    CHECK(data.deletions == 0);
    row = -std::move(row);
    CHECK(data.deletions == 1);
    CHECK(mask.deletions == 0);
    flags = {};
    CHECK(mask.deletions == 1);
    CHECK(shown(detail::wrap<float>(std::move(data.memory))) == "[0, 1, 2, 3, 4, 5]");
    CHECK(shown(detail::wrap<bool>(std::move(mask.memory))) == shown(tensor<bool>({true, false, true})));
  }

  TEST_CASE("an import may be its own mask, or have no deleter, a later minor version or no elements") {
    Foreign flags = three_flags();
    CHECK(count(from_dlpack<bool>({&flags.managed, &flags.managed})).item() == 2);
    CHECK(flags.deletions == 1);

    Foreign data = six_floats({6});
    data.managed.deleter = nullptr;
    data.managed.version.minor = 99;
    CHECK(sum(from_dlpack<float>({&data.managed})).item() == 15);

    Foreign empty = six_floats({0, 3});
    empty.managed.dl_tensor.data = nullptr;
    CHECK(from_dlpack<float>({&empty.managed}).shape() == Shape{0, 3});
    CHECK(empty.deletions == 1);
  }

  TEST_CASE("pinned memory is the CPU's, and managed memory the GPU's") {
    Foreign data = six_floats({6});
    data.managed.dl_tensor.device.device_type = device().is_cuda() ? kDLCUDAManaged : kDLCUDAHost;
    const auto x = from_dlpack<float>({&data.managed});
    CHECK(x.device() == device());
    CHECK(sum(x).item() == 15);
  }

  TEST_CASE("a pair that is refused is still deleted, once") {
    CHECK_REFUSED(data.version.major = 2, ValueError, "data has DLPack version 2.0");
    CHECK_REFUSED(mask.version.major = 0, ValueError, "mask has DLPack version 0.0");
    CHECK_REFUSED(data.dl_tensor.dtype.bits = 64, ValueError, "data holds float64, not float32");
    CHECK_REFUSED(data.dl_tensor.dtype.code = kDLInt, ValueError, "int32, not float32");
    CHECK_REFUSED(data.dl_tensor.dtype.code = 99, ValueError, "type code 99");
    CHECK_REFUSED(data.dl_tensor.dtype.lanes = 4, ValueError, "4 lanes");
    CHECK_REFUSED(mask.dl_tensor.dtype.code = kDLUInt, ValueError, "mask holds uint8, not bool");
    CHECK_REFUSED(data.dl_tensor.data = nullptr, ValueError, "data pointer is null");
    CHECK_REFUSED(mask.dl_tensor.data = nullptr, ValueError, "mask pointer is null");
    CHECK_REFUSED(data.dl_tensor.byte_offset = 2, ValueError, "not aligned");
    CHECK_REFUSED(data.dl_tensor.byte_offset = std::uint64_t{1} << 63, ValueError, "9223372036854775808");
    CHECK_REFUSED(data.dl_tensor.ndim = -1, ShapeError, "-1 axes");
    CHECK_REFUSED(data.dl_tensor.ndim = 17, ShapeError, "17 axes");
    CHECK_REFUSED(data.dl_tensor.shape = nullptr, ShapeError, "null shape");
    CHECK_REFUSED(data.dl_tensor.shape[0] = -2, ShapeError, "(-2, 3)");
    CHECK_REFUSED(data.dl_tensor.strides[0] = index_t{1} << 62, ShapeError, "pass all memory");
    CHECK_REFUSED(mask.dl_tensor.shape[0] = 2, ShapeError, "(2) does not broadcast to data of shape (2, 3)");
    CHECK_REFUSED(data.dl_tensor.device.device_type = kDLROCM, DeviceError, "DLPack type 10");
    CHECK_REFUSED(mask.dl_tensor.device = gpu(-1), DeviceError, "device -1");
    CHECK_REFUSED(mask.dl_tensor.device = gpu(99), DeviceError, "mask is on cuda:99");
    CHECK_REFUSED(data.dl_tensor.device = mask.dl_tensor.device = gpu(99), DeviceError, "no cuda:99");

    Foreign mask = three_flags();
    CHECK_ERROR(from_dlpack<float>({nullptr, &mask.managed}), ValueError, "mt::from_dlpack", "data is a null pointer");
    CHECK(mask.deletions == 1);
  }

  TEST_CASE("a bool that is neither 0 nor 1 is refused on the CPU" * doctest::skip(device().is_cuda())) {
    const auto bytes = tensor<std::uint8_t>({1, 255, 0});
    Foreign data = six_floats({2, 3});
    Foreign odd(bytes, bool_type, {2, 3}, {0, 1});
    CHECK_ERROR(from_dlpack<float>({&data.managed, &odd.managed}), ValueError, "mt::from_dlpack",
                "mask has a bool of 255");
    CHECK_ERROR(from_dlpack<bool>({&odd.managed}), ValueError, "mt::from_dlpack", "data has a bool of 255");
    Foreign stepped_over(bytes, bool_type, {2}, {2});
    CHECK(identical(from_dlpack<bool>({&stepped_over.managed}), tensor<bool>({true, false})));
  }
}

}  // namespace mt::test
