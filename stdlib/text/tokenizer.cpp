#include "weft/text/tokenizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "text/chat/chat.h"
#include "text/folder/folder.h"
#include "text/tokenizer/pipeline.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"
#include "weft/runtime/gguf.h"

namespace weft::text {

struct Tokenizer::State {
  State(const Json& json, std::string text) : pipeline(json), json(std::move(text)) {
    const Json config = json["config"];
    max_length = config["model_max_length"].index(0);
    splits_special_tokens = config["split_special_tokens"].flag(false);
    truncates_left = config["truncation_side"].text("right") == "left";
    if (config)
      for (const auto& [key, token] : config.members())
        if (key.ends_with("_token")) chat.tokens.emplace(key, token.text());
    chat.source = config["chat_template"].text("");
    chat.source_with_tools = config["tool_use_template"].text(chat.source);
    chat.name = json.file_name() + ": chat template";
  }

  Encoding encode(std::initializer_list<std::string_view> texts, const EncodeOptions& options) const {
    const bool is_plain = options.split_special_tokens || splits_special_tokens;
    std::vector<Encoding> parts;
    for (const std::string_view text : texts)
      parts.push_back(pipeline.tokens_of(
          text, [&](const AddedToken& token, size_t, size_t) { return is_plain && token.is_special; }));
    return pipeline.joined(parts, options, truncates_left);
  }

  Pipeline pipeline;
  std::string json;
  Chat chat;
  int64_t max_length;
  bool splits_special_tokens, truncates_left;
};

Tokenizer Tokenizer::load(const std::filesystem::path& path) {
  if (!is_directory(path) && !gguf::is_gguf(path)) return parse(files::read(path), path);
  const Json json = is_directory(path) ? read_folder(path) : read_gguf_tokenizer(gguf::read_metadata(path));
  return Tokenizer(std::make_shared<State>(json, json.value().dump()));
}

Tokenizer Tokenizer::parse(std::string_view json, const std::string& name) {
  return Tokenizer(std::make_shared<State>(Json::parse(json, name), std::string(json)));
}

const std::string& Tokenizer::to_json() const { return state_->json; }

void Tokenizer::save(const std::filesystem::path& folder) const {
  write_folder(nlohmann::json::parse(to_json()), folder);
}

Encoding Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  return state_->encode({text}, options);
}

Encoding Tokenizer::encode_pair(std::string_view first, std::string_view second,
                                const EncodeOptions& options) const {
  return state_->encode({first, second}, options);
}

Batch Tokenizer::pad(const std::vector<Encoding>& encodings) const {
  int64_t longest = 0;
  for (const Encoding& encoding : encodings) longest = std::max(longest, std::ssize(encoding.ids));
  const TensorType type{i64, {std::ssize(encodings), longest}};
  Batch batch{Tensor::full(type, special("pad").value_or(special("eos").value_or(0))), Tensor::zeros(type),
              Tensor::zeros(type), Tensor::zeros({i64, {std::ssize(encodings)}})};
  for (int64_t row = 0; const auto& [ids, type_ids, offsets] : encodings) {
    if (type_ids.size() > ids.size()) fail("pad: encoding {} has more type_ids than ids", row);
    std::ranges::copy(ids, batch.input_ids.data<int64_t>() + row * longest);
    std::ranges::copy(type_ids, batch.token_type_ids.data<int64_t>() + row * longest);
    std::fill_n(batch.attention_mask.data<int64_t>() + row * longest, ids.size(), 1);
    batch.lengths.data<int64_t>()[row++] = std::ssize(ids);
  }
  return batch;
}

Batch Tokenizer::encode_batch(const std::vector<std::string>& texts, const EncodeOptions& options) const {
  std::vector<Encoding> encodings;
  encodings.reserve(texts.size());
  try {
    for (const std::string& text : texts) encodings.push_back(encode(text, options));
  } catch (const Error& error) {
    fail("text {}: {}", encodings.size(), error.what());
  }
  return pad(encodings);
}

std::string Tokenizer::decode(std::span<const int64_t> ids, bool skip_special_tokens) const {
  TextStream stream(*this, skip_special_tokens);
  std::string text;
  for (const int64_t id : ids) text += stream.push(id);
  return text + stream.finish();
}

bool Tokenizer::has_chat_template() const { return !state_->chat.source.empty(); }

std::string Tokenizer::chat_text(const std::vector<Message>& messages, const ChatOptions& options) const {
  return state_->chat.text(messages, options);
}

std::vector<int64_t> Tokenizer::encode_chat(const std::vector<Message>& messages,
                                            const ChatOptions& options) const {
  return state_->chat.encode(messages, options, state_->pipeline);
}

int64_t Tokenizer::size() const { return state_->pipeline.size(); }
int64_t Tokenizer::max_length() const { return state_->max_length; }
std::optional<int64_t> Tokenizer::find(const std::string& token) const {
  return state_->pipeline.find(token);
}

std::optional<std::string> Tokenizer::token(int64_t id) const {
  const Pipeline::Token* token = state_->pipeline.token(id);
  return token == nullptr ? std::nullopt : std::optional(token->text);
}

std::optional<int64_t> Tokenizer::special(const std::string& role) const {
  if (std::ranges::count(roles, role) == 0)
    fail("special: there is no role '{}'; expected one of {}", role, fmt::join(roles, ", "));
  const auto found = state_->chat.tokens.find(role + "_token");
  return found == state_->chat.tokens.end() ? std::nullopt : find(found->second);
}

TextStream::TextStream(Tokenizer tokenizer, bool skip_special_tokens)
    : tokenizer_(std::move(tokenizer)),
      skips_special_tokens_(skip_special_tokens),
      spaces_to_drop_(tokenizer_.state_->pipeline.spelling().leading_spaces) {}

std::string TextStream::push(int64_t id) {
  const Pipeline& pipeline = tokenizer_.state_->pipeline;
  const Pipeline::Token* token = pipeline.token(id);
  if (token == nullptr || (token->is_special && skips_special_tokens_)) return {};
  pending_ += pipeline.spelling().bytes_of(token->text, std::exchange(is_first_, false));
  for (; spaces_to_drop_ > 0 && pending_.starts_with(' '); --spaces_to_drop_) pending_.erase(0, 1);
  if (!pending_.empty()) spaces_to_drop_ = 0;
  return take_characters(pending_, false);
}

std::string TextStream::finish() { return take_characters(pending_, true); }

}  // namespace weft::text
