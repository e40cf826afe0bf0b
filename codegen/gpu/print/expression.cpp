#include "gpu/print/expression.h"

#include <fmt/format.h>
#include <llvm/ADT/StringMap.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/IR/Matchers.h>
#include <mlir/IR/TypeUtilities.h>

#include "gpu/print/functions.h"
#include "weft/ir/diagnostics.h"

namespace weft::codegen::gpu {
namespace {

namespace arith = mlir::arith;

unsigned width_of(mlir::Type type) {
  const mlir::Type element = mlir::getElementTypeOrSelf(type);
  return element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
}

Expression cast_to(mlir::Type type, const std::string& tight) {
  return {fmt::format("({}){}", element_type_of(type), tight)};
}

Expression call(std::string_view form, const Expression& operand) {
  return {fmt::format(fmt::runtime(form), operand.text)};
}

// The shortest decimal that reads back as the same bits, whatever the locale.
Expression literal(mlir::TypedAttr attribute, const Language& language) {
  const unsigned width = width_of(attribute.getType());
  const auto integer = [&](uint64_t bits) {
    const std::string_view suffix = width == 64 ? language.u64_suffix : "u";
    return Expression{
        bits < 1 << 24 ? fmt::format("{}{}", bits, suffix) : fmt::format("{:#x}{}", bits, suffix),
        Expression::primary, true};
  };
  if (auto whole = llvm::dyn_cast<mlir::IntegerAttr>(attribute))
    return width == 1 ? Expression{whole.getValue().isZero() ? "false" : "true", Expression::primary, true}
                      : integer(whole.getValue().getZExtValue());
  const llvm::APFloat value = llvm::cast<mlir::FloatAttr>(attribute).getValue();
  Expression bits = integer(value.bitcastToAPInt().getZExtValue());
  if (width == 16) return bits;
  if (!value.isNormal() && !value.isZero())
    return {call(width == 32 ? language.f32_from_bits : language.f64_from_bits, bits).text,
            Expression::primary, true};
  std::string text =
      width == 32 ? fmt::format("{}", value.convertToFloat()) : fmt::format("{}", value.convertToDouble());
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return {text + (width == 32 ? "f" : ""), value.isNegative() ? Expression::product : Expression::primary,
          true};
}

// Apart from the lanes' own numbers, a vector whose lanes differ is a table, which needs a declaration.
std::optional<Expression> constant(arith::ConstantOp op, const Language& language) {
  const auto lanes = llvm::dyn_cast<mlir::DenseElementsAttr>(op.getValue());
  if (!lanes) return literal(op.getValue(), language);
  if (lanes.isSplat()) return literal(lanes.getSplatValue<mlir::TypedAttr>(), language);
  for (auto [lane, value] : llvm::enumerate(lanes.getValues<llvm::APInt>()))
    if (value != lane) return std::nullopt;
  return Expression{cast_to(op.getType(), {Expression::lane_mark}).text, Expression::primary, true};
}

std::optional<Expression> infix(mlir::Operation* op, llvm::ArrayRef<Expression> x) {
  struct Operator {
    std::string_view symbol;
    bool is_signed = false;
  };
  static const llvm::StringMap<Operator> operators{
      {"addf", {"+"}},         {"subf", {"-"}},        {"mulf", {"*"}},        {"divf", {"/"}},
      {"addi", {"+"}},         {"subi", {"-"}},        {"muli", {"*"}},        {"divui", {"/"}},
      {"remui", {"%"}},        {"divsi", {"/", true}}, {"remsi", {"%", true}}, {"andi", {"&"}},
      {"ori", {"|"}},          {"xori", {"^"}},        {"shli", {"<<"}},       {"shrui", {">>"}},
      {"shrsi", {">>", true}}, {"oeq", {"=="}},        {"une", {"!="}},        {"olt", {"<"}},
      {"ole", {"<="}},         {"eq", {"=="}},         {"ne", {"!="}},         {"ult", {"<"}},
      {"ule", {"<="}},         {"slt", {"<", true}},   {"sle", {"<=", true}}};
  llvm::StringRef name = op->getName().stripDialect();
  if (auto compare = llvm::dyn_cast<arith::CmpFOp>(op)) name = stringifyCmpFPredicate(compare.getPredicate());
  if (auto compare = llvm::dyn_cast<arith::CmpIOp>(op)) name = stringifyCmpIPredicate(compare.getPredicate());
  const auto found = operators.find(name);
  if (found == operators.end()) return std::nullopt;

  const auto [symbol, is_signed] = found->second;
  const mlir::Type type = op->getResult(0).getType();
  const bool is_narrow = width_of(type) == 8 || width_of(type) == 16;  // C would compute it as an int
  const Expression::Binding binding = width_of(type) == 1 && width_of(op->getOperand(0).getType()) > 1
                                          ? Expression::comparison
                                      : llvm::is_contained({"*", "/", "%"}, symbol) ? Expression::product
                                      : symbol == "+" || symbol == "-"              ? Expression::sum
                                                                                    : Expression::loose;
  const auto operand = [&](int i) {
    if (is_signed) return signed_view(op->getOperand(i), x[i]);
    if (is_narrow || binding == Expression::loose) return x[i].tight();
    return x[i].tight(i == 0 && binding != Expression::comparison ? binding : binding - 1);
  };
  const Expression result{
      fmt::format("{}{} {} {}", is_narrow && !is_signed ? "(uint)" : "", operand(0), symbol, operand(1)),
      binding};
  return is_narrow || (is_signed && width_of(type) > 1) ? cast_to(type, result.tight()) : result;
}

/// Whether a load or a store is of a thread's own array, whose subscripts end up as constants.
bool is_in_registers(mlir::Operation* access) {
  return llvm::any_of(access->getOperands(), [](mlir::Value operand) {
    return operand.getDefiningOp<mlir::memref::AllocaOp>() != nullptr;
  });
}

std::optional<Expression> conversion(mlir::Operation* op, const Expression& x, const Language& language) {
  const mlir::Value input = op->getOperand(0);
  const mlir::Type type = op->getResult(0).getType();
  const unsigned from = width_of(input.getType()), to = width_of(type);
  if (llvm::isa<arith::IndexCastOp>(op) && type.isIndex() && !llvm::all_of(op->getUsers(), is_in_registers))
    return as_offset(input, x);
  if (llvm::isa<arith::IndexCastOp, mlir::vector::BroadcastOp>(op)) return x;
  if (llvm::isa<arith::BitcastOp>(op)) {
    const bool is_float = llvm::isa<mlir::FloatType>(mlir::getElementTypeOrSelf(type));
    if (to == 16) return x;
    return call(to == 32 ? (is_float ? language.f32_from_bits : language.f32_to_bits)
                         : (is_float ? language.f64_from_bits : language.f64_to_bits),
                x);
  }
  // A bf16 is held as the f32 of the same value.
  if (mlir::getElementTypeOrSelf(type).isBF16()) return call("round_bf16({})", x);
  if (mlir::getElementTypeOrSelf(input).isBF16()) return x;
  if (llvm::isa<arith::ExtFOp>(op) && from == 16) return call("from_half({})", x);
  if (llvm::isa<arith::TruncFOp>(op) && to == 16) return call("to_half({})", x);
  // A GPU converts integers at a quarter of the speed at which it puts a byte into the fraction of 2^23.
  if (llvm::isa<arith::SIToFPOp>(op) && from == 8 && to == 32)
    return Expression{
        call(language.f32_from_bits, {fmt::format("{} ^ 0x4b000080u", x.tight())}).text + " - 8388736.0f",
        Expression::sum};
  if (llvm::isa<arith::ExtSIOp, arith::SIToFPOp>(op)) return cast_to(type, signed_view(input, x));
  if (llvm::isa<arith::FPToSIOp>(op)) return cast_to(type, signed_view(op->getResult(0), x));
  if (llvm::isa<arith::TruncIOp>(op) && llvm::isa<mlir::BlockArgument>(input) && x.text == "task") return x;
  if (llvm::isa<arith::ExtUIOp, arith::TruncIOp, arith::ExtFOp, arith::TruncFOp, arith::UIToFPOp,
                arith::FPToUIOp>(op))
    return cast_to(type, x.tight());
  return std::nullopt;
}

Expression math_function(mlir::Operation* op, llvm::ArrayRef<Expression> x, const Language& language) {
  static const llvm::StringMap<llvm::StringRef> renamed{{"absf", "fabs"},    {"maximumf", "maximum"},
                                                        {"maxnumf", "fmax"}, {"minimumf", "minimum"},
                                                        {"remf", "fmod"},    {"roundeven", "rint"}};
  const llvm::StringRef own = op->getName().stripDialect();
  const auto arguments = llvm::map_range(x, [](const Expression& each) { return each.text; });
  if (const std::string name = own_function_for(op); !name.empty())
    return {fmt::format("{}({})", name, fmt::join(arguments, ", "))};
  const bool has_suffix = width_of(op->getResult(0).getType()) == 32 && !own.ends_with("imumf");
  return {fmt::format("{}{}({})", renamed.lookup(own).empty() ? own.str() : renamed.lookup(own).str(),
                      has_suffix ? language.f32_suffix : "", fmt::join(arguments, ", "))};
}

}  // namespace

Expression Expression::at_lane(const std::string& lane) const {
  Expression result{"", binding, is_free};
  for (const char letter : text) letter == lane_mark ? result.text += lane : result.text += letter;
  return result;
}

std::string_view element_type_of(mlir::Type type) {
  const mlir::Type element = mlir::getElementTypeOrSelf(type);
  if (element.isF32() || element.isBF16()) return "float";
  if (element.isF64()) return "double";
  switch (width_of(element)) {
    case 1: return "bool";
    case 8: return "uchar";
    case 16: return "ushort";
    case 32: return "uint";
    default: return "uint64";
  }
}

std::string table_of(mlir::DenseElementsAttr elements, const Language& language) {
  std::string text;
  for (auto [position, element] : llvm::enumerate(elements.getValues<mlir::TypedAttr>()))
    text += (position % 4 == 0 ? "\n        " : " ") + literal(element, language).text + ",";
  return "{" + text + "}";
}

std::string signed_view(mlir::Value value, const Expression& expression) {
  const unsigned width = width_of(value.getType());
  if (llvm::APInt known;
      mlir::matchPattern(value, mlir::m_ConstantInt(&known)) && known.isSignedIntN(31) && width <= 32)
    return Expression{std::to_string(known.getSExtValue()),
                      known.isNegative() ? Expression::product : Expression::primary}
        .tight();
  return fmt::format("({}){}",
                     width == 8    ? "signed char"
                     : width == 16 ? "short"
                     : width == 32 ? "int"
                                   : "int64",
                     expression.tight());
}

// NVRTC 13.0 adds a subscript's constant only after it has widened the rest. That rest may be negative, as in
// a reversal, so it must be widened with its sign.
Expression as_offset(mlir::Value value, const Expression& expression) {
  if (width_of(value.getType()) != 32) return expression;
  return {signed_view(value, expression), Expression::primary, expression.is_free};
}

std::optional<Expression> expression_for(mlir::Operation* op, llvm::ArrayRef<Expression> x,
                                         const Language& language) {
  if (auto known = llvm::dyn_cast<arith::ConstantOp>(op)) return constant(known, language);
  if (const std::string_view name = quick_function_for(op); !name.empty())
    return Expression{x.size() == 2
                          ? fmt::format("{}({}, {})", name, x[0].text, x[1].text)
                          : fmt::format("{}({} * 1.442695f)", name, x[0].tight(Expression::product))};
  if (op->getName().getDialectNamespace() == "math" ||
      llvm::isa<arith::RemFOp, arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp>(op))
    return math_function(op, x, language);
  if (llvm::isa<arith::NegFOp>(op)) return Expression{"-" + x[0].tight(), Expression::product};
  if (llvm::isa<arith::SelectOp>(op))
    return Expression{fmt::format("{} ? {} : {}", x[0].tight(Expression::comparison),
                                  x[1].tight(Expression::sum), x[2].tight(Expression::sum)),
                      Expression::loose};
  if (auto extract = llvm::dyn_cast<mlir::vector::ExtractOp>(op))
    return x.size() == 1 ? x[0].at_lane(std::to_string(extract.getStaticPosition()[0]))
                         : Expression{x[0].at_lane(x[1].text).text, x[0].binding};
  if (auto any = llvm::dyn_cast<mlir::vector::ReductionOp>(op)) {
    const auto lanes =
        llvm::map_range(llvm::seq(any.getSourceVectorType().getNumElements()),
                        [&](int64_t lane) { return x[0].at_lane(std::to_string(lane)).tight(); });
    return Expression{fmt::to_string(fmt::join(lanes, " || ")), Expression::loose};
  }
  if (op->getNumResults() != 1 || op->getNumRegions() > 0) return std::nullopt;
  return x.size() == 2 ? infix(op, x) : x.size() == 1 ? conversion(op, x[0], language) : std::nullopt;
}

}  // namespace weft::codegen::gpu
