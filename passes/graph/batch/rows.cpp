// Places go forward from the arguments, by each op's axis rule. Where rows meet a value that does not depend
// on the batch, the same rules lead back from it, to show that it is the same for each row.

#include "graph/batch/rows.h"

#include "graph/batch/axis_rules.h"
#include "graph/flows.h"
#include "weft/ir/builder.h"
#include "weft/ir/traversal.h"

namespace weft::passes {
namespace {

using namespace ir;

constexpr const char* combines = "combines the rows of the batch";
constexpr const char* moves = "moves elements between the rows of the batch";
constexpr const char* pairs = "pairs each row of the batch with other rows";
constexpr const char* varies = "has an operand that differs with a row's position in the batch";
constexpr const char* decides = "has a condition that depends on the rows of the batch";

/// What the value is a rearrangement or a repetition of.
mlir::Value source_of(mlir::Value value) {
  while (llvm::isa_and_nonnull<ReshapeOp, BroadcastOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Whether it is `all(p) ? a : select(p, a, b)`, which only saves the work of `b`, and equals its second
/// side.
bool is_shortcut(CondOp op) {
  auto all = source_of(op.getCondition()).getDefiningOp<ReduceOp>();
  if (!all || all.getKind() != Reduction::min) return false;
  return llvm::all_of_zip(yielded(op.getIfTrue()), yielded(op.getIfFalse()),
                          [&](mlir::Value a, mlir::Value b) {
                            auto choice = b.getDefiningOp<SelectOp>();
                            return choice && choice.getIfTrue() == a &&
                                   source_of(choice.getCondition()) == source_of(all.getInput());
                          });
}

/// The axes of extent 1 at which a single row with this stride could lie.
Shape unit_axes(Extents shape, int64_t stride) {
  Shape axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    if (shape[axis] == 1 && Place{axis}.stride(shape) == stride) axes.push_back(axis);
  return axes;
}

}  // namespace

RowAnalysis::RowAnalysis(mlir::Region& body, int64_t rows, llvm::ArrayRef<std::optional<Place>> arguments,
                         Constants& constants)
    : body_(body), rows_(rows), constants_(constants), ops_(ops_within(body.getParentOp())) {
  for (mlir::Operation* op : ops_) numbers_.try_emplace(op, numbers_.size());
  for (auto [argument, place] : llvm::zip_equal(body.getArguments(), arguments))
    if (place) update(argument, {Fact::rows, *place});
  propagate();
  is_trusting_ = false;
  for (size_t number = 0; number < ops_.size(); ++number) pending_.insert(pending_.end(), number);
  propagate();
}

// One row cannot affect another, and its axis is easily mistaken. So there, only an op that is seen to
// combine along it counts.
RowAnalysis::Fact RowAnalysis::give_up(mlir::Operation* op, const char* reason) const {
  return rows_ == 1 ? Fact{Fact::lost} : Fact{Fact::mixed, {}, op, reason};
}

void RowAnalysis::propagate() {
  while (!pending_.empty()) visit(ops_[pending_.extract(pending_.begin()).value()]);
}

void RowAnalysis::update(mlir::Value value, const Fact& next) {
  const Fact known = fact(value);
  if (next.kind <= known.kind || is_empty(value)) return;
  facts_[value] = next;
  for (mlir::Operation* user : value.getUsers())
    if (const auto found = numbers_.find(llvm::isa<YieldOp>(user) ? user->getParentOp() : user);
        found != numbers_.end())
      pending_.insert(found->second);
}

void RowAnalysis::visit(mlir::Operation* op) {
  const auto is_in_blocks = [&](mlir::Value value) { return fact(value).kind == Fact::blocks; };
  if (auto scan = llvm::dyn_cast<ScanOp>(op); scan && llvm::any_of(scan.getInputs(), is_in_blocks)) {
    const Fact mapped = mapped_over_blocks(scan);
    for (const mlir::Value result : op->getResults()) update(result, mapped);
    return;
  }
  for (mlir::Region& body : op->getRegions())
    for (const mlir::Value argument : body.getArguments()) update(argument, passed_on(argument, op));
  for (const mlir::OpResult result : op->getOpResults())
    update(result, flows_into(result).empty() ? computed(result) : passed_on(result, op));
}

RowAnalysis::Fact RowAnalysis::passed_on(mlir::Value value, mlir::Operation* op) {
  llvm::SmallVector<Flow, 2> flows = flows_into(value);
  if (auto branch = llvm::dyn_cast<CondOp>(op); branch && is_shortcut(branch)) {
    flows.erase(flows.begin());
  } else if (llvm::isa<CondOp, WhileOp>(op)) {
    if (fact(op->getOperand(0)).kind != Fact::shared ||
        (!branch && fact(yielded(op->getRegion(0)).front()).kind != Fact::shared))
      return give_up(op, decides);
  }
  const Flow first = *llvm::max_element(
      flows, [&](const Flow& a, const Flow& b) { return fact(a.source).kind < fact(b.source).kind; });
  Fact result = fact(first.source);
  if (result.kind == Fact::blocks) return give_up(op, moves);
  if (result.kind != Fact::rows) return result;
  if (!llvm::all_of(flows, [&](const Flow& flow) { return fits(flow.source, result.place); }))
    return give_up(op, pairs);
  result.place.axis += first.added_axes;
  return result.place.axis < 0 ? give_up(op, "goes through the rows of the batch one after another") : result;
}

RowAnalysis::Fact RowAnalysis::computed(mlir::OpResult result) {
  mlir::Operation* op = result.getOwner();
  if (op->getNumOperands() == 0) return {};
  if (auto grad = llvm::dyn_cast<GradOp>(op)) return differentiated(grad, result.getResultNumber());
  mlir::OpOperand& first = *llvm::max_element(
      op->getOpOperands(),
      [&](mlir::OpOperand& a, mlir::OpOperand& b) { return fact(a.get()).kind < fact(b.get()).kind; });
  const Fact worst = fact(first.get());
  if (worst.kind != Fact::rows && worst.kind != Fact::blocks) return worst;
  if (auto reshape = llvm::dyn_cast<ReshapeOp>(op)) return reshaped(reshape);
  return worst.kind == Fact::blocks ? give_up(first.get().getDefiningOp(), moves) : by_rule(result, first);
}

RowAnalysis::Fact RowAnalysis::by_rule(mlir::OpResult result, mlir::OpOperand& first) {
  mlir::Operation* op = result.getOwner();
  const AxisRule rule = axis_rule(op);
  const Place place = fact(first.get()).place;
  const int64_t label = rule.operands[first.getOperandNumber()][place.axis];
  const std::optional<int64_t> axis = axis_with(rule.results[result.getResultNumber()], label);
  if (!axis || !rule.keeps(label, place.inner * rows_)) {
    if (llvm::isa<GatherOp, ScatterOp>(op))
      return indexed(op, first.getOperandNumber() == 0 ? place : Place{place.axis, 0});
    if (has<trait::Movement>(op) || has<trait::Update>(op)) return give_up(op, moves);
    return shape_of(first.get())[place.axis] == 1 ? Fact{Fact::mixed, {}, op, combines}
                                                  : give_up(op, combines);
  }
  for (auto [operand, labels] : llvm::zip_equal(op->getOperands(), rule.operands)) {
    const bool is_shared = fact(operand).kind == Fact::shared;
    const std::optional<int64_t> own = axis_with(labels, label);
    if (own ? !fits(operand, {*own, place.inner}) : !is_shared)
      return give_up(op, is_shared ? varies : pairs);
  }
  return {Fact::rows, {*axis, place.inner}};
}

RowAnalysis::Fact RowAnalysis::reshaped(ReshapeOp op) const {
  const Extents from = shape_of(op.getInput()), to = shape_of(op);
  const Fact input = fact(op.getInput());
  const int64_t stride = input.kind == Fact::blocks ? size_of(op) / rows_ : input.place.stride(from);
  if (const Shape axes = rows_ == 1 ? unit_axes(to, stride) : Shape(); !axes.empty()) {
    const Shape before = unit_axes(from, stride);
    if (axes.size() == 1) return {Fact::rows, {axes[0]}};
    if (axes.size() != before.size()) return {Fact::lost};
    const auto own = llvm::find(before, input.place.axis);
    return own == before.end() ? Fact{Fact::lost} : Fact{Fact::rows, {axes[own - before.begin()]}};
  }
  if (const std::optional<Place> place = Place::at(stride, to, rows_)) return {Fact::rows, *place};
  const bool is_in_blocks = to.size() >= 2 && to[0] * to[1] == rows_ && stride * rows_ == size_of(op);
  return is_in_blocks ? Fact{Fact::blocks} : give_up(op, moves);
}

// A gather or a scatter along the batch is sound if its indices are constants that stay in their rows, as
// `x[arange(batch), :]` has. An `inner` of 0 says that only the updates have rows.
RowAnalysis::Fact RowAnalysis::indexed(mlir::Operation* op, Place target) {
  const int64_t extent = shape_of(op->getOperand(0))[target.axis];
  if (target.inner == 0) target.inner = extent / rows_;
  const bool has_rows = rows_ > 1 && target.inner > 0 && extent % (target.inner * rows_) == 0;
  const std::optional<Tensor> indices = has_rows ? constants_.evaluate(op->getOperand(1)) : std::nullopt;
  const std::optional<Place> place =
      indices ? place_of_indices(*indices, target, extent, rows_) : std::nullopt;
  if (!place) return give_up(op, "has indices that may lead from one row of the batch to another");
  if (llvm::isa<GatherOp>(op)) return {Fact::rows, *place};
  return fits(op->getOperand(0), target) && fits(op->getOperand(2), *place) ? Fact{Fact::rows, target}
                                                                            : give_up(op, varies);
}

// If each row of an output depends on that row alone, so does its gradient with respect to a value with rows.
// That holds for the sum of the output too, but not for its mean, whose gradient depends on their number.
RowAnalysis::Fact RowAnalysis::differentiated(GradOp op, unsigned position) {
  const mlir::Value cotangent = op.getCotangent();
  const Fact output = fact(op.getOutput()), input = fact(op.getInputs()[position]);
  const bool is_cotangent_shared = fact(cotangent).kind == Fact::shared;
  if (output.kind == Fact::shared && is_cotangent_shared) return {};
  if (output.kind > Fact::rows) {
    const Fact terms = size_of(cotangent) == 1 ? of_terms(op.getOutput()) : output;
    if (terms.kind > Fact::rows) return terms.kind == Fact::blocks ? give_up(op, moves) : terms;
  }
  if (output.kind == Fact::rows ? !fits(cotangent, output.place) : !is_cotangent_shared)
    return give_up(op, pairs);
  if (input.kind == Fact::shared && !is_trusting_) return give_up(op, "sums over the rows of the batch");
  return input;
}

// A scan without state applies one function to each block, so it is enough to prove that for one.
RowAnalysis::Fact RowAnalysis::mapped_over_blocks(ScanOp op) {
  const auto is = [&](Fact::Kind kind) {
    return [this, kind](mlir::Value value) { return fact(value).kind == kind; };
  };
  const int64_t block = rows_ / std::max<int64_t>(op.getLength(), 1);
  const auto has_block = [&](mlir::Value value) {
    return shape_of(value).size() >= 2 && shape_of(value)[1] == block;
  };
  if (op.getCarries() > 0 || !llvm::all_of(op.getInputs(), is(Fact::blocks)) ||
      !llvm::all_of(llvm::drop_begin(dependencies(op), op.getNumOperands()), is(Fact::shared)) ||
      !llvm::all_of(op.getResults(), has_block))
    return give_up(op, moves);
  if (is_trusting_) return {Fact::blocks};
  const std::vector<std::optional<Place>> arguments(op.getNumOperands(), Place());
  const std::optional<Obstacle> found = RowAnalysis(op.getBody(), block, arguments, constants_)
                                            .obstacle(std::vector<Place>(op.getNumResults()));
  return found ? give_up(found->op, found->reason) : Fact{Fact::blocks};
}

bool RowAnalysis::fits(mlir::Value value, Place place) {
  const Fact known = fact(value);
  if (known.kind != Fact::shared) return known.kind == Fact::rows && known.place == place;
  return is_trusting_ || rows_ == 1 || is_repeated(value, place);
}

bool RowAnalysis::is_repeated(mlir::Value value, Place place) {
  decltype(repeated_) seen;
  llvm::SmallVector<std::pair<mlir::Value, Place>> pending{{value, place}};
  // Whether a value is repeated if those that this adds are.
  const auto expand = [&](mlir::Value next, Place at) {
    if (const auto flows = flows_into(next); !flows.empty()) {
      for (const auto& [source, added_axes] : flows)
        pending.emplace_back(source, Place{at.axis - added_axes, at.inner});
      return at.axis >= flows.front().added_axes;
    }
    mlir::Operation* op = next.getDefiningOp();
    if (op == nullptr) return false;
    if (auto reshape = llvm::dyn_cast<ReshapeOp>(op)) {
      if (const auto before = Place::at(at.stride(shape_of(next)), shape_of(reshape.getInput()), rows_)) {
        pending.emplace_back(reshape.getInput(), *before);
        return true;
      }
    }
    const AxisRule rule = axis_rule(op);
    const int64_t label = rule.results[llvm::cast<mlir::OpResult>(next).getResultNumber()][at.axis];
    if (!rule.keeps(label, at.inner * rows_)) {
      const std::optional<Tensor> elements = constants_.evaluate(next);
      return elements && has_equal_rows(*elements, at, rows_);
    }
    for (auto [operand, labels] : llvm::zip_equal(op->getOperands(), rule.operands))
      if (const std::optional<int64_t> axis = axis_with(labels, label))
        pending.emplace_back(operand, Place{*axis, at.inner});
    return true;
  };
  while (!pending.empty()) {
    const auto [next, at] = pending.pop_back_val();
    const std::tuple key{next, at.axis, at.inner};
    if (!is_empty(next) && !repeated_.contains(key) && seen.insert(key).second && !expand(next, at))
      return false;
  }
  repeated_.insert_range(seen);
  return true;
}

RowAnalysis::Fact RowAnalysis::of_terms(mlir::Value value) const {
  Fact worst;
  dependency_order(value, [&](mlir::Value term) {
    const Fact known = fact(term);
    if (known.kind <= Fact::rows) return false;
    auto reduce = term.getDefiningOp<ReduceOp>();
    const bool adds = llvm::isa_and_nonnull<ReshapeOp, AddOp, SubOp, NegOp>(term.getDefiningOp()) ||
                      (reduce && reduce.getKind() == Reduction::sum);
    if (!adds && known.kind > worst.kind) worst = known;
    return adds;
  });
  return worst;
}

RowAnalysis::Fact RowAnalysis::of_requirements(mlir::Value condition) const {
  // Each value must be true everywhere, or with 1 false everywhere.
  llvm::SmallSetVector<std::pair<mlir::Value, unsigned>, 8> required;
  required.insert({condition, 0});
  for (size_t next = 0; next < required.size(); ++next) {
    const auto [value, is_negated] = required[next];
    if (fact(value).kind != Fact::mixed) continue;
    mlir::Operation* op = value.getDefiningOp();
    auto reduce = llvm::dyn_cast_or_null<ReduceOp>(op);
    const bool requires_all =
        llvm::isa_and_nonnull<ReshapeOp, NotOp>(op) ||
        (is_negated != 0 ? llvm::isa_and_nonnull<OrOp>(op) : llvm::isa_and_nonnull<AndOp>(op)) ||
        (reduce && reduce.getKind() == (is_negated != 0 ? Reduction::max : Reduction::min));
    if (!requires_all) return fact(value);
    for (const mlir::Value operand : op->getOperands())
      required.insert({operand, llvm::isa<NotOp>(op) ? 1 - is_negated : is_negated});
  }
  return {};
}

std::optional<Obstacle> RowAnalysis::obstacle(llvm::ArrayRef<Place> results) {
  const auto blame = [](const Fact& known) { return Obstacle{known.culprit, known.reason}; };
  const auto misfit = [&](mlir::Value value, Place place) -> std::optional<Obstacle> {
    if (fact(value).kind == Fact::mixed) return blame(fact(value));
    if (rows_ == 1 || fits(value, place)) return std::nullopt;
    mlir::Operation* op = value.getDefiningOp();
    return Obstacle{op != nullptr ? op : body_.getParentOp(),
                    fact(value).kind == Fact::shared ? "gives a result that differs with a row's position"
                                                     : "gives the rows along another axis than the batch's"};
  };
  for (auto [value, place] : llvm::zip_equal(yielded(body_), results))
    if (const std::optional<Obstacle> found = misfit(value, place)) return found;
  const bool has_gradients = llvm::any_of(ops_, llvm::IsaPred<GradOp>);
  for (mlir::Operation* op : ops_) {
    if (auto check = llvm::dyn_cast<CheckOp>(op))
      if (const Fact known = of_requirements(check.getCondition()); known.kind == Fact::mixed)
        return blame(known);
    auto custom = llvm::dyn_cast<CustomGradientOp>(op);
    if (!custom || !has_gradients) continue;
    for (auto [input, cotangent] : llvm::zip_equal(custom.getInputs(), yielded(custom.getBody()))) {
      if (fact(input).kind == Fact::mixed) return blame(fact(input));
      if (fact(input).kind == Fact::rows)
        if (const std::optional<Obstacle> found = misfit(cotangent, fact(input).place)) return found;
    }
  }
  return std::nullopt;
}

}  // namespace weft::passes
