#include "weft/ir/module.h"

#include <fmt/format.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Support/SourceMgr.h>
#include <mlir/AsmParser/AsmParser.h>
#include <mlir/IR/AsmState.h>
#include <mlir/IR/Verifier.h>
#include "weft/ir/collectives.h"

#include "lexical_checks.h"
#include "weft/ir/bounds.h"
#include "weft/ir/builder.h"
#include "weft/ir/column_sum.h"
#include "weft/ir/custom_kernel.h"
#include "weft/ir/decompose.h"
#include "weft/ir/limits.h"
#include "weft/ir/narrow.h"
#include "weft/ir/quantize.h"
#include "weft/ir/small_factor.h"
#include "weft/ir/sparse.h"
#include "weft/runtime/artifact.h"
#include "weft/runtime/lengths.h"

namespace weft::ir {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

std::shared_ptr<mlir::MLIRContext> make_context() {
  auto context = std::make_shared<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
  context->loadDialect<WeftDialect>();
  context->printOpOnDiagnostic(false);
  return context;
}

// A column is a list of strings: its name, then its categories.
ColumnInfo column_of(mlir::ArrayAttr texts) {
  ColumnInfo column{llvm::cast<mlir::StringAttr>(texts[0]).str()};
  for (const llvm::StringRef category : llvm::drop_begin(texts.getAsValueRange<mlir::StringAttr>()))
    column.categories.push_back(category.str());
  return column;
}

mlir::Attribute attribute_of(mlir::Builder b, const ColumnInfo& column) {
  llvm::SmallVector<llvm::StringRef> texts{column.name};
  llvm::append_range(texts, column.categories);
  return b.getStrArrayAttr(texts);
}

bool is_column(mlir::Attribute attribute) {
  const auto texts = llvm::dyn_cast<mlir::ArrayAttr>(attribute);
  return texts && !texts.empty() && llvm::all_of(texts, llvm::IsaPred<mlir::StringAttr>);
}

std::vector<Port> ports(mlir::TypeRange types, mlir::ArrayAttr attributes, std::string_view stem) {
  std::vector<Port> result;
  for (auto [position, type] : llvm::enumerate(types)) {
    Port& port = result.emplace_back(Port{fmt::format("{}{}", stem, position), type_of(type)});
    if (!attributes) continue;
    const auto own = llvm::cast<mlir::DictionaryAttr>(attributes[position]);
    if (const auto name = own.getAs<mlir::StringAttr>(port_name)) port.name = name.str();
    if (const auto axes = own.getAs<mlir::ArrayAttr>(port_axes))
      for (const llvm::StringRef axis : axes.getAsValueRange<mlir::StringAttr>())
        port.axes.push_back(axis.str());
    if (const auto pad = own.getAs<mlir::FloatAttr>(port_pad)) port.pad_value = pad.getValueAsDouble();
    if (const auto pad = own.getAs<mlir::IntegerAttr>(port_pad)) port.pad_value = pad.getInt();
    if (const auto columns = own.getAs<mlir::ArrayAttr>(port_columns))
      for (const auto column : columns.getAsRange<mlir::ArrayAttr>())
        port.columns.push_back(column_of(column));
  }
  return result;
}

mlir::DictionaryAttr port_attributes(Function entry, const Port& port) {
  mlir::Builder b(entry);
  llvm::SmallVector<mlir::NamedAttribute> attributes{{port_name, b.getStringAttr(port.name)}};
  if (!port.axes.empty())
    attributes.emplace_back(port_axes, b.getStrArrayAttr(llvm::to_vector_of<llvm::StringRef>(port.axes)));
  if (const Scalar pad = port.pad_value.to(port.type.dtype); pad.bits(port.type.dtype) != 0)
    attributes.emplace_back(port_pad, is_float(port.type.dtype)
                                          ? mlir::Attribute(b.getF64FloatAttr(pad.as<double>()))
                                          : b.getI64IntegerAttr(pad.as<int64_t>()));
  llvm::SmallVector<mlir::Attribute> columns;
  for (const ColumnInfo& column : port.columns) columns.push_back(attribute_of(b, column));
  if (!columns.empty()) attributes.emplace_back(port_columns, b.getArrayAttr(columns));
  return b.getDictionaryAttr(attributes);
}

bool is_port_attribute(mlir::NamedAttribute attribute) {
  const mlir::Attribute value = attribute.getValue();
  if (auto list = llvm::dyn_cast<mlir::ArrayAttr>(value))
    return (attribute.getName() == port_axes && llvm::all_of(list, llvm::IsaPred<mlir::StringAttr>)) ||
           (attribute.getName() == port_columns && llvm::all_of(list, is_column));
  if (auto integer = llvm::dyn_cast<mlir::IntegerAttr>(value))
    return attribute.getName() == port_pad && integer.getType().isSignlessInteger(64);
  if (auto real = llvm::dyn_cast<mlir::FloatAttr>(value))
    return attribute.getName() == port_pad && real.getType().isF64();
  return attribute.getName() == port_name && llvm::isa<mlir::StringAttr>(value);
}

/// MLIR lets an op carry any attribute, so a misspelt flag would be ignored.
void verify_attributes(mlir::Operation* op) {
  for (const mlir::NamedAttribute attribute : op->getDiscardableAttrs())
    if (attribute.getName() != decoding_marker && attribute.getName() != quick_marker &&
        attribute.getName() != column_sum_marker &&
        !(attribute.getName() == small_factor_marker && llvm::isa<MatmulOp>(op)) &&
        !(attribute.getName() == nonpositive_marker && llvm::isa<ExpOp>(op)) &&
        !(attribute.getName() == padding_marker && llvm::isa<SelectOp>(op)) &&
        !(attribute.getName() == padded_step_marker && llvm::isa<CondOp>(op)) &&
        !(attribute.getName() == loaded_marker && llvm::isa<CustomKernelOp>(op)) &&
        attribute.getName() != mask_marker && attribute.getName() != limits_marker &&
        attribute.getName() != live_marker &&
        !(attribute.getName() == sparse_marker && may_be_marked_sparse(op)) &&
        !(attribute.getName() == batch_mean_marker && llvm::isa<DivOp>(op) &&
          shape_of(op->getResult(0)).empty()))
      fail_at(op->getLoc(), "{} has no attribute '{}'", mnemonic(op), attribute.getName().str());
}

void verify_port_attributes(Function function, mlir::ArrayAttr ports) {
  if (!ports) return;
  for (auto port : ports.getAsRange<mlir::DictionaryAttr>())
    for (const mlir::NamedAttribute attribute : port)
      if (!is_port_attribute(attribute))
        fail_at(function.getLoc(),
                R"(a port's only attributes are as in {{{} = "x", {} = ["batch", ""], {} = 0}})"
                R"(, and {} = [["age"], ["colour", "red", "blue"]])",
                port_name.str(), port_axes.str(), port_pad.str(), port_columns.str());
}

void verify_nesting(mlir::Operation* op) {
  int depth = 0;
  for (mlir::Operation* outer = op; outer != nullptr; outer = outer->getParentOp())
    depth += llvm::isa<ScanOp, WhileOp, CondOp>(outer);
  if (depth > artifact::max_nesting)
    fail_at(op->getLoc(), "loops and branches nest more than {} deep", artifact::max_nesting);
}

void verify_function(Function function) {
  const std::string name = function.getName().str();
  const auto own_name = function->getAttrOfType<mlir::StringAttr>(entry_name);
  if (name.empty() || (function->hasAttr(entry_name) && (!own_name || own_name.empty())))
    fail_at(function.getLoc(), "an entry needs a name");
  if (!function.getBody().hasOneBlock())
    fail_at(function.getLoc(), "entry '{}' must have a body of one block", name);
  for (mlir::Type type :
       llvm::concat<const mlir::Type>(function.getArgumentTypes(), function.getResultTypes()))
    if (!is_tensor(type, [](DType) { return true; }))
      fail_at(function.getLoc(), "the inputs and outputs of '{}' must be tensors with static shapes", name);
  if (!llvm::isa<mlir::func::ReturnOp>(function.front().back()))
    fail_at(function.getLoc(), "entry '{}' must end with a return", name);

  verify_bounds(function);
  verify_port_attributes(function, function.getArgAttrsAttr());
  verify_port_attributes(function, function.getResAttrsAttr());
  const Signature signature = signature_of(function);
  for (const auto* side : {&signature.inputs, &signature.outputs}) {
    llvm::StringSet<> names;
    for (const Port& port : *side)
      if (!names.insert(port.name).second)
        fail_at(function.getLoc(), "'{}' has two ports named '{}'", name, port.name);
  }

  llvm::StringSet<> assigned;
  function.getBody().walk([&](mlir::Operation* op) {
    if (!llvm::isa<WeftDialect>(op->getDialect()) && !llvm::isa<mlir::func::ReturnOp>(op))
      fail_at(op->getLoc(), "{} is not a weft op", op->getName().getStringRef().str());
    if (auto assign = llvm::dyn_cast<AssignOp>(op); assign && !assigned.insert(assign.getVariable()).second)
      fail_at(op->getLoc(), "'{}' is assigned twice in one entry", assign.getVariable().str());
    verify_attributes(op);
    verify_nesting(op);
  });
}

void verify_module(mlir::ModuleOp module) {
  if (auto error = first_error(module.getContext(), [&] { return mlir::verify(module); }))
    throw Error(*error);
  for (mlir::Operation& member : module) {
    if (auto function = llvm::dyn_cast<Function>(member))
      verify_function(function);
    else if (!llvm::isa<VariableOp>(member))
      fail_at(member.getLoc(), "expected a variable or an entry, found {}",
              member.getName().getStringRef().str());
    else
      verify_attributes(&member);
  }
}

mlir::OwningOpRef<mlir::ModuleOp> parse_unverified(std::string_view text, const std::string& filename,
                                                   mlir::MLIRContext* context) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, filename), {});
  const mlir::ParserConfig config(context, /*verifyAfterParse=*/false);
  mlir::Block block;
  // Unlike `parseSourceFile`, this never takes the text for MLIR's bytecode.
  if (auto error = first_error(context, [&] { return mlir::parseAsmSourceFile(sources, &block, config); }))
    throw Error(*error);
  if (llvm::hasSingleElement(block) && llvm::isa<mlir::ModuleOp>(block.front())) {
    auto module = llvm::cast<mlir::ModuleOp>(block.front());
    module->remove();
    return module;
  }
  auto module = mlir::ModuleOp::create(mlir::FileLineColLoc::get(context, filename, 1, 1));
  module.getBody()->getOperations().splice(module.begin(), block.getOperations());
  return module;
}

}  // namespace

