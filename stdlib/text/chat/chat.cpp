#include "chat.h"

#include <set>

#include "jinja/template.h"
#include "weft/runtime/fail.h"

namespace weft::text {
namespace {

using jinja::Data;

// To find the messages' tokens in a prompt, it is made again with this noncharacter before each. One that a
// message holds itself is doubled.
constexpr std::string_view mark = "\uFDD0";

bool is_never_plain(const AddedToken& /*token*/, size_t /*begin*/, size_t /*end*/) { return false; }

/// Marks some of a tokenizer's added tokens: the special ones, and any others that `source` spells out.
class Marker {
 public:
  Marker(const Pipeline& pipeline, std::string_view source) : pipeline_(&pipeline) {
    for (const auto& [content, id] : pipeline.added_ids())
      if (pipeline.token(id)->is_special || (source.find(content) != std::string_view::npos &&
                                             content.find_first_not_of(" \t\r\n") != std::string::npos)) {
        ids_.insert(id);
        spelled_.add({.content = content});
      }
  }

  /// In each of its strings.
  void apply(Data& data) const {
    if (data.is_string()) data = marked(data.get_ref<const std::string&>());
    if (data.is_structured())
      for (Data& item : data) apply(item);
  }

 private:
  std::string marked(std::string_view text) const {
    std::set<size_t> places;
    for (const auto& [token, piece] : spelled_.split(text, is_never_plain))
      if (token) places.insert(piece.data() - text.data());
    // Normalising makes tokens of other spellings too.
    const Encoding encoding = pipeline_->tokens_of(text, is_never_plain);
    for (size_t i = 0; i < encoding.ids.size(); ++i) {
      const std::string_view found =
          text.substr(encoding.offsets[i].begin, encoding.offsets[i].end - encoding.offsets[i].begin);
      if (ids_.contains(encoding.ids[i]))
        places.insert(stripped(found, true, false, is_space).data() - text.data());
    }
    std::string result;
    for (size_t at = 0; at < text.size(); ++at) {
      if (places.contains(at) || text.substr(at).starts_with(mark)) result += mark;
      result += text[at];
    }
    return result;
  }

  const Pipeline* pipeline_;
  std::set<int64_t> ids_;
  AddedTokens spelled_;
};

/// The text without its marks, and their places in that.
std::pair<std::string, std::set<size_t>> unmarked(std::string_view text) {
  std::string plain;
  std::set<size_t> places;
  for (size_t at = text.find(mark); at != std::string_view::npos; at = text.find(mark)) {
    plain += text.substr(0, at);
    text.remove_prefix(at + mark.size());
    if (text.starts_with(mark)) {
      plain += mark;
      text.remove_prefix(mark.size());
    } else {
      places.insert(plain.size());
    }
  }
  return {plain.append(text), std::move(places)};
}

Data variables_of(const Chat& chat, const std::vector<Message>& messages, const ChatOptions& options) {
  if (messages.empty()) fail("a conversation needs a message");
  Json::parse(options.variables, "ChatOptions::variables");  // for its errors and its limit of depth
  Data variables{
      {"add_generation_prompt", options.add_generation_prompt}, {"tools", nullptr}, {"documents", nullptr}};
  for (const auto& [name, token] : chat.tokens) variables[name] = token;
  variables.update(Data::parse(options.variables));
  Data& conversation = variables["messages"] = Data::array();
  for (const auto& [role, content] : messages) {
    try {
      expect_utf8(role);
      expect_utf8(content);
    } catch (const Error& error) {
      fail("message {}: {}", conversation.size(), error.what());
    }
    conversation.push_back({{"role", role}, {"content", content}});
  }
  return variables;
}

const std::string& source_for(const Chat& chat, const Data& variables) {
  return variables["tools"].is_null() ? chat.source : chat.source_with_tools;
}

std::string rendered(const Chat& chat, const Data& variables) {
  try {
    if (source_for(chat, variables).empty())
      fail("there is none; the model may not be made for conversations");
    return jinja::Template(source_for(chat, variables)).render(variables);
  } catch (const Error& error) {
    fail("{}: {}", chat.name, error.what());
  }
}

}  // namespace

std::string Chat::text(const std::vector<Message>& messages, const ChatOptions& options) const {
  return rendered(*this, variables_of(*this, messages, options));
}

std::vector<int64_t> Chat::encode(const std::vector<Message>& messages, const ChatOptions& options,
                                  const Pipeline& pipeline) const {
  Data variables = variables_of(*this, messages, options);
  const std::string plain = rendered(*this, variables);
  // The model's own turns may hold tokens such as </think>, at which the template cuts them.
  const Marker of_model(pipeline, ""), of_others(pipeline, source_for(*this, variables));
  for (Data& message : variables["messages"])
    (message["role"] == "assistant" ? of_model : of_others).apply(message);
  for (const char* name : {"tools", "documents"}) of_others.apply(variables[name]);
  const auto [text, places] = unmarked(rendered(*this, variables));
  if (text != plain)
    fail("{}: a message spells out a special token, which this template does not take for text", name);
  const auto is_marked = [&marks = places](const AddedToken&, size_t begin, size_t end) {
    return marks.lower_bound(begin) != marks.lower_bound(end);
  };
  return pipeline.tokens_of(text, is_marked).ids;
}

}  // namespace weft::text
