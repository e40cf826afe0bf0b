#include "generate/tokenizer/folder.h"

#include <weft/runtime/files.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

#include "generate/json.h"

namespace example {
namespace {

/// An empty object if there is no such file.
Json read_optional(const std::filesystem::path& path) {
  return exists(path) ? Json::read(path) : Json::parse("{}", path);
}

/// Changing and printing JSON recurse.
constexpr int max_depth = 64;

bool is_deeper(const nlohmann::json& json, int levels) {
  return json.is_structured() && (levels == 0 || std::any_of(json.begin(), json.end(), [&](const auto& item) {
                                    return is_deeper(item, levels - 1);
                                  }));
}

/// A token is written as its text, or as an object with its flags.
const std::string& content_of(const Json& token) {
  return token.is_text() ? token.text() : token["content"].text();
}

/// The added tokens of a tokenizer.json, to which more can be added.
class TokenList {
 public:
  explicit TokenList(const Json& tokenizer) : vocabulary_(tokenizer["model"]["vocab"]) {
    next_id_ = vocabulary_.is_object() ? std::ssize(vocabulary_.members()) : 0;
    if (!tokenizer["added_tokens"]) return;
    for (const Json& token : tokenizer["added_tokens"].items())
      put(content_of(token), token["id"].index(), token, token["special"].flag(false));
  }

  bool contains(const std::string& content) const { return ids_.contains(content); }

  /// Adds a token, or replaces its flags by those of `source` if that is an object. As in `tokenizers`, a new
  /// one takes the next id, and that must be the id which the file states.
  void add(const std::string& content, const Json& source, bool is_special,
           std::optional<int64_t> stated = {}) {
    if (content.empty()) return;
    const int64_t id = contains(content)      ? ids_.at(content)
                       : vocabulary_[content] ? vocabulary_[content].index()
                                              : next_id_;
    if (stated && stated != id)
      source.fail(
          fmt::format("'{}' has the id {} here, but with tokenizer.json it gets {}", content, *stated, id));
    put(content, id, source, is_special);
  }

  nlohmann::json json() const {
    nlohmann::json list = nlohmann::json::array();
    for (const auto& [id, token] : tokens_) list.push_back(token);
    return list;
  }

 private:
  void put(const std::string& content, int64_t id, const Json& source, bool is_special) {
    nlohmann::json& token = tokens_[id] = {{"id", id}, {"content", content}, {"special", is_special}};
    for (const auto& [flag, otherwise] :
         {std::pair{"single_word", false}, {"lstrip", false}, {"rstrip", false}, {"normalized", !is_special}})
      token[flag] = source.is_object() ? source[flag].flag(otherwise) : otherwise;
    ids_[content] = id;
    next_id_ = std::max(next_id_, id + 1);
  }

