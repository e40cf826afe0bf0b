// libhiprtc.so.6

#include <cstdlib>

#include "cuda/stand_in/image.h"
#include "cuda/stand_in/program.h"
#include "support/temporary.h"
#include "weft/runtime/files.h"

using namespace stand_in;

WEFT_COMMON_RTC_FUNCTIONS(STAND_IN_DECLARE, WEFT_AS_HIP)

namespace {

using weft::fail;

void compile_for_real(const char* file, const std::string& source, const std::vector<std::string>& options) {
  const weft::testing::TemporaryFolder folder;
  const std::filesystem::path input = folder.write("kernels.hip", source), log = folder / "log";
  std::vector<const char*> command{WEFT_REAL_HIPRTC_PROGRAM, file, input.c_str()};
  for (const std::string& option : options) command.push_back(option.c_str());
  if (!run(command, log))
    fail("the real hipRTC, with {}: {}", fmt::join(options, " "), weft::files::read(log));
}

void compile(Program& program, const std::vector<std::string>& options) {
  // The host's compiler is set up to match these.
  for (const char* needed : {"-ffp-contract=off", "-fno-strict-aliasing"})
    if (std::ranges::count(options, needed) == 0) fail("the stand-in needs {}", needed);
  const auto gpu = std::ranges::find_if(amd_gpus, [&](const AmdGpu& each) {
    return std::ranges::count(options, fmt::format("--offload-arch={}", each.architecture)) > 0;
  });
  if (gpu == std::end(amd_gpus)) fail("the stand-in needs --offload-arch, with the architecture of a device");
  program.binary = make_cubin(program.source, gpu->number);
  if (const char* file = std::getenv("WEFT_TEST_HIPRTC"); file != nullptr && *file != '\0')
    compile_for_real(file, program.source, options);
}

}  // namespace

extern "C" {

// The real one says so in ROCm 5 and 6.
Status hiprtcVersion(int* major, int* minor) {
  *major = 9;
  *minor = 0;
  return 0;
}

const char* hiprtcGetErrorString(Status status) {
  return status == compilation_failed ? "HIPRTC_ERROR_COMPILATION" : "HIPRTC_ERROR_INVALID_INPUT";
}

Status hiprtcCompileProgram(Program* program, int count, const char* const* options) {
  return compiling(*program, [&] { compile(*program, {options, options + count}); });
}

}  // extern "C"

STAND_IN_EXPORT(hiprtcCreateProgram, create_program)
STAND_IN_EXPORT(hiprtcDestroyProgram, destroy_program)
STAND_IN_EXPORT(hiprtcGetProgramLogSize, size_of_text<&Program::log>)
STAND_IN_EXPORT(hiprtcGetProgramLog, copy_text<&Program::log>)
STAND_IN_EXPORT(hiprtcGetCodeSize, size_of_text<&Program::binary>)
STAND_IN_EXPORT(hiprtcGetCode, copy_text<&Program::binary>)
