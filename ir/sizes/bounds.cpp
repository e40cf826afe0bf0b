#include "weft/ir/bounds.h"

#include "weft/runtime/lengths.h"

namespace weft::ir {
namespace {

using Kind = Bound::Kind;

llvm::SmallVector<mlir::ArrayAttr> rows_of(Function entry) {
  const auto list = entry->getAttrOfType<mlir::ArrayAttr>(bounds_marker);
  return list ? llvm::to_vector(list.getAsRange<mlir::ArrayAttr>()) : llvm::SmallVector<mlir::ArrayAttr>();
}

llvm::StringRef text_of(mlir::Attribute text) { return llvm::cast<mlir::StringAttr>(text).getValue(); }

Kind kind_of(mlir::ArrayAttr row) {
  return text_of(row[3]) == "given" ? Kind::given : text_of(row[3]) == "data" ? Kind::data : Kind::derived;
}

size_t count_of(Function entry, Kind kind) {
  return llvm::count_if(rows_of(entry), [&](mlir::ArrayAttr row) { return kind_of(row) == kind; });
}

mlir::DictionaryAttr port_for(Function entry, const Bound& bound) {
  mlir::Builder b(entry);
  return b.getDictionaryAttr(
      b.getNamedAttr(port_name, b.getStringAttr(fmt::format("length({})", bound.axis))));
}

/// Builds a formula's ops.
class Ops final : public artifact::Arithmetic {
 public:
  Ops(Builder& builder, Function entry) : b_(builder), entry_(entry) {}

  Expr operator[](int64_t handle) const { return values_[handle]; }
  int64_t number(int64_t value) override { return add(b_.constant(i64, {}, value)); }
  int64_t length(size_t position) override { return add(b_(length_inputs(entry_)[position])); }
  int64_t apply(char operation, int64_t first, int64_t second) override {
    const Expr a = values_[first], b = values_[second];
    switch (operation) {
      case '+': return add(a + b);
      case '-': return add(a - b);
      case '*': return add(a * b);
      case '/': return add(a / b);
      case '<': return add(ir::apply<MinOp>(a, b));
      default: return add(ir::apply<MaxOp>(a, b));
    }
  }

 private:
  int64_t add(Expr value) {
    values_.push_back(value);
    return std::ssize(values_) - 1;
  }

