#pragma once

// Passes give what they make of an op that op's location, so a number in the location leads back to it.

#include <optional>
#include <string>
#include <vector>

#include "weft/ir/module.h"
#include "weft/report.h"

namespace weft::codegen {

/// The name of each of a function's values in the text of its module, such as "%arg0", "%12" or "%3#1".
llvm::DenseMap<mlir::Value, std::string> value_names(ir::Function function);

/// An op's mnemonic, and for a reduction or a comparison its kind.
std::string title_of(mlir::Operation* op);

/// The file, the line and the name in a location.
Origin origin_at(mlir::Location location);

/// Numbers the locations of the entries' ops, and returns what the numbers stand for.
std::vector<Origin> number_origins(const ir::Module& module);

/// The number in a location, if it has one.
std::optional<size_t> origin_number(mlir::Location location);

}  // namespace weft::codegen
