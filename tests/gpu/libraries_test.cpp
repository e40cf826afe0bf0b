// Compiled graphs with cuBLASLt, cuDNN, graph capture and prefetching, each on and off.

#include <fmt/format.h>

#include "cuda/watch.h"
#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/cases.h"
#include "support/parts.h"
#include "support/temporary.h"
#include "weft/nn.h"
#include "weft/optim.h"
#include "weft/quantize.h"
#include "weft/report.h"
#include "weft/runtime/files.h"

using namespace weft;
using namespace weft::testing;

#define OF(...) [](const Values& x) -> Values { return {__VA_ARGS__}; }

namespace {

using C = CudaCounters;

/// With every call that a library can make.
CompileOptions cuda(GpuOptions gpu = {}) {
  gpu.fuse_epilogues = false;
  return {.target = "cuda", .gpu = gpu, .verify_passes = true};
}

/// The library calls among the steps, in the order of the alphabet.
std::string calls_in(const Graph& graph, const CompileOptions& options = cuda()) {
  std::vector<std::string> names;
  const Report made = report(compile(graph, options));
  for (const Report::Step& step : made.entries[0].steps)
    if (step.action == Report::Step::Action::library_call) names.push_back(step.name);
  std::ranges::sort(names);
  return fmt::to_string(fmt::join(names, " "));
}

std::string names_in(const Profile& profile) {
  std::string names;
  for (const Profile::Kernel& kernel : profile.kernels) names += kernel.name + " ";
  return names;
}

Values with_gradients(const Value& y, const Values& x) {
  Values all = grad(y, x, y);
  all.push_back(y);
  return all;
}

struct Call {
  const char* name;
  Function function;
  std::vector<Shape> shapes;
  const char* calls;
  DType dtype = f32;
};

constexpr const char* all_three = "cudnn_convolution cudnn_filter_gradient cudnn_image_gradient";
const std::vector<Shape> layer = {{9, 21}, {13, 21}, {13}};

const Call calls[] = {
    {"product", OF(matmul(x[0], x[1])), {{9, 21}, {21, 13}}, "cublaslt_matmul"},
    {"bias", OF(nn::linear(x[0], x[1], x[2])), layer, "cublaslt_matmul_bias"},
    {"relu is no epilogue", OF(relu(matmul(x[0], x[1]))), {{3, 9, 21}, {3, 21, 13}}, "cublaslt_matmul"},
    {"gelu", OF(gelu(matmul(x[0], x[1]), Gelu::tanh)), {{9, 21}, {21, 13}}, "cublaslt_matmul"},
    {"gelu of wide sums",
     OF(gelu(matmul(cast(x[0], f32), cast(x[1], f32)), Gelu::tanh)),
     {{9, 21}, {21, 13}},
     "cublaslt_matmul",
     f16},
    {"tokens", OF(nn::linear(x[0], x[1], x[2])), {{2, 5, 21}, {13, 21}, {13}}, "cublaslt_matmul_bias"},
    {"f16", OF(gelu(nn::linear(x[0], x[1], x[2]), Gelu::tanh)), layer, "cublaslt_matmul_bias_gelu", f16},
    {"bf16", OF(gelu(nn::linear(x[0], x[1], x[2]), Gelu::tanh)), layer, "cublaslt_matmul_bias_gelu", bf16},
    {"wide sums", OF(nn::linear(cast(x[0], f32), cast(x[1], f32), cast(x[2], f32))), layer,
     "cublaslt_matmul_bias", bf16},
    {"f64", OF(relu(nn::linear(x[0], x[1], x[2]))), layer, "cublas_gemm", f64},
    {"computed bias",
     OF(slice(x[2], 0, 1, 14) * 2 + matmul(x[0], x[1])),
     {{9, 21}, {21, 13}, {15}},
     "cublaslt_matmul_bias"},
    {"odd slices",
     OF(matmul(slice(x[0], 1, 1, 22), slice(x[1], 1, 3, 11))),
     {{9, 32}, {21, 16}},
     "cublaslt_matmul",
     f16},
    {"deep", OF(nn::linear(x[0], x[1], x[2])), {{2, 1024}, {3, 1024}, {3}}, "cublaslt_matmul_bias"},
    {"erf is no epilogue", OF(gelu(nn::linear(x[0], x[1], x[2]))), layer, "cublaslt_matmul_bias"},
    {"a column is no bias", OF(matmul(x[0], x[1]) + x[2]), {{9, 21}, {21, 9}, {9, 1}}, "cublaslt_matmul"},
    {"a second use ends it",
     [](const Values& x) -> Values {
       const Value y = nn::linear(x[0], x[1], x[2]);
       return {gelu(y, Gelu::tanh), y};
     },
     layer, "cublaslt_matmul_bias", f16},

    {"convolution",
     [](const Values& x) {
       return with_gradients(conv2d(x[0], x[1], {.bias = x[2], .stride = {2, 1}, .padding = {1, 0}}), x);
     },
     {{2, 3, 8, 7}, {5, 3, 3, 2}, {5}},
     "cudnn_convolution_bias cudnn_filter_gradient cudnn_image_gradient"},
    {"groups",
     [](const Values& x) { return with_gradients(conv1d(x[0], x[1], {.dilation = 2, .groups = 2}), x); },
     {{2, 4, 11}, {6, 2, 3}},
     all_three,
     f64},
    {"volume",
     [](const Values& x) { return with_gradients(conv3d(x[0], x[1], {.padding = {0, 1, 0}}), x); },
     {{1, 2, 4, 3, 5}, {3, 2, 2, 3, 2}},
     all_three,
     f16},
    {"two layers",
     OF(conv2d(relu(conv2d(x[0], x[1])), x[2], {.groups = 4})),
     {{1, 3, 7, 7}, {4, 3, 3, 3}, {4, 1, 2, 2}},
     "cudnn_convolution cudnn_convolution_relu",
     bf16},
    {"transposed",
     OF(conv_transpose2d(x[0], x[1], {.stride = 2, .padding = 1, .output_padding = 1})),
     {{2, 3, 4, 4}, {3, 2, 3, 3}},
     "cudnn_image_gradient"},
    {"in a loop",
     OF(scan([&](Value h,
                 Value step) { return std::pair{tanh(conv1d(h, x[1], {.padding = 1}) + step), step}; },
             x[0], x[2])
            .first),
     {{1, 2, 6}, {2, 2, 3}, {3}},
     "cudnn_convolution_bias"},
    {"uneven padding is not for cuDNN",
     OF(conv2d(x[0], x[1], {.same_padding = true})),
     {{1, 2, 5, 5}, {3, 2, 2, 2}},
     ""},
};

Tensors operands_of(const Call& call) {
  Tensors operands;
  operands.reserve(call.shapes.size());
  for (const Shape& shape : call.shapes) operands.push_back(noise(shape, operands.size(), call.dtype));
  return operands;
}

/// An epilogue leaves out the roundings between narrow ops. TF32 rounds both factors as f16 would, and a
/// gradient is a product of a product. It also allows NVIDIA's GELU, whatever the factors are.
std::vector<Case> all_cases(bool allows_tf32) {
  std::vector<Case> cases;
  for (const Call& call : calls) {
    Case& each = cases.emplace_back(Case{call.name, call.function, operands_of(call)});
    each.expected = interpreted(call.function, each.operands);
    const bool has_gelu = each.name.starts_with("gelu");
    for (const Tensor& result : each.expected) {
      const auto rounding = [](DType dtype) { return limits_of(dtype).epsilon / limits_of(f32).epsilon; };
      const double epsilons = is_narrow_float(result.dtype())                  ? rounding(result.dtype())
                              : allows_tf32 && (call.dtype == f32 || has_gelu) ? 4 * rounding(f16)
                                                                               : 32;
      each.tolerances.push_back({epsilons, largest_magnitude(result)});
    }
  }
  return cases;
}

Graph graph_of(std::string_view name) {
  const Call& call = *std::ranges::find(calls, name, &Call::name);
  return jit(call.function).graph(operands_of(call));
}

}  // namespace

