// The library beside a program's own use of the CUDA runtime. This runs on a GPU as well as on the simulator, whose
// streams do nothing until they are waited for, so that a missing dependency gives a wrong result.
#include <cuda_runtime_api.h>

#include <array>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "support/unit.hpp"

namespace mt::test {
namespace {

/// A stream of the test device that does not synchronise with the default one by itself.
class Stream {
 public:
  Stream() {
    REQUIRE(cudaSetDevice(device().ordinal()) == cudaSuccess);
    REQUIRE(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking) == cudaSuccess);
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    CHECK(cudaStreamDestroy(handle_) == cudaSuccess);
    CHECK(cudaSetDevice(0) == cudaSuccess);
  }

  operator cudaStream_t() const { return handle_; }

 private:
  cudaStream_t handle_ = nullptr;
};

}  // namespace

TEST_SUITE("streams") {
  TEST_CASE("tensors cross the edges of scopes with no synchronisation by the user") {
    const Stream first;
    const Stream second;
    auto x = counting<float>({1000}) + 1;
    {
      const StreamScope outer(first);
      x = x * 2;
      {
        const StreamScope inner(second);
        x = x + 1;
      }
      x = x * 2;
    }
    CHECK(sum(x).item() == 4 * 500500 + 2000);
  }

  TEST_CASE("scopes may end in any order") {
    const Stream first;
    const Stream second;
    std::optional<StreamScope> outer(std::in_place, first);
    auto x = counting<float>({100}) * 2;
    std::optional<StreamScope> inner(std::in_place, second);
    x = x + 1;
    outer.reset();
    x = x + 1;
    inner.reset();
    CHECK(sum(x).item() == 9900 + 200);
  }

  TEST_CASE("borrowed memory is read, and a result is ready, in the order of the user's stream") {
    const Stream stream;
    void* memory = nullptr;
    REQUIRE(cudaMalloc(&memory, 3 * sizeof(float)) == cudaSuccess);
    const std::shared_ptr<void> owner(memory, [](void* pointer) { CHECK(cudaFree(pointer) == cudaSuccess); });
    const StreamScope scope(stream);
    std::array<float, 3> values = {1, 2, 3};
    REQUIRE(cudaMemcpyAsync(memory, values.data(), sizeof values, cudaMemcpyDefault, stream) == cudaSuccess);
    const auto doubled = borrow<float>({3}, {static_cast<const float*>(memory)}, {}, device(), owner) * 2;
    REQUIRE(cudaMemcpyAsync(values.data(), doubled.raw_data().pointer, sizeof values, cudaMemcpyDefault, stream) ==
            cudaSuccess);
    REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
    CHECK(values == std::array<float, 3>{2, 4, 6});
  }

  TEST_CASE("threads with streams of their own share one input") {
    const auto x = counting<double>({5000});
    const std::array<Stream, 3> streams;
    std::array<double, 3> totals{};
    {
      std::array<std::jthread, 3> threads;
      for (std::size_t i = 0; i < threads.size(); ++i) {
        threads[i] = std::jthread([&, i] {
          const StreamScope scope(streams[i]);
          totals[i] = sum(x * i).item();
        });
      }
    }
    CHECK(totals == std::array<double, 3>{0, 12497500, 2 * 12497500});
  }

  TEST_CASE("a deferred write follows another thread's reading of the old values") {
    const Stream stream;
    auto x = ones<float>({100, 100}, device());
    auto row = slice(x, {0});
    x.assign({0}, row * 5);
    MaskedTensor<float> doubled;
    {
      const StreamScope scope(stream);
      std::jthread([&] { doubled = std::exchange(row, {}) * 2; }).join();
      CHECK(sum(x).item() == 500 + 9900);
    }
    CHECK(sum(doubled).item() == 200);
  }

  TEST_CASE("the program's current device is left as it was") {
    for (int own = cuda_device_count() - 1; own >= 0; --own) {
      REQUIRE(cudaSetDevice(own) == cudaSuccess);
      CHECK(sum(ones<float>({9}, device())).item() == 9);
      int current = -1;
      REQUIRE(cudaGetDevice(&current) == cudaSuccess);
      CHECK(current == own);
    }
  }
}

}  // namespace mt::test
