#include "cuda/stand_in/translate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "cuda/stand_in/machine.h"
#include "weft/runtime/fail.h"

namespace stand_in {
namespace {

using weft::fail;

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

/// Cuts source into words, string literals, comments and single characters.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool is_done() const { return rest_.empty(); }
  const char* position() const { return rest_.data(); }

  std::string_view next() {
    if (rest_.empty()) fail("the source ends within a kernel's head, a struct or an asm statement");
    size_t size = 1;
    if (is_word_letter(rest_[0])) size = std::ranges::find_if_not(rest_, is_word_letter) - rest_.begin();
    if (rest_.starts_with("//")) size = rest_.find('\n');
    if (rest_.starts_with("/*")) size = std::min(rest_.find("*/", 2), rest_.size()) + 2;
    if (rest_[0] == '"') size = std::min(rest_.find('"', 1), rest_.size()) + 1;
    const std::string_view token = rest_.substr(0, size);
    rest_.remove_prefix(token.size());
    return token;
  }

  /// After an opening bracket: the text up to the one that closes it.
  std::string_view enclosed(std::string_view open = "(", std::string_view close = ")") {
    const char* begin = position();
    for (int depth = 1; depth > 0;) {
      const std::string_view token = next();
      depth += (token == open) - (token == close);
    }
    return {begin, position() - 1};
  }

 private:
  std::string_view rest_;
};

/// From `"op.type %0, {%1, %2}, 4;" : "=r"(a) : "r"(b), "r"(c)` it makes `op_type(a, b, c, 4)`.
std::string translate_ptx(std::string_view statement) {
  std::string instruction;
  std::vector<std::string_view> operands;
  bool is_past_instruction = false;
  for (Scanner scanner(statement); !scanner.is_done();) {
    const std::string_view token = scanner.next();
    is_past_instruction |= token == ":";
    if (token[0] == '"' && !is_past_instruction) instruction += token.substr(1, token.size() - 2);
    if (token == "(") operands.push_back(scanner.enclosed());
  }
  if (instruction.empty()) return "";  // it only holds the optimiser back
  if (std::ranges::count(instruction, ';') != 1) fail("expected one instruction in asm({})", statement);
  const size_t end = instruction.find_first_of(" ;");
  std::string opcode = instruction.substr(0, end);
  std::ranges::replace_if(opcode, [](char letter) { return !is_word_letter(letter); }, '_');
  std::vector<std::string_view> arguments;
  for (Scanner scanner(std::string_view(instruction).substr(end)); !scanner.is_done();) {
    const std::string_view token = scanner.next();
    if (token == "%")
      arguments.push_back(operands.at(std::stoul(std::string(scanner.next()))));
    else if (is_word_letter(token[0]))
      arguments.push_back(token);
  }
  return fmt::format("stand_in::ptx::{}({}){}", opcode, fmt::join(arguments, ", "),
                     std::string(std::ranges::count(statement, '\n'), '\n'));
}

struct Kernel {
  std::string_view name;
  std::string most_threads = std::to_string(max_block_threads);
  bool has_shared = false, is_dynamic = false;
};

/// From after `__global__`.
Kernel read_head(Scanner scanner) {
  Kernel kernel;
  while (true) {
    const std::string_view token = scanner.next();
    if (is_word_letter(token[0])) kernel.name = token;
    if (token != "(") continue;
    if (kernel.name != "__launch_bounds__") return kernel;
    const std::string_view bounds = scanner.enclosed();
    kernel.most_threads = bounds.substr(0, bounds.find(','));
  }
}

/// From after `struct`: the brace that ends it, if it has an alignment.
const char* end_of_aligned(Scanner scanner) {
  if (scanner.next() != " " || scanner.next() != "__align__") return nullptr;
  while (scanner.next() != "{") continue;
  scanner.enclosed("{", "}");
  return scanner.position() - 1;
}

}  // namespace

// A kernel's shared variables get a section to themselves, whose ends the linker names.
std::string translate(std::string_view source) {
  std::string text;
  std::vector<Kernel> kernels;
  const char* aligned_end = nullptr;
  bool is_unsized = false;
  for (Scanner scanner(source); !scanner.is_done();) {
    const std::string_view token = scanner.next();
    if (token == "__global__") kernels.push_back(read_head(scanner));
    if (token == "struct") aligned_end = end_of_aligned(scanner);
    if (token.data() == aligned_end) text += "[[no_unique_address]] stand_in::Checked stand_in_checked; ";
    if (token == "extern" && std::string_view(scanner.position()).starts_with(" __shared__")) {
      if (kernels.empty()) fail("__shared__ is outside a kernel");
      kernels.back().is_dynamic = true;
    } else if (token == "[" && *scanner.position() == ']' && is_unsized) {
      text += "[stand_in::max_dynamic_shared_bytes";
      is_unsized = false;
    } else if (token == "__shared__") {
      if (kernels.empty()) fail("__shared__ is outside a kernel");
      kernels.back().has_shared = true;
      is_unsized = kernels.back().is_dynamic;
      text += fmt::format("static __attribute__((used, section(\"shared_{}\")))", kernels.back().name);
    } else if (token == "asm") {
      while (scanner.next() != "(") continue;
      text += translate_ptx(scanner.enclosed());
    } else {
      text += token;
    }
  }
  for (const auto& [name, most_threads, has_shared, is_dynamic] : kernels) {
    const std::string ends = fmt::format("__start_shared_{0}, __stop_shared_{0}", name);
    if (has_shared)
      text += fmt::format("\nextern \"C\" char __start_shared_{0}[], __stop_shared_{0}[];", name);
    text += fmt::format("\nSTAND_IN_ENTRY({}, {}, {}, {})", name, most_threads,
                        has_shared ? ends : "nullptr, nullptr", is_dynamic);
  }
  return text + "\n";
}

}  // namespace stand_in
