// When memory runs out, wherever that is, the call throws, its arguments are unchanged and nothing leaks. A call that
// can do without the memory gives the right answer.
#include <sstream>

#include "io/bytes.hpp"
#include "laws/driver.hpp"
#include "mt/memory_map.hpp"
#include "slow/shortage.hpp"
#include "support/small_stack.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using Floats = MaskedTensor<float>;

Check survives_with_lvalues(Allocations which = Allocations::of_new) {
  return [which](Case& drawn) {
    const std::vector<Tensor> inputs = drawn.place_inputs(drawn.any_placements());
    const auto scenario = [&](const Attempt& attempt) {
      Tensor result;
      if (attempt([&] { result = drawn.run(inputs); })) drawn.require_right(result);
    };
    fail_each_allocation(scenario, which);
    drawn.require_unchanged(inputs, "in a call that failed");
  };
}

/// Here a result may take an argument's memory, and a writer works in place.
void survives_with_sole_owners(Case& drawn) {
  const std::vector<Placement> placements = drawn.any_placements();
  const bool plainly = drawn.random().chance(0.5);
  fail_each_allocation([&](const Attempt& attempt) {
    std::vector<Tensor> inputs =
        plainly ? drawn.place_inputs({.mask = Layout::implicit}) : drawn.place_inputs(placements);
    Tensor result;
    if (attempt([&] { result = drawn.trial().call(inputs); })) return drawn.require_right(result);
    if (drawn.trial().writes) drawn.require_unchanged({inputs[0]}, "in a write that failed");
  });
}

/// `make()` throws or gives `expected`, as `shown` writes it.
template <class Make>
void gives_or_throws(const std::string& expected, Make make, Allocations which = Allocations::of_new) {
  CAPTURE(expected);
  const auto scenario = [&](const Attempt& attempt) {
    decltype(make()) result;
    if (attempt([&] { result = make(); })) require_that(shown(result) == expected, "it gave " + shown(result));
  };
  CHECK_NOTHROW(fail_each_allocation(scenario, which));
}

/// Inside `fuse` a call makes many more allocations, each of which takes a run.
std::vector<Request> one_small_case(const Record& record, Random& random) {
  return {random.pick(small_cases(1)(record, random))};
}

Failures reported_failures() {
  const Failures total = failures();
  MESSAGE("so far ", total.on_host, " allocations have failed on the host, ", total.in_threads,
          " of them in threads, and ", total.on_device, " on the device");
  return total;
}

}  // namespace

