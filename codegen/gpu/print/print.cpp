// Scheduled kernels as C. A value with one use close by is written into that use, and any other gets a
// variable. A vector is a struct of an array, aligned so that it is loaded at once, and its arithmetic is a
// loop over the lanes.

#include <fmt/format.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/Matchers.h>

#include <set>

#include "gpu/block.h"
#include "gpu/kernels.h"
#include "gpu/ops/ops.h"
#include "gpu/print/expression.h"
#include "gpu/print/functions.h"
#include "gpu/print/intrinsics.h"
#include "gpu/print/megakernel.h"
#include "gpu/schedules/custom.h"

namespace weft::codegen::gpu {
namespace {

namespace memref = mlir::memref;
namespace scf = mlir::scf;
namespace vector = mlir::vector;

// A longer expression gets a variable, which keeps lines short.
constexpr size_t max_inlined_letters = 48;

constexpr std::string_view extremes = R"(
// These keep a NaN, and of equal numbers the first.
#define maximum(a, b) ((b) > (a) || (b) != (b) ? (b) : (a))
#define minimum(a, b) ((b) < (a) || (b) != (b) ? (b) : (a))
)";

int lanes_of(mlir::Type type) {
  const auto vector = llvm::dyn_cast<mlir::VectorType>(type);
  return vector ? vector.getNumElements() : 0;
}

/// The f32 vector whose rounding to bf16 a vector of bits is, if any.
mlir::Value rounded_to_bf16(mlir::Value bits) {
  namespace arith = mlir::arith;
  auto upper = bits.getDefiningOp<arith::TruncIOp>();
  auto shift = upper ? upper.getIn().getDefiningOp<arith::ShRUIOp>() : nullptr;
  auto word = shift ? shift.getLhs().getDefiningOp<arith::BitcastOp>() : nullptr;
  auto widened = word ? word.getIn().getDefiningOp<arith::ExtFOp>() : nullptr;
  auto rounding = widened ? widened.getIn().getDefiningOp<arith::TruncFOp>() : nullptr;
  if (!rounding || !mlir::getElementTypeOrSelf(rounding).isBF16() ||
      !mlir::getElementTypeOrSelf(rounding.getIn()).isF32() ||
      !mlir::getElementTypeOrSelf(bits).isInteger(16))
    return {};
  auto repeated = shift.getRhs().getDefiningOp<vector::BroadcastOp>();
  llvm::APInt distance;
  return mlir::matchPattern(repeated ? repeated.getSource() : shift.getRhs(),
                            mlir::m_ConstantInt(&distance)) &&
                 distance == 16
             ? rounding.getIn()
             : nullptr;
}

/// What the kernels need to have declared before them.
struct Needs {
  std::set<std::string> vector_types;
  std::map<std::string, std::string> intrinsics;      ///< with their definitions
  std::map<std::string, mlir::Operation*> functions;  ///< each with an op that calls it
  bool f16 = false, bf16 = false, f64 = false, extremes = false, lanes = false;

  void add(const Intrinsic& intrinsic) { intrinsics.emplace(intrinsic.name, intrinsic.definition); }
};

class Printer {
 public:
  Printer(const Language& language, Needs& needs) : language_(language), needs_(needs) {}

  std::string print(mlir::func::FuncOp function, const artifact::Kernel& kernel) && {
    std::vector<std::string> parameters = name_arguments(function);
    for (size_t i = 0; i < kernel.tensor_maps.size(); ++i)
      parameters.push_back(fmt::format("const __grid_constant__ tensor_map map{}", i));
    if (kernel.phases > 1) parameters.emplace_back("uint phase");
    has_one_scratch_ = kernel.has_dynamic_scratch;
    if (has_one_scratch_) line("extern __shared__ __align__(1024) uchar scratch[];");
    const auto resident = function->getAttrOfType<mlir::IntegerAttr>(resident_marker);
    line("const uint task = {}, thread = {};", language_.block, language_.thread);
    print(function.front());
    if (const auto source = function->getAttrOfType<mlir::StringAttr>(source_marker)) {
      text_ += source.getValue();
      const std::string helpers = function->getAttrOfType<mlir::StringAttr>(helpers_marker).str();
      needs_.intrinsics.emplace(helpers, helpers);
      needs_.f16 = true;
    }
    return fmt::format(
        "\n// Blocks: {}\n{} {}(\n    {}) {{\n{}}}\n", kernel.tasks,
        fmt::format(fmt::runtime(language_.kernel), kernel.threads, resident ? resident.getInt() : 1),

        kernel.symbol, fmt::join(parameters, ",\n    "), text_);
  }

