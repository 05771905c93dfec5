// The suite's entry point. It makes sure of the instruction set, and that no test leaves memory or a broken GPU behind.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>

#include "mt/error.hpp"
#include "mt/runtime.hpp"
#include "support/settings.hpp"
#include "table/table.hpp"

namespace {

/// What Meson takes for a skipped test.
constexpr int skipped = 77;

int started_tests = 0;
int untidy_tests = 0;
bool has_run = false;
doctest::Context* running_context = nullptr;

class LeakListener : public doctest::IReporter {
 public:
  explicit LeakListener(const doctest::ContextOptions& /*options*/) {}

  void test_case_start(const doctest::TestCaseData& test) override {
    ++started_tests;
    name_ = test.m_name;
    before_ = live_bytes();
  }

  void test_case_end(const doctest::CurrentTestCaseStats& statistics) override {
    // A crash may have left an allocator locked, as a finding of the simulator's does.
    if ((statistics.failure_flags & doctest::TestCaseFailureReason::Crash) != 0) return;
    const std::optional<std::size_t> after = before_ ? live_bytes() : std::nullopt;
    if (!before_ || !after || *after == *before_) return;
    ++untidy_tests;
    std::cerr << "ERROR: \"" << name_ << "\" began with " << *before_ << " live bytes and left " << *after << '\n';
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override { has_run = true; }
  void test_run_end(const doctest::TestRunStats& /*statistics*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}

 private:
  /// Nothing if the GPU has failed. After a fault in a kernel every call fails, so the remaining tests are then
  /// skipped. doctest does not catch what a listener throws, and would end without its totals.
  [[nodiscard]] std::optional<std::size_t> live_bytes() const try {
    const mt::Device device = mt::test::device();
    if (!device.is_cuda()) return mt::memory_use().live;
    // So that a fault is put down to the test that launched the kernel.
    mt::synchronize(device);
    return mt::memory_use().live + mt::memory_use(device).live;
  } catch (const mt::DeviceError& error) {
    ++untidy_tests;
    std::cerr << "ERROR: the GPU failed in \"" << name_ << "\", so later tests are skipped: " << error.what() << '\n';
    running_context->addFilter("test-case-exclude", "*");
    return std::nullopt;
  }

  std::string name_;
  std::optional<std::size_t> before_;
};

/// A family has the cases in its folder of `unit`, and the checks of the table on its own records. `runtime` also has
/// every case that is in no family's folder, so the families together are the whole suite. False for an unknown name.
bool choose_family(doctest::Context& context, const std::string& family) {
  const mt::test::Table& records = mt::test::table();
  if (std::ranges::find(records, family, &mt::test::Record::family) == records.end()) return false;
  if (family != "runtime") {
    context.addFilter("source-file", ("*/unit/" + family + "/*").c_str());
    for (const char* checks :
         {"*/laws.cpp", "*/laws/host.cpp", "*/laws/proportion.cpp", "*/laws/scale.cpp", "*/laws/sizes.cpp"}) {
      context.addFilter("source-file", checks);
    }
  }
  for (const mt::test::Record& record : records) {
    if (record.family != family) context.addFilter("source-file-exclude", ("*/unit/" + record.family + "/*").c_str());
  }
  return true;
}

}  // namespace

REGISTER_LISTENER("leaks", 1, LeakListener);

int main(int argc, char** argv) {
  // Unbuffered, so that a log has everything up to a crash that doctest cannot catch.
  std::cout << std::unitbuf;
  std::string info;
  try {
    info = mt::build_info();
  } catch (const mt::ValueError& error) {
    std::cout << error.what() << '\n';
    return skipped;
  }
  std::cout << info << '\n';
  if (mt::test::device().ordinal() >= mt::cuda_device_count()) {
    std::cout << "there is no " << mt::test::device() << '\n';
    return skipped;
  }
  const char* wanted = std::getenv("MT_ISA");
  if (wanted != nullptr && info.find(wanted) == std::string::npos) {
    std::cerr << "ERROR: MT_ISA asks for " << wanted << ", which is not in use\n";
    return EXIT_FAILURE;
  }
  doctest::Context context(argc, argv);
  if (const std::string family = mt::test::only_family(); !family.empty() && !choose_family(context, family)) {
    std::cerr << "ERROR: MT_TEST_FAMILY is " << family << ", which is no folder of tests/unit\n";
    return EXIT_FAILURE;
  }
  running_context = &context;
  const int status = context.run();
  if (has_run && started_tests == 0) {
    std::cerr << "ERROR: no test matches the filters\n";
    return EXIT_FAILURE;
  }
  return untidy_tests > 0 ? EXIT_FAILURE : status;
}
