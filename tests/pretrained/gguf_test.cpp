// GGUF files, against the `gguf` package, `transformers` and llama.cpp's tokenizer.

#include "fixtures.h"
#include "support/devices.h"
#include "weft/nn.h"
#include "weft/optim.h"
#include "weft/text.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor logits_of(const models::Model& model, const Tensor& tokens, const CompileOptions& options = {}) {
  return jit([&](Value ids) { return squeeze(model(unsqueeze(ids, 0)), 0); }, {.compile = options})(tokens);
}

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

/// blocks.gguf, with some bytes replaced at a distance from the end of a name.
std::string changed(const std::string& name, size_t distance, const std::string& bytes) {
  std::string file = files::read(pretrained("blocks.gguf"));
  return file.replace(file.find(name) + name.size() + distance, bytes.size(), bytes);
}

}  // namespace

TEST_CASE("a file of floats is the model of its folder, also once it is saved as one") {
  for (const std::string family : {"gpt2", "llama", "qwen2", "qwen3"}) {
    INFO(family);
    const models::Model model = models::load(pretrained(family + ".gguf"));
    check_values(logits_of(model, expected(family + "/tokens")), expected(family + "/logits"), 1e-5);
    const TemporaryFolder folder;
    model.save(folder.path());
    const TensorMap original = load_safetensors(fixture(family) / "model.safetensors");
    for (const auto& [name, weight] : load_safetensors(folder / "model.safetensors")) check_values(weight, original.at(name), 1e-7);
    check_values(logits_of(models::load(folder.path()), expected(family + "/tokens")), expected(family + "/logits"), 1e-5);
  }
  text::Engine engine(models::compile(models::load(pretrained("gpt2.gguf"))));
  CHECK(engine.generate("Köln is", {.max_tokens = 12}).text == engine.tokenizer().decode(expected("greedy").span<int64_t>()));
}

TEST_CASE("each type of block is decoded as the gguf package decodes it") {
  const TensorMap tensors = case_of("gguf");
  const TemporaryFolder folder;
  models::load(pretrained("blocks.gguf")).save(folder.path());
  const TensorMap saved = load_safetensors(folder / "model.safetensors");
  CHECK(saved.size() == tensors.size() - 2);
  for (const auto& [name, weight] : saved) {
    INFO(std::string(name));
    check_values(weight, tensors.at("blocks/" + name), 1e-7);
  }
}

TEST_CASE("blocks stay packed, on every device") {
  const TensorMap tensors = case_of("gguf");
  const Tensor &tokens = tensors.at("blocks/tokens"), &logits = tensors.at("blocks/logits");
  const models::Model model = models::load(pretrained("blocks.gguf"), {.copy = false});
  for (const Device& device : devices()) {
    if (device.share == 1) continue;
    INFO(device.name);
    check_values(logits_of(model, tokens, device.options), logits, 1e-4);
  }
  check_values(logits_of(models::load(pretrained("blocks.gguf"), {.dtype = f32}), tokens), logits, 1e-4);

  const Executable executable = models::compile(model);
  text::Decoder decoder(executable);
  for (const int64_t count : {20, 1}) {
    const auto found = decoder.append(tokens.span<int64_t>().subspan(decoder.position(), count));
    // Activations are rounded to bytes, each by up to 0.4% of its block's largest.
    check_values(Tensor::from(std::vector(found.begin(), found.end())),
                 logits.rows(decoder.position() - 1, decoder.position()).to_vector<double>(), 0.1);
  }
  const TemporaryFolder folder;
  executable.save(folder / "model.weft");
  size_t bytes = 0;
  for (const Variable& variable : Context(Executable::load(folder / "model.weft")).variables()) bytes += variable.type().bytes();
  CHECK(bytes < 1.25 * static_cast<double>(file_size(pretrained("blocks.gguf"))));
  check_error("quantised already", [&] { models::compile(model, {}, {.weights = WeightType::int8}); });
}

TEST_CASE("LoRA trains beside packed weights, and is not merged into them") {
  const models::Model model = models::load(pretrained("blocks.gguf"));
  const nn::LoRA lora(model.backbone());
  const optim::Adam optimizer(model.parameters(), {.lr = 0.01});
  const auto step = jit([&](Value ids) {
    const Value loss = nn::cross_entropy(squeeze(model(unsqueeze(slice(ids, 0, 0, 23), 0)), 0), slice(ids, 0, 1));
    optimizer.minimize(loss);
    return loss;
  });
  const Tensor tokens = case_of("gguf").at("blocks/tokens");
  const auto first = step(tokens).item<double>();
  for (int i = 0; i < 30; ++i) step(tokens);
  CHECK(step(tokens).item<double>() < first / 4);
  check_error("is quantised", [&] { lora.merge(); });
}

