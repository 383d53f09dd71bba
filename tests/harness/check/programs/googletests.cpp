// GoogleTest tests that end in every way. A name begins with the result that it should get.
// A line in the journal stands in for a launch, so the program needs no HIP compiler.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <fstream>

static void device(const std::string& kind, const std::string& reason = "") {
  if (const char* log = getenv("AMD_LOG_LEVEL_FILE")) {
    std::ofstream(log + ("_" + std::to_string(getpid())), std::ios::app)
        << ":3:rocvirtual.cpp :3115: 0123456789 us:  ShaderName : kernel\n";
    return;
  }
  auto* test = testing::UnitTest::GetInstance()->current_test_info();
  std::ofstream(getenv("GFXMATRIX_JOURNAL"), std::ios::app)
      << R"({"kind":")" << kind << R"(","reason":")" << reason << R"(","name":")"
      << (test ? test->name() : "shared") << "\"}\n";
}
static void launch() { device("executed"); }

TEST(Plain, pass) { launch(); }
TEST(Plain, gpu_unused) { SUCCEED(); }
TEST(Plain, skipped) { GTEST_SKIP() << "no fp8 here"; }
TEST(Plain, wrong_result) { launch(); EXPECT_EQ(1 + 1, 3); }
TEST(Plain, wrong_result__fault) { device("fault", "race"); }
TEST(Plain, failed__exception) { launch(); throw std::runtime_error("no"); }
TEST(Plain, failed__status) { launch(); int hipSuccess = 0; EXPECT_EQ(1, hipSuccess); }
TEST(Plain, not_implemented) { FAIL() << "got rocblas_status_not_implemented"; }
TEST(Plain, failed_at_limit) { device("recorded", "too_large"); EXPECT_EQ(1 + 1, 3); }
TEST(Plain, pass__after_an_unexecuted_kernel) { launch(); }
TEST(Plain, DISABLED_never) { abort(); }
TEST(OnlySkips, skipped) { GTEST_SKIP(); }
static void fail_in_own_words() {
  EXPECT_PRED_FORMAT1([](const char*, int) { return testing::AssertionFailure() << "odd"; }, 1);
}
TEST(OwnWords, failed) { fail_in_own_words(); }
TEST(OwnWords, failed__plainly) { FAIL(); }
TEST(OwnWords, skipped) { GTEST_SKIP() << "odd too"; }

TEST(Fatal, failed__in_own_words) { fail_in_own_words(); }
TEST(Fatal, crash) { launch(); raise(SIGSEGV); }
TEST(Fatal, pass) { launch(); }
TEST(Fatal, crash__abort) { abort(); }
TEST(Fatal, crash__exit) { exit(0); }
static sigjmp_buf after_signal;
TEST(Fatal, crash__caught) {
  signal(SIGFPE, [](int) { siglongjmp(after_signal, 1); });
  if (sigsetjmp(after_signal, 1)) FAIL() << "Received Floating point exception signal";
  raise(SIGFPE);
}
TEST(Fatal, pass__last) { launch(); }

TEST(Late, timeout) { launch(); for (;;) pause(); }
TEST(Late, too_slow) { for (;;) launch(), usleep(20000); }
TEST(Late, pass) { launch(); }

TEST(Dies, pass__fast) {
  launch();
  EXPECT_DEATH((device("fault", "trap"), abort()), "");
}
TEST(Dies, pass__threadsafe) {
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  launch();
  EXPECT_DEATH((device("fault", "trap"), abort()), "");
}

#define SUITE(Name, set_up) struct Name : testing::Test { static void SetUpTestSuite() { set_up; } }
SUITE(BadSetUp, FAIL() << "no handle");
TEST_F(BadSetUp, failed) { launch(); }
SUITE(DeadSetUp, abort());
TEST_F(DeadSetUp, crash) {}
TEST_F(DeadSetUp, crash__too) {}
SUITE(Shared, device("recorded", "too_large"));
TEST_F(Shared, failed_at_limit) { launch(); EXPECT_EQ(1, 2); }

struct SlowEnd : testing::Test {
  static void TearDownTestSuite() { while (getenv("SLOW_END")) launch(), usleep(20000); }
};
TEST_F(SlowEnd, pass) { launch(); }

struct Sizes : testing::TestWithParam<int> {};
TEST_P(Sizes, pass) { launch(); }
INSTANTIATE_TEST_SUITE_P(Few, Sizes, testing::Range(0, getenv("MANY") ? 600 : 2), [](auto info) {
  return std::string(getenv("MANY") ? 250 : 0, 'x') + std::to_string(info.param);
});

TEST(Again, wrong_result) {
  static int runs;
  launch();
  EXPECT_NE(++runs, 2);
}

int main(int count, char** words) {
  std::string filter;  // as in rocblas-test, the last one in the arguments beats any other
  for (int i = 1; i < count; i++)
    if (!strncmp(words[i], "--gtest_filter=", 15)) filter = words[i] + 15;
  if (const char* seconds = getenv("SLOW_START")) sleep(atoi(seconds));
  testing::InitGoogleTest(&count, words);
  if (!filter.empty()) testing::FLAGS_gtest_filter = filter;
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  if (getenv("SILENT")) delete listeners.Release(listeners.default_result_printer());
  return RUN_ALL_TESTS() || (getenv("TWICE") && RUN_ALL_TESTS());
}
