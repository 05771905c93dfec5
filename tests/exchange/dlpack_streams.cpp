// DLPack beside another library's streams. The simulator's do nothing until they are waited for, so that a missing
// dependency gives a wrong result or a use after free.
#include <cuda_runtime_api.h>

#include <array>
#include <thread>

#include "mt/dlpack.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Values = std::array<float, 3>;

/// Another library, with a stream and some memory on the test device.
struct Peer {
  Peer() {
    REQUIRE(cudaSetDevice(device().ordinal()) == cudaSuccess);
    REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    REQUIRE(cudaMalloc(&memory, sizeof(Values)) == cudaSuccess);
  }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() {
    CHECK(cudaFree(memory) == cudaSuccess);
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
    CHECK(cudaSetDevice(0) == cudaSuccess);
  }

  void queue_copy(void* to, const void* from) const {
    CHECK(cudaMemcpyAsync(to, from, sizeof(Values), cudaMemcpyDefault, stream) == cudaSuccess);
  }

  [[nodiscard]] Values held() const {
    Values values{};
    queue_copy(values.data(), memory);
    CHECK(cudaStreamSynchronize(stream) == cudaSuccess);
    return values;
  }

  cudaStream_t stream = nullptr;
  void* memory = nullptr;
};

}  // namespace

TEST_SUITE("dlpack streams") {
  TEST_CASE("an export is ready in the scope's stream, and is not overwritten while that reads it") {
    const Peer peer;
    auto x = counting<float>({3}) + 1;
    DLPackPair pair;
    {
      const StreamScope scope(peer.stream);
      pair = to_dlpack(x);
    }
    peer.queue_copy(peer.memory, pair.data->dl_tensor.data);
    std::jthread([&] {
      pair.data->deleter(pair.data);
      pair.mask->deleter(pair.mask);
    }).join();
    x += 10;
    CHECK(sum(x).item() == 36);
    CHECK(peer.held() == Values{1, 2, 3});
  }

  TEST_CASE("an import is read after the scope's stream has written it, and before its owner has it back") {
    Peer peer;
    const Values values = {1, 2, 3};
    peer.queue_copy(peer.memory, values.data());
    index_t extent = 3;
    DLManagedTensorVersioned managed{
        .version = {1, 0},
        .manager_ctx = &peer,
        .deleter =
            [](DLManagedTensorVersioned* self) {
              const Peer& owner = *static_cast<const Peer*>(self->manager_ctx);
              CHECK(cudaMemsetAsync(owner.memory, 0, sizeof(Values), owner.stream) == cudaSuccess);
              CHECK(owner.held() == Values{});
            },
        .flags = 0,
        .dl_tensor = {peer.memory, {kDLCUDA, device().ordinal()}, 1, {kDLFloat, 32, 1}, &extent, nullptr, 0}};
    MaskedTensor<float> x;
    {
      const StreamScope scope(peer.stream);
      x = from_dlpack<float>({&managed});
    }
    x = x * 2;
    CHECK(shown(x) == "[2, 4, 6]");
  }
}

}  // namespace mt::test