TEST_SUITE("faults") {
  TEST_CASE("every operation survives the failure of each allocation") {
    check_every_record(small_cases(1), survives_with_lvalues());
    check_every_record(small_cases(1), survives_with_sole_owners);
    const Failures total = reported_failures();
    CHECK((device().is_cuda() ? total.on_device : total.on_host) > 0);
  }

  TEST_CASE("and does so inside fuse") { check_every_record(one_small_case, fused(survives_with_lvalues())); }

  TEST_CASE("a tensor that fuse could not compute is computed by its next use") {
    const SmallFusion small;
    const Floats x = tensor<float>({{1, na, 3}, {4, 5, na}});
    index_t left_waiting = 0;
    CHECK_NOTHROW(fail_each_allocation([&](const Attempt& attempt) {
      Floats centred;
      Floats dropped;
      bool is_recorded = false;
      const auto job = [&] {
        centred = x * 2 - amin(x * 2, 1, {.keepdims = true});
        dropped = centred + 1;
        is_recorded = true;
      };
      if (!attempt([&] { fuse(job); }) && is_recorded) ++left_waiting;
      require_that(!is_recorded || shown(centred) == "[[0, --, 4], [0, 2, --]]", "it is " + shown(centred));
    }));
    CHECK(left_waiting > 0);
  }

  TEST_CASE("a tensor that can never fit does not keep others from being computed" *
            doctest::skip(device().is_cuda())) {
    const SmallFusion small;
    const Floats x = {1, na};
    Floats huge;
    Floats little;
    const auto job = [&] {
      huge = broadcast_to(x, {index_t{1} << 50, 2}) + 1;
      little = x + 1;
    };
    CHECK_THROWS_AS(fuse(job), std::bad_alloc);
    CHECK(shown(little) == "[2, --]");
    CHECK_THROWS_AS(static_cast<void>(huge.at(0, 0)), std::bad_alloc);
  }

  TEST_CASE("every operation survives it in large cases, inside its threads too" * doctest::skip(device().is_cuda())) {
    const ThreadScope threads(3);
    check_every_record(some_large_cases(1), survives_with_lvalues());
    check_every_record(some_large_cases(8), [](Case& drawn) {
      if (drawn.trial().writes) survives_with_sole_owners(drawn);
    });
    CHECK((reported_failures().in_threads > 0 || !only_operation().empty() || !large_cases()));
  }

  TEST_CASE("and with the scratch memory of large cases on a device" * doctest::skip(!device().is_cuda())) {
    check_every_record(some_large_cases(2), survives_with_lvalues(Allocations::of_device_only));
    CHECK(reported_failures().on_device > 0);
  }

  TEST_CASE("a write that fails leaves its target on the memory that it shared") {
    // With so many axes even a slice allocates.
    const Floats shared = reshape(tensor<float>({1, na, 3, 4}), {2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2});
    const std::function<void(Floats&)> writers[] = {
        [](Floats& x) { x.set(Extents(12, 0), 5); },
        [](Floats& x) { x.assign({0}, 5); },
        [](Floats& x) { x.assign({0}, slice(x, {1})); },
        [](Floats& x) { x += flip(x, 0); },
    };
    for (const auto& write : writers) {
      CHECK_NOTHROW(fail_each_allocation([&](const Attempt& attempt) {
        Floats target = shared;
        if (attempt([&] { write(target); })) return;
        require_that(data_address(target) == data_address(shared), "the data moved");
        require_that(mask_address(target) == mask_address(shared), "the mask moved");
      }));
      CHECK_NOTHROW(fail_each_allocation([&](const Attempt& attempt) {
        Floats sole_owner = reshape(tensor<float>({1, na, 3, 4}), shared.shape());
        if (!attempt([&] { write(sole_owner); })) require_that(shown(sole_owner) == shown(shared), "it is half done");
      }));
    }
  }

  TEST_CASE("a deferred write is whole or absent, and outlasts a read that finds no room for its copy") {
    const Floats shared = keep_where(counting<float>({130, 130}), counting<int>({130, 130}) != 1);
    const auto corner = [](const Floats& x) { return shown(slice(x, {0, range(0, 3)})); };
    CHECK_NOTHROW(fail_each_allocation([&](const Attempt& attempt) {
      Floats x = shared;
      const Floats values = tensor<float>({na, 7});
      const bool is_done = attempt([&] { x.assign({0, range(0, 2)}, values); });
      require_that(corner(x) == (is_done ? "[--, 7, 2]" : "[0, --, 2]"), "it left " + corner(x));
    }));
    CHECK_NOTHROW(fail_each_allocation([&](const Attempt& attempt) {
      Floats x = shared;
      x.set({0, 1}, 7);
      attempt([&] { static_cast<void>(x.at(0, 1)); });
      require_that(corner(x) + corner(shared) == "[0, 7, 2][0, --, 2]", "it left " + corner(x));
    }));
  }

  TEST_CASE("a thread that cannot get its scratch changes nothing" * doctest::skip(device().is_cuda())) {
    const Floats other = flip(tensor<float>({na, 20, 30}), 0);
    const index_t failures_before = failures().on_host;
    CHECK_NOTHROW(fail_each_allocation([&](const Attempt& attempt) {
      Floats x = tensor<float>({1, na, 3});
      bool is_done = false;
      // Only a thread's first call reserves it.
      run_on_small_stack([&] { is_done = attempt([&] { x.assign({}, other); }); });
      require_that(shown(x) == (is_done ? "[30, 20, --]" : "[1, --, 3]"), "it left " + shown(x));
    }));
    CHECK(failures().on_host > failures_before);
  }

  TEST_CASE("making and reading tensors") {
    const std::vector<float> values = {1, 2, 3};
    const std::vector<bool> specified = {true, false, true};
    const Floats x = tensor<float>({1, na, 3});
    gives_or_throws("[[1, --], [3, 4]]", [] { return tensor<float>({{1, na}, {3, 4}}); });
    gives_or_throws("[2, 2]", [] { return full<float>({2}, 2, device()); });
    gives_or_throws("[0, 1, 2]", [] { return arange<int>(3, device()); });
    gives_or_throws("[0, 0.5, 1]", [] { return linspace<float>(0, 1, 3, device()); });
    gives_or_throws("[[1, 0], [0, 1]]", [] { return eye<int>(2, device()); });
    gives_or_throws("[1, --, 3]", [&] { return from_range({3}, values, specified); });
    gives_or_throws("[1, 2, 3]", [&] { return borrow<float>({3}, {values.data()}, {}, {}, std::make_shared<int>()); });
    gives_or_throws("[1, 0, 3]", [&] { return from_range({3}, to_vector(x, 0)); });
    gives_or_throws("[3, 4, 1, 1]",
                    [&] { return Floats{x.at(2), sum(x).item(), identical(x, x), allclose(x, x + 0)}; });
  }

  TEST_CASE("a gradient, with writes and a second derivative on the way") {
    const auto x = tensor({1, na, 3});
    const auto cubes = [](const auto& t) {
      auto y = square(t);
      y *= t;
      y.assign({0}, slice(y, {2}) + slice(t, {0}));
      return sum(y);
    };
    gives_or_throws("[1, --, 54]", [&] { return grad(cubes, x); });
    gives_or_throws("[0, --, 36]", [&] { return grad([&](const auto& t) { return sum(grad(cubes, t)); }, x); });
  }

  TEST_CASE("printing throws, or marks the stream as failed") {
    const Floats x = tensor<float>({{1.5, na}, {300, 4}});
    CHECK_NOTHROW(fail_each_allocation([&](const Attempt& attempt) {
      std::ostringstream stream;
      if (!attempt([&] { stream << x; }) || !stream) return;
      require_that(stream.str() == "[[  1.5    --]\n [300.    4. ]]", "it printed " + stream.str());
    }));
  }

  TEST_CASE("an assignment of a tensor with many axes happens whole or not at all") {
    const Floats x = reshape(tensor<float>({1, na}), {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2});
    CHECK_NOTHROW(fail_each_allocation([&](const Attempt& attempt) {
      Floats target = tensor<float>({5, 6, 7});
      const std::string expected = attempt([&] { target = x; }) ? shown(x) : "[5, 6, 7]";
      require_that(shown(target) == expected, "the target is a mixture");
    }));
  }

  TEST_CASE("an accumulator takes a chunk whole or not at all") {
    const Floats chunk = tensor<float>({{1, na}, {3, 4}});
    CHECK_NOTHROW(fail_each_allocation([&](const Attempt& attempt) {
      Accumulator<float> totals(0, device());
      totals.add(chunk);
      const Accumulator<float> other = totals;
      int chunks = 1;
      attempt([&] {
        totals.add(chunk);
        ++chunks;
        totals.merge(other);
        ++chunks;
      });
      require_that(to_vector(totals.count(), 0) == std::vector<index_t>{2 * chunks, chunks}, "the count is wrong");
      require_that(totals.sum().at(0) == static_cast<float>(4 * chunks), "the sum is wrong");
    }));
  }

  TEST_CASE("loading and mapping, with miniz's allocations too") {
    using namespace file_bytes;
    const Folder folder;
    const std::string values = npy(">i2", "(3,)", file_bytes::encode<std::int16_t>({1, 2, 3}, std::endian::big));
    const std::vector<Member> members = {{"data.npy", values}, {"mask.npy", npy("|b1", "(3,)", std::string{0, 1, 0})}};
    const std::filesystem::path path = folder / "x";
    for (const int method : {stored, deflated}) {
      write_file(path, zip(members, {.method = method, .zip64 = true}));
      gives_or_throws("[1, --, 3]", [&] { return load<float>(path); }, Allocations::of_new_and_malloc);
    }
    write_file(path, npy("<f4", "(2,)", file_bytes::encode<float>({1, 2})));
    gives_or_throws("[1, 2]", [&] { return memory_map<float>(path); });
  }

  TEST_CASE("a save leaves the old file or the new one, and nothing else") {
    using namespace file_bytes;
    const Folder folder;
    const std::filesystem::path path = folder / "x.npz";
    const Floats x = transpose(tensor<float>({{1, na}, {3, 4}}));
    const auto scenario = [&](const Attempt& attempt) {
      write_file(path, "old");
      const bool is_saved = attempt([&] { save(path, x); });
      require_that(is_saved ? shown(load<float>(path)) == "[[1, 3], [--, 4]]" : read_file(path) == "old",
                   is_saved ? "the new file is wrong" : "the old file is gone");
      require_that(folder.listing().size() == 1, "another file is left");
    };
    CHECK_NOTHROW(fail_each_allocation(scenario, Allocations::of_new_and_malloc));
  }
}

}  // namespace mt::test
