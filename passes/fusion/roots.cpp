#include "fusion/roots.h"

#include "weft/ir/attention.h"
#include "weft/ir/limits.h"
#include "weft/ir/narrow.h"
#include "weft/ir/quantize.h"
#include "weft/ir/traversal.h"

namespace weft::passes {

using namespace ir;

namespace {

// Two plain ops on one stream of data cost about as much as storing and loading their result.
constexpr int max_trivial_ops = 2;
// For a value that is too large for the cache, such as a batch norm's result, this many do.
constexpr int max_ops_to_save_memory = 6;
constexpr size_t cached_bytes = 2 << 20;
// On a GPU, a value of this size takes longer to store and load than a launch does.
constexpr size_t large_gpu_bytes = 1 << 20;
// Bounds the emitter's recursion and, with the size of a group, the size of a kernel.
// A GPU has more time for arithmetic while it waits for memory.
constexpr int max_inlined_ops = 64, max_inlined_gpu_ops = 128;

/// What computing one element of a value would take, if it were inlined.
struct Cone {
  int ops = 0;         ///< of any kind
  int arithmetic = 0;  ///< ops that are more than indexing
  int streams = 0;     ///< values of its own size that it reads
  bool is_costly = false;
  bool reads_kernels = false;

  bool is_trivial(int limit = max_trivial_ops) const {
    return !is_costly && arithmetic <= limit && streams <= 1;
  }
};

/// How a value's elements are asked for.
struct Demand {
  bool shared = false;    ///< by several ops
  bool repeated = false;  ///< some are needed more than once by one op
  bool shared_once_widened = false;
  bool by_matmul = false;
  /// Whether it is only a query of attention, which loads that once for all the keys of a task.
  bool as_query = false;
  /// The update that needs it, if any.
  mlir::Operation* update = nullptr;
  /// If attention needs it for each score, the number of scores in one head.
  int64_t scores = 0;
};

bool is_widening_cast(mlir::Operation* op) {
  return llvm::isa<CastOp>(op) && size_of(dtype_of(op->getResult(0))) > size_of(dtype_of(op->getOperand(0)));
}

/// Whether the op reads each element of this operand several times, a block or a window at a time.
bool reads_by_blocks(mlir::Operation* op, mlir::Value operand) {
  if (!has<trait::Attends>(op)) return has<trait::Contracts>(op) || llvm::isa<WindowOp>(op);
  const Attention attention = Attention::of(op);
  return operand == attention.key || operand == attention.value;
}

int64_t scores_for(mlir::Operation* op, mlir::Value operand) {
  if (!has<trait::Attends>(op)) return 0;
  const Attention attention = Attention::of(op);
  const bool is_per_score =
      operand == attention.mask || operand == attention.bias || operand == attention.keep;
  return is_per_score ? element_count(shape_of(operand).take_back(2)) : 0;
}

Demand demand_on(mlir::Operation* op, const llvm::DenseMap<mlir::Operation*, Demand>& demands) {
  Demand demand;
  const mlir::Value value = op->getResult(0);
  for (mlir::Operation* user : value.getUsers()) {
    const Demand onward = demands.lookup(user);
    const bool moves =
        has<trait::Movement>(user) || (user->hasAttr(mask_marker) && user->getOperand(1) == value);
    const bool expands =
        is_inlinable(user) && !llvm::isa<ConcatOp>(user) && size_of(user->getResult(0)) > size_of(value);
    auto attention = llvm::dyn_cast<AttentionOp>(user);
    demand.as_query =
        value.hasOneUse() && (attention ? attention.getQuery() == value : moves && onward.as_query);
    demand.shared |= user != *value.user_begin() || (moves && onward.shared);
    demand.shared_once_widened |=
        is_widening_cast(user) || moves ? onward.shared || onward.shared_once_widened : false;
    demand.repeated |= user->getBlock() != op->getBlock() || expands || (moves && onward.repeated);
    demand.by_matmul |=
        reads_by_blocks(user, value) || ((moves || is_widening_cast(user)) && onward.by_matmul);
    demand.scores = std::max({demand.scores, onward.scores, scores_for(user, value)});
    if (has<trait::Update>(user) && user->getOperand(2) == value) demand.update = user;
    if (moves && onward.update != nullptr) demand.update = onward.update;
  }
  return demand;
}

Cone cone_of(mlir::Operation* op, const llvm::DenseMap<mlir::Operation*, Cone>& inlined) {
  // A load widens bytes on its way.
  const bool is_free = is_widening_cast(op) && is_byte(dtype_of(op->getOperand(0)));
  Cone cone{1, has<trait::Pointwise>(op) && !is_free, 0, has<trait::Costly>(op)};
  for (mlir::Value operand : llvm::SmallSetVector<mlir::Value, 4>(llvm::from_range, op->getOperands())) {
    mlir::Operation* source = operand.getDefiningOp();
    const Cone part =
        inlined.lookup_or(source, Cone{0, 0, 1, false, source != nullptr && !llvm::isa<ReadOp>(source)});
    cone.ops += part.ops;
    cone.arithmetic += part.arithmetic;
    if (size_of(operand) >= size_of(op->getResult(0)) || llvm::isa<ConcatOp>(op))
      cone.streams += part.streams;
    cone.is_costly |= part.is_costly;
    cone.reads_kernels |= part.reads_kernels;
  }
  return cone;
}

/// Whether a window's update, such as of a cache of keys, can compute the op as it writes. It runs in place
/// only if its own kernel does not read what it overwrites.
bool fits_into(mlir::Operation* update, mlir::Operation* op, const Roots& roots) {
  const auto memory_of = [](mlir::Value value) {
    while (auto view = value.getDefiningOp<ReshapeOp>()) value = view.getInput();
    return value;
  };
  bool fits = llvm::isa<DynamicUpdateOp>(update);
  dependency_order(op->getOperands(), [&](mlir::Value value) {
    fits &= memory_of(value) != memory_of(update->getOperand(0));
    return fits && roots.is_inlined(value);
  });
  return fits;
}

/// Whether a value takes less traffic to compute again than to load, and a GPU has the time for that while it
/// waits for memory. Otherwise it is worth storing.
bool is_cheaper_to_recompute(mlir::Operation* op, const Roots& roots) {
  constexpr int costly_op = 10, most_instructions = 48;
  const mlir::Value result = op->getResult(0);
  llvm::SmallDenseSet<mlir::Value> read;
  std::vector<mlir::Operation*> ops = dependency_order(op->getOperands(), [&](mlir::Value value) {
    return roots.is_inlined(value) || (read.insert(value), false);
  });
  ops.push_back(op);
  int instructions = 0;
  for (mlir::Operation* each : ops)
    instructions += llvm::isa<RandomBitsOp>(each) ? most_instructions + 1
                    : has<trait::Costly>(each)    ? costly_op
                                                  : has<trait::Pointwise>(each);
  size_t bytes = 0;
  for (const mlir::Value value : read)
    bytes += 4 * size_of(value) > size_of(result)
                 ? std::min(size_of(value), size_of(result)) * size_of(dtype_of(value))
                 : 0;
  return instructions <= most_instructions && bytes <= type_of(result).bytes();
}

/// Whether it scales a narrow matmul's left operand by factors from other kernels, as squeeze-and-excite
/// does. The kernel before cannot take that as its epilogue, and the matmul copies each element about once.
bool scales_narrow_matmul(mlir::Operation* op, const Roots& roots) {
  if (!llvm::isa<MulOp>(op)) return false;
  mlir::Value value = op->getResult(0);
  while (value.hasOneUse() && llvm::isa<ReshapeOp>(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  auto product = value.hasOneUse() ? llvm::dyn_cast<MatmulOp>(*value.user_begin()) : nullptr;
  if (!product || product.getLhs() != value || 2 * shape_of(product).back() > shape_of(value).back())
    return false;
  bool has_factors = false;
  dependency_order(op->getOperands(), [&](mlir::Value source) {
    const bool is_inlined = roots.is_inlined(source);
    has_factors |= !is_inlined && roots.contains(source.getDefiningOp()) && size_of(source) < size_of(value);
    return is_inlined;
  });
  return has_factors;
}

bool should_be_root(mlir::Operation* op, const Cone& cone, const Demand& demand, const Roots& roots) {
  if (is_decoding(op)) return false;
  const bool is_gpu = roots.is_for_gpu();
  if (cone.ops > (is_gpu ? max_inlined_gpu_ops : max_inlined_ops)) return true;
  // A matmul that reads across the parts of a concat finds each element on its own.
  if (llvm::isa<ConcatOp>(op) && demand.shared && demand.by_matmul && cone.reads_kernels && cone.streams > 1)
    return true;
  // Each reader would wait for the rows of a table that is too large for the cache.
  if (!is_gpu && llvm::isa<GatherOp>(op) && demand.shared && demand.by_matmul &&
      type_of(op->getOperand(0)).bytes() > std::max(cached_bytes, 8 * type_of(op->getResult(0)).bytes()))
    return true;
  // A kernel that stored a mask's result could not skip the padding.
  if (has<trait::Movement>(op) || op->hasAttr(mask_marker) || (cone.arithmetic == 0 && !cone.is_costly))
    return false;
  // Memory for attention must not grow with the number of scores.
  if (demand.scores > 0 && size_of(op->getResult(0)) >= demand.scores) return false;
  if (demand.update != nullptr && (demand.shared || cone.is_costly || !fits_into(demand.update, op, roots)))
    return true;
  // Codes are a quarter of the size of the sums that they are made from.
  if (llvm::isa<CastOp>(op) && is_byte(dtype_of(op->getResult(0))) && !cone.is_trivial()) return true;
  // Tensor cores copy their factors as they are, and a product is smaller once it is rounded.
  if (is_gpu && llvm::isa<CastOp>(op) && is_half(dtype_of(op->getResult(0))) &&
      (demand.by_matmul || rounded_product(op)))
    return true;
  // A matmul reads its operands once for each block, so their arithmetic is better off in the kernel before.
  if (demand.by_matmul && !is_gpu && cone.is_trivial() && scales_narrow_matmul(op, roots)) return false;
  if (demand.by_matmul) return !cone.is_trivial() || (cone.reads_kernels && !is_widening_cast(op));
  if (demand.as_query && !cone.is_costly) return false;
  if (demand.repeated) return !cone.is_trivial();
  if (is_gpu && type_of(op->getResult(0)).bytes() > large_gpu_bytes)
    return (demand.shared || demand.shared_once_widened) && !is_cheaper_to_recompute(op, roots);
  const bool is_large = type_of(op->getResult(0)).bytes() > cached_bytes;
  return demand.shared && !cone.is_trivial(is_large ? max_ops_to_save_memory : max_trivial_ops);
}

}  // namespace

mlir::Operation* rounded_product(mlir::Operation* op) {
  if (!llvm::isa<CastOp>(op) || !is_half(dtype_of(op->getResult(0))) || dtype_of(op->getOperand(0)) != f32)
    return nullptr;
  mlir::Value source = op->getOperand(0);
  if (auto scaled = source.getDefiningOp<MulOp>(); scaled && splat_of(scaled.getRhs()))
    source = scaled.getLhs();
  mlir::Operation* product = source.getDefiningOp();
  return has<trait::Contracts>(product) || has<trait::Attends>(product) ? product : nullptr;
}

void Roots::put_in_memory(mlir::Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>()) {
    views_.insert(reshape);
    value = reshape.getInput();
  }
  if (is_inlinable(value.getDefiningOp())) roots_.insert(value.getDefiningOp());
}

void Roots::limit_reads(Function function, size_t most) {
  for (mlir::Operation* op : ops_within(function)) {
    const auto reads = [&] {
      llvm::SmallDenseSet<mlir::Value> values;
      dependency_order(op->getOperands(),
                       [&](mlir::Value value) { return is_inlined(value) || (values.insert(value), false); });
      return values.size();
    };
    for (mlir::Value operand : op->getOperands())
      if (is_inlined(operand) && !splat_of(operand) && (is_inlinable(op) || contains(op)) && reads() > most)
        put_in_memory(operand);
  }
}

Roots::Roots(Function function, bool inline_ops, const Target& target)
    : is_for_gpu_(target.is_gpu()), is_prepare_(function->hasAttr(prepare_marker)) {
  const std::vector<mlir::Operation*> ops = ops_within(function);
  llvm::DenseMap<mlir::Operation*, Demand> demands;
  for (mlir::Operation* op : llvm::reverse(ops)) {
    if (is_inlinable(op)) {
      demands[op] = demand_on(op, demands);
      if (!inline_ops && !llvm::isa<ConstantOp>(op)) put_in_memory(op->getResult(0));
    } else if (has<trait::Update>(op) || has<trait::Attends>(op) || has<trait::Contracts>(op) ||
               llvm::isa<ReduceOp, RecurrenceOp, ArgsortOp, TreeEnsembleOp, CheckOp>(op)) {
      roots_.insert(op);
      if (has<trait::Update>(op)) put_in_memory(op->getOperand(0));
    } else {
      for (mlir::Value operand : op->getOperands()) put_in_memory(operand);
    }
  }

  llvm::DenseMap<mlir::Operation*, Cone> inlined;
  for (mlir::Operation* op : ops) {
    if (!is_inlinable(op) || contains(op)) continue;
    const Cone cone = cone_of(op, inlined);
    if (!is_view(op) && should_be_root(op, cone, demands.at(op), *this))
      roots_.insert(op);
    else
      inlined[op] = cone;
  }
}

}  // namespace weft::passes
