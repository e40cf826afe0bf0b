#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <regex>

#include <map>

#include "object/interface.h"
#include "weft/runtime/lengths.h"

namespace weft::codegen::object {
namespace {

constexpr std::string_view opening =
    R"(/* A model that weft compiled. It allocates nothing and keeps nothing between calls but what is in your memory.
 *
 * Tensors are dense and row-major, and outputs may not overlap anything else. Calls may run at once if each has a workspace of its own.
 * A run returns 0, or a status that {name}_error explains, and has then changed no state. */
#ifndef {NAME}_H_FROM_WEFT
#define {NAME}_H_FROM_WEFT

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* A workspace is 64-byte aligned, and need not be initialised or kept. */
#define {NAME}_PARALLEL_WORKSPACE_BYTES(threads) ({fixed}ull + {scratch}ull * (threads))
#define {NAME}_WORKSPACE_BYTES {total}ull

/* Calls job(argument, i) for each i below count, in any order and on any threads, and returns when all have. */
typedef void (*{name}_parallel_for)(void *user, int count, void (*job)(void *argument, int i), void *argument);
)";

constexpr std::string_view state = R"(
/* The state is 64-byte aligned plain bytes: copy or store it as you like. {name}_reset gives it its first values. */
#define {NAME}_STATE_BYTES {bytes}ull
void {name}_reset(void *state);
)";

constexpr std::string_view column_tools = R"(
/* What a column of a matrix means; a vector is one column. With categories, an element is a position among them.
 * In an input it may also be NaN for a missing value, or -1 for any other text. */
typedef struct {name}_column {{
  const char *name;
  int category_count;
  const char *const *categories;
}} {name}_column;

static inline int {name}_is_same(const char *a, const char *b) {{
  while (*a != 0 && *a == *b) ++a, ++b;
  return *a == *b;
}}
/* The position of a column, or -1. */
static inline int {name}_find_column(const {name}_column *columns, int count, const char *name) {{
  int i = count - 1;
  while (i >= 0 && !{name}_is_same(columns[i].name, name)) --i;
  return i;
}}
/* The element for a text. */
static inline int {name}_find_category(const {name}_column *column, const char *text) {{
  int i = column->category_count - 1;
  while (i >= 0 && !{name}_is_same(column->categories[i], text)) --i;
  return i;
}}
)";

constexpr std::string_view any_rows = R"(
/* The same for any number of rows. After a failure, only some rows of the outputs are written. */
static inline int {function}(void *workspace{state}, int64_t rows{parameters}) {{
  int status = 0;
  int64_t done = 0;
{loops}  return status;
}}
)";

constexpr std::string_view exact_rows = R"(
/* The same for the numbers of rows that were compiled. The rows are not proved independent, so others fail. */
static inline int {function}(void *workspace{state}, int64_t rows{parameters}) {{
{choices}  return {refusal};
}}
)";

constexpr std::string_view any_size = R"(
/* The same for smaller sizes. Each tensor keeps the memory and the strides of its shape above, and what lies past a
 * size is padding, which may hold anything. The sizes of the outputs are stored where the last parameters point.{legend} */
int {target}(void *workspace, {name}_parallel_for parallel_for, void *user, int threads{all});
static inline int {function}_parallel(void *workspace, {name}_parallel_for parallel_for, void *user, int threads{parameters}) {{
  if (0{misfits}) return {refusal};
{formulas}  return {target}(workspace, parallel_for, user, threads{arguments});
}}
static inline int {function}(void *workspace{parameters}) {{
  return {function}_parallel(workspace, 0, 0, 1{own_arguments});
}}
)";

constexpr std::string_view size_tools = R"(
static inline int64_t {name}_min(int64_t a, int64_t b) {{ return a < b ? a : b; }}
static inline int64_t {name}_max(int64_t a, int64_t b) {{ return a < b ? b : a; }}
static inline int64_t {name}_divide(int64_t a, int64_t b) {{ return b == 0 ? 0 : a / b; }}
)";

constexpr std::string_view closing = R"(  default: return "unknown status";
  }
}

#ifdef __cplusplus
}
#endif

#endif
)";

std::string c_type(DType dtype) {
  if (dtype == f32 || dtype == f64) return dtype == f32 ? "float" : "double";
  return fmt::format("{}int{}_t", is_signed(dtype) ? "" : "u", 8 * size_of(dtype));
}

