// A call costs what it reads and writes, and not the size of what its arguments are views of. Bytes are counted: the
// most that a call holds at once, and what its result keeps alive when the arguments have gone.
#include <doctest/doctest.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "laws/driver.hpp"
#include "mt/error.hpp"
#include "mt/fuse.hpp"
#include "support/peak.hpp"
#include "support/settings.hpp"

namespace mt::test {
namespace {

/// A call may hold this many times what it reads and writes, with each element taken as a `double` and a flag, since
/// narrow types are worked on as wide ones...
constexpr index_t most_held_for_each = 4;
constexpr index_t widest_element = 9;

/// ...and this much more, for plans and for scratch of a fixed size.
constexpr index_t fixed_scratch = index_t{128} << 10;

/// Far more than that, and than the inputs of a small case.
constexpr index_t parent_bytes = index_t{1} << 20;

/// A result may keep alive this many times its own size, and a little more.
constexpr index_t most_kept_for_each = 4;
constexpr index_t most_kept_anyway = 512;

enum class Sharing : std::uint8_t {
  none,
  possible,  ///< the result may be a view of the first input
  data,      ///< it has the data of the first input
  view       ///< and takes no memory at all
};

/// What the manual says of a record's call.
Sharing sharing_of(const std::string& name) {
  using Names = std::set<std::string>;
  static const Names views = {"slice",        "permute", "moveaxis", "transpose", "unsqueeze", "squeeze",
                              "broadcast_to", "flip",    "unbind",   "chunk",     "split",     "unfold_axis"};
  static const Names hiders = {"keep_where", "hide_where", "hide_invalid", "hide_equal",
                               "keep_top_k", "keep_top_p", "sigma_clip"};
  // A write to an empty region leaves its target as it was.
  static const Names others = {"mask", "reshape", "flatten", "contiguous",
                               "to",   "rolling", "assign",  "assign a number"};
  if (views.contains(name)) return Sharing::view;
  if (hiders.contains(name)) return Sharing::data;
  return others.contains(name) ? Sharing::possible : Sharing::none;
}

index_t live_bytes() { return static_cast<index_t>(memory_use(device()).live); }

void require_at_most(index_t bytes, index_t limit, const std::string& what) {
  require_that(bytes <= limit,
               what + " " + std::to_string(bytes) + " bytes, but " + std::to_string(limit) + " would do");
}

/// Each input is a small view of a huge parent.
void ignores_parents(Case& drawn, View view, Sharing sharing, bool is_fused) {
  const std::vector<Array>& arrays = drawn.trial().inputs;
  const index_t at_first = live_bytes();
  std::vector<Tensor> inputs;
  index_t first_parent = 0;
  index_t read = 0;
  for (const Array& array : arrays) {
    // The values of the other inputs must suit each other, as a selector's do its source.
    inputs.push_back(place_in_parent(array, inputs.empty() || keeps_values(view) ? view : View::cropped, parent_bytes));
    if (inputs.size() == 1) first_parent = live_bytes() - at_first;
    read += array.size();
  }
  const index_t with_inputs = live_bytes();
  const std::string on = "on " + text(view) + " views" + (is_fused ? " inside fuse, " : ", ");
  Tensor result;
  index_t peak = 0;
  try {
    peak = peak_bytes([&] { result = drawn.run(inputs); });
  } catch (const ValueError&) {
    // `Join::same` refuses masks that are not those that were drawn.
    if (keeps_values(view)) throw;
    return;
  }
  if (keeps_values(view)) drawn.require_right(result);
  require_at_most(peak, most_held_for_each * widest_element * (read + result.size()) + fixed_scratch, on + "it held");
  if (!is_fused && sharing >= Sharing::data && result.size() > 0) {
    require_that(result.data.buffer.shares_with(inputs[0].data.buffer), on + "it copied the data");
    require_that(sharing != Sharing::view || live_bytes() == with_inputs, on + "it took memory");
  }
  inputs.clear();
  const index_t own = result.size() * (info(result.dtype).bytes + 1);
  require_at_most(live_bytes() - at_first,
                  most_kept_for_each * own + most_kept_anyway + (sharing == Sharing::none ? 0 : first_parent),
                  on + "the result kept");
}

/// The first input is a large view, of which the call picks few elements. A call that writes to it owns it.
void ignores_the_rest(Case& drawn, View view, bool is_fused) {
  const Trial& trial = drawn.trial();
  const bool writes = trial.expected.shape == trial.inputs[0].shape;
  // A write to overlapping elements must separate them first.
  if (writes && !keeps_values(view)) return;
  std::vector<Tensor> inputs;
  inputs.push_back(place_in_parent(trial.inputs[0], view, 0));
  for (std::size_t i = 1; i < trial.inputs.size(); ++i)
    inputs.push_back(place(trial.inputs[i], {.mask = Layout::implicit}));
  Tensor result;
  // Not `drawn.run`, whose own steps inside `fuse` read all of the view.
  const auto call = [&] { return trial.call(inputs); };
  const SmallFusion small;
  const index_t peak = peak_bytes([&] { result = is_fused ? fuse(call) : call(); });
  if (keeps_values(view)) drawn.require_right(result);
  // Half of the view's mask, so that no copy of a plane can hide in it.
  require_at_most(peak, trial.inputs[0].size() / 2,
                  "on a " + text(view) + " view" + (is_fused ? " inside fuse" : "") + ", it held");
}

/// Runs `check(drawn, record, view, is_fused)` on the cases of `plan` with `count` of the views, plainly and inside
/// `fuse`.
template <class Function>
void check_views(const Plan& plan, std::size_t count, const Function& check) {
  const ThreadScope alone(1);                                               // each thread has scratch of its own
  static_cast<void>(detail::full("test", DType::int32, {2}, 0, device()));  // which it reserves at its first call
  const Record* current = nullptr;
  const Plan noting = [&](const Record& record, Random& random) {
    current = &record;
    return plan(record, random);
  };
  check_every_record(noting, [&](Case& drawn) {
    std::vector<View> views = every_view();
    drawn.random().shuffle(views);
    views.resize(count);
    for (const bool is_fused : {false, true}) {
      if (is_fused) drawn.start_fusing();
      for (const View view : views) check(drawn, *current, view, is_fused);
    }
  });
}

/// On `cases` of those that `plan` gives for each record.
void check_parents(const Plan& plan, std::size_t cases, std::size_t views) {
  const Plan fewer = [&](const Record& record, Random& random) {
    std::vector<Request> requests = plan(record, random);
    random.shuffle(requests);
    requests.resize(std::min(requests.size(), cases));
    return requests;
  };
  check_views(fewer, views, [](Case& drawn, const Record& record, View view, bool is_fused) {
    ignores_parents(drawn, view, sharing_of(record.name), is_fused);
  });
}

}  // namespace

TEST_SUITE("proportion") {
  TEST_CASE("the peak counts scratch that has been freed, and tensors on the device") {
    if (!is_new_counted) return;
    static constexpr index_t size = 100'000;
    CHECK(peak_bytes([] { CHECK(std::vector<char>(size).size() == size); }) >= size);
    const Array zeros = tabulate(DType::uint8, {size}, [](const Position&) { return Cell(0); });
    CHECK(peak_bytes([&] { place_in_parent(zeros, View::cropped, parent_bytes); }) >= 2 * parent_bytes);
  }

  TEST_CASE("no call holds or keeps memory for the parents of its arguments, and views share") {
    check_parents(small_cases(1), device().is_cuda() ? std::max(scale(), 1) : 1 + 3 * scale(), every_view().size());
  }

  TEST_CASE("large cases hold a small multiple of what they read and write" *
            doctest::skip(!large_cases() || device().is_cuda())) {
    if (!is_new_counted) return;
    check_parents(each_large_case, scale(), 1);
  }

  TEST_CASE("a call that picks few elements of a large view holds no memory for the rest" *
            doctest::skip(!large_cases())) {
    const Plan plan = [](const Record& record, Random& random) {
      return record.name.ends_with(" of few") ? each_large_case(record, random) : std::vector<Request>{};
    };
    check_views(plan, every_view().size(), [](Case& drawn, const Record& /*record*/, View view, bool is_fused) {
      ignores_the_rest(drawn, view, is_fused);
    });
  }
}

}  // namespace mt::test
