// The tokenizer in a GGUF file's metadata, as the tokenizer.json that it stands for.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "folder.h"
#include "text/tokenizer/unicode.h"
#include "weft/runtime/fail.h"

namespace weft::text {
namespace {

enum TokenType : uint8_t { normal = 1, unknown, control, user_defined, unused, byte };

const std::string& utf8_of(const Json& item) try {
  expect_utf8(item.text());
  return item.text();
} catch (const Error&) {
  item.fail("expected a string in UTF-8");
}

/// A list with an item for each token.
std::vector<Json> for_tokens(const Json& list, size_t tokens) {
  std::vector<Json> items = list.items();
  if (items.size() != tokens)
    list.fail(fmt::format("expected an item for each of {} tokens, found {}", tokens, items.size()));
  return items;
}

/// The file only names the rule that splits a text into words. Returns whether such a model starts with a
/// token.
bool add_byte_pairs(const Json& metadata, nlohmann::json& tokenizer) {
  const Json name = metadata["tokenizer.ggml.pre"];
  const std::string rule =
      metadata["general.architecture"].text("") == "gpt2" ? name.text("gpt-2") : name.text();
  const bool is_llama = rule == "llama-bpe" || rule == "llama3" || rule == "llama-v3";
  const bool is_qwen = rule == "qwen2" || rule == "deepseek-r1-qwen";
  if (!is_llama && !is_qwen && rule != "gpt-2" && rule != "smollm")
    name.refuse("gpt-2, smollm, llama-bpe or qwen2");

  nlohmann::json steps = nlohmann::json::array();
  if (rule == "smollm") steps.push_back({{"type", "Digits"}, {"individual_digits", true}});
  if (is_llama || is_qwen) {
    const std::string words = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})",
                      others = R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
    steps.push_back({{"type", "Split"},
                     {"pattern", {{"Regex", words + (is_llama ? "{1,3}" : "") + others}}},
                     {"behavior", "Isolated"},
                     {"invert", false}});
  }
  tokenizer["decoder"] = {{"type", "ByteLevel"},
                          {"add_prefix_space", false},
                          {"trim_offsets", false},
                          {"use_regex", !is_llama && !is_qwen}};
  steps.push_back(tokenizer["decoder"]);
  tokenizer["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", steps}};
  if (is_qwen) tokenizer["normalizer"] = {{"type", "NFC"}};
  tokenizer["model"]["ignore_merges"] = is_llama;
  for (const Json& merge : metadata["tokenizer.ggml.merges"].items())
    tokenizer["model"]["merges"].push_back(utf8_of(merge));
  return is_llama;
}

/// SentencePiece joins the two neighbours that make the token of the best score, so each way to cut a token
/// into two others is a merge.
nlohmann::json merges_by_score(const std::vector<Json>& tokens, const std::vector<Json>& scores) {
  // Cutting takes time in the square of the length, and no trained piece comes near this.
  constexpr size_t longest = 256;
  std::unordered_map<std::string_view, size_t> ids;
  std::vector<std::pair<double, size_t>> order;
  for (size_t id = 0; id < tokens.size(); ++id) {
    if (!std::isfinite(scores[id].number())) scores[id].fail("expected a finite number");
    ids.emplace(tokens[id].text(), id);
    order.emplace_back(-scores[id].number(), id);
  }
  std::ranges::sort(order);
  nlohmann::json merges = nlohmann::json::array();
  for (const auto& [rank, id] : order) {
    const std::string_view token = tokens[id].text();
    if (token.size() > longest) tokens[id].fail(fmt::format("a piece may have at most {} bytes", longest));
    for (size_t cut = 1; cut < token.size(); ++cut)
      if (ids.contains(token.substr(0, cut)) && ids.contains(token.substr(cut)))
        merges.push_back(nlohmann::json::array({token.substr(0, cut), token.substr(cut)}));
  }
  return merges;
}