Module::Module() : context_(make_context()), op_(mlir::ModuleOp::create(mlir::UnknownLoc::get(context()))) {}

Module::Module(std::shared_ptr<mlir::MLIRContext> context, mlir::OwningOpRef<mlir::ModuleOp> op)
    : context_(std::move(context)), op_(std::move(op)) {
  for (VariableOp variable : op_->getOps<VariableOp>())
    last_variable_ = variables_[variable.getSymName()] = variable;
}

Module Module::parse(std::string_view text, const std::string& filename) {
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  screen(text, filename);
  auto context = make_context();
  auto op = parse_unverified(text, filename, context.get());
  try {
    verify_module(*op);
  } catch (const Error&) {
    // The text's locations name the program that built the graph, but the fault is on a line of the text.
    verify_module(*parse_unverified(without_locations(text), filename, context.get()));
    throw;
  }
  return Module(std::move(context), std::move(op));
}

Module Module::clone() const {
  Module copy(context_, op().clone());
  copy.data_ = data_;
  return copy;
}

std::vector<Function> Module::entries() const {
  std::vector<Function> result;
  for (Function function : op().getOps<Function>())
    if (!function->hasAttr(prepare_marker)) result.push_back(function);
  return result;
}

Function Module::entry(std::string_view name, const std::vector<TensorType>& inputs) const {
  std::vector<std::string> names;
  Function found;
  const auto takes = [&](const Signature& signature) {
    return std::ranges::equal(signature.inputs, inputs, [&](const Port& port, TensorType type) {
      for (size_t axis = 0; axis < std::min(port.axes.size(), type.shape.size()); ++axis)
        if (const Bound* bound = artifact::find_bound(signature, port.axes[axis]);
            bound != nullptr && type.shape[axis] >= bound->least && type.shape[axis] <= bound->most)
          type.shape[axis] = bound->most;
      return type == port.type;
    });
  };
  for (Function function : entries()) {
    const Signature signature = artifact::visible(signature_of(function));
    if (!llvm::is_contained(names, signature.name)) names.push_back(signature.name);
    if ((name.empty() || signature.name == name) && (!found || takes(signature))) found = function;
  }
  if (name.empty() && names.size() != 1)
    fail("the graph has {} entries, so name one of: {}", names.size(), fmt::join(names, ", "));
  if (!found) fail("the graph has no entry named '{}'; it has: {}", name, fmt::join(names, ", "));
  return found;
}

