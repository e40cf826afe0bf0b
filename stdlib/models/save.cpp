#include <nlohmann/json.hpp>

#include "pretrained.h"
#include "weft/io.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

namespace weft::models {
namespace {

TensorMap tensors_of(const Pretrained& model) {
  const bool is_base = model.task == Task::features || model.task == Task::sentence_embedding;
  Converter unpack(f32);
  const auto turned = jit([](Value x) { return transpose(x); });
  TensorMap tensors;
  for (const auto& [name, weight] : model.tensors) {
    const Tensor floats = weight.blocks.empty() ? weight.data().storage() : unpack(weight);
    tensors[is_base && name.starts_with(model.prefix) ? name.substr(model.prefix.size()) : name] =
        weight.is_transposed ? turned(floats) : floats;
  }
  return tensors;
}

std::string config_of(const Pretrained& model, const TensorMap& tensors) {
  nlohmann::json config = model.source.config.value();
  config["architectures"] = {model.parts.architecture};
  // `from_pretrained` converts all weights to this type, so it is the one that loses nothing.
  DType dtype = tensors.begin()->second.dtype();
  for (const auto& [name, tensor] : tensors)
    if (tensor.dtype() != dtype) dtype = dtype == f64 || tensor.dtype() == f64 ? f64 : f32;
  config["dtype"] = config["torch_dtype"] =
      dtype == bf16 ? "bfloat16" : fmt::format("float{}", 8 * size_of(dtype));
  if (model.is_head_new) {
    for (const char* key : {"id2label", "label2id", "num_labels", "_num_labels", "problem_type"})
      config.erase(key);
    for (size_t id = 0; id < model.labels.size(); ++id) {
      config["id2label"][std::to_string(id)] = model.labels[id];
      config["label2id"][model.labels[id]] = id;
    }
  }
  try {
    return config.dump(2) + "\n";
  } catch (const nlohmann::json::exception&) {
    fail("a label is not UTF-8");
  }
}

/// The files beside the weights and config.json. Those that would make `load` pool the states go only with
/// that task.
std::map<std::string, std::string> side_files_of(const Pretrained& model) {
  std::map<std::string, std::string> all = model.source.side_files;
  if (!model.pooling) {
    for (const char* name : {"modules.json", "1_Pooling/config.json", "sentence_bert_config.json",
                             "config_sentence_transformers.json"})
      all.erase(name);
  } else if (!all.contains("modules.json")) {
    for (const auto& [name, contents] : pooling_files("mean", model.parts.backbone->width))
      all[name] = contents;
  }
  return all;
}

}  // namespace

void Model::save(const std::filesystem::path& folder) const {
  const Pretrained& model = *parts_;
  for (const auto& [path, module] : named_modules())
    if (path.ends_with(".lora"))
      fail("'{}' is not merged, and would be lost; call merge(), or save the LoRA's state()", path);
  if (model.tensors.contains(rope_divisors))
    fail(
        "{}: config.json cannot state the rotary scaling in '{}', which is not of Llama 3's kind; save the "
        "model's state() instead",
        model.source.path.string(), rope_divisors);
  const TensorMap tensors = tensors_of(model);
  const std::string config = config_of(model, tensors);
  const auto side_files = side_files_of(model);
  const bool converts_tokenizer = model.tokenizer && model.source.is_gguf;
  // They would count as this model's.
  for (const std::string name : side_file_names) {
    const bool is_written = side_files.contains(name) ||
                            (converts_tokenizer && (name.ends_with(".jinja") || name == "tokenizer.json" ||
                                                    name == "tokenizer_config.json"));
    if (exists(folder / name) && !is_written)
      fail("{}: this file belongs to another model; remove it, or save to another folder",
           (folder / name).string());
  }

  files::replace_in(folder, "model.safetensors", [&](const std::filesystem::path& path) {
    save_safetensors(path, tensors, {.metadata = {{"format", "pt"}}});
  });
  files::replace_in(folder, "config.json", config);
  if (converts_tokenizer) tokenizer().save(folder);
  for (const auto& [name, contents] : side_files) files::replace_in(folder, name, contents);
}

}  // namespace weft::models