void add_sentence_pieces(const Json& metadata, const std::vector<Json>& tokens, nlohmann::json& tokenizer) {
  tokenizer.update(nlohmann::json::parse(R"({
      "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "\u2581"},
          {"type": "Replace", "pattern": {"String": " "}, "content": "\u2581"}]},
      "decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "\u2581"}, "content": " "},
          {"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]}})"));
  if (!metadata["tokenizer.ggml.add_space_prefix"].flag(true)) {
    tokenizer["normalizer"]["normalizers"].erase(0);
    tokenizer["decoder"]["decoders"].erase(3);
  }
  tokenizer["model"]["byte_fallback"] = true;
  tokenizer["model"]["merges"] =
      merges_by_score(tokens, for_tokens(metadata["tokenizer.ggml.scores"], tokens.size()));
  if (tokenizer["config"].contains("unk_token"))
    tokenizer["model"]["unk_token"] = tokenizer["config"]["unk_token"];
}

void add_outer_tokens(const Json& metadata, bool starts_with_token, nlohmann::json& tokenizer) {
  nlohmann::json single = nlohmann::json::array(), second = single, special = nlohmann::json::object();
  const auto add = [&](const char* kind, const std::string& first_id, const std::string& second_id) {
    single.push_back({{kind, {{"id", first_id}, {"type_id", 0}}}});
    second.push_back({{kind, {{"id", second_id}, {"type_id", 1}}}});
  };
  const auto add_token = [&](const std::string& role, bool is_usual) {
    if (!metadata[fmt::format("tokenizer.ggml.add_{}_token", role)].flag(is_usual)) return;
    const int64_t id = metadata[fmt::format("tokenizer.ggml.{}_token_id", role)].index();
    const std::string token = tokenizer["config"][role + "_token"];
    special[token] = {{"id", token}, {"ids", {id}}, {"tokens", {token}}};
    add("SpecialToken", token, token);
  };
  add_token("bos", starts_with_token);
  add("Sequence", "A", "B");
  add_token("eos", false);
  nlohmann::json pair = single;
  pair.insert(pair.end(), second.begin(), second.end());
  tokenizer["post_processor"] = {
      {"type", "TemplateProcessing"}, {"single", single}, {"pair", pair}, {"special_tokens", special}};
}

}  // namespace

Json read_gguf_tokenizer(const Json& metadata) {
  const Json model = metadata["tokenizer.ggml.model"];
  if (model.text() != "gpt2" && model.text() != "llama") model.refuse("gpt2 or llama");
  nlohmann::json tokenizer = nlohmann::json::parse(
      R"({"version": "1.0", "added_tokens": [], "config": {}, "model": {"type": "BPE", "vocab": {}, "merges": []}})");

  const std::vector<Json> tokens = metadata["tokenizer.ggml.tokens"].items();
  const Json listed = metadata["tokenizer.ggml.token_type"];
  const std::vector<Json> types = listed ? for_tokens(listed, tokens.size()) : std::vector<Json>();
  for (size_t id = 0; id < tokens.size(); ++id) {
    const std::string& token = utf8_of(tokens[id]);
    const int64_t type = listed ? types[id].index() : normal;
    if (type == unused || !tokenizer["model"]["vocab"].emplace(token, id).second) continue;
    if (type == unknown || type == control || type == user_defined)
      tokenizer["added_tokens"].push_back({{"id", id},
                                           {"content", token},
                                           {"special", type != user_defined},
                                           {"normalized", false},
                                           {"single_word", false},
                                           {"lstrip", false},
                                           {"rstrip", false}});
  }
  for (const auto& [role, name] :
       {std::pair{"bos", "bos"}, {"eos", "eos"}, {"unk", "unknown"}, {"pad", "padding"}}) {
    const Json id = metadata[fmt::format("tokenizer.ggml.{}_token_id", name)];
    if (id && id.index() >= std::ssize(tokens))
      id.fail(fmt::format("there are only {} tokens", tokens.size()));
    if (id) tokenizer["config"][fmt::format("{}_token", role)] = tokens[id.index()].text();
  }
  for (const auto& [key, name] : {std::pair{"chat_template", "tokenizer.chat_template"},
                                  {"tool_use_template", "tokenizer.chat_template.tool_use"}})
    if (metadata[name]) tokenizer["config"][key] = utf8_of(metadata[name]);

  bool starts_with_token = true;
  if (model.text() == "gpt2")
    starts_with_token = add_byte_pairs(metadata, tokenizer);
  else
    add_sentence_pieces(metadata, tokens, tokenizer);
  add_outer_tokens(metadata, starts_with_token, tokenizer);
  return Json::of(std::move(tokenizer), metadata.file_name() + ": tokenizer");
}

}  // namespace weft::text
