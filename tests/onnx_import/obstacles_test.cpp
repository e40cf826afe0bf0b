// An import's error lists all that is in the way.

#include <doctest/doctest.h>

#include "support/comparison.h"
#include "text_model.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// Checks that the error holds each part, except that it lacks those that start with '!'.
void check_error(const TextModel& model, const weft::onnx::GraphOptions& options,
                 const std::vector<std::string>& parts) {
  const std::string message = error_of([&] { model.load().graph(options); });
  REQUIRE(message != "");
  for (const std::string& part : parts) {
    INFO("part: ", part, "\nmessage: ", message);
    const bool is_wanted = !part.starts_with('!');
    CHECK((message.find(part.substr(is_wanted ? 0 : 1)) != std::string::npos) == is_wanted);
  }
}

}  // namespace

TEST_CASE("open sizes hide no other obstacle") {
  const TextModel model{R"((float[n,4] x, float[?,3] w, float[2] p, float[3] q, int64[1] axes, int64[1] count,
                            complex64[1] odd) => (float[?] y) {
    a = Relu(x)
    b = local.Mystery(a, odd)
    c = Relu<first = 1, second = 2>(b)
    d = Cast<to = 14>(c)
    e = Add(p, q)
    f = Unsqueeze(w, axes)
    g = ConstantOfShape(count)
    h = Gather<axis = 5>(g, count)
    y = Sum(d, e, f, h)
  })"};
  check_error(model, {.dims = {{"m", {1}}}, .outputs = {"y", "z"}},
              {"there is no symbolic size 'm'", "there is no value 'z'", "the input 'odd' is not a tensor",
               "node 'b' (local.Mystery", "attribute 'first'", "attribute 'second'",
               "no element type complex64", "node 'e' (Add", "'axes' must be known at import", "--max-size N",
               "node 'h' (Gather", "x: f32[n,4]", "w: f32[?,3]", "--dim n=N --shape w=Nx3",
               "--constant axes=FILE --constant count=FILE", "--output a", "!Sum"});
}

TEST_CASE("what fails only at the sizes that were guessed is not listed") {
  check_error({"(float[n] x, float[3] w) => (float[3] y) { y = Add(x, w) }"}, {}, {"--dim n=N", "!Add"});
}

TEST_CASE("a node that cannot be tried still shows what it lacks") {
  const TextModel model{R"((float[4] x, bool c, int64[1] axes, int64[2] shape) => (float[?] y) {
    a = local.Mystery(x)
    b = Unsqueeze(a, axes)
    d = Reshape(b, shape)
    e = local.Outer(d)
    flag = Not(e)
    y = If<then_branch = p () => (float[?] t) { t = local.InBranch(x) },
           else_branch = q () => (float[?] f) { f = Neg(x) }>(flag)
    unused = local.Unused(x)
  }
  <domain: "local", opset_import: ["local" : 1]> Outer (u) => (v) { v = local.InFunction(u) })"};
  check_error(model, {},
              {"Mystery", "InBranch", "InFunction", "'axes' must be known", "node 'd' (Reshape", "!Unused"});
}

TEST_CASE("every input that decides a shape is named at once, and either advice works") {
  const TextModel model{R"((float[4] x, int64[2] first, int64[3] second) => (float[?,?,?] y) {
    a = Reshape(x, first)
    y = Expand(a, second)
  })"};
  check_error(model, {}, {"--max-size N", "--constant first=FILE --constant second=FILE"});
  const Tensor x = floats({1, 2, 3, 4}), first = integers({4, 1}), second = integers({2, 4, 1}),
               expected = floats({1, 2, 3, 4, 1, 2, 3, 4}, {2, 4, 1});
  const Graph fixed = model.load().graph({.constants = {{"first", first}, {"second", second}}});
  CHECK(mismatch(Context(compile(fixed)).run({x})[0], expected) == "");
  CHECK(mismatch(Context(compile(model.load().graph({.max_size = 8}))).run({x, first, second})[0],
                 expected) == "");
}

TEST_CASE("a shape that is given in the run may hold 0 and -1") {
  const TextModel model{"(float[2,3] x, int64[2] shape) => (float[?,?] y) { y = Reshape(x, shape) }"};
  Context context(compile(model.load().graph({.max_size = 8})));
  const Tensor x = floats({1, 2, 3, 4, 5, 6}, {2, 3});
  for (const auto& [given, shape] :
       {std::pair{Shape{-1, 2}, Shape{3, 2}}, {{0, -1}, {2, 3}}, {{6, 1}, {6, 1}}})
    CHECK(mismatch(context.run({x, integers(given)})[0], x.reshape(shape)) == "");
  CHECK_THROWS(context.run({x, integers({-1, 4})}));
}

TEST_CASE("an input is named too if its bound would follow from that of another") {
  check_error({"(float[4] x, int64[2] first, int64[2] second) => (float[?,?] y) { a = Reshape(x, first)  y = "
               "Expand(a, second) }"},
              {}, {"--constant first=FILE --constant second=FILE"});
}

TEST_CASE("every output that is wrong is listed") {
  check_error(
      {"(float x) => (int64 a, int32 b, float c) { a = Neg(x)  b = Abs(x) }"}, {},
      {"output 'a': it is declared as", "output 'b': it is declared as", "output 'c': nothing makes it"});
}
