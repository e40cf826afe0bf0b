// usage: check-pack PACK.weft...

#include <cstdio>

#include "support/expectation.h"

using namespace weft;

int main(int argc, char** argv) try {
  int passed = 0, failed = 0;
  for (const char* path : std::span(argv, argc).subspan(1)) try {
      const Executable executable = Executable::load(path);
      Context context(executable);
      for (size_t entry = 0;
           const testing::Expectation& each : testing::load_expectations(path, executable)) {
        const std::string fault = each.check(context, executable.entries()[entry++].name);
        if (!fault.empty()) std::printf("%s: %s\n", each.name.c_str(), fault.c_str());
        ++(fault.empty() ? passed : failed);
      }
    } catch (const Error& error) {
      std::printf("%s: %s\n", path, error.what());
      ++failed;
    }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed > 0 || passed == 0;
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
