#include "source.h"
#include "weft/io.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft::models {
namespace {

/// The first BERT checkpoints have TensorFlow's names for a norm's parameters.
std::string modern_name(const std::string& name) {
  if (name.ends_with("LayerNorm.gamma")) return name.substr(0, name.rfind('.')) + ".weight";
  return name.ends_with("LayerNorm.beta") ? name.substr(0, name.rfind('.')) + ".bias" : name;
}

}  // namespace

Source Source::of_folder(const std::filesystem::path& folder, bool copy) {
  Source source{folder, Json::read(folder / "config.json"), folder / "model.safetensors", "config.json"};
  if (const Json quantization = source.config["quantization_config"])
    quantization.fail("quantised checkpoints are not read; give the original or a GGUF file");
  if (!std::filesystem::exists(source.weights_file)) source.weights_file += ".index.json";
  if (!std::filesystem::exists(source.weights_file))
    fail("{}: found neither model.safetensors nor its index; pickled weights are not read", folder.string());
  for (const auto& [name, tensor] : load_safetensors(source.weights_file, {.copy = copy})) {
    // Vectors are read in every run, so they do not stay in the file.
    const Variable data = Variable::adopt(name, copy || tensor.rank() > 1 ? tensor : tensor.clone());
    source.tensors.emplace(modern_name(name), Entry{{data, tensor.shape()}, name});
  }
  for (const char* name : side_file_names)
    if (exists(folder / name)) source.side_files[name] = files::read(folder / name);
  for (const char* name : {"tokenizer.json", "vocab.json", "vocab.txt"})
    source.has_tokenizer |= source.side_files.contains(name);
  return source;
}

Json Source::json(const std::string& name) const {
  const auto found = side_files.find(name);
  return Json::parse(found == side_files.end() ? "{}" : found->second, path / name);
}

}  // namespace weft::models
