// GGUF files, against the `gguf` package, `transformers` and llama.cpp's tokenizer.

#include <cstring>

#include "fixtures.h"
#include "models/blocks/rotary.h"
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

std::string text_of(const std::string& text) { return bytes_of(uint64_t{text.size()}) + text; }

/// A fixture with more keys of u32 at the start of its metadata. A key of padding keeps the tensors aligned.
std::string with_keys(const std::string& name, const std::map<std::string, uint32_t>& keys) {
  std::string file = files::read(pretrained(name)), added;
  for (const auto& [key, number] : keys) {
    if (const size_t old = file.find(text_of(key)); old != std::string::npos) file[old + 8] = '_';
    added += text_of(key) + bytes_of(4U) + bytes_of(number);
  }
  added += text_of(std::string(48 - added.size() % 32, '_')) + bytes_of(4U) + bytes_of(0U);
  uint64_t count = 0;
  std::memcpy(&count, &file[16], sizeof count);
  return file.replace(16, 8, bytes_of(count + keys.size() + 1) + added);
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
    for (const auto& [name, weight] : load_safetensors(folder / "model.safetensors"))
      check_values(weight, original.at(name), 1e-7);
    check_values(logits_of(models::load(folder.path()), expected(family + "/tokens")),
                 expected(family + "/logits"), 1e-5);
  }
  text::Engine engine(models::compile(models::load(pretrained("gpt2.gguf"))));
  CHECK(engine.generate("Köln is", {.max_tokens = 12}).text ==
        engine.tokenizer().decode(expected("greedy").span<int64_t>()));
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
  for (const Variable& variable : Context(Executable::load(folder / "model.weft")).variables())
    bytes += variable.type().bytes();
  CHECK(bytes < 1.25 * static_cast<double>(file_size(pretrained("blocks.gguf"))));
  check_error("quantised already", [&] { models::compile(model, {}, {.weights = WeightType::int8}); });
}

