#include "weft/runtime/cache.h"

#include "deployment/log.h"
#include "runtime/gpu_fixture.h"

using namespace weft;
using namespace weft::testing;

namespace {

std::string cached(std::string_view key) {
  std::string found = "nothing";
  CacheEntry(key).load([&](std::string_view bytes) { found = bytes; });
  return found;
}

void keep(std::string_view key, const std::string& bytes) {
  CacheEntry(key).store([&] { return bytes; });
}

}  // namespace

TEST_CASE_FIXTURE(OwnCache, "the cache gives a key's bytes, and notices any damage") {
  const Log log;
  const std::string bytes("a\n\0b", 4);
  keep("key", bytes);
  CHECK(cached("key") == bytes);
  CHECK(cached("other") == "nothing");
  CHECK(log.text.empty());
  const std::filesystem::path entry = entries().at(0);
  const std::string sound = files::read(entry);
  for (size_t i = 0; i < sound.size(); ++i)
    for (const std::string& damaged : {sound.substr(0, i), std::string(sound).replace(i, 1, "?")}) {
      write(entry.filename(), damaged);
      CHECK(cached("key") == "nothing");
    }
  CHECK(std::ranges::count(log.text, '\n') == 2 * std::ssize(sound));
}

TEST_CASE_FIXTURE(OwnCache, "bytes that their user refuses count as absent") {
  const Log log;
  keep("key", "old");
  CHECK(!CacheEntry("key").load([](std::string_view) { throw Error("the driver refuses it"); }));
  CHECK(log.text == "warning: compile cache: the driver refuses it; compiling again\n");
}

TEST_CASE_FIXTURE(OwnCache, "without a cache nothing is made for it") {
  setenv("WEFT_CACHE_DIR", "", 1);
  int calls = 0;
  CacheEntry("key").store([&] { return std::to_string(++calls); });
  CHECK(calls == 0);
  CHECK(cached("key") == "nothing");
}
