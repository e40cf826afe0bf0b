#include "runtime/fixture.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("an inconsistent artifact is refused") {
  static constexpr auto train = [](Artifact& a, Step step) { a.entries[1].steps.push_back(std::move(step)); };
  const struct {
    const char* message;
    void (*spoil)(Artifact&);
  } cases[] = {
      {"kernel 9 does not exist", [](Artifact& a) { train(a, {Launch{9}}); }},
      {"input 1 does not exist", [](Artifact& a) { train(a, launch(check, {input(1)})); }},
      {"output 0 does not exist", [](Artifact& a) { train(a, launch(check, {output(0)})); }},
      {"outside its buffer of 80", [](Artifact& a) { train(a, launch(check, {arena(65)})); }},
      {"outside its buffer of 80", [](Artifact& a) { train(a, launch(check, {arena(8, UINT64_MAX)})); }},
      {"outside its buffer of 16",
       [](Artifact& a) { train(a, {Loop{arena(0), {launch(check, {input(0, 17)})}}}); }},
      {"neither the reads nor the writes", [](Artifact& a) { train(a, launch(check, {variable(0)})); }},
      {"reads 16 bytes and writes 8", [](Artifact& a) { train(a, copy(input(0), arena(0, 8))); }},
      {"read-only", [](Artifact& a) { train(a, copy(arena(0), input(0))); }},
      {"condition is empty", [](Artifact& a) { train(a, {Branch{arena(80, 0)}}); }},
      {"nest deeper",
       [](Artifact& a) {
         Steps& steps = a.entries[1].steps;
         for (int i = 0; i <= max_nesting; ++i) steps = {{Loop{arena(0), steps}}};
       }},
      {"variable 3 does not exist", [](Artifact& a) { a.entries[0].reads.push_back(3); }},
      {"may not write the variable 'packed'", [](Artifact& a) { a.entries[0].writes = {1}; }},
      {"prepare program 1 does not exist", [](Artifact& a) { a.entries[0].prepares = {1}; }},
      {"without listing its prepare program", [](Artifact& a) { a.entries[0].prepares = {}; }},
      {"0 prepare programs write 'packed'", [](Artifact& a) { a.prepares = {}; }},
      {"a prepare program has", [](Artifact& a) { a.prepares[0].checks = {"no"}; }},
      {"two entries", [](Artifact& a) { a.entries[0].signature.name = "train"; }},
      {"two variables", [](Artifact& a) { a.variables[0].name = "total"; }},
      {"negative extent", [](Artifact& a) { a.variables[0].type.shape = {-4}; }},
      {"there is no code", [](Artifact& a) { a.code = {}; }},
      {"number of kernels", [](Artifact& a) { a.code.push_back({"x86-64-v3"}); }},
      {"bytes of scratch", [](Artifact& a) { a.code[0].kernels[0].scratch_bytes = UINT64_MAX; }},
      {"'total': expected f32[4], found i32[4]", [](Artifact& a) { a.variables[2].type.dtype = f32; }},
      {"expected 4 bindings, found 3", [](Artifact& a) { a.variables.push_back({"more"}); }},
  };
  for (const auto& test : cases) {
    Model model;
    test.spoil(model.artifact);
    check_error(test.message, [&] { model.bind(); });
  }
}
