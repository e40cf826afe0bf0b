#include "plan/fingerprint.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/Support/xxhash.h>

namespace weft::codegen {

uint64_t fingerprint_of(ir::Function prepare, const Target& target) {
  mlir::OwningOpRef<ir::Function> copy = prepare.clone();
  copy->setName("prepare");
  // Variables are numbered as they first appear, which is the order of a program's reads and of its writes.
  llvm::StringMap<size_t> numbers;
  const auto number = [&](auto op) {
    op.setVariable(std::to_string(numbers.try_emplace(op.getVariable(), numbers.size()).first->second));
  };
  llvm::for_each(copy->getOps<ir::ReadOp>(), number);
  llvm::for_each(copy->getOps<ir::AssignOp>(), number);
  copy->walk([](ir::KernelOp kernel) { kernel.removeNotesAttr(); });

  // These may change the last bits.
  std::string text = fmt::format("{} {} {}\n", target.level, target.has_tensor_cores, target.allows_tf32);
  llvm::raw_string_ostream stream(text);
  copy->print(stream, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
  return llvm::xxh3_64bits(text) | 1;
}

}  // namespace weft::codegen