  Builder& b_;
  Function entry_;
  std::vector<Expr> values_;
};

}  // namespace

std::vector<Bound> bounds_of(Function entry) {
  std::vector<Bound> bounds;
  for (const mlir::ArrayAttr row : rows_of(entry))
    bounds.push_back({text_of(row[0]).str(), llvm::cast<mlir::IntegerAttr>(row[1]).getInt(),
                      llvm::cast<mlir::IntegerAttr>(row[2]).getInt(), kind_of(row)});
  return bounds;
}

std::vector<std::string> formulas_of(Function entry) {
  std::vector<std::string> formulas;
  for (const mlir::ArrayAttr row : rows_of(entry))
    if (kind_of(row) == Kind::derived) formulas.push_back(text_of(row[3]).str());
  return formulas;
}

void set_bounds(Function entry, llvm::ArrayRef<Bound> bounds, llvm::ArrayRef<std::string> formulas) {
  mlir::Builder b(entry);
  llvm::SmallVector<mlir::Attribute> rows;
  for (const auto& [axis, least, most, kind] : bounds) {
    const std::string source = kind == Kind::given  ? "given"
                               : kind == Kind::data ? "data"
                                                    : formulas.consume_front();
    rows.push_back(b.getArrayAttr({b.getStringAttr(axis), b.getI64IntegerAttr(least),
                                   b.getI64IntegerAttr(most), b.getStringAttr(source)}));
  }
  if (rows.empty())
    entry->removeAttr(bounds_marker);
  else
    entry->setAttr(bounds_marker, b.getArrayAttr(rows));
}

void verify_bounds(Function entry) {
  if (!entry->hasAttr(bounds_marker)) return;
  const auto is_integer = [](mlir::Attribute each) {
    auto number = llvm::dyn_cast<mlir::IntegerAttr>(each);
    return number && number.getType().isSignlessInteger(64) && number.getInt() >= 0;
  };
  const auto is_row = [&](mlir::Attribute each) {
    auto row = llvm::dyn_cast<mlir::ArrayAttr>(each);
    return row && row.size() == 4 && llvm::isa<mlir::StringAttr>(row[0]) && is_integer(row[1]) &&
           is_integer(row[2]) && llvm::isa<mlir::StringAttr>(row[3]);
  };
  const auto ends_with_lengths = [&](llvm::ArrayRef<mlir::Type> types, Kind kind) {
    return count_of(entry, kind) <= types.size() &&
           llvm::all_of(types.take_back(count_of(entry, kind)),
                        [](mlir::Type type) { return type_of(type) == TensorType{i64, {}}; });
  };
  const auto list = entry->getAttrOfType<mlir::ArrayAttr>(bounds_marker);
  if (!list || !llvm::all_of(list, is_row) || !ends_with_lengths(entry.getArgumentTypes(), Kind::given) ||
      !ends_with_lengths(entry.getResultTypes(), Kind::data) ||
      !std::ranges::is_partitioned(bounds_of(entry),
                                   [](const Bound& each) { return each.kind == Kind::given; }))
    fail_at(
        entry.getLoc(),
        R"(expected {} as in [["tokens", 1, 512, "given"], ["frames", 0, 256, "$0 / 2"], ["boxes", 0, 9, "data"]], )"
        "with the given ones first, a last i64 input for each of those and a last i64 output for each of "
        "data",
        bounds_marker.str());
  const std::vector<int64_t> lengths(count_of(entry, Kind::given));
  for (const std::string& formula : formulas_of(entry)) artifact::evaluate_formula(formula, lengths);
}

llvm::ArrayRef<mlir::BlockArgument> length_inputs(Function entry) {
  return entry.getArguments().take_back(count_of(entry, Kind::given));
}

mlir::Value add_length_input(Function entry, const Bound& bound, mlir::Location location) {
  std::vector<Bound> bounds = bounds_of(entry);
  bounds.insert(bounds.begin() + count_of(entry, Kind::given), bound);
  if (failed(entry.insertArgument(entry.getNumArguments(), tensor_type(entry.getContext(), i64, {}),
                                  port_for(entry, bound), location)))
    internal_error("a length could not be added");
  set_bounds(entry, bounds, formulas_of(entry));
  return entry.getArguments().back();
}

void add_output_bound(Function entry, Bound bound, const std::optional<std::string>& formula,
                      mlir::Value length) {
  std::vector<Bound> bounds = bounds_of(entry);
  std::vector<std::string> formulas = formulas_of(entry);
  bound.kind = formula ? Kind::derived : Kind::data;
  bounds.push_back(bound);
  if (formula) {
    formulas.push_back(*formula);
  } else {
    entry.front().getTerminator()->insertOperands(entry.getNumResults(), length);
    if (failed(entry.insertResult(entry.getNumResults(), length.getType(), port_for(entry, bound))))
      internal_error("a length could not be added");
  }
  set_bounds(entry, bounds, formulas);
}

void fix_at_bound(Function entry, size_t position) {
  std::vector<Bound> bounds = bounds_of(entry);
  std::vector<std::string> formulas = formulas_of(entry), names;
  for (size_t each = 0; each < length_inputs(entry).size(); ++each)
    names.push_back(fmt::format("${}", each - (each > position)));
  for (std::string& formula : formulas) formula = artifact::spell_formula(formula, names);
  mlir::BlockArgument length = length_inputs(entry)[position];
  Builder b(length.getLoc(), entry.getBody());
  length.replaceAllUsesWith(b.constant(i64, {}, bounds[position].most));
  if (failed(entry.eraseArgument(length.getArgNumber()))) internal_error("a length could not be removed");
  bounds.erase(bounds.begin() + position);
  set_bounds(entry, bounds, formulas);
}

Expr length_of(Builder& builder, Function entry, std::string_view axis) {
  size_t input = 0, output = entry.getNumResults() - count_of(entry, Kind::data);
  for (const mlir::ArrayAttr row : rows_of(entry)) {
    const Kind kind = kind_of(row);
    if (std::string_view(text_of(row[0])) != axis) {
      input += kind == Kind::given;
      output += kind == Kind::data;
    } else if (kind != Kind::derived) {
      return builder(kind == Kind::given ? mlir::Value(length_inputs(entry)[input])
                                         : yielded(entry.getBody())[output]);
    } else {
      Ops ops(builder, entry);
      return ops[artifact::evaluate_formula(text_of(row[3]), count_of(entry, Kind::given), ops)];
    }
  }
  return {};
}

}  // namespace weft::ir