TEST_CASE("LoRA trains beside packed weights, and is not merged into them") {
  const models::Model model = models::load(pretrained("blocks.gguf"));
  const nn::LoRA lora(model.backbone());
  const optim::Adam optimizer(model.parameters(), {.lr = 0.01});
  const auto step = jit([&](Value ids) {
    const Value loss =
        nn::cross_entropy(squeeze(model(unsqueeze(slice(ids, 0, 0, 23), 0)), 0), slice(ids, 0, 1));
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

TEST_CASE("a file's pooling_type pools its states, also once it is saved") {
  const TemporaryFolder folder;
  const auto load = [&](uint32_t type) {
    return models::load(folder.write("model.gguf", with_keys("gpt2.gguf", {{"gpt2.pooling_type", type}})));
  };
  const Tensor tokens = expected("gpt2/tokens");
  const Tensor states = logits_of(models::load(fixture("gpt2"), {.task = models::Task::features}), tokens);
  CHECK(load(0).task() == models::Task::causal_lm);
  for (const uint32_t type : {1, 2, 3}) {
    const Tensor pooled =
        evaluate([&] { return type == 1 ? mean(states, 0) : select(states, 0, type == 2 ? 0 : -1); });
    const models::Model model = load(type);
    check_values(logits_of(model, tokens), pooled, 1e-5);
    const TemporaryFolder copy;
    model.save(copy.path());
    const models::Model saved = models::load(copy.path());
    check_values(logits_of(saved, tokens), pooled, 1e-5);
    CHECK(saved.tokenizer().encode("Köln").ids == model.tokenizer().encode("Köln").ids);
  }
  check_error("gpt2.pooling_type: expected 0 (none), 1 (mean), 2 (cls) or 3 (last), found 4",
              [&] { load(4); });
}

TEST_CASE("a special token of 4294967295 is absent") {
  const TemporaryFolder folder;
  const models::Model plain = models::load(pretrained("gpt2.gguf"));
  for (const std::string role : {"padding", "unknown", "bos", "eos", "eot"}) {
    INFO(role);
    const models::Model model = models::load(folder.write(
        "model.gguf", with_keys("gpt2.gguf", {{"tokenizer.ggml." + role + "_token_id", UINT32_MAX}})));
    CHECK(model.tokenizer().encode("Köln is").ids == plain.tokenizer().encode("Köln is").ids);
    CHECK(!model.tokenizer().special("pad"));
  }
}

TEST_CASE("Llama 3's scaling is recovered from the divisors of its frequencies") {
  for (const auto& [depth, factor, trained, low, high] : {std::tuple{128, 8, 8192, 1.0, 4.0},
                                                          {64, 32, 8192, 1.0, 4.0},
                                                          {128, 16, 4096, 2.0, 7.0},
                                                          {16, 4, 512, 1.0, 4.0},
                                                          {8, 4, 64, 1.0, 1.5},
                                                          {16, 2, 4, 1.0, 4.0}}) {
    INFO(depth, " deep, by ", factor);
    const auto frequencies_of = [&](const nlohmann::json& scaling) {
      return models::read_rotary(Json::of({{"rope_theta", 500000}, {"rope_scaling", scaling}}, ""), depth,
                                 131072)
          .frequencies;
    };
    const nlohmann::json scaling{{"rope_type", "llama3"},
                                 {"factor", factor},
                                 {"low_freq_factor", low},
                                 {"high_freq_factor", high},
                                 {"original_max_position_embeddings", trained}};
    const std::vector<float> scaled = frequencies_of(scaling);
    std::vector<float> divisors = frequencies_of(nullptr);
    std::ranges::transform(divisors, scaled, divisors.begin(), std::divides());
    const nlohmann::json found = models::llama3_scaling(divisors, 500000, 131072).value_or(nullptr);
    if (trained == 8192) CHECK(found == scaling);
    for (size_t pair = 0; const float frequency : frequencies_of(found))
      CHECK(std::abs(frequency / scaled[pair++] - 1) < 1e-5);
  }
  CHECK(!models::llama3_scaling(std::vector<float>{1, 3, 2, 4}, 500000, 131072));
}

TEST_CASE("a file with Llama 3's divisors is the model of its folder, also once it is saved as one") {
  const FolderCopy original("llama");
  original.patch("config.json",
                 R"({"rope_parameters": {"rope_type": "llama3", "factor": 4, "low_freq_factor": 1,
      "high_freq_factor": 4, "original_max_position_embeddings": 16}})");
  const Tensor tokens = expected("llama/tokens"), logits = logits_of(models::load(original.path()), tokens);
  const models::Model model = models::load(pretrained("llama3.gguf"));
  check_values(logits_of(model, tokens), logits, 1e-5);
  const TemporaryFolder folder;
  model.save(folder.path());
  check_values(logits_of(models::load(folder.path()), tokens), logits, 1e-5);

  // No scaling speeds a pair up.
  std::string file = files::read(pretrained("llama3.gguf"));
  file.replace(file.rfind(bytes_of(4.0F)), sizeof(float), bytes_of(0.5F));
  const models::Model other = models::load(folder.write("other.gguf", file));
  check_error("cannot state the rotary scaling in 'rope_freqs.weight'", [&] { other.save(folder.path()); });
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
           {changed("GGUF", 4, bytes_of(1ULL << 40)),
            "there are 1099511627776 tensors, but may be at most 65536"},
           {changed("general.architecture", 0, bytes_of(13U)),
            "general.architecture: there is no type of value 13"},
           {changed("general.architecture", 4, bytes_of(~0ULL)), "general.architecture: the file ends"},
           {changed("general.architecture", 12, "mamba"), "general.architecture: 'mamba' is not supported"},
           {changed("llama.block_count", 4, bytes_of(0U)), "llama.block_count: expected an integer from 1"},
           {changed("llama.block_count", 4, bytes_of(2U)), "'blk.1.attn_norm.weight' is missing"},
           {changed("llama.feed_forward_length", 4, bytes_of(64U)),
            "'blk.0.ffn_up.weight' is Q4_1[32,256], but its metadata asks for [64,256]"},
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
  check_error("tokenizer.ggml.model: 'none' is not supported",
              [&] { text::Tokenizer::load(pretrained("blocks.gguf")); });
}

TEST_CASE("a model in several files is read from the first") {
  const TemporaryFolder folder;
  const std::string tensors = files::read(pretrained("blocks.gguf"));
  std::string metadata = tensors;
  // The first part has the count in place of a key that is not needed, and no tensors.
  const std::string key = "llama.vocab_size";
  metadata.replace(metadata.find(key) - 8, 8 + key.size() + 8,
                   bytes_of(11ULL) + "split.count" + bytes_of(4U) + bytes_of(2U));
  metadata.replace(8, 8, bytes_of(0ULL));
  const std::filesystem::path first = folder.write("model-00001-of-00002.gguf", metadata);
  check_error("model-00002-of-00002.gguf", [&] { models::load(first); });
  check_error("give the one whose name ends in -00001-of-00002.gguf",
              [&] { models::load(folder.write("other.gguf", metadata)); });
  folder.write("model-00002-of-00002.gguf", tensors);
  const TensorMap expected = case_of("gguf");
  check_values(logits_of(models::load(first), expected.at("blocks/tokens")), expected.at("blocks/logits"),
               1e-4);
}
