#include "weft/ir/diagnostics.h"

#include <llvm/Support/Path.h>
#include <mlir/IR/Diagnostics.h>

#include "weft/printable.h"

namespace weft::ir {

std::string describe(mlir::Location location) {
  std::string text;
  if (auto line = location->findInstanceOf<mlir::FileLineColLoc>())
    text = llvm::sys::path::filename(line.getFilename()).str() +
           (line.getLine() > 0 ? fmt::format(":{}", line.getLine()) : "");
  if (auto name = location->findInstanceOf<mlir::NameLoc>())
    text = text.empty() ? name.getName().str() : fmt::format("{} ({})", text, name.getName().str());
  return printable(text);
}

mlir::Location backward_location(mlir::Location forward) {
  if (is_backward(forward)) return forward;
  return mlir::FusedLoc::get(forward.getContext(), forward,
                             mlir::StringAttr::get(forward.getContext(), "backward"));
}

bool is_backward(mlir::Location location) {
  const auto tagged = llvm::dyn_cast<mlir::FusedLocWith<mlir::StringAttr>>(location);
  return tagged && tagged.getMetadata() == "backward";
}

std::string located(mlir::Location location, std::string_view message) {
  const std::string place = describe(location);
  return place.empty() ? std::string(message) : fmt::format("{}: {}", place, message);
}

void internal_error(std::string_view what) { fail("internal error in weft: {}. Please report it.", what); }

std::optional<std::string> first_error(mlir::MLIRContext* context,
                                       llvm::function_ref<llvm::LogicalResult()> action) {
  std::string message;
  const mlir::ScopedDiagnosticHandler handler(context, [&](mlir::Diagnostic& diagnostic) {
    if (message.empty() && diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
      message = located(diagnostic.getLocation(), diagnostic.str());
    return mlir::success();
  });
  if (mlir::succeeded(action())) return std::nullopt;
  return message;
}

}  // namespace weft::ir