  /// As a part of a megakernel, whose blocks may have more threads, and which owns the shared memory.
  std::string print_part(mlir::func::FuncOp function, const artifact::Kernel& kernel) && {
    const std::string barrier =
        fmt::format(R"(asm volatile("bar.sync 1, {};" : : : "memory"))", kernel.threads);
    language_.barrier = language_.global_barrier = barrier;
    language_.operand = "void* {name}_address";
    language_.operand_pointer = "{type}* {name} = ({type}*){name}_address;";
    has_one_scratch_ = true;
    const std::vector<std::string> parameters = name_arguments(function);
    line("const uint thread = {};", language_.thread);
    print(function.front());
    return fmt::format("\n{} void {}(\n    {}, uint task, uchar* scratch) {{\n{}}}\n", language_.function,
                       part_name(kernel), fmt::join(parameters, ",\n    "), text_);
  }

  std::string print_helper(mlir::func::FuncOp function) && {
    const std::string type = type_of(function.getResultTypes()[0]);
    const auto parameters = llvm::map_to_vector(
        function.getArguments(), [&](mlir::Value value) { return type + " " + fresh(value, "x"); });
    depth_ = 1;
    print(function.front());
    line("return {};", of(function.front().getTerminator()->getOperand(0)).text);
    return fmt::format("\n{} {} {}({}) {{\n{}}}\n", language_.function, type, function.getName().str(),
                       fmt::join(parameters, ", "), text_);
  }

