// usage: real-hiprtc LIBRARY SOURCE OPTION...
//
// Fails unless a real hipRTC makes a code object of the source. It is a program of its own because the tests
// load PoCL, which Debian's hipRTC cannot share a process with.

#include <elf.h>

#include <cstring>

#include "gpu/cuda/compiler.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

int main(int count, char** words) try {
  using namespace weft::gpu::cuda;
  if (count < 3) weft::fail("usage: real-hiprtc LIBRARY SOURCE OPTION...");
  const CommonRtcApi api{{"the real hipRTC", {words[1]}}, /*is_hip=*/true};
  const std::string object = Compiler{&api, {words + 3, words + count}, api.binary_size, api.binary}.compile(
      weft::files::read(words[2]));
  Elf64_Ehdr header{};
  std::memcpy(&header, object.data(), std::min(object.size(), sizeof header));
  if (header.e_machine != EM_AMDGPU || header.e_type != ET_DYN) weft::fail("that is no code object");
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
