// Merging across ranks, with threads in the place of MPI: so it is tested in every build, and on every device.
#include "mt/detail/ranks.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "large_data/results.hpp"
#include "support/placement.hpp"
#include "support/unit.hpp"
#include "table/draw.hpp"

namespace mt::test {
namespace {

using detail::Accumulation;

struct Post {
  std::mutex mutex;
  std::condition_variable arrival;
  std::map<std::pair<int, int>, std::deque<std::vector<std::byte>>> letters;  ///< by sender and receiver
};

class ThreadRanks final : public detail::Ranks {
 public:
  ThreadRanks(Post& post, int rank, int size) : post_(post), rank_(rank), size_(size) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    for (int to = 0; to < size_; ++to) send(own, to);
    for (int from = 0; from < size_; ++from) receive(all.subspan(from * own.size(), own.size()), from);
  }

  void send(std::span<const std::byte> bytes, int to) override {
    const std::scoped_lock lock(post_.mutex);
    post_.letters[{rank_, to}].emplace_back(bytes.begin(), bytes.end());
    post_.arrival.notify_all();
  }

  void receive(std::span<std::byte> bytes, int from) override {
    std::unique_lock lock(post_.mutex);
    auto& waiting = post_.letters[{from, rank_}];
    post_.arrival.wait(lock, [&] { return !waiting.empty(); });
    if (waiting.front().size() != bytes.size()) throw Error("a message of another length");
    std::ranges::copy(waiting.front(), bytes.begin());
    waiting.pop_front();
  }

  void broadcast(std::span<std::byte> bytes) override {
    if (rank_ != 0) return receive(bytes, 0);
    for (int to = 1; to < size_; ++to) send(bytes, to);
  }

 private:
  Post& post_;
  int rank_;
  int size_;
};

/// What each rank throws, or nothing.
std::vector<std::string> merge_all(std::vector<Accumulation>& shares) {
  const int size = static_cast<int>(shares.size());
  Post post;
  std::vector<std::string> errors(size);
  std::vector<std::thread> threads(size);
  synchronize(device());
  for (int rank = 0; rank < size; ++rank) {
    threads[rank] = std::thread([&, rank] {
      try {
        ThreadRanks ranks(post, rank, size);
        merge_ranks(shares[rank], ranks);
      } catch (const Error& error) {
        errors[rank] = error.what();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const auto& [route, unread] : post.letters) CHECK(unread.empty());
  return errors;
}

}  // namespace

TEST_SUITE("ranks") {
  TEST_CASE("any number of ranks, some with no share, all get the same bits, and the reductions of the whole") {
    Random random(seed(), "all_merge");
    int size = 0;
    for (const DType type : members(Types::every)) {
      size = size % 7 + 1;
      const Extents shape = {6, type == DType::uint16 ? 0 : 5};
      Draw draw{Random(random.bits()), type, shape, {}, Pattern::random, Values::special};
      const Array whole = without_extremes(draw.array());
      const Tensor x = place(whole);
      std::vector<Accumulation> shares(size, {type, 0, device(), nullptr});
      for (index_t row = 0; row < 6; row += 2) {
        add_chunk(shares[random.between(0, size - 1)], detail::slice("slice", x, {range(row, row + 2)}));
      }
      INFO(std::string(info(type).name), " on ", size, " ranks, MT_TEST_SEED=", seed());
      REQUIRE(merge_all(shares) == std::vector<std::string>(size));
      CHECK(wrong_result(shares[0], whole, {.axes = {0}}) == "");
      for (const Statistic& statistic : every_statistic) {
        CHECK(difference(Snapshot(result_of(shares.back(), statistic)), Snapshot(result_of(shares[0], statistic))) ==
              "");
      }
    }
  }

  TEST_CASE("a rank whose device fails throws the cause, and the others name it") {
    std::vector<Accumulation> shares(3, {DType::float64, 0, device(), nullptr});
    add_chunk(shares[0], detail::unwrap(counting({2, 2})));
    shares[1].device = Device::cuda(cuda_device_count());
    const std::vector<std::string> errors = merge_all(shares);
    CHECK(errors[0].starts_with("mt::all_merge: rank 1 failed"));
    CHECK(errors[1].starts_with("mt::all_merge: there is no cuda:"));
    CHECK(errors[2] == errors[0]);
    CHECK(shares[2].statistics == nullptr);
  }

  TEST_CASE("ranks that disagree throw alike, even if none has a shape") {
    std::vector<Accumulation> shares(3, {DType::float64, 0, device(), nullptr});
    CHECK(merge_all(shares) == std::vector<std::string>(3));
    shares[2].axes = 1;
    CHECK(merge_all(shares) ==
          std::vector<std::string>(3, "mt::all_merge: rank 0 reduces axes (0), but rank 2 reduces axes (1)"));
  }
}

}  // namespace mt::test
