// What becomes of a GPU's executable without the GPU. This program starts no driver, except in its children.

#include "gpu/device.h"
#include "runtime/gpu_fixture.h"

using namespace weft;
using namespace weft::testing;

std::string weft::testing::gpu_kind() { return "cuda"; }

namespace {

/// It has tight limits, and builds nothing.
struct SmallDevice : gpu::Device {
  SmallDevice() {
    info_ = {.name = "small:0", .description = "a small device", .block_threads = 4, .has_f64 = false};
    limits_ = {
        .blocks = UINT32_MAX, .grid_threads = UINT32_MAX, .parameter_bytes = 1024, .operand_bytes = 16};
  }
  std::unique_ptr<gpu::Stream> open_stream() override { return nullptr; }
  std::unique_ptr<gpu::Stream> borrow_stream(void*) override { return nullptr; }
  void check_borrowed(gpu::Address, uint64_t) override {}
  std::unique_ptr<gpu::Buffer> new_buffer(uint64_t) override { return nullptr; }
  std::unique_ptr<gpu::Module> build(const Code&) override { throw Error("it came to building"); }
};

/// The product of two f32[2,2] in the arena.
Call square() {
  const auto matrix = [](Operand operand) { return StridedTensor{operand, f32, {1, 2, 2}, {4, 2, 1}}; };
  return {"cublas_gemm", {matrix(arena(0)), matrix(arena(16))}, {matrix(arena(32))}};
}

}  // namespace

TEST_CASE("a GPU's executable is prepared on the host and saved") {
  const TemporaryFolder folder;
  GpuModel model;
  model.artifact.code[0].needs_f64 = true;
  model.artifact.code[0].kernels[store].phases = 3;
  model.bind().save(folder / "a.weft");
  model.bind("cuda:7").save(folder / "b.weft");
  const Executable loaded = Executable::load(folder / "a.weft");
  loaded.save(folder / "c.weft");
  CHECK((files::read(folder / "a.weft") == files::read(folder / "b.weft")));
  CHECK((files::read(folder / "a.weft") == files::read(folder / "c.weft")));

  const Snapshot snapshot = take_snapshot(loaded);
  const Code& code = snapshot.artifact.code.at(0);
  CHECK((code.level == "cuda" && code.needs_f64 && code.image == model.artifact.code[0].image));
  CHECK((code.kernels[store].threads == 4 && code.kernels[store].phases == 3));
  CHECK(snapshot.artifact.prepares.empty());
  CHECK(ints(snapshot.bindings[0].value_or(model.weight).value()) == Ints{2, 4, 6, 8, 1});
}

TEST_CASE("a missing driver or device is an error with its reason") {
  const TemporaryFolder no_vendors;
  CHECK(holds_in_child([&] {
    setenv("OCL_ICD_VENDORS", no_vendors.path().c_str(), 1);
    unsetenv("OCL_ICD_FILENAMES");
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    setenv("HIP_VISIBLE_DEVICES", "-1", 1);
    const std::vector<DeviceInfo> list = list_devices();
    bool holds = list.size() == 4 && list[0].name == "cpu" && list[0].problem.empty();
    for (size_t i = 1; holds && i < 4; ++i) {
      const DeviceInfo& kind = list[i];
      GpuModel model;
      model.artifact.code[0].level = gpu_levels[i - 1];
      holds = !kind.problem.empty() && find_device(kind.name + ":0").problem == kind.problem &&
              error_of([&] { Context(model.bind()); }) ==
                  fmt::format("the device '{}' cannot be used: {}", kind.name, kind.problem);
    }
    return holds;
  }));
}

TEST_CASE("a device's name must be of a kind, and of the executable's") {
  for (const char* name : {"", "tpu", "cuda:", "cuda:-1", "opencl:1x", "cpu:0"})
    check_error("is unknown", [&] { find_device(name); });
  CHECK(find_device("cpu").memory_bytes > 0);
  check_error("compiled for cpu, so it cannot run on 'cuda'",
              [] { Context(Model().bind(), {.device = "cuda"}); });
  check_error("compiled for cuda, so it cannot run on 'opencl:0'",
              [] { Context(GpuModel().bind(), {.device = "opencl:0"}); });
  Context context(Model().bind(), {.device = "cpu"});
  CHECK(prepared(context) == Ints{2, 4, 6, 8});
}

