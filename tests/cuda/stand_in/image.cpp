#include "cuda/stand_in/image.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "cuda/stand_in/block.h"
#include "cuda/stand_in/translate.h"
#include "support/temporary.h"
#include "weft/runtime/files.h"

namespace stand_in {
namespace {

using weft::testing::TemporaryFolder;

constexpr std::string_view ptx_mark = "// stand-in PTX ";
constexpr std::string_view cubin_mark = "stand-in cubin!";

/// The source and a shared object follow it.
struct CubinHeader {
  char mark[16];
  size_t stamp, architecture, source_bytes, object_bytes;
};

/// Tells a cubin that another build of the stand-in left in a cache.
size_t stamp_of(const std::string& source) {
  static const std::string* const headers =
      new std::string(weft::files::read(WEFT_STAND_IN_SOURCES "/prelude.h") +
                      weft::files::read(WEFT_STAND_IN_SOURCES "/host.h"));
  return std::hash<std::string>()(*headers + translate(source));
}

/// A shared object, which takes the C math functions from the process.
std::string compile(const std::string& source, int architecture, bool is_optimized) {
  const TemporaryFolder folder;
  const std::filesystem::path input =
                                  folder.write("kernels.cpp", "#line 1 \"kernels.cu\"\n" + translate(source)),
                              output = folder / "kernels.so", log = folder / "log";
  const char* prelude = WEFT_STAND_IN_SOURCES "/prelude.h";
  const std::string macro =
      is_amd(architecture) ? "-DSTAND_IN_FOR_AMD" : fmt::format("-D__CUDA_ARCH__={}0", architecture);
  if (!run({WEFT_STAND_IN_COMPILER,
            is_optimized ? "-O2" : "-O0",
            is_optimized ? "-march=native" : "-mf16c",
            "-std=c++17",
            "-w",
            macro.c_str(),
            "-nostdinc",
            "-include",
            prelude,
            "-ffp-contract=off",
            "-fno-strict-aliasing",
            "-fno-math-errno",
            "-fno-exceptions",
            "-fno-asynchronous-unwind-tables",
            "-fsanitize=alignment,array-bounds",
            "-fsanitize-trap=all",
            "-fPIC",
            "-shared",
            "-nostdlib",
            "-Wl,-Bsymbolic",
            input.c_str(),
            "-o",
            output.c_str()},
           log))
    weft::fail("{}", weft::files::read(log));
  return weft::files::read(output);
}

}  // namespace

bool run(std::vector<const char*> command, const std::filesystem::path& log) {
  command.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, command[0], &actions, nullptr, const_cast<char**>(command.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) weft::fail("cannot run {}: {}", command[0], std::strerror(error));
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status == 0;
}

std::string make_cubin(const std::string& source, int architecture) {
  const std::string object = compile(source, architecture, /*is_optimized=*/false);
  CubinHeader header{{}, stamp_of(source), static_cast<size_t>(architecture), source.size(), object.size()};
  cubin_mark.copy(header.mark, sizeof header.mark);
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + source + object;
}

std::string make_ptx(const std::string& source, int architecture) {
  compile(source, architecture, /*is_optimized=*/false);
  return fmt::format("{}{}\n{}{}", ptx_mark, architecture, source, '\0');
}

}  // namespace stand_in

namespace weft::gpu::cuda {

using namespace stand_in;

Image::Image(const char* binary, const Context& context)
    : context(context), architecture_(context.architecture) {
  if (const std::string_view text = binary; text.starts_with(ptx_mark)) {
    architecture_ = std::stoi(binary + ptx_mark.size());
    require(architecture_ <= context.architecture, no_binary_for_gpu, "the PTX is for a later architecture");
    source_ = text.substr(text.find('\n') + 1);
    load(compile(source_, architecture_, /*is_optimized=*/false));
    return;
  }
  require(binary == cubin_mark, invalid_image, "that is neither a cubin nor PTX");
  CubinHeader header{};
  std::memcpy(&header, binary, sizeof header);
  source_.assign(binary + sizeof header, header.source_bytes);
  require(header.stamp == stamp_of(source_), invalid_image,
          "the cubin is from another build of the stand-in");
  require(std::cmp_equal(header.architecture, context.architecture), no_binary_for_gpu,
          "the cubin is for another architecture");
  load({binary + sizeof header + header.source_bytes, header.object_bytes});
}

void Image::load(std::string_view object) {
  const TemporaryFolder folder;
  void* library = dlopen(folder.write("kernels.so", object).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Failure(invalid_image, dlerror());
  library_ = {library, dlclose};
  *static_cast<const Host**>(dlsym(library, "stand_in_host")) = &host();
  for (auto& [name, function] : functions_) function.entry = entry_of(name);
}

const Entry* Image::entry_of(const std::string& name) const {
  const void* entry = dlsym(library_.get(), ("stand_in_" + name).c_str());
  require(entry != nullptr && dlsym(library_.get(), name.c_str()) != nullptr, not_found,
          "the module has no such extern \"C\" kernel");
  return static_cast<const Entry*>(entry);
}

Function& Image::function(const std::string& name) {
  return functions_.try_emplace(name, Function{this, name, entry_of(name)}).first->second;
}

void Image::charge(std::chrono::steady_clock::duration time) {
  using namespace std::chrono_literals;
  time_ += time;
  if (is_optimized_ || time_ < 200ms + 20us * source_.size()) return;
  is_optimized_ = true;
  load(compile(source_, architecture_, /*is_optimized=*/true));
}

}  // namespace weft::gpu::cuda