std::string Module::unused_name(std::string_view name) {
  const auto taken = [&](const std::string& candidate) {
    return variables_.contains(candidate) ||
           llvm::any_of(
               llvm::make_range(last_variable_ ? std::next(last_variable_->getIterator()) : op().begin(),
                                op().end()),
               [&](mlir::Operation& other) { return mlir::SymbolTable::getSymbolName(&other) == candidate; });
  };
  std::string candidate(name);
  while (candidate.empty() || taken(candidate)) candidate = fmt::format("{}_{}", name, ++suffixes_[name]);
  return candidate;
}

Function Module::add_function(std::string_view name, mlir::Location location) {
  auto function = Function::create(location, unused_name(name), mlir::FunctionType::get(context(), {}, {}));
  op().push_back(function);
  Builder builder(location, context());
  builder.setInsertionPointToEnd(function.addEntryBlock());
  mlir::func::ReturnOp::create(builder);
  return function;
}

VariableOp Module::declare(std::string_view name, mlir::Type type, llvm::ArrayRef<llvm::StringRef> flags) {
  Builder builder(mlir::UnknownLoc::get(context()), op().getBodyRegion());
  if (last_variable_) builder.setInsertionPointAfter(last_variable_);
  llvm::SmallVector<mlir::NamedAttribute> attributes{{"sym_name", builder.getStringAttr(unused_name(name))},
                                                     {"type", mlir::TypeAttr::get(type)}};
  for (llvm::StringRef flag : flags) attributes.emplace_back(flag, builder.getUnitAttr());
  last_variable_ = builder.add<VariableOp>({}, {}, attributes);
  return variables_[last_variable_.getSymName()] = last_variable_;
}

