// libnvrtc.so.13

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <utility>
#include <vector>

#include "cuda/stand_in/image.h"
#include "weft/runtime/fail.h"

struct weft::gpu::cuda::Program {
  std::string source, log, cubin, ptx;
};

using namespace stand_in;

WEFT_NVRTC_FUNCTIONS(STAND_IN_DECLARE)

namespace {

using weft::fail;

constexpr Status invalid_input = 3, compilation_failed = 6;
constexpr int architectures[] = {75, 80, 86, 89, 90, 100, 120};
constexpr std::string_view architecture_option = "--gpu-architecture=";

void compile_for_real(const std::string& source, const std::vector<std::string>& options) {
  if (*WEFT_REAL_NVRTC == '\0') fail("WEFT_TEST_NVRTC is set, but this build found no NVRTC");
  static const auto* const real = new NvrtcApi{{"the real NVRTC", {WEFT_REAL_NVRTC}}};
  std::vector<const char*> words(options.size());
  std::ranges::transform(options, words.begin(), [](const std::string& option) { return option.c_str(); });
  // Since 12.9 it keeps a cache by way of the driver, and would take the stand-in for one.
  if (int major = 0, minor = 0;
      real->version(&major, &minor) == 0 && std::pair(major, minor) >= std::pair(12, 9))
    words.push_back("--no-cache");
  Program* program = nullptr;
  if (real->create(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr) != 0)
    fail("the real NVRTC cannot create a program");
  const Status status = real->compile(program, words.size(), words.data());
  size_t bytes = 0;
  real->log_size(program, &bytes);
  std::string log(bytes, '\0');
  real->log(program, log.data());
  real->destroy(&program);
  if (status != 0)
    fail("the real NVRTC, with {}: {}\n{}", options.back(), real->error_text(status), log.c_str());
}

void compile(Program& program, std::vector<std::string> options) {
  // The host's compiler is set up to match these.
  for (const char* needed : {"--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"})
    if (std::ranges::count(options, needed) == 0) fail("the stand-in needs {}", needed);
  const auto option = std::ranges::find_if(
      options, [](const std::string& each) { return each.starts_with(architecture_option); });
  if (option == options.end()) fail("the stand-in needs {}", architecture_option);
  const std::string target = option->substr(architecture_option.size());
  options.erase(option);
  const int architecture = std::stoi(target.substr(target.find('_') + 1));
  if (std::ranges::count(architectures, architecture) == 0) fail("the architecture {} is unknown", target);

  const char* wanted = std::getenv("WEFT_TEST_NVRTC");
  std::istringstream list(wanted == nullptr ? "" : wanted);
  options.emplace_back();
  for (std::string number; std::getline(list, number, ',');) {
    // An older GPU gets another source in place of one with the instruction for bytes.
    if (std::stoi(number) < 80 && architecture >= 80 && program.source.find("m16n8k32") != std::string::npos)
      continue;
    options.back() = fmt::format("{}sm_{}", architecture_option, number);
    compile_for_real(program.source, options);
  }
  if (target.starts_with("sm_"))
    program.cubin = make_cubin(program.source, architecture);
  else
    program.ptx = make_ptx(program.source, architecture);
}

Status give_size(size_t value, size_t* size) {
  *size = value;
  return 0;
}

Status give(std::string_view bytes, char* place) {
  std::ranges::copy(bytes, place);
  return 0;
}

}  // namespace

extern "C" {

Status nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = 0;
  return 0;
}

const char* nvrtcGetErrorString(Status status) {
  return status == compilation_failed ? "NVRTC_ERROR_COMPILATION" : "NVRTC_ERROR_INVALID_INPUT";
}

Status nvrtcGetNumSupportedArchs(int* count) {
  *count = std::ssize(architectures);
  return 0;
}

Status nvrtcGetSupportedArchs(int* list) {
  std::ranges::copy(architectures, list);
  return 0;
}

Status nvrtcCreateProgram(Program** program, const char* source, const char*, int headers, const char* const*,
                          const char* const*) {
  if (source == nullptr || headers != 0) return invalid_input;
  *program = new Program{source};
  return 0;
}

Status nvrtcDestroyProgram(Program** program) {
  delete *program;
  *program = nullptr;
  return 0;
}

Status nvrtcCompileProgram(Program* program, int count, const char* const* options) try {
  guarded([] { ++counters().compilations; });
  compile(*program, {options, options + count});
  return 0;
} catch (const std::exception& error) {
  program->log = error.what();
  return compilation_failed;
}

Status nvrtcGetProgramLogSize(Program* program, size_t* size) {
  return give_size(program->log.size() + 1, size);
}
Status nvrtcGetProgramLog(Program* program, char* log) { return give(program->log + '\0', log); }
Status nvrtcGetCUBINSize(Program* program, size_t* size) { return give_size(program->cubin.size(), size); }
Status nvrtcGetCUBIN(Program* program, char* cubin) { return give(program->cubin, cubin); }
Status nvrtcGetPTXSize(Program* program, size_t* size) { return give_size(program->ptx.size(), size); }
Status nvrtcGetPTX(Program* program, char* ptx) { return give(program->ptx, ptx); }

}  // extern "C"
