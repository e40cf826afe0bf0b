#include "expressions.h"

#include <algorithm>
#include <charconv>

#include "weft/runtime/fail.h"

namespace weft::text::jinja {
namespace {

using Call = std::function<Arguments(Scope&)>;

Expression constant(Data data) {
  return [value = std::make_shared<const Data>(std::move(data))](Scope&) { return value; };
}
Value undefined(Scope& /*scope*/) { return nullptr; }

Expression negated(Expression operand) {
  return [operand = std::move(operand)](Scope& scope) { return scope.make(!is_true(operand(scope))); };
}

Expression binary(std::string symbol, Expression left, Expression right) {
  return [symbol = std::move(symbol), left = std::move(left), right = std::move(right)](Scope& scope) {
    const Value a = left(scope);
    return apply_operator(symbol, a, right(scope), scope);
  };
}

/// Each function reads one level of Jinja's precedence, from the loosest down.
struct Parser {
  Expression choice() {
    Expression value = logical("or");
    if (!tokens.accept("if")) return value;
    Expression condition = logical("or");
    return [value = std::move(value), condition = std::move(condition),
            other = tokens.accept("else") ? choice() : undefined](Scope& scope) {
      return is_true(condition(scope)) ? value(scope) : other(scope);
    };
  }

  Expression logical(std::string_view word) {
    const bool is_or = word == "or";
    Expression left = is_or ? logical("and") : comparison();
    if (!tokens.accept(word)) return left;
    return [is_or, left = std::move(left), right = logical(word)](Scope& scope) {
      const Value value = left(scope);
      return is_true(value) == is_or ? value : right(scope);
    };
  }

  Expression comparison() {
    if (tokens.accept("not")) return negated(comparison());
    Expression left = arithmetic(0);
    if (tokens.accept("not")) {
      tokens.expect("in");
      return negated(binary("in", std::move(left), arithmetic(0)));
    }
    for (const char* symbol : {"==", "!=", "<", "<=", ">", ">=", "in"})
      if (tokens.accept(symbol)) return binary(symbol, std::move(left), arithmetic(0));
    return left;
  }

  Expression arithmetic(size_t level) {
    static const std::vector<std::vector<std::string>> levels{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}};
    if (level == levels.size()) return filtered(signed_value());
    const int64_t safe_before = safe_filters;
    Expression left = arithmetic(level + 1);
    while (
        std::ranges::any_of(levels[level], [&](const std::string& symbol) { return tokens.is_at(symbol); })) {
      const std::string& symbol = tokens.take().text;
      left = binary(symbol, std::move(left), arithmetic(level + 1));
      // Jinja would escape the other operand for HTML.
      if (symbol == "+" && safe_filters > safe_before)
        fail("line {}: '+' is not supported beside the filter 'safe'", tokens.peek().line);
    }
    return left;
  }

  Expression signed_value() {
    return tokens.accept("-") ? binary("-", constant(0), signed_value()) : accessed(primary());
  }

  Expression filtered(Expression value) {
    if (tokens.accept("|")) {
      if (tokens.is_at("safe")) ++safe_filters;
      std::string name = tokens.take_name();
      return filtered([name = std::move(name), value = std::move(value), call = arguments()](Scope& scope) {
        return apply_filter(name, value(scope), call(scope), scope);
      });
    }
    if (!tokens.accept("is")) return value;
    const bool expected = !tokens.accept("not");
    std::string name = tokens.take_name();
    Call call = arguments();
    if (tokens.peek().kind == Token::Kind::string || tokens.peek().kind == Token::Kind::number)
      call = [operand = primary()](Scope& scope) { return Arguments{{operand(scope)}}; };
    return filtered(
        [expected, name = std::move(name), value = std::move(value), call = std::move(call)](Scope& scope) {
          return scope.make(apply_test(name, value(scope), call(scope), scope) == expected);
        });
  }