TEST_CASE("each library call agrees with the interpreter, and so does what runs without it") {
  const std::pair<const char*, GpuOptions> settings[] = {
      {"defaults", {}},
      {"no-lt-no-cudnn",
       {.cublas_lt = false, .cudnn = false, .graph_capture = false, .pinned_staging = false}},
      {"tf32", {.tf32 = true}},
      {"megakernel", {.megakernel = true}},
      {"captured", {.capture_libraries = true}}};
  const Device& device = *std::ranges::find(all_devices(), "cuda", &Device::name);
  if (!device.lacks.empty()) return static_cast<void>(std::puts("skipped: no GPU for CUDA"));
  const Warnings warnings;
  for (const auto& [name, gpu] : settings) check_compiled(all_cases(gpu.tf32), {name, cuda(gpu)});
  // A real library may have no algorithm for a case.
  INFO(warnings.text);
  const size_t excused = count_in(warnings.text, "cannot find an algorithm") +
                         count_in(warnings.text, "cannot do a convolution");
  CHECK(count_in(warnings.text, "\n") == (is_on_stand_in() ? 0 : excused));
  const Call& call = *std::ranges::find(calls, std::string_view("convolution"), &Call::name);
  Context context(compile(graph_of(call.name), cuda()));
  // On sm_90, generated kernels are faster in f32 than all but the gradient of the image.
  CHECK(count_in(names_in(context.profile("", operands_of(call))), "cudnn_") ==
        (find_device("cuda").architecture == 90 ? 1 : 3));
}

