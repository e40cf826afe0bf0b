#include "fuzz/readers.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>
#include <utility>

#include "support/temporary.h"
#include "weft/data.h"
#include "weft/media.h"
#include "weft/runtime.h"

#include "weft/runtime/gguf.h"
#include "weft/text.h"

#ifdef WEFT_HAS_COMPILER
#include "weft/ml.h"
#include "weft/models.h"
#include "weft/onnx.h"
#endif

namespace weft::testing {
namespace {

std::filesystem::path as_file(const char* name, std::string_view contents) {
  static const TemporaryFolder folder;
  return folder.write(name, contents);
}

/// Makes the header agree with the metadata, so that a mutation gets past the checksum to the checks behind
/// it.
void seal(std::string& artifact) {
  constexpr size_t section_at = 16, alignment = 64;
  struct {
    uint64_t offset, bytes, checksum;
  } metadata{};
  if (artifact.size() < alignment) return;
  std::memcpy(&metadata, &artifact[section_at], sizeof metadata);
  if (metadata.offset < alignment || metadata.offset > artifact.size()) return;
  metadata.bytes = artifact.size() - metadata.offset;
  metadata.checksum = XXH3_64bits(&artifact[metadata.offset], metadata.bytes);
  std::memcpy(&artifact[section_at], &metadata, sizeof metadata);
  artifact.resize((artifact.size() + alignment - 1) / alignment * alignment);
}

/// No context is made: an artifact's machine code is trusted, and mutated code is not.
void read_artifact(std::string contents) {
  seal(contents);
  const Executable executable =
      Executable::from_memory(std::as_bytes(std::span(contents)), {.verify_weights = false});
  for (size_t i = 0; i < executable.entries().size(); ++i) {
    const Signature& entry = executable.entries()[i];
    std::vector<TensorType> types;
    types.reserve(entry.inputs.size());
    for (const Port& port : entry.inputs) types.push_back(port.type);
    to_string(entry);
    executable.statistics(i);
    executable.output_types(entry.name, types);
  }
}

void read_safetensors(std::string contents) {
  const std::filesystem::path path = as_file("tensors.safetensors", contents);
  for (const auto& [name, tensor] : load_safetensors(path)) tensor.clone();
  load_safetensors_metadata(path);
}

void read_cifar(std::string contents) {
  data::load_cifar10(as_file("test_batch.bin", contents).parent_path(), data::Split::test);
}

void read_csv(std::string contents) {
  const data::Table table = data::read_csv(as_file("input.csv", contents), {.max_bytes = 1 << 20});
  table.tensor(table.numeric_names());
}

void read_tokenizer(std::string contents) {
  const auto tokenizer = text::Tokenizer::parse(contents);
  tokenizer.decode(tokenizer.encode_pair(" Ab  caf\u00E9<s>", "b\u0323\u6771 1", {.max_length = 12}).ids,
                   false);
  if (tokenizer.has_chat_template()) tokenizer.encode_chat({{"user", "a<s>"}, {"assistant", " b"}});
}

void read_gguf(std::string contents) {
  const std::filesystem::path path = as_file("input.gguf", contents);
  const gguf::File file = gguf::read(path, contents.size() % 2 == 0);
  for (const auto& [name, stored] : file.tensors) stored.data.clone();
  if (file.metadata["tokenizer.ggml.tokens"]) {
    const auto tokenizer = text::Tokenizer::load(path);
    tokenizer.decode(tokenizer.encode(" Ab  caf\u00E9<s> 1").ids);
  }
#ifdef WEFT_HAS_COMPILER
  if (!file.tensors.empty()) models::load(path);
#endif
}

#ifdef WEFT_HAS_COMPILER
void read_graph(std::string contents) {
  // The variables of both seeds.
  [[maybe_unused]] static const bool has_weights = [] {
    TensorMap weights = load_safetensors(WEFT_SAMPLES "/graph.safetensors");
    weights.insert({{"w", Tensor(f32, {4})}, {"a b", Tensor(i32, {})}, {"table", Tensor(i64, {2})}});
    save_safetensors(as_file("input.safetensors", ""), weights);
    return true;
  }();
  Graph::load(as_file("input.mlir", contents));
}

void read_estimator(std::string contents) {
  const auto estimator = ml::load(as_file("estimator.safetensors", contents));
  // What it has learnt must also fit together.
  const ml::Traits traits = estimator->traits();
  if (traits.methods.empty() || traits.takes_vector || estimator->n_features_in() > 16) return;
  Graph graph;
  estimator->call(traits.methods.front(), graph.input("x", f32, {2, estimator->n_features_in()}));
}

void read_onnx(std::string contents) {
  const auto model = onnx::Model::load(as_file("input.onnx", contents));
  onnx::GraphOptions options;
  if (!model.inputs().empty() && to_string(model.inputs()[0]).find("[batch") != std::string::npos)
    options.bounds["batch"] = {1, 2};
  model.graph(options);
}
#endif

constexpr std::pair<std::string_view, FuzzedReader> readers[] = {
    {"artifact", read_artifact},
    {"npy", [](std::string contents) { load_npy(as_file("input.npy", contents)); }},
    {"npz",
     [](std::string contents) { media::load_npz(as_file("input.npz", contents), {.max_bytes = 1 << 24}); }},
    {"image",
     [](std::string contents) {
       media::decode_image(std::as_bytes(std::span(contents)), {.max_pixels = 1 << 20});
     }},
    {"safetensors", read_safetensors},
    {"idx", [](std::string contents) { data::load_idx(as_file("input.idx", contents)); }},
    {"cifar", read_cifar},
    {"csv", read_csv},
    {"tokenizer", read_tokenizer},
    {"gguf", read_gguf},
#ifdef WEFT_HAS_COMPILER
    {"onnx", read_onnx},
    {"graph", read_graph},
    {"estimator", read_estimator},
#endif
};

}  // namespace

FuzzedReader reader_of(std::string_view format) {
  for (const auto& [name, reader] : readers)
    if (name == format) return reader;
  fail("this build has no reader for the format '{}'", format);
}

}  // namespace weft::testing
