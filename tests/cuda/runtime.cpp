// What the back end asks of the runtime, as the simulator counts it, and what it does when the runtime fails.
#include <cuda_runtime_api.h>

#include "counted.hpp"
#include "simt/control.hpp"
#include "support/placement.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

/// Touches every kind of runtime call that the library makes.
double mixed_work(cudaStream_t stream) {
  const StreamScope scope(stream);
  const auto x = tensor<double>({1, na, 3});
  auto stacked = stack({x, x + 1});
  stacked.set({0, 1}, 2);
  release_cached_memory();
  static_cast<void>(memory_use(device()));
  return sum(compressed(stacked)).item();
}

}  // namespace

TEST_SUITE("runtime") {
  TEST_CASE("stacking many tensors is one launch for each plane") {
    std::vector<MaskedTensor<float>> parts(3000, tensor<float>({1, na}));
    CHECK(counted(&simt::Counters::launches, [&] { parts[0] = stack(parts); }) == 2);
    CHECK(sum(parts[0]).item() == 3000);
  }

  TEST_CASE("inside fuse a chain is one launch, and so is one that feeds a sum, a mean or an extreme") {
    const auto a = hide_equal(counting<float>({40, 50}), 7);
    const auto b = hide_equal(transpose(counting<std::int16_t>({50, 40})), 9);
    const auto launches = [](const auto& job) {
      decltype(job()) result;
      const std::int64_t count = counted(&simt::Counters::launches, [&] { result = fuse(job); });
      CHECK(allclose(result, job()));
      return count;
    };
    CHECK(launches([&] { return keep_where(exp((a - b) / (a + b + 1)), a + b > 20); }) == 1);
    CHECK(launches([&] { return cast<double>(where(a > b, a, na)) * slice(a, {0}); }) == 1);
    CHECK(launches([&] { return sum(square(a - b), 1); }) == 1);
    CHECK(launches([&] { return mean(a * b, 0); }) == 1);
    CHECK(launches([&] { return amax(abs(a - b), 0); }) == 1);
    CHECK(launches([&] { return amin(b * b, 1); }) == 1);
  }

  TEST_CASE("inside fuse a call goes to the stream that it was made on") {
    cudaStream_t stream = nullptr;
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    const auto x = ones<float>({4}, Device::cuda(0));
    const auto result = fuse([&] {
      auto y = x + 1;
      {
        const StreamScope scope(stream);
        y = y * 3 + 1;
      }
      CHECK(simt::launches_on(stream) == 1);
      return y - 2;
    });
    CHECK(simt::launches_on(stream) == 1);
    CHECK(shown(result) == "[5, 5, 5, 5]");
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
  }

  TEST_CASE("a deferred write makes the host wait only if another stream then reads the tensor, and only once") {
    cudaStream_t stream = nullptr;
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    auto x = ones<float>({100, 100}, Device::cuda(0));
    const auto write = [&] {
      for (index_t i = 0; i < 3; ++i) x.assign({i}, sum(slice(x, {i})));
    };
    CHECK(counted(&simt::Counters::synchronisations, write) == 0);
    {
      const StreamScope scope(stream);
      MaskedTensor<float> total;
      CHECK(counted(&simt::Counters::synchronisations, [&] { total = sum(x) + sum(x); }) == 1);
      CHECK(total.item() == 2 * (300 * 100 + 9700));
      CHECK(counted(&simt::Counters::synchronisations, write) == 0);
    }
    CHECK(x.at(2, 5) == 10000);
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
  }

  TEST_CASE("a scope sends launches to its stream, on that stream's device alone") {
    cudaStream_t stream = nullptr;
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    const std::int64_t waits = counted(&simt::Counters::synchronisations, [&] {
      const StreamScope scope(stream);
      static_cast<void>(ones<float>({4}, Device::cuda(0)));
      static_cast<void>(ones<float>({4}, Device::cuda(1)));
    });
    static_cast<void>(ones<float>({4}, Device::cuda(0)));
    CHECK(simt::launches_on(stream) == 1);
    CHECK(waits == 0);
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
  }

  TEST_CASE("a scope takes the current device where the driver cannot tell a stream's") {
    cudaStream_t stream = nullptr;
    REQUIRE(cudaSetDevice(1) == cudaSuccess);
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    const std::int64_t before = simt::launches_on(stream);
    simt::fail_call(CUDART_VERSION >= 12080 ? 1 : 0, cudaErrorCallRequiresNewerDriver);
    CHECK_NOTHROW([&] {
      const StreamScope scope(stream);
      static_cast<void>(ones<float>({4}, Device::cuda(1)));
    }());
    CHECK(simt::launches_on(stream) - before == 1);
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
    CHECK(cudaSetDevice(0) == cudaSuccess);
  }

  TEST_CASE("memory_use counts what is live and what is cached, until that is released") {
    release_cached_memory();
    {
      const auto x = zeros<float>({1000}, device());
      CHECK(memory_use(device()).live == 4000);
      CHECK(simt::live_memory(device().ordinal()).bytes == 4000);
    }
    synchronize(device());
    CHECK(memory_use(device()).live == 0);
    CHECK(memory_use(device()).cached == 4000);
    release_cached_memory();
    CHECK(memory_use(device()).cached == 0);
  }

  TEST_CASE("without memory pools, what is freed goes straight back to the device" * doctest::skip(simt::has_pools())) {
    const std::size_t capacity = simt::set_capacity(device().ordinal(), 6000);
    for (int round = 0; round < 2; ++round) {
      const auto x = counting<float>({1000});
      CHECK(memory_use(device()).live == 4000);
      CHECK_ERROR(x + 1, DeviceError, "out of memory", "4000 bytes");
      CHECK(x.at(999) == 999);
    }
    release_cached_memory();
    CHECK(memory_use(device()).live == 0);
    CHECK(memory_use(device()).cached == 0);
    simt::set_capacity(device().ordinal(), capacity);
  }

  // The device is of no use afterwards, so test_gpu.py runs this in a process of its own and reads the report.
  TEST_CASE("planted: a kernel faults" * doctest::skip()) {
    CHECK(sum(counting<float>({4})).item() == 6);
    simt::fail_every_call();
  }

  TEST_CASE("when memory runs out halfway, the target of a write is unchanged and nothing leaks") {
    const auto original = keep_where(counting<float>({1000}), counting<float>({1000}) > 9);
    auto x = original;
    release_cached_memory();
    const std::size_t capacity = simt::set_capacity(device().ordinal(), live_bytes() + 2000);
    CHECK_ERROR(x += flip(x, 0), DeviceError, "out of memory", "4000 bytes");
    simt::set_capacity(device().ordinal(), capacity);
    CHECK(identical(x, original));
    x += flip(x, 0);
    CHECK(sum(x).item() == 999 * 980);
  }

  TEST_CASE("the failure of any runtime call is thrown, and the device works afterwards") {
    cudaStream_t stream = nullptr;
    REQUIRE(cudaSetDevice(device().ordinal()) == cudaSuccess);
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    REQUIRE(cudaSetDevice(0) == cudaSuccess);
    REQUIRE(mixed_work(stream) == 12);
    const std::int64_t calls = counted(&simt::Counters::calls, [&] { mixed_work(stream); });
    for (std::int64_t call = 1; call <= calls; ++call) {
      simt::fail_call(call);
      const auto attempt = [&] {
        mixed_work(stream);
        simt::fail_call(0);
        synchronize(device());  // which reports what failed in a destructor
      };
      CAPTURE(call);
      CHECK_ERROR(attempt(), DeviceError, "cudaErrorUnknown");
      simt::fail_call(0);
      REQUIRE(cudaSetDevice(0) == cudaSuccess);
      CHECK(mixed_work(stream) == 12);
      CHECK(simt::live_memory(device().ordinal()).allocations == 0);
    }
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
  }
}

}  // namespace mt::test
