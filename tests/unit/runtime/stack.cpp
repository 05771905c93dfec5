// The stack and the scratch of a thread. Every record of the table runs on a small stack in laws/laws.cpp.
#include <sstream>
#include <thread>

#include "io/bytes.hpp"
#include "support/small_stack.hpp"
#include "support/unit.hpp"

namespace mt::test {

TEST_SUITE("stack" * doctest::skip(device().is_cuda())) {
  TEST_CASE("files and printing fit on a stack of 128 KiB") {
    const file_bytes::Folder folder;
    const auto x = transpose(counting<float>({300, 400}));
    const auto gappy = keep_where(x, x > 0);
    MaskedTensor<double> loaded;
    std::ostringstream text;
    run_on_small_stack([&] {
      save(folder / "field.npz", gappy);
      loaded = load<double>(folder / "field.npz");
      text << gappy;
    });
    CHECK(identical(loaded, cast<double>(gappy)));
    CHECK(text.str().find("--") != std::string::npos);
  }

  TEST_CASE("a destructor may call the library as its thread ends") {
    struct SumsLast {
      const MaskedTensor<int>& x;
      std::int64_t& total;
      ~SumsLast() { total += sum(x).item(); }
    };
    const auto x = flip(counting<int>({100}), 0);
    std::int64_t total = 0;
    std::thread([&] {
      // Made before the thread's scratch, and so destroyed after it.
      thread_local const SumsLast last{x, total};
      total = sum(x).item();
    }).join();
    CHECK(total == 2 * 4950);
  }
}

}  // namespace mt::test
