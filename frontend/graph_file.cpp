#include "graph_file.h"

#include "weft/ir/bounds.h"

#include <set>

#include "weft/io.h"
#include "weft/ir/stored.h"
#include "weft/runtime/files.h"

namespace weft::detail {
namespace {

constexpr llvm::StringLiteral version_name = "weft.version";
// Version 2 added bounds, the marks of padding and custom kernels. A graph without them is still written as
// version 1.
constexpr int64_t version = 2;
constexpr const char* weights_format = "weft.graph";
constexpr uint64_t max_text_bytes = 256 << 20;  // some two million ops

std::filesystem::path weights_beside(std::filesystem::path path) {
  return path.replace_extension(".safetensors");
}

/// "model.safetensors" may as well be the checkpoint that the model came from.
void expect_replaceable(const std::filesystem::path& weights) {
  if (std::error_code error; !is_regular_file(weights, error)) return;
  try {
    if (load_safetensors_metadata(weights)["format"] == weights_format) return;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then it is no graph's either
  }
  fail("{}: the graph's variables go to this file, which holds something else; move it, or rename the graph",
       weights.string());
}

mlir::Attribute version_attribute(const ir::Module& module, int64_t number) {
  return mlir::Builder(module.context()).getI64IntegerAttr(number);
}

/// Looks at the text, because a newer version may have ops that do not parse.
void expect_known_version(llvm::StringRef text, const std::filesystem::path& path) {
  llvm::StringRef rest = text.split(version_name).second;
  int64_t found = 0;
  if (rest.consume_front(" = ") && !rest.consumeInteger(10, found) && found > version)
    fail("{}: the graph has version {}, from a newer weft; this one reads versions up to {}", path.string(),
         found, version);
}

}  // namespace

void save_module(const ir::Module& module, const std::filesystem::path& path) {
  if (weights_beside(path) == path)
    fail("{}: the graph's variables go to a file of this name; give the graph the extension .mlir",
         path.string());
  for (ir::Function entry : module.entries())
    if (const auto message = entry->getAttrOfType<mlir::StringAttr>(ir::save_error))
      throw Error(message.str());
  const bool needs_2 = llvm::any_of(module.entries(), [](ir::Function entry) {
    return entry->hasAttr(ir::bounds_marker) || entry->hasAttr(ir::has_padding_marker) ||
           entry.walk([](ir::CustomKernelOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
  });
  module.op()->setAttr(version_name, version_attribute(module, needs_2 ? version : 1));
  // The text is written first and moved into place last, so a failure in either leaves both old files.
  const std::string printed = module.print(/*with_locations=*/true);
  if (printed.size() > max_text_bytes)
    fail("{}: the text would have {} bytes, but the limit is {}", path.string(), printed.size(),
         max_text_bytes);
  files::AtomicWriter text(path);
  text.write(printed);
  text.flush();
  TensorMap tensors;
  for (ir::VariableOp variable : module.op().getOps<ir::VariableOp>())
    tensors[variable.getSymName().str()] = module.data(variable.getSymName()).storage();
  if (!tensors.empty()) {
    expect_replaceable(weights_beside(path));
    save_safetensors(weights_beside(path), tensors, {.metadata = {{"format", weights_format}}});
  }
  text.commit();
}

ir::Module load_module(const std::filesystem::path& path) {
  const std::string text = files::parse(path, [](const files::Reader& file) {
    if (file.size() > max_text_bytes)
      fail("the text has {} bytes, but the limit is {}", file.size(), max_text_bytes);
    return file.read(0, file.size());
  });
  expect_known_version(text, path);
  ir::Module module = ir::Module::parse(text, path.string());
  if (const mlir::Attribute found = module.op()->getAttr(version_name);
      found && found != version_attribute(module, 1) && found != version_attribute(module, version))
    fail("{}: expected {} = 1 or {}", path.string(), version_name.str(), version);
  if (module.entries().empty()) fail("{}: the file holds no entry", path.string());
  const auto variables = module.op().getOps<ir::VariableOp>();
  if (llvm::any_of(variables, [](ir::VariableOp variable) { return variable.getPrepared(); }) ||
      std::cmp_not_equal(module.entries().size(), llvm::range_size(module.op().getOps<ir::Function>())))
    fail("{}: this is a dump of an optimised graph; load the file that Graph::save wrote", path.string());
  ir::remove_decisions(module.op());
  if (variables.empty()) return module;

  const std::filesystem::path weights = weights_beside(path);
  std::set<std::string> names;
  for (ir::VariableOp variable : variables) names.insert(variable.getSymName().str());
  const TensorMap tensors =
      load_safetensors_if(weights, [&](const std::string& name, bool) { return names.contains(name); });
  for (ir::VariableOp variable : variables) {
    const std::string name = variable.getSymName().str();
    const TensorType type = ir::type_of(variable.getType());
    const auto found = tensors.find(name);
    if (found == tensors.end())
      fail("{}: there is no tensor named '{}', which {} needs", weights.string(), name, path.string());
    if (found->second.type() != type)
      fail("{}: expected '{}' to be {}, found {}", weights.string(), name, to_string(type),
           to_string(found->second.type()));
    const bool is_trainable = !variable.getFrozen() && !variable.getConstant();
    module.bind(variable, Variable::adopt(name, found->second,
                                          {.trainable = is_trainable, .writable = variable.getWritable()}));
  }
  return module;
}

}  // namespace weft::detail