  Json vocabulary_;
  std::map<std::string, int64_t> ids_;
  std::map<int64_t, nlohmann::json> tokens_;
  int64_t next_id_;
};

/// Those such as `eos_token` and the extra ones, in the order in which they get their ids. `preferred`
/// overrides `config`.
std::vector<Json> special_tokens(const Json& config, const Json& preferred) {
  std::vector<std::string> keys{"bos_token", "eos_token", "unk_token", "sep_token",
                                "pad_token", "cls_token", "mask_token"};
  for (const auto& [key, value] : config.members())
    if (key.ends_with("_token") && value.is_text() && std::ranges::count(keys, key) == 0) keys.push_back(key);
  const auto setting = [&](const std::string& key) {
    return preferred.contains(key) ? preferred[key] : config[key];
  };
  std::vector<Json> tokens;
  for (const std::string& key : keys)
    if (const Json token = setting(key)) tokens.push_back(token);
  for (const char* key : {"extra_special_tokens", "additional_special_tokens"}) {
    const Json extra = setting(key);
    if (extra.is_array()) std::ranges::move(extra.items(), std::back_inserter(tokens));
    if (extra.is_object())
      for (const auto& [name, token] : extra.members()) tokens.push_back(token);
  }
  return tokens;
}

nlohmann::json added_tokens(const std::filesystem::path& folder, const Json& tokenizer, const Json& config) {
  TokenList list(tokenizer);
  std::map<int64_t, std::pair<std::string, Json>> numbered;
  // Where tokenizer_config.json numbers the tokens, the two older files do not count.
  const Json decoder = config["added_tokens_decoder"];
  const std::vector<Json> specials =
      special_tokens(config, decoder ? config : read_optional(folder / "special_tokens_map.json"));
  if (decoder) {
    for (const auto& [key, token] : decoder.members()) {
      int64_t id = 0;
      const char* end = key.data() + key.size();
      if (std::from_chars(key.data(), end, id) != std::from_chars_result{end, std::errc()})
        token.fail("expected an id as its key");
      numbered.emplace(id, std::pair(content_of(token), token));
    }
  } else {
    for (const auto& [content, id] : read_optional(folder / "added_tokens.json").members())
      if (!list.contains(content)) numbered.emplace(id.index(), std::pair(content, id));
  }
  for (const auto& [id, entry] : numbered) {
    const auto& [content, source] = entry;
    const bool is_named = std::ranges::count(specials, content, content_of) > 0;
    list.add(content, source,
             source.is_object() ? source["special"].flag(false) || (is_named && !list.contains(content))
                                : is_named,
             id);
  }
  for (const Json& token : specials)
    if (!list.contains(content_of(token))) list.add(content_of(token), token, /*is_special=*/true);
  return list.json();
}

void set_prefix_space(nlohmann::json& pre_tokenizer, bool adds_space) {
  if (pre_tokenizer.contains("type") && pre_tokenizer["type"] == "ByteLevel")
    pre_tokenizer["add_prefix_space"] = adds_space;
  if (pre_tokenizer.contains("pretokenizers"))
    for (nlohmann::json& step : pre_tokenizer["pretokenizers"]) set_prefix_space(step, adds_space);
}

/// For these classes, `transformers` takes the handling of spaces from tokenizer_config.json.
void settle_spaces(const std::string& family, const Json& tokenizer, const Json& config,
                   nlohmann::json& result) {
  const std::string kind = config["tokenizer_class"].text(family == "gpt2" ? "GPT2Tokenizer" : "");
  const Json prefix = config["add_prefix_space"];
  if (family == "mistral") return;  // it takes tokenizer.json as it is
  if (kind.starts_with("GPT2Tokenizer") && prefix)
    set_prefix_space(result["pre_tokenizer"], prefix.flag(false));
  if (kind.starts_with("LlamaTokenizer") && tokenizer["model"]["byte_fallback"].flag(false)) {
    const bool adds_space = prefix.flag(true);
    result["normalizer"] = nullptr;
    result["pre_tokenizer"] = {{"type", "Metaspace"},
                               {"replacement", "\u2581"},
                               {"prepend_scheme", !adds_space                    ? "never"
                                                  : config["legacy"].flag(false) ? "always"
                                                                                 : "first"},
                               {"split", false}};
    result["decoder"] = nlohmann::json::parse(R"({"type": "Sequence", "decoders": [
        {"type": "Replace", "pattern": {"String": "\u2581"}, "content": " "}, {"type": "ByteFallback"},
        {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]})");
    if (!adds_space) result["decoder"]["decoders"].erase(3);
  }
}

}  // namespace

std::string tokenizer_text(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "tokenizer.json";
  const std::string text = weft::files::read(path);
  const Json tokenizer = Json::parse(text, path), config = read_optional(folder / "tokenizer_config.json");
  if (const Json splits = config["split_special_tokens"]; splits.flag(false))
    splits.fail("special tokens are always recognised, so true is not supported");
  nlohmann::json result = nlohmann::json::parse(text);
  if (is_deeper(result, max_depth)) tokenizer.fail("nested too deeply");
  result["added_tokens"] = added_tokens(folder, tokenizer, config);
  settle_spaces(read_optional(folder / "config.json")["model_type"].text(""), tokenizer, config, result);
  return result.dump();
}

}  // namespace example