TEST_CASE("the options choose the calls") {
  for (const Call& call : calls) {
    INFO(std::string(call.name));
    CHECK(calls_in(graph_of(call.name)) == std::string(call.calls));
  }
  for (const char* name : {"tokens", "f16", "bf16", "deep"})
    CHECK(compile(graph_of(name), cuda()).statistics().kernels == 1);
  CHECK(calls_in(graph_of("bias"), cuda({.cublas_lt = false})) == "cublas_gemm");
  CHECK(calls_in(graph_of("bias"), cuda({.cublas = false})) == "");
  CHECK(calls_in(graph_of("bias"), cuda({.tf32 = true})) == "cublaslt_matmul_bias_tf32");
  CHECK(calls_in(graph_of("gelu"), cuda({.tf32 = true})) == "cublaslt_matmul_gelu_tf32");
  CHECK(calls_in(graph_of("gelu of wide sums"), cuda({.tf32 = true})) == "cublaslt_matmul_gelu");
  CHECK(calls_in(graph_of("f64"), cuda({.tf32 = true})) == "cublas_gemm");
  CHECK(calls_in(graph_of("convolution"), cuda({.cudnn = false})) == "");
  CHECK(calls_in(graph_of("transposed"), cuda({.tf32 = true})) == "cudnn_image_gradient_tf32");
}

TEST_CASE("a NaN passes through a matmul's bias and activation") {
  for (const Device& device : gpus())
    for (const DType dtype : {f32, f16, bf16}) {
      INFO(device.name, " in ", name_of(dtype));
      const auto both =
          OF(relu(nn::linear(x[0], x[1], x[2])), gelu(nn::linear(x[0], x[3], x[2]), Gelu::tanh));
      const Tensors x{Tensor::full({dtype, {16, 32}}, NAN), noise({24, 32}, 1, dtype), noise({24}, 2, dtype),
                      noise({24, 32}, 3, dtype)};
      for (const Tensor& result : jit(both, {device.options})(x))
        CHECK(std::ranges::all_of(result.to_vector<double>(), [](double y) { return std::isnan(y); }));
    }
}

