// Each family of models against `transformers`, and the decoder around them.

#include "fixtures.h"
#include "frontend/expect.h"
#include "models/blocks/rotary.h"
#include "weft/models.h"
#include "weft/text.h"

using namespace weft;
using namespace weft::testing;
using text::Decoder;

namespace {

Executable compiled(const std::string& family, DType cache = f32, int64_t sequences = 1) {
  return models::compile(models::load(fixture(family)), {.chunk = 9, .cache = cache, .sequences = sequences});
}

/// Appends the family's 24 tokens in parts of these sizes, and checks the logits after each.
void check_logits(Decoder& decoder, const std::string& family, const std::vector<int64_t>& parts,
                  double tolerance = 1e-5) {
  const std::vector<int64_t> tokens = expected(family + "/tokens").to_vector<int64_t>();
  const Tensor logits = expected(family + "/logits");
  for (const int64_t count : parts) {
    const int64_t start = decoder.position(), end = start + count;
    INFO(family, ": tokens ", start, " to ", end);
    const std::span<const float> found = decoder.append(std::span(tokens).subspan(start, count));
    check_values(Tensor::from(std::vector(found.begin(), found.end())),
                 logits.rows(end - 1, end).to_vector<double>(), tolerance);
  }
}

}  // namespace

TEST_CASE("each family gives the logits of transformers, however the tokens are cut") {
  for (const std::string family : {"gpt2", "llama", "mistral", "qwen2", "qwen3"}) {
    Decoder decoder(compiled(family));
    CHECK(decoder.facts().capacity == 24);
    // Single steps; whole chunks; padded ones; and an end with no room for padding.
    for (const auto& parts : {std::vector<int64_t>(24, 1), {24}, {5, 1, 13, 5}, {2, 3, 16, 3}}) {
      decoder.rewind();
      check_logits(decoder, family, parts);
    }
  }
}

TEST_CASE("so does a paged cache, which is updated in place") {
  for (const std::string family : {"gpt2", "qwen3"}) {
    const Executable executable = compiled(family, f32, 3);
    Decoder decoder(executable);
    check_logits(decoder, family, {5, 1, 9, 1, 1, 1, 6});
  }
  const Executable large =
      models::compile(models::load(fixture("llama")), {.sequences = 2, .cache_tokens = 1 << 16});
  for (const char* entry : {"prefill", "decode"}) CHECK(large.statistics(entry).arena_bytes < 1 << 16);
}

TEST_CASE("residuals, rotations and SwiGLU have no kernel of their own in a step of decoding") {
  // A layer has two norms, five matmuls, two writes to the cache and attention. Around the two layers are the
  // embedding, the angles, the checks, the last norm and the head.
  CHECK(compiled("llama").statistics("decode").kernels <= 2 * 10 + 5);
}

TEST_CASE("tied weights may lie under the head's name, and a family has only the biases that it knows") {
  const FolderCopy llama("llama"), qwen("qwen2");
  TensorMap weights = load_safetensors(llama / "model.safetensors");
  weights["lm_head.weight"] = weights.extract("model.embed_tokens.weight").mapped();
  save_safetensors(llama / "model.safetensors", weights);
  qwen.patch("config.json", R"({"attention_bias": true, "mlp_bias": true})");
  for (const auto& [family, folder] : {std::pair{"llama", &llama}, {"qwen2", &qwen}}) {
    Decoder decoder(models::compile(models::load(folder->path()), {.chunk = 1}));
    check_logits(decoder, family, {1, 23});
  }
}

TEST_CASE("a cache in f16 stays close") {
  Decoder decoder(compiled("llama", f16));
  check_logits(decoder, "llama", {11, 1, 1, 11}, 1e-2);
}

TEST_CASE("decoders of a saved model are independent, and outlast their errors") {
  const TemporaryFolder folder;
  compiled("llama").save(folder / "model.weft");
  const Executable loaded = Executable::load(folder / "model.weft");
  Decoder decoder(loaded), other(loaded);
  CHECK(decoder.facts().start_tokens == std::vector<int64_t>{1});
  CHECK(decoder.facts().end_tokens == std::vector<int64_t>{2});

  using Tokens = std::vector<int64_t>;
  check_logits(decoder, "llama", {20});
  other.append(Tokens(24, 7));
  check_error("25 tokens do not fit in a context of 24", [&] { other.append(Tokens{7}); });
  check_error("25 tokens do not fit in a context of 24", [&] { decoder.append(Tokens(5, 7)); });
  check_error("token 32 is not among the model's 32", [&] { decoder.append(Tokens{7, 32}); });
  check_error("token -100 is not among", [&] { decoder.score(Tokens{7, -100}); });
  check_error("found none", [&] { decoder.append({}); });
  check_error("cannot rewind 20 tokens to 21", [&] { decoder.rewind(21); });
  check_logits(decoder, "llama", {1, 3});
  decoder.rewind(10);
  check_logits(decoder, "llama", {1});

  // A host that calls the entries itself is stopped by the cache.
  check_error("capacity of 24",
              [&] { Context(loaded).run("decode", {Tensor::from(Tokens{7}), Tensor::scalar<int64_t>(24)}); });
}

TEST_CASE("rotary frequencies are those of transformers, for each kind of scaling") {
  for (const nlohmann::json& each : read_json(fixture("rotary.json"))) {
    const std::string config = each["config"].dump();
    CAPTURE(config);
    const models::Rotary rotary = models::read_rotary(Json::parse(config, "config.json"), 16, 4096);
    CHECK(rotary.amplitude == doctest::Approx(each["amplitude"].get<double>()).epsilon(1e-9));
    REQUIRE(rotary.frequencies.size() == 8);
    for (size_t i = 0; i < 8; ++i)
      CHECK(rotary.frequencies[i] / each["frequencies"][i].get<double>() == doctest::Approx(1).epsilon(1e-6));
  }
}
