// `all_merge`, which merges accumulators across processes; here a *rank* is an MPI process. The statistics are merged
// up a binary tree to rank 0, in the order of the ranks, and broadcast from there. MPI's own reductions would not do:
// they may group their operands as they like, and give a merge no way to report a failure.
#include "mt/detail/ranks.hpp"

#include <algorithm>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include "accumulator/outline.hpp"
#include "accumulator/statistics.hpp"
#include "core/fail.hpp"

namespace mt::detail {
namespace {

constexpr const char* call = "all_merge";

/// Defers exceptions to points that all ranks reach. A rank that fails must go on sending and receiving, or the others
/// would wait for it for ever.
class Failures {
 public:
  explicit Failures(Ranks& ranks) : ranks_(ranks), flags_(ranks.size()) {}

  /// Does `work` unless earlier work has failed, and keeps what it throws.
  template <class Work>
  void attempt(const Work& work) {
    try {
      if (!own_) work();
    } catch (...) {
      own_ = std::current_exception();
    }
  }

  /// Throws on every rank, if work has failed on any.
  void share() {
    const auto flag = static_cast<std::byte>(own_ != nullptr);
    ranks_.gather({&flag, 1}, flags_);
    if (own_) std::rethrow_exception(own_);
    const auto first = std::ranges::find(flags_, std::byte{1});
    if (first != flags_.end()) fail<Error>(call, "rank ", first - flags_.begin(), " failed, and has thrown the cause");
  }

 private:
  Ranks& ranks_;
  std::vector<std::byte> flags_;
  std::exception_ptr own_;
};

/// The outline of the first rank that has a shape, if any has. Every rank makes the same checks, and so throws alike.
Outline agreed_outline(const Accumulation& own, Ranks& ranks) {
  const Outline outline = outline_of(own);
  std::vector<Outline> all(ranks.size());
  ranks.gather(std::as_bytes(std::span(&outline, 1)), std::as_writable_bytes(std::span(all)));
  const auto shaped = std::ranges::find_if(all, &Outline::has_shape);
  const auto first = shaped == all.end() ? 0 : shaped - all.begin();
  for (int rank = 0; rank < ranks.size(); ++rank) {
    check_alike(call, all[first], text("rank ", first), all[rank], text("rank ", rank));
  }
  return all[first];
}

}  // namespace

void merge_ranks(Accumulation& target, Ranks& ranks) {
  Failures failures(ranks);
  const Outline outline = agreed_outline(target, ranks);
  if (!outline.has_shape()) return;

  Statistics gathered;
  std::vector<std::byte> message;
  failures.attempt([&] {
    gathered = target.statistics != nullptr ? target.statistics->copy(call, target.device)
                                            : Statistics::blank(call, target.dtype, outline.shape(), target.device);
    message.resize(gathered.bytes());
  });
  failures.share();

  // A binomial tree: a rank receives from `rank + 1`, `rank + 2`, `rank + 4` and so on, for steps below its lowest set
  // bit, and then sends to the rank without that bit.
  const int rank = ranks.rank();
  const int reach = rank == 0 ? ranks.size() : rank & -rank;
  for (int step = 1; step < reach && step < ranks.size() - rank; step *= 2) {
    ranks.receive(message, rank + step);
    failures.attempt([&] { gathered.merge(call, gathered.unpacked(call, message.data())); });
  }
  failures.attempt([&] { gathered.pack(call, message.data()); });
  if (rank != 0) ranks.send(message, rank - reach);

  ranks.broadcast(message);
  std::shared_ptr<Statistics> result;
  failures.attempt([&] { result = std::make_shared<Statistics>(gathered.unpacked(call, message.data())); });
  failures.share();
  target.statistics = std::move(result);
}

}  // namespace mt::detail
