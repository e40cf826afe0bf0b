#include <algorithm>

#include "stages.h"

namespace weft::text {
namespace {

using Item = PostProcessor::Item;

std::vector<Item> read_template(const Json& list, const Json& special_tokens, int texts) {
  std::vector<Item> items;
  for (const Json& item : list.items()) {
    if (const Json text = item["Sequence"]) {
      items.push_back({.text = text["id"].text() == "B" ? 1 : 0, .type = text["type_id"].index(0)});
      continue;
    }
    const Json token = item["SpecialToken"];
    for (const Json& id : special_tokens[token["id"].text()]["ids"].items())
      items.push_back({.token = id.index(), .type = token["type_id"].index(0)});
  }
  for (const int text : {0, 1})
    if (std::ranges::count_if(items, [&](const Item& item) { return !item.token && item.text == text; }) !=
        (text < texts ? 1 : 0))
      list.fail(texts == 1 ? "expected the text exactly once" : "expected each text exactly once");
  return items;
}

/// A token is written with its id, as ["[CLS]", 101].
Item read_token(const Json& json) {
  const std::vector<Json> halves = json.items();
  if (halves.size() != 2) json.fail("expected a token and its id");
  return {.token = halves[1].index()};
}

}  // namespace

PostProcessor read_post_processor(const Json& json) {
  PostProcessor result;
  bool is_framed = false;
  for (const Json& step : steps_of(json, "processors")) {
    const std::string type = step["type"].text();
    if (type == "ByteLevel" || type == "RobertaProcessing") {
      result.trims_offsets = step["trim_offsets"].flag(true);
      result.spares_prefix_space = step["add_prefix_space"].flag(true);
    }
    if (type == "ByteLevel") continue;
    if (std::exchange(is_framed, true)) step.fail("only one step may add special tokens");
    if (type == "TemplateProcessing") {
      result.single = read_template(step["single"], step["special_tokens"], 1);
      result.pair = read_template(step["pair"], step["special_tokens"], 2);
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      const Item start = read_token(step["cls"]), end = read_token(step["sep"]);
      result.single = {start, {}, end};
      if (type == "BertProcessing")
        result.pair = {start, {}, end, {.text = 1, .type = 1}, {.token = end.token, .type = 1}};
      else
        result.pair = {start, {}, end, end, {.text = 1}, end};
    } else {
      step["type"].refuse("BertProcessing, ByteLevel, RobertaProcessing or TemplateProcessing");
    }
  }
  return result;
}

}  // namespace weft::text