VariableOp Module::variable(llvm::StringRef name) const { return variables_.lookup(name); }

void Module::erase(VariableOp variable) {
  if (variable == last_variable_)
    last_variable_ = llvm::dyn_cast_or_null<VariableOp>(variable->getPrevNode());
  variables_.erase(variable.getSymName());
  data_.erase(variable.getSymName());
  variable.erase();
}

void Module::bind(VariableOp variable, Variable data) {
  data_.insert_or_assign(variable.getSymName(), std::move(data));
}

const Variable& Module::data(llvm::StringRef name) const {
  const auto found = data_.find(name);
  if (found == data_.end()) fail("variable '{}' has no data", name.str());
  return found->second;
}

void Module::verify() const { verify_module(op()); }

std::string Module::print(bool with_locations) const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op().print(stream,
             mlir::OpPrintingFlags().enableDebugInfo(with_locations).useLocalScope().assumeVerified());
  return text + "\n";
}

Signature signature_of(Function entry) {
  const auto own_name = entry->getAttrOfType<mlir::StringAttr>(entry_name);
  return {own_name ? own_name.str() : entry.getName().str(),
          ports(entry.getArgumentTypes(), entry.getArgAttrsAttr(), "input"),
          ports(entry.getResultTypes(), entry.getResAttrsAttr(), "output"), bounds_of(entry)};
}

mlir::Value add_input(Function entry, const Port& port, mlir::Location location) {
  const mlir::Type type = tensor_type(entry.getContext(), port.type.dtype, port.type.shape);
  const unsigned place = entry.getNumArguments() - length_inputs(entry).size();
  if (failed(entry.insertArgument(place, type, port_attributes(entry, port), location)))
    internal_error("an input could not be added");
  return entry.getArgument(place);
}

void add_outputs(Function entry, llvm::ArrayRef<Port> ports, mlir::ValueRange values) {
  const unsigned place =
      entry.getNumResults() - std::ranges::count(bounds_of(entry), Bound::Kind::data, &Bound::kind);
  const llvm::SmallVector<unsigned> places(ports.size(), place);
  const auto attributes =
      llvm::map_to_vector(ports, [&](const Port& port) { return port_attributes(entry, port); });
  entry.front().getTerminator()->insertOperands(place, values);
  if (failed(entry.insertResults(places, values.getTypes(), attributes)))
    internal_error("an output could not be added");
}

}  // namespace weft::ir
