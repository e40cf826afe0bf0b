#include "weft/codegen/target.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include "gpu/target.h"
#include "weft/runtime/fail.h"

namespace weft::codegen {
namespace {

llvm::StringMap<bool> features_of(const std::string& cpu) {
  if (cpu.empty()) return llvm::sys::getHostCPUFeatures();
  if (const Target named{.level = cpu}; named.is_x86() && named.has_byte_dots()) {
    llvm::StringMap<bool> features = features_of(named.base_level());
    features[features.lookup("avx512f") ? "avx512vnni" : "avxvnni"] = true;
    features["avx512bf16"] = named.has_bf16();
    return features;
  }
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

llvm::Triple::ArchType host_architecture() { return llvm::Triple(llvm::sys::getProcessTriple()).getArch(); }

/// One spelling for each system that code can be generated for, or else an empty one.
std::string canonical_triple(const std::string& name) {
  const llvm::Triple triple(llvm::Triple::normalize(name));
  const bool is_linux = triple.isOSLinux() || name == triple.getArchName();
  switch (triple.getArch()) {
    case llvm::Triple::x86_64:
      if (triple.isWindowsMSVCEnvironment()) return "x86_64-pc-windows-msvc";
      if (triple.isWindowsGNUEnvironment()) return "x86_64-w64-windows-gnu";
      return is_linux && !triple.isX32() ? "x86_64-unknown-linux-gnu" : "";
    case llvm::Triple::aarch64:
      if (triple.isMacOSX() && !triple.isArm64e()) return "arm64-apple-macosx11.0.0";
      return is_linux ? "aarch64-unknown-linux-gnu" : "";
    case llvm::Triple::wasm32: return "wasm32-unknown-unknown";
    default: return "";
  }
}

llvm::Triple triple_of(const CompileOptions& options) {
  const std::string name = options.triple.empty() ? llvm::sys::getProcessTriple() : options.triple;
  const llvm::Triple triple(canonical_triple(name));
  if (triple.str().empty())
    fail(
        "cannot generate code for '{}'; the triples are x86_64-linux-gnu and aarch64-linux-gnu, and for an "
        "object "
        "also x86_64-windows-msvc, x86_64-windows-gnu, arm64-apple-macos and wasm32",
        name);
  if (options.cpu == "native" && triple.getArch() != host_architecture())
    fail("this machine's processor is not one of {}", name);
  return triple;
}

Target wasm(const llvm::Triple& triple, const std::string& cpu, int vector_bits) {
  if (vector_bits != 0 && vector_bits != 128)
    fail("vector_bits is {}, but must be 128 on wasm32", vector_bits);
  if (!cpu.empty() && cpu != "wasm32") fail("WebAssembly has no processor '{}'; name none", cpu);
  // The engine may have no more registers than x86-64's 16.
  return {triple.str(), "wasm32", "generic", 16, 16};
}

Target neon(const llvm::Triple& triple, const std::string& cpu, int vector_bits) {
  if (vector_bits != 0 && vector_bits != 128)
    fail("vector_bits is {}, but must be 128 on aarch64", vector_bits);
  Target target{triple.str(), "aarch64", "generic", 16, 32};
  bool has_dots = cpu.empty() ? features_of(cpu).lookup("dotprod") : cpu == "aarch64-dot";
  if (!cpu.empty() && cpu != "aarch64" && !has_dots) {
    const auto known = llvm::AArch64::parseCpu(cpu);
    if (!known) fail("'{}' is not an aarch64 processor that LLVM knows; try cortex-a76 or neoverse-n1", cpu);
    target.tuning = cpu;
    has_dots = known->getImpliedExtensions().test(llvm::AArch64::AEK_DOTPROD);
  }
  if (has_dots) target.level += "-dot";
  return target;
}

Target x86(const llvm::Triple& triple, const std::string& cpu, int asked_bits) {
  const llvm::StringMap<bool> features = features_of(cpu);
  const auto has_all = [&](std::initializer_list<const char*> names) {
    return llvm::all_of(names, [&](const char* name) { return features.lookup(name); });
  };
  if (!has_all({"avx2", "fma", "f16c", "bmi2"}))
    fail("weft needs an x86-64 processor with AVX2 and FMA, and {} lacks them",
         cpu.empty() ? "this one" : cpu);

  const bool has_avx512 = has_all({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"});
  Target target{triple.str(), has_avx512 ? "x86-64-v4" : "x86-64-v3"};
  if (has_avx512 && has_all({"avx512vnni"})) target.level += has_all({"avx512bf16"}) ? "-bf16" : "-vnni";
  if (!has_avx512 && has_all({"avxvnni"})) target.level += "-vnni";
  // Tuning for the host gains nothing that can be measured, and would make a file depend on where it was
  // compiled.
  target.tuning = cpu.empty() || cpu == target.level ? target.base_level() : cpu;
  const int vector_bits = asked_bits != 0 ? asked_bits : has_avx512 ? 512 : 256;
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

}  // namespace

Target target_for(const CompileOptions& options) {
  if (options.target != "cpu") return gpu::targets_for(options).front();
  const llvm::Triple triple = triple_of(options);
  std::string cpu = options.cpu == "native" ? "" : options.cpu;
  if (triple.isWasm()) return wasm(triple, cpu, options.vector_bits);
  // Every Mac with such a processor has dot products.
  if (cpu.empty() && triple.isMacOSX()) cpu = "aarch64-dot";
  if (cpu.empty() && triple.getArch() != host_architecture()) cpu = triple.isX86() ? "x86-64-v3" : "aarch64";
  return triple.isX86() ? x86(triple, cpu, options.vector_bits) : neon(triple, cpu, options.vector_bits);
}

std::vector<Target> targets_for(const CompileOptions& options) {
  if (options.target != "cpu") return gpu::targets_for(options);
  const llvm::Triple triple = triple_of(options);
  if (!options.cpu.empty() || options.vector_bits != 0 || triple.isWasm() || triple.isMacOSX())
    return {target_for(options)};
  if (triple.isAArch64()) return {neon(triple, "aarch64-dot", 0), neon(triple, "aarch64", 0)};
  std::vector<Target> targets;
  for (const char* level : {"x86-64-v4-bf16", "x86-64-v4-vnni", "x86-64-v4", "x86-64-v3-vnni", "x86-64-v3"})
    targets.push_back(x86(triple, level, 0));
  return targets;
}

}  // namespace weft::codegen
