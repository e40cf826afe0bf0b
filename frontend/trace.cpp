#include "trace.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/xxhash.h>

#include <atomic>

#include "weft/host.h"
#include "weft/ir/decompose.h"
#include "weft/ir/interpreter.h"
#include "weft/runtime/artifact.h"

namespace weft::detail {
namespace {

// A graph may be destroyed on another thread, so the stack does not own it.
thread_local std::vector<std::weak_ptr<Trace>> stack;

const Variable* find(const Constants& constants, uint64_t hash, const Tensor& data) {
  for (const auto& [key, known] : llvm::make_range(constants.equal_range(hash)))
    if (known.type() == data.type() && std::ranges::equal(known.storage().raw_span(), data.raw_span()))
      return &known;
  return nullptr;
}

/// Whether an entry takes gradients for variables: of those themselves, or of anything to assign them with.
bool trains(ir::Function entry, const VariableUses& uses) {
  const bool assigns = llvm::any_of(llvm::make_second_range(uses), [](const VariableUse& use) {
    return use.is_assigned() && use.variable.trainable();
  });
  return entry
      .walk([&](ir::GradOp grad) {
        return assigns || grad.getOfVariables() ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

}  // namespace

uint64_t Trace::next_id() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

Trace::Trace(ir::Module module, std::shared_ptr<std::mutex> lock)
    : module_(std::move(module)), lock_(std::move(lock)) {}

Trace* Trace::current() {
  for (; !stack.empty(); stack.pop_back())
    if (const auto trace = stack.back().lock(); trace && !trace->frames_.empty()) return trace.get();
  return nullptr;
}

void Trace::activate(const Scope& scope) {
  if (frames_.empty()) scope.fail("this graph is finished, and nothing can be added to it");
  if (frames_.size() > 1) scope.fail("a graph cannot be given inputs, outputs or entries from inside a body");
  std::erase_if(stack, [&](const auto& other) { return other.expired() || other.lock().get() == this; });
  stack.push_back(weak_from_this());
}

void Trace::begin_entry(const Scope& scope, std::string_view name) {
  if (name.empty()) scope.fail("an entry needs a name");
  end_entry();
  if (entry_ && entry_.getNumArguments() == 0 && llvm::hasSingleElement(entry_.front())) entry_.erase();
  entry_ = module_.add_function(name, builder_.getUnknownLoc());
  if (std::string_view(entry_.getName()) != name)
    entry_->setAttr(ir::entry_name, builder_.getStringAttr(name));
  frames_.push_back({next_id(), &entry_.front()});
  entry_->setLoc(builder().getLoc());
  activate(scope);
}

void Trace::end_entry() {
  if (frames_.empty()) return;
  add_assigns();
  mark_save_error();
  save_error_.clear();
  last_uses_.clear();
  for (const auto& [identity, use] : frames_.front().variables)
    if (!is_constant_.contains(identity)) last_uses_.push_back(use);
  frames_.clear();
  sizes_.forget(nullptr);
  spans_.clear();
  output_bounds.clear();
}

ir::Builder& Trace::builder() {
  mlir::Block* block = frames_.back().block;
  builder_.setInsertionPoint(block, frames_.size() == 1 ? std::prev(block->end()) : block->end());
  const Location where = open_scope().value_or(OpenScope{}).where;
  const ImportedNode* node = ImportedNode::current();
  mlir::Location location = node != nullptr ? mlir::FileLineColLoc::get(module_.context(), node->file, 0, 0)
                                            : mlir::FileLineColLoc::get(module_.context(), where.file_name(),
                                                                        where.line(), where.column());
  if (const std::string_view name = node != nullptr ? node->name : module_path(); !name.empty())
    location = mlir::NameLoc::get(builder_.getStringAttr(name), location);
  builder_.setLoc(location);
  return builder_;
}

void Trace::note_use_of(const Size& size) {
  const std::vector<Bound> bounds = ir::bounds_of(entry_);
  const int batch = static_cast<int>(std::ranges::find(bounds, batch_axis, &Bound::axis) - bounds.begin());
  if (size.mentions([](const Size::Unknown& each,
                       const void* bound) { return each.bound == *static_cast<const int*>(bound); },
                    &batch))
    entry_->setAttr(ir::batch_length_marker, builder().getLoc());
}

Size Trace::lengths_from(mlir::Value counts, const Size& limit, llvm::function_ref<Size()> make) {
  for (const Frame& frame : frames_)
    for (const auto& [source, most, size] : frame.lengths)
      if (source == counts && most == limit) return size;
  return std::get<2>(frames_.back().lengths.emplace_back(counts, limit, make()));
}

Value Trace::wrap(mlir::Value value, Spans spans) {
  if (spans.empty())
    spans_.erase(value);
  else
    spans_[value] = std::move(spans);
  Value result;
  result.node_ = value.getAsOpaquePointer();
  result.graph_ = id_;
  result.body_ = frames_.back().id;
  result.type_ = ir::type_of(value);
  return result;
}

mlir::Value Trace::unwrap(const Scope& scope, const Value& value) const {
  if (value.node_ == nullptr) scope.fail("a Value is used before anything was assigned to it");
  if (value.graph_ != id_)
    scope.fail(fmt::format("this {} belongs to another graph; pass its data as an input, or share a Variable",
                           to_string(value.type())));
  if (llvm::none_of(frames_, [&](const Frame& frame) { return frame.id == value.body_; }))
    scope.fail(fmt::format(
        fmt::runtime(value.body_ < frames_.front().id
                         ? "this {} belongs to an earlier entry of the graph; entries share only variables"
                         : "this {} was made inside the body of a loop or a branch, and is used outside it; "
                           "return it from the body"),
        to_string(value.type())));
  return mlir::Value::getFromOpaquePointer(value.node_);
}

void Trace::expect_new_port(const Scope& scope, const Port& port, mlir::ArrayAttr ports) const {
  if (port.name.empty()) scope.fail("the name is empty");
  for (mlir::Attribute other : ports ? ports.getValue() : llvm::ArrayRef<mlir::Attribute>())
    if (llvm::cast<mlir::DictionaryAttr>(other).getAs<mlir::StringAttr>(ir::port_name) == port.name)
      scope.fail(fmt::format("there is already one named '{}'", port.name));
  if (!port.axes.empty() && port.axes.size() != port.type.shape.size())
    scope.fail(fmt::format("there are {} names for the axes of {}; give \"\" for a fixed one",
                           port.axes.size(), to_string(port.type)));
  if (!artifact::has_fitting_columns(port))
    scope.fail(fmt::format("{} does not have {} columns", to_string(port.type), port.columns.size()));
  if (!is_float(port.type.dtype) &&
      port.pad_value.to(port.type.dtype).as<double>() != port.pad_value.as<double>())
    scope.fail(fmt::format("the pad value {} does not fit in {}", to_string(port.pad_value),
                           name_of(port.type.dtype)));
}

mlir::Value Trace::add_input(const Scope& scope, const Port& port) {
  expect_new_port(scope, port, entry_.getArgAttrsAttr());
  return ir::add_input(entry_, port, builder().getLoc());
}

mlir::Value Trace::constant(const Tensor& data) {
  if (!data.is_on_host()) return constant(data.to("cpu"));
  const std::span<const std::byte> bytes = data.raw_span();
  if (data.size() == 0) return builder().constant(data.dtype(), data.shape(), 0);
  const bool is_splat = std::equal(bytes.begin() + size_of(data.dtype()), bytes.end(), bytes.begin());
  // A Scalar does not keep the payload of a NaN.
  if (is_splat && !std::isnan(data.get(0).as<double>()))
    return builder().constant(data.dtype(), data.shape(), data.get(0));

  const uint64_t hash =
      llvm::xxh3_64bits(llvm::ArrayRef(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()));
  const Variable* known = find(constants_, hash, data);
  // A loop needs no argument for what cannot change.
  if (known != nullptr) return use(*known, 0).current;
  for (auto other = shared_constants_.begin(); known == nullptr && other != shared_constants_.end(); ++other)
    known = find(**other, hash, data);
  const Variable copy = known != nullptr ? *known : Variable("constant", data, {.trainable = false});
  constants_.emplace(hash, copy);
  is_constant_.insert(copy.identity());
  return use(copy, 0).current;
}

ir::VariableOp Trace::declare(const Variable& variable) {
  ir::VariableOp& op = declarations_[variable.identity()];
  if (op) return op;
  llvm::SmallVector<llvm::StringRef> flags;
  if (is_constant_.contains(variable.identity())) {
    flags.push_back("constant");
  } else {
    if (!variable.trainable()) flags.push_back("frozen");
    if (variable.writable()) flags.push_back("writable");
    guard([variable, was = variable.trainable()] { return variable.trainable() == was; });
  }
  op = module_.declare(variable.name(), builder_.type(variable.dtype(), variable.shape()), flags);
  module_.bind(op, variable);
  return op;
}

// Whether a loop assigns a variable is known only at its end, so until then an argument stands in for it.
VariableUse& Trace::use(const Variable& variable, size_t depth) {
  Frame& frame = frames_[depth];
  if (auto* found = frame.variables.find(variable.identity()); found != frame.variables.end())
    return found->second;
  mlir::Value outer, initial;
  if (depth > 0) {
    outer = use(variable, depth - 1).current;
    initial = frame.is_loop ? frame.block->addArgument(outer.getType(), outer.getLoc()) : outer;
  } else {
    ir::Builder at_entry(frame.block->getTerminator());
    at_entry.setLoc(builder().getLoc());
    initial = at_entry.read(declare(variable));
  }
  return frame.variables.insert({variable.identity(), {variable, outer, initial, initial}}).first->second;
}

ir::Values Trace::replaced(const Variable& variable) {
  ir::Values values = use(variable, frames_.size() - 1).replaced;
  for (size_t depth = 0; !values.empty() && depth + 1 < frames_.size(); ++depth) {
    const VariableUse& outer = use(variable, depth);
    values.append(outer.replaced);
    values.push_back(outer.current);
  }
  return values;
}

Body Trace::trace_body(mlir::TypeRange arguments,
                       llvm::function_ref<std::vector<Value>(const std::vector<Value>&)> fill,
                       const Scope& scope, bool is_loop) {
  Body body{.region = std::make_unique<mlir::Region>(), .is_loop = is_loop};
  mlir::Block& block = body.region->emplaceBlock();
  const mlir::Location location = builder().getLoc();
  frames_.push_back({next_id(), &block, {}, is_loop});
  const llvm::scope_exit leave([&] {
    frames_.pop_back();
    sizes_.forget(&block);
  });

  std::vector<Value> values;
  for (mlir::Type type : arguments) values.push_back(wrap(block.addArgument(type, location)));
  {
    const UserCode user_code;
    values = fill(values);
  }
  for (const Value& value : values) {
    body.results.push_back(unwrap(scope, value));
    body.spans.push_back(spans_of(body.results.back()));
  }
  body.variables = std::move(frames_.back().variables);
  return body;
}

std::optional<std::vector<Tensor>> Trace::fold(llvm::function_ref<std::vector<Value>()> build, int64_t most) {
  const Scope scope("fold", Location::current());
  begin_entry(scope, "fold");
  const llvm::scope_exit leave([&] {
    frames_.clear();
    sizes_.forget(nullptr);
    std::exchange(entry_, nullptr).erase();
  });
  for (const Value& value : build()) {
    if (value.size() > most || !spans_of(unwrap(scope, value)).empty()) return std::nullopt;
    ir::add_output(entry_, {"result"}, unwrap(scope, value));
  }
  for (const auto& [identity, use] : frames_.front().variables)
    if (!is_constant_.contains(identity)) return std::nullopt;
  ir::decompose(entry_);
  const JitTracing at_once(false);  // constants are the same on every call
  return ir::interpret(module_, entry_, {});
}

llvm::SmallVector<ir::AssignOp> Trace::add_assigns() {
  llvm::SmallVector<ir::AssignOp> assigns;
  if (frames_.empty()) return assigns;
  ir::Builder at_exit(entry_.front().getTerminator());
  for (const auto& [identity, use] : frames_.front().variables) {
    at_exit.setLoc(use.current.getLoc());
    if (use.is_assigned()) assigns.push_back(at_exit.assign(declarations_.at(identity), use.current));
  }
  return assigns;
}

void Trace::forbid_saving_unless_training(std::string_view reason) {
  if (save_error_.empty()) save_error_ = ir::located(builder().getLoc(), reason);
}

void Trace::mark_save_error() {
  if (save_error_.empty()) return;
  if (trains(entry_, frames_.front().variables))
    entry_->removeAttr(ir::save_error);
  else
    entry_->setAttr(ir::save_error, builder_.getStringAttr(save_error_));
}

// The entry may still grow, so its assigns stand there only for the copy.
ir::Module Trace::snapshot() {
  const auto assigns = add_assigns();
  mark_save_error();
  ir::Module copy = module_.clone();
  for (ir::AssignOp assign : assigns) assign.erase();
  return copy;
}

}  // namespace weft::detail
