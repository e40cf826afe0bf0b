#include "support/other_systems.h"

#include <doctest/doctest.h>

#include "support/shell.h"
#include "weft/compile.h"

namespace weft::testing {
namespace {

// All tensors lie in one array, which the program reads from a file and writes back after the calls.
constexpr std::string_view program = R"(
#include "m.h"
#ifdef M_STATE_BYTES
static _Alignas(64) char state[M_STATE_BYTES];
#define STATE , (m_reset(state), state)
#else
#define STATE
#endif
static _Alignas(64) char workspace[M_PARALLEL_WORKSPACE_BYTES(3)];
void backwards(void *user, int count, void (*job)(void *, int), void *argument) {{
  while (count-- > 0) job(argument, count);
}}
_Alignas(64) char tensors[{bytes}];
#define AT(offset) (void *)(tensors + offset)
int run(void) {{
  __builtin_memset(workspace, 255, sizeof workspace);
  return 0{calls};
}}
#ifdef MICROSOFT
/* What Microsoft's C library would define. Its stack probe is called as MinGW's is. */
int _fltused;
__asm__(".text; .globl __chkstk; __chkstk: jmp ___chkstk_ms");
#endif
#ifdef _WIN32
#include <stdio.h>
int main(void) {{
  FILE *file = fopen("tensors", "r+b");
  if (!fread(tensors, sizeof tensors, 1, file) || run()) return 1;
  rewind(file);
  return !fwrite(tensors, sizeof tensors, 1, file) || fclose(file);
}}
#endif
)";

constexpr std::string_view node_host = R"(
const fs = require("fs"), bytes = fs.readFileSync("tensors");
const { memory, tensors, run } = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync("main.wasm"))).exports;
const shared = new Uint8Array(memory.buffer, tensors.value, bytes.length);
shared.set(bytes);
process.exitCode = run() ? 1 : 0;
fs.writeFileSync("tensors", shared);
)";

// Neither a C library nor the compiler's is linked, so the object can need nothing.
constexpr const char* under_node =
    "clang-22 --target=wasm32 -nostdlib -Wall -Werror -Wl,--no-entry,--export=run,--export=tensors main.c "
    "m.o "
    "-o main.wasm && node host.js";

/// Wine's folder takes seconds to make, so it is kept.
std::string under_wine(std::string_view flags) {
  return fmt::format(
      "x86_64-w64-mingw32-gcc -Wall -Werror main.c m.o {} -o main.exe && export WINEDEBUG=-all "
      "WINEPREFIX=\"${{XDG_CACHE_HOME:-$HOME/.cache}}/weft/wine\" && mkdir -p \"$WINEPREFIX\" && wine "
      "main.exe 2>/dev/null",
      flags);
}

std::string first_missing(std::initializer_list<const char*> programs) {
  const TemporaryFolder folder;
  for (const char* name : programs)
    if (run_in(folder, fmt::format("command -v {}", name)).status != 0) return name;
  return "";
}

}  // namespace

const std::vector<Device>& other_systems() {
  static const std::string lacks_wine = first_missing({"x86_64-w64-mingw32-gcc", "wine"});
  static const std::vector<Device> table = {
      {"wasm", {.triple = "wasm32", .verify_passes = true}, first_missing({"clang-22", "node"}), under_node},
      {"windows-gnu", {.triple = "x86_64-windows-gnu", .verify_passes = true}, lacks_wine, under_wine("")},
      {"windows-msvc",
       {.triple = "x86_64-windows-msvc", .verify_passes = true},
       lacks_wine,
       under_wine("-DMICROSOFT")}};
  return table;
}

bool is_other_system(const Device& device) {
  return !device.options.triple.empty() && device.options.triple.find("linux") == std::string::npos;
}

void check_object(const Graph& graph, const std::vector<Expectation>& expectations, const Device& device) {
  const TemporaryFolder folder;
  compile_object(graph, folder / "m.o", {}, device.options);

  std::string memory, calls;
  std::vector<size_t> output_offsets;
  const auto place = [&](const Tensor& tensor, bool is_output) {
    memory.resize(memory.size() / 64 * 64 + 128, '\x5a');
    calls += fmt::format(", AT({})", memory.size());
    if (is_output) output_offsets.push_back(memory.size());
    // An output starts out wrong in every bit.
    for (const std::byte byte : tensor.raw_span()) memory += static_cast<char>(is_output ? ~byte : byte);
  };
  for (size_t i = 0; i < expectations.size(); ++i) {
    calls += fmt::format("\n    | m_run{}{} STATE", expectations.size() == 1 ? "" : fmt::format("_case{}", i),
                         i % 2 == 0 ? "(workspace" : "_parallel(workspace, backwards, 0, 3");
    for (const Tensor& input : expectations[i].inputs) place(input, false);
    for (const Tensor& output : expectations[i].outputs) place(output, true);
    calls += ")";
  }
  memory.append(64, '\x5a');
  folder.write("tensors", memory);
  folder.write("host.js", node_host);
  folder.write("main.c", fmt::format(fmt::runtime(program), fmt::arg("bytes", memory.size()),
                                     fmt::arg("calls", calls)));
  output_of(folder, device.checker);

  const std::string after = files::read(folder / "tensors");
  REQUIRE(after.size() == memory.size());
  for (auto offset = output_offsets.begin(); const Expectation& each : expectations) {
    Tensors results;
    for (const Tensor& output : each.outputs) {
      const Tensor& result = results.emplace_back(Tensor::uninitialized(output.type()));
      after.copy(reinterpret_cast<char*>(result.raw()), result.bytes(), *offset);
      after.copy(memory.data() + *offset, result.bytes(), *offset);
      ++offset;
    }
    INFO(each.name, " on ", device.name);
    CHECK(each.judge(results) == "");
  }
  CHECK_MESSAGE((after == memory), "it wrote outside its outputs");
}

}  // namespace weft::testing
