// The report of `weft inspect`, in each format.

#include <nlohmann/json.hpp>

#include "cuda/stand_in.h"
#include "sandbox.h"

namespace weft::testing {
namespace {

using Json = nlohmann::json;

/// One member of each object in a list, or null where it lacks that.
Json each(const Json& objects, const std::string& member) {
  Json values = Json::array();
  for (const Json& object : objects) values.push_back(object.value(member, Json()));
  return values;
}

struct Inspecting : Sandbox {
  Json report(const std::string& arguments) const {
    return Json::parse(output_of("inspect --format json " + arguments));
  }
};

TEST_CASE_FIXTURE(Inspecting, "a profile shows cuDNN if it can be loaded, and else the generated kernel") {
  const std::string stand_in = cuda_stand_in_folder();
  if (stand_in.empty()) return static_cast<void>(std::puts("skipped: the CUDA stand-in was not built"));
  // The loader finds this first, and it has none of cuDNN's functions.
  std::filesystem::create_directory(path() / "broken");
  std::filesystem::copy_file(stand_in + "/libnvrtc.so.13", path() / "broken/libcudnn_graph.so.9");
  for (const bool is_loaded : {true, false}) {
    const Outcome outcome =
        run(fmt::format("LD_LIBRARY_PATH='{}{}' '" WEFT "' inspect convolution.mlir --device cuda --profile "
                        "--seconds 0.01 --format json",
                        is_loaded ? "" : "broken:", stand_in),
            "env");
    REQUIRE(outcome.status == 0);
    CHECK(outcome.err.starts_with("weft: warning: generated kernels run in place of a library") != is_loaded);
    const Json steps = Json::parse(outcome.out)["entries"][0]["steps"];
    int calls = 0;
    for (const Json& step : steps) {
      const std::string name = step["name"];
      if (name != "cudnn_convolution" && !name.starts_with("contraction")) continue;
      CHECK((step["calls"] > 0) == (name.starts_with("cudnn") == is_loaded));
      ++calls;
    }
    CHECK(calls == 2);
  }
}

TEST_CASE_FIXTURE(Inspecting, "the report lists what trains") {
  write("tuned.mlir", R"(
    weft.variable @gain : tensor<4xf32>
    weft.variable @table : tensor<4xf32> {frozen}
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %gain = weft.read @gain : tensor<4xf32>
      %table = weft.read @table : tensor<4xf32>
      %scaled = weft.mul %x, %gain : tensor<4xf32>
      %y = weft.add %scaled, %table : tensor<4xf32>
      return %y : tensor<4xf32>
    })");
  save_safetensors(path() / "tuned.safetensors", {{"gain", Tensor(f32, {4})}, {"table", Tensor(f32, {4})}});
  check_parts(output_of("inspect tuned.mlir"),
              {"trainable: 4 in 1 tensor\n  gain\nfrozen: 4 in 1 tensor\n  table\n"});
  check_parts(output_of("inspect tuned.mlir --format html"), {">trainable<", ">frozen<"});
  const Json json = report("tuned.mlir");
  CHECK(json["trainable"] == Json::array({"gain"}));
  CHECK(json["frozen"] == Json::array({"table"}));
}

TEST_CASE_FIXTURE(Inspecting, "the text has a summary, details and single kernels") {
  const std::pair<std::string, std::vector<std::string>> cases[] = {
      {"layer.mlir",
       {"parameters: 64 in 1 tensor, 256 bytes", "from 1 prepare program", "matmul, relu", "320 FLOP"}},
      {"network.mlir",
       {"kernels: 3,", "net.cpp:10 (body.first)", " /head/Softmax", "!net.onnx:0", "!not fused"}},
      {"network.mlir --details",
       {"net.cpp:13 (body.second)", "register tiles of", "4 rows of 16 in 3 passes",
        "from step 0 (contraction_0)",
        "with step 2 (reduction_2): a matmul shares no kernel with another matmul or a reduction"}},
      {"network.mlir --details --no-optimize", {"optimisation is off"}},
      {"network.mlir --details --target opencl", {"threads", "of shared memory", "sums for each thread"}},
      {"network.mlir --details --target cuda", {"cublaslt_matmul", "a library computes it"}},
      {"network.mlir --target cuda --gpu cublas_lt=off,tf32=on", {"cublas_gemm_tf32", "!cublaslt"}},
      {"--gpu cublas=off --gpu block_threads=64 network.mlir --stage cuda",
       {"contraction", "__launch_bounds__(64"}},
      {"convolution.mlir --target cuda --details",
       {"if_library", "| then cudnn_convolution", "| else contraction_", "net.cpp:7"}},
      {"convolution.mlir --target cuda --gpu cudnn=off", {"contraction_", "!cudnn"}},
      {"network.mlir --grad", {"softmax'", ", backward"}},
      {"network.mlir --kernel reduction_2", {"step 2: reduction_2", "weft.exp", "!step 0:", "!weft.matmul"}},
      {"network.mlir --kernel reduction_2 --stage fused", {"weft.exp", "!weft.matmul"}},
      {"network.mlir --kernel reduction_2 --stage kernel", {"@reduction_2", "!contraction"}},
      {"network.mlir --kernel reduction_2 --stage llvm", {"@reduction_2", "!contraction"}},
      {"network.mlir --kernel reduction_2 --stage asm", {"reduction_2:", "!contraction"}},
      {"network.mlir --kernel reduction_2 --stage opencl", {"__kernel", "reduction_2(", "!contraction"}},
      {"control.mlir", {"loop of 5 trips", "| then map_", "| else map_", "counting each branch"}},
      {"network.mlir --profile --seconds 0.01", {"time in kernels", "share"}},
  };
  for (const auto& [arguments, parts] : cases) {
    INFO("weft inspect ", arguments);
    check_parts(output_of("inspect " + arguments), parts);
  }
}

TEST_CASE_FIXTURE(Inspecting, "a step has its ops, its work and the sources of its operands") {
  const Json entry = report("network.mlir").at("entries").at(0);
  const Json& steps = entry.at("steps");
  CHECK(each(steps, "kind") == Json{"contraction", "contraction", "reduction"});
  const Json& second = steps.at(1);
  CHECK(each(second.at("ops"), "op") == Json{"matmul", "add"});
  CHECK(each(second.at("ops"), "value") == Json{"%2", "%3"});
  CHECK(each(second.at("ops"), "line") == Json{12, 13});
  CHECK(second.at("flops") == 2 * 4 * 16 * 16 + 4 * 16);
  CHECK(second.at("bytes") == 4 * (4 * 16 + 16 * 16 + 4 * 16));
  CHECK(each(second.at("operands"), "access") == Json{"reads", "reads", "writes"});
  CHECK(each(second.at("operands"), "from_step") == Json{nullptr, 0, nullptr});
  CHECK(each(steps.at(2).at("ops"), "line") == Json{nullptr});
  CHECK(each(entry.at("buffers"), "first_step") == Json{0, 1});
  CHECK(each(entry.at("buffers"), "last_step") == Json{1, 2});
  CHECK(each(report("network.mlir --kernel reduction_2").at("entries").at(0).at("steps"), "step") ==
        Json::array({2}));
}

TEST_CASE_FIXTURE(Inspecting, "a report agrees with the compiled code, and its buffers do not overlap") {
  for (const std::string arguments :
       {"network.mlir", "layer.mlir", "step.mlir", "control.mlir", "entries.mlir --entry two",
        "network.mlir --target cuda", "step.mlir --target opencl"}) {
    CAPTURE(arguments);
    const std::string level = arguments.find("--target") == std::string::npos ? " --cpu x86-64-v3" : "";
    output_of(fmt::format("compile -o model.weft {}{}", arguments, level));
    const Json planned = report(arguments + level).at("entries").at(0),
               compiled = report("model.weft").at("entries").at(0);
    for (const char* figure : {"kernels", "flops", "bytes", "arena_bytes", "live_bytes"})
      CHECK(planned.at(figure) == compiled.at(figure));
    CHECK(each(planned.at("steps"), "name") == each(compiled.at("steps"), "name"));

    const Json& buffers = planned.at("buffers");
    const auto end = [](const Json& buffer) {
      return buffer.at("offset").get<int>() + buffer.at("bytes").get<int>();
    };
    const auto is_before = [&](const Json& a, const Json& b) {
      return a.at("last_step") < b.at("first_step") || end(a) <= b.at("offset").get<int>();
    };
    for (const Json& a : buffers)
      for (const Json& b : buffers) CHECK((&a == &b || is_before(a, b) || is_before(b, a)));
    for (const Json& step : planned.at("steps")) {
      for (const Json& operand : step.at("operands")) {
        if (!operand.contains("buffer")) continue;
        const Json& buffer = buffers.at(operand.at("buffer").get<size_t>());
        CHECK((buffer.at("first_step") <= step.at("step") && step.at("step") <= buffer.at("last_step")));
      }
    }
  }
}

TEST_CASE_FIXTURE(Inspecting, "a profile counts a loop's trips, and times only the side that runs") {
  save_npy(path() / "no.npy", Tensor::scalar(false));
  output_of("compile control.mlir -o control.weft");
  for (const std::string model : {"control.mlir", "control.weft"}) {
    const Json entry = report(model + " --profile --seconds 0.01 --input flag=no.npy").at("entries").at(0);
    CHECK(entry.at("flops") == 5 * 64 + 2 * 64);
    CHECK(entry.at("work_varies") == true);
    size_t sides = 0;
    for (const Json& step : entry.at("steps")) {
      if (!step.contains("parent") || !step.contains("calls")) continue;
      const bool is_in_loop = entry.at("steps").at(step.at("parent").get<size_t>()).at("kind") == "loop";
      const double calls = is_in_loop ? 5 : step.at("else").get<bool>();
      CHECK(step.at("calls").get<double>() == doctest::Approx(calls));
      CHECK((step.at("ms").get<double>() > 0) == (calls > 0));
      sides += !is_in_loop;
    }
    CHECK(sides == 2);
  }
  for (const Json& entry : Json(report("entries.mlir --profile --seconds 0.01").at("entries")))
    CHECK(entry.at("ms") > 0);
}

TEST_CASE_FIXTURE(Inspecting, "the extension chooses the format, unless one is given") {
  output_of("compile network.mlir --target opencl -o gpu.weft");
  const std::tuple<std::string, std::string, std::vector<std::string>> cases[] = {
      {"network.mlir",
       "a.dot",
       {"digraph", "e0n0 -> e0n2;", "e0n2 -> e0n3;", "e0n4 -> e0n5;", "!e0n2 -> e0n4"}},
      {"control.mlir", "a.dot", {"subgraph cluster_e0n", "label=\"false\""}},
      {"network.mlir --stage graph", "a.dot", {"relu  %1", "e0n3 -> e0n5;", "!contraction"}},
      {"entries.mlir", "a.svg", {"<svg xmlns", "one(x: f32[1,2])", "two(x: f32[2,2])"}},
      {"control.mlir", "a.svg", {"loop of 5 trips", "if true", "if false"}},
      {"control.mlir --stage graph", "a.svg", {"scan", "cond", "if false"}},
      {"network.mlir --stage autodiff", "a.json", {"\"nodes\"", "weft.softmax"}},
      {"layer.mlir",
       "a.html",
       {"<!DOCTYPE html>", "Prepare programs", "scf.for", "train.cpp:41", "!src=", "!href=\"h"}},
      {"network.mlir --target cuda", "a.html", {"cublaslt_matmul", "__global__"}},
      {"convolution.mlir --target cuda", "a.html", {"cudnn_convolution", "if false"}},
      {"network.mlir --profile --seconds 0.01", "a.html", {"Time in kernels", "class=\"buffer\""}},
      {"gpu.weft", "a.html", {"Steps in order", "!Parameters", "__kernel"}},
      {"network.mlir --format json", "a.html", {"\"entries\"", "!<html"}},
  };
  for (const auto& [arguments, file, parts] : cases) {
    INFO("weft inspect ", arguments, " -o ", file);
    CHECK(output_of(fmt::format("inspect {} -o {}", arguments, file)).empty());
    check_parts(files::read(path() / file), parts);
  }
}

TEST_CASE_FIXTURE(Inspecting, "a browser shows the step that the address names, with its code") {
  if (!has_program("chromium")) return;
  output_of("inspect network.mlir -o report.html");
  check_parts(
      page_after_script("report.html#0/2"),
      {R"(<article data-step="2" data-kernel="2">)", R"(<article data-step="0" data-kernel="0" hidden="">)",
       R"(<span class="token-value">@reduction_2</span>)", R"(class="node chosen" data-step="2")"});
}

}  // namespace
}  // namespace weft::testing
