// libnvrtc.so.13

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <utility>
#include <vector>

#include "cuda/stand_in/image.h"
#include "cuda/stand_in/program.h"
#include "gpu/cuda/compiler.h"
#include "weft/runtime/fail.h"

using namespace stand_in;

WEFT_NVRTC_FUNCTIONS(STAND_IN_DECLARE)

namespace {

using weft::fail;

constexpr int architectures[] = {75, 80, 86, 89, 90, 100, 120};
constexpr std::string_view architecture_option = "--gpu-architecture=";

void compile_for_real(const std::string& source, std::vector<std::string> options) {
  if (*WEFT_REAL_NVRTC == '\0') fail("WEFT_TEST_NVRTC is set, but this build found no NVRTC");
  static const auto* const real = new NvrtcApi{{{"the real NVRTC", {WEFT_REAL_NVRTC}}}};
  const std::string target = options.back();
  // Since 12.9 it keeps a cache by way of the driver, and would take the stand-in for one.
  if (int major = 0, minor = 0;
      real->version(&major, &minor) == 0 && std::pair(major, minor) >= std::pair(12, 9))
    options.emplace_back("--no-cache");
  try {
    Compiler{real, options, real->binary_size, real->binary}.compile(source);
  } catch (const weft::Error& error) {
    fail("the real NVRTC, with {}: {}", target, error.what());
  }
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
    program.binary = make_cubin(program.source, architecture);
  else
    program.ptx = make_ptx(program.source, architecture);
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

Status nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  return compiling(*program, [&] { compile(*program, {options, options + count}); });
}

STAND_IN_EXPORT(nvrtcCreateProgram, create_program)
STAND_IN_EXPORT(nvrtcDestroyProgram, destroy_program)
STAND_IN_EXPORT(nvrtcGetProgramLogSize, size_of_text<&Program::log>)
STAND_IN_EXPORT(nvrtcGetProgramLog, copy_text<&Program::log>)
STAND_IN_EXPORT(nvrtcGetCUBINSize, size_of_text<&Program::binary>)
STAND_IN_EXPORT(nvrtcGetCUBIN, copy_text<&Program::binary>)
STAND_IN_EXPORT(nvrtcGetPTXSize, size_of_text<&Program::ptx>)
STAND_IN_EXPORT(nvrtcGetPTX, copy_text<&Program::ptx>)

}  // extern "C"
