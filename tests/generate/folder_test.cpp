// Folders that are wrong, or hold something that is not supported.

#include "fixtures.h"
#include "weft/compile.h"
#include "weft/models.h"

using namespace weft;
using namespace weft::testing;

namespace {

Graph language_model_graph(const std::filesystem::path& folder, const models::ServingOptions& options = {}) {
  return models::generation_graph(models::load(folder), options);
}

void check_refusal(const FolderCopy& folder, std::string_view message,
                   const models::ServingOptions& options = {}) {
  check_error(message, [&] { language_model_graph(folder.path(), options); });
}

/// What the entry `describe` gives as the capacity.
int64_t capacity_of(const FolderCopy& folder) {
  return interpret(language_model_graph(folder.path()), {}, "describe")[0].item<int64_t>();
}

}  // namespace

TEST_CASE("a fault in config.json is named") {
  struct Case {
    const char *family, *changes, *message;
  };
  for (const auto& [family, changes, message] : std::vector<Case>{
           {"gpt2", R"({"model_type": "mamba"})", "config.json: model_type: 'mamba' is not supported"},
           {"gpt2", R"({"model_type": null})", "model_type: expected a string, found nothing"},
           {"gpt2", R"({"n_embd": "16"})", "n_embd: expected an integer from 1 to 16777216, found \"16\""},
           {"gpt2", R"({"n_head": 0})", "n_head: expected an integer from 1"},
           {"gpt2", R"({"n_head": 3})", "n_head: 3 does not divide n_embd, 16"},
           {"gpt2", R"({"n_layer": 3})", "'transformer.h.2.ln_1.weight' is missing"},
           {"gpt2", R"({"n_layer": 1})", "'transformer.h.1.attn.c_attn.bias' has no place in the model"},
           {"gpt2", R"({"vocab_size": 300})",
            "'transformer.wte.weight' is f32[304,16], but config.json asks for [300,16]"},
           {"gpt2", R"({"activation_function": "mish"})", "activation_function: 'mish' is not supported"},
           {"llama", R"({"quantization_config": {"bits": 4}})", "quantised checkpoints are not read"},
           {"llama", R"({"tie_word_embeddings": false})", "'lm_head.weight' is missing"},
           {"llama", R"({"num_key_value_heads": 3})", "3 does not divide the 4 heads"},
           {"llama", R"({"is_causal": false})", "is_causal: attention to later tokens is not supported"},
           {"gpt2", R"({"attention_chunk_size": 4})", "attention_chunk_size: this setting is not supported"},
           {"qwen2", R"({"layer_types": ["linear_attention"]})", "layer_types[0]: 'linear_attention' is not"},
           {"llama", R"({"head_dim": 5})", "an even depth, found 5"},
           {"llama", R"({"rms_norm_eps": -1})", "rms_norm_eps: expected a positive number"},
           {"llama", R"({"rope_parameters": {"rope_type": "longrope"}})", "'longrope' is not supported"},
           {"llama", R"({"partial_rotary_factor": 0.5})", "only a part of each head"}}) {
    const FolderCopy folder(family);
    folder.patch("config.json", changes);
    check_refusal(folder, message);
  }
}

TEST_CASE("a file that is missing or damaged is named") {
  const FolderCopy folder("llama");
  const std::string weights = files::read(folder / "model.safetensors");
  SUBCASE("weights") {
    folder.write("model.safetensors", weights.substr(0, weights.size() - 1));
    check_refusal(folder, "model.safetensors: ");
    folder.write("model.safetensors", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n");
    check_refusal(folder, "Git LFS");
    std::filesystem::remove(folder / "model.safetensors");
    check_refusal(folder, "found neither model.safetensors nor its index");
  }
  SUBCASE("configuration") {
    folder.patch("generation_config.json", R"({"eos_token_id": [2, "end"]})");
    check_refusal(folder, "generation_config.json: eos_token_id[1]: expected an integer");
    folder.write("config.json", "{\"model_type\": \n");
    check_refusal(folder, "config.json: not JSON in UTF-8: parse error at line 2");
    folder.write("config.json", "[]");
    check_refusal(folder, "config.json: expected an object, found an array");
    std::filesystem::remove(folder / "config.json");
    check_refusal(folder, "config.json");
  }
}

TEST_CASE("a context is refused that is longer than the model's positions, or its sliding window") {
  for (const char* family : {"gpt2", "mistral"})
    check_refusal(FolderCopy(family), "the model takes at most 24", {.context = 25});
}

TEST_CASE("the context ends at a window only where a layer slides, and scaled positions lengthen it") {
  struct Case {
    const char *family, *changes;
    int64_t capacity;
  };
  for (
      const auto& [family, changes, capacity] : std::vector<Case>{
          {"gpt2", R"({"sliding_window": 8})", 8},
          {"llama", R"({"sliding_window": 8})", 8},
          {"mistral", R"({"layer_types": ["full_attention", "full_attention"]})", 99},
          {"qwen2", R"({"sliding_window": 8})", 24},
          {"qwen2", R"({"sliding_window": 8, "use_sliding_window": true})", 24},
          {"qwen2", R"({"sliding_window": 8, "use_sliding_window": true, "layer_types": null})", 24},
          {"qwen2",
           R"({"sliding_window": 8, "use_sliding_window": true, "layer_types": null, "max_window_layers": 1})",
           8},
          {"qwen3",
           R"({"sliding_window": 8, "use_sliding_window": true, "layer_types": ["full_attention", "sliding_attention"]})",
           8},
          {"qwen2",
           R"({"rope_parameters": {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 24}})",
           96},
          {"llama", R"({"rope_parameters": {"rope_type": "linear", "factor": 2}})", 48},
          {"llama", R"({"rope_parameters": {"rope_type": "dynamic", "factor": 2}})", 24}}) {
    const FolderCopy folder(family);
    folder.patch("config.json", changes);
    INFO(folder.path().string(), changes);
    CHECK(capacity_of(folder) == capacity);
  }
  const FolderCopy folder("llama");
  folder.patch("config.json", R"({"sliding_window": 8})");
  check_refusal(folder, "at most 8, its sliding_window", {.context = 9});
}

TEST_CASE("a setting that would change greedy decoding is named, unless it is off") {
  const FolderCopy folder("gpt2");
  folder.patch("generation_config.json",
               R"({"num_beams": 1, "min_length": 0, "suppress_tokens": [], "top_p": 0.9})");
  CHECK(capacity_of(folder) == 24);
  for (const std::string key : {"num_beams", "no_repeat_ngram_size", "forced_eos_token_id"}) {
    folder.write("generation_config.json", R"({")" + key + R"(": 2})");
    check_refusal(folder, "generation_config.json: " + key + ": this setting is not supported");
    CHECK_NOTHROW(language_model_graph(folder.path(), {.generates = false}));
  }
  std::filesystem::remove(folder / "generation_config.json");
  folder.patch("config.json", R"({"bad_words_ids": [[5]]})");
  check_refusal(folder, "/config.json: bad_words_ids: ");
}
