// Inputs and the rank's number are a rank's own, and so is what is computed from them until a collective.
// Such a value may well be equal on all ranks, as a learning rate that is an input is. So where one reaches a
// weight the run compares it: at the last scalar on its way, or else the variable's next value by a hash.

#include "autodiff/ranks/own_values.h"

#include <llvm/Support/xxhash.h>

#include <set>

#include "weft/ir/collectives.h"

namespace weft::passes {
namespace {

using namespace ir;

/// A u64 that is equal for values with the same bits.
Expr fingerprint(Expr value) {
  Builder& b = value.builder();
  Expr words = reshape(widen(value), size_of(value));
  if (is_float(words.dtype()))
    words = b.value<BitcastOp>(words.dtype() == f64 ? u64 : u32, words.shape(), words);
  words = cast(words, u64);
  if (size_of(value) == 1) return reshape(words, {});
  // Each word is mixed with its position, so that differences do not cancel in the sum.
  constexpr uint64_t odd = 0x9e3779b97f4a7c15;
  const auto fold = [](Expr x) { return apply<XorOp>(x, apply<ShiftRightOp>(x, x.like(32))); };
  const Expr mixed = fold(fold(words + cast(b.iota(words.shape(), 0), u64) * odd) * odd);
  return reshape(reduce(Reduction::sum, mixed, 0), {});
}

struct Comparison {
  mlir::Value value;
  AssignOp assign;  ///< that it reaches
};

/// The checks fail on the ranks with less than the greatest fingerprint, which ends the run on all.
void expect_shared(Function entry, llvm::ArrayRef<Comparison> comparisons) {
  if (comparisons.empty()) return;
  Builder b(entry.front().getTerminator());
  Values own;
  for (const Comparison& each : comparisons) {
    b.setLoc(each.value.getLoc());
    own.push_back(fingerprint(b(each.value)));
  }
  AllReduceOp greatest = all_reduce(b, Reduction::max, own);
  for (auto [each, mine, theirs] : llvm::zip_equal(comparisons, own, greatest.getResults())) {
    b.setLoc(each.value.getLoc());
    b.check(
        equal(b(mine), b(theirs)),
        fmt::format("data_parallel: a value that differs between the ranks reaches the variable '{}', so "
                    "their weights would differ; combine it first, as with all_mean or broadcast_from, or "
                    "keep a rank's own values in a variable that is not trainable and that no update reads",
                    AssignOp(each.assign).getVariable().str()));
  }
}

/// A hash of the number, the table or the variable that a value is; else 0.
uint64_t hash_of(const Module& module, mlir::Value value) {
  if (const std::optional<Scalar> number = splat_of(value))
    return llvm::xxh3_64bits(std::to_string(number->bits(dtype_of(value))));
  auto read = value.getDefiningOp<ReadOp>();
  if (!read) return 0;
  if (!module.variable(read.getVariable()).getConstant()) return llvm::xxh3_64bits(read.getVariable());
  const auto bytes = module.data(read.getVariable()).storage().raw_span();
  return llvm::xxh3_64bits({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()});
}

}  // namespace

uint64_t check_own_values(const Module& module, Function entry, const WeightSources& sources) {
  Values origins(entry.getArguments());
  for (const mlir::Value value : sources.values)
    if (value.getDefiningOp<MembershipOp>()) origins.push_back(value);
  const llvm::DenseSet<mlir::Value> own = sources.reached_from(origins);

  // Not any value of one element: all ranks must choose alike, also one with a single example.
  const auto is_own_scalar = [&](mlir::Value value) {
    return own.contains(value) && shape_of(value).empty();
  };
  const auto is_compared = [&](mlir::Value value) {
    return is_own_scalar(value) && value.getParentBlock() == &entry.front();
  };
  // A scalar in a body is out of reach, and may be equal where those before it are not.
  llvm::append_range(origins, llvm::make_filter_range(sources.values, is_own_scalar));
  const llvm::DenseSet<mlir::Value> unguarded = sources.reached_from(origins, is_compared);

  std::vector<Comparison> comparisons;
  std::set<uint64_t> ingredients;
  llvm::DenseSet<mlir::Value> seen;
  for (AssignOp assign : sources.assigns) {
    ingredients.insert(llvm::xxh3_64bits(assign.getVariable()));
    Values pending{assign.getValue()};
    while (!pending.empty()) {
      const mlir::Value value = pending.pop_back_val();
      if (!seen.insert(value).second) continue;
      if (unguarded.contains(value)) {
        comparisons.push_back({value, assign});
      } else {
        ingredients.insert(hash_of(module, value));
        pending.append(local_sources(value));
      }
    }
  }
  expect_shared(entry, comparisons);
  return std::accumulate(ingredients.begin(), ingredients.end(), uint64_t{0}) | 1;
}

bool examples_reach_weights(Function entry, const WeightSources& sources) {
  return llvm::any_of(entry.getArguments(), [&](mlir::Value input) {
    return !shape_of(input).empty() && sources.values.contains(input);
  });
}

}  // namespace weft::passes
