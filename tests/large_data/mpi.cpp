// Merging over real MPI. Every rank runs every test, and so none may leave one early.
#define DOCTEST_CONFIG_IMPLEMENT
#include "mt/mpi.hpp"

#include <doctest/doctest.h>

#include <cstdlib>
#include <new>
#include <optional>

#include "../../docs/examples/ranks.hpp"
#include "io/bytes.hpp"
#include "large_data/results.hpp"
#include "support/placement.hpp"
#include "support/random.hpp"
#include "support/unit.hpp"

#ifdef __linux__
#include "large_data/limit.hpp"
#endif

namespace mt::test {
namespace {

int rank = 0;
int size = 0;

constexpr index_t rows_in_share = 25;

/// Noise around `centre`, the same on every rank. The rows of rank `hidden` are all gaps.
Array noise(DType type, double centre, int hidden) {
  Random random(seed());
  return tabulate(type, {rows_in_share * size, 7}, [&](const Position& position) {
    const Real value = centre + static_cast<Real>(random.between(0, 64)) / (is_floating_type(type) ? 64 : 1);
    return random.chance(0.2) || position[0] / rows_in_share == hidden ? gap : Cell(value);
  });
}

bool is_same_on_all_ranks(const Tensor& x) {
  std::vector<Bits> first = Snapshot(x).bits;
  MPI_Bcast(first.data(), static_cast<int>(first.size() * sizeof(Bits)), MPI_BYTE, 0, MPI_COMM_WORLD);
  return first == Snapshot(x).bits;
}

template <class T>
void check_shares(double centre) {
  for (int odd_one = -1; odd_one < size; ++odd_one) {
    for (const bool adds_its_gaps : {false, true}) {
      if (size == 1 && odd_one == 0 && !adds_its_gaps) continue;
      INFO("rank ", odd_one, std::string(adds_its_gaps ? " has only gaps" : " has no chunk"));
      const Array whole = noise(detail::dtype_of<T>, centre, odd_one);
      const auto x = detail::wrap<T>(place(whole));
      Accumulator<T> share(0, device());
      if (rank != odd_one || adds_its_gaps)
        share.add(slice(x, {range(rank * rows_in_share, (rank + 1) * rows_in_share)}));

      const Accumulator<T> merged = all_merge(share, MPI_COMM_WORLD);
      CHECK(wrong_result(merged, whole, {.axes = {0}, .ddof = 1}) == "");
      CHECK(allclose(merged.var(), var(x, 0), std::is_same_v<T, float> ? 1e-6 : 1e-13, 0));
      CHECK(is_same_on_all_ranks(detail::unwrap(merged.var())));
      CHECK(identical(all_merge(share, MPI_COMM_WORLD).var(), merged.var()));
    }
  }
}

template <class T = double>
Accumulator<T> holding(const Axes& axes, const Shape& shape) {
  Accumulator<T> x(axes, device());
  x.add(counting<T>(shape));
  return x;
}

}  // namespace

TEST_CASE("all ranks get the result of one process, though a share is empty or all gaps") {
  check_shares<float>(1e4);
  check_shares<double>(1e9);
  check_shares<std::int16_t>(-30000);
}

TEST_CASE("ranks that have nothing get nothing") {
  CHECK(all_merge(Accumulator<float>(), MPI_COMM_WORLD).count().item() == 0);
}

TEST_CASE("ranks share a mapped file of fewer frames than there are ranks") {
  const auto& path =
      file_bytes::sample_file(file_bytes::npy("<f4", "(3, 2)", file_bytes::encode<float>({1, -999, 2, -999, 6, -999})));
  CHECK(shown(summarise_together(path, MPI_COMM_WORLD).mean()) == "[3, --]");
}

TEST_CASE("ranks that disagree all throw, and can go on") {
  if (size == 1) return;
  const bool is_odd = rank == size - 1;
  const auto merge = [](const auto& x) { std::ignore = all_merge(x, MPI_COMM_WORLD); };
  const auto usual = holding(0, {2, 3});
  CHECK_ERROR(merge(is_odd ? holding(0, {2, 4}) : usual), ShapeError, "mt::all_merge", "rank 0", "(*, 3)", "(*, 4)");
  CHECK_ERROR(merge(is_odd ? holding(0, {2}) : usual), ShapeError, "(*, 3)", "(*)");
  CHECK_ERROR(merge(is_odd ? holding(1, {2, 3}) : usual), ValueError, "axes (0)", "axes (1)");
  CHECK_ERROR(merge(is_odd ? Accumulator<double>(2) : usual), ValueError, "axes (0)", "axes (2)");
  CHECK_ERROR(is_odd ? merge(holding<float>(0, {2, 3})) : merge(usual), ValueError, "float64", "float32");
  CHECK(all_merge(usual, MPI_COMM_WORLD).count().at(0) == 2 * size);
}

#ifdef __linux__
TEST_CASE("if a rank runs out of memory, at whatever step, all throw") {
  return_freed_blocks();
  Accumulator<double> share(0);
  share.add(ones<double>({1, 1 << 17}));
  std::ignore = all_merge(share, MPI_COMM_WORLD);  // MPI itself must have all the memory that it needs
  int failures = 0;
  for (rlim_t room = 4U << 20U;; room += 6U << 20U, ++failures) {
    release_cached_memory();
    int has_thrown = 1;
    try {
      std::optional<Limit> limit;
      if (rank == size / 2) limit.emplace(RLIMIT_DATA, status_bytes("VmData:") + room);
      CHECK(all_merge(share, MPI_COMM_WORLD).sum().at(-1) == size);
      has_thrown = 0;
    } catch (const std::bad_alloc&) {
      CHECK(rank == size / 2);
    } catch (const Error& error) {
      CHECK(file_bytes::mentions(error.what(), "rank " + std::to_string(size / 2) + " failed"));
    }
    int throwers = 0;
    MPI_Allreduce(&has_thrown, &throwers, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(throwers == has_thrown * size);
    if (throwers == 0) break;
  }
  CHECK(failures > 0);
}
#endif

TEST_CASE("a long message goes in pieces, and is not taken by a receive of the user's") {
  int users = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&users, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  auto x = holding(0, {2, 3});
  detail::MpiRanks ranks(MPI_COMM_WORLD, 50);
  merge_ranks(detail::AccumulatorAccess::state(x), ranks);
  CHECK(shown(x.mean()) == "[1.5, 2.5, 3.5]");
  CHECK(shown(x.var()) == "[2.25, 2.25, 2.25]");
  const int sent = 7;
  MPI_Send(&sent, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(users == sent);
}

TEST_CASE("any communicator of one group will do") {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
  CHECK(all_merge(holding(0, {rank % 2 + 1}), half).count().item() == (rank % 2 == 0 ? (size + 1) / 2 : size / 2 * 2));
  CHECK_ERROR(all_merge(holding(0, {1}), MPI_COMM_NULL), ValueError, "MPI_COMM_NULL");
  if (size > 1) {
    MPI_Comm bridge = MPI_COMM_NULL;
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &bridge);
    CHECK_ERROR(all_merge(holding(0, {1}), bridge), ValueError, "two groups");
    MPI_Comm_free(&bridge);
  }
  MPI_Comm_free(&half);
}

}  // namespace mt::test

/// The argument is the number of ranks: the launcher of another MPI would start that many jobs of one.
int main(int argc, char** argv) {
  const auto is_refused = [] {
    try {
      std::ignore = all_merge(mt::Accumulator<float>(), MPI_COMM_WORLD);
      return false;
    } catch (const mt::ValueError&) {
      return true;
    }
  };
  const bool is_refused_before = is_refused();
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &mt::test::rank);
  MPI_Comm_size(MPI_COMM_WORLD, &mt::test::size);
  const bool has_all_ranks = argc > 1 && argv[1] == std::to_string(mt::test::size);
  const int status = doctest::Context(argc, argv).run();
  MPI_Finalize();
  return has_all_ranks && is_refused_before && is_refused() ? status : EXIT_FAILURE;
}
