// Graph text as a reader of users' files: it round-trips, and damage gives an error with a line.

#include <doctest/doctest.h>

#include <random>
#include <regex>
#include <set>

#include "weft/ir/module.h"
#include "weft/ir/stored.h"
#include "weft/runtime/files.h"

namespace weft::ir {
namespace {

std::string every_op() {
  return Module::parse(files::read(ROUND_TRIP), "ops.mlir").print(/*with_locations=*/true);
}

/// The message of parsing `text`, which must name a line; empty if it parses.
std::string error_of(const std::string& text) {
  static const std::regex place(R"(^bad\.mlir:[1-9]\d*: \S)");
  try {
    Module::parse(text, "bad.mlir");
    return "";
  } catch (const Error& error) {
    std::string message = error.what();
    CHECK_MESSAGE(std::regex_search(message.substr(0, 40), place), message);
    return message;
  }
}

std::string repeated(std::string_view part, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += part;
  return text;
}

TEST_CASE("every op prints as it parses, with its location") {
  const std::string text = every_op();
  const Module module = Module::parse(text, "again.mlir");
  CHECK(module.print(/*with_locations=*/true) == text);
  CHECK(text.find(R"(loc("encoder.0"("train.cpp":41:3)))") != std::string::npos);

  std::set<std::string> present;
  module.op().walk([&](mlir::Operation* op) { present.insert(op->getName().getStringRef().str()); });
  for (const mlir::RegisteredOperationName op : module.context()->getRegisteredOperationsByDialect("weft"))
    CHECK_MESSAGE(present.contains(op.getStringRef().str()), op.getStringRef().str());
}

TEST_CASE("the ops of every release still parse") {
  int versions = 0;
  for (const auto& entry : std::filesystem::directory_iterator(SAMPLES)) {
    if (!entry.is_directory()) continue;
    CHECK(error_of(files::read(entry.path() / "ops.mlir")) == "");
    ++versions;
  }
  CHECK(versions > 0);
}

TEST_CASE("without its decisions, a dump has only the ops of a stored graph") {
  const Module module = Module::parse(every_op(), "dump.mlir");
  // A user's kernel has lost its formula by then.
  CHECK_THROWS_AS(remove_decisions(module.op()), Error);
  module.op().walk([](CustomCallOp op) { op.erase(); });
  remove_decisions(module.op());
  module.verify();
  module.op().walk([](mlir::Operation* op) { CHECK_MESSAGE(!has<trait::Internal>(op), mnemonic(op)); });
}

TEST_CASE("text from another editor reads the same") {
  const std::string text = every_op();
  for (const std::string& variant :
       {"\xEF\xBB\xBF" + text, std::regex_replace(text, std::regex("\n"), " \r\n"),
        "// \" ((( affine_map<\n" + text + "// no last newline"})
    CHECK(Module::parse(variant, "variant.mlir").print(/*with_locations=*/true) == text);
}

TEST_CASE("truncated text is refused") {
  const std::string text = every_op();
  for (size_t size = 1; size < text.rfind('}'); size += 41) {
    CAPTURE(size);
    CHECK_FALSE(error_of(text.substr(0, size)).empty());
  }
}

TEST_CASE("mutated text parses or names a line") {
  const std::string text = every_op();
  int refused = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::string mutant = text;
    const size_t at = random() % text.size(), from = random() % text.size(), length = 1 + random() % 30;
    switch (seed % 4) {
      case 0: mutant[at] = static_cast<char>(random()); break;
      case 1: mutant.erase(at, length); break;
      case 2: mutant.insert(at, text, from, length); break;
      default: mutant.insert(text.find_first_of("0123456789", at / 2), std::to_string(random() >> length));
    }
    refused += !error_of(mutant).empty();
  }
  CHECK(refused > 0);
}

TEST_CASE("loops nest as deep as the runtime allows") {
  const auto nested = [](int depth) {
    return "func.func @f() {" +
           repeated("weft.scan() attributes {carries = 0, length = 1} : () -> () {\n", depth) +
           repeated("weft.yield }", depth) + "return }";
  };
  CHECK(error_of(nested(64)).empty());
  CHECK(error_of(nested(65)) == "bad.mlir:66: loops and branches nest more than 64 deep");
}

TEST_CASE("deep nesting and binary data are refused") {
  const std::string attribute = "module attributes {weft.a = ";
  const std::pair<std::string, std::string> cases[] = {
      {repeated("module {", 100000), "nest more than"},
      {"func.func @f() {" + repeated("weft.while() : () -> () {", 100000), "nest more than"},
      {attribute + repeated("[", 100000), "nest more than"},
      {attribute + repeated("tensor<1x", 100000), "nest more than"},
      {attribute + repeated("() -> (", 100000), "nest more than"},
      {attribute + "loc(" + repeated("\"a\"(", 100000), "nest more than"},
      {attribute + "affine_map<(i) -> (" + repeated("-", 100000), "not part of graph text"},
      {std::string("m\0o\0d\0", 6), "expected graph text in UTF-8"},
      {"ML\xEFR\x0D\x01", "unexpected character"},
      {"\x89PNG\r\n", "unexpected character"},
  };
  for (const auto& [text, expected] : cases) {
    const std::string message = error_of(text);
    CHECK_MESSAGE(message.find(expected) != std::string::npos, message);
  }
}

}  // namespace
}  // namespace weft::ir
