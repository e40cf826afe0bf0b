// Which matmuls go to a BLAS library, and with what. The library's file in runtime/gpu/ has the other half.

#include "lower/libraries/decoded.h"
#include "lower/libraries/epilogue_work.h"
#include "lower/libraries/strided.h"
#include "weft/ir/decompose.h"
#include "weft/ir/narrow.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

constexpr int64_t most_generated_depth = 1024;

/// The plain product of a kind of GPU.
struct Gemm {
  std::string_view level, function;
  bool takes_f16, takes_bf16;
  bool rounds;      ///< whether the result may have the type of narrow factors
  bool may_refuse;  ///< so that each call needs generated kernels too
  double least_work =
      0;  ///< the multiply-adds of one matrix below which optimised code generates the product
};

constexpr Gemm gemms[] = {
    {"cuda", "cublas_gemm", /*takes_f16=*/true},
    {"hip", "rocblas_gemm", /*takes_f16=*/true, /*takes_bf16=*/true, /*rounds=*/true, /*may_refuse=*/true},
    // Its product of f16 has sums of f16. On PoCL, below 128^3 it saves about what one more kernel for the
    // epilogue costs.
    {"opencl", "clblast_gemm", /*takes_f16=*/false, /*takes_bf16=*/false, /*rounds=*/false,
     /*may_refuse=*/true, /*least_work=*/1 << 21},
};

const Gemm& gemm_of(const Target& target) { return *std::ranges::find(gemms, target.level, &Gemm::level); }

struct Sizes {
  explicit Sizes(MatmulOp op)
      : rows(shape_of(op).end()[-2]),
        columns(shape_of(op).back()),
        depth(shape_of(op.getLhs()).back()),
        batches(size_of(op) / (rows * columns)) {}

  int64_t rows, columns, depth, batches;
};

bool suits_lt(MatmulOp op, const Target& target) {
  // Its kernels may spread batches, and tiles of 32, over axes of a grid that have at most this many blocks.
  constexpr int64_t most_blocks = 65535;
  const Sizes s(op);
  return target.has_blas_lt && dtype_of(op) == f32 && s.batches <= most_blocks &&
         std::max({s.rows, s.columns, s.depth}) <= 32 * most_blocks;
}

/// The only op that uses a value or its reshapes, if it is of this class.
template <class Op>
Op next_op(mlir::Value value) {
  while (llvm::isa_and_nonnull<ReshapeOp>(only_user(value))) value = only_user(value)->getResult(0);
  return llvm::dyn_cast_or_null<Op>(only_user(value));
}

/// The row that a value repeats, if it has that length.
mlir::Value repeated_row(mlir::Value value, int64_t length) {
  auto repeated = value.getDefiningOp<BroadcastOp>();
  if (!repeated) return {};
  mlir::Value row = repeated.getInput();
  if (size_of(row) != length || shape_of(row).empty() || shape_of(row).back() != length ||
      shape_of(value).back() != length)
    return {};
  while (auto reshaped = row.getDefiningOp<ReshapeOp>()) row = reshaped.getInput();
  return row;
}

/// What follows a matmul and cuBLASLt can do with it, in this order, where nothing else uses the values on
/// the way: rounding to the type of narrow factors, a bias, and a tanh GELU. Its ReLU is left out, since
/// NVIDIA does not say that it keeps a NaN.
struct Epilogue {
  static Epilogue of_rounding(MatmulOp op, DType factors) {
    auto rounded = next_op<CastOp>(op);
    return {rounded && is_half(factors) && dtype_of(rounded) == factors ? rounded.getResult()
                                                                        : op.getResult()};
  }

