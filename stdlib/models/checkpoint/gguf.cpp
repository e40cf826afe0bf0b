// A GGUF file's metadata and tensors, under the names and in the order of a Hugging Face folder.

#include "weft/runtime/gguf.h"

#include <nlohmann/json.hpp>

#include "models/blocks/rotary.h"
#include "models/pooling.h"
#include "source.h"
#include "weft/printable.h"
#include "weft/runtime/fail.h"

namespace weft::models {
namespace {

struct Name {
  std::string_view gguf, llama, gpt2;
};

constexpr Name outer_names[] = {{"token_embd", "model.embed_tokens", "transformer.wte"},
                                {"position_embd", "", "transformer.wpe"},
                                {"output_norm", "model.norm", "transformer.ln_f"},
                                {"output", "lm_head", "lm_head"},
                                {"rope_freqs", "rope_freqs", ""}};
constexpr Name layer_names[] = {{"attn_norm", "input_layernorm", "ln_1"},
                                {"attn_qkv", "", "attn.c_attn"},
                                {"attn_q", "self_attn.q_proj"},
                                {"attn_k", "self_attn.k_proj"},
                                {"attn_v", "self_attn.v_proj"},
                                {"attn_q_norm", "self_attn.q_norm"},
                                {"attn_k_norm", "self_attn.k_norm"},
                                {"attn_output", "self_attn.o_proj", "attn.c_proj"},
                                {"ffn_norm", "post_attention_layernorm", "ln_2"},
                                {"ffn_gate", "mlp.gate_proj"},
                                {"ffn_up", "mlp.up_proj", "mlp.c_fc"},
                                {"ffn_down", "mlp.down_proj", "mlp.c_proj"}};
constexpr Name layers{"blk.", "model.layers.", "transformer.h."};

using Column = std::string_view Name::*;

/// The same tensor in another column of the tables. One that they lack keeps its name.
std::string translated(const std::string& name, Column from, Column to) {
  const bool is_in_layer = name.starts_with(layers.*from);
  const size_t number = is_in_layer ? (layers.*from).size() : 0,
               start = is_in_layer ? name.find('.', number) + 1 : 0;
  const size_t end = name.rfind('.');
  if (end == std::string::npos || end <= start || start < number) return name;
  for (const Name& row :
       is_in_layer ? std::span<const Name>(layer_names) : std::span<const Name>(outer_names))
    if (row.*from == name.substr(start, end - start) && !(row.*to).empty())
      return fmt::format("{}{}{}{}", is_in_layer ? layers.*to : "", name.substr(number, start - number),
                         row.*to, name.substr(end));
  return name;
}

/// llama.cpp puts the two rows of a rotary pair side by side, where `transformers` has them half a head
/// apart.
Tensor with_halves_apart(const Tensor& rows, int64_t depth) {
  const Tensor result = Tensor::uninitialized(rows.type());
  for (int64_t row = 0; row < rows.shape()[0]; ++row) {
    const int64_t within = row % depth, place = row - within + within % 2 * depth / 2 + within / 2;
    std::ranges::copy(rows.rows(row, row + 1).raw_span(), result.rows(place, place + 1).raw());
  }
  return result;
}

class Translation {
 public:
  explicit Translation(const gguf::File& file)
      : file_(file), family_(file.metadata["general.architecture"].text()) {
    if (family_ != "gpt2" && family_ != "llama" && family_ != "qwen2" && family_ != "qwen3")
      file.metadata["general.architecture"].refuse("gpt2, llama, qwen2 or qwen3");
    if (const Json type = file.metadata["general.type"]; type.text("model") != "model") type.refuse("model");
    if (own("expert_count").index(0) > 0) own("expert_count").fail("mixtures of experts are not supported");
    if (!own("attention.causal").flag(true))
      own("attention.causal").fail("attention to later tokens is not supported");
  }

  nlohmann::json config() const {
    const auto table = file_.tensors.find("token_embd.weight");
    if (table == file_.tensors.end()) file_.metadata.fail("'token_embd.weight' is missing");
    nlohmann::json all = family_ == "gpt2" ? gpt2() : llama();
    all.update({{"model_type", family_},
                {"vocab_size", table->second.shape[0]},
                {"tie_word_embeddings", !file_.tensors.contains("output.weight")},
                {"eos_token_id", end_tokens()}});
    if (const Json start = file_.metadata["tokenizer.ggml.bos_token_id"]) all["bos_token_id"] = start.index();
    return all;
  }

  /// Those that pool as the file says. llama.cpp's numbers are none, mean, cls, last and rank.
  std::map<std::string, std::string> side_files() const {
    constexpr const char* modes[] = {"mean", "cls", "lasttoken"};
    const Json type = own("pooling_type");
    if (type.index(0) == 0) return {};
    if (type.index() > std::ssize(modes))
      type.fail(fmt::format("expected 0 (none), 1 (mean), 2 (cls) or 3 (last), found {}", type.index()));
    return pooling_files(modes[type.index() - 1], own("embedding_length").size());
  }

 private:
  Json own(const std::string& key) const { return file_.metadata[family_ + "." + key]; }

  nlohmann::json gpt2() const {
    return {{"architectures", {"GPT2LMHeadModel"}},
            {"n_layer", own("block_count").size()},
            {"n_positions", own("context_length").size()},
            {"n_embd", own("embedding_length").size()},
            {"n_inner", own("feed_forward_length").size()},
            {"n_head", own("attention.head_count").size()},
            {"layer_norm_epsilon", own("attention.layer_norm_epsilon").positive()}};
  }