/// Text that means nothing else within a string or a comment.
std::string escaped(std::string_view text) {
  std::string result;
  for (const unsigned char letter : text)
    result += llvm::isPrint(letter) && std::strchr("\"\\?*", letter) == nullptr
                  ? std::string(1, static_cast<char>(letter))
                  : fmt::format("\\{:03o}", letter);
  return result;
}

/// A port as the parameter of a function.
struct Parameter {
  const Port& port;
  std::string name, declaration;
};

std::vector<Parameter> parameters_of(const Signature& signature) {
  std::vector<Parameter> parameters;
  Identifiers names;
  for (const auto* ports : {&signature.inputs, &signature.outputs}) {
    const bool is_input = ports == &signature.inputs;
    const size_t lengths = artifact::count_of(signature, is_input ? Bound::Kind::given : Bound::Kind::data);
    for (const Port& port : llvm::drop_end(*ports, lengths)) {
      const std::string name = names((is_input ? "in_" : "out_") + port.name);
      parameters.push_back(
          {port, name, fmt::format(", {}{} *{}", is_input ? "const " : "", c_type(port.type.dtype), name)});
    }
  }
  return parameters;
}

std::string declarations(const Interface& interface, const Signature& signature,
                         const std::string& function) {
  std::string comment = "\n/* " + escaped(signature.name),
              parameters = interface.has_state ? ", void *state" : "";
  for (const auto& [port, name, declaration] : parameters_of(signature)) {
    comment += fmt::format("\n *   {}: {}", name, to_string(port.type));
    parameters += declaration;
  }
  return fmt::format(
      "{0} */\nint {1}(void *workspace{2});\nint {1}_parallel(void *workspace, {3}_parallel_for "
      "parallel_for, void *user, int threads{2});\n",
      comment, function, parameters, interface.prefix);
}

/// Spells a formula in C.
struct CFormula final : artifact::Arithmetic {
  explicit CFormula(std::string prefix) : prefix(std::move(prefix)) {}

  int64_t add(std::string text) {
    texts.push_back(std::move(text));
    return std::ssize(texts) - 1;
  }
  int64_t number(int64_t value) override { return add(fmt::format("INT64_C({})", value)); }
  int64_t length(size_t position) override { return static_cast<int64_t>(position); }
  int64_t apply(char operation, int64_t a, int64_t b) override {
    const char* function = operation == '<'   ? "min"
                           : operation == '>' ? "max"
                           : operation == '/' ? "divide"
                                              : nullptr;
    return add(function != nullptr ? fmt::format("{}_{}({}, {})", prefix, function, texts[a], texts[b])
                                   : fmt::format("({} {} {})", texts[a], operation, texts[b]));
  }

  std::string prefix;
  std::vector<std::string> texts;  // the names of the lengths first
};

/// The functions that take the sizes of an entry's bounded axes.
std::string sized(const Interface& interface, const artifact::Program& program, const Interface::Entry& entry,
                  const std::string& function) {
  using namespace fmt::literals;
  const Signature& signature = program.signature;
  const std::string state_parameter = interface.has_state ? ", void *state" : "",
                    state_argument = interface.has_state ? ", state" : "";
  // By whether they are of outputs.
  struct Side {
    std::string declarations, names;
  };
  std::array<Side, 2> tensors, sizes, lengths;
  std::string legend, misfits, formulas;
  for (const auto& [port, name, declaration] : parameters_of(signature)) {
    Side& side = tensors[name.starts_with("out_")];
    side.declarations += declaration;
    side.names += ", " + name;
    if (!port.axes.empty())
      legend += fmt::format("\n *   {}: [{}]", name, escaped(fmt::to_string(fmt::join(port.axes, ","))));
  }
  Identifiers names;
  CFormula formula(interface.prefix);
  const size_t given = artifact::count_of(signature, Bound::Kind::given);
  for (size_t derived = 0; const auto& [axis, least, most, kind] : signature.bounds) {
    const std::string name = names(std::regex_replace("length_" + axis, std::regex("[^A-Za-z0-9]+"), "_"));
    const bool is_given = kind == Bound::Kind::given;
    sizes[!is_given].declarations += fmt::format(", int64_t {}{}", is_given ? "" : "*", name);
    sizes[!is_given].names += ", " + name;
    if (kind == Bound::Kind::derived) {
      const int64_t text = artifact::evaluate_formula(program.formulas[derived++], given, formula);
      formulas += fmt::format("  *{} = {};\n", name, formula.texts[text]);
      continue;
    }
    lengths[!is_given].declarations += fmt::format(", {}int64_t *{}", is_given ? "const " : "", name);
    lengths[!is_given].names += fmt::format(", {}{}", is_given ? "&" : "", name);
    if (is_given)
      misfits += fmt::format(" || {0} < {1} || {0} > {2}", formula.texts[formula.add(name)], least, most);
  }
  const auto listed = [&](const std::string& first, std::initializer_list<Side*> sides,
                          std::string Side::* member) {
    std::string text = first;
    for (const Side* side : sides) text += side->*member;
    return text;
  };
  const auto of_target = {&tensors[0], &lengths[0], &tensors[1], &lengths[1]},
             own = {&sizes[0], &tensors[0], &tensors[1], &sizes[1]};
  return fmt::format(fmt::runtime(any_size), "name"_a = interface.prefix, "function"_a = function,
                     "target"_a = entry.with_lengths, "legend"_a = legend, "misfits"_a = misfits,
                     "refusal"_a = size_out_of_bounds, "formulas"_a = formulas,
                     "all"_a = listed(state_parameter, of_target, &Side::declarations),
                     "arguments"_a = listed(state_argument, of_target, &Side::names),
                     "parameters"_a = listed(state_parameter, own, &Side::declarations),
                     "own_arguments"_a = listed(state_argument, own, &Side::names));
}

