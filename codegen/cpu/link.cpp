#include "cpu/link.h"

#include <lld/Common/Driver.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/Signals.h>

#include <array>
#include <csignal>
#include <deque>
#include <future>
#include <mutex>
#include <span>

#include "weft/ir/diagnostics.h"
#include "weft/runtime/files.h"
#include "weft/runtime/fork.h"

LLD_HAS_DRIVER(elf)

namespace weft::codegen::cpu {
namespace {

/// A file for the linker, which works only on real ones.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view contents) {
    int descriptor = -1;
    std::error_code error = llvm::sys::fs::createTemporaryFile("weft", "o", descriptor, path_);
    if (!error) {
      remover_.setFile(path_);
      llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
      stream << contents;
      stream.close();
      error = stream.error();
      stream.clear_error();
    }
    if (error)
      fail("cannot write a temporary file for the linker: {}; set TMPDIR to a folder with room",
           error.message());
  }
  const char* path() { return path_.c_str(); }

 private:
  llvm::SmallString<128> path_;
  llvm::FileRemover remover_;
};

/// LLVM takes over the signals of the process, once, when it first writes a file as lld does. This lets it,
/// and gives them back to the host.
void keep_signal_handlers() {
  static bool is_done = false;
  if (std::exchange(is_done, true)) return;
  std::array<struct sigaction, NSIG> handlers{};
  for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &handlers[number]);
  stack_t stack{};  // AddressSanitizer unmaps this thread's when it ends, and dies if it finds LLVM's
  sigaltstack(nullptr, &stack);
  llvm::sys::AddSignalHandler([](void*) {}, nullptr);
  sigaltstack(&stack, nullptr);
  for (int number = 1; number < NSIG; ++number) sigaction(number, &handlers[number], nullptr);
}

/// lld frees its sections only when their thread ends, so each link has a thread of its own.
bool run_linker(llvm::ArrayRef<const char*> arguments, llvm::raw_ostream& messages) try {
  static std::mutex linker;  // lld keeps global state
  const Lock lock(linker);
  const auto link = [&] {
    keep_signal_handlers();
    return lld::lldMain(arguments, messages, messages, {{lld::Gnu, &lld::elf::link}}).retCode == 0;
  };
  return std::async(std::launch::async, link).get();
} catch (const std::system_error& error) {
  fail("cannot start a thread for the linker: {}", error.what());
}

}  // namespace

std::vector<std::byte> link_shared(llvm::ArrayRef<std::string> objects, const std::string& soname) {
  const std::string kind = soname.empty() ? "--no-undefined" : "--soname=" + soname;
  TemporaryFile output("");
  std::vector<const char*> arguments{"ld.lld",      "--shared",    kind.c_str(),
                                     "--strip-all", "--threads=1", "--no-mmap-output-file",
                                     "-o",          output.path()};
  std::deque<TemporaryFile> inputs;
  for (const std::string& object : objects) arguments.push_back(inputs.emplace_back(object).path());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  if (!run_linker(arguments, stream)) fail("cannot link the generated code: {}", messages);
  const std::string image = files::read(output.path());
  const auto bytes = std::as_bytes(std::span(image));
  return {bytes.begin(), bytes.end()};
}

}  // namespace weft::codegen::cpu