  nlohmann::json llama() const {
    const int64_t width = own("embedding_length").size(), heads = own("attention.head_count").size();
    const int64_t depth = own("attention.key_length").size(width / heads);
    for (const char* key : {"attention.value_length", "rope.dimension_count"})
      if (own(key).size(depth) != depth) own(key).fail(fmt::format("expected the depth of a key, {}", depth));
    const int64_t positions = own("context_length").size();
    return {
        {"architectures",
         {family_ == "llama" ? "LlamaForCausalLM" : "Q" + family_.substr(1) + "ForCausalLM"}},
        {"num_hidden_layers", own("block_count").size()},
        {"max_position_embeddings", positions},
        {"hidden_size", width},
        {"intermediate_size", own("feed_forward_length").size()},
        {"num_attention_heads", heads},
        {"num_key_value_heads", own("attention.head_count_kv").size(heads)},
        {"head_dim", depth},
        {"rms_norm_eps", own("attention.layer_norm_rms_epsilon").positive()},
        {"attention_bias", file_.tensors.contains("blk.0.attn_output.bias")},
        {"mlp_bias", file_.tensors.contains("blk.0.ffn_up.bias")},
        {"sliding_window",
         own("attention.sliding_window").index(0) > 0 ? own("attention.sliding_window").value() : nullptr},
        {"rope_theta", own("rope.freq_base").positive(10000)},
        {"rope_scaling", scaling(positions)}};
  }

  nlohmann::json scaling(int64_t positions) const {
    for (const char* key : {"rope.scaling.attn_factor", "rope.scaling.yarn_attn_factor"})
      if (own(key).number(1) != 1) own(key).fail("this setting is not supported");
    const Json type = own("rope.scaling.type");
    const double factor = own("rope.scaling.factor").number(own("rope.scale_linear").number(0));
    if (type.text("linear") == "none" || factor <= 0) return nullptr;
    if (type.text("linear") == "linear") return {{"rope_type", "linear"}, {"factor", factor}};
    if (type.text() != "yarn") type.refuse("none, linear or yarn");
    return {
        {"rope_type", "yarn"},
        {"factor", factor},
        {"beta_fast", own("rope.scaling.yarn_beta_fast").positive(32)},
        {"beta_slow", own("rope.scaling.yarn_beta_slow").positive(1)},
        {"original_max_position_embeddings", own("rope.scaling.original_context_length").size(positions)}};
  }

  /// A file states only one end token of each kind, so llama.cpp also knows the usual ones by their spelling.
  std::vector<int64_t> end_tokens() const {
    std::vector<int64_t> tokens;
    for (const char* role : {"eos", "eot", "eom"})
      if (const Json id = file_.metadata[fmt::format("tokenizer.ggml.{}_token_id", role)])
        tokens.push_back(id.index());
    if (const Json all = file_.metadata["tokenizer.ggml.tokens"]; all.is_array())
      for (const char* usual :
           {"<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>"}) {
        const int64_t id = std::find(all.value().begin(), all.value().end(), usual) - all.value().begin();
        if (id < std::ssize(all.value()) && std::ranges::count(tokens, id) == 0) tokens.push_back(id);
      }
    return tokens;
  }

  const gguf::File& file_;
  std::string family_;
};

/// Takes the divisors of the rotary frequencies out of the file, if the configuration can say the same.
void absorb_divisors(gguf::File& file, nlohmann::json& config) {
  const auto found = file.tensors.find(rope_divisors);
  if (found == file.tensors.end() || !config.contains("rope_scaling") || !config["rope_scaling"].is_null())
    return;
  const Tensor& divisors = found->second.data;
  if (divisors.type() != TensorType{f32, {config["head_dim"].get<int64_t>() / 2}}) return;
  if (const auto scaling =
          llama3_scaling(divisors.span<float>(), config["rope_theta"], config["max_position_embeddings"])) {
    config["rope_scaling"] = *scaling;
    file.tensors.erase(found);
  }
}

}  // namespace

Source Source::of_gguf(const std::filesystem::path& path, bool copy) {
  gguf::File file = gguf::read(path, copy);
  const Translation translation(file);
  nlohmann::json config = translation.config();
  absorb_divisors(file, config);
  Source source{path, Json::of(std::move(config), path), path, "its metadata"};
  source.is_gguf = true;
  source.side_files = translation.side_files();
  const std::string family = source.config["model_type"].text();
  const bool is_gpt2 = family == "gpt2";
  source.has_tokenizer = file.metadata["tokenizer.ggml.tokens"].is_array();
  source.spelling =
      is_gpt2 ? +[](const std::string& name) { return translated(name, &Name::gpt2, &Name::gguf); }
              : +[](const std::string& name) { return translated(name, &Name::llama, &Name::gguf); };
  for (const auto& [name, stored] : file.tensors) {
    const std::string own = translated(name, &Name::gguf, is_gpt2 ? &Name::gpt2 : &Name::llama);
    Tensor data = copy || stored.shape.size() > 1 ? stored.data : stored.data.clone();
    if (family == "llama" &&
        (name.find(".attn_q.") != std::string::npos || name.find(".attn_k.") != std::string::npos))
      if (const int64_t depth = source.config["head_dim"].size();
          depth % 2 == 0 && stored.shape[0] % depth == 0 && data.size() > 0)
        data = with_halves_apart(data, depth);
    const bool is_transposed = is_gpt2 && stored.shape.size() == 2 && own.find(".c_") != std::string::npos;
    const Variable variable = Variable::adopt(name, data, {.trainable = stored.blocks.empty()});
    if (!source.tensors.emplace(own, Entry{{variable, stored.shape, stored.blocks, is_transposed}, name})
             .second)
      fail("{}: '{}' is there under two names", path.string(), printable(name));
  }
  return source;
}

}  // namespace weft::models
