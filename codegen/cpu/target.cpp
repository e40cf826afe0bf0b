#include "weft/codegen/target.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include "weft/runtime/fail.h"

namespace weft::codegen {
namespace {

llvm::StringMap<bool> features_of(const std::string& cpu) {
  if (cpu.empty()) return llvm::sys::getHostCPUFeatures();
  if (llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) == llvm::X86::CK_None)
    fail("'{}' is not an x86-64 processor that LLVM knows; try x86-64-v3 (AVX2) or x86-64-v4 (AVX-512)", cpu);
  llvm::SmallVector<llvm::StringRef> names;
  llvm::X86::getFeaturesForCPU(cpu, names);
  llvm::StringMap<bool> features;
  for (llvm::StringRef name : names) {
    features[name] = true;
    llvm::X86::updateImpliedFeatures(name, true, features);
  }
  return features;
}

}  // namespace

Target Target::from(const CompileOptions& options) {
  if (options.target != "cpu") fail("there is no target named '{}'; this weft has: cpu", options.target);
  const std::string& cpu = options.cpu;
  const llvm::StringMap<bool> features = features_of(cpu);
  const auto has_all = [&](std::initializer_list<const char*> names) {
    return llvm::all_of(names, [&](const char* name) { return features.lookup(name); });
  };
  if (!has_all({"avx2", "fma", "f16c", "bmi2"}))
    fail("weft needs an x86-64 processor with AVX2 and FMA, and {} lacks them",
         cpu.empty() ? "this one" : cpu);

  Target target{"x86_64-unknown-linux-gnu", "x86-64-v3",
                cpu.empty() ? llvm::sys::getHostCPUName().str() : cpu};
  if (has_all({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"})) {
    target.level = "x86-64-v4";
  }
  const int vector_bits = options.vector_bits != 0      ? options.vector_bits
                          : target.level == "x86-64-v4" ? 512
                                                        : 256;
  if (vector_bits != 256 && vector_bits != 512)
    fail("vector_bits is {}, but must be 256 or 512", vector_bits);
  if (vector_bits == 512) {
    target.vector_bytes = 64;
    target.vector_registers = 32;
    target.has_cheap_masks = true;
    target.level2_bytes = 1 << 20;
  }
  return target;
}

}  // namespace weft::codegen