TEST_CASE("f32 is rounded to TF32 only on request") {
  if (!cuda_device()) return;
  const Tensor x = Tensor::full({f32, {64, 64}}, 1 + 0x1p-12), ones = Tensor::full({f32, {64, 64}}, 1);
  const auto both = OF(matmul(x[0], x[1]), conv1d(unsqueeze(x[0], 2), unsqueeze(x[1], 2)));
  for (const bool cublas_lt : {true, false})
    for (const bool tf32 : {false, true})
      for (const Tensor& result : jit(both, {cuda({.cublas_lt = cublas_lt, .tf32 = tf32})})(Tensors{x, ones}))
        // A real library may round, but need not.
        if (!tf32 || is_on_stand_in()) CHECK(result.get(0).as<double>() == (tf32 ? 64 : 64 + 0x1p-6));
}

TEST_CASE("a product of bf16 is generated where that saves a kernel, and else is a library's") {
  const std::vector<Shape> dense{{64, 32}, {48, 32}, {48}}, image{{2, 16, 6, 6}, {16, 16, 3, 3}};
  const Call choices[] = {
      {"bias", OF(nn::linear(x[0], x[1], x[2])), dense, "cublaslt_matmul_bias"},
      {"the library's GELU", OF(gelu(nn::linear(x[0], x[1], x[2]), Gelu::tanh)), dense,
       "cublaslt_matmul_bias_gelu"},
      {"another activation", OF(gelu(nn::linear(x[0], x[1], x[2]))), dense, ""},
      {"a norm's kernel does the rest", OF(layer_norm(relu(nn::linear(x[0], x[1])), x[2], x[2])), dense,
       "cublaslt_matmul"},
      {"heads that BLAS would need a copy of",
       OF(nn::linear(flatten(transpose(x[0], 0, 1), 1), x[1])),
       {{2, 64, 16}, {48, 32}},
       ""},
      {"deep", OF(relu(nn::linear(x[0], x[1]))), {{16, 512}, {16, 512}}, "cublaslt_matmul"},
      {"convolution", OF(conv2d(x[0], x[1])), image, "cudnn_convolution"},
      {"convolution and ReLU", OF(relu(conv2d(x[0], x[1]))), image, "cudnn_convolution_relu"},
      {"convolution and another activation", OF(silu(conv2d(x[0], x[1]))), image, ""},
      {"groups",
       OF(relu(conv2d(x[0], x[1], {.groups = 2}))),
       {{2, 16, 6, 6}, {16, 8, 3, 3}},
       "cudnn_convolution"},
  };
  for (Call call : choices) {
    INFO(std::string(call.name));
    call.dtype = bf16;
    CHECK(calls_in(jit(call.function).graph(operands_of(call)), {.target = "cuda"}) ==
          std::string(call.calls));
  }
}

TEST_CASE("under mixed precision a product that is returned has a CPU's roundings") {
  if (!cuda_device()) return;
  const Call call{"",
                  OF(conv1d(x[0], x[1]), nn::linear(x[2], x[3], x[4])),
                  {{2, 3, 9}, {4, 3, 3}, {9, 21}, {13, 21}, {13}}};
  const Tensors operands = operands_of(call);
  const CompileOptions options{.target = "cuda", .mixed_precision = bf16};
  const auto mixed = jit(call.function, {options});
  CHECK(calls_in(mixed.graph(operands), options) == "cublaslt_matmul_bias");
  const Tensors found = mixed(operands), expected = jit(call.function, {{.mixed_precision = bf16}})(operands);
  for (size_t i = 0; i < expected.size(); ++i) check_values(found.at(i), expected[i], 1e-5);
}

