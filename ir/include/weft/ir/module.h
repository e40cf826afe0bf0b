#pragma once

#include <llvm/ADT/StringMap.h>

#include <memory>
#include <string>
#include <vector>

#include "weft/executable.h"
#include "weft/ir/ops.h"
#include "weft/variable.h"

namespace weft::ir {

/// The argument and result attributes with the members of a `Port`.
inline constexpr llvm::StringLiteral port_name = "weft.name", port_axes = "weft.axes", port_pad = "weft.pad",
                                     port_columns = "weft.columns";
/// The attribute with an entry's name, where that is not its function's.
inline constexpr llvm::StringLiteral entry_name = "weft.entry";
/// The attribute that marks a function as a prepare program.
inline constexpr llvm::StringLiteral prepare_marker = "weft.prepare";
/// The attribute of an entry that may run but not be saved, with the error's message.
inline constexpr llvm::StringLiteral save_error = "weft.save_error";

/// The unit of compilation: named entries over one set of variables. The data of variables and large
/// constants stays in a table beside the IR.
class Module {
 public:
  /// An empty module in a context of its own.
  Module();
  /// Parses and verifies text. Variables have no data until they are bound.
  static Module parse(std::string_view text, const std::string& filename);

  /// A copy of the IR that shares the context and the data. Use the two from one thread at a time.
  Module clone() const;

  mlir::ModuleOp op() const { return *op_; }
  mlir::MLIRContext* context() const { return context_.get(); }

  /// The functions that users call.
  std::vector<Function> entries() const;
  /// The entry with this name, which may be empty if all have one. Of several, it is the one that takes these
  /// types.
  Function entry(std::string_view name, const std::vector<TensorType>& inputs) const;
  Function add_function(std::string_view name, mlir::Location location);

  /// Declares a variable under `name`, with a suffix if that is taken. `flags` are its unit attributes.
  VariableOp declare(std::string_view name, mlir::Type type, llvm::ArrayRef<llvm::StringRef> flags);
  VariableOp variable(llvm::StringRef name) const;
  void erase(VariableOp variable);
  void bind(VariableOp variable, Variable data);
  /// The data of a variable. Throws if it has none.
  const Variable& data(llvm::StringRef name) const;

  /// Throws unless the module follows every rule of the dialect.
  void verify() const;
  /// Text that `parse` reads.
  std::string print(bool with_locations) const;

 private:
  Module(std::shared_ptr<mlir::MLIRContext> context, mlir::OwningOpRef<mlir::ModuleOp> op);
  std::string unused_name(std::string_view name);

  std::shared_ptr<mlir::MLIRContext> context_;  // outlives op_
  mlir::OwningOpRef<mlir::ModuleOp> op_;
  llvm::StringMap<VariableOp> variables_;
  llvm::StringMap<Variable> data_;
  llvm::StringMap<unsigned> suffixes_;
  VariableOp last_variable_;
};

Signature signature_of(Function entry);
mlir::Value add_input(Function entry, const Port& port, mlir::Location location);
/// Add many at once: the context keeps each type and each list of ports that an entry has ever had.
void add_outputs(Function entry, llvm::ArrayRef<Port> ports, mlir::ValueRange values);
inline void add_output(Function entry, const Port& port, mlir::Value value) {
  add_outputs(entry, port, value);
}

}  // namespace weft::ir
