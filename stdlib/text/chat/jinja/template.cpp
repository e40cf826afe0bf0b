#include "template.h"

#include <algorithm>

#include "expressions.h"
#include "weft/runtime/fail.h"

namespace weft::text::jinja {
namespace {

constexpr int max_nesting = 64;

void assign(const std::vector<std::string>& names, const Value& value, Scope& scope) {
  const std::vector<Value> parts = names.size() == 1 ? std::vector{value} : items_of(value, scope);
  if (parts.size() != names.size()) fail("cannot unpack {} values into {} names", parts.size(), names.size());
  for (size_t i = 0; i < names.size(); ++i) scope.frames.back()[names[i]] = parts[i];
}

Data loop_variable(const std::vector<Value>& items, size_t i) {
  const size_t count = items.size();
  Data loop{{"index0", i},
            {"index", i + 1},
            {"first", i == 0},
            {"last", i + 1 == count},
            {"length", count},
            {"revindex", count - i},
            {"revindex0", count - i - 1},
            {"depth", 1},
            {"depth0", 0}};
  if (i > 0) loop["previtem"] = *items[i - 1];
  if (i + 1 < count) loop["nextitem"] = *items[i + 1];
  return loop;
}

Statement printing(Expression value) {
  return [value = std::move(value)](Scope& scope, std::string& output) {
    const std::string text = text_of(value(scope));
    scope.spend(text.size());
    output += text;
    return Flow::on;
  };
}

struct Parser {
  /// Up to a tag that starts with one of these words, or else to the end. That word is next.
  Statement block(std::initializer_list<std::string_view> ends) {
    if (++depth > max_nesting)
      fail("line {}: blocks nest more than {} deep", tokens.peek().line, max_nesting);
    std::vector<Statement> steps;
    while (tokens.peek().kind != Token::Kind::end || ends.size() != 0) {
      if (tokens.peek().kind == Token::Kind::text) {
        steps.push_back(
            printing([text = std::make_shared<const Data>(tokens.take().text)](Scope&) { return text; }));
      } else if (tokens.accept("{{")) {
        steps.push_back(printing(parse_expression(tokens)));
        tokens.expect("}}");
      } else if (!tokens.accept("{%")) {
        tokens.fail_expecting(fmt::format("'{}'", ends.size() == 0 ? "{%" : ends.end()[-1]));
      } else if (std::ranges::any_of(ends, [&](std::string_view word) { return tokens.is_at(word); })) {
        break;
      } else {
        steps.push_back(statement());
        tokens.expect("%}");
      }
    }
    --depth;
    return [steps = std::move(steps)](Scope& scope, std::string& output) {
      scope.spend(steps.size());
      for (const Statement& step : steps)
        if (const Flow flow = step(scope, output); flow != Flow::on) return flow;
      return Flow::on;
    };
  }

  /// The end of the present tag, and a block.
  Statement body(std::initializer_list<std::string_view> ends) {
    tokens.expect("%}");
    return block(ends);
  }

  /// What follows an `else`, if there is one, and the word that ends it all.
  Statement otherwise(std::string_view end) {
    Statement rest = [](Scope&, std::string&) { return Flow::on; };
    if (tokens.accept("else")) rest = body({end});
    tokens.expect(end);
    return rest;
  }

  Statement statement() {
    const int64_t line = tokens.peek().line;
    const std::string word = tokens.take_name();
    if (word == "if") return branches();
    if (word == "for") return loop();
    if (word == "set") return assignment();
    if (word == "macro" && depth == 1) return macro();
    if (word == "break" || word == "continue")
      return [flow = word == "break" ? Flow::breaks : Flow::continues](Scope&, std::string&) { return flow; };
    if (word != "generation") fail("line {}: the tag '{}' is not supported here", line, word);
    Statement inner = body({"endgeneration"});
    tokens.take();
    return inner;
  }

  Statement branches() {
    std::vector<std::pair<Expression, Statement>> cases;
    do {
      Expression condition = parse_expression(tokens);
      cases.emplace_back(std::move(condition), body({"elif", "else", "endif"}));
    } while (tokens.accept("elif"));
    return [cases = std::move(cases), rest = otherwise("endif")](Scope& scope, std::string& output) {
      for (const auto& [condition, then] : cases)
        if (is_true(condition(scope))) return then(scope, output);
      return rest(scope, output);
    };
  }