TEST_CASE("a weight that is decoded from narrower storage goes to no library") {
  const Variable scales("scales", noise({64, 1}, 1));
  const Variable codes("codes", Tensor::full({i8, {64, 256}}, 3));
  std::vector<std::function<Value()>> weights{[&] { return dequantize(codes, scales); }};
  for (const DType dtype : {f16, bf16, f8e4m3fn})
    weights.emplace_back(
        [stored = Variable("stored", noise({64, 256}, 2, dtype))] { return cast(stored, f32); });
  for (const auto& weight : weights) {
    const auto product = jit([&](Value x) { return nn::linear(x, weight()); });
    const auto convolved = jit([&](Value x) { return conv1d(x, reshape(weight(), {64, 128, 2})); });
    CHECK(calls_in(product.graph(noise({3, 256}, 3))) == "");
    CHECK(calls_in(convolved.graph(noise({1, 128, 3}, 3))) == "");
    CHECK(compile(product.graph(noise({3, 256}, 3)), cuda()).statistics().arena_bytes < 64 * 256);
  }

  const Variable wide("wide", noise({64, 128, 2}, 2));
  const auto both = jit([&](Value x) {
    return std::pair{conv1d(x, wide), nn::linear(reshape(x, {2, 256}), reshape(wide, {64, 256}))};
  });
  CompileOptions quantizing = cuda();
  quantizing.weights = WeightType::int8;
  CHECK(calls_in(both.graph(noise({1, 128, 4}, 3)), quantizing) == "");

  const Variable halves("halves", noise({64, 1}, 1, f16));
  const auto in_halves = jit([&](Value x) { return nn::linear(x, cast(codes, f16) * halves); });
  CHECK(calls_in(in_halves.graph(noise({3, 256}, 3, f16))) == "");

  // With a narrow operand the library reads the weight where it lies.
  const Variable narrow("narrow", noise({64, 256}, 2, f16));
  const Graph graph = jit([&](Value x) { return nn::linear(x, narrow); }).graph(noise({3, 256}, 3, f16));
  CHECK(calls_in(graph) == "cublaslt_matmul");
  CHECK(compile(graph, cuda()).statistics().arena_bytes == 0);
}

TEST_CASE(
    "generated kernels stand in for a library that cannot serve, with a warning; the profile shows which "
    "ran") {
  if (lacks_stand_in()) return;
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"convolution", "cudnn", "cuDNN cannot start"},
      {"groups", "algorithms", "cuDNN cannot do"},
      {"volume", "cudnn", "cuDNN cannot start"},
      {"two layers", "cudnn", "cuDNN cannot start"},
      {"in a loop", "cudnn", "cuDNN cannot start"},
      {"bf16", "algorithms", "cuBLASLt cannot find"},
      {"f16", "algorithms", "cuBLASLt cannot find"},
      {"bias", "algorithms", "cuBLASLt cannot find"},
      {"transposed", "plans", "cuDNN cannot do"},
      {"transposed", "version", "has version 9.7, and weft needs 9.8"},
      {"transposed", "driver", "is for CUDA 14, and the driver serves 13"},
      {"transposed", "dependency", "cannot load cuDNN, which needs cuBLASLt: libcublasLt.so.2"}};
  const std::vector<Case> all = all_cases(false);
  const TemporaryFolder folder;
  for (const auto& [name, refused, reason] : cases) {
    INFO(std::string(name));
    const Case& each = *std::ranges::find(all, name, &Case::name);
    const Expectation expectation{name, each.operands, each.expected, each.tolerances};
    compile(graph_of(name), cuda({.capture_libraries = true})).save(folder / "model.weft");
    const Executable executable = Executable::load(folder / "model.weft");
    Context with(executable);
    const Warnings warnings;
    Context without = (Refusal(refused), Context(executable));
    CHECK(count_in(warnings.text, reason) == 1);
    const Spending spent;
    for (Context* context : {&with, &without}) CHECK(expectation.check(*context, "main") == "");
    CHECK(spent(&C::replays) == 2);

    const std::string first = names_in(with.profile("", each.operands));
    const std::string second = names_in(without.profile("", each.operands));
    CHECK(count_in(first, "cudnn_") + count_in(first, "cublaslt_") > 0);
    CHECK(count_in(first, "contraction") == 0);
    CHECK(count_in(second, "cudnn_") + count_in(second, "cublaslt_") == 0);
    CHECK(count_in(second, "contraction") > 0);
  }
}