 private:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Arguments>(arguments)...) + "\n";
  }

  /// Returns the parameters for the operands and the status.
  std::vector<std::string> name_arguments(mlir::func::FuncOp function) {
    using namespace fmt::literals;
    const auto arguments = function.getArguments();
    std::vector<std::string> parameters;
    depth_ = 1;
    for (int inputs = 0, outputs = 0; const mlir::BlockArgument buffer : arguments.drop_back(3)) {
      const bool is_input = function.getArgAttr(buffer.getArgNumber(), input_marker) != nullptr;
      const std::string name = is_input ? fmt::format("in{}", inputs++) : fmt::format("out{}", outputs++);
      const std::string type =
          fmt::format("{}{}", is_input ? "const " : "",
                      type_of(llvm::cast<mlir::MemRefType>(buffer.getType()).getElementType()));
      parameters.push_back(fmt::format(fmt::runtime(language_.operand), "type"_a = type, "name"_a = name));
      if (!language_.operand_pointer.empty())
        line("{}", fmt::format(fmt::runtime(language_.operand_pointer), "type"_a = type, "name"_a = name));
      name_as(buffer, name);
    }
    parameters.push_back(fmt::format("{}uint* status", language_.global));
    name_as(arguments.back(), "status");
    name_as(arguments.end()[-2], "scratch");
    name_as(arguments.end()[-3], "task");
    return parameters;
  }

  std::string type_of(mlir::Type type) {
    const std::string_view element = element_type_of(type);
    needs_.f64 |= element == "double";
    const int lanes = lanes_of(type);
    if (lanes == 0) return std::string(element);
    const std::string name = fmt::format("{}_x{}", element, lanes);
    const int bytes =
        lanes * (element == "float"
                     ? 4
                     : llvm::divideCeil(llvm::cast<mlir::VectorType>(type).getElementTypeBitWidth(), 8));
    needs_.vector_types.insert(fmt::format("typedef struct {} {{ {} at[{}]; }} {};\n",
                                           fmt::format(fmt::runtime(language_.aligned), std::min(bytes, 16)),
                                           element, lanes, name));
    return name;
  }

  const Expression& of(mlir::Value value) const { return expressions_.at(value); }
  void name_as(mlir::Value value, const std::string& name) {
    expressions_[value] = {lanes_of(value.getType()) > 0 ? name + ".at[" + Expression::lane_mark + "]" : name,
                           Expression::primary, true};
  }
  std::string fresh(mlir::Value value, llvm::StringRef stem = "v") {
    const int number = counts_[stem]++;
    const std::string name =
        number > 0 || stem.size() == 1 ? fmt::format("{}{}", stem.str(), number) : stem.str();
    name_as(value, name);
    return name;
  }

  void assign(mlir::Type type, const Expression& to, const Expression& from) {
    if (to.text == from.text) return;
    const int lanes = lanes_of(type);
    needs_.lanes |= lanes > 0;
    line("{}{} = {};", lanes > 0 ? fmt::format("LANES({}) ", lanes) : "", to.at_lane("l").text,
         from.at_lane("l").text);
  }

  /// Gives a value a variable.
  void define(mlir::Value value, Expression expression) {
    if (lanes_of(value.getType()) == 0)
      return line("{} {} = {};", type_of(value.getType()), fresh(value), expression.text);
    line("{} {};", type_of(value.getType()), fresh(value));
    assign(value.getType(), of(value), expression);
  }

  void print(mlir::Block& block) {
    for (mlir::Operation& op : block.without_terminator()) print(&op);
  }

  void print(mlir::Operation* op) {
    const auto operands =
        llvm::map_to_vector(op->getOperands(), [&](mlir::Value value) { return of(value); });
    if (const std::string name = own_function_for(op); !name.empty()) needs_.functions.emplace(name, op);
    if (const std::string_view name = quick_function_for(op); !name.empty())
      needs_.add(intrinsic_named(name));
    needs_.extremes |= llvm::isa<mlir::arith::MaximumFOp, mlir::arith::MinimumFOp>(op);
    for (const mlir::Type type : op->getResultTypes()) {
      needs_.f16 |= mlir::getElementTypeOrSelf(type).isF16();
      needs_.bf16 |= mlir::getElementTypeOrSelf(type).isBF16();
      needs_.f64 |= mlir::getElementTypeOrSelf(type).isF64();
    }
    if (const std::optional<Expression> expression = expression_for(op, operands, language_)) {
      const mlir::Value result = op->getResult(0);
      const bool is_close = result.hasOneUse() && result.user_begin()->getBlock() == op->getBlock() &&
                            expression->text.size() <= max_inlined_letters;
      // An index has no width of its own, and is only ever a subscript.
      if (expression->is_free || is_close || result.getType().isIndex())
        expressions_[result] = *expression;
      else
        define(result, *expression);
    } else if (!print_memory(op, operands) && !print_control(op) && !print_intrinsic(op, operands)) {
      ir::internal_error(op->getName().getStringRef().str() + " cannot be printed as C");
    }
  }

  /// The address of a vector that is not in registers.
  std::optional<std::string> vector_at(mlir::Value buffer, const Expression& index, mlir::Type type,
                                       std::string_view constness) {
    if (buffer.getDefiningOp<memref::AllocaOp>()) return std::nullopt;
    return fmt::format("*({}{}{}*)({} + {})", buffer.getDefiningOp() ? language_.shared : language_.global,
                       constness, type_of(type), of(buffer).text, index.tight());
  }

  /// The type in which a vector is loaded.
  mlir::VectorType moved_type(mlir::VectorType type) const {
    const unsigned width = type.getElementTypeBitWidth(), bits = width * type.getNumElements();
    if (!language_.moves_words || (width != 8 && width != 16) || bits % 32 != 0) return type;
    return mlir::VectorType::get(bits / 32, mlir::IntegerType::get(type.getContext(), 32));
  }

  void print_load(vector::LoadOp load, const std::string& whole) {
    const mlir::VectorType type = load.getVectorType(), moved = moved_type(type);
    const std::string name = fresh(load);
    line("{} {} = {};", type_of(moved), name, whole);
    if (moved == type) return;
    const unsigned width = type.getElementTypeBitWidth();
    define(load, {fmt::format("({0})({1}.at[{2} / {3}] >> {2} % {3} * {4})", element_type_of(type), name,
                              Expression::lane_mark, 32 / width, width)});
  }

  /// One instruction rounds two lanes and packs them.
  Expression pairs_of(mlir::Value wide) {
    needs_.add(intrinsic_named("pair_bf16"));
    const auto lane = [&](std::string_view offset) {
      return of(wide).at_lane(fmt::format("(2 * l{})", offset)).text;
    };
    return {fmt::format("pair_bf16({}, {})", lane(""), lane(" + 1"))};
  }

  bool print_memory(mlir::Operation* op, llvm::ArrayRef<Expression> x) {
    const auto element = [](const Expression& buffer, const std::string& index) {
      return Expression{fmt::format("{}[{}]", buffer.text, index)};
    };
    const auto lane_of = [&](const Expression& buffer, const Expression& first) {
      return element(buffer, first.tight(Expression::sum) + " + " + Expression::lane_mark);
    };
    if (auto view = llvm::dyn_cast<memref::ViewOp>(op); view && has_one_scratch_) {
      line("{0}* {1} = ({0}*)({2} + {3});", type_of(view.getType().getElementType()),
           fresh(view, op->getAttrOfType<mlir::StringAttr>(name_marker)), x[0].text, x[1].text);
    } else if (llvm::isa<memref::ViewOp, memref::AllocaOp>(op)) {
      const auto type = llvm::cast<mlir::MemRefType>(op->getResult(0).getType());
      const std::string place =
          fmt::format("{}{} {} ", op->hasAttr(volatile_marker) ? "volatile " : "", language_.shared_array,
                      fmt::format(fmt::runtime(language_.aligned), 16));
      line("{}{} {}[{}];", llvm::isa<memref::ViewOp>(op) ? place : "", type_of(type.getElementType()),
           fresh(op->getResult(0), op->getAttrOfType<mlir::StringAttr>(name_marker)), type.getNumElements());
    } else if (auto table = llvm::dyn_cast<mlir::arith::ConstantOp>(op)) {
      const std::string name = fresh(table, "table");
      line("const {} {}[] = {};", element_type_of(table.getType()), name,
           table_of(llvm::cast<mlir::DenseElementsAttr>(table.getValue()), language_));
      expressions_[table] = element({name}, {Expression::lane_mark});
    } else if (llvm::isa<memref::LoadOp>(op)) {
      define(op->getResult(0), element(x[0], x[1].text));
    } else if (llvm::isa<memref::PrefetchOp>(op)) {
      needs_.add(intrinsic_named("prefetch_line"));
      line("prefetch_line({} + {});", x[0].text, x[1].tight());
    } else if (llvm::isa<memref::StoreOp>(op)) {
      assign(op->getOperand(0).getType(), element(x[1], x[2].text), x[0]);
    } else if (llvm::isa<vector::GatherOp>(op)) {
      define(op->getResult(0), element(x[0], as_offset(op->getOperand(2), x[2]).text));
    } else if (auto load = llvm::dyn_cast<vector::LoadOp>(op)) {
      const auto whole = vector_at(load.getBase(), x[1], moved_type(load.getVectorType()), "const ");
      whole ? print_load(load, *whole) : define(load, lane_of(x[0], x[1]));
    } else if (auto store = llvm::dyn_cast<vector::StoreOp>(op)) {
      const mlir::VectorType type = store.getVectorType();
      const mlir::Value rounded = rounded_to_bf16(store.getValueToStore());
      const mlir::VectorType moved = rounded ? moved_type(type) : type;
      if (const auto whole = vector_at(store.getBase(), x[2], moved, "")) {
        const std::string name = fmt::format("v{}", counts_["v"]++);
        line("{} {};", type_of(moved), name);
        assign(moved, {name + ".at[l]"}, moved == type ? x[0] : pairs_of(rounded));
        line("{} = {};", *whole, name);
      } else {
        assign(type, lane_of(x[1], x[2]), x[0]);
      }
    } else {
      return false;
    }
    return true;
  }

  void print_body(mlir::Block& body, mlir::ValueRange state) {
    ++depth_;
    print(body);
    // All of the state changes at once.
    const auto next = body.getTerminator()->getOperands();
    llvm::SmallVector<Expression> sources;
    for (auto [position, value] : llvm::enumerate(next)) {
      const Expression source = of(value);
      const auto is_read = [&](mlir::Value earlier) {
        return llvm::StringRef(source.text).contains(llvm::StringRef(of(earlier).text).split('.').first);
      };
      if (llvm::any_of(state.take_front(position), is_read)) define(value, source);
      sources.push_back(std::exchange(expressions_[value], source));
    }
    for (auto [variable, source] : llvm::zip(state, sources))
      assign(variable.getType(), of(variable), source);
    --depth_;
  }

  /// Gives each result a variable, which the arguments of the bodies name too.
  void define_state(mlir::Operation* op, mlir::ValueRange initial) {
    for (auto [position, result] : llvm::enumerate(op->getResults())) {
      define(result, of(initial[position]));
      for (mlir::Region& region : op->getRegions())
        if (region.getNumArguments() > 0)
          expressions_[region.getArguments().take_back(initial.size())[position]] = Expression(of(result));
    }
  }

  bool print_control(mlir::Operation* op) {
    if (auto loop = llvm::dyn_cast<scf::ForOp>(op)) {
      define_state(op, loop.getInitArgs());
      const mlir::Value counter = loop.getInductionVar(), end = loop.getUpperBound();
      if (!of(end).is_free) define(end, of(end));
      if (const auto unrolls = loop->getAttrOfType<mlir::BoolAttr>(unroll_marker))
        line("#pragma unroll{}", unrolls.getValue() ? "" : " 1");
      line("for ({0} {1} = {2}; {1} < {3}; ++{1}) {{", type_of(counter.getType()), fresh(counter, "i"),
           of(loop.getLowerBound()).text, of(end).text);
      print_body(*loop.getBody(), op->getResults());
    } else if (auto branch = llvm::dyn_cast<scf::IfOp>(op)) {
      if (branch.elseBlock() != nullptr)
        define_state(op, branch.elseYield().getOperands());  // it leaves the state as it is
      line("if ({}) {{", of(branch.getCondition()).text);
      print_body(*branch.thenBlock(), op->getResults());
      if (branch.elseBlock() != nullptr && !branch.elseBlock()->without_terminator().empty()) {
        line("}} else {{");
        print_body(*branch.elseBlock(), op->getResults());
      }
    } else if (auto repeat = llvm::dyn_cast<scf::WhileOp>(op)) {
      define_state(op, repeat.getInits());
      line("while (true) {{");
      ++depth_;
      print(*repeat.getBeforeBody());
      line("if (!{}) break;", of(repeat.getConditionOp().getCondition()).tight());
      --depth_;
      print_body(*repeat.getAfterBody(), op->getResults());
    } else if (auto update = llvm::dyn_cast<memref::GenericAtomicRMWOp>(op)) {
      name_as(update.getCurrentValue(), "old");
      line("for (uint old = 0u;;) {{");
      ++depth_;
      print(update.getAtomicBody().front());
      line("const uint found = {}({}, old, {});", language_.compare_and_swap, of(update.getMemref()).text,
           of(update.getAtomicBody().front().getTerminator()->getOperand(0)).text);
      line("if (found == old) break;");
      line("old = found;");
      --depth_;
    } else {
      return false;
    }
    line("}}");
    return true;
  }

  bool print_intrinsic(mlir::Operation* op, llvm::ArrayRef<Expression> x) {
    if (llvm::isa<mlir::gpu::BarrierOp>(op))
      line("{};", op->hasAttr(global_marker) ? language_.global_barrier : language_.barrier);
    else if (llvm::isa<mlir::gpu::ThreadIdOp>(op))
      name_as(op->getResult(0), "thread");
    else if (llvm::isa<ops::TensorMapOp>(op))
      name_tensor_map(op);
    else if (llvm::isa<ops::GridBlocksOp>(op))
      name_as(op->getResult(0), "gridDim.x");
    else if (llvm::isa<ops::PhaseOp>(op))
      name_as(op->getResult(0), "phase");
    else if (llvm::isa<mlir::gpu::ShuffleOp>(op))
      define(op->getResult(0), {fmt::format(fmt::runtime(language_.shuffle), x[0].text, x[1].text)});
    else if (llvm::isa<mlir::arith::MulUIExtendedOp>(op))
      define(op->getResult(1), {fmt::format("{}({}, {})", language_.multiply_high, x[0].text, x[1].text)});
    else if (llvm::isa<ops::GpuDialect>(op->getDialect()))
      print_call(op, x);
    else
      return false;
    return true;
  }

  void name_tensor_map(mlir::Operation* op) {
    needs_.add(intrinsic_for(op));
    name_as(op->getResult(0), fmt::format("(uint64)&map{}", counts_["map"]++));
  }

  void print_call(mlir::Operation* op, llvm::ArrayRef<Expression> x) {
    const Intrinsic intrinsic = intrinsic_for(op);
    needs_.add(intrinsic);
    std::vector<std::string> arguments;
    if (op->getNumResults() > 1) {
      for (const mlir::Value result : op->getResults()) arguments.push_back(fresh(result));
      line("{} {};", type_of(op->getResult(0).getType()), fmt::join(arguments, ", "));
    }
    for (size_t i = 0; i < x.size(); ++i) {
      arguments.push_back(x[i].text);
      if (!llvm::isa<mlir::MemRefType>(op->getOperand(i).getType())) continue;
      ++i;
      arguments.back() += " + " + as_offset(op->getOperand(i), x[i]).tight();
    }
    const std::string call = fmt::format("{}({})", intrinsic.name, fmt::join(arguments, ", "));
    op->getNumResults() == 1 ? define(op->getResult(0), {call}) : line("{};", call);
  }

  Language language_;
  Needs& needs_;
  bool has_one_scratch_ = false;  // of which each buffer in shared memory is a part
  std::string text_;
  int depth_ = 0;
  llvm::DenseMap<mlir::Value, Expression> expressions_;
  llvm::StringMap<int> counts_;
};

}  // namespace

