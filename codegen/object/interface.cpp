#include "object/interface.h"

#include <llvm/ADT/StringExtras.h>

#include "weft/runtime/fail.h"
#include "weft/runtime/steps.h"

namespace weft::codegen::object {

using namespace artifact;

std::string Identifiers::operator()(std::string_view name) {
  std::string identifier(name);
  std::ranges::replace_if(identifier, [](char letter) { return !llvm::isAlnum(letter); }, '_');
  const std::string stem = identifier;
  for (int number = 2; !taken_.insert(identifier).second; ++number)
    identifier = fmt::format("{}_{}", stem, number);
  return identifier;
}

Interface::Interface(const Artifact& artifact, const Bindings& bindings, std::span<const Level> levels,
                     std::string prefix)
    : artifact(artifact), prefix(std::move(prefix)) {
  if (this->prefix.empty() || llvm::isDigit(this->prefix[0]) || Identifiers()(this->prefix) != this->prefix)
    fail("the name '{}' is not a C identifier; give the object another", this->prefix);

  if (this->prefix == "llvm" || (this->prefix + "_").starts_with(custom_symbol("")))
    fail("the name '{}' is reserved; give the object another", this->prefix);

  std::set<uint32_t> assigned;
  Identifiers names;
  int checks = 1;
  for (const Program& entry : artifact.entries) {
    const Signature& signature = entry.signature;
    std::string name = this->prefix + "_run";
    if (artifact.entries.size() > 1) name += "_" + signature.name;
    const auto namesakes = llvm::count_if(
        artifact.entries, [&](const Program& other) { return other.signature.name == signature.name; });
    if (namesakes > 1) name += fmt::format("_{}", fmt::join(signature.inputs[0].type.shape, "x"));
    while (names(name = Identifiers()(name)) != name || names(name + "_parallel") != name + "_parallel")
      name += "_";
    entries.push_back({name, signature.bounds.empty() ? "" : names(name + "_with_lengths"), checks});
    checks += entry.checks.size();
    assigned.insert(entry.writes.begin(), entry.writes.end());
  }

  uint64_t arena_bytes = 0;
  for (const Program& program : llvm::concat<const Program>(artifact.entries, artifact.prepares)) {
    arena_bytes = std::max(arena_bytes, program.arena_bytes);
    for_each_step(program.steps, [&](const Step& step, int) {
      if (const auto* launch = std::get_if<Launch>(&step.action)) kernels.insert(launch->kernel);
    });
  }
  for (const Level& level : levels)
    for (const uint32_t kernel : kernels)
      scratch_bytes = std::max(scratch_bytes, level.kernels.table[kernel].scratch_bytes);

  for (const uint32_t kernel : kernels)
    if (const std::string& custom = levels[0].kernels.table[kernel].custom; !custom.empty())
      custom_functions.insert(custom_symbol(custom));

  scratch_offset = arena_offset + llvm::alignTo(arena_bytes, cache_line);
  for (auto [index, variable] : llvm::enumerate(artifact.variables)) {
    const std::optional<Variable>& binding = bindings[index];
    const Home home = !binding                                          ? Home::workspace
                      : assigned.contains(index) || binding->writable() ? Home::state
                                                                        : Home::object;
    uint64_t& end = home == Home::state ? state_bytes : scratch_offset;
    variables.push_back({home, end});
    if (home != Home::object) end += llvm::alignTo(std::max<size_t>(variable.type.bytes(), 1), cache_line);
    has_state |= home == Home::state;
  }
}

std::string Interface::data_symbol(size_t variable) const {
  return fmt::format("{}.data.{}", prefix, variable);
}

std::string Interface::kernel_prefix(size_t level) const { return fmt::format("{}.level{}.", prefix, level); }

}  // namespace weft::codegen::object