bool is_batched(const Port& port) { return !port.axes.empty() && port.axes[0] == batch_axis; }

/// The rows of `entry`, if it differs from `model` only in a batch axis that is the first of its ports; else
/// 0.
int64_t rows_of(const Signature& entry, const Signature& model) {
  int64_t rows = 0;
  for (const auto& [own, other] : llvm::zip(parameters_of(entry), parameters_of(model))) {
    Shape shape = own.port.type.shape;
    if (is_batched(own.port)) rows = std::exchange(shape[0], other.port.type.shape[0]);
    if (shape != other.port.type.shape ||
        (!is_batched(own.port) && llvm::is_contained(own.port.axes, batch_axis)))
      return 0;
  }
  return rows;
}

/// A function that splits a call among the entries with the name of entry `first`, if one of them takes a
/// single row. Where calls may not be split, it only picks one.
std::string splitter(const Interface& interface, size_t first, const std::string& function) {
  using namespace fmt::literals;
  const Signature& model = interface.artifact.entries[first].signature;
  const bool splits = interface.artifact.entries[first].split_refusal.empty() && artifact::splits(model);
  std::map<int64_t, std::string, std::greater<>> by_rows;
  for (auto [program, entry] : llvm::zip(interface.artifact.entries, interface.entries))
    if (program.signature.name == model.name) by_rows[rows_of(program.signature, model)] = entry.function;
  if (by_rows.contains(0) || !by_rows.contains(1)) return "";
  std::string parameters, arguments = interface.has_state ? ", state" : "", loops, choices;
  for (const auto& [port, name, declaration] : parameters_of(model)) {
    parameters += declaration;
    arguments +=
        ", " + name +
        (splits && is_batched(port) ? fmt::format(" + done * {}", port.type.size() / port.type.shape[0])
                                    : "");
  }
  for (const auto& [rows, run] : by_rows) {
    loops += fmt::format(
        "  for (; status == 0 && rows - done >= {0}; done += {0})\n    status = {1}(workspace{2});\n", rows,
        run, arguments);
    choices += fmt::format("  if (rows == {}) return {}(workspace{});\n", rows, run, arguments);
  }
  return fmt::format(fmt::runtime(splits ? any_rows : exact_rows), "function"_a = function,
                     "state"_a = interface.has_state ? ", void *state" : "", "parameters"_a = parameters,
                     "loops"_a = loops, "choices"_a = choices,
                     "refusal"_a = unsplittable_rows - static_cast<int>(first));
}

/// A function that returns a port's columns, and a macro with their number.
std::string column_table(const std::string& prefix, const std::vector<ColumnInfo>& columns,
                         const std::string& function) {
  std::string lists, rows;
  for (auto [position, column] : llvm::enumerate(columns)) {
    const std::string list = column.categories.empty() ? "0" : fmt::format("categories{}", position);
    rows += fmt::format("    {{\"{}\", {}, {}}},\n", escaped(column.name), column.categories.size(), list);
    if (column.categories.empty()) continue;
    lists += fmt::format("  static const char *const {}[] = {{\n", list);
    for (const std::string& category : column.categories)
      lists += fmt::format("    \"{}\",\n", escaped(category));
    lists += "  };\n";
  }
  return fmt::format(
      "\n#define {0}_COUNT {1}\nstatic inline const {2}_column *{3}(void) {{\n{4}"
      "  static const {2}_column columns[] = {{\n{5}  }};\n  return columns;\n}}\n",
      llvm::StringRef(function).upper(), columns.size(), prefix, function, lists, rows);
}

