// A model's names stay text, wherever they are written.

#include <nlohmann/json.hpp>

#include "escape.h"
#include "sandbox.h"

namespace weft::testing {
namespace {

struct Hostile : Sandbox {
  Hostile() {
    save_safetensors(path() / "hostile.safetensors",
                     {{"v</td><script>alert(1)</script>\x1B[2J", Tensor(f32, {2, 2})}});
    save_npy(path() / "minus.npy", Tensor::full({f32, {2, 2}}, -1));
  }

  const std::string input = " --input 'x</title><script>alert(1)</script>\xFF\x1B[2J=minus.npy'";
};

/// Valid UTF-8 in which no name has begun a line or steered a terminal.
void check_is_plain(const std::string& text) {
  CHECK_FALSE(text.empty());
  CHECK_NOTHROW(nlohmann::json(text).dump());
  CHECK(text.find('\0') == std::string::npos);
  check_parts(text,
              {"!\x1B", "!\xC2\x9B", "!\xE2\x80\xAE", "!\n#include\x1B", "!\n#include(", "!\n#include \\"});
}

TEST_CASE("printable keeps characters and escapes other bytes") {
  const std::pair<std::string, std::string> cases[] = {{"aé€😀\\", "aé€😀\\"},
                                                       {"\t\n\x7F", R"(\x09\x0A\x7F)"},
                                                       {"\xC2\x9B", R"(\xC2\x9B)"},
                                                       {"\xC0\xBC", R"(\xC0\xBC)"},
                                                       {"\xED\xA0\x80", R"(\xED\xA0\x80)"},
                                                       {"\xE2\x82", R"(\xE2\x82)"},
                                                       {"\xE2<\xAC", R"(\xE2<\xAC)"},
                                                       {"\xEF\xBF\xBF", R"(\xEF\xBF\xBF)"},
                                                       {"\xF4\x90\x80\x80", R"(\xF4\x90\x80\x80)"}};
  for (const auto& [text, expected] : cases) CHECK(printable(text) == expected);
}

TEST_CASE("fitted cuts between characters") {
  CHECK(cli::fitted("ééééé", 5) == "ééééé");
  CHECK(cli::fitted("aéééz", 3) == "aé…");
  CHECK(cli::fitted("aéééz", 3, cli::Keep::end) == "…éz");
  CHECK(cli::fitted("層層層", 4) == "層…");
  CHECK(cli::fitted("層層層", 1, cli::Keep::end) == "…");
}

TEST_CASE_FIXTURE(Hostile, "names cannot steer a terminal") {
  output_of("compile hostile.mlir -o hostile.weft");
  for (const std::string arguments :
       {"inspect hostile.mlir", "inspect hostile.mlir --details", "inspect hostile.weft --details",
        "inspect hostile.mlir --stage graph", "inspect hostile.mlir --stage fused",
        "bench hostile.weft --seconds 0.01 --profile",
        "bench hostile.weft --seconds 0.01 --profile --json"}) {
    CAPTURE(arguments);
    check_is_plain(output_of(arguments));
  }
  const std::string checked = output_of("check hostile.mlir" + input);
  check_is_plain(checked);
  check_parts(checked, {R"(at */ <script>alert(1)</script> \x1B[2J\)"});
  check_is_plain(run("run hostile.mlir --output-dir out").err);
  check_is_plain(run("bench hostile.mlir --check-finite" + input).err);
}

TEST_CASE_FIXTURE(Hostile, "names stay inside JSON's strings") {
  const std::string text = output_of("inspect hostile.mlir --format json --stage graph");
  check_is_plain(text);
  CHECK(nlohmann::json::parse(text).at("entries").at(0).at("inputs").at(0).at("name") ==
        "x</title><script>alert(1)</script>\uFFFD\x1B[2J");
}

TEST_CASE_FIXTURE(Hostile, "names stay text in HTML and SVG") {
  output_of("compile hostile.mlir -o hostile.weft");
  for (const std::string arguments : {"hostile.weft -o a.html", "hostile.mlir --stage graph -o a.html",
                                      "hostile.mlir --stage graph -o a.svg", "hostile.mlir -o b.svg"}) {
    CAPTURE(arguments);
    output_of("inspect " + arguments);
    const std::string text = files::read(path() / arguments.substr(arguments.rfind(' ') + 1));
    check_is_plain(text);
    check_parts(text, {"&lt;script&gt;alert", "&quot; onload=&quot;", "&amp;amp;", "!<script>alert", "!<img",
                       "!<!--", "!\" onload="});
  }
  if (has_program("xmllint")) CHECK(run("--noout a.svg b.svg", "xmllint").status == 0);
  if (has_program("chromium"))
    check_parts(page_after_script("a.html"), {"token-keyword", "!<img ", "!<script>alert(1)</script></"});
}

TEST_CASE_FIXTURE(Hostile, "names stay inside DOT's quotes") {
  output_of("inspect hostile.mlir -o a.dot");
  const std::string text = files::read(path() / "a.dot");
  check_is_plain(text);
  check_parts(text, {R"(label="e\"];*/<img)", R"(y\" onload=\"alert(1)\\\\x0A)", "&amp;amp;é"});
  if (has_program("dot"))
    check_parts(testing::output_of(*this, "dot -Tsvg a.dot"), {"&lt;script&gt;alert", "!<script"});
}

TEST_CASE_FIXTURE(Hostile, "names reach generated code only as comments and identifiers") {
  for (const std::string stage : {"cuda", "opencl", "llvm", "asm"}) {
    const std::string source = output_of("inspect hostile.mlir --stage " + stage);
    check_parts(source, {"reduction_", "!alert", "!#include"});
  }
  output_of("compile hostile.mlir --check-finite --emit object -o hostile.o");
  check_is_plain(files::read(path() / "hostile.h"));
  CHECK(run("-fsyntax-only -Wall -Werror -x c++ -include hostile.h /dev/null", CXX).status == 0);
}

TEST_CASE_FIXTURE(Hostile, "an output's file has a plain name") {
  check_is_plain(output_of("run hostile.mlir --output-dir out" + input));
  CHECK(exists(path() / "out" / "y\" onload=\"alert(1)\\%0A%C2%9B%E2%80%AE%FF&amp;é.npy"));
}

}  // namespace
}  // namespace weft::testing
