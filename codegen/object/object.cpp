#include <llvm/IR/Constants.h>
#include <llvm/IR/Verifier.h>

#include "cpu/link.h"
#include "cpu/machine_code.h"
#include "object/interface.h"
#include "weft/ir/diagnostics.h"
#include "weft/runtime/files.h"

namespace weft::codegen::object {
namespace {

// Code reaches data by 32-bit offsets, and the program needs some room too.
constexpr uint64_t max_data_bytes = uint64_t{3} << 29;

void define_data(const Interface& interface, const artifact::Bindings& bindings, llvm::Module& module) {
  uint64_t total = 0;
  for (auto [index, binding] : llvm::enumerate(bindings)) {
    llvm::GlobalVariable* declared = module.getNamedGlobal(interface.data_symbol(index));
    if (declared == nullptr || !binding) continue;
    const Tensor& data = binding->storage();
    total += data.bytes();
    if (total > max_data_bytes)
      fail("an object holds at most {} bytes of weights; save an artifact instead", max_data_bytes);
    llvm::Constant* bytes = llvm::ConstantDataArray::getString(
        module.getContext(), {reinterpret_cast<const char*>(data.raw()), data.bytes()}, /*AddNull=*/false);
    declared->replaceInitializer(bytes);
    declared->setLinkage(llvm::GlobalValue::InternalLinkage);
    declared->setAlignment(llvm::Align(cache_line));
  }
}

/// A larger size would wrap around in a `size_t` or a `ptrdiff_t` of 32 bits.
void expect_addressable(const Interface& interface) {
  uint64_t largest = std::max(interface.state_bytes, interface.scratch_offset + interface.scratch_bytes);
  for (const artifact::Program& entry : interface.artifact.entries)
    for (const Port& port : llvm::concat<const Port>(entry.signature.inputs, entry.signature.outputs))
      largest = std::max<uint64_t>(largest, port.type.bytes());
  if (largest > INT32_MAX)
    fail(
        "in WebAssembly a tensor, the workspace and the state have less than 2 GiB each, but one needs {} "
        "bytes",
        largest);
}

std::string machine_code(const Interface& interface, const artifact::Bindings& bindings,
                         std::span<const Level> levels) {
  cpu::MachineCode code(levels[0].target);
  code.add_text(driver_of(interface, levels));
  for (auto [number, level] : llvm::enumerate(levels)) {
    code.add_kernels(*level.kernels.functions, level.target, interface.kernel_prefix(number));
    for (auto [index, kernel] : llvm::enumerate(level.kernels.table)) {
      llvm::Function* function = code.module().getFunction(interface.kernel_prefix(number) + kernel.symbol);
      interface.kernels.contains(index) ? function->setLinkage(llvm::GlobalValue::InternalLinkage)
                                        : function->eraseFromParent();
    }
  }
  define_data(interface, bindings, code.module());
  code.module().setSourceFileName(interface.prefix);
  std::string faults;
  if (llvm::raw_string_ostream stream(faults); llvm::verifyModule(code.module(), &stream))
    ir::internal_error(faults);
  return std::move(code).object();
}

}  // namespace

void write(const artifact::Snapshot& model, std::span<const Level> levels, const std::filesystem::path& path,
           const ObjectOptions& options) {
  artifact::expect_savable(model.artifact);
  const std::filesystem::path header_path = std::filesystem::path(path).replace_extension(".h");
  if (header_path == path)
    fail("{}: the header gets this name; give the object the extension .o or .so", path.string());
  if (std::error_code absent;
      std::filesystem::is_regular_file(header_path, absent) && !is_generated(files::read(header_path)))
    fail("{}: weft did not write this header, and would replace it; give the object another name",
         header_path.string());
  const Interface interface(model.artifact, model.bindings, levels,
                            options.name.empty() ? path.stem().string() : options.name);
  if (levels[0].target.is_wasm()) expect_addressable(interface);
  const std::string object = machine_code(interface, model.bindings, levels);

  // Neither old file is replaced before both new ones are written.
  files::AtomicWriter header(header_path), file(path);
  header.write(header_of(interface));
  options.shared ? file.write(cpu::link_shared(object, path.filename().string())) : file.write(object);
  file.commit();
  header.commit();
}

}  // namespace weft::codegen::object
