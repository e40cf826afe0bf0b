// A case that made no assertion, as when its toolkit is missing, has not passed. If nothing failed, the
// program then names such cases and ends with the status that ctest shows as a skip.

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>

namespace {

constexpr int skipped_status = 77;
int skipped_cases = 0;

struct SkipCounter : doctest::IReporter {
  explicit SkipCounter(const doctest::ContextOptions&) {}

  void test_case_start(const doctest::TestCaseData& test) override { name = test.m_name; }
  void test_case_end(const doctest::CurrentTestCaseStats& stats) override {
    if (stats.numAssertsCurrentTest > 0 || !stats.testCaseSuccess) return;
    std::printf("skipped: '%s' checked nothing\n", name);
    ++skipped_cases;
  }

  void report_query(const doctest::QueryData&) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats&) override {}
  void test_case_reenter(const doctest::TestCaseData&) override {}
  void test_case_exception(const doctest::TestCaseException&) override {}
  void test_case_skipped(const doctest::TestCaseData&) override {}
  void subcase_start(const doctest::SubcaseSignature&) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData&) override {}
  void log_message(const doctest::MessageData&) override {}

  const char* name = "";
};

}  // namespace

REGISTER_LISTENER("skips", 0, SkipCounter);

int main(int argc, char** argv) {
  const int status = doctest::Context(argc, argv).run();
  return status == 0 && skipped_cases > 0 ? skipped_status : status;
}
