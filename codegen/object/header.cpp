#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>

#include "object/interface.h"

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

std::string declarations(const Interface& interface, const Signature& signature,
                         const std::string& function) {
  std::string comment = "\n/* " + escaped(signature.name),
              parameters = interface.has_state ? ", void *state" : "";
  Identifiers names;
  for (const auto* ports : {&signature.inputs, &signature.outputs}) {
    for (const Port& port : *ports) {
      const bool is_input = ports == &signature.inputs;
      const std::string name = names((is_input ? "in_" : "out_") + port.name);
      comment += fmt::format("\n *   {}: {}", name, to_string(port.type));
      parameters += fmt::format(", {}{} *{}", is_input ? "const " : "", c_type(port.type.dtype), name);
    }
  }
  return fmt::format(
      "{0} */\nint {1}(void *workspace{2});\nint {1}_parallel(void *workspace, {3}_parallel_for "
      "parallel_for, void *user, int threads{2});\n",
      comment, function, parameters, interface.prefix);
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
  Identifiers macros;
  for (auto [variable, place] : llvm::zip(interface.artifact.variables, interface.variables))
    if (place.home == Interface::Home::state)
      text +=
          fmt::format("#define {}_OFFSET_{} {}ull /* {} */\n", macro,
                      macros(llvm::StringRef(variable.name).upper()), place.offset, to_string(variable.type));
  for (auto [program, entry] : llvm::zip(interface.artifact.entries, interface.entries))
    text += declarations(interface, program.signature, entry.function);

  text += fmt::format("\nstatic inline const char *{}_error(int status) {{\n  switch (status) {{\n", name);
  const auto explain = [&](int status, std::string_view message) {
    text += fmt::format("  case {}: return \"{}\";\n", status, escaped(message));
  };
  explain(0, "no error");
  explain(unsupported_processor, "this processor lacks instructions that the model needs");
  explain(misaligned_memory, "the workspace or the state is not 64-byte aligned");
  for (auto [program, entry] : llvm::zip(interface.artifact.entries, interface.entries))
    for (auto [number, message] : llvm::enumerate(program.checks))
      explain(entry.first_check + number, message);
  return text + std::string(closing);
}

}  // namespace weft::codegen::object