  Expression accessed(Expression value) {
    Expression key = undefined;
    if (tokens.accept(".")) {
      std::string name = tokens.take_name();
      if (tokens.is_at("("))
        return accessed([name = std::move(name), value = std::move(value), call = arguments()](Scope& scope) {
          return call_method(name, value(scope), call(scope), scope);
        });
      key = constant(name);
    } else if (tokens.accept("[")) {
      key = bound();
      if (tokens.accept(":")) {
        Expression stop = bound(), step = tokens.accept(":") ? bound() : undefined;
        tokens.expect("]");
        return accessed([value = std::move(value), start = std::move(key), stop = std::move(stop),
                         step = std::move(step)](Scope& scope) {
          return slice_of(value(scope), start(scope), stop(scope), step(scope), scope);
        });
      }
      tokens.expect("]");
    } else {
      return value;
    }
    return accessed([value = std::move(value), key = std::move(key)](Scope& scope) {
      return item_of(value(scope), defined(key(scope)), scope);
    });
  }

  Expression bound() { return tokens.is_at(":") || tokens.is_at("]") ? undefined : choice(); }

  /// Calls `item` for each entry of a list, and takes its end.
  void entries(std::string_view end, const std::function<void()>& item) {
    while (!tokens.accept(end)) {
      item();
      if (!tokens.is_at(end)) tokens.expect(",");
    }
  }

  /// None, unless a bracket is next.
  Call arguments() {
    std::vector<std::pair<std::string, Expression>> all;
    if (tokens.accept("("))
      entries(")", [&] {
        std::string name = tokens.is_at("=", 1) ? tokens.take_name() : "";
        if (!name.empty()) tokens.take();
        all.emplace_back(std::move(name), choice());
      });
    return [all = std::move(all)](Scope& scope) {
      Arguments given;
      for (const auto& [name, value] : all)
        if (name.empty())
          given.positional.push_back(value(scope));
        else
          given.named[name] = scope.read(value(scope));
      return given;
    };
  }

  /// The rest of a list, a tuple or a dictionary, of which `items` are read. A dictionary's are keys and
  /// values in turn.
  Expression collection(std::string_view end, std::vector<Expression> items = {}) {
    const bool has_keys = end == "}";
    entries(end, [&] {
      items.push_back(choice());
      if (!has_keys) return;
      tokens.expect(":");
      items.push_back(choice());
    });
    return [has_keys, items = std::move(items)](Scope& scope) {
      Data data = has_keys ? Data::object() : Data::array();
      for (size_t i = 0; i < items.size(); i += has_keys ? 2 : 1)
        if (has_keys)
          data[string_in(items[i](scope))] = scope.read(items[i + 1](scope));
        else
          data.push_back(scope.read(items[i](scope)));
      return scope.make(std::move(data));
    };
  }

  Expression primary() {
    if (tokens.peek().kind == Token::Kind::string) {
      std::string text;
      while (tokens.peek().kind == Token::Kind::string) text += tokens.take().text;
      return constant(text);
    }
    if (tokens.peek().kind == Token::Kind::number) {
      const std::string& digits = tokens.peek().text;
      int32_t number = 0;
      if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc())
        tokens.fail_expecting("a smaller number");
      tokens.take();
      return constant(number);
    }
    if (tokens.accept("[")) return collection("]");
    if (tokens.accept("{")) return collection("}");
    if (tokens.accept("(")) {
      Expression inner = choice();
      if (tokens.accept(",")) return collection(")", {std::move(inner)});
      tokens.expect(")");
      return inner;
    }
    if (!tokens.is_at_name()) tokens.fail_expecting("a value");
    std::string name = tokens.take_name();
    if (name == "true" || name == "True") return constant(true);
    if (name == "false" || name == "False") return constant(false);
    if (name == "none" || name == "None") return constant(nullptr);
    if (tokens.is_at("("))
      return [name = std::move(name), call = arguments()](Scope& scope) {
        return call_function(name, call(scope), scope);
      };
    // Templates ask whether this function is defined.
    if (name == "strftime_now") return constant(name);
    return [name = std::move(name)](Scope& scope) {
      const Value* value = scope.find(name);
      return value == nullptr ? nullptr : *value;
    };
  }

  Tokens& tokens;
  int64_t safe_filters = 0;
};

}  // namespace

Expression parse_expression(Tokens& tokens, bool may_choose) {
  const int64_t line = tokens.peek().line;
  Parser parser{tokens};
  return [line, value = may_choose ? parser.choice() : parser.logical("or")](Scope& scope) {
    try {
      constexpr size_t cost_of_step = 64;
      scope.spend(cost_of_step);
      return value(scope);
    } catch (const Error& error) {
      fail("line {}: {}", line, error.what());
    }
  };
}

}  // namespace weft::text::jinja
