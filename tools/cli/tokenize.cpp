#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "weft/runtime/files.h"
#include "weft/runtime/json.h"
#include "weft/text.h"

namespace weft::cli {
namespace {

nlohmann::json of_conversation(const text::Tokenizer& tokenizer, const std::string& path) {
  const text::ChatOptions options{.variables = files::read(path)};
  const Json file = Json::parse(options.variables, path);
  std::vector<text::Message> messages;
  for (const Json& message : file["messages"].items()) {
    for (const auto& [key, member] : message.members())
      if (key != "role" && key != "content") member.fail("a message may have only a role and its content");
    messages.push_back({message["role"].text(), message["content"].text()});
  }

  return {{"tokens", tokenizer.encode_chat(messages, options)},
          {"text", tokenizer.chat_text(messages, options)}};
}

nlohmann::json of_text(const text::Tokenizer& tokenizer, const std::string& text,
                       const std::optional<std::string>& pair, const TokenizeOptions& options) {
  const text::EncodeOptions how{.max_length = options.max_length};
  const text::Encoding encoding =
      pair ? tokenizer.encode_pair(text, *pair, how) : tokenizer.encode(text, how);
  nlohmann::json line{{"tokens", encoding.ids}, {"text", tokenizer.decode(encoding.ids)}};
  if (!options.details) return line;
  line["types"] = encoding.type_ids;
  line["offsets"] = nlohmann::json::array();
  for (const text::Offsets& offsets : encoding.offsets)
    line["offsets"].push_back({offsets.begin, offsets.end});
  return line;
}

}  // namespace

void tokenize_command(const TokenizeOptions& options) {
  const auto tokenizer = text::Tokenizer::load(options.tokenizer);
  const auto pair = options.pair.empty() ? std::nullopt : std::optional(files::read(options.pair));
  bool has_failed = false;
  for (const std::string& path : options.files) {
    nlohmann::json line;
    try {
      line = options.chat ? of_conversation(tokenizer, path)
                          : of_text(tokenizer, files::read(path), pair, options);
    } catch (const Error& error) {
      line = {{"error", error.what()}};
      has_failed = true;
    }
    fmt::print("{}\n", line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }
  if (has_failed) throw Failed();
}

}  // namespace weft::cli