TEST_CASE(
    "cuBLAS stands in for a plain call of cuBLASLt, with a warning, and has a workspace under capture") {
  if (lacks_stand_in()) return;
  const std::vector<Case> all = all_cases(false);
  for (const char* name : {"product", "odd slices"}) {
    INFO(std::string(name));
    const Case& each = *std::ranges::find(all, name, &Case::name);
    const Expectation expectation{name, each.operands, each.expected, each.tolerances};
    const Refusal refusal("algorithms");
    const Warnings warnings;
    const Spending spent;
    Context context(compile(graph_of(name), cuda({.capture_libraries = true})));
    CHECK(expectation.check(context, "main") == "");
    CHECK(count_in(warnings.text, "cuBLAS runs in place of cuBLASLt") == 1);
    CHECK(count_in(warnings.text, "\n") == 1);
    CHECK(spent(&C::gemms) == 2);  // the first run and the capture
    CHECK(spent(&C::replays) == 1);
    CHECK(spent(&C::launches) == 0);
  }
}

TEST_CASE("a device before sm_80 multiplies and convolves bf16 with generated kernels") {
  if (lacks_stand_in()) return;
  std::vector<Case> cases = all_cases(false);
  std::erase_if(cases, [](const Case& each) { return each.operands[0].dtype() != bf16; });
  const Warnings warnings;
  const Spending spent;
  check_compiled(cases, {"sm_75", {.target = "cuda:2"}});
  CHECK(spent(&C::gemms) + spent(&C::convolutions) == 0);
  CHECK(count_in(warnings.text, "bf16 needs sm_80") == 2);  // once for each library
}

TEST_CASE("a training step is captured once, while its batches and its learning rate change") {
  if (!cuda_device()) return;
  std::vector<Tensor> batches;
  batches.reserve(5);
  for (int i = 0; i < 5; ++i) batches.push_back(noise({4, 2, 6, 6}, i));
  const Tensor labels = Tensor::from<int64_t>({0, 1, 2, 1});
  const auto losses = [&](const CompileOptions& options) {
    manual_seed(0);
    const nn::Sequential model(nn::Conv2d(2, 4, 3), nn::ReLU(), nn::Conv2d(4, 2, 3), nn::Flatten(),
                               nn::Linear(8, 3));
    const optim::SGD sgd(model.parameters(), {.lr = 0.1});
    const auto step = jit(
        [&](Value x, Value y) {
          const Value loss = nn::cross_entropy(model(x), y);
          sgd.minimize(loss);
          return loss;
        },
        {options});
    std::vector<double> all;
    all.reserve(batches.size());
    for (size_t i = 0; i < batches.size(); ++i) {
      sgd.set_lr(0.5 / static_cast<double>(i + 1));
      if (i + 1 < batches.size()) step.prefetch(batches[i + 1], labels);
      all.push_back(step(batches[i], labels).item<double>());
    }
    return Tensor::from(all);
  };
  if (!is_on_stand_in()) {
    const Tensor found = losses(cuda());
    check_values(found, losses({}), 1e-5);
    CHECK(identical(losses(cuda({.capture_libraries = true})), found));
    CHECK(identical(losses(cuda({.graph_capture = false, .pinned_staging = false})), found));
    return;
  }
  const Spending fast;
  const Tensor replayed = losses(cuda({.capture_libraries = true}));
  CHECK(fast(&C::captures) == 1);
  CHECK(fast(&C::replays) == 4);
  CHECK(fast(&C::convolutions) == 2 * 5);  // the first run and the capture
  CHECK(fast(&C::bytes_overlapped) == 4 * (batches[0].bytes() + labels.bytes()));
  check_values(replayed, losses({}), 1e-5);

  // By default no stream is ever captured, so other threads may synchronise the device.
  const Spending built;
  CHECK(identical(losses(cuda()), replayed));
  CHECK(built(&C::captures) == 0);
  CHECK(built(&C::graphs) > 1);
  CHECK(built(&C::replays) == 4 * built(&C::graphs));

  const Spending plain;
  CHECK(identical(losses(cuda({.graph_capture = false, .pinned_staging = false})), replayed));
  CHECK(plain(&C::replays) + plain(&C::bytes_pinned) == 0);
}

