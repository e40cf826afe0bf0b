#pragma once

// What the stand-ins for NVRTC and hipRTC both do.

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "cuda/stand_in/machine.h"
#include "weft/runtime/fail.h"

struct weft::gpu::cuda::Program {
  std::string source, log, binary, ptx;
};

namespace stand_in {

inline constexpr Status invalid_input = 3, compilation_failed = 6;

inline Status create_program(Program** program, const char* source, const char* /*name*/, int headers,
                             const char* const* /*texts*/, const char* const* /*names*/) {
  if (source == nullptr || headers != 0) return invalid_input;
  *program = new Program{source, {'\0'}};
  return 0;
}

inline Status destroy_program(Program** program) {
  delete *program;
  *program = nullptr;
  return 0;
}

/// What `compile` throws goes into the log.
Status compiling(Program& program, const auto& compile) try {
  guarded([] { ++counters().compilations; });
  compile();
  return 0;
} catch (const std::exception& error) {
  program.log = std::string(error.what()) + '\0';
  return compilation_failed;
}

template <std::string Program::* text>
Status size_of_text(Program* program, size_t* size) {
  *size = (program->*text).size();
  return 0;
}

template <std::string Program::* text>
Status copy_text(Program* program, char* place) {
  std::ranges::copy(program->*text, place);
  return 0;
}

}  // namespace stand_in
