#include <atomic>
#include <set>
#include <thread>

#include "deployment/log.h"
#include "frontend/expect.h"
#include "support/temporary.h"
#include "weft/runtime/files.h"

using namespace weft;
using namespace weft::testing;
namespace fs = std::filesystem;

namespace {

struct Cache : TemporaryFolder {
  Cache() { setenv("WEFT_CACHE_DIR", folder.c_str(), 1); }
  ~Cache() {
    setenv("WEFT_CACHE_DIR", "", 1);
    unsetenv("WEFT_CACHE_BYTES");
  }

  static bool adds(int number, const CompileOptions& options = {}) {
    return jit([&](Value x) { return x + number; }, {options})(1).item<int>() == 1 + number;
  }
  std::set<fs::path> entries() const { return {fs::directory_iterator(folder), {}}; }
  size_t warnings() const { return count_in(log.text, "warning: compile cache"); }

  fs::path folder = path() / "kernels";
  Log log;
};

}  // namespace

TEST_CASE_FIXTURE(Cache, "an entry serves the same kernels and target, on any weights") {
  const auto scaled = [](float weight) {
    return evaluate([&] { return Variable("weight", Tensor::full({f32, {3}}, weight)) * 2; });
  };
  check_values(scaled(1), {2.0, 2.0, 2.0});
  REQUIRE(entries().size() == 1);
  // A second name shows whether the file is replaced.
  fs::create_hard_link(*entries().begin(), path() / "link");
  check_values(scaled(2), {4.0, 4.0, 4.0});
  CHECK(fs::hard_link_count(path() / "link") == 2);
  CHECK(adds(1, {.cache = false}));
  CHECK(entries().size() == 1);
  CHECK(adds(1, {.cpu = "x86-64-v3"}));
  CHECK(adds(2, {.cpu = "x86-64-v3"}));
  CHECK(adds(2, {.cpu = "x86-64-v3", .vector_bits = 512}));
  CHECK(entries().size() == 4);
  CHECK(warnings() == 0);
}

TEST_CASE_FIXTURE(Cache, "a damaged entry is reported and replaced") {
  REQUIRE(adds(2));
  const std::string other = files::read(*entries().begin());
  fs::remove_all(folder);
  REQUIRE(adds(1));
  const fs::path entry = *entries().begin();
  const std::string sound = files::read(entry);
  for (const std::string& damaged :
       {std::string(), sound.substr(0, 100), std::string(sound).replace(200, 1, "?"), other}) {
    files::write(entry, damaged);
    CHECK(adds(1));
    CHECK((files::read(entry) == sound));
  }
  CHECK(warnings() == 4);
}

TEST_CASE_FIXTURE(Cache, "the entries that were used last are kept") {
  REQUIRE(adds(1));
  const fs::path first = *entries().begin();
  setenv("WEFT_CACHE_BYTES", std::to_string(fs::file_size(first) * 5 / 2).c_str(), 1);
  for (int number = 2; number < 6; ++number) {
    for (const fs::path& entry : entries())
      fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::minutes(1));
    CHECK(adds(1));
    CHECK(adds(number));
    CHECK(fs::exists(first));
  }
  CHECK(entries().size() == 2);
  setenv("WEFT_CACHE_BYTES", "much", 1);
  check_error("must be a number", [] { adds(1); });
}

TEST_CASE_FIXTURE(Cache, "processes write and trim it at once") {
  setenv("WEFT_CACHE_BYTES", "10000", 1);
  const auto all_add = [] {
    for (int i = 0; i < 12; ++i)
      if (!adds(i % 5)) return false;
    return true;
  };
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> parents(4);
    for (std::jthread& parent : parents) parent = std::jthread([&] { right += holds_in_child(all_add); });
  }
  CHECK(right == 4);
  CHECK(all_add());
  CHECK(warnings() == 0);
}

TEST_CASE_FIXTURE(Cache, "a folder that others may write to is not used") {
  fs::create_directory(folder);
  fs::permissions(folder, fs::perms::all);
  CHECK(adds(1));
  CHECK(entries().empty());
  CHECK(warnings() == 1);
}
