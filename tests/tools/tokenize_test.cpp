#include "sandbox.h"

namespace weft::testing {

TEST_CASE_FIXTURE(Sandbox, "tokenize prints a line for each file") {
  write("vocab.txt", "[UNK]\n[CLS]\n[SEP]\na\nloom\n##s\n");
  write("chat_template.jinja", "{{ messages[0].content }} {{ more }}");
  write("one.txt", "A looms");
  write("bad.txt", "\xFF");
  write("talk.json", R"({"messages": [{"role": "user", "content": "a"}], "more": "loom"})");
  CHECK(output_of("tokenize . one.txt") == R"({"text":"a looms","tokens":[1,3,4,5,2]})"
                                           "\n");
  check_parts(output_of("tokenize . one.txt --pair one.txt --max-length 6 --details"),
              {R"("offsets":[[0,0],[0,1],[0,0],[0,1],[2,6],[0,0]])", R"("types":[0,0,0,1,1,1])"});
  CHECK(output_of("tokenize . talk.json --chat") == R"({"text":"a loom","tokens":[3,4]})"
                                                    "\n");

  const auto mixed = run("tokenize . bad.txt one.txt");
  CHECK(mixed.status == 1);
  check_parts(mixed.out, {R"({"error":)", "not UTF-8", "[1,3,4,5,2]"});
  check_parts(run("tokenize missing.json one.txt").err, {"missing.json"});
}

}  // namespace weft::testing