  std::vector<std::string> targets() {
    std::vector<std::string> names{tokens.take_name()};
    while (tokens.accept(",")) names.push_back(tokens.take_name());
    return names;
  }

  Statement loop() {
    const std::vector<std::string> names = targets();
    tokens.expect("in");
    const Expression source = parse_expression(tokens, false),
                     filter = tokens.accept("if") ? parse_expression(tokens) : nullptr;
    Statement turn = body({"else", "endfor"});
    return [names, source, filter, turn = std::move(turn), rest = otherwise("endfor")](Scope& scope,
                                                                                       std::string& output) {
      std::vector<Value> items = items_of(source(scope), scope);
      scope.frames.emplace_back();
      if (filter)
        std::erase_if(items, [&](const Value& item) {
          assign(names, item, scope);
          return !is_true(filter(scope));
        });
      for (size_t i = 0; i < items.size(); ++i) {
        scope.frames.back() = {{"loop", scope.make(loop_variable(items, i))}};
        assign(names, items[i], scope);
        if (turn(scope, output) == Flow::breaks) break;
      }
      scope.frames.pop_back();
      return items.empty() ? rest(scope, output) : Flow::on;
    };
  }

  Statement macro() {
    const std::string name = tokens.take_name();
    std::vector<std::pair<std::string, Expression>> parameters;
    tokens.expect("(");
    while (!tokens.accept(")")) {
      std::string parameter = tokens.take_name();
      parameters.emplace_back(std::move(parameter), tokens.accept("=") ? parse_expression(tokens) : nullptr);
      if (!tokens.is_at(")")) tokens.expect(",");
    }
    const auto function = [parameters, inner = body({"endmacro"})](const Arguments& arguments, Scope& scope) {
      std::string text;
      scope.call([&] {
        for (size_t i = 0; i < parameters.size(); ++i) {
          const auto& [parameter, usual] = parameters[i];
          const bool is_given = i < arguments.positional.size() || arguments.named.contains(parameter);
          assign({parameter}, is_given || !usual ? arguments.get(i, parameter) : usual(scope), scope);
        }
        inner(scope, text);
      });
      return scope.make(text);
    };
    tokens.take();
    return [name, function](Scope& scope, std::string&) {
      scope.macros[name] = function;
      return Flow::on;
    };
  }

  Statement assignment() {
    const std::vector<std::string> names = targets();
    const std::string member = names.size() == 1 && tokens.accept(".") ? tokens.take_name() : "";
    Expression value;
    if (tokens.accept("=")) {
      value = parse_expression(tokens);
    } else {
      value = [inner = body({"endset"})](Scope& scope) {
        std::string text;
        scope.frames.emplace_back();
        inner(scope, text);
        scope.frames.pop_back();
        return scope.make(text);
      };
      tokens.take();
    }
    return [names, member, value = std::move(value)](Scope& scope, std::string&) {
      const Value given = value(scope);
      if (member.empty()) {
        assign(names, given, scope);
        return Flow::on;
      }
      // A namespace is replaced where it was made, so that the change outlasts a loop.
      Value* space = scope.find(names[0]);
      if (space == nullptr || !defined(*space).is_object()) fail("'{}' is no namespace", names[0]);
      for (const auto& frame : scope.frames)
        for (const auto& [name, other] : frame)
          if (other == *space && &other != space)
            fail("changing the namespace '{}' is not supported while it also has the name '{}'", names[0],
                 name);
      Data changed = **space;
      if (given)
        changed[member] = *given;
      else
        changed.erase(member);
      *space = scope.make(std::move(changed));
      return Flow::on;
    };
  }

  Tokens tokens;
  int depth = 0;
};

}  // namespace

Template::Template(std::string_view source) : body_(Parser{Tokens(source)}.block({})) {}

std::string Template::render(const Data& variables) const {
  Scope scope(variables);
  std::string output;
  body_(scope, output);
  return output;
}

}  // namespace weft::text::jinja