  static Epilogue of(MatmulOp op, DType factors, const Target& target) {
    Epilogue found = of_rounding(op, factors);
    if (auto sum = next_op<AddOp>(found.result)) {
      for (mlir::Value term : sum.getOperands())
        if (!found.bias) found.bias = repeated_row(term, shape_of(op).back());
      if (found.bias) found.result = sum;
    }
    // NVIDIA's GELU may use a tanh with about the precision of TF32.
    if (const mlir::Value gelu =
            is_half(dtype_of(found.result)) || target.allows_tf32 ? gelu_of(found.result) : nullptr) {
      found.has_gelu = true;
      found.result = gelu;
    }
    return found;
  }

  /// In the type of `x`. Mixed precision has it in f32, between two casts.
  static mlir::Value gelu_of(mlir::Value x) {
    if (auto gelu = next_op<GeluTanhOp>(x)) return gelu;
    auto widened = next_op<CastOp>(x);
    auto gelu = widened && dtype_of(widened) == f32 ? next_op<GeluTanhOp>(widened) : nullptr;
    auto rounded = gelu ? next_op<CastOp>(gelu) : nullptr;
    return rounded && dtype_of(rounded) == dtype_of(x) ? mlir::Value(rounded) : nullptr;
  }

  mlir::Value result;  ///< the last of those, or the product
  mlir::Value bias;    ///< with an element for each column
  bool has_gelu = false;
};

struct Choice {
  MatmulOp op;
  DType factors;  ///< the type in which the library reads both
  Epilogue epilogue;
};

/// Whether it is the windows of an image or a packed filter, which only a generated kernel reads without a
/// copy.
bool is_for_generated_kernel(mlir::Value factor) {
  bool found = false;
  dependency_order(factor, [&](mlir::Value value) {
    mlir::Operation* op = value.getDefiningOp();
    found |= llvm::isa_and_nonnull<WindowOp, PackOp>(op);
    return !found && has<trait::Movement>(op);
  });
  return found;
}

/// Whether a generated kernel on tensor cores saves one that a library would need, before it or after it.
bool is_better_fused(const Choice& choice) {
  MatmulOp op = choice.op;
  // A deep product with few tiles needs the library's way of cutting its depth.
  if (const Sizes s(op); s.depth > 4 * std::max(s.rows, s.columns)) return false;
  const auto needs_copy = [&](mlir::Value factor) {
    return dtype_of(factor) != choice.factors || !StridedMatrices::of(factor);
  };
  return llvm::any_of(op.getOperands(), needs_copy) || has_epilogue_work(op, choice.epilogue.result);
}

std::optional<Choice> choose(MatmulOp op, const Target& target, const Invariants& invariants, bool fuse) {
  const Sizes s(op);
  if (!is_float(dtype_of(op)) || op->getParentOfType<LibraryOp>() ||
      std::max({s.batches, s.rows, s.columns, s.depth}) > INT32_MAX ||
      llvm::any_of(op.getOperands(), is_for_generated_kernel))
    return std::nullopt;
  const bool is_lt = suits_lt(op, target);
  const Gemm& gemm = gemm_of(target);
  if (fuse && static_cast<double>(s.rows * s.columns) * s.depth < gemm.least_work) return std::nullopt;
  const auto in_type = [&](DType factors) {
    if (fuse && is_lt) return Choice{op, factors, Epilogue::of(op, factors, target)};
    return Choice{op, factors,
                  fuse && gemm.rounds ? Epilogue::of_rounding(op, factors) : Epilogue{op.getResult()}};
  };
  if (const std::optional<DType> half = half_type_of(op)) {
    const Choice choice = in_type(*half);
    if (fuse && target.fuses_epilogues && is_better_fused(choice)) return std::nullopt;
    const auto is_decoded = [&](mlir::Value factor) {
      const std::optional<StridedMatrices> strided = StridedMatrices::of(factor);
      return is_decoded_weight(strided ? strided->source : factor, *half, invariants);
    };
    if (llvm::none_of(op.getOperands(), is_decoded) &&
        (is_lt || (half == bf16 ? gemm.takes_bf16 : gemm.takes_f16)))
      return choice;
  }
  const auto is_decoded = [&](mlir::Value factor) {
    return is_decoded_weight(factor, dtype_of(op), invariants);
  };
  if (llvm::any_of(op.getOperands(), is_decoded)) return std::nullopt;
  return in_type(dtype_of(op));
}

