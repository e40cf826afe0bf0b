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
  std::unique_ptr<gpu::Buffer> new_buffer(uint64_t) override { return nullptr; }
  std::unique_ptr<gpu::Module> build(const Code&) override { throw Error("it came to building"); }
};

/// The product of two f32[2,2] in the arena.
Gemm square() {
  return {.rows = 2,
          .columns = 2,
          .depth = 2,
          .lhs = arena(0),
          .rhs = arena(16),
          .result = arena(32),
          .lhs_layout = {.pitch = 2},
          .rhs_layout = {.pitch = 2}};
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
    const std::vector<DeviceInfo> list = list_devices();
    bool holds = list.size() == 3 && list[0].name == "cpu" && list[0].problem.empty();
    for (size_t i = 1; holds && i < 3; ++i) {
      const DeviceInfo& kind = list[i];
      GpuModel model;
      model.artifact.code[0].level = i == 1 ? "cuda" : "opencl";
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
  static constexpr auto add_bias = [](Gemm& gemm, Operand bias) {
    gemm.is_lt = true;
    gemm.bias = bias;
  };
  static constexpr auto convolve = [](Artifact& a, void (*spoil)(Convolution&)) {
    const Shape shape{2, 2, 1, 1};
    Convolution c{.image = shape,
                  .filter = shape,
                  .features = shape,
                  .strides = {1, 1},
                  .padding = {0, 0},
                  .dilations = {1, 1},
                  .lhs = arena(0),
                  .rhs = arena(16),
                  .result = arena(32)};
    spoil(c);
    train(a, {c});
  };
  const struct {
    const char* message;
    void (*spoil)(Artifact&, Gemm&);
  } cases[] = {
      {"nothing was thrown", [](Artifact&, Gemm&) {}},
      {"only code for CUDA", [](Artifact& a, Gemm&) { a.code[0].level = "opencl"; }},
      {"has alternatives", [](Artifact& a, Gemm&) { a.code.push_back({"opencl", a.code[0].kernels}); }},
      {"for opencl has dynamic scratch",
       [](Artifact& a, Gemm&) {
         a.code[0].level = "opencl";
         a.code[0].kernels[0].has_dynamic_scratch = true;
       }},
      {"for x86-64 has 2 threads", [](Artifact& a, Gemm&) { a.code[0].level = "x86-64"; }},
      {"has 0 threads", [](Artifact& a, Gemm&) { a.code[0].kernels[0].threads = 0; }},
      {"and 0 phases", [](Artifact& a, Gemm&) { a.code[0].kernels[0].phases = 0; }},
      {"for opencl is cooperative",
       [](Artifact& a, Gemm&) {
         a.code[0].level = "opencl";
         a.code[0].kernels[0].is_cooperative = true;
       }},
      {"no multiple of 16", [](Artifact& a, Gemm&) { train(a, launch(check, {arena(4)})); }},
      {"a copy writes a variable", [](Artifact& a, Gemm&) { train(a, copy(arena(0), variable(2))); }},
      {"of a copy overlap", [](Artifact& a, Gemm&) { train(a, copy(arena(0), arena(8))); }},
      {"a prepare program calls",
       [](Artifact& a, Gemm& g) {
         a.prepares[0].arena_bytes = 48;
         a.prepares[0].steps.push_back({g});
       }},
      {"a product writes a variable", [](Artifact&, Gemm& g) { g.result = variable(2); }},
      {"read-only", [](Artifact&, Gemm& g) { g.result = input(0); }},
      {"overlaps a factor", [](Artifact&, Gemm& g) { g.result = arena(24); }},
      {"element type", [](Artifact&, Gemm& g) { g.dtype = i32; }},
      {"an extent beyond", [](Artifact&, Gemm& g) { g.batches = 1U << 31; }},
      {"is misaligned", [](Artifact&, Gemm& g) { g.lhs = arena(2); }},
      {"at a pitch of 1,", [](Artifact&, Gemm& g) { g.lhs_layout.pitch = 1; }},
      {"left factor of a product lies outside", [](Artifact&, Gemm& g) { g.lhs_layout.pitch = 3; }},
      {"right factor of a product lies outside", [](Artifact&, Gemm& g) { g.rhs_layout.first = UINT64_MAX; }},
      {"result of a product lies outside", [](Artifact&, Gemm& g) { g.batches = 2; }},
      {"only cuBLASLt", [](Artifact&, Gemm& g) { g.activation = Gemm::Activation::relu; }},
      {"activation of a product is unknown", [](Artifact&, Gemm& g) { g.activation = Gemm::Activation{3}; }},
      {"bias of a product lies outside", [](Artifact&, Gemm& g) { add_bias(g, input(0, 4)); }},
      {"bias of a product is misaligned", [](Artifact&, Gemm& g) { add_bias(g, arena(4, 8)); }},
      {"overlaps its bias", [](Artifact&, Gemm& g) { add_bias(g, g.result); }},
      {"a choice holds other", [](Artifact& a, Gemm& g) { train(a, {Choice{{}, {{g}}}}); }},
      {"a choice holds other", [](Artifact& a, Gemm&) { train(a, {Choice{{{Choice{}}}, {}}}); }},
      {"nothing was thrown", [](Artifact& a, Gemm&) { convolve(a, [](Convolution&) {}); }},
      {"do not fit together", [](Artifact& a, Gemm&) { convolve(a, [](Convolution& c) { c.groups = 0; }); }},
      {"do not fit together",
       [](Artifact& a, Gemm&) { convolve(a, [](Convolution& c) { c.padding[0] = 1; }); }},
      {"numbers from 1", [](Artifact& a, Gemm&) { convolve(a, [](Convolution& c) { c.strides[0] = 0; }); }},
      {"cannot take f64", [](Artifact& a, Gemm&) { convolve(a, [](Convolution& c) { c.dtype = f64; }); }},
      {"overlaps an operand",
       [](Artifact& a, Gemm&) { convolve(a, [](Convolution& c) { c.result = c.lhs; }); }},
  };
  for (const auto& test : cases) {
    GpuModel model;
    Gemm gemm = square();
    test.spoil(model.artifact, gemm);
    train(model.artifact, {gemm});
    check_error(test.message, [&] { model.bind(); });
  }
}
