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

llvm::Triple::ArchType architecture_of(const CompileOptions& options) {
  if (options.triple.empty()) return host_architecture();
  const llvm::Triple triple(llvm::Triple::normalize(options.triple));
  const bool is_linux = triple.isOSLinux() || options.triple == triple.getArchName();
  if (!is_linux || triple.isX32() ||
      (triple.getArch() != llvm::Triple::x86_64 && triple.getArch() != llvm::Triple::aarch64))
    fail("cannot generate code for '{}'; the triples are x86_64-linux-gnu and aarch64-linux-gnu",
         options.triple);
  if (options.cpu == "native" && triple.getArch() != host_architecture())
    fail("this machine's processor is not one of {}", options.triple);
  return triple.getArch();
}

Target neon(const std::string& cpu, int vector_bits) {
  if (vector_bits != 0 && vector_bits != 128)
    fail("vector_bits is {}, but must be 128 on aarch64", vector_bits);
  Target target{"aarch64-unknown-linux-gnu", "aarch64", "generic", 16, 32};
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

Target x86(const std::string& cpu, int asked_bits) {
  const llvm::StringMap<bool> features = features_of(cpu);
  const auto has_all = [&](std::initializer_list<const char*> names) {
    return llvm::all_of(names, [&](const char* name) { return features.lookup(name); });
  };
  if (!has_all({"avx2", "fma", "f16c", "bmi2"}))
    fail("weft needs an x86-64 processor with AVX2 and FMA, and {} lacks them",
         cpu.empty() ? "this one" : cpu);

  const bool has_avx512 = has_all({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"});
  Target target{"x86_64-unknown-linux-gnu", has_avx512 ? "x86-64-v4" : "x86-64-v3"};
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
  const llvm::Triple::ArchType architecture = architecture_of(options);
  const std::string cpu = options.cpu == "native" ? "" : options.cpu;
  if (architecture == llvm::Triple::aarch64)
    return neon(cpu.empty() && architecture != host_architecture() ? "aarch64" : cpu, options.vector_bits);
  return x86(cpu.empty() && architecture != host_architecture() ? "x86-64-v3" : cpu, options.vector_bits);
}

std::vector<Target> targets_for(const CompileOptions& options) {
  if (options.target != "cpu") return gpu::targets_for(options);
  if (!options.cpu.empty() || options.vector_bits != 0) return {target_for(options)};
  if (architecture_of(options) == llvm::Triple::aarch64) return {neon("aarch64-dot", 0), neon("aarch64", 0)};
  return {x86("x86-64-v4-bf16", 0), x86("x86-64-v4-vnni", 0), x86("x86-64-v4", 0), x86("x86-64-v3-vnni", 0),
          x86("x86-64-v3", 0)};
}

}  // namespace weft::codegen
