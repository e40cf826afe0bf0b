// What each subcommand of `weft` prints and writes.

#include <nlohmann/json.hpp>

#include "sandbox.h"

namespace weft::testing {
namespace {

TEST_CASE_FIXTURE(Sandbox, "a compile with the file that tuning wrote gives the tuned artifact again") {
  if (run("run layer.mlir --device opencl --input x=x.npy --output-dir out").err.find("opencl") !=
      std::string::npos)
    return static_cast<void>(std::puts("skipped: no GPU device for OpenCL"));
  const std::string command = "compile layer.mlir --target opencl ";
  check_parts(output_of(command + "--tune layer.tuning -o tuned.weft"), {"before, ms", "all steps"});
  output_of(command + "--tuning layer.tuning -o again.weft");
  CHECK(files::read(path() / "tuned.weft") == files::read(path() / "again.weft"));
  check_parts(run("bench tuned.weft --device opencl --tuning layer.tuning").err, {"--tuning needs a graph"});
  CHECK(run(command + "--tuning layer.tuning -o layer.tuning").status == 1);
  check_parts(files::read(path() / "layer.tuning"), {"weft_tuning"});
}

TEST_CASE_FIXTURE(Sandbox, "commands print what they should") {
  output_of("compile layer.mlir -o layer.weft");
  output_of("compile entries.mlir --shape x=1x2 -o one.weft");
  output_of("compile layer.mlir --target cuda -o cuda.weft");
  output_of("compile layer.mlir --target cpu --cpu x86-64-v4 -o v4.weft");
  const std::pair<std::string, std::vector<std::string>> cases[] = {
      {"--version", {"weft 0."}},
      {"--help", {"inspect", "compile", "run", "bench", "check", "tokenize", "devices", "Exit status"}},
      {"run --help", {"--input", "--output-dir", "--threads", "--value", "Examples"}},
      {"devices", {"cpu ", "x86-64-v", "cuda", "hip", "opencl"}},
      {"inspect layer.mlir --stage cuda", {"__global__", "!#include"}},
      {"inspect layer.mlir --stage hip", {"HIP C++", "__global__", "!#include"}},
      {"inspect layer.mlir --target hip", {"rocblas_gemm"}},
      {"inspect layer.mlir --target hip --gpu rocblas=off,wavefront_threads=32",
       {"contraction", "!rocblas_gemm"}},
      {"inspect layer.mlir --stage opencl", {"__kernel", "!#include"}},
      {"inspect layer.mlir --stage kernel --target opencl", {"gpu.barrier"}},
      {"inspect cuda.weft", {"code for cuda"}},
      {"inspect layer.mlir",
       {"entry main", "f32[2,2]", "f32[2,32]", "weight", "256 bytes", "kernels: 1,", "arena: "}},
      {"inspect layer.mlir --grad", {"grad.x", "grad.weight"}},
      {"inspect layer.weft", {"entry main", "kernels: 1,"}},
      {"inspect v4.weft", {"code for x86-64-v4"}},
      {"inspect one.weft", {"entry one", "!entry two"}},
      {"inspect entries.mlir", {"entry one", "entry two"}},
      {"inspect entries.mlir --entry two --stage graph", {"@two", "!@one"}},
      {"inspect layer.mlir --stage graph", {"weft.relu", "!weft.grad"}},
      {"inspect layer.mlir --stage graph --grad", {"weft.grad"}},
      {"inspect layer.mlir --stage autodiff --grad", {"weft.transpose", "!weft.grad"}},
      {"inspect layer.mlir --stage optimized", {"weft.prepare", "weft.max", "!weft.relu", "!weft.kernel"}},
      {"inspect layer.mlir --stage optimized --no-optimize", {"weft.max", "!weft.prepare"}},
      {"inspect layer.mlir --stage fused", {"weft.kernel contraction"}},
      {"inspect layer.mlir --stage kernel", {"vector<", "!weft.matmul"}},
      {"inspect layer.mlir --stage llvm", {"define "}},
      {"inspect layer.mlir --stage asm --cpu x86-64-v3", {"ymm", "!zmm"}},
      {"inspect layer.mlir --stage asm --cpu x86-64-v4", {"zmm"}},
      {"inspect layer.mlir --stage optimized --weights int8", {"xi8>"}},
      {"inspect layer.mlir --stage optimized --mixed-precision bf16", {"xbf16>"}},
      {"bench layer.mlir --seconds 0.01 --weights int4", {"median"}},
      {"bench entries.mlir --shape x=1x2 --seconds 0.01", {"one(x: f32[1,2])", "median"}},
      {"bench step.mlir --seconds 0.01", {"median"}},
      {"bench layer.weft --seconds 0.01 --profile", {"GFLOP/s", "GB/s", "contraction_"}},
      {"inspect layer.mlir --stage asm --triple aarch64-linux-gnu", {"fmla"}},
      {"inspect buckets.mlir", {"entry main", "batch"}},
      {"check layer.mlir", {"ok     output y", "tolerance 0.0001", "!variable", "1 passed, 0 failed"}},
      {"check layer.mlir --no-optimize --check-finite --threads 2", {"1 passed, 0 failed"}},
      {"check entries.mlir --input x=x.npy", {"f32[2,2]", "1 expected elements are NaN", "0 failed"}},
      {"check step.mlir", {"ok     output before", "ok     variable counts", "2 passed, 0 failed"}},
  };
  for (const auto& [arguments, parts] : cases) {
    INFO("weft ", arguments);
    check_parts(output_of(arguments), parts);
  }
}

TEST_CASE_FIXTURE(Sandbox, "inspect -o writes what it would print") {
  CHECK(output_of("inspect layer.mlir --stage fused -o fused.mlir").empty());
  CHECK(files::read(path() / "fused.mlir") == output_of("inspect layer.mlir --stage fused"));
}

TEST_CASE_FIXTURE(Sandbox, "run gives the same numbers from graph text and from its artifact") {
  output_of("compile layer.mlir -o layer.weft");
  save_safetensors(path() / "inputs.safetensors", {{"other", Tensor()}, {"x", load_npy(path() / "x.npy")}});
  std::vector<float> expected;
  expected.reserve(64);
  for (int column = 0; column < 32; ++column) expected.push_back(column + 4.0F * (32 + column));
  for (int column = 0; column < 32; ++column)
    expected.push_back(std::max(0.0F, 9.0F * column - (32 + column)));
  for (const std::string arguments : {"layer.mlir --input x=x.npy", "--threads 1 layer.weft --input=x=x.npy",
                                      "layer.weft --device cpu --input x=inputs.safetensors"}) {
    CAPTURE(arguments);
    std::filesystem::remove_all(path() / "new");
    output_of("run " + arguments + " --output-dir new/folder");
    const Tensor y = load_npy(path() / "new/folder/y.npy");
    CHECK(y.shape() == Shape{2, 32});
    CHECK(y.to_vector<float>() == expected);
  }
}

TEST_CASE_FIXTURE(Sandbox, "an artifact names the op that keeps its batch from being split") {
  write("rows.mlir", R"(func.func @main(%x: tensor<4xf32> {weft.name = "x", weft.axes = ["batch"]})
      -> (tensor<4xf32> {weft.name = "y", weft.axes = ["batch"]}) {
    %y = weft.softmax %x {axis = 0} : tensor<4xf32>
    return %y : tensor<4xf32>
  })");
  output_of("compile rows.mlir -o rows.weft");
  save_npy(path() / "five.npy", Tensor(f32, {5}));
  const Outcome outcome = run_in(*this, "'" WEFT "' run rows.weft --input x=five.npy --output-dir out");
  CHECK(outcome.status == 1);
  CHECK(outcome.err.find("softmax combines the rows of the batch") != std::string::npos);
}

TEST_CASE_FIXTURE(Sandbox, "a file is told by its content, and an input takes its port's type") {
  output_of("compile layer.mlir -o model.bin");
  output_of("compile layer.mlir --emit onnx -o M.ONNX");
  output_of("run model.bin --input x=x.npy --output-dir plain");
  const Tensor x = load_npy(path() / "x.npy");
  save_npy(path() / "wide.csv", x.to(f64));
  save_npy(path() / "whole.NPY", x.to(i32));
  save_safetensors(path() / "X.SAFETENSORS", {{"any", x.to(bf16)}});
  save_safetensors(path() / "odd", {{"x", x}, {"other", x.to(i64)}});
  std::string odd = files::read(path() / "odd");
  write("odd", odd.replace(odd.find("I64"), 3, "C64"));
  write("table", "1,4\n9,-1\n");
  testing::output_of(*this, "gzip <table >X.CSV.GZ && cp M.ONNX exported");
  for (const std::string arguments :
       {"M.ONNX --input x=wide.csv", "exported --input x=table", "model.bin --input x=whole.NPY",
        "model.bin --input x=X.SAFETENSORS", "model.bin --input x=odd", "model.bin --input x=X.CSV.GZ"}) {
    CAPTURE(arguments);
    output_of("run " + arguments + " --output-dir out");
    CHECK((files::read(path() / "out/y.npy") == files::read(path() / "plain/y.npy")));
    std::filesystem::remove(path() / "out/y.npy");
  }
  testing::output_of(*this, "cat x.npy | '" WEFT "' run model.bin --input x=/dev/stdin --output-dir out");
  CHECK((files::read(path() / "out/y.npy") == files::read(path() / "plain/y.npy")));
  check_parts(output_of("check layer.mlir --input x=wide.csv"), {"1 passed"});
}

TEST_CASE_FIXTURE(Sandbox, "an entry that needs no conversion is preferred") {
  std::string text;
  for (const char* type : {"f16", "f32"})
    text += fmt::format(R"(func.func @{0}(%x: tensor<2x2x{0}> {{weft.name = "x"}}) -> tensor<2x2x{0}>
        attributes {{weft.entry = "main"}} {{ return %x : tensor<2x2x{0}> }}
)",
                        type);
  write("types.mlir", text);
  check_parts(output_of("run types.mlir --input x=x.npy --output-dir out"), {"f32[2,2]"});
  save_npy(path() / "wide.npy", Tensor(f64, {2, 2}));
  check_parts(run("run types.mlir --input x=wide.npy --output-dir out").err, {"choose an entry"});
}

TEST_CASE_FIXTURE(Sandbox, "run splits and pads along declared axes") {
  output_of("compile buckets.mlir -o buckets.weft");
  for (const std::string model : {"buckets.mlir", "buckets.weft"}) {
    output_of("run " + model + " --input x=x.npy --output-dir out");
    CHECK(load_npy(path() / "out/y.npy").to_vector<float>() == std::vector<float>{105, 108});
  }
}

TEST_CASE_FIXTURE(Sandbox, "compile writes objects with their headers, and bench a trace") {
  output_of("compile layer.mlir -o layer.o --emit object --name m");
  check_parts(files::read(path() / "layer.h"),
              {"M_WORKSPACE_BYTES", "int m_run(void *workspace, const float *in_x, float *out_y);"});
  output_of("compile step.mlir -o step.so --emit shared");
  check_parts(files::read(path() / "step.h"), {"STEP_STATE_BYTES", "step_reset", "a label is out of range"});
  output_of("bench layer.mlir --seconds 0.01 --trace trace.json");
  CHECK(nlohmann::json::parse(files::read(path() / "trace.json")).at("traceEvents").size() == 1);
}

TEST_CASE_FIXTURE(Sandbox, "compile exports to ONNX") {
  output_of("compile layer.mlir --emit onnx -o layer.onnx");
  output_of("run layer.mlir --input x=x.npy --output-dir before");
  output_of("run layer.onnx --input x=x.npy --output-dir after");
  CHECK(load_npy(path() / "after/y.npy").to_vector<float>() ==
        load_npy(path() / "before/y.npy").to_vector<float>());
}

TEST_CASE_FIXTURE(Sandbox, "run keeps every output inside its folder") {
  save_safetensors(path() / "x.safetensors", {{"any", Tensor::from<float>({1, 2}).to(bf16)}});
  output_of("run names.mlir --input x=x.safetensors --output-dir out");
  for (const char* name : {"%2E.%2Fup.npy", "a%2Fb.npy", "a%252Fb.npy", "%output4.npy", "a%00b.npy"})
    CHECK(load_npy(path() / "out" / name).to_vector<float>() == std::vector<float>{1, 2});
  const Tensor narrow = load_safetensors(path() / "out/narrow.safetensors").at("narrow");
  CHECK(narrow.dtype() == bf16);
  CHECK(narrow.to_vector<float>() == std::vector<float>{1, 2});
  CHECK_FALSE(exists(path() / "up.npy"));
}

TEST_CASE_FIXTURE(Sandbox, "bench --json prints one object") {
  output_of("compile layer.mlir -o layer.weft");
  for (const std::string model : {"layer.mlir", "layer.weft"}) {
    const auto report =
        nlohmann::json::parse(output_of("bench " + model + " --json --seconds 0.01 --threads 1"));
    CHECK(report.at("median_ms").get<double>() > 0);
    CHECK((report.at("compile_ms").get<double>() > 0) == (model == "layer.mlir"));
    CHECK(report.at("kernels").get<int>() == 1);
    CHECK(report.at("arena_bytes").is_number_unsigned());
  }
}

TEST_CASE_FIXTURE(Sandbox, "check fails on a mismatch") {
  const Outcome outcome = run("check last_bits.mlir");
  CHECK(outcome.status == 1);
  check_parts(outcome.out, {"ok     output floats", "FAILED output bits", "FAILED output error", "first at",
                            "1 passed, 2 failed"});
}

TEST_CASE_FIXTURE(Sandbox, "inspect shows the graph after any pass") {
  check_parts(run("inspect layer.mlir --after simplify").out, {"weft.matmul", "!weft.kernel"});
  check_parts(run("inspect layer.mlir --after call-blas --target cuda").out, {"weft.library"});
  check_parts(run("inspect layer.mlir --after configure").out, {"algorithm = \"blocked_matmul\""});
  CHECK(run("inspect layer.mlir --after fuse").out == run("inspect layer.mlir --stage fused").out);
  check_parts(run("inspect layer.mlir --after simplfy").err, {"no pass named 'simplfy'", "simplify"});
  CHECK(run("inspect layer.mlir --after fuse --format svg").status == 2);
}

TEST_CASE_FIXTURE(Sandbox, "weft-opt runs passes in the order given") {
  check_parts(run("--legalize --fuse --configure layer.mlir", WEFT_OPT).out, {"weft.kernel", "schedule ="});
  check_parts(run("--legalize --configure --fuse <layer.mlir", WEFT_OPT).out, {"weft.kernel", "!schedule ="});
  check_parts(run("--print-locations layer.mlir", WEFT_OPT).out, {"train.cpp"});
  CHECK(run("x.npy", WEFT_OPT).status == 1);
  CHECK(run("--polish layer.mlir", WEFT_OPT).status == 2);
}

}  // namespace
}  // namespace weft::testing
