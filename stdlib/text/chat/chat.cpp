#include "chat.h"

#include "jinja/template.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/unicode.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/json.h"

namespace weft::text {
namespace {

// To find the messages' special tokens in a prompt, it is made again with this noncharacter before each. One
// that a message holds itself is doubled.
constexpr std::string_view mark = "\uFDD0";

std::string marked(std::string_view text, const AddedTokens& special) {
  std::string result;
  for (const auto& [token, piece] : special.split(text, [](size_t) { return false; }))
    result += token ? fmt::format("{}{}", mark, piece) : replaced(piece, mark, fmt::format("{0}{0}", mark));
  return result;
}

Prompt unmarked(std::string_view text) {
  Prompt prompt;
  for (size_t at = text.find(mark); at != std::string_view::npos; at = text.find(mark)) {
    prompt.text += text.substr(0, at);
    text.remove_prefix(at + mark.size());
    if (text.starts_with(mark)) {
      prompt.text += mark;
      text.remove_prefix(mark.size());
    } else {
      prompt.quoted.push_back(prompt.text.size());
    }
  }
  prompt.text += text;
  return prompt;
}

}  // namespace

Prompt Chat::prompt(const std::vector<Message>& messages, const ChatOptions& options,
                    const std::vector<std::string>& special_texts) const {
  if (source.empty()) fail("{}: there is none; the model may not be made for conversations", name);
  if (messages.empty()) fail("a conversation needs a message");
  Json::parse(options.variables, "ChatOptions::variables");  // for its errors and its limit of depth
  jinja::Data variables{
      {"add_generation_prompt", options.add_generation_prompt}, {"tools", nullptr}, {"documents", nullptr}};
  for (const auto& [role, token] : tokens) variables[role + "_token"] = token;
  variables.update(jinja::Data::parse(options.variables));

  AddedTokens special;
  for (const std::string& text : special_texts) special.add({.content = text});
  jinja::Data plain = jinja::Data::array(), with_marks = plain;
  for (const auto& [role, content] : messages) {
    try {
      expect_utf8(role);
      expect_utf8(content);
    } catch (const Error& error) {
      fail("message {}: {}", plain.size(), error.what());
    }
    plain.push_back({{"role", role}, {"content", content}});
    with_marks.push_back({{"role", marked(role, special)}, {"content", marked(content, special)}});
  }
  try {
    const jinja::Template parsed(source);
    const auto rendered = [&](const jinja::Data& conversation) {
      variables["messages"] = conversation;
      return parsed.render(variables);
    };
    std::string text = rendered(plain);
    if (with_marks == plain) return {std::move(text)};
    Prompt prompt = unmarked(rendered(with_marks));
    if (prompt.text != text)
      fail("a message spells out a special token, which this template does not take for text");
    return prompt;
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
}

}  // namespace weft::text