TEST_CASE("limits are checked before anything is built") {
  SmallDevice device;
  const auto refuses = [&](std::string_view message, Kernel kernel, size_t operands, bool needs_f64 = false) {
    Artifact artifact = contents(one_kernel(std::move(kernel), "", 4, operands));
    artifact.code[0].needs_f64 = needs_f64;
    check_error(message, [&] { device.load(artifact); });
  };
  refuses("it came to building", {"k", UINT32_MAX / 4, 0, 4, 2}, 63);
  refuses("needs 1032 bytes of parameters", {"k"}, 64);
  refuses("needs 1073741824 blocks", {"k", 1 << 30, 0, 4}, 1);
  refuses("computes in f64, which a small device lacks", {"k"}, 1, true);
}

TEST_CASE("an inconsistent artifact for a GPU is refused") {
  static constexpr auto train = [](Artifact& a, Step step) { a.entries[1].steps.push_back(std::move(step)); };
  static constexpr auto add_bias = [](Call& call, Operand bias, int64_t length = 2) {
    call.function = "cublaslt_matmul";
    call.inputs.push_back({bias, f32, {length}, {1}});
    call.attributes.push_back({"bias"});
  };
  static constexpr auto convolve = [](Call& call, int64_t groups, int64_t padding, int64_t stride) {
    call.function = "cudnn_convolution";
    for (StridedTensor* tensor : {&call.inputs[0], &call.inputs[1], &call.results[0]})
      *tensor = {tensor->operand, f32, {2, 2, 1, 1}, {2, 1, 2, 2}};
    call.attributes = {
        {"dilations", {1, 1}}, {"groups", {groups}}, {"padding", {padding, 0}}, {"strides", {stride, 1}}};
  };
  static constexpr auto fuse = [](Call& call) -> std::vector<StridedTensor>& {
    convolve(call, 1, 0, 1);
    call.inputs.push_back({arena(0), f32, {2}, {1}});
    call.inputs.push_back(call.inputs[0]);
    call.attributes.insert(call.attributes.end(), {{"bias"}, {"relu"}, {"residual"}});
    return call.inputs;
  };
  const struct {
    const char* message;
    void (*spoil)(Artifact&, Call&);
  } cases[] = {
      {"nothing was thrown", [](Artifact&, Call&) {}},
      {"only code for cuda may call cublas_gemm", [](Artifact& a, Call&) { a.code[0].level = "opencl"; }},
      {"only code for hip may call rocblas_gemm", [](Artifact&, Call& c) { c.function = "rocblas_gemm"; }},
      {"has alternatives", [](Artifact& a, Call&) { a.code.push_back({"opencl", a.code[0].kernels}); }},
      {"for opencl has dynamic scratch",
       [](Artifact& a, Call&) {
         a.code[0].level = "opencl";
         a.code[0].kernels[0].has_dynamic_scratch = true;
       }},
      {"for x86-64-v3 has 2 threads", [](Artifact& a, Call&) { a.code[0].level = "x86-64-v3"; }},
      {"has 0 threads", [](Artifact& a, Call&) { a.code[0].kernels[0].threads = 0; }},
      {"and 0 phases", [](Artifact& a, Call&) { a.code[0].kernels[0].phases = 0; }},
      {"for opencl is cooperative",
       [](Artifact& a, Call&) {
         a.code[0].level = "opencl";
         a.code[0].kernels[0].is_cooperative = true;
       }},
      {"no multiple of 16", [](Artifact& a, Call&) { train(a, launch(check, {arena(4)})); }},
      {"a copy writes a variable", [](Artifact& a, Call&) { train(a, copy(arena(0), variable(2))); }},
      {"of a copy overlap", [](Artifact& a, Call&) { train(a, copy(arena(0), arena(8))); }},
      {"a prepare program calls",
       [](Artifact& a, Call& c) {
         a.prepares[0].arena_bytes = 48;
         a.prepares[0].steps.push_back({c});
       }},
      {"cublas_gemm writes a variable", [](Artifact&, Call& c) { c.results[0].operand = variable(2); }},
      {"read-only", [](Artifact&, Call& c) { c.results[0].operand = input(0); }},
      {"overlaps another", [](Artifact&, Call& c) { c.results[0].operand = arena(16); }},
      {"no library function 'x'", [](Artifact&, Call& c) { c.function = "x"; }},
      {"no 'gelu' of cublas_gemm", [](Artifact&, Call& c) { c.attributes = {{"gelu"}}; }},
      {"two factors and one result", [](Artifact&, Call& c) { c.results.clear(); }},
      {"has the element type 99", [](Artifact&, Call& c) { c.inputs[0].dtype = DType{99}; }},
      {"both f16, bf16, f32 or f64", [](Artifact&, Call& c) { c.inputs[0].dtype = c.inputs[1].dtype = i32; }},
      {"of the sums' type", [](Artifact&, Call& c) { c.results[0].dtype = f16; }},
      {"has the shape [0,2,2]", [](Artifact&, Call& c) { c.inputs[0].shape[0] = 0; }},
      {"extents of 31 bits",
       [](Artifact&, Call& c) { c.inputs[0] = {arena(0), f32, {1U << 31, 2, 2}, {0, 2, 1}}; }},
      {"is misaligned", [](Artifact&, Call& c) { c.inputs[0].operand = arena(4); }},
      {"contiguous rows or columns", [](Artifact&, Call& c) { c.inputs[0].strides[1] = 1; }},
      {"lies outside", [](Artifact&, Call& c) { c.inputs[0].strides[1] = 3; }},
      {"lies outside", [](Artifact&, Call& c) { c.inputs[0].strides[1] = -2; }},
      {"lies outside", [](Artifact&, Call& c) { c.inputs[1].first = INT64_MAX; }},
      {"lies outside", [](Artifact&, Call& c) { c.results[0].shape[0] = 2; }},
      {"shapes that fit together", [](Artifact&, Call& c) { c.results[0].shape[1] = 1; }},
      {"a dense result", [](Artifact&, Call& c) { c.results[0].strides = {4, 1, 2}; }},
      {"nothing was thrown", [](Artifact&, Call& c) { add_bias(c, arena(0)); }},
      {"like a row of the result", [](Artifact&, Call& c) { add_bias(c, arena(0), 1); }},
      {"overlaps another", [](Artifact&, Call& c) { add_bias(c, c.results[0].operand); }},
      {"a choice holds other", [](Artifact& a, Call& c) { train(a, {Choice{{}, {{c}}}}); }},
      {"a choice holds other", [](Artifact& a, Call&) { train(a, {Choice{{{Choice{}}}, {}}}); }},
      {"nothing was thrown", [](Artifact&, Call& c) { convolve(c, 1, 0, 1); }},
      {"shapes that fit together", [](Artifact&, Call& c) { convolve(c, 2, 0, 1); }},
      {"shapes that fit together", [](Artifact&, Call& c) { convolve(c, 1, 1, 1); }},
      {"at least one group", [](Artifact&, Call& c) { convolve(c, 0, 0, 1); }},
      {"for 2 or 3 axes", [](Artifact&, Call& c) { convolve(c, 1, 0, 0); }},
      {"nothing was thrown", [](Artifact&, Call& c) { fuse(c); }},
      {"one more for each of", [](Artifact&, Call& c) { fuse(c).pop_back(); }},
      {"one more for each of", [](Artifact&, Call& c) { fuse(c), c.attributes.pop_back(); }},
      {"a dense bias", [](Artifact&, Call& c) { fuse(c)[2].shape = {1}; }},
      {"a dense bias", [](Artifact&, Call& c) { fuse(c)[2].strides = {2}; }},
      {"a dense bias", [](Artifact&, Call& c) { fuse(c)[2].first = 1; }},
      {"a dense bias", [](Artifact&, Call& c) { fuse(c)[2].dtype = f16; }},
      {"a residual with", [](Artifact&, Call& c) { fuse(c)[3].shape[0] = 1; }},
      {"a residual with", [](Artifact&, Call& c) { fuse(c)[3].strides = {1, 2, 2, 2}; }},
      {"a residual with", [](Artifact&, Call& c) { fuse(c)[3].dtype = f16; }},
      {"overlaps another", [](Artifact&, Call& c) { fuse(c)[3].operand = arena(32); }},
      {"no 'bias' of cudnn_image_gradient",
       [](Artifact&, Call& c) { fuse(c), c.function = "cudnn_image_gradient"; }},
      {"lacks 'strides'", [](Artifact&, Call& c) { c.function = "cudnn_convolution"; }},
  };
  for (const auto& test : cases) {
    GpuModel model;
    Call call = square();
    test.spoil(model.artifact, call);
    train(model.artifact, {call});
    check_error(test.message, [&] { model.bind(); });
  }
}