TEST_CASE("one graph decodes at every position") {
  if (!cuda_device()) return;
  const auto outputs = [](const CompileOptions& options) {
    const Variable cache("cache", Tensor(f32, {2, 8, 16}));
    const auto step = jit(
        [&](Value x, Value position) {
          const Value keys = dynamic_update(cache, 1, position, x);
          assign(cache, keys);
          return scaled_dot_product_attention(x, keys, keys, {.key_length = position + 1});
        },
        {options});
    std::vector<double> all;
    for (int64_t i = 0; i < 6; ++i)
      std::ranges::copy(step(noise({2, 1, 16}, i), Tensor::scalar(i)).to_vector<double>(),
                        std::back_inserter(all));
    return Tensor::from(all);
  };
  if (!is_on_stand_in()) return check_values(outputs(cuda()), outputs({}), 1e-5);
  const Spending spent;
  check_values(outputs(cuda()), outputs({}), 1e-5);
  CHECK(spent(&C::graphs) == 1);
  CHECK(spent(&C::replays) == 5);
}

TEST_CASE("on every device, prefetching changes no result and a timing is a run") {
  for (const Device& device : devices()) {
    INFO(device.name);
    const Variable total("total", Tensor(f32, {3}));
    Graph graph;
    assign(total, total + graph.input("x", f32, {3}));
    Context context(compile(graph, device.options));
    const Tensor first = Tensor::from<float>({1, 2, 3}), second = Tensor::from<float>({10, 20, 30});
    context.prefetch({second});
    context.run({first});
    CHECK(context.time("", {second}) > 0);
    check_values(total.value(), {11, 22, 33});
    CHECK(context.profile("", {first}).has_device_clock == (device.options.target == "cuda"));
    check_error("prefetch: ", [&] { context.prefetch({Tensor(f32, {4})}); });
  }
}

TEST_CASE("a dump with library calls is a graph again") {
  const Call& call = *std::ranges::find(calls, std::string_view("convolution"), &Call::name);
  const TemporaryFolder folder;
  const std::string text = inspect(graph_of(call.name), Stage::optimized, cuda());
  CHECK(count_in(text, "weft.library") == 3);
  files::write(folder / "dump.mlir", text);
  const Graph loaded = Graph::load(folder / "dump.mlir");
  const Tensors operands = operands_of(call), expected = interpreted(call.function, operands);
  for (const Tensors& found : {interpret(loaded, operands), Context(compile(loaded)).run(operands)})
    for (size_t i = 0; i < expected.size(); ++i) check_values(found.at(i), expected[i], 1e-5);
}

TEST_CASE("HIP: the options choose the calls") {
  const CompileOptions hip{.target = "hip"};
  for (const char* name : {"product", "bias", "f16", "bf16", "f64", "odd slices"})
    CHECK(calls_in(graph_of(name), hip) == "rocblas_gemm");
  for (const char* name : {"convolution", "volume"})
    CHECK(calls_in(graph_of(name), hip) == "miopen_convolution miopen_filter_gradient miopen_image_gradient");
  CHECK(calls_in(graph_of("groups"), hip) == "");  // of f64
  CHECK(calls_in(graph_of("bias"), {.target = "hip", .gpu = {.rocblas = false}}) == "");
  CHECK(calls_in(graph_of("convolution"), {.target = "hip", .gpu = {.miopen = false}}) == "");
  CHECK(calls_in(graph_of("bias"), {.target = "hip", .gpu = {.cublas = false, .tf32 = true}}) ==
        "rocblas_gemm");
}