TEST_CASE("a file's tokenizer gives the tokens of the one that it was written from") {
  const nlohmann::json cases = read_json(pretrained("tokenizers.json"));
  for (const auto& file : cases["tokens"].items()) {
    const auto tokenizer = text::Tokenizer::load(pretrained(file.key()));
    for (size_t i = 0; const std::string text : cases["texts"]) {
      INFO(file.key(), ": ", text);
      CHECK(tokenizer.encode(text).ids == file.value()[i++].get<std::vector<int64_t>>());
    }
    CHECK(tokenizer.decode(tokenizer.encode("Köln, 東京 12").ids) == "Köln, 東京 12");
  }
}

TEST_CASE("a fault in a GGUF file is named") {
  const std::string whole = files::read(pretrained("blocks.gguf")), table = "token_embd.weight";
  const TemporaryFolder folder;
  for (const auto& [contents, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "not a GGUF file"},
           {"version https://git-lfs.github.com/spec/v1\n", "this is a Git LFS pointer"},
           {whole.substr(0, 200), "the file ends within its header"},
           {whole.substr(0, whole.size() - 40), "past the end of the file"},
           {changed("GGUF", 0, bytes_of(1U)), "GGUF version 1 is not supported"},
           {changed("GGUF", 0, bytes_of(3U << 24)), "big-endian"},
           {changed("GGUF", 4, bytes_of(1ULL << 40)), "there are 1099511627776 tensors, but may be at most 65536"},
           {changed("general.architecture", 0, bytes_of(13U)), "general.architecture: there is no type of value 13"},
           {changed("general.architecture", 4, bytes_of(~0ULL)), "general.architecture: the file ends"},
           {changed("general.architecture", 12, "mamba"), "general.architecture: 'mamba' is not supported"},
           {changed("llama.block_count", 4, bytes_of(0U)), "llama.block_count: expected an integer from 1"},
           {changed("llama.block_count", 4, bytes_of(2U)), "'blk.1.attn_norm.weight' is missing"},
           {changed("llama.feed_forward_length", 4, bytes_of(64U)), "'blk.0.ffn_up.weight' is Q4_1[32,256], but its metadata asks for [64,256]"},
           {changed(table, 0, bytes_of(9U)), "tensor 'token_embd.weight': expected 1 to 4 axes"},
           {changed(table, 4, bytes_of(250ULL)), "are not whole blocks of Q6_K"},
           {changed(table, 12, bytes_of(1ULL << 30)), "it is larger than the file"},
           {changed(table, 20, bytes_of(11U)), "tensor 'token_embd.weight': the type Q3_K is not supported"},
           {changed(table, 24, bytes_of(4ULL)), "its offset is not aligned"},
           {changed(table, 24, bytes_of(32ULL)), "it overlaps another"}}) {
    const std::filesystem::path path = folder.write("model.gguf", contents);
    check_error("model.gguf: ", [&] { models::load(path); });
    check_error(message, [&] { models::load(path); });
  }
  check_error("tokenizer.ggml.model: 'none' is not supported", [&] { text::Tokenizer::load(pretrained("blocks.gguf")); });
}

TEST_CASE("a model in several files is read from the first") {
  const TemporaryFolder folder;
  const std::string tensors = files::read(pretrained("blocks.gguf"));
  std::string metadata = tensors;
  // The first part has the count in place of a key that is not needed, and no tensors.
  const std::string key = "llama.vocab_size";
  metadata.replace(metadata.find(key) - 8, 8 + key.size() + 8, bytes_of(11ULL) + "split.count" + bytes_of(4U) + bytes_of(2U));
  metadata.replace(8, 8, bytes_of(0ULL));
  const std::filesystem::path first = folder.write("model-00001-of-00002.gguf", metadata);
  check_error("model-00002-of-00002.gguf", [&] { models::load(first); });
  check_error("give the one whose name ends in -00001-of-00002.gguf", [&] { models::load(folder.write("other.gguf", metadata)); });
  folder.write("model-00002-of-00002.gguf", tensors);
  const TensorMap expected = case_of("gguf");
  check_values(logits_of(models::load(first), expected.at("blocks/tokens")), expected.at("blocks/logits"), 1e-4);
}