artifact::Code print_source(const Kernels& kernels, const Target& target) {
  artifact::Code code{.level = target.level,
                      .kernels = kernels.table,
                      .architecture = static_cast<uint32_t>(target.architecture)};
  if (code.kernels.empty()) return code;
  const Language& language = language_of(target.level);
  Needs needs;
  std::string functions;
  std::set<size_t> parts;
  for (const Megakernel& megakernel : kernels.megakernels)
    for (const Megakernel::Part& part : megakernel.parts) parts.insert(part.kernel);
  for (auto [number, function] : llvm::enumerate(kernels.functions.get().getOps<mlir::func::FuncOp>())) {
    code.kernels[number].source_offset = functions.size();
    functions += Printer(language, needs).print(function, kernels.table[number]);
    if (parts.contains(number))
      functions += Printer(language, needs).print_part(function, kernels.table[number]);
  }
  functions += print_megakernels(kernels);

  std::string helpers;
  for (const auto& [name, op] : needs.functions)
    helpers += Printer(language, needs).print_helper(*define_own_function(op));

  std::string source =
      fmt::format("{}{}{}{}", language.opening, needs.f64 ? language.f64_opening : "",
                  needs.f16 ? language.f16_opening : "", needs.bf16 ? language.bf16_opening : "");
  if (needs.lanes || !needs.vector_types.empty())
    source += fmt::format("\n{}#define LANES(count) _Pragma(\"unroll\") for (uint l = 0; l < count; ++l)\n",
                          fmt::join(needs.vector_types, ""));
  if (needs.extremes) source += extremes;

  for (const auto& [name, definition] : needs.intrinsics) source += definition;
  source += helpers;
  // A megakernel needs the text of its parts.
  for (artifact::Kernel& kernel : code.kernels)
    kernel.source_offset =
        artifact::is_like_cuda(target.level) && parts.empty() ? kernel.source_offset + source.size() : 0;
  source += functions;
  const auto bytes = std::as_bytes(std::span(source));
  code.image.assign(bytes.begin(), bytes.end());
  code.needs_f64 = needs.f64;
  return code;
}

}  // namespace weft::codegen::gpu