TEST_CASE(
    "HIP: each library call agrees with the interpreter, but a gfx90a's f16 is left to generated kernels") {
  std::vector<Case> cases = all_cases(false);
  // The stand-in wants more workspace for the second, after the first has been given its own.
  const Function two = OF(matmul(x[0], x[1]), matmul(x[2], x[3]));
  const Tensors operands{noise({9, 21}, 0), noise({21, 13}, 1), noise({2, 4100}, 2), noise({4100, 3}, 3)};
  cases.push_back({"workspace", two, operands, interpreted(two, operands), {{32, 8}, {32, 64}}});
  for (const Device& device : hip_devices()) {
    const Warnings warnings;
    check_compiled(cases, device);
    if (std::getenv("WEFT_TEST_REAL_HIP") != nullptr) continue;
    INFO(warnings.text);
    const size_t refusals = count_in(warnings.text, "cannot multiply f16");
    CHECK(count_in(warnings.text, "\n") == refusals);
    CHECK((refusals > 0) == (device.name == "hip"));
  }
}

TEST_CASE(
    "HIP: a saved artifact calls the libraries, also in graphs, and does without one that cannot serve") {
  if (std::getenv("WEFT_TEST_REAL_HIP") != nullptr || !use_hip_stand_in())
    return static_cast<void>(std::puts("skipped: no GPU stand-in for HIP"));
  const auto both =
      jit([](Value x, Value w, Value a) { return sum(tanh(matmul(relu(conv2d(x, w)) * 2, a))) / 7; });
  const Tensors operands{noise({2, 3, 8, 7}, 0), noise({5, 3, 3, 2}, 1), noise({6, 4}, 2)};
  const Graph graph = both.graph(operands[0], operands[1], operands[2]);
  const Tensor expected = both(operands[0], operands[1], operands[2]);
  const TemporaryFolder folder;
  // Returns the library calls of a profile, and the warnings.
  const auto run = [&](const GpuOptions& gpu = {}) {
    compile(graph, {.target = "hip", .gpu = gpu}).save(folder / "both.weft");
    const Warnings warnings;
    Context context(Executable::load(folder / "both.weft"));
    const Spending spent;
    for (int i = 0; i < 3; ++i) check_values(context.run(operands)[0], expected, 1e-4);
    if (gpu.capture_libraries)
      CHECK((spent(&C::captures) == 1 && spent(&C::replays) == 2 && spent(&C::gemms) == 2));
    return names_in(context.profile("", operands)) + warnings.text;
  };
  check_parts(run(), {"rocblas_gemm", "miopen_convolution", "!in place of"});
  check_parts(run({.capture_libraries = true}), {"rocblas_gemm", "miopen_convolution", "!in place of"});
  {
    const Refusal refusal("algorithms");
    check_parts(run(), {"!rocblas_gemm", "!miopen_convolution", "hip:0: rocBLAS cannot plan a product",
                        "hip:0: MIOpen cannot do a convolution"});
  }
  {
    const Refusal refusal("miopen");
    check_parts(run(), {"rocblas_gemm", "!miopen_convolution", "MIOpen cannot start"});
  }
  folder.write("TensileLibrary_lazy_gfx908.dat", "");
  setenv("ROCBLAS_TENSILE_LIBPATH", folder.path().c_str(), 1);
  check_parts(run(), {"!rocblas_gemm", "miopen_convolution", "it has no kernels for gfx90a in"});
  unsetenv("ROCBLAS_TENSILE_LIBPATH");
}