/// The same elements, as strides over memory.
StridedMatrices in_memory(Expr factor, DType dtype) {
  std::optional<StridedMatrices> strided = StridedMatrices::of(factor);
  if (strided && factor.dtype() == dtype) return *std::move(strided);
  const auto [batches, rows, columns] = split_at(factor.shape(), factor.rank() - 2);
  return {materialize(cast(factor, dtype)), {}, LibraryCall::View::dense({batches, rows, columns})};
}

Expr call(const Choice& choice, Builder& b, const Target& target) {
  auto [op, factors, epilogue] = choice;
  const Sizes s(op);
  const StridedMatrices lhs = in_memory(b(op.getLhs()), factors), rhs = in_memory(b(op.getRhs()), factors);
  const Gemm& gemm = gemm_of(target);
  // NVIDIA's libraries take bf16 only from sm_80 on, and cuBLAS could not stand in for an epilogue.
  LibraryCall call{.function = suits_lt(op, target) ? "cublaslt_matmul" : std::string(gemm.function),
                   .inputs = {{lhs.source, lhs.view}, {rhs.source, rhs.view}},
                   .result = LibraryCall::View::dense({s.batches, s.rows, s.columns}),
                   .flops = 2.0 * size_of(op) * s.depth,
                   .has_fallback = gemm.may_refuse || factors == bf16 || epilogue.bias || epilogue.has_gelu};
  if (epilogue.bias) {
    call.inputs.emplace_back(epilogue.bias, LibraryCall::View::dense(s.columns));
    call.attributes.push_back({"bias"});
  }
  if (epilogue.has_gelu) call.attributes.push_back({"gelu"});
  // On an H100 a generated kernel is as fast or up to a tenth faster, unless the library has a long depth to
  // cut or to stream.
  if (call.has_fallback && is_half(factors) && target.fuses_epilogues && s.depth <= most_generated_depth)
    call.attributes.push_back({"declined", {artifact::hopper}});
  if (factors == f32 && target.allows_tf32) call.attributes.push_back({"tf32"});

  const DType dtype = dtype_of(epilogue.result);
  return call.build(b, dtype, shape_of(op), [&] {
    const Expr left = lhs.rebuild(b);
    Expr y = cast(matmul(left, rhs.rebuild(b), dtype_of(op)), dtype);
    if (epilogue.bias) y = y + broadcast(reshape(b(epilogue.bias), s.columns), y.shape());
    b.setLoc(epilogue.result.getLoc());
    return epilogue.has_gelu ? apply<GeluTanhOp>(y) : y;
  });
}

}  // namespace

void call_blas(Module& module, const Target& target, bool fuse, bool prepare_weights) {
  for (Function entry : module.entries()) {
    const Invariants invariants(entry);
    std::vector<Choice> choices;
    entry.walk([&](MatmulOp op) {
      // The host may have to run a prepare program.
      if (prepare_weights && invariants.contains(op)) return;
      if (const std::optional<Choice> choice = choose(op, target, invariants, fuse))
        choices.push_back(*choice);
    });
    mlir::IRMapping replaced;
    for (Choice& choice : choices) {
      mlir::Value last = choice.epilogue.result;
      if (choice.epilogue.bias) choice.epilogue.bias = replaced.lookupOrDefault(choice.epilogue.bias);
      Builder b(last.getDefiningOp());
      b.setLoc(choice.op.getLoc());
      const mlir::Value result = reshape(call(choice, b, target), shape_of(last));
      last.replaceAllUsesWith(result);
      replaced.map(last, result);
    }
  }
  remove_dead_code(module);
  decompose(module.op(), [](mlir::Operation* op) { return llvm::isa<GeluTanhOp>(op); });
}

}  // namespace weft::passes
