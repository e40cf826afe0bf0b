#include "plan/index_checks.h"

#include "weft/ir/bounds.h"

namespace weft::codegen {
namespace {

using namespace ir;

CompareOp comparison_in(mlir::Value value, Comparison kind) {
  auto op = value.getDefiningOp<CompareOp>();
  return op && op.getComparison() == kind ? op : nullptr;
}

mlir::Value before_movement(mlir::Value value) {
  while (llvm::isa_and_nonnull<ReshapeOp, BroadcastOp, TransposeOp, CastOp>(value.getDefiningOp()) ||
         is_padding_mark(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(is_padding_mark(value.getDefiningOp()) ? 1 : 0);
  return value;
}

std::optional<int64_t> integer_in(mlir::Value value) {
  const std::optional<Scalar> number = splat_of(before_movement(value));
  return number ? std::optional(number->as<int64_t>()) : std::nullopt;
}

/// Reads `0 <= x & x < bound`, where `x` is an input, or `where(input != ignored, input, 0)`.
std::optional<artifact::IndexCheck> index_check_in(CheckOp check, Function entry) {
  mlir::Value condition = check.getCondition();
  // Padding passes any check.
  if (auto mask = condition.getDefiningOp<SelectOp>(); mask && integer_in(mask.getIfFalse()) == 1)
    condition = mask.getIfTrue();
  auto both = condition.getDefiningOp<AndOp>();
  if (!both) return std::nullopt;
  CompareOp low = comparison_in(both->getOperand(0), Comparison::le),
            high = comparison_in(both->getOperand(1), Comparison::lt);
  if (!low || !high || low.getRhs() != high.getLhs() || integer_in(low.getLhs()) != 0) return std::nullopt;

  mlir::Value source = before_movement(high.getLhs());
  std::optional<int64_t> ignored;
  if (auto choice = source.getDefiningOp<SelectOp>()) {
    CompareOp counts = comparison_in(before_movement(choice.getCondition()), Comparison::ne);
    source = before_movement(choice.getIfTrue());
    if (counts && before_movement(counts.getLhs()) == source) ignored = integer_in(counts.getRhs());
    if (!ignored) return std::nullopt;
  }
  const auto input = llvm::dyn_cast<mlir::BlockArgument>(source);
  const std::optional<int64_t> bound = integer_in(high.getRhs());
  if (!input || input.getOwner() != &entry.front() || !bound) return std::nullopt;
  return artifact::IndexCheck{0, input.getArgNumber(), *bound, ignored};
}

}  // namespace

IndexChecks::IndexChecks(const Module& module) {
  for (Function entry : module.entries()) {
    auto& own = found_.emplace_back();
    entry.walk([&](CheckOp check) {
      if (const auto each = index_check_in(check, entry))
        own.emplace(located(check.getLoc(), check.getMessage()), *each);
    });
  }
}

void IndexChecks::add_to(artifact::Artifact& planned) const {
  for (auto [entry, own] : llvm::zip_equal(planned.entries, found_)) {
    // Checks on one line of C++ have one message, and are told apart by their order.
    std::multimap<std::string, artifact::IndexCheck> left = own;
    for (auto [number, message] : llvm::enumerate(entry.checks)) {
      const auto first = left.lower_bound(message);
      if (first == left.end() || first->first != message) continue;
      entry.index_checks.emplace_back(left.extract(first).mapped()).check = number;
    }
  }
}

}  // namespace weft::codegen