/// What the header defines for each name of entries.
std::string conveniences(const Interface& interface) {
  std::map<std::string, size_t> by_name;
  for (auto [number, entry] : llvm::enumerate(interface.artifact.entries))
    by_name.emplace(entry.signature.name, number);
  Identifiers names;
  for (const Interface::Entry& entry : interface.entries) names(entry.function);
  std::string splitters, tables;
  for (auto [program, entry] : llvm::zip(interface.artifact.entries, interface.entries)) {
    if (entry.with_lengths.empty()) continue;
    if (splitters.empty())
      splitters = fmt::format(fmt::runtime(size_tools), fmt::arg("name", interface.prefix));
    splitters += sized(interface, program, entry, names(entry.function + "_sized"));
  }
  for (const auto& [name, first] : by_name) {
    const std::string infix = by_name.size() > 1 ? "_" + name : "";
    splitters += splitter(interface, first, names(fmt::format("{}_run{}_rows", interface.prefix, infix)));
    for (const Parameter& parameter : parameters_of(interface.artifact.entries[first].signature)) {
      // Lower case, so that names which differ only in case get different macros.
      const std::string stem = llvm::StringRef(fmt::format("{}_{}_columns", infix, parameter.name)).lower();
      if (!parameter.port.columns.empty())
        tables += column_table(interface.prefix, parameter.port.columns, names(interface.prefix + stem));
    }
  }
  return tables.empty()
             ? splitters
             : splitters + fmt::format(fmt::runtime(column_tools), fmt::arg("name", interface.prefix)) +
                   tables;
}

}  // namespace

bool is_generated(std::string_view header) { return header.find("_H_FROM_WEFT") != std::string_view::npos; }

std::string header_of(const Interface& interface) {
  using namespace fmt::literals;
  const std::string &name = interface.prefix, macro = llvm::StringRef(name).upper();
  std::string text = fmt::format(fmt::runtime(opening), "name"_a = name, "NAME"_a = macro,
                                 "fixed"_a = interface.scratch_offset, "scratch"_a = interface.scratch_bytes,
                                 "total"_a = interface.scratch_offset + interface.scratch_bytes);
  if (interface.has_state)
    text += fmt::format(fmt::runtime(state), "name"_a = name, "NAME"_a = macro,
                        "bytes"_a = interface.state_bytes);
  if (!interface.custom_functions.empty())
    text += fmt::format("\n/* Link it with your own kernels, which weft/c_api.h describes: {}. */\n",
                        fmt::join(interface.custom_functions, ", "));
  Identifiers macros;
  for (auto [variable, place] : llvm::zip(interface.artifact.variables, interface.variables))
    if (place.home == Interface::Home::state)
      text +=
          fmt::format("#define {}_OFFSET_{} {}ull /* {} */\n", macro,
                      macros(llvm::StringRef(variable.name).upper()), place.offset, to_string(variable.type));
  for (auto [program, entry] : llvm::zip(interface.artifact.entries, interface.entries))
    text += declarations(interface, program.signature, entry.function);
  text += conveniences(interface);

  text += fmt::format("\nstatic inline const char *{}_error(int status) {{\n  switch (status) {{\n", name);
  const auto explain = [&](int status, std::string_view message) {
    text += fmt::format("  case {}: return \"{}\";\n", status, escaped(message));
  };
  explain(0, "no error");
  explain(unsupported_processor, "this processor lacks instructions that the model needs");
  explain(misaligned_memory, "the workspace or the state is not 64-byte aligned");
  if (llvm::any_of(interface.entries,
                   [](const Interface::Entry& entry) { return !entry.with_lengths.empty(); }))
    explain(size_out_of_bounds, "a size is outside its bound");
  for (auto [number, program] : llvm::enumerate(interface.artifact.entries))
    if (!program.split_refusal.empty())
      explain(unsplittable_rows - static_cast<int>(number),
              "no entry has this number of rows, and the call cannot be split: " + program.split_refusal);
  for (auto [program, entry] : llvm::zip(interface.artifact.entries, interface.entries))
    for (auto [number, message] : llvm::enumerate(program.checks))
      explain(entry.first_check + number, message);
  return text + std::string(closing);
}

}  // namespace weft::codegen::object
